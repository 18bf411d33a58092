"""The words of two tables as arrays: which note holds which record word, and how rare each word is."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import changes, distinct, expand, find, runs_of, starts_of, union_of_runs
from er.fields.comparison import BlockingKeys
from er.fields.readings import first_of_rows
from er.fields.side import Side
from er.fields.text import CJK
from er.fields.words.links import DOUBTFUL, JOINED, LOOSE, SAME, are_small, link_words
from er.fields.words.listed import WordList
from er.fields.words.phrases import phrases_as_words
from er.fields.words.split import split_words
from er.parallel import in_threads, side_by_side

MOST_CELL_WORDS = 40
MOST_NOTE_WORDS = 400
LINKS_PER_WORD, FEW_LINKS = 2, 4_000_000  # held by all the notes
# How many rows of a table count as much as what is known of words in general.
PRIOR_ROWS = 20
# Scripts that leave some vowels unwritten: Hebrew, Arabic, those of India, and Thai.
UNVOWELLED = "\u0590-\u06ff\u0900-\u0e7f"

ROW, SOURCE, WORD = pl.col("row"), pl.col("source"), pl.col("word")
# The word before this one stands right beside it, in the same cell.
FOLLOWS = ((ROW.shift() == ROW) & (SOURCE.shift() == SOURCE) & (pl.col("position").diff() == 1)).fill_null(False)


class Held(NamedTuple):
    """Record words that notes hold: each `word` stands for the notes' words from `item` to `last`."""

    word: np.ndarray
    item: np.ndarray
    last: np.ndarray
    credit: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Held":
        return Held(*(column[chosen] for column in self))

    @classmethod
    def joined(cls, parts: Iterable["Held"]) -> "Held":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Links:
    """The record words that each of the notes' vocabulary may stand for."""

    def __init__(self, links: pl.DataFrame, vocabulary_size: int) -> None:
        theirs, word, credit = (links[name].to_numpy() for name in ("theirs", "mine", "credit"))
        order = np.argsort(theirs)
        self.starts = np.searchsorted(theirs[order], np.arange(vocabulary_size + 1))
        self.word, self.credit = word[order], credit[order].astype(np.float32)

    def held_in(self, notes: WordList, part: slice) -> Held:
        owner, link = expand(self.starts, notes.word[part])
        item = (owner + part.start).astype(np.uint32)
        return Held(self.word[link], item, item, self.credit[link])


