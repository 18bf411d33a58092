"""Write the sheets of an XLSX workbook, set up for printing, in which text never becomes a formula."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from functools import partial
from math import ceil
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from er.errors import UserError
from er.tables.frames import value_as_text
from er.tables.headers import MONEY_HINTS, header_hints

EXCEL_ROWS = 1_048_575
EXCEL_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
DATE_FORMAT, MONEY_FORMAT = "yyyy-mm-dd", "#,##0.00######"
HEADER = {"bold": True, "bottom": 1, "bg_color": "#E8ECF0", "valign": "top"}
_EXACT_DIGITS = 15
_DAY_OF_1970 = 25_569
_IDENTIFYING = {"code", "reference", "account", "date", "time", "counter"}
LINE_POINTS = 15
_MOST_LINES = 12
_WIDTHS = (6, 38)
_ROWS_AT_ONCE = 10_000
_LONGEST_FOOTER = 80
_DECIMAL = r"^-?(?:0|[1-9]\d{0,10})(?:\.\d{1,4})?$"


class SheetColumn(NamedTuple):
    header: str
    values: pl.Series
    written: pl.Series | None = None  # the text to show where there is no value
    formats: pl.Series | None = None  # each cell's number format, where its type does not settle that
    is_hidden: bool = False

    def gather(self, rows: pl.Series) -> "SheetColumn":
        written, formats = (None if each is None else each.gather(rows) for each in (self.written, self.formats))
        return self._replace(values=self.values.gather(rows), written=written, formats=formats)


class Book:
    def __init__(self, workbook: Any, footer: str) -> None:
        self._workbook, self._footer = workbook, footer
        self._styles: dict[tuple, Any] = {}

    def style(self, **properties: Any) -> Any:
        key = tuple(sorted(properties.items()))
        if key not in self._styles:
            self._styles[key] = self._workbook.add_format(properties)
        return self._styles[key]

    def add_sheet(self, name: str) -> Any:
        """An empty sheet that prints one page wide, with numbered pages. Write its rows from top to bottom."""
        sheet = self._workbook.add_worksheet(name)
        sheet.fit_to_pages(1, 0)
        sheet.set_margins(left=0.5, right=0.5, top=0.6, bottom=0.8)
        # In a footer, "&" starts a code.
        footer = self._footer[:_LONGEST_FOOTER].replace("&", "&&")
        sheet.set_footer(f"&L{footer}&R&A, page &P of &N")
        return sheet

    def add_table(self, name: str, columns: Sequence[SheetColumn]) -> Any:
        """A sheet with one row of headers, which stays in view and is printed on every page."""
        height = len(columns[0].values) if columns else 0
        _check_fits(name, columns, height)
        sheet = self.add_sheet(name)
        styles, wrapped = [], [pl.repeat(1, height, dtype=pl.Int64, eager=True)]
        needed = [_width(column) for column in columns]
        widths = [min(width, _WIDTHS[1]) for width in needed]
        # The headers' filter buttons cover the end of their last line.
        headers = (ceil((len(column.header) + 5) / width) for column, width in zip(columns, widths, strict=True))
        sheet.set_row(0, LINE_POINTS * min(max(headers, default=1), 4) + 3)
        for at, (column, width) in enumerate(zip(columns, widths, strict=True)):
            sheet.set_column(at, at, width, None, {"hidden": column.is_hidden})
            text = column.values if column.written is None else column.written
            wraps = text.dtype == pl.String and (needed[at] > width or text.str.contains("\n").any())
            wrapped += [lines_needed(text, width)] if wraps else []
            look: dict[str, Any] = {"align": "right" if column.values.dtype.is_numeric() else "left", "valign": "top"}
            look |= {"indent": 1} if look["align"] == "left" else {}
            write_cell(sheet, 0, at, column.header, self.style(**HEADER | look, text_wrap=True))
            usual = _number_format(column.values)
            formats = (
                pl.repeat(usual, height, eager=True) if column.formats is None else column.formats.fill_null(usual)
            )
            known = {each: self.style(num_format=each, text_wrap=wraps, **look) for each in formats.unique()}
            styles.append((formats, known))
        lines = pl.select(pl.max_horizontal(wrapped)).to_series().to_list()
        for start in range(0, height, _ROWS_AT_ONCE):
            writers, cells = zip(*(_cells(sheet, column, start) for column in columns), strict=True)
            looks = (map(known.get, formats.slice(start, _ROWS_AT_ONCE).to_list()) for formats, known in styles)
            rows = zip(zip(*cells, strict=True), zip(*looks, strict=True), strict=True)
            for row, (values, cell_styles) in enumerate(rows, start + 1):
                if lines[row - 1] > 1:
                    sheet.set_row(row, LINE_POINTS * lines[row - 1])
                for at, value in enumerate(values):
                    if value is not None:
                        writers[at](row, at, value, cell_styles[at])
        sheet.set_landscape()
        sheet.repeat_rows(0)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, height, max(len(columns) - 1, 0))
        return sheet


@contextmanager
def open_book(file: BinaryIO, footer: str = "") -> Iterator[Book]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    try:
        with Workbook(file, {"constant_memory": True, "remove_timezone": True}) as workbook:
            yield Book(workbook, footer)
    except FileCreateError as error:
        raise OSError(str(error)) from error


def write_xlsx(frame: pl.DataFrame, file: BinaryIO) -> None:
    with open_book(file) as book:
        book.add_table("Result", [plain_column(column) for column in frame])


def plain_column(column: pl.Series) -> SheetColumn:
    """For a column of which nothing is known but its name and cells."""
    return SheetColumn(column.name, column.cast(pl.Decimal(38, 4)) if _is_decimal_text(column) else column)


def lines_needed(text: pl.Series, width: int) -> pl.Series:
    """Over how many lines each cell wraps. Not every spreadsheet finds a row's height by itself."""
    parts = text.fill_null("").str.split("\n")
    # A wrapped line ends short, where its next word does not fit.
    more = ((_text_width(pl.element()) - width).clip(lower_bound=0) / (0.9 * width)).ceil().cast(pl.Int64)
    return parts.list.eval(1 + more).list.sum().clip(1, _MOST_LINES)


