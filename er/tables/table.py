"""What every reader returns, and how its columns and the ids of its rows are found."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from er.errors import UserError, unknown_column
from er.messages import Tell, some


class StatedBalance(NamedTuple):
    """What a bank format says of one statement."""

    account: str | None
    currency: str | None
    day: date  # of the closing balance
    opening: Decimal | None
    closing: Decimal


@dataclass(frozen=True)
class Table:
    """Cells as they were written: every column is text, empty cells are null, and names are unique."""

    name: str
    """What to call the table in messages."""
    frame: pl.DataFrame
    remarks: tuple[str, ...] = ()
    """What to tell the user of how it was read, such as which lines were set aside."""
    balances: tuple[StatedBalance, ...] = field(default=(), kw_only=True)
    balance_lines: tuple[tuple[int, str], ...] = field(default=(), kw_only=True)
    """Each line such as "Opening balance" that was set aside: how many rows stand above it, and its figure."""

    def tell_remarks(self, tell: Tell) -> None:
        for remark in self.remarks:
            tell(remark)


def unique_names(names: Iterable[str | None]) -> list[str]:
    """Column names with blanks filled in (`column_3`) and repeats numbered (`amount_2`)."""
    wanted = [_plain_name(name or "") or f"column_{at}" for at, name in enumerate(names, 1)]
    reserved = set(wanted)
    chosen: dict[str, None] = {}
    for name in wanted:
        candidate, number = name, 1
        while candidate in chosen or (number > 1 and candidate in reserved):
            number += 1
            candidate = f"{name}_{number}"
        chosen[candidate] = None
    return list(chosen)


def _plain_name(name: str) -> str:
    # Polars takes "*" and "^...$" for patterns that select columns.
    return re.sub(r"^\*$|^[\^ ]+(?=.*\$$)", "", " ".join(name.split()))


def find_id_column(table: Table, id_column: str | None = None) -> str | None:
    """The named column, else the one called "id" in any letter case, else None."""
    columns = table.frame.columns
    if id_column is not None:
        return find_column(table, id_column)
    return "id" if "id" in columns else next((name for name in columns if name.lower() == "id"), None)


def find_column(table: Table, wanted: str) -> str:
    """The column of that name, in whatever letter case the table writes it."""
    columns = table.frame.columns
    if wanted in columns:
        return wanted
    alike = [name for name in columns if name.casefold() == wanted.strip().casefold()]
    if len(alike) != 1:
        raise unknown_column(table.name, wanted, columns)
    return alike[0]


def find_columns(table: Table, needed: Iterable[str], optional: Iterable[str]) -> dict[str, str]:
    """From each name as the table writes it to the lower-case name that was asked for."""
    present = {name.lower() for name in table.frame.columns}
    return {find_column(table, name): name for name in (*needed, *(name for name in optional if name in present))}


def listed_columns(table: Table, given: str | Iterable[str]) -> list[str]:
    """The table's columns, from names that may be joined by commas."""
    texts = [given] if isinstance(given, str) else given
    names = (name for text in texts for name in ([text] if text in table.frame.columns else text.split(",")))
    return list(dict.fromkeys(find_column(table, name) for name in names if name.strip()))


def making_room(cells: pl.DataFrame, results: Iterable[str]) -> pl.DataFrame:
    """The cells, with `input_` before the name of each column that a result needs."""
    taken = {*cells.columns, *(wanted := list(results))}
    for name in (name for name in wanted if name in cells.columns):
        free = name
        while free in taken:
            free = f"input_{free}"
        cells = cells.rename({name: free})
    return cells


def pair_column(side: str, name: str) -> str:
    """An input column's name in a table of pairs. One called "id" must not take the place of the ids."""
    return f"{side}_{name}" + "_column" * (name == "id")


def row_ids(table: Table, id_column: str | None = None) -> tuple[pl.Series, str | None]:
    """Each row's id as text, and the column it came from. Without an id column, rows are numbered from 1."""
    column = find_id_column(table, id_column)
    if column is None:
        return pl.int_range(1, table.frame.height + 1, eager=True).cast(pl.String).alias("id"), None
    ids = table.frame[column].str.strip_chars().replace("", None).alias("id")
    faults = []
    if ids.null_count():
        faults.append(f"is empty in row {some(ids.is_null().arg_true() + 1)}")
    present = ids.drop_nulls()
    if present.n_unique() < len(present):
        repeated = present.filter(present.is_duplicated()).unique(maintain_order=True)
        faults.append("has repeated ids: " + some('"' + repeated + '"'))
    if faults:
        raise UserError(
            f'{table.name}: the id column "{column}" {" and ".join(faults)}. Give every row an id of its own, '
            "name another column with --left-id, --right-id or --id, or rename this one to have the rows numbered."
        )
    return ids, column
