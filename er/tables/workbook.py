"""The reconciliation workbook, which `er match`, `er close`, the watcher and the review page all write."""

from pathlib import Path

import polars as pl

from er.fields.amount.cells import read_amounts
from er.tables.cells import blank_missing_cells
from er.tables.columns import Kind
from er.tables.headers import MONEY_HINTS, header_hints
from er.tables.inputs import Input, Inputs
from er.tables.ledger import file_name, short_names
from er.tables.money import MONEY, as_money
from er.tables.reconciliation import Reconciliation, reconcile_balances
from er.tables.reconciliation_sheets import add_reconciliation, add_to_book
from er.tables.table import pair_column, unique_names
from er.tables.totals import totals
from er.tables.values import read_date_columns
from er.tables.write import HEADERS_SHEET, RESULT_SHEETS, TOTALS_SHEET, replacing, write_table
from er.tables.xlsx import MONEY_FORMAT, Book, SheetColumn, open_book, plain_column

# Ours follow the user's columns, those that a bookkeeper reads first.
_LEADING = ("difference", "decision", "confidence", "reason")
_OF_PAIRS = ("difference", "confidence", "ambiguous", "group")
_SELDOM_FILLED = ("ambiguous", "group", "fee", "currency")
_SECONDS = r"[0-9]:[0-9]{2}:([0-9]{2})"
# A cell's date cannot hold a time zone, nor a fraction of a second.
_MORE_THAN_A_TIME = (
    r"(?i)[0-9]:[0-9]{2}(?::[0-9]{2})?(?:[.,][0-9]*[1-9]|(?:[.,]0+)?\s*(?:[ap]m\s*)?(?:[+-][0-9]|z|utc|[a-z]{1,3}t\b))"
)
_CURRENCY_SIGN = r"(\p{Lu}{0,2}\p{Sc})"
_TOO_MANY_DECIMALS = r"\.[0-9]{8}0*[1-9]"


def write_result(path: Path, result: pl.DataFrame, inputs: Inputs) -> None:
    """Write a result in the format that `path` names: the workbook for `.xlsx`, else one table."""
    if path.suffix.lower() == ".xlsx":
        write_workbook(path, result, inputs)
    else:
        write_table(result, path)


def write_workbook(path: Path, result: pl.DataFrame, inputs: Inputs) -> None:
    """Write the `er match` result of these inputs."""
    found, closed = reconcile_balances(result, inputs), inputs.period
    columns = _columns(result, inputs)
    footer = ", ".join(filter(None, (closed.name, file_name(found.bank), file_name(found.books))))
    with replacing(path) as draft, draft.open("wb") as file, open_book(file, footer) as book:
        if found.accounts:
            add_reconciliation(book, found, closed)
            add_to_book(book, found)
        _add_rows(book, result, columns)
        _add_totals(book, result, inputs, found)
        # By this sheet, `er` and other programs read the workbook back as the result that it was.
        headers = pl.DataFrame(
            [(columns[name].header, name) for name in result.columns], ["header", "column"], orient="row"
        )
        book.add_table(HEADERS_SHEET, [SheetColumn(column.name, column) for column in headers]).hide()


def _add_rows(book: Book, result: pl.DataFrame, columns: dict[str, SheetColumn]) -> None:
    """Every line of the result stands on one of four sheets. A cleared row is among those without a partner."""
    has_left, has_right = result["left_id"].is_not_null(), result["right_id"].is_not_null()
    parts = (
        (result["decision"] == "match", ()),
        (result["decision"] == "review", ()),
        (has_left & ~has_right, ("right_", *_OF_PAIRS)),
        (has_right & ~has_left, ("left_", *_OF_PAIRS)),
    )
    for sheet, (rows, left_out) in zip(RESULT_SHEETS, parts, strict=True):
        own = {name: each.gather(rows.arg_true()) for name, each in columns.items() if not name.startswith(left_out)}
        for name in own.keys() & _SELDOM_FILLED:
            # Where they say nothing, they would only make the print smaller.
            values = own[name].values
            own[name] = own[name]._replace(is_hidden=not (values.any() if name == "ambiguous" else values.count()))
        book.add_table(sheet, list(own.values()))