def _text_width(text: pl.Expr) -> pl.Expr:
    """Widths are counted in digits. Capitals are wider, and East Asian letters twice as wide."""
    wide = text.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
    return (text.str.len_chars() + text.str.count_matches(r"\p{Lu}") // 4 + wide).cast(pl.Int64)


def check_size(name: str, height: int, width: int) -> None:
    if height > EXCEL_ROWS or width > EXCEL_COLUMNS:
        raise UserError(
            f'The sheet "{name}" would have {height:,} rows and {width:,} columns; '
            f"Excel's limit is {EXCEL_ROWS:,} by {EXCEL_COLUMNS:,}. Write .csv or .parquet instead."
        )


def _check_fits(name: str, columns: Sequence[SheetColumn], height: int) -> None:
    check_size(name, height, len(columns))
    for column in columns:
        text = column.values if column.written is None else column.written
        if text.dtype == pl.String and (too_long := (text.str.len_chars() > MAX_CELL_CHARACTERS).arg_true()).len():
            raise UserError(
                f'Row {too_long[0] + 1} of "{column.header}" is longer than Excel\'s limit of '
                f"{MAX_CELL_CHARACTERS:,} characters in a cell. Write .csv or .parquet instead."
            )


def _cells(sheet: Any, column: SheetColumn, start: int) -> tuple[Callable[..., object], list[Any]]:
    """Some of a column's cells, and how to write them. Where all are of one type, none needs `write_cell`."""
    values, write = _as_stored(column.values.slice(start, _ROWS_AT_ONCE)), partial(write_cell, sheet)
    if column.written is not None:
        written = column.written.slice(start, _ROWS_AT_ONCE)
        if written.filter(values.is_null()).count():
            return write, [text if value is None else value for value, text in zip(values, written, strict=True)]
    if values.dtype == pl.String and not values.str.contains("^(?:<r>|$)").any():
        return sheet.write_string, values.to_list()
    if values.dtype in (pl.Int64, pl.Float64) and (values.cast(pl.Float64).abs() < 10**_EXACT_DIGITS).all():
        return sheet.write_number, values.to_list()
    return write, values.to_list()


def _as_stored(values: pl.Series) -> pl.Series:
    """Dates and decimals as the numbers that a sheet holds. That is much quicker for a column than for each cell."""
    if values.dtype == pl.Date and (values.dt.year() > 1900).all():
        return values.cast(pl.Int64) + _DAY_OF_1970
    if values.dtype.is_decimal() and (values.abs() < 10**_EXACT_DIGITS).all():
        return values.cast(pl.String).cast(pl.Float64)
    return values


def write_cell(sheet: Any, row: int, column: int, value: object, style: Any) -> None:
    if isinstance(value, str):
        if value.startswith("<r>") and value.endswith("</r>"):
            # XlsxWriter takes such a string for its own rich-text markup and would not escape it.
            sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:], style)
        elif value:
            sheet.write_string(row, column, value, style)
    elif value is None:
        sheet.write_blank(row, column, None, style)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif isinstance(value, (float, int, Decimal)) and abs(value) < 10**_EXACT_DIGITS:
        sheet.write_number(row, column, float(value), style)
    elif isinstance(value, date) and value.year > 1900:
        sheet.write_datetime(row, column, value, style)
    else:
        write_cell(sheet, row, column, value_as_text(value), style)


