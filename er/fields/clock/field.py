"""Times of day as a kind of field: gathered from a table, and compared by how far apart they are."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from er.fields.clock.cells import read_times
from er.fields.clock.zones import DAY, read_offsets
from er.fields.comparison import ComparisonLevels, Level
from er.fields.readings import BestReading, Readings, density, share_of_others, stacked
from er.fields.scan import Mentions
from er.fields.side import FieldKind, Side, both_state

# The source of a time that states its zone ends in this and its offset, as in "booked/utc-480".
UTC = "/utc"
BANDS = np.array([0, 5, 20, 90])
WIDTHS = np.array([1, 10, 30, 140, DAY], np.float32)

LEVELS = ComparisonLevels(
    Level("same", 0.7, "same time"),
    Level("minutes", 0.08, "{gap} min apart"),
    Level("quarter", 0.04, "{gap} min apart"),
    Level("hour", 0.04, "{gap} min apart", agrees=False),
    Level("far", 0.12, "another time of day", agrees=False),
    Level("unclear", 0.02, "no such time found", agrees=False),
    prior_strength=4,
)


def _offsets(readings: Readings) -> np.ndarray:
    """Each reading's offset from UTC, or NaN."""
    offsets = pl.Series(readings.labels, dtype=pl.String).str.extract(f"{UTC}(-?[0-9]+)$").cast(pl.Float32)
    return offsets.to_numpy()[readings.source]


class Times(BestReading):
    kind = "time"
    levels = LEVELS

    def __init__(self, records: Side, notes: Side) -> None:
        super().__init__(records["times"], notes["times"], records.rows, notes.rows)
        self.record_minute = self.records.items["minute"].to_numpy().astype(np.int32)
        self.note_minute = self.notes.items["minute"].to_numpy().astype(np.int32)
        self.record_offset, self.note_offset = _offsets(self.records), _offsets(self.notes)
        self.crowding = density(self.record_minute, self.record_minute, reach=45, usual=1 / 600)
        quarter_hours = np.where(self.record_minute % 15 == 0, 0.2 / (records.rows + 3), 0)
        self.repeats = share_of_others(self.record_minute, self.records.weight, records.rows) + quarter_hours

    def grade(self, record: np.ndarray, note: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Unless both state a zone, each keeps its own time.
        ahead = np.nan_to_num(self.note_offset[note] - self.record_offset[record]).astype(np.int32)
        gap = (self.note_minute[note] - ahead - self.record_minute[record] + DAY // 2) % DAY - DAY // 2
        band = np.searchsorted(BANDS, np.abs(gap))
        chance = np.where(band == len(BANDS), 0.8, self.crowding[record] * WIDTHS[band] + self.repeats[record])
        return 1 + band, chance, gap.astype(np.float32)


LAYOUT = {"minute": pl.Int16, "weight": pl.Float32}


def gather_times(
    columns: Mapping[str, dict[str, pl.Series]], dates: dict[str, pl.DataFrame], texts: dict[str, Mentions]
) -> pl.DataFrame:
    """`columns` has the cells of each kind of column. The columns of `dates` may hold times too."""
    cells = columns["time"] | columns["date"]
    minutes = {name: read_times(column) for name, column in columns["time"].items()}
    # A time that every row has is how the export writes a bare date.
    minutes |= {name: read["minute"] for name, read in dates.items() if read["minute"].drop_nulls().n_unique() > 1}
    parts = [
        minute.to_frame("minute")
        .with_row_index("row")
        .with_columns(source=pl.lit(name), weight=1.0, utc_offset=read_offsets(cells[name]))
        for name, minute in minutes.items()
    ]
    parts += [mentions.times.with_columns(source=pl.lit(name)) for name, mentions in texts.items()]
    source = pl.concat_str("source", pl.lit(UTC) + pl.col("utc_offset").cast(pl.String), ignore_nulls=True)
    return stacked(LAYOUT, [part.with_columns(source) for part in parts]).drop_nulls("minute")


TIMES = FieldKind(
    "times",
    read=lambda cells: gather_times(cells.columns, cells.dates, cells.texts),
    comparer=Times,
    comparisons={"time": ("gap",)},
    is_comparable=both_state("times"),
)
