"""The table that users get: one row per pair, and one per unpaired row of either side."""

import numpy as np
import polars as pl

from er.arrays import without
from er.matching.differences import differences_summary, left_difference, once_per_group
from er.matching.explain import unpaired_reasons
from er.matching.labels import Labels
from er.tables.inputs import Inputs
from er.tables.phrases import first_phrases
from er.tables.table import pair_column

RESULT_COLUMNS = (
    *("left_id", "right_id", "confidence", "decision", "ambiguous", "group", "reason"),
    *("fee", "currency", "difference"),
)


def result_table(inputs: Inputs, pairs: pl.DataFrame, labels: Labels | None = None) -> pl.DataFrame:
    """Rows follow the left file, and unpaired right rows come last. `labels` say more of the unpaired rows."""
    named = {"record": inputs.records, "note": inputs.notes}
    unpaired = [unpaired_rows(inputs, name, pairs, labels or Labels()) for name in named]
    rows = pl.concat(
        [pairs.with_columns(left_difference(pairs, inputs.records.label)), *unpaired], how="diagonal_relaxed"
    )
    stated = {name: each.side.stated.select(pl.all().gather(rows[name])) for name, each in named.items()}
    rows = rows.with_columns(
        *(pl.Series(each.label, each.place).gather(rows[name]) for name, each in named.items()),
        *(stated["note"][column].fill_null(stated["record"][column]) for column in ("fee", "currency")),
    ).sort("left", "right", nulls_last=True)
    rows = rows.with_columns(each.ids.gather(rows[each.label]).alias(f"{each.label}_id") for each in named.values())
    # Groups are numbered by their lowest ids, so that the numbers do not depend on the order of the rows.
    first_ids = pl.struct(pl.col("left_id").min().over("sum"), pl.col("right_id").min().over("sum"))
    group = pl.when(pl.col("sum").is_not_null()).then(first_ids).rank("dense")
    result = rows.with_columns(once_per_group("sum"), group=pl.format("G{}", group)).select(RESULT_COLUMNS)
    for each in (inputs.left, inputs.right):
        cells = each.cells.select(pl.all().gather(rows[each.label]))
        result = result.hstack([column.alias(pair_column(each.label, column.name)) for column in cells])
    return result


def unpaired_rows(inputs: Inputs, name: str, pairs: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """The "record" or "note" rows that are in none of the pairs, each with its `decision` and `reason`.

    A `no_partner` phrase clears only these, so it never hides a row that has a partner or may have one.
    """
    table, paired = inputs.records if name == "record" else inputs.notes, pairs[name].to_numpy()
    rows = without(np.arange(table.side.rows), paired)
    found = pl.DataFrame({name: rows, "reason": unpaired_reasons(table, rows, paired)}).cast({name: pl.Int64})

    def said(lines: pl.DataFrame, column: str = "reason") -> pl.Expr:
        if lines.is_empty():
            return pl.lit(None, pl.String)
        own = lines.drop_nulls(name).group_by(name).agg(pl.col(column).unique(maintain_order=True).str.join("; "))
        return pl.col(name).replace_strict(own[name], own[column], default=None, return_dtype=pl.String)

    cleared = said(labels.cleared)
    if table.no_partner:
        phrases = first_phrases(table.table.frame[table.place[rows]], table.schema, table.no_partner)
        cleared = cleared.fill_null(pl.format('needs no partner, as it says "{}"', pl.lit(phrases)))
    age = inputs.period.ages(table.label, table.ids.gather(table.place[rows]))
    reason = pl.concat_str(
        cleared.fill_null(pl.col("reason")), said(labels.comments), pl.lit(age), separator="; ", ignore_nulls=True
    )
    decision = pl.when(cleared.is_null()).then(pl.lit("unmatched")).otherwise(pl.lit("cleared"))
    return found.with_columns(
        reason=said(labels.closed).fill_null(reason),
        decision=said(labels.closed, "decision").fill_null(decision),
        confidence=0.0,
        ambiguous=False,
    )


def summary(result: pl.DataFrame) -> str:
    decision = result["decision"]
    alone, cleared = result.filter(decision == "unmatched"), (decision == "cleared").sum()
    return (
        f"{(decision == 'match').sum():,} pairs matched, {(decision == 'review').sum():,} to review; "
        f"{alone['left_id'].count():,} left and {alone['right_id'].count():,} right rows unmatched"
        f"{f'; {cleared:,} cleared' * bool(cleared)}. {differences_summary(result)}"
    ).rstrip()
