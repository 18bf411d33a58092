"""ISO 20022 CAMT.052, .053 and .054, in any version."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from er.tables.document import Document
from er.tables.formats.entries import Entry, entries_table, first_reference, joined
from er.tables.table import Table

_REPORTS = ("Stmt", "Rpt", "Ntfctn")
_REFERENCES = ("RmtInf/Strd/CdtrRefInf/Ref", "RmtInf/Strd/CdtrRefInf/CdtrRef", "RmtInf/Strd/RfrdDocInf/Nb")
_PAYMENT_IDS = ("Refs/EndToEndId", "Refs/ChqNb")
_REMARKS = ("RmtInf/Ustrd", "RmtInf/Strd/AddtlRmtInf", "AddtlTxInf")


def read(document: Document) -> Table:
    root = _parse(document)
    reports = [element for element in root.iter() if element.tag in _REPORTS]
    if not reports:
        raise document.error("this XML is not a CAMT.052, .053 or .054 statement")
    entries: list[Entry] = []
    bookings = [(booking, _account(report, "Acct")) for report in reports for booking in report.findall("Ntry")]
    for number, (booking, own_account) in enumerate(bookings):
        try:
            entries += _entries(booking, own_account)
        except ValueError as error:
            offset = [tag.start() for tag in re.finditer(r"<(?:[\w.-]+:)?Ntry[\s/>]", document.text)][number]
            raise document.error(f"in this entry, {error}", document.text.count("\n", 0, offset) + 1) from None
    return entries_table(document, entries)


def _parse(document: Document) -> Element:
    try:
        # XML names its own encoding; blank lines before its declaration are a common slip.
        root: Element = fromstring(document.text.lstrip() if document.text[:1].isspace() else document.data)
    except DefusedXmlException:
        raise document.error("it declares XML entities, which are never expanded") from None
    except ParseError as error:
        cause = str(error).partition(": line")[0]
        raise document.error(f"the XML is cut off or malformed ({cause})", error.position[0]) from None
    except (LookupError, ValueError) as error:
        raise document.error(f"its XML encoding is not supported ({error})") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def _entries(booking: Element, own_account: str | None) -> Iterator[Entry]:
    """One entry for each payment of a batch if they add up to it; otherwise one for the whole booking."""
    amount, currency = _signed(booking.find("Amt"), _text(booking, "CdtDbtInd"))
    details = booking.findall("NtryDtls/TxDtls") or booking.findall("TxDtls")
    shares = [_share(detail, booking, currency) for detail in details] if len(details) > 1 else []
    known = [share for share in shares if share is not None]
    if known and len(known) == len(details) and sum(known) == amount:
        for detail, share in zip(details, known, strict=True):
            yield _entry(booking, [detail], share, currency, own_account)
    else:
        yield _entry(booking, details, amount, currency, own_account)


def _share(detail: Element, booking: Element, currency: str | None) -> Decimal | None:
    direction = _text(detail, "CdtDbtInd") or _text(booking, "CdtDbtInd")
    for path in ("Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/CntrValAmt/Amt", "AmtDtls/InstdAmt/Amt"):
        if (element := detail.find(path)) is not None and element.get("Ccy", currency) == currency:
            return _signed(element, direction)[0]
    return None


def _entry(booking: Element, details: list[Element], amount: Decimal, currency: str | None, own: str | None) -> Entry:
    # A reversal's sign is already that of the booking, but its parties keep their first roles.
    is_reversal = _text(booking, "RvslInd") in ("true", "1")
    is_return = is_reversal or any(detail.find("RtrInf") is not None for detail in details)
    sides = ("Cdtr", "Dbtr") if amount.is_signed() != is_return else ("Dbtr", "Cdtr")
    parties = [_party(detail, sides, own, is_return) for detail in details]
    remarks = [element.text for detail in details for path in _REMARKS for element in detail.findall(path)]
    return Entry(
        date=_date(booking, "BookgDt") or _date(booking, "ValDt"),
        amount=amount,
        currency=currency,
        counterparty=joined((name for name, _ in parties), "; "),
        account=joined((account for _, account in parties), "; "),
        reference=joined(map(_reference, details), "; "),
        description=joined([*remarks, _text(booking, "AddtlNtryInf")]),
        others={
            "value_date": _date(booking, "ValDt"),
            "bank_reference": _text(booking, "AcctSvcrRef", "NtryRef"),
            "status": _text(booking, "Sts/Cd", "Sts"),
            "reversal": "true" if is_reversal else None,
            "own_account": own,
        },
    )


def _party(detail: Element, sides: tuple[str, str], own: str | None, is_return: bool) -> tuple[str | None, str | None]:
    """The other party's name and account. Banks differ on which role that party has in a return."""
    expected, other = (
        (
            _text(
                detail, *(f"RltdPties/{role}/{name}" for role in (side, f"Ultmt{side}") for name in ("Nm", "Pty/Nm"))
            ),
            _account(detail, f"RltdPties/{side}Acct"),
        )
        for side in sides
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
        raise ValueError(f'"{written}" is not a date') from None


def _account(element: Element, path: str) -> str | None:
    return _text(element, f"{path}/Id/IBAN", f"{path}/Id/Othr/Id", f"{path}/Id/BBAN", f"{path}/Id/PrtryAcct/Id")


def _text(element: Element, *paths: str) -> str | None:
    """The text at the first path that has any."""
    return next((text for path in paths if (text := (element.findtext(path) or "").strip())), None)
