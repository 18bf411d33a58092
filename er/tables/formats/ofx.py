"""OFX and QFX: version 1 (SGML, where a value's tag need not close) and version 2 (XML)."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import NamedTuple

from er.fields.locales import pattern
from er.tables.document import Document
from er.tables.formats.entries import (
    NOT_BOOKED,
    Entry,
    Statement,
    counted_once,
    described,
    distinct_bookings,
    entries_table,
    first_reference,
    joined,
    line_numbers,
)
from er.tables.headers import header_hints
from er.tables.identity import WITHDRAWN
from er.tables.layout.summaries import OPENING_OR_CLOSING, SUMMARY
from er.tables.table import StatedBalance, Table

_COMMENT = r"<!--.*?(?:-->|\Z)"
_TAG = re.compile(
    rf"{_COMMENT}|<(/?)([A-Za-z][\w.]*)\s*/?>"
    rf"((?:<!\[CDATA\[.*?(?:\]\]>|\Z)|{_COMMENT}|[^<]+|<(?!/[A-Za-z]|[A-Za-z][\w.]*\s*/?>|[!?][A-Za-z]))*)",
    re.S,
)
_CHARACTER = re.compile(
    rf"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|{_COMMENT}|(&(?:amp|lt|gt|quot|apos|nbsp|#\d{{1,7}}|#x[0-9a-fA-F]{{1,6}});)", re.S
)
_STATEMENT = re.compile(r"(?:CC|INV|LOAN)?STMTRS")
_TRANSACTION = re.compile(
    r"(?:LOAN)?STMTTRN|STMTTRNP|(?:BUY|SELL)(?:DEBT|MF|OPT|OTHER|STOCK)|INCOME|INVEXPENSE|MARGININTEREST|REINVEST"
    r"|RETOFCAP|TRANSFER|SPLIT|CLOSUREOPT|JRNLFUND|JRNLSEC"
)
_MONEY_OUT = {"DEBIT", "CHECK", "FEE", "SRVCHG", "PAYMENT", "CASH", "DIRECTDEBIT", "REPEATPMT"}
# The standard leaves the direction of these types to the sign.
_MOSTLY_OUT = {"POS", "ATM"}
_EITHER_WAY = {*_MOSTLY_OUT, "XFER", "OTHER"}
_BALANCE_LINE = re.compile(
    rf"{OPENING_OR_CLOSING}|^(?:{pattern('tables.daily_balance')}"
    rf"|{pattern('tables.balance_starts')}(?: {pattern('tables.balance_links')})* {pattern('tables.balance_ends')})"
    r"[\W\d]*$"
)
_LONGEST_LABEL = 80


class _Transaction(NamedTuple):
    line: int
    tag: str
    fields: dict[str, str]
    statement: dict[str, str]
    """The values outside any transaction, such as the currency and the account."""


def read(document: Document) -> Table:
    if re.search(r"(?i)<!ENTITY", document.text):
        raise document.error("it declares XML entities, which are never expanded")
    if not re.search(r"(?i)<OFX[\s>]", document.text):
        raise document.error("it is not an OFX file: there is no <OFX> tag")
    statements = _statements(document)
    listed = [_without_balances([_entry(document, item) for item in statement]) for statement in statements]
    listed, remarks = _signed(document, statements, listed)
    entries = counted_once(Statement(distinct_bookings([[entry] for entry in entries])) for entries in listed)
    return entries_table(document, _corrected(document, entries), remarks, _balances(statements))


def _balances(statements: list[list[_Transaction]]) -> Iterator[StatedBalance]:
    """OFX has no opening balance. Its ledger balance is often that of the download's day, and is then of no use."""
    for values in (each[0].statement for each in statements if each):
        with suppress(KeyError, ValueError):
            day, end = _date(values["LEDGERBAL/DTASOF"]), _date(values["DTEND"])
            if day and day == end and (closing := _amount(values["LEDGERBAL/BALAMT"])) is not None:
                yield StatedBalance(values.get("ACCTID"), values.get("CURDEF", "").upper() or None, day, None, closing)


