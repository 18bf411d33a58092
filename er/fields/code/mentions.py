"""Find the identifiers in notes: IBANs, e-mail addresses, and whatever has a digit and is nothing else."""

import numpy as np
import polars as pl

from er.arrays import scatter
from er.fields.code.cells import EMAIL, read_codes
from er.fields.code.checks import has_iban_checksum
from er.fields.code.instalments import INSTALMENT, find_instalments, instalment_codes
from er.fields.cues import ACCOUNT, FEE, LABELS, PHONE, REFERENCE, TAIL, TOTAL, Cues
from er.fields.locales import phrases
from er.fields.spans import claimed, covered, inside, spans
from er.fields.tokens import DIGITS, LETTERS, Flags, Ints, Tokens

CROSSES = frozenset("x" * count for count in range(2, 31))

_SHORTEST_IBAN, _LONGEST_IBAN = 14, 34
# The length of each country's IBANs, as registered under ISO 13616.
_IBAN_COUNTRIES = {
    15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK", 21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL", 24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST", 26: "IS TR", 27: "BI DJ FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA", 30: "JO KW MU YE", 31: "MT SC", 32: "LC", 33: "RU",
}  # fmt: skip
_IBAN_LENGTHS = {country: length for length, countries in _IBAN_COUNTRIES.items() for country in countries.split()}

# How much a plain number looks like an identifier, by its count of digits.
_BY_DIGITS = np.array([0.0, 0.0, 0.15, 0.25, 0.45, 0.7, 0.85, 0.95])
_ROLES = {ACCOUNT: "account", TAIL: "account", REFERENCE: "reference", PHONE: "contact"}
_LONGEST_CODE = 80
_EVERY = slice(None)


def is_masked(tokens: Tokens, at: Ints) -> Flags:
    """Whether each run of digits follows a mask, as in ****9207, xx9207, x9207 or ...9207."""
    after_stars = tokens.gap(at, r".*(?:[*•●#]{2}[ \-]?|[*•●]|\.\.\.|(?:^|\s)\.\.\.? ?)")
    after_crosses = tokens.is_word(at - 1, CROSSES) & tokens.gap(at, r"[ \-]?")
    after_cross = tokens.is_word(at - 1, {"x"}) & tokens.joined[at] & ~tokens.joined[at - 1] & (tokens.size[at] == 4)
    return np.asarray(tokens.is_digits(at, 2) & (after_stars | after_crosses | after_cross))


def _group(tokens: Tokens, at: Ints) -> tuple[Ints, Ints, Flags]:
    """Where each unbroken run of letters and digits ends, its length, and whether it has a digit."""
    end, size, has_digit = at + 1, tokens.size[at].astype(np.int64), tokens.kind[at] == DIGITS
    going = np.arange(len(at))
    for _ in range(_LONGEST_IBAN):
        going = going[tokens.joined[end[going]]]
        if not len(going):
            break
        size[going] += tokens.size[end[going]]
        has_digit[going] = True
        end[going] += 1
    return end, size, has_digit


def _iban_end(tokens: Tokens, start: Ints) -> Ints:
    """Where an IBAN of its country's length and with a right checksum ends, however it is grouped; else 0."""
    countries = tokens.text(start, start + 1).str.to_uppercase()
    missing = countries.replace_strict(_IBAN_LENGTHS, default=0, return_dtype=pl.Int64).to_numpy().copy()
    end, going = start.copy(), np.flatnonzero(missing)
    while len(going):
        end[going], size, _ = _group(tokens, end[going])
        missing[going] -= size
        going = going[(missing[going] > 0) & tokens.gap(end[going], " {1,2}|-") & tokens.is_alphanumeric[end[going]]]
    whole = np.flatnonzero((missing == 0) & (end > start))
    whole = whole[has_iban_checksum(tokens.text(start[whole], end[whole]))]
    return scatter(whole, end[whole], len(start), 0)


