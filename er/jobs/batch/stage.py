"""The embedded DuckDB: it runs step 1 on files, and holds what a job is working on, spilling to disk."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from er.errors import UserError

MEMORY = "1500MB"


class Stage:
    name = "DuckDB"

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def fetch(self, query: str, parameters: Sequence[object] = ()) -> list[Any]:
        return self._connection.execute(query, parameters).fetchall()

    def frame(self, query: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        return pl.DataFrame(self._connection.sql(query, params=list(parameters) or None).to_arrow_table())

    def columns(self, relation: str) -> dict[str, pl.DataType]:
        schema = self.frame(f"SELECT * FROM {relation} LIMIT 0").schema
        return {name: pl.String() if dtype in (pl.Categorical, pl.Enum) else dtype for name, dtype in schema.items()}

    def provide(self, name: str, query: str, columns: dict[str, pl.DataType]) -> None:
        """Make a query's rows available here under `name`."""
        self.fetch(f"CREATE VIEW {name} AS {query}")

    def load(self, name: str, frames: Iterable[pl.DataFrame]) -> None:
        """Make a table of the frames. The first sets its columns."""
        for at, frame in enumerate(frames):
            self._connection.register("incoming", frame.to_arrow(compat_level=pl.CompatLevel.oldest()))
            start = f"INSERT INTO {name}" if at else f"CREATE OR REPLACE TABLE {name} AS"
            self.fetch(f"{start} SELECT * FROM incoming")
            self._connection.unregister("incoming")


@contextmanager
def open_stage(folder: Path) -> Iterator[Stage]:
    settings: dict[str, Any] = {"memory_limit": MEMORY, "temp_directory": str(folder)}
    with duckdb.connect(config=settings | {"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            yield Stage(connection)
        except (duckdb.DataError, duckdb.OperationalError, duckdb.InvalidInputException) as error:
            raise UserError(f"DuckDB cannot go on: {str(error).splitlines()[0]}") from None
