"""The workspace's verdicts and models, as they apply to the watched rows."""

from pathlib import Path

import polars as pl

from er.jobs.watch.changes import IDS
from er.matching.inputs import Input, Inputs
from er.matching.known import PAIR, Known
from er.matching.model import shipped_model
from er.workspace.content import Content
from er.workspace.database import transaction
from er.workspace.models import Models
from er.workspace.recognise import FORMS, STORED, recognise
from er.workspace.verdicts import Verdicts, as_known

RULING = dict.fromkeys((*IDS, "verdict"), pl.String)


def revision(workspace: Path) -> int:
    return Verdicts(workspace).revision()


def models(workspace: Path) -> list[str]:
    """The names of the models in use."""
    return [shipped_model().name, *Models(workspace).active_names()]


def find_rulings(workspace: Path, inputs: Inputs) -> pl.DataFrame:
    """The verdicts that bind these tables, by their ids."""
    return Verdicts(workspace).current(inputs).filter(pl.col("verdict") != "unsure").select(*RULING)


def were_judged(workspace: Path, rows: Input) -> bool:
    """Whether any verdict speaks of one of these rows. That spares a search of the whole tables for most batches."""
    with transaction(Verdicts(workspace).path) as database:
        stored = pl.DataFrame(
            database.execute(f"SELECT {', '.join(STORED)} FROM rows").fetchall(), STORED, orient="row"
        )
    # A row's twins may have come in earlier batches.
    alone = stored.with_columns(pl.lit(1, pl.Int64).alias(f"{form}_twins") for form in FORMS)
    return not recognise(alone, Content(rows)).is_empty()


def known_in(inputs: Inputs, rulings: pl.DataFrame) -> Known:
    return as_known(inputs.with_rows(rulings).drop_nulls(PAIR)) if rulings.height else Known()
