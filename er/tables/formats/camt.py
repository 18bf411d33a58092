"""ISO 20022 CAMT.052, .053 and .054, in any version."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal
from xml.etree.ElementTree import Element

from er.tables.balances import unexplained
from er.tables.document import Document
from er.tables.formats.entries import (
    NOT_BOOKED,
    Entry,
    Statement,
    counted_once,
    distinct_bookings,
    entries_table,
    first_reference,
    joined,
    line_numbers,
    total,
)
from er.tables.formats.xml import parse
from er.tables.table import StatedBalance, Table

_REPORTS = ("Stmt", "Rpt", "Ntfctn")
_REFERENCES = ("RmtInf/Strd/CdtrRefInf/Ref", "RmtInf/Strd/CdtrRefInf/CdtrRef", "RmtInf/Strd/RfrdDocInf/Nb")
_PAYMENT_IDS = ("Refs/EndToEndId", "Refs/ChqNb")
_REMARKS = ("RmtInf/Ustrd", "RmtInf/Strd/AddtlRmtInf", "AddtlTxInf", "RtrInf/AddtlInf")
_BOOKED = ("BOOK", "BOOKED", "POSTED")


def read(document: Document) -> Table:
    root = parse(document)
    reports = [element for element in root.iter() if element.tag in _REPORTS]
    if not reports:
        raise document.error("this XML is not a CAMT.052, .053 or .054 statement")
    starts = re.finditer(r"(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|(<(?:[\w.-]+:)?Ntry[\s/>])", document.text)
    numbers = line_numbers(document.text, (start.start() for start in starts if start[1]))
    lines = dict(zip(root.iter("Ntry"), numbers, strict=False))
    statements, remarks, balances = [], [], []
    for report in reports:
        own_account = _account(report, "Acct")
        bookings = [_booking(document, entry, own_account, lines.get(entry, 0)) for entry in report.findall("Ntry")]
        entries = [entry for booking in bookings for entry in booking]
        stated = _balances(report, own_account)
        if stated is None or stated.opening != stated.closing - total(entries):
            entries = distinct_bookings(bookings)
        if stated and stated.opening is not None:
            balances.append(stated)
            if entries:
                place = f"{document.name}, line {entries[0].line}"
                remarks += unexplained(place, stated.opening, total(entries), stated.closing)
        # Reports through the day repeat each other. Statements and notices do not, unless the bank's ids say so.
        continues = report.tag != "Rpt" and not any(entry.others["bank_reference"] for entry in entries)
        heading = (_text(report, "Id"), _text(report, "StmtPgntn/PgNb", "NtfctnPgntn/PgNb"))
        statements.append(Statement(entries, heading, continues))
    return entries_table(document, counted_once(statements), remarks, balances)


def _booking(document: Document, booking: Element, own_account: str | None, line: int) -> list[Entry]:
    is_booked = (_status(booking) or "BOOK").upper() in _BOOKED
    try:
        entries = list(_entries(booking, own_account))
    except ValueError as error:
        raise document.error(f"in this entry, {error}", line) from None
    return [replace(entry, line=line, set_aside=None if is_booked else NOT_BOOKED) for entry in entries]


def _status(booking: Element) -> str | None:
    return _text(booking, "Sts/Cd", "Sts/Prtry", "Sts")


def _balances(report: Element, own_account: str | None) -> StatedBalance | None:
    """The opening and the closing booked balance, if the report gives both."""
    balances = {_text(balance, "Tp/CdOrPrtry/Cd", "Tp/Cd"): balance for balance in report.findall("Bal")}
    try:
        ends = balances["OPBD" if "OPBD" in balances else "PRCD"], balances["CLBD"]
        (opening, _), (closing, currency) = (_signed(end.find("Amt"), _text(end, "CdtDbtInd")) for end in ends)
        day = _date(ends[1], "Dt") or date.min
    except (KeyError, ValueError):
        return None
    return StatedBalance(own_account, currency, day, opening, closing)


def _entries(booking: Element, own_account: str | None) -> Iterator[Entry]:
    """One entry for each payment of a batch if they add up to it; otherwise one for the whole booking."""
    direction = _text(booking, "CdtDbtInd")
    amount, currency = _signed(booking.find("Amt"), direction)
    details = booking.findall("NtryDtls/TxDtls") or booking.findall("TxDtls")
    whole = Entry(
        date=_date(booking, "BookgDt") or _date(booking, "ValDt"),
        amount=amount,
        currency=currency,
        description=_text(booking, "AddtlNtryInf"),
        others={
            "value_date": _date(booking, "ValDt"),
            "bank_reference": _bank_reference(booking, details),
            "status": _status(booking),
            "reversal": "true" if _text(booking, "RvslInd") in ("true", "1") else None,
            "own_account": own_account,
        },
    )
    shares = [_share(detail, direction, currency) for detail in details] if len(details) > 1 else []
    known = [share for share in shares if share is not None]
    if known and len(known) == len(details) and sum(known) == amount:
        for detail, share in zip(details, known, strict=True):
            yield _payment(whole, [detail], share, own_account)
    else:
        yield _payment(whole, details, amount, own_account)


def _share(detail: Element, direction: str | None, currency: str | None) -> Decimal | None:
    direction = _text(detail, "CdtDbtInd") or direction
    for path in ("Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/CntrValAmt/Amt", "AmtDtls/InstdAmt/Amt"):
        if (element := detail.find(path)) is not None and element.get("Ccy", currency) == currency:
            return _signed(element, direction)[0]
    return None


def _payment(booking: Entry, details: list[Element], amount: Decimal, own: str | None) -> Entry:
    # A reversal's sign is already that of the booking, but its parties keep their first roles.
    is_return = bool(booking.others["reversal"]) or any(detail.find("RtrInf") is not None for detail in details)
    sides = ("Cdtr", "Dbtr") if amount.is_signed() != is_return else ("Dbtr", "Cdtr")
    parties = [_party(detail, sides, own, is_return) for detail in details]
    remarks = [element.text for detail in details for path in _REMARKS for element in detail.findall(path)]
    # The shop behind a payment service, or the person on whose behalf another pays.
    ultimate = [_name(detail, f"Ultmt{sides[0]}") for detail in details]
    names = {name for name, _ in parties}
    remarks += [name for name in ultimate if name not in names]
    return replace(
        booking,
        amount=amount,
        counterparty=joined((name for name, _ in parties), "; "),
        account=joined((account for _, account in parties), "; "),
        reference=joined(map(_reference, details), "; "),
        description=joined([*remarks, booking.description]),
    )


def _bank_reference(booking: Element, details: list[Element]) -> str | None:
    of_payment = _text(details[0], "Refs/AcctSvcrRef") if len(details) == 1 else None
    # Many banks only count a statement's entries in NtryRef.
    in_statement = re.sub(r"^\d{1,6}$", "", _text(booking, "NtryRef") or "")
    return first_reference(_text(booking, "AcctSvcrRef"), of_payment, in_statement)


def _name(detail: Element, *roles: str) -> str | None:
    return _text(detail, *(f"RltdPties/{role}/{name}" for role in roles for name in ("Nm", "Pty/Nm")))


def _party(detail: Element, sides: tuple[str, str], own: str | None, is_return: bool) -> tuple[str | None, str | None]:
    """The other party's name and account. Banks differ on which role that party has in a return."""
    expected, other = (
        (_name(detail, side, f"Ultmt{side}"), _account(detail, f"RltdPties/{side}Acct")) for side in sides
    )
    return other if is_return and (not any(expected) or (own and expected[1] == own)) else expected


