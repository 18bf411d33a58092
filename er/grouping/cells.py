"""Two rows of one table, cell by cell. Unlike a note and a record, they have the same columns."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from er.fields.comparison import MISSING, ComparisonLevels, Level
from er.fields.locales import phrases
from er.fields.text import phrase_key, tidy
from er.grouping.words import Vocabulary, WordSets
from er.tables.columns import Kind, Schema
from er.tables.values import read_values

LEVELS = ComparisonLevels(
    Level("same", 0.72, ""),
    Level("spelled", 0.07, ""),  # every word has its counterpart: a nickname, an initial, another script, a typo
    Level("typo", 0.04, ""),
    Level("digit", 0.015, ""),  # one wrong digit
    Level("part", 0.04, ""),  # one cell only adds words to the other
    Level("close", 0.025, ""),
    Level("most", 0.025, "", agrees=False),
    Level("some", 0.02, "", agrees=False),
    Level("different", 0.045, "", agrees=False),
)
LONGEST_CELL = 200
MOST_SWAPS = 6  # pairs of columns
ONE_VOCABULARY = 0.5  # columns that share more of their values, such as "from" and "to", differ by their order


class Cells(NamedTuple):
    """Compared cells. Each array has a row for each pair and, once stacked, a column for each column."""

    mine: np.ndarray  # the numbers of the two values
    theirs: np.ndarray
    level: np.ndarray
    similarity: np.ndarray
    edits: np.ndarray
    other_digits: np.ndarray
    size: np.ndarray
    contained: np.ndarray  # how much of one cell the other holds
    rarest_shared: np.ndarray


class CellComparer:
    """`values` numbers the cells' texts across all columns, so that a misplaced cell can be compared. 0 is empty."""

    def __init__(
        self, cells: pl.DataFrame, frame: pl.DataFrame, schema: Schema, date_order: str | None, title: str
    ) -> None:
        kinds = {column.name: column.kind for column in schema.columns}
        meant = read_values(frame, schema, date_order).cells
        self.texts = pl.DataFrame([_text(column, meant[column.name], kinds[column.name]) for column in cells])
        self.roles = _roles(self.texts, kinds, title)
        texts = pl.concat([pl.Series([""]), *self.texts]).unique().sort()
        self.values = np.column_stack([texts.search_sorted(column).to_numpy() for column in self.texts])
        self.frequency = np.bincount(self.values.ravel(), minlength=len(texts))
        self.vocabulary = Vocabulary(texts, pl.concat(column.str.head(LONGEST_CELL) for column in cells))
        self._words = WordSets(texts, self.vocabulary, self.frequency, cells.height)
        self._unspaced = _between_digits(texts, "_").str.replace_all(" ", "")
        self._digits = texts.str.replace_all("[^0-9]+", "").rank("dense").to_numpy() - 1
        self._size = self._unspaced.str.len_bytes().to_numpy().astype(np.int32)
        self._swappable = self._find_swappable()

    def compare(self, a: np.ndarray, b: np.ndarray) -> tuple[Cells, np.ndarray]:
        """The cells of these pairs of rows, and which of them were in each other's columns."""
        mine, theirs = self.values[a], self.values[b]
        cells = Cells(*(each.reshape(mine.shape) for each in self._compare(mine.ravel(), theirs.ravel())))
        swapped = np.zeros(mine.shape, bool)
        for both in self._swappable:
            is_open = (cells.similarity[:, both] < 0.7).all(axis=1) & ~swapped[:, both].any(axis=1)
            at = np.ix_(np.flatnonzero(is_open), both)
            crossed = self._compare(mine[at].ravel(), theirs[at][:, ::-1].ravel())
            crossed = Cells(*(each.reshape(-1, 2) for each in crossed))
            # One half is not enough: James Lee is not Tom James.
            fits = ((crossed.similarity >= 0.5) | (crossed.level == MISSING)).all(axis=1)
            fits &= crossed.similarity.max(axis=1) >= 0.75
            at = np.ix_(np.flatnonzero(is_open)[fits], both)
            swapped[at] = True
            for kept, better in zip(cells, crossed, strict=True):
                kept[at] = better[fits]
        return cells, swapped

    def _compare(self, mine: np.ndarray, theirs: np.ndarray) -> Cells:
        """Each two values are measured once, and in one order."""
        low, high = np.minimum(mine, theirs).astype(np.int64), np.maximum(mine, theirs)
        keys, place = np.unique((low << 32 | high) * (low > 0), return_inverse=True)
        measured = self._measure(keys >> 32, keys & (2**32 - 1))
        return Cells(mine.copy(), theirs.copy(), *(each[place] for each in measured))

    def _measure(self, a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
        spellings = (self._unspaced.gather(values).to_list() for values in (a, b))
        edits = process.cpdist(*spellings, scorer=OSA.distance, dtype=np.int32)
        size = np.maximum(self._size[a], self._size[b])
        ratio = 1 - edits / np.maximum(size, 1)
        mine, theirs = self._words.compare(a, b)
        covered = np.sort([mine.covered, theirs.covered], axis=0)
        left = np.sort([each.words_left + each.numbers_left for each in (mine, theirs)], axis=0)
        exactness = np.minimum(mine.exactness, theirs.exactness)
        digits = self._digits[a], self._digits[b]
        other_digits = (digits[0] != digits[1]) & (digits[0] > 0) & (digits[1] > 0)
        is_slip = (edits == 1) & (size >= 3)
        conditions = {
            "missing": a == 0,
            "same": (edits == 0) | ((exactness > 0.999) & ~other_digits),
            "spelled": (left[1] == 0) & ~other_digits,
            "typo": (is_slip | (ratio >= 0.85)) & ~other_digits,
            "digit": is_slip,
            "part": left[0] == 0,
            "close": (ratio >= 0.7) | ((edits == 2) & (size >= 5)),
            "most": covered.mean(axis=0) >= 0.5,
            "some": (ratio >= 0.45) | (covered.mean(axis=0) >= 0.2),
        }
        level = np.select(list(conditions.values()), [LEVELS[name] for name in conditions], LEVELS["different"])
        similarity = np.maximum(ratio, (covered[0] + exactness) / 2) * (a > 0)
        shared = np.minimum(mine.rarest_shared, theirs.rarest_shared)
        details = similarity, edits, other_digits, np.minimum(self._size[a], self._size[b]), covered[1], shared
        return [level.astype(np.int8), *(each.astype(np.float32) for each in details)]

    def _find_swappable(self) -> list[np.ndarray]:
        """Columns of words that have values in common, the most first; then those that are neighbours."""
        filled = [column.filter(column != "") for column in self.texts]
        wordy = [at for at, column in enumerate(filled) if 2 * column.str.contains("[a-z]{2}").sum() > len(column)]
        counts = {at: np.unique(self.values[:, at][self.values[:, at] > 0], return_counts=True) for at in wordy}
        promise = {}
        for first, second in combinations(wordy, 2):
            _, one, other = np.intersect1d(counts[first][0], counts[second][0], True, return_indices=True)
            shared = np.minimum(counts[first][1][one], counts[second][1][other]).sum()
            if (shared or second == first + 1) and shared < ONE_VOCABULARY * (len(self.values) + 20):
                promise[first, second] = shared
        return [np.array(both) for both in sorted(promise, key=lambda both: -promise[both])[:MOST_SWAPS]]


def _text(cells: pl.Series, meant: pl.Series, kind: str) -> pl.Series:
    """Amounts and dates by value, each as one word. A code's digits are one word however they are grouped."""
    if kind == Kind.amount:
        cells = meant.str.replace_many({"-": "m", ".": "p"})
    elif kind in (Kind.date, Kind.time):
        cells = meant.str.replace_all(r"\W", "")
    text = tidy(cells.str.head(LONGEST_CELL))
    return (_between_digits(text, "") if kind == Kind.code else text).alias(meant.name)


def _between_digits(texts: pl.Series, mark: str) -> pl.Series:
    """`mark` in place of each space between digits. It takes two passes, as matches cannot overlap."""
    for _ in range(2):
        texts = texts.str.replace_all("([0-9]) ([0-9])", f"${{1}}{mark}${{2}}")
    return texts


def _roles(texts: pl.DataFrame, kinds: dict[str, str], title: str) -> np.ndarray:
    """The title is the pipeline's. Beside first names it is the surname: the first column that varies enough."""
    by_kind: dict[str, str] = {Kind.code: "code", Kind.date: "date", Kind.time: "date", Kind.amount: "amount"}
    roles = {name: by_kind.get(kinds[name], "other") for name in texts.columns}
    roles |= {name: "given" for name in roles if phrase_key(name) in phrases("names.given_name_headers")}
    counts = {name: texts[name].n_unique() for name, role in roles.items() if role == "other"}
    if counts and "given" in roles.values():
        title = next(name for name, count in counts.items() if 2 * count >= max(counts.values()))
    if title in counts:
        roles[title] = "title"
    return np.array(list(roles.values()))
