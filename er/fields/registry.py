"""The kinds of field, and those that two tables have in common."""

from functools import partial
from typing import Any

from er.fields.amount.field import AMOUNTS, Amounts
from er.fields.clock.field import TIMES, Times
from er.fields.code.field import CODES, Codes
from er.fields.comparison import Comparison, Pairs, Parameters
from er.fields.date.field import DATES, Dates
from er.fields.direction.field import DIRECTIONS
from er.fields.period.field import PERIODS
from er.fields.side import FieldKind, Side, both_have
from er.fields.wording.field import WORDING
from er.fields.words.field import WORDS, Words
from er.parallel import side_by_side

# A new kind of field is a package and an entry here. Reasons follow this order.
FIELDS: list[FieldKind] = [AMOUNTS, DATES, TIMES, WORDS, CODES, PERIODS, WORDING, DIRECTIONS]
# Raise this whenever a parser reads some text differently: watchers then parse their stored rows again.
READINGS_VERSION = 3


def column_kinds() -> list[FieldKind]:
    """The fields that bring a kind of column of their own."""
    return [kind for kind in FIELDS if kind.recognises]


class Comparers:
    """Each kind of field that two tables have in common, prepared for comparing them."""

    def __init__(self, records: Side, notes: Side) -> None:
        self.records, self.notes = records, notes
        shared = [kind for kind in FIELDS if (kind.is_comparable or both_have(kind.name))(records, notes)]
        prepared = side_by_side(*(partial(kind.comparer, records, notes) for kind in shared))
        self.by_name: dict[str, Any] = {kind.name: each for kind, each in zip(shared, prepared, strict=True)}
        # Blocking and sums look inside these.
        self.amounts: Amounts | None = self.by_name.get("amounts")
        self.dates: Dates | None = self.by_name.get("dates")
        self.times: Times | None = self.by_name.get("times")
        self.words: Words | None = self.by_name.get("words")
        self.codes: Codes | None = self.by_name.get("codes")
        self.amounts_in_text = bool(notes["amounts"]["source"].str.ends_with("/amount").any())
        self.names_only = bool(self.words and len(self.words.columns) == 1) and not (self.amounts or self.dates)
        self.amounts_are_usual = min(records.stated_share("amounts"), notes.stated_share("amounts")) >= 0.25
        # Prose may well mention a sum here and there.
        self.are_about_money = bool(self.amounts) and bool(
            self.amounts_are_usual or records.amount_columns() or notes.amount_columns()
        )
        # Where amounts and dates cannot decide, the text has to.
        self.by_text = min(side.stated_share(name) for side in (records, notes) for name in ("amounts", "dates")) < 0.5

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        return [comparison for each in self.by_name.values() for comparison in each.compare(pairs, parameters)]

    def learn(self, sure: Pairs, parameters: Parameters) -> None:
        for each in self.by_name.values():
            each.learn(sure, parameters)
