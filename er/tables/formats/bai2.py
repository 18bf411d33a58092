"""BAI2 cash management files.

The `bai2` package supplies the table of type codes. Its parser is not used, because it refuses the custom
codes and omitted fields that the standard allows, and names no line.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal

from bai2.constants import TypeCodes

from er.messages import Alert
from er.tables.balances import unexplained
from er.tables.document import Document
from er.tables.formats.entries import Entry, Statement, counted_once, entries_table, first_reference, total
from er.tables.table import StatedBalance, Table

_RECORD = re.compile(r"(01|02|03|16|49|88|98|99)[,:](.*)")
_NEXT_RECORD = re.compile(r"(?<=/)\s+(?=(?:0[123]|16|49|88|9[89]),)")
_UNITS = re.compile(r"\s*[-+]?0*[0-9]{1,24}\s*")
_FIELDS_BEFORE_TEXT = 5
_NON_MONETARY = "890"
_OPENING, _CLOSING = "010", "015"  # the ledger balances
_UPDATE, _DELETION, _CORRECTION, _TEST = "1234"
# ISO 4217's minor units where they are not 2. CLDR has the decimals that people write, such as none for HUF.
_DECIMALS = {
    **dict.fromkeys(("BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "UYI"), 0),
    **dict.fromkeys(("VND", "VUV", "XAF", "XOF", "XPF"), 0),
    **dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3),
    **dict.fromkeys(("CLF", "UYW"), 4),
}


@dataclass
class _Record:
    code: str
    line: int
    parts: list[str]
    """The record's own line and its continuations."""


@dataclass(frozen=True)
class _Group:
    line: int
    status: str
    day: date
    time: str
    currency: str
    modifier: str
    """Whether the data is interim or final, and of the same day or the day before."""


@dataclass
class _Account:
    """What one group reports of one account."""

    group: _Group
    number: str
    currency: str
    control_total: int | None
    """The sum of the amounts so far, without regard to their direction."""
    summary: dict[str, int]
    """The balances and totals in its header, by their codes."""
    entries: list[Entry] = field(default_factory=list)

    def amount(self, units: int) -> Decimal:
        return Decimal(units).scaleb(-_DECIMALS.get(self.currency, 2))


def read(document: Document) -> Table:
    records = _records(document)
    if not records or records[-1].code != "99":
        raise document.error(
            "the file ends before its 99 trailer, so it is cut off", records[-1].line if records else 1
        )
    accounts: list[_Account] = []
    remarks: list[str] = []
    group, account = None, None
    for record in records:
        try:
            fields = _fields(record)
            if record.code == "02":
                group, account = _group(fields, record.line), None
            elif record.code == "03" and group:
                currency = fields[1].strip().upper() or group.currency
                summary = _summary(fields)
                control_total = None if summary is None else sum(units for _, units in summary)
                accounts.append(
                    account := _Account(group, fields[0].strip(), currency, control_total, dict(summary or ()))
                )
            elif record.code == "16" and account:
                account.entries.append(_entry(fields, account, record.line))
                if account.control_total is not None:
                    account.control_total += _units(fields[1]) or 0
            elif record.code in ("03", "16"):
                raise document.error(f"this {record.code} record has no group or account header above it", record.line)
            elif record.code == "49" and account:
                if _is_off(account.control_total, fields[0]):
                    remarks.append(
                        Alert(f"{document.name}, line {record.line}: the amounts do not add up to the control total.")
                    )
                account = None
        except (ValueError, IndexError):
            cause = f'cannot read the record "{record.code},{record.parts[0][:60]}"'
            raise document.error(cause, record.line) from None
    remarks += _apply_group_status(document, accounts)
    balances = []
    for account in accounts:
        if _CLOSING in account.summary and not any(each.set_aside and each.amount for each in account.entries):
            closing = account.amount(account.summary[_CLOSING])
            opening = account.amount(account.summary[_OPENING]) if _OPENING in account.summary else None
            balances.append(StatedBalance(account.number, account.currency, account.group.day, opening, closing))
            if opening is not None and account.entries:
                place = f"{document.name}, line {account.entries[0].line}"
                remarks += unexplained(place, opening, total(account.entries), closing)
    return entries_table(document, counted_once(_statements(accounts)), remarks, balances)


def _group(fields: list[str], line: int) -> _Group:
    status, day, time, currency, modifier = (value.strip(" ,") for value in fields[2:])
    if status not in ("", _UPDATE, _DELETION, _CORRECTION, _TEST):
        raise ValueError(status)
    return _Group(line, status or _UPDATE, _date(day), time, currency.upper() or "USD", modifier)


