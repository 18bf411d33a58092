"""Rows that stand several times. Copies share their evidence and their odds, so none of them looks likely alone."""

from collections.abc import Callable

import numpy as np
import polars as pl

from er.fields.comparison import PAIR, Pairs, pairs_of
from er.fields.side import Side

# Pairs that are matched again beside the copies, to show what is usual in these tables.
CONTEXT_PAIRS = 500


def pair_copies(
    sides: tuple[Side, Side],
    pairs: pl.DataFrame,
    compared: Callable[[], pl.DataFrame],
    link: Callable[[Side, Side], pl.DataFrame],
    is_allowed: Callable[[Pairs], np.ndarray],
) -> pl.DataFrame:
    """Further pairs for the copies that `pairs` leave alone, found by matching one row of each kind with `link`.

    Which copy belongs to which cannot be labels, so these pairs are `ambiguous` and share their confidence.
    """
    rows = {name: _rows(name, side.originals, pairs) for name, side in zip(PAIR, sides, strict=True)}
    stranded = {side: each.filter("free", pl.col("copies") > 1) for side, each in rows.items()}
    if not all(each["free"].any() for each in rows.values()) or all(each.is_empty() for each in stranded.values()):
        return pairs.clear()

    def near_copies(table: pl.DataFrame) -> pl.DataFrame:
        kinds = (pl.lit(rows[side]["original"]).gather(pl.col(side)) for side in PAIR)
        wanted = (stranded[side]["original"].implode() for side in PAIR)
        return table.select(PAIR).filter(pl.any_horizontal(map(pl.Expr.is_in, kinds, wanted))).cast(pl.Int64)

    context = pairs.select(PAIR).cast(pl.Int64).sort(PAIR).gather_every(pairs.height // CONTEXT_PAIRS + 1)
    involved = pl.concat([near_copies(compared()), near_copies(pairs), context])
    chosen = {
        side: pl.concat([rows[side]["original"].gather(involved[side]), stranded[side]["original"]]).unique().sort()
        for side in PAIR
    }
    if any(each.is_empty() for each in chosen.values()):
        return pairs.clear()
    found = link(*(side.take(each.to_numpy()) for side, each in zip(sides, chosen.values(), strict=True)))
    found = found.with_columns(each.gather(found[side]).alias(side) for side, each in chosen.items())
    return _shared_out(found.join(near_copies(found), on=PAIR, how="semi"), rows, is_allowed)


def _rows(side: str, originals: np.ndarray, pairs: pl.DataFrame) -> pl.DataFrame:
    row = np.arange(len(originals))
    is_free = np.isin(row, pairs[side].to_numpy(), invert=True, kind="table")
    return pl.DataFrame(
        {side: row, "original": originals, "copies": np.bincount(originals)[originals], "free": is_free}
    )


def _shared_out(
    found: pl.DataFrame, rows: dict[str, pl.DataFrame], is_allowed: Callable[[Pairs], np.ndarray]
) -> pl.DataFrame:
    """Each pair or group of originals, once for every full set of their free copies."""
    found = found.with_columns(unit=pl.coalesce("sum", -1 - pl.int_range(pl.len())), parts=pl.len().over("sum"))
    for side in PAIR:
        free = rows[side].filter("free").with_columns(turn=pl.int_range(pl.len()).over("original"))
        free = free.select(side, "original", "turn", pl.col("copies").alias(f"{side}_copies"))
        found = found.rename({side: "original"}).join(free, on=["original", *{"turn"} & set(found.columns)])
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
