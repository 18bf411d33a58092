"""People's verdicts, in SQLite: append-only, and tied to what the rows say rather than to their ids."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import permutations
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import polars as pl

from er.fields.comparison import PAIR
from er.matching import Labels
from er.tables.columns import Kind
from er.tables.inputs import Input, Inputs
from er.tables.write import make_private
from er.workspace.doubts import find_doubts
from er.workspace.folder import VERDICTS_FILE, append_only, current_user, sqlite_transaction
from er.workspace.rows import STORED, Content, Recognised, describe, recognise, same_text, stored_columns
from er.workspace.verdict_table import IDS, IS_ON_ONE_ROW, checked, refuse_closed

HISTORY = {
    **dict.fromkeys((*IDS, "verdict", "who", "time"), pl.String),
    "confidence": pl.Float64,
    "model": pl.String,
    "spot_check": pl.Boolean,
    **dict.fromkeys(("number", "batch", "undoes"), pl.Int64),
    "comment": pl.String,
}
_RETURNED = [*PAIR, *(name for name in HISTORY if name != "undoes")]
_ROWS = {"left_row": pl.Int64, "right_row": pl.Int64}
_NOT_UNDONE = "verdicts WHERE verdict != 'undo' AND number NOT IN (SELECT undoes FROM verdicts WHERE undoes NOT NULL)"
_OPTIONAL = {"confidence": None, "model": None, "spot_check": False, "comment": None}
_BEFORE_COMMENT = {"match": "", "no_match": "a person rejected another row: ", "unsure": "a person was unsure: "}
FORMAT = 3

_TABLES = {
    "rows": """row INTEGER PRIMARY KEY, id TEXT NOT NULL, columns TEXT NOT NULL,
        written TEXT NOT NULL, written_twin INTEGER NOT NULL, written_twins INTEGER NOT NULL,
        meant TEXT NOT NULL, meant_twin INTEGER NOT NULL, meant_twins INTEGER NOT NULL, neighbours TEXT""",
    "verdicts": """number INTEGER PRIMARY KEY, batch INTEGER NOT NULL, time TEXT NOT NULL, who TEXT NOT NULL,
        left_row INTEGER REFERENCES rows, right_row INTEGER REFERENCES rows, left_id TEXT, right_id TEXT,
        verdict TEXT NOT NULL CHECK (verdict IN ('match', 'no_match', 'unsure', 'no_partner', 'undo')),
        confidence REAL, model TEXT, spot_check INTEGER NOT NULL, undoes INTEGER REFERENCES verdicts, comment TEXT""",
}


class Verdicts:
    """Safe to use from several threads and processes at once. Only `record` creates the workspace.

    Keep one object for as long as the inputs last: it remembers what it has read of them.
    """

    def __init__(self, workspace: Path) -> None:
        self.path = Path(workspace) / VERDICTS_FILE
        self._contents: dict[str, Content] = {}

    def record(self, inputs: Inputs, verdicts: pl.DataFrame, who: str | None = None) -> int:
        """Add all the verdicts or none, and return their batch number once they are on disk.

        The columns are `left_id`, `right_id` and `verdict`, and optionally a `comment`, the `confidence` and `model`
        that were shown, and whether the pair was a random `spot_check`. For "no_partner", one id is null.
        A later verdict on a pair overrides an earlier one, and so do "match" and "no_partner" on one row.
        """
        verdicts = checked(inputs, verdicts)
        refuse_closed(inputs, verdicts)
        verdicts = verdicts.with_columns(
            (pl.col(name) if name in verdicts.columns else pl.lit(default)).cast(HISTORY[name]).alias(name)
            for name, default in _OPTIONAL.items()
        ).select(
            *IDS,
            "verdict",
            "confidence",
            "model",
            pl.col("spot_check").fill_null(False),
            pl.col("comment").str.strip_chars().replace("", None),
        )
        tables = inputs.left, inputs.right
        # Done before the file is locked: this is the slow part on large tables.
        described = [
            describe(self._content(table), verdicts[name].drop_nulls().unique(maintain_order=True))
            for table, name in zip(tables, IDS, strict=True)
        ]
        with transaction(self.path, write=True) as database:
            for table, rows, name, number in zip(tables, described, IDS, _ROWS, strict=True):
                numbers = self._row_numbers(database, inputs, table, rows).rename({"id": name, "row": number})
                verdicts = verdicts.join(numbers, on=name, how="left", maintain_order="left")
            return _append(database, verdicts, who)

    def undo(self, inputs: Inputs, who: str | None = None, batch: int | None = None) -> pl.DataFrame:
        """Take back one `batch`, by default the last that `who` gave on these tables, and return its verdicts.

        The verdicts that it overrode hold again. With nothing to take back, the frame is empty.
        """
        if batch is not None:
            return self._take_back(inputs, pl.col("batch") == batch, who)
        is_own = pl.col("who") == (who or current_user())
        return self._take_back(inputs, pl.col("batch") == pl.col("batch").filter(is_own).max(), who)

    def withdraw(self, inputs: Inputs, numbers: Collection[int]) -> None:
        """Take back these verdicts and all that they overrode, so that `er` decides those rows again."""
        with transaction(self.path) as database:
            in_force = self._in_force(inputs, *_stored(database))
        chosen = in_force.filter(pl.col("number").is_in(list(numbers)))
        earlier = in_force.join(chosen, on=IDS, nulls_equal=True).filter(pl.col("number") <= pl.col("number_right"))
        gone = set(earlier["number"])
        # A match may have overridden "no_partner" on one of its rows, or the other way round.
        held = set(_holding(in_force)["number"])
        while revived := set(_holding(in_force.filter(~pl.col("number").is_in(list(gone))))["number"]) - held:
            gone |= revived
        self._take_back(inputs, pl.col("number").is_in(list(gone)))

    def _take_back(self, inputs: Inputs, chosen: pl.Expr, who: str | None = None) -> pl.DataFrame:
        with transaction(self.path, write=self.path.exists()) as database:
            undone = self._in_force(inputs, *_stored(database)).filter(chosen)
            refuse_closed(inputs, undone, is_undo=True)
            marks = undone.select(*IDS, *_ROWS, verdict=pl.lit("undo"), spot_check=False, undoes="number")
            _append(database, marks, who)
        return inputs.with_rows(undone).select(_RETURNED)

    def current(self, inputs: Inputs) -> pl.DataFrame:
        """The verdict that holds for each pair of these tables, and for each row judged alone. Oldest first.

        The columns are `record` and `note`, then those of `history`, with the ids that the rows have now.
        """
        with transaction(self.path) as database:
            verdicts, stored = _stored(database)
        return inputs.with_rows(_holding(self._in_force(inputs, verdicts, stored))).select(_RETURNED)

    def past(self, inputs: Inputs) -> pl.DataFrame:
        """Like `current`, every verdict ever given on these rows. Its `state` is "holds", "overruled" or "undone"."""
        with transaction(self.path) as database:
            kept, stored = _stored(database)
            given = _select(database, HISTORY | _ROWS, "verdicts WHERE verdict != 'undo'")
        given = self._in_force(inputs, given, stored)
        is_kept = pl.col("number").is_in(kept["number"].implode())
        holds = pl.col("number").is_in(_holding(given.filter(is_kept))["number"].implode())
        state = pl.when(holds).then(pl.lit("holds")).when(is_kept).then(pl.lit("overruled")).otherwise(pl.lit("undone"))
        return inputs.with_rows(given).select(*_RETURNED, state=state)

    def labels(self, inputs: Inputs) -> Labels:
        """What the pipeline must obey, which pairs it must leave to a person, and which verdicts have lapsed."""
        with transaction(self.path) as database:
            verdicts, stored = _stored(database)
        if verdicts.is_empty():
            return Labels()
        left, right = (self._recognise(stored, inputs, table) for table in (inputs.left, inputs.right))
        in_force = _between(inputs, verdicts, left, right)
        current = _holding(in_force)
        latest = (
            _both_ways(verdicts.drop_nulls(IDS))
            .sort("number", maintain_order=True)
            .unique(list(_ROWS), keep="last", maintain_order=True)
        )
        unmet = latest.filter(pl.col("verdict") != "unsure").join(
            in_force, on="number", how="anti", maintain_order="left"
        )
        contents = self._content(inputs.left), self._content(inputs.right)
        doubts, notices = find_doubts(unmet, current.drop_nulls(IDS), stored, contents, (left, right))
        return as_labels(inputs.with_rows(current), inputs.with_rows(doubts), notices)

    def speak_of(self, rows: Input) -> bool:
        """Whether any verdict is on a row that reads like one of these. It is far quicker than `labels`."""
        with transaction(self.path) as database:
            stored = _select(database, STORED, "rows")
        # A row's twins may be among other rows.
        alone = stored.with_columns(written_twins=1, meant_twins=1)
        return not same_text(alone, Content(rows)).is_empty()

    def history(self) -> pl.DataFrame:
        """Every verdict and undo, on whatever tables, with the ids that the rows had then."""
        with transaction(self.path) as database:
            return _select(database, HISTORY, "verdicts ORDER BY number")

    def revision(self) -> int:
        """A number that grows with every verdict and undo; 0 when there is none."""
        with transaction(self.path) as database:
            return database.execute("SELECT coalesce(max(number), 0) FROM verdicts").fetchone()[0]

    def _content(self, table: Input) -> Content:
        content = self._contents.get(table.label)
        if content is None or content.table is not table:
            content = self._contents[table.label] = Content(table)
        return content

    def _recognise(self, stored: pl.DataFrame, inputs: Inputs, table: Input) -> Recognised:
        own, other = map(self._content, (table, inputs.right if table is inputs.left else inputs.left))
        # Rows that are plainly the other table's need not be looked for under changed headers, which is slow.
        is_theirs = (pl.col("columns") == stored_columns(other)) & (len(own.columns) != len(other.columns))
        return recognise(stored.filter(~is_theirs), own, needs_date=bool(other.table.schema.of(Kind.date)))

    def _row_numbers(self, database: Connection, inputs: Inputs, table: Input, described: pl.DataFrame) -> pl.DataFrame:
        """The stored `row` of each `id`. Rows that the store has not seen are added to it."""
        stored = _select(database, STORED, "rows")
        seen = self._recognise(stored, inputs, table).same
        new = described.join(seen, on="id", how="anti", maintain_order="left")
        new = new.with_columns(row=pl.int_range(pl.len()) + stored.height + 1)
        _insert(database, "rows", new)
        return pl.concat([seen, new.select("row", "id")])

    def _in_force(self, inputs: Inputs, verdicts: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
        return _between(
            inputs, verdicts, *(self._recognise(stored, inputs, table) for table in (inputs.left, inputs.right))
        )


def _stored(database: Connection) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The verdicts that were not undone, and the rows."""
    return _select(database, HISTORY | _ROWS, _NOT_UNDONE), _select(database, STORED, "rows")


