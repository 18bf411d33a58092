"""Tell the rows under a header apart: data, continuations of the row above, totals and page furniture."""

import re
from collections.abc import Sequence
from decimal import Decimal
from enum import StrEnum
from functools import cached_property

import polars as pl

from er.fields.amount.cells import read_amounts
from er.fields.direction.cells import direction_signs
from er.fields.locales import pattern
from er.tables.headers import header_hints, header_words
from er.tables.layout.header import SAMPLE_ROWS, same_labels
from er.tables.layout.shapes import DATE, Row, filled, is_transaction, is_value, kind, typed_columns
from er.tables.layout.summaries import OPENING_OR_CLOSING, SUMMARY

_LONGEST_FOOTER = 30
_FOOTER_LINES = 3
_LONGEST_LABEL = 80
_LONGEST_UNIT = 12
_MOST_WITHOUT_AMOUNT = 0.1
_NOTE_HEADER = re.compile(pattern("tables.note_headers"))
_MONEY = re.compile(r"[$€£¥₹₽₩₺]|\d[.,]\d\d\b(?![./])")


class Role(StrEnum):
    CONTINUATION = "continuation"
    TOTAL = "total or balance"
    HEADING = "heading or footer"


class Body:
    """The non-blank rows under a header. Only rows that stand out are looked at one by one."""

    def __init__(self, cells: pl.DataFrame, after_gap: pl.Series, above: Sequence[Row]) -> None:
        self.cells = cells
        self.after_gap = after_gap
        self.above = [row for row in above if filled(row)]
        self.ids = [at for at, name in enumerate(cells.columns) if name.casefold() == "id"]
        sample = [row for row in cells.head(SAMPLE_ROWS).rows() if not self._is_repeat(row)]
        typed = typed_columns(_surely_data(sample))
        self.dates = [at for at, found in typed.items() if found == "date" and at not in self.ids]
        self.numbers = [at for at, found in typed.items() if found == "number"]
        self.amounts = [at for at in self.numbers if at not in self.ids]
        dated = [row for row in sample if self._is_dated(row)]
        lacking = [row for row in dated if not self._has_amount(row) and not has_label(row, SUMMARY)]
        self.is_statement = len(lacking) < _MOST_WITHOUT_AMOUNT * len(dated)
        self.is_first_always_filled = all(row[0] for row in dated or sample[:-1])
        self.notes = {
            at for at, name in enumerate(cells.columns) if any(map(_NOTE_HEADER.fullmatch, header_words(name)))
        }
        self.dated = dated
        self.is_fully_dated = all(
            self._is_dated(row) or not self._has_amount(row) or has_label(row, SUMMARY) for row in sample[:-1]
        )

    def roles(self) -> dict[int, Role]:
        """The role of each row that is not data, by its position."""
        unusual = self._unusual()
        rows = dict(zip(unusual, self.cells[unusual].rows(), strict=True))
        roles = {at: role for at, row in rows.items() if (role := self._role(at, row))}
        for at in self._summary_block(roles):
            roles.setdefault(at, Role.TOTAL)
        for at in range(self.cells.height - 1, max(0, self.cells.height - _LONGEST_FOOTER), -1):
            role = roles.get(at) or self._footer_role(at)
            if not role:
                break
            roles[at] = role
        # A continuation needs a data row above it.
        for at in sorted(roles):
            if roles[at] == Role.CONTINUATION and (at == 0 or roles.get(at - 1, Role.CONTINUATION) != roles[at]):
                del roles[at]
        return roles

    def _summary_block(self, roles: dict[int, Role]) -> range:
        """In a statement, labels such as "Opening balance" below the last dated row head a block of totals."""
        start = end = self.cells.height
        for at in range(end - 1, max(0, end - _LONGEST_FOOTER), -1):
            row = self.cells.row(at)
            if not self.is_statement or self.ids or self._is_dated(row):
                break
            if roles.get(at) == Role.TOTAL and not self._has_amount(row):
                start = at
        return range(start, end)

    def _unusual(self) -> list[int]:
        tests = [pl.int_range(pl.len()) == 0]
        for row in self.above:
            at = filled(row)[0]
            if at < self.cells.width:
                tests.append(pl.nth(at).str.strip_chars() == (row[at] or "").strip())
        if self.dates:
            days = pl.concat(self.cells.to_series(at) for at in self.dates).unique()
            is_day = pl.nth(self.dates).is_in(days.filter(days.str.contains(DATE)).implode())
            tests.append(~pl.any_horizontal(is_day.fill_null(False)))
        if self.is_statement and not self.ids:
            texts = [at for at in range(self.cells.width) if at not in self.dates and at not in self.numbers]
            tests += [pl.nth(at).str.contains(OPENING_OR_CLOSING) for at in texts]
        if self.numbers and not self.dates:
            tests.append(~pl.nth(self.numbers[0]).str.contains(r"\d"))
        return self.cells.select(pl.any_horizontal(tests)).to_series().arg_true().to_list()

    def _role(self, position: int, row: Row) -> Role | None:
        if self._is_repeat(row) or _is_rule(row) or (position == 0 and self._is_units(row)):
            return Role.HEADING
        used = filled(row)
        has_id = any(row[at] for at in self.ids)
        if self._is_dated(row):
            return Role.TOTAL if not has_id and has_label(row, OPENING_OR_CLOSING) else None
        is_out_of_place = used[0] in self.dates or used[0] in self.numbers
        if has_label(row[: used[0] + 1], SUMMARY) and (is_out_of_place or (self.is_statement and not has_id)):
            return Role.TOTAL
        if has_id or not self.is_statement or any(is_value(row[at]) for at in self.numbers):
            return None
        if self._is_note(row):
            return None
        if len(used) == 1 and used[0] in self.dates and _is_wordy(row[used[0]]):
            return Role.HEADING
        is_only_text = not any(at in self.dates or at in self.numbers for at in used)
        is_under_row = not row[0] and self.is_first_always_filled and not self.after_gap[position]
        return Role.CONTINUATION if is_only_text and is_under_row and self._is_wrapped_by_bank(row) else None

    def _is_note(self, row: Row) -> bool:
        """Whether a row is a note in a table of notes, if perhaps typed into the wrong column."""
        if self.notes.intersection(filled(row)):
            return True
        return bool(self.notes) and not self._has_balance and not self._has_sides and _is_handwritten(row)

    def _is_wrapped_by_bank(self, row: Row) -> bool:
        """A note that is joined to another is lost, so the table must plainly be a bank's."""
        if self._has_balance:
            return not (_is_handwritten(row) and not self._is_in_capitals and _MONEY.search(_text(row)))
        if not self.is_fully_dated or _is_handwritten(row):
            return False
        return self._has_sides or self._is_in_capitals

    @cached_property
    def _has_balance(self) -> bool:
        return any("balance" in header_hints(self.cells.columns[at]) for at in self.amounts)

    @cached_property
    def _has_sides(self) -> bool:
        """Whether money out is told from money in: by a sign, by two columns, or by a column that says which."""
        hints = {hint for name in self.cells.columns for hint in header_hints(name)}
        columns = list(zip(*self.dated, strict=True))
        return (
            bool(hints & {"debit", "out"} and hints & {"credit", "in"})
            or any(re.search(r"[-−(]|[CD]R", cell or "") for at in self.amounts for cell in columns[at])
            or any(len(direction_signs(set(filter(None, column)))) > 1 for column in columns)
        )

    @cached_property
    def _is_in_capitals(self) -> bool:
        return 2 * sum(_text(row).isupper() for row in self.dated) > len(self.dated)

    def _footer_role(self, at: int) -> Role | None:
        """Below the last data row, less evidence is enough."""
        row = self.cells.row(at)
        used = filled(row)
        if self._is_dated(row):
            return None
        words = [cell for cell in row if cell and kind(cell) == "text" and not re.fullmatch(r"\s*[A-Z]{3}\s*", cell)]
        if words and has_label(words[:1], SUMMARY) and row[used[0]] == words[0] and self.numbers:
            is_like_data = len(used) == len(row) and used[0] not in self.ids and not self.after_gap[at]
            return Role.TOTAL if not is_like_data or self._is_sum(at) else None
        is_unlabelled = not words and not row[0] and self.is_first_always_filled
        if is_unlabelled and not any(row[column] for column in self.ids) and self._is_sum(at):
            return Role.TOTAL
        if not _is_wordy(row[used[0]]) or (self.is_statement and self._is_note(row)):
            return None
        if used[0] in self.dates and (self.is_statement or len(used) == 1) and not self._has_amount(row):
            return Role.HEADING
        is_misplaced = used[0] in self.numbers or (used[0] in self.ids and " " in (row[used[0]] or "").strip())
        is_apart = self.is_statement and self.after_gap[max(at - _FOOTER_LINES, 0) : at + 1].any()
        return Role.HEADING if len(used) == 1 and (is_misplaced or is_apart) else None

    def _is_sum(self, at: int) -> bool:
        """Whether a row only adds up the rows above it."""
        row = self.cells.row(at)
        columns = [column for column in self.amounts if row[column]]
        if at < 2 or not columns:
            return False
        *above, last = read_amounts(self.cells.to_series(columns[0]).head(at + 1))["exact"]
        return last is not None and abs(sum(Decimal(value or 0) for value in above) - Decimal(last)) < Decimal("0.005")

    def _is_units(self, row: Row) -> bool:
        """Whether the row only gives units, such as "EUR" or "dd/mm/yyyy", for the columns of values."""
        typed = {*self.dates, *self.amounts}
        # A dash stands for "no unit", in any column.
        said = {at: cell for at, cell in enumerate(row) if cell and kind(cell)}
        return bool(said) and set(said) <= typed and all(map(_is_unit, said.values()))

    def _is_repeat(self, row: Row) -> bool:
        return any(same_labels(row, other) for other in self.above)

    def _is_dated(self, row: Row) -> bool:
        return any(kind(row[at]) == "date" for at in self.dates)

    def _has_amount(self, row: Row) -> bool:
        return any(is_value(row[at]) for at in self.amounts)


