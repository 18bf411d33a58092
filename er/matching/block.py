"""Blocking: several small views of the rows, so that one wrong field does not lose a pair."""

from typing import NamedTuple

import numpy as np
import polars as pl

from er.fields.date.compare import with_years
from er.fields.evidence import Habits, Pairs
from er.fields.readings import first_of_rows
from er.matching.fields import Fields
from er.matching.nearest import nearest_on_plane

# One step of distance is three days, or 2% of the amount.
DAYS = 3.0
LOG_AMOUNT = 0.02
FEW_ROWS = 25


class Reach(NamedTuple):
    """How far a search goes: keys and amounts tried for each note, and neighbours kept for each try."""

    keys: int
    amounts: int
    neighbours: int


NARROW = Reach(keys=1, amounts=1, neighbours=2)
WIDE = Reach(keys=4, amounts=12, neighbours=4)


class Views:
    """Each row as points: keys (a word, two words or a code), amounts and days."""

    def __init__(self, fields: Fields, habits: Habits) -> None:
        self.record_rows, self.note_rows = fields.records.rows, fields.notes.rows
        nothing = pl.DataFrame(schema={"row": pl.UInt32, "value": pl.Float32})
        self.record_amounts = self.note_amounts = self.record_days = self.note_days = nothing
        if amounts := fields.amounts:
            value = ((pl.col("value") + 0.01).log() / LOG_AMOUNT).cast(pl.Float32)
            mine, theirs = amounts.records.best(habits, 3), amounts.notes.best(habits, 48)
            # Of the many figures on a receipt, those that some record has come first.
            promise = pl.col("weight") * pl.when(pl.col("value").is_in(mine["value"].implode())).then(4).otherwise(1)
            theirs = theirs.sort("row", promise, descending=[False, True], maintain_order=True)
            self.record_amounts, self.note_amounts = (items.select("row", value) for items in (mine, theirs))
        if dates := fields.dates:
            mine, theirs = dates.records.best(habits, 2), dates.notes.best(habits, 3)
            known = pl.concat([mine, theirs]).filter("has_year")
            if not known.is_empty():
                mine, theirs = with_years(mine, known), with_years(theirs, known)
            value = (pl.col("day") / DAYS).cast(pl.Float32).alias("value")
            self.record_days, self.note_days = (items.select("row", value) for items in (mine, theirs))
        self.record_keys = pl.DataFrame(schema={"row": pl.UInt32, "key": pl.Int64})
        self.note_keys = self.record_keys.with_columns(chance=0.0)
        for at, keyed in enumerate(filter(None, (fields.words, fields.codes))):
            mine, theirs = (keys.with_columns(pl.col("key").cast(pl.Int64) * 2 + at) for keys in keyed.keys())
            self.record_keys = pl.concat([self.record_keys, mine.unique()])
            self.note_keys = pl.concat([self.note_keys, theirs.select("row", "key", pl.col("chance").cast(pl.Float64))])
        sharing = self.record_keys.group_by("key").len("sharing")
        keys = self.note_keys.join(sharing, on="key").group_by("row", "key", "sharing").agg(pl.col("chance").min())
        self.note_keys = keys.sort("row", "chance", "key")

    def search(self, notes: np.ndarray, reach: Reach) -> Pairs:
        """Candidate partners of the given notes."""
        if min(self.record_rows, self.note_rows) <= FEW_ROWS and self.record_rows <= 40 * FEW_ROWS:
            return Pairs(np.tile(np.arange(self.record_rows), len(notes)), np.repeat(notes, self.record_rows))
        amounts = first_of_rows(_of(self.note_amounts, notes), reach.amounts)
        days = _of(self.note_days, notes)
        # Without amounts and dates, keys are all there is to go by.
        tries = reach.keys * (1 if amounts.height and days.height else 2)
        keys = first_of_rows(_of(self.note_keys, notes), tries)
        is_rare = pl.col("sharing") <= reach.neighbours
        rare, common = (keys.filter(chosen).select("row", "key") for chosen in (is_rare, ~is_rare))
        everyone = (
            pl.DataFrame({"row": rows, "key": 0}, self.record_keys.schema)
            for rows in (np.arange(self.record_rows), notes)
        )
        all_records, all_notes = everyone
        main = first_of_rows(amounts, min(2, reach.amounts))
        unplaced = common.join(amounts, on="row", how="anti").join(days, on="row", how="anti")
        searches = [
            (self.record_keys, None, None, pl.concat([rare, unplaced]), None, None),
            (self.record_keys, self.record_days, self.record_amounts, common, days, first_of_rows(amounts, 1)),
            (self.record_keys, self.record_amounts, self.record_days, common, main, days),
            (all_records, self.record_amounts, self.record_days, all_notes, amounts, days),
        ]
        if amounts.is_empty():
            searches.append((all_records, self.record_days, None, all_notes, days, None))
        found = [nearest_on_plane(_points(*search[:3]), _points(*search[3:]), reach.neighbours) for search in searches]
        return distinct_pairs(pl.concat(found))

    def around(self, records: np.ndarray, notes: np.ndarray, count: int) -> Pairs:
        """Among the given rows, those of the same party or reference at about the same time, whatever their amounts."""
        keys = first_of_rows(_of(self.note_keys, notes), WIDE.keys + 2).select("row", "key")
        mine = _points(_of(self.record_keys, records), None, self.record_days).rename({"x": "y", "y": "x"})
        theirs = _points(keys, None, self.note_days).rename({"x": "y", "y": "x"})
        forward = nearest_on_plane(mine, theirs, count)
        backward = nearest_on_plane(theirs, mine, count).select(record="note", note="record")
        return distinct_pairs(pl.concat([forward, backward]))


def distinct_pairs(found: pl.DataFrame) -> Pairs:
    """The pairs of a frame of `record` and `note`, once each and sorted by note."""
    both = (
        found.select((pl.col("note").cast(pl.Int64) * 2**32 + pl.col("record")).unique().sort()).to_series().to_numpy()
    )
    return Pairs(both & (2**32 - 1), both >> 32)


def _of(items: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    return items.filter(pl.col("row").is_in(pl.Series(rows, dtype=pl.UInt32).implode()))


def _points(keys: pl.DataFrame, x: pl.DataFrame | None, y: pl.DataFrame | None) -> pl.DataFrame:
    """A point for each key and reading. A row needs an `x` to have one; without a `y` it lies at 0."""
    points, zero = keys.lazy(), pl.lit(0, pl.Float32)
    points = points.with_columns(x=zero) if x is None else points.join(x.lazy().rename({"value": "x"}), on="row")
    if y is None:
        return points.with_columns(y=zero).collect()
    return (
        points.join(y.lazy().rename({"value": "y"}), on="row", how="left")
        .with_columns(pl.col("y").fill_null(0))
        .collect()
    )
