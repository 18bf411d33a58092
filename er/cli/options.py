"""What the commands share: options that mean the same in each, and where results and messages go."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from er.errors import UserError
from er.settings import CARDINALITIES

if TYPE_CHECKING:
    import polars as pl

Left = Annotated[str, typer.Argument(help="A file, folder, glob or database URL, or - for standard input.")]
Right = Annotated[str, typer.Argument(help="The other table. Either may be the notes.")]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", help="Write here: .csv, .tsv, .parquet, .jsonl or .xlsx. Default: CSV on standard output."
    ),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress and no summary.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet to read from a workbook.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The encoding of text files that declare none, such as cp1250.")
]
DateOrder = Annotated[str | None, typer.Option(help="How to read dates like 03/04/2025: dmy, mdy or ymd.")]
Workspace = Annotated[
    Path | None, typer.Option(help="The folder of verdicts, closed periods and trained models. Default: .er")
]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings. Flags override it.")]
Id = Annotated[
    str | None, typer.Option("--id", "--left-id", help='The column of ids. Default: "id", else the row number.')
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=KIND", help="What a column holds: name, code, date, amount, ignore..."),
]
LeftId = Annotated[str | None, typer.Option(help='The column of left ids. Default: "id", else the row number.')]
RightId = Annotated[str | None, typer.Option(help="The column of right ids.")]
LeftColumn = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=KIND", help="What a left column holds: amount, date, code, name, text, ignore..."),
]
RightColumn = Annotated[list[str] | None, typer.Option(metavar="NAME=KIND", help="What a right column holds.")]
LeftSheet = Annotated[str | None, typer.Option(help="The sheet of the left workbook, if it differs.")]
RightSheet = Annotated[str | None, typer.Option(help="The sheet of the right workbook, if it differs.")]
LeftEncoding = Annotated[str | None, typer.Option(metavar="NAME", help="The left file's encoding, if it differs.")]
RightEncoding = Annotated[str | None, typer.Option(metavar="NAME", help="The right file's encoding, if it differs.")]
Cardinality = Annotated[str | None, typer.Option(help=f"Whether rows may share a partner: {', '.join(CARDINALITIES)}.")]
Precision = Annotated[
    float | None, typer.Option(help="The share of accepted pairs that must be right. Default: 0.998.")
]
Threshold = Annotated[float | None, typer.Option(help="Accept pairs from this confidence, whatever the precision.")]
Encoder = Annotated[str | None, typer.Option(help='The text encoder: a Hugging Face name, a folder, or "none".')]
Books = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which set of books these tables are. Default: told from the tables.")
]
Within = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=TOLERANCE", help="Pair only rows this close: amount=5%, total=amount=0.50, date=7d."),
]
Block = Annotated[list[str] | None, typer.Option(metavar="A=B", help="Pair only rows that agree in these columns.")]
Command = Callable[..., None]

READING = {
    "config": Config,
    "left_id": LeftId,
    "right_id": RightId,
    "left_column": LeftColumn,
    "right_column": RightColumn,
    "sheet": Sheet,
    "left_sheet": LeftSheet,
    "right_sheet": RightSheet,
    "encoding": Encoding,
    "left_encoding": LeftEncoding,
    "right_encoding": RightEncoding,
    "date_order": DateOrder,
    "books": Books,
}
LEARNING = READING | {"cardinality": Cardinality, "encoder": Encoder, "precision": Precision}
LEARNING |= {"within": Within, "block": Block}
MATCHING = LEARNING | {"threshold": Threshold}


def assignments(given: list[str] | None) -> dict[str, str]:
    """Repeated NAME=VALUE flags as a dictionary."""
    if malformed := [text for text in given or () if "=" not in text]:
        raise UserError(f'"{malformed[0]}" must have the form NAME=KIND, such as total=amount.')
    return {name: value for name, _, value in (text.rpartition("=") for text in given or ())}


def with_settings(flags: dict[str, Any]) -> Callable[[Command], Command]:
    """Give a command these flags. It receives them in its `**settings`, named as the Python functions take them."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            for side in ("left", "right"):
                given[f"{side}_columns"] = assignments(given.pop(f"{side}_column"))
            command(**given)

        *own, _ = inspect.signature(command).parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(name, keyword, default=None, annotation=flag) for name, flag in flags.items()]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
        return run

    return decorate


def emit(frame: "pl.DataFrame", output: Path | None) -> None:
    from er.tables.write import write_table

    write_table(frame, output)


def say(message: str, quiet: bool) -> None:
    from er.messages import Alert

    if not quiet or isinstance(message, Alert):
        print(message, file=sys.stderr)
