"""A review in progress: verdicts take effect at once, and the full match catches up with them in the background."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Event, Lock, Thread
from typing import NamedTuple

import polars as pl

from er.errors import UserError
from er.fields.comparison import PAIR, among, pairs_of
from er.matching import Decisions, Labels, decision, unpaired_rows
from er.messages import Item, Progress
from er.reviewing.overview import SpotChecks
from er.reviewing.queue import review_queue
from er.reviewing.search import Finder
from er.settings import Settings
from er.tables.inputs import Inputs
from er.workspace.carry import in_workspace, inputs_revision
from er.workspace.models import Models
from er.workspace.run import MatchRun, has_row_of, run_match
from er.workspace.verdicts import Verdicts, as_labels

# After a match, the background rests this many times as long, which leaves the processor to the page.
REST = 3


class Revision(NamedTuple):
    """Of all that a match takes from the workspace."""

    verdicts: int
    models: str
    tables: str  # closed periods and typed aliases


@dataclass(frozen=True)
class Snapshot:
    """The latest match, seen through the latest verdicts."""

    run: MatchRun
    finders: Mapping[str, Finder]  # by side
    verdicts: pl.DataFrame
    revision: Revision
    is_stale: bool  # whether the workspace changed after the match

    @cached_property
    def labels(self) -> Labels:
        labels = self.run.linker.labels
        if not self.is_stale:
            return labels
        return replace(as_labels(self.verdicts.filter(~self.is_closed)), closed=labels.closed)

    @property
    def is_closed(self) -> pl.Expr:
        """Whether a pair has a row that a closed period has fixed."""
        return has_row_of(self.run.linker.labels.closed)

    @cached_property
    def decided(self) -> Decisions:
        """Rows that a verdict has freed stay unmatched here until the next match."""
        decided, cardinality = self.run.decided, self.run.linker.cardinality
        if not self.is_stale:
            return decided
        pairs = decided.pairs.filter(~self.is_closed, pl.col("confidence") < 1)
        allowed = self.allows(pairs)
        broken = pl.col("sum").is_in(pairs["sum"].filter(~allowed).implode()).fill_null(False)
        pairs = decision.with_confirmed(pairs.filter(allowed, ~broken), self.labels.confirmed, cardinality)
        return replace(decided, pairs=pl.concat([pairs, decided.pairs.filter(self.is_closed)], how="diagonal_relaxed"))

    @cached_property
    def unpaired(self) -> pl.DataFrame:
        """Each row without a partner, as a `record` or a `note`, with its `decision` and `reason`."""
        rows = (unpaired_rows(self.run.inputs, side, self.decided.pairs, self.labels) for side in PAIR)
        return pl.concat(rows, how="diagonal")

    @cached_property
    def queue(self) -> pl.DataFrame:
        decided, is_cleared = self.decided, has_row_of(self.unpaired.filter(decision="cleared"))
        asked = replace(decided, pairs=decided.pairs.filter(~self.is_closed), scored=decided.scored.filter(~is_cleared))
        return review_queue(asked, self.verdicts)

    @cached_property
    def to_review(self) -> pl.DataFrame:
        """The pairs that a download would mark for review, with the `verdict` of those that a person was unsure of."""
        waiting = self.decided.pairs.filter(decision="review")
        return waiting.join(self.verdicts.select(*PAIR, "verdict"), on=PAIR, how="left")

    @cached_property
    def spot_checks(self) -> SpotChecks:
        """Those of the model in use. A split payment counts once, and as right only if all its pairs are."""
        checks = self.verdicts.filter("spot_check", pl.col("model") == self.run.model.name)
        said = [set(each) for each in checks.group_by("batch").agg("verdict")["verdict"]]
        right, wrong = sum(each == {"match"} for each in said), sum("no_match" in each for each in said)
        return SpotChecks(right, wrong, len(said) - right - wrong)

    def allows(self, pairs: pl.DataFrame) -> pl.Series:
        """Which pairs the verdicts leave possible."""
        kept = self.labels.allowed(pairs_of(pairs), self.run.linker.cardinality)
        return pl.Series(among(pairs_of(pairs), pl.DataFrame(kept._asdict())))


class _UntilStopped(Progress):
    """Ends a match at its next step once the review is stopped, so that Ctrl-C need not wait for all of it."""

    def __init__(self, stopped: Event) -> None:
        super().__init__()
        self.stopped = stopped

    def track(self, items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
        for item in items:
            if self.stopped.is_set():
                raise UserError("The review was stopped.")
            yield item


class Review:
    """Safe to use from several threads. As a context manager, it matches again whenever the workspace changes."""

    def __init__(self, inputs: Inputs, settings: Settings, workspace: Path, progress: Progress | None = None) -> None:
        self.settings, self.workspace = settings, workspace
        self.store, self.models = Verdicts(workspace), Models(workspace)
        self.trouble = ""  # why the background match failed
        self._inputs, self._inputs_revision = inputs, ""
        self._finders: dict[str, Finder] = {}
        self._reading, self._matching, self._carrying = Lock(), Lock(), Lock()
        self._changed, self._stopped = Event(), Event()
        self.until_stopped = _UntilStopped(self._stopped)
        self._snapshot: Snapshot = self._match(progress)

    def __enter__(self) -> "Review":
        self._background = Thread(target=self._keep_up, name="er-review-match", daemon=True)
        self._background.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._changed.set()
        self._background.join()

    @property
    def inputs(self) -> Inputs:
        """With the workspace's aliases and carried rows as they are now. A stale snapshot may have earlier ones."""
        with self._carrying:
            if (revision := inputs_revision(self.workspace)) != self._inputs_revision:
                self._inputs = in_workspace(self._inputs, self.settings, self.workspace)
                self._inputs_revision = revision
            return self._inputs

    def snapshot(self) -> Snapshot:
        """Never waits for a match. What another process did to the workspace is noticed here."""
        with self._reading:
            if (revision := self._revision()) != self._snapshot.revision:
                verdicts = self.store.current(self._snapshot.run.inputs)
                self._snapshot = replace(self._snapshot, verdicts=verdicts, revision=revision, is_stale=True)
                self._changed.set()
            return self._snapshot

    def settled(self) -> Snapshot:
        """A full match that obeys every verdict given so far, as `er match` would make it."""
        with self._matching:
            snapshot = self.snapshot()
            return self._match(self.until_stopped) if snapshot.is_stale else snapshot

    def _revision(self) -> Revision:
        return Revision(self.store.revision(), self.models.revision(), inputs_revision(self.workspace))

    def _match(self, progress: Progress | None) -> Snapshot:
        # The revision is read first: a change that slips in between is then noticed, not missed.
        revision, inputs = self._revision(), self.inputs
        verdicts = self.store.current(inputs)
        run = run_match(inputs, self.settings, self.workspace, progress)
        for table in (inputs.left, inputs.right):
            if table.label not in self._finders or self._finders[table.label].table is not table:
                self._finders = self._finders | {table.label: Finder(table)}
        snapshot = Snapshot(run, self._finders, verdicts, revision, False)
        with self._reading:
            self._snapshot, self.trouble = snapshot, ""
        return snapshot

    def _keep_up(self) -> None:
        while self._changed.wait() and not self._stopped.is_set():
            self._changed.clear()
            started = time.monotonic()
            try:
                self.settled()
            except UserError as error:
                self.trouble = str(error)
            self._stopped.wait(REST * (time.monotonic() - started))
