"""The one way out: a table goes to standard output, or to a file in the format that its extension names."""

import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from er.errors import UserError
from er.tables.read import Source, source_files

WRITERS: dict[str, Callable[[pl.DataFrame, BinaryIO], object]] = {
    ".csv": pl.DataFrame.write_csv,
    ".parquet": pl.DataFrame.write_parquet,
    ".jsonl": pl.DataFrame.write_ndjson,
}


def check_output(path: Path | None, inputs: Iterable[Source]) -> None:
    if path is None:
        return
    if path.suffix.lower() not in WRITERS:
        raise UserError(f"Cannot write {path}: end its name with one of {', '.join(WRITERS)}.")
    if not path.parent.is_dir():
        raise UserError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and any(f.exists() and path.samefile(f) for source in inputs for f in source_files(source)):
        raise UserError(f"Cannot write {path}: it is also an input. Choose another name.")


def write_table(frame: pl.DataFrame, path: Path | None) -> None:
    if path is None:
        sys.stdout.buffer.write(frame.write_csv().encode())
        return
    with replacing(path) as draft, draft.open("wb") as file:
        WRITERS[path.suffix.lower()](frame, file)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft path to write to, which takes the place of `path` only if the block ends well."""
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
