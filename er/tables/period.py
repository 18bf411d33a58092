"""What the closed periods of a set of books mean for two tables. `er.workspace.carry` works it out."""

from dataclasses import dataclass, field

import polars as pl

_IDS = dict.fromkeys(("left_id", "right_id"), pl.String)
CARRIED = pl.Schema(
    {
        "side": pl.String,  # "left" or "right"
        "id": pl.String,
        "period": pl.String,  # the first that left it open
        "age": pl.Int64,  # days from its date to the tables' last date; null without dates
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
BROUGHT_FORWARD = pl.Schema(
    {
        **_IDS,
        "period": pl.String,
        "decision": pl.String,  # "match" for a difference, else "cleared"
        "reason": pl.String,
        "account": pl.String,
        "currency": pl.String,
        # The left amount less the right one, signed as the left table signs them. A cleared row's partner counts as 0.
        "difference": pl.Float64,
    }
)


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
    brought_forward: pl.DataFrame = field(default_factory=BROUGHT_FORWARD.to_frame)
    """The differences and cleared rows of all earlier periods. They do not stand in the tables of the workbook."""
    fixed: pl.DataFrame = field(default_factory=FIXED.to_frame)
    """The lines of the result that a closed period has fixed."""
