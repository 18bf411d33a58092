"""Fuzzy join on named columns."""

from functools import partial
from typing import Annotated

import typer

import er
from er.cli import options
from er.cli.options import emit, say


def join(
    left: options.Left,
    right: Annotated[list[str], typer.Argument(help="The tables to join to it, in turn.", show_default=False)],
    on: Annotated[
        list[str] | None,
        typer.Option(metavar="A=B", help="Compare left column A with right column B. Repeat it; A=B:2 is a weight."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="auto (the default), edit_ratio, jaro_winkler, token_set or semantic.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The lowest score that matches. Default: 0.5 for auto, else 0.85.")
    ] = None,
    block: Annotated[list[str] | None, typer.Option(metavar="A=B", help="Columns that must agree exactly.")] = None,
    within: Annotated[
        list[str] | None, typer.Option(metavar="A=5%", help="A tolerance: amount=5%, amount=0.50, date=7d, A=B=7d.")
    ] = None,
    how: Annotated[str | None, typer.Option(help="The rows to keep: left (the default), inner, right or full.")] = None,
    top: Annotated[int | None, typer.Option(help="The most partners for one left row. Default: 1.")] = None,
    output: options.Output = None,
    config: options.Config = None,
    left_id: Annotated[str | None, typer.Option(help="Check that this left column gives each row its own id.")] = None,
    right_id: Annotated[str | None, typer.Option(help="The same, for each right table.")] = None,
    sheet: options.Sheet = None,
    left_sheet: options.LeftSheet = None,
    right_sheet: options.RightSheet = None,
    encoding: options.Encoding = None,
    left_encoding: options.LeftEncoding = None,
    right_encoding: options.RightEncoding = None,
    date_order: options.DateOrder = None,
    encoder: options.Encoder = None,
    quiet: options.Quiet = False,
) -> None:
    """Fuzzy join on named columns."""
    result = er.join(
        left, *right, output=output, config=config, progress=not quiet, tell=partial(say, quiet=quiet),
        left_id=left_id, right_id=right_id,
        on=on, method=method, threshold=threshold, block=block, within=within, how=how, top=top,
        sheet=sheet, left_sheet=left_sheet, right_sheet=right_sheet, date_order=date_order, encoder=encoder,
        encoding=encoding, left_encoding=left_encoding, right_encoding=right_encoding,
    )  # fmt: skip
    if output is None:
        emit(result, None)
