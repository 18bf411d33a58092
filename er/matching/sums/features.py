"""What the classifier sees of a possible group."""

import numpy as np
import polars as pl

from er.arrays import best_rival
from er.fields.amount.field import UNIT
from er.fields.comparison import PAIR
from er.matching.sums.search import SEARCHES
from er.matching.sums.subsets import NEAR
from er.trees import with_features

BY_EXTREMES = (
    *(f"{kind}_weight" for kind in ("words", "code", "date", "direction")),
    *("tie", "date_apart", "days_before", "leftover_share", "words_covered", "status_done", "status_direction"),
    "leftover_party_left",
)
BY_MEAN = (
    *("tie", "status_elsewhere", "status_open", "status_record_elsewhere", "leftover_record_party", "amount_booked"),
    *("amount_noted", "amount_same", "names_differ", "codes_quoted", "codes_another", "codes_unknown", "code_repeats"),
)
OF_SEARCH = (
    *("tries", "reading", "offered", "worst_rank", "count_stated", "shared_word", "payer_rows", "payer_open"),
    "fee_support",
)
SUM_FEATURES = (
    *(f"{name}_{end}" for name in BY_EXTREMES for end in ("least", "most")),
    *BY_MEAN,
    *OF_SEARCH,
    *SEARCHES,
    *("solutions", "claims", "parts", "several_wholes", "whole_is_note", "whole_came_in", "tie_below_typical"),
    *("ties_beyond_chance", "passed_over", "quoted_left_out", "fineness", "fineness_second", "smallest_share"),
    *("equal_parts", "mixed_signs", "date_spread", "whole_rival", "part_rival", "any_rival", "rival_elsewhere"),
    *("sum_beyond_chance", "beyond_chance", "could_have_hit", "unexplained", "less_fees", "how_usual"),
    *("days_beyond_usual", "log_rows", "sure_share", "support", "support_lead_least", "support_lead_most"),
)
LEAST_SUPPORT = -4.0
WHOLE_IS_NOTE = pl.col("whole_side") == "note"
TIE, PART, TOTAL, GRAIN = pl.col("tie"), pl.col("part"), pl.col("total"), pl.col("grain")


def sum_features(sums: pl.DataFrame, scored: pl.DataFrame, rows: int) -> pl.DataFrame:
    """One row per possible group. `scored` holds the one-to-one pairs that it competes with."""
    measured = [*dict.fromkeys((*BY_EXTREMES, *BY_MEAN, *OF_SEARCH)), "near", "step", "below_typical", "weight"]
    of_groups = ["sum", "whole_side", "search", "total", "added", "whole_amount", "part", "grain"]
    sums = sums.select(*PAIR, *of_groups, pl.col(set(measured) & set(sums.columns)).cast(pl.Float64))
    sums = _with_rivals(with_features(sums, *measured).with_columns(pl.col(measured).fill_nan(None)), scored)
    sums = sums.with_columns(whole=_of_whole(""), member=_of_part("")).with_columns(
        solutions=pl.col("sum").n_unique().over("whole_side", "whole"),
        claims=pl.col("sum").n_unique().over("whole_side", "member"),
    )
    total, is_exact = TOTAL.first(), (pl.col("added") == TOTAL).first()
    # Amounts with odd cents seldom add up by chance; round ones often do.
    step = pl.when(is_exact).then(GRAIN.min()).otherwise(pl.col("step").first().fill_null(total))
    table = sums.group_by("sum", maintain_order=True).agg(
        *(pl.col(name).min().alias(f"{name}_least") for name in BY_EXTREMES),
        *(pl.col(name).max().alias(f"{name}_most") for name in BY_EXTREMES),
        pl.col(BY_MEAN).mean(),
        pl.col(*OF_SEARCH, "solutions").first(),
        *((pl.col("search").first() == at).alias(name) for at, name in enumerate(SEARCHES)),
        pl.col("claims").max(),
        parts=pl.len(),
        several_wholes=pl.col("whole").n_unique() > 1,
        whole_is_note=WHOLE_IS_NOTE.first(),
        whole_came_in=pl.col("whole_amount").first() > 0,
        tie_below_typical=(pl.col("below_typical") - pl.col("weight") + TIE).min(),
        # Each part must stand out from all the rows that could have been in its place.
        ties_beyond_chance=(TIE - np.log(rows)).clip(upper_bound=3).sum().clip(-40, 40),
        passed_over=pl.col("worst_rank").first() + 1 - pl.len(),
        quoted_left_out=(_of_whole("_quotes").first().fill_null(0) - (pl.col("codes_quoted") > 0).sum()).clip(0),
        fineness=(total / step).log(),
        fineness_second=(total / GRAIN.sort().head(2).last()).log(),
        # Of all the combinations that come near the total, how many should hit it by chance.
        could_have_hit=((pl.col("near").first() + 0.5) * step / (2 * NEAR * total)).log(),
        unexplained=((TOTAL - pl.col("added")).abs() / pl.max_horizontal(TOTAL, "added", UNIT)).first(),
        less_fees=pl.col("step").first().is_not_null(),
        smallest_share=PART.abs().min() / total,
        equal_parts=PART.n_unique() == 1,
        mixed_signs=(PART < 0).any() & (PART > 0).any(),
        date_spread=pl.col("days_before").max() - pl.col("days_before").min(),
        whole_rival=_of_whole("_amount_rival").fill_null(0).max(),
        part_rival=_of_part("_amount_rival").fill_null(0).max(),
        any_rival=pl.max_horizontal("record_rival", "note_rival").fill_null(0).max(),
        rival_elsewhere=pl.col("rival_elsewhere").first().fill_null(0),
    )
    table = _with_leads(_beside_the_usual(table, rows), sums)
    return table.with_columns(sure_share=(scored["confidence"] > 0.9).sum() / (rows + 2))


