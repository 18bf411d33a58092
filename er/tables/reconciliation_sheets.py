"""The layout of the two sheets that a bookkeeper signs and works from. `reconciliation` has the figures."""

from datetime import date
from decimal import Decimal
from math import ceil
from typing import Any

import polars as pl

from er.tables.account import Account, Part
from er.tables.ledger import file_name, short_names
from er.tables.period import Period
from er.tables.reconciliation import Reconciliation
from er.tables.xlsx import (
    DATE_FORMAT,
    HEADER,
    LINE_POINTS,
    MONEY_FORMAT,
    Book,
    SheetColumn,
    check_size,
    lines_needed,
    write_cell,
)

RECONCILIATION_SHEET, TO_BOOK_SHEET = "Reconciliation", "To book"
_WIDTHS = {
    **{"Date": 11, "Bank row": 13, "Books row": 13, "Details": 40},
    **{"Age in days": 7, "Bank": 14, "Books": 14, "Adjustment": 14},
}
_COUNT, _LAST = 4, len(_WIDTHS) - 1
_MONEY = {"num_format": MONEY_FORMAT, "align": "right"}
_GOOD, _OPEN, _BAD = "#E2F0D9", "#FFF2CC", "#F8D7DA"
_ONE_PAGE = 40  # lines of the statement and items that leave room for the items' headings
_LONGEST_CELL = 1_000


class _Page:
    """A sheet that is filled line by line."""

    def __init__(self, book: Book, name: str) -> None:
        self.book, self.sheet, self.row = book, book.add_sheet(name), 0

    def line(self, cells: dict[int, Any], height: float | None = None, /, **look: Any) -> None:
        """Cells by their column. `look` runs across the whole line."""
        if height:
            self.sheet.set_row(self.row, height)
        for at in range(_LAST + 1):
            own = {"align": "right", "indent": 0} if at >= _COUNT else {}
            own |= _MONEY if isinstance(cells.get(at), Decimal) else {}
            write_cell(self.sheet, self.row, at, cells.get(at), self.book.style(**(look | own)))
        self.row += 1

    def paragraph(self, text: str, label: str | None = None, **look: Any) -> None:
        """Text that wraps over the page's width. A merged cell does not find its own height."""
        first = int(label is not None)
        style = self.book.style(text_wrap=True, valign="top", **look)
        self.sheet.set_row(self.row, LINE_POINTS * ceil(max(len(text), 1) / sum(list(_WIDTHS.values())[first:])))
        if label:
            write_cell(self.sheet, self.row, 0, label, self.book.style(bold=True, valign="top"))
        self.sheet.merge_range(self.row, first, self.row, _LAST, "", style)
        write_cell(self.sheet, self.row, first, text[:_LONGEST_CELL], style)
        self.row += 1

    def skip(self) -> None:
        self.row += 1


def add_reconciliation(book: Book, found: Reconciliation, period: Period) -> None:
    """The statement of each account and the lines to sign, and below them every item that it adds up."""
    # Each account needs a few dozen lines besides its items.
    check_size(RECONCILIATION_SHEET, sum(each.items.height + 50 for each in found.accounts), len(_WIDTHS))
    page = _Page(book, RECONCILIATION_SHEET)
    page.sheet.hide_gridlines(2)
    for at, width in enumerate(_widths(found)):
        page.sheet.set_column(at, at, width)
    page.line({0: "Bank reconciliation"}, 24, bold=True, font_size=16)
    page.paragraph(_period(found, period), "Period")
    page.paragraph(file_name(found.bank), "Bank")
    page.paragraph(file_name(found.books), "Books")
    page.skip()
    is_settled = all(each.unexplained == 0 and each.items_of(Part.in_review).is_empty() for each in found.accounts)
    page.paragraph(found.verdict, bold=True, bg_color=_BAD if found.has_faults else _GOOD if is_settled else _OPEN)
    for account in found.accounts:
        page.skip()
        _add_statement(page, account, found)
    page.skip()
    for remark in found.remarks:
        page.paragraph(remark, italic=True, font_color="#444444")
    for role in ("Prepared by", "Approved by"):
        page.sheet.set_row(page.row, 2.2 * LINE_POINTS)
        for at, text in enumerate((role, None, None, None, "Date", None, None)):
            look = {"bottom": 1} if text is None else {"align": "right" if at else "left"}
            write_cell(page.sheet, page.row, at, text, book.style(**look))
        page.skip()
    if any(account.items.height for account in found.accounts):
        page.skip()
        _add_items(page, found)


def _widths(found: Reconciliation) -> list[int]:
    """A number that does not fit its column shows as ###."""
    figures = [line.amount or 0 for each in found.accounts for line in each.lines()]
    figures += [
        each.items.select(pl.max_horizontal(pl.col("bank", "books").abs().max())).item() or 0 for each in found.accounts
    ]
    widest = max(len(f"{figure:,.2f}") for figure in figures) + 3
    return [max(width, widest) if at > _COUNT else width for at, width in enumerate(_WIDTHS.values())]


