"""Dates as a kind of field: gathered from a table, and compared in bands of days."""

import numpy as np
import polars as pl

from er.arrays import scatter
from er.fields.clock.zones import days_in_utc, read_offsets
from er.fields.comparison import Comparison, ComparisonLevels, Level, Pairs, Parameters
from er.fields.date.calendar import NO_YEAR
from er.fields.date.cells import ORDERS
from er.fields.readings import BestReading, density, first_of_rows, likeliest, share_of_others, stacked
from er.fields.scan import Mentions
from er.fields.side import FieldKind, Side, both_state

YEAR = 365.2425
BANDS = np.array([1, 2, 3, 5, 8, 15, 31, 62, 124])
BAND_SHARES = (0.07, 0.035, 0.025, 0.015, 0.008, 0.006, 0.006, 0.004, 0.002)
WIDTHS = np.diff(BANDS, prepend=0).astype(np.float32)

LEVELS = ComparisonLevels(
    *(
        Level(f"{side}_{band}", share, "1 day apart" if band == 1 else "{gap} days apart", agrees=band <= 5)
        for side in ("before", "after")
        for band, share in zip(BANDS, BAND_SHARES, strict=True)
    ),
    Level("far", 0.006, "{gap} days apart", agrees=False),
    Level("same", 0.62, "same date"),
    Level("unclear", 0.01, "no such date found", agrees=False),
    prior_strength=8,
)
REACH = np.array([np.nan, *BANDS, *BANDS, np.inf, 0, np.nan])  # the most days apart at each level
MOST_YEARS = 8  # in which a date without a year is sought


