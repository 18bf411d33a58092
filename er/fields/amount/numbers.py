"""Numbers written in digits, with any grouping, decimal mark and scale, and numbers written in words."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache, lru_cache

import numpy as np
import polars as pl

from er.fields.locales import cldr, languages, lexicon_by_key, phrases
from er.fields.spans import inside, per_token, spans
from er.fields.tokens import DIGITS, IDEOGRAPH, SIGN, Flags, Floats, Ints, Tokens

_LONGEST_WORD = 80
_LONGEST_RUN = 24


class Form(IntEnum):
    """How a number is written."""

    BARE = 0
    SPACED = 1
    GROUPED = 2
    CENTS = 3
    FRACTION = 4
    THOUSANDTHS = 5
    SCALED = 6
    SPELLED = 7


_SHORT_SCALES = lexicon_by_key("amounts.scales", int)
_SLANG_SCALES = lexicon_by_key("amounts.slang_scales", int)
SCALE_WORDS = frozenset(cldr("scales") | _SHORT_SCALES | _SLANG_SCALES)
_MAX_GROUPS = 5


def _groups(tokens: Tokens, start: Ints, free: Flags) -> tuple[Ints, Floats]:
    """Where each whole number ends and its value, reading on through thousands marks."""
    end, value = start + 1, tokens.number(start).astype(np.float64)
    at = np.flatnonzero((tokens.size[start] <= 3) & (value >= 10.0 ** (tokens.size[start] - 1)))
    at = at[tokens.chained(start[at] + 1, "[.,'_ ]")]
    # The 7 of "9/7 263.71" belongs to the date.
    at = at[~(tokens.gap(start[at] + 1, " ") & tokens.chained(start[at], "[/:]") & (tokens.size[start[at] - 1] <= 2))]
    for _ in range(_MAX_GROUPS):
        group = end[at]
        fits = (tokens.kind[group] == DIGITS) & free[group] & tokens.same_gap(group, start[at] + 1)
        # India groups in twos up to the last three digits: 3,45,000.
        is_indian = (tokens.size[group] == 2) & (tokens.size[group - 1] <= 2) & tokens.gap(group, ",")
        is_indian &= tokens.chained(group + 1, ",") & (
            (tokens.size[group + 1] == 3) | (tokens.chained(group + 2, ",") & (tokens.size[group + 1] == 2))
        )
        at = at[fits & ((tokens.size[group] == 3) | is_indian)]
        value[at] = value[at] * 10.0 ** tokens.size[end[at]] + tokens.number(end[at])
        end[at] += 1
    return end, value


def _plain_figures(tokens: Tokens, free: Flags) -> pl.DataFrame:
    start = tokens.digits[free[tokens.digits] & (tokens.size[tokens.digits] <= 12)]
    # A comma after "12.50" or after a date starts a new number; any other mark continues one.
    follows_cents = tokens.gap(start, ",") & tokens.chained(start - 1, r"\.") & (tokens.size[start - 1] == 2)
    follows_code = tokens.gap(start, ",") & (tokens.size[start - 1] > 3) & (tokens.size[start] > 2)
    start = start[~(tokens.chained(start, "[.,'_]") & free[start - 1]) | follows_cents | follows_code]
    whole_end, whole = _groups(tokens, start, free)
    is_grouped = whole_end > start + 1
    is_spaced = is_grouped & tokens.gap(start + 1, " ")
    places = tokens.size[whole_end]
    has_fraction = tokens.chained(whole_end, "[.,]") & free[whole_end]
    has_fraction &= ~(is_grouped & tokens.same_gap(whole_end, start + 1))
    has_fraction &= (
        (places <= 2) | (tokens.gap(whole_end, r"\.") & (places <= 8)) | ((places == 3) & (is_grouped | (whole == 0)))
    )
    end = whole_end + has_fraction
    value = whole + has_fraction * tokens.number(whole_end) / 10.0 ** np.minimum(places, 15)
    form = np.select(
        [has_fraction & (places == 2), has_fraction, is_spaced, is_grouped],
        [Form.CENTS, Form.FRACTION, Form.SPACED, Form.GROUPED],
        Form.BARE,
    )
    # "$.75" and " .75" have no whole part, unlike "Rs.75".
    is_part = tokens.gap(start, r"(?:.*\s)?\.") & ((tokens.kind[start - 1] == SIGN) | ~tokens.gap(start, r"\."))
    is_part &= (form == Form.BARE) & (tokens.size[start] == 2)
    value, form = np.where(is_part, value / 100, value), np.where(is_part, Form.CENTS, form)
    is_whole = ~(tokens.chained(end, "[.'_]") & free[end])

    # "2 350.00" may be a quantity and a price, so the parts of a spaced number stay as lesser readings.
    later_part = np.zeros(len(tokens), dtype=bool)
    later_part[inside(start[is_spaced] + 1, whole_end[is_spaced])] = True
    weight = np.where(later_part[start], 0.25, 1.0)
    first = tokens.number(start).astype(np.float64)
    two_ways = (form == Form.GROUPED) & (end == start + 2) & tokens.gap(start + 1, "[.,]") & is_whole
    return pl.concat(
        [
            spans(is_whole, start, end, weight, False, value=value, form=form, two_ways=two_ways),
            spans(is_spaced, start, start + 1, weight / 4, False, value=first, form=Form.BARE, two_ways=False),
            spans(two_ways, start, end, 1, False, value=value / 1000, form=Form.THOUSANDTHS, two_ways=True),
        ]
    )


def _after_scale(tokens: Tokens, at: Ints, end: Ints, factor: Floats) -> tuple[Floats, Ints]:
    """What goes on after the scale at `at`, as in 3万5000, 3万5千, 1万2 and 2tr5: its value, and where it ends."""
    is_east, rest = tokens.kind[at] == IDEOGRAPH, np.zeros(len(at))
    for unit, marks in ((1000, "amounts.thousand_marks"), (100, "amounts.hundred_marks")):
        has_unit = is_east & (unit < factor) & tokens.gap(end, " ?") & tokens.is_digits(end, 1, 4)
        has_unit &= tokens.is_word(end + 1, phrases(marks))
        rest += has_unit * unit * tokens.number(end)
        end, factor = end + 2 * has_unit, np.where(has_unit, unit, factor)
    size = tokens.size[end].clip(0, 4)
    is_infix = tokens.is_word(at, phrases("amounts.infix_scales")) & ~tokens.joined[end + 1]
    # 4K217 is a code.
    is_infix &= size <= np.where(tokens.size[at] == 1, 1, 3)
    goes_on = (is_east | is_infix) & tokens.gap(end, "") & tokens.is_digits(end, 1, 4)
    rest += goes_on * tokens.number(end) * np.where(is_infix | (size == 1), factor / 10.0**size, 1)
    end = end + goes_on
    half = end + tokens.is_word(end, phrases("numbers.links"))
    has_half = tokens.is_word(half, phrases("amounts.half_after_scale")) & tokens.gap(end, " ?")
    return rest + has_half * factor / 2, np.where(has_half, half + 1, end)


def _with_smaller_scale(scaled: pl.DataFrame) -> pl.DataFrame:
    """Read "1 lakh 20 thousand" as one number."""
    smaller = scaled.select(end="start", rest="value", last="end")
    both = scaled.join(smaller, on="end", maintain_order="left").filter(pl.col("rest") < pl.col("factor"))
    is_part = pl.col("start").is_in(pl.concat([both["start"], both["end"]]).implode())
    both = both.with_columns(value=pl.col("value") + pl.col("rest"), end="last")
    return pl.concat([scaled.filter(~is_part), both.select(scaled.columns)]).drop("factor")


def find_figures(tokens: Tokens, free: Flags) -> pl.DataFrame:
    """Every number among the free tokens: its `value`, its `form`, and `two_ways` for the likes of 1.250."""
    figures = _plain_figures(tokens, free)
    scales = tokens.find(_SLANG_SCALES | cldr("scales") | _SHORT_SCALES)
    scale_at = per_token(tokens, scales.start, np.arange(len(scales.start)))
    near = np.flatnonzero(scale_at[figures["end"].to_numpy()] >= 0)
    start, at, weight, value = (figures[name].to_numpy()[near] for name in ("start", "end", "weight", "value"))
    factor, scale_end = scales.meaning()[scale_at[at]].astype(np.float64), scales.end[scale_at[at]]
    is_glued, is_slang = tokens.gap(at, ""), tokens.is_word(at, _SLANG_SCALES.keys())
    is_doubtful = tokens.is_word(at, phrases("amounts.doubtful_scales")) | is_slang
    # Not "500 M. Perez", "500 Mila Novak" or "20.00 CR".
    is_initial = tokens.gap(scale_end, r"\. ?") & (tokens.size[at] == 1)
    is_name = is_doubtful & ~is_glued & (tokens.is_capital(at) | is_initial)
    rest, end = _after_scale(tokens, at, scale_end, factor)
    fits = tokens.gap(at, " ?") & ~is_name & ~tokens.joined[end] & (value < np.where(is_slang, 1000, 100_000))
    is_letter = is_slang & (tokens.size[at] == 1)
    fits &= ~is_letter | (is_glued & (value * factor < 5_000_000))
    weight = weight * np.select([is_letter, is_slang], [0.35, 0.6], 1)
    scaled = spans(
        fits, start, end, weight, False, value=value * factor + rest, form=Form.SCALED, two_ways=False, factor=factor
    )
    lessened = np.ones(len(figures))
    lessened[near[fits]] = np.select([is_slang, is_doubtful & ~is_glued], [1.0, 0.5], 0.0)[fits]
    figures = pl.concat([figures.with_columns(pl.col("weight") * lessened), _with_smaller_scale(scaled)])
    return figures.filter(pl.col("weight") > 0, ~pl.col("start").is_in(inside(scale_end[fits], end[fits]).tolist()))


def find_leading_scales(tokens: Tokens, free: Flags) -> pl.DataFrame:
    """Swahili's "laki 3", with the columns of `find_figures`."""
    found = tokens.find({word: _SHORT_SCALES[word] for word in phrases("numbers.scales_first") & _SHORT_SCALES.keys()})
    at = found.end
    fits = tokens.is_digits(at, 1, 3) & free[at] & tokens.gap(at, " ?") & ~tokens.chained(at + 1)
    fits &= ~tokens.is_digits(at - 2)
    value = found.meaning() * 1.0 * tokens.number(at)
    return spans(fits, found.start, at + 1, 1, False, value=value, form=Form.SCALED, two_ways=False)