def _both_ways(verdicts: pl.DataFrame) -> pl.DataFrame:
    mirrored = {"left_row": "right_row", "right_row": "left_row", "left_id": "right_id", "right_id": "left_id"}
    return pl.concat([verdicts, verdicts.rename(mirrored)], how="diagonal")


def _between(inputs: Inputs, verdicts: pl.DataFrame, left: Recognised, right: Recognised) -> pl.DataFrame:
    """The verdicts whose rows stand in these tables."""
    both_ways = _both_ways(verdicts)
    for side, found in (("left", left), ("right", right)):
        row, now = pl.col(f"{side}_row"), pl.col(f"{side}_now")
        same = found.same.rename({"row": f"{side}_row", "id": f"{side}_now"})
        # Another account may have the very same bank charge, and here no partner tells the two apart.
        is_its_table = ~row.is_in(list(found.among_strangers)) | now.is_in(inputs.period.carried["id"].implode())
        both_ways = both_ways.join(same, on=f"{side}_row", how="left", maintain_order="left")
        both_ways = both_ways.filter(row.is_null() | now.is_not_null() & (~IS_ON_ONE_ROW | is_its_table))
    # Where both tables hold both rows, the ids tell which way round the verdict was meant.
    kept_ids = pl.sum_horizontal(pl.col("left_id") == pl.col("left_now"), pl.col("right_id") == pl.col("right_now"))
    return (
        both_ways.sort("number", kept_ids, descending=[False, True], maintain_order=True)
        .unique("number", keep="first", maintain_order=True)
        .with_columns(left_id="left_now", right_id="right_now")
    )


