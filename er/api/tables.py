"""Work on one table: convert a statement, parse notes, profile columns, or hash them."""

import hashlib
import hmac
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from er.arrays import in_parts
from er.errors import UserError
from er.fields.claims import claims
from er.fields.date.cells import check_order
from er.fields.scan import scan
from er.fields.summary import summarise
from er.jobs.batch.keys import blank_placeholders
from er.messages import Progress, Tell, warn
from er.profiling.columns import profile_columns, profile_table
from er.profiling.show import as_text, write_page
from er.profiling.stream import read_parts
from er.tables.columns import Kind, Schema
from er.tables.frames import like
from er.tables.read import read_table
from er.tables.schema import infer_schema
from er.tables.sources import Source
from er.tables.statement import read_statement
from er.tables.table import Table, find_column, listed_columns, making_room, row_ids
from er.tables.values import read_date_columns
from er.tables.write import PAGES, check_output, write_table

SECRET_VARIABLE = "ER_HASH_SECRET"
SHORT_SECRET_BYTES = 16
VALUES_AT_ONCE = 200_000


def convert(
    source: Source,
    sheet: str | None = None,
    date_order: str | None = None,
    *,
    encoding: str | None = None,
    decimal_mark: str | None = None,
    currency: str | None = None,
    kinds: Mapping[str, str] | None = None,
    tell: Tell | None = None,
) -> Any:
    """One row per transaction, as a frame of the source's library.

    The columns are `date`, `amount` (a decimal; money out is negative), `currency`, `counterparty`, its `account`,
    `reference`, `description`, then the source's other columns. `kinds` corrects what a column is taken for.
    A reading that had to be assumed, or a row that was set aside, gives a warning, unless `tell` takes the messages.
    """
    statement = read_statement(read_table(source, sheet, encoding=encoding), date_order, decimal_mark, currency, kinds)
    statement.tell_remarks(tell or warn)
    return like(statement.frame, source)


def parse(
    notes: Source,
    *,
    column: str | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    tell: Tell | None = None,
) -> Any:
    """Each note's `id`, `amount`, `currency`, `fee`, `date`, `account`, `name` and `reference`; its `status`,
    `direction`, `month` and `claims`; then its own columns.

    `column` names the column of notes, if the columns of free text are not the right ones. An input column
    that shares a name with a result is renamed `input_amount`, and so on. Lines set aside from the input give a
    warning, unless `tell` takes the messages.
    """
    order = check_order(date_order)
    table = read_table(notes, sheet, encoding=encoding)
    table.tell_remarks(tell or warn)
    ids, id_name = row_ids(table, id_column)
    schema = infer_schema(table, None if column is None else {column: "text"}, id_name)
    columns = _note_columns(table, schema) if column is None else [find_column(table, column)]
    texts = table.frame.select(pl.concat_str(columns, separator="; ", ignore_nulls=True)).to_series()
    anchors = _written_on(table, schema, order)
    mentions = scan(texts, anchors)
    summary = summarise(mentions, len(texts), texts, order)
    result = summary.hstack(claims(mentions, texts, summary["name"])).insert_column(0, ids)
    return like(result.hstack(making_room(table.frame.drop(id_name or []), result.columns)), notes)


def _written_on(table: Table, schema: Schema, order: str | None) -> pl.Series | None:
    """The table's main date, from which a note's "yesterday" counts."""
    if not schema.of(Kind.date):
        return None
    dates = next(iter(read_date_columns(table.frame, schema, order).values()))
    return dates.select(pl.when("has_year").then("date")).to_series()


def _note_columns(table: Table, schema: Schema) -> list[str]:
    """The columns of free text, or failing that the wordiest column: short notes look like names or codes."""
    if texts := [column.name for column in schema.of(Kind.text)]:
        return texts
    others = [column.name for column in schema.columns if column.kind != Kind.ignore]
    wordy = [column.name for kind in (Kind.name, Kind.category, Kind.code) for column in schema.of(kind)]
    if not wordy and len(others) > 1:
        raise UserError(
            f"{table.name} has no column of notes. Found: {', '.join(table.frame.columns)}. Name one with --column."
        )
    return [max(wordy or others, key=lambda name: table.frame[name].str.len_chars().sum())]


