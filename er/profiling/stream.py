"""Read a large table a part at a time. Each part goes through the usual reader."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from er.errors import UserError
from er.tables import limits
from er.tables.document import Document, format_suffix
from er.tables.formats import FORMATS, ZIP_MAGIC, delimited, jsonl, read_document
from er.tables.formats.log import Log
from er.tables.formats.records import Dialect
from er.tables.formats.separator import SEPARATORS, best_reading, declared_separator
from er.tables.read import read_table
from er.tables.sources import STANDARD_INPUT, Source, source_files
from er.tables.table import Table

PART_BYTES = 8_000_000
PART_CELLS = 2_000_000
_NO_SEPARATOR = "\x1f"


def read_parts(source: Source, sheet: str | None = None, encoding: str | None = None) -> Iterator[Table]:
    """Delimited text, plain text, JSON Lines and Parquet come in parts; anything else, or small, comes whole."""
    if isinstance(source, str | os.PathLike) and os.fspath(source) == STANDARD_INPUT:
        return _parts_of(None, sheet, encoding)
    files = source_files(source)
    if any(file.is_file() and (file.stat().st_size > PART_BYTES or file.suffix == ".gz") for file in files):
        return chain.from_iterable(_parts_of(file, sheet, encoding) for file in files)
    return iter([read_table(source, sheet, encoding=encoding)])


def _parts_of(path: Path | None, sheet: str | None, encoding: str | None) -> Iterator[Table]:
    name, suffix = (str(path), format_suffix(path)) if path else ("standard input", "")
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as opened:
            file: Any = opened
            start = file.peek(4) if hasattr(file, "peek") else b""
            if path and start.startswith(b"PAR1"):
                yield from _parquet_parts(path)
            else:
                file = gzip.GzipFile(fileobj=file) if start.startswith(b"\x1f\x8b") else file
                yield from _text_parts(file, name, suffix, sheet, encoding)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from None


def _parquet_parts(path: Path) -> Iterator[Table]:
    from er.tables.formats.parquet import read_in_parts  # Arrow is slow to import

    return (read_table(part, name=str(path)) for part in read_in_parts(str(path), path, PART_CELLS))


def _text_parts(file: Any, name: str, suffix: str, sheet: str | None, encoding: str | None) -> Iterator[Table]:
    def read_whole(start: bytes) -> Table:
        whole = start + file.read(limits.MAX_BYTES) if len(start) >= PART_BYTES else start
        limits.check_bytes(name, len(whole) + len(file.read(1)))
        return read_document(Document(name, whole, suffix, sheet, encoding))

    data = file.read(PART_BYTES)
    if not data or data.isspace():
        raise UserError(f"{name} is empty.")
    if len(data) < PART_BYTES or not _comes_in_lines(
        Document(name, data[: data.rfind(b"\n") + 1], suffix, sheet, encoding)
    ):
        yield read_whole(data)
        return
    first = Document(name, _to_end_of_row(data, file, name, quoted=True), suffix, encoding=encoding)
    if isinstance(table := read_document(first), Log):
        yield read_whole(first.data)
        return
    yield table
    is_json = first.head.startswith("{")
    is_text = table.frame.columns == ["text"] and table.frame.height >= sum(map(bool, map(str.strip, first.lines)))
    dialect, header = _layout(first, table)
    lines = first.data.count(b"\n")
    guessed = first.used_encoding if first.remarks else None
    del first, table
    while data := file.read(PART_BYTES):
        data = _to_end_of_row(data, file, name, quoted=not (is_json or is_text))
        part = Document(name, data, encoding=encoding or guessed)
        # The first letter beyond ASCII may come late. The guess then holds for the rest.
        guessed = part.used_encoding if part.remarks else guessed
        if is_text and not is_json:
            notes = [line for line in re.split("[\r\n]", part.text) if line.strip()]
            yield Table(name, pl.DataFrame({"text": notes}), part.remarks)
        elif part.text.strip():
            table = _read_part(name, part.text, lines, None if is_json else dialect, header)
            yield replace(table, remarks=part.remarks + table.remarks)
        lines += data.count(b"\n")


def _comes_in_lines(start: Document) -> bool:
    if not start.data or b"\0" in start.data[:4096] or start.data.startswith((b"%PDF", *ZIP_MAGIC)):
        return False
    module = next((format_.module for format_ in FORMATS if format_.recognises(start)), None)
    return module is None or (module == "jsonl" and start.head.partition("\n")[0].rstrip().endswith("}"))


def _to_end_of_row(data: bytes, file: Any, name: str, quoted: bool) -> bytes:
    """The data with the rest of its last line, and of any quoted cell that spans lines."""
    pieces = [data, file.readline(limits.MAX_CELL_BYTES)]
    if len(pieces[1]) == limits.MAX_CELL_BYTES:
        raise limits.cell_too_large(name)
    quotes, added = sum(piece.count(b'"') for piece in pieces) * quoted, 0
    # A stray quote, as in 5" nails, never closes.
    while quotes % 2 and added < limits.MAX_CELL_BYTES and (line := file.readline()):
        pieces.append(line)
        quotes, added = quotes + line.count(b'"'), added + len(line)
    return b"".join(pieces)


def _layout(first: Document, table: Table) -> tuple[Dialect, str]:
    """The dialect of the first part, and a header line to put before each later one."""
    declared, text = declared_separator(first.text)
    reading = best_reading(text, declared or SEPARATORS) if table.frame.width > 1 else None
    dialect = reading.dialect if reading else Dialect(_NO_SEPARATOR)
    names = (reading and reading.header.names) or table.frame.columns
    return dialect, dialect.separator.join('"' + (name or "").replace('"', '""') + '"' for name in names) + "\n"


def _read_part(name: str, text: str, lines_before: int, dialect: Dialect | None, header: str) -> Table:
    """Messages count lines from the start of the file."""
    shift = lines_before - (header.count("\n") if dialect else 0)

    def renumbered(message: str) -> str:
        def move(lines: re.Match[str]) -> str:
            return re.sub(r"\d+", lambda number: str(int(number[0]) + shift), lines[0])

        return name + re.sub(r"\blines? \d+(?:, \d+)*", move, message.removeprefix(name), count=1)

    try:
        part = Document(name, (header + text if dialect else text).encode(), ".jsonl", encoding="utf-8")
        table = delimited.read_as(part, dialect) if dialect else jsonl.read(part)
    except UserError as error:
        raise UserError(renumbered(str(error))) if str(error).startswith(name) else error from None
    return Table(name, table.frame, tuple(map(renumbered, table.remarks)))
