"""The transactions that banks' interfaces give as JSON: Berlin Group, UK Open Banking and Plaid."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal
from typing import TypeAlias

from er.tables.document import Document
from er.tables.formats.entries import Entry, entries_table, first_reference, joined
from er.tables.table import Table

Cells: TypeAlias = dict[str, str | None]

_NOT_BOOKED = {"pending", "pdng", "rejected", "rjct", "declined", "failed", "cancelled", "cncl", "info", "futr", "schd"}
_STATUS_KEYS = ("status", "state", "bookingstatus", "transactionstatus")


def bank_table(document: Document, rows: list[Cells], names: Iterable[str]) -> Table | None:
    """The columns of every bank format, or None unless the rows follow one of the standards."""
    keys = {name: _key(name) for name in names}
    if not (to_entry := _standard(set(keys.values()))):
        return None
    try:
        entries = [to_entry({keys[name]: cell for name, cell in row.items()}) for row in rows if is_booked(row)]
    except ValueError:
        return None
    return entries_table(document, entries, not_booked_remarks(document, len(rows), len(entries)))


def is_booked(row: Cells) -> bool:
    for name, cell in row.items():
        key, said = _key(name), (cell or "").lower()
        if (key in _STATUS_KEYS and said in _NOT_BOOKED) or (key in ("pending", "ispending") and said == "true"):
            return False
    return True


def not_booked_remarks(document: Document, count: int, booked: int) -> tuple[str, ...]:
    remark = f"{document.name}: set aside as not booked: {count - booked:,} of {count:,} transactions."
    return (remark,) if booked < count else ()


def _key(name: str) -> str:
    """Providers write bookingDate, BookingDate or booking_date."""
    return name.lower().replace("_", "")


def _standard(keys: set[str]) -> Callable[[Cells], Entry] | None:
    if {"transactionid", "accountid", "isocurrencycode", "pending", "amount"} <= keys:
        return _plaid_entry
    has_amount = "transactionamount.amount" in keys or {"amount.amount", "creditdebitindicator"} <= keys
    return _iso_entry if has_amount and keys & {"bookingdate", "bookingdatetime", "valuedate"} else None


def _plaid_entry(row: Cells) -> Entry:
    return Entry(
        date=_day(row.get("date")),
        # Plaid counts money out as positive.
        amount=_amount(row.get("amount")).copy_negate(),
        currency=_first(row, "isocurrencycode", "unofficialcurrencycode"),
        counterparty=_first(row, "merchantname", "name"),
        reference=first_reference(row.get("checknumber"), row.get("paymentmeta.referencenumber")),
        description=_first(row, "originaldescription", "name"),
        others={"id": row.get("id"), "bank_reference": row.get("transactionid"), "own_account": row.get("accountid")},
    )


def _iso_entry(row: Cells) -> Entry:
    """Both open banking standards take their terms from ISO 20022."""
    amount = _amount(_first(row, "transactionamount.amount", "amount.amount"))
    if (row.get("creditdebitindicator") or "").lower() in ("debit", "dbit"):
        amount = amount.copy_abs().copy_negate()
    party = "creditor" if amount < 0 else "debtor"
    value_date = _day(_first(row, "valuedate", "valuedatetime"))
    descriptions = (
        *("remittanceinformationunstructured", "remittanceinformationunstructuredarray", "remittanceinformation"),
        *("remittanceinformation.unstructured", "transactioninformation", "additionalinformation"),
    )
    references = (
        *("remittanceinformationstructured", "remittanceinformationstructured.reference"),
        *("transactionreference", "referencenumber", "endtoendid", "checkid"),
    )
    return Entry(
        date=_day(_first(row, "bookingdate", "bookingdatetime")) or value_date,
        amount=amount,
        currency=_first(row, "transactionamount.currency", "amount.currency", "currency"),
        counterparty=_first(
            row, f"{party}name", f"{party}.name", f"{party}account.name", "merchantdetails.merchantname"
        )
        # A card's refund still names the shop as the creditor.
        or (row.get("creditorname") if "creditoraccount.iban" not in row else None),
        account=_first(row, *(f"{party}account.{kind}" for kind in ("iban", "bban", "identification"))),
        reference=first_reference(*map(row.get, references)),
        description=joined(map(row.get, descriptions)),
        others={
            "id": row.get("id"),
            "value_date": value_date,
            "bank_reference": _first(row, "transactionid", "entryreference"),
            "own_account": _first(row, "accountid", "ownaccount"),
        },
    )


def _first(row: Cells, *keys: str) -> str | None:
    return next(filter(None, map(row.get, keys)), None)


def _day(written: str | None) -> date | None:
    return date.fromisoformat(written[:10]) if written else None


def _amount(written: str | None) -> Decimal:
    if not written or not re.fullmatch(r"[-+]?[0-9]{1,18}(?:\.[0-9]{1,8})?", written):
        raise ValueError(written)
    return Decimal(written)
