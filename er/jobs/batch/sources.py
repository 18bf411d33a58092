"""Bring a job's inputs to where step 1 runs, their own database or else DuckDB, and check them before the join."""

import glob
import gzip
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from er.errors import UserError
from er.fields.amount.cells import read_amounts
from er.jobs.batch.job import SIDES, Job, is_database
from er.jobs.batch.keys import open_order, read_keys, read_moments
from er.jobs.batch.sql import ID, OWN, Engine, Queries, Relation, literal, quote
from er.jobs.batch.stage import Stage
from er.messages import Tell
from er.settings import Tolerance
from er.tables.cells import blank_missing
from er.tables.document import Document, format_suffix
from er.tables.formats.parquet import PANDAS_ROW_NUMBERS
from er.tables.frames import as_polars
from er.tables.read import read_table
from er.tables.sources import source_files
from er.tables.write import disk_fault

# Larger CSV files are streamed by DuckDB, and must then be plain tables.
LARGEST_UNTIDY_BYTES = 300_000_000
# Parquet files with more rows together are taken as they are, even if they overlap.
MOST_COMPARED_ROWS = 250_000
HEAD_BYTES = 1_000_000
PLAIN_SAMPLE = 1000
_TOGETHER = "union_by_name = true, hive_partitioning = false"
# A key that makes fewer pairs is not worth naming.
NOTABLE_PAIRS = 1000


@contextmanager
def open_sources(job: Job, stage: Stage, tell: Tell) -> Iterator[tuple[Engine, Queries]]:
    if is_database(job.left) and is_database(job.right):
        from er.jobs.batch.remote import Remote, holds_both

        if holds_both(job):
            with job.left.connect() as connection:
                remote = Remote(connection, stage)
                relations = {side: _with_id(remote.relation(getattr(job, side)), job, side) for side in SIDES}
                is_safe = all(_casts_safely(remote, relation, job, side) for side, relation in relations.items())
                if is_safe and read_keys(job, relations, remote, stage, tell):
                    yield remote, Queries(job, *relations.values())
                    return
            tell("A column in `keys`, `segment` or `within` is too untidy for SQL, so the rows are copied to DuckDB.")
    relations = {side: _staged(job, side, stage, tell) for side in SIDES}
    read_keys(job, relations, stage, stage, tell)
    yield stage, Queries(job, *relations.values())


def _with_id(relation: Relation, job: Job, side: str) -> Relation:
    relation.id_column = relation.find_id(getattr(job.settings, f"{side}_id"))
    if relation.id_column is None and is_database(getattr(job, side)):
        raise UserError(
            f'{relation.name} has no column "id", and rows in a database have no order to be numbered by. '
            f"Name its id column with {side}_id. Found: {', '.join(relation.columns)}."
        )
    return relation


def _text_rules(relation: Relation, job: Job, side: str) -> list[tuple[int, Tolerance, str]]:
    named = [(at, rule, relation.find(getattr(rule.columns, side))) for at, rule in enumerate(job.within)]
    return [(at, rule, column) for at, rule, column in named if relation.columns[column] == pl.String]


def _casts_safely(engine: Engine, relation: Relation, job: Job, side: str) -> bool:
    """A database would read 03/04/2025 or 1.250 by its own settings, without a word."""
    for _, rule, column in _text_rules(relation, job, side):
        cell = relation.cell(column)
        sample = engine.fetch(f"SELECT {cell} FROM {relation.sql} t WHERE {cell} IS NOT NULL LIMIT {PLAIN_SAMPLE}")
        plain = r"^-?\d+(\.(\d{1,2}|\d{4,}))?$" if rule.is_amount else r"^\d{4}-\d\d-\d\d([ T][\d:.]+)?$"
        if not pl.Series([str(value) for (value,) in sample], dtype=pl.String).str.contains(plain).all():
            return False
    return True


def _staged(job: Job, side: str, stage: Stage, tell: Tell) -> Relation:
    relation = _with_id(_load(job, side, stage, tell), job, side)
    if relation.id_column is None:
        stage.fetch(f'CREATE TABLE {side}_numbered AS SELECT *, row_number() OVER () AS "{ID}" FROM {relation.sql}')
        relation.sql = f"{side}_numbered"
    for at, rule, column in _text_rules(relation, job, side):
        cell = relation.cell(column)
        cells = stage.frame(f"SELECT DISTINCT {cell} AS written FROM {relation.sql} t ORDER BY 1")["written"]
        values = _read_cells(cells, rule, job, f'{relation.name}, column "{column}"', tell)
        relation.read_as[at] = stage.look_up(relation, cell, cells, values)
    return relation


