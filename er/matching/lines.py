"""One table's rows as lines in a book: the amount, day and telling words of each."""

from functools import cache, cached_property

import numpy as np
import polars as pl

from er.arrays import expand_runs, runs_of, scatter
from er.fields.locales import as_written, list_keys
from er.fields.readings import SURE_READING, likeliest
from er.fields.side import Side
from er.fields.words.split import split_words

SHORTEST_NUMBER = 3  # digits of a reference


@cache
def _cue_texts() -> dict[str, list[str]]:
    """For each list under `[causes]`, what to look for in a row's words, joined and framed by spaces."""
    listed = [(name, phrase) for name in list_keys("causes") for phrase in as_written(f"causes.{name}")]
    words = split_words(pl.Series([phrase.rstrip("*") for _, phrase in listed]))
    texts: dict[str, list[str]] = {}
    for row, joined in words.group_by("row", maintain_order=True).agg(pl.col("word").str.join(" ")).iter_rows():
        name, phrase = listed[row]
        texts.setdefault(name, []).append(f" {joined}" + " " * (not phrase.endswith("*")))
    return texts


class Lines:
    def __init__(self, side: Side) -> None:
        self.side = side

    @cached_property
    def is_signed(self) -> bool:
        return "signed" in self.side["directions"]["source"].head(1)

    @cached_property
    def direction(self) -> np.ndarray:
        """1 or -1, by each row's sign or else its words; 0 where neither says."""
        known = self.side["directions"]
        return scatter(known["row"].to_numpy(), known["direction"].to_numpy(), self.side.rows, 0)

    @cached_property
    def amount(self) -> np.ndarray:
        """Each row's amount without its sign; NaN where it has none for sure."""
        return self._likeliest(self.side["amounts"].filter(role="amount"), "value")

    @cached_property
    def day(self) -> np.ndarray:
        return self._likeliest(self.side["dates"], "day")

    def _likeliest(self, items: pl.DataFrame, column: str) -> np.ndarray:
        best = likeliest(items.select("row", column, "weight").filter(pl.col("weight") >= SURE_READING), 1)
        values = np.full(self.side.rows, np.nan)
        values[best["row"].to_numpy()] = best[column].to_numpy()
        return values

    def readings(self, name: str, rows: np.ndarray) -> pl.DataFrame:
        """These rows' readings of one field."""
        items = self.side[name]
        return items[expand_runs(*runs_of(items["row"].to_numpy(), np.unique(rows)))[1]]

    def cues(self, rows: np.ndarray, *names: str) -> dict[str, set[int]]:
        """For each named list under `[causes]`, those of the rows that hold one of its phrases."""
        texts = self.readings("words", rows).group_by("row").agg(" " + pl.col("word").str.join(" ") + " ")
        joined = texts.to_series(1)
        return {name: set(texts["row"].filter(joined.str.contains_any(_cue_texts()[name]))) for name in names}

    @cached_property
    def numbers(self) -> pl.DataFrame:
        """`row` and `token` of each reference, by its digits alone, and the `count` of rows that have it."""
        digits = pl.col("code").str.replace_all("[^0-9]", "").str.strip_chars_start("0")
        codes = self.side["codes"].filter(pl.col("role").is_null() | (pl.col("role") == "reference"))
        codes = codes.select("row", token=digits).filter(pl.col("token").str.len_bytes() >= SHORTEST_NUMBER)
        return codes.unique().with_columns(count=pl.len().over("token"))

    def words(self, rows: np.ndarray) -> pl.DataFrame:
        """`row` and `token` of these rows' words, and the `count` of times that each stands in the table."""
        own = self.readings("words", rows).select("row", token="word").unique()
        return own.join(self._word_counts, on="token")

    @cached_property
    def _word_counts(self) -> pl.DataFrame:
        return self.side["words"].group_by(token="word").len("count")
