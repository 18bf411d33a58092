"""Amounts that a note leaves out because another note has them: "paid Kai", "rent July", "Priya paid the rest"."""

import numpy as np
import polars as pl

from er.fields.readings import likeliest
from er.fields.side import Side

STATED = 0.2  # the weight from which a figure may be the note's own amount
MOST_NOTES = 6  # that share a word; a commoner one ties nothing together
MOST_FIGURES = 3
ROW, VALUE = pl.col("row"), pl.col("value")


class RecalledAmounts:
    """For notes with no amount: the figures of the notes that share a rare word, and what is left of one by another."""

    def __init__(self, notes: Side, booked: np.ndarray) -> None:
        stated = notes["amounts"].filter(pl.col("role") != "worked")
        self._is_silent = np.ones(notes.rows, bool)
        self._is_silent[stated.filter(pl.col("weight") >= STATED)["row"]] = False
        self._booked, self._keys = np.unique(booked), np.empty(0, np.int64)
        if not self._is_silent.any():
            return
        words = notes["words"]["row", "word"].filter(pl.col("word").str.contains("^[a-z]{3,}$"))
        silent = words.filter(self._is_silent[words["row"]]).unique()
        holders = words.join(silent, on="word", how="semi").unique().filter(pl.len().over("word") <= MOST_NOTES)
        told = holders.join(likeliest(stated.filter(pl.col("weight") >= 0.03), MOST_FIGURES)["row", "value"], on="row")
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
