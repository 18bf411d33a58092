"""What each row says of money, and the totals of a result that tie back to its inputs."""

from collections.abc import Mapping
from enum import IntEnum

import polars as pl

from er.fields.readings import likeliest
from er.fields.side import Side
from er.tables.columns import Kind, Schema
from er.tables.headers import MONEY_HINTS, header_hints
from er.tables.money import as_money

DECISIONS = ("match", "review", "cleared", "unmatched")
# A note's figure that lies further than this share from its partners' amount is not what they paid.
NEAR = 0.25
# From this weight on, a figure in a note looks like money: it has a currency, cents or a word such as "total".
LOOKS_LIKE_MONEY = 0.5
# A second figure of this weight leaves it open which of them was paid, and so does a sum to work out.
RIVAL_FIGURE, RIVAL_WORKING = 0.3, 0.1
MOST_FIGURES = 48
AMOUNT, DIRECTION, CURRENCY = pl.col("amount"), pl.col("direction"), pl.col("currency")
VALUE, WEIGHT = pl.col("value"), pl.col("weight")


class Signs(IntEnum):
    """Where a table's signs come from, the least trustworthy first."""

    NONE = 0
    WORDS = 1  # "paid", "refund"
    DEBIT_AND_CREDIT = 2  # which a cash book uses the other way round from a bank
    AMOUNTS = 3


def totals(
    result: pl.DataFrame,
    left_money: pl.DataFrame,
    right_money: pl.DataFrame,
    bank: str = "left",
    file_ids: Mapping[str, pl.Series] | None = None,
) -> pl.DataFrame:
    """Count and exact money for each side, currency and decision, and for "all" decisions.

    The money frames are those of `Input.money`. A row that stands in several pairs counts once,
    under its best decision. The columns are `side`, `currency`, `decision`, `rows`, `rows_without_amount`,
    `money_in`, `money_out`, `net` and `direction_unknown`. `bank` is the side whose signs hold in case of doubt.
    `file_ids` has the rows to count of each side, where others were carried in.
    """
    pairs = result.select(pl.col("left_id", "right_id", "decision").cast(pl.String))
    matched = pairs.filter(decision="match")
    money = _one_convention(matched, {"left": left_money, "right": right_money}, bank)
    # The side with the less trustworthy signs comes second, so that it takes its partners' settled figures.
    first, second = sorted(money, key=lambda side: -_signs(money[side]))
    for side, other in ((first, second), (second, first)):
        money[side] = _beside_partners(matched, side, money[side], other, money[other])
    for side, ids in (file_ids or {}).items():
        money[side] = money[side].filter(pl.col("id").is_in(ids.implode()))
    return pl.concat(_side_totals(pairs, rows, side) for side, rows in money.items())


def _signs(money: pl.DataFrame) -> int:
    return money["signs"][0]


def _one_convention(matched: pl.DataFrame, money: dict[str, pl.DataFrame], bank: str) -> dict[str, pl.DataFrame]:
    """Where the two tables sign the same payments in opposite ways, the less trustworthy one is turned round."""
    for side, rows in money.items():
        matched = matched.join(rows.select(pl.col("id").alias(f"{side}_id"), DIRECTION.alias(side)), on=f"{side}_id")
    if (matched["left"].cast(pl.Int64) * matched["right"]).sum() >= 0:
        return money
    side = min(money, key=lambda side: (_signs(money[side]), side == bank))
    # Words that mostly contradict the bank are not to be believed either way.
    turned = pl.lit(None, pl.Int8) if _signs(money[side]) == Signs.WORDS else -DIRECTION
    return money | {side: money[side].with_columns(direction=turned)}


def _beside_partners(
    matched: pl.DataFrame, side: str, money: pl.DataFrame, other: str, other_money: pl.DataFrame
) -> pl.DataFrame:
    """What a matched row leaves open, its partners settle: its direction, its currency, and which figure was paid."""
    links = matched.select(id=f"{side}_id", partner=f"{other}_id", is_part=pl.len().over(f"{other}_id") > 1)
    signed = (AMOUNT.abs() * DIRECTION.fill_null(1)).sum()
    partners = (
        links.join(other_money, left_on="partner", right_on="id")
        .group_by("id")
        .agg(
            paid=pl.when(AMOUNT.count() > 0, ~pl.col("is_part").any()).then(signed.abs()),
            each_paid=AMOUNT.abs(),
            their_direction=pl.when(DIRECTION.count() > 0).then(signed.sign().cast(pl.Int8)),
            their_currency=CURRENCY.drop_nulls().min(),
            they_are_money=pl.col("is_money").any(),
        )
    )
    rows = money.join(partners, on="id", how="left", maintain_order="left")
    rows = rows.update(_paid_figures(rows), on="id", include_nulls=True)
    theirs = pl.col("their_currency")
    is_open = CURRENCY.is_null() | CURRENCY.str.contains(theirs, literal=True)
    directions = ("direction", "their_direction")
    return rows.with_columns(
        direction=pl.coalesce(directions if _signs(money) > Signs.WORDS else directions[::-1]),
        currency=pl.when(is_open).then(theirs).otherwise(CURRENCY),
        is_money=pl.col("is_money") | pl.col("they_are_money").fill_null(False) & pl.col("figures").is_null(),
    ).select(money.columns)


