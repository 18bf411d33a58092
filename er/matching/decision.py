"""The one place where scores become decisions, for pairs and sums alike.

A confidence is the classifier's probability, and nothing here changes it. A pair is accepted if that reaches the
threshold and nothing holds it back: a close rival, a contradiction, or a verdict that no longer quite applies.
"""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl

from er.arrays import components
from er.fields.comparison import PAIR, ComparisonLevels, pairs_of
from er.matching.assignment import AMBIGUITY, NEGLIGIBLE, REVIEW, choose_groups, choose_pairs
from er.matching.cardinality import Cardinality
from er.matching.classifier import Model, are_events
from er.matching.contradictions import NOT_TAKINGS, Contradiction, has, of_groups
from er.matching.explain import reasons
from er.matching.labels import Labels, are_taken, without_rows_of
from er.settings import Settings
from er.trees import with_features

# fmt: off
__all__ = [
    "AMBIGUITY", "LOWEST_THRESHOLD", "REVIEW", "Decisions", "Evidence", "choose_threshold", "contested", "decide",
    "decision", "decision_on_one", "is_clear", "reported", "reported_one", "with_confirmed",
]
# fmt: on

PAIR_COLUMNS = [*PAIR, "confidence", "ambiguous", "contradictions", "sum", "reason"]
FOR_CHOOSING = {
    *(*PAIR, "confidence", "marginal_log_odds", "contradictions", "contradicted", "words_weight", "code_weight"),
    *("amount_claim", "amount_claims", "amount_same", "amount_worked", "status_unbooked"),
}
# Only a person's verdict is certain.
HIGHEST_CONFIDENCE = 0.9999
# A smaller table may expect as many wrong pairs as one of this size.
FEWEST_PAIRS = 100
# With this many pairs, there are decoys enough to show that tables are harder than the model thinks.
MANY_PAIRS = 1000
# Where the model is too sure, so is the estimate that rests on it, and it gets only this share of the allowed risk.
# In very large tables, the search also leaves more look-alikes unseen.
SHARE_IF_HARDER, SHARE_IF_VERY_LARGE, VERY_MANY_PAIRS = 0.8, 0.6, 20_000
# However easy the tables look, a pair with one chance in five of being wrong is worth a look.
LOWEST_THRESHOLD = 0.8
CONFIDENCE = pl.col("confidence")
LESS_FEES = pl.col("step").is_not_nan()
UNOPPOSED = {"ambiguous": pl.lit(False), "contradictions": pl.lit(0, pl.UInt16)}
Confidence = TypeVar("Confidence", pl.Series, pl.Expr)


@dataclass(frozen=True)
class Evidence:
    """All that is known of two tables before a classifier sees them."""

    candidates: pl.DataFrame
    sums: pl.DataFrame
    cardinality: Cardinality
    levels_by_name: dict[str, ComparisonLevels]
    labels: Labels


@dataclass(frozen=True)
class Decisions:
    pairs: pl.DataFrame  # PAIR_COLUMNS and `decision`; `sum` is shared by the pairs of a group
    scored: pl.DataFrame  # every candidate, with its features and `confidence`
    threshold: float
    remarks: tuple[str, ...] = ()  # what looks wrong with the tables as a whole


def reported(probability: Confidence) -> Confidence:
    """A probability as users see it."""
    return probability.cast(pl.Float64).round(4).clip(upper_bound=HIGHEST_CONFIDENCE)


def is_clear() -> pl.Expr:
    """Whether nothing but a low confidence could keep a chosen pair from being accepted."""
    return ~pl.col("ambiguous") & (pl.col("contradictions") == 0)


def decision(threshold: float, may_accept: pl.Expr) -> pl.Expr:
    """ "match" or "review", for chosen pairs with a `confidence`."""
    is_accepted = (threshold <= CONFIDENCE) & may_accept
    return pl.when(is_accepted).then(pl.lit("match")).otherwise(pl.lit("review")).alias("decision")


def reported_one(probability: float) -> float:
    """`reported` for a single lookup, which has no time for a frame."""
    return min(round(probability, 4), HIGHEST_CONFIDENCE)


def decision_on_one(confidence: float, threshold: float, may_accept: bool, with_ties: float) -> str:
    """`decision` for a single lookup. `with_ties` is the probability that it or an equally likely row is right."""
    if confidence >= threshold and may_accept:
        return "match"
    return "review" if with_ties >= REVIEW else "unmatched"


