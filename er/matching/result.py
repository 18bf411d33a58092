"""The table that users get: one row per pair, and one per unpaired row of either side."""

import numpy as np
import polars as pl

from er.arrays import without
from er.matching.differences import differences_summary, left_difference, once_per_group
from er.matching.explain import unpaired_reasons
from er.tables.inputs import Input, Inputs
from er.tables.table import pair_column

RESULT_COLUMNS = (
    *("left_id", "right_id", "confidence", "decision", "ambiguous", "group", "reason"),
    *("fee", "currency", "difference"),
)


def result_table(inputs: Inputs, pairs: pl.DataFrame) -> pl.DataFrame:
    """Rows follow the left file, and unpaired right rows come last."""
    named = {"record": inputs.records, "note": inputs.notes}
    unpaired = [_unpaired(name, each, pairs) for name, each in named.items()]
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


def _unpaired(name: str, table: Input, pairs: pl.DataFrame) -> pl.DataFrame:
    paired = pairs[name].to_numpy()
    rows = without(np.arange(table.side.rows), paired)
    return pl.DataFrame({name: rows, "reason": unpaired_reasons(table, rows, paired)}).select(
        name, "reason", confidence=0.0, decision=pl.lit("unmatched"), ambiguous=False
    )


def summary(result: pl.DataFrame) -> str:
    decision = result["decision"]
    alone = result.filter(decision == "unmatched")
    return (
        f"{(decision == 'match').sum():,} pairs matched, {(decision == 'review').sum():,} to review; "
        f"{alone['left_id'].count():,} left and {alone['right_id'].count():,} right rows unmatched. "
        f"{differences_summary(result)}"
    ).rstrip()
