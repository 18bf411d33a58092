"""Pair two tables: once, on the samples, as files arrive, or as a large job. Explain one pair."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

import er
from er.cli import options
from er.cli.options import MATCHING, emit, say, with_settings

if TYPE_CHECKING:
    import polars as pl


@with_settings(MATCHING)
def match(
    left: options.Left,
    right: options.Right,
    output: options.Output = None,
    workspace: options.Workspace = None,
    report: Annotated[Path | None, typer.Option(help="Also write an overview to this HTML file.")] = None,
    quiet: options.Quiet = False,
    **settings: Any,
) -> None:
    """Pair two tables, either of which may be free text."""
    from er.matching import summary

    tell = partial(say, quiet=quiet)
    result = er.match(
        left, right, output=output, workspace=workspace, report=report, progress=not quiet, tell=tell, **settings
    )
    if output is None:
        emit(result, None)
    say(summary(result), quiet)


@with_settings(MATCHING)
def explain(
    left: options.Left,
    right: options.Right,
    left_row: Annotated[str, typer.Argument(metavar="LEFT_ID", help="The id of a row of LEFT.")],
    right_row: Annotated[str, typer.Argument(metavar="RIGHT_ID", help="The id of a row of RIGHT.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the match weights as a table to this file.")
    ] = None,
    workspace: options.Workspace = None,
    quiet: options.Quiet = False,
    **settings: Any,
) -> None:
    """Show each field's evidence for one pair, and what er match makes of it."""
    from rich.console import Console

    found = er.explain(
        left, right, left_row, right_row, output=output, workspace=workspace, progress=not quiet,
        tell=partial(say, quiet=quiet), **settings,
    )  # fmt: skip
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if sys.stdout.isatty():
        console = Console()
        console.print(found.drawn(console.width))
    else:
        print(found)


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put the sample files.")] = Path("er-demo"),
    output: options.Output = None,
    quiet: options.Quiet = False,
) -> None:
    """Write a sample bank feed and notes, and match them."""
    from er.api.match import SAMPLES, demo
    from er.matching import summary
    from er.tables.write import check_output

    bank, notes, truth = (folder / name for name in SAMPLES)
    result = demo(folder)
    # Checked only now, as the output may lie in the folder that the demo makes.
    check_output(output, (bank, notes, truth))
    emit(result, output)
    say(f"{summary(result)}\nNext, try: er review {bank} {notes}", quiet)


@with_settings(MATCHING)
def watch(
    left: Annotated[Path, typer.Argument(help="The folder of one side's files.", metavar="LEFT_DIR")],
    right: Annotated[Path, typer.Argument(help="The folder of the other side's files.", metavar="RIGHT_DIR")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The result to keep current: .csv, .parquet, .jsonl or .xlsx.")
    ],
    once: Annotated[bool, typer.Option("--once", help="Catch up and exit.")] = False,
    changes: Annotated[
        Path | None, typer.Option(help="Append each pair added, changed or withdrawn to this .jsonl file.")
    ] = None,
    workspace: Annotated[
        Path | None, typer.Option(help="The folder of verdicts, models and state. Default: .er")
    ] = None,
    quiet: options.Quiet = False,
    **settings: Any,
) -> None:
    """Keep a result current as files arrive in two folders."""
    # Imported first: Polars installs a Ctrl-C handler of its own, which would abort the query in hand.
    from er.matching import summary

    with _stopping_on_signal() as stop:
        result = er.watch(
            left,
            right,
            output,
            once=once,
            stop=stop,
            on_change=lambda batch: say(_described(batch), quiet),
            changes=changes,
            workspace=workspace,
            progress=not quiet,
            # A skipped file is no progress message: under cron it is the one thing to hear of.
            tell=lambda message: say(message, quiet=False),
            **settings,
        )
    say(summary(result), quiet)


def _described(changes: "pl.DataFrame") -> str:
    counts = (f"{(changes['change'] == kind).sum():,} {kind}" for kind in ("added", "changed", "withdrawn"))
    return f"{time.strftime('%H:%M:%S')} Pairs: {', '.join(counts)}."


@contextmanager
def _stopping_on_signal() -> Iterator[Event]:
    """The first Ctrl-C lets the update in hand finish. A second one does not wait."""
    stop = Event()

    def ask_to_stop(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {number: signal.signal(number, ask_to_stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def batch(
    job: Annotated[Path, typer.Argument(help="The job, as a TOML file.", show_default=False)],
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="A file or database URL, in place of the job's output.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the SQL and the counts; score nothing.")] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="local|ADDRESS", help="Score on Ray. Default: local processes.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Units scored at once. Default: one for each core.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the output table if it exists.")] = False,
    workspace: Annotated[
        Path | None, typer.Option(help="Where trained models, finished units and MLflow runs are. Default: .er/")
    ] = None,
    left_id: options.LeftId = None,
    right_id: options.RightId = None,
    encoding: options.Encoding = None,
    precision: options.Precision = None,
    threshold: options.Threshold = None,
    quiet: options.Quiet = False,
) -> None:
    """Run a large job: a pre-filter in SQL, then scoring by segment."""
    result = er.batch(
        job, output=output, dry_run=dry_run, ray=ray, workers=workers, replace=replace, workspace=workspace,
        left_id=left_id, right_id=right_id, encoding=encoding, precision=precision, threshold=threshold,
        progress=not quiet, tell=partial(say, quiet=quiet), collect=False,
    )  # fmt: skip
    if result is not None and not dry_run:
        emit(result, None)
