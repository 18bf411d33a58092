"""Training from the page. It runs in the background, so that every tab can follow it, also after a reload."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Lock, Thread

import polars as pl

from er.errors import UserError
from er.messages import Item, Progress
from er.reviewing.overview import percent
from er.reviewing.session import Review, Snapshot
from er.workspace.verdict_table import IDS

Train = Callable[[Progress], str]
"""Trains on the workspace's verdicts, and says what came of it."""


class Training(Progress):
    def __init__(self, review: Review, train: Train) -> None:
        super().__init__()
        self.review, self.train = review, train
        self.status = ""  # the step that it has reached, and then its outcome
        self._running = Lock()

    @property
    def is_running(self) -> bool:
        return self._running.locked()

    def start(self) -> None:
        """Does nothing while a training runs."""
        if self._running.acquire(blocking=False):
            self._reach("Starting")
            Thread(target=self._run, name="er-review-training", daemon=True).start()

    def wait(self) -> None:
        with self._running:
            pass

    def track(self, items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
        for done, item in enumerate(self.review.until_stopped.track(items, label, total)):
            self._reach(f"{label}, {done + 1} of {total}" if total > 1 else label)
            yield item

    @contextmanager
    def stage(self, label: str) -> Iterator[None]:
        self._reach(label)
        yield

    def _reach(self, step: str) -> None:
        self.status = f"Training. You can go on reviewing. {step}…"

    def _run(self) -> None:
        outcome = "Training failed. The terminal that runs er review says why."
        try:
            before, summary = self.review.settled(), self.train(self)
            self._reach("Matching again")
            after = self.review.settled()
            threshold = f"Pairs are accepted from {percent(after.decided.threshold)} confidence."
            outcome = f"{what_changed(before, after)} {threshold}\n\n{summary}"
        except UserError as error:
            outcome = str(error)
        finally:
            self.status = outcome
            self._running.release()


def what_changed(before: Snapshot, after: Snapshot) -> str:
    """Leaves out the rows that a person has judged meanwhile."""
    judged = after.verdicts.join(before.verdicts, on="number", how="anti")
    old, new = (each.run.inputs.with_ids(each.decided.pairs.filter(decision="match")) for each in (before, after))
    is_judged = pl.any_horizontal(pl.col(name).is_in(judged[name].implode()) for name in IDS)
    gained, lost = (
        one.filter(~is_judged).join(other, on=IDS, how="anti").height for one, other in ((new, old), (old, new))
    )
    if not gained and not lost:
        return "Your result has the same matches as before."
    return (
        f"Pairs newly matched in your result: {gained:,}. No longer matched: {lost:,}. "
        f"To review: {after.to_review.height:,}, from {before.to_review.height:,}."
    )
