"""Direction as a kind of field: whether money went the same way, under the sign convention that the tables have."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from er.arrays import scatter
from er.fields.comparison import MISSING, Comparison, ComparisonLevels, Level, Pairs, Parameters
from er.fields.readings import stacked
from er.fields.scan import Mentions
from er.fields.side import FieldKind, Side, both_state

# How often a true pair disagrees, and how many pairs it takes to believe in opposite conventions.
# Amounts that are all positive may simply not say which way the money went.
CONVENTIONS: dict[tuple[str, ...], tuple[float, float]] = {
    ("signed", "signed"): (0.01, 0.5),
    ("signed", "text"): (0.04, 1.5),
    ("text", "text"): (0.15, 1.5),
    ("signed", "unsigned"): (0.15, 0.0),
}


def _sources(records: Side, notes: Side) -> tuple[str, ...]:
    return tuple(sorted(source for side in (records, notes) for source in side["directions"]["source"].head(1)))


class Directions:
    def __init__(self, records: Side, notes: Side) -> None:
        self.record, self.note = (
            scatter(side["directions"]["row"].to_numpy(), side["directions"]["direction"].to_numpy(), side.rows, 0)
            for side in (records, notes)
        )
        disagreeing, self.doubt = CONVENTIONS[_sources(records, notes)]
        self.levels = ComparisonLevels(
            Level("same", 1 - disagreeing, ""),
            Level("opposite", disagreeing, "money went the other way", agrees=False),
        )

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        agreement = self.record[pairs.record] * self.note[pairs.note]
        if parameters.opposite_signs is None:
            agreement = np.zeros_like(agreement)
        elif parameters.opposite_signs:
            agreement = -agreement
        level = np.array([self.levels["opposite"], MISSING, self.levels["same"]], np.int8)[agreement + 1]
        return [Comparison("direction", "", self.levels, level, np.abs(agreement) * np.float32(np.log(2)))]

    def learn(self, sure: Pairs, parameters: Parameters) -> None:
        votes = (self.record[sure.record] * self.note[sure.note]).sum()
        parameters.opposite_signs = bool(votes < -self.doubt)


# What a verb such as "received" adds to the wording model's odds, and the odds from which a note has a direction.
VERB_LOG_ODDS, SURE_LOG_ODDS = 2.25, 3.0
LAYOUT = {"direction": pl.Int8}


def noted_directions(texts: Iterable[Mentions], wording: pl.DataFrame) -> pl.DataFrame:
    """`row` and `direction` of the notes whose words leave little doubt of it."""
    verbs = pl.concat([wording.select("row", direction=pl.lit(0, pl.Int8)), *(found.directions for found in texts)])
    odds = verbs.group_by("row").agg(pl.col("direction").sum().sign()).join(wording, on="row").sort("row")
    log_odds = pl.col("money_in") + VERB_LOG_ODDS * pl.col("direction")
    return odds.filter(log_odds.abs() >= SURE_LOG_ODDS).select("row", direction=log_odds.sign())


def gather_directions(amounts: pl.Series | None, texts: dict[str, Mentions], wording: pl.DataFrame) -> pl.DataFrame:
    """`source` is "signed", "text", or "unsigned" for amounts that are all positive."""
    noted = noted_directions(texts.values(), wording if texts else wording.clear())
    said = stacked(LAYOUT, [noted.with_columns(source=pl.lit("text"))])
    if amounts is None or not ((is_signed := (amounts < 0).any()) or 2 * said.height < len(amounts)):
        return said
    signs = amounts.sign().to_frame("direction").with_row_index("row").filter(pl.col("direction") != 0)
    return stacked(LAYOUT, [signs.with_columns(source=pl.lit("signed" if is_signed else "unsigned"))])


DIRECTIONS = FieldKind(
    "directions",
    read=lambda cells: gather_directions(
        cells.money[0].values["value"] if cells.money else None, cells.texts, cells.readings["wording"]
    ),
    comparer=Directions,
    comparisons={"direction": ()},
    is_comparable=lambda records, notes: (
        _sources(records, notes) in CONVENTIONS and both_state("amounts")(records, notes)
    ),
)
