"""The rows of both tables as entries of the bank and of the books: dated, signed alike, and each in its account."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import PurePath

import numpy as np
import polars as pl

from er.fields.date.calendar import NO_YEAR
from er.fields.readings import SURE_READING, likeliest
from er.tables.columns import Kind
from er.tables.inputs import Input, Inputs
from er.tables.money import as_money, read_money
from er.tables.totals import Signs

AMOUNT, CURRENCY, ACCOUNT = pl.col("amount"), pl.col("currency"), pl.col("account")
KEY = ("account", "currency")
# A note's date without a year may lie this long after the statement's last line. Otherwise it lies before it.
DAYS_AHEAD = 45


@dataclass(frozen=True)
class Ledger:
    """One table. `entries` has a line for each of its rows, in the file's order:

    `id`, `date`, `details`, `account` and `currency`; `figure`, the amount as written; `amount`, signed as the bank
    signs it, or null if the row does not show it; `in_column`, false for a figure in free text; and `is_carried`.
    """

    table: Input
    entries: pl.DataFrame
    is_signed: bool
    turn: int = 1  # -1 where the table's own signs were turned round


def file_name(table: Input) -> str:
    """Without its folders, which a document that is handed on should not give away."""
    return PurePath(table.table.name).name or table.label


def short_names(one: Input, other: Input) -> tuple[str, str]:
    """For headers: the least of the files' names that tells them apart."""
    paths = [PurePath(each.table.name) for each in (one, other)]
    for first, second in zip(
        *((path.stem, path.name, f"{path.parent.name}/{path.name}") for path in paths), strict=True
    ):
        if first and second and first != second and "*" not in first + second:
            return first, second
    return f"{file_name(one)} ({one.label})", f"{file_name(other)} ({other.label})"


def bank_and_books(inputs: Inputs) -> tuple[Input, Input]:
    """The table that shows more signs of being a bank's comes first. Where they show as many, it is the left one."""
    given = inputs.as_given or inputs
    is_right = _signs_of_bank(given.right, False) > _signs_of_bank(given.left, True)
    return (inputs.right, inputs.left) if is_right else (inputs.left, inputs.right)


def _signs_of_bank(table: Input, is_first: bool) -> tuple[bool, bool, bool, int]:
    has_amounts, signs_of_export, *_ = table.structure()
    # Only in a cash book does a debit raise the balance.
    is_cash_book = _has_sides(table) and any(each.sign < 0 for each in table.balances.each)
    is_signed = table.money["signs"].first() == Signs.AMOUNTS or (_has_sides(table) and bool(table.balances.each))
    is_named = file_name(table).lower().startswith("bank")
    # Books often have a balance and signed amounts too, so those count for least.
    signs = 4 * is_named + 3 * signs_of_export + bool(table.balances.each) + is_signed + is_first
    return has_amounts, bool(table.table.balances), not is_cash_book, signs


def _has_sides(table: Input) -> bool:
    return any(column.role in ("debit", "credit") for column in table.schema.of(Kind.amount))


def read_ledgers(
    bank_table: Input, books_table: Input, pairs: pl.DataFrame, carried: pl.DataFrame
) -> tuple[Ledger, Ledger]:
    """`pairs` has row numbers of `bank` and `books`, and shows how the two relate. `carried` is the `Period`'s."""
    bank = _read(bank_table, carried, None)
    books = _read(books_table, carried, last_day(bank.entries))
    return _in_accounts(*_signed_alike(bank, books, pairs), pairs)


def last_day(entries: pl.DataFrame) -> date | None:
    return entries.select(pl.col("date").filter(~pl.col("is_carried")).max()).item()


def _read(table: Input, carried: pl.DataFrame, until: date | None) -> Ledger:
    in_file_order = np.argsort(table.place)
    column = table.balances.account_column
    figure = as_money(pl.when("is_money").then(AMOUNT))
    in_column = pl.col("figures").is_null() & figure.is_not_null()
    # A currency in the description, as of a card payment abroad, is not that of the amount column.
    stated = next((each.values["currency"] for each in read_money(table.table.frame, table.schema)), None)
    entries = table.money.select(
        "id",
        "direction",
        date=row_dates(table, until)[in_file_order],
        details=table.side.title[in_file_order],
        account=table.table.frame[column].str.strip_chars() if column else pl.lit(None, pl.String),
        currency=pl.when(in_column).then(pl.lit(stated, pl.String)).when(figure.is_not_null()).then(CURRENCY),
        figure=figure,
        amount=figure,
        in_column=in_column,
        is_carried=pl.col("id").is_in(carried.filter(side=table.label)["id"].implode()),
    )
    has_minus = entries.select((pl.col("in_column") & (AMOUNT < 0)).any()).item()
    is_signed = has_minus or _has_sides(table) or bool(table.schema.of(Kind.direction) or table.balances.each)
    return Ledger(table, entries, is_signed)


