"""What accepting the ticked rows would do: the group that they make, its sums, and the matches in its way."""

from typing import NamedTuple

import polars as pl

from er.fields.comparison import OTHER, Role
from er.matching import Difference, difference_between
from er.reviewing.session import Snapshot


class Group(NamedTuple):
    sizes: dict[str, int]  # by side
    difference: Difference


class Choice(NamedTuple):
    """For ticked rows that are matched with others."""

    taken: pl.DataFrame  # those pairs, with their ids
    moved: Group  # if they are rejected
    split: Group  # if they stay


def ticked_group(snapshot: Snapshot, role: Role, row: int, ticked: list[int]) -> Group:
    return _group(snapshot, {role: _own_side(snapshot, role, row, ticked), OTHER[role]: set(ticked)})


def choice(snapshot: Snapshot, role: Role, row: int, ticked: list[int]) -> Choice | None:
    other, own = OTHER[role], _own_side(snapshot, role, row, ticked)
    pairs = snapshot.decided.pairs
    # A mere suggestion gives way unasked, unless it was made beside the one for this row.
    is_beside = pl.col(other).is_in(pairs.filter(**{role: row})[other].implode())
    matches = pairs.filter((pl.col("decision") == "match") | is_beside)
    taken = matches.filter(pl.col(other).is_in(ticked), ~pl.col(role).is_in(own))
    if taken.is_empty() or other == snapshot.run.linker.cardinality.shared:
        return None
    rows = {role: own, other: set(ticked)}
    moved = _group(snapshot, rows)
    # The rows that they are matched with may have further partners, and so on.
    reached = taken
    while reached.height:
        rows = {side: numbers | set(reached[side]) for side, numbers in rows.items()}
        reached = matches.filter(
            pl.col(role).is_in(rows[role]) != pl.col(other).is_in(rows[other]), pl.col(role) != row
        )
    return Choice(snapshot.run.inputs.with_ids(taken), moved, _group(snapshot, rows))


def _own_side(snapshot: Snapshot, role: Role, row: int, ticked: list[int]) -> set[int]:
    """The row, and those of its group that share the ticked rows with it."""
    pairs = snapshot.decided.pairs
    in_group = pl.col("sum").is_in(pairs.filter(**{role: row})["sum"].implode())
    return {row, *pairs.filter(in_group, pl.col(OTHER[role]).is_in(ticked))[role]}


def _group(snapshot: Snapshot, rows: dict[Role, set[int]]) -> Group:
    run = snapshot.run
    records, notes = (sorted(rows[side]) for side in OTHER)
    sizes = {run.inputs.records.label: len(records), run.inputs.notes.label: len(notes)}
    return Group(sizes, difference_between(run.linker, run.inputs, records, notes))
