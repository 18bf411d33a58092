"""Weigh a note's amounts against each other: which is the main one, which a fee, and what they add up to."""

import polars as pl

from er.arrays import earlier_repeats
from er.fields.cues import ASIDE, FEE, TOTAL

_VALUE, _WEIGHT = pl.col("value"), pl.col("weight")
# The least weight of something that is clearly money, and of something that could be the main amount.
_MONEY, _POSSIBLE = 0.5, 0.11
# The weight of a number that may count something, but is no sum of money.
ONLY_A_COUNT = 0.001
# Beyond this many sums a note is a list, such as a receipt, and pairs of them add up by chance.
_FEW = 3
# However prominent one sum is, the others keep this much of their weight.
_LEAST_SHARE = 0.2
# The largest share of the main amount that a fee may be, with and without a word that calls it one.
_NAMED_FEE_SHARE, _UNNAMED_FEE_SHARE = 0.9, 0.25


def _with_change(ordered: pl.DataFrame) -> pl.DataFrame:
    """On a till receipt, a round sum less the next one is what was paid, and those two are cash and change."""
    is_list = pl.col("is_cents").sum().over("row") > _FEW
    if (sums := ordered.filter(is_list, "is_cents")).is_empty():
        return ordered.with_columns(is_paid=False)
    sums = sums.select("row", "start", "value", change=_VALUE.shift(-1).over("row"))
    cash = sums.filter(_VALUE % 1 == 0, pl.col("change") < _VALUE, pl.col("change") != _VALUE / 2).select(
        "row", "change", cash="value", value=(_VALUE - pl.col("change")).round(8)
    )
    cash = cash.join(sums, on=["row", "value"], how="semi")
    parts = pl.concat([cash.select("row", value=name, part=pl.lit(name)) for name in ("value", "cash", "change")])
    parts = parts.unique(["row", "value"], keep="first", maintain_order=True)
    return ordered.join(parts, on=["row", "value"], how="left", maintain_order="left").with_columns(
        is_paid=pl.col("part").eq_missing("value"),
        is_aside=pl.col("is_aside") | (pl.col("part").is_not_null() & (pl.col("part") != "value")),
        # Among many sums with cents, a currency singles out none, and a number without cents is something else.
        weight=pl.when(~is_list)
        .then(_WEIGHT)
        .when("is_cents")
        .then(_WEIGHT + (0.95 - _WEIGHT) * 0.8)
        .when(pl.col("is_priced") & pl.col("sure"))
        .then(_WEIGHT)
        .otherwise(_WEIGHT * 0.5),
    )


def _merged(amounts: pl.DataFrame) -> pl.DataFrame:
    """One row per value in each note, as its best reading."""
    ordered = amounts.sort("start", maintain_order=True)
    # In "500 EUR fee 5" the word belongs to the second number.
    is_named_before = (pl.col("cue") == FEE).any().over("row")
    ordered = ordered.with_columns(
        is_fee=(pl.col("cue") == FEE) | ((pl.col("cue_after") == FEE) & ~is_named_before),
        is_total=(pl.col("cue") == TOTAL) & (_WEIGHT >= _MONEY),
        is_aside=pl.col("cue") == ASIDE,
    )
    ordered = _with_change(ordered)
    best_first = ordered.sort("weight", descending=True, maintain_order=True)
    return best_first.group_by("row", "value", maintain_order=True).agg(
        pl.col("start", "end", "sign", "weight").first(),
        pl.col("currency").first(ignore_nulls=True),
        pl.col("is_fee").any(),
        pl.col("is_aside").all(),
        pl.col("is_total", "is_cents", "is_paid").any(),
        repeats=(_WEIGHT >= _MONEY).sum(),
    )