class WordIndex:
    """`mine` and `theirs` list the records' and the notes' words. `held` is sorted by `key`, then the best first."""

    def __init__(self, records: Side, notes: Side) -> None:
        self.record_rows, self.note_rows = records.rows, notes.rows
        in_cell = ROW.ne_missing(ROW.shift(MOST_CELL_WORDS)) | SOURCE.ne_missing(SOURCE.shift(MOST_CELL_WORDS))
        listed = records["words"].filter(in_cell), first_of_rows(notes["words"], MOST_NOTE_WORDS)
        self.mine, self.theirs = in_threads(WordList, listed)
        self.my_words, self.their_words = self.mine.vocabulary, self.theirs.vocabulary
        self.note_starts = starts_of(listed[1], notes.rows)
        sizes = self.my_words.height, self.their_words.height, records.whole_vocabulary, notes.whole_vocabulary
        self.held = held = self._held(pl.concat([records.title, notes.title]), are_small(*sizes))
        row = self.theirs.row[held.item]
        self._keys, self._filter = self.key(row, held.word), union_of_runs(row, _filter_bit(held.word), notes.rows)

        once, size = changes(self._keys), self.my_words.height
        self.in_records = np.bincount(distinct(self.key(self.mine.row, self.mine.word)) % size, minlength=size)
        self.in_notes = np.bincount(held.word[once & (held.credit >= JOINED)], minlength=size)
        in_notes_loosely = np.bincount(held.word[once], minlength=size)
        usual = _usual_chance(self.my_words["word"].str.len_chars().to_numpy())
        among_records = _chance(self.in_records, records.rows, usual)
        self.rarity = -np.log(among_records)
        self.chance = np.maximum(among_records, _chance(self.in_notes, notes.rows, usual))
        self.loose_chance = np.maximum(self.chance, _chance(in_notes_loosely, notes.rows, np.minimum(10 * usual, 1)))

    def key(self, row: np.ndarray, word: np.ndarray) -> np.ndarray:
        """One number for a row and a record word, which sorts by row."""
        return row.astype(np.int64) * self.my_words.height + word

    def find(self, note: np.ndarray, word: np.ndarray, skip: np.ndarray) -> tuple[np.ndarray, Held]:
        """Which of these notes hold their record word more than `skip` times, and where they next do."""
        maybe = np.flatnonzero(self._filter[note] & _filter_bit(word) > 0)
        found, entry = find(self._keys, self.key(note[maybe], word[maybe]), skip[maybe])
        return maybe[found], self.held.take(entry)

    def _held(self, titles: pl.Series, thorough: bool) -> Held:
        mine, theirs = self.my_words, self.their_words
        if thorough:
            mine, theirs = _with_scripts([mine, theirs], titles)
        links, (parts_of_words, phrases) = side_by_side(
            lambda: self._affordable(link_words(mine, theirs, thorough=thorough)), lambda: self._phrases(thorough)
        )
        couples = (
            distinct(_couples(self.mine.word, ~changes(self.mine.row), self.my_words.height)) if thorough else None
        )

        def held_in(part: slice) -> Held:
            single = links.held_in(self.theirs, part)
            if couples is not None:
                single = self._without_lone_doubts(single, part, couples)
            joined = phrases.take((phrases.item >= part.start) & (phrases.item < part.stop))
            held = Held.joined([single, parts_of_words.held_in(self.theirs, part), joined])
            keys = self.key(self.theirs.row[held.item], held.word)
            return held.take(np.lexsort((held.item.astype(np.int64) * 2**31 - held.last, -held.credit, keys)))

        return Held.joined(in_threads(held_in, self.theirs.parts()))

    def _affordable(self, links: pl.DataFrame) -> Links:
        """The larger the tables, the more misspellings a common word has, and each note with the word holds them all.

        Past a budget, those links go that cost the most entries for each record that they help.
        """
        theirs, mine, credit = (links[name].to_numpy() for name in ("theirs", "mine", "credit"))
        cost, budget = np.bincount(self.theirs.word)[theirs], max(LINKS_PER_WORD * self.theirs.size, FEW_LINKS)
        if cost.sum() > budget:
            order = np.lexsort((mine, theirs, cost / np.bincount(self.mine.word)[mine] * (credit < SAME)))
            links = links[order[cost[order].cumsum() <= budget]]
        return Links(links, self.their_words.height)

    def _without_lone_doubts(self, held: Held, part: slice, couples: np.ndarray) -> Held:
        """A doubtful link stays where the words beside it are one of the records' `couples`: "Rosa Lnid"."""
        firm, doubtful = held.take(held.credit > DOUBTFUL), held.take(held.credit == DOUBTFUL)
        # One entry past the end, so that the first and last words have a neighbour to look at.
        best, follows = np.append(self._likeliest(firm, part), -1), np.append(self.theirs.follows[part], False)
        item = doubtful.item.astype(np.int64) - part.start
        stays = np.zeros(len(item), bool)
        for beside, is_beside in ((best[item - 1], follows[item]), (best[item + 1], follows[item + 1])):
            at = np.flatnonzero(is_beside & (beside >= 0))
            stays[at] |= runs_of(couples, _couple(beside[at], doubtful.word[at], self.my_words.height))[1] > 0
        return Held.joined([firm, doubtful._replace(credit=np.full(len(item), LOOSE, np.float32)).take(stays)])

    def _likeliest(self, held: Held, part: slice) -> np.ndarray:
        """Each note word's likeliest record word: of the highest credit, the first. -1 where it has none."""
        size, best = self.my_words.height, np.zeros(part.stop - part.start, np.int64)
        ranks = np.rint(held.credit * 1e4).astype(np.int64) * size + (size - 1 - held.word)
        np.maximum.at(best, held.item - part.start, ranks)
        return np.where(best > 0, size - 1 - best % size, -1)

    def _phrases(self, thorough: bool) -> tuple[Links, Held]:
        """Words on one side that are written as one on the other: "Kestrel Mart" and "Kestrelmart"."""
        mine = phrases_as_words(self.mine, self.their_words, thorough)
        parts = mine.select("credit", theirs="whole", item=pl.int_ranges("first", pl.col("last") + 1)).explode("item")
        parts = parts.select("theirs", "credit", mine=self.mine.word[parts["item"].to_numpy()]).unique()
        first, last, word, credit = (
            column.to_numpy() for column in phrases_as_words(self.theirs, self.my_words, thorough)
        )
        return self._affordable(parts), Held(word, first, last, credit.astype(np.float32))

    def blocking_keys(self) -> BlockingKeys:
        """Words, and neighbouring words."""
        size, held, mine, theirs = self.my_words.height, self.held, self.mine, self.theirs
        best = self._likeliest(held, slice(0, theirs.size))
        is_beside = (best >= 0) & np.roll(best >= 0, 1) & ~changes(theirs.row)
        my_keys, keys = _couples(mine.word, mine.follows, size), _couples(best, is_beside, size)
        each_key, key, in_notes = np.unique(keys, return_inverse=True, return_counts=True)
        _, in_records = runs_of(np.sort(my_keys), each_key)
        couple_chance = np.maximum(in_records / self.record_rows, in_notes / self.note_rows) / 2
        couples = pl.DataFrame({"row": theirs.row[is_beside], "key": keys, "chance": couple_chance[key]})
        chance = np.where(held.credit < JOINED, (self.loose_chance * 3)[held.word], self.chance[held.word])
        words = pl.DataFrame({"row": theirs.row[held.item], "key": held.word, "chance": chance})
        return BlockingKeys(
            pl.DataFrame({"row": np.append(mine.row, mine.row[mine.follows]), "key": np.append(mine.word, my_keys)}),
            [words, couples.filter((in_records > 0)[key])],
        )


