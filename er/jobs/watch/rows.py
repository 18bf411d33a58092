"""One side's rows in memory, parsed once. A row keeps its slot until everything is read afresh."""

from dataclasses import asdict, replace
from functools import cached_property

import numpy as np
import polars as pl

from er.arrays import without
from er.fields.registry import FIELDS
from er.fields.side import Side, appended
from er.jobs.watch.neighbours import KeyIndex
from er.jobs.watch.store import Store
from er.settings import Settings
from er.tables.columns import Column, Kind, Schema
from er.tables.inputs import Input, read_input, read_side
from er.tables.table import Table

# A column's date order, decimal mark and signs show only in many rows, so new rows are read beside some known ones.
CONTEXT_ROWS = 200
NO_SLOTS = np.empty(0, np.int64)


def spread(among: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of `among`, evenly spaced."""
    return among[np.linspace(0, len(among) - 1, min(count, len(among))).astype(np.int64)]


class Rows:
    """`frame` holds the ids, then the cells. `side` holds the readings, and is None before they are made."""

    def __init__(self, label: str, frame: pl.DataFrame, settings: Settings) -> None:
        self.label, self.frame, self.settings = label, frame, settings
        self.alive = np.ones(frame.height, bool)
        self.schema = Schema(())
        self.side: Side | None = None
        self._index: KeyIndex | None = None

    @classmethod
    def load(cls, store: Store, label: str, settings: Settings, with_readings: bool) -> "Rows":
        steps = store.steps(label) or [{"cells": pl.DataFrame(schema={"id": pl.String})}]
        rows = cls(label, pl.concat([step["cells"] for step in steps], rechunk=True), settings)
        for step in steps[1:]:
            rows.alive[step["gone"].to_series().to_numpy()] = False
        if with_readings and "title" in steps[0]:
            first, *later = (
                Side.from_frames(step, [kind.name for kind in FIELDS]) for step in steps if "title" in step
            )
            rows.side = first.extended(later)
            described = store.fact(f"{label}_schema")["columns"]
            rows.schema = Schema(tuple(Column(**each) for each in described))
        return rows

    @property
    def ids(self) -> pl.Series:
        return self.frame.to_series().alias("id")

    @property
    def living(self) -> np.ndarray:
        return np.flatnonzero(self.alive)

    @property
    def readings(self) -> Side:
        assert self.side is not None
        return self.side

    @property
    def index(self) -> KeyIndex:
        self._index = self._index or KeyIndex(self.readings)
        return self._index

    @cached_property
    def vocabulary(self) -> int:
        """How many different words the rows had when this was first asked."""
        return self.side["words"]["word"].n_unique() if self.side else 0

    def prepare(self) -> None:
        """Do now what would slow down the next change."""
        if self.side:
            self._index, self.side, self.frame = self.index, self.side.rechunked(), self.frame.rechunk()

    def slots(self, ids: list[str] | pl.Series) -> np.ndarray:
        if not len(ids):
            return NO_SLOTS
        return np.flatnonzero(self.ids.is_in(pl.Series(ids, dtype=pl.String).implode()).to_numpy() & self.alive)

    def extend(self, new: pl.DataFrame, gone: np.ndarray) -> dict[str, pl.DataFrame]:
        """Parse and add the `new` rows. Returns the step to store."""
        step = {"cells": new, "gone": pl.DataFrame({"slot": gone})}
        if new.height:
            has_conventions = bool(self.schema.of(Kind.amount, Kind.date))
            context = self.frame[spread(np.arange(self.frame.height), CONTEXT_ROWS * has_conventions)]
            read = read_side(pl.concat([new, context]), self.schema, self.settings.date_order, self.settings.aliases)
            read = read.take(np.arange(new.height)) if context.height else read
            self.index.add(read)
            self.side = self.readings.extended([read])
            self.frame = appended(self.frame, new)
            self.alive = np.append(self.alive, np.ones(new.height, bool))
            step |= read.to_frames()
        self.alive[gone] = False
        return step

    def afresh(self, new: pl.DataFrame, gone: np.ndarray) -> tuple["Rows", Input | None]:
        """The living and the `new` rows, typed and parsed as `er match` would. An empty side has no Input."""
        kept = self.frame[without(self.living, gone)].rename({self.frame.columns[0]: new.columns[0]})
        frame = pl.concat([new.clear(), kept, new], how="diagonal").select(new.columns)
        if frame.is_empty():
            return Rows(self.label, frame, self.settings), None
        read = read_input(frame.rechunk(), self.label, self.settings)
        rows = Rows(self.label, read.table.frame, self.settings)
        rows.schema, rows.side = read.schema, read.side.take(np.argsort(read.place))
        return rows, read

    def save(self, store: Store) -> None:
        store.append(self.label, {"cells": self.frame} | (self.side.to_frames() if self.side else {}), afresh=True)
        store.remember(**{f"{self.label}_schema": asdict(self.schema)})

    def as_input(self, slots: np.ndarray, readings: Side | None = None) -> Input:
        """These rows for the pipeline, which numbers them as `slots` lists them and parses nothing again."""
        table, parsed = Table(f"the {self.label} rows", self.frame[slots]), (readings or self.readings).take(slots)
        ids, parsed = table.frame.to_series(), replace(parsed, whole_vocabulary=self.vocabulary)
        read = Input(self.label, table, ids.alias("id"), ids.name, self.schema, self.settings.date_order, parsed)
        return replace(read, aliases=self.settings.aliases, no_partner=self.settings.no_partner)
