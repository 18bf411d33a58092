"""What a bookkeeper adds once the pairs are chosen: each difference, and what explains it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from er.fields.comparison import PAIR, pairs_of
from er.matching.decision import Decisions
from er.matching.differences import Balance, Books, figure
from er.tables.inputs import Inputs

if TYPE_CHECKING:
    from er.matching.linker import Linker


@dataclass(frozen=True)
class Difference:
    """Amounts are exact, and signed as the left table signs them. All are None if a row has no amount."""

    left: Decimal | None = None
    right: Decimal | None = None
    amount: Decimal | None = None  # left less right; None too where the currencies differ
    explanation: str = ""  # such as "amounts differ by 2.50: the stated fee"; empty where they agree


def reconcile(linker: "Linker", decisions: Decisions) -> Decisions:
    """Add `record_difference` and `note_difference`: that side's amount less the other's, as that side signs them."""
    pairs = decisions.pairs
    differences = np.full((2, pairs.height), np.nan)
    if books := _books(linker):
        is_equal, balances = _balances(books, pairs)
        differences[:, is_equal] = 0
        for lines, balance in balances:
            if (difference := balance.difference) is not None:
                differences[0, lines], differences[1, lines] = difference, -difference * balance.notes_sign
    # Adding zero drops the sign of -0.0.
    columns = (
        pl.Series(f"{side}_difference", own + 0, nan_to_null=True) for side, own in zip(PAIR, differences, strict=True)
    )
    return replace(decisions, pairs=pairs.with_columns(columns))


def difference_between(linker: "Linker", inputs: Inputs, records: Sequence[int], notes: Sequence[int]) -> Difference:
    """The difference that these rows would have as one pair or group, whether or not they were paired."""
    books, records, notes = _books(linker), sorted(set(records)), sorted(set(notes))
    if not (books and records and notes):
        return Difference()
    lines = [(record, notes[0]) for record in records] + [(records[0], note) for note in notes[1:]]
    pairs = pl.DataFrame(lines, PAIR, orient="row").with_columns(sum=pl.lit(0 if len(lines) > 1 else None, pl.Int64))
    balance = next((each for _, each in _balances(books, pairs, with_equal=True)[1]), None)
    if balance is None:
        return Difference()
    mine, theirs = balance.totals
    left, right = (
        (mine, theirs) if inputs.records is inputs.left else (theirs * balance.notes_sign, mine * balance.notes_sign)
    )
    if balance.is_foreign:
        return Difference(left, right, None, "other currency")
    return Difference(left, right, left - right, f"amounts differ by {figure(abs(left - right))}" * (left != right))


def _books(linker: "Linker") -> Books | None:
    amounts = linker.fields.amounts
    return Books(linker.fields, amounts, linker.parameters) if amounts else None


def _balances(
    books: Books, pairs: pl.DataFrame, with_equal: bool = False
) -> tuple[np.ndarray, Iterator[tuple[list[int], Balance]]]:
    """Which pairs plainly agree; and the lines and balance of each other pair and group that has amounts."""
    rows, is_alone = pairs_of(pairs), pairs["sum"].is_null().to_numpy()
    record, note = books.counted(rows, books.matched(rows), pairs["note"].is_duplicated().to_numpy())
    is_equal = is_alone & books.are_equal(rows, record, note)

    def each() -> Iterator[tuple[list[int], Balance]]:
        for line in np.flatnonzero(is_alone & (~is_equal | with_equal) & (record >= 0) & (note >= 0)).tolist():
            yield [line], books.of_pair(int(record[line]), int(note[line]))
        grouped = pairs.select(*PAIR, "sum").with_row_index().drop_nulls("sum").group_by("sum", maintain_order=True)
        for _, lines, records, notes in grouped.agg("index", pl.col(PAIR).unique().sort()).iter_rows():
            if balance := books.of_group(records, notes):
                yield lines, balance

    return is_equal, each()
