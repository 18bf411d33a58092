"""The difference between the amounts of rows that belong together: a pair, or a group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import scatter
from er.fields.amount.field import LEVELS, SETTLED, Amounts
from er.fields.comparison import MISSING, Pairs, Parameters
from er.fields.readings import Readings
from er.fields.registry import Comparers
from er.fields.side import Side

# Where more true pairs than this have opposite signs, the signs do not say which way the money went.
UNRELIABLE_SIGNS = 0.07
# A figure in a note that weighs less is no payment, unless it makes a group add up.
LEAST_PAYMENT = 0.1


def exact(value: float) -> Decimal:
    """Through its shortest text, a float gives back the decimal that was written."""
    return Decimal(repr(value))


class Entry(NamedTuple):
    """One row's amount."""

    row: int
    amount: Decimal
    currency: str | None  # its possible codes


@dataclass(frozen=True)
class Balance:
    """The entries of a pair or group, all signed as the records sign them."""

    records: list[Entry]
    notes: list[Entry]
    notes_sign: int  # what turns these signs into the notes' own
    is_foreign: bool  # whether the currencies differ

    @cached_property
    def totals(self) -> tuple[Decimal, Decimal]:
        return _total(self.records), _total(self.notes)

    @property
    def difference(self) -> Decimal | None:
        """The records less the notes."""
        return None if self.is_foreign else self.totals[0] - self.totals[1]


class Book:
    """One table's amounts. A row's amount is that of its main column or, without one, a figure in its text."""

    def __init__(self, side: Side, readings: Readings) -> None:
        self.side, self.readings, items = side, readings, readings.items
        self.value, self.currency = items["value"].to_numpy(), items["currency"]
        in_column = np.flatnonzero(items["base"].is_null() & (items["role"] == "amount") & (items["weight"] == 1))
        self.column = np.full(side.rows, -1)  # each row's reading, or -1
        self.column[readings.row[in_column]] = in_column
        directions = side["directions"]
        self.is_signed = "signed" in directions["source"].head(1)
        self.direction = scatter(directions["row"].to_numpy(), directions["direction"].to_numpy(), side.rows, 0)

    def entry(self, reading: int) -> Entry:
        row = int(self.readings.row[reading])
        amount = exact(float(self.value[reading]))
        return Entry(row, -amount if self.is_signed and self.direction[row] < 0 else amount, self.currency[reading])

    def figures(self, row: int) -> range:
        """The readings that a row's amount may be, likeliest first."""
        if (column := int(self.column[row])) >= 0:
            return range(column, column + 1)
        return range(self.readings.starts[row], self.readings.starts[row + 1])


class Matched(NamedTuple):
    """For each pair, the two readings that it was matched on, and their comparison level."""

    record: np.ndarray
    note: np.ndarray
    level: np.ndarray


