"""Blocking: several small views of the rows, so that one wrong field does not lose a pair."""

from typing import NamedTuple

import numpy as np
import polars as pl

from er.fields.amount.compare import with_digits_swapped
from er.fields.date.compare import with_years
from er.fields.evidence import Habits, Pairs
from er.fields.readings import first_of_rows
from er.matching.fields import Fields
from er.matching.nearest import nearest_on_plane
from er.parallel import in_threads

# One step of distance is three days, or 2% of the amount.
DAYS = 3.0
LOG_AMOUNT = 0.02
# Along a view's second axis a step counts for this much, so that it mostly breaks ties.
SECOND_AXIS = 0.04
ALL_PAIRS_UP_TO = 25  # records


class Reach(NamedTuple):
    """How far a search goes: keys and amounts tried for each note, and neighbours kept for each try."""

    keys: int
    amounts: int
    neighbours: int


NARROW = Reach(keys=1, amounts=1, neighbours=2)
WIDE = Reach(keys=6, amounts=12, neighbours=4)


class Points(NamedTuple):
    """One table in one view. A row has a point for each of its keys and readings."""

    keys: pl.DataFrame
    first_axis: pl.DataFrame | None = None
    second_axis: pl.DataFrame | None = None

    def frame(self, stretch: float = SECOND_AXIS) -> pl.DataFrame:
        points = self.keys.lazy().select("row", "key")
        for name, axis, how in (("x", self.first_axis, "inner"), ("y", self.second_axis, "left")):
            if axis is None:
                points = points.with_columns(pl.lit(None, pl.Float32).alias(name))
            else:
                points = points.join(axis.lazy().rename({"value": name}), on="row", how=how)  # type: ignore[arg-type]
        return points.with_columns(pl.col("x").fill_null(0), pl.col("y") * stretch).collect()


class Views:
    """Each row as keys (a word, two words or a code), amounts and days."""

    def __init__(self, fields: Fields, habits: Habits) -> None:
        self.record_rows = fields.records.rows
        nothing = pl.DataFrame(schema={"row": pl.UInt32, "value": pl.Float32})
        self.record_amounts = self.note_amounts = self.record_days = self.note_days = nothing
        if amounts := fields.amounts:
            mine, theirs = amounts.records.best(habits, 3), amounts.notes.best(habits, 48)
            # Of the many figures on a receipt, those that some record has come first.
            promise = pl.col("weight") * pl.when(pl.col("value").is_in(mine["value"].implode())).then(4).otherwise(1)
            theirs = theirs.sort("row", promise, descending=[False, True], maintain_order=True)
            self.record_amounts, self.note_amounts = mine.select("row", "value"), theirs.select("row", "value")
        if dates := fields.dates:
            mine, theirs = dates.records.best(habits, 2), dates.notes.best(habits, 3)
            known = pl.concat([mine, theirs]).filter("has_year")
            if not known.is_empty():
                mine, theirs = with_years(mine, known), with_years(theirs, known)
            if fields.times and not fields.amounts:
                mine, theirs = (
                    _at_times(mine, fields.times.records.best(habits, 1)),
                    _at_times(theirs, fields.times.notes.best(habits, 2)),
                )
            value = (pl.col("day") / DAYS).cast(pl.Float32).alias("value")
            self.record_days, self.note_days = mine.select("row", value), theirs.select("row", value)
        self.record_keys = pl.DataFrame(schema={"row": pl.UInt32, "key": pl.Int64})
        self.note_keys = self.record_keys.with_columns(chance=0.0)
        for at, keyed in enumerate(field for field in (fields.words, fields.codes) if field):
            mine, theirs = (side.with_columns(pl.col("key").cast(pl.Int64) * 2 + at) for side in keyed.keys())  # noqa: SIM118
            self.record_keys = pl.concat([self.record_keys, mine.unique()])
            self.note_keys = pl.concat([self.note_keys, theirs.select("row", "key", pl.col("chance").cast(pl.Float64))])
        keys = self.note_keys.join(self.record_keys.group_by("key").len("sharing"), on="key").sort(
            "row", "chance", "key"
        )
        self.note_keys = keys.filter(pl.struct("row", "key").is_first_distinct())

    def search(self, notes: np.ndarray, reach: Reach) -> Pairs:
        """Candidate partners of the given notes."""
        if self.record_rows <= ALL_PAIRS_UP_TO:
            return Pairs(np.tile(np.arange(self.record_rows), len(notes)), np.repeat(notes, self.record_rows))
        amounts, days = first_of_rows(_of(self.note_amounts, notes), reach.amounts), _of(self.note_days, notes)
        best = first_of_rows(amounts, 1)
        # Without amounts and dates, keys are all there is to go by.
        keys = first_of_rows(_of(self.note_keys, notes), reach.keys * (1 if amounts.height and days.height else 2))
        is_rare = pl.col("sharing") <= reach.neighbours
        common = keys.filter(~is_rare)
        unplaced = common.join(amounts, on="row", how="anti").join(days, on="row", how="anti")
        slips = with_digits_swapped(best) if reach is WIDE else best.clear()
        slips = slips.filter(pl.col("value").is_in(self.record_amounts["value"].implode()))
        my_keys, my_amounts, my_days = self.record_keys, _logs(self.record_amounts), self.record_days
        me, them = _under_one_key(np.arange(self.record_rows)), _under_one_key(notes)
        views = [
            (Points(my_keys), Points(pl.concat([keys.filter(is_rare), unplaced])), reach.neighbours),
            (Points(my_keys, my_days, my_amounts), Points(common, days, _logs(best)), reach.neighbours),
            (
                Points(my_keys, my_amounts, my_days),
                Points(common, _logs(first_of_rows(amounts, 2)), days),
                reach.neighbours,
            ),
            (Points(me, my_amounts, my_days), Points(them, _logs(amounts), days), reach.neighbours),
            (Points(my_keys, my_amounts, my_days), Points(first_of_rows(common, 2), _logs(slips), days), 1),
        ]
        if amounts.is_empty():
            views.append((Points(me, my_days), Points(them, days), reach.neighbours))
        return distinct_pairs(pl.concat(in_threads(lambda view: _nearest(*view), views)))

    def around(self, records: np.ndarray, notes: np.ndarray, count: int) -> Pairs:
        """Among the given rows, those of one party or reference at about the same time, whatever their amounts."""
        keys = first_of_rows(_of(self.note_keys, notes), WIDE.keys)
        mine, theirs = (
            Points(*parts).frame(1).select("row", "key", x=pl.col("y").fill_null(0), y="x")
            for parts in ((_of(self.record_keys, records), None, self.record_days), (keys, None, self.note_days))
        )
        backward = nearest_on_plane(theirs, mine, count).select(record="note", note="record")
        return distinct_pairs(pl.concat([nearest_on_plane(mine, theirs, count), backward]))