def _apply_group_status(document: Document, accounts: list[_Account]) -> list[str]:
    """A deletion or correction withdraws all that earlier groups reported of the account for that day."""
    remarks = []
    reported: defaultdict[tuple[str, str, date], list[_Account]] = defaultdict(list)
    is_of_another_file = False
    for account in accounts:
        group = account.group
        if group.status == _TEST:
            _set_aside(account, "test data")
            continue
        earlier = reported[account.number, account.currency, group.day]
        if group.status != _UPDATE and not (earlier and earlier[-1].group == group):
            is_of_another_file = not earlier
            if is_of_another_file:
                remarks.append(
                    f"{document.name}, line {group.line}: this group withdraws what an earlier file reported of "
                    f"account {account.number} for {group.day}. Check that those entries do not count."
                )
            while earlier:
                _set_aside(earlier.pop(), "replaced or deleted by a correction")
        if group.status == _DELETION:
            deletions = [_deletion(entry) for entry in account.entries if entry.others["bank_reference"]]
            _set_aside(account, "part of a deletion")
            account.entries += deletions if is_of_another_file else []
        earlier.append(account)
    return remarks


def _deletion(entry: Entry) -> Entry:
    return replace(entry, others=entry.others | {"corrects": entry.others["bank_reference"]}).as_deletion()


def _set_aside(account: _Account, why: str) -> None:
    account.entries = [replace(entry, set_aside=entry.set_aside or why) for entry in account.entries]


def _statements(accounts: list[_Account]) -> list[Statement]:
    """Updates add to each other, unless the bank's ids say otherwise. Final data repeats interim data."""
    statements = []
    before: dict[str, _Group] = {}
    for account in accounts:
        group, last = account.group, before.get(account.number, account.group)
        has_ids = any(entry.others["bank_reference"] for entry in account.entries)
        continues = group == last or (group.modifier == last.modifier and not has_ids)
        statements.append(Statement(account.entries, (group.time, group.modifier), continues))
        before[account.number] = group
    return statements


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
    is_transaction = record.code == "16"
    parts = [part.removesuffix("/") for part in record.parts]
    fields: list[str] = []
    taken = 0
    while taken < len(parts) and not (is_transaction and len(fields) > _text_position(fields)):
        fields += parts[taken].split(",")
        taken += 1
    position = _text_position(fields) if is_transaction else _FIELDS_BEFORE_TEXT + 1
    text = " ".join([",".join(fields[position:]), *parts[taken:]])
    return [*fields[:position], *[""] * (position - len(fields)), text]


def _text_position(fields: list[str]) -> int:
    return _FIELDS_BEFORE_TEXT + _availability_fields(fields[2:4])


def _availability_fields(funds: list[str]) -> int:
    """How many fields follow a funds type, given it and the field after it."""
    funds_type = funds[0].strip().upper() if funds else ""
    if funds_type == "D" and len(funds) > 1:
        return 1 + 2 * abs(int(funds[1].strip().lstrip("0")[:3] or 0))
    return {"V": 2, "S": 3}.get(funds_type, 0)


def _summary(header: list[str]) -> list[tuple[str, int]] | None:
    """The balances and totals in an account's header: each a code, amount, item count and funds type."""
    fields = ",".join(header[2:]).split(",")
    at, found = 0, []
    try:
        while at + 1 < len(fields):
            if (units := _units(fields[at + 1])) is not None:
                found.append((fields[at].strip(), units))
            at += 4 + _availability_fields(fields[at + 3 : at + 5])
    except ValueError:
        return None
    return found


def _is_off(total: int | None, written: str) -> bool:
    return total is not None and bool(_UNITS.fullmatch(written)) and int(written) not in (total, 0)


def _units(written: str) -> int | None:
    if written.strip() and not _UNITS.fullmatch(written):
        raise ValueError(written)
    return int(written) if written.strip() else None


def _entry(fields: list[str], account: _Account, line: int) -> Entry:
    code, funds_type = fields[0].strip(), fields[2].strip().upper()
    bank_reference, customer_reference, text = fields[-3:]
    known = TypeCodes.get(code)
    is_credit = 100 <= int(code) < 400 or 900 <= int(code) < 960
    if known and known.transaction and known.transaction.value in ("credit", "debit"):
        is_credit = known.transaction.value == "credit"
    is_information = code == _NON_MONETARY or int(code) < 100 or (known and known.level.value == "status")
    units = _units(fields[1])
    if units and units < 0 and not (is_credit or is_information):
        # The standard allows no sign here, and this one could mean money out or a debit taken back.
        raise ValueError(units)
    amount = None if units is None else account.amount(units)
    kind = known.description if known else code
    return Entry(
        date=account.group.day,
        amount=-amount if amount and not (is_credit or is_information) else amount,
        currency=account.currency,
        reference=first_reference(customer_reference),
        description=text.strip(" ,") or kind,
        others={
            "value_date": _date(fields[3]) if funds_type == "V" and fields[3].strip() else None,
            "type": kind,
            "bank_reference": first_reference(bank_reference.strip()),
            "own_account": account.number,
        },
        line=line,
        set_aside="a balance or a message" if is_information else None,
    )


def _date(written: str) -> date:
    return datetime.strptime(written.strip(), "%y%m%d").date()
