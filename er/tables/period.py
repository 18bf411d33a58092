"""What the closed periods of a set of books mean for two tables. `er.workspace.carry` works it out."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import polars as pl

_IDS = dict.fromkeys(("left_id", "right_id"), pl.String)
CARRIED = pl.Schema(
    {
        "side": pl.String,  # "left" or "right"
        "id": pl.String,
        "period": pl.String,  # the first that left it open
        "age": pl.Int64,  # days from its date to the tables' last date; null without dates
        "is_recurring": pl.Boolean,  # whether another row of a closed period had its amount
    }
)
FIXED = pl.Schema(
    {
        **_IDS,  # one is null for a row without a partner
        "period": pl.String,
        "confidence": pl.Float64,
        "decision": pl.String,
        "ambiguous": pl.Boolean,
        "group": pl.String,
        "reason": pl.String,
        "difference": pl.Float64,  # on each line of a group
    }
)
KEYS = pl.Schema(dict.fromkeys(("side", "id", "key"), pl.String))
CLOSED_IN = "; closed in "


class Closing(NamedTuple):
    """What a closed period hands on to the next ones, of one account."""

    period: str
    account: str | None
    currency: str | None
    bank: Decimal | None  # the closing balances, where the files stated them
    books: Decimal | None
    to_book: tuple[tuple[str, Decimal], ...]  # each cleared row and difference so far that the books still lack


@dataclass(frozen=True)
class Period:
    """The period that the tables stand for: a closed one if they hold no row besides closed ones, else the next."""

    books: str | None = None  # the name of the set of books
    name: str | None = None  # None while it is open, like `closed_by` and `closed_at`
    closed_by: str | None = None
    closed_at: str | None = None
    earlier: tuple[str, ...] = ()  # the closed periods before it, oldest first
    carried: pl.DataFrame = field(default_factory=CARRIED.to_frame)
    """The rows that earlier periods left open. They stand in the tables, but are no part of this period's movements."""
    closings: tuple[Closing, ...] = ()  # of the earlier periods, oldest first
    fixed: pl.DataFrame = field(default_factory=FIXED.to_frame)
    """The lines of the result that a closed period has fixed."""
    keys: pl.DataFrame = field(default_factory=KEYS.to_frame)
    """For each row that a closed period holds, its name there, such as `2025-01:K8`."""
    revision: int = 0  # that of the workspace's periods when all this was worked out
    doubt: str | None = None  # why it is not clear which books these tables belong to
    summary: str = ""
    remarks: tuple[str, ...] = ()

    def ages(self, side: str, ids: pl.Series) -> pl.Series:
        """For each of these rows that is carried, since when, in words."""
        own, age = self.carried.filter(side=side), pl.col("age")
        days = pl.format("{} {} old", age, pl.when(age == 1).then(pl.lit("day")).otherwise(pl.lit("days")))
        said = own.select(pl.concat_str("carried from " + pl.col("period"), days, separator=", ", ignore_nulls=True))
        return ids.replace_strict(own["id"], said.to_series(), default=None, return_dtype=pl.String)
