"""A linear model of what words say. It needs only NumPy; `er.learning.wording` fits it.

A word is scored by its runs of letters, and by what a multilingual encoder makes of it: those scores are stored for
each word of a vocabulary. A row's score is the sum over its words and over the couples of neighbouring words.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache, cached_property, reduce
from pathlib import Path

import numpy as np
import polars as pl

from er.arrays import find, probability, run_heads
from er.fields.spelling import MIXER
from er.shipped import shipped_folder
from er.trees import StoredModel

MODEL_NAME = "wording"
STATUSES = ("done", "open", "elsewhere", "void", "remark")
UNKNOWN = 0  # the vocabulary's first entry
SHORTEST_STEM, LONGEST_ENDING = 4, 5
LONGEST_WORD = 18
RUNS = (3, 4, 5)
BUCKET_BITS = 18
# In a couple, these stand for no word at all and for any party's name: "NAME paid" is not "paid NAME".
EDGE, NAME = np.uint64(1), np.uint64(2)
# A long note's one telling word must not drown, so sums are divided by less than the root of the count.
LENGTH_POWER = 0.35
# The model has seen only notes, so a receipt or a letter makes it no surer than a note of this many words.
LONGEST_NOTE = 24
STEP = 1 / 32  # of the stored weights


def buckets(hashes: np.ndarray) -> np.ndarray:
    return (hashes * MIXER >> np.uint64(64 - BUCKET_BITS)).astype(np.int32)


class Vocabulary:
    """Folded words, and couples of them for scripts in which each character counts as a word."""

    def __init__(self, words: pl.Series, couples: np.ndarray) -> None:
        self.words, self.couples = words, couples
        self.opens_couple = np.bincount(couples >> 32, minlength=len(words)) > 0
        self._entries = dict(zip(words.to_list(), range(len(words)), strict=True))

    def entries_of(self, words: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """The entry of each word or of its longest known stem, and which are stems."""
        entry, is_stem = np.full(len(words), UNKNOWN, np.int64), np.zeros(len(words), bool)
        for at, word in enumerate(words.to_list()):
            for size in range(len(word), max(min(len(word), SHORTEST_STEM), len(word) - LONGEST_ENDING) - 1, -1):
                if (found := self._entries.get(word[:size])) is not None:
                    entry[at], is_stem[at] = found, size < len(word)
                    break
        return entry, is_stem


class TableWords:
    """A table's words as the model sees them.

    `word` is each one's place among the `distinct` words, and `follows` ties it to the word before.
    """

    def __init__(
        self, vocabulary: Vocabulary, distinct: pl.Series, word: np.ndarray, follows: np.ndarray, capital: np.ndarray
    ) -> None:
        self.word, self.follows = word, follows
        entry, is_stem = vocabulary.entries_of(distinct)
        self.entry = entry.take(word)
        marks = (2 * is_stem + 4 * (entry == UNKNOWN)).astype(np.uint8).take(word) + capital + np.uint8(8) * ~follows
        second = np.flatnonzero(follows[1:] & vocabulary.opens_couple.take(self.entry[:-1])) + 1
        found, couple = find(vocabulary.couples, self.entry[second - 1] << 32 | self.entry[second])
        self.entry[second[found] - 1] = len(vocabulary.words) + couple
        self.hashes, self.run_word, self.run_bucket = _runs_of_letters(distinct)
        # Buckets are worked out for each distinct word, and last for the edge.
        tripled = 3 * np.append(self.hashes, EDGE)
        self.surroundings = [
            buckets(3 * np.arange(16, dtype=np.uint64)).take(marks),
            buckets(tripled + 1).take(np.where(follows, np.roll(word, 1), np.intp(-1))),
            buckets(tripled + 2).take(np.roll(np.where(follows, word, np.intp(-1)), -1)),
        ]

    def run_sizes(self) -> np.ndarray:
        """What each run of letters counts for, so that a long word counts no more than a short one."""
        return (np.bincount(self.run_word) ** -0.5)[self.run_word]

    def couples(self, is_name: np.ndarray) -> np.ndarray:
        """The bucket of each word with the one before it."""
        own = np.where(is_name, NAME, self.hashes[self.word])
        return buckets(np.where(self.follows, np.roll(own, 1), EDGE) * MIXER + own)


def _runs_of_letters(words: pl.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A hash of each word. Then, for it and each of its short runs of letters, the word's place and a bucket."""
    framed = "<" + words.str.head(LONGEST_WORD) + ">"
    letter = np.frombuffer(framed.str.join("").item().encode(), np.uint8).astype(np.uint64)
    sizes = framed.str.len_bytes().to_numpy().astype(np.int64)
    word, starts = np.repeat(np.arange(len(words)), sizes), sizes.cumsum() - sizes
    powers = np.full(LONGEST_WORD + 2, MIXER).cumprod()[np.arange(len(word)) - starts[word]]
    whole = np.add.reduceat(letter * powers, starts) if len(words) else letter
    owners, hashes, run = [np.arange(len(words))], [whole], letter
    for size in range(2, max(RUNS) + 1):
        run = run[:-1] << np.uint64(8) | letter[size - 1 :]
        if size in RUNS:
            inside = np.flatnonzero(word[: len(run)] == word[size - 1 :])
            owners.append(word[inside])
            hashes.append(run[inside])
    return whole, np.concatenate(owners), buckets(np.concatenate(hashes))


