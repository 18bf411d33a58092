"""What chance alone brings about in two tables.

A pair whose two rows have other, sure partners is a decoy: it is known to be false. Rows without a partner meet by
chance just as often, so the decoys tell how many false pairs to expect among them.
"""

import numpy as np
import polars as pl

from er.arrays import probability
from er.fields.amount.field import BANDED, SETTLED
from er.fields.comparison import MISSING
from er.matching.cardinality import Cardinality, sum_of_others

STEPS = 36  # whole log odds, at which decoys are counted
# Chance explains a kind of difference if it brings this share of its pairs, and this many decoys show that.
OFTEN, FEWEST_DECOYS = 0.02, 5


class Decoys:
    """For compared pairs, and their log odds once each row may have one partner at most."""

    def __init__(self, compared: pl.DataFrame, marginal_log_odds: np.ndarray, cardinality: Cardinality) -> None:
        pairs, self._compared = cardinality.rivals(compared), compared
        self._belief = probability(marginal_log_odds.astype(float))
        self._step = np.clip(compared["log_odds"].to_numpy() + STEPS // 3, 0, STEPS - 1).astype(np.intp)
        paired = self._belief.sum() + 1
        self._is_decoy, self._false_per_decoy = np.ones(pairs.size), 1.0
        for side, rows in (("record", cardinality.record_rows), ("note", cardinality.note_rows)):
            if side != cardinality.shared:
                self._is_decoy *= np.minimum(sum_of_others(getattr(pairs, side), self._belief), 1)
                self._false_per_decoy *= (max(rows - 0.97 * paired, 0) + 1) / paired

    def log_odds(self) -> np.ndarray:
        """At each pair's score, the log of how many true pairs these tables hold for each false one."""
        believed, decoys = self._counts(np.zeros_like(self._step))
        return np.log((believed + 0.5) / ((decoys + 0.5) * self._false_per_decoy)).astype(np.float32)

    def explain_amounts(self) -> np.ndarray:
        """Which pairs' amounts differ in a way that chance often brings about at their score.

        The match weights take near amounts for rare. They are not, where a customer spends much the same at each visit.
        """
        if "level:amount:" not in self._compared.columns:
            return np.zeros(len(self._step), bool)
        level = self._compared["level:amount:"].to_numpy().astype(np.intp)
        believed, decoys = self._counts(np.where(BANDED[level], BANDED.argmax(), level))
        is_often = (decoys >= FEWEST_DECOYS) & (decoys * self._false_per_decoy >= OFTEN * (believed + 0.5))
        return is_often & ~SETTLED[level] & (level != MISSING)

    def _counts(self, kind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, in its `kind`: the likely pairs of about its score, and the decoys from there up."""
        cell, cells = kind * STEPS + self._step, (kind.max(initial=0) + 1) * STEPS
        believed, decoys = (
            np.pad(np.bincount(cell, each, cells).reshape(-1, STEPS), ((0, 0), (1, 1)))
            for each in (self._belief, self._is_decoy)
        )
        around = believed[:, :-2] + believed[:, 1:-1] + believed[:, 2:]
        from_below = decoys[:, ::-1].cumsum(axis=1)[:, ::-1][:, :-2]
        return around.ravel()[cell], from_below.ravel()[cell]
