"""From one table to each row's cluster, its representative, and how sure that is.

Clusters merge by what all their members say, so that one weak link cannot chain two entities.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from er.arrays import probability
from er.grouping.lookalikes import OtherNames, are_numbered_apart, are_relatives
from er.grouping.pairs import ENDS, PAIRS_AT_ONCE, Distinct, SelfSearch, computed_features
from er.grouping.verdicts import Constraints, constrain
from er.matching import decision
from er.messages import Progress, Tell
from er.shipped import shipped_folder
from er.tables.inputs import Input
from er.trees import BoostedTrees, StoredModel

MODEL_NAME, CLASSIFIER = "group", "pairs"
LOOKALIKES = -4.0  # the highest log odds of a pair that has the marks of twins, or of a numbered series
NEVER = 1000.0  # log odds that no pair reaches
Score = Callable[[pl.DataFrame], pl.DataFrame]
"""Adds `log_odds` to distinct pairs of rows `a` < `b`."""

REPRESENTATIVES = 4  # rows that stand for a larger cluster when two clusters are compared
LARGE = 8  # a cluster of this size may take in several others at once
WORTH_A_LOOK = -4.0
# How much one pair counts, in log odds. A convincing link does not outvote a plain contradiction.
MOST_FOR, MOST_AGAINST = 2.5, -8.0

FIRST, SECOND, LOG_ODDS = pl.col("first"), pl.col("second"), pl.col("log_odds")


def load_classifier(folder: Path) -> BoostedTrees:
    """The trees that say whether two rows of one table are the same thing."""
    return StoredModel.load(folder, MODEL_NAME, computed_features()).classifiers[CLASSIFIER]


@cache
def shipped_classifier() -> BoostedTrees:
    return load_classifier(shipped_folder("models"))


def find_clusters(
    table: Input, threshold: float, verdicts: pl.DataFrame, progress: Progress, tell: Tell
) -> pl.DataFrame:
    """`group`, `canonical` and `confidence` for each row, in the file's order. Groups count from 1."""
    with progress.stage("Reading the fields"):
        distinct = Distinct(table)
    search, trees = SelfSearch(distinct, progress), shipped_classifier()
    names = OtherNames(distinct.cells, search.weights)
    constraints, node = constrain(table.ids, distinct.of_row, verdicts, tell)
    least = float(np.log(threshold / (1 - threshold))) if threshold < 1 else NEVER

    def score(pairs: pl.DataFrame) -> pl.DataFrame:
        scores = [
            np.minimum(
                trees.log_odds(features),
                np.where(are_relatives(features) | are_numbered_apart(features), LOOKALIKES, np.inf),
            )
            for features in map(search.features, pairs.iter_slices(PAIRS_AT_ONCE))
        ]
        log_odds = np.concatenate([np.empty(0, np.float32), *scores], dtype=np.float32)
        is_held = log_odds > min(least, 0) + WORTH_A_LOOK
        is_held[is_held] = names.differ(*(pairs[end].to_numpy()[is_held] for end in ENDS))
        # A pair that is held for review counts against a merge, and leaves its rows at even odds at best.
        return pairs.with_columns(
            log_odds=np.where(is_held, min(least, 0) + MOST_AGAINST, log_odds),
            shown=np.where(is_held, log_odds.clip(max=0), log_odds),
        )

    with progress.stage("Grouping"):
        cluster, scored = merge(distinct.copies, score(search.candidates), score, least, constraints)
    scored = scored.filter(constraints.allow(*(scored[end].to_numpy() for end in ENDS)))
    rows = pl.DataFrame(
        {"merit": _merit(distinct, cluster), "confidence": _confidence(distinct.copies, cluster, scored)}
    )
    rows = rows[distinct.of_row].with_columns(id=table.ids, cluster=constraints.sets()[node])
    confirmed = verdicts.filter(verdict="match")
    is_confirmed = pl.col("id").is_in(pl.concat([confirmed["left_id"], confirmed["right_id"]]).implode())
    is_parted = pl.col("cluster") != cluster[distinct.of_row]  # from the rows that are identical to it
    # Clusters are numbered by their lowest ids, so that the numbers do not depend on the order of the rows.
    id_rank = pl.struct(pl.col("id").str.len_bytes().alias("size"), "id").rank("dense")
    return rows.with_columns(id_rank=id_rank).select(
        group=pl.col("id_rank").min().over("cluster").rank("dense"),
        canonical=pl.col("id").sort_by("merit", "id_rank", descending=[True, False]).first().over("cluster"),
        confidence=pl.when(is_confirmed | is_parted).then(1.0).otherwise(decision.reported(pl.col("confidence"))),
    )


def _merit(distinct: Distinct, cluster: np.ndarray) -> pl.Series:
    """How many of the cluster's cells agree with each row's own; then how much the row says."""
    rows = distinct.cells.select(pl.nth(at).alias(str(at)) for at in range(distinct.cells.width))
    cells = [pl.col(name) for name in rows.columns]
    # As columns: over a literal, a window takes memory in the square of the rows.
    rows = rows.with_columns(cluster=cluster, copies=distinct.copies)
    support = pl.sum_horizontal(cell.is_not_null() * pl.col("copies").sum().over("cluster", cell) for cell in cells)
    size = pl.sum_horizontal(cell.str.len_chars() for cell in cells)
    # The row's number settles ties: rows are numbered by their content.
    merit = pl.struct(support=support, size=size, earlier=-pl.int_range(pl.len())).rank("dense")
    return rows.select(merit).to_series()