def _reference(detail: Element) -> str | None:
    structured = joined((element.text for path in _REFERENCES for element in detail.findall(path)), "; ")
    return structured or first_reference(*(_text(detail, path) for path in _PAYMENT_IDS))


def _signed(element: Element | None, direction: str | None) -> tuple[Decimal, str | None]:
    written = (element.text or "").strip() if element is not None else ""
    if element is None or not re.fullmatch(r"[-+]?(?:\d{1,30}\.?\d{0,10}|\.\d{1,10})", written):
        raise ValueError(f'the amount "{written[:40]}" cannot be read')
    if direction not in ("CRDT", "DBIT"):
        raise ValueError("CdtDbtInd is neither CRDT nor DBIT")
    size = abs(Decimal(written))
    return size.copy_negate() if direction == "DBIT" else size, element.get("Ccy")


def _date(booking: Element, tag: str) -> date | None:
    written = _text(booking, f"{tag}/Dt", f"{tag}/DtTm")
    try:
        return date.fromisoformat(written[:10]) if written else None
    except ValueError:
        raise ValueError(f'"{written!s:.80}" is not a date') from None


def _account(element: Element, path: str) -> str | None:
    return _text(element, f"{path}/Id/IBAN", f"{path}/Id/Othr/Id", f"{path}/Id/BBAN", f"{path}/Id/PrtryAcct/Id")


def _text(element: Element, *paths: str) -> str | None:
    """The text at the first path that has any."""
    return next((text for path in paths if (text := (element.findtext(path) or "").strip())), None)
