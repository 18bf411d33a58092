"""The workspace's verdicts in a job. The workspace recognises their rows, once; from then on they go by id."""

from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from er.errors import UserError
from er.jobs.batch.job import SIDES
from er.jobs.batch.sql import ID, IDS, SEGMENT, Engine, Queries
from er.jobs.batch.stage import Stage
from er.jobs.batch.units import VERDICTS, Unit
from er.messages import Tell
from er.tables.columns import Schema
from er.tables.frames import as_text
from er.tables.schema import infer_schema
from er.tables.table import Table, unique_names
from er.workspace.folder import VERDICTS_FILE

if TYPE_CHECKING:
    from er.tables.inputs import Input
    from er.workspace.verdicts import Verdicts

# Each `verdict` is one of VERDICTS. Only a doubted pair has a `reason` and `was_confirmed`.
JUDGED = pl.Schema({**dict.fromkeys((*IDS, "verdict", "reason"), pl.String), "was_confirmed": pl.Boolean})
ROWS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Judged:
    exclusive: tuple[str, ...]  # the sides whose rows have one partner at most
    pairs: pl.DataFrame = field(default_factory=JUDGED.to_frame)
    cleared: pl.DataFrame = field(default_factory=lambda: JUDGED.to_frame().select(IDS))  # rows that need no partner

    @property
    def confirmed(self) -> pl.DataFrame:
        return self.pairs.filter(verdict="confirmed")

    def are_free(self, side: str, ids: pl.Series) -> pl.Series:
        """Which rows may still look for a partner."""
        is_taken = ids.is_in(self.confirmed[f"{side}_id"].implode()) & (side in self.exclusive)
        return ~is_taken & self._are_uncleared(side, ids)

    def _are_uncleared(self, side: str, ids: pl.Series) -> pl.Series:
        return ~ids.is_in(self.cleared[f"{side}_id"].implode())

    def _without_cleared(self, pairs: str) -> str:
        if self.cleared.is_empty():
            return pairs
        return f"(FROM {pairs} ANTI JOIN cleared USING (left_id) ANTI JOIN cleared again USING (right_id))"

    def added_to(self, unit: Unit) -> Unit:
        """A unit that is to be searched, with the verdicts on its rows."""
        for side in SIDES if self.cleared.height else ():
            unit = replace(unit, **{side: (own := getattr(unit, side)).filter(self._are_uncleared(side, own[ID]))})
        if self.pairs.is_empty():
            return unit
        left, right = (pl.col(f"{side}_id").is_in(getattr(unit, side)[ID].implode()) for side in SIDES)
        if self.confirmed.filter(left != right).height:
            # A search cannot be told of a partner that it does not see, so here confirmed rows stay out of it.
            rows = {side: getattr(unit, side) for side in SIDES}
            unit = replace(unit, **{side: each.filter(self.are_free(side, each[ID])) for side, each in rows.items()})
            left, right = (pl.col(f"{side}_id").is_in(getattr(unit, side)[ID].implode()) for side in SIDES)
        inside = self.pairs.filter(left & right)
        return replace(unit, verdicts=inside) if inside.height else unit

    def allowed(self, candidates: str) -> str:
        """SQL for the candidates that a scorer may choose from."""
        candidates = self._without_cleared(candidates)
        if self.pairs.is_empty():
            return f"FROM {candidates}"
        free = (f"{side}_id NOT IN (SELECT {side}_id FROM confirmed)" for side in self.exclusive)
        rejected = "(FROM verdicts WHERE verdict = 'rejected') USING (left_id, right_id)"
        return f"FROM {candidates} ANTI JOIN {rejected} WHERE {' AND '.join(free) or 'true'}"

    def enforced(self, scored: str) -> str:
        """SQL for the scored pairs, as people decided them. Where a verdict is in doubt, a person looks again."""
        scored = self._without_cleared(scored)
        if self.pairs.is_empty():
            return f"FROM {scored}"
        free = "".join(f" AND {side}_id NOT IN (SELECT {side}_id FROM decided)" for side in self.exclusive)
        return f"""
            WITH decided AS (
                SELECT left_id, right_id, s.segment, confidence, if(verdict IS NULL, decision, 'review') AS decision,
                    difference
                FROM {scored} s LEFT JOIN verdicts USING (left_id, right_id)
                WHERE verdict IS NULL OR verdict = 'doubted'
                UNION ALL SELECT left_id, right_id, confirmed.segment, 1, 'match', difference
                FROM confirmed LEFT JOIN {scored} USING (left_id, right_id)
            )
            FROM decided UNION ALL SELECT left_id, right_id, segment, 0, 'review', NULL
            FROM verdicts ANTI JOIN decided USING (left_id, right_id) WHERE was_confirmed{free}"""