def _confidence(copies: np.ndarray, cluster: np.ndarray, scored: pl.DataFrame) -> np.ndarray:
    """That a row belongs with the best fitting member of its cluster; for a row alone, that it has no duplicate."""
    inside, outside = np.full((2, len(cluster)), -np.inf)
    a, b, log_odds = (scored[name].to_numpy() for name in (*ENDS, "shown"))
    together = cluster[a] == cluster[b]
    for end in (a, b):
        np.maximum.at(inside, end[together], log_odds[together])
        np.maximum.at(outside, end[~together], log_odds[~together])
    has_company = np.bincount(cluster)[cluster] > 1
    # A row that fits another cluster as well as its own is in doubt, however well it fits.
    belongs = probability(inside) * np.where(outside > 0, probability(np.nan_to_num(inside) - outside.clip(0)), 1)
    return np.where(has_company, belongs, np.where(copies > 1, 1, probability(-outside)))


def merge(
    copies: np.ndarray, scored: pl.DataFrame, score: Score, least: float, constraints: Constraints
) -> tuple[np.ndarray, pl.DataFrame]:
    """Each row's cluster, and every pair that was scored. Two merge when their pairs, on balance, reach `least`.

    `copies` counts how often each row stands in the table, and `scored` holds the candidate pairs. Every merge is
    made in `constraints` too. Rows that a person joined keep their own clusters until the end, so that each still
    draws its duplicates, however unlike the other it is.
    """
    rows = pl.DataFrame({"row": np.arange(len(copies)), "copies": copies})
    # A cluster is best spoken for by its most repeated rows, and then by those that fit their partners best.
    links = scored.filter(LOG_ODDS.gt(least + WORTH_A_LOOK))
    fit = sum(np.bincount(links[end], links["log_odds"].clip(0, MOST_FOR), len(copies)) for end in ENDS)
    rows = rows.with_columns(fit=fit).sort("copies", "fit", descending=True, maintain_order=True).select("row")
    cluster = np.arange(len(copies))
    while True:
        links = links.with_columns(first=cluster[links["a"]], second=cluster[links["b"]])
        is_allowed = constraints.allow(*(links[end].to_numpy() for end in ENDS))
        links = links.filter(FIRST != SECOND, is_allowed).with_columns(
            first=pl.min_horizontal(FIRST, SECOND), second=pl.max_horizontal(FIRST, SECOND)
        )
        across = _pairs_across(links, rows.with_columns(cluster=cluster[rows["row"]]))
        new = across.select(ENDS).join(scored, on=ENDS, how="anti").sort(ENDS)
        scored = pl.concat([scored, score(new)]) if new.height else scored
        offers = _offers(across.join(scored, on=ENDS), least)
        if offers.is_empty():
            return constraints.sets()[: len(copies)], scored
        cluster = _accepted(offers, np.bincount(cluster, minlength=len(cluster)), constraints)[cluster]


def _pairs_across(links: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """For each two linked clusters, the pairs of their representatives and their strongest link."""
    representatives = members.filter(pl.int_range(pl.len()).over("cluster") < REPRESENTATIVES)
    strongest = links.sort("log_odds", *ENDS).unique(["first", "second"], keep="last").select("first", "second", *ENDS)
    pairs = strongest.drop(ENDS).join(representatives.select(first="cluster", a="row"), on="first")
    pairs = pairs.join(representatives.select(second="cluster", b="row"), on="second")
    pairs = pairs.with_columns(a=pl.min_horizontal(ENDS), b=pl.max_horizontal(ENDS))
    return pl.concat([pairs, strongest]).unique()


def _offers(across: pl.DataFrame, least: float) -> pl.DataFrame:
    """The merges that their pairs vote for, the best first."""
    # Whole numbers, so that the order in which a sum is taken cannot decide between equal offers.
    margin = ((LOG_ODDS - least) * 1000).cast(pl.Int64)
    votes = across.group_by(FIRST, SECOND).agg(
        vote=margin.clip(int(MOST_AGAINST * 1000), int(MOST_FOR * 1000)).sum(), margin=margin.sum() / pl.len()
    )
    return votes.filter(pl.col("vote") >= 0).sort("margin", FIRST, SECOND, descending=[True, False, False])


def _accepted(offers: pl.DataFrame, size: np.ndarray, constraints: Constraints) -> np.ndarray:
    """Each cluster's new name. A cluster goes only to its best offer, and is scored afresh before it merges again."""
    name = np.arange(len(size))
    room = np.maximum(size // LARGE, 1)
    seen: set[int] = set()
    for first, second in offers.select("first", "second").iter_rows():
        host, guest = (first, second) if size[first] >= size[second] else (second, first)
        is_free = guest not in seen and name[host] == host and (host not in seen or size[host] >= LARGE)
        if is_free and room[host] and constraints.join(host, guest):
            name[guest] = host
            room[host] -= 1
        seen.update((first, second))
    return name
