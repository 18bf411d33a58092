"""`er.evaluate`: how good a result is, given the true pairs."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from er.errors import UserError
from er.learning import metrics
from er.learning.metrics import PAIR
from er.tables.frames import like
from er.tables.ids import find_column
from er.tables.read import Source, read_table
from er.tables.table import Table

_DECISIONS = ("match", "review", "unmatched")


@dataclass(frozen=True)
class Evaluation:
    """A result and its truth, read and checked."""

    rows: pl.DataFrame
    """Every row of the result, unpaired ones too."""
    proposed: pl.DataFrame
    truth: pl.DataFrame

    def figures(self) -> pl.DataFrame:
        figures = metrics.figures(self.proposed, self.truth)
        return pl.DataFrame({"metric": list(figures), "value": [round(float(value), 6) for value in figures.values()]})

    def errors(self) -> pl.DataFrame:
        """The errors, with both input rows even where the result never put them side by side."""
        errors = metrics.errors(self.proposed, self.truth)
        for key in PAIR:
            cells = [name for name in self.rows.columns if name.startswith(key.removesuffix("id"))]
            inputs = self.rows.select(cells).drop_nulls(key).unique(key, keep="first")
            errors = errors.update(inputs, on=key)
        return errors


def evaluate(result: Source, truth: Source, *, errors: bool = False) -> Any:
    """A `metric, value` frame; or with `errors=True`, the wrong accepted pairs and the missed ones.

    `result` is what `er.match` gave, or any table of `left_id` and `right_id`. `truth` lists the true pairs in the
    same two columns, and may name each one's `kind`.
    """
    evaluation = read_evaluation(result, truth)
    return like(evaluation.errors() if errors else evaluation.figures(), result)


def read_evaluation(result: Source, truth: Source) -> Evaluation:
    rows = _result_rows(read_table(result, name=_name(result, "the result")))
    proposed = rows.drop_nulls(PAIR).unique(PAIR, keep="last", maintain_order=True)
    return Evaluation(rows, proposed, _true_pairs(read_table(truth, name=_name(truth, "the truth"))))


def _name(source: Source, otherwise: str) -> str | None:
    return None if isinstance(source, str) or hasattr(source, "__fspath__") else otherwise


def _with_known_names(table: Table, *optional: str) -> pl.DataFrame:
    present = {name.lower() for name in table.frame.columns}
    wanted = [*PAIR, *(name for name in optional if name in present)]
    frame = table.frame.rename({find_column(table, name): name for name in wanted})
    return frame.with_columns(pl.col(wanted).str.strip_chars().replace("", None))


def _true_pairs(table: Table) -> pl.DataFrame:
    frame = _with_known_names(table, "kind", "verdict")
    if "verdict" in frame.columns:
        frame = frame.filter(pl.col("verdict").str.to_lowercase() == "match")
    pairs = frame.select(*PAIR, pl.col("^kind$")).drop_nulls(PAIR).unique(PAIR, keep="last", maintain_order=True)
    if pairs.is_empty():
        raise UserError(f"{table.name} lists no true pair. Each row needs both a left_id and a right_id.")
    return pairs


def _result_rows(table: Table) -> pl.DataFrame:
    """Without a confidence every pair is certain, and without a decision every pair is accepted."""
    frame = _with_known_names(table, "confidence", "decision")
    defaults = {"confidence": pl.lit("1"), "decision": pl.lit("match")}
    frame = frame.with_columns(**{name: value for name, value in defaults.items() if name not in frame.columns})
    confidence = frame["confidence"].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    decision = frame["decision"].str.to_lowercase()
    is_pair = frame["left_id"].is_not_null() & frame["right_id"].is_not_null()
    for name, is_valid, expected in (
        ("confidence", confidence.is_between(0, 1), "a number from 0 to 1"),
        ("decision", decision.is_in(_DECISIONS), f"one of {', '.join(_DECISIONS)}"),
    ):
        if not (bad := (is_pair & ~is_valid.fill_null(False)).arg_true()).is_empty():
            raise UserError(
                f'{table.name}, row {bad[0] + 1}: the {name} "{frame[name][bad[0]] or ""}" should be {expected}.'
            )
    return frame.with_columns(confidence=confidence, decision=decision)