def _load(job: Job, side: str, stage: Stage, tell: Tell) -> Relation:
    source, table, encoding = getattr(job, side), f"{side}_input", job.settings.encoding_of(side)
    if is_database(source):
        from er.jobs.batch.remote import copied

        return copied(source, stage, table)
    if not isinstance(source, str | os.PathLike):
        frame = as_polars(source).with_columns(pl.col(pl.Null).cast(pl.String))
        stage.load(table, [frame])
        zones = {name: zone for name, dtype in frame.schema.items() if (zone := getattr(dtype, "time_zone", None))}
        return _relation(stage, f"the {side} table", table, zones)
    files = [file for file in source_files(source) if file.is_file()]
    if files and all(file.suffix.lower() in (".parquet", ".pq") for file in files):
        schemas = {file: _schema(file) for file in files}
        if not any(_is_misread(field) for schema in schemas.values() for field in schema):
            relation = _parquet(stage, str(source), schemas)
            if not _may_overlap(stage, relation, files):
                return relation
    is_large = sum(file.stat().st_size for file in files) > LARGEST_UNTIDY_BYTES
    if is_large and {format_suffix(file) for file in files} <= {".csv", ".tsv"}:
        copies = [stage.folder / f"{side}{at}.csv" for at in range(len(files))]
        files = [_in_utf8(file, encoding, copy) for file, copy in zip(files, copies, strict=True)]
        reader = f"read_csv({_listed(files)}, header = true, all_varchar = true, {_TOGETHER})"
        stage.fetch(f"CREATE TABLE {table} AS SELECT * FROM {reader}")
        for copy in copies:
            copy.unlink(missing_ok=True)
        return _relation(stage, str(source), table, {})
    read = read_table(source, job.settings.sheet_of(side), encoding=encoding)
    read.tell_remarks(tell)
    stage.load(table, [read.frame])
    return _relation(stage, read.name, table, {})


def _relation(stage: Stage, name: str, sql: str, zones: dict[str, str]) -> Relation:
    """DuckDB forgets the `zones` of columns, and with them the local day."""
    columns = {column: dtype for column, dtype in stage.columns(sql).items() if column != PANDAS_ROW_NUMBERS}
    local = {}
    for column, zone in zones.items():
        if re.fullmatch(r"[+-]\d\d:\d\d", zone):
            local[column] = f"(t.{quote(column)} AT TIME ZONE 'UTC') {zone[0]} INTERVAL '{zone[1:]}:00'"
        else:
            local[column] = f"t.{quote(column)} AT TIME ZONE {literal(zone)}"
    return Relation(name, sql, columns).localised(local)


def _schema(file: Path) -> pa.Schema:
    try:
        return pq.read_schema(file)
    except (pa.ArrowException, OSError):
        return pa.schema([])  # DuckDB says what is wrong with the file


def _is_misread(field: pa.Field) -> bool:
    """DuckDB takes a pandas period for a count, and a very long decimal for a float."""
    extension = getattr(field.type, "extension_name", "").encode() or (field.metadata or {}).get(
        b"ARROW:extension:name"
    )
    return extension == b"pandas.period" or getattr(field.type, "precision", 0) > 38


def _parquet(stage: Stage, name: str, schemas: dict[Path, pa.Schema]) -> Relation:
    def zones(file: Path) -> dict[str, str]:
        return dict(sorted((field.name, zone) for field in schemas[file] if (zone := getattr(field.type, "tz", None))))

    runs = ((f"read_parquet({_listed(list(run))}, {_TOGETHER})", zoned) for zoned, run in groupby(schemas, zones))
    first, *others = parts = [_relation(stage, name, *run) for run in runs]
    if not others:
        return first
    united = _relation(
        stage, name, f"({' UNION ALL BY NAME '.join(f'SELECT * FROM {part.sql}' for part in parts)})", {}
    )
    united.columns = {column: dtype for column, dtype in united.columns.items() if not column.startswith(OWN)}
    united.instants = first.instants if all(part.instants == first.instants for part in others) else {}
    return united


