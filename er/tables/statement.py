"""Any bank's table as one row per transaction, in the same seven leading columns. What cannot be read is refused."""

from collections.abc import Mapping

import polars as pl

from er.errors import UserError
from er.fields.amount.cells import Money, read_amounts
from er.fields.currency import read_currency
from er.fields.direction.cells import read_directions
from er.fields.locales import pattern
from er.messages import some
from er.tables.balances import read_balances
from er.tables.cells import blank_missing
from er.tables.columns import Column, Kind, Schema
from er.tables.headers import header_hints
from er.tables.kinds import PARTY
from er.tables.money import read_money
from er.tables.schema import infer_schema
from er.tables.table import Table, unique_names
from er.tables.values import read_date_columns

_STANDARD = Schema(
    (
        Column("date", Kind.date),
        Column("amount", Kind.amount),
        Column("currency", Kind.currency),
        Column("counterparty", Kind.name, "counterparty"),
        Column("account", Kind.code, "account"),
        Column("reference", Kind.code, "reference"),
        Column("description", Kind.text, "description"),
    )
)
COLUMNS = tuple(column.name for column in _STANDARD.columns)
_DECIMAL_DIGITS = 38
_NOT_BOOKED = f"(?i)^{pattern('dates.not_booked')}$"


def read_statement(
    table: Table,
    date_order: str | None = None,
    decimal_mark: str | None = None,
    currency: str | None = None,
    kinds: Mapping[str, str] | None = None,
) -> Table:
    """`COLUMNS`, then the table's other columns as written. Its remarks say what was assumed or set aside."""
    cells = Table(table.name, blank_missing(table.frame))
    is_standard = set(COLUMNS) <= set(table.frame.columns) and not kinds
    schema = _STANDARD if is_standard else infer_schema(table, kinds)
    if is_standard and cells.frame["amount"].str.contains(r"^-?[0-9]+(\.[0-9]+)?$").all():
        decimal_mark = decimal_mark or "."
    money = _main_money(cells, schema)
    amounts, amount_remarks = _exact_amounts(cells, money, decimal_mark)
    dates, date_columns = _exact_dates(cells, schema, date_order)
    currencies, currency_remarks = _single_currencies(money.values["currency"], currency)
    is_out = (money.values["value"] < 0).fill_null(False)
    words = {
        "counterparty": _party(schema, "counterparty", is_out),
        "account": _party(schema, "account", is_out),
        "reference": _reference(cells.frame, schema),
        "description": _description(cells.frame, schema),
    }
    result = cells.frame.with_columns(
        date=dates, amount=amounts, currency=currencies, **{name: text for name, (text, _) in words.items()}
    ).select(COLUMNS)
    used = {*money.sources, *money.helpers, *date_columns, *(name for _, names in words.values() for name in names)}
    result = _with_others(result, table.frame.drop(used))
    result, row_remarks = _only_transactions(result, cells.frame, schema)
    remarks = [
        *([] if kinds else _choice_remarks(schema, money)),
        *amount_remarks,
        *money.remarks,
        *currency_remarks,
        *row_remarks,
    ]
    said = (*table.remarks, *(f"{table.name}: {remark}" for remark in remarks))
    # The standard columns have no balance, but the file may have one beside them.
    balances = read_balances(table, infer_schema(table) if is_standard else schema, order=date_order)
    return Table(table.name, result, (*said, *balances.alerts))


def _choice_remarks(schema: Schema, money: Money) -> list[str]:
    """Say which figures were taken where no header vouches for them."""
    if len(schema.of(Kind.amount)) == 1 or any(header_hints(name) for name in money.sources):
        return []
    taken = " and ".join(f'"{name}"' for name in money.sources)
    meaning = "the amount" if len(money.sources) == 1 else "money out and money in"
    return [f"Took {taken} as {meaning}. If not, use --kind COLUMN=amount, =debit or =credit."]


def _named(schema: Schema, role: str) -> list[str]:
    return [column.name for column in schema.of(Kind.name, Kind.text, Kind.code) if column.role == role]


def _first(names: list[str]) -> tuple[pl.Expr, list[str]]:
    return pl.col(names[0]) if names else pl.lit(None, pl.String), names[:1]


def _party(schema: Schema, role: str, is_out: pl.Series) -> tuple[pl.Expr, list[str]]:
    """The other party's name or account, and the columns that this replaces."""
    names = _named(schema, role)
    payees = [name for name in names if header_hints(name) & {"payee", "payer"} == {"payee"}]
    payers = [name for name in names if header_hints(name) & {"payee", "payer"} == {"payer"}]
    if payees and payers and is_out.any():
        return pl.when(is_out).then(pl.col(payees[0])).otherwise(pl.col(payers[0])), []
    if role == "account" and not _named(schema, "counterparty"):
        # A statement that names no other party does not give their account either.
        names = [name for name in names if header_hints(name) & PARTY]
    return _first(sorted(names, key=lambda name: not header_hints(name) & PARTY))


