"""`er.convert`: any statement as one clean table."""

import warnings
from collections.abc import Mapping
from typing import Any

from er.tables.frames import like
from er.tables.read import Source, read_table
from er.tables.statement import read_statement


def convert(
    source: Source,
    sheet: str | None = None,
    date_order: str | None = None,
    *,
    decimal_mark: str | None = None,
    currency: str | None = None,
    kinds: Mapping[str, str] | None = None,
) -> Any:
    """One row per transaction, as a frame of the source's library.

    The columns are `date`, `amount` (a decimal; money out is negative), `currency`, `counterparty`, its `account`,
    `reference`, `description`, then the source's other columns. `kinds` corrects what a column is taken for.
    A reading that had to be assumed, or a row that was set aside, gives a warning.
    """
    table = read_table(source, sheet)
    statement = read_statement(table, date_order, decimal_mark, currency, kinds)
    for note in statement.notes[len(table.notes) :]:
        warnings.warn(f"{table.name}: {note}", stacklevel=2)
    return like(statement.frame, source)
