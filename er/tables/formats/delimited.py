"""CSV, TSV and the like, as banks and spreadsheets save them."""

import re
from dataclasses import replace
from itertools import islice

import polars as pl

from er.tables import limits
from er.tables.cells import unguarded
from er.tables.document import Document
from er.tables.formats.records import Dialect, mend_ragged, records
from er.tables.formats.separator import SEPARATORS, Reading, best_reading, declared_separator
from er.tables.layout.header import SAMPLE_ROWS, Header, find_header
from er.tables.layout.page import as_grid, table_from_page
from er.tables.table import Table, unique_names

_WIDEST_REGULAR = 200
_NO_SEPARATOR = "\x1f"


def read(document: Document) -> Table:
    declared, text = declared_separator(document.text)
    reading = best_reading(text, declared or SEPARATORS)
    dialect = reading.dialect if reading and (declared or _has_columns(reading, text)) else Dialect(_NO_SEPARATOR)
    return read_as(document, dialect)


def read_as(document: Document, dialect: Dialect) -> Table:
    _, text = declared_separator(document.text)
    start = list(islice(records(document, dialect, text), SAMPLE_ROWS + 1))
    rows, lines = [row for _, row in start], [line for line, _ in start]
    limits.check_shape(document.name, text.count("\n") - 1, max(map(len, rows), default=0))
    header = find_header(rows[:SAMPLE_ROWS])
    page = _read_regular(text, dialect, header, lines) if len(start) > SAMPLE_ROWS else None
    grid, numbers = page or _read_irregular(document, text, dialect, header)
    table = table_from_page(document.name, rows[: header.end], header, grid, numbers)
    return replace(table, frame=_unguarded(table.frame))


def _has_columns(reading: Reading, text: str) -> bool:
    """False for one column of notes or amounts that merely contain the separator."""
    if reading.is_prose and re.match(r"\s*\w+\r?\n(?![\r\n])", text):
        return False
    if reading.header.names:
        is_first_note = reading.is_under_text and (
            len(reading.kinds) < 2 if reading.is_prose else not reading.kinds and reading.regularity < 0.8
        )
        return len(reading.header.names) > 1 and not is_first_note
    is_first_line_split = reading.dialect.separator in text.lstrip().partition("\n")[0]
    is_typed = "date" in reading.kinds or (is_first_line_split and not reading.is_prose)
    return is_typed and reading.regularity > 0.5


def _read_regular(
    text: str, dialect: Dialect, header: Header, lines: list[int]
) -> tuple[pl.DataFrame, pl.Series] | None:
    """The rows under the header at Polars' speed, or None unless each is well quoted and of the header's width."""
    width, first_line = len(header.names), lines[header.end]
    if not 1 < width <= _WIDEST_REGULAR or dialect.spaced or not dialect.separator.isascii():
        return None
    *_, header_end = islice(re.finditer(r"\r\n?|\n", text), first_line - 1)
    # As bytes, since a text with one "€" in it takes two for every character, in every copy.
    body = b"\n" + text[header_end.end() :].encode().rstrip(b"\r\n")
    mark = f"\\x{ord(dialect.separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"\r\n{mark}]*)'
    row = f"{cell}(?:{mark}{cell}){{{width - 1}}}"
    if not pl.Series([body]).cast(pl.String).str.contains(rf"\A\n(?:{row}\r?\n)*{row}\z").item():
        return None
    # Rows are gathered from one piece many times faster than from several.
    grid = pl.read_csv(body, skip_lines=1, has_header=False, separator=dialect.separator, infer_schema=False).rechunk()
    numbers = pl.int_range(first_line, first_line + grid.height, eager=True)
    if body.count(b"\n") > grid.height:
        breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        numbers += breaks.cum_sum() - breaks
    return grid, pl.Series(lines[: header.end], dtype=pl.Int64).append(numbers)


def _read_irregular(document: Document, text: str, dialect: Dialect, header: Header) -> tuple[pl.DataFrame, pl.Series]:
    numbered = list(records(document, dialect, text))
    rows, lines = [row for _, row in numbered[header.end :]], [line for line, _ in numbered]
    if header.names:
        mend_ragged(document, dialect, rows, lines[header.end :], len(header.names))
    return as_grid(document.name, rows), pl.Series(lines, dtype=pl.Int64)


def _unguarded(frame: pl.DataFrame) -> pl.DataFrame:
    if not frame.width:
        return frame
    names = unique_names(pl.select(unguarded(pl.lit(pl.Series(frame.columns)))).to_series())
    marked = [column.name for column in frame if (column.str.starts_with("'") | column.str.starts_with("=")).any()]
    frame = frame.with_columns(unguarded(pl.col(marked)).replace("", None))
    return frame.rename(dict(zip(frame.columns, names, strict=True)))
