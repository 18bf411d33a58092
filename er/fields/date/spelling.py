"""Cells that are dates only because their column is, rewritten so that `read_dates` reads them."""

import re
from datetime import date

import numpy as np
import polars as pl

from er.arrays import distinct_texts
from er.fields.date.calendar import MINGUO_ERA, REIWA_ERA, ROMAN_MONTHS, month_names
from er.fields.locales import cldr, pattern, phrases
from er.fields.text import CJK, phrase_key, plain

# 1954 to 2064, as a spreadsheet counts days.
SERIAL_DAYS = (20_000, 60_000)
_SERIAL_ZERO = date(1899, 12, 30)

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Day and month among words: "3.5", "Mo 3.5.", "5/3 evening".
_YEARLESS = r"^(?:\p{L}[\p{L}\p{M}., ]*?)?([0-9]{1,2})(?:[,/-]|\. ?)([0-9]{1,2})\.?(?: *[(\p{L}?][^0-9]*)?$"
_MONTH_AND_DAY = r" ?[-./年] ?([0-9]{1,2}) ?[-./月] ?([0-9]{1,2})日?"
_ERAS = (
    (MINGUO_ERA, rf"^(?:民[國国] ?)?(1[0-3][0-9]){_MONTH_AND_DAY}( .*)?$"),
    (MINGUO_ERA, r"^(1[0-3][0-9])([01][0-9])([0-3][0-9])( .*)?$"),
    (REIWA_ERA, rf"^(?:R|令和) ?([0-9]{{1,2}}){_MONTH_AND_DAY}( .*)?$"),
)
_THREE_PAIRS = r"^([0-9]{2})[-./]([0-9]{1,2})[-./]([0-9]{1,2})\b"


def spell_out(cells: pl.Series, order: str | None = None) -> pl.Series:
    """Rewrite 45322, 240131, 3.5, 7.V and 113/05/02. The series' name is the header, whose script tells a calendar."""
    header = cells.name
    cells, place = distinct_texts(plain(cells))
    cells = _with_named_months(_with_common_years(_with_separators(cells, place)))
    if re.search("[ก-๛]", header):
        # Thai statements shorten the Buddhist year 2568 to 68.
        cells = cells.str.replace(r"^([0-9]{1,2}[^0-9:]+(?:[0-9]{1,2}[-./])?)([5-7][0-9])( |$)", "${1}25${2}${3}")
    elif order is None and re.search(f"[{CJK}]", header):
        cells = _with_leading_year(cells)
    # A final dot puts the day first. Without one, 3.5 is the 5th of March in China.
    is_dotted = cells.str.contains(r"^[^0-9]*[0-9]{1,2}\. ?[0-9]{1,2}\.").any()
    return cells.str.replace(_YEARLESS, "${1}.${2}." if is_dotted else "${1}/${2}").alias(header).gather(place)


def _with_separators(cells: pl.Series, place: np.ndarray) -> pl.Series:
    """Spreadsheet day numbers, six-digit dates and timestamps such as 2025-05-03-14.22.10.

    The `cells` are distinct, and `place` gives each row's.
    """
    cells = cells.str.replace(
        r"^([0-9]{4}[-./][0-9]{2}[-./][0-9]{2})[-_]([0-9]{2})[:.]([0-9]{2})[:.][0-9.]+$", "$1 $2:$3"
    )
    cells = cells.str.replace(r"^([0-9]{8})\.0+$", "$1")
    number = cells.str.extract(r"^([0-9]{5}(?:[.,][0-9]+)?)$").str.replace(",", ".").cast(pl.Float64)
    if number.count():
        moment = pl.lit(_SERIAL_ZERO).cast(pl.Datetime) + pl.duration(seconds=(pl.lit(number) * 86_400).round())
        text = moment.dt.to_string("%Y-%m-%d %H:%M").str.strip_suffix(" 00:00")
        spelled = pl.when(pl.lit(number).is_between(*SERIAL_DAYS)).then(text).otherwise(pl.lit(cells))
        cells = pl.select(spelled.alias(cells.name)).to_series()
    compact = cells.str.extract("^[0-9]{6}$", 0).gather(place).drop_nulls()
    if compact.is_empty():
        return cells
    # Bank systems that save on separators put the year first, unless that makes no date.
    is_year_first = ("20" + compact).str.to_date("%Y%m%d", strict=False).count() >= 0.95 * len(compact)
    varies_last = compact.str.tail(2).n_unique() >= compact.str.head(2).n_unique()
    spelling = "20$1-$2-$3" if is_year_first and varies_last else "$1/$2/$3"
    return cells.str.replace("^([0-9]{2})([0-9]{2})([0-9]{2})$", spelling)


def _with_common_years(cells: pl.Series) -> pl.Series:
    for offset, shape in _ERAS:
        if cells.str.contains(shape).any():
            year, month, day, rest = (pl.first().str.extract(shape, group) for group in range(1, 5))
            spelled = pl.format("{}-{}-{}{}", year.cast(pl.Int32) + offset, month, day, rest.fill_null(""))
            cells = cells.to_frame().select(pl.coalesce(spelled, pl.first())).to_series()
    return cells


def _with_named_months(cells: pl.Series) -> pl.Series:
    if cells.str.contains(r"\b[IVX]{1,4}\b").any():
        for numeral, name in zip(ROMAN_MONTHS, _MONTHS, strict=True):
            cells = cells.str.replace(
                rf"^([0-9]{{1,4}}[-./ ]+)?{numeral}([-./ ]+[0-9]{{1,4}})?\.?$", f"${{1}}{name}${{2}}"
            )
    return cells


def _with_leading_year(cells: pl.Series) -> pl.Series:
    """East Asia puts the year first, as 24-11-05 shows when only its last part varies."""
    first, last = (cells.str.extract(_THREE_PAIRS, group).drop_nulls() for group in (1, 3))
    if not first.n_unique() <= 2 < last.n_unique():
        return cells
    # In a Japanese passbook 06 is a year of the era, not 2006, so such a year is left open.
    return cells.str.replace(_THREE_PAIRS, "${2}月${3}日" if (first < "13").all() else "20${1}-${2}-${3}")


def names_day_only(cell: str) -> bool:
    """Whether a cell gives a day of the month, a weekday or both, and no month: "5", "Tue 4", "Sat 1st", "lun"."""
    before, *rest = re.split(rf"([0-9]+)(?:{pattern('dates.ordinal_endings', 'dates.day_marks')}(?!\w))?", cell.lower())
    if len(rest) > 2 or (rest and not 1 <= int(rest[0]) <= 31):
        return False
    words = [word for word in map(phrase_key, (before, *rest[1:])) if word]
    if any(word in month_names() and word not in cldr("weekdays") for word in words):
        return False
    return bool(rest or words) and all(_is_weekday(word) or word in phrases("dates.cell_fillers") for word in words)


def _is_weekday(word: str) -> bool:
    """Whether a `phrase_key` is a weekday's name, whole or cut short."""
    return word in cldr("weekdays") or (len(word) >= 3 and any(name.startswith(word) for name in cldr("weekdays")))
