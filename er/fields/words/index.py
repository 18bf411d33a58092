"""The words of two tables as arrays: which note holds which record word, and how rare each word is."""

import numpy as np
import polars as pl

from er.arrays import changes, distinct, runs_of, starts_of
from er.fields.comparison import BlockingKeys
from er.fields.readings import first_of_rows
from er.fields.side import Side
from er.fields.text import CJK
from er.fields.words.links import DOUBTFUL, JOINED, LOOSE, are_small, link_words
from er.fields.words.phrases import phrases_as_words
from er.fields.words.split import split_words

MOST_CELL_WORDS = 40
MOST_NOTE_WORDS = 400
# How many rows of a table count as much as what is known of words in general.
PRIOR_ROWS = 20
# Scripts that leave some vowels unwritten: Hebrew, Arabic, those of India, and Thai.
UNVOWELLED = "\u0590-\u06ff\u0900-\u0e7f"

ROW, SOURCE, WORD, ID = pl.col("row"), pl.col("source"), pl.col("word"), pl.col("id")
# The word before this one stands right beside it, in the same cell.
FOLLOWS = ((ROW.shift() == ROW) & (SOURCE.shift() == SOURCE) & (pl.col("position").diff() == 1)).fill_null(False)


class WordIndex:
    """`mine` and `theirs` list the records' and the notes' words. `held` lists, by note, the record words it holds."""

    def __init__(self, records: Side, notes: Side) -> None:
        self.record_rows, self.note_rows = records.rows, notes.rows
        self.my_words, mine = _numbered(
            records["words"].filter(
                ROW.ne_missing(ROW.shift(MOST_CELL_WORDS)) | SOURCE.ne_missing(SOURCE.shift(MOST_CELL_WORDS))
            )
        )
        self.their_words, theirs = _numbered(first_of_rows(notes["words"], MOST_NOTE_WORDS))
        self.mine, self.theirs = mine.with_row_index("item"), theirs.with_row_index("item")
        self.note_starts = starts_of(theirs, notes.rows)
        vocabularies = [self.my_words, self.their_words]
        if thorough := are_small(*vocabularies):
            vocabularies = _with_scripts(vocabularies, pl.concat([records.title, notes.title]))
        links = link_words(*vocabularies)
        held = self.theirs.select("row", "item", theirs="id").join(links, on="theirs").drop("theirs")
        if thorough:
            held = self._without_lone_doubts(held)
        held = pl.concat([held.with_columns(last="item"), *self._phrases(thorough)], how="diagonal")
        held = held.with_columns(key=ROW.cast(pl.Int64) * self.my_words.height + pl.col("mine"))
        self.held = held.sort("key", "credit", "item", "last", descending=[False, True, False, True])
        self.held_keys = self.held["key"].to_numpy()
        self.held_item, self.held_last = self.held["item"].to_numpy(), self.held["last"].to_numpy()
        self.held_credit = self.held["credit"].to_numpy().astype(np.float32)

        once, size = changes(self.held_keys), self.my_words.height
        held_word = self.held["mine"].to_numpy()[once]
        in_rows = distinct(mine["row"].to_numpy().astype(np.int64) * size + mine["id"].to_numpy())
        self.in_records = np.bincount(in_rows % size, minlength=size)
        self.in_notes = np.bincount(held_word[self.held["credit"].to_numpy()[once] >= JOINED], minlength=size)
        in_notes_loosely = np.bincount(held_word, minlength=size)
        usual = _usual_chance(self.my_words["word"].str.len_chars().to_numpy())
        among_records = _chance(self.in_records, records.rows, usual)
        self.rarity = -np.log(among_records)
        self.chance = np.maximum(among_records, _chance(self.in_notes, notes.rows, usual))
        self.loose_chance = np.maximum(self.chance, _chance(in_notes_loosely, notes.rows, np.minimum(10 * usual, 1)))

    def _without_lone_doubts(self, held: pl.DataFrame) -> pl.DataFrame:
        """A doubtful link stays where the words beside it agree too: "Rosa Lnid" for Rosa Lind."""
        size, credit = self.my_words.height, pl.col("credit")
        firm, doubtful = held.filter(credit > DOUBTFUL), held.filter(credit == DOUBTFUL)
        # One entry past the end, so that the first and last words have a neighbour to look at.
        best = np.append(self._likeliest(firm), -1)
        follows = np.append(self.theirs["follows"].to_numpy(), False)
        known = pl.Series(_couples(self.mine["id"].to_numpy(), ~changes(self.mine["row"].to_numpy()), size)).implode()
        item, word = doubtful["item"].to_numpy().astype(np.int64), doubtful["mine"].to_numpy()
        stays = np.zeros(len(item), bool)
        for beside, is_beside in ((best[item - 1], follows[item]), (best[item + 1], follows[item + 1])):
            at = np.flatnonzero(is_beside & (beside >= 0))
            stays[at] |= pl.Series(_couple(beside[at], word[at], size)).is_in(known).to_numpy()
        return pl.concat([firm, doubtful.filter(stays).with_columns(credit=pl.lit(LOOSE, pl.Float64))])

    def _likeliest(self, held: pl.DataFrame) -> np.ndarray:
        """Each note word's likeliest record word: of the highest credit, the first. -1 where it has none."""
        size, best = self.my_words.height, np.zeros(self.theirs.height, np.int64)
        item, word, credit = (held[name].to_numpy() for name in ("item", "mine", "credit"))
        np.maximum.at(best, item, np.rint(credit * 1e4).astype(np.int64) * size + (size - 1 - word))
        return np.where(best > 0, size - 1 - best % size, -1)

    def _phrases(self, thorough: bool) -> list[pl.DataFrame]:
        """Words on one side that are written as one on the other: "Kestrel Mart" and "Kestrelmart"."""
        mine = phrases_as_words(self.mine, self.my_words, self.their_words, thorough)
        theirs = phrases_as_words(self.theirs, self.their_words, self.my_words, thorough)
        parts = mine.select("whole", "credit", item=pl.int_ranges("first", pl.col("last") + 1)).explode("item")
        parts = parts.select("whole", "credit", mine=self.mine["id"].gather(parts["item"])).unique()
        in_notes = parts.join(self.theirs, left_on="whole", right_on="id")
        return [
            theirs.select(
                row=self.theirs["row"].gather(theirs["last"]), item="first", last="last", mine="whole", credit="credit"
            ),
            in_notes.select("row", "item", "mine", "credit", last="item"),
        ]

    def blocking_keys(self) -> BlockingKeys:
        """Words, and neighbouring words."""
        size = self.my_words.height
        row, word, credit = (self.held[name].to_numpy() for name in ("row", "mine", "credit"))
        chance = np.where(credit < JOINED, self.loose_chance[word] * 3, self.chance[word])
        best = self._likeliest(self.held)
        is_beside = (best >= 0) & np.roll(best >= 0, 1) & ~changes(their_row := self.theirs["row"].to_numpy())
        my_row, my_word, follows = (self.mine[name].to_numpy() for name in ("row", "id", "follows"))
        mine, theirs = _couples(my_word, follows, size), _couples(best, is_beside, size)
        (_, in_records), (_, in_notes) = (runs_of(np.sort(keys), theirs) for keys in (mine, theirs))
        couple_chance = np.maximum(in_records / self.record_rows, in_notes / self.note_rows) / 2
        couples = pl.DataFrame({"row": their_row[is_beside], "key": theirs, "chance": couple_chance})
        return BlockingKeys(
            pl.DataFrame({"row": np.append(my_row, my_row[follows]), "key": np.append(my_word, mine)}),
            [pl.DataFrame({"row": row, "key": word, "chance": chance}), couples.filter(in_records > 0)],
        )


def _couples(word: np.ndarray, follows: np.ndarray, size: int) -> np.ndarray:
    """A key for each word that follows another, whichever of the two comes first."""
    second = np.flatnonzero(follows)
    return _couple(word[second - 1].astype(np.int64), word[second], size)


def _couple(one: np.ndarray, other: np.ndarray, size: int) -> np.ndarray:
    return (np.minimum(one, other) + 1) * size + np.maximum(one, other)


def _numbered(words: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    vocabulary = words.select(WORD.unique().sort()).with_row_index("id")
    numbered = words.with_columns(follows=FOLLOWS).join(vocabulary, on="word", maintain_order="left")
    return vocabulary, numbered[["row", "source", "capital", "follows", "id"]]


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
