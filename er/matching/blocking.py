"""Blocking: several small views of the rows, so that one wrong field does not lose a pair."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import (
    distinct,
    distinct_couples,
    earlier_repeats,
    first_of_runs,
    is_among,
    runs_of,
    scatter,
    sorting_order,
)
from er.fields.amount.field import with_digits_swapped
from er.fields.comparison import Pairs, Parameters
from er.fields.date.field import with_years
from er.fields.registry import Comparers
from er.matching.nearest import NO_VALUES, Points, Values, as_points, nearest_on_plane
from er.parallel import in_threads, side_by_side

# One step of distance is three days, or 2% of the amount.
DAYS = 3.0
LOG_AMOUNT = 0.02
# Along a view's second axis a step counts for this much, so that it mostly breaks ties.
SECOND_AXIS = 0.04
ALL_PAIRS_UP_TO = 25  # records
SMALL_TABLES = 15_000  # pairs
LARGE_TABLES = 2000  # rows of the smaller one


class Extent(Enum):
    """Which rows of the tables a linker holds."""

    ALL = auto()
    NEIGHBOURS = auto()  # those that are like some new rows
    NEIGHBOURS_AND_DAYS = auto()  # and all the rows of those days that lack a partner


class Reach(NamedTuple):
    """How far a search goes: keys and amounts tried for each note, and neighbours kept for each try."""

    keys: int
    amounts: int
    neighbours: int
    slips: bool = True  # whether amounts are also tried with two digits swapped
    near_amounts: int | None = None  # how many of the amounts are sought roughly too, with no key; by default all


NARROW = Reach(keys=1, amounts=1, neighbours=2, slips=False)
WIDE = Reach(keys=6, amounts=12, neighbours=4)
AMONG_NEIGHBOURS = Reach(keys=2, amounts=12, neighbours=2)
# In large tables every amount has near neighbours, and a common word has many rows on any day.
NARROW_IN_LARGE = NARROW._replace(near_amounts=0)
WIDE_IN_LARGE = Reach(keys=4, amounts=12, neighbours=3, near_amounts=1)
SAME_SEASON = 45  # days


class View(NamedTuple):
    """The keys of the records and of the notes, followed by up to two axes each."""

    records: tuple[Values, ...]
    notes: tuple[Values, ...]
    neighbours: int


class Views:
    """Each row as keys (a word, two words or a code), amounts and days."""

    def __init__(self, fields: Comparers, parameters: Parameters) -> None:
        self.record_rows, self.note_rows = fields.records.rows, fields.notes.rows
        self.are_small = self.record_rows * self.note_rows <= SMALL_TABLES
        self.are_large = min(self.record_rows, self.note_rows) > LARGE_TABLES and not fields.by_text
        self.narrow, self.wide = (NARROW_IN_LARGE, WIDE_IN_LARGE) if self.are_large else (NARROW, WIDE)
        keys, amounts, days = side_by_side(
            lambda: numbered_keys(fields, 2 * WIDE.keys),
            lambda: _amounts(fields, parameters),
            lambda: _days(fields, parameters),
        )
        self.record_keys, self.note_keys = keys
        self.record_amounts, self.note_amounts = amounts
        self.record_days, self.note_days = days
        self.sharing = np.bincount(self.record_keys.value)  # per key, how many records have it

    def search(self, notes: np.ndarray, reach: Reach, records: np.ndarray | None = None) -> Pairs:
        """Candidate partners of the given notes, among the given records or all. Both are sorted."""
        if self.record_rows <= ALL_PAIRS_UP_TO or self.are_small:
            return Pairs(np.tile(np.arange(self.record_rows), len(notes)), np.repeat(notes, self.record_rows))
        amounts, days = self.note_amounts.of(notes).first(reach.amounts), self.note_days.of(notes)
        best = amounts.first(1)
        # Without amounts and dates, keys are all there is to go by.
        keys = self.note_keys.of(notes).first(reach.keys * (1 if amounts.size and days.size else 2))
        is_rare = self.sharing[keys.value] <= reach.neighbours
        is_placed = np.isin(keys.row, np.append(amounts.row, days.row), kind="table")
        common = keys.take(~is_rare)
        mine = self.record_keys, self.record_amounts, self.record_days
        my_keys, my_figures, my_days = mine if records is None else (each.of(records) for each in mine)
        my_amounts = _logs(my_figures)
        me, them = _under_one_key(np.arange(self.record_rows) if records is None else records), _under_one_key(notes)
        near = amounts if reach.near_amounts is None else amounts.first(reach.near_amounts)
        # Beside equal amounts, near ones are left for the wide search, unless no date can place the note.
        by_amount = common if near.size else common.take(~np.isin(common.row, days.row, kind="table"))
        views = [
            View((me, my_amounts, my_days), (them, _logs(near), days), reach.neighbours),
            View((my_keys, my_days, my_amounts), (common, days, _logs(best)), reach.neighbours),
            View((my_keys, my_amounts, my_days), (by_amount, _logs(amounts.first(2)), days), reach.neighbours),
            View((my_keys,), (keys.take(is_rare | ~is_placed),), reach.neighbours),
        ]
        if reach.near_amounts is not None:
            my_equal, equal = _amounts_as_keys(my_figures, amounts)
            is_dated = np.isin(equal.row, days.row, kind="table")
            views.append(View((my_equal, my_days), (equal, days), reach.neighbours))
            views.append(View((my_equal,), (equal.take(~is_dated),), reach.neighbours))
        if reach.slips:
            views.append(View((my_keys, my_amounts, my_days), (common.first(2), _logs(self._slips(best)), days), 1))
        if not amounts.size:
            views.append(View((me, my_days), (them, days), reach.neighbours))
        return distinct_pairs(*(pairs for found in in_threads(_nearest, views) for pairs in found))

    def around(self, records: np.ndarray, notes: np.ndarray, count: int) -> Pairs:
        """Among the given rows, those of one party or reference at about the same time, whatever their amounts."""
        if self.are_small:
            return Pairs(np.tile(records, len(notes)), np.repeat(notes, len(records)))
        mine = _by_day(self.record_keys.of(records), self.record_days)
        theirs = _by_day(self.note_keys.of(notes).first(WIDE.keys), self.note_days)
        if not self.are_large:
            return distinct_pairs(*_both_ways(mine, theirs, count))
        # Only a note's rarest key, such as an invoice number, may tie it to a row of another season.
        rarest = _by_day(self.note_keys.of(notes).first(1), self.note_days)
        return distinct_pairs(*_both_ways(mine, theirs, count, SAME_SEASON / DAYS), *_both_ways(mine, rarest, count))

    def days(self) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest day of each record and of each note, or NaN."""
        mine, theirs = (
            scatter(days.row, np.rint(days.value * DAYS), rows)
            for days, rows in ((self.record_days.first(1), self.record_rows), (self.note_days.first(1), self.note_rows))
        )
        return mine, theirs

    def _slips(self, amounts: Values) -> Values:
        """The records' amounts that these would be with two digits swapped."""
        owner, swapped = with_digits_swapped(amounts.value)
        return Values(amounts.row[owner], swapped).take(is_among(swapped, self.record_amounts.value))


