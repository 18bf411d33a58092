"""`er train`."""

import sys
from functools import partial
from typing import Annotated

import typer

from er.cli import options
from er.cli.match import Workspace, settings_of
from er.cli.output import emit, say
from er.errors import UserError


def command(
    left: options.Left,
    right: options.Right,
    labels: Annotated[
        str | None, typer.Option(help="Learn from this file of verdicts or true pairs, not from the workspace's.")
    ] = None,
    workspace: Workspace = None,
    output: options.Output = None,
    config: options.Config = None,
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
    encoder: options.Encoder = None,
    quiet: options.Quiet = False,
) -> None:
    """Learn from the recorded verdicts, and use the new model if it is no worse."""
    from er.commands.train import train
    from er.tables.write import check_output

    check_output(output, [left, right, *filter(None, [labels])])
    given, tell = settings_of(locals()), partial(say, quiet=quiet)
    table = train(
        left, right, labels=labels, workspace=workspace, progress=not quiet, tell=tell, announce=_announce, **given
    )
    emit(table, output)


def _announce(message: str) -> None:
    """Said even with --quiet. A person at a terminal can still say no."""
    print(message, file=sys.stderr, flush=True)
    if sys.stdin.isatty() and sys.stderr.isatty() and not typer.confirm("Send them?", err=True):
        raise UserError("Nothing was sent, and no model was trained.")
