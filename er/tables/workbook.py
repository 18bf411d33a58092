"""The reconciliation workbook that a bookkeeper hands on."""

from pathlib import Path

import polars as pl

from er.tables.totals import totals
from er.tables.write import replacing
from er.tables.xlsx import write_sheets

RESULT_SHEETS = ("Matched", "To review", "Unmatched left", "Unmatched right")
TOTALS_SHEET = "Totals"


def write_reconciliation(path: Path, result: pl.DataFrame, left_money: pl.DataFrame, right_money: pl.DataFrame) -> None:
    """Write the `er match` result by decision, with totals. See `totals` for the money frames."""
    decision = pl.col("decision")
    unmatched = result.filter(decision == "unmatched")
    parts = (
        result.filter(decision == "match"),
        result.filter(decision == "review"),
        _one_side(unmatched, "left", without="right"),
        _one_side(unmatched, "right", without="left"),
    )
    sheets = {**dict(zip(RESULT_SHEETS, parts, strict=True)), TOTALS_SHEET: totals(result, left_money, right_money)}
    with replacing(path) as draft, draft.open("wb") as file:
        write_sheets(sheets, file)


def _one_side(unmatched: pl.DataFrame, side: str, without: str) -> pl.DataFrame:
    return unmatched.filter(pl.col(f"{side}_id").is_not_null()).drop(pl.selectors.starts_with(f"{without}_"))
