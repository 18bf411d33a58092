"""Find the dates in notes, with every reading of each."""

import numpy as np
import polars as pl

from er.fields.amount.units import Units
from er.fields.date.calendar import NO_ANCHOR, with_nearest_year
from er.fields.date.named import find_named_dates
from er.fields.date.numeric import find_numeric_dates
from er.fields.date.relative import find_relative_dates
from er.fields.spans import claimed, with_rows
from er.fields.tokens import Flags, Tokens


def find_dates(tokens: Tokens, units: Units, free: Flags, anchors: pl.Series | None) -> pl.DataFrame:
    """Readings with `date`, `has_year` and `reading`, among the free tokens."""
    numeric = find_numeric_dates(tokens)
    numeric = numeric.filter(free[numeric["start"].to_numpy()])
    dates = pl.concat([numeric, find_named_dates(tokens, units, free & ~claimed(tokens, numeric))])
    # Beside a full date, "19/9" is more likely a house number or a fraction.
    has_full_date = (pl.col("has_year") & (pl.col("weight") > 0.45)).any().over("row")
    factor = pl.when(has_full_date & ~pl.col("has_year") & ~pl.col("sure")).then(0.6).otherwise(1)
    dates = with_rows(tokens, dates).with_columns(pl.col("weight") * factor).drop("row")
    if anchors is not None:
        days = anchors.cast(pl.Date).to_physical().fill_null(NO_ANCHOR).to_numpy().astype(np.int64)
        dates = with_nearest_year(dates, days[tokens.row[dates["start"].to_numpy()]])
        dates = pl.concat([dates, find_relative_dates(tokens, days, claimed(tokens, dates))])
    return dates.with_columns(pl.col("date").cast(pl.Int32).cast(pl.Date))
