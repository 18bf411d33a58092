"""Pairs that a person has settled. The pipeline obeys them, whatever the evidence says."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from er.fields.evidence import Pairs
from er.matching.rivals import Rivalry

PAIR = ["record", "note"]


def _no_pairs() -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(PAIR, pl.Int64))


def pairs_of(table: pl.DataFrame) -> Pairs:
    return Pairs(table["record"].to_numpy(), table["note"].to_numpy())


def among(pairs: Pairs, table: pl.DataFrame) -> np.ndarray:
    """Which of `pairs` stand in `table`."""
    return pl.Series(pairs.keys()).is_in(pl.Series(pairs_of(table).keys()).implode()).to_numpy()


def are_taken(pairs: Pairs, table: pl.DataFrame, rivalry: Rivalry) -> np.ndarray:
    """Which of `pairs` need a row that a pair of `table` holds."""
    taken = np.zeros(pairs.size, bool)
    for side in set(PAIR) - {rivalry.shared}:
        taken |= np.isin(getattr(pairs, side), table[side].to_numpy(), kind="table")
    return taken


def without_rows_of(pairs: pl.DataFrame, table: pl.DataFrame, rivalry: Rivalry) -> pl.DataFrame:
    return pairs[np.flatnonzero(~are_taken(pairs_of(pairs), table, rivalry))]


@dataclass(frozen=True)
class Known:
    """Frames of `record` and `note`."""

    confirmed: pl.DataFrame = field(default_factory=_no_pairs)
    rejected: pl.DataFrame = field(default_factory=_no_pairs)

    def allowed(self, pairs: Pairs, rivalry: Rivalry | None) -> Pairs:
        """Drop the rejected pairs and, given a `rivalry`, those that would take a confirmed pair's row."""
        if self.confirmed.is_empty() and self.rejected.is_empty():
            return pairs
        taken = are_taken(pairs, self.confirmed, rivalry) if rivalry else np.zeros(pairs.size, bool)
        return pairs.take(~among(pairs, self.rejected) & (~taken | among(pairs, self.confirmed)))

    def allowed_sums(self, sums: pl.DataFrame, rivalry: Rivalry) -> pl.DataFrame:
        """A group may use a confirmed row only by holding every confirmed pair of that row."""
        if sums.is_empty() or self.confirmed.is_empty():
            return sums
        for side in set(PAIR) - {rivalry.shared}:
            needed = sums.select("sum", side).join(self.confirmed, on=side)
            sums = sums.join(
                needed.join(sums, on=["sum", *PAIR], how="anti"), on="sum", how="anti", maintain_order="left"
            )
        return sums

    def enforce(self, pairs: pl.DataFrame, rivalry: Rivalry) -> pl.DataFrame:
        """The decided `pairs`, with every confirmed pair as a match. Confirmed pairs that share a row form a group."""
        if self.confirmed.is_empty():
            return pairs
        group = pl.col("sum")
        for at, side in enumerate(PAIR):
            if side != rivalry.shared:
                group = group.fill_null(pl.when(pl.len().over(side) > 1).then(-1 - at - 2 * pl.col(side)))
        confirmed = self.confirmed.join(pairs.select(*PAIR, "sum"), on=PAIR, how="left").with_columns(
            group, confidence=1.0, ambiguous=False, reason=pl.lit("confirmed by a person"), decision=pl.lit("match")
        )
        return pl.concat([pairs.join(confirmed, on=PAIR, how="anti"), confirmed], how="diagonal_relaxed")