def row_dates(table: Input, until: date | None) -> pl.Series:
    """Each row's date, from its main column or else its text, unless day and month could be either way round."""
    readings, source, weight = table.side["dates"], pl.col("source"), pl.col("weight")
    main = [column.name for column in table.schema.of(Kind.date)[:1]]
    written = readings.filter(source.is_in([*main, *(f"{name}/either" for name in main)]))
    either_way = readings.filter(source.is_in([f"{name}/other" for name in main]))
    others = readings.join(written, on="row", how="anti").filter(weight >= SURE_READING)
    others = likeliest(others.filter(pl.col("day").filter(weight == weight.max()).n_unique().over("row") == 1), 1)
    found = pl.concat([written.join(either_way, on="row", how="anti"), others])
    day = pl.col("day").cast(pl.Date)
    placed = pl.lit(None, pl.Date)
    if until:
        latest = pl.lit(until).dt.offset_by(f"{DAYS_AHEAD}d")
        this_year = day.dt.offset_by(pl.format("{}y", latest.dt.year() - NO_YEAR))
        placed = pl.when(this_year > latest).then(this_year.dt.offset_by("-1y")).otherwise(this_year)
    dates = found.select(pl.when("has_year").then(day).otherwise(placed)).to_series()
    return pl.repeat(None, table.side.rows, dtype=pl.Date, eager=True).scatter(found["row"], dates)


def _signed_alike(bank: Ledger, books: Ledger, pairs: pl.DataFrame) -> tuple[Ledger, Ledger]:
    their_ways = _sign(books.entries["amount"].gather(pairs["books"])).drop_nulls()
    if not bank.is_signed and books.is_signed and their_ways.n_unique() > 1:
        return _signed_by(bank, "bank", books, "books", pairs), books
    if not books.is_signed:
        return bank, _signed_by(books, "books", bank, "bank", pairs)
    signs = (_sign(each.entries["amount"].gather(pairs[name])) for name, each in (("bank", bank), ("books", books)))
    agreement = (next(signs) * next(signs)).sum()
    # With no pair to go by, a debit in the books is money in, as in any cash book.
    has_debits = any(column.role == "debit" for column in books.table.schema.of(Kind.amount))
    if agreement < 0 or (agreement == 0 and has_debits and books.table.money["signs"].first() != Signs.AMOUNTS):
        return bank, replace(books, entries=books.entries.with_columns(-AMOUNT), turn=-1)
    return bank, books


def _sign(amounts: pl.Series) -> pl.Series:
    return (amounts > 0).cast(pl.Int64) - (amounts < 0).cast(pl.Int64)


def _signed_by(ledger: Ledger, name: str, other: Ledger, other_name: str, pairs: pl.DataFrame) -> Ledger:
    """A table without signs takes its partners'. A row with no partner has its words, or the way that all went."""
    theirs = pairs.select(row=name, amount=other.entries["amount"].gather(pairs[other_name]))
    theirs = theirs.group_by("row").agg(AMOUNT.sum()).filter(AMOUNT != 0)
    entries = ledger.entries
    partners = pl.repeat(None, entries.height, dtype=pl.Int64, eager=True)
    partners = partners.scatter(theirs["row"], _sign(theirs["amount"]))
    words = entries["direction"].cast(pl.Int64) * (1 if ledger.table.money["signs"].first() == Signs.WORDS else None)
    # On a card's statement, money spent may be positive.
    words = -words if (words * partners).sum() < 0 else words
    ways = [each.drop_nulls().unique() for each in (partners, _sign(other.entries["amount"]))]
    only = next((each[0] for each in ways if len(each) == 1), None)
    way = pl.coalesce(
        partners, pl.lit(words) if other.is_signed else None, pl.when("in_column").then(pl.lit(only, pl.Int64))
    )
    if not other.is_signed:
        way = way.fill_null(1)
    size = pl.col("figure").abs()
    return replace(ledger, entries=entries.with_columns(amount=pl.when(way > 0).then(size).when(way < 0).then(-size)))


