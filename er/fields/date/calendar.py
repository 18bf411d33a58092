"""Month names, and calendar arithmetic on whole arrays. A date is a count of days since 1970, as in Polars."""

from collections.abc import Set
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from er.fields.locales import CLDR_LANGUAGES, cldr, languages, lexicon_by_key
from er.fields.spans import spans
from er.fields.tokens import Flags, Ints, Tokens

# A date without a year is placed in a leap year, so that 29 February exists.
NO_YEAR = 2000
# Two-digit years below this are 20xx, the others 19xx.
CENTURY_PIVOT = 50

# Thailand counts its years from 543 BC.
BUDDHIST_YEARS_AHEAD = 543
# The year before the first of Taiwan's calendar, and of Japan's Reiwa era.
MINGUO_ERA, REIWA_ERA = 1911, 2018
ROMAN_MONTHS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")

NO_ANCHOR = np.iinfo(np.int32).min

_MONTHS = np.arange(-200 * 12, 300 * 12)
_FIRST_DAYS = _MONTHS.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


@cache
def month_names() -> dict[str, list[int]]:
    """Each name's [month, 1 if written in full, rank of its language]."""
    names = cldr("months")
    # Banks cut names to three letters whatever CLDR's abbreviation is.
    cut: dict[str, list[int]] = {}
    for name, (month, is_full, rank) in names.items():
        if is_full and rank < 7 and not name.startswith("jui"):
            cut.setdefault(name[:3], [month, 0, rank])
    # Hebrew joins "in" to the name.
    prefixed = {f"ב{name}": entry for name, entry in names.items() if "א" <= name[0] <= "ת"}
    return cut | prefixed | _added_months() | names


def _added_months() -> dict[str, list[int]]:
    """The names from the languages' own files. A language that CLDR's file lacks ranks last."""
    rank = {language: place for place, language in enumerate(CLDR_LANGUAGES)}
    return {
        name: [month, int(len(name) > 3), rank.get(language, len(rank))]
        for language in languages()
        for name, month in lexicon_by_key("dates.months", int, language).items()
    }


def months_for(words: Set[str]) -> dict[str, int]:
    """Each name's month, in the language that these other words of a column point to."""
    names = month_names()
    ranks = {names[word][2] for word in words & names.keys()}
    rivals = {name: month for name, (month, rank) in cldr("rival_months").items() if rank in ranks}
    return {name: entry[0] for name, entry in names.items()} | rivals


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
    number = number - BUDDHIST_YEARS_AHEAD * ((number >= 2550) & (number < 2580))
    return np.where(tokens.size[at] == 2, number + np.where(number < CENTURY_PIVOT, 2000, 1900), number)


def dated(
    keep: Flags, start: Ints, end: Ints, weight: Any, sure: Any, parts: tuple[Ints | None, Ints, Ints], reading: str
) -> pl.DataFrame:
    """Readings for the (year, month, day) that exist. The year is None if it is not written."""
    year, month, day = parts
    years = np.full(len(day), NO_YEAR) if year is None else year
    at = np.flatnonzero(keep)
    at = at[is_date(years[at], month[at], day[at])]
    exists, days = np.zeros(len(day), dtype=bool), np.zeros(len(day), dtype=np.int64)
    exists[at], days[at] = True, first_of_month((years[at] - 1970) * 12 + month[at] - 1) + day[at] - 1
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
