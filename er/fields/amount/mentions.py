"""Find the sums of money in notes: every number, with its currency, its sign and how much it looks like money."""

import numpy as np
import polars as pl

from er.fields.amount.figures import Form, find_figures
from er.fields.amount.spelled import find_spelled
from er.fields.amount.units import Units
from er.fields.code.masks import is_masked
from er.fields.cues import FEE, LABELS, TOTAL, Cues
from er.fields.currency import has_three_decimals
from er.fields.lexicon.typed import listed
from er.fields.spans import spans, with_rows
from er.fields.tokens import DIGITS, LETTERS, SIGN, Flags, Floats, Ints, Tokens

# How much each form looks like money when no currency stands beside it.
_BY_FORM = np.array([0.0, 0.5, 0.65, 0.8, 0.55, 0.65, 0.6, 0.6])
# The same for whole numbers, by their count of digits.
_BY_DIGITS = np.array([0.0, 0.2, 0.3, 0.4, 0.35, 0.2, 0.12, 0.04, 0.02, 0.01, 0.0, 0.0, 0.0])
_WITH_CURRENCY = 0.95
_CENTS = listed("cent, cents, ct, centimes, céntimos, centavos, centesimi, pence, p, paise, groszy, gr, öre, копеек")
_AND = listed("and, und, et, con, y, e, en, i, och, og")
_OF = listed("de, di, d, of")


def _attach_units(tokens: Tokens, units: Units, start: Ints, end: Ints, form: Ints) -> tuple[Ints, Floats, Flags]:
    """Each number's currency word, the trust in it, and whether it stands before the number."""
    before = np.where(tokens.gap(start, r"(?:[.:)]|/\.?)? {0,2}[-+]?|[-+] "), units.ending_at[start], -1)
    # "dos millones de pesos"
    after_at = end + ((form >= Form.SCALED) & tokens.is_word(end, _OF))
    after = np.where(tokens.gap(after_at, r"(?:[.,:/]--?|\.)? {0,2}"), units.starting_at[after_at], -1)
    trust_before, trust_after = units.trust_before[before], units.trust_after[after]

    # A currency between two numbers belongs to the one it touches, else to the one with cents, else to either.
    left, right = units.start[before], units.end[after]
    has_left_rival = (tokens.kind[left - 1] == DIGITS) & tokens.gap(left, " ?") & (before >= 0)
    has_right_rival = (tokens.kind[right] == DIGITS) & tokens.gap(right, " ?") & (units.trust_before[after] > 0)
    is_plain = form == Form.BARE
    left_wins = tokens.gap(left, "") | tokens.chained(left - 1, "[.,]")
    right_wins = tokens.gap(right, "") | tokens.chained(right + 1, "[.,]")
    contested_before = has_left_rival & is_plain & ~(tokens.gap(start, "") & ~tokens.gap(left, ""))
    contested_after = has_right_rival & is_plain & ~tokens.gap(end, "")
    trust_before = trust_before * np.where(contested_before, np.where(left_wins, 0, 0.55), 1)
    trust_after = trust_after * np.where(contested_after, np.where(right_wins, 0, 0.65), 1)
    # "$20 CAD" is Canadian; in "$20 €18" the euro sign is the next number's.
    is_before = (trust_before > trust_after) | (
        (trust_before > 0) & (has_right_rival | (tokens.kind[after_at] == SIGN))
    )
    trust = np.where(is_before, trust_before, trust_after)
    return np.where(trust > 0, np.where(is_before, before, after), -1), trust, is_before & (trust > 0)


