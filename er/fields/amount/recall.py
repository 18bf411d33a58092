"""Amounts that a note leaves out because another note has them: "paid Kai", "rent July", "Priya paid the rest"."""

import numpy as np
import polars as pl

from er.arrays import distinct_couples
from er.fields.readings import likeliest
from er.fields.side import Side

STATED = 0.2  # the weight from which a figure may be the note's own amount
MOST_NOTES = 6  # that share a word; a commoner one ties nothing together
MOST_FIGURES = 3
ROW, VALUE = pl.col("row"), pl.col("value")


class RecalledAmounts:
    """For notes with no amount: the figures of the notes that share a rare word, and what is left of one by another."""

    def __init__(self, notes: Side, booked: np.ndarray) -> None:
        stated = notes["amounts"]["row", "value", "weight", "role"].filter(pl.col("role") != "worked")
        self._is_silent = np.ones(notes.rows, bool)
        self._is_silent[stated.filter(pl.col("weight") >= STATED)["row"]] = False
        self._booked, self._keys = np.unique(booked), np.empty(0, np.int64)
        if not self._is_silent.any():
            return
        holders = _holders(notes["words"]["row", "word"], self._is_silent)
        silent = holders.filter(self._is_silent[holders["row"]])
        stated = stated.filter(pl.col("weight") >= 0.03, ROW.is_in(holders["row"].implode()))
        told = holders.join(likeliest(stated, MOST_FIGURES)["row", "value"], on="row")
        told = told["word", "value"].unique()
        rest = told.join(told, on="word").select("word", value=(VALUE - pl.col("value_right")).round(3))
        found = silent.join(pl.concat([told, rest]).filter(VALUE.is_in(self._booked)), on="word")
        self._keys = self._key(found["row"].to_numpy(), found["value"].to_numpy())

    def holds(self, note: np.ndarray, value: np.ndarray) -> np.ndarray:
        """1 where the note recalls this booked amount, 0 where it does not, and NaN where it has its own."""
        held, silent = np.full(len(note), np.nan, np.float32), self._is_silent[note]
        held[silent] = np.isin(self._key(note[silent], value[silent]), self._keys) & (value[silent] > 0)
        return held

    def _key(self, note: np.ndarray, value: np.ndarray) -> np.ndarray:
        return note.astype(np.int64) << 32 | np.searchsorted(self._booked, value)


def _holders(words: pl.DataFrame, is_silent: np.ndarray) -> pl.DataFrame:
    """The rare words of the silent notes, each as a number, with every `row` that has one."""
    asked = words["word"].filter(is_silent[words["row"]]).unique()
    numbers = pl.Enum(asked.filter(asked.str.contains("^[a-z]{3,}$")))
    found = words.select("row", pl.col("word").cast(numbers, strict=False).to_physical()).drop_nulls()
    row, word = distinct_couples(found["row"].to_numpy(), found["word"].to_numpy())
    return pl.DataFrame({"row": row.astype(np.uint32), "word": word}).filter(np.bincount(word)[word] <= MOST_NOTES)
