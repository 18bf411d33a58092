"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

import typer

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Write here: .csv, .parquet, .jsonl or .xlsx. Default: CSV on standard output."),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress and no summary.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet to read from a workbook.")]
DateOrder = Annotated[str | None, typer.Option(help="How to read dates like 03/04/2025: dmy, mdy or ymd.")]
