"""The numbers that `er group` gave to each table's groups, kept so that the next run gives the same ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection
from zlib import crc32

import polars as pl

from er.fields.text import unspaced
from er.tables.cells import blank_missing
from er.tables.columns import Kind
from er.tables.inputs import Input
from er.workspace.folder import sqlite_transaction

GROUPS_FILE, FORMAT = "groups.sqlite", 1
SKETCH = 64  # how many cells stand for a table, so that the rows of unrelated tables need not be read
_TABLES = (
    "tables (number INTEGER PRIMARY KEY, sketch TEXT NOT NULL, size INTEGER NOT NULL, last_group INTEGER NOT NULL)",
    "rows (of_table INTEGER NOT NULL, id INTEGER, cells TEXT NOT NULL, now INTEGER NOT NULL, earlier INTEGER)",
)
# A row is stored as checksums: of its id, and of each filled cell. It has its group's number, and the one before that.
_STORED = {"id": pl.Int64, "cells": pl.String, "now": pl.Int64, "earlier": pl.Int64}


def lasting_numbers(workspace: Path, table: Input, clusters: pl.Series) -> pl.Series:
    """A number for each row's cluster. `clusters` count from 1, and are the numbers of a table not seen before."""
    rows = _checksums(table).with_columns(cluster=clusters)
    cells = set(_each_cell(rows["cells"]).drop_nulls().unique())
    with sqlite_transaction(workspace / GROUPS_FILE, "the group ids", FORMAT, write=True) as (database, version):
        for definition in _TABLES if version == 0 else ():
            database.execute(f"CREATE TABLE {definition}")
        database.execute("CREATE INDEX IF NOT EXISTS by_table ON rows (of_table)")
        unknown = None, 0, pl.DataFrame(schema=_STORED), pl.repeat(None, rows.height, dtype=pl.UInt32, eager=True)
        number, last, stored, place = max(
            _like(database, rows, cells), key=lambda each: each[3].count(), default=unknown
        )
        rows = rows.with_columns(stored[name].gather(place) for name in ("now", "earlier"))
        numbers = _inherited(rows)
        for cluster in sorted(set(clusters) - set(numbers)):
            numbers[cluster] = last = last + 1
        given = clusters.replace_strict(numbers, return_dtype=pl.Int64)
        earlier = pl.when(pl.col("now") != given).then("now").otherwise("earlier")
        # Rows that are absent today may come back.
        absent = stored.filter(~pl.int_range(pl.len()).is_in(place.drop_nulls().cast(pl.Int64).implode()))
        kept = pl.concat([rows.select("id", "cells", now=given, earlier=earlier), absent])
        sketch = " ".join(sorted(cells)[:SKETCH])
        saved = database.execute("REPLACE INTO tables VALUES (?, ?, ?, ?)", (number, sketch, rows.height, last))
        database.execute("DELETE FROM rows WHERE of_table = ?", (number,))
        database.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?, ?)", ((saved.lastrowid, *row) for row in kept.rows())
        )
    return given


def _checksums(table: Input) -> pl.DataFrame:
    """They owe nothing to a parser, a header or the order of the columns. Row counters and balances are left out."""
    unsteady = [column.name for column in table.schema.of(Kind.ignore) if column.role != "constant"]
    texts = blank_missing(table.cells.drop(unsteady, strict=False)).select(unspaced(pl.all()))
    cells = (" ".join(sorted(f"{crc32(cell.encode()):08x}" for cell in row if cell)) for row in texts.iter_rows())
    ids = [crc32(each.encode()) if table.id_column else None for each in table.ids]
    return pl.DataFrame({"id": ids, "cells": list(cells)}, {"id": pl.Int64, "cells": pl.String})


def _each_cell(cells: pl.Series) -> pl.Series:
    return cells.filter(cells != "").str.split(" ").explode()


def _like(
    database: Connection, rows: pl.DataFrame, cells: set[str]
) -> Iterator[tuple[int, int, pl.DataFrame, pl.Series]]:
    """The stored tables that share half their rows with these, or half of these: their rows, and where these stand."""
    for number, sketch, size, last in database.execute("SELECT * FROM tables ORDER BY number").fetchall():
        if 4 * len(cells.intersection(sketch.split())) >= len(sketch.split()):
            found = database.execute(
                "SELECT id, cells, now, earlier FROM rows WHERE of_table = ? ORDER BY rowid", (number,)
            )
            stored = pl.DataFrame(found.fetchall(), _STORED, orient="row")
            place = _recognised(rows, stored)
            if 2 * place.count() >= min(size, rows.height):
                yield number, last, stored, place


def _recognised(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.Series:
    """Each row's place among the stored ones: one with the same cells, or else with its id and most of its cells."""
    new, old = rows.select("id", "cells").with_row_index("row"), stored.select("id", "cells").with_row_index("place")
    mine, theirs = (pl.col(name).str.split(" ") for name in ("cells", "cells_right"))
    is_edited = 2 * mine.list.set_intersection(theirs).list.len() > pl.min_horizontal(
        mine.list.len(), theirs.list.len()
    )
    found = []
    for keys, fits in ((["id", "cells"], pl.lit(True)), (["cells"], pl.lit(True)), (["id"], is_edited)):
        turn = pl.int_range(pl.len()).over(keys)
        met = new.with_columns(turn=turn).join(old.with_columns(turn=turn), on=[*keys, "turn"])
        found.append(met.filter(fits).select("row", "place"))
        new = new.join(found[-1], on="row", how="anti", maintain_order="left")
        old = old.join(found[-1], on="place", how="anti", maintain_order="left")
    return rows.with_row_index("row").join(pl.concat(found), on="row", how="left", maintain_order="left")["place"]


def _inherited(rows: pl.DataFrame) -> dict[int, int]:
    """A number goes to the cluster with most of its rows, and a cluster takes the lowest that it is offered.

    A cluster that is left without takes back the number that it had before a merge, if that is free.
    """
    numbers: dict[int, int] = {}
    for name in ("now", "earlier"):
        heirs: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for number, cluster in rows.drop_nulls(name).select(name, "cluster").sort("cluster").iter_rows():
            heirs[number][cluster] += 1
        for number in sorted(set(heirs) - set(numbers.values())):
            if free := [cluster for cluster, _ in heirs[number].most_common() if cluster not in numbers]:
                numbers[free[0]] = number
    return numbers
