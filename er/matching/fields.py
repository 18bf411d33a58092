"""The kinds of field that two tables have in common, prepared for comparison."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from er.fields.amount.compare import Amounts
from er.fields.clock.compare import Times
from er.fields.code.compare import Codes
from er.fields.date.compare import Dates
from er.fields.direction.compare import Directions, both_tell_direction
from er.fields.evidence import Comparer, Comparison, Habits, Pairs, Side
from er.fields.ragged import numbered, run_heads
from er.fields.words.compare import Words
from er.parallel import side_by_side

# Any long text has something that might be a date or an amount. Below this share of rows, that is all it is.
RARELY = 0.1
Field = TypeVar("Field")


def _stated_share(side: Side, kind: str) -> float:
    """The share of rows that state a field. A doubtful reading counts for little, and a column in full."""
    items = getattr(side, kind)
    if items.is_empty():
        return 0.0
    heads = run_heads(items["row"].to_numpy())
    sources, source = numbered(items["source"][heads])
    columns = (name.rpartition("/")[0] if "/" in name else name for name in sources)
    in_text = np.array([column in side.free_text for column in columns])[source]
    stated = np.where(in_text, np.maximum.reduceat(items["weight"].to_numpy(), heads) ** 2, 1)
    return max(2 * float(stated.sum()) / side.rows, RARELY * (not in_text.all()))


class Fields:
    def __init__(self, records: Side, notes: Side) -> None:
        self.records, self.notes = records, notes

        def shared(kind: str) -> bool:
            return not (getattr(records, kind).is_empty() or getattr(notes, kind).is_empty())

        stated = {
            kind: min(_stated_share(side, kind) for side in (records, notes)) for kind in ("amounts", "dates", "times")
        }

        def prepared(field: Callable[[Side, Side], Field], is_wanted: bool) -> Field | None:
            return field(records, notes) if is_wanted else None

        self.codes: Codes | None
        self.words: Words | None
        self.amounts: Amounts | None
        self.dates: Dates | None
        self.times: Times | None
        self.codes, self.words, self.amounts, self.dates, self.times = side_by_side(
            lambda: prepared(Codes, shared("codes")),
            lambda: prepared(Words, shared("words")),
            lambda: prepared(Amounts, stated["amounts"] >= RARELY),
            lambda: prepared(Dates, stated["dates"] >= RARELY),
            lambda: prepared(Times, stated["times"] >= RARELY),
        )
        self.amounts_in_text = bool(notes.amounts["source"].str.ends_with("/amount").any())
        self.names_only = bool(self.words and len(self.words.columns) == 1) and not (self.amounts or self.dates)
        # Where amounts and dates cannot decide, the text has to.
        self.by_text = min(stated["amounts"], stated["dates"]) < 0.5
        directions = Directions(records, notes) if both_tell_direction(records, notes) and self.amounts else None
        found = (self.amounts, self.dates, self.times, self.words, self.codes, directions)
        self.comparers: list[Comparer] = [comparer for comparer in found if comparer]

    def compare(self, pairs: Pairs, habits: Habits) -> list[Comparison]:
        return [comparison for comparer in self.comparers for comparison in comparer.compare(pairs, habits)]

    def learn(self, sure: Pairs, habits: Habits) -> None:
        for comparer in self.comparers:
            comparer.learn(sure, habits)
