"""The difference between the amounts of rows that belong together: a pair, or a group."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import distinct_couples, in_parts, scatter
from er.fields.amount.field import LEVELS, SETTLED, UNIT, Amounts, in_units
from er.fields.comparison import MISSING, Pairs, Parameters
from er.fields.readings import Readings, first_of_rows
from er.fields.registry import Comparers
from er.matching.lines import Lines

# Where more true pairs than this have opposite signs, the signs do not say which way the money went.
UNRELIABLE_SIGNS = 0.07
# A figure in a note that weighs less is no payment, unless it makes a group add up.
LEAST_PAYMENT = 0.1
MOST_REREAD = 30  # other figures in a group's texts that are tried two at a time
# A table that names no currency is in one whose amounts it shows this often.
AT_HOME = 0.25
ZERO, NEAR = Decimal(0), Decimal("0.02")
MATCHED_AT_ONCE = 40_000
LARGEST_IN_UNITS = 1e11  # above this, a float does not tell every thousandth apart
UNNAMED = "?"  # the currency of such a table, beside a foreign one
# No currency's unit is worth `WIDEST_RATE` units of one of these.
DEAR = {"AUD", "BHD", "CAD", "CHF", "EUR", "GBP", "JOD", "KWD", "NZD", "OMR", "SGD", "USD"}
WIDEST_RATE = 10


def exact(value: float) -> Decimal:
    """Through its shortest text, a float gives back the decimal that was written."""
    return Decimal(repr(value))


class Entry(NamedTuple):
    """One row's amount."""

    row: int
    amount: Decimal
    currency: str | None  # its possible codes


@dataclass(slots=True)
class Balance:
    """The entries of a pair or group, all signed as the records sign them."""

    records: list[Entry]
    notes: list[Entry]
    notes_sign: int  # what turns these signs into the notes' own
    is_foreign: bool  # whether the currencies differ
    totals: tuple[Decimal, Decimal] = field(init=False)
    difference: Decimal | None = field(init=False)  # the records less the notes

    def __post_init__(self) -> None:
        self.totals = mine, theirs = _total(self.records), _total(self.notes)
        self.difference = None if self.is_foreign else mine - theirs


class Figure(NamedTuple):
    """Any amount that a row holds, in a column or in its text."""

    value: float
    currency: str | None
    source: str
    in_column: bool
    is_written: bool  # as it stands in the text, and not worked out


