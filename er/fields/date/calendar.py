"""Calendar arithmetic on whole arrays. A date is a count of days since 1970, as in Polars."""

from typing import Any

import numpy as np
import polars as pl

from er.fields.date.months import CENTURY_PIVOT, NO_YEAR
from er.fields.spans import spans
from er.fields.tokens import Flags, Ints, Tokens

NO_ANCHOR = np.iinfo(np.int32).min

_MONTHS = np.arange(-200 * 12, 300 * 12)
_FIRST_DAYS = _MONTHS.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def first_of_month(months: Ints) -> Ints:
    """The first day of each month, counted from January 1970."""
    return np.take(_FIRST_DAYS, months - _MONTHS[0], mode="clip")


def month_of(days: Ints) -> Ints:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def day_in(months: Ints, day: Ints) -> tuple[Ints, Flags]:
    """That day of each month, and whether the month has it."""
    days = first_of_month(months) + day - 1
    return days, (day >= 1) & (days < first_of_month(months + 1))


def is_date(year: Ints | int, month: Ints, day: Ints) -> Flags:
    months = (np.clip(year, 0, 9999) - 1970) * 12 + np.clip(month, 1, 12) - 1
    return day_in(months, day)[1] & (month >= 1) & (month <= 12) & (year >= 1900) & (year < 2100)


def year_at(tokens: Tokens, at: Ints) -> Ints:
    """The year that two or four digits stand for."""
    number = tokens.number(at)
    return np.where(tokens.size[at] == 2, number + np.where(number < CENTURY_PIVOT, 2000, 1900), number)


def dated(
    keep: Flags, start: Ints, end: Ints, weight: Any, sure: Any, parts: tuple[Ints | None, Ints, Ints], reading: str
) -> pl.DataFrame:
    """Readings for the (year, month, day) that exist. The year is None if it is not written."""
    year, month, day = parts
    years = np.full(len(day), NO_YEAR) if year is None else year
    days, _ = day_in((np.clip(years, 0, 9999) - 1970) * 12 + np.clip(month, 1, 12) - 1, day)
    exists = keep & is_date(years, month, day)
    return spans(exists, start, end, weight, sure, date=days, has_year=year is not None, reading=reading)


def with_nearest_year(dates: pl.DataFrame, anchor: Ints) -> pl.DataFrame:
    """Move each date that lacks a year to the year that brings it nearest its anchor."""
    at = np.flatnonzero(~dates["has_year"].to_numpy() & (anchor != NO_ANCHOR))
    days, has_year = dates["date"].to_numpy().copy(), dates["has_year"].to_numpy().copy()
    months = month_of(days[at])
    years = month_of(anchor[at]) // 12 + np.array([[-1], [0], [1]])
    options, exists = day_in(years * 12 + months % 12, days[at] - first_of_month(months) + 1)
    nearest = np.where(exists, np.abs(options - anchor[at]), 9999).argmin(axis=0)
    has_year[at] = exists.any(axis=0)
    days[at] = np.where(has_year[at], options[nearest, np.arange(len(at))], days[at])
    return dates.with_columns(date=pl.Series(days), has_year=pl.Series(has_year))