@dataclass(frozen=True)
class WordingModel:
    words: np.ndarray  # UTF-8, one word on each line
    couples: np.ndarray  # sorted; two entries in each number
    # These have a line for each status, then for "money in", and last for "part of a party's name".
    by_entry: np.ndarray
    by_bucket: np.ndarray
    intercepts: np.ndarray

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(pl.Series([self.words.tobytes().decode()]).str.split("\n")[0], self.couples)

    def of_words(self, wording: TableWords) -> np.ndarray:
        """The probability that each word is part of the other party's name, and not a thing or a remark."""
        around = sum(self.by_bucket[-1].take(bucket).astype(np.float32) for bucket in wording.surroundings)
        return probability((self._own(wording, -1, wording.run_sizes()) + around) * STEP + self.intercepts[-1])

    def of_rows(self, wording: TableWords, row: np.ndarray, party: np.ndarray) -> pl.DataFrame:
        """For each `row` that has words: the probability of each status, and the log odds of `money_in`.

        `warning` is the most that any one word, such as "cash", adds to the log odds against "done".
        """
        if not len(row):
            return pl.DataFrame(
                schema={"row": pl.UInt32} | dict.fromkeys((*STATUSES, "money_in", "warning"), pl.Float32)
            )
        heads, couples, sizes = run_heads(row), wording.couples(party >= 0.5), wording.run_sizes()
        lengths = np.diff(heads, append=len(row))
        scale = STEP * np.minimum(lengths, LONGEST_NOTE) ** (1 - LENGTH_POWER) / lengths
        own = [self._own(wording, line, sizes) for line in range(len(STATUSES) + 1)]
        summed = np.array(
            [np.add.reduceat(each + self.by_bucket[at].take(couples), heads) for at, each in enumerate(own)]
        )
        scores = (summed * scale + self.intercepts[:-1, None]).astype(np.float32)
        warning = np.maximum.reduceat((reduce(np.maximum, own[1:-1]) - own[0]) * STEP, heads)
        odds = np.exp(scores[:-1] - scores[:-1].max(axis=0))
        shares = dict(zip(STATUSES, odds / odds.sum(axis=0), strict=True))
        return pl.DataFrame({"row": row[heads], **shares, "money_in": scores[-1], "warning": warning})

    def _own(self, wording: TableWords, line: int, run_sizes: np.ndarray) -> np.ndarray:
        spelled = np.bincount(wording.run_word, self.by_bucket[line].take(wording.run_bucket) * run_sizes)
        return spelled.astype(np.float32).take(wording.word) + self.by_entry[line].take(wording.entry)

    def save(self, folder: Path) -> None:
        StoredModel(arrays={part.name: getattr(self, part.name) for part in fields(self)}).save(folder, MODEL_NAME)


_standing_in: list[WordingModel] = []


@cache
def load_wording(folder: Path) -> WordingModel:
    return WordingModel(**StoredModel.load(folder, MODEL_NAME, set()).arrays)


def wording_model() -> WordingModel:
    return _standing_in[-1] if _standing_in else load_wording(shipped_folder("models"))


@contextmanager
def using_wording(model: WordingModel) -> Iterator[None]:
    """Read with another model: the classifier must be trained on months that the wording model has not seen."""
    _standing_in.append(model)
    try:
        yield
    finally:
        _standing_in.pop()