def distinct_pairs(*found: Pairs) -> Pairs:
    """The pairs, once each and sorted by note."""
    none = np.empty(0, np.uint32)
    record, note = map(np.concatenate, zip(Pairs(none, none), *found, strict=True))
    return Pairs(*reversed(distinct_couples(note, record)))


def _amounts(fields: Comparers, parameters: Parameters) -> tuple[Values, Values]:
    if not (amounts := fields.amounts):
        return NO_VALUES, NO_VALUES
    mine, theirs = amounts.records.best(parameters, 3), amounts.notes.best(parameters, 48)
    # Of the many figures on a receipt, those that some record has come first.
    promise = pl.col("weight") * pl.when(pl.col("value").is_in(mine["value"].implode())).then(4).otherwise(1)
    theirs = theirs.sort("row", promise, descending=[False, True], maintain_order=True)
    return Values.of_column(mine, "value"), Values.of_column(theirs, "value")


def _days(fields: Comparers, parameters: Parameters) -> tuple[Values, Values]:
    if not (dates := fields.dates):
        return NO_VALUES, NO_VALUES
    mine, theirs = dates.records.best(parameters, 2), dates.notes.best(parameters, 3)
    known = np.concatenate([side["day"].to_numpy()[side["has_year"].to_numpy()] for side in (mine, theirs)])
    if len(known):
        mine, theirs = with_years(mine, known), with_years(theirs, known)
    if fields.times and not fields.amounts:
        mine = _at_times(mine, fields.times.records.best(parameters, 1))
        theirs = _at_times(theirs, fields.times.notes.best(parameters, 2))
    my_days, their_days = (Values.of_column(side, "day") for side in (mine, theirs))
    return _in_steps(my_days, DAYS), _in_steps(their_days, DAYS)


