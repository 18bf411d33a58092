"""The rows to match again after a change, and the part of that answer to keep."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from er.jobs.watch.neighbours import marks_of
from er.jobs.watch.rows import Rows, spread
from er.jobs.watch.sides import cut

OTHER = {"left": "right", "right": "left"}
CANDIDATES = 4
RIVALS = 5
# Unrelated pairs, which show the pipeline what is common in these tables.
BYSTANDERS = 100

Slots = dict[str, np.ndarray]
"""Sorted slots of the left and of the right rows."""


def united(*sets: Slots) -> Slots:
    return {side: np.unique(np.concatenate([each[side] for each in sets])).astype(np.int64) for side in OTHER}


def rows_of(pairs: pl.DataFrame) -> Slots:
    return {side: pairs[side].to_numpy() for side in OTHER}


def touching(pairs: pl.DataFrame, slots: Slots) -> np.ndarray:
    """Which pairs have a row among `slots`."""
    return np.logical_or(*(np.isin(pairs[side].to_numpy(), slots[side], kind="table") for side in OTHER))


def across(rows: dict[str, Rows], slots: Slots, count: int) -> tuple[Slots, Slots]:
    """The nearest rows of the other side: up to `count` for each of `slots`, and the very nearest."""

    def look(side: str) -> tuple[np.ndarray, np.ndarray]:
        asking = slots[OTHER[side]]
        if not len(asking):
            return asking, asking
        return rows[side].index.nearest(marks_of(cut(rows[OTHER[side]].readings, asking)), rows[side].alive, count)

    with ThreadPoolExecutor() as pool:
        found = dict(zip(OTHER, pool.map(look, OTHER), strict=True))
    return {side: row for side, (row, _) in found.items()}, {
        side: row[rank == 0] for side, (row, rank) in found.items()
    }


def neighbourhood(rows: dict[str, Rows], pairs: pl.DataFrame, seeds: Slots) -> Slots:
    """The seeds, their candidates, the rivals for those, some bystanders, and the partners of all."""
    candidates, likeliest = across(rows, seeds, CANDIDATES)
    near = _with_partners(pairs, united(seeds, candidates))
    firm = rows_of(pairs.filter(touching(pairs, near) & ~touching(pairs, likeliest) & pairs["firm"].to_numpy()))
    # Any other row may have to move, or may be waiting for the last part of a split payment.
    unsettled = {side: np.setdiff1d(near[side], np.append(firm[side], seeds[side])) for side in OTHER}
    bystanders = {side: spread(rows[side].living, BYSTANDERS // 2) for side in OTHER}
    return _with_partners(pairs, united(near, across(rows, unsettled, RIVALS)[0], bystanders))


def _with_partners(pairs: pl.DataFrame, slots: Slots) -> Slots:
    links = pairs.select(*OTHER)
    while True:
        more = united(slots, rows_of(links.filter(touching(links, slots))))
        if all(len(more[side]) == len(slots[side]) for side in OTHER):
            return slots
        slots = more


def reached(seeds: Slots, links: pl.DataFrame) -> Slots:
    """The rows that a chain of `links` leads to from a seed."""
    known = united(seeds, rows_of(links))
    first = {"left": 0, "right": len(known["left"])}
    size = first["right"] + len(known["right"])

    def nodes(slots: Slots) -> list[np.ndarray]:
        return [first[side] + np.searchsorted(known[side], slots[side]) for side in OTHER]

    graph = coo_array((np.ones(links.height), tuple(nodes(rows_of(links)))), shape=(size, size))
    _, component = connected_components(graph, directed=False)
    is_reached = np.isin(component, component[np.concatenate(nodes(seeds))])
    return {side: known[side][is_reached[own]] for side, own in zip(OTHER, nodes(known), strict=True)}
