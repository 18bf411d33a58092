"""The one way in: a file, folder, glob, standard input or data frame becomes a table of text."""

import os
import sys
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from er.errors import UserError
from er.tables.frames import as_polars, as_text
from er.tables.table import Table

__all__ = ["Source", "Table", "read_table", "source_files"]

Source: TypeAlias = str | os.PathLike[str] | pl.DataFrame | Any
"""A path, folder or glob, "-" for standard input, or a pandas, Polars or Arrow frame."""


def source_files(source: Source) -> list[Path]:
    return [Path(source)] if isinstance(source, str | os.PathLike) and str(source) != "-" else []


def read_table(source: Source, sheet: str | None = None, name: str | None = None) -> Table:
    if not isinstance(source, str | os.PathLike):
        return Table(name or "the table", as_text(as_polars(source)))
    path = Path(source)
    name = name or str(source)
    if str(source) != "-" and not path.is_file():
        raise UserError(f"{name} does not exist.")
    data = sys.stdin.buffer.read() if str(source) == "-" else path.read_bytes()
    if not data.strip():
        raise UserError(f"{name} is empty.")
    if path.suffix == ".parquet":
        frame = pl.read_parquet(data)
    elif path.suffix == ".txt":
        frame = pl.DataFrame({"text": [line for line in data.decode().splitlines() if line.strip()]})
    else:
        frame = pl.read_csv(data, infer_schema=False)
    return Table(name, as_text(frame))