def _with_leads(table: pl.DataFrame, sums: pl.DataFrame) -> pl.DataFrame:
    """How far each group is ahead of the others that want one of its rows. Most of those are plain chance."""
    leads = []
    for side in PAIR:
        held = sums["sum", side].unique().join(table["sum", "support"], on="sum")
        rival = best_rival(held[side].to_numpy(), held["support"].to_numpy(), fill=LEAST_SUPPORT)
        leads.append(held.select("sum", lead=pl.col("support") - np.maximum(rival, LEAST_SUPPORT)))
    lead = pl.col("lead")
    found = pl.concat(leads).group_by("sum").agg(support_lead_least=lead.min(), support_lead_most=lead.max())
    return table.join(found, on="sum", maintain_order="left")


def _beside_the_usual(table: pl.DataFrame, rows: int) -> pl.DataFrame:
    """Compare each group with those in these tables that chance can hardly explain."""
    table = table.with_columns(sum_beyond_chance=pl.col("fineness") - pl.col("tries"))
    table = table.with_columns(beyond_chance=pl.col("sum_beyond_chance") + pl.col("ties_beyond_chance").clip(-2))
    # Unlike `beyond_chance`, this credits names and days in full, so that it can rank the groups of one row.
    ties = (pl.col("tie") + pl.col("tie_least")).clip(-8, 16) / 2
    table = table.with_columns(support=pl.col("sum_beyond_chance") + ties - 4 * pl.col("rival_elsewhere"))
    strong = (pl.col("beyond_chance") > 4) & (pl.col("whole_rival") < 0.5) & (pl.col("parts") > 1)
    usual_days = pl.when(strong.sum() >= 4).then(pl.col("date_apart_most").filter(strong).quantile(0.85))
    # Books that have groups tied by a name need not have any that only a day ties.
    is_named = pl.max_horizontal("words_weight_least", "code_weight_least").fill_null(0) > 0
    others = (strong.sum() - strong.cast(pl.Int64)).over(is_named)
    return table.with_columns(
        log_rows=np.log(min(rows, 3000)),
        how_usual=((others + 0.05) / (rows + 5)).log(),
        days_beyond_usual=((pl.col("date_apart_most") + 2) / (usual_days + 2)).log(),
    )


def _with_rivals(sums: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """Each row's best one-to-one confidence: at all, where the amount agrees too, and with rows outside the group."""
    confidence, agrees = pl.col("confidence"), pl.col("amount_weight").fill_nan(0) > 0
    scored = scored[*PAIR, "confidence", "amount_weight", "codes_quoted"].cast(dict.fromkeys(PAIR, pl.Int64))
    outside = []
    for side in PAIR:
        own = scored.filter(pl.col(side).is_in(sums[side].implode()))
        rivals = own.group_by(side).agg(
            confidence.max().alias(f"{side}_rival"),
            (confidence * agrees).max().alias(f"{side}_amount_rival"),
            (pl.col("codes_quoted") > 0).sum().cast(pl.Int64).alias(f"{side}_quotes"),
        )
        outside.append(
            sums["sum", side].unique().join(own.filter(confidence > 0.05), on=side)["sum", *PAIR, "confidence"]
        )
        sums = sums.join(rivals, on=side, how="left", maintain_order="left")
    elsewhere = pl.concat(outside).join(sums, on=["sum", *PAIR], how="anti").group_by("sum")
    return sums.join(elsewhere.agg(rival_elsewhere=confidence.max()), on="sum", how="left", maintain_order="left")


def _of_whole(suffix: str) -> pl.Expr:
    return pl.when(WHOLE_IS_NOTE).then(f"note{suffix}").otherwise(f"record{suffix}")


def _of_part(suffix: str) -> pl.Expr:
    return pl.when(WHOLE_IS_NOTE).then(f"record{suffix}").otherwise(f"note{suffix}")
