"""Pairs that a person has settled. The pipeline obeys them, whatever the evidence says."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from er.fields.comparison import PAIR, Pairs, among, pairs_of
from er.matching.cardinality import Cardinality


def _no_pairs() -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(PAIR, pl.Int64))


def _no_remarks() -> pl.DataFrame:
    return _no_pairs().with_columns(reason=pl.lit(None, pl.String)).clear()


def are_taken(pairs: Pairs, table: pl.DataFrame, cardinality: Cardinality) -> np.ndarray:
    """Which of `pairs` need a row that a pair of `table` holds."""
    taken = np.zeros(pairs.size, bool)
    for side in set(PAIR) - {cardinality.shared}:
        taken |= np.isin(getattr(pairs, side), table[side].to_numpy(), kind="table")
    return taken


def without_rows_of(pairs: pl.DataFrame, table: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
    return pairs[np.flatnonzero(~are_taken(pairs_of(pairs), table, cardinality))]


@dataclass(frozen=True)
class Labels:
    """Frames of `record` and `note`."""

    confirmed: pl.DataFrame = field(default_factory=_no_pairs)
    rejected: pl.DataFrame = field(default_factory=_no_pairs)
    # Pairs that a verdict almost applies to. Each has a `reason`, and says whether it `was_confirmed`.
    doubted: pl.DataFrame = field(default_factory=_no_pairs)
    notices: tuple[str, ...] = ()  # on verdicts that no longer apply, for the user
    # In these, `record` or `note` may be null, and each line has a `reason`.
    cleared: pl.DataFrame = field(default_factory=_no_remarks)  # rows that need no partner
    closed: pl.DataFrame = field(default_factory=_no_remarks)  # the lines that a closed period has fixed
    comments: pl.DataFrame = field(default_factory=_no_remarks)  # what people wrote beside their other verdicts

    def are_withheld(self, pairs: Pairs) -> np.ndarray:
        """Which pairs have a cleared or a closed row. Such a row is no candidate for anything."""
        withheld = np.zeros(pairs.size, bool)
        for rows, side in ((rows, side) for rows in (self.cleared, self.closed) if rows.height for side in PAIR):
            withheld |= np.isin(getattr(pairs, side), rows[side].drop_nulls().to_numpy(), kind="table")
        return withheld

    def commented(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The pairs, with any comment on each at the end of its `reason`."""
        if self.comments.is_empty():
            return pairs
        said = self.comments.select(*(pl.col(side).cast(pairs[side].dtype) for side in PAIR), comment="reason")
        pairs = pairs.join(said, on=PAIR, how="left", maintain_order="left")
        return pairs.with_columns(pl.concat_str("reason", "comment", separator="; ", ignore_nulls=True)).drop("comment")

    def allowed(self, pairs: Pairs, cardinality: Cardinality | None) -> Pairs:
        """Drop the rejected pairs and, given a `cardinality`, those that would take a confirmed pair's row."""
        if self.cleared.height or self.closed.height:
            pairs = pairs.take(~self.are_withheld(pairs))
        if self.confirmed.is_empty() and self.rejected.is_empty():
            return pairs
        taken = are_taken(pairs, self.confirmed, cardinality) if cardinality else np.zeros(pairs.size, bool)
        return pairs.take(~among(pairs, self.rejected) & (~taken | among(pairs, self.confirmed)))

    def allowed_claims(self, compared: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
        """Of a confirmed note's other pairs, keep those on another of its payments."""
        if self.confirmed.is_empty() or cardinality.shared == "note" or "amount_claim" not in compared.columns:
            return compared
        is_confirmed = pl.Series(among(pairs_of(compared), self.confirmed))
        settled = compared.filter(is_confirmed & (compared["amount_same"] > 0))
        claim = pl.col("note").cast(pl.Int64) * 256 + pl.col("amount_claim").fill_nan(0).cast(pl.Int64)
        is_other = pl.col("note").is_in(settled["note"].implode()) & ~claim.is_in(
            settled.select(claim).to_series().implode()
        )
        return compared.filter(
            is_confirmed
            | is_other
            | ~pl.col("note").is_in(self.confirmed["note"].cast(compared["note"].dtype).implode())
        )

    def allowed_sums(self, sums: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
        """A group may use a confirmed row only by holding every confirmed pair of that row."""
        if sums.is_empty() or self.confirmed.is_empty():
            return sums
        for side in set(PAIR) - {cardinality.shared}:
            needed = sums.select("sum", side).join(self.confirmed, on=side)
            sums = sums.join(
                needed.join(sums, on=["sum", *PAIR], how="anti"), on="sum", how="anti", maintain_order="left"
            )
        return sums
