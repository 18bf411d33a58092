"""How a pair stands among the other candidates for its two rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from er.fields.evidence import Pairs

ROUNDS = 12
STEPS = 36  # whole log odds, at which decoys are counted


@dataclass(frozen=True)
class Rivalry:
    """Which pairs compete: those that have a row in common, unless rows of that side may be `shared`."""

    record_rows: int
    note_rows: int
    shared: Literal["record", "note"] | None = None

    def among(self, pairs: Pairs) -> Pairs:
        """The pairs, with a shared row counted as a new row each time."""
        return pairs._replace(**{self.shared: np.arange(pairs.size)}) if self.shared else pairs

    @property
    def most_pairs(self) -> int:
        limits = {"record": self.note_rows, "note": self.record_rows, None: min(self.record_rows, self.note_rows)}
        return limits[self.shared]

    def prior_log_odds(self, partnered: float) -> float:
        """The odds of any one pair against its rows having no partner, before looking at them."""
        pairs = partnered * self.most_pairs
        records = self.record_rows - pairs * (self.shared != "record")
        notes = self.note_rows - pairs * (self.shared != "note")
        return float(np.log(pairs / (records * notes)))


def marginals(pairs: Pairs, log_odds: np.ndarray) -> np.ndarray:
    """The log odds of each pair once every row may have one partner at most, or none.

    This is belief propagation over the candidate graph (Williams and Lau, 2014).
    """
    odds = np.exp(np.clip(log_odds, -30, 30), dtype=np.float64)
    record_free, note_free = np.ones(pairs.size), np.ones(pairs.size)
    for _ in range(ROUNDS):
        note_free = 1 / (1 + _others(pairs.note, odds * record_free))
        record_free = 1 / (1 + _others(pairs.record, odds * note_free))
    return np.log(odds * note_free * record_free + 1e-30).astype(np.float32)


def odds_against_decoys(pairs: Pairs, log_odds: np.ndarray, standing: np.ndarray, rivalry: Rivalry) -> np.ndarray:
    """At each pair's score, the log of how many true pairs these tables hold for each false one.

    A pair whose two rows have other, sure partners is a decoy: it is known to be false. Rows without
    a partner meet by chance just as often, so the decoys tell how many false pairs to expect among them.
    """
    belief = probability(standing.astype(float))
    paired, decoy, scale = belief.sum() + 1, np.ones(pairs.size), 1.0
    for side, rows in (("record", rivalry.record_rows), ("note", rivalry.note_rows)):
        if side != rivalry.shared:
            decoy *= np.minimum(_others(getattr(pairs, side), belief), 1)
            scale *= (max(rows - 0.97 * paired, 0) + 1) / paired
    step = np.clip(log_odds + STEPS // 3, 0, STEPS - 1).astype(np.intp)
    true = np.convolve(np.bincount(step, belief, STEPS), np.ones(3), "same")
    false = np.bincount(step, decoy, STEPS)[::-1].cumsum()[::-1]
    return np.log((true[step] + 0.5) / ((false[np.maximum(step - 1, 0)] + 0.5) * scale)).astype(np.float32)


def _others(row: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.maximum(np.bincount(row, values)[row] - values, 0)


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
