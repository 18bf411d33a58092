"""Choose the pairs: the best groups first, then the best one-to-one assignment of the rest."""

import numpy as np
import polars as pl

from er.arrays import best_rival, probability
from er.fields.comparison import PAIR, Pairs
from er.matching.cardinality import Cardinality
from er.trees import with_features

REVIEW = 0.25
AMBIGUITY = 0.05
NEGLIGIBLE = 0.01
WEIGHTS_SHARE = 0.45


def choose_groups(sums: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """The pairs of the groups that beat every rival for their rows, with `ambiguous`."""
    sums = sums.filter(pl.col("confidence") >= REVIEW - AMBIGUITY)
    groups = sums.group_by("sum").agg(pl.col("confidence").first(), "record", "note", size=pl.len())
    groups = groups.join(_to_beat(sums, scored), on="sum", how="left").with_columns(pl.col("to_beat").fill_null(0))
    holder: dict[tuple[str, int], tuple[int, float]] = {}
    ambiguous: dict[int, bool] = {}
    ranked = groups.sort("confidence", "size", "sum", descending=[True, True, False]).drop("size")
    for number, confidence, records, notes, to_beat in ranked.rows():
        rows = [("record", row) for row in records] + [("note", row) for row in notes]
        if holders := [holder[row] for row in rows if row in holder]:
            # Some of a chosen group's own rows are no rival to it.
            if len(holders) < len(rows) or len(set(holders)) > 1:
                ambiguous |= {other: True for other, theirs in holders if theirs - confidence <= AMBIGUITY}
        elif confidence >= max(REVIEW, to_beat):
            holder |= dict.fromkeys(rows, (number, confidence))
            ambiguous[number] = False
    chosen = pl.DataFrame(list(ambiguous.items()), {"sum": pl.Int64, "ambiguous": pl.Boolean}, orient="row")
    return sums.join(chosen, on="sum", maintain_order="left")


def _to_beat(sums: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """For each group, the confidence that it needs to take its rows from the pairs."""
    pairs = scored.select(
        pl.col(PAIR).cast(pl.Int64),
        "confidence",
        agrees=(pl.col("amount_weight") > 0) & (pl.col("contradicted") == 0),
        is_exact=pl.col("amount_same") > 0,
        is_contradicted=pl.col("contradicted") > 0,
    )
    # A pair that is contradicted, and whose amounts differ too, keeps no group from review.
    pairs = pairs.filter(pl.col("confidence") >= REVIEW, pl.col("is_exact") | ~pl.col("is_contradicted"))
    rivals = pl.concat(sums["sum", side].unique().join(pairs, on=side).select("sum", *pairs.columns) for side in PAIR)
    rivals = rivals.join(
        sums.select("sum", *PAIR, is_own=True, is_single=pl.col("size") == 1), on=["sum", *PAIR], how="left"
    )
    # Where the group's own pairs agree one by one, they tell the same story, and the surer telling stands.
    is_same_story = pl.col("is_own") & (pl.col("is_exact") | pl.col("is_single"))
    # A pair whose amounts differ is no rival on equal terms: it may well be one part of the group.
    most = pl.when(is_same_story).then(1).when(pl.col("agrees") & pl.col("is_own").is_null()).then(0.9).otherwise(0.5)
    return rivals.group_by("sum").agg(to_beat=pl.min_horizontal("confidence", most).max())


def choose_pairs(scored: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
    """The pairs with the highest total confidence that use no row twice, with `ambiguous`."""
    scored = scored.filter(pl.col("confidence") >= NEGLIGIBLE)
    pairs, confidence = cardinality.rivals(scored), scored["confidence"].to_numpy()
    rival = np.maximum(*(best_rival(rows, confidence, fill=-1) for rows in pairs))
    known = with_features(scored, "amount_same", "amount_worked", "status_unbooked", "contradicted", fill=0)
    is_exact, is_worked, is_unbooked, is_contradicted = (
        known[name].to_numpy() > 0 for name in ("amount_same", "amount_worked", "status_unbooked", "contradicted")
    )
    # The classifier has seen too few of these two cases to be left alone with them.
    is_clue = is_worked & ~is_contradicted & (confidence >= AMBIGUITY)
    ambiguous = (rival >= confidence - AMBIGUITY) | ~is_exact & np.isin(pairs.note, pairs.note[is_clue])
    worth = np.where(is_unbooked & is_contradicted, np.minimum(confidence, REVIEW - AMBIGUITY), confidence)
    # Where the classifier cannot choose between rivals, the match weights do.
    belief = probability(with_features(scored, "marginal_log_odds", fill=0)["marginal_log_odds"].to_numpy())
    worth = worth * (1 - WEIGHTS_SHARE * (1 - belief))
    # Among many rows that nothing tells apart no one pair is likely, yet each row likely has a partner.
    partnered = np.maximum(*(np.bincount(rows, confidence)[rows] for rows in pairs))
    crowded = (partnered >= 2 * REVIEW) & (rival <= confidence + 2 * AMBIGUITY)
    offered = np.flatnonzero((confidence >= REVIEW) | crowded)
    return scored.with_columns(ambiguous=ambiguous)[offered[_assign(pairs.take(offered), worth[offered])]]


def _assign(pairs: Pairs, confidence: np.ndarray) -> np.ndarray:
    alone = np.logical_and(*(np.bincount(rows)[rows] == 1 for rows in pairs))
    contested = np.flatnonzero(~alone)
    if not len(contested):
        return np.flatnonzero(alone)
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    record, note = (np.unique(rows[contested], return_inverse=True)[1].astype(np.int32) for rows in pairs)
    records, notes = record.max() + 1, note.max() + 1
    # Each record has a column of its own that stands for "no partner". Whole costs keep the solver from cycling.
    own = np.arange(records, dtype=np.int32)
    cost = np.rint(1e4 * np.concatenate([2 - confidence[contested].astype(float), np.full(records, 2.0)]))
    _, partner = min_weight_full_bipartite_matching(
        csr_array((cost, (np.append(record, own), np.append(note, notes + own))))
    )
    return np.sort(np.concatenate([np.flatnonzero(alone), contested[partner[record] == note]]))