def _paid_figures(rows: pl.DataFrame) -> pl.DataFrame:
    """For each matched note, the figure that its partners paid: 300 of "quoted 450, settled on 300"."""
    figures = rows.filter("they_are_money").select("id", "figures", "paid", "each_paid", "their_currency")
    figures = figures.explode("figures").drop_nulls("figures").unnest("figures")
    gap = (AMOUNT.abs() / pl.col("paid") - 1).abs()
    is_comparable = CURRENCY.str.contains(pl.col("their_currency").str.head(3), literal=True).fill_null(True)
    # The parts of a sum were added up by their likeliest figures, which come first.
    is_part = pl.col("paid").is_null() & pl.col("id").is_first_distinct()
    fitting = figures.filter(is_part | is_comparable & (gap <= pl.when("is_written").then(NEAR).otherwise(1e-9)))
    best = fitting.sort(gap, maintain_order=True).unique("id", keep="first")
    # A note that tells of several payments has a figure for each partner.
    each_paid = pl.col("each_paid")
    claimed = figures.filter(is_comparable, each_paid.list.len() > 1, each_paid.list.contains(AMOUNT.abs()))
    several = claimed.filter(AMOUNT.n_unique().over("id") == each_paid.list.len())
    chosen = pl.concat([several.with_columns(amount=pl.col("paid").round(3)), best]).unique("id", keep="first")
    return chosen.select("id", "amount", "currency", is_money=True)


def _side_totals(pairs: pl.DataFrame, money: pl.DataFrame, side: str) -> pl.DataFrame:
    rank = pl.col("decision").replace_strict(DECISIONS, range(len(DECISIONS)), return_dtype=pl.Int32)
    best = pairs.group_by(id=f"{side}_id").agg(rank=rank.min())
    exact = as_money(pl.when("is_money").then(AMOUNT.abs()))
    rows = money.select("id", exact, "direction", CURRENCY.str.head(3)).join(best, on="id", how="left")
    rows = rows.with_columns(pl.col("rank").fill_null(DECISIONS.index("unmatched")))
    money_in, money_out = AMOUNT.filter(DIRECTION > 0).sum(), -AMOUNT.filter(DIRECTION < 0).sum()
    return (
        pl.concat([rows, rows.with_columns(rank=pl.lit(len(DECISIONS), pl.Int32))])
        .group_by("currency", "rank")
        .agg(
            rows=pl.len(),
            rows_without_amount=AMOUNT.null_count(),
            money_in=money_in,
            money_out=money_out,
            net=money_in + money_out,
            direction_unknown=AMOUNT.filter(DIRECTION.is_null()).sum(),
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


def row_money(side: Side, schema: Schema) -> pl.DataFrame:
    """What each of the side's rows says of money.

    `amount` is the likeliest one, signed as written, and `currency` lists its possible codes. `is_money` says that
    the row alone shows this to be the sum paid. `direction` is -1, 1 or null, and `signs` where it comes from.
    `figures` lists all the amounts of a note, for its partner to choose from.
    """
    in_text = pl.col("source").str.replace("/[a-z]+$", "").is_in(list(side.free_text))
    amounts = side["amounts"].with_columns(amount=pl.when("negative").then(-VALUE).otherwise(VALUE), in_text=in_text)
    columns = amounts.filter(~pl.col("in_text"), role="amount", weight=1.0)
    figures = likeliest(amounts.filter("in_text").join(columns, on="row", how="anti"), MOST_FIGURES)
    is_written = pl.col("role") == "amount"
    figures = figures.sort("row", is_written.not_(), maintain_order=True)
    is_rival = is_written & (WEIGHT >= RIVAL_FIGURE) | (pl.col("role") == "worked") & (WEIGHT >= RIVAL_WORKING)
    noted = figures.group_by("row").agg(
        pl.col("amount", "currency").first(),
        is_money=(WEIGHT.first() >= LOOKS_LIKE_MONEY) & (is_rival.sum() == 1),
        figures=pl.struct("amount", "currency", is_written=is_written),
    )
    booked = columns.select("row", "amount", "currency", is_money=pl.lit(_is_money(columns, schema)))
    signs = _source_of_signs(side, schema)
    rows = pl.select(row=pl.int_range(side.rows, dtype=pl.UInt32))
    known = pl.concat([booked, noted], how="diagonal"), side["directions"].filter(pl.lit(signs != Signs.NONE))
    for each in known:
        rows = rows.join(each.unique("row", keep="first"), on="row", how="left", maintain_order="left")
    return rows.select(
        "amount",
        pl.col("currency").fill_null(side.stated["currency"]),
        pl.col("is_money").fill_null(False),
        "direction",
        "figures",
        signs=pl.lit(int(signs)),
    )


def _is_money(amounts: pl.DataFrame, schema: Schema) -> bool:
    """Whether a column of numbers shows itself to be money, and not litres or kilometres."""
    if amounts.is_empty():
        return False
    column = amounts["source"][0]
    has_role = any(each.name == column and each.role for each in schema.columns)
    is_priced = amounts["currency"].count() > 0 or amounts["negative"].any()
    return has_role or is_priced or bool(header_hints(column) & MONEY_HINTS)


def _source_of_signs(side: Side, schema: Schema) -> Signs:
    sources = set(side["directions"]["source"].head(1))
    if "text" in sources:
        return Signs.WORDS
    sided = [each for each in schema.of(Kind.amount) if each.role in ("debit", "credit")]
    if (sided or schema.of(Kind.direction)) and sources:
        is_plain = any(header_hints(each.name) & {"in", "out"} for each in sided)
        return Signs.AMOUNTS if is_plain else Signs.DEBIT_AND_CREDIT
    return Signs.AMOUNTS if "signed" in sources else Signs.NONE
