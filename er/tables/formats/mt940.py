"""SWIFT MT940 statements and MT942 interim reports."""

import logging
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from mt940.models import Transactions
from mt940.options import Options
from mt940.tags import StatementGLS

from er.tables.balances import unexplained
from er.tables.document import Document
from er.tables.formats.entries import (
    NOT_BOOKED,
    Entry,
    Statement,
    counted_once,
    entries_table,
    first_reference,
    joined,
    total,
)
from er.tables.formats.mt940_details import read_details
from er.tables.table import StatedBalance, Table

# The library logs each fault before raising it; we report it once, with its line.
logging.getLogger("mt940").addHandler(logging.NullHandler())

_FIELD = re.compile(r"(?:.*\{4:)?:(13D?|2[015]P?|28C?|34F?|6[01245][FM]?|86|90[CD]|NS):(.*)")
_ENVELOPE = re.compile(r"-\s*$|-\}|-XXX|\{\d:|\$\s*$")
_HEADER_TAGS = ("13", "21", "25", "28", "34", "60")
_BODY_TAGS = ("61", "62", "86", "90")
# The dates, E for an entry that is only expected, the debit or credit mark, the funds code and the amount.
_ENTRY = re.compile(r"([\d ]{6,10})(E?)(R?[CD])([A-Z]?) ?0*(\d{1,14})(?:[,.](\d*))?(?![\d,.])(.*)", re.I)
_BALANCE = re.compile(r"([CD])\d{6}([A-Z]{3})?0*(\d{1,20}[,.]?\d{0,10})")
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
    final: list[Statement] = []
    interim: list[Statement] = []
    remarks: list[str] = []
    balances = []
    closed_at: dict[str | None, Decimal | None] = {}
    own_account = None
    for fields in statements:
        own_account = next((item.lines[0].strip() for item in fields if item.tag.startswith("25")), own_account)
        entries = _entries(document, fields, own_account)
        heading = tuple((item.tag, item.lines[0].strip()) for item in fields if item.tag[:2] in _HEADER_TAGS)
        opening, closing = _balance(fields, "60"), _balance(fields, "62")
        if opening is None or closing is None:
            (interim if closing is None else final).append(Statement(entries, heading))
            continue
        remarks += unexplained(f"{document.name}, line {fields[0].line}", opening, total(entries), closing)
        balances.append(StatedBalance(own_account, _currency(fields), _closing_day(fields), opening, closing))
        continues = opening == closed_at.get(own_account) or any(item.tag == "60M" for item in fields)
        final.append(Statement(entries, heading, continues))
        closed_at[own_account] = closing
    entries = _with_interim(counted_once(final), counted_once(interim))
    return entries_table(document, sorted(entries, key=lambda entry: entry.line), remarks, balances)


def _with_interim(final: list[Entry], interim: list[Entry]) -> list[Entry]:
    """The day's statement repeats what its interim reports said, though not always in the same words."""

    def booking(entry: Entry) -> tuple[object, ...]:
        return entry.others["own_account"], entry.others["value_date"], entry.amount

    booked = Counter(booking(entry) for entry in final if not entry.set_aside)
    entries = list(final)
    for entry in interim:
        if not entry.set_aside and booked[booking(entry)]:
            booked[booking(entry)] -= 1
            entry = replace(entry, set_aside="also in the final statement")
        entries.append(entry)
    return entries


def _statements(document: Document) -> list[list[_Field]]:
    """The fields of each statement. Split here rather than by the library, so that a fault has a line."""
    # Older German exports end lines with @@.
    raw = document.text.split("@@") if "@@:" in document.head else document.lines
    lines = [(number, text) for number, line in enumerate(raw, 1) if (text := line.strip("\x01\x03\ufeff")).strip()]
    starts = [_FIELD.match(line.lstrip()) for _, line in lines]
    next_tags = [""]
    for found in reversed(starts[1:]):
        next_tags.append(found[1][:2] if found else next_tags[-1])
    statements: list[list[_Field]] = []
    current: _Field | None = None
    has_body = False
    for (number, line), found, next_tag in zip(lines, starts, reversed(next_tags), strict=False):
        in_text = current is not None and current.tag == "86"
        # Text may wrap before the minutes of a time, as in "14\n:20:33". A real header goes on with more of it.
        if found and in_text and found[1] < "60" and found[1].isdigit() and next_tag not in (*_HEADER_TAGS, "NS"):
            found = None
        if found:
            if found[1] == "20" or not statements or (has_body and found[1].startswith(("25", "60"))):
                statements.append([])
                has_body = False
            has_body |= found[1].startswith(("61", "62"))
            current = _Field(found[1], number, [found[2]])
            statements[-1].append(current)
        elif _ENVELOPE.match(line) and not (in_text and next_tag in _BODY_TAGS):
            current = None
        elif current:
            current.lines.append(line)
    return statements