def distinct_pairs(found: pl.DataFrame) -> Pairs:
    """The pairs of a frame of `record` and `note`, once each and sorted by note."""
    both = (found["note"].cast(pl.Int64) * 2**32 + found["record"]).unique().sort().to_numpy()
    return Pairs(both & (2**32 - 1), both >> 32)


def _nearest(records: Points, notes: Points, count: int) -> pl.DataFrame:
    if notes.keys.is_empty() or (queries := notes.frame()).is_empty():
        return pl.DataFrame(schema={"record": pl.UInt32, "note": pl.UInt32})
    entries = records._replace(keys=records.keys.join(queries, on="key", how="semi")).frame()
    # A note that lacks the second axis is searched along the first alone. A record that lacks it lies in the middle.
    y = pl.col("y")
    found = [
        nearest_on_plane(entries.with_columns(y.fill_null(y.median()).fill_null(0)), queries.drop_nulls("y"), count)
    ]
    if (flat := queries.filter(y.is_null())).height:
        level = pl.lit(0, pl.Float32).alias("y")
        found.append(nearest_on_plane(entries.with_columns(level).unique(), flat.with_columns(level), count))
    return pl.concat(found)


def _of(items: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    return items.filter(pl.col("row").is_in(pl.Series(rows, dtype=pl.UInt32).implode()))


def _at_times(dates: pl.DataFrame, times: pl.DataFrame) -> pl.DataFrame:
    """Days with their time as a fraction, which tells one day's many events apart."""
    timed = dates.join(times.select("row", "minute"), on="row", how="left", maintain_order="left")
    return timed.with_columns(pl.col("day") + (pl.col("minute") / (24 * 60)).fill_null(0.5))


def _logs(amounts: pl.DataFrame) -> pl.DataFrame:
    return amounts.with_columns(((pl.col("value") + 0.01).log() / LOG_AMOUNT).cast(pl.Float32))


def _under_one_key(rows: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"row": pl.Series(rows, dtype=pl.UInt32), "key": np.zeros(len(rows), np.int64)})
