"""The rows to match again after a change, the pipeline on those rows, and the part of its answer to keep."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from er.arrays import components, distinct, without
from er.fields.comparison import Pairs, Parameters, pairs_of
from er.jobs.watch.changes import IDS, PUBLISHED
from er.jobs.watch.rows import Rows, spread
from er.matching import Cardinality, Decisions, Extent, Labels, Linker, left_difference, once_per_group
from er.parallel import in_threads
from er.settings import Settings
from er.tables.inputs import Inputs
from er.workspace.run import active_model

OTHER = {"left": "right", "right": "left"}
CANDIDATES = 4
RIVALS = 5
# A smaller neighbourhood is filled up with unrelated pairs, which show the pipeline what is common in these tables.
FEWEST_ROWS = 300
GROUPED_WITHIN, MOST_OPEN_ROWS = 10, 500

Slots = dict[str, np.ndarray]
"""Sorted slots of the left and of the right rows."""
Links = dict[str, np.ndarray]
"""The left and the right slot of each pair."""
SLOTTED = {**PUBLISHED, **dict.fromkeys(OTHER, pl.Int64)}
# A changed row unsettles the pair of any row that it is this likely to belong to.
CONTENDING = 0.05


def united(*sets: Slots | Links) -> Slots:
    return {side: distinct(np.concatenate([each[side] for each in sets], dtype=np.int64)) for side in OTHER}


def links_of(pairs: pl.DataFrame) -> Links:
    return {side: pairs[side].to_numpy() for side in OTHER}


def only(links: Links, chosen: np.ndarray) -> Links:
    return {side: links[side][chosen] for side in OTHER}


def touching(links: Links, slots: Slots) -> np.ndarray:
    """Which links have a row among `slots`."""
    found = np.zeros(len(links["left"]), bool)
    for side in (side for side in OTHER if len(slots[side])):
        is_among = np.zeros(slots[side][-1] + 2, bool)
        is_among[slots[side]] = True
        found |= is_among.take(links[side], mode="clip")
    return found


def across(rows: dict[str, Rows], accepted: Links, slots: Slots, count: int) -> tuple[Slots, Slots]:
    """The nearest rows of the other side: a few for each of `slots`, and the very nearest."""

    def look(side: str) -> tuple[np.ndarray, np.ndarray]:
        is_open = rows[side].alive.copy()
        is_open[accepted[side]] = False
        asked = rows[OTHER[side]].index.keys_of(slots[OTHER[side]])
        return rows[side].index.nearest(asked, rows[side].alive, is_open, count)

    near = {side: np.empty(0, np.int64) for side in OTHER}
    nearest, asked = dict(near), [side for side in OTHER if len(slots[OTHER[side]])]
    for side, (row, best) in zip(asked, in_threads(look, asked), strict=True):
        near[side], nearest[side] = distinct(row), distinct(best)
    return near, nearest


def neighbourhood(rows: dict[str, Rows], pairs: Links, is_accepted: np.ndarray, seeds: Slots) -> tuple[Slots, Extent]:
    """The seeds, their candidates, the rivals for those, and the partners of all."""
    accepted = only(pairs, is_accepted)
    candidates, likeliest = across(rows, accepted, seeds, CANDIDATES)
    near = _with_partners(pairs, united(seeds, candidates))
    firm = only(pairs, touching(pairs, near) & ~touching(pairs, likeliest) & is_accepted)
    # Any other row may have to move, or may be waiting for the last part of a split payment.
    unsettled = {side: without(near[side], np.append(firm[side], seeds[side])) for side in OTHER}
    near = united(near, across(rows, accepted, unsettled, RIVALS)[0])
    # A deposit shares no key with its cheques. If these rows are many, the next full match finds such groups.
    same_days, extent = _open_on_those_days(rows, accepted, seeds), Extent.NEIGHBOURS
    if sum(map(len, same_days.values())) <= MOST_OPEN_ROWS:
        near, extent = united(near, same_days), Extent.NEIGHBOURS_AND_DAYS
    if (lacking := FEWEST_ROWS - sum(map(len, near.values()))) > 0:
        near = united(near, {side: spread(rows[side].living, lacking // 4) for side in OTHER})
    return _with_partners(pairs, near), extent


def _open_on_those_days(rows: dict[str, Rows], accepted: Links, seeds: Slots) -> Slots:
    asked, found = [rows[side].index.keys_of(seeds[side]) for side in OTHER], {}
    for side in OTHER:
        is_near = np.logical_or(*(rows[side].index.dated_near(each, GROUPED_WITHIN) for each in asked))
        is_near[accepted[side]] = False
        found[side] = np.flatnonzero(is_near & rows[side].alive)
    return found


def _with_partners(pairs: Links, slots: Slots) -> Slots:
    while True:
        more = united(slots, only(pairs, touching(pairs, slots)))
        if all(len(more[side]) == len(slots[side]) for side in OTHER):
            return slots
        slots = more


def reached(seeds: Slots, *chains: Links) -> Slots:
    """The rows that a chain of links leads to from a seed."""
    links = {side: np.concatenate([each[side] for each in chains]) for side in OTHER}
    chain = components(links["left"], links["right"])
    return united(seeds, only(links, np.isin(chain, chain[touching(links, seeds)])))


def rematch(
    inputs: Inputs,
    slots: Slots,
    extent: Extent,
    parameters: Parameters | None,
    labels: Labels,
    settings: Settings,
    workspace: Path,
) -> tuple[pl.DataFrame, Links]:
    """Match some rows with the `parameters` of the whole tables. Returns their pairs, and the pairs that contend."""
    model, sides = active_model(inputs, workspace)
    records, notes = sides or inputs.sides()
    # Rarity is measured among these rows, so the odds of a pair must start from their number too.
    linker = Linker(records, notes, Cardinality.of(inputs, settings.cardinality), parameters=parameters, labels=labels)
    if not linker.can_compare:
        return pl.DataFrame(schema=SLOTTED), links_of(pl.DataFrame(schema=SLOTTED))
    decided = linker.link(settings, model, extent)
    decided = replace(decided, pairs=labels.commented(decided.pairs))
    contending = pairs_of(decided.scored).take(decided.scored["confidence"].to_numpy() >= CONTENDING)
    return published(inputs, decided, slots), _slotted(inputs, contending, slots)


def _slotted(inputs: Inputs, pairs: Pairs, slots: Slots) -> Links:
    sides = inputs.records.label, inputs.notes.label
    return {side: slots[side][rows].astype(np.int64) for side, rows in zip(sides, pairs, strict=True)}


def published(inputs: Inputs, decided: Decisions, slots: Slots) -> pl.DataFrame:
    # A group is named after its own rows, so that its name does not change when other groups come and go.
    name = pl.format("G:{}+{}", *(pl.col(column).min().over("sum") for column in IDS))
    pairs = inputs.with_ids(decided.pairs).hstack(pl.DataFrame(_slotted(inputs, pairs_of(decided.pairs), slots)))
    pairs = pairs.with_columns(left_difference(pairs, inputs.records.label))
    return pairs.with_columns(once_per_group("sum", *IDS), group=pl.when(pl.col("sum").is_not_null()).then(name))[
        list(SLOTTED)
    ]
