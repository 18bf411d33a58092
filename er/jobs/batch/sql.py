"""Step 1 as SQL that DuckDB, PostgreSQL and Snowflake all accept: CTEs, joins, CAST and BETWEEN."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import polars as pl

from er.errors import UserError
from er.jobs.batch.job import SIDES, Job
from er.settings import SECONDS, Link, Tolerance
from er.tables.table import Table, find_column, find_id_column

# Columns that the job adds to a row have names with this start.
OWN = "_er_"
ID, SEGMENT, UNIT = f"{OWN}id", f"{OWN}segment", f"{OWN}unit"
IDS = ["left_id", "right_id"]
PAIR_TYPES: dict[str, pl.DataType] = dict.fromkeys((*IDS, "segment"), pl.String())


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


class Engine(Protocol):
    """Where step 1 runs."""

    name: str

    def fetch(self, query: str) -> list[Any]: ...

    def provide(self, name: str, query: str, columns: dict[str, pl.DataType]) -> None: ...

    def fits(self, text: str, pattern: str) -> str:
        """SQL that tests text against a POSIX regular expression, which runs from `^` to `$`."""


class Key(NamedTuple):
    value: str  # SQL for the text that is compared
    usable: str  # SQL that is true where there is a value


@dataclass
class Relation:
    """One input, as SQL sees it."""

    name: str  # for messages
    sql: str
    columns: dict[str, pl.DataType]
    quote: Callable[[str], str] = quote
    id_column: str | None = None
    read_as: dict[int, str] = field(default_factory=dict)  # per tolerance on text, the column of parsed values
    keys: dict[Link, Key] = field(default_factory=dict)  # the segment is one of them
    instants: dict[str, str] = field(default_factory=dict)  # per zoned column, the one that holds its time in UTC

    def find(self, wanted: str) -> str:
        return find_column(self._header, wanted)

    def find_id(self, wanted: str | None) -> str | None:
        return find_id_column(self._header, wanted)

    def cell(self, name: str) -> str:
        return f"t.{self.quote(name)}"

    def text(self, name: str) -> str:
        cell, dtype = self.cell(name), self.columns.get(name, pl.Int64())
        if dtype.is_float() or dtype.is_decimal():
            # pandas stores whole numbers as floats once one is missing. The ABS test leaves NaN null.
            digits = f"CAST({cell} AS VARCHAR)" if dtype.is_float() else cell  # PostgreSQL would round to 15 digits
            whole = f"WHEN {cell} = FLOOR({cell}) THEN CAST(CAST({digits} AS DECIMAL(38, 0)) AS VARCHAR)"
            return f"CASE WHEN ABS({cell}) < 1e37 THEN CASE {whole} ELSE CAST({cell} AS VARCHAR) END END"
        return f"CAST({cell} AS VARCHAR)"

    def localised(self, local: Mapping[str, str]) -> "Relation":
        """With these zoned columns as the SQL for their local time, and each one's time in UTC beside it."""
        if not local:
            return self
        instants = {name: f"{OWN}utc{at}" for at, name in enumerate(local)}
        listed = [f"{local.get(name, self.cell(name))} AS {self.quote(name)}" for name in self.columns]
        listed += [f"{self.cell(name)} AT TIME ZONE 'UTC' AS {quote(instant)}" for name, instant in instants.items()]
        columns = self.columns | dict.fromkeys(local, pl.Datetime("us"))
        return replace(self, sql=f"(SELECT {', '.join(listed)} FROM {self.sql} t)", columns=columns, instants=instants)

    @property
    def _header(self) -> Table:
        return Table(self.name, pl.DataFrame(schema=list(self.columns)))


