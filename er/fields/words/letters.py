"""Keys that find near spellings of words, computed for a whole vocabulary at once."""

import numpy as np
import polars as pl

from er.fields.spelling import Keys

LONGEST = 14
# A key is the sum of each letter times the number for its place, so the key of any part is a difference of sums.
_PLACES = np.random.default_rng(0).integers(2**64, size=LONGEST + 1, dtype=np.uint64)


class Letters:
    """The first `LONGEST` letters of each `word`, which is ASCII."""

    def __init__(self, vocabulary: pl.DataFrame) -> None:
        words = vocabulary["word"].to_list()
        self._id, self._size = vocabulary["id"].to_numpy(), np.fromiter(map(len, words), np.int64, len(words))
        self._letters = np.array(words, f"S{LONGEST}").view(np.uint8).reshape(-1, LONGEST)
        self._heads = np.cumsum(self._letters * _PLACES[1:], axis=1)

    def whole(self) -> Keys:
        return self._keys(self._heads[:, -1:], (self._size <= LONGEST)[:, None])

    def beginnings(self, shortest: int) -> Keys:
        lengths = np.arange(1, LONGEST + 1)
        return self._keys(self._heads, (lengths >= shortest) & (lengths < np.minimum(self._size, LONGEST)[:, None]))

    def deletions(self, shortest: int) -> Keys:
        """The word, and the word without each one letter. Words one edit apart have one of these in common."""
        moved_up = np.cumsum(self._letters * _PLACES[:-1], axis=1)
        without = self._heads - self._letters * _PLACES[1:] + moved_up[:, -1:] - moved_up
        size = self._size[:, None]
        return self._keys(
            np.hstack([self._heads[:, -1:], without]), (np.arange(LONGEST + 1) <= size) & (size >= shortest)
        )

    def _keys(self, keys: np.ndarray, chosen: np.ndarray) -> Keys:
        return Keys(self._id[np.nonzero(chosen)[0]], keys[chosen])