class Dates(BestReading):
    kind = "date"
    levels = LEVELS

    def __init__(self, records: Side, notes: Side) -> None:
        super().__init__(records["dates"], notes["dates"], records.rows, notes.rows)
        mine, theirs = self.records.items, self.notes.items
        self.record_day, self.note_day = mine["day"].to_numpy(), theirs["day"].to_numpy()
        self.record_dated, self.note_dated = mine["has_year"].to_numpy(), theirs["has_year"].to_numpy()
        self.record_leap, self.record_short = _in_leap_year(self.record_day)
        self.note_leap, self.note_short = _in_leap_year(self.note_day)
        self.crowding = density(self.record_day, self.record_day, reach=15.5, usual=1 / 120)
        self.yearless_crowding = density(self.record_leap, self.record_leap, reach=15.5, usual=1 / 120)
        main = first_of_rows(mine, 1)
        self.main_days = scatter(main["row"].to_numpy(), main["day"].cast(pl.Float32).to_numpy(), records.rows)
        self.record_in_utc, self.note_in_utc = (
            items["source"].str.ends_with("/utc").to_numpy() for items in (mine, theirs)
        )
        self.repeats = share_of_others(self.record_day, self.records.weight, records.rows)

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        [dates] = super().compare(pairs, parameters)
        # Forty days are nothing in books where half of the partners lie further apart.
        shares = np.exp(parameters.log_m("date:", LEVELS))
        as_far = (REACH[None, :] >= REACH[:, None]) @ shares
        dates.details["lag_share"] = np.where(np.isnan(REACH), np.nan, as_far).astype(np.float32)[dates.level]
        return [dates]

    def grade(self, record: np.ndarray, note: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lag = self.note_day[note] - self.record_day[record]
        crowding = self.crowding[record]
        yearless = np.flatnonzero(~(self.record_dated[record] & self.note_dated[note]))
        lag[yearless] = self._lag_within_year(record[yearless], note[yearless])
        crowding[yearless] = self.yearless_crowding[record[yearless]]
        band = np.searchsorted(BANDS, np.abs(lag))
        # A day in UTC is only comparable with another such day.
        band[self.record_in_utc[record] != self.note_in_utc[note]] = len(BANDS)
        far = band == len(BANDS)
        level = np.select([far, lag == 0], [LEVELS["far"], LEVELS["same"]], 1 + band + len(BANDS) * (lag > 0))
        chance = np.maximum(crowding * WIDTHS[np.minimum(band, len(BANDS) - 1)], self.repeats[record])
        return level, np.where(far, 0.7, np.minimum(chance, np.where(lag == 0, 1, 0.5))), lag.astype(np.float32)

    def _lag_within_year(self, record: np.ndarray, note: np.ndarray) -> np.ndarray:
        mine, theirs = self.record_leap[record], self.note_leap[note]
        lag = (theirs - mine + 183) % 366 - 183
        skips_leap_day = (self.record_short[record] | self.note_short[note]) & ((mine < 60) != (mine + lag < 60))
        return lag - np.sign(lag) * skips_leap_day


def with_years(dates: pl.DataFrame, known: np.ndarray) -> pl.DataFrame:
    """`dates`, with each that lacks a year repeated in the commonest years of the `known` days."""
    has_year = dates["has_year"].to_numpy()
    if has_year.all():
        return dates
    years, counts = np.unique(_years(known), return_counts=True)
    shifts = np.rint((years[np.lexsort((-years, -counts))[:MOST_YEARS]] - NO_YEAR) * YEAR).astype(np.int32)
    yearless = np.flatnonzero(~has_year)
    days = (dates["day"].to_numpy()[yearless, None] + shifts).ravel()
    inside = (days >= known.min() - 45) & (days <= known.max() + 45)
    placed = dates[yearless.repeat(len(shifts))[inside]].with_columns(pl.Series("day", days[inside]))
    return pl.concat([dates[np.flatnonzero(has_year)], placed])


def _years(days: np.ndarray) -> np.ndarray:
    return days.astype("datetime64[D]").astype("datetime64[Y]").astype(np.int32) + 1970


def _in_leap_year(days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each day's number in a leap year, and whether its own year is none."""
    year = _years(days)
    is_short = (year % 4 != 0) | ((year % 100 == 0) & (year % 400 != 0))
    day = days - (year - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(np.int32) + 1
    return day + (is_short & (day >= 60)), is_short


LAYOUT = {"day": pl.Int32, "has_year": pl.Boolean, "weight": pl.Float32}
# A date in a bank's text up to this many days before the booking is when the payment was made.
SETTLEMENT_DAYS = 14
ROW, WEIGHT = pl.col("row"), pl.col("weight")


def gather_dates(
    columns: dict[str, pl.DataFrame],
    texts: dict[str, Mentions],
    written_on: pl.Series | None,
    order: str | None,
    cells: dict[str, pl.Series],
) -> pl.DataFrame:
    """`written_on` is the date in each row's main column, and `order` the order of day and month that the user gave.

    `cells` are the `columns` as written. A timestamp that states its zone gives its day in UTC too.
    """
    in_text, in_utc = [], []
    for name, mentions in texts.items():
        found = mentions.dates.with_columns(
            day=pl.col("date").cast(pl.Int32), source=pl.format("{}/{}", pl.lit(name), "reading")
        )
        if order:
            stated = ORDERS[order]
            unlikely = pl.col("reading").str.ends_with("_first") & (pl.col("reading") != stated)
            found = found.with_columns(weight=pl.when(unlikely).then(WEIGHT / 20).otherwise(WEIGHT))
        earlier = (
            (pl.lit(written_on).gather(ROW).cast(pl.Int32) - pl.col("day")) if written_on is not None else pl.lit(-1)
        )
        found = found.with_columns(settles=earlier.is_between(1, SETTLEMENT_DAYS).fill_null(False))
        in_text.append(
            found.with_columns(weight=pl.when("settles").then(WEIGHT.clip(lower_bound=0.9)).otherwise(WEIGHT))
        )
        if mentions.times["utc_offset"].count():
            zoned = likeliest(mentions.times.drop_nulls("utc_offset"), 1).select("row", "minute", "utc_offset")
            stamps = found.join(zoned, on="row", maintain_order="left")
            in_utc.append(days_in_utc(stamps).with_columns(source=pl.lit(f"{name}/utc")))
    settled = pl.concat([pl.Series(dtype=pl.UInt32), *(found.filter("settles")["row"] for found in in_text)])
    parts = []
    for at, (name, read) in enumerate(columns.items()):
        weight = pl.when(ROW.is_in(settled.implode())).then(0.2).otherwise(1.0 if at == 0 else 0.6)
        read = read.with_row_index("row").with_columns(weight=weight)
        unsettled = pl.when(pl.col("other_date").is_not_null()).then(pl.lit(f"{name}/either")).otherwise(pl.lit(name))
        parts.append(read.with_columns(day=pl.col("date").cast(pl.Int32), source=unsettled))
        parts.append(read.with_columns(day=pl.col("other_date").cast(pl.Int32), source=pl.lit(f"{name}/other")))
        # A time that every row has is how the export writes a bare date.
        if read["minute"].drop_nulls().n_unique() > 1:
            stamps = days_in_utc(read.with_columns(utc_offset=read_offsets(cells[name])))
            # Most notes state no zone, and mean the export's own day.
            in_utc.append(stamps.with_columns(source=pl.lit(f"{name}/utc"), weight=0.3 * WEIGHT))
    return stacked(LAYOUT, parts + in_text + in_utc).drop_nulls("day")


DATES = FieldKind(
    "dates",
    read=lambda cells: gather_dates(
        cells.dates, cells.texts, cells.written_on, cells.date_order, cells.columns["date"]
    ),
    comparer=Dates,
    comparisons={"date": ("gap", "lag_share")},
    is_comparable=both_state("dates"),
    needed_by_others=True,
)
