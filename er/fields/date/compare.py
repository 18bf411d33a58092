"""How far apart two dates are, in bands whose shares are learned from the tables."""

import numpy as np
import polars as pl

from er.fields.evidence import Level, Scale, Side
from er.fields.ragged import scatter
from er.fields.readings import BestReading, density, first_of_rows, share_of_others

YEAR = 365.2425
BANDS = np.array([1, 2, 3, 5, 8, 15, 31, 62, 124])
BAND_SHARES = (0.07, 0.035, 0.025, 0.015, 0.008, 0.006, 0.006, 0.004, 0.002)
WIDTHS = np.diff(BANDS, prepend=0).astype(np.float32)

SCALE = Scale(
    *(
        Level(f"{side}_{band}", share, "1 day apart" if band == 1 else "{gap} days apart", agrees=band <= 5)
        for side in ("before", "after")
        for band, share in zip(BANDS, BAND_SHARES, strict=True)
    ),
    Level("far", 0.006, "{gap} days apart", agrees=False),
    Level("same", 0.62, "same date"),
    Level("unclear", 0.01, "no such date found", agrees=False),
    firmness=8,
)


class Dates(BestReading):
    kind = "date"
    scale = SCALE

    def __init__(self, records: Side, notes: Side) -> None:
        super().__init__(records.dates, notes.dates, records.rows, notes.rows)
        mine, theirs = self.records.items, self.notes.items
        self.record_day, self.note_day = mine["day"].to_numpy(), theirs["day"].to_numpy()
        self.record_dated, self.note_dated = mine["has_year"].to_numpy(), theirs["has_year"].to_numpy()
        self.record_leap, self.record_short = _in_leap_year(self.record_day)
        self.note_leap, self.note_short = _in_leap_year(self.note_day)
        self.crowding = density(self.record_day, self.record_day, reach=15.5, usual=1 / 120)
        self.yearless_crowding = density(self.record_leap, self.record_leap, reach=15.5, usual=1 / 120)
        main = first_of_rows(mine, 1)
        self.main_days = scatter(main["row"].to_numpy(), main["day"].cast(pl.Float32).to_numpy(), records.rows)
        self.repeats = share_of_others(self.record_day, self.records.weight, records.rows)

    def grade(self, record: np.ndarray, note: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lag = self.note_day[note] - self.record_day[record]
        crowding = self.crowding[record]
        yearless = np.flatnonzero(~(self.record_dated[record] & self.note_dated[note]))
        lag[yearless] = self._lag_within_year(record[yearless], note[yearless])
        crowding[yearless] = self.yearless_crowding[record[yearless]]
        band = np.searchsorted(BANDS, np.abs(lag))
        far = band == len(BANDS)
        level = np.where(lag == 0, SCALE["same"], np.where(far, SCALE["far"], 1 + band + len(BANDS) * (lag > 0)))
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
    shifts = np.rint((years[np.lexsort((-years, -counts))[:4]] - 2000) * YEAR).astype(np.int32)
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
