"""Rows that stand several times. Copies share their evidence and their odds, so none of them looks likely alone."""

from collections.abc import Callable

import numpy as np
import polars as pl

from er.arrays import distinct
from er.fields.comparison import PAIR, Pairs, pairs_of
from er.fields.side import Side

# Pairs that are matched again beside the copies, to show what is usual in these tables.
CONTEXT_PAIRS = 500
# So few copies hardly lower each other's weights, so the first match shows whether any free row may be their partner.
FEW_COPIES, NEGLIGIBLE_LOG_ODDS = 3, -4.6


def pair_copies(
    sides: tuple[Side, Side],
    pairs: pl.DataFrame,
    scored: pl.DataFrame,
    compared: Callable[[], pl.DataFrame],
    link: Callable[[Side, Side], pl.DataFrame],
    is_allowed: Callable[[Pairs], np.ndarray],
) -> pl.DataFrame:
    """Further pairs for the copies that `pairs` leave alone, found by matching one row of each kind with `link`.

    Which copy belongs to which cannot be told, so these pairs are `ambiguous` and share their confidence.
    """
    originals = {name: side.originals for name, side in zip(PAIR, sides, strict=True)}
    is_free = {side: np.bincount(pairs[side].to_numpy(), minlength=len(own)) == 0 for side, own in originals.items()}
    copies = {side: np.bincount(own)[own] for side, own in originals.items()}
    stranded = {side: own[is_free[side] & (copies[side] > 1)] for side, own in originals.items()}
    if not all(each.any() for each in is_free.values()) or not any(map(len, stranded.values())):
        return pairs.clear()
    is_like_stranded = {side: np.isin(own, stranded[side], kind="table") for side, own in originals.items()}

    def near_copies(table: pl.DataFrame) -> pl.DataFrame:
        return table.filter(np.logical_or(*(is_like_stranded[side][table[side].to_numpy()] for side in PAIR)))

    if pairs.height > CONTEXT_PAIRS and all((copies[side][stranded[side]] <= FEW_COPIES).all() for side in PAIR):
        near = near_copies(scored[[*PAIR, "log_odds"]])
        kinds = {side: own[near[side].to_numpy()] for side, own in originals.items()}
        log_odds = near["log_odds"].to_numpy() + sum(np.log(copies[side][kinds[side]]) for side in PAIR)
        are_free = (np.isin(kinds[side], own[is_free[side]], kind="table") for side, own in originals.items())
        if not (np.logical_and(*are_free) & (log_odds > NEGLIGIBLE_LOG_ODDS)).any():
            return pairs.clear()
    context = pairs[PAIR].sort(PAIR).gather_every(pairs.height // CONTEXT_PAIRS + 1)
    involved = near_copies(compared()), near_copies(pairs), context
    chosen = {
        side: distinct(np.concatenate([stranded[side], *(own[each[side].to_numpy()] for each in involved)]))
        for side, own in originals.items()
    }
    free = {}
    for side, own in originals.items():
        rows = np.flatnonzero(is_free[side] & np.isin(own, chosen[side], kind="table"))
        free[side] = pl.DataFrame({side: rows, "original": own[rows], f"{side}_copies": copies[side][rows]})
    if any(each.is_empty() for each in free.values()):
        return pairs.clear()
    found = link(*(side.take(each) for side, each in zip(sides, chosen.values(), strict=True)))
    found = found.with_columns(pl.Series(side, each[found[side].to_numpy()]) for side, each in chosen.items())
    return _shared_out(near_copies(found), free, is_allowed)


def _shared_out(
    found: pl.DataFrame, free: dict[str, pl.DataFrame], is_allowed: Callable[[Pairs], np.ndarray]
) -> pl.DataFrame:
    """Each pair or group of originals, once for every full set of their free copies."""
    found = found.with_columns(unit=pl.coalesce("sum", -1 - pl.int_range(pl.len())), parts=pl.len().over("sum"))
    for side in PAIR:
        own = free[side].with_columns(turn=pl.int_range(pl.len()).over("original"))
        found = found.rename({side: "original"}).join(own, on=["original", *{"turn"} & set(found.columns)])
        found = found.drop("original")
    unit = pl.col("unit"), pl.col("turn")
    found = found.with_columns(is_allowed=is_allowed(pairs_of(found)))
    is_whole = pl.col("sum").is_null() | (pl.len().over(unit) == pl.col("parts"))
    copies = pl.max_horizontal("record_copies", "note_copies").max().over("unit")
    return found.filter(is_whole, pl.col("is_allowed").all().over(unit)).select(
        *PAIR,
        *{"is_payout"} & set(found.columns),
        confidence=(pl.col("confidence") / copies).round(4).clip(lower_bound=1e-4),
        ambiguous=True,
        contradictions="contradictions",
        # Clear of the numbers that other groups have.
        sum=pl.when(pl.col("sum").is_not_null()).then((pl.col("sum") + 1) * 2**32 + pl.col("turn")),
        reason=pl.format("{}; one of {} identical rows", "reason", copies),
        decision=pl.lit("review"),
    )