class Book:
    """One table's amounts. A row's amount is that of its main column or, without one, a figure in its text."""

    def __init__(self, lines: Lines, readings: Readings) -> None:
        self.lines, self.readings, items = lines, readings, readings.items
        self.value, self.currency = items["value"].to_numpy(), items["currency"]
        in_column = np.flatnonzero(items["base"].is_null() & (items["role"] == "amount") & (items["weight"] == 1))
        self.column = np.full(lines.side.rows, -1)  # each row's reading, or -1
        self.column[readings.row[in_column]] = in_column
        self._figures: dict[int, list[Figure]] = {}

    def signed(self, readings: np.ndarray) -> np.ndarray:
        is_negative = self.lines.is_signed & (self.lines.direction[self.readings.row[readings]] < 0)
        return np.where(is_negative, -self.value[readings], self.value[readings])

    def entries(self, readings: np.ndarray) -> list[Entry]:
        amounts = map(exact, self.signed(readings).tolist())
        return list(map(Entry, self.readings.row[readings].tolist(), amounts, self.currency.gather(readings).to_list()))

    def likeliest(self, rows: np.ndarray) -> np.ndarray:
        """The reading that is most likely each row's amount, or -1."""
        first, column = self.readings.starts[rows], self.column[rows]
        return np.where((column < 0) & (self.readings.starts[rows + 1] > first), first, column)

    def read_figures(self, rows: np.ndarray) -> None:
        """Make these rows' `figures` ready. One query for all of them costs little more than one for each."""
        items, role = (
            self.lines.readings("amounts", rows, "value", "currency", "source", "base", "role"),
            pl.col("role"),
        )
        in_column = pl.col("base").is_null() & (role == "amount") & ~pl.col("source").str.ends_with("/other")
        is_written = (pl.col("base") == pl.col("value")).fill_null(False) & role.is_in(["amount", "aside", "fee"])
        table = items.select("value", "currency", "source", in_column=in_column, is_written=is_written)
        self._figures = {row: [] for row in rows.tolist()}
        for row, figure in zip(items["row"].to_list(), map(Figure._make, table.iter_rows()), strict=True):
            self._figures[row].append(figure)

    def figures(self, entry: Entry) -> list[Figure]:
        """Every other figure of an entry's row."""
        amount = abs(float(entry.amount))
        return [each for each in self._figures[entry.row] if each.value != amount]

    def booked_currencies(self, other: "Book") -> Counter[str]:
        """How many of this table's amounts in each currency are just those of the `other`, where that is usual."""
        stated = first_of_rows(self.readings.items, 1).drop_nulls("currency")
        is_booked = pl.col("value").is_in(other.value[other.column[other.column >= 0]])
        counts = stated.group_by("currency").agg(is_booked.sum(), pl.len()).sort("currency")
        return Counter(dict(counts.filter(pl.col("value") >= AT_HOME * pl.col("len")).drop("len").iter_rows()))

    def are_dates(self, readings: np.ndarray) -> np.ndarray:
        """Which of these figures are their row's date, as 20.03 is."""
        figures = pl.DataFrame({"row": self.readings.row[readings], "value": self.value[readings]}).with_row_index()
        dates = figures.join(self.lines.readings("dates", figures["row"].to_numpy(), "day"), on="row")
        day, month = pl.col("day").cast(pl.Date).dt.day(), pl.col("day").cast(pl.Date).dt.month()
        is_date = pl.any_horizontal((pl.col("value") - day - month / scale).abs() < 1e-6 for scale in (10, 100))
        return np.isin(np.arange(len(readings)), dates.filter(is_date)["index"].to_numpy())


class Matched(NamedTuple):
    """For each pair, the two readings that it was matched on, and their comparison level."""

    record: np.ndarray
    note: np.ndarray
    level: np.ndarray


class Members(NamedTuple):
    """One table's rows in groups. Each row counts once in its group."""

    group: np.ndarray
    row: np.ndarray

    @classmethod
    def of(cls, group: np.ndarray, row: np.ndarray) -> "Members":
        return cls(*distinct_couples(group, row))

    def among(self, is_wanted: np.ndarray) -> "Members":
        return Members(self.group[is_wanted[self.group]], self.row[is_wanted[self.group]])


