"""Which stored rows are near a new one. This only narrows the tables; the pipeline blocks and scores what is left."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from er.arrays import changes, distinct, distinct_couples, expand, expand_runs, first_of_runs, highest_of_runs, runs_of
from er.fields.date.field import YEAR
from er.fields.readings import likeliest
from er.fields.side import Side
from er.fields.words.index import FOLLOWS

BUCKETS = 2**21
PARTY, AMOUNT = 0, 1  # the kinds of key, which are even and odd
# A key that more rows hold says too little to be worth following.
MOST_HOLDERS = 2000
# A neighbour is at least this near, where the nearest counts as 1. A row without a sure partner may be farther:
# such rows are few, and may be waiting for this one, as the parts of a split payment do.
NEARLY_AS_NEAR, OPEN_AS_NEAR = 0.8, 0.65
LEAST_SHARED = 0.3
# What a party, an amount and a day can each add to nearness, so that no one of them drowns the others.
FIELD_WORTH = 8.0
DAYS_TO_HALVE = 4.0


class RowKeys(NamedTuple):
    """What rows are looked up by: hashes of their words and codes (even) and amounts (odd), and two days each."""

    starts: np.ndarray  # where each row's keys begin, and where the last row's end
    key: np.ndarray
    days: np.ndarray

    @property
    def row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.days)), np.diff(self.starts))


def row_keys(side: Side) -> RowKeys:
    word, code, value = pl.col("word"), pl.col("code").str.replace_all("-", "", literal=True), pl.col("value")
    # In a large table each half of a name is common, and only the two together are worth following.
    couple = pl.when(FOLLOWS).then(word.hash() ^ word.shift().hash()).otherwise(word.hash())
    is_likely = (pl.col("role") != "worked") | (pl.col("weight") >= 0.1)
    kinds = [
        (side["words"], [word, word.str.head(4), couple], PARTY),
        (side["codes"], [code.str.tail(4), code.str.tail(7), code.str.head(-3)], PARTY),
        (side["amounts"].filter(is_likely), [value, value.round()], AMOUNT),
    ]
    found = []
    for items, keys, kind in kinds:
        for hashes in items.select(key.hash(at).alias(str(at)) for at, key in enumerate(keys)):
            bucket = (hashes.to_numpy() % (BUCKETS // 2)).astype(np.int64) * 2 + kind
            found.append(items["row"].to_numpy().astype(np.int64) * BUCKETS + bucket)
    row, key = np.divmod(distinct(np.concatenate(found)), BUCKETS)
    dates, days = likeliest(side["dates"], 2), np.full((side.rows, 2), np.nan, np.float32)
    owner = dates["row"].to_numpy()
    days[owner, 1 - changes(owner)] = dates["day"].to_numpy() % YEAR
    return RowKeys(np.searchsorted(row, np.arange(side.rows + 1)), key.astype(np.int32), days)


class KeyIndex:
    """The rows that hold each key. Rows added later lie in a short list of their own, so adding stays cheap."""

    def __init__(self, side: Side) -> None:
        keys = row_keys(side)
        self._starts, self._days = keys.starts, keys.days
        self._keys = [keys.key, keys.key[:0]]
        self._lists = [_by_key(keys.key, keys.row), np.empty((2, 0), np.int32)]

    def add(self, side: Side) -> None:
        keys, late = row_keys(side), self._lists[1]
        new = _by_key(keys.key, keys.row + len(self._days))
        self._lists[1] = np.insert(late, np.searchsorted(late[0], new[0]), new, axis=1)
        self._keys[1] = np.append(self._keys[1], keys.key)
        self._starts = np.append(self._starts, keys.starts[1:] + self._starts[-1])
        self._days = np.concatenate([self._days, keys.days])

    def keys_of(self, rows: np.ndarray) -> RowKeys:
        """The keys of some sorted rows."""
        (owner, item), (early, late) = expand(self._starts, rows), self._keys
        is_early = item < len(early)
        keys = np.append(early[item[is_early]], late[item[~is_early] - len(early)])
        return RowKeys(np.searchsorted(owner, np.arange(len(rows) + 1)), keys, self._days[rows])

    def dated_near(self, asked: RowKeys, within: int) -> np.ndarray:
        """Which rows lie within so many days of an asking row."""
        is_near = np.zeros(367, bool)  # the last is for rows without a day
        days = asked.days[~np.isnan(asked.days[:, 0]), 0].astype(np.int64)
        is_near[(days[:, None] + np.arange(-within, within + 1)) % 366] = True
        return is_near[np.nan_to_num(self._days[:, 0], nan=366).astype(np.int64)]

    def nearest(
        self, asked: RowKeys, alive: np.ndarray, is_open: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each asking row, the `count` nearest living rows and as many open ones; and the very nearest."""
        by_party, by_amount = self._shared(asked, alive, PARTY), self._shared(asked, alive, AMOUNT)
        # The words of one name say much the same, so each further one adds less.
        by_party.data = FIELD_WORTH / 2 * np.log1p(by_party.data / 6)
        shared = by_party + by_amount / 2
        asker = np.repeat(np.arange(len(asked.days), dtype=np.int32), np.diff(shared.indptr))
        nearness = shared.data
        # Most rows share one common word, and not even the same day would bring them near.
        hopeful = np.flatnonzero(nearness >= LEAST_SHARED * highest_of_runs(asker, nearness))
        asker, row, nearness = asker[hopeful], shared.indices[hopeful], nearness[hopeful]
        gap = _days_apart(self._days.take(row, axis=0), asked.days.take(asker, axis=0))
        nearness += FIELD_WORTH * np.exp2(-gap / DAYS_TO_HALVE)
        share = nearness / highest_of_runs(asker, nearness)
        near = np.flatnonzero(share >= np.where(is_open[row], OPEN_AS_NEAR, NEARLY_AS_NEAR))
        # Of rows that are equally near, the newest come first.
        near = near[np.lexsort((-row[near], -share[near], asker[near]))]
        waiting = near[is_open[row[near]]]
        near = near[share[near] >= NEARLY_AS_NEAR]
        kept = np.append(near[first_of_runs(asker[near], count)], waiting[first_of_runs(asker[waiting], count)])
        return row[kept], row[near[changes(asker[near])]]

    def _shared(self, asked: RowKeys, alive: np.ndarray, kind: int) -> csr_array:
        """For each asking row and each living one, the summed rarity of the keys of one kind that both hold."""
        is_of_kind = asked.key % 2 == kind
        keys, key = np.unique(asked.key[is_of_kind], return_inverse=True)
        runs = [runs_of(held, keys) for held, _ in self._lists]
        holder_counts = sum(counts for _, counts in runs)
        rarity = np.log((len(alive) + 1) / (holder_counts + 0.5)).astype(np.float32)
        # Rows of this matrix are keys and columns are stored rows. Each key has a row for each of the two lists.
        runs = [(first, counts * (holder_counts <= MOST_HOLDERS)) for first, counts in runs]
        holders = np.concatenate([rows[expand_runs(*own)[1]] for (_, rows), own in zip(self._lists, runs, strict=True)])
        key_starts = np.cumsum(np.concatenate([[0], *(counts for _, counts in runs)]), dtype=np.int32)
        postings = csr_array((alive[holders].astype(np.float32), holders, key_starts), (2 * len(keys), len(alive)))
        in_both_lists = np.column_stack([key, key + len(keys)]).ravel().astype(np.int32)
        asker_starts = 2 * np.append(0, is_of_kind.cumsum())[asked.starts].astype(np.int32)
        wanted = csr_array((rarity[key].repeat(2), in_both_lists, asker_starts), (len(asked.days), 2 * len(keys)))
        return wanted @ postings


def _by_key(key: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Two lines: the keys in order, and the row of each."""
    return np.stack(distinct_couples(key, row), dtype=np.int32)


def _days_apart(mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The least gap between two days of each row, round the year; a whole year where a row has none."""
    least = np.full(len(mine), YEAR, np.float32)
    for my_days in (days for days in mine.T if not np.isnan(days).all()):
        for their_days in (days for days in theirs.T if not np.isnan(days).all()):
            gap = np.abs(my_days - their_days)
            least = np.fmin(least, np.minimum(gap, np.float32(YEAR) - gap))
    return least