def find_ibans(tokens: Tokens) -> pl.DataFrame:
    """Sure readings for everything shaped like an IBAN. The checksum only settles where a spaced one ends."""
    start = tokens.digits[tokens.joined[tokens.digits]] - 1
    start = start[(tokens.size[start] == 2) & ~tokens.joined[start] & (tokens.size[start + 1] >= 2)]
    end, size, _ = _group(tokens, start)
    previous_end, broken = end.copy(), np.flatnonzero(size < _SHORTEST_IBAN)
    going = np.flatnonzero(size == 4)
    for step in range(8):
        at = end[going]
        group_end, group_size, has_digit = _group(tokens, at)
        # The bank's four letters come first, as in NL91 ABNA.
        is_bank = (step == 0) & (tokens.kind[at] == LETTERS) & (group_size == 4)
        fits = tokens.gap(at, " ") & (has_digit | is_bank) & (group_size <= 4) & ~tokens.chained(group_end, "[-.,:/]")
        going, group_end, group_size = going[fits], group_end[fits], group_size[fits]
        previous_end[going] = end[going]
        end[going] = group_end
        size[going] += group_size
        if not len(going := going[group_size == 4]):
            break
    fits = (size >= _SHORTEST_IBAN) & (size <= _LONGEST_IBAN)
    # The last group may be a number that merely follows: "BE68 5390 0754 7034 500 EUR".
    spaced = np.flatnonzero(fits & (previous_end < end) & (size > 16))
    is_right, is_right_if_cut = (
        has_iban_checksum(tokens.text(start[spaced], at[spaced])) for at in (end, previous_end)
    )
    cut = spaced[is_right_if_cut & ~is_right]
    end[cut] = previous_end[cut]
    whole_end = _iban_end(tokens, start[broken])
    goes_on = whole_end > end[broken]
    end[broken[goes_on]], fits[broken[goes_on]] = whole_end[goes_on], True
    # A group such as "RT01" looks like the start of another IBAN.
    fits[1:] &= start[1:] >= np.maximum.accumulate(end * fits)[:-1]
    return spans(fits, start, end, 1.0, True, masked=False, label=ACCOUNT)


def _runs(member: Flags, continues: Flags) -> tuple[Ints, Ints]:
    """The start and end of each run of members, where `continues` ties a token to the one before it."""
    tied = member & np.roll(member, 1) & continues
    return np.flatnonzero(member & ~tied), np.flatnonzero(member & ~np.roll(tied, -1)) + 1


def _sum_between(values: Ints | Flags, start: Ints, end: Ints) -> Ints:
    running = np.zeros(len(values) + 1, np.int32)
    running[1:] = values
    np.cumsum(running, out=running)
    return running[end] - running[start]


def find_emails(tokens: Tokens) -> pl.DataFrame:
    at_sign = tokens.gap(_EVERY, "@")
    start: Ints = np.zeros(0, dtype=np.int64)
    end = start
    if at_sign.any():
        start, end = _runs(tokens.is_alphanumeric, tokens.gap(_EVERY, r"[.+_\-@]?"))
        has_sign = _sum_between(at_sign, start + 1, end) == 1
        start, end = start[has_sign], end[has_sign]
    return spans(
        tokens.text(start, end).str.contains(f"^{EMAIL}$").to_numpy(), start, end, 1.0, True, masked=False, label=PHONE
    )


def _unspaced(tokens: Tokens, free: Flags) -> tuple[Ints, Ints, Flags]:
    """Runs of letters and digits tied by nothing or by one mark, and which of them are also read in parts."""
    is_digits = tokens.kind == DIGITS
    is_word = (tokens.kind == LETTERS) & ~tokens.joined & ~np.roll(tokens.joined, -1)
    is_long_word = is_word & (tokens.size > 4)
    by_slash = tokens.gap(_EVERY, "/") & ~is_long_word & ~np.roll(is_long_word, 1)
    by_hyphen = tokens.gap(_EVERY, "[-_]") & ~is_long_word
    by_dot = tokens.gap(_EVERY, r"\.") & is_digits & np.roll(is_digits, 1)
    member = tokens.is_alphanumeric & free
    member[tokens.digits - 1] &= ~tokens.is_word(tokens.digits - 1, CROSSES | {"x"}) | ~is_masked(tokens, tokens.digits)
    tied = tokens.joined | by_slash | by_hyphen | by_dot
    start, end = _runs(member, tied)

    # Banks also separate the fields of a description with slashes: "NEFT/N123456/JOHN".
    is_field = np.where(is_digits, tokens.size > 5, tokens.size > 2)
    breaks = (
        by_slash & member & np.roll(member, 1) & (is_field | np.roll(is_field & (is_digits | (tokens.size > 3)), 1))
    )
    has_parts = _sum_between(breaks, start + 1, end) > 0
    if has_parts.any():
        in_parts = np.zeros(len(tokens), dtype=bool)
        in_parts[inside(start[has_parts], end[has_parts])] = True
        part_start, part_end = _runs(in_parts, tied & ~breaks)
        start, end = np.append(start, part_start), np.append(end, part_end)
    return start, end, np.append(has_parts, np.zeros(len(start) - len(has_parts), dtype=bool))


