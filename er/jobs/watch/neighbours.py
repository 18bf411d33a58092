"""Which stored rows are near a new one. This only narrows the tables; the pipeline blocks and scores what is left."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from er.fields.date.compare import YEAR
from er.fields.evidence import Side
from er.fields.ragged import expand, run_heads
from er.fields.readings import likeliest

BUCKETS = 2**21
# A key that more rows hold says too little to be worth following.
MOST_HOLDERS = 2000
# A neighbour is at least this near, where the nearest counts as 1.
NEARLY_AS_NEAR = 0.62
LEAST_SHARED = 0.3
# What a party, an amount and a day can each add to nearness, so that no one of them drowns the others.
FIELD_WORTH = 8.0
DAYS_TO_HALVE = 4.0


class Marks(NamedTuple):
    """What rows are looked up by: hashes of their words and codes (even) and amounts (odd), and two days each."""

    row: np.ndarray
    key: np.ndarray
    days: np.ndarray


def marks_of(side: Side) -> Marks:
    word, code, value = pl.col("word"), pl.col("code").str.replace_all("-", "", literal=True), pl.col("value")
    kinds = [
        (side.words, [word, word.str.head(4)], 0),
        (side.codes, [code.str.tail(4), code.str.tail(7), code.str.head(-3)], 0),
        (side.amounts, [value, value.round()], 1),
    ]
    found = []
    for items, keys, parity in kinds:
        for hashes in items.select(key.hash(at).alias(str(at)) for at, key in enumerate(keys)):
            bucket = (hashes.to_numpy() % (BUCKETS // 2)).astype(np.int64) * 2 + parity
            found.append(items["row"].to_numpy().astype(np.int64) * BUCKETS + bucket)
    row, key = np.divmod(pl.Series(np.concatenate(found)).unique().sort().to_numpy(), BUCKETS)
    dates, days = likeliest(side.dates, 2), np.full((side.rows, 2), np.nan, np.float32)
    owner = dates["row"].to_numpy().astype(np.int64)
    days[owner, (np.diff(owner, prepend=-1) == 0).astype(int)] = dates["day"].to_numpy() % YEAR
    return Marks(row.astype(np.int32), key.astype(np.int32), days)


class KeyIndex:
    """The rows that hold each key. Rows added later lie in a short list of their own, so adding stays cheap."""

    def __init__(self, side: Side) -> None:
        marks = marks_of(side)
        self._days, self._lists = marks.days, [_by_key(marks), np.empty((2, 0), np.int32)]

    def add(self, side: Side) -> None:
        marks, late = marks_of(side), self._lists[1]
        new = _by_key(marks._replace(row=marks.row + len(self._days)))
        self._lists[1] = np.insert(late, np.searchsorted(late[0], new[0]), new, axis=1)
        self._days = np.concatenate([self._days, marks.days])

    def nearest(self, asked: Marks, alive: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each asking row, up to `count` living rows that have the most in common with it, and their ranks."""
        party, amount = (self._shared(asked, asked.key % 2 == parity, alive) for parity in (0, 1))
        party.data = FIELD_WORTH * np.log1p(party.data / 6) / 2
        amount.data /= 2
        shared = party + amount
        asker = np.repeat(np.arange(len(asked.days)), np.diff(shared.indptr))
        # Most rows share one common word, and not even the same day would bring them near.
        hopeful = shared.data >= LEAST_SHARED * _best(asker, shared.data)
        asker, row, nearness = asker[hopeful], shared.indices[hopeful], shared.data[hopeful]
        mine, theirs = self._days[row], asked.days[asker]
        gaps = np.abs(np.stack([mine[:, one] - theirs[:, other] for one in (0, 1) for other in (0, 1)]))
        gap = np.fmin.reduce(np.fmin(gaps, np.float32(YEAR) - gaps))
        nearness += FIELD_WORTH * np.nan_to_num(np.exp2(-gap / DAYS_TO_HALVE))
        near = np.flatnonzero(nearness >= NEARLY_AS_NEAR * _best(asker, nearness))
        near = near[np.lexsort((-nearness[near], asker[near]))]
        rank = np.arange(len(near)) - np.searchsorted(asker[near], asker[near])
        return row[near[rank < count]], rank[rank < count]

    def _shared(self, asked: Marks, chosen: np.ndarray, alive: np.ndarray) -> csr_array:
        """For each asking row and each stored one, the summed rarity of the `chosen` keys that both hold."""
        keys, key = np.unique(asked.key[chosen], return_inverse=True)
        bounds = [np.searchsorted(held, np.column_stack([keys, keys + 1]).ravel()) for held, _ in self._lists]
        sizes = sum(each[1::2] - each[::2] for each in bounds)
        rarity = np.log((len(alive) + 1) / (sizes + 0.5)).astype(np.float32)
        used, postings = np.flatnonzero(sizes <= MOST_HOLDERS), csr_array((len(keys), len(alive)), dtype=np.float32)
        for (_, holders), starts in zip(self._lists, bounds, strict=True):
            owner, item = expand(starts, 2 * used)
            lines = np.searchsorted(used[owner], np.arange(len(keys) + 1))
            postings += csr_array((alive[holders[item]].astype(np.float32), holders[item], lines), postings.shape)
        return csr_array((rarity[key], (asked.row[chosen], key)), (len(asked.days), len(keys))) @ postings


def _by_key(marks: Marks) -> np.ndarray:
    """Two lines: the keys in order, and the row of each."""
    both = np.sort(marks.key.astype(np.int64) << 32 | marks.row)
    return np.stack([both >> 32, both & (2**32 - 1)]).astype(np.int32)


def _best(owner: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the highest of its owner's."""
    heads = run_heads(owner)
    return np.repeat(np.maximum.reduceat(values, heads), np.diff(heads, append=len(owner))) if len(owner) else values
