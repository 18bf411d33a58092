"""Read a column of amounts, learning its decimal mark from all its cells."""

from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import polars as pl

from er.fields.currency import has_three_decimals, read_currencies
from er.fields.locales import pattern
from er.fields.readings import likeliest
from er.fields.scan import scan
from er.fields.text import plain

_CELL = (
    r"^(?P<before>[^0-9]*?)(?P<number>[0-9](?:[0-9.,'_ ]*[0-9])?|[.,][0-9]+)"
    r"(?:[eE](?P<exponent>[+-]?[0-9]{1,2}))?(?P<after>[^0-9]*)$"
)
_WHOLE_UNITS = r"^(?:[.,:]-{1,2}|/[-=])"
_EITHER_MARK = r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"
_LONGEST_NOTED = 40
# A second figure, a sum or product, a percentage, or a reference.
_NO_SINGLE_AMOUNT = (
    r"[0-9][^0-9]*[^0-9.,' 万萬만億亿억千천][^0-9]*[0-9]|[0-9] ?[+%×*]|[0-9] ?x\b|#|^\p{L}+-[0-9]|^[A-Z]+[0-9]"
)


def _side_mark(side: str) -> str:
    """A pattern for the word beside an amount that calls it a "debit" or a "credit"."""
    anywhere, trailing = f"amounts.{side}_marks", f"amounts.trailing_{side}_marks"
    return rf"(?i)\b{pattern(anywhere, trailing)}\.?$|^{pattern(anywhere)}\b\.?"


_DEBIT, _CREDIT = _side_mark("debit"), _side_mark("credit")


@dataclass(frozen=True)
class Money:
    """One logical amount."""

    column: str
    role: str | None
    values: pl.DataFrame
    """Per row: `value` (money out is negative), `exact`, `other_value` and `currency`."""
    sources: tuple[str, ...] = ()
    """The columns that the figures were read from."""
    helpers: tuple[str, ...] = ()
    """The columns that gave its sign and currency."""
    remarks: tuple[str, ...] = ()
    """What the user should know of how it was read."""


def _written_with(mark: str) -> pl.Expr:
    """Whether the number is well formed if `mark` is its decimal mark."""
    group = "[,'_ ]" if mark == "." else "[.'_ ]"
    whole = f"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    # An apostrophe can be nothing but a thousands mark, so it need not stand at every third digit.
    return pl.col("number").str.contains(f"^(?:{whole}|[0-9]+(?:'[0-9]{{3}})+)(?:[{mark}][0-9]+)?$")


def _decimal(mark: pl.Expr) -> pl.Expr:
    """The number as a plain signed decimal, read with the given decimal mark."""
    number = pl.col("number")
    digits = (
        pl.when(mark == ".")
        .then(number.str.replace_all("[,'_ ]", ""))
        .otherwise(number.str.replace_all("[.'_ ]", "").str.replace(",", ".", literal=True))
    )
    sign = pl.when(pl.col("negative") & number.str.contains("[1-9]")).then(pl.lit("-")).otherwise(pl.lit(""))
    # One zero stays where the whole part has no other digit.
    bare = digits.str.strip_chars_start("0")
    return sign + pl.when(bare < "1").then(pl.lit("0")).otherwise(pl.lit("")) + bare


def _split(cells: pl.Series) -> pl.DataFrame:
    """Each cell's number, exponent, sign and currency. The number is null if anything else is in the cell."""
    text = plain(cells).str.strip_chars().str.replace(r"(\p{L})\.([0-9])", "$1 $2")
    parts = text.str.extract_groups(_CELL).struct.unnest()
    around = (pl.col("before") + " " + pl.col("after").str.replace(_WHOLE_UNITS, "")).str.strip_chars()
    parts = parts.with_columns(around=around)
    around = pl.col("around")
    marks = parts.select(around.unique()).with_columns(
        negative=around.str.contains(r"-|\(.*\)|[△▲]") | around.str.contains(_DEBIT),
        unit=around.str.replace(f"{_DEBIT}|{_CREDIT}", "").str.replace_all(r"[-+()△▲'\s]+", " ").str.strip_chars(),
    )
    marks = marks.with_columns(currency=read_currencies(marks["unit"]))
    # "R-1001" is a reference, although R is the rand.
    is_code = pl.col("before").str.contains(r"^\p{L}{1,2}-$") & pl.col("number").str.contains("^[0-9]+$")
    is_amount = ((pl.col("unit") == "") | pl.col("currency").is_not_null()) & ~is_code
    is_amount &= (pl.col("number").str.len_bytes() <= 40) & (_written_with(".") | _written_with(","))
    parts = parts.join(marks, on="around", how="left", maintain_order="left")
    return parts.with_columns(pl.when(is_amount).then(pl.col("number", "currency")))


