"""The kinds of field that two tables have in common, prepared for comparison."""

from er.fields.amount.compare import Amounts
from er.fields.clock.compare import Times
from er.fields.code.compare import Codes
from er.fields.date.compare import Dates
from er.fields.evidence import Comparer, Comparison, Habits, Pairs, Side
from er.fields.sign.compare import Directions
from er.fields.words.compare import Words


class Fields:
    def __init__(self, records: Side, notes: Side) -> None:
        self.records, self.notes = records, notes

        def shared(kind: str) -> bool:
            return not (getattr(records, kind).is_empty() or getattr(notes, kind).is_empty())

        self.amounts = Amounts(records, notes) if shared("amounts") else None
        self.dates = Dates(records, notes) if shared("dates") else None
        self.codes = Codes(records, notes) if shared("codes") else None
        self.words = Words(records, notes) if shared("words") else None
        times = Times(records, notes) if shared("times") else None
        directions = Directions(records, notes) if shared("directions") and self.amounts else None
        found = (self.amounts, self.dates, times, self.words, self.codes, directions)
        self.comparers: list[Comparer] = [comparer for comparer in found if comparer]

    def compare(self, pairs: Pairs, habits: Habits) -> list[Comparison]:
        return [comparison for comparer in self.comparers for comparison in comparer.compare(pairs, habits)]

    def learn(self, sure: Pairs, habits: Habits) -> None:
        for comparer in self.comparers:
            comparer.learn(sure, habits)
