"""How similar an entry is to a query, and how likely that makes it the one that was meant."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from operator import mul
from pathlib import Path
from typing import NamedTuple, TypeVar

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from er.fields.text import without_accents
from er.fields.words.field import INITIAL_CREDIT
from er.fields.words.links import Word, has_other_characters
from er.fields.words.pair import align, name_words
from er.joining.words import ColumnWords
from er.shipped import shipped_folder
from er.trees import StoredModel

LONGEST = 500  # characters of a cell that are compared
NEARLY_EQUAL = 75  # of 100
BY_CHANCE = 0.45  # words that have nothing to do with each other are often this alike
_SHORT_NUMBER = re.compile("[0-9]{1,4}")
_NOT_DIGITS, _NOT_LATIN = re.compile(r"\D+"), re.compile("[^\x00-\u036f\u1e00-\u1eff]")

MODEL_NAME = "lookup"
# A word that differs says much more where a name is all there is, so each case has a line of its own.
LINES = ("one_column", "several_columns")


class Wording(NamedTuple):
    """One normalised cell."""

    text: str
    words: list[Word]
    is_latin: bool

    @classmethod
    def of(cls, text: str) -> "Wording":
        head = text[:LONGEST]
        return cls(head, name_words(head), head.isascii() or not _NOT_LATIN.search(head))

    def spelled(self, in_latin: bool) -> list[str]:
        """The words, without accents."""
        is_folded = in_latin and self.words and not self.text.isascii()
        return [word.text for word in self.words] if is_folded else without_accents(self.text).split()


class Features(NamedTuple):
    """What the model sees of an entry. Counts are per column, and words are weighed by their rarity.

    The spelling of the whole text is left out, since there a common word counts as much as a rare one.
    """

    alike: float  # the share of both sides that is accounted for, or left over and spelled alike
    rarest_found: float  # the rarest shared word, against the query's rarest
    typo_letters: float  # the longer the text, the less likely it is to be one slip from another by chance
    log_shared: float
    singled_out: float  # by how much the shared words are rarer than one entry among all, up to a bound
    log_entries: float
    log_entry_left: float  # the entry's words that are not accounted for
    log_left_elsewhere: float  # the query's words that are not accounted for, and that other entries hold
    entry_has_more: float  # words are left over on its side only
    differs: float  # words are left over on both sides
    other_number: float  # a short one, such as a size or a year, which is seldom a slip
    initials: float


class Similarity(NamedTuple):
    of_columns: list[float]
    differs: list[bool]  # for each column: each side has a word that the other lacks, and no slip explains it
    is_contradicted: bool  # a digit or a Chinese character differs, or two cells stand in each other's columns
    features: Features

    @property
    def line(self) -> str:
        return LINES[len(self.of_columns) > 1]


class LookupModel:
    """Logistic lines, which give the odds of an entry against "none of these"."""

    def __init__(self, folder: Path) -> None:
        self._lines = {}
        for name, line in StoredModel.load(folder, MODEL_NAME, set(Features._fields)).lines.items():
            weights = dict(zip(line.features, line.weights, strict=True))
            self._lines[name] = [weights.get(feature, 0.0) for feature in Features._fields], line.intercept

    def odds(self, compared: Similarity) -> float:
        return self.odds_by_line(compared.line, compared.features)

    def odds_by_line(self, line: str, features: Features) -> float:
        weights, intercept = self._lines[line]
        return math.exp(sum(map(mul, weights, features), intercept))


@cache
def shipped_lookup_model() -> LookupModel:
    return LookupModel(shipped_folder("models"))


class _Spelling(NamedTuple):
    similarity: float
    edits: int
    letters: int
    other_symbols: bool


class _Words(NamedTuple):
    """Sums of rarity, and counts."""

    both: float
    query_found: float
    entry_found: float
    rarest_found: float
    entry_left: float
    left_alike: float
    left_elsewhere: float
    entry_has_more: bool
    differs: bool
    other_number: bool
    initials: bool


Sums = TypeVar("Sums", _Spelling, _Words)


def compare_entry(
    query: list[Wording], entry: list[Wording], columns: Sequence[ColumnWords], entries: int
) -> Similarity:
    """A column's similarity is that of its spelling or that of its words, whichever is higher."""
    similarities, differs, spellings, wordings = [0.0] * len(query), [False] * len(query), [], []
    straight = _uncrossed(query, entry) if len(query) > 1 else entry
    for at, (mine, theirs, column) in enumerate(zip(query, straight, columns, strict=True)):
        if theirs.text:
            spellings.append(spelling := _compare_spelling(mine, theirs))
            wordings.append(words := _compare_words(mine, theirs, column, len(query) > 1))
            similarities[at] = max(spelling.similarity, (words.query_found + words.entry_found) / (words.both or 1))
            differs[at] = words.differs and (spelling.edits > 1 or words.left_elsewhere > 0)
    count = len(spellings) or 1
    spelled, worded = _total(_Spelling, spellings), _total(_Words, wordings)
    shared = min(worded.query_found, worded.entry_found)
    is_typo = spelled.edits <= count and not spelled.other_symbols and len(spellings) == len(query)
    features = Features(
        alike=(worded.query_found + worded.entry_found + worded.left_alike) / (worded.both or 1),
        rarest_found=worded.rarest_found / count,
        typo_letters=is_typo * math.log1p(min(spelled.letters, 60)),
        log_shared=math.log1p(min(shared, 60)),
        singled_out=min(shared - math.log(entries), 3),
        log_entries=math.log(entries),
        log_entry_left=math.log1p(worded.entry_left / count),
        log_left_elsewhere=math.log1p(worded.left_elsewhere / count),
        entry_has_more=worded.entry_has_more / count,
        differs=worded.differs / count,
        other_number=worded.other_number / count,
        initials=min(worded.initials, 1),
    )
    return Similarity(similarities, differs, bool(spelled.other_symbols) or straight != entry, features)


