"""The columns that every bank format gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import polars as pl

from er.tables.document import Document
from er.tables.frames import number_as_text
from er.tables.table import Table

COLUMNS = ("date", "amount", "currency", "counterparty", "account", "reference", "description")
_NO_REFERENCE = {"NONREF", "NOTPROVIDED", "NOT PROVIDED", "NOREF", "EREF", "KREF+", "MARF", "PREF"}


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


def entries_table(document: Document, entries: Sequence[Entry], notes: Iterable[str] = ()) -> Table:
    columns = {name: [_cell(getattr(entry, name)) for entry in entries] for name in COLUMNS}
    for name in dict.fromkeys(name for entry in entries for name in entry.others):
        if any(cells := [_cell(entry.others.get(name)) for entry in entries]):
            columns[name] = cells
    return Table(document.name, pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), tuple(notes))


def first_reference(*candidates: str | None) -> str | None:
    """The first that is more than a placeholder."""
    for candidate in candidates:
        if candidate and candidate.strip("0 ") and candidate.strip().upper() not in _NO_REFERENCE:
            return candidate
    return None


def joined(parts: Iterable[str | None], separator: str = " ") -> str | None:
    """The distinct parts in order."""
    return separator.join(dict.fromkeys(part.strip() for part in parts if part and part.strip())) or None


def _cell(value: object) -> str | None:
    if isinstance(value, Decimal):
        cents = f"{value or abs(value):.2f}"
        return cents if Decimal(cents) == value else number_as_text(value)
    return None if value is None else " ".join(str(value).split()) or None