def _add_totals(book: Book, result: pl.DataFrame, inputs: Inputs, found: Reconciliation) -> None:
    given = inputs.as_given or inputs
    file_ids = {"left": given.left.ids, "right": given.right.ids}
    sums = totals(result, inputs.left.money, inputs.right.money, found.bank.label, file_ids)
    names = {each.label: file_name(each) for each in (inputs.left, inputs.right)}
    sums = sums.with_columns(file=pl.col("side").replace_strict(names))
    book.add_table(TOTALS_SHEET, [SheetColumn(column.name, column) for column in sums])


def _columns(result: pl.DataFrame, inputs: Inputs) -> dict[str, SheetColumn]:
    """By their names in the result, and in the order of the sheets."""
    columns = {}
    for table, name in zip((inputs.left, inputs.right), short_names(inputs.left, inputs.right), strict=True):
        ids = result[f"{table.label}_id"]
        columns[ids.name] = SheetColumn(f"{name}: {table.id_column or 'row'}", ids)
        rows = ids.replace_strict(table.ids, pl.int_range(len(table.ids), eager=True), default=None)
        typed = _dates(table) | _amounts(table)
        for cells in table.cells:
            own = typed.get(cells.name) or plain_column(cells)
            columns[pair_column(table.label, cells.name)] = own.gather(rows)._replace(header=f"{name}: {cells.name}")
    for name in dict.fromkeys((*_LEADING, *result.columns)):
        if name in ("difference", "fee"):
            columns[name] = SheetColumn(name, result.select(as_money(pl.col(name))).to_series())
        elif name not in columns:
            columns[name] = SheetColumn(name, result[name])
    headers = unique_names(each.header for each in columns.values())
    return {name: each._replace(header=header) for (name, each), header in zip(columns.items(), headers, strict=True)}


def _dates(table: Input) -> dict[str, SheetColumn]:
    """A cell stays text if a date would say more or less than it does: no year, either way round, or a time zone."""
    found = {}
    for name, read in read_date_columns(table.table.frame, table.schema, table.date_order).items():
        cells = table.table.frame[name]
        seconds = 60 * pl.col("minute").cast(pl.Int64) + cells.str.extract(_SECONDS).cast(pl.Int64).fill_null(0)
        is_sure = pl.col("has_year") & pl.col("other_date").is_null() & ~cells.str.contains(_MORE_THAN_A_TIME)
        values = pl.col("date")
        if read.select((seconds > 0).any()).item():
            values = values.cast(pl.Datetime) + pl.duration(seconds=seconds.fill_null(0))
        found[name] = SheetColumn(name, read.select(pl.when(is_sure).then(values)).to_series(), cells)
    return found


def _amounts(table: Input) -> dict[str, SheetColumn]:
    """Each figure keeps its own sign, and shows the currency that its cell named."""
    found = {}
    # Beside the amount, figures may be invoice numbers, and 2025.10 is not 2025.1.
    amounts = table.schema.of(Kind.amount)
    sure = [each for each in amounts if each is amounts[0] or each.role or header_hints(each.name) & MONEY_HINTS]
    for name in (each.name for each in table.schema.columns if each in sure or each.role == "balance"):
        cells = table.table.frame[name]
        read = read_amounts(blank_missing_cells(cells), table.money["currency"])
        # "$" may stand for many currencies, so the sign is kept.
        code = pl.col("currency")
        unit = pl.when(code.is_not_null()).then(pl.coalesce(cells.str.extract(_CURRENCY_SIGN), code.str.head(3)))
        is_exact = ~pl.col("exact").str.contains(_TOO_MANY_DECIMALS)
        values, formats = read.select(
            pl.when(is_exact).then(pl.col("exact").cast(MONEY, strict=False)), pl.format(f'{MONEY_FORMAT} "{{}}"', unit)
        )
        found[name] = SheetColumn(name, values, cells, formats if formats.count() else None)
    return found
