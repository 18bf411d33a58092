"""What training has learned for one pair of tables, and how a match applies it. `er.teaching` fits it."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np
import polars as pl

from er.arrays import probability
from er.fields.comparison import Pairs
from er.fields.side import Side
from er.fields.text import tidy
from er.fields.words.split import split_words
from er.matching import Cardinality, Model, shipped_model
from er.settings import Settings
from er.tables.columns import Kind
from er.tables.inputs import Input, Inputs
from er.workspace.local_features import LocalFeatures, reads_column, wordy_columns

Aliases = Mapping[str, str]
"""For a phrase of one or two folded words, the folded words that it stands for."""

FURTHEST = 3.0  # standard deviations; a value that no label came near earns no more
MOST_LOG_ODDS = 12.0
LABEL_NOISE_KEY = "slip_rate"  # its name in stored models and in MLflow
_PLACE = ["row", "source", "position"]


def layout(table: Input) -> list[str]:
    """A table's column names, apart from their order, their letter case and the ids."""
    return sorted(name.casefold() for name in table.cells.columns)


@dataclass(frozen=True)
class ColumnChange:
    """How a table's columns differ from those that a model was trained on."""

    kept: set[str]
    lost: set[str]
    added: set[str]
    keeps_words: bool  # whether a column of names, text or codes is among those kept

    @classmethod
    def since(cls, trained: list[str], table: Input) -> "ColumnChange":
        then, now = set(trained), set(layout(table))
        keeps_words = any(name.casefold() in then for name in wordy_columns(table))
        return cls(then & now, then - now, now - then, keeps_words)

    @property
    def size(self) -> int:
        """A lost column and an added one count as one that was renamed."""
        return max(len(self.lost), len(self.added))


@dataclass(frozen=True)
class Correction:
    """A cautious linear correction to the shipped model's log odds."""

    shift: float = 0.0
    stretch: float = 0.0
    terms: dict[str, list[float]] = field(default_factory=dict)  # per feature: centre, spread and weight
    label_noise: float = 0.0  # the estimated share of wrong verdicts
    trusted_from: float = 1.0  # a confidence this high is never lowered

    def apply(self, confidence: np.ndarray, features: Iterable[np.ndarray], pairs: Pairs) -> np.ndarray:
        """Corrected confidences. `features` follow the order of `terms`; `pairs` that share a row are rivals."""
        odds = log_odds(confidence) * (1 + self.stretch) + self.shift
        for values, (centre, spread, weight) in zip(features, self.terms.values(), strict=True):
            odds += weight * standardised(values, centre, spread)
        corrected = np.maximum(probability(odds), confidence * (confidence >= self.trusted_from))
        # Rivals may all look better, but cannot all be right.
        claimed = np.maximum(*(np.bincount(rows, corrected)[rows] for rows in pairs))
        return np.minimum(corrected, np.maximum(confidence, corrected / claimed)).astype(np.float32)


@dataclass(frozen=True)
class Adaptation:
    """Aliases, a correction and thresholds, which adapt the shipped model to tables with certain columns."""

    records: list[str]  # the layouts of the two tables
    notes: list[str]
    aliases: dict[str, str] = field(default_factory=dict)
    correction: Correction = field(default_factory=Correction)
    thresholds: dict[str, float] = field(default_factory=dict)  # by precision; empty for the shipped ones
    base: str = field(default_factory=lambda: shipped_model().fingerprint)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Adaptation":
        correction = dict(values["correction"])
        correction["label_noise"] = correction.pop(LABEL_NOISE_KEY)
        return replace(cls(**values), correction=Correction(**correction))

    def to_json(self) -> dict[str, Any]:
        values = asdict(self)
        values["correction"][LABEL_NOISE_KEY] = values["correction"].pop("label_noise")
        return values

    @property
    def is_outdated(self) -> bool:
        """Whether it was fitted to another shipped model than this release's."""
        return self.base != shipped_model().fingerprint

    @property
    def found_errors(self) -> bool:
        """Whether its labels showed that pairs which the shipped model accepted were often wrong."""
        sure = self.correction.trusted_from  # the shipped threshold at the time, unless sure pairs were wrong
        doubts_sure_pairs = sure == 1 and self.correction != Correction()
        return doubts_sure_pairs or self.thresholds.get(str(Settings.precision), 0) > sure

    def corrects(self, tables: Iterable[Input]) -> bool:
        """Whether its correction and thresholds apply. Its aliases always do.

        A newer shipped model has learned to be surer of dated payments, and an old correction would add that twice.
        """
        return not self.is_outdated or self.found_errors or not any(each.schema.of(Kind.date) for each in tables)

    def changes(self, inputs: Inputs) -> tuple[ColumnChange, ColumnChange]:
        """What has become of the records' columns, and of the notes'."""
        records, notes = self._tables(inputs.records, inputs.notes)
        return ColumnChange.since(self.records, records), ColumnChange.since(self.notes, notes)

    def lost_columns(self, records: Input, notes: Input) -> set[str]:
        """The columns on which the correction puts a weight, and which the tables no longer have."""
        changes = map(ColumnChange.since, (self.records, self.notes), self._tables(records, notes))
        lost = (column for change in changes for column in change.lost)
        return {column for column in lost if any(reads_column(term, column) for term in self.correction.terms)}

    def sides(self, inputs: Inputs) -> tuple[Side, Side]:
        """The records and the notes, with aliases spelled out."""
        records, notes = inputs.sides()
        aliases = not_overruled(self.aliases, inputs.notes.aliases)
        if self._tables(inputs.records, inputs.notes)[0] is inputs.notes:
            return spell_out(records, aliases), notes
        return records, spell_out(notes, aliases)

    def model(self, name: str, features: LocalFeatures) -> Model:
        shipped = replace(shipped_model(), name=name)
        if not self.corrects(features.tables):
            return shipped
        correction, thresholds = self.correction, self.thresholds or shipped.thresholds
        if self.is_outdated:
            pick = max if self.found_errors else min
            thresholds = {aim: pick(own, shipped.threshold_for(float(aim))) for aim, own in thresholds.items()}
        if lost := self.lost_columns(*features.tables):
            terms = correction.terms.items()
            kept = {name: term for name, term in terms if not any(reads_column(name, column) for column in lost)}
            correction = replace(correction, terms=kept)
            # The labels bore out a lower threshold only for the whole correction.
            thresholds = {aim: max(own, shipped.threshold_for(float(aim))) for aim, own in thresholds.items()}
        parts = {part.name: getattr(shipped, part.name) for part in fields(Model)}
        parts["thresholds"] = thresholds
        return TrainedModel(**parts, correction=correction, features=features)

    def _tables(self, records: Input, notes: Input) -> tuple[Input, Input]:
        """The tables in the parts that they had in training. Two similar ones can swap from one month to the next."""

        def distance(tables: tuple[Input, Input]) -> int:
            return sum(change.size for change in map(ColumnChange.since, (self.records, self.notes), tables))

        return min((records, notes), (notes, records), key=distance)


