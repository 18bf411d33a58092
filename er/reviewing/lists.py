"""The page's lists of rows, verdicts, differences and aliases. Long ones come a page at a time."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from er.fields.comparison import OTHER, Role
from er.matching import summary
from er.reviewing.rows import show_rows, table_of
from er.reviewing.session import Review, Snapshot
from er.tables.ledger import file_name
from er.workspace.adaptation import not_overruled
from er.workspace.verdict_table import VERDICTS

LISTED = 25
Which = Literal["unmatched", "carried", "cleared"]


class Page(NamedTuple):
    start: int
    size: int
    total: int

    @classmethod
    def at(cls, start: int, total: int, size: int = LISTED) -> "Page":
        """The last page, if the list has become too short for `start`."""
        return cls(max(0, min(start, total - 1)) // size * size, size, total)

    @property
    def end(self) -> int:
        return min(self.start + self.size, self.total)


def found_rows(snapshot: Snapshot, role: Role, query: str, which: Which = "unmatched") -> np.ndarray:
    """Without a query, the rows of that kind. With one, those come before the others."""
    table, carried = table_of(snapshot.run.inputs, role), snapshot.run.inputs.period.carried
    if which == "carried":
        is_wanted = table.ids.is_in(carried.filter(side=table.label)["id"].implode()).to_numpy()[table.place]
    else:
        wanted = snapshot.unpaired.filter(decision=which)[role].drop_nulls()
        is_wanted = np.isin(np.arange(len(table.ids)), wanted.to_numpy())
    return snapshot.finders[table.label].find(query, is_wanted)


def row_lists(snapshot: Snapshot, query: str, which: Which, starts: Mapping[str, int]) -> dict[str, Any]:
    tables = {}
    for role in OTHER:
        table, found = table_of(snapshot.run.inputs, role), found_rows(snapshot, role, query, which)
        page = Page.at(starts[table.label], len(found))
        rows = show_rows(snapshot, role, found[page.start : page.end].tolist()).values()
        tables[table.label] = {"name": file_name(table), "page": page, "rows": rows}
    return {"tables": dict(sorted(tables.items())), "which": "found" if query.strip() else which}


def verdict_list(snapshot: Snapshot, past: pl.DataFrame, query: str, which: str, start: int) -> dict[str, Any]:
    """The latest first: those that hold, of one kind or of all, or else those that are "gone"."""
    listed = past.filter((pl.col("state") == "holds") != (which == "gone")).reverse()
    if which in VERDICTS:
        listed = listed.filter(verdict=which)
    if query.strip():
        listed = listed.filter(
            pl.any_horizontal(pl.col(role).is_in(found_rows(snapshot, role, query)) for role in OTHER)
        )
    return _with_rows(snapshot, listed, start)


def difference_list(snapshot: Snapshot, start: int) -> dict[str, Any]:
    """The pairs and groups whose amounts differ, as the result of a snapshot that is not stale has them."""
    inputs, result = snapshot.run.inputs, snapshot.run.result()
    sizes = {f"{side}_rows": pl.col(f"{side}_id").n_unique().over("group") for side in ("left", "right")}
    listed = result.select("left_id", "right_id", "decision", "group", "reason", "difference", "currency", **sizes)
    listed = inputs.with_rows(listed.filter(pl.col("difference") != 0))
    return _with_rows(snapshot, listed, start) | {"summary": summary(result)}


def alias_list(review: Review) -> list[tuple[str, str, str]]:
    """Each phrase, its party, and whether it was "typed" on the page, stands in the "settings", or was "learned"."""
    typed, version = review.inputs.left.aliases, review.models.active(review.inputs)
    listed = [
        (phrase, party, "settings" if phrase in review.settings.aliases else "typed") for phrase, party in typed.items()
    ]
    learned = not_overruled(version.adaptation.aliases, typed) if version else {}
    return [*sorted(listed), *((phrase, party, "learned") for phrase, party in sorted(learned.items()))]


def _with_rows(snapshot: Snapshot, pairs: pl.DataFrame, start: int) -> dict[str, Any]:
    """A page of the pairs, each with its `rows`, the left one first."""
    page = Page.at(start, pairs.height)
    pairs = pairs[page.start : page.end]
    shown = {role: show_rows(snapshot, role, pairs[role].drop_nulls()) for role in OTHER}
    entries = []
    for pair in pairs.iter_rows(named=True):
        rows = [shown[role][pair[role]] for role in OTHER if pair[role] is not None]
        entries.append(pair | {"rows": sorted(rows, key=lambda row: row.side)})
    return {"entries": entries, "page": page}