def _in_currencies(lines: pl.DataFrame, rows: pl.DataFrame, pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One code in place of each entry's possible ones. An account whose currency nothing settles has none."""
    lines = lines.with_columns(CURRENCY.fill_null(_only(CURRENCY).over("account")))
    stated = lines["currency"].drop_nulls().unique().sort()
    if len(stated) > 1 or (len(stated) == 1 and " " not in stated[0]):
        currency = CURRENCY.str.head(3)
        # Of the currencies that "$" may stand for, the bank's is meant.
        for code in stated.str.head(3):
            currency = pl.when(CURRENCY.str.contains(code, literal=True)).then(pl.lit(code)).otherwise(currency)
        return lines.with_columns(CURRENCY.str.head(3)), rows.with_columns(currency=currency)
    # The bank names none, or has only a sign such as "$". Rows of the books with the very same amounts may know more.
    partners = rows[pairs["books"]].filter(pl.col("figure").abs() == lines["figure"].gather(pairs["bank"]).abs())
    counts = partners["currency"].drop_nulls().value_counts(name="rows")
    shown = counts.sort(pl.col("rows") * -1, CURRENCY.str.len_bytes(), CURRENCY)["currency"]
    codes = next(
        (str(each[0]) for each in (shown, stated, rows["currency"].drop_nulls().mode().sort()) if len(each)), ""
    )
    code = pl.lit(codes if len(shown) and " " not in codes else None, pl.String)
    is_home = CURRENCY.str.contains_any(codes.split() or [""])
    return lines.with_columns(currency=code), rows.with_columns(
        currency=pl.when(is_home).then(code).otherwise(CURRENCY.str.head(3))
    )


def _in_accounts(bank: Ledger, books: Ledger, pairs: pl.DataFrame) -> tuple[Ledger, Ledger]:
    """Give every entry one `currency` and the bank's `account`. The books' own account becomes `own_account`."""
    lines, rows = _in_currencies(bank.entries, books.entries, pairs)
    rows = rows.with_columns(own_account=ACCOUNT, account=_named_accounts(books, lines, pairs))
    keys = lines.select(KEY).unique()
    # What a row leaves open is known where only one of the bank's accounts fits it.
    fits = (ACCOUNT.is_null() | ACCOUNT.eq_missing(pl.col("account_bank"))) & (
        CURRENCY.is_null() | CURRENCY.eq_missing(pl.col("currency_bank"))
    )
    fitting = rows.select(KEY).unique().join(keys, how="cross", suffix="_bank").filter(fits)
    fitting = fitting.group_by(KEY).agg(_only(pl.col("account_bank")), _only(pl.col("currency_bank")))
    rows = rows.join(fitting, on=KEY, how="left", nulls_equal=True, maintain_order="left")
    rows = rows.with_columns(pl.coalesce(name, f"{name}_bank") for name in KEY).drop("account_bank", "currency_bank")
    return replace(bank, entries=lines), replace(books, entries=rows)


def _only(values: pl.Expr) -> pl.Expr:
    return pl.when(values.drop_nulls().n_unique() == 1).then(values.max())


def _named_accounts(books: Ledger, lines: pl.DataFrame, pairs: pl.DataFrame) -> pl.Series:
    """The bank's account for each row of books that have a column for it, under whatever names they use."""
    table, accounts = books.table, lines["account"].gather(pairs["bank"])
    own, count = books.entries["account"], lines["account"].n_unique()
    others = table.schema.of(Kind.category, Kind.code, Kind.name) if count > 1 and not own.count() else []
    for cells in (own, *(table.table.frame[column.name] for column in others)):
        seen = pl.DataFrame({"name": cells.gather(pairs["books"]), "account": accounts}).drop_nulls("name")
        names = seen.group_by("name").agg(ACCOUNT.mode().sort().first())
        if cells is own and own.n_unique() > 1:
            # An account of which no row has a partner, such as petty cash, is not on this statement.
            return own.replace(names["name"], names["account"])
        if seen.n_unique() == names.height == names["account"].n_unique() == cells.drop_nulls().n_unique() == count:
            return cells.replace_strict(names["name"], names["account"], default=None, return_dtype=pl.String)
    return pl.repeat(None, len(own), dtype=pl.String, eager=True)
