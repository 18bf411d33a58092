"""The forms in which text is compared.

- For parsers, in the text's own script: `plain`, then `word_key`, then `phrase_key`.
- For names in any script, in ASCII: `fold`, then `tidy`, then `trigrams`.
- For cells that must agree exactly: `caseless`, then `unspaced`.
- For joins and lookups: `normalise`, then `without_accents` or `spaced_letters`.

Users' indexes, verdicts and hashes are made from these forms, so changing one changes a stored format.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import numpy as np
import polars as pl
from anyascii import anyascii

# Scripts written without spaces, where each character is read as a word of its own.
CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"

# The zero of each script with its own decimal digits: Arabic, Persian, Indic, Thai, Lao, Tibetan, Burmese, Khmer.
_ZEROS = (0x660, 0x6F0, *range(0x966, 0xD67, 0x80), 0xE50, 0xED0, 0xF20, 0x1040, 0x17E0)
_PLAIN = {
    **{chr(zero + digit): str(digit) for zero in _ZEROS for digit in range(10)},
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-"),
    **dict.fromkeys("\u2018\u2019\u02bc\u00b4\u2032", "'"),
    **dict.fromkeys("\u00ad\u061c\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u2060\ufeff", ""),
    "\u066b": ".",
    "\u066c": ",",
    "\u060c": ",",
    "\u0970": ".",
    "\u05f3": ".",
    "\u3007": "零",
    "\u3001": ",",
    "\x00": " ",
}
_UNUSUAL = r"[^\x01-\x7f\u00c0-\u0131\u0141-\u017e£€]"

_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0652]")
_STROKED = str.maketrans({"ł": "l", "ø": "o", "ı": "i", "đ": "d", "æ": "ae", "œ": "oe"})

_IDEOGRAPH = re.compile(f"[{CJK}]")
_FOREIGN = re.compile(r"[^\x00-\x7f]+")

_ACCENT_ON_LETTER = re.compile("(?<=[^ ])[\u0300-\u036f]")
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")

_SYMBOLS = "0123456789abcdefghijklmnopqrstuvwxyz"
_LETTER_NUMBERS = bytes(_SYMBOLS.find(chr(byte).lower()) + 1 if byte < 128 else 0 for byte in range(256))
_ALPHABET = len(_SYMBOLS) + 1
# How many different trigrams there are.
TRIGRAMS = _ALPHABET**3

Texts = TypeVar("Texts", pl.Series, pl.Expr)


def plain(texts: pl.Series) -> pl.Series:
    """Texts with ASCII digits, spaces, dashes and apostrophes, and without invisible marks."""
    texts = texts.cast(pl.String)
    if not (is_unusual := texts.str.contains(_UNUSUAL)).any():
        return texts
    unusual = is_unusual.arg_true()
    mended = texts.gather(unusual).str.replace_many(list(_PLAIN), list(_PLAIN.values())).str.normalize("NFKC")
    return texts.clone().scatter(unusual, mended)


def word_key(word: str) -> str:
    """A word as parsers look it up: lower case and without accents, but in its own script."""
    if word.isascii():
        return word.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", word.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_STROKED)


def phrase_key(phrase: str) -> str:
    """The keys of a phrase's words and currency signs, joined by single spaces."""
    spaced = []
    for character in word_key(phrase).replace("\u02bc", " "):
        category = unicodedata.category(character)
        if category == "Sc" or re.match(f"[{CJK}]", character):
            spaced.append(f" {character} ")
        elif category != "Cf":
            spaced.append(character if category[0] in "LMN" else " ")
    return " ".join("".join(spaced).split())


def fold(texts: pl.Series) -> pl.Series:
    """Lower-case ASCII, with each Chinese, Japanese or Korean character as a word of its own."""
    texts = texts if texts.dtype == pl.String else texts.cast(pl.String)
    text = pl.first()
    foreign = texts.to_frame().select(text.filter(text.str.len_bytes() > text.str.len_chars()).unique()).to_series()
    if not foreign.is_empty():
        text = text.replace(foreign, pl.Series([_latin(each) for each in foreign], dtype=pl.String))
    return texts.to_frame().select(text.str.to_lowercase()).to_series()


