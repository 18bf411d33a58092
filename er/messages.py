"""What a run tells the user besides its result: remarks that are no errors, and progress."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import polars as pl

Tell = Callable[[str], None]
EXAMPLES = 5
Item = TypeVar("Item")


class Alert(str):
    """A message on something that may make the result wrong. Commands print it even with `--quiet`."""

    __slots__ = ()


def warn(message: str) -> None:
    """How the Python functions tell, unless the caller gives another way."""
    warnings.warn(message, stacklevel=4)


def some(cases: pl.Series) -> str:
    """The first few, and how many more there are."""
    rest = len(cases) - EXAMPLES
    return ", ".join(cases.head(EXAMPLES).cast(pl.String)) + (f" and {rest:,} more" if rest > 0 else "")


class Progress:
    def __init__(self, shown: bool = False) -> None:
        self.shown = shown and sys.stderr.isatty()

    def track(self, items: Iterable[Item], label: str, total: int) -> Iterable[Item]:
        if not self.shown or total < 2:
            return items
        from rich.console import Console
        from rich.progress import track

        return track(items, label, total=total, console=Console(stderr=True), transient=True)

    @contextmanager
    def stage(self, label: str) -> Iterator[None]:
        """A spinner, for work that cannot tell how far it is."""
        if not self.shown:
            yield
            return
        from rich.console import Console

        with Console(stderr=True).status(label):
            yield