def _holding(in_force: pl.DataFrame) -> pl.DataFrame:
    """The last verdict on each pair or lone row, and of "match" and "no_partner" on one row, the later."""
    latest = in_force.unique(IDS, keep="last", maintain_order=True)
    number, verdict = pl.col("number"), pl.col("verdict")
    overruled = (
        (verdict == own) & pl.col(name).is_not_null() & (number < number.filter(verdict == other).max().over(name))
        for own, other in permutations(("match", "no_partner"))
        for name in IDS
    )
    return (
        latest.filter(~pl.any_horizontal(overruled).fill_null(False)) if "no_partner" in latest["verdict"] else latest
    )


def as_labels(verdicts: pl.DataFrame, doubts: pl.DataFrame | None = None, notices: Iterable[str] = ()) -> Labels:
    """What the pipeline must obey, from a frame of `record`, `note`, `verdict` and `comment`."""
    cleared = verdicts.filter(verdict="no_partner").with_columns(
        reason=pl.concat_str(pl.lit("cleared by a person"), "comment", separator=": ", ignore_nulls=True)
    )
    preface = pl.col("verdict").replace_strict(_BEFORE_COMMENT, default=None, return_dtype=pl.String)
    comments = verdicts.with_columns(reason=preface + pl.col("comment")).drop_nulls("reason")
    confirmed, rejected = (verdicts.filter(verdict=verdict).select(PAIR) for verdict in ("match", "no_match"))
    doubted = Labels().doubted if doubts is None else doubts.select(*PAIR, "reason", "was_confirmed")
    said = [*PAIR, "reason"]
    return Labels(confirmed, rejected, doubted, tuple(notices), cleared=cleared[said], comments=comments[said])


