"""One spelling for a name, whatever its case, accents or script."""

import re
import unicodedata
from functools import lru_cache

import polars as pl
from anyascii import anyascii

from er.fields.characters import CJK

_IDEOGRAPH = re.compile(f"[{CJK}]")
_FOREIGN = re.compile(r"[^\x00-\x7f]+")


def fold(texts: pl.Series) -> pl.Series:
    """Lower-case ASCII, with each Chinese, Japanese or Korean character as a word of its own."""
    texts = texts if texts.dtype == pl.String else texts.cast(pl.String)
    text = pl.first()
    foreign = texts.to_frame().select(text.filter(text.str.len_bytes() > text.str.len_chars()).unique()).to_series()
    if not foreign.is_empty():
        text = text.replace(foreign, pl.Series([_latin(each) for each in foreign], dtype=pl.String))
    return texts.to_frame().select(text.str.to_lowercase()).to_series()


def _latin(text: str) -> str:
    return " ".join(_FOREIGN.sub(lambda run: _transliterated(run[0]), unicodedata.normalize("NFKC", text)).split())


@lru_cache(maxsize=10_000)
def _transliterated(letters: str) -> str:
    return anyascii(_IDEOGRAPH.sub(r" \g<0> ", letters))
