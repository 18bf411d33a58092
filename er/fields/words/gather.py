"""All the words of a table, from its columns and its texts."""

import polars as pl

from er.fields.readings import stacked
from er.fields.scan import Mentions
from er.fields.words.split import split_words

LAYOUT = {"position": pl.Int32, "word": pl.String, "capital": pl.Boolean}


def gather_words(names: dict[str, pl.Series], texts: dict[str, Mentions]) -> pl.DataFrame:
    """Without the words that are compared as codes."""
    split = {name: split_words(column) for name, column in names.items()} | {
        name: found.words for name, found in texts.items()
    }
    words = stacked(LAYOUT, [found.with_columns(source=pl.lit(name)) for name, found in split.items()])
    is_code = pl.col("word").str.contains("[0-9]") & (pl.col("word").str.len_bytes() >= 4)
    return words.filter(~is_code)
