"""How many partners a row may have, and what that does to the odds of each pair."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from er.fields.comparison import Pairs, pairs_of
from er.tables.inputs import Inputs

ROUNDS = 12


@dataclass(frozen=True)
class Cardinality:
    """Which pairs compete: those that have a row in common, unless rows of that side may be `shared`."""

    record_rows: int
    note_rows: int
    shared: Literal["record", "note"] | None = None

    @classmethod
    def of(cls, inputs: Inputs, setting: str) -> "Cardinality":
        sharing = {"many-to-one": inputs.right, "one-to-many": inputs.left}.get(setting)
        rows = len(inputs.records.ids), len(inputs.notes.ids)
        return cls(*rows, None if sharing is None else "record" if sharing is inputs.records else "note")

    def among(self, pairs: Pairs, claim: np.ndarray | None = None) -> Pairs:
        """The pairs, with a shared row counted as a new row each time, and so each further payment of a note."""
        if claim is not None and len(further := np.flatnonzero(claim > 0)):
            claims = pairs.note[further].astype(np.int64) << 8 | claim[further].astype(np.int64)
            pairs = Pairs(pairs.record, pairs.note.astype(np.int64))
            pairs.note[further] = self.note_rows + np.unique(claims, return_inverse=True)[1]
        return pairs._replace(**{self.shared: np.arange(pairs.size)}) if self.shared else pairs

    def rivals(self, table: pl.DataFrame) -> Pairs:
        """`among` for compared pairs. Two of them are rivals if they have a number in common."""
        return self.among(
            pairs_of(table), table["amount_claim"].to_numpy() if "amount_claim" in table.columns else None
        )

    def marginal_log_odds(self, table: pl.DataFrame) -> np.ndarray:
        return marginals(self.rivals(table), table["log_odds"].to_numpy())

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
        note_free = 1 / (1 + sum_of_others(pairs.note, odds * record_free))
        record_free = 1 / (1 + sum_of_others(pairs.record, odds * note_free))
    return np.log(odds * note_free * record_free + 1e-30).astype(np.float32)


def sum_of_others(row: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each pair, the sum over the other pairs of its row."""
    return np.maximum(np.bincount(row, values)[row] - values, 0)
