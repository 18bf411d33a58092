"""Notes as one long array of tokens, so that every parser works on whole columns."""

import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from er.arrays import distinct_texts, run_heads
from er.fields.text import CJK, plain, word_key

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

END, DIGITS, LETTERS, IDEOGRAPH, SIGN = range(5)

_GAP = r"[^\p{L}\p{M}\p{Sc}0-9\x00]*"
_PIECE = rf"{_GAP}(?:[0-9]+|[\p{{L}}\p{{M}}--[{CJK}]]+|[\p{{L}}\p{{M}}\p{{Sc}}\x00])"
# A parser may look this far past the last token, or before the first, and finds END there.
_PADDING = 24
_MAX_DIGITS = 15
# Texts are read this much at a time, which bounds memory and lets every core work.
_BATCH_BYTES = 4_000_000
# Banks join the lines of a description without a space, so a number may run into a date: 7041208.07.2025.
_NUMBER_THEN_DATE = r"([0-9]{3})((?:0[1-9]|[12][0-9]|3[01])\.(?:0[1-9]|1[0-2])\.20[0-9]{2})"
_SPELLING, _INITIAL = pl.col("spelling"), pl.col("spelling").str.head(1)
_GAP_BYTES = pl.col("piece").str.len_bytes() - _SPELLING.str.len_bytes()
_IS_DIGITS, _IS_CAPITAL = _INITIAL.is_between(pl.lit("0"), pl.lit("9")), _INITIAL.str.contains(r"\p{Lu}")
_DESCRIPTIONS = {
    "gap": pl.col("piece").str.strip_suffix(_SPELLING),
    "gap_bytes": _GAP_BYTES,
    "kind": pl.when(_IS_DIGITS)
    .then(DIGITS)
    .when(_INITIAL == "\x00")
    .then(END)
    .when(_INITIAL.str.contains(f"[{CJK}]"))
    .then(IDEOGRAPH)
    .when(_INITIAL.str.contains(r"\p{Sc}"))
    .then(SIGN)
    .otherwise(LETTERS)
    .cast(pl.UInt8),
    "size": _SPELLING.str.len_chars().clip(0, 999).cast(pl.Int16),
    "number": _SPELLING.str.head(_MAX_DIGITS).cast(pl.Int64, strict=False).fill_null(-1),
    "capital": _IS_CAPITAL,
    "upper": _IS_CAPITAL & ~_SPELLING.str.contains(r"\p{Ll}"),
    "word": pl.when(_IS_DIGITS).then(pl.lit("#")).otherwise(_SPELLING),
}


@dataclass(frozen=True)
class Phrases:
    """Where a lexicon's phrases stand: tokens `start` up to `end`, and each one's place in `meanings`."""

    start: Ints
    end: Ints
    entry: Ints
    keys: list[str]
    meanings: list[Any]

    def meaning(self) -> NDArray[Any]:
        """What each occurrence means, for a lexicon of numbers."""
        return np.array(self.meanings or [0])[self.entry]


