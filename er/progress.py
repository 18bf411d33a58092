"""Progress bars on standard error, shown only where a person is watching."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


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
