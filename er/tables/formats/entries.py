"""The columns that every bank format gives, and which of a file's entries count."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal

import polars as pl

from er.messages import some
from er.tables.document import Document
from er.tables.frames import number_as_text
from er.tables.table import StatedBalance, Table

COLUMNS = ("date", "amount", "currency", "counterparty", "account", "reference", "description")
NOT_BOOKED = "not booked"
_REPEATED = "listed twice"
_CHARACTERS_QUOTED = 60
_NO_REFERENCE = {
    "NONREF",
    "N/A",
    "NULL",
    "NONE",
    "KREF",
    "NOTPROVIDED",
    "NOT PROVIDED",
    "NOREF",
    "EREF",
    "KREF+",
    "MARF",
    "PREF",
}


@dataclass(frozen=True)
class Entry:
    """One transaction. Money out is negative, and `account` is the counterparty's."""

    date: date | None
    amount: Decimal | None
    currency: str | None = None
    counterparty: str | None = None
    account: str | None = None
    reference: str | None = None
    description: str | None = None
    others: dict[str, object] = field(default_factory=dict)
    """Further columns, each kept if any entry fills it."""
    line: int = 0
    set_aside: str | None = None
    """Why the entry does not count, in words that follow "set aside as"."""

    @property
    def identity(self) -> Hashable:
        """What two listings of one booking have in common."""
        ids = (self.others.get("own_account"), self.others.get("bank_reference"))
        return (*ids, *(getattr(self, name) for name in COLUMNS))

    def as_deletion(self) -> "Entry":
        """A row that only deletes the entry that it `corrects`."""
        return replace(self, amount=None, set_aside=None)


@dataclass(frozen=True)
class Statement:
    """One account's entries under one heading."""

    entries: Sequence[Entry]
    heading: Hashable = None
    """What sets it apart from another statement with the same entries, such as its number and balances."""
    continues: bool = False
    """Whether it adds to the account's statement before it, as a next page does, and so cannot overlap with it."""


def counted_once(statements: Iterable[Statement]) -> list[Entry]:
    """All entries, with those set aside that an earlier statement lists. Equal entries of one statement all count."""
    entries = []
    counted: Counter[Hashable] = Counter()
    listed: defaultdict[object, Counter[Hashable]] = defaultdict(Counter)
    seen = set()
    for statement in (statement for statement in statements if statement.entries):
        run = listed[statement.entries[0].others.get("own_account")]
        content = (statement.heading, *(entry.identity for entry in statement.entries))
        if not statement.continues or content in seen:
            run.clear()
        seen.add(content)
        for entry, identity in zip(statement.entries, content[1:], strict=True):
            if not entry.set_aside:
                run[identity] += 1
                if run[identity] <= counted[identity]:
                    entry = replace(entry, set_aside=_REPEATED)
                else:
                    counted[identity] += 1
            entries.append(entry)
    return entries


def distinct_bookings(bookings: Sequence[Sequence[Entry]]) -> list[Entry]:
    """One statement's entries, with exact repeats of a booking set aside if the bank gives each booking its own id.

    Some banks reuse ids, or make them from the date and amount. Two equal payments then look like a repeat.
    """
    contents = [tuple(entry.identity for entry in booking) for booking in bookings]
    ids = [None if booking[0].set_aside else booking[0].others.get("bank_reference") for booking in bookings]
    firsts = set({content: at for at, content in reversed(list(enumerate(contents))) if ids[at]}.values())
    are_reused = len({ids[at] for at in firsts}) < len(firsts)
    hold_amounts = all(_digits(_cell(bookings[at][0].amount)).lstrip("0") in _digits(ids[at]) for at in firsts)
    are_unique = not (are_reused or hold_amounts)
    return [
        replace(entry, set_aside=_REPEATED) if are_unique and ids[at] and at not in firsts else entry
        for at, booking in enumerate(bookings)
        for entry in booking
    ]


def total(entries: Iterable[Entry]) -> Decimal:
    return sum((entry.amount for entry in entries if entry.amount and not entry.set_aside), Decimal(0))


def line_numbers(text: str, offsets: Iterable[int]) -> list[int]:
    breaks = [found.start() for found in re.finditer(r"\r\n?|\n", text)]
    return [bisect(breaks, offset) + 1 for offset in offsets]


def entries_table(
    document: Document, entries: Sequence[Entry], remarks: Iterable[str] = (), balances: Iterable[StatedBalance] = ()
) -> Table:
    """The entries that count. The table's remarks name the others."""
    left_out = defaultdict(list)
    for entry in entries:
        if entry.set_aside:
            left_out[entry.set_aside].append(entry)
    remarks = [
        *(f"{document.name}: set aside as {why}: {described(group)}." for why, group in left_out.items()),
        *remarks,
    ]
    entries = [entry for entry in entries if not entry.set_aside]
    columns = {name: [_cell(getattr(entry, name)) for entry in entries] for name in COLUMNS}
    for name in dict.fromkeys(name for entry in entries for name in entry.others):
        if any(cells := [_cell(entry.others.get(name)) for entry in entries]):
            columns[name] = cells
    frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    stated = tuple(each._replace(account=_cell(each.account)) for each in balances)
    return Table(document.name, frame, tuple(remarks), balances=stated)


def described(entries: Sequence[Entry]) -> str:
    """How many entries there are, where they start, and what the first one says."""
    first = entries[0]
    lines = pl.Series([entry.line for entry in entries]).unique(maintain_order=True)
    words = joined(map(_cell, (first.date, first.amount, first.counterparty or first.description))) or ""
    count = "1 entry" if len(entries) == 1 else f"{len(entries):,} entries"
    return f'{count}, line{"s" * (len(lines) > 1)} {some(lines)} ("{words[:_CHARACTERS_QUOTED]}")'


def first_reference(*candidates: str | None) -> str | None:
    """The first that is more than a placeholder."""
    for candidate in candidates:
        if candidate and candidate.strip("0 -") and candidate.strip().upper() not in _NO_REFERENCE:
            return candidate
    return None


def joined(parts: Iterable[str | None], separator: str = " ") -> str | None:
    """The distinct parts in order."""
    return separator.join(dict.fromkeys(part.strip() for part in parts if part and part.strip())) or None


def _digits(value: object) -> str:
    return re.sub(r"\D", "", str(value))


def _cell(value: object) -> str | None:
    if isinstance(value, Decimal):
        cents = f"{value or abs(value):.2f}"
        return cents if Decimal(cents) == value else number_as_text(value)
    return None if value is None else " ".join(str(value).split()) or None
