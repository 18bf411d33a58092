"""Pair two tables, either of which may be free text."""

from pathlib import Path
from typing import Any

from er.matching.decide import decide
from er.matching.inputs import read_inputs
from er.matching.model import shipped_model
from er.matching.pipeline import investigate, start_search
from er.matching.result import result_table
from er.progress import Progress
from er.settings import load_settings
from er.tables.frames import like
from er.tables.read import Source
from er.tables.write import check_output, write_table


def match(
    left: Source,
    right: Source,
    *,
    output: str | Path | None = None,
    config: str | Path | None = None,
    progress: bool = False,
    **options: Any,
) -> Any:
    """One row per pair and per unpaired row, as a frame of the same library as `left`.

    `options` are the fields of `er.settings.Settings`, and override those in the TOML file `config`.
    With `output`, the result is also written there; an `.xlsx` file becomes a workbook with totals.
    """
    settings = load_settings(config, **options)
    path = None if output is None else Path(output)
    check_output(path, (left, right))
    inputs = read_inputs(left, right, settings)
    findings = investigate(start_search(inputs, settings, Progress(progress)), settings)
    result = result_table(inputs, decide(findings, shipped_model(), settings).pairs)
    if path and path.suffix.lower() == ".xlsx":
        from er.tables.workbook import write_reconciliation

        write_reconciliation(path, result, inputs.left.money, inputs.right.money)
    elif path:
        write_table(result, path)
    return like(result, left)
