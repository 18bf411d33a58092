"""Step 2 with a model: the pipeline of `er match`, run by a worker on one unit."""

import json
import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from er.fields.code.field import LEVELS as CODE
from er.fields.comparison import PAIR, Parameters, among, pairs_of
from er.jobs.batch.readers import Readers
from er.jobs.batch.sql import ID, IDS, OWN
from er.jobs.batch.units import VERDICTS, Unit
from er.matching import Cardinality, Labels, Limit, Linker, Model, left_difference, once_per_group, reconcile
from er.settings import NO_ENCODER, Settings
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
# What `decision.choose_threshold` needs to know of each pair.
RISK_FEATURES = ("against_decoys", "rivals_belief_most", "sure_share", "are_events")
CLAIMS = pl.Schema([*CHOSEN.items(), ("is_contradicted", pl.Boolean), *((name, pl.Float32) for name in RISK_FEATURES)])
LIKELY = pl.Schema({"record": pl.String, "note": pl.String, "confidence": pl.Float32})
MOST_LIKELY = 4  # records for each note
SURE_LOG_ODDS = 1.5
# Among fewer rows no value looks as rare. Higher odds make up for that, but flatter common values, so they are capped.
MOST_GAIN = 10
DIFFERING_CODE = CODE.among("another", "unknown")


class Outcome(NamedTuple):
    frame: pl.DataFrame  # from a scorer, the columns of CHOSEN or CLAIMS
    candidates: int = 0


@dataclass(frozen=True)
class PartOf:
    """The size of the segment that a unit was cut from."""

    record_rows: int
    note_rows: int
    is_window: bool = False  # cut by day or amount, so that agreeing on that field says less inside it

    def whole(self, own: Cardinality) -> Cardinality:
        return Cardinality(self.record_rows, self.note_rows, own.shared)

    def log_gain(self, record_rows: int) -> float:
        """How much less a pair weighs among these few records than in the segment."""
        return math.log(min(self.record_rows / record_rows, math.inf if self.is_window else MOST_GAIN))

    def adapted(self, parameters: Parameters, record_rows: int) -> Parameters:
        """The segment's parameters, for a tile of so many records."""
        # Whether a code that differs is another row's depends on which rows a tile holds, so the two count as one.
        pooled = {
            name: np.where(DIFFERING_CODE, np.array(shares)[DIFFERING_CODE].sum(), shares).tolist()
            for name, shares in parameters.m_probabilities.items()
            if name.startswith("code:")
        }
        typical = parameters.typical_weight - self.log_gain(record_rows) * self.is_window
        return replace(parameters, m_probabilities=parameters.m_probabilities | pooled, typical_weight=typical)


@dataclass(frozen=True, kw_only=True)
class _TileCardinality(Cardinality):
    """A tile's rows may have their partners in other tiles, so its odds come from the whole segment."""

    part_of: PartOf

    def prior_log_odds(self, partnered: float) -> float:
        return self.part_of.whole(self).prior_log_odds(partnered) + self.part_of.log_gain(self.record_rows)


