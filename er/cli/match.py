"""`er match`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from er.cli import options
from er.cli.output import emit, say

Workspace = Annotated[Path | None, typer.Option(help="The folder of verdicts and trained models. Default: .er")]


def command(
    left: options.Left,
    right: options.Right,
    output: options.Output = None,
    config: options.Config = None,
    workspace: Workspace = None,
    report: Annotated[Path | None, typer.Option(help="Also write an overview to this HTML file.")] = None,
    left_id: options.LeftId = None,
    right_id: options.RightId = None,
    left_column: options.LeftColumn = None,
    right_column: options.RightColumn = None,
    sheet: options.Sheet = None,
    left_sheet: options.LeftSheet = None,
    right_sheet: options.RightSheet = None,
    date_order: options.DateOrder = None,
    cardinality: options.Cardinality = None,
    precision: options.Precision = None,
    threshold: options.Threshold = None,
    encoder: options.Encoder = None,
    quiet: options.Quiet = False,
) -> None:
    """Pair two tables, either of which may be free text."""
    from er.commands.match import match
    from er.matching.result import summary

    given, tell = settings_of(locals()), partial(say, quiet=quiet)
    result = match(
        left, right, output=output, workspace=workspace, report=report, progress=not quiet, tell=tell, **given
    )
    if output is None:
        emit(result, None)
    say(summary(result), quiet)


def settings_of(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that are settings, with their `config` file."""
    columns = {f"{side}_columns": options.assignments(arguments[f"{side}_column"]) for side in ("left", "right")}
    return {name: value for name, value in arguments.items() if name in {*options.SETTINGS, "config"}} | columns
