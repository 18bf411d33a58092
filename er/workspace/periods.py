"""Closed periods, in SQLite. Closing and reopening each add one entry in one transaction, and nothing is erased."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import polars as pl

from er.errors import UserError
from er.tables.period import Closing
from er.workspace.folder import PERIODS_FILE, append_only, current_user, sqlite_transaction

FORMAT = 1
SIDES = ("left", "right")
IS_SETTLED = pl.col("decision").is_in(["match", "cleared"])
HISTORY = dict.fromkeys(("books", "period", "action", "who", "time", "comment"), pl.String)
_TABLES = {
    "entries": """number INTEGER PRIMARY KEY, books TEXT NOT NULL, period TEXT NOT NULL,
        action TEXT NOT NULL CHECK (action IN ('closed', 'reopened')), who TEXT NOT NULL, time TEXT NOT NULL,
        comment TEXT, facts TEXT""",
    "frames": "entry INTEGER REFERENCES entries, name TEXT NOT NULL, arrow BLOB NOT NULL, UNIQUE (entry, name)",
}
_STILL_CLOSED = """SELECT number, books, period, who, time, facts FROM entries WHERE action = 'closed'
    AND number IN (SELECT max(number) FROM entries GROUP BY books, period) ORDER BY number"""
_OTHER_WAY = {"left_id": "right_id", "difference": "right_difference"}
_OTHER_WAY |= {other: one for one, other in _OTHER_WAY.items()}


@dataclass(frozen=True)
class Traits:
    """What is known of a table without loading its rows."""

    path: str | None  # None for a data frame
    kinds: list[tuple[str, str, str | None]]  # each column's name, kind and role, without the ids
    has_ids: bool
    date_order: str | None
    is_bank: bool
    is_in_capitals: bool  # as a bank writes, and people do not
    size: int
    days: list[str]  # those of its date column
    span: tuple[int, int] | None  # its first and last date, in days since 1970
    accounts: list[str]
    closing: list[tuple[str | None, str | None, str]]  # each account, currency and closing balance
    words: list[str]  # those that name its parties


@dataclass(frozen=True)
class Closed:
    """One closed period. A row's *key* is its period's name and its id there, such as `2025-01:K8`."""

    store: "Periods"
    number: int
    books: str
    name: str
    who: str
    time: str
    facts: dict[str, Any]
    is_swapped: bool = False  # whether it is seen with its left table on the right

    def swapped(self) -> "Closed":
        return replace(self, is_swapped=not self.is_swapped)

    def traits(self, side: str) -> Traits:
        return Traits(**self.facts[self._stored(side)])

    def cells(self, side: str) -> pl.DataFrame:
        """The table as it was given, without its ids."""
        return self._frames[f"{self._stored(side)} cells"]

    def rows(self, side: str) -> pl.DataFrame:
        """Beside `cells`: each row's `id`, `key`, `day` and `amount`."""
        return self._frames[f"{self._stored(side)} rows"]

    @cached_property
    def lines(self) -> pl.DataFrame:
        """The period's result, with keys for ids. The `right_difference` is signed as the right table signs it."""
        lines = self._frames["lines"]
        return lines.rename(_OTHER_WAY) if self.is_swapped else lines

    @property
    def closings(self) -> list[Closing]:
        return [
            Closing(period, account, currency, bank and Decimal(bank), books and Decimal(books), to_book)
            for period, account, currency, bank, books, items in self.facts["closings"]
            for to_book in [tuple((details, Decimal(amount)) for details, amount in items)]
        ]

    def _stored(self, side: str) -> str:
        return SIDES[SIDES.index(side) ^ self.is_swapped]

    @cached_property
    def _frames(self) -> dict[str, pl.DataFrame]:
        return self.store.frames(self.number)