def _statements(document: Document) -> list[list[_Transaction]]:
    tags = [match for match in _TAG.finditer(document.text) if match[2]]
    if not tags or (tags[-1][1], tags[-1][2].upper()) != ("/", "OFX"):
        raise document.error("the file ends before </OFX>, so it is cut off", len(document.lines))
    statement: dict[str, str] = {}
    found: list[list[_Transaction]] = [[]]
    fields, is_original_currency, balance = statement, False, ""
    for match, line in zip(tags, line_numbers(document.text, (match.start() for match in tags)), strict=True):
        closes, tag = bool(match[1]), match[2].upper()
        if _STATEMENT.fullmatch(tag):
            fields = statement = {"KIND": tag}
            found.append([])
        elif _TRANSACTION.fullmatch(tag):
            fields, is_original_currency = statement if closes else {}, False
            if not closes:
                found[-1].append(_Transaction(line, tag, fields, statement))
        elif tag in ("LEDGERBAL", "AVAILBAL", "BALLIST"):
            balance = "" if closes else f"{tag}/"
        elif tag == "ORIGCURRENCY":
            is_original_currency = not closes
        elif not closes and (value := _CHARACTER.sub(_character, match[3]).strip()):
            if tag == "TRNAMT" and (fields is statement or tag in fields):
                raise document.error("an amount has no <STMTTRN> of its own", line)
            tag = balance + tag if tag in ("BALAMT", "DTASOF") else tag
            fields.setdefault("ORIGCURSYM" if tag == "CURSYM" and is_original_currency else tag, value)
    return found


def _character(match: re.Match[str]) -> str:
    return html.unescape(match[2]) if match[2] else match[1] or ""


def _entry(document: Document, transaction: _Transaction) -> Entry:
    line, tag, fields, statement = transaction
    kind = fields.get("TRNTYPE", tag).upper()
    is_balance = _BALANCE_LINE.match(_label(fields.get("NAME"), fields.get("MEMO"))) is not None
    deletes = "CORRECTFITID" in fields and fields.get("CORRECTACTION", "").upper() == "DELETE"
    day = next((fields[tag] for tag in ("DTPOSTED", "DTTRADE", "DTUSER", "DTTRAN") if tag in fields), None)
    try:
        amount = None if deletes else _amount(fields.get("TRNAMT") or fields.get("TOTAL"))
        if amount is None and "STMTTRN" in tag and not (deletes or is_balance):
            raise ValueError("a transaction has no amount")
        return Entry(
            # Banks put made-up dates on their balance lines.
            date=None if is_balance else _date(day),
            amount=amount,
            currency=(fields.get("CURSYM") or statement.get("CURDEF", "")).upper(),
            counterparty=fields.get("NAME"),
            account=fields.get("ACCTID"),
            reference=first_reference(fields.get("CHECKNUM"), fields.get("REFNUM")),
            description=joined([fields.get("EXTDNAME"), fields.get("MEMO")]),
            others={
                "type": kind,
                "bank_reference": first_reference(fields.get("FITID")),
                "own_account": statement.get("ACCTID"),
                "corrects": first_reference(fields.get("CORRECTFITID")),
            },
            line=line,
            set_aside="a balance" if is_balance else NOT_BOOKED if tag == "STMTTRNP" or kind == "HOLD" else None,
        )
    except ValueError as error:
        raise document.error(str(error), line) from None


def _label(name: str | None, memo: str | None) -> str:
    return " ".join((name or memo or "").split())[:_LONGEST_LABEL]


def _without_balances(entries: list[Entry]) -> list[Entry]:
    """Set aside the balance lines whose words alone prove nothing. Any two of three signs give one away."""
    booked = [at for at, entry in enumerate(entries) if entry.set_aside != NOT_BOOKED]
    no_id = {at for at in booked if not entries[at].others["bank_reference"]}
    no_id = no_id if len(no_id) < len(booked) else set()
    labels = {at: _label(entries[at].counterparty, entries[at].description) for at in booked}
    named = {at for at in booked if entries[at].set_aside or re.match(SUMMARY, labels[at])}
    amounts = [entry.amount or 0 if entry.set_aside != NOT_BOOKED else 0 for entry in entries]
    running = list(accumulate(amounts))
    balances = named & no_id
    # "Total" with an id is a filling station, whatever it adds up to.
    suspects = no_id | {at for at in named if entries[at].set_aside or "balance" in header_hints(labels[at])}
    steps = {(first, then): running[then - 1] - running[first] for first, then in pairwise(sorted(suspects))}
    # The newest entry may come first or last. One step among many may fit by chance.
    fits = {ends: abs(amounts[ends[1]] - amounts[ends[0]]) == abs(step) for ends, step in steps.items() if step}
    if 2 * sum(fits.values()) > len(fits):
        balances.update(at for ends, does_fit in fits.items() if does_fit for at in ends)
    return [replace(entry, set_aside="a balance") if at in balances else entry for at, entry in enumerate(entries)]


