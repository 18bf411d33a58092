"""Threads, for steps whose work is done in NumPy, Polars and FAISS and so runs on every core."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """Unlike `os.cpu_count`, this heeds a container's limit and POLARS_MAX_THREADS."""
    return pl.thread_pool_size()


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with the results in order."""
    listed = list(items)
    if (threads := min(len(listed), core_count())) < 2:
        yield from map(work, listed)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, listed)