def _signs(tokens: Tokens, first: Ints, start: Ints, end: Ints, form: Ints) -> Ints:
    """A sign touches the number or its currency on one side only, unlike a dash between two things."""
    signs = np.zeros(len(start), dtype=np.int8)
    opens_text = (tokens.kind[first - 1] == 0) | (tokens.kind[first - 1] > LETTERS)
    for sign, mark in ((-1, "-"), (1, r"\+")):
        is_signed = tokens.gap(first, rf".*[\s(:=]{mark}") | (opens_text & tokens.gap(first, mark))
        signs[is_signed | ((first < start) & tokens.gap(start, f".*{mark}"))] = sign
    is_trailing = tokens.gap(end, r"-[\s,;)].*") | (tokens.gap(end, "-") & (tokens.kind[end] == 0))
    signs[is_trailing & (form == Form.CENTS)] = -1
    return signs


def _with_cents(tokens: Tokens, amounts: pl.DataFrame) -> pl.DataFrame:
    """Readings of "12€50" and "twelve dollars and fifty cents" as one amount, ahead of their parts."""
    whole = amounts.filter(pl.col("unit_after"), pl.col("value") % 1 == 0)
    end = whole["end"].to_numpy()
    whole = whole.with_columns(next=pl.Series(end + tokens.is_word(end, _AND))).filter(tokens.gap(end, " ?"))
    small = amounts.filter(pl.col("value") < 100, pl.col("value") % 1 == 0, ~pl.col("unit_after"))
    both = whole.join(small.select(next="figure", cents="value", last="end"), on="next", maintain_order="left")
    at, last = both["next"].to_numpy(), both["last"].to_numpy()
    is_named = tokens.is_word(last, _CENTS)
    is_two_digits = tokens.is_digits(at, 2, 2) & (at == both["end"].to_numpy()) & (last == at + 1)
    is_certain = pl.Series(is_named | (is_two_digits & tokens.gap(at, "")))
    both = both.with_columns(
        value=pl.col("value") + pl.col("cents") / 100,
        end=pl.col("last") + pl.Series(is_named),
        weight=pl.when(is_certain).then(1.0).otherwise(0.4),
        sure=is_certain,
    ).filter(is_certain | pl.Series(is_two_digits))
    parts = pl.concat([both.filter("sure")["figure"], both.filter("sure")["next"]])
    return pl.concat([amounts.filter(~pl.col("figure").is_in(parts.implode())), both.select(amounts.columns)])


def _with_stray_currency(tokens: Tokens, units: Units, amounts: pl.DataFrame) -> pl.DataFrame:
    """Give a note's only currency to its amounts when it stands beside none: "Amount (EUR): 45"."""
    is_clear = units.trust_before == 1
    named = pl.DataFrame({"row": tokens.row[units.start[is_clear]], "stray": units.entry[is_clear]}).unique()
    named = named.filter(pl.col("row").is_unique())
    amounts = with_rows(tokens, amounts)
    named = named.join(amounts.filter(pl.col("entry") >= 0), on="row", how="anti")
    amounts = amounts.join(named, on="row", how="left", maintain_order="left")
    codes = pl.Series([*units.codes, None], dtype=pl.String)
    return amounts.with_columns(
        is_priced=pl.col("entry") >= 0, currency=codes.gather(amounts["stray"].fill_null(amounts["entry"]))
    )


