"""Texts as TF-IDF vectors: of character trigrams, or of any numbered terms."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from er.arrays import expand, find, run_heads
from er.fields.comparison import Pairs
from er.fields.text import TRIGRAMS, letter_numbers, trigrams

LONGEST_ROW = 300


class TermVectors:
    """TF-IDF weights of two tables' terms. `keys` are each table's `row * terms + term`, sorted. They may repeat."""

    def __init__(self, keys: Sequence[np.ndarray], rows: Sequence[int], terms: int) -> None:
        heads = [run_heads(each) for each in keys]
        repeats = [np.diff(at, append=len(each)) for at, each in zip(heads, keys, strict=True)]
        self.keys, self.terms = [each[at] for each, at in zip(keys, heads, strict=True)], terms
        self.gram = [each % terms for each in self.keys]
        rarity = np.log((sum(rows) + 30) / (np.bincount(np.concatenate(self.gram), minlength=1) + 1)) + 1
        self.starts, self.weight = [], []
        for own, gram, times, count in zip(self.keys, self.gram, repeats, rows, strict=True):
            row, weight = own // terms, rarity[gram] * (1 + np.log(times))
            self.starts.append(np.searchsorted(row, np.arange(count + 1)))
            self.weight.append((weight / np.sqrt(np.bincount(row, weight**2))[row]).astype(np.float32))

    def cosine(self, pairs: Pairs) -> np.ndarray:
        pair, mine, theirs = self._shared(pairs)
        return np.bincount(pair, mine * theirs, pairs.size)

    def covered(self, pairs: Pairs) -> np.ndarray:
        """For the record and for the note, the share of its weight that lies in terms which both have."""
        pair, *weights = self._shared(pairs)
        return np.array([np.bincount(pair, each**2, pairs.size) for each in weights])

    def _shared(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        pair, item = expand(self.starts[0], pairs.record)
        found, other = find(self.keys[1], pairs.note[pair].astype(np.int64) * self.terms + self.gram[0][item])
        return pair[found], self.weight[0][item[found]], self.weight[1][other]

    def vectors(self, side: int, rows: np.ndarray, width: int) -> np.ndarray:
        """The rows' terms hashed, with random signs, into short dense vectors."""
        owner, item = expand(self.starts[side], rows)
        hashed = self.gram[side][item] * 2654435761 >> 11
        signed = self.weight[side][item] * (1 - 2 * (hashed // width % 2)).astype(np.float32)
        vectors = np.zeros(len(rows) * width, np.float32)
        np.add.at(vectors, owner * width + hashed % width, signed)
        return vectors.reshape(-1, width)


class Trigrams(TermVectors):
    """For two lists of tidy texts."""

    def __init__(self, mine: pl.Series, theirs: pl.Series) -> None:
        super().__init__([_trigram_keys(texts) for texts in (mine, theirs)], (len(mine), len(theirs)), TRIGRAMS)


def _trigram_keys(texts: pl.Series) -> np.ndarray:
    """Each row's distinct trigrams, as row and trigram in one sorted number."""
    padded = " " + texts + " "
    letters = letter_numbers(padded.str.join("").item())
    row = np.repeat(np.arange(len(texts)), padded.str.len_bytes().to_numpy())
    is_across_words = np.frombuffer(letters, np.uint8)[1:-1] == 0
    keys = row[:-2] * TRIGRAMS + trigrams(letters)
    return pl.Series(keys[(row[:-2] == row[2:]) & ~is_across_words]).unique().sort().to_numpy()
