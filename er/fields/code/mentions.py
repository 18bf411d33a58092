"""Find the identifiers in notes: anything with a digit that is not surely something else, and e-mail addresses."""

import numpy as np
import polars as pl

from er.fields.code.cells import EMAIL, read_codes
from er.fields.code.masks import CROSSES, is_masked
from er.fields.cues import ACCOUNT, FEE, LABELS, PHONE, REFERENCE, TAIL, TOTAL, Cues
from er.fields.spans import spans
from er.fields.tokens import DIGITS, LETTERS, Flags, Ints, Tokens

# How much a plain number looks like an identifier, by its count of digits.
_BY_DIGITS = np.array([0.0, 0.0, 0.15, 0.25, 0.45, 0.7, 0.85, 0.95])
_ROLES = {ACCOUNT: "account", TAIL: "account", REFERENCE: "reference", PHONE: "contact"}
_LONGEST_CODE = 80
_EVERY = slice(None)


def _runs(member: Flags, continues: Flags) -> tuple[Ints, Ints]:
    """The start and end of each run of members, where `continues` ties a token to the one before it."""
    tied = member & np.roll(member, 1) & continues
    return np.flatnonzero(member & ~tied), np.flatnonzero(member & ~np.roll(tied, -1)) + 1


def _sum_between(values: Ints | Flags, start: Ints, end: Ints) -> Ints:
    running = np.append(0, np.cumsum(values, dtype=np.int64))
    return running[end] - running[start]


def find_emails(tokens: Tokens) -> pl.DataFrame:
    at_sign = tokens.gap(_EVERY, "@")
    start = end = np.zeros(0, dtype=np.int64)
    if at_sign.any():
        start, end = _runs(tokens.is_alphanumeric, tokens.gap(_EVERY, r"[.+_\-@]?"))
        has_sign = _sum_between(at_sign, start + 1, end) == 1
        start, end = start[has_sign], end[has_sign]
    return spans(
        tokens.text(start, end).str.contains(f"^{EMAIL}$").to_numpy(), start, end, 1.0, True, masked=False, label=PHONE
    )


def _unspaced(tokens: Tokens, cues: Cues, free: Flags) -> pl.DataFrame:
    """Runs of letters and digits, tied by nothing or by one mark."""
    is_digits = tokens.kind == DIGITS
    # Banks separate the fields of a description with slashes and hyphens, so a whole word is no part of a code.
    is_word = (tokens.kind == LETTERS) & (tokens.size > 4) & ~tokens.joined & ~np.roll(tokens.joined, -1)
    by_slash = tokens.gap(_EVERY, "/") & ~is_word & ~np.roll(is_word, 1)
    by_hyphen = tokens.gap(_EVERY, "[-_]") & ~is_word
    by_dot = tokens.gap(_EVERY, r"\.") & is_digits & np.roll(is_digits, 1)
    member = tokens.is_alphanumeric & free
    member[tokens.digits - 1] &= ~tokens.is_word(tokens.digits - 1, CROSSES | {"x"}) | ~is_masked(tokens, tokens.digits)
    start, end = _runs(member, tokens.joined | by_slash | by_hyphen | by_dot)
    digits = _sum_between(tokens.size * is_digits, start, end)
    start, end, digits = start[digits > 0], end[digits > 0], digits[digits > 0]
    size = _sum_between(tokens.size, start, end)

    label = cues.label(start)
    masked = is_masked(tokens, start) | ((label == TAIL) & (end - start == 1))
    weight = _BY_DIGITS[np.minimum(digits, 7)]
    is_padded = (
        is_digits[start]
        & (tokens.size[start] > 2)
        & (tokens.number(start) < 10.0 ** (tokens.size[start].clip(1, 15) - 1))
    )
    weight = np.where(size > digits, np.select([size >= 6, size >= 4], [0.9, 0.7], 0.35), weight)
    weight = np.where((size > digits) & (digits == 1) & (end - start == 2), np.minimum(weight, 0.6), weight)
    weight = np.where(is_padded, np.maximum(weight, 0.85), weight)
    is_labelled = np.isin(label, LABELS) | tokens.gap(start, ".*[#°] ?") | masked
    weight = np.where(is_labelled, np.maximum(weight, 0.9), weight)
    is_decimal = (end - start == 2) & by_dot[start + 1] & ~is_labelled
    is_decimal |= (size == digits) & (tokens.chained(start, "[,']") | tokens.chained(end, "[,']")) & (digits < 5)
    weight = np.where(is_decimal | (label == TOTAL) | (label == FEE), weight * 0.3, weight)
    is_sure = masked | (size > 6) | ((size == digits) & (digits > 4) & (end - start == 1))
    return spans(
        (weight > 0) & (size <= _LONGEST_CODE),
        start,
        end,
        weight,
        is_sure,
        masked=masked,
        label=np.where(masked, TAIL, label),
    )


def find_spaced_numbers(tokens: Tokens, cues: Cues, free: Flags) -> pl.DataFrame:
    """Phone, card and account numbers written in groups, each as one reading."""
    at = tokens.digits
    member = np.zeros(len(tokens), dtype=bool)
    is_alone = ~(
        tokens.joined[at] | tokens.joined[at + 1] | tokens.chained(at, "[.,:]") | tokens.chained(at + 1, "[.,:]")
    )
    member[at] = free[at] & is_alone & (tokens.size[at] <= 10)
    start, end = _runs(member, tokens.gap(_EVERY, r"[ \-]|\) ?| \("))
    is_grouped = (end - start > 1) & (end - start < 12)
    start, end = start[is_grouped], end[is_grouped]
    digits = _sum_between(tokens.size, start, end)
    has_space = _sum_between(~tokens.gap(_EVERY, "-"), start + 1, end) > 0
    label = np.where(tokens.gap(start, r".*\+"), PHONE, cues.label(start))
    weight = np.where(np.isin(label, LABELS), 0.96, np.where(end - start > 2, 0.85, 0.5))
    return spans((digits >= 6) & (digits <= 34) & has_space, start, end, weight, False, masked=False, label=label)


def find_codes(tokens: Tokens, cues: Cues, free: Flags) -> pl.DataFrame:
    """Readings with `masked` and `label`, among the free tokens."""
    return pl.concat([_unspaced(tokens, cues, free), find_spaced_numbers(tokens, cues, free)])


def with_normal_form(codes: pl.DataFrame) -> pl.DataFrame:
    """Add `code` and `role` to mentions, from their `text` and `label`."""
    text = codes["text"]
    mixed = text.str.contains("[^0-9]").arg_true()
    spelled = read_codes(text.gather(mixed).str.replace_all(r"[()]", " "))
    code = text if mixed.is_empty() else text.clone().scatter(mixed, spelled)
    role = pl.col("label").replace_strict(_ROLES, default=None, return_dtype=pl.String).alias("role")
    return codes.select("row", code.alias("code"), "masked", role, "weight", "text").drop_nulls("code")
