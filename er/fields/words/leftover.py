"""How much of a note its record leaves unexplained."""

import numpy as np

from er.arrays import changes, expand
from er.fields.comparison import MISSING, Comparison, ComparisonLevels, Level, Parameters

LEFTOVER = ComparisonLevels(
    Level("none", 0.75, ""),
    Level("little", 0.09, ""),
    Level("some", 0.06, ""),
    Level("much", 0.04, "other names are mentioned", agrees=False),
    Level("most", 0.015, "other names are mentioned", agrees=False),
    Level("faint", 0.035, "no name agrees", agrees=False),
    Level("all", 0.01, "names do not agree", agrees=False),
)
# The same levels among strangers whose names partly agree. Where nothing agrees, strangers always reach the level.
LEFTOVER_OF_NAMESAKES = np.array([1, 0.1, 0.08, 0.17, 0.35, 0.3, np.nan, np.nan], np.float32)


class NoteWords:
    """The words of the pairs' notes, as `item`. Neighbouring pairs with one note share them.

    `used` has a bit for each word that the pair explains, at the word's `place`.
    """

    def __init__(self, notes: np.ndarray, used: np.ndarray, starts: np.ndarray, place: np.ndarray) -> None:
        is_new = changes(notes)
        self._run, self._runs = np.cumsum(is_new) - 1, int(is_new.sum())
        self._owner, self.item = expand(starts, notes[is_new])
        sharing = np.flatnonzero(used)
        pair, entry = expand(np.searchsorted(self._owner, np.arange(self._runs + 1)), self._run[sharing])
        explained = np.flatnonzero(used[sharing][pair] & (np.uint64(1) << place[self.item])[entry] > 0)
        self._pair, self._explained = sharing[pair[explained]], entry[explained]

    def sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per pair, the sum of the `values` of the words that it explains, and of those that it leaves."""
        found = np.bincount(self._pair, values[self._explained], len(self._run))
        return found, np.maximum(np.bincount(self._owner, values, self._runs)[self._run] - found, 0)


def compare_leftover(words: NoteWords, expected: np.ndarray, parameters: Parameters) -> Comparison:
    """`expected` is how often partners explain each of the `words`."""
    found, left = words.sums(-np.log1p(-np.minimum(expected, 0.92)) * (expected >= 0.2))
    total = found + left
    share = left / (total + 1e-9)
    level = 1 + np.searchsorted([0.04, 0.2, 0.4, 0.7], share)
    level[share > 0.9] = np.where(total[share > 0.9] < 1.8, LEFTOVER["faint"], LEFTOVER["all"])
    level[total < 0.4] = MISSING
    details = {"share": np.where(level == MISSING, np.nan, share), "left": left}
    # Half of the strangers whose names agree are other rows of the same party, and look just as partners do.
    chance = np.nan_to_num((np.exp(parameters.log_m("leftover:", LEFTOVER)) + LEFTOVER_OF_NAMESAKES) / 2, nan=1)
    return Comparison("leftover", "", LEFTOVER, level.astype(np.int8), -np.log(chance)[level], details)
