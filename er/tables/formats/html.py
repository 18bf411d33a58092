"""HTML tables, which many banks hand out under the name .xls."""

from html.parser import HTMLParser

from er.tables import limits
from er.tables.document import Document
from er.tables.layout.page import table_from_rows
from er.tables.table import Table


class _Rows(HTMLParser):
    """The rows of all tables in turn, with a blank row before each table. A cell is a list of pieces of text."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.rows: list[list[list[str] | None]] = [[]]
        self.open_tables = 0
        self._cell: list[str] | None = None
        self._last_covered_row: dict[int, int] = {}
        """By column, how far down a cell with a `rowspan` reaches."""
        self._padding = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self.open_tables += 1
            self._last_covered_row = {}
        if tag == "tr" or (tag == "table" and self.rows[-1]):
            self.rows.append([])
            self._cell = None
        elif tag in ("td", "th"):
            self._start_cell(_span(dict(attrs).get("colspan")), _span(dict(attrs).get("rowspan")))
        elif tag in ("br", "p", "div"):
            self.handle_data(" ")

    def _start_cell(self, across: int, down: int) -> None:
        row = self.rows[-1]
        start = len(row)
        while self._last_covered_row.get(len(row), 0) >= len(self.rows):
            row.append(None)
        if down > 1:
            self._last_covered_row |= dict.fromkeys(range(len(row), len(row) + across), len(self.rows) + down - 1)
        self._cell = []
        row += [self._cell, *[None] * (across - 1)]
        self._padding += len(row) - start - 1
        limits.check_shape(self.name, columns=len(row) - across + 1)
        limits.check_padding(self.name, self._padding)

    def handle_endtag(self, tag: str) -> None:
        self.open_tables -= tag == "table"
        if tag in ("td", "th", "tr", "table"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None and not self.cdata_elem:
            self._cell.append(data)


def _span(written: str | None) -> int:
    return min(max(int(written[:5]), 1), limits.MAX_COLUMNS // 2) if written and written.isdecimal() else 1


def feed_page(page: HTMLParser, document: Document, text: str) -> None:
    try:
        page.feed(text)
    except AssertionError:
        # This is how the standard parser refuses a broken <![...]> section.
        raise document.error("the HTML is malformed", page.getpos()[0]) from None


def read(document: Document) -> Table:
    page = _Rows(document.name)
    feed_page(page, document, document.text)
    if page.open_tables > 0:
        raise document.error("the file ends in the middle of a table", len(document.lines))
    if not any(page.rows):
        raise document.error("it is a web page without a table. Download the statement as CSV or XLSX")
    rows = [[" ".join("".join(cell).split()) if cell else None for cell in row] for row in page.rows[1:]]
    return table_from_rows(document.name, rows)
