"""BAI2 cash management files.

The `bai2` package supplies the table of type codes. Its parser is not used, because it refuses the custom
codes and omitted fields that the standard allows, and names no line.
"""

import re
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from babel.numbers import get_currency_precision
from bai2.constants import TypeCodes

from er.tables.document import Document
from er.tables.formats.entries import Entry, entries_table, first_reference
from er.tables.table import Table

_RECORD = re.compile(r"(01|02|03|16|49|88|98|99)[,:](.*)")
_NEXT_RECORD = re.compile(r"(?<=/)\s+(?=(?:0[123]|16|49|88|9[89]),)")
_FIELDS_BEFORE_TEXT = 5
_NON_MONETARY = "890"


@dataclass
class _Record:
    code: str
    line: int
    parts: list[str]
    """The record's own line and its continuations."""


def read(document: Document) -> Table:
    records = _records(document)
    if not records or records[-1].code != "99":
        raise document.error(
            "the file ends before its 99 trailer, so it is cut off", records[-1].line if records else 1
        )
    entries = []
    day, group_currency, currency, account = None, "USD", "USD", None
    for record in records:
        try:
            fields = _fields(record)
            if record.code == "02":
                day, group_currency = _date(fields[3]), fields[5].strip() or "USD"
            elif record.code == "03":
                account, currency = fields[0], fields[1].strip() or group_currency
            elif record.code == "16" and fields[0] != _NON_MONETARY:
                entries.append(_entry(fields, day, currency, account))
        except (ValueError, IndexError):
            cause = f'cannot read the record "{record.code},{record.parts[0][:60]}"'
            raise document.error(cause, record.line) from None
    return entries_table(document, entries)


def _records(document: Document) -> list[_Record]:
    records: list[_Record] = []
    for number, line in enumerate(document.lines, 1):
        for piece in filter(None, _NEXT_RECORD.split(line.strip())):
            found = _RECORD.match(piece)
            if found and found[1] != "88":
                records.append(_Record(found[1], number, [found[2]]))
            elif records and (found or not (records[-1].parts[-1].endswith("/") or re.match(r"\d\d,", piece))):
                records[-1].parts.append(found[2] if found else piece)
            else:
                raise document.error(f'"{piece[:60]}" is not a BAI2 record', number)
    return records


def _fields(record: _Record) -> list[str]:
    """The comma-separated fields, padded. A transaction's closing text stays whole, commas and all."""
    text = ""
    for part in record.parts:
        is_in_text = record.code == "16" and text.count(",") >= _text_position(text.split(","))
        text += (" " if is_in_text else "," if text else "") + part.removesuffix("/")
    position = _text_position(text.split(",")) if record.code == "16" else _FIELDS_BEFORE_TEXT + 1
    fields = text.split(",", position)
    return fields + [""] * (position + 1 - len(fields))


def _text_position(fields: list[str]) -> int:
    """The funds type says how many availability fields come before the references and the text."""
    funds_type = fields[2].strip().upper() if len(fields) > 2 else ""
    if funds_type == "D" and len(fields) > 3:
        return _FIELDS_BEFORE_TEXT + 1 + 2 * int(fields[3][:3] or 0)
    return _FIELDS_BEFORE_TEXT + {"V": 2, "S": 3}.get(funds_type, 0)


def _entry(fields: list[str], day: date | None, currency: str, account: str | None) -> Entry:
    code, units, funds_type = fields[:3]
    bank_reference, customer_reference, text = fields[-3:]
    known = TypeCodes.get(code)
    is_credit = 100 <= int(code) < 400 or 900 <= int(code) < 960
    if known and known.transaction and known.transaction.value in ("credit", "debit"):
        is_credit = known.transaction.value == "credit"
    amount = Decimal(int(units)).scaleb(-get_currency_precision(currency)) if units.strip() else None
    kind = known.description if known else code
    return Entry(
        date=day,
        amount=-amount if amount and not is_credit else amount,
        currency=currency,
        reference=first_reference(customer_reference),
        description=text.strip(" ,") or kind,
        others={
            "value_date": _date(fields[3]) if funds_type.upper() == "V" and fields[3] else None,
            "type": kind,
            "bank_reference": bank_reference,
            "own_account": account,
        },
    )


def _date(written: str) -> date:
    return datetime.strptime(written.strip(), "%y%m%d").date()