class Queries:
    """The queries of one job. In them `l` and `r` are the rows that can join, with the job's own columns."""

    def __init__(self, job: Job, left: Relation, right: Relation) -> None:
        self.job, self.relations = job, {"left": left, "right": right}
        self.keys = [f"{OWN}key{at}" for at in range(len(job.keys))]
        self.joined = [*([SEGMENT] if job.segment else []), *self.keys]

    def candidates(self) -> str:
        within = [f'r."{OWN}value{at}" BETWEEN l."{OWN}low{at}" AND l."{OWN}high{at}"' for at in self._rules]
        return (
            f'{self._start()}\nSELECT l."{ID}" AS "left_id", r."{ID}" AS "right_id", l."{SEGMENT}" AS "segment"\n'
            "FROM l JOIN r\n  ON " + "\n AND ".join(self._equal("l", "r") + within)
        )

    def candidate_counts(self) -> str:
        return f'SELECT "segment", COUNT(*) FROM ({self.candidates()}) c GROUP BY "segment"'

    def largest_key(self) -> str:
        """The pairs that all keys make before tolerances; and the left rows, right rows and values of the largest."""
        names = ", ".join(map(quote, self.joined))
        counted = ", ".join(f"{side}n AS (SELECT {names}, COUNT(*) AS n FROM {side} GROUP BY {names})" for side in "lr")
        values = ", ".join(f"ln.{quote(name)}" for name in self.joined)
        return (
            f"{self._start()}, {counted} SELECT SUM(ln.n * rn.n) OVER (), ln.n, rn.n, {values} "
            f"FROM ln JOIN rn ON {' AND '.join(self._equal('ln', 'rn'))} ORDER BY ln.n * rn.n DESC, {values} LIMIT 1"
        )

    def row_counts(self, side: str) -> str:
        """All rows, their distinct ids, and the rows that can join."""
        relation, ids = self.relations[side], self._id(side)
        usable = f"COUNT(CASE WHEN {self._usable(side)} THEN 1 END)"
        if relation.columns.get(relation.id_column or "", pl.Int64()).is_integer():
            ids = relation.cell(relation.id_column or ID)
        return f"SELECT COUNT(*), COUNT(DISTINCT {ids}), {usable} FROM {relation.sql} t"

    def faulty_id(self, side: str) -> str:
        return (
            f"SELECT v FROM (SELECT {self._id(side)} AS v FROM {self.relations[side].sql} t) i "
            "GROUP BY v HAVING COUNT(*) > 1 OR v IS NULL ORDER BY v LIMIT 1"
        )

    def rows(self, side: str) -> tuple[str, dict[str, pl.DataType]]:
        """A side's whole rows, but only those whose key the other side has too; and their types."""
        mine, other = ("l", "r") if side == "left" else ("r", "l")
        shared = f" WHERE EXISTS (SELECT 1 FROM {other} WHERE {' AND '.join(self._equal('l', 'r'))})"
        types = {name: dtype for name, (_, dtype) in self._own(side).items()} | self.relations[side].columns
        return f"{self._start(whole=side)} SELECT * FROM {mine}{shared if self.keys else ''}", types

    def all_rows(self, side: str) -> tuple[str, dict[str, pl.DataType]]:
        """Every row of a side with its id and segment, whether or not it can join; and their types."""
        relation, segment = self.relations[side], self._own(side)[SEGMENT][0]
        if self.job.segment:
            segment = f"CASE WHEN {relation.keys[self.job.segment].usable} THEN {segment} END"
        cells = ", ".join(f"{relation.cell(name)} AS {quote(name)}" for name in relation.columns)
        query = f'SELECT {self._id(side)} AS "{ID}", {segment} AS "{SEGMENT}", {cells} FROM {relation.sql} t'
        return query, {ID: pl.String(), SEGMENT: pl.String()} | relation.columns

    @property
    def _rules(self) -> range:
        return range(len(self.job.within))

    def _equal(self, one: str, other: str) -> list[str]:
        return [f"{one}.{quote(name)} = {other}.{quote(name)}" for name in self.joined]

    def _start(self, whole: str | None = None) -> str:
        parts = []
        for side, relation in self.relations.items():
            columns = [f"{sql} AS {quote(name)}" for name, (sql, _) in self._own(side).items()]
            columns += [f"{relation.cell(name)} AS {quote(name)}" for name in relation.columns if side == whole]
            listed = ",\n    ".join(columns)
            parts.append(
                f"{side[0]} AS (\n  SELECT\n    {listed}\n  FROM {relation.sql} t\n  WHERE {self._usable(side)}\n)"
            )
        return "WITH " + ", ".join(parts)

    def _id(self, side: str) -> str:
        relation = self.relations[side]
        text = relation.text(relation.id_column or ID)
        return f"NULLIF(TRIM({text}), '')" if relation.columns.get(relation.id_column or "") == pl.String else text

    def _usable(self, side: str) -> str:
        return " AND ".join(key.usable for key in self.relations[side].keys.values()) or "1 = 1"

    def _own(self, side: str) -> dict[str, tuple[str, pl.DataType]]:
        job, relation = self.job, self.relations[side]
        segment = relation.keys[job.segment].value if job.segment else "CAST('' AS VARCHAR)"
        own: dict[str, tuple[str, pl.DataType]] = {ID: (self._id(side), pl.String()), SEGMENT: (segment, pl.String())}
        for name, link in zip(self.keys, job.keys, strict=True):
            names = {each: self.relations[each].find(getattr(link, each)) for each in SIDES}
            are_whole = all(self.relations[each].columns[names[each]].is_integer() for each in SIDES)
            own[name] = (
                (relation.cell(names[side]), pl.Int64()) if are_whole else (relation.keys[link].value, pl.String())
            )
        for at, rule in enumerate(job.within):
            column = relation.find(getattr(rule.columns, side))
            dtype = relation.columns[column]
            if not (dtype == pl.String or (dtype.is_numeric() if rule.is_amount else dtype.is_temporal())):
                wanted = 'numbers, but holds none. Dates need a unit, as in "7d"' if rule.is_amount else "dates"
                raise UserError(f'{relation.name}: for within = "{rule}", the column "{column}" must hold {wanted}.')
            zoned = (each.find(getattr(rule.columns, label)) in each.instants for label, each in self.relations.items())
            # Days are local days. Elapsed time must not jump when the clocks change.
            source = relation.instants[column] if rule.unit != "d" and all(zoned) else relation.read_as.get(at, column)
            value = compared_value(rule, relation.cell(source), dtype)
            parts = dict(zip(("low", "high"), bounds(rule, value), strict=True)) if side == "left" else {"value": value}
            own |= {f"{OWN}{part}{at}": (sql, bound_type(rule)) for part, sql in parts.items()}
        return own


