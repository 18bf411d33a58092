"""What a processor kept of a payout: a percentage, and perhaps a few cents for each sale.

Any sum is some percentage more than some payout. So a fee counts for as much as its rate is round, or as other
payouts of the same payer show the same rate.
"""

import numpy as np
import polars as pl

from er.arrays import expand_runs, probability
from er.fields.amount.field import UNIT

LEAST_PAID_OUT = 0.74
FIXED_CENTS = np.array([0, 10, 15, 20, 25, 30, 35])  # for each sale
STEPS = 10_000  # rates are counted in hundredths of a percent
CARD_RATES = 500  # higher ones are a marketplace's
# The share of payouts whose fee follows no such rule, and of those whose rate lies between two steps.
IRREGULAR, BETWEEN_STEPS = 0.3, 0.15
MOST_STEPS = 6  # of rates that one small payout may fit
MOST_PER_PAYOUT, FEW_PAYOUTS = 2, 30
STRONGEST_VOTE, LOST_VOTE = 7.0, 0.6


def with_fees(choices: pl.DataFrame, payer: np.ndarray) -> pl.DataFrame:
    """Each whole's likeliest choices, with their `fee_share`, the `fee_support` of other payouts, and `step`.

    `step` is how wide a stretch of totals would have fitted as well.
    """
    total, added = pl.col("total"), pl.col("added")
    table = choices.sort("tries", maintain_order=True).unique(
        ["whole", "total", "added", "size"], keep="first", maintain_order=True
    )
    table = table.with_row_index("choice").with_columns(
        payer=payer[table["whole"].to_numpy()],
        fee_share=1 - total / added,
        # The odds against chance, for each unit of probability that a fee gives to this very total.
        odds=total * (-pl.col("tries")).exp() * pl.col("reading").clip(upper_bound=1),
    )
    is_card_rate = pl.col("fee_share") * STEPS <= CARD_RATES
    table = table.with_columns(irregular=IRREGULAR * pl.when(is_card_rate).then(14).otherwise(1.5) / added)
    fitting = _with_support(_fitting_fees(table), table).sort("density", "fee", descending=True)
    best = fitting.unique("choice", keep="first").select("choice", "density", "fee_support")
    table = table.join(best, on="choice", how="left", maintain_order="left")
    table = table.with_columns(
        pl.col("fee_support").fill_null(0), step=1 / (pl.col("density").fill_null(0) + pl.col("irregular"))
    )
    table = table.with_columns(pl.col("odds") / pl.col("step"))
    place = pl.col("odds").rank("ordinal", descending=True).over("whole")
    crowd = max(table["whole"].n_unique() / FEW_PAYOUTS, 1) ** 1.5
    # One sale alone is an ordinary pair, unless its fee stands out.
    is_likely = pl.col("odds") >= pl.when(pl.col("size") > 1).then(0.05).otherwise(30) * crowd
    kept = table.filter(is_likely).filter(place <= MOST_PER_PAYOUT)
    return kept.drop("choice", "payer", "odds", "irregular", "density")


def _fitting_fees(table: pl.DataFrame) -> pl.DataFrame:
    """Each `fee` that a `choice` fits, with its `prior`, and the `width` of the totals that fit it."""
    total, added, size = (table[name].to_numpy()[:, None] for name in ("total", "added", "size"))
    has_cents = bool((total % UNIT).any())
    cent, fixed = (UNIT / 100, FIXED_CENTS) if has_cents else (UNIT, FIXED_CENTS[:1])
    rate = STEPS * (added - total - size * fixed * cent) / added
    # Each sale's fee is rounded by itself.
    slack = np.broadcast_to(STEPS * cent * np.clip(0.8 * np.sqrt(size), 0.51, size / 2 + 0.01) / added, rate.shape)
    reach = np.maximum(slack, 0.5)
    low = np.maximum(np.ceil(rate - reach), 1).astype(np.int64)
    count = np.maximum(np.floor(rate + reach).astype(np.int64) - low + 1, 0)
    cell, step = expand_runs(low.ravel(), (count * (count <= MOST_STEPS)).ravel())
    choice, per_sale = np.divmod(cell, len(fixed))
    is_exact = np.abs(rate.ravel()[cell] - step) <= slack.ravel()[cell]
    prior = _usualness(step) * np.where(per_sale > 0, 0.4 / (len(FIXED_CENTS) - 1), 0.6)
    return table["choice", "payer", "total", "odds"][choice].with_columns(
        fee=step * len(FIXED_CENTS) + per_sale,
        prior=np.where(is_exact, prior, np.minimum(prior, BETWEEN_STEPS / CARD_RATES)),
        width=2 * np.where(is_exact, slack.ravel()[cell], 0.5) * added[choice, 0] / STEPS,
    )


def _usualness(rate: np.ndarray) -> np.ndarray:
    """The share of processors that charge each rate: 2% is commoner than 1.9%, and that than 1.75% or 1.69%."""
    is_card_rate = rate <= CARD_RATES
    kinds = [rate % 50 == 0, rate % 10 == 0, (rate % 5 == 0) | (rate % 10 == 9)]
    return np.where(
        is_card_rate,
        np.select(kinds, [0.025, 0.006, 0.002], 0.0002),
        np.select(kinds, [0.005, 0.0002, 0.00005], 0.00001),
    )


def _with_support(fitting: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Add `fee_support`, and the `density` of the probability that the fee gives to the choice's total."""
    # Payouts of equal totals would fit the same rates whatever their fee is, so they vote once.
    payout, sharp = ["payer", "total"], pl.col("odds") / pl.col("width")
    otherwise = table.group_by(payout).agg(otherwise=1 + (pl.col("odds") * pl.col("irregular")).sum())
    otherwise = otherwise.with_columns(payouts=pl.len().over("payer").cast(pl.Int64))
    votes = (
        fitting.group_by(*payout, "fee").agg(sharp=sharp.sum(), prior=pl.col("prior").max()).join(otherwise, on=payout)
    )
    expected = pl.col("otherwise") + (pl.col("sharp") * pl.col("prior")).sum().over(payout)
    votes = votes.with_columns(vote=(0.5 + pl.col("sharp") / expected / 2).log().clip(0, STRONGEST_VOTE))
    # Among many payouts, any rate fits a few by chance.
    lost = (pl.col("payouts") - pl.len().over("payer", "fee")) * LOST_VOTE
    support = pl.col("vote").sum().over("payer", "fee") - pl.col("vote") - lost
    fitting = fitting.join(votes.select(*payout, "fee", fee_support=support.round(6).clip(-2, 20)), on=[*payout, "fee"])
    share = probability(np.log(fitting["prior"].to_numpy()) + fitting["fee_support"].to_numpy())
    return fitting.with_columns(density=(1 - IRREGULAR) * share / fitting["width"].to_numpy())
