"""One step of a join: choose each left row's partners, and lay the two tables side by side."""

import numpy as np
import polars as pl

from er.joining.auto import confidences
from er.joining.keys import Keys, read_keys
from er.joining.measures import Average
from er.joining.steps import Step
from er.matching import decision
from er.matching.limits import DECIMALS, SCORED, Limits, best_of, best_partners
from er.messages import Progress, Tell
from er.tables.rules import check_link
from er.tables.table import Table


def join_step(
    left: Table, right: Table, step: Step, number: int, progress: Progress, tell: Tell
) -> tuple[pl.DataFrame, str]:
    """The joined table and a line of counts. The cells may be of any type, and are handed on as they are."""
    for link in (*step.on, *step.block, *(tolerance.columns for tolerance in step.within)):
        check_link(link, left, right)
    mine, theirs = read_keys(left, "left", step, tell), read_keys(right, "right", step, tell)
    pairs = _chosen(_scored(mine, theirs, step, progress), mine, theirs, step)
    matched, ambiguous = pairs["left"].n_unique(), pairs.filter("ambiguous")["left"].n_unique()
    counts = (
        f"Step {number}, {right.name}: {left.frame.height:,} rows compared with {right.frame.height:,}; "
        f"{matched:,} matched, {ambiguous:,} ambiguous."
    )
    return _side_by_side(left.frame, right.frame, pairs, step.how, number), counts


def _scored(left: Keys, right: Keys, step: Step, progress: Progress) -> pl.DataFrame:
    if not (len(left) and len(right)):
        return pl.DataFrame(schema=SCORED)
    limits = Limits(left, right, step.within)
    if step.method == "auto":
        return confidences(left, right, limits, step, progress)
    measure = Average(step.method, left.texts, right.texts, [link.weight for link in step.on], step.encoder)
    # A runner-up makes a match ambiguous even from below the threshold.
    return best_partners(measure, limits, np.arange(len(left)), step.least - decision.AMBIGUITY, step.top + 1, progress)


def _chosen(scored: pl.DataFrame, left: Keys, right: Keys, step: Step) -> pl.DataFrame:
    """From pairs of keys to pairs of rows: `left`, `right`, `score` and `ambiguous`."""
    count, score, key = step.top + 1, pl.col("score"), pl.col("left")
    partners = right.rows.filter(pl.int_range(pl.len()).over("key") < count)
    pairs = best_of(scored, count).join(partners, left_on="right", right_on="key").select("left", "score", right="row")
    close = [
        (key.shift(by) == key) & ((score.shift(by) - score).abs().round(DECIMALS) <= decision.AMBIGUITY)
        for by in (1, -1)
    ]
    pairs = best_of(pairs, count).with_columns(ambiguous=pl.any_horizontal(close).fill_null(False))
    pairs = best_of(pairs, step.top).filter(score >= step.least)
    rows = left.rows.join(pairs, left_on="key", right_on="left", maintain_order="left_right")
    return rows.select("right", score.round(6), "ambiguous", left="row")


def _side_by_side(left: pl.DataFrame, right: pl.DataFrame, pairs: pl.DataFrame, how: str, number: int) -> pl.DataFrame:
    """Rows follow the left table, and right rows without a partner come last."""
    parts = [pairs]
    for side, frame in (("left", left), ("right", right)):
        if how in (side, "full"):
            parts.append(
                pl.DataFrame({side: np.arange(frame.height)}).join(pairs, on=side, how="anti", maintain_order="left")
            )
    rows = pl.concat(parts, how="diagonal").sort("left", nulls_last=True, maintain_order=True)
    columns = {column.name: column.gather(rows["left"]) for column in left}
    added = [
        *(column.gather(rows["right"]) for column in right),
        rows["score"].alias(f"match_score_{number}"),
        rows["ambiguous"].fill_null(False).alias(f"ambiguous_{number}"),
    ]
    reserved = {column.name for column in added[-2:]}
    for at, column in enumerate(added):
        name = column.name
        while name in columns or (name in reserved and at < right.width):
            name += f"_{number}"
        columns[name] = column
    return pl.DataFrame(columns)