def _signed(
    document: Document, statements: list[list[_Transaction]], listed: list[list[Entry]]
) -> tuple[list[list[Entry]], list[str]]:
    """The sign belongs in the amount. A bank that writes none, even on a plain debit, has left it to the type."""
    payments = [
        (item, entry)
        for statement, entries in zip(statements, listed, strict=True)
        for item, entry in zip(statement, entries, strict=True)
        if entry.amount and entry.set_aside in (None, NOT_BOOKED)
    ]
    if any(item.fields.get("TRNAMT", "").startswith("-") for item, _ in payments):
        return listed, []
    payments = [(item, entry) for item, entry in payments if not item.fields.get("TRNAMT", "+").startswith("+")]
    debits = {id(entry) for item, entry in payments if _is_debit(item)}
    if not debits:
        return listed, []
    debits |= {id(entry) for _, entry in payments if entry.others["type"] in _MOSTLY_OUT}
    listed = [
        [replace(entry, amount=-entry.amount) if entry.amount and id(entry) in debits else entry for entry in entries]
        for entries in listed
    ]
    remark = f"{document.name}: no amount has a sign, so each transaction's type gives its direction."
    if unsure := [entry for entries in listed for entry in entries if entry.others["type"] in _EITHER_WAY]:
        remark += f" Check those whose type can go either way: {described(unsure)}."
    return listed, [remark]


def _is_debit(transaction: _Transaction) -> bool:
    kind = transaction.fields.get("TRNTYPE", "").upper()
    is_debt = transaction.statement.get("KIND") in ("CCSTMTRS", "LOANSTMTRS")
    # A payment towards a card or a loan is money into that account.
    is_repayment = kind == "PAYMENT" and (is_debt or transaction.statement.get("ACCTTYPE") == "CREDITLINE")
    return kind in _MONEY_OUT and not is_repayment


def _corrected(document: Document, entries: list[Entry]) -> list[Entry]:
    """Set aside the entries that a correction replaces or deletes, wherever in the file it stands."""
    by_id = defaultdict(list)
    for at, entry in enumerate(entries):
        if not entry.set_aside and entry.others["bank_reference"] != entry.others["corrects"]:
            by_id[entry.others["own_account"], entry.others["bank_reference"]].append(at)
    corrected, applied = set(), set()
    latest: dict[tuple[object, object], int] = {}
    for at, entry in enumerate(entries):
        if entry.set_aside or not entry.others["corrects"]:
            continue
        target = entry.others["own_account"], entry.others["corrects"]
        if len(by_id[target]) > 1:
            cause = f'this corrects the transaction "{target[1]}", but several transactions have that FITID'
            raise document.error(cause, entry.line)
        if target in latest:
            corrected.add(latest[target])
        if by_id[target] or target in latest:
            applied.add(at)
        corrected.update(by_id[target])
        latest[target] = at
    result = []
    for at, entry in enumerate(entries):
        if at in corrected:
            result.append(replace(entry, set_aside="replaced or deleted by a correction"))
            if entry.others["corrects"] and at not in applied:
                result.append(entry.as_deletion())
        elif entry.amount is not None or at not in applied:
            result.append(entry)
    # An earlier download may hold its own copy of what was corrected here.
    named = {(entry.others["own_account"], entry.others["corrects"]) for entry in result if not entry.set_aside}
    for entry in (entries[at] for at in sorted(corrected)):
        account, fitid = entry.others["own_account"], entry.others["bank_reference"]
        if fitid and (account, fitid) not in named:
            others = {**entry.others, "type": WITHDRAWN, "bank_reference": None, "corrects": fitid}
            result.append(replace(entry.as_deletion(), others=others))
    return result


def _amount(written: str | None) -> Decimal | None:
    if written is None:
        return None
    # The last point or comma is the decimal mark, unless it is repeated; any other groups thousands.
    number = re.sub(r"\s", "", written[:80])
    is_whole = re.fullmatch(r"[-+]?\d{1,3}([.,])\d{3}(?:\1\d{3})+", number)
    number = re.sub(r"[.,]" if is_whole else r"[.,](?=\d{2,3}[.,])", "", number).replace(",", ".")
    if not re.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)", number):
        raise ValueError(f'"{written[:80]}" is not an amount')
    return Decimal(number)


def _date(written: str | None) -> date | None:
    try:
        return date.fromisoformat(written.replace("-", "")[:8]) if written else None
    except ValueError:
        raise ValueError(f'"{written!s:.80}" is not a date') from None
