"""What training learns, and the model that applies it."""

from dataclasses import dataclass, field, fields, replace
from functools import cache
from hashlib import blake2b
from typing import Any

import polars as pl

from er.fields.evidence import Side
from er.learning.adapt.aliases import spell_out
from er.learning.adapt.correction import Correction
from er.learning.adapt.features import LocalFeatures
from er.matching.inputs import Input, Inputs
from er.matching.known import pairs_of
from er.matching.model import Model, shipped_model
from er.matching.rivals import Rivalry
from er.shipped import shipped_folder


@cache
def shipped_fingerprint() -> str:
    return blake2b((shipped_folder("models") / "trees.npz").read_bytes(), digest_size=8).hexdigest()


def layout(table: Input) -> list[str]:
    """A table's column names, apart from their order, their letter case and the ids."""
    return sorted(name.casefold() for name in table.cells.columns)


@dataclass(frozen=True)
class Lessons:
    records: list[str]  # the layouts of the two tables
    notes: list[str]
    aliases: dict[str, str] = field(default_factory=dict)
    correction: Correction = field(default_factory=Correction)
    thresholds: dict[str, float] = field(default_factory=dict)  # by precision; empty for the shipped ones
    base: str = field(default_factory=shipped_fingerprint)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Lessons":
        return replace(cls(**values), correction=Correction(**values["correction"]))

    @property
    def is_outdated(self) -> bool:
        """Whether it corrects another shipped model than this release's. Its aliases still hold."""
        return self.base != shipped_fingerprint()

    def sides(self, inputs: Inputs) -> tuple[Side, Side]:
        """The records and the notes, with aliases spelled out."""
        records, notes = inputs.sides()
        # Two similar tables can change parts from one month to the next.
        if layout(inputs.notes) != self.notes:
            return spell_out(records, self.aliases), notes
        return records, spell_out(notes, self.aliases)

    def model(self, name: str, features: LocalFeatures) -> Model:
        shipped = replace(shipped_model(), name=name)
        if self.is_outdated:
            return shipped
        parts = {part.name: getattr(shipped, part.name) for part in fields(Model)}
        parts["thresholds"] = self.thresholds or shipped.thresholds
        return TrainedModel(**parts, correction=self.correction, features=features)


@dataclass(frozen=True, kw_only=True)
class TrainedModel(Model):
    """The shipped model with a correction, for one pair of tables."""

    correction: Correction
    features: LocalFeatures

    def may_lower_threshold(self, precision: float) -> bool:
        """Not once verdicts have shown that it must be higher."""
        return self.threshold_for(precision) <= shipped_model().threshold_for(precision)

    def score(self, candidates: pl.DataFrame, rivalry: Rivalry) -> pl.DataFrame:
        scored = super().score(candidates, rivalry)
        if scored.is_empty() or self.correction == Correction():
            return scored
        values = self.features.of(scored, rivalry, self.correction.terms)
        confidence = self.correction.apply(scored["confidence"].to_numpy(), values, rivalry.among(pairs_of(scored)))
        # A veto is a rule, which no number of verdicts on other pairs lifts.
        vetoed = pl.when(pl.col("vetoed").cast(pl.Boolean)).then("confidence")
        return scored.with_columns(confidence=pl.min_horizontal(pl.Series(confidence), vetoed))
