"""The order in which pairs go to a person: those that teach most first, with random spot checks among them."""

import numpy as np
import polars as pl

from er.fields.comparison import PAIR
from er.matching import Decisions, decision

DOUBTFUL, UNMATCHED, SPOT_CHECK = "doubtful", "unmatched", "spot_check"
SPOT_CHECK_EVERY = 10
# However likely the classifier finds a contradicted pair, it is asked as early as a pair with this confidence.
CONTRADICTED_RANKS_AS = 0.75
_PAIR_TYPES = pl.Schema(dict.fromkeys(PAIR, pl.Int64))
_FIGURE = r"[0-9][0-9.,]*( days?)?"
_COLUMNS = (*PAIR, "sum", "confidence", "kind")


def review_queue(decided: Decisions, judged: pl.DataFrame | None = None, seed: int = 0) -> pl.DataFrame:
    """One row per question, in order: `record`, `note`, `sum`, `confidence` and `kind`.

    `judged` holds the `record` and `note` of every pair that has a verdict, "unsure" too; none is asked again.
    A split or combined payment is one question, named by its first pair: its other pairs share its `sum`.
    Every tenth question is an accepted pair drawn at random, and the other accepted pairs come last.
    """
    judged = pl.DataFrame(schema=_PAIR_TYPES) if judged is None else judged.select(PAIR).cast(_PAIR_TYPES)
    pairs = decided.pairs.cast(_PAIR_TYPES).sort(PAIR)
    scored = decided.scored.select(*PAIR, pl.col("confidence").cast(pl.Float64), pattern=_pattern(decided.scored))
    scored = scored.cast(_PAIR_TYPES)
    asked = pairs.join(judged, on=PAIR, how="anti", maintain_order="left").filter(pl.col("confidence") < 1)
    asked = asked.filter(pl.col("sum").is_null() | pl.col("sum").is_first_distinct())
    doubtful = asked.filter(decision="review").join(scored.drop("confidence"), on=PAIR, how="left")
    questions = pl.concat(
        [doubtful.with_columns(kind=pl.lit(DOUBTFUL)), _best_of_unmatched(scored, pairs, judged)],
        how="diagonal_relaxed",
    )
    questions = _varied(questions, scored.join(judged, on=PAIR, how="semi"))
    accepted = asked.filter(decision="match").with_columns(kind=pl.lit(SPOT_CHECK))
    accepted = accepted[np.argsort(_lottery(accepted, seed))]
    # Counting from the verdicts so far keeps the rhythm when the queue is made again after each of them.
    slots = np.arange(SPOT_CHECK_EVERY * (questions.height + accepted.height))
    is_check = (slots + judged.height + 1) % SPOT_CHECK_EVERY == 0
    placed = [
        part.select(_COLUMNS).with_columns(slot=slots[chosen][: part.height])
        for part, chosen in ((questions, ~is_check), (accepted, is_check))
    ]
    return pl.concat(placed, how="vertical_relaxed").sort("slot").drop("slot")


def is_duplicate(shared: str) -> pl.Expr:
    """Whether a chosen pair offers a `shared` row that has a better pair, as that of a payment entered twice does."""
    return pl.col("sum").is_null() & (pl.col("confidence") <= decision.REVIEW) & pl.col(shared).is_duplicated()


def alike_pairs(queue: pl.DataFrame, decided: Decisions, side: str, row: int) -> pl.DataFrame:
    """The row's pair, if it waits for review, then the others that wait with the same reason but for its figures."""
    waiting = queue.filter(pl.col("sum").is_null(), kind=DOUBTFUL).select(PAIR)
    # A duplicate needs a choice of its own: whether the other row keeps the partner.
    plain = decided.pairs.filter(~pl.any_horizontal(map(is_duplicate, PAIR)))
    reasons = plain.select(*PAIR, pl.col("reason").str.replace_all(_FIGURE, "")).cast(_PAIR_TYPES)
    waiting = waiting.join(reasons, on=PAIR, maintain_order="left")
    is_own = pl.col(side) == row
    alike = waiting.filter(pl.col("reason").is_in(pl.col("reason").filter(is_own).head(1).implode()))
    return alike.sort(~is_own, maintain_order=True).select(PAIR)


def _pattern(scored: pl.DataFrame) -> pl.Expr:
    """Equal for pairs whose fields agree and differ in the same ways."""
    levels = [pl.col(name) for name in scored.columns if name.startswith("level:")]
    return pl.struct(*levels, pl.lit(0)).hash()


def _best_of_unmatched(scored: pl.DataFrame, pairs: pl.DataFrame, judged: pl.DataFrame) -> pl.DataFrame:
    """The best candidates among rows without a partner, each row in one pair at most."""
    for side in PAIR:
        scored = scored.join(pairs, on=side, how="anti")
    best = scored.join(judged, on=PAIR, how="anti").sort("confidence", *PAIR, descending=[True, False, False])
    for side in reversed(PAIR):
        best = best.filter(pl.col(side).is_first_distinct())
    return best.with_columns(kind=pl.lit(UNMATCHED))


def _varied(questions: pl.DataFrame, answered: pl.DataFrame) -> pl.DataFrame:
    """Most uncertain first, but a question is worth less for each earlier one of its pattern."""
    is_contradicted = pl.col("contradictions") > 0
    confidence = pl.min_horizontal("confidence", pl.when(is_contradicted).then(CONTRADICTED_RANKS_AS))
    questions = questions.with_columns(worth=confidence * (1 - confidence))
    questions = questions.sort("worth", *PAIR, descending=[True, False, False]).join(
        answered.group_by("pattern").len("answered"), on="pattern", how="left", maintain_order="left"
    )
    earlier = pl.int_range(pl.len()).over("pattern") + pl.col("answered").fill_null(0)
    return questions.sort(pl.col("worth") / (1 + earlier).sqrt(), descending=True, maintain_order=True)


def _lottery(pairs: pl.DataFrame, seed: int) -> np.ndarray:
    """A random number for each pair that stays the same when other pairs come and go (SplitMix64)."""
    record, note = (pairs[side].to_numpy().astype(np.uint64) for side in PAIR)
    mixed = ((record << np.uint64(32)) + note) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
