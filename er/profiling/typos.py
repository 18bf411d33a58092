"""How far a column's values lie from their nearest neighbours, and its likely typos: rare values near frequent ones."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from er.arrays import in_parts
from er.fields.code.cells import read_codes
from er.fields.code.checks import is_valid
from er.fields.code.vocabulary import code_vocabulary
from er.fields.spelling import edits
from er.fields.text import caseless
from er.parallel import core_count

LONGEST = 64  # longer values are sentences, which have no one right spelling
FARTHEST = 12  # the last bar holds everything from here on
MOST_PAIRS = 40_000_000
CELLS_AT_ONCE = 4_000_000
LEAST_SAMPLE, SAMPLE = 100, 2000
MOST_TYPO_EDITS = 4

KEY = pl.col("key")
TIMES_AS_COMMON = 4
CHARACTERS_PER_EDIT = 3
WINDOW = 3
VALUES_AT_ONCE = 40_000
SCHEMA = {
    "value": pl.String,
    "count": pl.Int64,
    "typo_of": pl.String,
    "edits": pl.Int32,
    "ambiguous": pl.Boolean,
}
COUNT, EDITS = pl.col("count"), pl.col("edits")


def comparable(counts: pl.DataFrame) -> pl.DataFrame:
    """The counts with a `key`, which ignores case and spacing."""
    short = counts.filter(pl.col("value").str.len_chars() <= LONGEST)
    return short.with_columns(key=caseless(pl.col("value")))


def all_distances(queries: pl.Series, choices: pl.Series) -> Iterator[tuple[slice, np.ndarray]]:
    """The edits from each query to each choice, up to FARTHEST, for some queries at a time."""
    listed, step = choices.to_list(), max(CELLS_AT_ONCE // len(choices), 32)
    for part in in_parts(len(queries), step):
        some = queries[part].to_list()
        distances = process.cdist(
            some, listed, scorer=OSA.distance, score_cutoff=FARTHEST - 1, dtype=np.uint8, workers=core_count()
        )
        yield part, distances


def histogram(values: pl.DataFrame) -> list[int]:
    """For a sample of the values, how many lie 0, 1, 2... edits from the nearest value that is at least as common.

    So a typo is measured against its source, and a true value against other true values, not against its own typos.
    """
    if values.height < 2:
        return []
    values = values.head(MOST_PAIRS // LEAST_SAMPLE)
    size = min(MOST_PAIRS // values.height, SAMPLE)
    sample = values.with_row_index("place").sort(pl.col("value").hash()).head(size).sort("place")
    as_common = np.searchsorted(-values["count"].to_numpy(), -sample["count"].to_numpy(), "right")
    nearest = []
    for part, distances in all_distances(sample["key"], values["key"]):
        for row, place, end in zip(distances, sample["place"][part], as_common[part], strict=True):
            row[place] = FARTHEST
            if end > 1:
                nearest.append(row[:end].min())
    return np.bincount(nearest).tolist()


def suggest_threshold(bars: list[int]) -> int | None:
    """The most edits that a typo has: the foot of the first hill, if a valley parts it from another. Else None."""
    counts = np.array(bars, float)
    if len(counts) < 3 or not counts[:3].any():
        return None
    near = int(np.argmax(counts[:3]))
    for valley in range(max(near, 1) + 1, min(len(counts) - 1, MOST_TYPO_EDITS + 2)):
        beyond = counts[valley + 1 :].max()
        rises = counts[valley] <= counts[valley + 1] and beyond - counts[valley] >= np.sqrt(beyond + counts[valley])
        if rises and 1.5 * counts[valley] <= min(counts[near], beyond):
            return valley - 1
    return None


def likely_typos(values: pl.DataFrame, threshold: int | None, are_codes: bool) -> pl.DataFrame:
    """The columns of SCHEMA. `values` has `value`, `count` and `key`, the commonest first."""
    frequent = values.filter(COUNT >= TIMES_AS_COMMON)
    found = [pl.DataFrame(schema=SCHEMA)]
    if not frequent.is_empty():
        rare = values.filter(frequent["count"][0] >= COUNT * TIMES_AS_COMMON)
        search = _near_all if rare.height * frequent.height <= MOST_PAIRS else _near_in_order
        for part in rare.iter_slices(VALUES_AT_ONCE):
            place, source = search(part["key"], frequent["key"], threshold or 2)
            pairs = part[place].hstack(frequent[source].select(typo_of="value", usual="count", source="key"))
            found.append(_closest(pairs, threshold, numbers_may_differ=are_codes and threshold is not None))
    typos = pl.concat(found)
    if are_codes and typos.height:
        typos = typos.filter((EDITS == 0) | ~_pass_their_check(typos["value"], frequent["value"]))
    return typos.sort(COUNT, "value", descending=[True, False])


def _near_all(rare: pl.Series, frequent: pl.Series, most: int) -> tuple[np.ndarray, np.ndarray]:
    found = []
    for part, distance in all_distances(rare, frequent):
        place, source = np.nonzero(distance <= np.minimum(rare[part].str.len_chars().to_numpy() // 2, most)[:, None])
        found.append((place + part.start, source))
    place, source = map(np.concatenate, zip(*found, strict=True))
    return place, source


def _near_in_order(rare: pl.Series, frequent: pl.Series, most: int) -> tuple[np.ndarray, np.ndarray]:
    """A typo leaves a long start or a long end alone, so its source sorts next to it forwards or backwards."""
    sources = []
    for queries, choices in ((rare, frequent), (rare.str.reverse(), frequent.str.reverse())):
        order = choices.arg_sort()
        spot = choices.gather(order).search_sorted(queries).to_numpy().astype(np.int64)
        sources.append(order.to_numpy()[(spot[:, None] + np.arange(-WINDOW, WINDOW)).clip(0, len(order) - 1)])
    return np.repeat(np.arange(len(rare)), 4 * WINDOW), np.hstack(sources).ravel()


def _closest(pairs: pl.DataFrame, threshold: int | None, numbers_may_differ: bool) -> pl.DataFrame:
    pairs = pairs.filter(pl.col("usual") >= COUNT * TIMES_AS_COMMON).unique(["value", "typo_of"])
    pairs = pairs.with_columns(edits=edits(pairs["key"], pairs["source"], FARTHEST))
    size = pl.col("source").str.len_chars()
    close = EDITS.le(size // CHARACTERS_PER_EDIT) & EDITS.le(threshold or 1 + (size >= 9))
    if not numbers_may_differ:
        # Another number is another thing, as "Flat 2" and "Flat 3" are, except among codes that lie far apart.
        close &= (EDITS == 0) | (KEY.str.replace_all(r"\d+", "#") != pl.col("source").str.replace_all(r"\d+", "#"))
    pairs = pairs.filter(close).filter(EDITS.eq(EDITS.min().over("value")))
    best = pairs.sort("usual", "typo_of", descending=[True, False]).group_by("value")
    return best.agg(pl.col("count", "typo_of", "edits").first(), ambiguous=pl.col("source").n_unique() > 1)


def _pass_their_check(suspects: pl.Series, frequent: pl.Series) -> pl.Series:
    """A code with right check digits is another thing, however close it lies."""
    usual = pl.DataFrame({"source": "", "code": read_codes(frequent.head(1000))}).drop_nulls()
    plain = read_codes(suspects).str.replace_all("-", "", literal=True).fill_null("")
    valid = np.zeros(len(suspects), bool)
    for scheme in code_vocabulary(usual)["scheme"].drop_nulls().unique():
        valid |= is_valid(plain, pl.repeat(scheme, len(plain), eager=True))
    return pl.Series(valid)