def _uncrossed(query: list[Wording], entry: list[Wording]) -> list[Wording]:
    """The entry's cells, with those put right that stand in each other's columns, as first and last names may."""
    cells = list(entry)
    unlike = [at for at, mine in enumerate(query) if fuzz.ratio(mine.text, cells[at].text) < NEARLY_EQUAL]
    for one, other in combinations(unlike, 2):
        if all(fuzz.ratio(query[a].text, cells[b].text) >= NEARLY_EQUAL for a, b in ((one, other), (other, one))):
            cells[one], cells[other] = cells[other], cells[one]
    return cells


def _total(kind: type[Sums], parts: list[Sums]) -> Sums:
    if len(parts) == 1:
        return parts[0]
    return kind._make(map(sum, zip([0] * len(kind._fields), *parts, strict=True)))


def _compare_spelling(query: Wording, entry: Wording) -> _Spelling:
    """The edits are counted in the better word order. Two texts that are not in Latin letters keep their own."""
    in_latin = query.is_latin or entry.is_latin
    mine, theirs = query.spelled(in_latin), entry.spelled(in_latin)
    my_letters, their_letters = "".join(mine), "".join(theirs)
    edits = min(OSA.distance(my_letters, their_letters), OSA.distance("".join(sorted(mine)), "".join(sorted(theirs))))
    letters = max(len(my_letters), len(their_letters))
    my_digits = "" if my_letters.isalpha() else _NOT_DIGITS.sub("", my_letters)
    other_symbols = bool(my_digits) and _NOT_DIGITS.sub("", their_letters) not in ("", my_digits)
    other_symbols |= not in_latin and has_other_characters(query.text, entry.text)
    by_tokens = fuzz.token_set_ratio(" ".join(mine), " ".join(theirs)) / 100
    return _Spelling((1 - edits / letters + by_tokens) / 2, edits, letters, other_symbols)


def _compare_words(query: Wording, entry: Wording, column: ColumnWords, anchored: bool) -> _Words:
    credits = align(entry.words, query.words, column.is_known, anchored)
    asked, held = _tally(query.words, credits.theirs, column), _tally(entry.words, credits.mine, column)
    query_left, entry_left = sum(map(column.rarity, asked.left)), sum(map(column.rarity, held.left))
    likeness = OSA.normalized_similarity("".join(asked.left), "".join(held.left), score_cutoff=BY_CHANCE)
    return _Words(
        both=sum(asked.rarities) + sum(held.rarities),
        query_found=sum(asked.found),
        entry_found=sum(held.found),
        rarest_found=max(asked.found, default=0) / (max(asked.rarities, default=0) or 1),
        entry_left=entry_left,
        left_alike=(query_left + entry_left) * likeness,
        left_elsewhere=sum(map(column.rarity, filter(column.is_known, asked.left))),
        entry_has_more=bool(held.left) and not asked.left,
        differs=bool(asked.left and held.left),
        other_number=any(map(_SHORT_NUMBER.fullmatch, asked.left)) and any(map(_SHORT_NUMBER.fullmatch, held.left)),
        initials=asked.has_initials or held.has_initials,
    )


class _Tally(NamedTuple):
    """The words of one side."""

    rarities: list[float]
    found: list[float]  # each word's rarity times its credit
    left: list[str]
    has_initials: bool


def _tally(words: list[Word], credits: list[float], column: ColumnWords) -> _Tally:
    rarities = [column.rarity(word.text) for word in words]
    left = [word.text for word, credit in zip(words, credits, strict=True) if not credit]
    return _Tally(rarities, list(map(mul, rarities, credits)), left, INITIAL_CREDIT in credits)
