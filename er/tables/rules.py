"""The columns that the hard rules `--block` and `--within` name, and how their cells are read."""

import polars as pl

from er.errors import UserError
from er.fields.amount.cells import read_amounts
from er.fields.date.cells import read_dates
from er.fields.text import caseless
from er.messages import Tell
from er.settings import Link, Tolerance
from er.tables.cells import blank_missing_cells
from er.tables.table import Table


def check_link(link: Link, left: Table, right: Table) -> None:
    """Name the two mistakes for which "no such column" would mislead: sides swapped, and a list in one flag."""
    mine, theirs = ({name.casefold() for name in table.frame.columns} for table in (left, right))
    first, second = link.left.casefold(), link.right.casefold()
    if first in mine and second in theirs:
        return
    if first in theirs and second in mine:
        raise UserError(
            f"Name the column of {left.name} first: {link.right}={link.left}, not {link.left}={link.right}."
        )
    if ("," in first and first not in mine) or ("," in second and second not in theirs):
        written = link.left if first == second else f"{link.left}={link.right}"
        raise UserError(
            f'"{written}" names no pair of columns. For several, repeat the flag, as in --on name --on city=town.'
        )


def block_form(cells: pl.Series) -> pl.Series:
    """Equal for cells that `--block` takes to agree; null for an empty one."""
    # Punctuation stays, since it is all that tells A+ from A-.
    return caseless(blank_missing_cells(cells).str.normalize("NFC"))


def within_values(table: str, cells: pl.Series, tolerance: Tolerance, date_order: str | None, tell: Tell) -> pl.Series:
    """The numbers or days that `--within` compares; null for a cell that has none."""
    cells = blank_missing_cells(cells)
    place, wanted = f'{table}, column "{cells.name}"', "date" if tolerance.unit == "d" else "number"
    if tolerance.unit == "d":
        dates = read_dates(cells, date_order)
        if (dates["other_date"] != dates["date"]).any():
            tell(f"{place}: nothing settles which is the day and which the month. Say so with --date-order.")
        values = dates.select(pl.when("has_year").then("date")).to_series().cast(pl.Int32).cast(pl.Float64)
    else:
        values = read_amounts(cells)["value"]
    values = values.set(~values.is_finite().fill_null(False), None)
    unread = cells.filter(values.is_null()).drop_nulls()
    if len(unread) and not values.count():
        raise UserError(
            f'{place} holds no {wanted}, but text such as "{unread[0][:60]}". '
            "--within takes 7d for dates that have a year, and 5% or 0.50 for numbers."
        )
    if len(unread):
        tell(f'{place}: no {wanted} in {len(unread):,} of its cells, such as "{unread[0][:60]}". They match nothing.')
    return values
