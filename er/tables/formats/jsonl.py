"""JSON Lines, or one JSON array. Nested objects become columns such as `party.name`."""

import json
from collections.abc import Iterator
from decimal import Decimal

import polars as pl

from er.tables import limits
from er.tables.document import Document
from er.tables.frames import as_text, value_as_text
from er.tables.table import Table

# Numbers never pass through a float, so that long ids and exact amounts keep every digit.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_int=str, parse_constant=Decimal, strict=False)


def read(document: Document) -> Table:
    try:
        rows = [dict(_cells(document, record, line)) for line, record in _records(document)]
        names = dict.fromkeys(name for row in rows for name in row)
        limits.check_shape(document.name, len(rows), len(names))
        columns = {name: pl.Series([row.get(name) for row in rows], dtype=pl.String) for name in names}
    except RecursionError:
        raise document.error("its JSON is nested too deeply") from None
    except UnicodeEncodeError:
        raise document.error("its JSON holds half of an escaped character") from None
    return Table(document.name, as_text(pl.DataFrame(columns)))


def _records(document: Document) -> Iterator[tuple[int | None, object]]:
    is_one_line = document.suffix == ".json" and "\n" not in document.text.strip()
    if is_one_line or document.head.startswith("[") or document.head.partition("\n")[0].strip() == "{":
        whole = _decode(document, document.text, 1)
        yield from ((None, record) for record in _listed(whole))
        return
    for line, text in enumerate(document.lines, 1):
        if text.strip():
            yield line, _decode(document, text, line)


def _listed(whole: object) -> list[object]:
    """The records of an array, or of the one array that an object such as `{"transactions": [...]}` wraps."""
    if isinstance(whole, dict):
        arrays = [value for value in whole.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
        return arrays[0] if len(arrays) == 1 else [whole]
    return whole if isinstance(whole, list) else [whole]


def _decode(document: Document, text: str, first_line: int) -> object:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise document.error(f"not valid JSON ({error.msg})", first_line + error.lineno - 1) from None


def _cells(document: Document, record: object, line: int | None, prefix: str = "") -> Iterator[tuple[str, str | None]]:
    if isinstance(record, str):
        record = {"text": record}
    if not isinstance(record, dict):
        raise document.error('each record must be a JSON object, such as {"date": "2025-01-31"}', line)
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _cells(document, value, line, f"{prefix}{key}.")
        else:
            yield prefix + key, value_as_text(value)