def _column_mark(parts: pl.DataFrame) -> str | None:
    """The decimal mark that the cells with only one reading agree on."""
    dot, comma = _written_with("."), _written_with(",")
    dots, commas = parts.select(dots=(dot & ~comma).sum(), commas=(comma & ~dot).sum()).row(0)
    if dots > 9 * commas:
        return "."
    return "," if commas > 9 * dots else None


def read_amounts(cells: pl.Series, currency: pl.Series | None = None, strict: bool = True) -> pl.DataFrame:
    """One row per cell: `value`, `exact`, `currency`, and `other_value` where 1.250 could be read both ways.

    `currency` gives each row's currency where another column holds it. Unless `strict`, a cell may hold
    its amount as a note does: "~40", "35k", "12.50 (cash)".
    """
    parts = _split(cells)
    stated = pl.lit(None, pl.String) if currency is None else pl.lit(read_currencies(currency).fill_null(currency))
    learned = _column_mark(parts)
    open_cell = pl.col("number").str.contains(_EITHER_MARK)
    own = pl.col("number").str.slice(-4, 1)
    opposite = pl.when(own == ".").then(pl.lit(",")).otherwise(pl.lit("."))
    thousandths = has_three_decimals(pl.coalesce("currency", stated))
    guess = pl.lit(learned) if learned else pl.when(thousandths & (own == ".")).then(own).otherwise(opposite)
    parts = parts.with_columns(
        mark=pl.when(open_cell).then(guess).when(_written_with(".")).then(pl.lit(".")).otherwise(pl.lit(",")),
        unsettled=open_cell & (learned is None) & ~(thousandths & (own == ".")),
    )
    other = pl.when("unsettled").then(_decimal(own)) if parts["unsettled"].any() else pl.lit(None, pl.String)
    parts = parts.with_columns(exact=_decimal(pl.col("mark")), other=other)
    scientific = (parts["exponent"].is_not_null() & parts["exact"].is_not_null()).arg_true()
    exact = parts["exact"]
    if not scientific.is_empty():
        rows = parts[scientific].select(pl.col("number").str.replace(",", ".", literal=True), "exponent", "negative")
        exact = exact.clone().scatter(scientific, [_expand(*row) for row in rows.iter_rows()])
    read = parts.with_columns(exact=exact).select(
        value=pl.col("exact").cast(pl.Float64),
        exact="exact",
        currency="currency",
        other_value=pl.when(pl.col("exponent").is_null()).then(pl.col("other").cast(pl.Float64)),
    )
    return read if strict else _with_noted_amounts(read, cells)


def _with_noted_amounts(read: pl.DataFrame, cells: pl.Series) -> pl.DataFrame:
    """Fill in the unread cells that mention one amount. "6 x 50" and "100 + VAT" do not say what was paid."""
    unread = plain(cells.filter(read["value"].is_null())).drop_nulls().unique(maintain_order=True)
    unread = unread.filter((unread.str.len_chars() <= _LONGEST_NOTED) & ~unread.str.contains(_NO_SINGLE_AMOUNT))
    if unread.is_empty():
        return read
    mentioned = scan(unread.str.replace(r"([0-9])F\b", "$1 F")).amounts
    best = likeliest(mentioned, 1)
    values = best.select(pl.when(pl.col("sign") < 0).then(-pl.col("value")).otherwise("value")).to_series()
    noted = pl.DataFrame(
        {
            "cell": unread.gather(best["row"]),
            "value": values,
            "exact": pl.Series([f"{value:.6f}".rstrip("0").rstrip(".") for value in values], dtype=pl.String),
            "currency": best["currency"],
        }
    )
    found = plain(cells).to_frame("cell").join(noted, on="cell", how="left", maintain_order="left")
    return read.with_columns(read[name].fill_null(found[name]) for name in ("value", "exact", "currency"))


def _expand(number: str, exponent: str, negative: bool) -> str | None:
    try:
        return format(Decimal(f"{'-' * negative}{number}e{exponent}"), "f")
    except InvalidOperation:
        return None
