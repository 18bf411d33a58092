"""Build or update a stored index of a reference table, and look rows up in it."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import er
from er.cli import options
from er.cli.options import emit, say


def index(
    reference: options.Left,
    output: Annotated[Path, typer.Option("--output", "-o", help="The index's folder. An index there is updated.")],
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The columns to search by. Default: all but the ids.")
    ] = None,
    right_id: Annotated[
        str | None, typer.Option("--right-id", "--id", help='The column of ids. Default: "id", else the row number.')
    ] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    encoder: Annotated[
        str | None, typer.Option(help="Also search by meaning, with this text encoder. Default: none.")
    ] = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Start afresh, whatever index the folder holds.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Build or update a stored index of a reference table."""
    er.index(
        reference,
        output,
        columns=columns,
        right_id=right_id,
        sheet=sheet,
        encoding=encoding,
        encoder=encoder,
        rebuild=rebuild,
        progress=not quiet,
        tell=partial(say, quiet=quiet),
    )


def lookup(
    index: Annotated[Path, typer.Argument(help="A folder that er index has built.", show_default=False)],
    queries: options.Left,
    output: options.Output = None,
    on: Annotated[
        list[str] | None,
        typer.Option(metavar="A=B", help="Compare query column A with indexed column B. Default: equal names."),
    ] = None,
    top: Annotated[int, typer.Option(help="The most rows for one query.")] = 1,
    threshold: Annotated[
        float | None,
        typer.Option(help="The lowest similarity to list. Default: 0.5, or less for a likely row."),
    ] = None,
    delimiters: Annotated[
        str | None, typer.Option(help="The characters that part words, besides spaces. Default: ,;:/\\|-_&+()")
    ] = None,
    left_id: options.LeftId = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    encoder: Annotated[str | None, typer.Option(help="The encoder that the index must have been built with.")] = None,
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="Search even if the reference has changed.")
    ] = False,
    quiet: options.Quiet = False,
) -> None:
    """Look rows up in a stored index: exact matches first, then fuzzy ones."""
    stated = {"threshold": threshold, "delimiters": delimiters}
    given: dict[str, Any] = {name: value for name, value in stated.items() if value is not None}
    result = er.lookup(
        index, queries, output=output, on=on, top=top, left_id=left_id, sheet=sheet, encoding=encoding,
        encoder=encoder, allow_stale=allow_stale, progress=not quiet, tell=partial(say, quiet=quiet), **given,
    )  # fmt: skip
    if output is None:
        emit(result, None)
