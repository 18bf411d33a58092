"""Threads, for steps whose work is done in NumPy, Polars and FAISS and so runs on every core."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")
_worker = threading.local()


def core_count() -> int:
    """Unlike `os.cpu_count`, this heeds a container's limit and POLARS_MAX_THREADS."""
    return pl.thread_pool_size()


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with the results in order."""
    listed = list(items)
    if min(len(listed), core_count()) < 2:
        return map(work, listed)
    return _pool(getattr(_worker, "depth", 0) + 1).map(work, listed)


def side_by_side(*steps: Callable[[], Any]) -> list[Any]:
    """The result of each step."""
    return list(in_threads(lambda step: step(), steps))


@cache
def _pool(depth: int) -> ThreadPoolExecutor:
    """Threads are kept, since each has its own cache of Polars' patterns. A pool that waited on itself would hang."""
    return ThreadPoolExecutor(core_count(), initializer=setattr, initargs=(_worker, "depth", depth))
