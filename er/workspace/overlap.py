"""Which rows of two tables a closed period holds already. They are recognised as in overlapping files of a folder."""

import os
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from er.fields.readings import likeliest
from er.tables.columns import Kind
from er.tables.formats.log import Log
from er.tables.identity import COPIED_SHARE, LINKS, File, Row, describe, identify
from er.tables.inputs import Input
from er.tables.ledger import row_dates
from er.tables.survey import in_thousandths
from er.tables.values import either_way
from er.workspace.periods import SIDES, Closed, Traits
from er.workspace.rows import Content

MOST_WORDS = 500
# A file of notes without dates that starts with this many of a closed one's is that file, grown.
TELLING_NOTES = 5


def row_days(table: Input, until: int | None = None) -> pl.Series:
    """Each row's likeliest date in days since 1970, in the file's order. `until` gives dates without a year theirs."""
    plain = row_dates(table, None if until is None else date(1970, 1, 1) + timedelta(until)).cast(pl.Int32)
    dates = likeliest(table.side["dates"], 1).filter("has_year")
    days = pl.repeat(None, table.side.rows, dtype=pl.Int32, eager=True).scatter(dates["row"], dates["day"])
    return plain.fill_null(days)[np.argsort(table.place)]


@dataclass
class Given:
    """One table as the user gave it."""

    table: Input
    is_bank: bool
    _described: dict[bool, tuple[File, pl.DataFrame]] = field(default_factory=dict)

    @cached_property
    def rows(self) -> pl.DataFrame:
        values = Content(self.table).values
        return pl.DataFrame([self.table.ids, values.days, values.amounts])

    @cached_property
    def days(self) -> pl.Series:
        return row_days(self.table)

    @cached_property
    def traits(self) -> Traits:
        table, days = self.table, self.days.drop_nulls().to_list()
        name, column = table.table.name, table.balances.account_column
        words = table.side["words"].filter(pl.col("word").str.contains("^[a-z]{4,}$"))["word"].value_counts()
        return Traits(
            path=os.path.realpath(name) if Path(name).suffix or os.path.lexists(name) else None,
            kinds=[(each.name, each.kind, each.role) for each in table.schema.columns if each.name != table.id_column],
            # A log's ids are line numbers, which say nothing of a row.
            has_ids=table.id_column is not None and not isinstance(table.table, Log),
            date_order=table.date_order,
            is_bank=self.is_bank,
            is_in_capitals=2 * table.side.title.str.contains(r"\p{Lu}{4}").sum() > len(table.ids),
            size=len(table.ids),
            days=either_way(self.rows["day"].drop_nulls().unique()).unique().sort().to_list(),
            span=(min(days), max(days)) if days else None,
            accounts=table.table.frame[column].drop_nulls().unique().sort().to_list() if column else [],
            closing=[(each.account, each.currency, str(each.closing)) for each in table.balances.each],
            words=words.sort("count", "word", descending=True)["word"].head(MOST_WORDS).to_list(),
        )

    def described(self, with_ids: bool) -> tuple[File, pl.DataFrame]:
        if with_ids not in self._described:
            ids = self.table.ids if with_ids else None
            self._described[with_ids] = describe("now", self.table.cells, ids, 1, date_order=self.table.date_order)
        return self._described[with_ids]


def known_rows(given: dict[str, Given], periods: list[Closed]) -> dict[str, dict[int, str]]:
    """For each side, the keys of the rows that these periods hold, by their places in the file."""
    known: dict[str, dict[int, str]] = {side: {} for side in SIDES}
    for period in reversed(periods):
        found = {side: _held(given[side], period, side, known[side]) for side in SIDES}
        keys = {side: {*found[side].values(), *known[side].values()} for side in SIDES}
        is_copied = {
            side: (period.rows(side)["key"].is_in(list(keys[side])).sum() if keys[side] else 0)
            >= COPIED_SHARE * period.traits(side).size
            for side in SIDES
        }
        for side, other in (SIDES, SIDES[::-1]):
            own, then = given[side], period.traits(side)
            # "Rent 1150" may be written every month, so a note without a date needs more to be taken for the same.
            has_grown = TELLING_NOTES <= len(found[side]) < own.traits.size
            is_same_file = is_copied[side] and (has_grown or (then.path is not None and then.path == own.traits.path))
            if found[side] and not (own.table.schema.of(Kind.date) or is_copied[other] or is_same_file):
                dated = set(own.table.place[own.table.side["dates"]["row"].to_numpy()].tolist())
                found[side] = {place: key for place, key in found[side].items() if place in dated}
            known[side] |= found[side]
    return known


def balances_disagree(given: Given, periods: list[Closed], known: dict[int, str]) -> bool:
    """Whether the rows that read the same all have other balances, as on another account with the same payments."""
    side, keys = given.table.label, list(known.values())

    def balances(cells: pl.DataFrame, traits: Traits) -> set[int]:
        columns = (cells[name] for name, _, role in traits.kinds if role == "balance")
        return {figure for column in columns for figure in in_thousandths(column).abs().drop_nulls()}

    ours = balances(given.table.cells[list(known)], given.traits) if known else set()
    held = (
        (each.cells(side).filter(each.rows(side)["key"].is_in(keys)), each.traits(side)) for each in periods if ours
    )
    theirs = {figure for each in held for figure in balances(*each)}
    return bool(theirs) and ours.isdisjoint(theirs)


def _held(given: Given, period: Closed, side: str, known: dict[int, str]) -> dict[int, str]:
    now, then = given.traits, period.traits(side)
    if len(known) == now.size or (now.days and then.days and set(now.days).isdisjoint(then.days)):
        return {}
    taken = set(known.values())
    if period.cells(side).equals(given.table.cells):
        found = dict(enumerate(period.rows(side)["key"]))
    else:
        with_ids = now.has_ids and then.has_ids
        found = _identified(given, period, side, with_ids)
        if with_ids and not found:
            # Each download may number its rows in its own way. One equal row alone does not show that.
            found = _identified(given, period, side, with_ids=False)
            found = found if len(found) > 1 or (now.closing and then.closing) else {}
    return {place: key for place, key in found.items() if place not in known and key not in taken}


def _identified(given: Given, period: Closed, side: str, with_ids: bool) -> dict[int, str]:
    held, (file, rows) = period.rows(side), given.described(with_ids)
    spelling = {name.casefold(): name for name in given.table.cells.columns}
    cells = period.cells(side)
    if len({name.casefold() for name in cells.columns}) == cells.width:
        cells = cells.rename(lambda name: spelling.get(name.casefold(), name))
    other, others = describe("then", cells, held["id"] if with_ids else None, 0, [file], period.traits(side).date_order)
    others = others.with_columns(id=held["key"])

    def linked(own: pl.DataFrame, theirs: pl.DataFrame) -> list[Row]:
        shares = (pl.col(name).is_in(theirs[name].drop_nulls().implode()) for name in (*LINKS, "reference"))
        return list(map(Row._make, own.filter(pl.any_horizontal(shares)).iter_rows()))

    near = linked(others, rows)
    return identify(file, linked(rows, others), {"then": {row.id for row in near}}, lambda _: (other, near))
