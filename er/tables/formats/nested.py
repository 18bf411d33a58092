"""Find the table in nested data, from JSON or XML. Nested objects become columns such as `party.name`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, TypeAlias

import polars as pl

from er.errors import UserError
from er.fields.locales import pattern
from er.tables import limits
from er.tables.document import Document
from er.tables.formats.bank_json import Cells, bank_table, is_booked, not_booked_remarks
from er.tables.frames import as_text, value_as_text
from er.tables.headers import header_hints
from er.tables.layout.page import table_from_rows
from er.tables.table import Table

Path: TypeAlias = tuple[str, ...]

_TRANSACTIONS = re.compile(
    r"(?i)(?:bank|account|card|booked|posted)?_?(?:transactions?|txns?)(?:_?list)?|"
    + pattern("tables.transaction_lists")
)
_NOT_BOOKED = re.compile(f"(?i){pattern('tables.unbooked_lists')}|^removed$|^information$")
_OWN_ACCOUNT = re.compile(r"(?i)iban|account_?(?:id|number|no)?")
_SAMPLE = 50


@dataclass
class _List:
    """The records under one path of keys, each with what the objects around it say of it."""

    path: Path
    records: list[tuple[Any, Cells]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def label(self) -> str:
        return f'"{self.name}" ({len(self.records):,} row{"s" * (len(self.records) != 1)})'

    @property
    def is_named_transactions(self) -> bool:
        return any(map(names_transactions, self.path))


def names_transactions(key: str) -> bool:
    return _TRANSACTIONS.fullmatch(key) is not None


def holds_lists(document: Document, value: object) -> bool:
    return isinstance(value, dict) and any(found.records for found in _lists(document, [value]))


def lone_payment(document: Document, value: object) -> object:
    """The innermost object that has a date and an amount, if any. XML cannot mark a list of one."""
    if not isinstance(value, dict) or not _is_payment(document, [value]):
        return None
    return next(filter(None, (lone_payment(document, part) for part in value.values())), value)


def table_from_values(document: Document, values: Iterable[tuple[int | None, object]]) -> Table:
    """`values` are those at the top of the file, with their lines: records, one array, or one object around lists."""
    values = iter(values)
    start = list(islice(values, 2))
    if len(start) == 1:
        whole = _by_rows(start[0][1])
        if isinstance(whole, list) and whole and all(isinstance(row, list) for row in whole):
            return table_from_rows(document.name, [[value_as_text(cell) for cell in row] for row in whole])
        if isinstance(whole, list):
            start = [(None, record) for record in whole]
        elif isinstance(whole, dict) and _wraps_records(document, whole):
            return _from_lists(document, _lists(document, [whole]))
    if start and _wraps_transactions(start[0][1]):
        start += values
        wrappers = [value for _, value in start]
        if all(isinstance(value, dict) and not _has_amount(value) for value in wrappers):
            table = _from_lists(document, _lists(document, wrappers, is_item=True))
            remark = f"{document.name}: each row is one of the transactions that its records hold."
            return replace(table, remarks=(remark, *table.remarks))
    return _table(document, [_row(document, record, line) for line, record in chain(start, values)])


def _by_rows(whole: Any) -> object:
    """A data frame that was saved by columns, by index or split, as a list of its rows."""
    if not isinstance(whole, dict) or len(whole) < 2:
        return whole
    names, data, parts = whole.get("columns"), whole.get("data"), list(whole.values())
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [names, *data]
    is_flat = all(
        isinstance(part, list | dict)
        and not any(isinstance(cell, list | dict) for cell in (part.values() if isinstance(part, dict) else part))
        for part in parts
    )
    if not is_flat or not parts[0]:
        return whole
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(whole, row, strict=True)) for row in zip(*parts, strict=True)]
    if not all(
        isinstance(part, dict) and isinstance(parts[0], dict) and part.keys() == parts[0].keys() for part in parts
    ):
        return whole
    if all(map(str.isdecimal, parts[0])):
        return [{name: column[at] for name, column in whole.items()} for at in parts[0]]
    if all(re.search(r"\d", key) for key in whole):
        return [record if "id" in record else {"id": key, **record} for key, record in whole.items()]
    return whole


def _wraps_records(document: Document, whole: dict[str, Any]) -> bool:
    """Whether a lone object only holds the table, and is not its one row."""
    if document.suffix in (".jsonl", ".ndjson"):
        return False
    lists = _lists(document, [whole])
    if any(
        found.is_named_transactions or _is_payment(document, [record for record, _ in found.records]) for found in lists
    ):
        return True
    own = {key: value for key, value in whole.items() if not isinstance(value, list)}
    if _is_payment(document, [own]):
        return False
    return any(isinstance(record, dict) or len(whole) == 1 for found in lists for record, _ in found.records[:1])


def _wraps_transactions(record: object, depth: int = 0) -> bool:
    """Whether a record is an account or a page around transactions, and no payment with parts of its own."""
    if not isinstance(record, dict) or depth > 2 or _has_amount(record):
        return False
    return any(
        (names_transactions(key) and isinstance(value, list) and all(isinstance(item, dict) for item in value[:1]))
        or _wraps_transactions(value[0] if isinstance(value, list) and value else value, depth + 1)
        for key, value in record.items()
    )


def _has_amount(record: dict[str, Any]) -> bool:
    return any(key.lower() == "amount" for key in record)


def _lists(document: Document, wrappers: list[Any], is_item: bool = False) -> list[_List]:
    found: dict[Path, _List] = {}

    def search(wrapper: Any, path: Path, around: Cells, is_item: bool) -> None:
        limits.check_depth(document.name, len(path))
        if not isinstance(wrapper, dict):
            raise document.error("a list mixes objects with other values")
        around = around | _context(wrapper, is_item)
        for key, value in wrapper.items():
            if isinstance(value, dict):
                search(value, (*path, key), around, False)
            elif isinstance(value, list):
                is_wrapper = any(map(_wraps_transactions, value[:_SAMPLE]))
                for item in value if is_wrapper else ():
                    search(item or {}, (*path, key), around, True)
                if not is_wrapper:
                    records = found.setdefault((*path, key), _List((*path, key))).records
                    records += [(item, around) for item in value if item is not None]

    for wrapper in wrappers:
        search(wrapper, (), {}, is_item)
    return list(found.values())


def _context(wrapper: dict[str, Any], is_item: bool) -> Cells:
    """The currency of everything inside an object; and, where it is one of several, its account or day."""
    context: Cells = {}
    for key, value in wrapper.items():
        if not isinstance(value, str):
            continue
        if key.lower() in ("currency", "ccy", "currencycode", "currency_code"):
            context["currency"] = value
        elif is_item and _OWN_ACCOUNT.fullmatch(key):
            context.setdefault("own_account", value)
        elif is_item and key.lower() in ("date", "day"):
            context["date"] = value
    return context


def _is_payment(document: Document, records: list[Any]) -> bool:
    """Whether the records have a date and an amount."""
    hints = _hints(_row(document, record) for record in records[:_SAMPLE] if isinstance(record, dict))
    return "date" in hints and bool(hints & {"amount", "debit", "credit", "value"})


def _hints(rows: Iterable[Cells]) -> set[str]:
    names = dict.fromkeys(chain.from_iterable(rows))
    return {hint for name in islice(names, limits.MAX_COLUMNS) for hint in header_hints(name)}


def _from_lists(document: Document, lists: list[_List]) -> Table:
    asked = [found for found in lists if document.sheet in (found.name, found.path[-1])]
    chosen = asked or _choose(document, lists)
    parts = {found.name: _rows(document, found) for found in chosen}
    columns = [set(chain.from_iterable(rows)) for rows in parts.values()]
    if any(2 * len(columns[0] & other) <= max(len(columns[0]), len(other)) for other in columns[1:]):
        listed = ", ".join(found.label for found in chosen[:_SAMPLE])
        raise UserError(f"{document.name} has several lists of records: {listed}. Choose one with --sheet.")
    remarks = [
        f"{document.name}: the list {found.label} was not read"
        + (", as it is not booked." if _is_not_booked(found) else ". Choose it with --sheet.")
        for found in lists
        if found.name not in parts and found.records and isinstance(found.records[0][0], dict)
    ]
    if len(parts) > 1:
        remarks.append(f"{document.name}: read the lists {', '.join(parts)} as one table. Choose one with --sheet.")
        # The list's name may be all that tells debits from credits, or one account from another.
        parts = {
            found.name: [{**row, "list": row.get("list", found.path[-1])} for row in parts[found.name]]
            for found in chosen
        }
    is_bank = not asked and all(found.is_named_transactions for found in chosen)
    table = _table(document, list(chain.from_iterable(parts.values())), is_bank)
    return replace(table, remarks=(*table.remarks, *remarks))


def _is_not_booked(found: _List) -> bool:
    return any(map(_NOT_BOOKED.search, found.path))


def _choose(document: Document, lists: list[_List]) -> list[_List]:
    """The lists that are called transactions, else those of dated amounts, else any of records."""
    lists = [found for found in lists if not _is_not_booked(found)]
    records = [found for found in lists if found.records and isinstance(found.records[0][0], dict)]
    payments = [
        found
        for found in records
        if _is_payment(document, [record for record, _ in found.records[:_SAMPLE]])
        and "balance" not in header_hints(found.path[-1])
    ]
    named = [found for found in lists if names_transactions(found.path[-1]) and (found in records or not found.records)]
    if any(found.records for found in named) or (named and not payments):
        return [found for found in named if found.records]
    return payments or records or [found for found in lists if found.records]


def _rows(document: Document, found: _List) -> list[Cells]:
    rows = [_row(document, record) for record, _ in found.records]
    hints = _hints(rows)
    for row, (_, around) in zip(rows, found.records, strict=True):
        row.update({name: value for name, value in around.items() if name not in hints and name not in row})
    return rows


def _row(document: Document, record: object, line: int | None = None) -> Cells:
    if isinstance(record, str):
        return {"text": record}
    if not isinstance(record, dict):
        raise document.error('each record must be a JSON object, such as {"date": "2025-01-31"}', line)
    return dict(_cells(document, record, "", 1))


def _cells(document: Document, record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        if isinstance(value, dict):
            limits.check_depth(document.name, depth)
            if len(prefix) + len(key) > limits.MAX_KEY_CHARACTERS:
                raise document.error(f"a key is longer than the limit of {limits.MAX_KEY_CHARACTERS:,} characters")
            yield from _cells(document, value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key if key else prefix[:-1] or "text", value_as_text(value)


def _table(document: Document, rows: list[Cells], is_bank: bool = False) -> Table:
    names = dict.fromkeys(chain.from_iterable(rows))
    limits.check_shape(document.name, len(rows), len(names))
    limits.check_padding(document.name, len(rows) * len(names) - sum(map(len, rows)))
    if table := bank_table(document, rows, names):
        return table
    booked = list(filter(is_booked, rows)) if is_bank else rows
    columns = {name: pl.Series([row.get(name) for row in booked], dtype=pl.String) for name in names}
    return Table(document.name, as_text(pl.DataFrame(columns)), not_booked_remarks(document, len(rows), len(booked)))
