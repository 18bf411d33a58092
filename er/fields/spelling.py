"""Finding near spellings between two vocabularies by joins on keys, never by comparing all pairs."""

from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from er.arrays import changes, distinct_couples, expand_runs, runs_of

# A key that many values share finds nothing worth the pairs it would make.
MOST_PER_KEY = 12
NO_KEY = pl.Series([""]).hash()[0]
# Multiplying by this odd number spreads a key over all 64 bits (Fibonacci hashing).
MIXER = np.uint64(0x9E3779B97F4A7C15)

KEYED_LETTERS = 14
# A key is the sum of each letter times the number for its place, so the key of any part is a difference of sums.
_PLACES = np.random.default_rng(0).integers(2**64, size=KEYED_LETTERS + 1, dtype=np.uint64)


class SpellingKeys(NamedTuple):
    """The `id` of a value beside each of its keys, as a number of 64 bits."""

    id: np.ndarray
    key: np.ndarray

    def take(self, chosen: np.ndarray) -> "SpellingKeys":
        return SpellingKeys(self.id[chosen], self.key[chosen])


def keyed(vocabulary: pl.DataFrame, *keys: pl.Expr) -> SpellingKeys:
    """The keys of each value. A null or an empty text is no key."""
    hashes = vocabulary.select(key.fill_null("").hash().alias(str(at)) for at, key in enumerate(keys))
    key = np.concatenate([column.to_numpy() for column in hashes])
    return SpellingKeys(np.tile(vocabulary["id"].to_numpy(), len(keys)), key).take(key != NO_KEY)


def sharing_keys(mine: SpellingKeys, theirs: SpellingKeys, most: int = MOST_PER_KEY) -> pl.DataFrame:
    """The ids, as `mine` and `theirs`, of values that share a key."""
    mine = mine.take(_may_be_among(mine.key, theirs.key))
    theirs = theirs.take(_may_be_among(theirs.key, mine.key))
    mine = mine.take(np.lexsort(mine))
    mine = mine.take(changes(mine.key) | changes(mine.id))
    first, counts = runs_of(mine.key, theirs.key)
    owner, item = expand_runs(first, counts * (counts <= most))
    my_id, their_id = distinct_couples(mine.id[item], theirs.id[owner])
    return pl.DataFrame({"mine": my_id.astype(np.uint32), "theirs": their_id.astype(np.uint32)})


def look_up(vocabulary: pl.Series, words: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each word's place in a sorted vocabulary, and whether the word is really there."""
    place = np.minimum(vocabulary.search_sorted(words).to_numpy(), len(vocabulary) - 1)
    return place, (vocabulary[place] == words).to_numpy()


def swapped(links: pl.DataFrame) -> pl.DataFrame:
    """Links that were found the other way round."""
    return pl.DataFrame({"mine": links["theirs"], "theirs": links["mine"]})


def _may_be_among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A Bloom filter. Most keys have no match, and ruling them out costs far less than sorting them."""
    bits = min(len(others).bit_length() + 4, 27)
    table, shift = np.zeros(2**bits, bool), np.uint64(64 - bits)
    table[(others * MIXER >> shift).view(np.int64)] = True
    return table[(keys * MIXER >> shift).view(np.int64)]


def edits(mine: pl.Series, theirs: pl.Series, most: int = 3) -> np.ndarray:
    """Insertions, deletions, substitutions and swaps between the texts, counted up to `most` + 1."""
    return process.cpdist(mine.to_list(), theirs.to_list(), scorer=OSA.distance, score_cutoff=most, dtype=np.int32)


class Letters:
    """Keys that find near spellings, from the first `KEYED_LETTERS` letters of each `word`, which is ASCII."""

    def __init__(self, vocabulary: pl.DataFrame) -> None:
        words = vocabulary["word"].to_list()
        self._id, self._size = vocabulary["id"].to_numpy(), np.fromiter(map(len, words), np.int64, len(words))
        self._letters = np.array(words, f"S{KEYED_LETTERS}").view(np.uint8).reshape(-1, KEYED_LETTERS)
        self._heads = np.cumsum(self._letters * _PLACES[1:], axis=1)

    def whole(self) -> SpellingKeys:
        return self._keys(self._heads[:, -1:], (self._size <= KEYED_LETTERS)[:, None])

    def beginnings(self, shortest: int) -> SpellingKeys:
        lengths = np.arange(1, KEYED_LETTERS + 1)
        return self._keys(
            self._heads, (lengths >= shortest) & (lengths < np.minimum(self._size, KEYED_LETTERS)[:, None])
        )

    def deletions(self, shortest: int) -> SpellingKeys:
        """The word, and the word without each one letter. Words one edit apart have one of these in common."""
        moved_up = np.cumsum(self._letters * _PLACES[:-1], axis=1)
        without = self._heads - self._letters * _PLACES[1:] + moved_up[:, -1:] - moved_up
        size = self._size[:, None]
        return self._keys(
            np.hstack([self._heads[:, -1:], without]), (np.arange(KEYED_LETTERS + 1) <= size) & (size >= shortest)
        )

    def _keys(self, keys: np.ndarray, chosen: np.ndarray) -> SpellingKeys:
        return SpellingKeys(self._id[np.nonzero(chosen)[0]], keys[chosen])