class Periods:
    """Safe to use from several threads and processes at once. Only `closing` creates the workspace."""

    def __init__(self, workspace: Path) -> None:
        self.path = Path(workspace) / PERIODS_FILE

    def revision(self) -> int:
        """A number that grows with every close and reopening; 0 when there is none."""
        with self._transaction() as database:
            return _revision(database)

    def closed(self) -> tuple[dict[str, list[Closed]], int]:
        """The closed periods of each set of books, oldest first, and the `revision` that they belong to."""
        with self._transaction() as database:
            return self._closed(database), _revision(database)

    def history(self) -> pl.DataFrame:
        """Every close and reopening, oldest first."""
        with self._transaction() as database:
            rows = database.execute(f"SELECT {', '.join(HISTORY)} FROM entries ORDER BY number").fetchall()
        return pl.DataFrame(rows, HISTORY, orient="row")

    def frames(self, number: int) -> dict[str, pl.DataFrame]:
        with self._transaction() as database:
            found = database.execute("SELECT name, arrow FROM frames WHERE entry = ?", (number,))
            return {name: pl.read_ipc_stream(arrow) for name, arrow in found}

    @contextmanager
    def closing(
        self,
        books: str,
        name: str,
        revision: int,
        traits: dict[str, Traits],
        closings: list[Closing],
        frames: dict[str, pl.DataFrame],
        who: str,
        comment: str | None,
    ) -> Iterator[str]:
        """Gives the time of closing. The period is closed only once the block has ended well."""
        facts = {side: asdict(each) for side, each in traits.items()} | {"closings": closings}
        with self._transaction(write=True) as database:
            if _revision(database) != revision:
                raise UserError(f"{name} was not closed: meanwhile a period was closed or reopened. Try again.")
            number, time = _append(database, books, name, "closed", who, comment, json.dumps(facts, default=str))
            for label, frame in frames.items():
                frame.write_ipc_stream(arrow := io.BytesIO(), compression="lz4", compat_level=pl.CompatLevel.oldest())
                database.execute("INSERT INTO frames VALUES (?, ?, ?)", (number, label, arrow.getbuffer()))
            yield time

    def reopen(self, name: str, books: str | None = None, who: str | None = None, comment: str | None = None) -> str:
        """Reopen the last closed period of a set of books, and return the name of that set."""
        with self._transaction(write=self.path.exists()) as database:
            names = {own: [each.name for each in periods] for own, periods in self._closed(database).items()}
            having = [own for own in names if name in names[own] and books in (None, own)]
            if not having:
                listed = "; ".join(f"{', '.join(periods)} (books {own})" for own, periods in names.items())
                among = f" of the books {books}" if books else ""
                raise UserError(f"{name} is no closed period{among} in {self.path.parent}. Closed: {listed or 'none'}.")
            if len(having) > 1:
                raise UserError(
                    f"{name} is closed in several sets of books: {', '.join(having)}. Name one with --books."
                )
            periods = names[having[0]]
            if later := periods[periods.index(name) + 1 :]:
                raise UserError(
                    f"{name} stays closed, as later periods build on it. First reopen {', then '.join(later[::-1])}."
                )
            _append(database, having[0], name, "reopened", who or current_user(), comment)
        return having[0]

    def _closed(self, database: Connection) -> dict[str, list[Closed]]:
        found: dict[str, list[Closed]] = {}
        for number, books, name, who, time, facts in database.execute(_STILL_CLOSED):
            found.setdefault(books, []).append(Closed(self, number, books, name, who, time, json.loads(facts)))
        return found

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[Connection]:
        with sqlite_transaction(self.path, "the closed periods", FORMAT, write) as (database, version):
            for name, columns in _TABLES.items() if version == 0 else ():
                append_only(database, name, columns, lasting=write)
            yield database


def _revision(database: Connection) -> int:
    return database.execute("SELECT coalesce(max(number), 0) FROM entries").fetchone()[0]


def _append(
    database: Connection, books: str, name: str, action: str, who: str, comment: str | None, facts: str | None = None
) -> tuple[int, str]:
    number, time = _revision(database) + 1, datetime.now(UTC).isoformat(timespec="seconds")
    entry = number, books, name, action, who, time, comment, facts
    database.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", entry)
    return number, time
