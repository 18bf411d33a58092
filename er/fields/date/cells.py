"""Read a column of dates, learning the order of day and month from all its cells."""

import re
from collections import Counter
from datetime import date

import polars as pl

from er.arrays import distinct_texts
from er.errors import UserError
from er.fields.clock.cells import read_times
from er.fields.date.calendar import BUDDHIST_YEARS_AHEAD, CENTURY_PIVOT, NO_YEAR, month_names, months_for
from er.fields.locales import cldr, pattern, phrases
from er.fields.text import phrase_key, plain, word_key

# Each order that a user may ask for, and what `scan` calls a reading in that order.
ORDERS = {"dmy": "day_first", "mdy": "month_first", "ymd": "year_first"}

_TIME = (
    rf"(?i)(?:,?\s+(?:(?:{pattern('times.cell_after_date')}|-)\s+)?|T)"
    rf"({pattern('times.cell_am', 'times.cell_pm')}?\s?[0-9]{{1,2}}[:h][0-9]{{2}}"
    r"(?::[0-9]{2}(?:[.,][0-9]+)?)?(?:\s*[ap]\.?\s?m\b\.?)?|[0-9]{1,2}\s?[ap]m\b)"
    rf"\s*(?:z|utc|gmt|{pattern('times.cell_after_timestamp')}|[a-z]{{1,3}}t)?"
    r"\s*(?:[+-][0-9]{1,2}(?::?[0-9]{2})?)?(?:\s*[\[(].*[\])])?"
)
_NUMERIC = re.compile(r"(\d{1,4}) ?([-./ ]) ?(\d{1,2})(?: ?(?:\2|/?') ?(\d{1,4}))?(\.?)(?:z|[+-]\d\d:\d\d)?", re.ASCII)
_EAST_ASIAN = re.compile(
    rf"(?:(\d{{2,4}}) ?{pattern('dates.year_marks')} ?)?(\d{{1,2}}) ?{pattern('dates.month_marks')} ?"
    rf"(\d{{1,2}}) ?{pattern('dates.day_marks')}? ?\(?\D{{0,3}}\)?",
    re.ASCII,
)
_COUNTED_MONTH = re.compile(rf"(\d+) {word_key(pattern('dates.before_month_number'))} (\d+)\D+(\d+)", re.ASCII)
_YEAR_ABBREVIATION = re.compile(rf" ?{pattern('dates.year_abbreviations')}\.$")

# A cell's readings by order. "fixed" is the only reading of a cell that says itself which part is which.
DatesByOrder = dict[str, tuple[date, bool]]


def _day(year: str | None, month: str | int, day: str) -> tuple[date, bool] | None:
    if len(day) > 2 or (year is not None and len(year) not in (2, 4)):
        return None
    number = NO_YEAR if year is None else int(year)
    if len(year or "") == 2:
        number += 2000 if number < CENTURY_PIVOT else 1900
    elif 2500 <= number < 2600:
        number -= BUDDHIST_YEARS_AHEAD
    try:
        return (date(number, int(month), int(day)), year is not None) if 1800 <= number < 2200 else None
    except ValueError:
        return None


def _numeric(
    first: str, mark: str, second: str, third: str | None, final_dot: str
) -> dict[str, tuple[date, bool] | None]:
    if len(first) == 4:
        return {"fixed": _day(first, second, third)} if third else {}
    # Without a year, 12.05 is an amount and 3-1 a score.
    if third is None and not (mark == "/" or final_dot or (mark == "-" and len(first + second) == 4)):
        return {}
    if mark == " " and len(third or "") != 4:
        return {}
    readings = {"dmy": _day(third, second, first), "mdy": _day(third, first, second)}
    return readings | {"ymd": _day(first, second, third)} if third else readings


def _named(text: str, month_of: dict[str, int]) -> dict[str, tuple[date, bool] | None]:
    numbers = re.findall("[0-9]+", text)
    if not 1 <= len(numbers) <= 3:
        return {}
    if counted := _COUNTED_MONTH.search(text):
        return {"fixed": _day(counted[3], counted[2], counted[1])}
    parts = [phrase_key(part) for part in re.split("[0-9]+", text)]
    words = [word for part in parts for word in ([part] if _is_known(part) else _without_weekday(part))]
    months = [word for word in words if word in month_names()]
    if not all(map(_is_known, words)) or len(numbers) > 2 or not months:
        return {}
    # In "mar 5 nov" the first is a Tuesday.
    month = month_of[months[-1] if months[0] in cldr("weekdays") else months[0]]
    if len(numbers) == 1:
        return {"fixed": _day(None, month, numbers[0])}
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return {"fixed": _day(year, month, day)}


def _is_known(word: str) -> bool:
    return not word or word in phrases("dates.cell_fillers") or word in month_names() or word in cldr("weekdays")


def _without_weekday(phrase: str) -> list[str]:
    words = phrase.split()
    return words[2:] if " ".join(words[:2]) in cldr("weekdays") else words