def _is_decimal_text(column: pl.Series) -> bool:
    """Whether a text column holds amounts with one reading, which a bookkeeper will want to add up."""
    if column.dtype != pl.String:
        return False
    hints = header_hints(column.name)
    if hints & MONEY_HINTS and "code" not in hints:
        is_money = column.str.contains(r"^-|\.\d\d$").any()
    else:
        # Invoice 2025.10 is not invoice 2025.1, so without a header to go by no last zero may be at stake.
        is_plain = column.str.contains("^-").any() or column.str.contains(r"\.\d\d$").all()
        is_money = column.count() > 0 and is_plain and not hints & _IDENTIFYING
    return is_money and column.str.contains(_DECIMAL).all() and not column.str.contains(r"\.\d{3}$").any()


def _number_format(column: pl.Series) -> str:
    if column.dtype == pl.Date:
        return DATE_FORMAT
    if column.dtype == pl.Datetime:
        return f"{DATE_FORMAT} hh:mm:ss"
    if column.dtype.is_decimal():
        return MONEY_FORMAT
    return "@" if column.dtype == pl.String else "General"


def _width(column: SheetColumn) -> int:
    """Wide enough for the header's longest word and for every cell: a number that does not fit shows as ###."""
    values, lengths = column.values, [_WIDTHS[0] - 3, *map(len, column.header.split())]
    if values.dtype.is_numeric():
        extremes: list[Any] = [each for each in (values.min(), values.max()) if each is not None]
        is_plain = not values.dtype.is_decimal() and column.formats is None
        lengths += [len(f"{each:,.2f}") for each in extremes]
        lengths += [len(value_as_text(each) or "") for each in values.head(200) if is_plain]
        if column.formats is not None and column.formats.str.contains('"').any():
            lengths.append(max(lengths) + 3)
    elif values.dtype in (pl.Date, pl.Datetime):
        lengths.append(len(_number_format(values)))
    elif values.dtype != pl.String:
        lengths += [len(value_as_text(each) or "") for each in values.head(200).to_list()]
    text = values if column.written is None else column.written.filter(values.is_null())
    if text.dtype == pl.String:
        lengths.append(pl.select(_text_width(pl.lit(text)).max()).item() or 0)
    return max(lengths) + 3
