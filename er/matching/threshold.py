"""The confidence from which pairs are accepted in one pair of tables."""

import numpy as np
import polars as pl

from er.matching.known import PAIR
from er.matching.model import Model

# A smaller table may expect as many wrong pairs as one of this size.
FEWEST_PAIRS = 100
LOWEST = 0.8  # above the confidence of a vetoed pair


def choose_threshold(pairs: pl.DataFrame, scored: pl.DataFrame, model: Model, precision: float) -> float:
    """The model's own threshold, lowered for as long as the wrong pairs to expect here stay within the aim.

    The model was calibrated on tables full of traps, so its doubt is weighed against what these tables' decoys show.
    """
    usual = model.threshold_for(precision)
    if not model.may_lower_threshold(precision):
        return usual
    doubt = 1 - pl.col("confidence")
    by_decoys = 1 / (1 + pl.col("against_decoys").exp()) + pl.col("rivals_belief_most") / 2
    risk = pl.when(pl.col("sum").is_null()).then((doubt * by_decoys).sqrt()).otherwise(doubt)
    known = scored.select(*PAIR, "against_decoys", "rivals_belief_most")
    ranked = pairs.filter(~pl.col("ambiguous")).join(known, on=PAIR, how="left")
    ranked = ranked.sort("confidence", *PAIR, descending=True)
    allowed = (1 - precision) * np.maximum(np.arange(1, ranked.height + 1), FEWEST_PAIRS)
    too_risky = ranked.filter(risk.cum_sum() > allowed)["confidence"]
    # No single pair may use up more than half of what the whole table is allowed.
    riskiest = (1 - precision) * max(ranked.height, FEWEST_PAIRS) / 2
    lowest = max(LOWEST, 1 - riskiest, too_risky[0] + 1e-4 if len(too_risky) else 0)
    return min(usual, round(lowest, 4))
