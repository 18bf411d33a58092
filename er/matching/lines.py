"""One table's rows as lines in a book: the amount, day and telling words of each."""

from functools import cache, cached_property

import numpy as np
import polars as pl

from er.arrays import distinct, expand_runs, runs_of, scatter
from er.fields.locales import as_written, list_keys
from er.fields.readings import SURE_READING, likeliest
from er.fields.side import Side
from er.fields.words.split import split_words

SHORTEST_NUMBER = 3  # digits of a reference
TOKEN = pl.col("token")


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
        return self._likeliest("amounts", "value", pl.col("role") == "amount")

    @cached_property
    def day(self) -> np.ndarray:
        return self._likeliest("dates", "day")

    def _likeliest(self, name: str, column: str, *conditions: pl.Expr) -> np.ndarray:
        sure = self.side[name].lazy().filter(pl.col("weight") >= SURE_READING, *conditions)
        best = likeliest(sure.select("row", column, "weight").collect(), 1)
        values = np.full(self.side.rows, np.nan)
        values[best["row"].to_numpy()] = best[column].to_numpy()
        return values

    def readings(self, name: str, rows: np.ndarray, *columns: str) -> pl.DataFrame:
        """`row` and the named `columns` of these rows' readings of one field."""
        items = self.side[name][["row", *columns]]
        return items[expand_runs(*runs_of(items["row"].to_numpy(), distinct(rows)))[1]]

    def cues(self, rows: np.ndarray, *names: str) -> dict[str, set[int]]:
        """For each named list under `[causes]`, those of the rows that hold one of its phrases."""
        texts = self.readings("words", rows, "word").group_by("row").agg(" " + pl.col("word").str.join(" ") + " ")
        joined = texts.to_series(1)
        return {name: set(texts["row"].filter(joined.str.contains_any(_cue_texts()[name]))) for name in names}

    def numbers(self, rows: np.ndarray) -> pl.DataFrame:
        """These rows' references by their digits alone: each `token`, every `row` that has it, and their `count`."""
        references = self._references
        own = references["token"].gather(expand_runs(*runs_of(references["row"].to_numpy(), distinct(rows)))[1])
        found = references.lazy().filter(TOKEN.is_in(own.implode())).unique()
        return found.with_columns(count=pl.len().over("token")).collect()

    def words(self, rows: np.ndarray) -> pl.DataFrame:
        """These rows' words: each `token`, every `row` that has it, and the `count` of times that it stands."""
        own = self.readings("words", rows, "word")["word"]
        found = self.side["words"].lazy().select("row", token="word").filter(TOKEN.is_in(own.implode()))
        return found.with_columns(count=pl.len().over("token")).collect()

    @cached_property
    def _references(self) -> pl.DataFrame:
        digits = pl.col("code").str.replace_all("[^0-9]+", "").str.strip_chars_start("0")
        codes = self.side["codes"].lazy().filter(pl.col("role").is_null() | (pl.col("role") == "reference"))
        return codes.select("row", token=digits).filter(TOKEN.str.len_bytes() >= SHORTEST_NUMBER).collect()
