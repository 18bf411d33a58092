"""Split and combined payments: rows of one party or reference whose amounts add up to a row of the other table."""

from functools import cache

import numpy as np
import polars as pl

from er.fields.amount.compare import UNIT, grain_of, in_units
from er.fields.evidence import Pairs
from er.fields.ragged import run_heads
from er.fields.readings import Readings
from er.matching.candidates import Search

NEIGHBOURS = 6
MOST_OFFERED = 10  # parts tried in every combination
MOST_PARTS = 6
MOST_QUOTED = 60  # parts whose references are all quoted
MOST_SOLUTIONS = 4
ANCHORS_AT_ONCE = 4000
OTHER = {"record": "note", "note": "record"}

KNOWN = {
    name: pl.col(name).fill_nan(0) for name in ("amount_weight", "direction_weight", "words_weight", "code_weight")
}


def find_sums(search: Search, candidates: pl.DataFrame) -> pl.DataFrame:
    """One row per pair of each possible group: the pair's features, `sum`, and the `whole` side, which has one row."""
    amounts = search.fields.amounts
    if amounts is None or not (search.fields.words or search.fields.codes):
        return pl.DataFrame()
    exact = (pl.col("amount_same") > 0) & (pl.col("standing") > 3) & (pl.col("weight_against") > -2)
    settled = candidates.filter(
        (exact | (pl.col("standing") > 5) & (pl.col("amount_weight") > 0)) & (_quoted_others(candidates) == 0)
    )
    free = [
        np.setdiff1d(np.arange(side.rows), settled[name].to_numpy())
        for name, side in (("record", search.fields.records), ("note", search.fields.notes))
    ]
    linked = _linked(search, search.known.allowed(search.views.around(*free, NEIGHBOURS), None))
    values = {"record": _main_amounts(amounts.records, search), "note": _main_amounts(amounts.notes, search)}
    found, count = [], 0
    for whole in ("record", "note"):
        if search.rivalry.shared != OTHER[whole]:
            sums = _solve(linked, whole, values)
            found.append(sums.with_columns(sum=pl.col("sum") + count, whole=pl.lit(whole)))
            count += sums["sum"].n_unique()
    return pl.concat(found)


def _quoted_others(table: pl.DataFrame) -> pl.Expr:
    return pl.col("code_others").fill_nan(0) if "code_others" in table.columns else pl.lit(0)


def _linked(search: Search, pairs: Pairs) -> pl.DataFrame:
    """The pairs that share a party or a reference, with their weight apart from the amount as `tie`."""
    table = search.table(pairs, "Looking for split payments", least=-22)
    table = table.with_columns(pl.lit(np.nan, pl.Float32).alias(name) for name in KNOWN if name not in table.columns)
    tie = pl.col("weight") - KNOWN["amount_weight"] - KNOWN["direction_weight"]
    shares_party = (KNOWN["words_weight"] > 0) | (KNOWN["code_weight"] > 0) | (pl.col("names_whole") > 0)
    other_money = (pl.col("amount_other_currency") + pl.col("amount_same_figure")) > 0
    return table.with_columns(tie=tie).filter(shares_party, ~other_money, pl.col("tie") > -7)


def _main_amounts(readings: Readings, search: Search) -> np.ndarray:
    """Each row's likeliest amount in whole units, signed; 0 where it has none."""
    best = readings.best(search.habits, 1)
    units = np.zeros(len(readings.starts) - 1, np.int64)
    units[best["row"].to_numpy()] = in_units(best["value"]) * np.where(best["negative"].to_numpy(), -1, 1)
    return units


def _solve(linked: pl.DataFrame, whole: str, values: dict[str, np.ndarray]) -> pl.DataFrame:
    part = OTHER[whole]
    offered = linked.with_columns(
        total=np.abs(values[whole][linked[whole].to_numpy()]), part=values[part][linked[part].to_numpy()]
    )
    offered = offered.filter(pl.col("total") > 0, pl.col("part") != 0, pl.col("part").abs() != pl.col("total"))
    offered = offered.filter(pl.col("tie") > pl.col("tie").max().over(whole) - 14).sort(
        whole, "tie", part, descending=[False, True, False]
    )
    offered = offered.with_columns(rank=pl.int_range(pl.len()).over(whole)).with_row_index("place")
    by_reference = offered.filter(pl.col("codes_quoted") > 0, pl.col("rank") < MOST_QUOTED).group_by(
        whole, maintain_order=True
    )
    by_reference = by_reference.agg(
        "place",
        adds_up=(pl.col("part").sum().abs() == pl.col("total").first())
        & ((pl.len() > MOST_PARTS) | (pl.col("rank").max() >= MOST_OFFERED))
        & (pl.len() > 1),
    )
    solutions = [np.array(places) for places in by_reference.filter("adds_up")["place"].to_list()]
    best = offered.filter(pl.col("rank") < MOST_OFFERED)
    heads = run_heads(best[whole].to_numpy())
    sizes = np.diff(heads, append=best.height)
    parts, totals, places = (best[name].to_numpy() for name in ("part", "total", "place"))
    for size in np.unique(sizes[sizes >= 2]):
        subsets, same_size = _subsets(int(size)), heads[sizes == size]
        for start in range(0, len(same_size), ANCHORS_AT_ONCE):
            first = same_size[start : start + ANCHORS_AT_ONCE]
            # Whole units below 2**53 add up exactly as floats.
            adds_up = (
                np.abs(parts[first[:, None] + np.arange(size)].astype(float) @ subsets.T) == totals[first][:, None]
            )
            anchor, subset = np.nonzero(adds_up)
            early = np.arange(len(anchor)) - np.searchsorted(anchor, anchor) < MOST_SOLUTIONS
            solutions += [
                places[first[at] + np.flatnonzero(subsets[which])]
                for at, which in zip(anchor[early], subset[early], strict=True)
            ]
    members = np.concatenate([np.empty(0, np.int64), *solutions])
    sums = offered.with_columns(
        offered=pl.len().over(whole), quoted_offered=(pl.col("codes_quoted") > 0).sum().over(whole)
    )[members]
    return sums.with_columns(
        sum=np.repeat(np.arange(len(solutions)), [len(solution) for solution in solutions]).astype(np.int64),
        grain=grain_of(np.abs(sums["part"].to_numpy())) / UNIT,
    )


