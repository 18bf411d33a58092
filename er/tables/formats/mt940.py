"""SWIFT MT940 statements and MT942 interim reports."""

import logging
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from mt940.models import Transactions
from mt940.options import Options
from mt940.tags import StatementGLS

from er.tables.document import Document
from er.tables.formats.entries import Entry, entries_table, first_reference, joined
from er.tables.formats.mt940_details import read_details
from er.tables.table import Table

# The library logs each fault before raising it; we report it once, with its line.
logging.getLogger("mt940").addHandler(logging.NullHandler())

_FIELD = re.compile(r"(?:.*\{4:)?:(13D?|2[015]P?|28C?|34F?|6[01245][FM]?|86|90[CD]|NS):(.*)")
_ENVELOPE = re.compile(r"-\s*$|-\}|-XXX|\{\d:|\$\s*$")
_BALANCE = re.compile(r"([CD])\d{6}([A-Z]{3})?(\d+[,.]?\d*)")
_LONG_REFERENCES: dict[int | str, Any] = {61: StatementGLS()}


@dataclass
class _Field:
    tag: str
    line: int
    lines: list[str] = field(default_factory=list)


def read(document: Document) -> Table:
    statements = _statements(document)
    if not statements:
        raise document.error("it is not an MT940 file: there is no :20: line")
    tags = {item.tag[:2] for item in statements[-1]}
    if "62" not in tags and ("60" in tags or not tags & {"13", "34", "90", "61"}):
        raise document.error(
            "the file ends before the closing balance (:62F:), so it is cut off", statements[-1][-1].line
        )
    entries: list[Entry] = []
    notes = []
    for fields in statements:
        found = _entries(document, fields)
        entries += found
        opening, closing = _balance(fields, "60"), _balance(fields, "62")
        if opening is not None and closing is not None and opening + sum(e.amount or 0 for e in found) != closing:
            notes.append(f"{document.name}, line {fields[0].line}: the entries do not add up to the closing balance.")
    return entries_table(document, entries, notes)


def _statements(document: Document) -> list[list[_Field]]:
    """The fields of each statement. Split here rather than by the library, so that a fault has a line."""
    statements: list[list[_Field]] = []
    current: _Field | None = None
    # Older German exports end lines with @@.
    lines = document.text.split("@@") if "@@:" in document.head else document.lines
    for number, raw in enumerate(lines, 1):
        line = raw.strip("\x01\x03")
        if found := _FIELD.match(line.lstrip()):
            if found[1] == "20" or not statements:
                statements.append([])
            current = _Field(found[1], number, [found[2]])
            statements[-1].append(current)
        elif _ENVELOPE.match(line):
            current = None
        elif current and line.strip():
            current.lines.append(line)
    return statements


def _entries(document: Document, fields: list[_Field]) -> list[Entry]:
    bookings: list[tuple[_Field, list[str]]] = []
    for item in fields:
        if item.tag == "61":
            bookings.append((item, []))
        elif item.tag.startswith(("62", "90")) and not any(
            later.tag == "61" and later.line > item.line for later in fields
        ):
            break  # An :86: after the closing balance is about the whole statement.
        elif item.tag == "86" and bookings:
            bookings[-1][1].extend(item.lines)
        elif item.tag == "NS" and bookings:
            bookings[-1][1].extend(line[2:] for line in item.lines)
    own_account = next((item.lines[0] for item in fields if item.tag.startswith("25")), None)
    balances = (item.lines[0].strip() for item in fields if item.tag.startswith(("34", "60", "62")))
    currency = next((found[1] for text in balances if (found := re.match(r"(?:[CD]\d{6})?([A-Z]{3})", text))), None)
    return [_entry(document, booking, details, currency, own_account) for booking, details in bookings]


def _entry(document: Document, booking: _Field, lines: list[str], currency: str | None, own: str | None) -> Entry:
    # Some banks write a decimal point, at which the library would end the amount.
    first = re.sub(r"^([\d ]{6,10}R?[CD][A-Z]?\d+)\.", r"\1,", booking.lines[0].strip())
    source = f":61:{first}\n{' '.join(booking.lines[1:])}"
    try:
        data = Transactions(tags=_LONG_REFERENCES, options=Options.all()).parse(source)[0].data
    except (RuntimeError, ValueError, ArithmeticError):
        raise document.error(f'cannot read the entry ":61:{first[:60]}"', booking.line) from None
    details = read_details(lines)
    extra = (data.get("extra_details") or "").strip()
    # Some banks pad the reference and put the other party's name after it.
    reference, _, name = (data.get("customer_reference") or "").strip().partition("  ")
    is_account = re.fullmatch(r"[A-Z]{2}\d\d[A-Z\d]{11,30}|P?\d{7,12}", extra) is not None
    return Entry(
        date=data.get("entry_date") or data["date"],
        amount=data["amount"].amount,
        currency=currency,
        counterparty=details.counterparty or name,
        account=details.account or (extra if is_account else None),
        reference=first_reference(details.reference, reference),
        description=joined([details.description, None if is_account else extra]),
        others={"value_date": data["date"], "bank_reference": data.get("bank_reference"), "own_account": own},
    )


def _balance(fields: list[_Field], tag: str) -> Decimal | None:
    for item in fields:
        if item.tag.startswith(tag) and (found := _BALANCE.match(item.lines[0].strip())):
            return Decimal(found[3].replace(",", ".")) * (-1 if found[1] == "D" else 1)
    return None
