"""Close a period, or reopen one."""

from functools import partial
from typing import Annotated, Any

import typer

import er
from er.cli import options
from er.cli.options import MATCHING, emit, say, with_settings


@with_settings(MATCHING)
def close(
    left: Annotated[str | None, typer.Argument(help="The left table, as given to er match.")] = None,
    right: Annotated[str | None, typer.Argument(help="The right table.")] = None,
    period: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to call the period, such as 2025-01.")
    ] = None,
    reopen: Annotated[
        str | None, typer.Option(metavar="NAME", help="Reopen this period. No tables are needed.")
    ] = None,
    history: Annotated[bool, typer.Option("--history", help="List every close and reopening.")] = False,
    output: options.Output = None,
    who: Annotated[str | None, typer.Option(help="Who closes or reopens it. Default: your login name.")] = None,
    comment: Annotated[str | None, typer.Option(help="A note for the history, such as why it is reopened.")] = None,
    workspace: options.Workspace = None,
    quiet: options.Quiet = False,
    **settings: Any,
) -> None:
    """Fix a period's pairs, and carry its open rows into later matches."""
    from er.matching import summary

    table = er.close(
        left, right, period, reopen=reopen, history=history, output=output, who=who, comment=comment,
        workspace=workspace, progress=not quiet, tell=partial(say, quiet=quiet), **settings,
    )  # fmt: skip
    if output is None:
        emit(table, None)
    if period is not None:
        say(summary(table), quiet)
