"""Totals of a result that tie back to its inputs."""

import polars as pl

DECISIONS = ("match", "review", "unmatched")
MONEY = pl.Decimal(38, 8)


def totals(result: pl.DataFrame, left_money: pl.DataFrame, right_money: pl.DataFrame) -> pl.DataFrame:
    """Count and exact money for each side, currency and decision, and for "all" decisions.

    Each money frame has one row per input row: `id`, signed `amount` and `currency`. A row that stands in
    several pairs counts once, under its best decision. The columns are `side`, `currency`, `decision`, `rows`,
    `rows_without_amount`, `money_in`, `money_out` and `net`.
    """
    sides = [_side_totals(result, money, side) for side, money in (("left", left_money), ("right", right_money))]
    return pl.concat(sides)


def _side_totals(result: pl.DataFrame, money: pl.DataFrame, side: str) -> pl.DataFrame:
    rank = pl.col("decision").cast(pl.String).replace_strict(DECISIONS, range(len(DECISIONS)), return_dtype=pl.Int32)
    best = result.group_by(id=pl.col(f"{side}_id").cast(pl.String)).agg(rank=rank.min())
    # Through its shortest text, a float gives back the decimal that was written.
    exact = pl.col("amount").cast(pl.Float64).fill_nan(None).cast(pl.String).cast(MONEY, strict=False)
    rows = money.select("id", exact, pl.col("currency").cast(pl.String)).join(best, on="id", how="left")
    rows = rows.with_columns(pl.col("rank").fill_null(DECISIONS.index("unmatched")))
    amount = pl.col("amount")
    return (
        pl.concat([rows, rows.with_columns(rank=pl.lit(len(DECISIONS), pl.Int32))])
        .group_by("currency", "rank")
        .agg(
            rows=pl.len(),
            rows_without_amount=amount.null_count(),
            money_in=amount.filter(amount > 0).sum(),
            money_out=amount.filter(amount < 0).sum(),
            net=amount.sum(),
        )
        .sort("currency", "rank", nulls_last=True)
        .select(
            pl.lit(side).alias("side"),
            "currency",
            pl.col("rank")
            .replace_strict(dict(enumerate((*DECISIONS, "all"))), return_dtype=pl.String)
            .alias("decision"),
            pl.exclude("currency", "rank"),
        )
    )
