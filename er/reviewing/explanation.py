"""`er explain`: what a match made of one pair and why, as values and as text for a terminal."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from io import StringIO
from typing import Any

import numpy as np
import polars as pl
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from er.errors import UserError
from er.fields.comparison import PAIR, Pairs, among, pairs_of
from er.matching import decision
from er.messages import some
from er.reviewing.highlight import read_pair_mentions, shown_cells
from er.reviewing.waterfall import NEGLIGIBLE, Waterfall, waterfalls
from er.tables.inputs import Input, Inputs
from er.tables.ledger import short_names
from er.workspace.run import MatchRun

NOT_CHOSEN = "not chosen"
WIDTH = 120  # characters, where there is no terminal to ask
LONGEST_CELL = 200
MOST_IDS_SEARCHED = 20_000  # for one that is spelled alike
# Control characters, line breaks, and the marks that turn text round.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Explanation:
    """`print` shows all of it. For a pair that `er match` lists, the first five values are those of its line."""

    left_id: str
    right_id: str
    confidence: float
    decision: str  # "match", "review" or "not chosen"
    reason: str
    threshold: float
    remarks: tuple[str, ...]  # such as what each row was paired with instead
    weights: Any  # a frame with one row for each step of the waterfall
    names: tuple[str, str] = field(repr=False)  # of the two tables
    rows: tuple[dict[str, str], ...] = field(repr=False)  # the filled cells of the left and the right row
    waterfall: Waterfall = field(repr=False)

    def __str__(self) -> str:
        page = StringIO()
        Console(file=page, width=WIDTH, color_system=None, force_jupyter=False).print(self.drawn(WIDTH))
        return "\n".join(line.rstrip() for line in page.getvalue().splitlines())

    def drawn(self, width: int) -> RenderableType:
        rows, outcome = Table.grid(padding=(0, 2)), Table.grid(padding=(0, 2))
        for grid in (rows, outcome):
            grid.add_column(style="bold", overflow="fold")
            grid.add_column(overflow="fold")
        for row_id, name, cells in zip((self.left_id, self.right_id), self.names, self.rows, strict=True):
            said = (
                f"{column}: {cell[:LONGEST_CELL]}{'…' * (len(cell) > LONGEST_CELL)}" for column, cell in cells.items()
            )
            rows.add_row(_text(f"{row_id} in {name}"), _text(" | ".join(said)))
        outcome.add_row("Confidence", f"{self.confidence:.4f} (pairs are accepted from {self.threshold:.4g})")
        outcome.add_row("Decision", self.decision)
        outcome.add_row("Reason", _text(self.reason))
        for remark in self.remarks:
            outcome.add_row("", _text(remark))
        return Group(rows, "", self._chart(width), "", outcome)

    def _chart(self, width: int) -> Table:
        """In a narrow terminal, the two values stand below the finding."""
        is_wide, span = width >= WIDTH, 21 if width >= WIDTH else 15
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for header in ("Comparison", *(self.names if is_wide else ()), "Finding"):
            table.add_column(_text(header), overflow="fold")
        table.add_column("Weight", justify="right", no_wrap=True)
        table.add_column("Waterfall", no_wrap=True, min_width=span)
        zero = min(round(self.waterfall.zero(span)), span - 1)
        for step, (start, end) in zip(self.waterfall.steps, self.waterfall.bars(span), strict=True):
            bar = Text(" " * zero + "|" + " " * (span - zero - 1), "dim")
            if abs(step.weight) >= NEGLIGIBLE:
                first = min(round(start), span - 1)
                last = max(round(end), first + 1)
                mark, colour = ("+", "green") if step.weight > 0 else ("-", "red")
                bar = Text.assemble(bar[:first], (mark * (last - first), colour), bar[last:])
            said = [_text(each) for each in (step.left, step.right, step.finding)]
            if not is_wide:
                values = [_text(f"{step.left} / {step.right}".strip(), "dim")] * bool(step.left or step.right)
                said = [Text("\n").join([said[-1], *values])]
            is_total = step is self.waterfall.steps[-1]
            table.add_row(_text(step.name), *said, f"{step.weight:+z.2f}", bar, style="bold" if is_total else None)
        return table


def printable(text: str) -> str:
    """Whatever could steer a terminal becomes a space or a replacement mark."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def _text(text: str, style: str = "") -> Text:
    """Rich reads no markup in a `Text`."""
    return Text(printable(text), style)


