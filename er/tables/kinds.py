"""One column's kind and role, from its values and the hints in its header."""

import re
from collections.abc import Set

import polars as pl

from er.fields.amount.cells import read_amounts
from er.fields.date.cells import read_dates
from er.fields.date.spelling import SERIAL_DAYS, names_day_only, spell_out
from er.fields.direction.cells import direction_signs
from er.tables.columns import Kind
from er.tables.survey import Survey

# The share of cells that must read as one kind; the rest may be junk. A header that agrees lowers the bar.
_MOST = 0.6
_SOME = 0.3
_FEW_VALUES = 8
# 240131, or 20240131.0 from a column that was once taken for floats.
_COMPACT_DATE = re.compile(r"[0-9]{2}[0-3][0-9]{3}|(?:19|20)[0-9]{6}\.0+")

PARTY = frozenset({"party", "payee", "payer"})
_MONEY = frozenset({"amount", "debit", "credit", "fee", "tax", "balance"})
_SIDES = frozenset({"debit", "credit", "out", "in"})
_IDENTIFIER = frozenset({"code", "account", "reference", "card"})

Hints = Set[str]


def guess_kind(cells: Survey, hints: Hints) -> Kind | None:
    """The column's kind, or None for whole numbers that only the rest of the table can explain."""
    if not cells.filled:
        return Kind.ignore
    if _is_day(cells, hints):
        return Kind.category
    if _is_date(cells, hints):
        return Kind.date
    if cells.times >= (_SOME if "time" in hints else _MOST):
        return Kind.time
    if _is_direction(cells, hints):
        return Kind.direction
    if _is_currency(cells, hints):
        return Kind.currency
    if cells.amounts >= (_SOME if hints & _MONEY else _MOST):
        return _number_kind(cells, hints)
    if _is_loose_amount(cells, hints):
        return Kind.amount
    if "status" in hints and cells.words <= 4 and cells.digits < _SOME and not hints & {"name", "description"}:
        return Kind.category
    return Kind.code if _is_code(cells, hints) else _words_kind(cells, hints)


def _announces_date(hints: Hints) -> bool:
    return "date" in hints and not hints & (_MONEY | {"code"})


def _is_day(cells: Survey, hints: Hints) -> bool:
    """Whether the column mostly gives a day without its month."""
    if cells.dates >= 0.9 or cells.words > 3 or not cells.filled or "currency" in hints:
        return False
    # With no header to go by, "5" is a count and "Mon" or "K" anything.
    if not _announces_date(hints) and (hints or cells.digits < _MOST or cells.words < 1.5):
        return False
    days = sum(map(names_day_only, cells.sample)) / len(cells.sample)
    is_enough = days >= _SOME and days + cells.dates >= _MOST and ("date" in hints or days >= _MOST)
    return is_enough and not _is_typed_date(cells)


def _is_loose_amount(cells: Survey, hints: Hints) -> bool:
    """Whether a column under a money header holds figures such as "35k" or "about 40"."""
    if not hints & (_MONEY | _SIDES) or not hints <= (_MONEY | _SIDES | {"value", "original"}) - {"balance"}:
        return False
    if cells.digits < _MOST or cells.words > 3:
        return False
    return read_amounts(pl.Series(cells.sample), strict=False)["value"].count() >= _MOST * len(cells.sample)


def _is_date(cells: Survey, hints: Hints) -> bool:
    if _announces_date(hints):
        is_serial = cells.amounts >= _MOST and SERIAL_DAYS[0] <= cells.low <= cells.high <= SERIAL_DAYS[1]
        return cells.dates >= _SOME or is_serial or _is_compact_date(cells) or _is_typed_date(cells)
    if cells.full_dates >= _MOST:
        return cells.amounts < _MOST
    # 20240131 and 12-03-45 could as well be an invoice and a sort code.
    is_other = hints & _IDENTIFIER or (hints & _MONEY and cells.amounts)
    return cells.dates >= (0.9 if cells.whole else _MOST) and not is_other


def _is_typed_date(cells: Survey) -> bool:
    # Most of a column of prices would fail as dates, and numbers of five or six digits are judged elsewhere.
    sample = pl.Series(cells.header, cells.sample)
    dates = read_dates(spell_out(sample.filter(~sample.str.contains("^[0-9]{5,6}(?:[.,][0-9]+)?$"))))["date"]
    return dates.count() >= max(_SOME, 0.8 * cells.digits) * len(sample)


def _is_compact_date(cells: Survey) -> bool:
    fitting = sum(_COMPACT_DATE.fullmatch(cell) is not None for cell in cells.sample)
    return fitting >= 0.9 * len(cells.sample)


def _is_direction(cells: Survey, hints: Hints) -> bool:
    values = set(cells.sample)
    if "description" in hints and cells.words > 1:
        return False
    if cells.digits > 0.1 or len(values) > 20 or hints & {"method", "status", "name", "place"} or hints & PARTY:
        return False
    signs = direction_signs(values, is_expected="direction" in hints and "category" not in hints)
    known = sum(cell in signs for cell in cells.sample) / len(cells.sample)
    if len(set(signs.values())) == 2:
        return known >= _MOST
    return known >= 0.95 and "description" not in hints


def _is_currency(cells: Survey, hints: Hints) -> bool:
    if "currency" in hints:
        return cells.currencies >= _SOME
    # Sol, Mark and Won are also names.
    is_named = bool(hints & PARTY or hints & {"name", "place", "category"})
    return cells.currencies >= 0.8 and not is_named and (cells.currency_codes >= _SOME or cells.filled >= 5)


