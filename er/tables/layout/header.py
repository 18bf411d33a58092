"""Find the header among the first rows, below any titles and account summaries."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import median_high

from er.tables.layout.shapes import Row, filled, is_transaction, is_value, kind, typed_columns

SAMPLE_ROWS = 200
_SEARCHED_ROWS = 60
_ROWS_BENEATH = 30
_LONGEST_SUMMARY = 12
_LONGEST_LABEL = 100


@dataclass(frozen=True)
class Header:
    """Rows before `start` are titles, and data begins at `end`. Without a header there are no `names`."""

    start: int
    end: int
    names: Row = ()


def find_header(rows: Sequence[Row]) -> Header:
    """`rows` are the first of a page, blank ones included."""
    used = [at for at, row in enumerate(rows) if filled(row)]
    if not used:
        return Header(0, 0)
    if all(len(filled(rows[at])) == 1 for at in used) and len({filled(rows[at])[0] for at in used}) == 1:
        return _single_column_header(rows, used[0])
    best: int | None = None
    for position, at in enumerate(used[:_SEARCHED_ROWS]):
        if best is not None and position - used.index(best) > _LONGEST_SUMMARY:
            break
        beneath = [rows[below] for below in used[position + 1 : position + 1 + _ROWS_BENEATH]]
        if not _is_labels(rows[at], beneath):
            continue
        if best is None:
            if _names_most_columns(rows[at], beneath) and not _follows_data(rows[:at], rows[at], beneath):
                best = at
        elif _outranks(rows[at], rows[best], beneath, not filled(rows[at - 1])) and _is_summary(rows[best:at], beneath):
            best = at
    return _without_labels(rows, used) if best is None else _with_second_row(rows, best)


def _single_column_header(rows: Sequence[Row], at: int) -> Header:
    label = rows[at][filled(rows[at])[0]] or ""
    is_label = len(label.split()) <= 3 and not re.search(r"\d\d|^\W*\d|\s\d", label)
    return Header(at, at + 1, rows[at]) if is_label else Header(at, at)


def _is_labels(row: Row, beneath: Sequence[Row]) -> bool:
    cells = {at: (row[at] or "").strip() for at in filled(row)}
    labels = list(cells.values())
    if len(labels) < 2 or _is_caption(row):
        return False
    if (values := [label for label in labels if is_value(label)]) and not _are_column_numbers(values):
        return False
    if values or _labels_typed_column(row, beneath):
        return True
    return not any(
        len(cell) > _LONGEST_LABEL or _is_code_like_those_beneath(cell, at, beneath) for at, cell in cells.items()
    )


def _is_caption(row: Row) -> bool:
    """Whether the row reads like "Account:", "Main"."""
    first, last = ((row[filled(row)[at]] or "").rstrip() for at in (0, -1))
    return first.endswith(":") and not last.endswith(":")


def _are_column_numbers(values: list[str]) -> bool:
    """Years, or 0, 1, 2, are the only numbers that head columns."""
    if not all(value.isdecimal() for value in values):
        return False
    numbers = [int(value) for value in values]
    is_run = len(numbers) > 1 and all(after - before == 1 for before, after in pairwise(numbers))
    return is_run and (numbers[0] == 0 or 1990 < numbers[0] < 2100)


def _is_code_like_those_beneath(cell: str, at: int, beneath: Sequence[Row]) -> bool:
    if not re.search(r"\d", cell):
        return False
    alike = sum(_outline(row[at] or "") == _outline(cell) for row in beneath if at < len(row))
    return 2 * alike > len(beneath)


def _outline(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell.strip()[:_LONGEST_LABEL]))


def _labels_typed_column(row: Row, beneath: Sequence[Row]) -> bool:
    return any(at < len(row) and kind(row[at]) == "text" for at in typed_columns(beneath))


def _names_most_columns(row: Row, beneath: Sequence[Row]) -> bool:
    counts = Counter(at for below in beneath for at in filled(below))
    busy = {at for at, count in counts.items() if 2 * count >= len(beneath)}
    return 2 * len(busy.intersection(filled(row))) >= len(busy)


def _follows_data(above: Sequence[Row], row: Row, beneath: Sequence[Row]) -> bool:
    """Whether this is a wordy row in the middle or at the foot of a table that has no header."""
    if not _labels_typed_column(row, beneath):
        nearest = above[-1:] if beneath else above
        return any(len(filled(other)) >= len(filled(row)) and not _is_caption(other) for other in nearest)
    typed = typed_columns(beneath)
    return any(len(filled(other)) > len(filled(row)) and _fits(other, typed) for other in above)


def _outranks(row: Row, earlier: Row, beneath: Sequence[Row], after_gap: bool) -> bool:
    """Whether the earlier labels only head a summary, and these head the table."""
    if any(kind(row[at]) is None for at in filled(row)) or same_labels(row, earlier):
        return False
    is_wider = len(filled(row)) > len(filled(earlier))
    if not _labels_typed_column(row, beneath):
        return after_gap and filled(row)[-1] > filled(earlier)[-1] and is_wider
    typed = typed_columns(beneath)
    labels_all = all(at < len(row) and kind(row[at]) == "text" for at in typed)
    return is_wider or (after_gap and labels_all and len(typed) > 1 and _names_most_columns(row, beneath))


def _is_summary(section: Sequence[Row], beneath: Sequence[Row]) -> bool:
    """False for a section with more transactions than the one beneath it, which is a table in its own right."""
    above, below = (sum(map(is_transaction, rows)) for rows in (section, beneath))
    return above <= (max(below, 2) if below else 0)


def same_labels(row: Row, other: Row) -> bool:
    return all((a or "").strip().casefold() == (b or "").strip().casefold() for a, b in zip_longest(row, other))


def _with_second_row(rows: Sequence[Row], at: int) -> Header:
    """Join a header of two rows, such as "Amount" over "Debit" and "Credit"."""
    for start in (at, at - 1):
        if not 0 <= start < len(rows) - 2:
            continue
        upper, lower, beneath = rows[start], rows[start + 1], rows[start + 2 : start + 2 + _ROWS_BENEATH]
        typed, above, below = set(typed_columns(beneath)), set(filled(upper)), set(filled(lower))
        needs_both = typed - above and typed - below and typed <= above | below
        if needs_both and _is_labels(upper, beneath) and _is_labels(lower, beneath):
            return Header(start, start + 2, [low or up for up, low in zip_longest(upper, lower)])
    return Header(at, at + 1, rows[at])


def _without_labels(rows: Sequence[Row], used: list[int]) -> Header:
    """No row is plainly a header: the first wide row is either data or an unusual header."""
    typed = typed_columns(rows[at] for at in used)
    usual = median_high(len(filled(rows[at])) for at in used)
    first = next(at for at in used if 2 * len(filled(rows[at])) > usual or _fits(rows[at], typed))
    row, beneath = rows[first], [rows[at] for at in used if at > first]
    has_date = any(kind(cell) == "date" for cell in row)
    if _labels_typed_column(row, beneath) and not has_date and not any(_is_decimal(cell) for cell in row):
        return Header(first, first + 1, row)
    return Header(first, first)


def _is_decimal(cell: str | None) -> bool:
    return kind(cell) == "number" and re.search(r"[.,]\d", cell or "") is not None


def _fits(row: Row, typed: dict[int, str]) -> bool:
    """Whether the row has values in most of the typed columns."""
    return 2 * sum(at < len(row) and is_value(row[at]) for at in typed) > len(typed)
