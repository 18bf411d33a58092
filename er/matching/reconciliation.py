"""What a bookkeeper adds once the pairs are chosen: duplicates, reversals, and each difference with its cause."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from er.fields.comparison import PAIR, pairs_of
from er.matching.causes import Causes, usual_fees
from er.matching.classifier import Model, shipped_model
from er.matching.decision import Decisions
from er.matching.differences import Balance, Books
from er.matching.explain import with_difference, without_amount
from er.matching.related import Related
from er.matching.repeats import Repeats
from er.tables.inputs import Inputs

if TYPE_CHECKING:
    from er.matching.linker import Linker


@dataclass(frozen=True)
class Difference:
    """Amounts are exact, and signed as the left table signs them. All are None if a row has no amount."""

    left: Decimal | None = None
    right: Decimal | None = None
    amount: Decimal | None = None  # left less right; None too where the currencies differ
    explanation: str = ""  # such as "amounts differ by 2.50, the stated fee"; empty where they agree


def reconcile(linker: "Linker", decisions: Decisions, model: Model | None = None) -> Decisions:
    """Add `record_difference` and `note_difference`: that side's amount less the other's, as that side signs them."""
    fields = linker.fields
    if not fields.amounts or decisions.pairs.is_empty():
        return decisions
    related = {"record": Related(fields.records), "note": Related(fields.notes)}
    for side in PAIR:
        decisions = replace(
            decisions, pairs=Repeats(linker, decisions, model or shipped_model(), side, related).pairs()
        )
    books = Books(fields, fields.amounts, linker.parameters, related["record"], related["note"])
    pairs = _with_differences(linker, books, decisions.pairs)
    remarks = [
        pl.col(side).replace_strict(said, default=None, return_dtype=pl.String)
        for side in PAIR
        if (said := related[side].remarks())
    ]
    if len(remarks) > 1:
        remarks = [pl.coalesce(remarks)]
    return replace(
        decisions, pairs=pairs.with_columns(pl.concat_str("reason", *remarks, separator="; ", ignore_nulls=True))
    )


def difference_between(linker: "Linker", inputs: Inputs, records: Sequence[int], notes: Sequence[int]) -> Difference:
    """The difference that these rows would have as one pair or group, whether or not they were paired."""
    fields, records, notes = linker.fields, sorted(set(records)), sorted(set(notes))
    if not (fields.amounts and records and notes):
        return Difference()
    books = Books(fields, fields.amounts, linker.parameters, Related(fields.records), Related(fields.notes))
    lines = [(record, notes[0]) for record in records] + [(records[0], note) for note in notes[1:]]
    pairs = pl.DataFrame(lines, PAIR, orient="row").with_columns(sum=pl.lit(0 if len(lines) > 1 else None, pl.Int64))
    if not (found := _balances(books, pairs, with_equal=True)[1]):
        return Difference()
    ((_, balance),) = found
    left, right = balance.totals
    if inputs.records is not inputs.left:
        left, right = right * balance.notes_sign, left * balance.notes_sign
    explanation = Causes(books, [balance], linker.parameters.usual_fees or []).explain(balance)
    return Difference(left, right, None if balance.is_foreign else left - right, explanation)


def _with_differences(linker: "Linker", books: Books, pairs: pl.DataFrame) -> pl.DataFrame:
    repeated = pairs.get_column("is_repeat", default=pl.repeat(None, pairs.height, dtype=pl.String, eager=True))
    is_equal, found = _balances(books, pairs, repeated.is_not_null().to_numpy())
    differences = np.where(is_equal, 0.0, np.full((2, pairs.height), np.nan))
    for lines, balance in found:
        if side := repeated[lines[0]]:
            # The partner counts in the original's pair, so nothing stands against a duplicate.
            balance = replace(balance, notes=[]) if side == "record" else replace(balance, records=[])
        if (difference := balance.difference) is not None:
            differences[0, lines], differences[1, lines] = difference, -difference * balance.notes_sign
    differing = [(lines, balance) for lines, balance in found if balance.difference != 0 and not repeated[lines[0]]]
    balances, reasons = [balance for _, balance in differing], pairs["reason"].to_list()
    if linker.parameters.usual_fees is None:
        linker.parameters = replace(linker.parameters, usual_fees=usual_fees(balances))
    if differing:
        causes = Causes(books, balances, linker.parameters.usual_fees or [])
        is_payout = pairs.get_column("is_payout", default=None)
        for lines, balance in differing:
            explanation = causes.explain(balance, bool(is_payout is not None and is_payout[lines[0]]))
            for line in lines:
                reasons[line] = with_difference(reasons[line], explanation)
    # Adding zero drops the sign of -0.0.
    columns = {
        f"{side}_difference": pl.Series(own + 0, nan_to_null=True) for side, own in zip(PAIR, differences, strict=True)
    }
    pairs = pairs.drop("is_repeat", "is_payout", strict=False).with_columns(
        **columns, reason=pl.Series(reasons, dtype=pl.String)
    )
    has_none = pl.col("record_difference").is_null()
    return pairs.with_columns(reason=pl.when(has_none).then(without_amount(pl.col("reason"))).otherwise("reason"))


def _balances(
    books: Books, pairs: pl.DataFrame, is_repeat: np.ndarray | bool = False, with_equal: bool = False
) -> tuple[np.ndarray, list[tuple[list[int], Balance]]]:
    """Which pairs plainly agree; and the lines and balance of each other pair and group that has amounts."""
    rows, is_alone = pairs_of(pairs), pairs["sum"].is_null().to_numpy()
    is_one_of_several = np.bincount(rows.note, ~(is_repeat | np.zeros(rows.size, bool)))[rows.note] > 1
    record, note = books.counted(rows, books.matched(rows), is_one_of_several)
    is_equal = is_alone & books.are_equal(rows, record, note) & ~(is_repeat | np.full(rows.size, with_equal))
    lines = np.flatnonzero(is_alone & ~is_equal & (record >= 0) & (note >= 0))
    alone = zip(lines.tolist(), record[lines].tolist(), note[lines].tolist(), strict=True)
    found = [([line], books.of_pair(mine, theirs)) for line, mine, theirs in alone]
    if not is_alone.all():
        grouped = pairs.select(*PAIR, "sum").with_row_index().drop_nulls("sum").group_by("sum", maintain_order=True)
        for _, members, records, notes in grouped.agg("index", pl.col(PAIR).unique().sort()).iter_rows():
            if balance := books.of_group(records, notes):
                found.append((members, balance))
    return is_equal, found
