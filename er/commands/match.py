"""Pair two tables, either of which may be free text."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from er.errors import UserError
from er.matching.inputs import Inputs, read_inputs
from er.matching.result import result_table
from er.progress import Progress
from er.settings import load_settings
from er.tables.frames import like
from er.tables.read import Source
from er.tables.sources import would_include
from er.tables.write import check_output, write_table
from er.workspace.job import run_job

Tell = Callable[[str], None]


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)


def match(
    left: Source,
    right: Source,
    *,
    output: str | Path | None = None,
    config: str | Path | None = None,
    workspace: str | Path | None = None,
    report: str | Path | None = None,
    progress: bool = False,
    tell: Tell | None = None,
    **options: Any,
) -> Any:
    """One row per pair and per unpaired row, as a frame of the same library as `left`.

    `options` are the fields of `er.settings.Settings`, and override those in the TOML file `config`.
    With `output`, the result is also written there; an `.xlsx` file becomes a workbook with totals.
    `report` names an HTML file for the overview. The verdicts and trained model of `workspace` (by default `.er/`)
    apply if it exists. Lines set aside from an input give a warning, unless `tell` takes the messages.
    """
    settings = load_settings(config, **options)
    path = None if output is None else Path(output)
    check_output(path, (left, right))
    if report is not None:
        _check_report(Path(report), (left, right))
    inputs = read_inputs(left, right, settings)
    tell_notes(inputs, tell or warn)
    if workspace is not None and not Path(workspace).exists():
        (tell or warn)(f"The workspace {workspace} does not exist, so no verdicts and no trained model apply.")
    job = run_job(inputs, settings, workspace, Progress(progress))
    if tell and job.taught:
        tell(job.taught)
    result = result_table(inputs, job.decided.pairs)
    if path:
        _write(path, result, inputs)
    if report is not None:
        from er.review.report import write_report

        write_report(Path(report), inputs, job.decided)
    return like(result, left)


def tell_notes(inputs: Inputs, tell: Tell) -> None:
    """Pass on which lines of the inputs were set aside."""
    for note in (*inputs.left.table.notes, *inputs.right.table.notes):
        tell(note)


def _write(path: Path, result: pl.DataFrame, inputs: Inputs) -> None:
    if path.suffix.lower() == ".xlsx":
        from er.tables.workbook import write_reconciliation

        write_reconciliation(path, result, inputs.left.money, inputs.right.money)
    else:
        write_table(result, path)


def _check_report(path: Path, inputs: tuple[Source, Source]) -> None:
    folder = Path(os.path.realpath(path)).parent
    faults = {
        "it is also an input, or would be read as one": any(would_include(source, path) for source in inputs),
        "it is a folder": path.is_dir(),
        "a report's extension must be .html": path.suffix.lower() not in (".html", ".htm"),
        f"the folder {path.parent} does not exist": not folder.is_dir(),
        "permission denied": not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)),
    }
    if fault := next((fault for fault, found in faults.items() if found), None):
        raise UserError(f"Cannot write {path}: {fault}.")