def _weighed(tokens: Tokens, cues: Cues, start: Ints, end: Ints, has_parts: Flags) -> pl.DataFrame:
    digits = _sum_between(tokens.size * (tokens.kind == DIGITS), start, end)
    at = np.flatnonzero(digits)
    start, end, has_parts, digits = start[at], end[at], has_parts[at], digits[at]
    size, label = _sum_between(tokens.size, start, end), cues.label(start)
    is_pair = end - start == 2
    masked = is_masked(tokens, start) | ((label == TAIL) & (end - start == 1))
    is_labelled = np.isin(label, LABELS) | tokens.gap(start, ".*[#°] ?") | masked

    mixed = np.select([is_pair & (digits == 1) & (size > 3), size >= 6, size >= 4], [0.6, 0.9, 0.7], 0.35)
    weight = np.where(size > digits, mixed, _BY_DIGITS[np.minimum(digits, 7)])
    weight = np.where(tokens.is_padded(start) & (tokens.size[start] > 2), np.maximum(weight, 0.85), weight)
    weight = np.where(
        is_pair & (digits <= 2) & tokens.is_word(start + 1, phrases("dates.ordinal_endings")), 0.1, weight
    )
    weight = np.where(is_labelled, np.maximum(weight, 0.9), weight) * np.where(has_parts & ~is_labelled, 0.7, 1)
    is_decimal = is_pair & tokens.gap(start + 1, r"\.") & ~is_labelled
    is_decimal |= (size == digits) & (tokens.chained(start, "[,']") | tokens.chained(end, "[,']")) & (digits < 5)
    weight = np.where(is_decimal | (label == TOTAL) | (label == FEE), weight * 0.3, weight)
    is_sure = ~has_parts & (masked | (size > 6) | ((size == digits) & (digits > 4) & (end - start == 1)))
    keep = (weight > 0) & (size <= _LONGEST_CODE)
    return spans(keep, start, end, weight, is_sure, masked=masked, label=np.where(masked, TAIL, label))


def find_spaced_numbers(tokens: Tokens, cues: Cues, free: Flags) -> pl.DataFrame:
    """Phone, card and account numbers written in groups, each as one reading."""
    at = tokens.digits
    member = np.zeros(len(tokens), dtype=bool)
    is_alone = ~(
        tokens.joined[at] | tokens.joined[at + 1] | tokens.chained(at, "[.,:/]") | tokens.chained(at + 1, "[.,:/]")
    )
    is_alone &= ~(tokens.gap(at, "[-/]") & (tokens.kind[at - 1] == LETTERS))
    member[at] = free[at] & is_alone & (tokens.size[at] <= 10)
    start, end = _runs(member, tokens.gap(_EVERY, r"[ \-]|\) ?| \("))
    is_grouped = (end - start > 1) & (end - start < 12)
    start, end = start[is_grouped], end[is_grouped]
    digits = _sum_between(tokens.size, start, end)
    has_space = _sum_between(~tokens.gap(_EVERY, "-"), start + 1, end) > 0
    label = np.where(tokens.gap(start, r".*\+"), PHONE, cues.label(start))
    weight = np.where(np.isin(label, LABELS), 0.96, np.where(end - start > 2, 0.85, 0.5))
    is_sure = (end - start > 2) & (digits >= 10)
    return spans((digits >= 6) & (digits <= 34) & has_space, start, end, weight, is_sure, masked=False, label=label)


def find_codes(tokens: Tokens, cues: Cues, free: Flags) -> pl.DataFrame:
    """Readings with `masked` and `label`, among the free tokens."""
    spaced = find_spaced_numbers(tokens, cues, free)
    instalments = find_instalments(tokens, free)
    is_counted = covered(tokens, instalments, instalments["weight"].to_numpy() > 0.8)
    codes = _weighed(tokens, cues, *_unspaced(tokens, free & ~is_counted))
    is_group = pl.Series(claimed(tokens, spaced)[codes["start"].to_numpy()])
    codes = codes.with_columns(pl.col("weight") * pl.when(is_group).then(0.4).otherwise(1))
    return pl.concat([codes, spaced, instalments])


def with_normal_form(codes: pl.DataFrame) -> pl.DataFrame:
    """Add `code` and `role` to mentions, from their `text` and `label`."""
    text = codes["text"]
    mixed = text.str.contains("[^0-9]").arg_true()
    spelled = read_codes(text.gather(mixed).str.replace_all(r"[()]", " "))
    code = text if mixed.is_empty() else text.clone().scatter(mixed, spelled)
    if len(counted := (codes["label"] == INSTALMENT).arg_true()):
        code = code.scatter(counted, instalment_codes(text.gather(counted)))
    role = pl.col("label").replace_strict(_ROLES, default=None, return_dtype=pl.String).alias("role")
    return codes.select("row", code.alias("code"), "masked", role, "weight", "text").drop_nulls("code")