def compared_value(rule: Tolerance, column: str, dtype: pl.DataType) -> str:
    if not rule.is_amount:
        return f"CAST({column} AS {'DATE' if rule.unit == 'd' else 'TIMESTAMP'})"
    # Decimals, because in floats 5% of 19.80 misses 20.79. The CASE turns NaN into null.
    digits = f"CAST({column} AS VARCHAR)" if dtype == pl.Float32 else column
    exact = f"CAST({digits} AS DECIMAL(24, 6))"
    return f"CASE WHEN ABS({column}) < 1e17 THEN {exact} END" if dtype.is_float() else exact


def bounds(rule: Tolerance, value: str) -> tuple[str, str]:
    """The lowest and highest right value that a left value allows."""
    if rule.unit == "%":
        reach = f"ABS({value}) * {rule.size / 100:f}"
    elif rule.is_amount:
        reach = f"{rule.size:f}"
    elif rule.unit == "d":
        reach = str(int(rule.size))
    else:
        reach = f"INTERVAL '{int(rule.size) * SECONDS[rule.unit]} seconds'"
    return f"{value} - {reach}", f"{value} + {reach}"


def bound_type(rule: Tolerance) -> pl.DataType:
    """A type that holds the values and their bounds."""
    return pl.Decimal(38, 14) if rule.is_amount else pl.Date() if rule.unit == "d" else pl.Datetime("us")