def _select(database: Connection, columns: Mapping[str, Any], source: str) -> pl.DataFrame:
    rows = database.execute(f"SELECT {', '.join(columns)} FROM {source}").fetchall()
    return pl.DataFrame(rows, dict(columns), orient="row")


def _insert(database: Connection, table: str, rows: pl.DataFrame) -> None:
    marks = ", ".join("?" * rows.width)
    database.executemany(f"INSERT INTO {table} ({', '.join(rows.columns)}) VALUES ({marks})", rows.iter_rows())


def _append(database: Connection, verdicts: pl.DataFrame, who: str | None) -> int:
    last = database.execute("SELECT batch FROM verdicts ORDER BY number DESC LIMIT 1").fetchone()
    batch, time = last[0] + 1 if last else 1, datetime.now(UTC).isoformat(timespec="seconds")
    stamps = {"batch": batch, "time": time, "who": who or current_user()}
    _insert(database, "verdicts", verdicts.with_columns(**{name: pl.lit(value) for name, value in stamps.items()}))
    return batch


@contextmanager
def transaction(path: Path, write: bool = False) -> Iterator[Connection]:
    """The store in today's format. A reader leaves an older file as it is, and sees it through views."""
    with sqlite_transaction(path, "the verdicts", FORMAT, write) as (database, version):
        if version == 1:
            make_private(path)  # format 1 was readable by others
        if version == 0:
            for name, columns in _TABLES.items():
                append_only(database, name, columns, lasting=write)
        elif version < FORMAT:
            (_migrate if write else _add_views)(database, version)
        yield database


def _migrate(database: Connection, version: int) -> None:
    """Format 1 has no neighbours. Formats 1 and 2 have no comments, and no verdicts on one row."""
    if version == 1:
        database.execute("ALTER TABLE rows ADD COLUMN neighbours TEXT")
    # SQLite cannot loosen a constraint, so the table is made again.
    database.execute("CREATE TEMP TABLE earlier AS SELECT * FROM verdicts")
    database.execute("DROP TABLE verdicts")
    append_only(database, "verdicts", _TABLES["verdicts"], lasting=True)
    columns = ", ".join(name for name in HISTORY | _ROWS if name != "comment")
    database.execute(f"INSERT INTO verdicts ({columns}) SELECT {columns} FROM earlier")


def _add_views(database: Connection, version: int) -> None:
    if version == 1:
        database.execute("CREATE TEMP VIEW rows AS SELECT *, NULL AS neighbours FROM main.rows")
    database.execute("CREATE TEMP VIEW verdicts AS SELECT *, NULL AS comment FROM main.verdicts")
