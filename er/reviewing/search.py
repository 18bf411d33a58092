"""Find rows by what a person types. Amounts and dates in it are read by the parsers that read the notes."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import polars as pl

from er.fields.scan import scan
from er.fields.text import fold
from er.tables.inputs import Input

MOST_WORDS = 12
# Below this weight, a figure is more likely a count or a part of a code than an amount.
LEAST_WEIGHT = 0.1


class Finder:
    def __init__(self, table: Input) -> None:
        self.table = table

    @cached_property
    def texts(self) -> pl.Series:
        """Each row as one text, in the pipeline's order."""
        parts = map(pl.lit, (self.table.ids, *self.table.cells))
        texts = pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()
        return _plain(texts.gather(self.table.place))

    def find(self, query: str, is_wanted: np.ndarray) -> np.ndarray:
        """The rows that hold all that the query says; without one, the wanted rows.

        A row with that very id comes first, then those whose amounts and dates are the query's, and among them the
        wanted ones, each in the file's order.
        """
        words = query.split()[:MOST_WORDS]
        holds = np.ones(len(is_wanted), bool) if words else is_wanted
        is_read = np.ones(len(is_wanted), bool)
        for phrase, readers in self._terms(words).items():
            reads = np.isin(np.arange(len(holds)), readers)
            holds &= reads | self.texts.str.contains(_plain(pl.Series([phrase]))[0], literal=True).to_numpy()
            is_read &= reads | (not readers)
        rows = np.flatnonzero(holds)
        places = self.table.place[rows]
        is_named = (self.table.ids.gather(places).str.to_lowercase() == query.strip().lower()).to_numpy()
        return rows[np.lexsort((places, ~is_wanted[rows], ~is_read[rows], ~is_named))]

    def _terms(self, words: list[str]) -> dict[str, list[int]]:
        """The query cut into amounts, dates and other words, each with the rows that have that amount or date."""
        readers, terms = self._readers(" ".join(words)), {}
        while words:
            # The longest run of words that is one mention, but for a sign or brackets around it.
            runs = (" ".join(words[:size]).strip("+-−(),") for size in range(len(words), 0, -1))
            phrase = next((run for run in runs if run in readers), words[0])
            terms[phrase], words = readers.get(phrase, []), words[len(phrase.split()) :]
        return terms

    def _readers(self, query: str) -> dict[str, list[int]]:
        """For each amount and date that the query mentions, the rows that do too. A date may lack its year."""
        mentions, found = scan(pl.Series([query])), defaultdict[str, list[int]](list)
        is_likely = pl.col("weight") >= LEAST_WEIGHT
        amounts, dates = (self.table.side[kind].filter(is_likely) for kind in ("amounts", "dates"))
        for text, value in mentions.amounts.filter(is_likely).select("text", "value").rows():
            found[text] += amounts.filter(value=abs(value))["row"].to_list()
        day = pl.col("day").cast(pl.Date).dt
        for text, date, has_year in mentions.dates.filter(is_likely).select("text", "date", "has_year").rows():
            fits_year = (day.year() == date.year) | ~pl.col("has_year") | (not has_year)
            found[text] += dates.filter(day.month() == date.month, day.day() == date.day, fits_year)["row"].to_list()
        return found


def _plain(texts: pl.Series) -> pl.Series:
    return fold(texts).str.replace_all(",", "", literal=True)
