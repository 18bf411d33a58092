"""Choosing among a row's several readings of one field: the other table's row picks the one that fits best."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import polars as pl

from er.arrays import best_of_runs, cross, expand, first_of_runs, numbered, runs_of, scatter, starts_of
from er.fields.comparison import MISSING, Comparison, ComparisonLevels, Pairs, Parameters

# Below this weight a reading may be something else altogether, so its disagreement says little.
SURE_READING = 0.45
MOST_RECORD_READINGS = 4
MOST_NOTE_READINGS = 48


def stacked(layout: Mapping[str, Any], parts: list[pl.DataFrame]) -> pl.DataFrame:
    """One frame of `row`, `source` and the `layout`, sorted by row."""
    schema = pl.Schema([("row", pl.UInt32), ("source", pl.String), *layout.items()])
    filled = [part[schema.names()] for part in parts if part.height]
    if not filled:
        return schema.to_frame()
    whole = pl.concat([part if part.schema == schema else part.cast(schema) for part in filled], rechunk=True)
    return whole if whole["row"].is_sorted() else whole.sort("row", maintain_order=True)


def likeliest(items: pl.DataFrame, most: int) -> pl.DataFrame:
    """Each row's `most` readings of highest weight, best first."""
    row, weight = items["row"].to_numpy(), items["weight"].to_numpy()
    is_sorted = ((row[1:] > row[:-1]) | (row[1:] == row[:-1]) & (weight[1:] <= weight[:-1])).all()
    ordered = items if is_sorted else items.sort("row", "weight", descending=[False, True], maintain_order=True)
    return first_of_rows(ordered, most)


def first_of_rows(items: pl.DataFrame, most: int) -> pl.DataFrame:
    """Each row's first `most` items, for items sorted by row."""
    kept = first_of_runs(items["row"].to_numpy(), most)
    return items if kept.all() else items.filter(pl.Series(kept))


class Readings:
    """One table's readings of a field, with the weights that the parameters give them."""

    def __init__(self, items: pl.DataFrame, rows: int, label: str) -> None:
        self.items = items
        self.starts = starts_of(items, rows)
        self.row = items["row"].to_numpy()
        self.weight = items["weight"].to_numpy()
        sources, self.source = numbered(items["source"])
        self.labels = [f"{label}:{source}" for source in sources]
        self._log_shares: tuple[list[float], np.ndarray] | None = None

    def trusted_weights(self, parameters: Parameters) -> np.ndarray:
        return self.weight * np.array(self._trust(parameters), np.float32)[self.source]

    def _trust(self, parameters: Parameters) -> list[float]:
        return [parameters.trust.get(label, 1.0) for label in self.labels]

    def log_shares(self, parameters: Parameters) -> np.ndarray:
        """The log of the probability that each reading is the one that its row means."""
        if self._log_shares is None or self._log_shares[0] != self._trust(parameters):
            weight = self.trusted_weights(parameters)
            shares = np.log(weight / np.bincount(self.row, weight)[self.row]).astype(np.float32)
            self._log_shares = self._trust(parameters), shares
        return self._log_shares[1]

    def best(self, parameters: Parameters, most: int) -> pl.DataFrame:
        return likeliest(self.items.with_columns(pl.Series("weight", self.trusted_weights(parameters))), most)

    def learn(self, rows: np.ndarray, chosen: np.ndarray, parameters: Parameters) -> None:
        """Trust a source by how often it was chosen, against how often its weights predicted."""
        _, offered = expand(self.starts, rows)
        predicted = np.bincount(self.source[offered], np.exp(self.log_shares(parameters))[offered], len(self.labels))
        seen = np.bincount(self.source[chosen], minlength=len(self.labels))
        for label, ratio in zip(self.labels, (seen + 1) / (predicted + 1), strict=True):
            parameters.trust[label] = float(np.clip(parameters.trust.get(label, 1.0) * ratio, 0.01, 100))


