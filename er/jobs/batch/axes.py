"""Put the rows of a large segment in an order in which partners lie close together: by day, or else by amount."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl

from er.fields.readings import likeliest
from er.jobs.batch.readers import SideReader
from er.jobs.batch.scoring import Outcome
from er.jobs.batch.units import Unit
from er.tables.columns import Kind, Schema

PLACES = pl.Schema({"id": pl.String, "field": pl.String, "at": pl.Float64, "has_year": pl.Boolean})
MOST_READINGS = 8
LEAST_WEIGHT = 0.02  # of a row's best reading
YEARLESS_SHARE, YEAR = 0.02, 366
OVERFILL = 1.5  # a tile's rows are only cut again past this many blocks
WEEK = 7.0
FEWEST_PAIRS = 10  # to learn a margin from
TAILS = (0.005, 0.025, 0.1)  # shares of the partners that a margin may leave out at each end
# Costs count passes over the records. A missed pair is searched for everywhere, and amounts part the rows of a group.
COST_OF_MISSING, COST_OF_AMOUNTS = 10, 0.5
AT, WEIGHT = pl.col("at"), pl.col("weight")
Rows = TypeVar("Rows", pl.Series, pl.DataFrame)


@dataclass(frozen=True)
class PlaceReader:
    """The task that finds each row's likeliest days and the log of its amount, as PLACES."""

    reader: SideReader

    def __call__(self, unit: Unit) -> Outcome:
        schema = self.reader.schema
        columns = [*schema.of(Kind.date, Kind.amount)]
        if not (schema.of(Kind.date) and schema.of(Kind.amount)):
            columns += schema.of(Kind.text)
        if not columns:
            return Outcome(PLACES.to_frame())
        read = replace(self.reader, schema=Schema(tuple(columns))).input(getattr(unit, self.reader.label))
        days = likeliest(read.side["dates"], MOST_READINGS)
        # 03/04 is read as the rows that have one reading are written; where those are mixed, both ways.
        days = days.with_columns(alone=pl.len().over("row") == 1)
        days = days.with_columns(WEIGHT * (pl.col("alone").sum().over("source") + 1))
        days = likeliest(days.filter(LEAST_WEIGHT * WEIGHT.max().over("row") <= WEIGHT), 2)
        amounts = likeliest(read.side["amounts"], 1).with_columns(at=pl.col("value").log(), has_year=True)
        ids = read.ids.gather(read.place)
        places = (
            found.select(id=ids.gather(found["row"]), field=pl.lit(field), at="at", has_year="has_year").cast(PLACES)
            for field, found in (("day", days.rename({"day": "at"})), ("amount", amounts))
        )
        return Outcome(pl.concat(places))

    def fingerprint(self) -> str:
        return repr(self)


@dataclass(frozen=True)
class Axis:
    """Each side's `id` and `at`, in that order. A note's partner lies between `before` and `after` from it."""

    records: pl.DataFrame
    notes: pl.DataFrame
    wraps: bool = False  # where many dates lack a year, `at` is the day of the year
    before: float = -WEEK
    after: float = WEEK

    def windows(self, block: int) -> Iterator[tuple[pl.Series, pl.Series]]:
        """The ids of each run of notes, and of the records that are near them."""
        for run in cut(self.notes, block):
            low, high = run["at"][0] + self.before, run["at"][-1] + self.after
            since = (AT - low) % YEAR if self.wraps else AT - low
            yield run["id"], self.records.filter(since.is_between(0, high - low))["id"]

    def gaps(self, pairs: pl.DataFrame) -> np.ndarray:
        """How far each `record` lies from its `note`, for the pairs that have both places."""
        both = pairs.join(self.records, left_on="record", right_on="id").join(self.notes, left_on="note", right_on="id")
        gap = AT - pl.col("at_right")
        both = both.with_columns(gap=(gap + YEAR / 2) % YEAR - YEAR / 2 if self.wraps else gap)
        return both.sort(pl.col("gap").abs(), "gap").unique(["record", "note"], keep="first")["gap"].to_numpy()


def by_day(records: pl.DataFrame, notes: pl.DataFrame) -> Axis:
    """The axis of days, from each side's PLACES."""
    sides = [places.filter(field="day") for places in (records, notes)]
    if wraps := any((~days["has_year"]).sum() > YEARLESS_SHARE * days.height for days in sides):
        in_year = AT.cast(pl.Int32).cast(pl.Date).dt.ordinal_day().cast(pl.Float64)
        sides = [days.with_columns(in_year, has_year=True) for days in sides]
    records, notes = (days.filter("has_year").select("id", "at").sort("at", "id") for days in sides)
    return Axis(records, notes, wraps)


def by_amount(records: pl.DataFrame, notes: pl.DataFrame) -> Axis:
    records, notes = (each.filter(field="amount").select("id", "at").sort("at", "id") for each in (records, notes))
    return Axis(records, notes)


def cheapest(days: Axis, amounts: Axis, partners: pl.DataFrame, block: int) -> Axis:
    """The axis and margins that keep most of a sample of `partners` together in the fewest tiles."""
    options = []
    for axis, handicap in ((days, 0.0), (amounts, COST_OF_AMOUNTS)):
        if len(gaps := axis.gaps(partners)) < FEWEST_PAIRS:
            continue
        margins = [(np.quantile(gaps, tail), np.quantile(gaps, 1 - tail)) for tail in TAILS]
        if axis is days:
            # The parts of a group, which the sample does not show, often lie within a week.
            margins = [(min(before, -WEEK), max(after, WEEK)) for before, after in margins] + margins
        for before, after in margins:
            option = replace(axis, before=float(before), after=float(after))
            passes = sum(len(near) for _, near in option.windows(block)) / axis.records.height
            missed = 1 - ((before <= gaps) & (gaps <= after)).sum() / partners.height
            options.append((handicap + max(passes, OVERFILL) + COST_OF_MISSING * missed, option))
    return min(options, key=lambda option: option[0])[1] if options else days


def cut(rows: Rows, block: int) -> list[Rows]:
    """Equal runs that each fit a worker."""
    count = 1 if len(rows) <= block * OVERFILL else -(-len(rows) // block)
    size = max(-(-len(rows) // count), 1)
    return [rows.slice(start, size) for start in range(0, len(rows), size)]
