"""One table as the fields have read it, and what a kind of field is made of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from er.arrays import expand_runs, numbered, run_heads, runs_of
from er.fields.amount.cells import Money
from er.fields.comparison import Comparer
from er.fields.scan import Mentions

# Any long text has something that might be a date or an amount. Below this share of rows, that is all it is.
RARELY = 0.1
# Appending leaves a frame in pieces, which slow down every look-up once they are many.
MOST_PIECES = 16


@dataclass(frozen=True)
class TypedCells:
    """A table's cells by what they hold, for each kind of field to take its readings from."""

    columns: Mapping[str, dict[str, pl.Series]]  # by kind of column, then by name
    memos: frozenset[str]  # the columns of names that hold short notes
    money: list[Money]  # the main amount first
    dates: dict[str, pl.DataFrame]
    written_on: pl.Series | None  # each row's main date
    date_order: str | None
    texts: dict[str, Mentions]
    readings: dict[str, pl.DataFrame]  # of the earlier fields that are `needed_by_others`


@dataclass(frozen=True)
class Side:
    """One table's readings."""

    rows: int
    # By the name of each kind of field. A frame has `row`, by which it is sorted, and the `source` column.
    readings: Mapping[str, pl.DataFrame]
    stated: pl.DataFrame  # fee and currency, one row per table row
    title: pl.Series  # each row's main name or text, as written
    free_text: frozenset[str]
    # For a few rows that stand in for their table: how many different words that has.
    whole_vocabulary: int = 0

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.readings[name]

    def take(self, rows: np.ndarray) -> "Side":
        """The given rows, numbered from 0 in the order given."""
        readings = dict(self.readings)
        for name, items in self.readings.items():
            if not items.is_empty():
                owner, item = expand_runs(*runs_of(items["row"].to_numpy(), rows))
                readings[name] = items[item].replace_column(0, pl.Series("row", owner.astype(np.uint32)))
        return Side(len(rows), readings, self.stated[rows], self.title[rows], self.free_text)

    def extended(self, later: Sequence["Side"]) -> "Side":
        """With the rows of other sides after its own."""
        *firsts, rows = np.cumsum([self.rows, *(side.rows for side in later)]).tolist()

        def shifted(name: str) -> list[pl.DataFrame]:
            parts = ((side[name], first) for side, first in zip(later, firsts, strict=True))
            return [items.with_columns(pl.col("row") + first) for items, first in parts if items.height]

        return Side(
            rows,
            {name: appended(items, *shifted(name)) for name, items in self.readings.items()},
            appended(self.stated, *(side.stated for side in later)),
            appended(self.title, *(side.title for side in later)),
            self.free_text,
        )

    def rechunked(self) -> "Side":
        readings = {name: items.rechunk() for name, items in self.readings.items()}
        return replace(self, readings=readings, stated=self.stated.rechunk(), title=self.title.rechunk())

    def to_frames(self) -> dict[str, pl.DataFrame]:
        free_text = pl.DataFrame({"name": sorted(self.free_text)}, {"name": pl.String})
        return {**self.readings, "stated": self.stated, "title": self.title.to_frame(), "free_text": free_text}

    @classmethod
    def from_frames(cls, frames: Mapping[str, pl.DataFrame], names: Sequence[str]) -> "Side":
        title, free_text = frames["title"].to_series(), frozenset(frames["free_text"]["name"])
        return cls(len(title), {name: frames[name] for name in names}, frames["stated"], title, free_text)

    @cached_property
    def originals(self) -> np.ndarray:
        """For each row, the first one that reads just the same."""
        hashes = self.title.hash().to_numpy().copy()
        for items in self.readings.values():
            np.add.at(hashes, items["row"].to_numpy(), items.drop("row").hash_rows().to_numpy())
        _, first, original = np.unique(hashes, return_index=True, return_inverse=True)
        return first[original]

    def amount_columns(self) -> list[str]:
        """The sources of amounts, other than free text."""
        return self["amounts"].select(pl.col("source").unique()).filter(~is_from(self.free_text))["source"].to_list()

    def stated_share(self, name: str) -> float:
        """The share of rows that state a field. A doubtful reading counts for little, and a column in full."""
        if name not in self._stated_shares:
            self._stated_shares[name] = self._stated_share(name)
        return self._stated_shares[name]

    @cached_property
    def _stated_shares(self) -> dict[str, float]:
        return {}

    def _stated_share(self, name: str) -> float:
        items = self[name]
        if items.is_empty():
            return 0.0
        heads = run_heads(items["row"].to_numpy())
        sources, source = numbered(items["source"][heads])
        columns = (each.rpartition("/")[0] if "/" in each else each for each in sources)
        in_text = np.array([column in self.free_text for column in columns])[source]
        stated = np.where(in_text, np.maximum.reduceat(items["weight"].to_numpy(), heads) ** 2, 1)
        return max(2 * float(stated.sum()) / self.rows, RARELY * (not in_text.all()))


def is_from(columns: Iterable[str]) -> pl.Expr:
    """Whether a reading is from one of these columns."""
    source = pl.col("source")
    return pl.any_horizontal(False, *((source == name) | source.str.starts_with(f"{name}/") for name in columns))


def appended(first: Any, *later: Any) -> Any:
    """A frame or a series with others of its kind."""
    return pl.concat([first, *later], rechunk=first.n_chunks() + len(later) > MOST_PIECES)


def both_have(name: str) -> Callable[[Side, Side], bool]:
    return lambda records, notes: not (records[name].is_empty() or notes[name].is_empty())


def both_state(name: str) -> Callable[[Side, Side], bool]:
    return lambda records, notes: min(records.stated_share(name), notes.stated_share(name)) >= RARELY


@dataclass(frozen=True)
class FieldKind:
    """All that the pipeline knows of one kind of field. `er.fields.registry` lists them."""

    name: str
    read: Callable[[TypedCells], pl.DataFrame]
    comparer: Callable[[Side, Side], Comparer]
    # The kinds of `Comparison` that it makes, each with the names of its details. They become features.
    comparisons: Mapping[str, tuple[str, ...]]
    # Levels that the classifier sees by name, in whichever column they occur: the comparison's kind, and a mask.
    flags: Mapping[str, tuple[str, np.ndarray]] = field(default_factory=dict)
    is_comparable: Callable[[Side, Side], bool] | None = None  # by default, whenever both tables have readings
    # For a field with a kind of column of its own, called `name`: whether a sample of cells is of that kind.
    recognises: Callable[[Sequence[str]], bool] | None = None
    needed_by_others: bool = False
