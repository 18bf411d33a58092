"""What a bookkeeper adds once the pairs are chosen: duplicates, reversals, and each difference with its cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from er.fields.comparison import PAIR, pairs_of
from er.matching.causes import Causes, usual_fees
from er.matching.classifier import Model, shipped_model
from er.matching.decision import Decisions
from er.matching.differences import Balance, Books, Members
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
        if (said := related[side].remarks(pairs[side].to_numpy()))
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
    if not (found := _balances(books, pairs, np.zeros(pairs.height, bool), with_equal=True)[1]):
        return Difference()
    ((_, balance),) = found
    left, right = balance.totals
    if inputs.records is not inputs.left:
        left, right = right * balance.notes_sign, left * balance.notes_sign
    explanation = Causes(books, [balance], linker.parameters.usual_fees or []).explain(balance)
    return Difference(left, right, None if balance.is_foreign else left - right, explanation)


def _with_differences(linker: "Linker", books: Books, pairs: pl.DataFrame) -> pl.DataFrame:
    # The side on which a pair's row repeats another, and whether a pair was grouped less fees.
    repeated, payouts = (_marked(pairs, name) for name in ("is_repeat", "is_payout"))
    is_repeat = np.zeros(pairs.height, bool)
    is_repeat[list(repeated)] = True
    is_equal, found = _balances(books, pairs, is_repeat)
    differences = np.where(is_equal, 0.0, np.full((2, pairs.height), np.nan))
    for lines, balance in found:
        if side := repeated.get(lines[0]):
            # The partner counts in the original's pair, so nothing stands against a duplicate.
            balance = replace(balance, notes=[]) if side == "record" else replace(balance, records=[])
        if balance.difference is not None:
            difference = float(balance.difference)
            for line in lines:
                differences[0, line], differences[1, line] = difference, -difference * balance.notes_sign
    differing = [(lines, balance) for lines, balance in found if balance.difference != 0 and lines[0] not in repeated]
    balances, reasons = [balance for _, balance in differing], pairs["reason"].clone()
    if linker.parameters.usual_fees is None:
        linker.parameters = replace(linker.parameters, usual_fees=usual_fees(balances))
    if differing:
        causes, explained = Causes(books, balances, linker.parameters.usual_fees or []), {}
        for lines, balance in differing:
            explained.update(dict.fromkeys(lines, causes.explain(balance, bool(payouts.get(lines[0])))))
        places = sorted(explained)
        reasons.scatter(
            places, list(map(with_difference, reasons[places].to_list(), map(explained.__getitem__, places)))
        )
    # Adding zero drops the sign of -0.0.
    columns = {
        f"{side}_difference": pl.Series(own + 0, nan_to_null=True) for side, own in zip(PAIR, differences, strict=True)
    }
    pairs = pairs.drop("is_repeat", "is_payout", strict=False).with_columns(**columns, reason=reasons)
    has_none = pl.col("record_difference").is_null()
    return pairs.with_columns(reason=pl.when(has_none).then(without_amount(pl.col("reason"))).otherwise("reason"))


def _marked(pairs: pl.DataFrame, name: str) -> dict[int, Any]:
    """By line, the values of a column that few pairs have."""
    if name not in pairs:
        return {}
    return dict(zip(pairs[name].is_not_null().arg_true().to_list(), pairs[name].drop_nulls().to_list(), strict=True))


def _balances(
    books: Books, pairs: pl.DataFrame, is_repeat: np.ndarray, with_equal: bool = False
) -> tuple[np.ndarray, list[tuple[list[int], Balance]]]:
    """Which lines plainly agree; and the lines and balance of each other pair and group that has amounts."""
    rows, is_alone = pairs_of(pairs), pairs["sum"].is_null().to_numpy()
    is_one_of_several = np.bincount(rows.note, ~is_repeat)[rows.note] > 1
    record, note = books.counted(rows, books.matched(rows), is_one_of_several)
    is_equal = is_alone & books.are_equal(rows, record, note) & ~(is_repeat | with_equal)
    alone, grouped = np.flatnonzero(is_alone & ~is_equal & (record >= 0) & (note >= 0)), np.flatnonzero(~is_alone)
    # Each group is numbered by the place of its first line among the grouped ones.
    _, first, group = np.unique(pairs["sum"].drop_nulls().to_numpy(), return_index=True, return_inverse=True)
    group = first[group]
    records, notes = (Members.of(group, own) for own in rows.take(grouped))
    is_open = np.full(len(grouped), True)
    if len(grouped) and not with_equal:
        is_open = ~books.add_up(records, notes, len(grouped))
    is_equal[grouped] = ~is_open[group]
    if not len(wanted := np.append(alone, grouped[is_open[group]])):
        return is_equal, []
    for book, own in zip(books.both, rows.take(wanted), strict=True):
        book.read_figures(own)
    found = list(zip(alone[:, None].tolist(), books.of_pairs(record[alone], note[alone]), strict=True))
    lines = defaultdict(list)
    for number, line in zip(group.tolist(), grouped.tolist(), strict=True):
        lines[number].append(line)
    balances = books.of_groups(records.among(is_open), notes.among(is_open)) if len(grouped) else {}
    return is_equal, found + [(lines[number], balance) for number, balance in balances.items()]
