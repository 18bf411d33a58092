"""`er review`."""

from functools import partial
from typing import Annotated

import typer

from er.cli import options
from er.cli.match import Workspace, settings_of
from er.cli.output import say


def command(
    left: options.Left,
    right: options.Right,
    workspace: Workspace = None,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1. Default: a free one.", show_default=False)] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = False,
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
    threshold: options.Threshold = None,
    encoder: options.Encoder = None,
    quiet: options.Quiet = False,
) -> None:
    """Review the doubtful pairs in a browser. Prints the page's address, and runs until Ctrl-C."""
    from er.commands.review import review

    given, tell = settings_of(locals()), partial(say, quiet=quiet)

    def ready(address: str) -> None:
        tell("Open this address in your browser. Each verdict is saved at once; press Ctrl-C to stop.")
        print(address, flush=True)

    given |= {"workspace": workspace, "port": port, "browser": browser, "ready": ready}
    verdicts = review(left, right, progress=not quiet, tell=tell, **given)
    tell(f"Verdicts saved for these tables: {len(verdicts):,}. er match obeys them.")
