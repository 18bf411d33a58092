"""Seeded pairs of tables with known answers, on which the shipped model is trained."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from er.learning.synthetic.draft import Draft, to_frames
from er.learning.synthetic.entities.events import Events
from er.learning.synthetic.entities.listing import Source, list_twice
from er.learning.synthetic.entities.organisations import Organisations, TradingNames
from er.learning.synthetic.entities.people import People
from er.learning.synthetic.entities.products import Products
from er.learning.synthetic.entities.prose import Articles, Catalogue
from er.learning.synthetic.entities.publications import Publications
from er.learning.synthetic.entities.serials import Serials
from er.learning.synthetic.languages import Language, draw_languages
from er.learning.synthetic.payments.families import (
    bank_and_items,
    feed_and_notes,
    invoices_and_payments,
    records_and_documents,
    register_and_declarations,
    two_feeds,
)
from er.learning.synthetic.random_source import RandomSource

__all__ = ["FAMILIES", "Scenario", "generate"]

Builder = Callable[[RandomSource, list[Language], int], Draft]


@dataclass(frozen=True)
class Scenario:
    """Two all-text tables with an `id` column; `truth` has `left_id`, `right_id` and `kind`."""

    family: str
    left: pl.DataFrame
    right: pl.DataFrame
    truth: pl.DataFrame
    traits: dict[str, str]


def _unrelated(rng: RandomSource, languages: list[Language], rows: int) -> Draft:
    related = {family: share for family, share in FAMILIES.items() if family != "unrelated"}
    first = rng.weighted(related)
    second = first if rng.chance(0.7) else rng.weighted(related)
    left, right = (_BUILDERS[family][0](rng, languages, rows) for family in (first, second))
    rng.traits = {"languages": rng.traits["languages"], "sources": f"{first},{second}"}
    return Draft(left.left, right.right)


def _listed(source: Callable[[RandomSource, list[Language], int], Source]) -> Builder:
    return lambda rng, languages, rows: list_twice(rng, source(rng, languages, rows), rows)


_BUILDERS: dict[str, tuple[Builder, float]] = {
    "notes": (feed_and_notes, 0.26),
    "registers": (register_and_declarations, 0.03),
    "batches": (bank_and_items, 0.06),
    "invoices": (invoices_and_payments, 0.1),
    "feeds": (two_feeds, 0.13),
    "documents": (records_and_documents, 0.08),
    "events": (_listed(Events), 0.05),
    "people": (_listed(People), 0.05),
    "organisations": (_listed(Organisations), 0.04),
    "trading_names": (_listed(TradingNames), 0.02),
    "products": (_listed(Products), 0.04),
    "catalogues": (_listed(Catalogue), 0.02),
    "prose": (_listed(Articles), 0.02),
    "publications": (_listed(Publications), 0.03),
    "codes": (_listed(Serials), 0.03),
    "unrelated": (_unrelated, 0.04),
}
FAMILIES = {family: share for family, (_, share) in _BUILDERS.items()}


def generate(
    seed: int, rows: int, family: str | None = None, held_out: bool = False, traits: Mapping[str, str] | None = None
) -> Scenario:
    """Draw one scenario whose longer table has about `rows` rows.

    With `held_out`, it uses only languages, phrasings and headers that are otherwise never drawn.
    `traits` fixes some of the scenario's traits, by the names and values that `Scenario.traits` reports.
    """
    if rows < 2:
        raise ValueError(f"A scenario needs at least 2 rows, not {rows}.")
    if family is not None and family not in FAMILIES:
        raise ValueError(f'There is no family "{family}". Choose from: {", ".join(FAMILIES)}.')
    family = family or RandomSource(f"family {seed}").weighted(FAMILIES)
    rng = RandomSource(f"{seed} {family} {held_out}", held_out, traits)
    languages = draw_languages(rng)
    draft = _BUILDERS[family][0](rng, languages, rows)
    return Scenario(family, *to_frames(rng, draft, languages[0]), rng.traits)
