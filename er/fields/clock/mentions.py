"""Find the times of day in notes: 18:30, 6.30 pm, 18h30, 18 Uhr, half past six in the evening, 下午6点半."""

from functools import cache

import numpy as np
import polars as pl

from er.arrays import scatter
from er.fields.clock.zones import zones_at
from er.fields.locales import cldr, lexicon, lexicon_by_key, phrases
from er.fields.spans import inside, per_token, spans
from er.fields.tokens import DIGITS, Flags, Ints, Phrases, Tokens

_AM, _PM, _NIGHT, _NOON, _MIDNIGHT = range(5)
_HOUR_UNITS = dict.fromkeys(phrases("times.oclock", "times.hours"), 0)
_BEFORE_HOUR = lexicon_by_key("times.before_hour", int)
_AFTER_HOUR = lexicon_by_key("times.after_hour", int)


@cache
def _periods() -> dict[str, int]:
    halves = {"am": _AM, "pm": _PM, "night": _NIGHT, "noon": _NOON, "midnight": _MIDNIGHT}
    # The short forms of most languages are everyday words in another.
    long = {name: halves[half] for name, half in cldr("day_periods").items() if len(name) > 4 or not name.isascii()}
    return long | lexicon({_AM: "times.am", _PM: "times.pm", _NOON: "times.noon"})


@cache
def _hour_words() -> dict[str, int]:
    counted = (cldr("number_pieces")[language] for language in ("nl", "pt", "it", "es", "fr", "de", "en"))
    return {word: hour for words in counted for word, hour in words.items() if hour <= 12}


def _beside(tokens: Tokens, found: Phrases, at: Ints, *, after: bool) -> tuple[Flags, Ints, Ints]:
    """Whether a phrase starts (`after`) or ends at each token, its meaning, and its far edge, else the token."""
    near, far = (found.start, found.end) if after else (found.end, found.start)
    place = per_token(tokens, near, np.arange(len(near)))[at]
    exists = (place >= 0) & tokens.gap(at, " ?")
    return exists, np.append(found.meaning(), 0)[place], np.where(exists, np.append(far, 0)[place], at)


