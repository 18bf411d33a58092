"""XLSX, XLS and ODS."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from er.errors import UserError
from er.tables import limits
from er.tables.document import Document
from er.tables.frames import value_as_text
from er.tables.layout.page import table_from_rows
from er.tables.layout.shapes import Row
from er.tables.stack import column_set, stack
from er.tables.table import Table
from er.tables.write import HEADERS_SHEET, RESULT_SHEETS, TOTALS_SHEET

_LONGEST_COVER_SHEET = 10


def read(document: Document) -> Table:
    try:
        if document.data.startswith(b"PK"):
            _check_archive(document)
        book = CalamineWorkbook.from_filelike(io.BytesIO(document.data))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        hidden = {sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible}
        return read_sheets(
            document, {sheet.name: partial(_rows, document, book, sheet.name) for sheet in sheets}, hidden
        )
    except PasswordError:
        raise document.error("the workbook is protected by a password. Save a copy without one") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise document.error(f"it is cut off, damaged or not a workbook ({error})") from None
    except BaseException as error:
        # On some damaged XLS files the Rust parser panics, with an exception class that cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        raise document.error("the workbook is damaged") from None


def _check_archive(document: Document) -> None:
    """Refuse what would fill memory when opened: a zip bomb, or a few cells spread over a huge sheet."""
    archive = zipfile.ZipFile(io.BytesIO(document.data))
    limits.check_unpacked(document.name, len(document.data), sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        # Reading also proves that a member is no larger than it claims.
        with archive.open(member) as file:
            content = file.read(member.file_size + 1)
        if re.search(r"worksheets/[^/]+\.xml$", member.filename):
            limits.check_span(document.name, _span(content))


def _span(sheet: bytes) -> int:
    """Rows times columns, up to the last cell that has content."""
    cells = pl.Series([sheet.decode(errors="ignore")]).str.extract_all(r'\sr="[A-Z]{1,3}\d{1,7}"(?:[^>]*[^>/])?>')[0]
    parts = cells.str.extract_groups(r'"([A-Z]+)(\d+)').struct.unnest()
    letters = max(parts["1"].unique(), key=lambda name: (len(name), name), default="")
    columns = sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    return columns * (parts.select(pl.col("2").cast(pl.Int64).max()).item() or 0)


def _find_sheet(document: Document, names: list[str], wanted: str) -> str:
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise UserError(f'{document.name} has no sheet "{wanted}". Found: {", ".join(names)}.')


def _rows(document: Document, book: CalamineWorkbook, name: str) -> list[Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    limits.check_shape(document.name, sheet.height, sheet.width)
    return [[value_as_text(cell) or None for cell in row] for row in sheet.to_python(skip_empty_area=False)]


def read_sheets(
    document: Document, sheets: Mapping[str, Callable[[], Sequence[Row]]], hidden: Collection[str]
) -> Table:
    """The chosen sheet, or the one table in the workbook, which may run over several sheets with the same columns."""

    def read_sheet(name: str) -> Table:
        return table_from_rows(f'{document.name}, sheet "{name}"' if len(sheets) > 1 else document.name, sheets[name]())

    if document.sheet is not None:
        return read_sheet(_find_sheet(document, list(sheets), document.sheet))
    if {*RESULT_SHEETS, TOTALS_SHEET} <= set(sheets):
        frame = pl.concat([read_sheet(name).frame for name in RESULT_SHEETS], how="diagonal")
        names = {row[0]: row[1] or row[0] for row in sheets.get(HEADERS_SHEET, list)()[1:] if row[1:] and row[0]}
        names = {header: name for header, name in names.items() if header in frame.columns}
        return Table(document.name, frame.select(*names, pl.exclude(names)).rename(names))
    tables = {name: read_sheet(name) for name in sheets}
    tables = {name: table for name, table in tables.items() if table.frame.height}
    if not tables:
        return Table(document.name, pl.DataFrame())
    chosen = {name: table for name, table in tables.items() if name not in hidden and not _is_cover(table)} or tables
    if len({frozenset(column_set(table)) for table in chosen.values()}) > 1:
        listed = ", ".join(f'"{name}" ({table.frame.height:,} rows)' for name, table in tables.items())
        raise UserError(f"{document.name} has different tables on several sheets: {listed}. Choose one with --sheet.")
    table = stack(document.name, chosen)
    remarks = [
        f'{document.name}: sheet "{name}" was not read. Choose it with --sheet.'
        for name in tables
        if name not in chosen
    ]
    if len(chosen) > 1:
        remarks.append(f"{document.name}: read sheets {', '.join(chosen)} as one table. Choose one with --sheet.")
    return replace(table, remarks=(*table.remarks, *remarks))


def _is_cover(table: Table) -> bool:
    return table.frame.width == 1 and table.frame.height <= _LONGEST_COVER_SHEET