def _surely_data(sample: Sequence[Row]) -> list[Row]:
    """The rows from which to learn the columns' kinds, without what may be a footer."""
    rows = [row for row in sample if len(filled(row)) > 1 and not has_label(row, SUMMARY) and not _is_rule(row)]
    dated = [row for row in rows if is_transaction(row)]
    return dated if 2 * len(dated) >= len(rows) else rows


def _text(row: Row) -> str:
    return " ".join(cell for cell in row if cell and kind(cell) == "text")


def _is_handwritten(row: Row) -> bool:
    """Whether the text reads as a sentence or names a sum, where a bank would give names and codes."""
    text = _text(row)
    small_words = sum(word.isalpha() and word.islower() for word in text.split())
    return small_words > 1 or (not text.isupper() and _MONEY.search(text) is not None)


def _is_rule(row: Row) -> bool:
    return all(re.fullmatch(r"\s*[-=*_]{3,}\s*", cell) for cell in row if cell)


def _is_unit(cell: str) -> bool:
    return len(cell) <= _LONGEST_UNIT and not re.search(r"\d", cell)


def has_label(row: Row, pattern: str) -> bool:
    return any(cell and len(cell) <= _LONGEST_LABEL and re.search(pattern, cell) for cell in row)


def _is_wordy(cell: str | None) -> bool:
    return kind(cell) == "text" and re.search(r"[^\W\d]{3}", cell or "") is not None
