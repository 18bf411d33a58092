"""How a job reads its rows. This is decided once, from a sample, so that every unit reads them alike."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from er.fields.date.cells import read_dates
from er.fields.date.spelling import spell_out
from er.jobs.batch.job import SIDES, Job
from er.jobs.batch.sql import ID, OWN, Relation
from er.jobs.batch.units import Unit
from er.tables.columns import Kind, Schema
from er.tables.frames import as_text
from er.tables.inputs import Input, Inputs
from er.tables.schema import infer_schema
from er.tables.table import Table, unique_names

HASH = "^[0-9a-fA-F]{32,128}$"
# As rare as the whole hash. Whole, a SHA-512 would be longer than any code that `er.fields.code` reads.
HASH_DIGITS = 20


@dataclass(frozen=True)
class SideReader:
    """Turns one side's rows into an input of the pipeline."""

    label: str
    name: str
    id_column: str | None
    hashed: tuple[str, ...]
    schema: Schema
    date_order: str | None
    aliases: Mapping[str, str]

    def input(self, rows: pl.DataFrame) -> Input:
        table = Table(self.name, _cells(rows, self.hashed))
        return Input(
            self.label, table, rows[ID].alias("id"), self.id_column, self.schema, self.date_order, aliases=self.aliases
        )


@dataclass(frozen=True)
class Readers:
    left: SideReader
    right: SideReader
    records: str  # the side that is more like a feed

    @property
    def notes(self) -> str:
        return "left" if self.records == "right" else "right"

    def inputs(self, unit: Unit) -> Inputs:
        return Inputs(self.left.input(unit.left), self.right.input(unit.right), self.records)


def learn_readers(job: Job, relations: dict[str, Relation], sample: Unit, is_whole: bool) -> Readers:
    """`is_whole` says that the job is one unit, which needs no help with the order of its dates."""
    left, right = (_learn(job, side, relations[side], getattr(sample, side), is_whole) for side in SIDES)
    return Readers(left, right, Inputs(left.input(sample.left), right.input(sample.right)).records.label)


def users_columns(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column for column in rows if not column.name.startswith(OWN)])


def _cells(rows: pl.DataFrame, hashed: tuple[str, ...]) -> pl.DataFrame:
    cells = as_text(users_columns(rows))
    return cells.with_columns(cells[name].str.head(HASH_DIGITS) for name in hashed)


def _learn(job: Job, side: str, relation: Relation, rows: pl.DataFrame, is_whole: bool) -> SideReader:
    tidy = dict(zip(relation.columns, unique_names(relation.columns), strict=True))
    id_column = tidy.get(relation.id_column or "")
    hashed = tuple(cells.name for cells in _cells(rows, ()) if cells.count() and cells.str.contains(HASH).all())
    kinds = {name: "code" for name in hashed if name != id_column}
    if job.segment and job.segment not in job.keys:
        kinds[tidy[relation.find(getattr(job.segment, side))]] = "ignore"
    for link in job.keys:
        # A customer number would otherwise pass for a row counter or an amount.
        if relation.columns[key := relation.find(getattr(link, side))].is_integer():
            kinds[tidy[key]] = "code"
    table = Table(relation.name, _cells(rows, hashed))
    schema = infer_schema(
        table, kinds | dict(getattr(job.settings, f"{side}_columns")), id_column, ignore_constants=is_whole
    )
    order = job.settings.date_order or (None if is_whole else _date_order(table.frame, schema))
    return SideReader(side, relation.name, id_column, hashed, schema, order, job.settings.aliases)


def _date_order(frame: pl.DataFrame, schema: Schema) -> str | None:
    """The order that the sample proves. A unit that covers the first days of a month could not tell it."""
    for column in schema.of(Kind.date):
        cells = spell_out(frame[column.name].unique(maintain_order=True))
        read = read_dates(cells)
        fitting = [order for order in ("dmy", "mdy") if read_dates(cells, order)["date"].equals(read["date"])]
        if len(fitting) == 1 and not read["other_date"].count():
            return fitting[0]
    return None