def _reference(frame: pl.DataFrame, schema: Schema) -> tuple[pl.Expr, list[str]]:
    """The fullest column of codes among the references."""
    codes = {column.name for column in schema.of(Kind.code)}
    names = _named(schema, "reference")
    if len(names) > 1 or _named(schema, "description"):
        names = [name for name in names if name in codes] or names
    else:
        names = [name for name in names if name in codes]
    return _first(sorted(names, key=lambda name: -frame[name].count()))


def _description(frame: pl.DataFrame, schema: Schema) -> tuple[pl.Expr, list[str]]:
    """Every description column joined, since banks cut one text into several."""
    names = _named(schema, "description")
    if frame.height > 2 and len(names) > 1:
        names = [name for name in names if frame[name].n_unique() > 1] or names
    if not names:
        kinds = [Kind.text] if _named(schema, "counterparty") else [Kind.text, Kind.name]
        unclaimed = [column.name for column in schema.of(*kinds) if column.role in (None, "reference")]
        return _first(sorted(unclaimed, key=lambda name: -frame[name].str.len_chars().sum()))
    parts = pl.concat_list(names).list.drop_nulls().list.unique(maintain_order=True)
    return parts.list.join(" ").str.replace_all(r"\s+", " ").replace("", None), names


def _with_others(result: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    # Spreadsheets and databases take "Date" and "date" for one name.
    wanted = [f"source_{name}" if name.lower() in COLUMNS else name for name in others.columns]
    return result.with_columns(column.alias(name) for column, name in zip(others, unique_names(wanted), strict=True))


def _only_transactions(result: pl.DataFrame, frame: pl.DataFrame, schema: Schema) -> tuple[pl.DataFrame, list[str]]:
    """Balance lines and remarks are no transactions. A dated row that only lacks its amount stays."""
    no_amount = result["amount"].is_null()
    balances = [column.name for column in schema.columns if column.role == "balance"]
    is_balance = no_amount & frame[balances[0]].is_not_null() if balances else no_amount & False
    is_remark = no_amount & ~is_balance & result["date"].is_null()
    remarks = [
        f"{what}: row {some(rows.arg_true() + 1)}."
        for what, rows in (
            ("Set aside, as it holds a balance and no amount", is_balance),
            ("Set aside, as it has neither date nor amount", is_remark),
            ("Kept without an amount", no_amount & ~is_balance & ~is_remark),
        )
        if rows.any()
    ]
    return result.filter(~is_balance & ~is_remark), remarks


def _refuse(table: Table, column: str, bad: pl.Series, fault: str, advice: str) -> None:
    rows = bad.fill_null(False).arg_true()
    if not rows.is_empty():
        cases = pl.select(pl.format('row {} "{}"', rows + 1, table.frame[column].gather(rows).str.head(40)))
        raise UserError(f'{table.name}, column "{column}": {fault}: {some(cases.to_series())}. {advice}')


def _no_column(table: Table, kind: Kind) -> UserError:
    return UserError(
        f"{table.name} has no column of {kind}s. Found: {', '.join(table.frame.columns)}. "
        f"If one holds them, name it with --kind COLUMN={kind}."
    )


def _unread(schema: Schema, *hints: str) -> list[str]:
    """Columns whose header announces a figure, but whose cells were taken for words or codes."""
    return [
        column.name
        for column in schema.of(Kind.name, Kind.text, Kind.code, Kind.category)
        if column.role is None and header_hints(column.name) and header_hints(column.name) <= set(hints)
    ]


def _main_money(table: Table, schema: Schema) -> Money:
    """The statement's amount, once every cell that it comes from is known to be readable."""
    monies = read_money(table.frame, schema)
    lacking = monies[0].values["value"].is_null() if monies else pl.repeat(True, table.frame.height, eager=True)
    for name in [*(monies[0].sources if monies else ()), *_unread(schema, "amount", "debit", "credit")]:
        cells = table.frame[name]
        bad = cells.is_not_null() & read_amounts(cells)["value"].is_null()
        is_source = bool(monies) and name in monies[0].sources
        _refuse(table, name, bad if is_source else bad & lacking, "not an amount", "Correct or empty the cell.")
    if not monies or monies[0].role in ("fee", "tax"):
        raise _no_column(table, Kind.amount)
    for column in schema.of(Kind.direction):
        if column.name in monies[0].helpers:
            cells = table.frame[column.name]
            bad = cells.is_not_null() & read_directions(cells).is_null() & (monies[0].values["value"] > 0)
            advice = f'Write debit or credit there, or keep every sign as written with --kind "{column.name}=category".'
            _refuse(table, column.name, bad, "neither money in nor money out", advice)
    return monies[0]


def _exact_amounts(table: Table, money: Money, decimal_mark: str | None) -> tuple[pl.Series, list[str]]:
    """The amounts as decimals, and a remark if 1.250 had to be taken as thousands."""
    if decimal_mark not in (None, ".", ","):
        raise UserError(f'The decimal mark "{decimal_mark}" is not known. Use "." or ",".')
    exact, other = money.values["exact"], money.values["other_value"]
    written = table.frame.select(pl.coalesce(money.sources)).to_series()
    remarks = []
    if decimal_mark is not None:
        has_mark = table.frame.select(
            pl.any_horizontal(pl.col(money.sources).str.contains(f"[{decimal_mark}]\\d{{3}}"))
        )
        fractions = (other.is_not_null() & has_mark.to_series()).arg_true()
        exact = exact.clone().scatter(
            fractions, pl.Series([f"{x:.3f}" for x in other.gather(fractions)], dtype=pl.String)
        )
    elif other.count():
        at = other.is_not_null().arg_true()[0]
        remarks.append(
            f'Read "{written[at]}" in row {at + 1} as {exact[at]}. If those are decimals, set --decimal-mark.'
        )
    decimals = exact.str.extract(r"\.([0-9]+)").str.len_bytes().fill_null(0)
    scale = max((2 if digits == 1 else digits for digits in decimals.unique()), default=0)
    too_long = (exact.str.len_bytes() - decimals > _DECIMAL_DIGITS // 2) | (decimals > _DECIMAL_DIGITS // 2)
    _refuse(Table(table.name, written.to_frame()), written.name, too_long, "too many digits", "Correct the cell.")
    return exact.cast(pl.Decimal(_DECIMAL_DIGITS, scale)), remarks


def _exact_dates(table: Table, schema: Schema, order: str | None) -> tuple[pl.Series, list[str]]:
    """Each row's date, and the column that this replaces. Where the main date is empty, another stands in."""
    read = read_date_columns(table.frame, schema, order)
    if not read:
        for name in _unread(schema, "date"):
            _refuse(table, name, table.frame[name].is_not_null(), "not a date", "Write dates like 2025-03-31.")
        raise _no_column(table, Kind.date)
    main, *others = schema.of(Kind.date)
    dates = pl.repeat(None, table.frame.height, dtype=pl.Date, eager=True)
    for column in [main, *(other for other in others if other.role != "due_date")]:
        _check_dates(table, column.name, read[column.name], dates.is_null(), order)
        dates = dates.fill_null(read[column.name]["date"])
    # A column that also holds times of day, or "Pending", says more than the date that replaces it.
    says_more = read[main.name]["minute"].count() or read[main.name]["date"].count() < table.frame[main.name].count()
    return dates, [] if says_more and main.name != "date" else [main.name]


def _check_dates(table: Table, name: str, read: pl.DataFrame, needed: pl.Series, order: str | None) -> None:
    cells = table.frame[name]
    is_date = read["date"].is_not_null()
    unread = needed & cells.is_not_null() & ~is_date & ~cells.str.contains(_NOT_BOOKED)
    _refuse(table, name, unread, "not a date", "Correct or empty the cell.")
    _refuse(table, name, needed & is_date & ~read["has_year"], "no year", "Add the year to these dates.")
    advice = "Say which comes first with --date-order dmy or --date-order mdy."
    _refuse(table, name, needed & read["other_date"].is_not_null(), "day and month could be either way round", advice)
    month_at = {"mdy": r"^([0-9]{1,2})[-./][0-9]", "dmy": r"^[0-9]{1,2}[-./]([0-9]{1,2})\b"}.get((order or "").lower())
    if month_at is not None:
        contradicts = needed & (cells.str.extract(month_at).cast(pl.Int8) > 12)
        _refuse(table, name, contradicts, f"not in the order {order}", "Change --date-order, or correct the cell.")


def _single_currencies(possible: pl.Series, default: str | None) -> tuple[pl.Series, list[str]]:
    """One ISO code a row. `default` fills the gaps and says which dollar "$" is; without it the likeliest is taken."""
    code = None if default is None else read_currency(default)
    if default is not None and (code is None or " " in code):
        raise UserError(f'The currency "{default}" is not known. Use an ISO 4217 code such as EUR or CAD.')
    if code is not None:
        possible = possible.fill_null(code)
        possible = possible.set(possible.str.contains(code, literal=True), code)
    open_signs = possible.filter(possible.str.contains(" ", literal=True)).unique().sort()
    remarks = [
        f"Took a sign that several currencies share as {codes[:3]}. If not, set --currency." for codes in open_signs
    ]
    return possible.str.head(3), remarks
