"""Save and undo the page's answers, without overruling a verdict that the person has not seen."""

from collections.abc import Callable, Collection
from itertools import permutations
from threading import Lock
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field

from er.errors import UserError
from er.matching import Cardinality
from er.messages import some
from er.tables.inputs import Inputs
from er.workspace.verdict_table import IDS
from er.workspace.verdicts import HISTORY, Verdicts

_SAID = {
    "match": "{} confirmed {} with {}",
    "no_match": "{} rejected {} for {}",
    "unsure": "{} was unsure of {} and {}",
}
_SAID_OF_ONE = {"no_partner": "{} cleared {}", "unsure": "{} was unsure of {}"}


class Verdict(BaseModel):
    left_id: str | None = None
    right_id: str | None = None
    verdict: Literal["match", "no_match", "unsure", "no_partner"]
    comment: str | None = None
    confidence: float | None = Field(None, ge=0, le=1)
    model: str | None = None
    spot_check: bool = False


class ConflictError(UserError):
    """Another tab or program has changed the verdicts on these rows."""


class Answers:
    """Safe to use from several threads, and beside other processes that record verdicts."""

    def __init__(self, store: Verdicts, current_inputs: Callable[[], Inputs], cardinality: str) -> None:
        self.store, self._current_inputs = store, current_inputs
        inputs = self.inputs
        tables = {"record": inputs.records, "note": inputs.notes}
        shared = Cardinality.of(inputs, cardinality).shared
        self._one_partner = [f"{table.label}_id" for role, table in tables.items() if role != shared]
        self._lock = Lock()
        # For each batch that overruled matches: those, which an undo brings back, and the verdicts that held then.
        self._overruled: dict[int, tuple[pl.DataFrame, list[int]]] = {}

    @property
    def inputs(self) -> Inputs:
        return self._current_inputs()

    def save(self, verdicts: list[Verdict], seen: Collection[int]) -> int | None:
        """The answer's batch, or None if all of it was saved already.

        `seen` are the numbers of the verdicts that held for the answer's rows when these were shown.
        """
        answer = pl.DataFrame(
            [each.model_dump() for each in verdicts], {name: HISTORY[name] for name in Verdict.model_fields}
        )
        with self._lock:
            revision, held = self.store.revision(), self.store.current(self.inputs)
            self._refuse("Not saved", self._conflicts(answer, held, seen))
            was = answer.join(held, on=[*IDS, "verdict"], how="left", nulls_equal=True, maintain_order="left")
            is_reworded = pl.col("comment").is_not_null() & pl.col("comment").ne_missing(pl.col("comment_right"))
            new = was.filter(pl.col("number").is_null() | is_reworded).select(answer.columns)
            if new.is_empty():
                return None
            batch = self.store.record(self.inputs, new)
            if self.store.revision() == revision + new.height or not self._is_overtaken(batch, new, held, revision):
                if (overruled := _opposed(held.filter(verdict="match"), new)).height:
                    self._overruled[batch] = overruled, held["number"].to_list()
                return batch
            self.store.undo(self.inputs, batch=batch)
        return self.save(verdicts, seen)

    def undo(self, batch: int) -> int:
        """Take back a batch, and count those of its verdicts that later ones had replaced. The later ones stay."""
        with self._lock:
            held = self.store.current(self.inputs)
            own, others = held.filter(batch=batch), held.filter(pl.col("batch") != batch)
            if own.is_empty():
                raise ConflictError("Nothing to undo: that answer has been undone or replaced elsewhere.")
            if batch in self._overruled:
                overruled, seen = self._overruled[batch]
                self._refuse("Not undone", self._conflicts(_opposed(overruled, own), others, seen))
            return self.store.undo(self.inputs, batch=batch).join(own, on="number", how="anti").height

    def withdraw(self, number: int) -> None:
        """Take back one verdict, whoever gave it, so that `er` decides its rows again."""
        with self._lock:
            if number not in self.store.current(self.inputs)["number"]:
                raise ConflictError("Nothing to take back: that verdict has been undone or replaced elsewhere.")
            self.store.withdraw(self.inputs, [number])

    def _conflicts(self, answer: pl.DataFrame, held: pl.DataFrame, seen: Collection[int]) -> pl.DataFrame:
        """The unseen verdicts that the answer would overrule, or to whose matches it would add a partner."""
        unseen = held.filter(~pl.col("number").is_in(list(seen)))
        matches, rivals = answer.filter(verdict="match"), unseen.filter(verdict="match")
        if matches.join(held, on=[*IDS, "verdict"], how="anti").is_empty():
            rivals = rivals.join(matches, on=IDS, how="anti")
        sharing = [rivals.join(matches, on=name, how="semi") for name in self._one_partner]
        return pl.concat([_opposed(unseen, answer), *sharing]).unique("number").sort("number")

    def _is_overtaken(self, batch: int, new: pl.DataFrame, held: pl.DataFrame, revision: int) -> bool:
        """Whether another process wrote about these rows between the check and the batch. The later one gives way."""
        between = self.store.history().filter(pl.col("number") > revision, pl.col("batch") < batch)
        # The history has the ids that the other process used, so its verdicts are looked up under ours as well.
        current = self.store.current(self.inputs).filter(pl.col("batch") < batch).join(held, on="number", how="anti")
        return any(each.join(new, on=name, how="semi").height for each in (between, current) for name in IDS)

    @staticmethod
    def _refuse(outcome: str, conflicts: pl.DataFrame) -> None:
        if conflicts.height:
            rows = conflicts.select("verdict", "who", *IDS).rows()
            said = some(pl.Series([_said(*row) for row in rows]))
            raise ConflictError(f"{outcome}: meanwhile, in another tab or program, {said}.")


def _said(verdict: str, who: str, *ids: str | None) -> str:
    return (_SAID if all(ids) else _SAID_OF_ONE)[verdict].format(who, *filter(None, ids))


def _opposed(held: pl.DataFrame, answer: pl.DataFrame) -> pl.DataFrame:
    """Those that the answer overrules: another verdict on the same rows, or "match" against "no_partner" on one."""
    same_rows = held.join(answer, on=IDS, how="semi", nulls_equal=True)
    found = [same_rows.join(answer, on=[*IDS, "verdict"], how="anti", nulls_equal=True)]
    for own, other in permutations(("match", "no_partner")):
        found += [held.filter(verdict=own).join(answer.filter(verdict=other), on=name, how="semi") for name in IDS]
    return pl.concat(found).unique("number", maintain_order=True)
