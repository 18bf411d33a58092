"""Finding near spellings between two vocabularies by joins on keys, never by comparing all pairs."""

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

# A key that many values share finds nothing worth the pairs it would make.
MOST_PER_KEY = 12


def keyed(vocabulary: pl.DataFrame, *keys: pl.Expr) -> pl.DataFrame:
    """`id` and `key`, for each key that a value has."""
    parts = [vocabulary.lazy().select("id", key=key).drop_nulls() for key in keys]
    return pl.concat(parts).unique().collect()


def sharing_keys(mine: pl.DataFrame, theirs: pl.DataFrame, most: int = MOST_PER_KEY) -> pl.DataFrame:
    """The ids, as `mine` and `theirs`, of values that share a key."""
    shared = mine.lazy().join(theirs.lazy(), on="key", how="semi").filter(pl.len().over("key") <= most)
    joined = shared.join(theirs.lazy(), on="key").select(mine="id", theirs="id_right")
    return joined.unique().collect()


def deletions(text: pl.Expr, longest: int) -> list[pl.Expr]:
    """The text, and the text without each one character. Texts one edit apart have one of these in common."""
    return [text, *(text.str.head(place) + text.str.slice(place + 1) for place in range(longest))]


def edits(mine: pl.Series, theirs: pl.Series, most: int = 3) -> np.ndarray:
    """Insertions, deletions, substitutions and swaps between the texts, counted up to `most` + 1."""
    return process.cpdist(mine.to_list(), theirs.to_list(), scorer=OSA.distance, score_cutoff=most, dtype=np.int32)