def _readings(cell: str, month_of: dict[str, int]) -> DatesByOrder:
    text = word_key(cell)
    prefix = re.match(r"\D*", text)
    bare = text[prefix.end() :] if prefix and phrase_key(prefix[0]) in cldr("weekdays") else text
    bare = _YEAR_ABBREVIATION.sub("", bare)
    if found := _NUMERIC.fullmatch(bare):
        readings = _numeric(*found.groups())
    elif found := re.fullmatch("[0-9]{8}", text):
        digits = found[0]
        readings = {"fixed": _day(digits[:4], digits[4:6], digits[6:])}
        if readings["fixed"] is None:
            readings = _numeric(digits[:2], "/", digits[2:4], digits[4:], "")
    elif found := _EAST_ASIAN.fullmatch(text):
        readings = {"fixed": _day(*found.groups())}
    else:
        readings = _named(text, month_of)
    return {order: reading for order, reading in readings.items() if reading}


def _shape(cell: str) -> str:
    """Cells are compared only with those written like them: a sheet may hold both 31.01.2024 and 01/31/2024."""
    return "." if "." in cell else "/"


def _preference(shape: str, cells: list[DatesByOrder]) -> tuple[list[str], bool]:
    """The orders to try for cells of one shape, and whether the cells settle it."""
    fits = Counter(order for readings in cells for order in readings)
    # Two-digit years nearly always come last, so year-first has to fit more cells to win.
    orders = sorted(ORDERS, key=lambda order: -fits[order])
    only_day_first = sum("dmy" in readings and "mdy" not in readings for readings in cells)
    only_month_first = sum("mdy" in readings and "dmy" not in readings for readings in cells)
    is_lopsided = max(only_day_first, only_month_first) > 9 * min(only_day_first, only_month_first)
    if orders[0] == "ymd" and fits["ymd"] < len([readings for readings in cells if "fixed" not in readings]):
        orders.append(orders.pop(0))
    return orders, shape == "." or is_lopsided or orders[0] == "ymd"


def _choose(distinct: list[str], order: str | None) -> list[tuple[date | None, date | None, bool | None]]:
    month_of = months_for(set(re.findall(r"[^\W\d]+", word_key(" ".join(distinct)))))
    readings = [_readings(cell, month_of) for cell in distinct]
    preferences = {
        shape: _preference(
            shape, [read for cell, read in zip(distinct, readings, strict=True) if _shape(cell) == shape and read]
        )
        for shape in "./"
    }
    chosen: list[tuple[date | None, date | None, bool | None]] = []
    for cell, read in zip(distinct, readings, strict=True):
        orders, is_settled = preferences[_shape(cell)]
        fitting = [name for name in ("fixed", order, *orders) if name in read]
        if not fitting:
            chosen.append((None, None, None))
            continue
        day, has_year = read[fitting[0]]
        other = read.get({"dmy": "mdy", "mdy": "dmy"}.get(fitting[0], ""), (day,))[0]
        chosen.append((day, None if is_settled or order or other == day else other, has_year))
    return chosen


def check_order(order: str | None) -> str | None:
    """The date order that a user asked for, in lower case."""
    if order is not None and order.lower() not in ORDERS:
        raise UserError(f'The date order "{order}" is not known. Use one of: {", ".join(ORDERS)}.')
    return order and order.lower()


def read_dates(cells: pl.Series, order: str | None = None) -> pl.DataFrame:
    """One row per cell: `date`, `other_date` where nothing settles day and month, `has_year` and `minute`."""
    order = check_order(order)
    written, place = distinct_texts(cells.cast(pl.String))
    text = plain(written).str.strip_chars()
    text = pl.select(pl.when(text.str.len_chars() <= 80).then(text)).to_series()
    text = text.str.replace(r"^([0-9]{8})T?([0-9]{2})([0-9]{2})(?:[0-9]{2}(?:\.[0-9]+)?)?Z?(?:\[.*\])?$", "$1 $2:$3")
    # After 2025-05-03, but not after 03.05.2025, "-14:00" is a time zone.
    text = text.str.replace(r"^([0-9]{1,2}[-./][0-9]{1,2}[-./][0-9]{2,4})[-_/]([0-9]{1,2}:[0-9]{2})", "$1 $2")
    days = pl.DataFrame({"day": text.str.replace(_TIME, " ").str.replace_all(r"\s+", " ").str.strip_chars()})
    distinct = days["day"].filter(days["day"].str.contains("[0-9]")).unique()
    known = pl.DataFrame(
        _choose(distinct.to_list(), order),
        schema={"date": pl.Date, "other_date": pl.Date, "has_year": pl.Boolean},
        orient="row",
    ).with_columns(day=distinct)
    read = days.join(known, on="day", how="left", maintain_order="left").select(
        "date",
        "other_date",
        pl.col("has_year").fill_null(False),
        minute=pl.when(pl.col("date").is_not_null()).then(read_times(text.str.extract(_TIME))),
    )
    return read[place]
