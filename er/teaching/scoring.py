"""What `er match` says of given pairs: their rows are matched as two tables, and each pair is looked up."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import polars as pl

from er.errors import unknown_column
from er.fields.comparison import PAIR, pairs_of
from er.matching import decision
from er.settings import Settings
from er.tables.frames import as_text
from er.tables.inputs import Input, Inputs, read_inputs
from er.tables.table import pair_column
from er.workspace.models import Version
from er.workspace.run import MatchRun, has_row_of, match_with
from er.workspace.verdict_table import IDS

ANSWER = pl.Schema({"confidence": pl.Float64, "decision": pl.String, "reason": pl.String})
_ROW = "row of the pairs"
_OF_FILES = ("id", "columns", "sheet", "encoding", "books")


def describe(inputs: Inputs, settings: Settings) -> dict[str, Any]:
    """The `tables` and `settings` with which `decide_pairs` matches as `er match` does on tables like these."""
    kept = {name: value for name, value in asdict(settings).items() if name.rpartition("_")[2] not in _OF_FILES}
    tables = {
        table.label: {
            "id": table.id_column,
            "columns": pair_columns(table),
            # A running balance may be known only by the order of the rows, which pairs do not keep.
            "kinds": {each.name: "balance" for each in table.schema.columns if each.role == "balance"}
            | dict(getattr(settings, f"{table.label}_columns")),
        }
        for table in (inputs.left, inputs.right)
    }
    return {"tables": tables, "settings": kept | {"aliases": dict(inputs.left.aliases)}}


def pair_columns(table: Input) -> dict[str, str]:
    """Each column's name in a table of pairs."""
    return {name: pair_column(table.label, name) for name in table.cells.columns}


def decide_pairs(
    pairs: pl.DataFrame, version: Version, tables: Mapping[str, Any], settings: Mapping[str, Any]
) -> pl.DataFrame:
    """The ANSWER for each line of `pairs`. A line with one side empty only adds its row to the tables."""
    if pairs.is_empty():
        return ANSWER.to_frame()
    pairs, frames, asked, options = as_text(pairs), [], [], dict(settings)
    for label in ("left", "right"):
        table, id_column = tables[label], tables[label].get("id") or _ROW
        ids, cells = _rows(pairs, label, table["columns"])
        asked.append(ids)
        frames.append(cells.insert_column(0, ids.alias(id_column)).filter(ids.is_not_null() & ids.is_first_distinct()))
        options |= {f"{label}_id": id_column, f"{label}_columns": table["kinds"]}
    chosen = Settings(**options)
    inputs = read_inputs(frames[0], frames[1], chosen)
    run = match_with(inputs, chosen, version.model(inputs), version.adaptation.sides(inputs))
    lines, result = pl.DataFrame(asked), run.result().select(*IDS, *ANSWER).unique(IDS, keep="first")
    others = _not_in_result(run, lines.unique().join(result, on=IDS, how="anti", nulls_equal=True))
    answers = pl.concat([result, others], how="vertical_relaxed")
    return lines.join(answers, on=IDS, how="left", nulls_equal=True, maintain_order="left")[ANSWER.names()].cast(ANSWER)


def score_pairs(
    pairs: pl.DataFrame, version: Version, tables: Mapping[str, Any], settings: Mapping[str, Any]
) -> pl.Series:
    """The confidences alone. The models that release 0.1.0 logged call this."""
    return decide_pairs(pairs, version, tables, settings)["confidence"]


def _rows(pairs: pl.DataFrame, label: str, columns: Mapping[str, str]) -> tuple[pl.Series, pl.DataFrame]:
    """Each line's id and cells on one side. The id is null where that side is empty."""
    if lacking := [name for name in columns.values() if name not in pairs.columns]:
        raise unknown_column("The table of pairs", lacking[0], pairs.columns)
    name = f"{label}_id"
    given = pl.col(name).str.strip_chars().replace("", None) if name in pairs.columns else pl.lit(None, pl.String)
    side = pairs.with_columns(given.alias(name)).select(name, *columns.values())
    number = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.struct(pl.all())).rank("dense")
    numbered = side.select(name, number=number.cast(pl.String))
    rows = numbered.drop_nulls("number").unique()
    # Ids may be missing, or start again in each month's rows.
    is_usable = not rows[name].has_nulls() and rows[name].is_unique().all()
    cells = side.select(pl.col(shown).alias(own) for own, shown in columns.items())
    return numbered[name if is_usable else "number"].alias(name), cells


def _not_in_result(run: MatchRun, lines: pl.DataFrame) -> pl.DataFrame:
    """Pairs that the match did not choose, and rows that were given alone but have a partner."""
    lines = run.inputs.with_rows(lines)
    pairs = pairs_of(lines.drop_nulls(PAIR).sort("note", "record"))
    evidence = run.linker.explain(pairs).select(*PAIR, "reason")
    evidence = evidence.with_columns(
        is_barred=pl.Series(~run.linker.limit(pairs), dtype=pl.Boolean) if run.linker.limit else False
    )
    for known in (evidence, run.decided.scored.select(*PAIR, "confidence")):
        lines = lines.join(known.cast(dict.fromkeys(PAIR, pl.Int64)), on=PAIR, how="left")
    why = (
        pl.when(pl.all_horizontal(pl.col(IDS).is_null()))
        .then(pl.lit("the line is empty"))
        .when("is_barred")
        .then(pl.lit("not paired, as a rule forbids it"))
        .when(has_row_of(run.decided.pairs))
        .then(pl.lit("paired with another row"))
        .otherwise(pl.lit("does not fit well enough"))
    )
    return lines.select(
        *IDS,
        decision.reported(pl.col("confidence").fill_null(0)),
        decision=pl.lit("unmatched"),
        reason=pl.concat_str(why, "reason", separator="; ", ignore_nulls=True),
    )