def with_unmarked_cents(tokens: Tokens, numbers: pl.DataFrame) -> pl.DataFrame:
    """Add "12 50" as 12.50, and "twelve fifty" as 12.50 and 1250."""
    start, end, weight, value, form = (numbers[name].to_numpy() for name in ("start", "end", "weight", "value", "form"))
    is_figure, is_spelled = (form == Form.BARE) & (value < 1000), (form == Form.SPELLED) & (value < 100)
    may_be_cents = np.flatnonzero((is_figure & (tokens.size[start] == 2)) | (is_spelled & (weight >= 0.5)))
    second = per_token(tokens, start[may_be_cents], may_be_cents)[end]
    first = np.flatnonzero((second >= 0) & (is_figure | is_spelled) & (form == form[second]))
    second = second[first]
    start, end, between, is_spelled = start[first], end[second], end[first], is_spelled[first]
    fits = tokens.gap(between, " ") & ~tokens.is_digits(start - 1) & ~tokens.is_digits(end)
    fits &= ~tokens.joined[start] & ~tokens.joined[end] & (value[first] % 1 == 0)
    whole, cents, form = value[first], value[second], np.where(is_spelled, Form.SPELLED, Form.FRACTION)
    readings = [
        spans(fits, start, end, np.where(is_spelled, 0.7, 0.4), False, value=whole + cents / 100, form=form),
        spans(fits & is_spelled, start, end, 0.6, False, value=whole * 100 + cents, form=form),
    ]
    return pl.concat([numbers, pl.concat(readings).with_columns(two_ways=False)])