class Books:
    """The amounts of both tables."""

    def __init__(
        self, fields: Comparers, amounts: Amounts, parameters: Parameters, records: Lines, notes: Lines
    ) -> None:
        self.amounts, self.parameters = amounts, parameters
        self.both = self.records, self.notes = Book(records, amounts.records), Book(notes, amounts.notes)
        self._convention = -1 if parameters.opposite_signs else 1
        self._trusts_signs = records.is_signed and notes.is_signed and parameters.opposite_signs is not None
        if self._trusts_signs:
            levels = fields.by_name["directions"].levels
            self._trusts_signs = parameters.log_m("direction:", levels)[levels["opposite"]] < np.log(UNRELIABLE_SIGNS)

    def matched(self, pairs: Pairs) -> Matched:
        found = Matched(np.full(pairs.size, -1), np.full(pairs.size, -1), np.full(pairs.size, MISSING))
        for part in in_parts(pairs.size, MATCHED_AT_ONCE):
            pair, *chosen = self.amounts.chosen(pairs.take(part), self.parameters)
            for column, values in zip(found, chosen, strict=True):
                column[part][pair] = values
        return found

    def counted(self, pairs: Pairs, matched: Matched, is_one_of_several: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pairs that stand alone, the record's and the note's reading that count as their amounts, or -1."""
        is_read = matched.level != LEVELS["unclear"]
        record, note = self.records.column[pairs.record], self.notes.column[pairs.note]
        is_own_payment = is_one_of_several & (self.amounts.claims[pairs.note] > 1)
        is_in_thousands = np.isin(self.notes.value[matched.note] / self.notes.value[note], (1000, 10_000))
        is_in_thousands &= matched.level == LEVELS["worked"]
        if len(far := np.flatnonzero((note < 0) & (matched.level == LEVELS["far"]))):
            is_read[far] = ~self.notes.are_dates(matched.note[far])
        return (
            np.where((record < 0) & is_read, matched.record, record),
            np.where(((note < 0) | is_own_payment | is_in_thousands) & is_read, matched.note, note),
        )

    def are_equal(self, pairs: Pairs, record: np.ndarray, note: np.ndarray) -> np.ndarray:
        """Which of these `counted` readings plainly leave no difference."""
        amounts = self.amounts
        clash = amounts.clash[amounts.record_currency[record], amounts.note_currency[note]]
        way = self.records.lines.direction[pairs.record] * self.notes.lines.direction[pairs.note] * self._convention
        is_opposite = (way < 0) & self._trusts_signs
        return (
            (record >= 0) & (note >= 0) & (self.records.value[record] == self.notes.value[note]) & ~clash & ~is_opposite
        )

    def add_up(self, records: Members, notes: Members, groups: int) -> np.ndarray:
        """Which groups plainly leave no difference, by the likeliest amount of each row."""
        is_plain, is_directed, totals = (
            np.ones(groups, bool),
            np.full(groups, self._trusts_signs),
            np.zeros((2, groups)),
        )
        stated = []
        numbers = self.amounts.record_currency, self.amounts.note_currency
        for book, (group, row), total, currency in zip(self.both, (records, notes), totals, numbers, strict=True):
            reading = book.likeliest(row)
            value = book.signed(reading)
            units = in_units(value)
            is_plain[group[(reading < 0) | (units / UNIT != value)]] = False
            is_plain &= np.bincount(group, np.abs(value), groups) < LARGEST_IN_UNITS
            is_directed[group[book.lines.direction[row] == 0]] = False
            total += np.bincount(group, units, groups)
            is_stated = book.currency.is_not_null().to_numpy()[reading]
            stated.append((group[is_stated], currency[reading[is_stated]]))
        group, currency = (np.concatenate(each) for each in zip(*stated, strict=True))
        is_plain[group[currency != scatter(group, currency, groups, 0)[group]]] = False
        return is_plain & np.where(is_directed, totals[0] == totals[1] * self._convention, np.equal(*np.abs(totals)))

    def of_pairs(self, records: np.ndarray, notes: np.ndarray) -> list[Balance]:
        """From their `counted` readings."""
        entries = zip(self.records.entries(records), self.notes.entries(notes), strict=True)
        return [self._balance([mine], [theirs]) for mine, theirs in entries]

    def of_groups(self, records: Members, notes: Members) -> dict[int, Balance]:
        """By the group's number. A group is left out if one of its rows has no amount."""
        entries: dict[int, tuple[list[Entry], list[Entry]]] = {group: ([], []) for group in records.group.tolist()}
        unread, doubtful = set(), set()
        for at, (book, (group, row)) in enumerate(zip(self.both, (records, notes), strict=True)):
            reading = book.likeliest(row)
            unread.update(group[reading < 0].tolist())
            group, reading = group[reading >= 0], reading[reading >= 0]
            doubtful.update(group[book.readings.weight[reading] < LEAST_PAYMENT].tolist())
            for number, entry in zip(group.tolist(), book.entries(reading), strict=True):
                entries[number][at].append(entry)
        found = {number: self._of_group(*own) for number, own in entries.items() if number not in unread}
        return {number: each for number, each in found.items() if each.difference == 0 or number not in doubtful}

    def _of_group(self, *entries: list[Entry]) -> Balance:
        likeliest = self._balance(*entries)
        if likeliest.difference == 0:
            return likeliest
        others = (self._balance(*each) for each in self._other_readings(*entries))
        return next((each for each in others if each.difference == 0), likeliest)

    def _other_readings(self, mine: list[Entry], theirs: list[Entry]) -> Iterator[tuple[list[Entry], list[Entry]]]:
        """The entries, with texts read in other ways that might make them add up."""
        yield from ((mine, each) for each in _reread(self.notes, theirs, abs(_total(mine))))
        yield from ((each, theirs) for each in _reread(self.records, mine, abs(_total(theirs))))
        if len(theirs) == 1 and self.amounts.claims[row := theirs[0].row] > 1:
            # A note that tells of several payments has a figure for each record.
            rows = np.array([entry.row for entry in mine])
            matched = self.matched(Pairs(rows, np.full(len(rows), row)))
            if SETTLED[matched.level].all() and len(set(matched.note)) == len(rows):
                yield mine, [theirs[0]._replace(amount=_total(self.notes.entries(matched.note)))]

    def _balance(self, records: list[Entry], notes: list[Entry]) -> Balance:
        if len(records) == len(notes) == 1 and abs(records[0].amount) != abs(notes[0].amount):
            notes = [self._with_currency(self.notes, notes[0], self.records, records[0])]
            records = [self._with_currency(self.records, records[0], self.notes, notes[0])]
        is_foreign = _currencies_differ([*records, *notes])
        sides = (self.records, records), (self.notes, notes)
        if self._trusts_signs and all(book.lines.direction[each.row] for book, own in sides for each in own):
            return Balance(records, _times(notes, self._convention), self._convention, is_foreign)
        if len(records) + len(notes) > 2 and abs(_total(records)) != abs(_total(notes)):
            records = _with_refunds(self.records, records, abs(_total(notes)))
            notes = _with_refunds(self.notes, notes, abs(_total(records)))
        # Without signs to go by, the money went the same way on both sides.
        sign = -1 if (_total(records) < 0) != (_total(notes) < 0) else 1
        return Balance(records, _times(notes, sign), sign, is_foreign)

    def _with_currency(self, book: Book, entry: Entry, other_book: Book, other: Entry) -> Entry:
        """An entry that states no currency, with the one that its partner shows it to have, or not to have."""
        low, high = sorted((abs(entry.amount), abs(other.amount)))
        # Amounts that lie this close are seldom in two currencies.
        if entry.currency or high - low <= NEAR * high:
            return entry
        # A card statement gives the foreign price beside the amount: "HOTEL AM SEE EUR 240.00".
        price = _price(other_book.figures(other), entry)
        if price and price != (other.currency or self._home):
            return entry._replace(currency=price)
        if not other.currency or other.currency == self._home:
            return entry
        is_quoted = _share_a_code(_price(book.figures(entry), other), other.currency)
        at_home = entry._replace(currency=self._home)
        is_abroad = not _share_a_code(self._home, other.currency) if self._home else high > 3 * low and high % low
        is_abroad = is_abroad and not (_exceeds_any_rate(other, entry) or _exceeds_any_rate(at_home, other))
        return entry._replace(currency=UNNAMED) if is_quoted or is_abroad else entry

    @cached_property
    def _home(self) -> str | None:
        """The currency that the two tables have in common, where one of them does not name it."""
        booked = self.records.booked_currencies(self.notes) + self.notes.booked_currencies(self.records)
        return max(booked, key=booked.__getitem__, default=None)


def _share_a_code(one: str | None, other: str) -> bool:
    return not set((one or "").split()).isdisjoint(other.split())


def _exceeds_any_rate(entry: Entry, other: Entry) -> bool:
    """Whether an amount is worth more than the `other`, whichever currency that one is in."""
    likeliest, *less_likely = (entry.currency or UNNAMED).split()
    may_be_pesos = likeliest == "USD" and less_likely  # a bare "$"
    return likeliest in DEAR and not may_be_pesos and abs(entry.amount) > WIDEST_RATE * abs(other.amount)


def _price(figures: list[Figure], entry: Entry) -> str | None:
    """The currency of a figure that is about the entry's amount."""
    amount = float(abs(entry.amount))
    stated = (each for each in figures if each.currency and (each.in_column or each.is_written))
    return next((each.currency for each in stated if abs(each.value - amount) <= min(0.01 * amount, 1)), None)


def _reread(book: Book, entries: list[Entry], wanted: Decimal) -> Iterator[list[Entry]]:
    """The entries with other figures of their texts, where those come to `wanted`. Few rows are tried together."""
    choices = [
        [entry._replace(amount=exact(each.value).copy_sign(entry.amount)) for each in book.figures(entry)]
        if book.column[entry.row] < 0
        else []
        for entry in entries
    ]
    lacking = wanted - abs(_total(entries))
    changes = [(abs(each.amount) - abs(entries[at].amount), at, each) for at, own in enumerate(choices) for each in own]
    tries = chain(combinations(changes, 1), combinations(changes, 2) if len(changes) <= MOST_REREAD else ())
    for chosen in tries:
        if sum(change for change, *_ in chosen) == lacking:
            changed = {at: each for _, at, each in chosen}
            yield [changed.get(at, entry) for at, entry in enumerate(entries)]


def _total(entries: list[Entry]) -> Decimal:
    return sum((entry.amount for entry in entries), ZERO)


def _times(entries: list[Entry], sign: int) -> list[Entry]:
    return entries if sign > 0 else [Entry(row, -amount, currency) for row, amount, currency in entries]


def _with_refunds(book: Book, entries: list[Entry], wanted: Decimal) -> list[Entry]:
    """Rows without a sign are taken off the others where their words allow it, if that comes nearer to `wanted`."""
    if len(entries) == 1:
        return entries
    choices = [entries]
    for way in (0,) if book.lines.is_signed else (1, -1):
        turned = [
            each._replace(amount=-each.amount) if book.lines.direction[each.row] == way else each for each in entries
        ]
        choices += [turned] * (book.lines.is_signed or _total(turned) > 0)
    return min(choices, key=lambda each: abs(abs(_total(each)) - wanted))


def _currencies_differ(entries: list[Entry]) -> bool:
    stated = {entry.currency for entry in entries if entry.currency}
    return len(stated) > 1 and not set.intersection(*(set(codes.split()) for codes in stated))


def left_difference(pairs: pl.DataFrame, records_label: str) -> pl.Series:
    """The left amount less the right one, as the left table signs them. Every pair of a group has the group's."""
    if "difference" in pairs.columns:
        return pairs["difference"]
    name = "record_difference" if records_label == "left" else "note_difference"
    nothing = pl.repeat(None, pairs.height, dtype=pl.Float64, eager=True)
    return pairs.get_column(name, default=nothing).alias("difference")


def once_per_group(group: str, *order: str) -> pl.Expr:
    """`difference`, left only on each group's first line by `order`, or else as the lines stand."""
    place = pl.struct(order).rank("ordinal") if order else pl.int_range(pl.len())
    is_first = pl.col(group).is_null() | (place.over(group) == (1 if order else 0))
    return pl.when(is_first).then(pl.col("difference")).alias("difference")


def _in_full(amount: Decimal) -> str:
    return f"{amount:,.{max(-int(amount.normalize().as_tuple().exponent), 2)}f}"


def differences_summary(result: pl.DataFrame) -> str:
    """The count and sum of a result's differences, by decision and currency. Empty if there are none."""
    differing = result.filter(pl.col("difference") != 0)
    sentences = []
    for decision, named in (("match", "Differences in matched pairs"), ("review", "Differences in pairs to review")):
        by_currency = differing.filter(decision=decision).group_by("currency").agg("difference").sort("currency")
        sums = [
            f"{len(each):,}, adding up to {_in_full(sum(map(exact, each), Decimal(0)))} {currency or ''}".rstrip()
            for currency, each in by_currency.rows()
        ]
        sentences += [f"{named}: {'; '.join(sums)}."] * bool(sums)
    return " ".join(sentences)
