"""Results go to a file or standard output; everything else goes to standard error."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def emit(frame: "pl.DataFrame", output: Path | None) -> None:
    from er.tables.write import write_table

    write_table(frame, output)


def say(message: str, quiet: bool) -> None:
    if not quiet:
        print(message, file=sys.stderr)