@cache
def _number_languages() -> list[str]:
    """CLDR's languages, then those whose own file spells their numbers."""
    own = (language for language in languages() if lexicon_by_key("numbers.parts", float, language))
    return list(dict.fromkeys([*cldr("number_pieces"), *own]))


@cache
def _pieces(language: str) -> dict[str, float]:
    """A language's pieces without their spaces, since "vingt-et-un" and "einundzwanzig" are the same idea."""
    links = dict.fromkeys(phrases("numbers.links", language=language), 0.0)
    pieces = links | lexicon_by_key("numbers.parts", float, language) | cldr("number_pieces").get(language, {})
    return {piece.replace(" ", ""): value for piece, value in pieces.items()}


@cache
def _vocabulary() -> tuple[dict[str, int], dict[str, int]]:
    """The languages, as bits, that use each word within a number, and those that have each piece."""
    words: dict[str, int] = {}
    pieces: dict[str, int] = {}
    for bit, language in enumerate(_number_languages()):
        spellings = [*cldr("number_pieces").get(language, {}), *lexicon_by_key("numbers.parts", float, language)]
        for word in set(" ".join(spellings).split()):
            words[word] = words.get(word, 0) | 1 << bit
        for piece in _pieces(language):
            pieces[piece] = pieces.get(piece, 0) | 1 << bit
    return words, pieces


