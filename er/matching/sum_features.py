"""What the classifier sees of a split or combined payment."""

import numpy as np
import polars as pl

from er.fields.amount.compare import UNIT
from er.matching.features import with_features
from er.matching.sums import MOST_OFFERED, PART, QUOTED, RANK, TIE, TOTAL

BY_EXTREMES = (
    *(f"{kind}_weight" for kind in ("words", "code", "date", "direction")),
    *("tie", "date_apart", "leftover_share", "words_covered"),
)
BY_MEAN = ("tie", "names_differ", "codes_quoted", "codes_another", "codes_unknown", "code_repeats")
OF_SUMS = ("sum", "whole", "record", "note", "total", "part", "rank", "grain", "offered", "quoted_offered")
WHOLE_IS_NOTE = pl.col("whole") == "note"


def sum_features(sums: pl.DataFrame, scored: pl.DataFrame, rows: int) -> pl.DataFrame:
    """One row per possible group. `scored` holds the one-to-one pairs that it competes with."""
    measured = [*dict.fromkeys((*BY_EXTREMES, *BY_MEAN)), "date_gap", "below_typical", "weight"]
    sums = _with_rivals(with_features(sums, *measured)[[*OF_SUMS, *measured]], scored)
    sums = sums.with_columns(pl.col(measured).fill_nan(None))
    sums = sums.with_columns(anchor=_of_whole(""), member=_of_part("")).with_columns(
        solutions=pl.col("sum").n_unique().over("whole", "anchor"),
        claims=pl.col("sum").n_unique().over("whole", "member"),
    )
    total, grain = TOTAL.first() / UNIT, pl.col("grain")
    table = sums.group_by("sum", maintain_order=True).agg(
        *(pl.col(name).min().alias(f"{name}_least") for name in BY_EXTREMES),
        *(pl.col(name).max().alias(f"{name}_most") for name in BY_EXTREMES),
        pl.col(BY_MEAN).mean(),
        pl.col("offered", "solutions").first(),
        pl.col("claims").max(),
        parts=pl.len(),
        whole_is_note=WHOLE_IS_NOTE.first(),
        tie_below_typical=(pl.col("below_typical") - pl.col("weight") + TIE).min(),
        # Each part must stand out from all the rows that could have been in its place.
        ties_beyond_chance=(TIE - np.log(rows)).clip(upper_bound=3).sum(),
        worst_rank=RANK.max(),
        passed_over=RANK.max() + 1 - pl.len(),
        quoted_left_out=pl.col("quoted_offered").first().cast(pl.Int64) - QUOTED.sum(),
        # Amounts with odd cents seldom add up by chance; round ones often do.
        fineness=(total / grain.min()).log(),
        fineness_second=(total / grain.sort().get(1)).log(),
        smallest_share=PART.abs().min() / TOTAL.first(),
        equal_parts=PART.n_unique() == 1,
        mixed_signs=(PART < 0).any() & (PART > 0).any(),
        date_spread=pl.col("date_gap").max() - pl.col("date_gap").min(),
        whole_rival=_of_whole("_amount_rival").fill_null(0).first(),
        part_rival=_of_part("_amount_rival").fill_null(0).max(),
        any_rival=pl.max_horizontal(_of_whole("_rival"), _of_part("_rival")).fill_null(0).max(),
    )
    return _beside_the_usual(table, rows)


def _beside_the_usual(table: pl.DataFrame, rows: int) -> pl.DataFrame:
    """Compare each group with those in these tables that chance can hardly explain."""
    tries = pl.col("offered").clip(upper_bound=MOST_OFFERED) * np.log(2)
    table = table.with_columns(beyond_chance=pl.col("fineness") - tries + pl.col("ties_beyond_chance"))
    strong = (pl.col("beyond_chance") > 7) & (pl.col("whole_rival") < 0.5)
    usual_days = pl.when(strong.sum() >= 4).then(pl.col("date_apart_most").filter(strong).quantile(0.85))
    return table.with_columns(
        log_rows=np.log(min(rows, 3000)),
        how_usual=((strong.sum() - strong.cast(pl.Int64) + 0.05) / (rows + 5)).log(),
        days_beyond_usual=((pl.col("date_apart_most") + 2) / (usual_days + 2)).log(),
    )


def _with_rivals(sums: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """Each row's best one-to-one confidence, and its best where the amount agrees too."""
    confidence, agrees = pl.col("confidence"), pl.col("amount_weight").fill_nan(0) > 0
    for side in ("record", "note"):
        rivals = scored.group_by(side).agg(
            confidence.max().alias(f"{side}_rival"), (confidence * agrees).max().alias(f"{side}_amount_rival")
        )
        sums = sums.join(rivals, on=side, how="left", maintain_order="left")
    return sums


def _of_whole(suffix: str) -> pl.Expr:
    return pl.when(WHOLE_IS_NOTE).then(f"note{suffix}").otherwise(f"record{suffix}")


def _of_part(suffix: str) -> pl.Expr:
    return pl.when(WHOLE_IS_NOTE).then(f"record{suffix}").otherwise(f"note{suffix}")
