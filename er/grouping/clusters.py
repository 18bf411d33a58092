"""Merge rows into groups by what all their members say, so that one weak link cannot chain two entities."""

from collections.abc import Callable

import numpy as np
import polars as pl

from er.grouping.pairs import ENDS

Weigh = Callable[[pl.DataFrame], pl.DataFrame]
"""Adds `log_odds` to distinct pairs of rows `a` < `b`."""

SPOKESMEN = 4  # rows that stand for a larger group when two groups are compared
LARGE = 8  # a group of this size may take in several others at once
WORTH_A_LOOK = -4.0
# How much one pair counts, in log odds. A convincing link does not outvote a plain contradiction.
MOST_FOR, MOST_AGAINST = 2.5, -8.0

FIRST, SECOND, LOG_ODDS = pl.col("first"), pl.col("second"), pl.col("log_odds")


def merge(copies: np.ndarray, weighed: pl.DataFrame, weigh: Weigh, least: float) -> tuple[np.ndarray, pl.DataFrame]:
    """Each row's group, and every pair that was weighed. Two groups merge when their pairs, on balance, reach `least`.

    `copies` counts how often each row stands in the table, and `weighed` holds the candidate pairs.
    """
    rows = pl.DataFrame({"row": np.arange(len(copies)), "copies": copies})
    # A group is best spoken for by its most repeated rows, and then by those that fit their partners best.
    links = weighed.filter(LOG_ODDS.gt(least + WORTH_A_LOOK))
    fit = sum(np.bincount(links[end], links["log_odds"].clip(0, MOST_FOR), len(copies)) for end in ENDS)
    rows = rows.with_columns(fit=fit).sort("copies", "fit", descending=True, maintain_order=True).select("row")
    group = np.arange(len(copies))
    while True:
        links = links.with_columns(first=group[links["a"]], second=group[links["b"]])
        links = links.filter(FIRST != SECOND).with_columns(
            first=pl.min_horizontal(FIRST, SECOND), second=pl.max_horizontal(FIRST, SECOND)
        )
        across = _pairs_across(links, rows.with_columns(group=group[rows["row"]]))
        new = across.select(ENDS).join(weighed, on=ENDS, how="anti").sort(ENDS)
        weighed = pl.concat([weighed, weigh(new)]) if new.height else weighed
        offers = _offers(across.join(weighed, on=ENDS), least)
        if offers.is_empty():
            return group, weighed
        group = _accepted(offers, np.bincount(group, minlength=len(group)))[group]


def _pairs_across(links: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """For each two linked groups, the pairs of their spokesmen and their strongest link."""
    spokesmen = members.filter(pl.int_range(pl.len()).over("group") < SPOKESMEN)
    strongest = links.sort("log_odds", *ENDS).unique(["first", "second"], keep="last").select("first", "second", *ENDS)
    pairs = strongest.drop(ENDS).join(spokesmen.select(first="group", a="row"), on="first")
    pairs = pairs.join(spokesmen.select(second="group", b="row"), on="second")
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


def _accepted(offers: pl.DataFrame, size: np.ndarray) -> np.ndarray:
    """Each group's new name. A group goes only to its best offer, and is weighed afresh before it merges again."""
    name = np.arange(len(size))
    room = np.maximum(size // LARGE, 1)
    seen: set[int] = set()
    for first, second in offers.select("first", "second").iter_rows():
        host, guest = (first, second) if size[first] >= size[second] else (second, first)
        if guest not in seen and name[host] == host and room[host] and (host not in seen or size[host] >= LARGE):
            name[guest] = host
            room[host] -= 1
        seen.update((first, second))
    return name
