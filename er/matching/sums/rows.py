"""The rows that no plain pair explains, and the choices of parts that the searches make among them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import distinct_couples, distinct_texts, expand_runs, scatter
from er.fields.amount.field import IS_WORKED, in_units
from er.fields.comparison import Parameters
from er.fields.readings import Readings, first_of_rows, likeliest
from er.fields.side import Side

LEAST_FIGURE, MOST_FIGURES = 0.08, 4
LEAST_TOTAL, MOST_TOTALS = 0.1, 3
VALUE, WEIGHT = pl.col("value"), pl.col("weight")


class OpenRows:
    """One table's rows as parts and as wholes. Amounts are signed whole units, and 0 where a row has none."""

    def __init__(
        self, side: Side, amounts: Readings, parameters: Parameters, day: np.ndarray, settled: np.ndarray
    ) -> None:
        self.side, self.day = side, day
        self._readings = amounts.best(parameters, MOST_TOTALS)
        main = first_of_rows(self._readings, 1)
        self.amount = np.zeros(side.rows, np.int64)
        self.amount[main["row"]] = in_units(main["value"]) * np.where(main["negative"].to_numpy(), -1, 1)
        fee = in_units(side.stated["fee"].fill_null(0))
        self.net = self.amount - fee * (fee < np.abs(self.amount))
        self.is_open = self.amount != 0
        self.is_open[settled] = False
        self.rows = np.flatnonzero(self.is_open)

    @cached_property
    def totals(self) -> pl.DataFrame:
        """What each open row's parts may add up to: `whole`, `total`, and the weight of that `reading`."""
        stated = self._readings.filter(LEAST_TOTAL * WEIGHT.max().over("row") <= WEIGHT, ~IS_WORKED)
        # "After loan repayment 40.00"
        deducted = self.side["amounts"].filter(pl.col("base").is_not_null(), ~IS_WORKED, WEIGHT >= LEAST_TOTAL)
        deducted = first_of_rows(deducted, MOST_TOTALS).join(first_of_rows(stated, 1), on="row", suffix="_main")
        deducted = deducted.filter(pl.col("base_main").is_null(), pl.col("value_main") > VALUE)
        deducted = deducted.with_columns(VALUE + pl.col("value_main"))
        totals = pl.concat([items.select(whole="row", total=VALUE, reading=WEIGHT) for items in (stated, deducted)])
        totals = totals.filter(self.is_open[totals["whole"].to_numpy()])
        totals = totals.with_columns(pl.col("whole").cast(pl.Int64), total=in_units(totals["total"]))
        return totals.unique(["whole", "total"], keep="first", maintain_order=True)

    @cached_property
    def other_figures(self) -> pl.DataFrame:
        """`row` and `figure`: what else an open note with no column for its amount may mean."""
        items = self.side["amounts"]
        items = items.filter(self.is_open[items["row"].to_numpy()]).filter(
            WEIGHT >= LEAST_FIGURE, (WEIGHT < 1).all().over("row")
        )
        items = likeliest(items, MOST_FIGURES)
        items = items.select(pl.col("row").cast(pl.Int64), figure=in_units(items["value"]))
        return items.filter(items["figure"] != self.amount[items["row"].to_numpy()])

    @cached_property
    def direction(self) -> np.ndarray:
        known = self.side["directions"].filter(pl.col("source") != "unsigned")
        return scatter(known["row"].to_numpy(), known["direction"].to_numpy(), self.side.rows, 0)

    def words_of(self, rows: np.ndarray) -> pl.DataFrame:
        """`row` and `word` for these rows, with the `count` of all rows that have the word."""
        vocabulary, count, row, word = self._words
        own = np.isin(row, rows, kind="table")
        return pl.DataFrame(
            {"row": row[own].astype(np.int64), "word": vocabulary[word[own]], "count": count[word[own]]}
        )

    @cached_property
    def _words(self) -> tuple[pl.Series, np.ndarray, np.ndarray, np.ndarray]:
        """The vocabulary and how many rows have each of its words; each row and word, once."""
        vocabulary, word = distinct_texts(self.side["words"]["word"])
        row, word = (each.astype(np.uint32) for each in distinct_couples(self.side["words"]["row"].to_numpy(), word))
        return vocabulary, np.bincount(word), row, word

    @cached_property
    def payer(self) -> np.ndarray:
        """A number that rows share if they have the same words, apart from figures and from words that stand once."""
        vocabulary, count, row, word = self._words
        hashes = vocabulary.hash().to_numpy() * (vocabulary.str.contains("^[a-z]{2,}$").to_numpy() & (count > 1))
        payer = np.zeros(self.side.rows, np.uint64)
        np.add.at(payer, row, hashes[word])
        return payer

    @cached_property
    def payer_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, how many rows its payer has, and the share of them that are open."""
        _, payer, count = np.unique(self.payer, return_inverse=True, return_counts=True)
        return count[payer], (np.bincount(payer, self.is_open) / count)[payer]


class Choices(NamedTuple):
    """Possible groups, one to a line of `table`, with the columns of `CHOICE` and any more that a search knows."""

    table: pl.DataFrame
    pool: np.ndarray  # rows of the parts' table

    @classmethod
    def joined(cls, found: Sequence["Choices"]) -> "Choices":
        starts = np.cumsum([0, *(len(each.pool) for each in found)])
        tables = [each.table.with_columns(pl.col("first") + at) for each, at in zip(found, starts, strict=False)]
        pools = [NO_CHOICES.pool, *(each.pool for each in found)]
        return cls(pl.concat([NO_CHOICES.table, *tables], how="diagonal_relaxed"), np.concatenate(pools))

    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """For each part of each choice, the choice's line and the part's row."""
        first, size, mask = (self.table[name].to_numpy() for name in ("first", "size", "mask"))
        line, place = expand_runs(first, np.where(mask > 0, np.frexp(mask)[1], size))
        is_chosen = (mask[line] == 0) | (mask[line] >> np.minimum(place - first[line], 62) & 1 == 1)
        return line[is_chosen], self.pool[place[is_chosen]]


CHOICE = {
    "whole": pl.Int64,
    "total": pl.Int64,
    "reading": pl.Float32,
    "added": pl.Int64,  # what the parts come to
    "size": pl.Int64,
    # The parts stand in the pool from `first` on: at the bits of `mask`, or next to each other where that is 0.
    "first": pl.Int64,
    "mask": pl.Int64,
    "tries": pl.Float64,  # the log of how many choices are as plain as this one
}
NO_CHOICES = Choices(pl.DataFrame(schema=CHOICE), np.empty(0, np.int64))