@dataclass(frozen=True, kw_only=True)
class TrainedModel(Model):
    """The shipped model with a correction, for one pair of tables."""

    correction: Correction
    features: LocalFeatures

    def may_lower_threshold(self, precision: float) -> bool:
        """Not once verdicts have shown that it must be higher."""
        return self.threshold_for(precision) <= shipped_model().threshold_for(precision)

    def score(self, candidates: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
        scored = super().score(candidates, cardinality)
        if scored.is_empty() or self.correction == Correction():
            return scored
        values = self.features.of(scored, cardinality, self.correction.terms)
        confidence = self.correction.apply(scored["confidence"].to_numpy(), values, cardinality.rivals(scored))
        return scored.with_columns(confidence=pl.Series(confidence))


def log_odds(confidence: np.ndarray) -> np.ndarray:
    share = np.clip(confidence.astype(np.float64), 1e-9, 1 - 1e-9)
    return np.clip(np.log(share / (1 - share)), -MOST_LOG_ODDS, MOST_LOG_ODDS)


def standardised(values: np.ndarray, centre: float, spread: float) -> np.ndarray:
    return np.nan_to_num(np.clip((values - centre) / spread, -FURTHEST, FURTHEST))


def not_overruled(learned: Aliases, typed: Mapping[str, str]) -> dict[str, str]:
    """A typed "the landlord" overrules a learned "landlord" too, and the other way round."""
    if not (learned and typed):
        return dict(learned)
    words = split_words(pl.Series(list(typed), dtype=pl.String))
    said = words.group_by("row").agg(pl.col("word").str.join(" "))["word"]
    return {
        phrase: name
        for phrase, name in learned.items()
        if not any(f" {phrase} " in f" {other} " or f" {other} " in f" {phrase} " for other in said)
    }


def phrases(words: pl.DataFrame) -> pl.DataFrame:
    """Every word and every two words in a row: `row`, `source`, `position`, `size` and `phrase`."""
    runs_on = pl.all_horizontal(
        pl.col(name).shift(-1) == (pl.col(name) + 1 if name == "position" else pl.col(name)) for name in _PLACE
    )
    single = words.select(*_PLACE, size=1, phrase="word")
    double = words.select(
        *_PLACE, size=2, phrase=pl.when(runs_on).then(pl.col("word") + " " + pl.col("word").shift(-1))
    )
    return pl.concat([single, double.drop_nulls()])


def spell_out(notes: Side, aliases: Aliases) -> Side:
    """The notes with each alias replaced by the name that it stands for."""
    found = phrases(notes["words"]).filter(pl.col("phrase").is_in(list(aliases))) if aliases else pl.DataFrame()
    if found.is_empty():
        return notes
    covered = found.with_columns(position=pl.int_ranges("position", pl.col("position") + pl.col("size")))
    covered = covered.explode("position").with_columns(pl.col("position").cast(pl.Int32))
    # Where two aliases share a word, the longer one has it.
    covered = covered.filter(pl.col("size") == pl.col("size").max().over(_PLACE)).sort(*_PLACE, "phrase")
    covered = covered.select(*_PLACE, "phrase", name=pl.col("phrase").replace_strict(dict(aliases)))
    names = covered.unique(["row", "name"], keep="first", maintain_order=True)
    said = names.with_columns(word=pl.col("name").str.split(" ")).explode("word")
    said = said.join(notes["words"], on=["row", "word"], how="anti", maintain_order="left")
    said = said.with_columns(capital=True, part=pl.int_range(pl.len()))
    words = pl.concat([notes["words"].join(covered, on=_PLACE, how="anti"), said], how="diagonal_relaxed")
    step = pl.col("position").diff().clip(1, 2).fill_null(0)
    words = words.sort(*_PLACE, "part").with_columns(position=step.cum_sum().over("row", "source"))
    titles = dict(zip(names["row"], tidy(notes.title.gather(names["row"])), strict=True))
    for row, phrase, name in names.select("row", "phrase", "name").rows():
        titles[row] = f" {titles[row]} ".replace(f" {phrase} ", f" {name} ", 1).strip()
    return replace(
        notes,
        readings={
            **notes.readings,
            "words": words.select(notes["words"].columns).cast(notes["words"].schema).rechunk(),
        },
        title=notes.title.clone().scatter(list(titles), list(titles.values())),
    )
