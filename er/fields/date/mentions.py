"""Find the dates in notes, with every reading of each: 2024-05-20, 04/11, 27-Sep-24, the fifth of May."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from er.fields.amount.currency_marks import CurrencyMarks
from er.fields.amount.numbers import SCALE_WORDS
from er.fields.code.instalments import is_instalment
from er.fields.code.mentions import is_masked
from er.fields.date.calendar import (
    MINGUO_ERA,
    NO_ANCHOR,
    NO_YEAR,
    REIWA_ERA,
    ROMAN_MONTHS,
    dated,
    is_date,
    month_names,
    with_nearest_year,
    year_at,
)
from er.fields.date.relative import find_relative_dates
from er.fields.locales import cldr, phrases
from er.fields.spans import claimed, per_token, with_rows
from er.fields.tokens import DIGITS, END, IDEOGRAPH, LETTERS, Flags, Floats, Ints, Tokens

_YEAR_MARKS = phrases("dates.year_marks", "dates.before_year_number")
_BEFORE_CODES = phrases("cues.number", "cues.account", "cues.reference", "cues.phone", "cues.last_digits")

_NEAR = r"[.,]? {0,2}|[-/]"
_ROMAN_MONTHS = {numeral.lower(): month for month, numeral in enumerate(ROMAN_MONTHS, 1)}
# Digits without marks, such as 0305, are a date only if that is at most this many days before the row's own.
_RECENT_DAYS = 10


def _both_orders(
    tokens: Tokens, at: Ints, end: Ints, keep: Flags, year: Ints | None, weight: Floats, sure: Flags
) -> list[pl.DataFrame]:
    """The day-first and month-first readings of the two numbers at `at`."""
    first, second = tokens.number(at), tokens.number(at + 1)
    in_year = NO_YEAR if year is None else year
    is_open = is_date(in_year, second, first) & is_date(in_year, first, second) & (first != second)
    has_dots = tokens.gap(at + 1, r"\. ?")
    day_first, month_first = (year, second, first), (year, first, second)
    # Chinese, Japanese and Korean put the month first.
    is_east = tokens.count_in_text(at, np.flatnonzero(tokens.kind == IDEOGRAPH)) > 0
    may_be_month_first = keep & ~(has_dots & (year is None) & ~is_east & ~tokens.is_padded(at))
    is_east &= year is None
    day_share = np.select([is_east, has_dots], [0.1, 0.95], 0.6)
    month_share = np.select([is_east, has_dots], [0.95, 0.1], 0.5)
    return [
        dated(keep & ~is_open, at, end, weight, sure, day_first, "plain"),
        dated(may_be_month_first & (second > 12), at, end, weight, sure, month_first, "plain"),
        dated(keep & is_open, at, end, weight * day_share, sure, day_first, "day_first"),
        dated(may_be_month_first & is_open, at, end, weight * month_share, sure, month_first, "month_first"),
    ]


def _three_numbers(tokens: Tokens, at: Ints) -> list[pl.DataFrame]:
    at = at[tokens.is_digits(at + 2, 1, 4) & tokens.same_gap(at + 1, at + 2)]
    at = at[tokens.gap(at + 1, r"[-./ ]|\. | [/-] ")]
    end, size, last_size = at + 3, tokens.size[at], tokens.size[at + 2]
    is_loose = tokens.gap(at + 1, " | - ")
    # Not part of a longer chain, such as a phone number or a sort code with its account, nor the start of 12.50.
    is_whole = is_loose | ~(tokens.is_digits(at - 1) & tokens.same_gap(at, at + 1) & tokens.gap(at, "."))
    is_timed = tokens.chained(end + 1, ":") | (tokens.gap(end, "-") & tokens.chained(end + 1, r"\."))
    is_whole &= is_loose | is_timed | ~(tokens.is_digits(end) & tokens.same_gap(end, at + 1) & tokens.gap(end, "."))
    is_whole &= ~(tokens.gap(at + 1, ".* ") & (tokens.chained(at) | tokens.chained(end)))
    is_whole &= ~(tokens.chained(end, "[.,]") & (last_size == 2) & (size < 4) & ~tokens.chained(end + 1))
    in_code = (tokens.kind[at - 1] == LETTERS) & tokens.gap(at, "[-/]") & (tokens.size[at - 1] < 5)
    weight = np.where(is_loose, 0.4, np.where(in_code, 0.6, 1.0))
    year_last = is_whole & (size <= 2) & ((last_size == 4) | ((last_size == 2) & ~is_loose))
    year_first = is_whole & (size == 4) & (last_size <= 2)
    year = year_at(tokens, at + 2)
    # 20-45-17 is as likely a sort code as a date in 1917 or 2045.
    weight = weight * np.where(year_last & (last_size == 2) & ((year > 2035) | (year < 1990)), 0.5, 1)
    sure = weight == 1
    as_written = (year_at(tokens, at), tokens.number(at + 1), tokens.number(at + 2))
    short_year_first = year_last & (size == 2) & (last_size == 2) & (tokens.size[at + 1] == 2)
    short_year_first &= (as_written[0] >= 2010) & (as_written[0] <= 2035)
    first = tokens.number(at)
    is_minguo = is_whole & (first >= 105) & (first <= 125) & (last_size <= 2) & tokens.gap(at + 1, "[./]")
    is_reiwa = is_whole & (first <= 17) & (last_size <= 2) & tokens.gap(at + 1, "[./]") & tokens.joined[at]
    is_reiwa &= tokens.is_word(at - 1, phrases("dates.era_marks")) & ~tokens.joined[at - 1]
    in_era = (first + np.where(is_reiwa, REIWA_ERA, MINGUO_ERA), *as_written[1:])
    return [
        dated(is_minguo | is_reiwa, at, end, 0.7, False, in_era, "plain"),
        dated(year_first, at, end, weight, sure, as_written, "plain"),
        *_both_orders(tokens, at, end, year_last, year, weight, sure),
        dated(short_year_first, at, end, 0.08, False, as_written, "year_first"),
    ]


def _two_numbers(tokens: Tokens, at: Ints) -> list[pl.DataFrame]:
    at = at[(tokens.size[at] <= 2) & tokens.gap(at + 1, "[-./]")]
    at = at[(tokens.number(at) <= 31) & (tokens.number(at + 1) <= 31)]
    at = at[~tokens.chained(at, "[-.,:/]") | _is_two_pairs(tokens, at - 2)]
    at = at[~tokens.chained(at + 2, "[-.,:/]") | _is_two_pairs(tokens, at)]
    end = at + 2
    is_padded = (tokens.size[at] == 2) & (tokens.size[at + 1] == 2)
    has_slash = tokens.gap(at + 1, "/")
    # A bank cuts a name short and goes straight on: ROBERTO04/08.
    follows_name = is_padded & has_slash & (tokens.size[at - 1] > 3) & ~tokens.joined[at - 1]
    keep = (~tokens.joined[at] | follows_name) & ~tokens.joined[end]
    weight = np.select(
        [has_slash, tokens.gap(at + 1, "-")],
        [np.where(is_padded, 0.8, 0.6), np.where(is_padded, 0.4, 0.15)],
        _dotted_weight(tokens, at),
    )
    # PARC 03/06 is no date, but "rata 3/6" may be one.
    weight = weight * np.where(is_instalment(tokens, at), np.where(tokens.is_upper(at - 1), 0, 0.3), 1)
    return _both_orders(tokens, at, end, keep & (weight > 0), None, weight, np.zeros(len(at), dtype=bool))


def _is_two_pairs(tokens: Tokens, at: Ints) -> Flags:
    """Whether a range such as 30/05-01/06, or a day and a time such as 03.03/13.12, starts at each token."""
    fits = tokens.chained(at + 1, "[./]") & tokens.chained(at + 2, "[-/]") & tokens.chained(at + 3, "[./]")
    fits &= tokens.same_gap(at + 1, at + 3) & ~tokens.same_gap(at + 1, at + 2) & (tokens.size[at] <= 2)
    return fits & (tokens.size[at + 3] <= 2) & ~tokens.chained(at) & ~tokens.chained(at + 4)


def _possible_sums(tokens: Tokens, beside: Ints) -> Ints:
    """In the texts of `beside`, each figure that is no small count, no code and no part of a date or a time."""
    at = tokens.digits[tokens.count_in_text(tokens.digits, beside) > 0]
    at = at[~tokens.chained(at, "[-.,:/]") & ~tokens.joined[at]]
    is_count = (tokens.size[at] == 1) & ~tokens.chained(at + 1, "[., ]") & ~tokens.is_word(at + 1, SCALE_WORDS)
    is_code = tokens.gap(at, ".*[*#] ?") | tokens.is_word(at - 1, _BEFORE_CODES) | (tokens.size[at] > 7)
    return at[~is_count & ~is_code & ~tokens.chained(at + 1, "[-:/]")]


def _dotted_weight(tokens: Tokens, at: Ints) -> Floats:
    """How much 12.05 looks like a date rather than an amount."""
    after_weekday = tokens.is_word(at - 1, cldr("weekdays").keys())
    opens_text = (tokens.kind[at - 1] == END) | (after_weekday & (tokens.kind[at - 2] == END))
    opens_text &= ~tokens.gap(at, ".*[-+]")
    figures = _possible_sums(tokens, beside=at[tokens.gap(at + 1, r"\.")])
    # A note seldom lacks an amount, so its only figure is more likely that.
    has_other_figure = tokens.count_in_text(at, figures) > np.isin(at, figures)
    is_announced = tokens.is_word(at - 1, phrases("dates.before_date")) & tokens.gap(at, "[.:]? ?")
    is_date_like = tokens.gap(at + 2, r"\..*") | (tokens.is_padded(at) & (tokens.size[at + 1] == 2))
    is_date_like |= has_other_figure & (opens_text | is_announced)
    is_measure = (tokens.is_word(at + 2, SCALE_WORDS) & tokens.gap(at + 2, " ?")) | tokens.gap(at + 2, " ?%.*")
    may_be_date = opens_text | is_announced | after_weekday | has_other_figure
    return np.select([is_measure, is_date_like, may_be_date], [0.1, 0.6, 0.25], 0.15)


def _roman_months(tokens: Tokens) -> list[pl.DataFrame]:
    """Central and Eastern Europe's 7.V and 7 V 2024, and Hungary's V. 7."""
    found = tokens.find(_ROMAN_MONTHS, lambda _, at: tokens.is_upper(at) & ~tokens.joined[at] & ~tokens.joined[at + 1])
    at, month = found.start, found.meaning()
    year = tokens.number(at + 1)
    has_year = (year >= 2005) & (year <= 2035) & tokens.gap(at + 1, _NEAR) & ~tokens.chained(at + 2)
    follows_day = tokens.is_digits(at - 1, 1, 2) & ~tokens.chained(at - 1) & ~tokens.joined[at - 1]
    # Not "3 X 40" or "12 V".
    follows_day &= tokens.gap(at, r"\.|/") | (
        tokens.gap(at, r"\.? |-") & ((tokens.size[at] > 1) | (has_year & tokens.same_gap(at, at + 1)))
    )
    leads_day = tokens.is_digits(at + 1, 1, 2) & tokens.gap(at + 1, r"\. ?") & tokens.gap(at + 2, r"\..*")
    leads_day &= ~follows_day & ~tokens.chained(at + 2)
    day = tokens.number(at - 1)
    return [
        dated(follows_day & has_year, at - 1, at + 2, 0.9, True, (year, month, day), "plain"),
        dated(follows_day & ~has_year, at - 1, at + 1, 0.7, False, (None, month, day), "plain"),
        dated(leads_day, at, at + 2, 0.7, False, (None, month, tokens.number(at + 1)), "plain"),
    ]


def _unmarked_dates(tokens: Tokens, free: Flags, anchors: Ints | None) -> pl.DataFrame:
    """0305, 030525 and 250503, where the row's own date bears them out, and 0305 at the start of a note."""
    at = tokens.digits[(tokens.size[tokens.digits] == 4) | (tokens.size[tokens.digits] == 6)]
    anchor = np.full(len(at), NO_ANCHOR) if anchors is None else anchors[tokens.row[at]]
    is_heading = (anchor == NO_ANCHOR) & (tokens.kind[at - 1] == END) & tokens.is_padded(at) & (tokens.size[at] == 4)
    may_be_date = free[at] & ((anchor != NO_ANCHOR) | is_heading)
    at, anchor = at[may_be_date], anchor[may_be_date]
    keep = ~tokens.chained(at) & ~tokens.chained(at + 1) & ~is_masked(tokens, at)
    number, is_short = tokens.number(at), tokens.size[at] == 4
    first, second, third = number // 10_000, number // 100 % 100, number % 100
    # In a person's own words 1205 is an amount.
    short = keep & is_short & (tokens.is_padded(at) | tokens.is_upper(at - 1))
    orders = [
        (short, (None, third, second), "day_first"),
        (short & (second != third), (None, second, third), "month_first"),
        (keep & ~is_short, (2000 + third, second, first), "day_first"),
        (keep & ~is_short, (2000 + third, first, second), "month_first"),
        (keep & ~is_short, (2000 + first, second, third), "year_first"),
    ]
    dates = pl.concat([dated(fits, at, at + 1, 0.3, False, parts, reading) for fits, parts, reading in orders])
    anchor = anchor[np.searchsorted(at, dates["start"].to_numpy())]
    earlier = anchor - with_nearest_year(dates, anchor)["date"].to_numpy()
    return dates.filter((anchor == NO_ANCHOR) | ((earlier > 0) & (earlier <= _RECENT_DAYS)))