def profile(
    table: Source,
    *,
    output: str | Path | None = None,
    report: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    top: int = 10,
    sheet: str | None = None,
    encoding: str | None = None,
    progress: bool = False,
    tell: Tell | None = None,
) -> Any:
    """One row for each column's `top` commonest values (0 for all), and for each likely typo.

    `report` names an HTML file with the histograms; so may `output`. `tell` takes the same overview as text.
    """
    if top < 0:
        raise UserError(f"--top must be 0, for every value, or more; not {top}.")
    if not isinstance(columns, Mapping | None):
        raise UserError(f'columns must say what columns hold, as in {{"notes": "ignore"}}, not {columns!r}.')
    path, page = (None if name is None else Path(name) for name in (output, report))
    if path and not page and path.suffix.lower() in (".html", ".htm"):
        path, page = None, path
    check_output(path, [table])
    check_output(page, [table], PAGES)
    with Progress(progress).stage("Counting"):
        profiles = profile_columns(read_parts(table, sheet, encoding), columns or {}, top, tell or warn)
    result = profile_table(profiles)
    if path:
        write_table(result, path)
    if page:
        write_page(page, profiles)
    if tell:
        tell(as_text(profiles))
    return like(result, table)


def hash(
    table: Source,
    columns: str | Iterable[str],
    *,
    keep: str | Iterable[str] = (),
    secret: str | bytes | None = None,
    secret_file: str | Path | None = None,
    plain: bool = False,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    output: str | Path | None = None,
    tell: Tell | None = None,
) -> Any:
    """The ids, the `columns` as hashes and the `keep` columns as they are, as a frame of the table's library.

    Values are trimmed and lower-cased, then hashed with HMAC-SHA-256 under `secret`, the content of `secret_file`
    or ER_HASH_SECRET. `plain` gives bare SHA-256. Empty values stay empty, and markers such as `N/A` become so.
    `tell` takes the summary. It also takes the warnings on lines set aside from the table.
    """
    if plain and (secret or secret_file):
        raise UserError("--plain uses no secret. Give either --plain or a secret, not both.")
    key = None if plain else _read_secret(secret, secret_file)
    path = None if output is None else Path(output)
    check_output(path, [table, secret_file] if secret_file else [table])
    read = read_table(table, sheet, encoding=encoding)
    read.tell_remarks(tell or warn)
    hidden, kept = listed_columns(read, columns), listed_columns(read, keep)
    if not hidden:
        raise UserError("Name the columns to hash, as in --columns email.")
    if both := [name for name in kept if name in hidden]:
        raise UserError(f'"{both[0]}" is named in both --columns and --keep. It can be hashed or kept, not both.')
    ids, id_name = row_ids(read, id_column)
    digest = _digest(key)
    frame = read.frame.with_columns(ids.alias(id_name or "id"))
    result = frame.select(*dict.fromkeys([id_name or "id", *hidden, *kept]))
    result = result.with_columns(_hashed(result[name], digest) for name in hidden)
    if path:
        write_table(result, path)
    if tell:
        tell(f"{result.height:,} rows. Hashed: {', '.join(hidden)}.")
        if empty := [f"{count:,} in {name}" for name in hidden if (count := result[name].null_count())]:
            tell(f"Cells with no value to hash: {', '.join(empty)}.")
        if left_out := [name for name in read.frame.columns if name not in result.columns]:
            tell(f"Left out: {', '.join(left_out)}.")
        if len(key or b"") < SHORT_SECRET_BYTES:
            tell("Without a long random secret, anyone who gets this file can test guesses against it.")
    return like(result, table)


def _read_secret(secret: str | bytes | None, file: str | Path | None) -> bytes:
    if secret is None and file is not None:
        try:
            # Editors add a line end or a byte-order mark, and the two parties must still agree.
            secret = Path(file).read_bytes().removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
        except OSError as error:
            raise UserError(f"Cannot read the secret file {file}: {error.strerror}.") from None
    elif secret is None:
        secret = os.fsencode(os.environ.get(SECRET_VARIABLE, "").rstrip("\r\n"))
    if not secret.strip():
        raise UserError(
            f"Hashing needs a secret that both parties share, and it is missing or empty. Set {SECRET_VARIABLE} or "
            "give --secret-file. --plain gives bare SHA-256, which anyone can undo by guessing."
        )
    return secret.encode() if isinstance(secret, str) else secret


def _digest(key: bytes | None) -> Callable[[bytes], bytes]:
    if key is None:
        return lambda value: hashlib.sha256(value).digest()
    return lambda value: hmac.digest(key, value, "sha256")


def _hashed(column: pl.Series, digest: Callable[[bytes], bytes]) -> pl.Series:
    # Once hashed, "N/A" would pass for one customer, and the two ways to encode "é" for two.
    column = blank_placeholders(column).str.normalize("NFC")

    def of_part(part: slice) -> pl.Series:
        values = ((value or "").strip().lower() for value in column[part].to_list())
        return pl.Series(column.name, [digest(value.encode()).hex() if value else None for value in values], pl.String)

    return pl.concat(map(of_part, in_parts(len(column), VALUES_AT_ONCE)))
