"""Fuzzy join on named columns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from er.errors import UserError
from er.joining.join import join_step
from er.joining.steps import load_steps
from er.messages import Progress, Tell, warn
from er.settings import listing_keywords
from er.tables.frames import as_polars, like
from er.tables.read import read_table
from er.tables.sources import Source
from er.tables.table import Table, row_ids
from er.tables.write import check_output, write_table


class StepKeywords(TypedDict, total=False):
    """The fields of `er.joining.steps.Step` as keywords. None leaves one as the file or the default has it."""

    on: str | Sequence[str] | Mapping[str, str] | None
    block: str | Sequence[str] | Mapping[str, str] | None
    within: str | Sequence[str] | Mapping[str, str | float] | None
    method: str | None
    threshold: float | None
    how: str | None
    top: int | None
    encoder: str | Path | None
    date_order: str | None
    sheet: str | None
    encoding: str | None


@listing_keywords
def join(
    left: Source,
    *right: Source,
    output: str | Path | None = None,
    config: str | Path | None = None,
    left_id: str | None = None,
    right_id: str | None = None,
    left_sheet: str | None = None,
    right_sheet: str | None = None,
    left_encoding: str | None = None,
    right_encoding: str | None = None,
    progress: bool = False,
    tell: Tell | None = None,
    **options: Unpack[StepKeywords],
) -> Any:
    """The left table with each right table's columns added in turn, as a frame of the same library as `left`.

    The keywords from `on` onwards are written as the flags are: `on=["name=company:2", "city"]`,
    `within="date=7d"`. They hold for every step, and override the TOML file `config`.
    `tell` takes each step's counts. It also takes the warnings on lines set aside and cells that cannot be read.
    """
    sources = [each for given in right for each in (given if isinstance(given, list | tuple) else [given])]
    if not sources:
        raise UserError("Give at least one right table to join.")
    steps = load_steps(len(sources), config, options)
    path = None if output is None else Path(output)
    check_output(path, (left, *sources))
    joined = _read(
        left, left_sheet or options.get("sheet"), left_encoding or steps[0].encoding, "the left table", left_id
    )
    tables = [
        _read(source, right_sheet or step.sheet, right_encoding or step.encoding, "the right table", right_id)
        for source, step in zip(sources, steps, strict=True)
    ]
    tell_or_warn = tell or warn
    for remark in dict.fromkeys(remark for table in (joined, *tables) for remark in table.remarks):
        tell_or_warn(remark)
    for number, (table, step) in enumerate(zip(tables, steps, strict=True), 1):
        frame, counts = join_step(joined, table, step, number, Progress(progress), tell_or_warn)
        if tell:
            tell(counts)
        joined = Table(f"the result of step {number}", frame)
    if path:
        write_table(joined.frame, path)
    return like(joined.frame, left)


def _read(source: Source, sheet: str | None, encoding: str | None, name: str, id_column: str | None) -> Table:
    """A file's cells are text; a frame's keep their types."""
    table = read_table(source, sheet, name, encoding)
    if id_column is not None:
        row_ids(table, id_column)
    if not isinstance(source, str | os.PathLike):
        typed = as_polars(source)
        return replace(
            table, frame=table.frame.with_columns(typed[name] for name in table.frame.columns if name in typed)
        )
    return table
