"""Which rows of a file are rows that are known already, and what to call the others."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, count
from typing import NamedTuple

from rapidfuzz import fuzz

# Under one id, a row this much like the known one corrects it. A less like one is another row.
CORRECTION_LIKENESS = 70


class Holding(NamedTuple):
    """One row, as one source holds it."""

    source: str
    own_id: str  # the id in the source, or else the row's number there
    id: str  # the id that is published
    content: str  # a hash of the cells
    cells: str


def counts_from_one(own_ids: list[str]) -> bool:
    """Whether ids such as 1, 2, 3 or N01, N02, N04 may mean nothing outside their file."""
    numbers = [int(found[1]) if (found := re.fullmatch(r"\D*(\d{1,9})", own)) else None for own in own_ids]
    counted = [number for number in numbers if number is not None]
    return len(counted) == len(numbers) > 0 and min(counted) <= 1 and max(counted) <= 2 * len(counted)


def identify(
    rows: list[Holding], has_ids: bool, known: list[Holding], taken: Callable[[list[str]], set[str]]
) -> list[Holding]:
    """One source's `rows`, with their ids. `known` are the holdings that share a source, own id or content with them.

    `taken` says which of some ids other sources hold.
    """
    if not rows:
        return []
    source = rows[0].source
    before = [held for held in known if held.source == source]
    others = [held for held in known if held.source != source]
    ids: dict[int, str] = {}
    used: set[str] = set()

    def claim(among: Iterable[Holding], key: Callable[[Holding], object], must_resemble: bool = False) -> None:
        """Give rows the ids of holdings with the same key. No id goes to two rows, so twins stay two."""
        if len(ids) == len(rows):
            return
        offers = defaultdict(list)
        for held in reversed(list(among)):
            offers[key(held)].append(held)
        for at, row in enumerate(rows):
            offered = offers.get(key(row), []) if at not in ids else []
            while offered:
                held = offered.pop()
                if held.id not in used and (not must_resemble or _resembles(row, held)):
                    ids[at] = held.id
                    used.add(held.id)
                    break

    is_numbered = not has_ids or counts_from_one([row.own_id for row in rows])
    contents = {row.own_id: row.content for row in rows}
    collides = is_numbered and any(contents.get(held.own_id, held.content) != held.content for held in others)
    claim(before + others, lambda row: (row.own_id, row.content))
    if is_numbered:
        claim(before + (others if collides or not has_ids else []), lambda row: row.content)
    # A row that another file holds too is not edited by what now has its number here.
    shared = taken([held.id for held in before if held.id not in used]) if is_numbered else set()
    claim((held for held in before if held.id not in shared), lambda row: row.own_id)
    if not is_numbered:
        claim(others, lambda row: row.own_id, must_resemble=True)

    new = {at: row.own_id for at, row in enumerate(rows) if at not in ids}
    wanted = {at: f"{source}:{own}" if collides else own for at, own in new.items()}
    unfree = used | taken(list(wanted.values()))
    for at, name in wanted.items():
        if name in unfree:
            long = f"{source}:{new[at]}"
            choices = chain([long], (f"{long}~{number}" for number in count(2)))
            name = next(choice for choice in choices if choice not in unfree and not taken([choice]))
        ids[at] = name
        unfree.add(name)
    return [Holding(source, row.own_id, ids[at], row.content, row.cells) for at, row in enumerate(rows)]


def _resembles(row: Holding, other: Holding) -> bool:
    values = (re.sub(r'"[^"]*":', "", each.cells) for each in (row, other))
    return fuzz.ratio(*values) >= CORRECTION_LIKENESS
