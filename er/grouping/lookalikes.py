"""Pairs that never merge by themselves, whatever the classifier says: relatives, namesakes and numbered series."""

from collections import Counter
from functools import cache

import numpy as np
import polars as pl

from er.fields.text import Normaliser
from er.fields.words.links import Word, have_other_characters, nicknames
from er.fields.words.pair import align, name_words
from er.fields.words.variants import is_contraction
from er.grouping.cells import LEVELS, LONGEST_CELL
from er.grouping.weights import ColumnWeights
from er.tables.headers import header_hints
from er.tables.kinds import PARTY

HARDLY_EVER, OFTEN = 0.01, 0.04  # shares of a table's duplicates
MOST_NAME_WORDS = 4
MISTYPED = 0.7  # the share of their letters that two spellings have in common, in any order, after several slips

_normalise = Normaliser(".,;/-_&()")


def are_relatives(features: pl.DataFrame) -> np.ndarray:
    """The first names and a code both differ, in a table whose duplicates hardly ever differ so by mistake."""
    given, code, alone = (
        features[name].to_numpy() for name in ("given_cell_level", "code_cell_level", "differs_alone")
    )
    return (
        (given == LEVELS["different"]) & np.isin(code, np.flatnonzero(~LEVELS.agrees)) & (alone < np.log(HARDLY_EVER))
    )


def are_numbered_apart(features: pl.DataFrame) -> np.ndarray:
    """There is only a title to go by, and it has another number: Unit 12 and Unit 14."""
    is_all = pl.col("cells_other_digits") > 0.999 * pl.col("cells_compared")
    return features.select(is_all & (pl.col("title_cell_level") == LEVELS["digit"])).to_series().to_numpy()


class OtherNames:
    """Finds the pairs that may be one person or two, so that only someone who knows them can say.

    Twins share all but their first names. The classifier cannot tell many twins from many mistakes in one column.
    """

    def __init__(self, cells: pl.DataFrame, weights: ColumnWeights) -> None:
        self._comparer, roles = weights.comparer, weights.comparer.roles
        hints = [header_hints(name) for name in cells.columns]
        given, title = (np.flatnonzero(roles == role).tolist()[:1] for role in ("given", "title"))
        wordy = np.flatnonzero(np.isin(roles, ("title", "other"))).tolist()
        named = [at for at in wordy if _holds_names(hints[at])]
        # Under headers that say nothing, a name is likeliest to come first, or to be the title.
        named = named or [at for at in dict.fromkeys(wordy[:1] + title) if not hints[at]]
        self._columns = given + named  # the first of them holds the first names
        self._names = [cells[:, at].fill_null("").str.head(LONGEST_CELL) for at in self._columns]
        # Nothing else says that a name is a person's, and a firm's name may be reworded.
        self._are_people = bool(given) or "date" in roles
        # Where duplicates have other surnames and dates too, any cell may be wrong, and a first name says no more.
        surnames, dates = weights.replaced[named[:1]], weights.replaced[roles == "date"]
        self._is_reliable = (surnames < OFTEN).all() or (dates < HARDLY_EVER).any()

    def differ(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Whether each pair of rows has other first names, or names with other Chinese characters."""
        differ, cells = np.zeros(len(a), bool), [(names.gather(a), names.gather(b)) for names in self._names]
        for mine, theirs in cells:
            differ |= have_other_characters(mine, theirs)
        if cells and self._is_reliable:
            differ |= np.fromiter(map(cache(self._are_others), *cells[0]), bool, len(a))
        _, swapped = self._comparer.compare(a[differ], b[differ])
        differ[differ] = ~swapped[:, self._columns].any(axis=1)
        return differ

    def _are_others(self, name: str, other: str) -> bool:
        if name == other:
            return False
        mine, theirs = (name_words(_normalise(text)) for text in (name, other))
        if max(len(mine), len(theirs)) > MOST_NAME_WORDS:
            return False
        my_left, their_left = map(_left, (mine, theirs), align(mine, theirs, lambda _: False, anchored=True))
        if my_left in nicknames() and their_left in nicknames():
            return True
        if not (self._are_people and my_left and their_left):
            return False
        return not (_is_mistyped(my_left, their_left) or is_contraction(my_left, their_left))


def _holds_names(hints: frozenset[str]) -> bool:
    return bool(hints & {"name", *PARTY}) and hints.isdisjoint({"place", "category"})


def _left(words: list[Word], credits: list[float]) -> str:
    """The words that the other name does not account for, run together."""
    return "".join(word.text for word, credit in zip(words, credits, strict=True) if not credit)


def _is_mistyped(one: str, other: str) -> bool:
    return 2 * (Counter(one) & Counter(other)).total() >= MISTYPED * len(one + other)