def find_verdicts(workspace: Path, engine: Engine, queries: Queries, stage: Stage, tell: Tell, warn: Tell) -> Judged:
    """The verdicts on the job's rows. They also become the stage's tables `verdicts`, `confirmed` and `cleared`."""
    job = queries.job
    shared = {"many-to-one": "right", "one-to-many": "left"}.get(job.settings.cardinality)
    # The rules give every candidate, however many a row has.
    judged = Judged(tuple(side for side in SIDES if side != shared and job.scorer != "rules"))
    if not (workspace / VERDICTS_FILE).exists():
        return judged
    # The matching code is slow to import.
    from er.tables.inputs import Inputs
    from er.workspace.verdicts import Verdicts

    verdicts, tables = Verdicts(workspace), []
    for side in SIDES:
        engine.provide(f"{side}_all", *queries.all_rows(side))
        if not (parts := _judged_parts(verdicts, side, queries, stage)):
            return judged
        tables.append(_input(side, queries, pl.concat(parts)))
    inputs = Inputs(tables[0], tables[1])
    labels = verdicts.labels(inputs)
    named = (inputs.with_ids(getattr(labels, kind)).with_columns(verdict=pl.lit(kind)) for kind in VERDICTS)
    pairs = pl.concat([JUDGED.to_frame(), *named], how="diagonal_relaxed").select(JUDGED.names())
    pairs = pairs.unique(IDS, keep="first", maintain_order=True).sort(IDS)
    judged = replace(judged, pairs=pairs, cleared=inputs.with_ids(labels.cleared).select(IDS))
    stage.load("judged", [judged.pairs])
    stage.load("cleared", [judged.cleared])
    stage.fetch(f"""
        CREATE TABLE verdicts AS SELECT judged.*, COALESCE(l."{SEGMENT}", r."{SEGMENT}", '') AS segment
        FROM judged JOIN left_all l ON left_id = l."{ID}" JOIN right_all r ON right_id = r."{ID}";
        CREATE VIEW confirmed AS FROM verdicts WHERE verdict = 'confirmed'""")
    if labels.confirmed.height or labels.rejected.height:
        tell(f"Obeyed {labels.confirmed.height:,} confirmed and {labels.rejected.height:,} rejected pairs.")
    for notice in labels.notices:
        warn(notice)
    return judged


def _judged_parts(verdicts: "Verdicts", side: str, queries: Queries, stage: Stage) -> list[pl.DataFrame]:
    """A table may not fit in memory. Of a large one, keep the parts where a judged row or its id stands."""
    parts = stage.frames(f"FROM {side}_all", ROWS_AT_ONCE)
    first = list(islice(parts, 2))
    if len(first) < 2:
        return first
    ids = pl.concat(verdicts.history().select(IDS).get_columns()).implode()
    return [
        part
        for part in chain(first, parts)
        if part[ID].is_in(ids).any() or verdicts.speak_of(_input(side, queries, part))
    ]


def _input(side: str, queries: Queries, rows: pl.DataFrame) -> "Input":
    """The table as `er match` reads it."""
    from er.tables.inputs import Input

    job, relation = queries.job, queries.relations[side]
    table = Table(relation.name, as_text(rows.drop(ID, SEGMENT)))
    id_column = dict(zip(relation.columns, unique_names(relation.columns), strict=True)).get(relation.id_column or "")
    try:
        schema = infer_schema(table, getattr(job.settings, f"{side}_columns"), id_column)
    except UserError:
        schema = Schema(())  # the rules can join tables in which a model would find nothing to read
    return Input(side, table, rows[ID].alias("id"), id_column, schema, job.settings.date_order)