class Tokens:
    """Runs of digits, runs of letters, ideographs and currency signs, with an END after each text.

    Spaces and punctuation are not tokens: they are the `gap` before the next one. A parser holds an array
    of token numbers, `at`, and looks at its neighbours with `at - 1` and `at + 1`.
    """

    def __init__(self, texts: pl.Series) -> None:
        texts = plain(texts).fill_null("").str.replace_all(_NUMBER_THEN_DATE, "$1 $2")
        pieces = (texts.extend_constant("", _PADDING).rechunk() + "\x00").str.extract_all(_PIECE)
        counts = pieces.list.len().to_numpy()[:-_PADDING]
        distinct, self.piece = distinct_texts(pieces.explode())
        self.row = np.append(np.repeat(np.arange(len(texts), dtype=np.uint32), counts), np.zeros(_PADDING, np.uint32))
        self.mixed_case = (texts.str.contains(r"\p{Lu}") & texts.str.contains(r"\p{Ll}")).to_numpy()
        self._bytes = texts.cast(pl.Binary).rechunk()
        self._offset = np.append(0, np.cumsum(distinct.str.len_bytes().to_numpy()[self.piece], dtype=np.int64))
        self._row_offset = self._offset[np.cumsum(counts, dtype=np.int64) - counts]
        self._describe(distinct)
        glued = self.gap(slice(None), "")
        self.is_alphanumeric = (self.kind == DIGITS) | (self.kind == LETTERS)
        # Whether a token continues the one before it, as "16" does in "a16".
        self.joined = glued & self.is_alphanumeric & np.roll(self.is_alphanumeric, 1)
        is_digits = self.kind == DIGITS
        self.digits, self._follows_digits = np.flatnonzero(is_digits), is_digits & np.roll(is_digits, 1)

    def _describe(self, pieces: pl.Series) -> None:
        self.spellings = pieces.str.replace(f"^{_GAP}", "")
        described = pl.DataFrame({"piece": pieces, "spelling": self.spellings}).select(**_DESCRIPTIONS)
        self._gap_bytes, self._number, self._capital, self._upper, kind, size = (
            described[name].to_numpy() for name in ("gap_bytes", "number", "capital", "upper", "kind", "size")
        )
        self.kind, self.size = kind[self.piece], size[self.piece]
        gaps, gap_of = distinct_texts(described["gap"])
        self._gaps = [_shortened(gap) for gap in gaps.to_list()]
        self._gap = gap_of[self.piece]
        self._gap_tests: dict[str, Flags] = {}
        words, word_of = distinct_texts(described["word"])
        self.keys: dict[str, int] = {}
        key_of = np.array([self.keys.setdefault(word_key(word), len(self.keys)) for word in words.to_list()])
        self.key = key_of[word_of][self.piece]

    def __len__(self) -> int:
        return len(self.kind)

    def number(self, at: Ints) -> Ints:
        """The value of each run of digits; -1 for other tokens."""
        return self._number[self.piece[at]]

    def is_digits(self, at: Ints, shortest: int = 1, longest: int = 999) -> Flags:
        size = self.size[at]
        return (self.kind[at] == DIGITS) & (size >= shortest) & (size <= longest)

    def is_padded(self, at: Ints) -> Flags:
        """Whether each token is several digits that start with a zero."""
        return self.is_digits(at, 2) & (self.number(at) < 10.0 ** (self.size[at].clip(1, _MAX_DIGITS) - 1))

    def is_capital(self, at: Ints) -> Flags:
        return self._capital[self.piece[at]]

    def is_upper(self, at: Ints) -> Flags:
        return self._upper[self.piece[at]]

    def gap(self, at: Ints | slice, pattern: str) -> Flags:
        """Whether the spaces and punctuation before each token are, as a whole, `pattern`."""
        if pattern not in self._gap_tests:
            test = re.compile(pattern, re.DOTALL).fullmatch
            self._gap_tests[pattern] = np.array([test(gap) is not None for gap in self._gaps])
        return _looked_up(self._gap_tests[pattern], self._gap, at)

    def same_gap(self, at: Ints, other: Ints) -> Flags:
        return self._gap[at] == self._gap[other]

    def chained(self, at: Ints, marks: str = "[.,:/'_]") -> Flags:
        """Whether one mark ties these digits to the digits before them, as the "50" of "12.50"."""
        return self.gap(at, marks) & self._follows_digits.take(at)

    def continues_name(self, at: Ints) -> Flags:
        """Whether each token is a capitalised word after one space, as the "Miller" of "April Miller"."""
        return (self.kind[at] == LETTERS) & self.gap(at, " ") & self.is_capital(at)

    def count_in_text(self, at: Ints, counted: Ints) -> Ints:
        """How many of the `counted` tokens are in the same text as each token."""
        return np.bincount(self.row[counted], minlength=len(self.mixed_case) + 1)[self.row[at]]

    def is_word(self, at: Ints | slice, words: Set[str]) -> Flags:
        """Whether each token is one of these lexicon keys."""
        listed = np.zeros(len(self.keys), dtype=bool)
        listed[[self.keys[word] for word in self.keys.keys() & words]] = True
        return _looked_up(listed, self.key, at)

    def find(self, lexicon: Mapping[str, Any], fits: Callable[[str, Ints], Flags] | None = None) -> Phrases:
        """Every occurrence of the lexicon's phrases that is not inside a longer one. "#" stands for digits.

        `fits` may refuse occurrences of a phrase, which then hide no shorter one.
        """
        keys = [phrase for phrase in lexicon if phrase.partition(" ")[0] in self.keys]
        keys = [phrase for phrase in keys if phrase and all(word in self.keys for word in phrase.split())]
        phrases = [[self.keys[word] for word in phrase.split()] for phrase in keys]
        # Look for each phrase's longest word, then check the others around it.
        pivots = [max(range(len(words)), key=lambda n: len(words[n])) for words in map(str.split, keys)]
        wanted = np.zeros(len(self.keys), dtype=bool)
        wanted[[phrase[pivot] for phrase, pivot in zip(phrases, pivots, strict=True)]] = True
        hits = np.flatnonzero(_looked_up(wanted, self.key, slice(None)))
        hit_keys = self.key[hits]
        found = [np.zeros((3, 0), dtype=np.int64)]
        for entry, (phrase, pivot) in enumerate(zip(phrases, pivots, strict=True)):
            at = hits[hit_keys == phrase[pivot]] - pivot
            for step, word in enumerate(phrase if len(phrase) > 1 else []):
                at = at[(self.key[at + step] == word) & (self.gap(at + step, r"[.'\-]? ?") | (step == 0))]
            at = at[fits(keys[entry], at)] if fits else at
            found.append(np.stack([at, at + len(phrase), np.full(len(at), entry)]))
        start, end, entries = np.concatenate(found, axis=1)
        order = np.lexsort((-end, start))
        outer = order[end[order] > np.append(0, np.maximum.accumulate(end[order]))[:-1]]
        return Phrases(start[outer], end[outer], entries[outer], keys, [lexicon[phrase] for phrase in keys])

    def text(self, start: Ints, end: Ints) -> pl.Series:
        """What is written from each token `start` up to its `end`."""
        if not len(start):
            return pl.Series("text", dtype=pl.String)
        rows = self.row[start]
        first = self._offset[start] + self._gap_bytes[self.piece[start]]
        spans = {"all": self._bytes[rows], "at": first - self._row_offset[rows], "n": self._offset[end] - first}
        return pl.DataFrame(spans).select(text=pl.col("all").bin.slice("at", "n").cast(pl.String)).to_series()


def in_batches(texts: pl.Series) -> list[slice]:
    """The rows to turn into `Tokens` at one time. There is always one batch."""
    sizes = texts.cast(pl.String).str.len_bytes().fill_null(0).to_numpy()
    firsts = run_heads(sizes.cumsum(dtype=np.int64) // _BATCH_BYTES).tolist() or [0]
    return list(map(slice, firsts, [*firsts[1:], len(texts)]))


def _looked_up(table: Flags, entries: Ints, at: Ints | slice) -> Flags:
    """`table[entries[at]]`, but faster, above all for the many tests that no token passes."""
    if isinstance(at, slice):
        return table.take(entries[at]) if table.any() else np.zeros(len(entries[at]), bool)
    return table.take(entries.take(at)) if table.any() else np.zeros(at.shape, bool)


def _shortened(gap: str) -> str:
    gap = re.sub(r"\s\s+|[^\S \n]", lambda space: "\n" if "\n" in space[0] else "  ", gap)
    return gap if len(gap) <= 12 else gap[:6] + gap[-6:]