def _number_kind(cells: Survey, hints: Hints) -> Kind | None:
    is_money = cells.money >= 0.1 and cells.padded < 0.1
    if "balance" in hints or ("rate" in hints and "amount" not in hints):
        return Kind.ignore
    if not is_money and ("quantity" in hints or ("place" in hints and cells.middle < 1000)):
        return Kind.category
    if "counter" in hints and not is_money and cells.distinct == cells.rows and hints <= {"counter", "code"}:
        return Kind.ignore
    if "amount" in hints and ("code" not in hints or is_money):
        return Kind.amount
    # "Into account" holds amounts on some rows; "debit account" holds a number on all.
    if hints & _SIDES and "code" not in hints and cells.filled < cells.rows and cells.middle < 1e7:
        return Kind.amount
    if hints & _IDENTIFIER and (cells.cents < 0.8 or ("code" in hints and not hints & _MONEY)):
        return Kind.code
    if hints & _MONEY or hints & {"value", "in", "out"}:
        return Kind.amount
    if "quantity" in hints or "category" in hints or "time" in hints:
        return Kind.category
    if is_money:
        return Kind.amount
    if cells.padded >= 0.02 or cells.whole < _MOST or (cells.middle >= 1e7 and cells.round < _MOST):
        return Kind.code
    return None


def whole_number_kind(cells: Survey, wants_amount: bool, wants_date: bool) -> Kind:
    """The kind of plain whole numbers under a header that says nothing, given what the table still lacks."""
    if cells.high <= 31 or (cells.low >= 1900 and cells.high <= 2100 and cells.round < _MOST):
        return Kind.category
    is_many = cells.filled >= 10
    is_recent = 40_000 <= cells.low <= cells.high <= 50_000 and cells.high - cells.low < 2000
    if wants_date and is_many and is_recent and cells.distinct < cells.filled and cells.round < _SOME:
        return Kind.date
    if cells.round >= _SOME and (wants_amount or (is_many and cells.round >= _MOST)):
        return Kind.amount
    is_even_width = len(str(int(cells.low))) == len(str(int(cells.high))) >= 4
    is_sequence = cells.distinct == cells.filled >= 3 and cells.high - cells.low <= 3 * cells.filled
    if is_sequence or (is_even_width and (is_many or cells.low >= 1e5)):
        return Kind.code
    if wants_amount and cells.middle > 31:
        return Kind.amount
    return Kind.code if cells.middle >= 1000 else Kind.category


def _is_code(cells: Survey, hints: Hints) -> bool:
    if max(cells.codes, cells.ibans) >= _MOST:
        return not ("description" in hints and cells.words > 1.5)
    if not hints & _IDENTIFIER or hints & {"name", "description", "category"}:
        return False
    if max(cells.codes, cells.ibans) >= _SOME and cells.words <= 3:
        return True
    # Letters alone make a code, such as a BIC or a booking reference, when they are capitals and vary.
    return cells.words <= 1.1 and cells.distinct > cells.filled / 2 and all(map(str.isupper, cells.sample))


def _words_kind(cells: Survey, hints: Hints) -> Kind:
    is_name = bool(hints & PARTY or hints & {"name", "place"})
    if "description" in hints:
        if cells.digits >= 0.05 or cells.words >= 5:
            return Kind.text
    elif "place" in hints:
        return Kind.name
    elif is_name:
        if cells.mentions >= _MOST or cells.words >= 25:
            return Kind.text
    elif cells.mentions >= 0.25 or cells.words >= 10 or (cells.digits >= 0.5 and cells.words >= 4):
        return Kind.text
    if "category" in hints and cells.words <= 4 and (not is_name or "name" not in hints):
        return Kind.category
    is_repeated = cells.distinct <= min(_FEW_VALUES, cells.filled / 5) and cells.words <= 4
    return Kind.category if is_repeated and not is_name and "description" not in hints else Kind.name


def guess_role(kind: str, cells: Survey, hints: Hints) -> str | None:
    """The part that a column of this kind plays, as far as it shows on its own."""
    match kind:
        case Kind.amount:
            return _first(hints, "original", "fee", "tax", "debit", "credit")
        case Kind.currency:
            return _first(hints, "original", "fee")
        case Kind.date:
            return _first(hints, "due_date", "value_date")
        case Kind.ignore:
            return _first(hints, "balance")
        case Kind.category:
            if _is_day(cells, hints):
                return "day"
            return _first(hints, "status") if cells.digits < _SOME else None
        case Kind.code:
            return _code_role(cells, hints)
        case Kind.name | Kind.text:
            return _words_role(hints)
    return None


def _code_role(cells: Survey, hints: Hints) -> str | None:
    if ("card" in hints or {"own", "account"} <= hints) and not hints & PARTY:
        return "own_account"
    if "account" in hints or (cells.ibans >= _MOST and not hints & {"reference", "code"}) or cells.ibans == 1:
        return "reference" if "reference" in hints and "account" not in hints else "account"
    return _first(hints, "reference", "description")


def _words_role(hints: Hints) -> str | None:
    if hints & {"place", "category"} or ("code" in hints and "reference" not in hints):
        return None
    if "account" in hints and not hints & {"name", "description", "own"}:
        return None
    if hints & PARTY:
        return "counterparty" if "name" in hints or not hints & {"description", "reference"} else "description"
    if ("own" in hints and not hints & {"reference", "description"}) or {"account", "name"} <= hints:
        return "own_account"
    return "counterparty" if {"name", "description"} <= hints else _first(hints, "description", "reference")


def _first(hints: Hints, *roles: str) -> str | None:
    return next((role for role in roles if role in hints), None)
