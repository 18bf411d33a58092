"""The words of two tables as arrays: which note holds which record word, and how rare each word is."""

import numpy as np
import polars as pl

from er.fields.evidence import Side
from er.fields.ragged import distinct, find, starts_of
from er.fields.readings import first_of_rows
from er.fields.words.links import JOINED, link_words

MOST_CELL_WORDS = 40
MOST_NOTE_WORDS = 400
# How many rows of a table count as much as what is known of words in general.
PRIOR_ROWS = 20

ROW, SOURCE, WORD, ID = pl.col("row"), pl.col("source"), pl.col("word"), pl.col("id")
# The word before this one stands right beside it, in the same cell.
FOLLOWS = ((ROW.shift() == ROW) & (SOURCE.shift() == SOURCE) & (pl.col("position").diff() == 1)).fill_null(False)


class WordIndex:
    """`mine` and `theirs` list the records' and the notes' words. `held` lists, by note, the record words it holds."""

    def __init__(self, records: Side, notes: Side) -> None:
        self.record_rows, self.note_rows = records.rows, notes.rows
        self.my_words, mine = _numbered(
            records.words.filter(
                ROW.ne_missing(ROW.shift(MOST_CELL_WORDS)) | SOURCE.ne_missing(SOURCE.shift(MOST_CELL_WORDS))
            )
        )
        self.their_words, theirs = _numbered(first_of_rows(notes.words, MOST_NOTE_WORDS))
        self.mine, self.theirs = mine.with_row_index("item"), theirs.with_row_index("item")
        self.note_starts = starts_of(theirs, notes.rows)
        links = link_words(self.my_words, self.their_words)
        held = self.theirs.select("row", "item", theirs="id").join(links, on="theirs").drop("theirs")
        held = pl.concat([held.with_columns(last="item"), *self._run_together()], how="diagonal")
        held = held.with_columns(key=ROW.cast(pl.Int64) * self.my_words.height + pl.col("mine"))
        self.held = held.sort("key", "credit", "item", descending=[False, True, False])
        self.held_keys = self.held["key"].to_numpy()
        self.held_item, self.held_last = self.held["item"].to_numpy(), self.held["last"].to_numpy()
        self.held_credit = self.held["credit"].to_numpy().astype(np.float32)

        once = self.held.filter(pl.col("key").ne_missing(pl.col("key").shift()))
        size = self.my_words.height
        self.in_records = np.bincount(mine.unique(["row", "id"])["id"].to_numpy(), minlength=size)
        self.in_notes = np.bincount(once.filter(pl.col("credit") >= JOINED)["mine"].to_numpy(), minlength=size)
        in_notes_loosely = np.bincount(once["mine"].to_numpy(), minlength=size)
        usual = np.exp(-np.minimum(0.9 + 1.3 * self.my_words["word"].str.len_chars().to_numpy(), 9))
        among_records = _chance(self.in_records, records.rows, usual)
        self.rarity = -np.log(among_records)
        self.chance = np.maximum(among_records, _chance(self.in_notes, notes.rows, usual))
        self.loose_chance = np.maximum(self.chance, _chance(in_notes_loosely, notes.rows, np.minimum(10 * usual, 1)))

    def _run_together(self) -> list[pl.DataFrame]:
        """Two words on one side that are written as one on the other: "Kestrel Mart" and "Kestrelmart"."""
        mine, theirs = (
            _joined(self.mine, self.my_words, self.their_words),
            _joined(self.theirs, self.their_words, self.my_words),
        )
        credit = pl.lit(JOINED, pl.Float64)
        halves = mine.unique(["first", "id"]).join(
            self.theirs.select("row", "item", whole="id"), on="whole", suffix="_note"
        )
        return [
            theirs.select("row", item=pl.col("item") - 1, last="item", mine="whole", credit=credit),
            *(
                halves.select(row="row_note", item="item_note", last="item_note", mine=half, credit=credit)
                for half in ("first", "id")
            ),
        ]

    def blocking_keys(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Blocking keys, which are words and neighbouring words: `row`, `key` and, for notes, the key's `chance`."""
        size = self.my_words.height
        loose = pl.when(pl.col("credit") < JOINED)
        single = self.held.select("row", "item", "credit", id="mine").with_columns(
            chance=loose.then(pl.lit(pl.Series(self.loose_chance)).gather(ID) * 3).otherwise(
                pl.lit(pl.Series(self.chance)).gather(ID)
            )
        )
        likeliest = single.sort("item", "credit", "id", descending=[False, True, False]).filter(
            pl.col("item").is_first_distinct()
        )

        def couples(words: pl.DataFrame, beside: pl.Expr) -> pl.DataFrame:
            low, high = pl.min_horizontal(ID, ID.shift()).cast(pl.Int64), pl.max_horizontal(ID, ID.shift())
            return words.select("row", key=((low + 1) * size + high), beside=beside).filter("beside").drop("beside")

        mine = couples(self.mine, pl.col("follows"))
        theirs = couples(likeliest, (pl.col("item").diff() == 1) & (ROW.shift() == ROW))
        theirs = theirs.join(mine.group_by("key").len(), on="key")
        theirs = theirs.select(
            "row",
            "key",
            chance=pl.max_horizontal(pl.col("len") / self.record_rows, pl.len().over("key") / self.note_rows) / 2,
        )
        key = ID.cast(pl.Int64)
        return (
            pl.concat([self.mine.select("row", key=key), mine]),
            pl.concat([single.select("row", key.alias("key"), pl.col("chance").cast(pl.Float64)), theirs]),
        )


def _numbered(words: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    vocabulary = words.select(WORD.unique().sort()).with_row_index("id")
    numbered = words.with_columns(follows=FOLLOWS).join(vocabulary, on="word", maintain_order="left")
    return vocabulary, numbered.select("row", "source", "capital", "follows", "id")


def _joined(items: pl.DataFrame, vocabulary: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The items that, written onto the word before them (`first`), make the word `whole` of the other table."""
    second = np.flatnonzero(items["follows"].to_numpy())
    word = items["id"].to_numpy().astype(np.int64)
    couples = word[second - 1] << 32 | word[second]
    known, words, wholes = distinct(couples), vocabulary["word"], other["word"]
    spelled = words[known >> 32] + words[known & (2**32 - 1)]
    place = np.minimum(wholes.search_sorted(spelled).to_numpy(), len(wholes) - 1)
    is_whole = ((wholes[place] == spelled) & (spelled.str.len_bytes() >= 4)).to_numpy()
    found, couple = find(known[is_whole], couples)
    first, whole = word[second[found] - 1].astype(np.uint32), place[is_whole][couple]
    return items[second[found]].hstack([pl.Series("first", first), pl.Series("whole", whole)])


def _chance(counts: np.ndarray, rows: int, usual: np.ndarray) -> np.ndarray:
    """The chance that another row holds a word, leaving out the row that is known to."""
    unseen = 0.3 * rows / (rows + 200)
    return ((np.maximum(counts - 1, 0) + unseen + PRIOR_ROWS * usual) / (rows + PRIOR_ROWS)).astype(np.float32)