def _eight_digits(tokens: Tokens) -> list[pl.DataFrame]:
    at = tokens.digits[tokens.size[tokens.digits] == 8]
    number = tokens.number(at)
    year_first = (number // 10_000, number // 100 % 100, number % 100)
    year, first, second = number % 10_000, number // 1_000_000, number // 10_000 % 100
    is_recent = (year >= 2000) & (year < 2040)
    return [
        dated((year_first[0] >= 1990) & (year_first[0] < 2040), at, at + 1, 0.6, False, year_first, "plain"),
        dated(is_recent, at, at + 1, 0.35, False, (year, second, first), "day_first"),
        dated(is_recent & (first != second), at, at + 1, 0.2, False, (year, first, second), "month_first"),
    ]


def _counted_months(tokens: Tokens) -> list[pl.DataFrame]:
    """Chinese, Japanese, Korean and Vietnamese number their months and label each part."""
    at = np.flatnonzero(tokens.is_word(slice(None), phrases("dates.month_marks", "dates.before_month_number")))
    at = at[tokens.is_digits(at - 1, 1, 2) & tokens.is_digits(at + 1, 1, 2)]
    before, after = tokens.number(at - 1), tokens.number(at + 1)
    is_east = tokens.is_word(at, phrases("dates.month_marks"))
    month, day = np.where(is_east, before, after), np.where(is_east, after, before)
    year_token = np.where(is_east, at - 3, at + 2 + tokens.is_word(at + 2, _YEAR_MARKS))
    has_year = np.where(is_east, tokens.is_word(at - 2, _YEAR_MARKS), True) & tokens.is_digits(year_token, 2, 4)
    has_year &= is_date(year_at(tokens, year_token), month, day) & (is_east | (tokens.size[year_token] == 4))
    start, end = at - 1, at + 2 + tokens.is_word(at + 2, phrases("dates.day_marks"))
    whole = np.minimum(start, year_token), np.maximum(end, year_token + 1)
    return [
        dated(has_year, *whole, 1.0, True, (year_at(tokens, year_token), month, day), "plain"),
        dated(~has_year, start, end, 1.0, True, (None, month, day), "plain"),
    ]


def find_numeric_dates(tokens: Tokens) -> pl.DataFrame:
    at = tokens.digits[tokens.size[tokens.digits] <= 4]
    at = at[tokens.is_digits(at + 1, 1, 2)]
    found = [*_three_numbers(tokens, at), *_two_numbers(tokens, at), *_eight_digits(tokens), *_counted_months(tokens)]
    return pl.concat([*found, *_roman_months(tokens)])


@cache
def _day_words() -> dict[str, int]:
    """Days in words: ordinals, and the cardinals that Romance languages use."""
    counted = (cldr("number_pieces")[language] for language in ("pt", "it", "fr", "es"))
    cardinals = {word: day for words in counted for word, day in words.items() if 1 < day <= 31}
    return cardinals | cldr("ordinals")


@dataclass(frozen=True)
class _Days:
    """A possible day of the month beside each month name."""

    exists: Flags
    number: Ints
    start: Ints
    end: Ints
    is_ordinal: Flags


class _DayFinder:
    def __init__(self, tokens: Tokens, free: Flags) -> None:
        self._tokens, self._free = tokens, free
        words = tokens.find(_day_words())
        self._word_start, self._word_end = np.append(words.start, 0), np.append(words.end, 0)
        self._word_day = np.append(words.meaning(), 0)
        self._ending_at = per_token(tokens, words.end, np.arange(len(words.end)))
        self._starting_at = per_token(tokens, words.start, np.arange(len(words.end)))

    def _at(self, digits: Ints, word: Ints, is_near: Flags) -> _Days:
        tokens = self._tokens
        has_ending = tokens.is_word(digits + 1, phrases("dates.ordinal_endings")) & tokens.gap(digits + 1, "[-:]?")
        is_number = tokens.is_digits(digits, 1, 2) & self._free[digits]
        is_number &= ~(tokens.chained(digits) & self._free[digits - 1]) & ~tokens.chained(digits + 1, "[.:]")
        is_number &= ~(tokens.chained(digits + 1, ",") & (tokens.size[digits + 1] < 4))
        number = np.where(is_number, tokens.number(digits), self._word_day[word])
        return _Days(
            exists=is_near & (number >= 1) & (number <= 31),
            number=number,
            start=np.where(is_number, digits, self._word_start[word]),
            end=np.where(is_number, digits + 1 + has_ending, self._word_end[word]),
            is_ordinal=is_number & has_ending,
        )

    def before(self, month: Ints) -> _Days:
        tokens = self._tokens
        end = month - (tokens.is_word(month - 1, phrases("dates.links")) & ~tokens.joined[month - 1])
        has_ending = tokens.is_word(end - 1, phrases("dates.ordinal_endings")) & tokens.gap(end - 1, "[-:]?")
        is_near = tokens.gap(end, r"[.°]? {0,2}|[-/]") & tokens.gap(month, r"[.°']? {0,2}|[-/]")
        return self._at(end - 1 - has_ending, self._ending_at[end], is_near)

    def after(self, month_end: Ints) -> _Days:
        tokens = self._tokens
        start = month_end + tokens.is_word(month_end, phrases("dates.after_month"))
        days = self._at(start, self._starting_at[start], tokens.gap(month_end, r"\.? {0,2}|[-/]"))
        return replace(days, exists=days.exists & ~tokens.joined[days.end])


def _is_priced(tokens: Tokens, marks: CurrencyMarks, end: Ints) -> Flags:
    """Whether a currency follows the number that ends here, and has no number of its own after it."""
    currency_mark = marks.starting_at[end]
    return (
        (marks.trust_after[currency_mark] > 0.8)
        & tokens.gap(end, " ?")
        & (tokens.kind[marks.end[currency_mark]] != DIGITS)
    )


def _with_years(
    tokens: Tokens,
    marks: CurrencyMarks,
    days: _Days,
    span: tuple[Ints, Ints],
    month: Ints,
    trust: Floats,
    share: Floats,
) -> list[pl.DataFrame]:
    """Readings with the year that follows, and without it wherever that number may be something else."""
    start, end = span
    at = end + (tokens.is_word(end, phrases("dates.links")) & tokens.is_digits(end + 1, 4, 4))
    year, is_short = year_at(tokens, at), tokens.size[at] == 2
    is_tight = tokens.gap(at, "[-/]?| ?'") | (tokens.gap(at, r"\.") & tokens.gap(end - 1, r"\."))
    has_year = (tokens.is_digits(at, 4, 4) | tokens.is_digits(at, 2, 2)) & (tokens.gap(at, _NEAR) | is_tight)
    has_year &= ~(
        tokens.chained(at + 1, "[.,:/]") & (is_short | (tokens.size[at + 1] <= 2) & tokens.gap(at + 1, "[.,]"))
    )
    # Hungarian, Lithuanian and Latvian put the year first.
    leading = start - 1 - tokens.is_word(start - 1, phrases("dates.after_leading_year"))
    is_led = (days.start > start) | tokens.is_word(start - 1, phrases("dates.between_year_and_day"))
    leads = tokens.is_digits(leading, 4, 4) & is_led & tokens.gap(start, r"\.? ?|[-/]")
    leads &= (tokens.number(leading) >= 2005) & (tokens.number(leading) <= 2035) & ~(has_year & ~is_short)
    has_year &= ~leads & np.where(is_short & ~is_tight, (year >= 2010) & (year <= 2035), (year >= 1900) & (year < 2050))
    # A comma belongs in "March 5, 2024"; after "5 March" it may start an amount.
    is_apart = tokens.gap(at, ",.*") & ((days.end < end) | is_short)
    is_odd = (year < 2005) | (year > 2035)
    is_timed = tokens.gap(at + 1, ",? +") & tokens.chained(at + 2, ":")
    belief = np.select(
        [
            ~has_year,
            is_tight,
            _is_priced(tokens, marks, at + 1),
            is_timed,
            is_short & is_apart,
            is_short | is_odd,
            is_apart,
        ],
        [0.0, 1.0, 0.15, 1.0, 0.25, 0.7, 0.8],
        1.0,
    )
    with_year = share * belief * np.where(is_short & ~is_tight, trust, np.maximum(trust, 0.9))
    without = share * trust * (1 - belief * 0.8)
    is_sure = share * trust >= 0.8
    parts = (month, days.number)
    return [
        dated(days.exists & has_year, start, at + 1, with_year, with_year >= 0.8, (year, *parts), "plain"),
        dated(
            days.exists & (belief < 1), start, end, without * np.where(leads, 0.5, 1), is_sure, (None, *parts), "plain"
        ),
        dated(days.exists & leads, leading, end, share * 0.9, is_sure, (tokens.number(leading), *parts), "plain"),
    ]


def find_named_dates(tokens: Tokens, marks: CurrencyMarks, free: Flags) -> pl.DataFrame:
    found = tokens.find(month_names())
    at, end = found.start, found.end
    month, is_full, rank = np.array(found.meanings or [[0, 0, 0]])[found.entry].T
    rival = np.array([cldr("rival_months").get(name, [0])[0] for name in found.keys] or [0])[found.entry]
    finder = _DayFinder(tokens, free)
    before, after = finder.before(at), finder.after(end)

    trust = np.select([(is_full == 1) | (rank == 0), rank < 8], [0.95, 0.8], 0.5)
    trust = np.where(tokens.is_word(at, phrases("dates.months_also_words")), 0.3, trust)
    starts_name = tokens.is_word(at, phrases("dates.months_also_names")) & tokens.continues_name(end)
    trust = np.where(starts_name & ~before.is_ordinal & ~tokens.joined[at], np.minimum(trust, 0.7), trust)
    # Letters inside a code, such as the "dec" of "a4dec19f".
    in_code = (tokens.joined[at] & tokens.joined[at - 1]) | (
        tokens.joined[end + 1] & tokens.joined[end] & ~after.is_ordinal
    )

    # With a number on each side, as in "EUR 15 March 26", one is the day and the other a year or an amount.
    currency_mark = marks.ending_at[before.start]
    is_price = (marks.trust_before[currency_mark] > 0.8) & tokens.gap(before.start, " ?")
    is_price &= tokens.kind[marks.start[currency_mark] - 1] != DIGITS
    has_full_year = tokens.is_digits(after.end, 4, 4) & tokens.gap(after.end, _NEAR)
    has_full_year &= (tokens.number(after.end) >= 2005) & (tokens.number(after.end) <= 2035)
    is_tight = tokens.gap(at, "[-/]?") | before.is_ordinal
    before_share = np.select(
        [is_tight, after.exists & (is_price | after.is_ordinal | has_full_year), is_price], [1.0, 0.1, 0.7], 1.0
    )
    after_share = np.where(before.exists & (before_share == 1), np.where(is_tight, 0, 0.2), 1.0)
    after_share = after_share * np.where(_is_priced(tokens, marks, after.end), 0.5, 1)
    # Few languages but English put the day last, so "červen 14 500" is a month and an amount.
    starts_thousands = tokens.chained(after.end, " ") & (tokens.size[after.end] == 3) & ~after.is_ordinal
    after_share = after_share * np.where(starts_thousands & (rank > 0), 0.3, 1)
    before_share, after_share = (
        share * ~in_code * np.where(tokens.kind[days.start] == DIGITS, 1, 0.7 * is_full)
        for share, days in ((before_share, before), (after_share, after))
    )
    readings = [
        *_with_years(tokens, marks, before, (before.start, end), month, trust, before_share),
        *_with_years(tokens, marks, after, (at, after.end), month, trust, after_share),
    ]
    if rival.any():
        readings += _with_years(tokens, marks, before, (before.start, end), rival, trust, before_share * 0.3)
    return pl.concat(readings).filter(pl.col("weight") > 0)


def find_dates(tokens: Tokens, marks: CurrencyMarks, free: Flags, anchors: pl.Series | None) -> pl.DataFrame:
    """Readings with `date`, `has_year` and `reading`, among the free tokens."""
    numeric = find_numeric_dates(tokens)
    numeric = numeric.filter(free[numeric["start"].to_numpy()])
    free = free & ~claimed(tokens, numeric)
    days = None
    if anchors is not None:
        days = anchors.cast(pl.Date).to_physical().fill_null(NO_ANCHOR).to_numpy().astype(np.int64)
    dates = pl.concat([numeric, find_named_dates(tokens, marks, free), _unmarked_dates(tokens, free, days)])
    # Beside a full date, "19/9" is more likely a house number or a fraction.
    has_full_date = ((pl.col("has_year") | pl.col("sure")) & (pl.col("weight") > 0.45)).any().over("row")
    factor = pl.when(has_full_date & ~pl.col("has_year") & ~pl.col("sure")).then(0.6).otherwise(1)
    dates = with_rows(tokens, dates).with_columns(pl.col("weight") * factor).drop("row")
    if days is not None:
        dates = with_nearest_year(dates, days[tokens.row[dates["start"].to_numpy()]])
        dates = pl.concat([dates, find_relative_dates(tokens, days, claimed(tokens, dates))])
    return dates.with_columns(pl.col("date").cast(pl.Int32).cast(pl.Date))