def fold_one(text: str) -> str:
    """`fold` for a single text."""
    return (text if text.isascii() else _latin(text)).lower()


def _latin(text: str) -> str:
    return " ".join(_FOREIGN.sub(lambda run: _transliterated(run[0]), unicodedata.normalize("NFKC", text)).split())


@lru_cache(maxsize=10_000)
def _transliterated(letters: str) -> str:
    return anyascii(_IDEOGRAPH.sub(r" \g<0> ", letters))


def tidy(texts: pl.Series) -> pl.Series:
    """Folded letters and digits, with one space between words."""
    # A single space is left alone, which saves most of the replacements.
    return fold(texts).str.replace_all("[^a-z0-9]{2,}|[^a-z0-9 ]", " ").str.strip_chars().fill_null("")


def caseless(texts: Texts) -> Texts:
    """Lower case, with one space wherever there are several."""
    return texts.str.to_lowercase().str.replace_all(r"\s+", " ")


def unspaced(texts: Texts) -> Texts:
    """`caseless` without any spaces, and with one form for wide, narrow and joined characters."""
    return caseless(texts.str.normalize("NFKC")).str.replace_all(" ", "", literal=True)


def without_accents(text: str) -> str:
    """The text without the accents of Latin, Greek and Cyrillic letters. Its words stay as many as they were."""
    return text if text.isascii() else _ACCENT_ON_LETTER.sub("", unicodedata.normalize("NFD", text))


class Normaliser(dict[int, str]):
    """Lower-cases text, removes punctuation and collapses spaces. `delimiters` part words, as spaces do.

    It is its own translation table, and judges each character when it first meets it.
    """

    def __init__(self, delimiters: str = "") -> None:
        super().__init__(dict.fromkeys(map(ord, delimiters.lower()), " "))

    def __missing__(self, point: int) -> str:
        character = chr(point)
        # Marks are kept: they are the vowels of Indian scripts and of Thai.
        self[point] = character * (character.isspace() or unicodedata.category(character)[0] in "LMN")
        return self[point]

    def __call__(self, text: str | None) -> str:
        return " ".join(unicodedata.normalize("NFC", text or "").lower().translate(self).split())

    def keeping_numbers(self, text: str | None) -> str:
        """The same, except for a text that is one number: -1.50 is not 150."""
        return text if text and _NUMBER.fullmatch(text) else self(text)


normalise = Normaliser()


def rewritten(cells: pl.Series, form: Callable[[str], str]) -> pl.Series:
    """Each cell in the given form, worked out once for each distinct cell. An empty cell is ""."""
    cells = cells.fill_null("")
    distinct = cells.unique()
    return cells.replace_strict(distinct, [form(text) for text in distinct.to_list()], return_dtype=pl.String)


def letter_numbers(text: str) -> bytes:
    """ASCII digits and letters as 1 to 36, and every other byte as 0."""
    return text.encode().translate(_LETTER_NUMBERS)


def spaced_letters(text: str, longest: int) -> bytes:
    """The `letter_numbers` of a text's start, spelled in ASCII, with one 0 before and after each word."""
    text = text[:longest] if text.isascii() else anyascii(text[:longest])[:longest]
    return b"\0" + b"\0".join(filter(None, letter_numbers(text).split(b"\0"))) + b"\0"


def trigrams(letters: bytes) -> np.ndarray:
    """A number below `TRIGRAMS` for each three neighbours among `letter_numbers`."""
    letter = np.frombuffer(letters, np.uint8).astype(np.int64)
    return (letter[:-2] * _ALPHABET + letter[1:-1]) * _ALPHABET + letter[2:]
