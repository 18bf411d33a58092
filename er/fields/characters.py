"""One spelling for each character that can be typed in several ways."""

import re
import unicodedata

import polars as pl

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


def plain(texts: pl.Series) -> pl.Series:
    """Texts with ASCII digits, spaces, dashes and apostrophes, and without invisible marks."""
    texts = texts.cast(pl.String)
    if not (is_unusual := texts.str.contains(_UNUSUAL)).any():
        return texts
    unusual = is_unusual.arg_true()
    mended = texts.gather(unusual).str.replace_many(list(_PLAIN), list(_PLAIN.values())).str.normalize("NFKC")
    return texts.clone().scatter(unusual, mended)


def key(word: str) -> str:
    """A word as the lexicon lists it: lower case and without accents, but in its own script."""
    if word.isascii():
        return word.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", word.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_STROKED)


def phrase_key(phrase: str) -> str:
    """The keys of a phrase's words and currency signs, joined by single spaces."""
    spaced = []
    for character in key(phrase).replace("\u02bc", " "):
        category = unicodedata.category(character)
        if category == "Sc" or re.match(f"[{CJK}]", character):
            spaced.append(f" {character} ")
        elif category != "Cf":
            spaced.append(character if category[0] in "LMN" else " ")
    return " ".join("".join(spaced).split())