def _compound_languages(word: str) -> int:
    """The languages in which the word is wholly made of pieces."""
    pieces = _vocabulary()[1]
    reached = [-1] + [0] * len(word)
    for start in range(len(word)):
        if reached[start]:
            for end in range(start + 1, len(word) + 1):
                reached[end] |= reached[start] & pieces.get(word[start:end], 0)
    return reached[-1]


@lru_cache(maxsize=50_000)
def _languages(word: str) -> int:
    """The languages in which the word is a number or part of one."""
    whole, pieces = _vocabulary()
    is_worth_splitting = 5 < len(word) <= _LONGEST_WORD and word[-3:] in _endings()
    return whole.get(word, 0) | pieces.get(word, 0) | (_compound_languages(word) if is_worth_splitting else 0)


@cache
def _endings() -> frozenset[str]:
    """The last three letters that a compound may have."""
    pieces = _vocabulary()[1]
    last_letters = {piece[-1] for piece in pieces}
    short = {letter + piece for piece in pieces if len(piece) == 2 for letter in last_letters}
    return frozenset(short | {piece[-3:] for piece in pieces})


def _split(text: str, pieces: dict[str, float]) -> list[float] | None:
    """The values of the pieces that make up the text, longest first."""
    tails: dict[int, list[float]] = {len(text): []}
    for start in reversed(range(len(text))):
        for end in sorted(tails, reverse=True):
            if text[start:end] in pieces:
                tails[start] = [pieces[text[start:end]], *tails[end]]
                break
    return tails.get(0)


def _scales_last(values: list[float]) -> list[float]:
    """Swahili's "thousand two hundred five" in the order of "two thousand five hundred"."""
    ordered: list[float] = []
    scale: float = 0
    for value in filter(None, values):
        # A scale counts one number, which may be tens and units.
        if scale and (value >= 100 or value < 1 or (ordered[-1:] and ordered[-1] < 100 and ordered[-1] % 10)):
            ordered, scale = [*ordered, scale], 0
        if value >= 100:
            scale = value
        else:
            ordered.append(value)
    return [*ordered, scale] if scale else ordered


def _clipped(values: list[float], language: str) -> float | None:
    """The number if its last scale is left unsaid: 三百五 is 350, and "dos millones seiscientos" 2,600,000."""
    if len(values) < 2 or values[-2] < 100 or not (whole := _total(values[:-1])):
        return None
    written, last = f"{values[-2]:.0f}", values[-1]
    scale = 10 ** (len(written) - len(written.rstrip("0")))
    if scale == 1_000_000 and 100 < last < 1000:
        return whole + last * 1000
    clipping = {_pieces(language).get(word) for word in phrases("numbers.clipped_after", language=language)}
    return whole + last * scale / 10 if scale in clipping and 1 <= last < 10 else None


