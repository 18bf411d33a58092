"""The result table of a watcher, and the locks that make it the only one to write its files."""

import os
from contextlib import ExitStack
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from er.errors import UserError
from er.jobs.watch.changes import IDS, PAIR
from er.jobs.watch.state import State
from er.matching.inputs import Inputs
from er.matching.result import COLUMNS, result_table
from er.tables.write import write_table


def lock_beside(path: Path, held: ExitStack) -> None:
    """The system frees the lock when its process ends, however that happens."""
    real = Path(os.path.realpath(path))
    try:
        held.enter_context(FileLock(real.with_name(f".{real.name}.lock"), timeout=0, thread_local=False))
    except Timeout:
        raise UserError(f"Another watcher is already keeping {path}. Stop it, or write somewhere else.") from None
    except OSError as error:
        raise UserError(f"Cannot write beside {path}: {error.strerror}.") from None


def current_result(state: State, output: Path | None = None) -> pl.DataFrame:
    """The table that `er match` gives, which is also written to `output`."""
    inputs = state.inputs() if state.size else None
    if inputs is None:
        result = pl.DataFrame(schema={name: (PAIR | {"fee": pl.Float64}).get(name, pl.String) for name in COLUMNS})
    else:
        result = _result(inputs, state)
    if inputs and output and output.suffix.lower() == ".xlsx":
        from er.tables.workbook import write_reconciliation

        write_reconciliation(output, result, inputs.left.money, inputs.right.money)
    elif output:
        write_table(result, output)
    return result


def _result(inputs: Inputs, state: State) -> pl.DataFrame:
    named = {"record": inputs.records.label, "note": inputs.notes.label}
    places = {name: (state.rows[side].alive.cumsum() - 1)[state.pairs[side].to_numpy()] for name, side in named.items()}
    pairs = state.pairs.select("confidence", "decision", "ambiguous", "reason", sum=pl.lit(None, pl.Int64), **places)
    groups = state.pairs.select(*IDS, "group").drop_nulls()
    return (
        result_table(inputs, pairs)
        .drop("group")
        .join(groups, on=IDS, how="left", maintain_order="left")
        .select(*COLUMNS, pl.exclude(COLUMNS))
    )