def _filter_bit(word: np.ndarray) -> np.ndarray:
    """The word's bit in each note's Bloom filter, which spares most searches for a word that the note lacks."""
    return np.uint64(1) << (word & 63)


def _couples(word: np.ndarray, follows: np.ndarray, size: int) -> np.ndarray:
    """A key for each word that follows another, whichever of the two comes first."""
    second = np.flatnonzero(follows)
    return _couple(word[second - 1].astype(np.int64), word[second], size)


def _couple(one: np.ndarray, other: np.ndarray, size: int) -> np.ndarray:
    return (np.minimum(one, other) + 1) * size + np.maximum(one, other)


def _with_scripts(vocabularies: list[pl.DataFrame], titles: pl.Series) -> list[pl.DataFrame]:
    """Words are kept in ASCII, so the rows' titles must tell what script they were written in."""
    foreign = titles.filter(titles.str.contains(f"[{CJK}{UNVOWELLED}]"))
    if foreign.is_empty():
        return vocabularies
    written = split_words(foreign.unique())
    flags = {
        name: WORD.is_in(written.filter(pl.col("text").str.contains(f"[{script}]"))["word"].implode())
        for name, script in (("syllable", CJK), ("unvowelled", UNVOWELLED))
    }
    return [vocabulary.with_columns(**flags) for vocabulary in vocabularies]


def word_rarity(counts: np.ndarray, rows: int, sizes: np.ndarray) -> np.ndarray:
    """`WordIndex.rarity`, for words of these sizes that stand in so many of the rows."""
    return -np.log(_chance(counts, rows, _usual_chance(sizes)))


def _usual_chance(sizes: np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum(0.9 + 1.3 * sizes, 9))


def _chance(counts: np.ndarray, rows: int, usual: np.ndarray) -> np.ndarray:
    """The chance that another row holds a word, leaving out the row that is known to."""
    unseen = 0.3 * rows / (rows + 200)
    return ((np.maximum(counts - 1, 0) + unseen + PRIOR_ROWS * usual) / (rows + PRIOR_ROWS)).astype(np.float32)