def _may_overlap(stage: Stage, relation: Relation, files: list[Path]) -> bool:
    """Whether a row stands in two of some small Parquet files. Only `read_table` can tell if it then counts once."""
    # Read as text, times in several zones would no longer compare as instants.
    if len(files) < 2 or relation.instants:
        return False
    if stage.fetch(f"SELECT COUNT(*) FROM {relation.sql}")[0][0] > MOST_COMPARED_ROWS:
        return False
    rows = f"read_parquet({_listed(files)}, filename = '{OWN}file', {_TOGETHER})"
    values = ", ".join(map(quote, relation.columns))
    return bool(stage.fetch(f'SELECT 1 FROM {rows} GROUP BY {values} HAVING COUNT(DISTINCT "{OWN}file") > 1 LIMIT 1'))


def _listed(files: list[Path]) -> str:
    """DuckDB takes every name for a pattern."""
    return f"[{', '.join(literal(glob.escape(str(file))) for file in files)}]"


def _in_utf8(file: Path, encoding: str | None, copy: Path) -> Path:
    """The file, or its `copy` in UTF-8: DuckDB knows few other encodings."""
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rb") as data:
            head = Document(str(file), b"".join(data.readlines(HEAD_BYTES)), encoding=encoding or "utf-8")
        if head.used_encoding == "utf-8":
            return file
        copy.parent.mkdir(exist_ok=True)
        with (
            opener(file, "rt", encoding=head.used_encoding, newline="") as text,
            copy.open("w", encoding="utf-8", newline="") as converted,
        ):
            shutil.copyfileobj(text, converted)
    except UnicodeError:
        raise UserError(
            f"Cannot read {file}: the text is not valid {head.used_encoding}. Name its --encoding."
        ) from None
    except (EOFError, OSError, zlib.error) as error:
        action = f"copy {file} into {copy.parent}" if disk_fault(error) else f"read {file}"
        raise UserError(f"Cannot {action}: {getattr(error, 'strerror', None) or error}.") from None
    return copy


def _read_cells(written: pl.Series, rule: Tolerance, job: Job, place: str, tell: Tell) -> pl.Series:
    """A text column's distinct cells as numbers or moments, read as every command reads them."""
    cells = blank_missing(written.to_frame()).to_series()
    if rule.is_amount:
        values = read_amounts(cells)["exact"]
    else:
        dates = read_moments(cells, job.settings.date_order)
        if dates["is_open"].any():
            raise open_order(place)
        values = dates["moment"]
    unread = cells.filter(values.is_null()).drop_nulls()
    wanted = "amounts" if rule.is_amount else "dates with a year"
    if len(unread) and not values.count():
        raise UserError(f'{place}: within = "{rule}" needs {wanted}, not values such as "{unread[0][:40]}".')
    if len(unread):
        tell(f'{place}: {len(unread):,} values such as "{unread[0][:40]}" are not {wanted}; their rows pair with none.')
    return values


def count_rows(engine: Engine, queries: Queries, tell: Tell) -> dict[str, int]:
    counts = {}
    for side in SIDES:
        relation = queries.relations[side]
        ((rows, ids, usable),) = engine.fetch(queries.row_counts(side))
        if not rows:
            raise UserError(f"{relation.name} is empty: it has no rows of data.")
        if ids < rows:
            ((faulty,),) = engine.fetch(queries.faulty_id(side))
            fault = "is empty in some rows" if faulty is None else f'has repeated ids, such as "{faulty}"'
            raise UserError(
                f'{relation.name}: the id column "{relation.id_column}" {fault}. '
                f"Give every row an id of its own, or name another column with {side}_id."
            )
        unusable = f"; {rows - usable:,} have no key or no segment and pair with none" if usable < rows else ""
        tell(f"{relation.name}: {rows:,} rows{unusable}.")
        counts[f"{side}_rows"] = rows
    return counts


def check_keys(engine: Engine, queries: Queries, tell: Tell) -> None:
    job = queries.job
    if not job.keys:
        return
    found = engine.fetch(queries.largest_key())
    if not found:
        tell("No key stands in both tables. If the keys are hashed, check that both parties used the same secret.")
        return
    total, left, right, *values = found[0]
    links = filter(None, (job.segment, *job.keys))
    key = ", ".join(f'{link} = "{value}"' for link, value in zip(links, values, strict=True))
    largest = f"{key} stands in {left:,} left and {right:,} right rows, which makes {left * right:,} pairs"
    if left * right > job.max_key_pairs:
        raise UserError(
            f"One key would explode the join: {largest}; the limit is {job.max_key_pairs:,}. "
            "Blank the value if it is a placeholder, add another key, or raise max_key_pairs."
        )
    named = f" The largest key: {largest}." if left * right >= NOTABLE_PAIRS else ""
    tell(f"{int(total):,} pairs share a key.{named}")