def find_pair(inputs: Inputs, left_id: str, right_id: str) -> Pairs:
    """The two rows, numbered as in the pipeline."""
    left, right = inputs.left, inputs.right
    if left_id in left.ids and right_id in right.ids:
        return pairs_of(inputs.with_rows(pl.DataFrame({"left_id": [left_id], "right_id": [right_id]})))
    if left_id in right.ids and right_id in left.ids:
        raise UserError(
            printable(f"Give the id from {left.table.name} first: {right_id} {left_id}, not {left_id} {right_id}.")
        )
    wanted = (left, right, left_id), (right, left, right_id)
    raise UserError(printable(" ".join(_no_such_row(*each) for each in wanted if each[2] not in each[0].ids)))


def _no_such_row(table: Input, other: Input, row_id: str) -> str:
    said = f'{table.table.name} has no row with the id "{row_id}".'
    if table.id_column is None:
        return f"{said} It has no id column, so its rows are numbered from 1; --{table.label}-id names one."
    if row_id in other.ids:
        return f"{said} That is an id of {other.table.name}."
    known = {each.casefold(): each for each in table.ids.head(MOST_IDS_SEARCHED)}
    if nearest := get_close_matches(row_id.casefold(), known, n=1, cutoff=0.75):
        return f'{said} Did you mean "{known[nearest[0]]}"?'
    return f"{said} Its ids are {some(table.ids)}."


def explain_pair(run: MatchRun, pair: Pairs) -> Explanation:
    inputs = run.inputs
    ids = inputs.with_ids(pl.DataFrame(pair._asdict())).select("left_id", "right_id").row(0, named=True)
    [waterfall], result = waterfalls(run, pair, read_pair_mentions(inputs, pair)), run.result()
    remarks = [f"The pair breaks the rule {name}." for name in waterfall.broken_rules]
    if (listed := result.filter(**ids)).height:
        confidence, decided, reason, group = listed.select("confidence", "decision", "reason", "group").row(0)
        remarks += [_on_group(result.filter(group=group))] if group else []
    else:
        compared = run.linker.explain(pair)
        decided, reason = NOT_CHOSEN, run.waits.with_true_lags(compared)["reason"].item()
        scored = run.decided.scored
        if among(pair, run.linker.labels.rejected).any():
            remarks.append("A person has rejected this pair.")
        if not among(pair, scored).any():
            scored = _scored_with(run, compared.drop("reason", "ambiguous"))
            remarks.append("The pair was no candidate in the match, so it was scored only now, beside its rivals.")
        confidence = decision.reported(scored.filter(among(pairs_of(scored), compared))["confidence"]).item()
        remarks += [sentence for side in ("left", "right") for sentence in _instead(result, side, ids[f"{side}_id"])]
    names = ("comparison", "left", "right", "finding", "match_weight", "running_total")
    weights = pl.DataFrame([tuple(step) for step in waterfall.steps], names, orient="row")
    rows = {table.label: int(row[0]) for table, row in zip((inputs.records, inputs.notes), pair, strict=True)}
    return Explanation(
        **ids,
        confidence=confidence,
        decision=decided,
        reason=reason,
        threshold=run.decided.threshold,
        remarks=tuple(remarks),
        weights=weights.with_columns(pl.col(names[-2:]).round(4)),
        names=short_names(inputs.left, inputs.right),
        rows=tuple(shown_cells(table, rows[table.label]) for table in (inputs.left, inputs.right)),
        waterfall=waterfall,
    )


def _scored_with(run: MatchRun, compared: pl.DataFrame) -> pl.DataFrame:
    """The candidates and one more pair. A confidence depends on the pair's rivals, and on the rest of the table."""
    scored = run.decided.scored
    lacking = {name: np.nan for name, kind in scored.schema.items() if kind.is_float() and name not in compared.columns}
    added = compared.with_columns(**lacking).cast({name: scored.schema[name] for name in (*PAIR, *lacking)})
    candidates = pl.concat([scored, added], how="diagonal_relaxed").sort("note", "record")
    return run.linker.score(run.linker.features(candidates, keep_all=True), run.model)


def _on_group(lines: pl.DataFrame) -> str:
    left, right = (some(lines[f"{side}_id"].unique(maintain_order=True)) for side in ("left", "right"))
    return (
        f"The pair is part of the group {lines['group'][0]}: {left} with {right}. "
        "The confidence is the group's, and the weights are those of this pair alone."
    )


def _instead(result: pl.DataFrame, side: str, row_id: str) -> Iterator[str]:
    partner = "right_id" if side == "left" else "left_id"
    for (decided,), lines in result.filter(**{f"{side}_id": row_id}).group_by("decision", maintain_order=True):
        if not lines[partner].count():
            yield f"{row_id} is {decided}: {lines['reason'][0]}."
        else:
            how = "is matched with" if decided == "match" else "is to be reviewed with"
            yield f"{row_id} {how} {some(lines[partner])} instead, at {max(lines['confidence']):.4f}."