def find_amounts(tokens: Tokens, units: Units, cues: Cues, free: Flags, doubted: Flags) -> pl.DataFrame:
    """Readings with `value`, `currency`, `sign` and `cue`. `doubted` tokens may also be read as something else."""
    numbers = pl.concat([find_figures(tokens, free), find_spelled(tokens, free)])
    start, end, share, value, form = (numbers[name].to_numpy() for name in ("start", "end", "weight", "value", "form"))
    unit, trust, is_before = _attach_units(tokens, units, start, end, form)
    is_bare, is_spelled = form == Form.BARE, form == Form.SPELLED
    # "EUR to Bob" holds no number, nor does "five million" when it is the end of "5 million".
    trust = trust * ~(is_spelled & (share < 0.5) & (is_before | (tokens.kind[units.end[unit]] == DIGITS)))
    is_scale = is_spelled & (tokens.kind[start - 1] == DIGITS) & tokens.gap(start, " ?") & (end - start == 1)
    unit = np.where(trust > 0, unit, -1)
    first = np.where(is_before & (trust > 0), units.start[unit], start)
    last = np.where(~is_before & (trust > 0), units.end[unit], end)

    digits = np.minimum(tokens.size[start], 12)
    is_padded = (tokens.kind[start] == DIGITS) & (digits > 1) & (tokens.number(start) < 10.0 ** (digits - 1))
    look = np.where(is_bare, _BY_DIGITS[digits], _BY_FORM[form])
    look *= np.where(is_bare & (value >= 1990) & (value < 2040) & (value != 2000), 0.5, 1)
    look *= np.where(is_bare & (digits > 4) & (value % 100 == 0), 2, 1)
    cue = cues.before(first, reach=2)
    label = cues.before(first)
    is_labelled = np.isin(label, LABELS) | tokens.gap(first, ".*[#°] ?")
    look *= np.where(is_labelled & (form <= Form.SPACED), 0.15, 1)
    look = np.where((label == TOTAL) | (label == FEE), np.maximum(look, 0.7), look)
    look *= np.where(doubted[start], np.where(form == Form.CENTS, 0.9, 0.35), 1)
    look *= np.where(is_padded, np.where(is_bare, 0.0, 0.3), 1)
    # Part of a code, such as INV-47 or a322dfb3, unless its form or its currency says otherwise.
    is_glued = tokens.joined[first] | tokens.joined[last]
    is_tied = tokens.gap(first, "[-/_]") & tokens.is_alphanumeric[first - 1]
    is_tied |= tokens.gap(last, "[-/_]") & (tokens.kind[last] == DIGITS)
    is_buried = (tokens.joined[first] & tokens.joined[first - 1]) | (tokens.joined[last] & tokens.joined[last + 1])
    is_buried |= tokens.joined[first] & tokens.joined[last]
    is_cents = form == Form.CENTS
    look *= np.where(is_glued, np.where(is_cents, 0.7, 0.1), np.where(is_tied & ~is_cents, 0.15, 1))
    trust = trust * np.where((is_glued | is_tied) & (trust < 1), 0.3, 1) * np.where(is_padded & is_bare, 0.3, 1)
    weight = (look + (_WITH_CURRENCY - look) * trust) * np.where(
        is_spelled & (trust > 0), np.maximum(share, 0.7), share
    )

    keep = (weight >= 0.01) & (value > 0) & ~is_scale & ~(is_buried & ~is_cents) & ~tokens.gap(end, " ?%.*")
    keep &= ~(is_masked(tokens, start) & is_bare & (trust < 0.8))
    # A lone short number word stays only to be read as cents.
    weight = np.where(is_spelled & (share < 0.5) & (trust == 0), 0, weight)
    is_sure = (trust >= 0.8) | is_cents | ((form == Form.GROUPED) & (end - start == 2)) | (is_spelled & (share == 1))
    is_sure |= (form == Form.SCALED) & tokens.chained(start + 1)
    amounts = spans(
        keep,
        first,
        last,
        weight,
        is_sure & (weight >= 0.5),
        figure=start,
        value=value,
        entry=units.entry[unit],
        unit_after=last > end,
        sign=_signs(tokens, first, start, end, form),
        cue=cue,
        cue_after=cues.after(last),
        thousandths=form == Form.THOUSANDTHS,
        two_ways=numbers["two_ways"].to_numpy(),
    )
    amounts = _with_cents(tokens, amounts).filter(pl.col("weight") > 0)
    amounts = _with_stray_currency(tokens, units, amounts)
    is_less_likely = pl.col("two_ways") & (pl.col("thousandths") != has_three_decimals(pl.col("currency")))
    return amounts.select(
        "start",
        "end",
        "row",
        "sure",
        "is_priced",
        pl.col("value").round(8),
        "currency",
        pl.col("sign").cast(pl.Int8),
        "cue",
        "cue_after",
        weight=pl.col("weight") * pl.when(is_less_likely).then(0.12).otherwise(1),
    )
