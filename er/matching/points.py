"""Rows as points: one for each combination of a row's keys and its readings on two axes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from er.fields.ragged import expand_runs, first_of_runs


class Values(NamedTuple):
    """Any number of values for each row, sorted by row."""

    row: np.ndarray
    value: np.ndarray

    @classmethod
    def of_column(cls, items: pl.DataFrame, column: str) -> "Values":
        row = items["row"].to_numpy()
        return cls(row, items[column].to_numpy()).take(np.argsort(row, kind="stable"))

    @property
    def size(self) -> int:
        return len(self.row)

    def take(self, chosen: np.ndarray | slice) -> "Values":
        return Values(self.row[chosen], self.value[chosen])

    def of(self, rows: np.ndarray) -> "Values":
        """The values of these sorted rows."""
        return self.take(expand_runs(*self.runs(rows))[1])

    def first(self, most: int) -> "Values":
        return self.take(first_of_runs(self.row, most))

    def runs(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the values of each of the sorted `rows` begin, and how many they are."""
        counts = np.bincount(self.row, minlength=rows[-1] + 1 if len(rows) else 0)
        return (counts.cumsum() - counts)[rows], counts[rows]


NO_VALUES = Values(np.empty(0, np.uint32), np.empty(0, np.float32))


class Points(NamedTuple):
    """Keys are small whole numbers. Only points with the same key are neighbours."""

    row: np.ndarray
    key: np.ndarray
    x: np.ndarray
    y: np.ndarray

    @property
    def size(self) -> int:
        return len(self.row)

    def take(self, chosen: np.ndarray) -> "Points":
        return Points(*(part[chosen] for part in self))


def as_points(keys: Values, x: Values | None = None, y: Values = NO_VALUES) -> Points:
    """A row that lacks an `x` gets no point. One that lacks a `y` gets NaN there."""
    across = np.zeros(keys.size, np.float32)
    if x is not None:
        owner, item = expand_runs(*x.runs(keys.row))
        keys, across = keys.take(owner), x.value[item]
    first, counts = y.runs(keys.row)
    owner, item = expand_runs(np.where(counts > 0, first, y.size), np.maximum(counts, 1))
    return Points(*keys.take(owner), across[owner], np.append(y.value, np.float32(np.nan))[item])