def find_times(tokens: Tokens, free: Flags) -> pl.DataFrame:
    """Readings with `minute` and `utc_offset` among the free tokens; both halves of the day if the note is silent."""
    periods, words = tokens.find(_periods()), tokens.find(_hour_words())
    at = tokens.digits[(tokens.size[tokens.digits] <= 2) & free[tokens.digits]]
    at = at[
        ~(tokens.chained(at) & free[at - 1]) & (~tokens.joined[at] | (tokens.is_word(at - 1, {"t"}) & ~free[at - 2]))
    ]
    hour = np.append(tokens.number(at), words.meaning())
    end, at = np.append(at + 1, words.end), np.append(at, words.start)
    at, end, hour = at[hour <= 24], end[hour <= 24], hour[hour <= 24]
    is_figure = tokens.kind[at] == DIGITS

    has_minutes = tokens.chained(end, "[:.]") & (tokens.size[end] == 2) & (tokens.number(end) < 60)
    has_colon = has_minutes & tokens.gap(end, ":")
    minute = has_minutes * tokens.number(end)
    end = end + has_minutes
    has_seconds = has_colon & tokens.chained(end, ":") & (tokens.size[end] == 2)
    end = end + has_seconds
    end = end + (has_seconds & tokens.chained(end, r"\.") & (tokens.size[end] > 2))
    is_whole = ~tokens.chained(end) | has_colon
    has_unit, _, unit_end = _beside(tokens, tokens.find(_HOUR_UNITS), end, after=True)
    # "3 h" and "2 hours" may be durations.
    is_clock_unit = has_unit & ~tokens.is_word(end, phrases("times.hours"))
    late_minutes = has_unit & ~has_minutes & tokens.is_digits(unit_end, 2, 2) & (tokens.number(unit_end) < 60)
    late_minutes &= tokens.gap(unit_end, " ?") & free[unit_end] & ~tokens.chained(unit_end + 1)
    minute = minute + late_minutes * tokens.number(unit_end)
    end = unit_end + late_minutes + (late_minutes & tokens.is_word(unit_end + 1, phrases("times.minute_marks")))
    has_later, later, end = _beside(tokens, tokens.find(_AFTER_HOUR), end, after=True)
    has_earlier, earlier, start = _beside(tokens, tokens.find(_BEFORE_HOUR), at, after=False)
    minute = minute + has_later * later + has_earlier * earlier

    has_suffix, suffix, period_end = _beside(tokens, periods, end, after=True)
    # German "5 am 3.4.2024" is an amount and a date.
    starts_date = tokens.is_word(end, phrases("times.before_date")) & tokens.gap(end, " ")
    starts_date &= (tokens.kind[period_end] == DIGITS) & ~has_colon
    has_prefix, prefix, _ = _beside(tokens, periods, start, after=False)
    has_prefix &= ~tokens.is_word(start - 1, phrases("times.never_before_hour"))
    period = np.where(has_suffix, suffix, np.where(has_prefix, prefix, -1))
    has_at = tokens.is_word(start - 1, phrases("times.at")) & tokens.gap(start, r"\.? ?")
    weight = np.select(
        [
            has_suffix & starts_date,
            has_colon | (has_suffix & (hour <= 12)) | is_clock_unit | late_minutes | has_earlier,
            has_at & (has_unit | has_later),
            has_prefix | (has_unit & is_figure),
            has_at & is_figure,
        ],
        [np.where(has_at, 0.7, 0.2), 0.95, 0.9, 0.6, 0.3],
        0.0,
    )
    keep = (weight > 0) & is_whole & (~tokens.joined[period_end] | has_colon)
    # The +02:00 of a timestamp is its zone, not another time.
    sure = np.flatnonzero(keep & (weight > 0.8))
    has_zone, offset, zone_end = zones_at(tokens, period_end[sure], (has_seconds | tokens.joined[at])[sure])
    zoned = sure[has_zone]
    keep &= ~np.isin(at, inside(period_end[zoned], zone_end[has_zone]))
    period_end[zoned] = zone_end[has_zone]
    utc_offset = scatter(zoned, offset[has_zone].astype(np.float32), len(at))
    is_late = (period == _PM) | ((period == _NIGHT) & (hour >= 6) & (hour < 12)) | ((period == _NOON) & (hour % 12 < 6))
    # "6:30" may be in either half of the day, but "06:30" and a timestamp are on the 24-hour clock.
    is_open = (period < 0) & ~has_seconds & ~tokens.joined[at] & (hour >= 1) & (hour < 12)
    is_open &= ~(is_figure & (tokens.size[at] == 2) & (hour < 10))
    minute = minute + 60 * np.where((period >= 0) & (hour <= 12), hour % 12 + 12 * is_late, hour)
    # People seldom mean the small hours.
    morning = np.where(is_open, np.where(hour >= 8, 0.7, 0.4), 1)
    is_alone = np.isin(periods.meaning(), (_NOON, _MIDNIGHT)) & ~np.isin(periods.start, end[keep])
    is_alone &= ~np.isin(periods.end, start[keep])
    named = spans(is_alone, periods.start, periods.end, 0.6, False, minute=(periods.meaning() == _NOON) * 720)
    times = [
        spans(keep, start, period_end, weight * morning, weight > 0.8, minute=minute % 1440, utc_offset=utc_offset),
        spans(
            keep & is_open,
            start,
            period_end,
            weight * (1.05 - morning),
            False,
            minute=(minute + 720) % 1440,
            utc_offset=utc_offset,
        ),
    ]
    return pl.concat([*times, named], how="diagonal").fill_nan(None).cast({"minute": pl.Int16, "utc_offset": pl.Int16})
