"""HTML tables, which many banks hand out under the name .xls."""

from html.parser import HTMLParser

from er.tables import limits
from er.tables.document import Document
from er.tables.layout.page import table_from_rows
from er.tables.table import Table


class _Rows(HTMLParser):
    """The rows of all tables in turn, with a blank row before each table."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = [[]]
        self.open_tables = 0
        self._cell: int | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.open_tables += tag == "table"
        if tag == "tr" or (tag == "table" and self.rows[-1]):
            self.rows.append([])
            self._cell = None
        elif tag in ("td", "th"):
            span = dict(attrs).get("colspan") or ""
            self._cell = len(self.rows[-1])
            self.rows[-1] += [""] * (min(max(int(span[:5]), 1), limits.MAX_COLUMNS) if span.isdecimal() else 1)
        elif tag in ("br", "p", "div"):
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        self.open_tables -= tag == "table"
        if tag in ("td", "th", "tr", "table"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self.rows[-1][self._cell] += data


def read(document: Document) -> Table:
    page = _Rows()
    page.feed(document.text)
    if page.open_tables > 0:
        raise document.error("the file ends in the middle of a table", len(document.lines))
    return table_from_rows(document.name, [[" ".join(cell.split()) for cell in row] for row in page.rows[1:]])
