"""Find the dates that a note gives only in part: "rent for June", "the 5th", "Friday"."""

import numpy as np
import polars as pl

from er.fields.date.calendar import month_names
from er.fields.locales import cldr, lexicon_by_key, phrases
from er.fields.spans import per_token, spans
from er.fields.tokens import Flags, Tokens


def find_periods(tokens: Tokens, free: Flags, are_days: bool = False) -> pl.DataFrame:
    """Readings with a `unit` ("month", "monthday" or "weekday") and its `value`. Monday is 0.

    Where the texts `are_days`, from a column that gives the day, bare numbers and any short weekday count too.
    """
    weekdays = _weekdays(tokens, free, are_days)
    return pl.concat([_months(tokens, free), weekdays, _monthdays(tokens, free, weekdays, are_days)])


def _months(tokens: Tokens, free: Flags) -> pl.DataFrame:
    found = tokens.find(month_names())
    at, end = found.start, found.end
    month, is_full, rank = np.array(found.meanings or [[0, 0, 0]])[found.entry].T
    weight = np.select(
        [tokens.is_word(at, phrases("dates.months_also_words")), is_full == 1, rank < 7], [0.1, 0.9, 0.5], 0.2
    )
    weight *= np.where(tokens.is_word(at, phrases("dates.months_also_names")) & tokens.continues_name(end), 0.3, 1)
    is_word = free[at] & ~tokens.joined[at] & (weight >= 0.2)
    # 06/2025 and 6月
    short = tokens.digits[tokens.size[tokens.digits] <= 2]
    number = tokens.number(short)
    has_year = tokens.chained(short + 1, "[-./]") & (np.abs(tokens.number(short + 1) - 2025) <= 15)
    is_numbered = (has_year | tokens.is_word(short + 1, phrases("dates.month_marks"))) & ~tokens.chained(short, "[-./]")
    is_numbered &= free[short] & (number >= 1) & (number <= 12)
    return pl.concat(
        [
            spans(is_word, at, end, weight, False, unit="month", value=month),
            spans(is_numbered, short, short + 2, 0.8, False, unit="month", value=number),
        ]
    )


def _weekdays(tokens: Tokens, free: Flags, are_days: bool) -> pl.DataFrame:
    short = {name: (day, 0.7) for name, day in lexicon_by_key("dates.short_weekdays", int).items()}
    # Most languages' short weekdays are words in some other.
    known = {name: (day, 0.9 if is_full or are_days else 0.2) for name, (day, is_full, _) in cldr("weekdays").items()}
    found = tokens.find(known | short)
    day, weight = np.array(found.meanings or [[0, 0]])[found.entry].T
    opens = ~tokens.is_alphanumeric[found.start - 1] & (tokens.size[found.start] > 1)
    keep = (
        free[found.start] & ~tokens.joined[found.start] & ((weight > 0.2) | opens | tokens.is_digits(found.end, 1, 2))
    )
    return spans(keep, found.start, found.end, weight, False, unit="weekday", value=day.astype(np.int64))


def _monthdays(tokens: Tokens, free: Flags, weekdays: pl.DataFrame, are_days: bool) -> pl.DataFrame:
    at = tokens.digits[tokens.size[tokens.digits] <= 2]
    at = at[free[at] & ~tokens.joined[at] & ~tokens.chained(at) & ~tokens.chained(at + 1)]
    endings = phrases("dates.ordinal_endings", "dates.lone_day_marks", "dates.day_marks")
    has_ending = tokens.is_word(at + 1, endings) & tokens.gap(at + 1, "-?")
    after_weekday = per_token(tokens, weekdays["end"].to_numpy(), 1, 0)[at] > 0
    has_article, has_dot = tokens.is_word(at - 1, phrases("relative.before_day")), tokens.gap(at + 1, r"\.(?:[ ,].*)?")
    opens = ~tokens.is_alphanumeric[at - 1]
    signs = [are_days | has_ending, after_weekday, has_article & has_dot, has_article | has_dot | opens]
    weight, day = np.select(signs, [0.9, 0.8, 0.7, 0.3], 0.0), tokens.number(at)
    keep = (weight > 0) & (day >= 1) & (day <= 31) & (has_ending | ~tokens.joined[at + 1])
    return spans(keep, at, at + 1 + has_ending, weight, False, unit="monthday", value=day)
