"""Close a period: fix its result in the workspace, all or nothing."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from er.errors import UserError
from er.matching import left_difference
from er.messages import Alert, some
from er.tables.period import CLOSED_IN, FIXED
from er.tables.reconciliation import reconcile_balances
from er.tables.workbook import write_result
from er.workspace.books import new_name
from er.workspace.carry import given_tables, open_keys
from er.workspace.folder import current_user
from er.workspace.periods import SIDES, Periods
from er.workspace.run import MatchRun
from er.workspace.verdict_table import IDS

LONGEST_NAME = 60


def check_name(name: str) -> None:
    if not name.strip() or name != name.strip() or ":" in name or len(name) > LONGEST_NAME or not name.isprintable():
        raise UserError(
            f'"{name}" cannot name a period. Use a name such as 2025-01, with no colon and at most {LONGEST_NAME} '
            "characters."
        )


def close_period(
    run: MatchRun,
    name: str,
    workspace: Path,
    output: Path | None = None,
    who: str | None = None,
    comment: str | None = None,
) -> tuple[pl.DataFrame, list[str]]:
    """The closed result, and sentences for the user. If `output` cannot be written, the period stays open.

    The run's inputs come from `in_workspace`. Pairs in review are not fixed: their rows are carried on as open.
    """
    inputs, period, store, who = run.inputs, run.inputs.period, Periods(workspace), who or current_user()
    check_name(name)
    _refuse(run, name)
    is_new = pl.col("period").is_null()
    result = run.result().join(
        period.fixed[[*IDS, "period"]], on=IDS, how="left", nulls_equal=True, maintain_order="left"
    )
    result = result.with_columns(reason=pl.when(is_new).then(pl.col("reason") + CLOSED_IN + name).otherwise("reason"))
    lines, result = _lines(run, result.filter(is_new)), result.drop("period")
    given = given_tables(inputs.as_given or inputs)
    frames: dict[str, pl.DataFrame] = {}
    for side, table in given.items():
        known = period.keys.filter(side=side)
        lines = lines.with_columns(_keys(f"{side}_id", known, name))
        rows = table.rows.with_columns(key=_keys("id", known, name))
        frames |= {f"{side} cells": table.table.cells, f"{side} rows": rows}
    traits = {side: table.traits for side, table in given.items()}
    books = period.books or new_name(next(each for each in traits.values() if each.is_bank), list(store.closed()[0]))
    reconciliation = reconcile_balances(result, inputs)
    closings = reconciliation.closings(name)
    with store.closing(books, name, period.revision, traits, closings, frames | {"lines": lines}, who, comment) as time:
        closed = replace(period, books=books, name=name, closed_by=who, closed_at=time)
        if output:
            write_result(output, result, replace(inputs, period=closed))
    faults = [Alert(reconciliation.verdict)] if reconciliation.has_faults else []
    return result, [*_said(lines, result, name, books), *faults]


def _keys(column: str, known: pl.DataFrame, name: str) -> pl.Expr:
    """A row keeps the key that an earlier period gave it."""
    ids = pl.col(column)
    return ids.replace_strict(known["id"], known["key"], default=f"{name}:" + ids, return_dtype=pl.String)


def _refuse(run: MatchRun, name: str) -> None:
    period = run.inputs.period
    if period.doubt:
        raise UserError(f"{name} was not closed. {period.doubt}")
    if period.name:
        raise UserError(
            f"These rows are closed already, in {period.name}. To write its workbook again, use er match. "
            f"To change it, first run: er close --reopen {period.name}"
        )
    if name in period.earlier:
        raise UserError(
            f"The books {period.books} have a closed period {name} already. Give this one another name, or first run: "
            f"er close --reopen {name}"
        )


def _lines(run: MatchRun, result: pl.DataFrame) -> pl.DataFrame:
    """With each difference on every line of its group, and also as it is with the tables the other way round."""
    pairs, records = run.inputs.with_ids(run.decided.pairs), run.inputs.records.label
    differences = pairs[IDS].with_columns(
        difference=left_difference(pairs, records),
        right_difference=left_difference(pairs, "right" if records == "left" else "left"),
    )
    lines = result.select(name for name in FIXED if name not in ("period", "difference"))
    return lines.join(differences, on=IDS, how="left", maintain_order="left")


def _said(lines: pl.DataFrame, result: pl.DataFrame, name: str, books: str) -> list[str]:
    count = sum(len(open_keys(lines, side)) for side in SIDES)
    said = [f"Closed {name} of the books {books}. Open rows to carry into later matches: {count:,}."]
    if (review := result.filter(decision="review")).height:
        pairs = some(review.select(pl.format("{} with {}", *IDS)).to_series())
        said.append(Alert(f"Pairs in review were not fixed, and their rows are carried on as open: {pairs}."))
    return said
