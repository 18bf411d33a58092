"""One spelling for a name, whatever its case, accents or script."""

import polars as pl
from anyascii import anyascii

from er.fields.characters import CJK


def fold(texts: pl.Series) -> pl.Series:
    """Lower-case ASCII, with each Chinese, Japanese or Korean character as a word of its own."""
    texts = texts.cast(pl.String)
    foreign = texts.str.contains(r"[^\x00-\x7f]").arg_true()
    if not foreign.is_empty():
        originals = texts.gather(foreign)
        distinct = originals.unique()
        spaced = distinct.str.normalize("NFKC").str.replace_all(f"[{CJK}]", " $0 ")
        latin = [" ".join(anyascii(text).split()) for text in spaced]
        texts = texts.clone().scatter(foreign, originals.replace_strict(distinct, latin, return_dtype=pl.String))
    return texts.str.to_lowercase()