def _ranked(amounts: pl.DataFrame) -> pl.DataFrame:
    """Mark fees, and lower each sum by how much less prominent it is than the note's most prominent."""
    largest = (_VALUE * ((_WEIGHT >= _POSSIBLE) & ~pl.col("is_fee"))).max().over("row")
    largest_money = (_VALUE * ((_WEIGHT >= _MONEY) & ~pl.col("is_fee"))).max().over("row")
    amounts = amounts.with_columns(
        largest=largest, largest_money=largest_money, sums=(_WEIGHT >= _MONEY).sum().over("row")
    )
    # "School fees 900 EUR" has no larger sum beside it, so it is the amount.
    ceiling = pl.max_horizontal(_NAMED_FEE_SHARE * pl.col("largest_money"), _UNNAMED_FEE_SHARE * pl.col("largest"))
    amounts = amounts.with_columns(is_fee=pl.col("is_fee") & (ceiling >= _VALUE))
    prominence = (
        pl.col("repeats").clip(1, 4).sqrt()
        * (1 + 0.3 * pl.col("is_total") * pl.col("sums").clip(1, 6) / 2)
        * pl.when("is_paid").then(1.6).when("is_aside").then(0.5).otherwise(1)
        * (_VALUE / pl.col("largest_money")).clip(0.001, 1) ** pl.when(pl.col("sums") > _FEW).then(0.5).otherwise(0.2)
    )
    amounts = amounts.with_columns(prominence=prominence)
    is_rival = (_WEIGHT >= _MONEY) & ~pl.col("is_fee")
    share = (pl.col("prominence") / (pl.col("prominence") * is_rival).max().over("row")).clip(_LEAST_SHARE, 1)
    fee_share = pl.when((pl.col("largest_money") > _VALUE) | pl.col("currency").is_null()).then(0.1).otherwise(0.4)
    factor = pl.when("is_fee").then(fee_share).when(pl.col("largest_money") > 0).then(share).otherwise(1)
    # A bare number beside real money is seldom the amount, unless that money is small enough to be its fee.
    is_overshadowed = (pl.col("largest_money") > 0) & ((pl.col("largest_money") > 20) | (pl.col("sums") > 1))
    factor *= pl.when((_WEIGHT < _MONEY) & is_overshadowed).then(0.5).otherwise(1)
    return amounts.with_columns(look=_WEIGHT, weight=_WEIGHT * factor)


def _sums(amounts: pl.DataFrame) -> pl.DataFrame:
    """Each net amount plus each smaller sum that may be its fee."""
    look = pl.col("look")
    candidates = amounts.filter(look >= _POSSIBLE, pl.col("is_fee") | (pl.col("sums") <= _FEW) | (_WEIGHT >= _MONEY))
    candidates = candidates.filter(pl.col("row").is_duplicated())
    by_weight = candidates.sort("weight", descending=True, maintain_order=True)
    place = pl.col("place")
    by_weight = by_weight.with_columns(place=earlier_repeats((2 * by_weight["row"] + by_weight["is_fee"]).to_numpy()))
    by_weight = by_weight.filter(place < 2 * _FEW)
    nets = by_weight.filter(~pl.col("is_fee"), place < 2)
    fees = by_weight.filter(pl.col("is_fee") | (pl.col("sums") <= _FEW)).select(
        "row", fee="value", fee_look=look, fee_start="start", fee_end="end", fee_currency="currency", is_named="is_fee"
    )
    share = pl.when("is_named").then(_NAMED_FEE_SHARE).otherwise(_UNNAMED_FEE_SHARE)
    pairs = nets.join(fees, on="row", maintain_order="left_right").filter(
        pl.col("fee") <= share * _VALUE,
        (pl.col("fee_start") >= pl.col("end")) | (pl.col("fee_end") <= pl.col("start")),
        (pl.col("currency").str.head(3) == pl.col("fee_currency").str.head(3)).fill_null(True),
    )
    return pairs.with_columns(gross=(_VALUE + pl.col("fee")).round(8))


def assign_roles(amounts: pl.DataFrame) -> pl.DataFrame:
    """Give each reading its `role`, and add a "gross" reading for each net + fee that the note does not state."""
    amounts = _ranked(_merged(amounts.filter(_WEIGHT > ONLY_A_COUNT)))
    sums = _sums(amounts)
    stated = sums.join(amounts.select("row", gross="value"), on=["row", "gross"], how="semi")
    # Where net + fee is written out too, the small sum is a fee whatever it is called, and nothing is left to derive.
    proven = pl.concat([stated.select("row", value=name, part=pl.lit(name)) for name in ("fee", "gross", "value")])
    proven = proven.unique(["row", "value"], keep="first", maintain_order=True)
    part = pl.col("part")
    written = amounts.join(proven, on=["row", "value"], how="left", maintain_order="left").with_columns(
        role=pl.when(pl.col("is_fee") | (part == "fee")).then(pl.lit("fee")).otherwise(pl.lit("amount")),
        weight=pl.when(part == "gross")
        .then(pl.max_horizontal(_WEIGHT, 0.97))
        .when(part == "fee")
        .then(0.1 * pl.col("look"))
        .when(part == "value")
        .then(pl.min_horizontal(_WEIGHT, 0.75))
        .otherwise(_WEIGHT),
    )
    derived = sums.join(stated, on="row", how="anti", maintain_order="left").with_columns(
        value="gross",
        role=pl.lit("gross"),
        currency=pl.coalesce("currency", "fee_currency"),
        weight=_WEIGHT * pl.when("is_named").then(0.9).otherwise(0.6 * pl.col("fee_look")),
    )
    columns = ["start", "end", "value", "currency", "role", "sign", "weight"]
    return pl.concat([written.select(columns), derived.select(columns)])
