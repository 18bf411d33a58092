"""Seeded pairs of tables with known answers, on which the shipped model is trained."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Draft
from er.learning.synthetic.frames import to_frames
from er.learning.synthetic.languages import Language, draw_languages
from er.learning.synthetic.payments.families import feed_and_notes, invoices_and_payments, two_feeds

__all__ = ["FAMILIES", "Scenario", "generate"]


@dataclass(frozen=True)
class Scenario:
    """Two all-text tables with an `id` column; `truth` has `left_id`, `right_id` and `kind`."""

    family: str
    left: pl.DataFrame
    right: pl.DataFrame
    truth: pl.DataFrame
    traits: dict[str, str]


def _unrelated(dice: Dice, languages: list[Language], rows: int) -> Draft:
    related = {family: share for family, share in FAMILIES.items() if family != "unrelated"}
    first = dice.weighted(related)
    second = first if dice.chance(0.7) else dice.weighted(related)
    left, right = (_BUILDERS[family][0](dice, languages, rows) for family in (first, second))
    dice.traits = {"languages": dice.traits["languages"], "sources": f"{first},{second}"}
    return Draft(left.left, right.right)


_BUILDERS: dict[str, tuple[Callable[[Dice, list[Language], int], Draft], float]] = {
    "notes": (feed_and_notes, 0.64),
    "invoices": (invoices_and_payments, 0.16),
    "feeds": (two_feeds, 0.16),
    "unrelated": (_unrelated, 0.04),
}
FAMILIES = {family: share for family, (_, share) in _BUILDERS.items()}


def generate(seed: int, rows: int, family: str | None = None, held_out: bool = False) -> Scenario:
    """Draw one scenario whose longer table has about `rows` rows.

    With `held_out`, it uses only languages, phrasings and headers that are otherwise never drawn.
    """
    if rows < 2:
        raise ValueError(f"A scenario needs at least 2 rows, not {rows}.")
    if family is not None and family not in FAMILIES:
        raise ValueError(f'There is no family "{family}". Choose from: {", ".join(FAMILIES)}.')
    family = family or Dice(f"family {seed}").weighted(FAMILIES)
    dice = Dice(f"{seed} {rows} {family} {held_out}", held_out)
    languages = draw_languages(dice)
    draft = _BUILDERS[family][0](dice, languages, rows)
    return Scenario(family, *to_frames(dice, draft, languages[0]), dice.traits)
