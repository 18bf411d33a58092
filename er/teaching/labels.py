"""The labels to train on: a workspace's verdicts, a file of verdicts, or a finished reconciliation."""

from hashlib import blake2b

import polars as pl

from er.errors import UserError
from er.fields.comparison import PAIR
from er.matching import Decisions
from er.tables.inputs import Inputs
from er.tables.table import Table
from er.workspace.rows import row_keys
from er.workspace.run import has_row_of
from er.workspace.verdict_table import IDS, checked, named_columns

LEAST_LABELS = 10
COMPLETE = 0.9  # a reconciliation with this share of the accepted pairs is taken to list every true pair
PLAUSIBLE = 0.02


def training_labels(verdicts: pl.DataFrame) -> pl.DataFrame:
    """`record`, `note` and `label`. "Unsure" teaches nothing. For a row with no partner, the other is null."""
    decided = verdicts.filter(pl.col("verdict") != "unsure")
    return decided.select(pl.col(PAIR).cast(pl.Int64), label=pl.col("verdict") == "match").sort(PAIR)


def read_labels(inputs: Inputs, table: Table) -> tuple[pl.DataFrame, bool]:
    """The file's labels, and whether it is a reconciliation: a list of true pairs, without a `verdict` column."""
    pairs = named_columns(table, IDS, ["verdict", "decision"])
    if "verdict" in pairs.columns:
        return training_labels(inputs.with_rows(checked(inputs, pairs, table.name))), False
    # A result of `er match` also has rows for what was left unpaired or in review.
    is_open = pl.col("decision").str.to_lowercase() == "review" if "decision" in pairs.columns else pl.lit(False)
    pairs = pairs.with_columns(verdict=pl.when(is_open).then(pl.lit("unsure")).otherwise(pl.lit("match")))
    pairs = checked(inputs, pairs, table.name, skip=pl.any_horizontal(pl.col(IDS).is_null()))
    listed = inputs.with_rows(pairs).select(
        pl.col(PAIR).cast(pl.Int64), label=pl.when(pl.col("verdict") == "match").then(True)
    )
    return listed.sort(PAIR), True


def require_enough(labels: pl.DataFrame, source: str, needs_both: bool) -> None:
    count, matches = labels["label"].count(), int(labels["label"].sum())
    if count < LEAST_LABELS:
        raise UserError(
            f"Too few labels: training needs at least {LEAST_LABELS} pairs marked match or no_match, and {source} has "
            f"{count} for these tables. Give more with `er review` or `er audit`. Nothing was changed."
        )
    if needs_both and matches in (0, count):
        have, lack = ("match", "no_match") if matches else ("no_match", "match")
        raise UserError(
            f"Only one class: all {count:,} labels in {source} say {have}, and training needs both. Mark some pairs as "
            f"{lack}, or give --labels a list of true pairs that has no verdict column. Nothing was changed."
        )


def with_wrong_pairs(listed: pl.DataFrame, shipped: Decisions) -> tuple[pl.DataFrame, bool]:
    """A reconciliation's true pairs, with the proposals that it rules out, and whether it looks complete.

    A partial list says nothing of rows that have no partner, so it is no fair sample of the wrong pairs.
    `listed` has a null label for a pair that was left open.
    """
    true = listed.filter("label")
    accepted = shipped.pairs.filter(decision="match")
    is_complete = accepted.join(listed, on=PAIR, how="semi").height >= COMPLETE * accepted.height > 0
    wrong = _proposed(shipped).join(listed, on=PAIR, how="anti").filter(has_row_of(true) | is_complete)
    return pl.concat([true, wrong.with_columns(label=False)]).sort(PAIR), is_complete


def with_cleared_rows(labels: pl.DataFrame, shipped: Decisions) -> pl.DataFrame:
    """In place of each row that has no partner, the partners that were proposed for it, as wrong pairs."""
    pairs, alone = labels.drop_nulls(PAIR), labels.filter(pl.any_horizontal(pl.col(PAIR).is_null()))
    wrong = _proposed(shipped).filter(has_row_of(alone)).join(pairs, on=PAIR, how="anti")
    return pl.concat([pairs, wrong.with_columns(label=False)]).sort(PAIR)


def _proposed(shipped: Decisions) -> pl.DataFrame:
    is_best = pl.col("confidence").rank("ordinal", descending=True).over("note") <= 2
    best = shipped.scored.filter(is_best, pl.col("confidence") >= PLAUSIBLE)
    return pl.concat(each.select(pl.col(PAIR).cast(pl.Int64)) for each in (best, shipped.pairs)).unique()


def label_keys(inputs: Inputs, labels: pl.DataFrame) -> pl.Series:
    """For each label, a name by which it is known again in another export of the tables."""
    tables = zip(PAIR, (inputs.records, inputs.notes), strict=True)
    keys = [row_keys(table).gather(table.place[labels[side].to_numpy()]) for side, table in tables]
    said = (
        f"{min(one, other)} {max(one, other)} {label}" for one, other, label in zip(*keys, labels["label"], strict=True)
    )
    return pl.Series("key", [blake2b(text.encode(), digest_size=8).hexdigest() for text in said], pl.String)
