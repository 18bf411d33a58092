"""Nearest-neighbour search with FAISS, over rows as points on a plane or as unit vectors."""

from typing import Any, NamedTuple

import faiss
import numpy as np
import polars as pl

from er.arrays import changes, expand_runs, first_of_runs, in_parts, sorting_order
from er.fields.comparison import Pairs


class Values(NamedTuple):
    """Any number of values for each row, sorted by row."""

    row: np.ndarray
    value: np.ndarray

    @classmethod
    def of_column(cls, items: pl.DataFrame, column: str) -> "Values":
        row = items["row"].to_numpy()
        return cls(row, items[column].to_numpy()).take(sorting_order(row))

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


CELL = 16
PROBES = 3
KEY_DISTANCE = 1e4
FLAT_SEARCH_LIMIT = 40_000_000  # comparisons
QUERIES_AT_ONCE = 20_000


def nearest_on_plane(entries: Points, queries: Points, count: int, within: float = np.inf) -> Pairs:
    """For each query, the `count` entries with its key that lie nearest, and `within` reach: their rows, as a pair.

    Entries are sorted and cut into cells, which serve as the lists of an IVF index. That needs no
    training, and a query costs the same however many entries share its key.
    """
    entries = entries.take(np.isin(entries.key, queries.key, kind="table"))
    if not entries.size:
        return Pairs(entries.row, entries.row)
    queries = queries.take(np.isin(queries.key, entries.key, kind="table"))
    both = Points(*map(np.append, entries, queries))
    spot = _spot_numbers(both)
    # The sort is stable, so at one spot the entries come before the queries, each in the order of their rows.
    order = sorting_order(spot)
    (row, key, x, y), asks = both.take(order), order >= entries.size
    turn, place = _turns(changes(spot[order]), asks)
    spots = np.empty((len(row), 4), np.float32)
    spots[:, 0], spots[:, 1], spots[:, 2], spots[:, 3] = (
        (changes(key).cumsum() & 1023) * KEY_DISTANCE,
        x,
        y,
        turn * 1e-3,
    )
    stored, asked = np.flatnonzero(~asks), np.flatnonzero(asks)
    squared, found = _search_cells(spots.take(stored, 0), spots.take(asked, 0), place[asked] // CELL, count)
    kept = (found >= 0) & (squared <= within**2) & (key[stored][found] == key[asked][:, None])
    return Pairs(row[stored[found[kept]]], np.repeat(row[asked], count)[kept.ravel()])


def _spot_numbers(points: Points) -> np.ndarray:
    """One number for each point that sorts by key, `x` and `y`. That is several times as fast as sorting by three."""
    number = points.key.astype(np.int64)
    bits = min((63 - int(number.max()).bit_length()) // 2, 24)
    for axis in (points.x, points.y):
        low, high = float(axis.min()), float(axis.max())
        number = number << bits | ((axis - np.float64(low)) * ((2**bits - 1) / (high - low or 1))).astype(np.int64)
    return number


def _turns(is_new_spot: np.ndarray, asks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's turn at its spot, and its place among the entries.

    Identical queries take turns among identical entries, so that every one of them can find a partner.
    """
    at, passed = np.arange(len(asks)), np.cumsum(~asks)
    head = np.maximum.accumulate(at * is_new_spot)
    before = (passed - ~asks)[head]
    equal = passed - before
    turn = np.where(asks, (at - head - equal) % np.maximum(equal, 1), at - head)
    return turn, before + turn


def _search_cells(stored: np.ndarray, asked: np.ndarray, own_cell: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    size, width = stored.shape
    # With fewer lists than probes, FAISS would read the table of probes with the wrong width.
    cells = max((size - 1) // CELL + 1, PROBES)
    # FAISS's type hints describe the C++ signature of `search_preassigned`, not its Python wrapper.
    index: Any = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, cells)
    index.is_trained, index.nprobe = True, PROBES
    cell_of = np.arange(size) // CELL
    index.add_core(size, faiss.swig_ptr(stored), None, faiss.swig_ptr(cell_of))
    probed = own_cell[:, None] + np.arange(PROBES) - PROBES // 2
    probed[(probed < 0) | (probed >= cells)] = -1
    return index.search_preassigned(asked, count, probed, None)


def nearest_by_angle(entries: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For unit vectors, the `count` entries most like each query: places among the entries and the queries."""
    size, width = entries.shape
    index: faiss.Index = faiss.IndexFlatIP(width)
    if size * len(queries) > FLAT_SEARCH_LIMIT and size > 4000:
        lists = int(size**0.5)
        # With four bits for every two numbers, a list is scanned six times as fast, and as much is found.
        codes = width if width % 2 else width // 2
        inverted: Any = faiss.index_factory(width, f"IVF{lists},PQ{codes}x4fs", faiss.METRIC_INNER_PRODUCT)
        index, inverted.nprobe = inverted, 8
        for clustering in (inverted.cp, inverted.pq.cp):
            clustering.niter, clustering.max_points_per_centroid = 5, 50
        inverted.train(entries)
    index.add(entries)
    parts = (index.search(queries[part], min(count, size)) for part in in_parts(len(queries), QUERIES_AT_ONCE))
    likeness, found = map(np.concatenate, zip(*parts, strict=True))
    query, _ = np.nonzero(kept := (found >= 0) & (likeness > 0.1))
    return found[kept], query