def _entries(document: Document, fields: list[_Field], own_account: str | None) -> list[Entry]:
    bookings: list[tuple[_Field, list[str]]] = []
    text: list[str] = []
    for item in fields:
        if item.tag == "61":
            bookings.append((item, text := []))
        elif item.tag.startswith(("62", "90")):
            text = []  # An :86: after the closing balance is about the whole statement.
        elif item.tag == "86":
            text.extend(item.lines)
        elif item.tag == "NS":
            text.extend(re.sub(r"^\d\d", "", line) for line in item.lines)
    currency = _currency(fields)
    return [_entry(document, booking, details, currency, own_account) for booking, details in bookings]


def _entry(document: Document, booking: _Field, lines: list[str], currency: str | None, own: str | None) -> Entry:
    first = booking.lines[0].strip()
    fault = document.error(f'cannot read the entry ":61:{first[:60]}"', booking.line)
    if not (found := _ENTRY.match(first)):
        raise fault
    # The library knows no expected entries, and cuts an amount at a decimal point and a long reference at its limit.
    dates, is_expected, mark, funds_code, whole, fraction, rest = found.groups("")
    rest, _, bank_reference = rest.partition("//")
    source = f":61:{dates}{mark}{funds_code}{whole},{fraction.rstrip('0')}{rest}"
    try:
        data = Transactions(tags=_LONG_REFERENCES, options=Options.all()).parse(source)[0].data
    except (RuntimeError, ValueError, ArithmeticError):
        raise fault from None
    details = read_details(lines, is_debit=mark.upper().endswith("D"))
    extra = " ".join(booking.lines[1:]).strip()
    # Some banks pad the reference and put the other party's name after it.
    reference, _, name = (data.get("customer_reference") or "").strip().partition("  ")
    is_account = re.fullmatch(r"[A-Z]{2}\d\d[A-Z\d]{11,30}|P?\d{7,12}", extra) is not None
    counterparty = details.counterparty or name.strip()
    account = details.account or (extra if is_account else None)
    chosen = first_reference(details.reference, reference)
    shown = f"{counterparty} {account} {chosen} {details.description}"
    unused = [text for text in (extra, name.strip(), first_reference(reference)) if text and text not in shown]
    return Entry(
        date=data.get("entry_date") or data["date"],
        amount=data["amount"].amount,
        currency=currency,
        counterparty=counterparty,
        account=account,
        reference=chosen,
        description=joined([details.description, *unused]),
        others={
            "value_date": data["date"],
            "bank_reference": first_reference(bank_reference.strip()),
            "own_account": own,
        },
        line=booking.line,
        set_aside=NOT_BOOKED if is_expected else None,
    )


def _currency(fields: list[_Field]) -> str | None:
    balances = (item.lines[0].strip() for item in fields if item.tag.startswith(("34", "60", "62")))
    return next((found[1] for text in balances if (found := re.match(r"(?:[CD]\d{6})?([A-Z]{3})", text))), None)


def _closing_day(fields: list[_Field]) -> date:
    closing = next(item.lines[0].strip() for item in fields if item.tag.startswith("62"))
    try:
        return datetime.strptime(closing[1:7], "%y%m%d").date()
    except ValueError:  # some banks close on 30 February
        return date.min


def _balance(fields: list[_Field], tag: str) -> Decimal | None:
    for item in fields:
        if item.tag.startswith(tag) and (found := _BALANCE.match(item.lines[0].strip())):
            return Decimal(found[3].replace(",", ".")) * (-1 if found[1] == "D" else 1)
    return None
