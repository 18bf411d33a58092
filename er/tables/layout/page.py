"""Turn a page of cells, from a delimited file or a sheet, into a table."""

from collections.abc import Sequence
from itertools import zip_longest

import polars as pl

from er.messages import some
from er.tables import limits
from er.tables.layout.body import Body, Role, has_label
from er.tables.layout.header import SAMPLE_ROWS, Header, find_header
from er.tables.layout.shapes import Row, filled, kind
from er.tables.layout.summaries import OPENING_OR_CLOSING
from er.tables.table import Table, unique_names

_CHARACTERS_QUOTED = 50


def table_from_rows(name: str, rows: Sequence[Row]) -> Table:
    """The table on a page whose rows are numbered from 1."""
    header = find_header(rows[:SAMPLE_ROWS])
    lines = pl.int_range(1, len(rows) + 1, eager=True)
    return table_from_page(name, rows[: header.end], header, as_grid(name, rows[header.end :]), lines, "row")


def as_grid(name: str, rows: Sequence[Row]) -> pl.DataFrame:
    width = max(map(len, rows), default=0)
    limits.check_shape(name, len(rows), width)
    limits.check_padding(name, len(rows) * width - sum(map(len, rows)))
    return pl.DataFrame([pl.Series(str(at), cells, dtype=pl.String) for at, cells in enumerate(zip_longest(*rows))])


def table_from_page(
    name: str, top: Sequence[Row], header: Header, grid: pl.DataFrame, lines: pl.Series, unit: str = "line"
) -> Table:
    """`top` holds the titles and the header, `grid` the rest, and `lines` the number of every row of both."""
    titles = [(lines[at], row) for at, row in enumerate(top[: header.start]) if filled(row)]
    remarks = _set_aside(name, "above the table", unit, titles)
    cells, kept = _named_columns(grid, header)
    if cells.is_empty():
        return Table(name, cells, remarks)
    is_used = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    after_gap = (~is_used).shift(fill_value=False).filter(is_used)
    cells, lines = cells.filter(is_used), lines.slice(len(top)).filter(is_used)
    if cells.width == 1 or cells.is_empty():
        return Table(name, cells, remarks)
    roles = Body(cells, after_gap, [[row[at] if at < len(row) else None for at in kept] for row in top]).roles()
    for role in (Role.HEADING, Role.TOTAL):
        positions = sorted(at for at in roles if roles[at] == role)
        remarks += _set_aside(
            name, f"as a {role}", unit, list(zip(lines[positions], cells[positions].rows(), strict=True))
        )
    if continued := sorted(at for at in roles if roles[at] == Role.CONTINUATION):
        remarks += (f"{name}: joined to the row above, as more of its text: {_listed(unit, lines[continued])}.",)
        cells = _join_continuations(cells, continued)
    aside = [(0, row) for _, row in titles]
    aside += [(at - before, cells.row(at)) for before, at in enumerate(sorted(roles)) if roles[at] == Role.TOTAL]
    balance_lines = tuple((place, figure) for place, row in aside if (figure := _balance_in(row)))
    rows = cells.filter(~pl.int_range(pl.len()).is_in(list(roles))) if roles else cells
    return Table(name, rows, remarks, balance_lines=balance_lines)


def _balance_in(row: Row) -> str | None:
    """The figure on a line such as "Opening balance"."""
    figures = [cell for cell in row if cell and kind(cell) == "number"]
    return figures[-1] if figures and has_label(row, OPENING_OR_CLOSING) else None


def _named_columns(grid: pl.DataFrame, header: Header) -> tuple[pl.DataFrame, list[int]]:
    """The columns that have a name or any content, and their positions on the page."""
    grid = grid.select(pl.when(pl.all().str.strip_chars_start() != "").then(pl.all()))
    used = {at for at, column in enumerate(grid) if column.null_count() < grid.height}
    kept = sorted(used.union(filled(header.names)))
    labels = [header.names[at] if at < len(header.names) else None for at in kept]
    names = ["text"] if labels == [None] else unique_names(labels)
    empty = pl.repeat(None, grid.height, dtype=pl.String, eager=True)
    columns = [grid.to_series(at) if at in used else empty for at in kept]
    return pl.DataFrame(dict(zip(names, columns, strict=True))), kept


def _join_continuations(cells: pl.DataFrame, positions: list[int]) -> pl.DataFrame:
    """Give every row the text of itself and its continuations."""
    owner = (~pl.int_range(pl.len()).is_in(positions)).cum_sum()
    continued = [column.name for column in cells[positions] if column.null_count() < len(positions)]
    joined = pl.col(continued).str.strip_chars().str.join(" ").over(owner).replace("", None)
    return cells.with_columns(pl.when(pl.len().over(owner) > 1).then(joined).otherwise(pl.col(continued)).name.keep())


def _set_aside(name: str, why: str, unit: str, rows: Sequence[tuple[int, Row]]) -> tuple[str, ...]:
    if not rows:
        return ()
    first = " ".join(" ".join(cell or "" for cell in rows[0][1]).split())[:_CHARACTERS_QUOTED]
    return (f'{name}: set aside {why}: {_listed(unit, pl.Series([line for line, _ in rows]))} ("{first}").',)


def _listed(unit: str, numbers: pl.Series) -> str:
    return f"{unit}{'s' * (len(numbers) > 1)} {some(numbers)}"