class BestReading(ABC):
    """Compares two rows by the combination of readings that speaks most for the pair."""

    kind: ClassVar[str]
    levels: ClassVar[ComparisonLevels]  # has a level "unclear", for a doubtful reading that disagrees
    values: np.ndarray | None = None

    def __init__(self, records: pl.DataFrame, notes: pl.DataFrame, record_rows: int, note_rows: int) -> None:
        self.records = Readings(likeliest(records, MOST_RECORD_READINGS), record_rows, f"{self.kind}:record")
        self.notes = Readings(likeliest(notes, MOST_NOTE_READINGS), note_rows, f"{self.kind}:note")

    @abstractmethod
    def grade(self, record: np.ndarray, note: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For combinations of readings: the level, its chance between strangers, and the note's gap to the record."""

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        pair, record, note, level, neg_log_u, gap = self._choose(pairs, parameters)
        details = {"gap": scatter(pair, gap, pairs.size)} | {
            name: scatter(pair, values, pairs.size) for name, values in self.details(record, note).items()
        }
        levels = scatter(pair, level.astype(np.int8), pairs.size, MISSING)
        neg_log_us = scatter(pair, neg_log_u, pairs.size, 0)
        return [Comparison(self.kind, "", self.levels, levels, neg_log_us, details, self.values)]

    def chosen(self, pairs: Pairs, parameters: Parameters) -> tuple[np.ndarray, ...]:
        """The places of the pairs that can be compared, the two readings that each is compared on, and its level."""
        return self._choose(pairs, parameters)[:4]

    def details(self, record: np.ndarray, note: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    def learn(self, sure: Pairs, parameters: Parameters) -> None:
        pair, record, note, level, *_ = self._choose(sure, parameters)
        telling = self.levels.agrees[level]
        self.records.learn(sure.record[pair[telling]], record[telling], parameters)
        self.notes.learn(sure.note[pair[telling]], note[telling], parameters)

    def _choose(self, pairs: Pairs, parameters: Parameters) -> tuple[np.ndarray, ...]:
        pair, record, note = cross(self.records.starts, self.notes.starts, *pairs)
        level, chance, gap = self.grade(record, note)
        neg_log_u = self.records.log_shares(parameters)[record] + self.notes.log_shares(parameters)[note]
        neg_log_u -= np.log(np.minimum(chance, 1, dtype=np.float32))
        weight = parameters.log_m(f"{self.kind}:", self.levels)[level] + neg_log_u
        best = best_of_runs(pair, weight)
        pair, record, note, level, neg_log_u, gap = (part[best] for part in (pair, record, note, level, neg_log_u, gap))
        doubtful = (self.notes.weight[self.notes.starts[pairs.note[pair]]] < SURE_READING) | (
            self.records.weight[self.records.starts[pairs.record[pair]]] < SURE_READING
        )
        unclear = doubtful & (weight[best] < 0)
        level[unclear] = self.levels["unclear"]
        # The share of "unclear" among true pairs is no measure of it, as strangers show it just as often.
        neg_log_u[unclear] = -parameters.log_m(f"{self.kind}:", self.levels)[self.levels["unclear"]] - 1
        return pair, record, note, level, neg_log_u, gap


def density(values: np.ndarray, at: np.ndarray, reach: float, usual: float) -> np.ndarray:
    """The share of `values` per unit around each of `at`, drawn towards `usual` when they are few."""
    _, near = runs_of(np.sort(values), at - reach, at + reach)
    return ((np.maximum(near - 1, 0) / (2 * reach) + 10 * usual) / (len(values) + 10)).astype(np.float32)


def share_of_others(values: np.ndarray, weight: np.ndarray, rows: int) -> np.ndarray:
    """For each reading, the share of rows that repeat its value. A doubtful reading counts for less."""
    _, place = np.unique(values, return_inverse=True)
    return (np.maximum(np.bincount(place, weight)[place] - weight, 0) / (rows + 3)).astype(np.float32)