@dataclass(frozen=True)
class ModelScorer:
    readers: Readers
    settings: Settings
    shipped: Model
    trained: Version | None  # takes the shipped model's place
    threshold: float
    parameters: Parameters | None  # None where each unit searches, and learns them as `er match` does
    part_of: PartOf | None = None

    def __call__(self, unit: Unit) -> Outcome:
        inputs = self.readers.inputs(unit)
        candidates = None if unit.pairs is None else inputs.with_rows(unit.pairs).sort("note", "record")
        if (linker := self.linker(inputs, unit, candidates)) is None:
            return Outcome(CLAIMS.to_frame(), 0 if unit.pairs is None else unit.pairs.height)
        model = self.model(inputs)
        if candidates is None:
            decisions, count = linker.link(self.settings, model), linker.compared().height
        else:
            decisions = reconcile(
                linker, linker.decide(linker.evidence_on(pairs_of(candidates)), self.settings, model), model
            )
            count = candidates.height
        rows = pl.Schema(dict.fromkeys(PAIR, pl.Int64))
        risks = decisions.scored.select(*PAIR, *RISK_FEATURES).cast(rows)
        pairs = decisions.pairs.cast(rows).join(risks, on=PAIR, how="left", maintain_order="left")
        chosen = inputs.with_ids(pairs).with_columns(left_difference(pairs, inputs.records.label))
        chosen = chosen.with_columns(
            once_per_group("sum", *IDS),
            is_contradicted=pl.col("contradictions") > 0,
            are_events=decisions.scored["are_events"].max(),
        )
        return Outcome(chosen.select(CLAIMS.names()).cast(CLAIMS), count)

    def model(self, inputs: Inputs) -> Model:
        return self.trained.model(inputs) if self.trained else self.shipped

    def linker(self, inputs: Inputs, unit: Unit, candidates: pl.DataFrame | None = None) -> Linker | None:
        limit = _tolerances(inputs, unit) if candidates is None else partial(among, table=candidates)
        cardinality, parameters = Cardinality.of(inputs, self.settings.cardinality), self.parameters
        if self.part_of and parameters is None:
            cardinality = self.part_of.whole(cardinality)
        elif self.part_of and parameters:
            cardinality = _TileCardinality(**asdict(cardinality), part_of=self.part_of)
            parameters = self.part_of.adapted(parameters, cardinality.record_rows)
        return unit_linker(inputs, cardinality, parameters, self.trained, unit.verdicts, limit)

    def fingerprint(self) -> str:
        parameters = json.dumps(self.parameters and asdict(self.parameters), sort_keys=True, default=str)
        trained = self.trained and (self.trained.name, self.trained.trained)
        model = trained, self.shipped.fingerprint
        return repr((self.readers, self.settings, self.threshold, model, parameters, self.part_of))


@dataclass(frozen=True)
class PartnerSearch:
    """The task that finds the ids of each note's likeliest records in one unit, as LIKELY."""

    scorer: ModelScorer

    def __call__(self, unit: Unit) -> Outcome:
        inputs = self.scorer.readers.inputs(unit)
        if (linker := self.scorer.linker(inputs, unit)) is None:
            return Outcome(LIKELY.to_frame())
        scored = linker.score(linker.candidates(self.scorer.settings.encoder), self.scorer.model(inputs))
        return Outcome(likeliest_records(_named(scored, inputs, "confidence").cast(LIKELY)))

    def fingerprint(self) -> str:
        return f"search {self.scorer.fingerprint()}"


@dataclass(frozen=True)
class ParameterEstimator:
    """The task that fits `Parameters` to one unit. The outcome's first row has them, and the others are sure pairs."""

    scorer: ModelScorer

    def __call__(self, unit: Unit) -> Outcome:
        inputs = self.scorer.readers.inputs(unit)
        linker = self.scorer.linker(inputs, unit)
        learned = pl.DataFrame({"parameters": [json.dumps(asdict(linker.parameters if linker else Parameters()))]})
        sure = LIKELY.to_frame().select(PAIR)
        if linker:
            sure = _named(linker.candidates(NO_ENCODER).filter(pl.col("marginal_log_odds") > SURE_LOG_ODDS), inputs)
        return Outcome(pl.concat([learned, sure], how="diagonal"))

    def fingerprint(self) -> str:
        return f"parameters {self.scorer.fingerprint()}"


def likeliest_records(pairs: pl.DataFrame) -> pl.DataFrame:
    """The best few of each note's LIKELY pairs, best first."""
    ranked = pairs.sort("confidence", *PAIR, descending=True)
    return ranked.filter(pl.int_range(pl.len()).over("note") < MOST_LIKELY)


def _named(pairs: pl.DataFrame, inputs: Inputs, *others: str) -> pl.DataFrame:
    """With ids in place of the row numbers."""
    named = inputs.with_ids(pairs.select(*PAIR, *others))
    return named.select(
        pl.col(f"{inputs.records.label}_id").alias("record"), pl.col(f"{inputs.notes.label}_id").alias("note"), *others
    )


def unit_linker(
    inputs: Inputs,
    cardinality: Cardinality,
    parameters: Parameters | None,
    trained: Version | None = None,
    verdicts: pl.DataFrame | None = None,
    limit: Limit | None = None,
) -> Linker | None:
    """None for rows that have nothing to compare: one such segment must not stop a job."""
    records, notes = trained.adaptation.sides(inputs) if trained else inputs.sides()
    linker = Linker(records, notes, cardinality, parameters=parameters, labels=_labels(inputs, verdicts), limit=limit)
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
