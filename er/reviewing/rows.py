"""Rows as the page shows them. They are numbered as in the pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from er.errors import UserError
from er.fields.comparison import OTHER, Role
from er.reviewing.highlight import Marks, Piece, pieces, shown_cells
from er.reviewing.session import Snapshot
from er.tables.inputs import Input, Inputs
from er.tables.ledger import file_name


class Partner(NamedTuple):
    number: int
    id: str
    how: str  # "confirmed", "match" or "review"


@dataclass(frozen=True)
class ShownRow:
    role: Role
    number: int
    side: str
    table: str
    id: str
    title: str  # its main name or text
    cells: dict[str, list[Piece]]
    age: str | None  # if an earlier period left it open, since when
    cleared: str | None  # why it needs no partner
    is_closed: bool
    partners: list[Partner]
    verdicts: list[int]  # the numbers of those that hold for it; an answer says by them what the person has seen

    def marked(self, marks: Marks) -> "ShownRow":
        """For a row that has no marks yet."""
        return replace(self, cells={name: pieces(name, plain.text, marks) for name, [plain] in self.cells.items()})


def table_of(inputs: Inputs, role: Role) -> Input:
    return inputs.records if role == "record" else inputs.notes


def row_numbers(table: Input, ids: list[str]) -> list[int]:
    """The page names rows by their ids, as their numbers change when a close or a reopening changes what is carried."""
    known = table.ids.gather(table.place)
    if unknown := [each for each, found in zip(ids, pl.Series(ids).is_in(known.implode()), strict=True) if not found]:
        raise UserError(f"{file_name(table)} has no row {unknown[0]}.")
    return pl.Series(ids).replace_strict(known, np.arange(len(known))).to_list()


def show_rows(snapshot: Snapshot, role: Role, numbers: Iterable[int]) -> dict[int, ShownRow]:
    """By number, in the order given."""
    inputs, numbers = snapshot.run.inputs, list(dict.fromkeys(numbers))
    table, other = table_of(inputs, role), table_of(inputs, OTHER[role])
    ids, is_shown = table.ids.gather(table.place[numbers]), pl.col(role).is_in(numbers)
    cleared = dict(snapshot.unpaired.filter(is_shown, decision="cleared").select(role, "reason").rows())
    closed = set(snapshot.labels.closed.filter(is_shown)[role])
    rows = {
        number: ShownRow(
            role=role,
            number=number,
            side=table.label,
            table=file_name(table),
            id=row_id,
            title=table.side.title[number],
            cells={name: [Piece(cell, "")] for name, cell in shown_cells(table, number).items()},
            age=age,
            cleared=cleared.get(number),
            is_closed=number in closed,
            partners=[],
            verdicts=[],
        )
        for number, row_id, age in zip(numbers, ids, inputs.period.ages(table.label, ids), strict=True)
    }
    how = pl.when(pl.col("confidence") == 1).then(pl.lit("confirmed")).otherwise("decision")
    for number, partner, said in snapshot.decided.pairs.filter(is_shown).select(role, OTHER[role], how).rows():
        rows[number].partners.append(Partner(partner, other.ids[int(other.place[partner])], said))
    for number, verdict in snapshot.verdicts.filter(is_shown).select(role, "number").rows():
        rows[number].verdicts.append(verdict)
    return rows