def _total(values: list[float]) -> float | None:
    """Add up pieces: a hundred or more multiplies the smaller parts before it."""
    parts: list[float] = []
    counted = list(filter(None, values))
    if len(counted) > 1 and counted[-1] == 0.5 and counted[-2] >= 100:
        counted[-1] = 10 ** (len(f"{counted[-2]:.0f}") - 1) / 2  # "a million and a half"
    for value in counted:
        if value >= 100 and re.fullmatch("10+", f"{value:.0f}"):
            smaller = 0.0
            while parts and parts[-1] < value:
                smaller += parts.pop()
            value *= smaller or 1
        # What follows must fit in the zeros of what came before: "twenty five", but not "five twenty".
        if value == 0.5 and parts == [1] and 0 not in values:
            parts.pop()  # "eine halbe Million"
        if parts and value >= 1 and parts[-1] % 10 ** len(f"{value:.0f}"):
            return None
        parts.append(value)
    return sum(parts) if parts and values[-1] and sum(parts) < 10**13 else None


def _values(words: list[str], language: str) -> list[float]:
    """What the words mean as one number, the likeliest first."""
    values = _split("".join(words), _pieces(language))
    if not values or not (values[0] or words[0] in phrases("numbers.article")):
        return []
    if words[0] in phrases("numbers.scales_first", language=language) and values[-1]:
        values = _scales_last(values)
    readings = [value for value in (_clipped(values, language), _total(values)) if value]
    if len(readings) == 2 and readings[0] < 200:
        # Just above a hundred the full form is the commoner, and only Japanese, which does not clip, says 百八.
        return readings[1:] if _pieces(language).get(words[0]) == 100 else readings[::-1]
    return readings


def _read_run(words: list[str], masks: list[int]) -> Iterator[tuple[int, int, float, float]]:
    """The longest numbers in a run of number words, each as its start, end, value and share of the weight."""
    start = 0
    while start < len(words):
        shared = np.bitwise_and.accumulate(masks[start:]).tolist()
        readings = (
            (size, _values(words[start : start + size], language))
            for size in range(len(shared), 0, -1)
            for bit, language in enumerate(_number_languages() if shared[size - 1] else [])
            if shared[size - 1] >> bit & 1
        )
        size, values = next((reading for reading in readings if reading[1]), (1, []))
        for value, share in zip(values, (1.0, 0.6), strict=False):
            yield start, start + size, value, share
        start += size


def find_spelled(tokens: Tokens, free: Flags) -> pl.DataFrame:
    """Every number in words among the free tokens, with the columns of `find_figures`.

    A short one has a low weight, and one of two letters is dropped: "to" is Danish for 2 and "on" Turkish for 10.
    """
    words = list(tokens.keys)
    masks = np.array([_languages(word) for word in words], dtype=np.int64)
    at = np.flatnonzero((masks != 0)[tokens.key] & free)
    continues = (
        np.isin(at - 1, at) & tokens.gap(at, "[ '-]?|, ") & (masks[tokens.key[at]] & masks[tokens.key[at - 1]] != 0)
    )
    runs = pl.DataFrame({"at": at, "run": np.cumsum(~continues), "word": tokens.key[at]})
    runs = runs.group_by("run").agg(pl.col("at").first(), pl.col("word").head(_LONGEST_RUN))
    runs = runs.with_columns(spelling=pl.col("word").list.eval(pl.element().cast(pl.String)).list.join(" "))
    numbers = pl.DataFrame(
        [
            (spelling, *number, len("".join(words[word] for word in run[number[0] : number[1]])))
            for spelling, run in runs.unique("spelling").select("spelling", "word").iter_rows()
            for number in _read_run([words[word] for word in run], masks[run].tolist())
        ],
        schema={"spelling": str, "first": int, "last": int, "value": float, "share": float, "letters": int},
        orient="row",
    )
    found = runs.join(numbers, on="spelling").sort("at", "first", -pl.col("share"))
    start, end = (found["at"] + found["first"]).to_numpy(), (found["at"] + found["last"]).to_numpy()
    value = found["value"].to_numpy()
    letters = found["letters"].to_numpy() * np.where(tokens.kind[start] == IDEOGRAPH, 3, 1)
    weight = np.where((letters >= 7) & (value > 20), 1.0, np.where((letters >= 5) & (value >= 20), 0.5, 0.2))
    weight = np.where(tokens.is_word(end - 1, phrases("amounts.sum_words")), np.maximum(weight, 0.6), weight)
    weight = weight * found["share"].to_numpy()
    is_word = (letters > 2) & ~tokens.joined[start] & ~tokens.joined[end]
    return spans(is_word, start, end, weight, False, value=value, form=Form.SPELLED, two_ways=False)
