"""What each file or message of one side holds. A row lives while any source holds it, as the latest one wrote it."""

import json
from dataclasses import dataclass
from hashlib import blake2b

import polars as pl

from er.errors import UserError
from er.jobs.watch.identity import Holding, identify
from er.jobs.watch.store import Store
from er.settings import Settings
from er.tables.ids import row_ids
from er.tables.schema import infer_schema
from er.tables.stack import column_set, stack
from er.tables.table import Table

LOOSE = ""  # the source of rows that are handed over by id, not as a file
_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Arrival:
    """How one side changed. An edited row is both `gone` and among the `rows`."""

    gone: list[str]
    rows: pl.DataFrame

    @property
    def size(self) -> int:
        return len(self.gone) + self.rows.height


class Holdings:
    def __init__(self, store: Store, side: str, settings: Settings) -> None:
        self._db, self.side, self._settings = store.db, side, settings
        self.id_column: str = getattr(settings, f"{side}_id") or "id"
        self._was: dict[str, str | None] = {}  # the content that each touched id had before this update

    def stamps(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, stamp FROM sources WHERE side = ?", (self.side,)))

    def columns(self, without: str | None = None) -> list[str]:
        query = "SELECT columns FROM sources WHERE side = ? AND name IS NOT ? GROUP BY columns ORDER BY min(rowid)"
        layouts = self._db.execute(query, (self.side, without))
        return list(dict.fromkeys(name for (layout,) in layouts for name in json.loads(layout)))

    def put(self, source: str, table: Table, stamp: str = "") -> None:
        """Replace what `source` holds. A UserError leaves everything as it was."""
        rows, columns, has_ids = self._rows_of(source, table)
        if source == LOOSE:
            if not has_ids:
                raise UserError(f'{table.name} has no column "{self.id_column}". Give ids, or name the rows\' source.')
            before = self._select("id", [row.id for row in rows], source)
            columns = list(dict.fromkeys(self.columns() + columns))
        else:
            before = self._select("source", [source])
            alike = self._select("own_id", [row.own_id for row in rows])
            alike |= self._select("content", [row.content for row in rows])
            known = [held for _, held in sorted((before | alike).items())]
            rows = identify(rows, has_ids, known, lambda ids: self._taken(ids, source))
        unchanged = set(rows) & set(before.values())
        self._replace({at: held for at, held in before.items() if held not in unchanged}, rows, unchanged)
        self._db.execute(
            "INSERT INTO sources VALUES (?, ?, ?, ?) "
            "ON CONFLICT (side, name) DO UPDATE SET stamp = excluded.stamp, columns = excluded.columns",
            (self.side, source, stamp, json.dumps(columns)),
        )

    def drop_source(self, source: str) -> None:
        self._replace(self._select("source", [source]), [], set())
        self._db.execute("DELETE FROM sources WHERE side = ? AND name = ?", (self.side, source))

    def drop_rows(self, ids: list[str]) -> None:
        self._replace(self._select("id", ids), [], set())

    def arrival(self) -> Arrival:
        """The net change since this was last asked."""
        was, self._was = self._was, {}
        now = {held.id: held for held in self._select("id", list(was)).values()}
        gone = [name for name, content in was.items() if content and (name not in now or now[name].content != content)]
        new = [held for held in now.values() if held.content != was[held.id]]
        layout = pl.Struct(dict.fromkeys(self.columns(), pl.String))
        ids = pl.Series(self.id_column, [held.id for held in new], pl.String).to_frame()
        if not layout.fields:
            return Arrival(gone, ids)
        cells = pl.Series([held.cells for held in new], dtype=pl.String).str.json_decode(layout)
        return Arrival(gone, ids.hstack(cells.struct.unnest()))

    def _replace(self, old: dict[int, Holding], rows: list[Holding], unchanged: set[Holding]) -> None:
        new = [row for row in rows if row not in unchanged]
        touched = [held.id for held in (*old.values(), *new) if held.id not in self._was]
        self._was |= dict.fromkeys(touched) | {held.id: held.content for held in self._select("id", touched).values()}
        self._db.execute(f"DELETE FROM holdings WHERE arrival {_AMONG}", (json.dumps(list(old)),))
        self._db.executemany("INSERT INTO holdings VALUES (NULL, ?, ?, ?, ?, ?, ?)", ((self.side, *row) for row in new))

    def _select(self, column: str, values: list[str], source: str | None = None) -> dict[int, Holding]:
        """Holdings by arrival, oldest first."""
        query = f"SELECT arrival, {', '.join(Holding._fields)} FROM holdings WHERE side = ? AND {column} {_AMONG}"
        found = sorted(self._db.execute(query, (self.side, json.dumps(values))))
        return {row[0]: Holding._make(row[1:]) for row in found if source in (None, row[1])}

    def _taken(self, ids: list[str], source: str) -> set[str]:
        return {held.id for held in self._select("id", ids).values() if held.source != source}

    def _rows_of(self, source: str, table: Table) -> tuple[list[Holding], list[str], bool]:
        if table.frame.is_empty():
            return [], [], True
        ids, id_column = row_ids(table, getattr(self._settings, f"{self.side}_id"))
        cells = table.frame.drop(id_column or [])
        layout = self.columns(without=None if source == LOOSE else source)
        if layout and cells.width:
            cells = self._in_layout(Table(table.name, cells), layout)
        else:
            infer_schema(table, getattr(self._settings, f"{self.side}_columns"), id_column)
        texts = cells.select(pl.struct(pl.all()).struct.json_encode()).to_series()
        described = zip(ids.to_list(), _contents(cells), texts.to_list(), strict=True)
        return [Holding(source, own, own, *rest) for own, *rest in described], cells.columns, id_column is not None

    def _in_layout(self, table: Table, layout: list[str]) -> pl.DataFrame:
        """The cells under the column names that this side uses. Refuses a table of another layout."""
        if len(layout) == table.frame.width == 1:
            return table.frame.rename({table.frame.columns[0]: layout[0]})
        usual = Table(f"The other {self.side} files", pl.select(pl.lit("").alias(name) for name in layout))
        cells = stack(table.name, {"usual": usual, "new": table}).frame.slice(1)
        return cells[[name for name in cells.columns if name.casefold() in column_set(table)]]


def _contents(cells: pl.DataFrame) -> list[str]:
    """Equal for rows that say the same, whatever the order of the columns and however a format pads 12.50."""
    named = (
        pl.lit(f"{name}\x1e") + pl.col(name).str.strip_chars().str.replace(r"^(-?\d+)(?:\.00?|(\.\d)0)$", "${1}${2}")
        for name in sorted(cells.columns)
    )
    texts = cells.select(pl.concat_str(named, separator="\x1f", ignore_nulls=True)).to_series()
    return [blake2b(text.encode(), digest_size=12).hexdigest() for text in texts.to_list()]
