"""Readings of stretches of tokens, as each parser hands them to `scan`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from er.arrays import expand_runs
from er.fields.tokens import Flags, Ints, Tokens


def spans(keep: Flags, start: Ints, end: Ints, weight: Any, sure: Any, **values: Any) -> pl.DataFrame:
    """The readings where `keep` holds. A `sure` one denies its tokens to the other parsers.

    Each value is an array as long as `keep`, or one value for all.
    """
    at = np.flatnonzero(keep)
    columns = {"start": start, "end": end, "weight": np.multiply(weight, 1.0), "sure": sure, **values}
    return pl.DataFrame([_column(name, value, at) for name, value in columns.items()])


def _column(name: str, value: Any, at: Ints) -> pl.Series:
    if isinstance(value, str):
        return pl.Series(name, [value]).new_from_index(0, len(at))
    picked = value[at] if np.ndim(value) else np.full(len(at), value)
    return pl.Series(name, picked.astype(np.int64, copy=False) if picked.dtype.kind in "iu" else picked)


def inside(start: Ints, end: Ints) -> Ints:
    """The number of every token in these stretches."""
    return expand_runs(start, end - start)[1]


def covered(tokens: Tokens, readings: pl.DataFrame, chosen: Flags | slice = slice(None)) -> Flags:
    """Which tokens are in one of these readings."""
    flags = np.zeros(len(tokens), dtype=bool)
    flags[inside(readings["start"].to_numpy()[chosen], readings["end"].to_numpy()[chosen])] = True
    return flags


def claimed(tokens: Tokens, readings: pl.DataFrame) -> Flags:
    """Which tokens are in a sure reading."""
    return covered(tokens, readings, readings["sure"].to_numpy())


def outside(readings: pl.DataFrame, taken: Flags) -> pl.DataFrame:
    """The readings that are sure, or that neither start nor end on a taken token."""
    clashes = taken[readings["start"].to_numpy()] | taken[readings["end"].to_numpy() - 1]
    return readings[np.flatnonzero(readings["sure"].to_numpy() | ~clashes)]


def per_token(tokens: Tokens, at: Ints, values: Any, empty: int = -1) -> Ints:
    """An array over all tokens that holds these whole numbers at these places."""
    table = np.full(len(tokens), empty, dtype=np.int32)
    table[at] = values
    return table


def with_rows(tokens: Tokens, readings: pl.DataFrame) -> pl.DataFrame:
    return readings.with_columns(pl.Series("row", tokens.row[readings["start"].to_numpy()]))


def mentions(tokens: Tokens, readings: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Readings as users see them: `row`, `columns`, `weight` and `text`, in the order they were written."""
    ordered = with_rows(tokens, readings).sort("start", maintain_order=True)
    text = tokens.text(ordered["start"].to_numpy(), ordered["end"].to_numpy())
    return ordered.select("row", *columns, pl.col("weight").clip(0.005, 1).cast(pl.Float32), text=text)
