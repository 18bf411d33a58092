"""Whether money went the same way on both sides, under the sign convention that the tables turn out to have."""

import numpy as np

from er.fields.evidence import MISSING, Comparison, Habits, Level, Pairs, Scale, Side
from er.fields.ragged import scatter

# How often a true pair disagrees, and how many pairs it takes to believe in opposite conventions.
# Amounts that are all positive may simply not say which way the money went.
CONVENTIONS: dict[tuple[str, ...], tuple[float, float]] = {
    ("signed", "signed"): (0.01, 0.5),
    ("signed", "text"): (0.04, 1.5),
    ("text", "text"): (0.15, 1.5),
    ("signed", "unsigned"): (0.15, 0.0),
}


def _sources(records: Side, notes: Side) -> tuple[str, ...]:
    return tuple(sorted(source for side in (records, notes) for source in side.directions["source"].head(1)))


def both_tell_direction(records: Side, notes: Side) -> bool:
    return _sources(records, notes) in CONVENTIONS


class Directions:
    def __init__(self, records: Side, notes: Side) -> None:
        self.record, self.note = (
            scatter(side.directions["row"].to_numpy(), side.directions["direction"].to_numpy(), side.rows, 0)
            for side in (records, notes)
        )
        disagreeing, self.doubt = CONVENTIONS[_sources(records, notes)]
        self.scale = Scale(
            Level("same", 1 - disagreeing, ""),
            Level("opposite", disagreeing, "money went the other way", agrees=False),
        )

    def compare(self, pairs: Pairs, habits: Habits) -> list[Comparison]:
        agreement = self.record[pairs.record] * self.note[pairs.note]
        if habits.opposite_signs is None:
            agreement = np.zeros_like(agreement)
        elif habits.opposite_signs:
            agreement = -agreement
        level = np.array([self.scale["opposite"], MISSING, self.scale["same"]], np.int8)[agreement + 1]
        return [Comparison("direction", "", self.scale, level, np.abs(agreement) * np.float32(np.log(2)))]

    def learn(self, sure: Pairs, habits: Habits) -> None:
        votes = (self.record[sure.record] * self.note[sure.note]).sum()
        habits.opposite_signs = bool(votes < -self.doubt)
