"""A table's amounts, signed and with their currencies, however its columns spread them out."""

from dataclasses import replace
from decimal import Decimal
from itertools import chain, zip_longest

import polars as pl

from er.fields.amount.cells import Money, read_amounts
from er.fields.currency import read_currencies
from er.fields.direction.cells import read_directions
from er.tables.cells import blank_missing
from er.tables.columns import Column, Kind, Schema
from er.tables.headers import header_currency, header_words
from er.tables.table import Table

MONEY = pl.Decimal(38, 8)
_CREDIT_MARK = r"(?i)\bcr\.?$|[0-9]cr$"


def as_money(floats: pl.Expr) -> pl.Expr:
    """Through its shortest text, a float gives back the decimal that was written."""
    return floats.cast(pl.String).cast(MONEY, strict=False)


def read_money(frame: pl.DataFrame, schema: Schema, strict: bool = False) -> list[Money]:
    """Every amount of the table, the main one first. Debit and credit columns count as one.

    `strict` leaves a cell unread if it holds more than a figure, its sign and its currency.
    """
    amounts = schema.of(Kind.amount)
    if not amounts:
        return []
    cells = blank_missing(frame[[column.name for column in schema.of(Kind.amount, Kind.currency, Kind.direction)]])
    sides = [[column for column in amounts if column.role == role] for role in ("debit", "credit")]
    pairs = [_read(list(filter(None, pair)), cells, schema, frame.columns, strict) for pair in zip_longest(*sides)]
    singles = [
        _read([column], cells, schema, frame.columns, strict) for column in amounts if column not in chain(*sides)
    ]
    if pairs and not (singles and singles[0].role is None and _used(singles[0]) > _used(pairs[0])):
        main, *others = *pairs, *singles
    else:
        directions = schema.of(Kind.direction)
        main, others = _directed(singles[0], cells, directions[0].name if directions else None), singles[1:] + pairs
    for other in [money for money in others if _is_other_currency(money, main)]:
        values = pl.DataFrame(
            [column.zip_with(main.values["value"].is_not_null(), other.values[column.name]) for column in main.values]
        )
        main = replace(main, values=values, sources=main.sources + other.sources)
        others = [money for money in others if money is not other]
    # Some banks give the amount once signed and again split in two.
    others = [money for money in others if money.role or not _same_sizes(money, main)]
    return [main, *(_signed_like(money, main) for money in others)]


def currency_remarks(table: Table, schema: Schema) -> tuple[str, ...]:
    """Where an amount's own sign or code contradicts its currency column or header."""
    marked = (table.frame[column.name].str.contains(r"[\p{Sc}\p{L}]").any() for column in schema.of(Kind.amount))
    monies = read_money(table.frame, schema) if any(marked) else []
    return tuple(f"{table.name}: {remark}" for money in monies for remark in money.remarks)


def _used(money: Money) -> int:
    return int((money.values["value"] != 0).sum())


def _is_other_currency(money: Money, main: Money) -> bool:
    """Whether the two are one amount, spread over a column for each currency."""
    overlap = money.values["value"].is_not_null() & main.values["value"].is_not_null()
    return not money.role and all(header_currency(one.column) for one in (money, main)) and not overlap.any()


def _same_sizes(one: Money, other: Money) -> bool:
    return one.values["value"].abs().equals(other.values["value"].abs())


def _read(columns: list[Column], cells: pl.DataFrame, schema: Schema, order: list[str], strict: bool) -> Money:
    """One amount from one column, or from a debit and a credit column."""
    names = tuple(column.name for column in columns)
    in_header = next(filter(None, map(header_currency, names)), None)
    source = _currency_column(columns[-1], schema, order)
    stated = pl.repeat(in_header, cells.height, dtype=pl.String, eager=True)
    if source is not None and (in_header is None or " " in in_header):
        stated = read_currencies(cells[source]).fill_null(stated)
    else:
        source = None
    # Read together, so that either side can settle the decimal mark for both.
    read = read_amounts(pl.concat(cells[name] for name in names), pl.concat([stated] * len(names)), strict)
    parts = [read.slice(at * cells.height, cells.height) for at in range(len(names))]
    role = columns[0].role
    if role in ("debit", "credit"):
        values, role = _merge_sides(parts, role), None
    else:
        values = parts[0]
    own = pl.col("currency")
    # A column that says CAD narrows down the "$" in a cell.
    is_narrowed = own.is_null() | own.str.contains(pl.lit(stated), literal=True)
    is_clash = ~is_narrowed & ~pl.lit(stated).str.contains(own, literal=True)
    # A spreadsheet's money format puts one sign on every cell, whatever the currency column says.
    is_format = own.str.contains(" ", literal=True) & (source is not None)
    currency = pl.when(is_narrowed | is_clash & is_format).then(stated).otherwise(own)
    clashes = values.select(is_clash).to_series().arg_true()
    values = values.select("value", "exact", "other_value", currency=currency)
    remarks: tuple[str, ...] = ()
    if len(clashes):
        at = clashes[0]
        remarks = (
            f'"{next(filter(None, cells[list(names)].row(at)))}" is in another currency than the '
            f"{f'column {source}' if source else 'header'} says ({stated[at][:3]}). Took it as "
            f"{values['currency'][at][:3]}; {len(clashes):,} of the amounts disagree in this way.",
        )
    return Money(names[0], role, values, names, (source,) if source else (), remarks)