def contested(claims: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """Decided pairs, once the `rival_odds` of claims on their rows from other parts of the tables are known.

    Two sure claims on one row are worth a half each. A pair may lose its acceptance here, but never gains one.
    """
    odds, rivals = CONFIDENCE / (1 - CONFIDENCE), pl.col("rival_odds")
    total = 1 + odds + rivals
    claims = claims.with_columns(confidence=reported(odds / total), rival=rivals / total, alone=CONFIDENCE)
    is_offered = (rivals == 0) | (CONFIDENCE >= REVIEW) | (pl.col("alone") >= 2 * REVIEW)
    may_accept = (pl.col("decision") == "match") & (pl.col("rival") < CONFIDENCE - AMBIGUITY)
    decided = pl.when(rivals == 0).then("decision").otherwise(decision(threshold, may_accept))
    return claims.filter(is_offered).with_columns(decision=decided).drop("rival", "alone")


def decide(evidence: Evidence, model: Model, settings: Settings) -> Decisions:
    cardinality, levels = evidence.cardinality, evidence.levels_by_name
    scored = model.score(evidence.candidates, cardinality)
    chosen, grouped = [], scored[PAIR].clear()
    if not evidence.sums.is_empty():
        grouped = choose_groups(model.score_sums(evidence.sums, scored, cardinality), scored)
        grouped = with_features(grouped, *NOT_TAKINGS).with_columns(contradictions=of_groups())
        grouped = grouped.with_columns(
            reasons(grouped, levels, _how_grouped()),
            pl.col("contradictions").bitwise_or().over("sum"),
            # A payout of one sale is an ordinary pair.
            sum=pl.when(pl.col("size") > 1).then("sum"),
        )
        chosen.append(grouped.select(*PAIR_COLUMNS, is_payout=LESS_FEES & (pl.col("total") != pl.col("added"))))
    single = choose_pairs(_left_to_choose(scored, grouped, cardinality), cardinality)
    single = single.with_columns(sum=pl.lit(None, pl.Int64))
    chosen.append(single.with_columns(reasons(single, levels))[PAIR_COLUMNS])
    pairs = pl.concat(chosen, how="diagonal").with_columns(reported(CONFIDENCE))
    threshold = settings.threshold or choose_threshold(pairs, scored, model, settings.precision)
    pairs = with_confirmed(pairs.with_columns(decision(threshold, is_clear())), evidence.labels.confirmed, cardinality)
    pairs = _with_doubted(pairs, evidence.labels.doubted, cardinality)
    return Decisions(pairs, scored, threshold)


def _is_for_choosing(column: str) -> bool:
    """Choosing and explaining the pairs copies the table several times, and needs few of its columns."""
    return column in FOR_CHOOSING or column.startswith("level:") or column.endswith(("_worst", "_apart"))


def _left_to_choose(scored: pl.DataFrame, grouped: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
    """The pairs that are worth offering, and whose rows no group has taken."""
    names = "words_weight", "code_weight"
    # Two rows that are left over on one day, with quite different amounts, are not a pair for that alone.
    is_tied = pl.any_horizontal(pl.col(names).fill_nan(0) > 0)
    is_worth = (is_tied | ~has(Contradiction.AMOUNT)) & (CONFIDENCE >= NEGLIGIBLE)
    is_free = ~are_taken(pairs_of(scored), grouped, cardinality)
    needed = scored.select(name for name in scored.columns if _is_for_choosing(name))
    return needed.filter(with_features(needed, *names).select(is_worth & is_free).to_series())


def _how_grouped() -> pl.Expr:
    size = pl.col("size")
    return (
        pl.when(pl.col("total") == pl.col("added"))
        .then(pl.format("one of {} amounts that add up", size))
        .when(LESS_FEES & (size > 1))
        .then(pl.format("one of {} amounts that add up, less fees", size))
        .when(LESS_FEES)
        .then(pl.lit("same amount, less a fee"))
        .otherwise(pl.format("one of {} pairs with a reference in common", size))
    )


def choose_threshold(pairs: pl.DataFrame, scored: pl.DataFrame, model: Model, precision: float) -> float:
    """The lowest threshold at which the wrong pairs to expect here stay within the aim.

    The model was calibrated on tables full of traps, so its doubt is weighed against what these tables' decoys show.
    Only large tables of events can show that they need more than the model's own threshold.
    """
    usual = model.threshold_for(precision)
    if not model.may_lower_threshold(precision):
        return usual
    doubt = 1 - pl.col("confidence")
    by_decoys = 1 / (1 + pl.col("against_decoys").exp()) + pl.col("rivals_belief_most") / 2
    if not are_events(scored):
        # The match weights take siblings for partners, so decoys say little where many rows are left over.
        by_decoys = pl.max_horizontal(by_decoys, doubt * (2 - 3 * pl.col("sure_share")).clip(0, 1))
    is_pair, of_pair = pl.col("sum").is_null(), (doubt * by_decoys).sqrt()
    # Groups have no decoys. Where those of the pairs show the model to be too sure, it is so of the groups too.
    too_sure = (of_pair.filter(is_pair).sum() / doubt.filter(is_pair).sum()).fill_nan(1).clip(1)
    risk = pl.when(is_pair).then(of_pair).otherwise(doubt * too_sure)
    known = scored.select(*PAIR, "against_decoys", "rivals_belief_most", "sure_share")
    ranked = pairs.filter(is_clear()).join(known, on=PAIR, how="left")
    ranked = ranked.sort("confidence", *PAIR, descending=True)
    allowed = (1 - precision) * np.maximum(np.arange(1, ranked.height + 1), FEWEST_PAIRS)
    expected = ranked.select(risk.cum_sum()).to_series().to_numpy()
    # No single pair may use up more than half of what the whole table is allowed.
    riskiest = (1 - precision) * max(ranked.height, FEWEST_PAIRS) / 2

    def lowest(share: float) -> float:
        too_risky = ranked["confidence"].filter(expected > share * allowed)
        return round(max(LOWEST_THRESHOLD, 1 - riskiest, too_risky[0] + 1e-4 if len(too_risky) else 0), 4)

    within_aim = lowest(1)
    if within_aim > usual and ranked.height >= MANY_PAIRS and are_events(scored):
        share = SHARE_IF_VERY_LARGE if ranked.height >= VERY_MANY_PAIRS else SHARE_IF_HARDER
        return min(lowest(share), HIGHEST_CONFIDENCE)
    return min(within_aim, usual)


def with_confirmed(pairs: pl.DataFrame, confirmed: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
    """Every confirmed pair is a match. Confirmed pairs that share a row form a group."""
    if confirmed.is_empty():
        return pairs
    confirmed = confirmed.with_columns(chain=components(*cardinality.among(pairs_of(confirmed))))
    group = pl.col("sum").max().over("chain").fill_null(pl.when(pl.len().over("chain") > 1).then(-1 - pl.col("chain")))
    confirmed = (
        confirmed.join(pairs.select(*PAIR, "sum"), on=PAIR, how="left")
        .with_columns(
            group, confidence=1.0, reason=pl.lit("confirmed by a person"), decision=pl.lit("match"), **UNOPPOSED
        )
        .drop("chain")
    )
    return pl.concat([pairs.join(confirmed, on=PAIR, how="anti"), confirmed], how="diagonal_relaxed")


def _with_doubted(pairs: pl.DataFrame, doubted: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
    """A doubted pair goes to review with its group. One that was confirmed is put there if its rows are free."""
    if doubted.is_empty():
        return pairs
    doubt = pl.col("doubt").fill_null(pl.when(pl.col("sum").is_not_null()).then(pl.col("doubt").max().over("sum")))
    is_open = doubt.is_not_null() & (CONFIDENCE < 1)
    pairs = pairs.join(doubted.select(*PAIR, doubt="reason"), on=PAIR, how="left", maintain_order="left")
    pairs = pairs.with_columns(
        decision=pl.when(is_open).then(pl.lit("review")).otherwise("decision"),
        reason=pl.when(is_open).then(doubt + "; " + pl.col("reason")).otherwise("reason"),
    ).drop("doubt")
    lost = without_rows_of(doubted.filter("was_confirmed"), pairs, cardinality)
    lost = lost.filter(pl.col(side).is_first_distinct() for side in PAIR if side != cardinality.shared)
    lost = lost.select(*PAIR, "reason", confidence=0.0, decision=pl.lit("review"), **UNOPPOSED)
    return pl.concat([pairs, lost], how="diagonal_relaxed")