class Books:
    """The amounts of both tables."""

    def __init__(self, fields: Comparers, amounts: Amounts, parameters: Parameters) -> None:
        self.amounts, self.parameters = amounts, parameters
        self.records, self.notes = Book(fields.records, amounts.records), Book(fields.notes, amounts.notes)
        self._convention = -1 if parameters.opposite_signs else 1
        self._trusts_signs = self.records.is_signed and self.notes.is_signed and parameters.opposite_signs is not None
        if self._trusts_signs:
            levels = fields.by_name["directions"].levels
            self._trusts_signs = parameters.log_m("direction:", levels)[levels["opposite"]] < np.log(UNRELIABLE_SIGNS)

    def matched(self, pairs: Pairs) -> Matched:
        pair, record, note, level = self.amounts.chosen(pairs, self.parameters)
        found = Matched(np.full(pairs.size, -1), np.full(pairs.size, -1), np.full(pairs.size, MISSING))
        found.record[pair], found.note[pair], found.level[pair] = record, note, level
        return found

    def counted(self, pairs: Pairs, matched: Matched, is_one_of_several: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pairs that stand alone, the record's and the note's reading that count as their amounts, or -1."""
        is_read = matched.level != LEVELS["unclear"]
        record, note = self.records.column[pairs.record], self.notes.column[pairs.note]
        is_own_payment = is_one_of_several & (self.amounts.claims[pairs.note] > 1)
        return (
            np.where((record < 0) & is_read, matched.record, record),
            np.where(((note < 0) | is_own_payment) & is_read, matched.note, note),
        )

    def are_equal(self, pairs: Pairs, record: np.ndarray, note: np.ndarray) -> np.ndarray:
        """Which of these `counted` readings plainly leave no difference."""
        amounts = self.amounts
        clash = amounts.clash[amounts.record_currency[record], amounts.note_currency[note]]
        way = self.records.direction[pairs.record] * self.notes.direction[pairs.note] * self._convention
        is_opposite = (way < 0) & self._trusts_signs
        return (
            (record >= 0) & (note >= 0) & (self.records.value[record] == self.notes.value[note]) & ~clash & ~is_opposite
        )

    def of_pair(self, record: int, note: int) -> Balance:
        """From two `counted` readings."""
        return self._balance([self.records.entry(record)], [self.notes.entry(note)])

    def of_group(self, records: Sequence[int], notes: Sequence[int]) -> Balance | None:
        """Each row counts once. None if a row has no amount."""
        figures = [[book.figures(row) for row in rows] for book, rows in ((self.records, records), (self.notes, notes))]
        if not all(map(all, figures)):
            return None
        mine, theirs = (
            [book.entry(each[0]) for each in own] for book, own in zip((self.records, self.notes), figures, strict=True)
        )
        likeliest = self._balance(mine, theirs)
        if likeliest.difference == 0:
            return likeliest
        others = [self._balance(*each) for each in self._other_readings(mine, theirs)]
        if adding_up := next((each for each in others if each.difference == 0), None):
            return adding_up
        weights = [self.records.readings.weight[each[0]] for each in figures[0]]
        weights += [self.notes.readings.weight[each[0]] for each in figures[1]]
        return likeliest if min(weights) >= LEAST_PAYMENT else None

    def _other_readings(self, mine: list[Entry], theirs: list[Entry]) -> Iterator[tuple[list[Entry], list[Entry]]]:
        """The entries, with one row read in another way that might make them add up."""
        for own, other in self._one_reread(self.notes, theirs, mine):
            yield other, own
        yield from self._one_reread(self.records, mine, theirs)
        if len(theirs) == 1 and self.amounts.claims[row := theirs[0].row] > 1:
            # A note that tells of several payments has a figure for each record.
            rows = np.array([entry.row for entry in mine])
            matched = self.matched(Pairs(rows, np.full(len(rows), row)))
            if SETTLED[matched.level].all() and len(set(matched.note)) == len(rows):
                yield mine, [theirs[0]._replace(amount=_total([self.notes.entry(int(each)) for each in matched.note]))]

    @staticmethod
    def _one_reread(book: Book, own: list[Entry], other: list[Entry]) -> Iterator[tuple[list[Entry], list[Entry]]]:
        lacking = abs(_total(other)) - abs(_total(own))
        for at, entry in enumerate(own):
            if book.column[entry.row] < 0:
                # All the row's figures: a working is only compared if some single record has that amount.
                items = book.side["amounts"]
                start, end = np.searchsorted(items["row"].to_numpy(), [entry.row, entry.row + 1])
                if float(wanted := abs(entry.amount) + lacking) in items["value"].to_numpy()[start:end]:
                    yield [*own[:at], entry._replace(amount=wanted.copy_sign(entry.amount)), *own[at + 1 :]], other

    def _balance(self, records: list[Entry], notes: list[Entry]) -> Balance:
        is_foreign = _currencies_differ([*records, *notes])
        if self._trusts_signs:
            return Balance(records, _times(notes, self._convention), self._convention, is_foreign)
        records = _with_refunds(self.records, records, abs(_total(notes)))
        notes = _with_refunds(self.notes, notes, abs(_total(records)))
        # Without signs to go by, the money went the same way on both sides.
        sign = -1 if (_total(records) < 0) != (_total(notes) < 0) else 1
        return Balance(records, _times(notes, sign), sign, is_foreign)


def _total(entries: list[Entry]) -> Decimal:
    return sum((entry.amount for entry in entries), Decimal(0))


def _times(entries: list[Entry], sign: int) -> list[Entry]:
    return entries if sign > 0 else [entry._replace(amount=-entry.amount) for entry in entries]


def _with_refunds(book: Book, entries: list[Entry], wanted: Decimal) -> list[Entry]:
    """Unsigned rows whose words say that they went the other way are taken off, if that comes nearer to `wanted`."""
    if book.is_signed or len(entries) == 1:
        return entries
    turned = (
        [entry._replace(amount=-entry.amount) if book.direction[entry.row] == way else entry for entry in entries]
        for way in (1, -1)
    )
    return min((entries, *(each for each in turned if _total(each) > 0)), key=lambda each: abs(_total(each) - wanted))


def _currencies_differ(entries: list[Entry]) -> bool:
    stated = [set(codes.split()) for codes in {entry.currency for entry in entries} if codes]
    return len(stated) > 1 and not set.intersection(*stated)


def left_difference(pairs: pl.DataFrame, records_label: str) -> pl.Series:
    """The left amount less the right one, as the left table signs them. Every pair of a group has the group's."""
    if "difference" in pairs.columns:
        return pairs["difference"]
    name = "record_difference" if records_label == "left" else "note_difference"
    return pairs.get_column(name, default=pl.repeat(None, pairs.height, dtype=pl.Float64, eager=True)).alias(
        "difference"
    )


def once_per_group(group: str, *order: str) -> pl.Expr:
    """`difference`, left only on each group's first line by `order`, or else as the lines stand."""
    place = pl.struct(order).rank("ordinal") if order else pl.int_range(pl.len())
    is_first = pl.col(group).is_null() | (place.over(group) == (1 if order else 0))
    return pl.when(is_first).then(pl.col("difference")).alias("difference")


def figure(amount: Decimal) -> str:
    """With cents, or with as many places as the amount has."""
    places = -int(amount.normalize().as_tuple().exponent)
    return f"{amount:,.{max(places, 2)}f}"


def differences_summary(result: pl.DataFrame) -> str:
    """The count and sum of a result's differences, by decision and currency. Empty if there are none."""
    differing = result.filter(pl.col("difference") != 0)
    sentences = []
    for decision, named in (("match", "Differences in matched pairs"), ("review", "Differences in pairs to review")):
        by_currency = differing.filter(decision=decision).group_by("currency").agg("difference").sort("currency")
        sums = [
            f"{len(each):,}, adding up to {figure(sum(map(exact, each), Decimal(0)))}{f' {currency}' * bool(currency)}"
            for currency, each in by_currency.rows()
        ]
        sentences += [f"{named}: {'; '.join(sums)}."] * bool(sums)
    return " ".join(sentences)
