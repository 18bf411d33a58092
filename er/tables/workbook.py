"""The reconciliation workbook, which `er match`, `er close`, the watcher and the review page all write."""

from pathlib import Path

import polars as pl

from er.tables.inputs import Inputs
from er.tables.totals import totals
from er.tables.write import RESULT_SHEETS, TOTALS_SHEET, replacing, write_table
from er.tables.xlsx import write_sheets


def write_result(path: Path, result: pl.DataFrame, inputs: Inputs, period: str | None = None) -> None:
    """Write a result in the format that `path` names: the workbook for `.xlsx`, else one table."""
    if path.suffix.lower() == ".xlsx":
        write_workbook(path, result, inputs, period)
    else:
        write_table(result, path)


def write_workbook(path: Path, result: pl.DataFrame, inputs: Inputs, period: str | None = None) -> None:
    """Write the `er match` result of these inputs. `period` is the name under which it is closed."""
    decision = pl.col("decision")
    unmatched = result.filter(decision == "unmatched")
    parts = (
        result.filter(decision == "match"),
        result.filter(decision == "review"),
        _one_side(unmatched, "left", without="right"),
        _one_side(unmatched, "right", without="left"),
    )
    sheets = {
        **dict(zip(RESULT_SHEETS, parts, strict=True)),
        TOTALS_SHEET: totals(result, inputs.left.money, inputs.right.money),
    }
    with replacing(path) as draft, draft.open("wb") as file:
        write_sheets(sheets, file)


def _one_side(unmatched: pl.DataFrame, side: str, without: str) -> pl.DataFrame:
    return unmatched.filter(pl.col(f"{side}_id").is_not_null()).drop(pl.selectors.starts_with(f"{without}_"))
