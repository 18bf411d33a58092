"""OFX and QFX: version 1 (SGML, where a value's tag need not close) and version 2 (XML)."""

import html
import re
from datetime import date
from decimal import Decimal

from er.tables.document import Document
from er.tables.formats.entries import Entry, entries_table, first_reference, joined
from er.tables.table import Table

_TAG = re.compile(r"<(/?)([A-Za-z][\w.]*)\s*/?>((?:<!\[CDATA\[.*?\]\]>|[^<]+|<(?![/!?]|[A-Za-z][\w.]*\s*/?>))*)", re.S)
_CHARACTER = re.compile(r"<!\[CDATA\[(.*?)\]\]>|&(?:amp|lt|gt|quot|apos|nbsp|#\d{1,7}|#x[0-9a-fA-F]{1,6});", re.S)
_STATEMENT = re.compile(r"(?:CC|INV|LOAN)?STMTRS")
_TRANSACTION = re.compile(
    r"(?:LOAN)?STMTTRN|STMTTRNP|(?:BUY|SELL)(?:DEBT|MF|OPT|OTHER|STOCK)|INCOME|INVEXPENSE|MARGININTEREST|REINVEST"
    r"|RETOFCAP|TRANSFER|SPLIT|CLOSUREOPT|JRNLFUND|JRNLSEC"
)
_MONEY_OUT = {"DEBIT", "CHECK", "FEE", "SRVCHG", "POS", "ATM", "DIRECTDEBIT"}


def read(document: Document) -> Table:
    text = document.text
    if re.search(r"(?i)<!ENTITY", text):
        raise document.error("it declares XML entities, which are never expanded")
    if not re.search(r"(?i)<OFX[\s>]", text):
        raise document.error("it is not an OFX file: there is no <OFX> tag")
    if not re.search(r"(?i)</OFX\s*>[^<]*(?:<!--.*-->\s*)?\Z", text):
        raise document.error("the file ends before </OFX>, so it is cut off", len(document.lines))
    records = _transactions(text)
    entries = []
    is_unsigned = not any("-" in fields.get("TRNAMT", "") for _, fields in records)
    for offset, fields in records:
        try:
            entries.append(_entry(fields, is_unsigned))
        except ValueError as error:
            raise document.error(str(error), text.count("\n", 0, offset) + 1) from None
    return entries_table(document, entries)


def _transactions(text: str) -> list[tuple[int, dict[str, str]]]:
    """Where each transaction starts, and its values by tag along with its statement's currency and account."""
    statement: dict[str, str] = {}
    found: list[tuple[int, dict[str, str]]] = []
    fields, is_original_currency = statement, False
    for match in _TAG.finditer(text):
        closes, tag = bool(match[1]), match[2].upper()
        if _STATEMENT.fullmatch(tag):
            fields = statement = {}
        elif _TRANSACTION.fullmatch(tag):
            fields = statement
            if not closes:
                fields = {"CURDEF": statement.get("CURDEF", ""), "OWN": statement.get("ACCTID", ""), "KIND": tag}
                found.append((match.start(), fields))
        elif tag == "ORIGCURRENCY":
            is_original_currency = not closes
        elif not closes and (value := _CHARACTER.sub(_character, match[3]).strip()):
            fields.setdefault("ORIGCURSYM" if tag == "CURSYM" and is_original_currency else tag, value)
    return found


def _character(match: re.Match[str]) -> str:
    return html.unescape(match[0]) if match[1] is None else match[1]


def _entry(fields: dict[str, str], is_unsigned: bool) -> Entry:
    kind = fields.get("TRNTYPE", fields["KIND"]).upper()
    amount = _amount(fields.get("TRNAMT") or fields.get("TOTAL"))
    if amount is None and "STMTTRN" in fields["KIND"]:
        raise ValueError("a transaction has no amount")
    # The sign should be in the amount, but some banks leave it to the type.
    if amount and is_unsigned and kind in _MONEY_OUT:
        amount = -amount
    return Entry(
        date=_date(next((fields[tag] for tag in ("DTPOSTED", "DTTRADE", "DTUSER", "DTTRAN") if tag in fields), None)),
        amount=amount,
        currency=(fields.get("CURSYM") or fields["CURDEF"]).upper(),
        counterparty=fields.get("NAME"),
        account=fields.get("ACCTID"),
        reference=first_reference(fields.get("CHECKNUM"), fields.get("REFNUM")),
        description=joined([fields.get("EXTDNAME"), fields.get("MEMO")]),
        others={"type": kind, "bank_reference": fields.get("FITID"), "own_account": fields["OWN"]},
    )


def _amount(written: str | None) -> Decimal | None:
    if written is None:
        return None
    # The last point or comma is the decimal mark; any other groups thousands.
    number = re.sub(r"\s|[.,](?=.*[.,])", "", written[:80]).replace(",", ".")
    if not re.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)", number):
        raise ValueError(f'"{written[:80]}" is not an amount')
    return Decimal(number)


def _date(written: str | None) -> date | None:
    try:
        return date.fromisoformat(written.replace("-", "")[:8]) if written else None
    except ValueError:
        raise ValueError(f'"{written}" is not a date') from None