@cache
def _subsets(size: int) -> np.ndarray:
    """Every choice of 2 to MOST_PARTS out of `size`, as rows of 0 and 1. Choices of the best-tied parts come first."""
    chosen = (np.arange(2**size)[:, None] >> np.arange(size)) & 1
    return chosen[(chosen.sum(axis=1) >= 2) & (chosen.sum(axis=1) <= MOST_PARTS)].astype(float)


def sum_features(sums: pl.DataFrame, scored: pl.DataFrame, rivalry_rows: int) -> pl.DataFrame:
    """One row per possible group. `scored` holds the one-to-one pairs that it competes with."""
    is_note = pl.col("whole") == "note"
    outside = scored.select("record", "note", "confidence", agrees=pl.col("amount_weight").fill_nan(0) > 0)
    for side in ("record", "note"):
        rivals = outside.group_by(side).agg(
            pl.col("confidence").max().alias(f"{side}_rival"),
            (pl.col("confidence") * pl.col("agrees")).max().alias(f"{side}_amount_rival"),
        )
        sums = sums.join(rivals, on=side, how="left", maintain_order="left")
    wanted = ("date_apart", "date_gap", "date_weight", "leftover_share", "code_repeats", "words_covered")
    sums = sums.with_columns(
        pl.lit(np.nan, pl.Float32).alias(name) for name in wanted if name not in sums.columns
    ).fill_nan(None)

    def of_whole(name: str) -> pl.Expr:
        return pl.when(is_note).then(f"note{name}").otherwise(f"record{name}")

    def of_part(name: str) -> pl.Expr:
        return pl.when(is_note).then(f"record{name}").otherwise(f"note{name}")

    sums = sums.with_columns(anchor=of_whole(""), member=of_part(""))
    sums = sums.with_columns(
        solutions=pl.col("sum").n_unique().over("whole", "anchor"),
        claims=pl.col("sum").n_unique().over("whole", "member"),
    )
    spread = (
        "tie",
        "words_weight",
        "code_weight",
        "date_weight",
        "date_apart",
        "direction_weight",
        "leftover_share",
        "words_covered",
    )
    table = sums.group_by("sum", maintain_order=True).agg(
        *(pl.col(name).min().alias(f"{name}_least") for name in spread),
        *(pl.col(name).max().alias(f"{name}_most") for name in spread),
        *(
            pl.col(name).mean()
            for name in ("tie", "names_differ", "codes_quoted", "codes_another", "codes_unknown", "code_repeats")
        ),
        pl.col("offered", "solutions").first(),
        pl.col("claims").max(),
        parts=pl.len(),
        whole_is_note=is_note.first(),
        tie_below_typical=(pl.col("below_typical") - pl.col("weight") + pl.col("tie")).min(),
        worst_rank=pl.col("rank").max(),
        passed_over=pl.col("rank").max() + 1 - pl.len(),
        quoted_left_out=pl.col("quoted_offered").first() - (pl.col("codes_quoted") > 0).sum().cast(pl.Int64),
        fineness=(pl.col("total").first() / UNIT / pl.col("grain").min()).log(),
        fineness_second=(pl.col("total").first() / UNIT / pl.col("grain").sort().get(1)).log(),
        smallest_share=pl.col("part").abs().min() / pl.col("total").first(),
        equal_parts=pl.col("part").n_unique() == 1,
        mixed_signs=(pl.col("part") < 0).any() & (pl.col("part") > 0).any(),
        date_spread=pl.col("date_gap").max() - pl.col("date_gap").min(),
        whole_rival=of_whole("_amount_rival").fill_null(0).first(),
        part_rival=of_part("_amount_rival").fill_null(0).max(),
        any_rival=pl.max_horizontal(of_whole("_rival"), of_part("_rival")).fill_null(0).max(),
    )
    strong = (pl.col("fineness") > 7) & (pl.col("offered") <= 4) & (pl.col("whole_rival") < 0.5)
    return table.with_columns(
        log_rows=np.log(rivalry_rows),
        tie_margin=2 * pl.col("tie") - pl.col("tie").mean(),
        how_usual=((strong.sum() - strong.cast(pl.Int64) + 0.05) / (rivalry_rows + 5)).log(),
    ).drop("tie_margin")
