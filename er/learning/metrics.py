"""How good a set of proposed pairs is, given the true ones.

Proposed pairs have `left_id`, `right_id`, `confidence` and `decision`. True pairs have `left_id`, `right_id` and
perhaps `kind`. Each pair appears once. Judged pairs are proposed pairs with a `correct` column.
"""

import polars as pl

PAIR = ["left_id", "right_id"]
_BINS = 10
_STRICT_PRECISION = 0.998

_ACCEPTED = pl.col("decision") == "match"
_IN_REVIEW = pl.col("decision") == "review"


def judge(proposed: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """The proposed pairs, with whether each is `correct`."""
    marked = proposed.join(truth.select(*PAIR, correct=True), on=PAIR, how="left", maintain_order="left")
    return marked.with_columns(pl.col("correct").fill_null(False))


def cuts(judged: pl.DataFrame, true_pairs: int) -> pl.DataFrame:
    """`precision`, `recall` and `f1` if pairs were accepted from each `confidence` up, highest first."""
    tied = judged.group_by("confidence").agg(hits=pl.col("correct").sum(), seen=pl.len())
    hits, seen = pl.col("hits").cum_sum(), pl.col("seen").cum_sum()
    return tied.sort("confidence", descending=True).select(
        "confidence", precision=hits / seen, recall=hits / max(true_pairs, 1), f1=2 * hits / (seen + true_pairs)
    )


def calibration_error(judged: pl.DataFrame) -> float:
    """The mean gap between confidence and hit rate, over ten bins."""
    confidence = pl.col("confidence")
    bins = (confidence * _BINS).floor().clip(upper_bound=_BINS - 1).alias("bin")
    gaps = judged.group_by(bins).agg(gap=(confidence - pl.col("correct")).sum().abs())
    return float(gaps["gap"].sum()) / max(judged.height, 1)


def brier_score(judged: pl.DataFrame) -> float:
    """The mean squared gap between a pair's confidence and whether it is correct."""
    return float(((judged["confidence"] - judged["correct"]) ** 2).sum()) / max(judged.height, 1)


def recall_by_kind(found: pl.DataFrame, truth: pl.DataFrame) -> dict[str, float]:
    """The share of each kind of true pair that is among the found pairs."""
    if "kind" not in truth.columns:
        return {}
    kinds = judge(truth.drop_nulls("kind"), found).group_by("kind").agg(pl.col("correct").mean())
    return dict(kinds.sort("kind").iter_rows())


def figures(proposed: pl.DataFrame, truth: pl.DataFrame) -> dict[str, float]:
    """Every figure by name. Recall by kind is named like `recall:fee`."""
    judged = judge(proposed, truth)
    accepted, review = judged.filter(_ACCEPTED), judged.filter(_IN_REVIEW)
    hits, true_pairs = int(accepted["correct"].sum()), max(truth.height, 1)
    curve = cuts(judged, truth.height)
    strict = curve.filter(pl.col("precision") >= _STRICT_PRECISION)
    return {
        "precision": hits / max(accepted.height, 1),
        "recall": hits / true_pairs,
        "f1": 2 * hits / (accepted.height + true_pairs),
        "recall_with_review": (hits + int(review["correct"].sum())) / true_pairs,
        "review_share": review.height / true_pairs,
        "best_f1": curve.select(pl.col("f1").max()).item() or 0.0,
        "recall_at_998": strict.select(pl.col("recall").max()).item() or 0.0,
        "calibration_error": calibration_error(judged),
        "brier_score": brier_score(judged),
        **{f"recall:{kind}": recall for kind, recall in recall_by_kind(accepted, truth).items()},
        "true_pairs": truth.height,
        "accepted_pairs": accepted.height,
        "wrong_pairs": accepted.height - hits,
        "missed_pairs": truth.height - hits,
    }


def errors(proposed: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """The `wrong` accepted pairs, surest first, then the `missed` true pairs, least sure first.

    `true_right_id` names the left row's true partners. The proposed pairs' other columns follow.
    """
    wrong = proposed.filter(_ACCEPTED).join(truth, on=PAIR, how="anti")
    missed = (
        truth.select(*PAIR, pl.col("^kind$"))
        .join(proposed.filter(_ACCEPTED), on=PAIR, how="anti")
        .join(proposed, on=PAIR, how="left")
        .with_columns(pl.col("confidence").fill_null(0.0), pl.col("decision").fill_null("unmatched"))
    )
    listed = pl.concat(
        [
            wrong.sort(-pl.col("confidence"), *PAIR).with_columns(error=pl.lit("wrong")),
            missed.sort("confidence", *PAIR).with_columns(error=pl.lit("missed")),
        ],
        how="diagonal",
    )
    partners = truth.group_by("left_id").agg(true_right_id=pl.col("right_id").cast(pl.String).sort().str.join(" "))
    listed = listed.join(partners, on="left_id", how="left", maintain_order="left")
    leading = ["error", *PAIR, "true_right_id", "confidence", "decision", *({"kind"} & set(listed.columns))]
    return listed.select(*leading, pl.exclude(leading))
