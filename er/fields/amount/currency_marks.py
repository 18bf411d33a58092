"""Which words and signs in a note name a currency, how far to trust each, and which number each belongs to."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from er.fields.amount.numbers import Form
from er.fields.currency import currency_words
from er.fields.locales import cldr, phrases
from er.fields.spans import per_token, with_rows
from er.fields.tokens import DIGITS, LETTERS, SIGN, Flags, Floats, Ints, Tokens

_ALSO_WORDS = phrases("currencies.also_words")
_MOSTLY_WORDS = phrases("currencies.mostly_words")
_NOT_CURRENCIES = phrases("currencies.not_currencies")
_ADDRESS_ENDINGS = phrases("currencies.address_endings")
_LETTER_SIGNS = phrases("currencies.letter_signs")
_WRITTEN_FIRST = phrases("currencies.written_first")

_LONGEST_PRICE = 7


@dataclass(frozen=True)
class CurrencyMarks:
    """The currency words of all notes. Index -1 of each array stands for "none"."""

    start: Ints
    end: Ints
    entry: Ints
    codes: list[str]
    trust_before: Floats
    trust_after: Floats
    starting_at: Ints
    ending_at: Ints


def _trust(phrase: str) -> tuple[float, float, bool]:
    """Trust before and after a number, and whether it holds only in capitals."""
    if phrase in _NOT_CURRENCIES:
        return 0, 0, False
    if phrase.upper() in cldr("currency_decimals"):
        is_major = phrase.upper() in cldr("major_currencies")
        trust = 1.0 if is_major and phrase not in _ALSO_WORDS else 0.8 if is_major else 0.7
        return trust, trust, trust < 1 and (not is_major or phrase not in phrases("currencies.lower_case_codes"))
    is_sign = phrase in cldr("currency_signs")
    if phrase == "d":
        return 0, 1.0, False
    if is_sign and phrase.isascii() and "$" not in phrase and phrase not in _LETTER_SIGNS:
        return 0, 0, False
    if phrase in ("r", "s"):
        return 0.5, 0, True
    after = 1.0 if phrase not in _ALSO_WORDS else 0.85 if phrase in _LETTER_SIGNS else 0.7
    is_name = phrase.isascii() and "$" not in phrase and phrase not in _LETTER_SIGNS
    is_name |= not is_sign and phrase in cldr("currency_names")
    return 0 if is_name and phrase not in _WRITTEN_FIRST else after, after, False


def _is_one_sign(tokens: Tokens, phrase: str, at: Ints) -> Flags:
    """Whether letters beside a sign belong to it, as in "A$40" and "US $40", but not in "a $40" or "paid us $40"."""
    words = phrase.split()
    if len(words) < 2 or not (signs := [place for place, word in enumerate(words) if not word.isalpha()]):
        return np.ones(len(at), bool)
    letters = at + (signs[0] == 0)
    may_stand_apart = len(max(words, key=len)) > 1 and phrase not in _ADDRESS_ENDINGS
    return tokens.gap(at + 1, "") | (may_stand_apart & tokens.is_upper(letters))


def find_currency_marks(tokens: Tokens) -> CurrencyMarks:
    found = tokens.find(currency_words() | dict.fromkeys(_NOT_CURRENCIES, ""), partial(_is_one_sign, tokens))
    start, end = found.start, found.end
    before, after, needs_capitals = np.array([_trust(phrase) for phrase in found.keys] or [(0, 0, False)])[
        found.entry
    ].T
    is_shouted = tokens.is_upper(start)
    fits = (needs_capitals == 0) | is_shouted
    # Where every word is in capitals, ALL and TOP are only words.
    fits &= tokens.mixed_case[tokens.row[start]] | ~tokens.is_word(start, _MOSTLY_WORDS)
    # Keys drop accents, so the đ of the dong has to be told from a plain d.
    fits &= ~tokens.is_word(start, {"d"}) | tokens.spellings.gather(tokens.piece[start]).is_in(["đ", "Đ"]).to_numpy()
    # "500 Frank Miller" and "500 RON SMITH" name people.
    is_doubtful = tokens.is_word(start, _ALSO_WORDS) & (end - start == 1) & ~tokens.joined[start]
    is_titled = tokens.is_capital(start) & ~is_shouted & (tokens.size[start] > 2)
    starts_name = tokens.continues_name(end) & ~tokens.mixed_case[tokens.row[start]] & (tokens.size[end] > 3)
    after = after * (fits & ~(is_doubtful & (is_titled | starts_name)))
    # R is the rand only in "R500" or "R 500.00", and S the sol only in "S/ 500".
    is_rand = (tokens.joined[end] & (tokens.size[end] <= 4)) | (tokens.gap(end, " ") & tokens.chained(end + 1))
    fits &= ~tokens.is_word(start, {"r"}) | is_rand | (end - start > 1)
    fits &= ~tokens.is_word(start, {"s"}) | tokens.gap(end, r"/\.? ?") | (end - start > 1)
    before = before * (fits & ~(is_doubtful & is_titled))
    # Letters in the middle of a code, such as the "eur" of "7eur42b", are no currency.
    is_letters = (tokens.kind[start] != SIGN) & (tokens.kind[end - 1] != SIGN)
    before = before * ~(is_letters & tokens.joined[start])
    after = after * ~(is_letters & tokens.joined[end] & (tokens.kind[end] == DIGITS) & (tokens.size[end] != 2))
    keep = np.flatnonzero((before > 0) | (after > 0))
    return CurrencyMarks(
        start=np.append(start[keep], 0),
        end=np.append(end[keep], 0),
        entry=np.append(found.entry[keep], -1),
        codes=found.meanings,
        trust_before=np.append(before[keep], 0),
        trust_after=np.append(after[keep], 0),
        starting_at=per_token(tokens, start[keep], np.arange(len(keep))),
        ending_at=per_token(tokens, end[keep], np.arange(len(keep))),
    )


def attach_marks(
    tokens: Tokens, marks: CurrencyMarks, free: Flags, start: Ints, end: Ints, form: Ints
) -> tuple[Ints, Floats, Flags]:
    """Each number's currency word, the trust in it, and whether it stands before the number."""
    before = np.where(tokens.gap(start, r"(?:[.:)]|/\.?)? {0,2}[-+]?\.?|[-+] "), marks.ending_at[start], -1)
    # "dos millones de pesos"
    after_at = end + ((form >= Form.SCALED) & tokens.is_word(end, phrases("amounts.before_currency")))
    after = np.where(tokens.gap(after_at, r"(?:[.,:/]--?|\.)? {0,2}"), marks.starting_at[after_at], -1)
    trust_before, trust_after = marks.trust_before[before], marks.trust_after[after]

    # A currency between two numbers belongs to the one it touches, else to the one with cents, else to either.
    left, right = marks.start[before], marks.end[after]
    has_left_rival = tokens.is_digits(left - 1, 1, _LONGEST_PRICE) & free[left - 1] & tokens.gap(left, " ?")
    has_right_rival = tokens.is_digits(right, 1, _LONGEST_PRICE) & free[right] & tokens.gap(right, " ?")
    # A rival with a currency of its own on its other side wants no second one: "20 USD 18 EUR".
    has_left_rival &= (before >= 0) & (marks.ending_at[left - 1] < 0)
    has_right_rival &= (marks.trust_before[after] > 0) & (marks.starting_at[right + 1] < 0)
    left_wins = tokens.gap(left, "") | tokens.chained(left - 1, "[.,]")
    right_wins = tokens.gap(right, "") | tokens.chained(right + 1, "[.,]")
    contested_before = has_left_rival & (form == Form.BARE) & ~(tokens.gap(start, "") & ~tokens.gap(left, ""))
    contested_after = has_right_rival & (form == Form.BARE) & ~tokens.gap(end, "")
    trust_before = trust_before * np.where(contested_before, np.where(left_wins, 0, 0.55), 1)
    trust_after = trust_after * np.where(contested_after, np.where(right_wins, 0, 0.65), 1)

    # "$20 CAD" is Canadian, but in "$20 €18" and "USD 20 EUR 18" the second currency is the next number's.
    refines = (tokens.kind[start - 1] == SIGN) & (tokens.kind[after_at] != SIGN) & ~has_right_rival
    is_shared = (tokens.kind[left - 1] == DIGITS) & (marks.ending_at[left - 1] < 0)
    is_before = (trust_before > trust_after) | ((trust_before == trust_after) & ~refines & ~is_shared)
    trust = np.where(is_before, trust_before, trust_after)
    return np.where(trust > 0, np.where(is_before, before, after), -1), trust, is_before & (trust > 0)


def with_currencies(tokens: Tokens, marks: CurrencyMarks, amounts: pl.DataFrame) -> pl.DataFrame:
    """Add `currency`. A note's only currency goes to all its amounts if it stands beside none: "45, in EUR"."""
    # Two letters on their own are more often someone's initials than a currency.
    is_clear = (marks.trust_before == 1) & ((tokens.kind[marks.start] != LETTERS) | (tokens.size[marks.start] > 2))
    named = pl.DataFrame({"row": tokens.row[marks.start[is_clear]], "stray": marks.entry[is_clear]}).unique()
    named = named.filter(pl.col("row").is_unique())
    amounts = with_rows(tokens, amounts)
    named = named.join(amounts.filter(pl.col("entry") >= 0), on="row", how="anti")
    amounts = amounts.join(named, on="row", how="left", maintain_order="left")
    codes = pl.Series([*marks.codes, None], dtype=pl.String)
    return amounts.with_columns(
        is_priced=pl.col("entry") >= 0, currency=codes.gather(amounts["stray"].fill_null(amounts["entry"]))
    )
