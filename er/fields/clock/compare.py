"""How far apart two times of day are."""

import numpy as np

from er.fields.evidence import Level, Scale, Side
from er.fields.readings import BestReading, density, share_of_others

DAY = 24 * 60
BANDS = np.array([0, 5, 20, 90])
WIDTHS = np.array([1, 10, 30, 140, DAY], np.float32)

SCALE = Scale(
    Level("same", 0.7, "same time"),
    Level("minutes", 0.08, "{gap} min apart"),
    Level("quarter", 0.04, "{gap} min apart"),
    Level("hour", 0.04, "{gap} min apart", agrees=False),
    Level("far", 0.12, "another time of day", agrees=False),
    Level("unclear", 0.02, "no such time found", agrees=False),
    firmness=4,
)


class Times(BestReading):
    kind = "time"
    scale = SCALE

    def __init__(self, records: Side, notes: Side) -> None:
        super().__init__(records.times, notes.times, records.rows, notes.rows)
        self.record_minute = self.records.items["minute"].to_numpy().astype(np.int32)
        self.note_minute = self.notes.items["minute"].to_numpy().astype(np.int32)
        self.crowding = density(self.record_minute, self.record_minute, reach=45, usual=1 / 600)
        quarter_hours = np.where(self.record_minute % 15 == 0, 0.2 / (records.rows + 3), 0)
        self.repeats = share_of_others(self.record_minute, self.records.weight, records.rows) + quarter_hours

    def grade(self, record: np.ndarray, note: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        gap = (self.note_minute[note] - self.record_minute[record] + DAY // 2) % DAY - DAY // 2
        band = np.searchsorted(BANDS, np.abs(gap))
        chance = np.where(band == len(BANDS), 0.8, self.crowding[record] * WIDTHS[band] + self.repeats[record])
        return 1 + band, chance, gap.astype(np.float32)