def _currency_column(amount: Column, schema: Schema, order: list[str]) -> str | None:
    """The currency column that belongs to an amount: by role, then by shared words, then the one just after it."""
    words = set(header_words(amount.name))
    is_original = amount.role == "original"

    def follows(currency: Column) -> bool:
        return order.index(currency.name) == order.index(amount.name) + 1

    def fit(currency: Column) -> tuple[bool, int, bool, int]:
        own = set(header_words(currency.name))
        same_role = currency.role == (amount.role if amount.role in ("original", "fee") else None)
        return same_role, len(words & own), follows(currency), -len(own)

    currencies = schema.of(Kind.currency)
    if is_original:
        currencies = [currency for currency in currencies if currency.role == "original" or follows(currency)]
    elif any(other.role == "original" for other in schema.of(Kind.amount)):
        currencies = [currency for currency in currencies if currency.role != "original"]
    return max(currencies, key=fit).name if currencies else None


def _merge_sides(parts: list[pl.DataFrame], first_role: str) -> pl.DataFrame:
    if first_role == "credit":
        return parts[0]
    # A figure against its column's usual sign is a reversal.
    debit = _flip(parts[0], pl.lit(not _is_mostly_negative(parts[0]["value"])))
    if len(parts) == 1:
        return debit
    credit = parts[1]
    credit = _flip(credit, pl.lit(not (credit["value"] > 0).any() and (parts[0]["value"] != 0).any()))
    takes_debit = debit["value"].is_not_null() & ((debit["value"] != 0) | credit["value"].is_null())
    merged = pl.DataFrame([debit[name].zip_with(takes_debit, credit[name]) for name in debit.columns])
    both = (takes_debit & (credit["value"] != 0)).fill_null(False).arg_true()
    if both.is_empty():
        return merged
    pairs = zip(debit["exact"].gather(both), credit["exact"].gather(both), strict=True)
    exact = merged["exact"].clone().scatter(both, [f"{Decimal(out) + Decimal(into):f}" for out, into in pairs])
    other = merged["other_value"].clone().scatter(both, None)
    return merged.with_columns(exact=exact, value=exact.cast(pl.Float64), other_value=other)


def _is_mostly_negative(values: pl.Series) -> bool:
    return (values < 0).sum() > (values > 0).sum()


def _directed(money: Money, cells: pl.DataFrame, direction: str | None) -> Money:
    """The amount signed by a direction column, or by a CR that marks its only credits."""
    values = money.values["value"]
    if direction is None:
        is_credit = cells[money.column].str.contains(_CREDIT_MARK)
        if not is_credit.any() or (values < 0).any():
            return money
        return replace(money, values=_flip(money.values, pl.lit(~is_credit)))
    signs = read_directions(cells[direction])
    outs, ins = values.filter(signs < 0), values.filter(signs > 0)
    if _is_mostly_negative(outs) or ((values < 0).any() and not (outs > 0).any()):
        return money
    # Card statements show purchases as positive and repayments as negative.
    flips = pl.lit(True) if _is_mostly_negative(ins) else pl.lit(signs < 0)
    return replace(money, values=_flip(money.values, flips), helpers=(*money.helpers, direction))


def _signed_like(money: Money, main: Money) -> Money:
    """A foreign amount is often written without the sign of the amount it was changed into."""
    if money.role != "original" or (money.values["value"] < 0).any():
        return money
    return replace(money, values=_flip(money.values, pl.lit(main.values["value"] < 0)))


def _flip(values: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    exact, numbers = pl.col("exact"), pl.col("value", "other_value")
    where = where & (pl.col("value") != 0)
    opposite = pl.when(exact.str.starts_with("-")).then(exact.str.slice(1)).otherwise("-" + exact)
    return values.with_columns(
        pl.when(where).then(-numbers).otherwise(numbers), pl.when(where).then(opposite).otherwise(exact).alias("exact")
    )
