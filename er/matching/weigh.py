"""The weight of a pair's evidence: the log of how much likelier it is for partners than for strangers."""

from dataclasses import dataclass

import numpy as np

from er.fields.evidence import MISSING, Comparison, Habits, Pairs

MOST_PATTERNS = 48
MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Weighed:
    pairs: Pairs
    comparisons: list[Comparison]
    overlap: np.ndarray  # evidence counted twice, such as a party's name and its account

    def weights(self, habits: Habits) -> list[np.ndarray]:
        return [habits.log_shares(each.name, each.scale)[each.level] + each.surprise for each in self.comparisons]

    def total(self, habits: Habits) -> np.ndarray:
        return sum(self.weights(habits), -self.overlap)


class Overlap:
    """Fields that agree together are no rarer than the share of records that have all those values."""

    def __init__(self, record_rows: int) -> None:
        self.rows = record_rows
        self._repeats: dict[tuple[str, ...], tuple[np.ndarray, int, int]] = {}

    def of(self, pairs: Pairs, comparisons: list[Comparison]) -> np.ndarray:
        telling = [each for each in comparisons if each.values is not None][:63]
        pattern, total = np.zeros(pairs.size, np.int64), np.zeros(pairs.size, np.float32)
        for at, each in enumerate(telling):
            agrees = (each.level != MISSING) & (each.surprise > 0.5)
            pattern |= agrees.astype(np.int64) << at
            total += each.surprise * agrees
        # How many further rows with these values to expect, for values that the records hold once.
        unseen = np.exp(-0.4 * total)
        further = 2 * unseen / (self.rows + 2)
        patterns, place, counts = np.unique(pattern, return_inverse=True, return_counts=True)
        for number in np.argsort(-counts, kind="stable")[:MOST_PATTERNS]:
            if agreeing := [each for at, each in enumerate(telling) if patterns[number] >> at & 1]:
                repeats, once, twice = self._count(agreeing)
                chosen = np.flatnonzero(place == number)
                seen = repeats[pairs.record[chosen]]
                further[chosen] = np.where(
                    seen > 0, seen, np.minimum((2 * twice + 2 * unseen[chosen]) / (once + 2), 0.7)
                )
        return np.maximum(total + np.log((further + 1e-30) / (self.rows + 2)), 0).astype(np.float32)

    def _count(self, agreeing: list[Comparison]) -> tuple[np.ndarray, int, int]:
        """Per record, how many others have the same values; and how many values stand once, and twice."""
        names = tuple(each.name for each in agreeing)
        if names not in self._repeats:
            together = np.zeros(self.rows, np.uint64)
            for each in agreeing:
                together = together * MIXER + each.values
            _, place, counts = np.unique(together, return_inverse=True, return_counts=True)
            self._repeats[names] = (
                (counts[place] - 1).astype(np.float32),
                int((counts == 1).sum()),
                int((counts == 2).sum()),
            )
        return self._repeats[names]