def _period(found: Reconciliation, period: Period) -> str:
    by = f" by {period.closed_by} on {period.closed_at[:10]}" if period.closed_by and period.closed_at else ""
    said = [f"{period.name}, closed{by}." if period.name else "Not closed yet."]
    if found.first_day and found.last_day:
        said.append(f"The bank's lines run from {_day(found.first_day)} to {_day(found.last_day)}.")
    return " ".join(said + [f"It follows {name}." for name in period.earlier[-1:]])


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _title(account: Account, found: Reconciliation) -> str:
    if not account.is_at_bank:
        named = ", ".join(filter(None, (account.name, account.currency)))
        return "Rows of the books that fit no single account of the bank" + f" ({named})" * bool(named)
    name = f"Account {account.name}" if account.name else f"Account in {file_name(found.bank)}"
    return ", ".join(filter(None, (name, account.currency)))


def _add_statement(page: _Page, account: Account, found: Reconciliation) -> None:
    page.line({0: _title(account, found)}, **HEADER)
    for at, line in enumerate(account.lines()):
        count = account.items_of(line.part).height if line.part else 0
        cells = {0: line.label, _LAST: "not checked" if line.amount is None else line.amount}
        cells |= {_LAST - 1: f"{count:,} item{'s' * (count > 1)}"} if count else {}
        look: dict[str, Any] = {"bold": True, "top": int(at > 0)} if line.is_total else {"indent": 1}
        page.line(cells, **look)


def _add_items(page: _Page, found: Reconciliation) -> None:
    if page.row + sum(each.items.height for each in found.accounts) > _ONE_PAGE:
        page.sheet.set_h_pagebreaks([page.row])
    page.line({0: "The items"}, 20, bold=True, font_size=13)
    # A repeated row is printed on the pages that come after it.
    page.sheet.repeat_rows(page.row)
    page.line(dict(enumerate(_WIDTHS)), 2 * LINE_POINTS, **HEADER, text_wrap=True)
    text = {"text_wrap": True, "num_format": "@"}
    looks: tuple[dict[str, Any], ...]
    looks = {"num_format": DATE_FORMAT, "align": "left"}, text, text, text, {}, _MONEY, _MONEY, _MONEY
    styles = [page.book.style(valign="top", **look) for look in looks]
    for account in found.accounts:
        if len(found.accounts) > 1 and account.items.height:
            page.line({0: _title(account, found)}, 1.6 * LINE_POINTS, bold=True, bottom=1)
        for part in (part for part in Part if account.items_of(part).height):
            page.line({0: part.value}, 1.4 * LINE_POINTS, bold=True)
            listed = _listed(account.items_of(part), part)
            wrapped = (lines_needed(listed.to_series(at), list(_WIDTHS.values())[at] + 2) for at in range(1, _COUNT))
            heights = pl.select(LINE_POINTS * pl.max_horizontal(wrapped)).to_series()
            for (*cells, adjustment), height in zip(listed.iter_rows(), heights, strict=True):
                if height > LINE_POINTS:
                    page.sheet.set_row(page.row, height)
                for at, value in enumerate((*cells, "not counted" if adjustment is None else adjustment)):
                    if value is not None:
                        write_cell(page.sheet, page.row, at, value, styles[at])
                page.skip()
            write_cell(
                page.sheet, page.row, _LAST, account.adjustment(part), page.book.style(**_MONEY, bold=True, top=1)
            )
            page.skip()


def _listed(items: pl.DataFrame, part: Part) -> pl.DataFrame:
    details = pl.col("details")
    if part == Part.cleared:
        details = pl.concat_str(details, "reason", separator="\n", ignore_nulls=True)
    return items.select(
        "date",
        pl.col("bank_ids", "books_ids").str.head(_LONGEST_CELL),
        details.str.head(_LONGEST_CELL),
        pl.when(part not in (Part.cleared, Part.differences, Part.earlier)).then("age"),
        *(pl.coalesce(name, pl.when(pl.col(f"{name}_ids").is_not_null()).then("figure")) for name in ("bank", "books")),
        "adjustment",
    )


def add_to_book(book: Book, found: Reconciliation) -> None:
    """Once its amounts are in the books, only open items and pairs in review stand between the balances."""
    rows = pl.concat(
        each.still_to_book().with_columns(
            so_far=pl.col("to_book").fill_null(0).cum_sum(),
            account=pl.lit(each.name, pl.String),
            currency=pl.lit(each.currency, pl.String),
        )
        for each in found.accounts
    ).with_columns(pl.col(pl.String).str.head(_LONGEST_CELL))
    bank, books = short_names(found.bank, found.books)
    headers = {
        "account": "Account",
        "date": "Date",
        "bank_ids": f"{bank}: {found.bank.id_column or 'row'}",
        "books_ids": f"{books}: {found.books.id_column or 'row'}",
        **{"details": "Details", "bank": f"{bank}: amount", "books": f"{books}: amount", "to_book": "To book"},
        **{"so_far": "Running total", "currency": "Currency", "what": "What", "reason": "Reason"},
    }
    shown = [name for name in headers if name not in ("account", "currency") or rows[name].count()]
    book.add_table(TO_BOOK_SHEET, [SheetColumn(headers[name], rows[name]) for name in shown])
