"""Step 2 with a model: the pipeline of `er match`, run by a worker on one unit."""

import json
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

import polars as pl

from er.fields.comparison import PAIR, Parameters, among, pairs_of
from er.jobs.batch.readers import Readers
from er.jobs.batch.sql import ID, IDS, OWN
from er.jobs.batch.units import VERDICTS, Unit
from er.matching import Cardinality, Labels, Limit, Linker, Model, left_difference, once_per_group, reconcile
from er.settings import Settings
from er.tables.inputs import Inputs
from er.workspace.models import Version

CHOSEN = pl.Schema(
    {
        **dict.fromkeys(IDS, pl.String),
        "confidence": pl.Float64,
        "decision": pl.String,
        "sum": pl.Int64,
        "difference": pl.Float64,
    }
)


class Outcome(NamedTuple):
    frame: pl.DataFrame  # from a scorer, the columns of CHOSEN
    candidates: int = 0


@dataclass(frozen=True)
class ModelScorer:
    readers: Readers
    settings: Settings
    shipped: Model
    trained: Version | None  # takes the shipped model's place
    threshold: float
    parameters: Parameters | None  # None where each unit searches, and learns them as `er match` does

    def __call__(self, unit: Unit) -> Outcome:
        inputs = self.readers.inputs(unit)
        candidates = None if unit.pairs is None else inputs.with_rows(unit.pairs).sort("note", "record")
        limit = _tolerances(inputs, unit) if candidates is None else partial(among, table=candidates)
        linker = unit_linker(inputs, self.settings, self.parameters, self.trained, unit.verdicts, limit)
        if linker is None:
            return Outcome(CHOSEN.to_frame(), 0 if unit.pairs is None else unit.pairs.height)
        model = self.trained.model(inputs) if self.trained else self.shipped
        if candidates is None:
            decisions, count = linker.link(self.settings, model), linker.compared().height
        else:
            decisions = reconcile(
                linker, linker.decide(linker.evidence_on(pairs_of(candidates)), self.settings, model), model
            )
            count = candidates.height
        chosen = inputs.with_ids(decisions.pairs).with_columns(left_difference(decisions.pairs, inputs.records.label))
        chosen = chosen.with_columns(once_per_group("sum", *IDS))
        return Outcome(chosen.select(CHOSEN.names()).cast(CHOSEN), count)

    def fingerprint(self) -> str:
        parameters = json.dumps(self.parameters and asdict(self.parameters), sort_keys=True, default=str)
        trained = self.trained and (self.trained.name, self.trained.trained)
        return repr((self.readers, self.settings, self.threshold, trained, self.shipped.fingerprint, parameters))


@dataclass(frozen=True)
class ParameterEstimator:
    """The task that learns what is usual in one unit, as JSON."""

    scorer: ModelScorer

    def __call__(self, unit: Unit) -> Outcome:
        linker = unit_linker(self.scorer.readers.inputs(unit), self.scorer.settings, None, self.scorer.trained)
        return Outcome(
            pl.DataFrame({"parameters": [json.dumps(asdict(linker.parameters if linker else Parameters()))]})
        )

    def fingerprint(self) -> str:
        return f"parameters {self.scorer.fingerprint()}"


def unit_linker(
    inputs: Inputs,
    settings: Settings,
    parameters: Parameters | None,
    trained: Version | None = None,
    verdicts: pl.DataFrame | None = None,
    limit: Limit | None = None,
) -> Linker | None:
    """None for rows that have nothing to compare: one such segment must not stop a job."""
    records, notes = trained.adaptation.sides(inputs) if trained else inputs.sides()
    cardinality, labels = Cardinality.of(inputs, settings.cardinality), _labels(inputs, verdicts)
    linker = Linker(records, notes, cardinality, parameters=parameters, labels=labels, limit=limit)
    if not linker.can_compare:
        return None
    return linker if parameters else linker.fit()


def _labels(inputs: Inputs, verdicts: pl.DataFrame | None) -> Labels:
    if verdicts is None:
        return Labels()
    rows = inputs.with_rows(verdicts).drop(IDS)
    confirmed, rejected, doubted = (rows.filter(verdict=kind).drop("verdict") for kind in VERDICTS)
    return Labels(confirmed[PAIR], rejected[PAIR], doubted)


def are_within(pairs: pl.DataFrame, unit: Unit) -> pl.Series:
    """Which pairs of ids lie between the bounds that step 1 gave their left rows."""
    passes = pl.repeat(True, pairs.height, eager=True)
    for low in (name for name in unit.left.columns if name.startswith(f"{OWN}low")):
        high, value = low.replace("low", "high"), low.replace("low", "value")
        both = pairs.select(IDS)
        for side, rows in (("left", unit.left.select(ID, low, high)), ("right", unit.right.select(ID, value))):
            both = both.join(rows, left_on=f"{side}_id", right_on=ID, how="left", maintain_order="left")
        passes &= both.select(pl.col(value).is_between(low, high).fill_null(False)).to_series()
    return passes


def _tolerances(inputs: Inputs, unit: Unit) -> Limit | None:
    if not any(name.startswith(f"{OWN}low") for name in unit.left.columns):
        return None
    return lambda pairs: are_within(inputs.with_ids(pl.DataFrame(pairs._asdict())), unit).to_numpy()
