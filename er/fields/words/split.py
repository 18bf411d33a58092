"""Split names and notes into the same words."""

import numpy as np
import polars as pl

from er.arrays import distinct_texts, expand, starts_of
from er.fields.text import fold
from er.fields.tokens import IDEOGRAPH, LETTERS, Flags, Tokens, in_batches
from er.parallel import in_threads

_STRONG_SEPARATOR = r".*(?:[;|\n]|\s[-/•·]+\s).*"
_EVERY = slice(None)
# Turkish writes a name's case ending after an apostrophe, as English does its possessive.
_CASE_ENDINGS = {
    *(link + vowel for link in ("", "y", "n") for vowel in "aeiu"),
    *(link + ending for link in ("", "n") for ending in ("in", "un", "da", "de", "dan", "den")),
    *("ta", "te", "tan", "ten", "la", "le", "yla", "yle"),
}
_MOST_HANDLE_TOKENS = 6


def _names_in_handles(tokens: Tokens) -> Flags:
    """Letters before the "@" of an e-mail address or a payment handle, which mostly spell its owner's name."""
    is_name = np.zeros(len(tokens), bool)
    at = np.flatnonzero(tokens.gap(_EVERY, "@"))
    for _ in range(_MOST_HANDLE_TOKENS):
        at = at[tokens.is_alphanumeric[at - 1]] - 1
        is_name[at] = (tokens.kind[at] == LETTERS) & (tokens.size[at] >= 3)
        at = at[tokens.gap(at, "[._]?")]
    return is_name


def _ties(tokens: Tokens, in_handle: Flags) -> tuple[Flags, Flags]:
    """Which tokens continue the word before them, and which are a possessive "s" or a case ending."""
    is_letters = tokens.kind == LETTERS
    after_letters = is_letters & np.roll(is_letters, 1)
    by_apostrophe = after_letters & tokens.gap(_EVERY, "'")
    is_ending = tokens.is_word(_EVERY, _CASE_ENDINGS) & (np.roll(tokens.size, 1) >= 3)
    is_possessive = by_apostrophe & (tokens.is_word(_EVERY, {"s"}) | is_ending)
    is_initial = is_letters & (tokens.size == 1) & ~tokens.joined & ~by_apostrophe
    by_dot = is_initial & np.roll(is_initial, 1) & tokens.gap(_EVERY, r"\.")
    # "AMAZON4471" is a word and a number; "a16" and "b2b" are one word.
    is_long = in_handle | (is_letters & (tokens.size > 4) & ~(tokens.joined & np.roll(tokens.joined, -1)))
    by_touch = tokens.joined & ~is_long & ~np.roll(is_long, 1)
    return by_touch | by_dot | (by_apostrophe & ~is_possessive), is_possessive


def words_of(tokens: Tokens, left_out: Flags | None = None) -> pl.DataFrame:
    """`row`, `position`, `word`, `capital` and `text` of each word that is not left out. Names in handles never are."""
    in_handle = _names_in_handles(tokens)
    tied, is_possessive = _ties(tokens, in_handle)
    is_part = (tokens.is_alphanumeric | (tokens.kind == IDEOGRAPH)) & ~is_possessive
    tied &= is_part & np.roll(is_part, 1)
    start, end = np.flatnonzero(is_part & ~tied), np.flatnonzero(is_part & ~np.roll(tied, -1)) + 1
    position = np.cumsum(1 + tokens.gap(start, _STRONG_SEPARATOR), dtype=np.int64)
    row = tokens.row[start]
    is_first = np.append(True, row[1:] != row[:-1])[: len(row)]
    position -= np.maximum.accumulate(position * is_first)
    if left_out is not None:
        keep = ~left_out[start] | in_handle[start]
        start, end, position, row = start[keep], end[keep], position[keep], row[keep]

    # Most words are one token, and those are folded once for each distinct spelling.
    longer = np.flatnonzero(end - start > 1)
    spellings = pl.concat([tokens.spellings, tokens.text(start[longer], end[longer])], rechunk=True)
    entry = tokens.piece[start]
    entry[longer] = len(tokens.spellings) + np.arange(len(longer))
    folded = fold(spellings).str.replace_all("[^a-z0-9]+", "")
    if (is_blank := (folded == "").to_numpy()[entry]).any():
        start, position, row, entry = (each[~is_blank] for each in (start, position, row, entry))
    return pl.DataFrame(
        {
            "row": row,
            "position": position.astype(np.int32),
            "word": folded.gather(entry),
            "capital": tokens.is_capital(start) & tokens.mixed_case[row],
            "text": spellings.gather(entry),
        }
    )


def split_words(cells: pl.Series) -> pl.DataFrame:
    """Every word of every cell, as `scan` gives them for notes."""

    def split_rows(rows: slice) -> pl.DataFrame:
        distinct, place = distinct_texts(cells[rows].cast(pl.String))
        words = words_of(Tokens(distinct))
        row, word = expand(starts_of(words, len(distinct)), place)
        return words[word].with_columns(row=(row + rows.start).astype(np.uint32))

    return pl.concat(in_threads(split_rows, in_batches(cells)))
