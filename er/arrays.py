"""Array steps, most of them for tables in which each row owns a run of items, such as its amounts or its words."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

WORTH_SORTING = 50_000


def in_parts(size: int, most: int) -> Iterator[slice]:
    """Slices of at most `most` items, to bound a step's memory. Even no items make one, so that there is a result."""
    return (slice(start, start + most) for start in range(0, max(size, 1), most))


def in_whole_runs(owner: np.ndarray, size: int) -> list[slice]:
    """`in_parts`, with about `size` items each, that cut no run of the sorted `owner`."""
    firsts = distinct(np.searchsorted(owner, owner[::size])).tolist() or [0]
    return [slice(*ends) for ends in pairwise([*firsts, len(owner)])]


def starts_of(items: pl.DataFrame, rows: int) -> np.ndarray:
    """Where each row's run begins in `items`, which is sorted by `row`; the last entry is the end."""
    return np.searchsorted(items["row"].to_numpy(), np.arange(rows + 1))


def runs_of(ordered: np.ndarray, low: np.ndarray, high: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Where the sorted values from each `low` to its `high`, which rises with it, begin; and how many they are."""
    if high is None:
        low = high = low.astype(ordered.dtype, copy=False)
    # A large array is searched many times faster in order than at random.
    order = sorting_order(low) if len(low) > WORTH_SORTING else slice(None)
    first, end = np.empty((2, len(low)), np.intp)
    first[order], end[order] = np.searchsorted(ordered, low[order]), np.searchsorted(ordered, high[order], "right")
    return first, end - first


def expand(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every item of each of `rows`: its owner's place in `rows`, and the item's index."""
    first = starts[rows]
    return expand_runs(first, starts[rows + 1] - first)


def expand_runs(first: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every item of the runs that begin at `first`: its run's number, and its index."""
    owner = np.repeat(np.arange(len(first)), counts)
    item = (first - np.cumsum(counts, dtype=np.intp) + counts).take(owner)
    item += np.arange(len(owner))
    return owner, item


def cross(
    record_starts: np.ndarray, note_starts: np.ndarray, records: np.ndarray, notes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every combination of a record's item and a note's item: the pair's place, and the two indices."""
    pair, record_item = expand(record_starts, records)
    owner, note_item = expand(note_starts, notes[pair])
    return pair[owner], record_item[owner], note_item


def changes(values: np.ndarray) -> np.ndarray:
    """Which values differ from the one before them. The first always does."""
    return first_of_runs(values, 1)


def run_heads(owner: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.flatnonzero(changes(owner))


def _sorted(values: np.ndarray) -> np.ndarray:
    return pl.Series(values).sort().to_numpy() if len(values) > WORTH_SORTING else np.sort(values)


def sorting_order(values: np.ndarray) -> np.ndarray:
    """A stable `argsort`. Whole numbers that leave room for their index sort with it, several times as fast."""
    if len(values) <= WORTH_SORTING:
        return np.argsort(values, kind="stable")
    bits = len(values).bit_length()
    if values.dtype.kind not in "iu" or values.min() < 0 or int(values.max()) >> (63 - bits):
        return pl.Series(values).arg_sort().to_numpy().astype(np.intp)
    return _sorted(values.astype(np.int64) << bits | np.arange(len(values))) & (2**bits - 1)


def distinct(values: np.ndarray) -> np.ndarray:
    """Sorted, and each once. This is several times as fast as `np.unique`."""
    ordered = _sorted(values)
    return ordered[changes(ordered)]


def distinct_couples(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`distinct` for couples of row numbers or the like, which are sorted by the first."""
    both = distinct(one.astype(np.int64, copy=False) << 32 | other)
    return both >> 32, both & (2**32 - 1)


def is_among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For values that lie far apart, this is several times as fast as `np.isin`."""
    return pl.Series(values).is_in(pl.Series(others.astype(values.dtype, copy=False)).implode()).to_numpy()


def without(rows: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """The row numbers that are not `taken`. This is many times as fast as `np.setdiff1d`."""
    return rows[np.isin(rows, taken, invert=True, kind="table")]


def highest_of_runs(owner: np.ndarray, score: np.ndarray) -> np.ndarray:
    """For each score, the highest in its run of the sorted `owner`."""
    if not len(owner):
        return score
    heads = run_heads(owner)
    return np.repeat(np.maximum.reduceat(score, heads), np.append(heads[1:], len(owner)) - heads)


def best_of_runs(owner: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The index of the first highest score in each run of the sorted `owner`."""
    winners = np.flatnonzero(score == highest_of_runs(owner, score))
    return winners[changes(owner[winners])]


def first_of_runs(owner: np.ndarray, most: int) -> np.ndarray:
    """Which items are among the first `most` of their run."""
    kept = np.ones(len(owner), bool)
    kept[most:] = owner[most:] != owner[: max(len(owner) - most, 0)]
    return kept


def union_of_runs(owner: np.ndarray, bits: np.ndarray, size: int) -> np.ndarray:
    """The bitwise or of each run of the sorted `owner`; 0 for an owner with no run."""
    united = np.zeros(size, bits.dtype)
    if len(owner):
        heads = run_heads(owner)
        united[owner[heads]] = np.bitwise_or.reduceat(bits, heads)
    return united


def scatter(places: np.ndarray, values: np.ndarray, size: int, fill: float = np.nan) -> np.ndarray:
    """An array of `size` that holds `values` at `places` and `fill` elsewhere."""
    spread = np.full(size, fill, np.float32 if values.dtype.kind == "f" else values.dtype)
    spread[places] = values
    return spread


def find(sorted_keys: np.ndarray, keys: np.ndarray, skip: np.ndarray | int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Which `keys` occur in `sorted_keys` more than `skip` times, and where the next occurrence stands."""
    # The keys of one part of the notes lie close together, and only their stretch need be searched.
    low, high = np.searchsorted(sorted_keys, [keys.min(), keys.max()]) if len(keys) else (0, 0)
    place = np.searchsorted(sorted_keys[low:high], keys) + (low + skip)
    inside = np.flatnonzero(place < len(sorted_keys))
    found = inside[sorted_keys[place[inside]] == keys[inside]]
    return found, place[found]


def occurrences(values: np.ndarray) -> np.ndarray:
    """How often each value stands among all."""
    order, counts = sorting_order(values), np.empty(len(values), np.intp)
    sizes = np.diff(run_heads(values[order]), append=len(values))
    counts[order] = np.repeat(sizes, sizes)
    return counts


def earlier_repeats(values: np.ndarray) -> np.ndarray:
    """How often each value has stood before."""
    order = sorting_order(values)
    heads = run_heads(values[order])
    repeats = np.empty(len(values), np.int32)
    repeats[order] = np.arange(len(values)) - np.repeat(heads, np.diff(heads, append=len(values)))
    return repeats


def numbered(texts: pl.Series) -> tuple[list[str], np.ndarray]:
    """The distinct texts, sorted, and each row's place among them."""
    names = texts.unique().sort()
    if len(names) < 2:
        return names.to_list(), np.zeros(len(texts), np.uint8)
    return names.to_list(), texts.cast(pl.Enum(names)).to_physical().to_numpy()


def distinct_texts(texts: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """`numbered`, but faster and in no set order. A null is one of the texts."""
    # Categories of its own number the texts in one pass, where `unique` and a look-up take two.
    numbers = texts.cast(pl.Categorical(pl.Categories.random())).to_physical()
    if numbers.has_nulls():
        numbers = (numbers + 1).fill_null(0)
    number = numbers.to_numpy().astype(np.intp)
    example = np.full(number.max(initial=-1) + 1, -1)
    example[number] = np.arange(len(number))
    is_used = example >= 0
    return texts.gather(example[is_used]), number if is_used.all() else (is_used.cumsum() - 1)[number]


def best_rival(row: np.ndarray, score: np.ndarray, fill: float = np.nan) -> np.ndarray:
    """For each pair, the highest score among the other pairs of its row; `fill` when it has none."""
    if not len(row):
        return score.copy()
    first, second = np.full((2, row.max() + 1), -np.inf, score.dtype)
    np.maximum.at(first, row, score)
    leads = score == first[row]
    np.maximum.at(second, row[~leads], score[~leads])
    alone = leads & (np.bincount(row[leads], minlength=len(first))[row] == 1)
    rival = np.where(alone, second[row], first[row])
    return np.where(np.isinf(rival), fill, rival).astype(score.dtype)


def probability(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -40, 40)))


def components(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For pairs of rows of two tables, a number that is the same for all the pairs that rows in common connect."""
    ends = [np.unique(rows, return_inverse=True)[1] for rows in (one, other)]
    label = np.arange(len(one))
    while True:
        before = label
        for end in ends:
            lowest = np.full(len(label), len(label))
            np.minimum.at(lowest, end, label)
            label = lowest[end]
        label = label[label]
        if (label == before).all():
            return label