def _nearest(view: View) -> list[Pairs]:
    if not (queries := as_points(*view.notes)).size:
        return []
    keys, *axes = view.records
    entries = as_points(keys.take(np.isin(keys.value, queries.key, kind="table")), *axes)
    # A note that lacks the second axis is searched along the first alone. A record that lacks it lies in the middle.
    is_flat, found = np.isnan(queries.y), []
    if not is_flat.all():
        known = entries.y[~np.isnan(entries.y)]
        y = np.nan_to_num(entries.y, nan=float(np.median(known)) if len(known) else 0)
        asked = queries._replace(y=queries.y * SECOND_AXIS).take(~is_flat)
        found.append(nearest_on_plane(entries._replace(y=y * SECOND_AXIS), asked, view.neighbours))
    if is_flat.any():
        flat = as_points(keys.take(np.isin(keys.value, queries.key[is_flat], kind="table")), *axes[:1])
        found.append(nearest_on_plane(_level(flat), _level(queries.take(is_flat)), view.neighbours))
    return found


def _both_ways(mine: Points, theirs: Points, count: int, within: float = np.inf) -> list[Pairs]:
    """The nearest records of each note, and the nearest notes of each record."""
    return side_by_side(
        lambda: nearest_on_plane(mine, theirs, count, within),
        lambda: Pairs(*reversed(nearest_on_plane(theirs, mine, count, within))),
    )


def _level(points: Points) -> Points:
    return points._replace(y=np.zeros(points.size, np.float32))


def _by_day(keys: Values, days: Values) -> Points:
    points = as_points(keys, None, days)
    return _level(points._replace(x=np.nan_to_num(points.y)))


def _at_times(dates: pl.DataFrame, times: pl.DataFrame) -> pl.DataFrame:
    """Days with their time as a fraction, which tells one day's many events apart."""
    timed = dates.join(times.select("row", "minute"), on="row", how="left", maintain_order="left")
    return timed.with_columns(pl.col("day") + (pl.col("minute") / (24 * 60)).fill_null(0.5))


def _logs(amounts: Values) -> Values:
    return _in_steps(amounts._replace(value=np.log(amounts.value + 0.01)), LOG_AMOUNT)


def _amounts_as_keys(mine: Values, theirs: Values) -> tuple[Values, Values]:
    """The records' amounts, numbered, and the notes' amounts that are among them."""
    known = distinct(mine.value)
    (my_number, _), (number, is_known) = (runs_of(known, each.value) for each in (mine, theirs))
    their_keys = Values(theirs.row, number.astype(np.uint32)).take(is_known > 0)
    return Values(mine.row, my_number.astype(np.uint32)), their_keys


def _in_steps(values: Values, step: float) -> Values:
    return values._replace(value=(values.value / step).astype(np.float32))


def _under_one_key(rows: np.ndarray) -> Values:
    return Values(rows.astype(np.uint32), np.zeros(len(rows), np.uint32))


# The larger the tables, the more words and codes each note may stand for, and too many to sort at once.
NOTES_AT_ONCE = 20_000


def numbered_keys(fields: Comparers, most: int) -> tuple[Values, Values]:
    """The keys of the records, numbered from 0, and each note's `most` rarest among them."""
    keyed = [field.blocking_keys() for field in (fields.words, fields.codes) if field]
    if not keyed:
        return (Values(NO_VALUES.row, NO_VALUES.row),) * 2
    keys = [pl.col("key").cast(pl.Int64) * len(keyed) + at for at in range(len(keyed))]
    mine = pl.concat(each.records.select("row", key) for each, key in zip(keyed, keys, strict=True))
    known = distinct(mine["key"].to_numpy())
    held = distinct_couples(mine["row"].to_numpy(), runs_of(known, mine["key"].to_numpy())[0])
    records = Values(*(each.astype(np.uint32) for each in held))
    is_within = fields.records is fields.notes
    holders = np.bincount(records.value)

    def rarest(first: int) -> Values:
        parts = []
        for each, key in zip(keyed, keys, strict=True):
            for notes in each.notes:
                start, end = np.searchsorted(
                    notes["row"].to_numpy(), np.array([first, first + NOTES_AT_ONCE], np.uint32)
                )
                parts.append(notes[start:end].select("row", key, pl.col("chance").cast(pl.Float32)))
        row, held, chance = (column.to_numpy() for column in pl.concat(parts))
        # The bits of a positive float sort as the float does.
        order = sorting_order((row - first).astype(np.int64) << 24 | chance.view(np.uint32) >> 8)
        if not is_within:
            order = order[first_of_runs(row[order], 3 * most)]  # a word may stand several times
        number, is_known = runs_of(known, held[order])
        found = Values(row[order], number.astype(np.uint32)).take(is_known > 0)
        found = found.take(earlier_repeats((found.row - first).astype(np.int64) * len(known) + found.value) == 0)
        # Within one table, a key that one row holds finds only that row.
        return found.take(holders[found.value] > is_within).first(most)

    found = in_threads(rarest, range(0, fields.notes.rows, NOTES_AT_ONCE))
    return records, Values(*map(np.concatenate, zip(*found, strict=True)))
