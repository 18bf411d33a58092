"""The form in which joins and lookups compare text."""

import re
import unicodedata
from collections.abc import Callable

import polars as pl

_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")


class Normaliser(dict[int, str]):
    """Lower-cases text, removes punctuation and collapses spaces. `delimiters` part words, as spaces do.

    It is its own translation table, and judges each character when it first meets it.
    """

    def __init__(self, delimiters: str = "") -> None:
        super().__init__(dict.fromkeys(map(ord, delimiters.lower()), " "))

    def __missing__(self, point: int) -> str:
        character = chr(point)
        # Marks are kept: they are the vowels of Indian scripts and of Thai.
        self[point] = character * (character.isspace() or unicodedata.category(character)[0] in "LMN")
        return self[point]

    def __call__(self, text: str | None) -> str:
        return " ".join(unicodedata.normalize("NFC", text or "").lower().translate(self).split())

    def keeping_numbers(self, text: str | None) -> str:
        """The same, except for a text that is one number: -1.50 is not 150."""
        return text if text and _NUMBER.fullmatch(text) else self(text)


normalise = Normaliser()


def rewritten(cells: pl.Series, form: Callable[[str], str]) -> pl.Series:
    """Each cell in the given form, worked out once for each distinct cell. An empty cell is ""."""
    cells = cells.fill_null("")
    distinct = cells.unique()
    return cells.replace_strict(distinct, [form(text) for text in distinct.to_list()], return_dtype=pl.String)
