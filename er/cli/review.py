"""Check a match: in a browser, with a file of verdicts, or against the true pairs."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import er
from er.cli import options
from er.cli.options import MATCHING, READING, emit, say, with_settings
from er.errors import UserError

if TYPE_CHECKING:
    import polars as pl

_SHOWN = 3
_WIDTH = 110


@with_settings(MATCHING)
def review(
    left: options.Left,
    right: options.Right,
    workspace: options.Workspace = None,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1. Default: a free one.", show_default=False)] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = False,
    quiet: options.Quiet = False,
    **settings: Any,
) -> None:
    """Review the doubtful pairs in a browser. Prints the page's address, and runs until Ctrl-C."""
    tell = partial(say, quiet=quiet)

    def ready(address: str) -> None:
        tell("Open this address in your browser. Each verdict is saved at once; press Ctrl-C to stop.")
        print(address, flush=True)

    settings |= {"workspace": workspace, "port": port, "browser": browser, "ready": ready}
    verdicts = er.review(left, right, progress=not quiet, tell=tell, **settings)
    tell(f"Verdicts saved for these tables: {len(verdicts):,}. er match obeys them.")


@with_settings(READING)
def audit(
    left: Annotated[str | None, typer.Argument(help="The left table, as given to er match.")] = None,
    right: Annotated[str | None, typer.Argument(help="The right table.")] = None,
    verdicts: Annotated[
        str | None,
        typer.Argument(
            help="A file of left_id, right_id, verdict (match, no_match, unsure or no_partner) and comment."
        ),
    ] = None,
    export: Annotated[bool, typer.Option("--export", help="Write the whole history. No tables are needed.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back what you last recorded on these tables.")] = False,
    who: Annotated[str | None, typer.Option(help="Whose verdicts these are. Default: your login name.")] = None,
    workspace: options.Workspace = None,
    output: options.Output = None,
    quiet: options.Quiet = False,
    **settings: Any,
) -> None:
    """Record a file of verdicts, which every later match obeys."""
    from er.tables.write import check_output

    tell = partial(say, quiet=quiet)
    # "--export FILE" is how many will write it, with or without the tables.
    if export and output is None and (target := left if right is None else verdicts):
        if Path(target).exists():
            raise UserError(f"{target} exists. To replace it with the history, write --export -o {target}.")
        left, right, verdicts, output = None, None, None, Path(target)
    check_output(output, filter(None, (left, right, verdicts)))
    emit(
        er.audit(left, right, verdicts, export=export, undo=undo, who=who, workspace=workspace, tell=tell, **settings),
        output,
    )


def evaluate(
    result: Annotated[str, typer.Argument(help="What er match wrote, or any table of left_id and right_id.")],
    truth: Annotated[str, typer.Argument(help="The true pairs: left_id, right_id and, if you like, kind.")],
    output: options.Output = None,
    errors: Annotated[Path | None, typer.Option(help="Write every wrong and missed pair here.")] = None,
    encoding: options.Encoding = None,
    quiet: options.Quiet = False,
) -> None:
    """Measure a result against the true pairs: precision, match rate, calibration and the errors."""
    from er.api.review import read_evaluation
    from er.tables.write import check_output

    check_output(output, [result, truth])
    check_output(errors, [result, truth])
    if output and errors and output.resolve() == errors.resolve():
        raise UserError(f"-o and --errors both name {output}. Give each a file of its own.")
    evaluation = read_evaluation(result, truth, partial(say, quiet=quiet), encoding)
    figures, mistakes = evaluation.figures(), evaluation.errors()
    emit(figures, output)
    if errors is not None:
        emit(mistakes, errors)
    lines = [*_figures_summary(dict(figures.iter_rows())), *_worst(mistakes)]
    if errors is None and mistakes.height:
        lines.append("Add --errors FILE to list them all.")
    say("\n".join(lines), quiet)


def _figures_summary(figures: dict[str, float]) -> list[str]:
    lines = [
        "Precision {precision:.2%}: {wrong_pairs:,.0f} wrong among {accepted_pairs:,.0f} accepted.",
        "Match rate {recall:.2%}: {missed_pairs:,.0f} missed among {true_pairs:,.0f} true; "
        "{recall_with_review:.2%} with review.",
        "F1 {f1:.3f}, at best {best_f1:.3f}. Calibration error {calibration_error:.4f}.",
    ]
    kinds = [f"{name.partition(':')[2]} {value:.1%}" for name, value in figures.items() if ":" in name]
    return [line.format_map(figures) for line in lines] + [f"By kind: {', '.join(kinds)}."] * bool(kinds)


def _worst(errors: "pl.DataFrame") -> list[str]:
    lines = []
    for (error,), rows in errors.group_by("error", maintain_order=True):
        lines.append(f"{str(error).capitalize()}, worst first:")
        for row in rows.head(_SHOWN).iter_rows(named=True):
            lines.append(f"  {row['left_id']} with {row['right_id']}: {row['decision']}, {row['confidence']:.3f}")
            lines += [f"    {text}" for text in (_cells(row, "left_"), _cells(row, "right_")) if text]
    return lines


def _cells(row: dict[str, Any], side: str) -> str:
    cells = [str(cell) for name, cell in row.items() if name.startswith(side) and name != f"{side}id" and cell]
    text = " ".join(" | ".join(cells).split())
    return text if len(text) <= _WIDTH else text[: _WIDTH - 1] + "…"
