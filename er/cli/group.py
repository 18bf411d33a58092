"""Find the duplicates within one table."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import er
from er.cli import options
from er.cli.options import emit, say


def group(
    table: options.Left,
    output: options.Output = None,
    id_column: options.Id = None,
    columns: options.Columns = None,
    threshold: Annotated[
        float, typer.Option(help="Merge rows from this confidence; higher makes smaller groups.")
    ] = 0.5,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    workspace: Annotated[Path | None, typer.Option(help="The folder of verdicts and group ids. Default: .er")] = None,
    keep_ids: Annotated[
        bool, typer.Option(help="Give groups the ids that they had in the last run, and store them for the next.")
    ] = True,
    quiet: options.Quiet = False,
) -> None:
    """Find the duplicates within one table."""
    result = er.group(
        table,
        output=output,
        id_column=id_column,
        columns=options.assignments(columns),
        sheet=sheet,
        encoding=encoding,
        date_order=date_order,
        threshold=threshold,
        workspace=workspace,
        keep_ids=keep_ids,
        progress=not quiet,
        tell=partial(say, quiet=quiet),
    )
    if output is None:
        emit(result, None)
    groups = result["group"]
    say(
        f"{len(groups):,} rows form {groups.n_unique():,} groups; {groups.is_duplicated().sum():,} rows have "
        f"duplicates, and {(result['confidence'] < 0.9).sum():,} have a confidence below 0.9.",
        quiet,
    )
