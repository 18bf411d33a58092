"""Words as a kind of field: how much of a record's name a note holds."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from er.arrays import earlier_repeats, expand, occurrences, starts_of, union_of_runs
from er.fields.comparison import (
    MISSING,
    BlockingKeys,
    Comparison,
    ComparisonLevels,
    Level,
    Pairs,
    Parameters,
    value_hashes,
)
from er.fields.locales import phrases
from er.fields.readings import stacked
from er.fields.scan import Mentions
from er.fields.side import FieldKind, Side, both_state
from er.fields.text import phrase_key
from er.fields.wording.model import TableWords, wording_model
from er.fields.words.index import Held, WordIndex
from er.fields.words.leftover import NoteWords, compare_leftover
from er.fields.words.links import first_letters
from er.fields.words.listed import WordList
from er.fields.words.places import Found, Places
from er.fields.words.split import split_words
from er.fields.words.token_weights import PARTY_WITH_CAPITAL, TokenWeights
from er.parallel import in_threads, side_by_side

NAME = ComparisonLevels(
    Level("same", 0.55, "{column} agrees"),
    Level("spelled", 0.2, "{column} agrees, spelled another way"),
    Level("most", 0.08, "{column} mostly agrees"),
    Level("part", 0.12, "part of {column} agrees"),
    Level("longer", 0.02, "{column} is part of a longer name"),
    Level("most_differs", 0.01, "a word of {column} differs", agrees=False),
    Level("part_differs", 0.006, "{column} differs in part", agrees=False),
)
# Twins share everything but their first names.
GIVEN_NAME = ComparisonLevels(Level("alike", 0.99, ""), Level("other", 0.01, "the first names differ", agrees=False))
COLUMN = ComparisonLevels(
    Level("alike", 0.7, ""), Level("other", 0.3, "{column} differs", agrees=False), prior_strength=6
)
# "Ok, thanks" was written on the right day, and contradicts nothing.
TOPIC = ComparisonLevels(Level("payment", 0.99, ""), Level("none", 0.01, "", agrees=False), prior_strength=20)
INITIAL_CREDIT = 0.8
INITIAL_NEG_LOG_U = 2.0
NAME_LIKE = 0.5  # a note's word counts as a name when partners explain it at least this often
LEGAL_FORM_SHARE, LEGAL_FORM_COUNT = 0.08, 10  # a word in so many notes, such as "Ltd", makes no name longer
ONE = np.uint64(1)
SCORED_AT_ONCE = 500_000  # words


@dataclass
class Hits:
    """One column's words for many pairs (`pair`, `item`), and for those `found`, how the note holds them."""

    pair: np.ndarray
    item: np.ndarray
    found: np.ndarray
    held: Held


@dataclass
class Aligned:
    names: list[Comparison]
    found: Found
    credits: dict[str, tuple[np.ndarray, np.ndarray]]  # per column, each record word and how much of it was found
    used: np.ndarray  # per pair, a bit for each word of the note that it explains


class Cells:
    """One column's words."""

    def __init__(self, chosen: np.ndarray, index: WordIndex) -> None:
        row, self.word, self.follows = index.mine.row[chosen], index.mine.word[chosen], index.mine.follows[chosen]
        words = pl.DataFrame({"row": row, "id": self.word})
        self.starts, self.values = starts_of(words, index.record_rows), value_hashes(words, "id", index.record_rows)
        self.repeat = earlier_repeats(index.key(row, self.word)).astype(np.int16)
        # The chance of a word right after the one before it: "francisco" is no news after "san".
        before = np.where(self.follows, np.roll(self.word, 1) + np.int64(1), 0)
        together, before_count = occurrences(index.key(before, self.word)), np.bincount(before)[before]
        self.chained = ((together - 1 + 3 * index.chance[self.word] + 0.02) / (before_count + 2)).astype(np.float32)


class Words:
    def __init__(self, records: Side, notes: Side) -> None:
        self.index = index = WordIndex(records, notes)
        mine, theirs = index.mine, index.theirs
        # Beside payments, a word may name a party or only a thing bought. Elsewhere every word may be a name.
        are_payments = both_state("amounts")(records, notes)
        self.columns: dict[str, Cells]
        self.party: np.ndarray | None
        self.columns, self.party, my_party = side_by_side(
            lambda: {name: Cells(mine.source == at, index) for at, name in enumerate(mine.sources)},
            lambda: _party(theirs) if are_payments else None,
            lambda: _party(mine) if are_payments else None,
        )
        self.token_weights = TokenWeights(index, notes.free_text, self.party)
        if are_payments:
            self.record_party = np.bincount(mine.row, my_party * (index.rarity > 1.5)[mine.word], records.rows)
            self.is_chatter = np.bincount(theirs.row[self.token_weights.linked], minlength=notes.rows) == 0
            for name in ("amounts", "codes"):
                self.is_chatter[notes[name]["row"].to_numpy()] = False
        self.free_text = records.free_text
        self.filled = {
            name: np.bincount(theirs.row[theirs.source == at], minlength=notes.rows) > 0
            for at, name in enumerate(theirs.sources)
            if name not in notes.free_text
        }
        self.places = Places(theirs.sources, theirs.source)
        self.my_letter, self.my_initial = first_letters(index.my_words["word"])
        self.their_letter, self.their_initial = first_letters(index.their_words["word"])
        fewest = max(LEGAL_FORM_SHARE * notes.rows, LEGAL_FORM_COUNT)
        self.is_legal_form = (np.bincount(theirs.word) >= fewest) & are_payments
        # One entry past the end, so that the last word has a right-hand neighbour to look at.
        self.follows = np.append(theirs.follows, False)
        self.place = ((np.arange(theirs.size) - index.note_starts[theirs.row]) % 64).astype(np.uint8)

    def _bit(self, item: np.ndarray) -> np.ndarray:
        """Where these words of the notes stand in a set of their note's words."""
        return ONE << self.place[item]

    def blocking_keys(self) -> BlockingKeys:
        return self.index.blocking_keys()

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        aligned = self._align(pairs, parameters)
        words = NoteWords(pairs.note, aligned.used, self.index.note_starts, self.place)
        leftover = compare_leftover(words, self.token_weights.of_notes(parameters)[words.item], parameters)
        leftover.details |= self._parties(words, pairs)
        return [
            *aligned.names,
            leftover,
            *self._topic(pairs),
            *self._columns(aligned, pairs, parameters),
            *self.places.compare(aligned.found, pairs.size, parameters),
        ]

    def _topic(self, pairs: Pairs) -> list[Comparison]:
        """Among payments, a note with no amount, no code and no word of any record seldom has a partner."""
        if self.party is None or not self.is_chatter.any():
            return []
        is_chatter = self.is_chatter[pairs.note]
        level = np.where(is_chatter, TOPIC["none"], TOPIC["payment"]).astype(np.int8)
        share = max(self.is_chatter.mean(), 0.1)
        return [Comparison("topic", "", TOPIC, level, (-np.log(share) * is_chatter).astype(np.float32))]

    def _parties(self, words: NoteWords, pairs: Pairs) -> dict[str, np.ndarray]:
        """How many of the note's words name a party: this record's, no record's, or another record's."""
        if self.party is None:
            return {}
        party = self.party[words.item]
        (found, left), (_, elsewhere) = words.sums(party), words.sums(party * self.token_weights.linked[words.item])
        record = self.record_party[pairs.record]
        return {"party_found": found, "party_left": left, "party_elsewhere": elsewhere, "record_party": record}

    def _columns(self, aligned: Aligned, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        """Where the notes have a column of their own for the same thing, having nothing in common is a difference."""
        comparisons = []
        for each in aligned.names:
            is_given_name = self.party is None and phrase_key(each.column) in phrases("names.given_name_headers")
            kind, levels = ("given", GIVEN_NAME) if is_given_name else ("column", COLUMN)
            home = self.places.home(each.column, parameters)
            if home in self.filled and not each.is_free_text:
                level = np.where(each.details["covered"] > 0, levels["alike"], levels["other"]).astype(np.int8)
                level[np.isnan(each.details["covered"]) | ~self.filled[home][pairs.note]] = MISSING
                # Agreement has its weight in the column's own comparison, and strangers nearly always differ.
                neg_log_u = -parameters.log_m(f"{kind}:{each.column}", levels)[level] * (level != levels["other"])
                comparisons.append(Comparison(kind, each.column, levels, level, neg_log_u))
        return comparisons

    def learn(self, sure: Pairs, parameters: Parameters) -> None:
        aligned = self._align(sure, parameters)
        pair, item = expand(self.index.note_starts, sure.note)
        self.token_weights.learn_notes(item, aligned.used[pair] & self._bit(item) > 0, parameters)
        self.places.learn(aligned.found, parameters)
        for name, (words, credit) in aligned.credits.items():
            self.token_weights.learn_column(name, words, credit > 0, parameters)

    def _align(self, pairs: Pairs, parameters: Parameters) -> Aligned:
        hits = {name: self._hits(cells, pairs) for name, cells in self.columns.items()}
        found = {name: (hit.pair[hit.found], hit.held.item) for name, hit in hits.items()}
        used = np.zeros(pairs.size, np.uint64)
        for hit, (pair, item) in zip(hits.values(), found.values(), strict=True):
            first, last = self._bit(item), self._bit(hit.held.last)
            # The bits from the first word to the last.
            used |= union_of_runs(pair, np.where(last < first, first, last - first) | last, pairs.size)
        names, credits = [], {}
        for name, hit in hits.items():
            comparison, credit = self._name(name, hit, pairs, used, parameters)
            names.append(comparison)
            credits[name] = self.columns[name].word[hit.item], credit
        return Aligned(names, found, credits, used)

    def _hits(self, cells: Cells, pairs: Pairs) -> Hits:
        pair, item = expand(cells.starts, pairs.record)
        return Hits(pair, item, *self.index.find(pairs.note[pair], cells.word[item], cells.repeat[item]))

    def _name(
        self, name: str, hit: Hits, pairs: Pairs, used: np.ndarray, parameters: Parameters
    ) -> tuple[Comparison, np.ndarray]:
        """Grade one column. Note words that it reads as initials are added to `used`."""
        cells, size = self.columns[name], pairs.size
        word = cells.word[hit.item]
        credit = np.zeros(len(word), np.float32)
        credit[hit.found] = hit.held.credit
        neg_log_u = np.bincount(hit.pair[hit.found], self._neg_log_us(cells, hit), size)

        # Beside a word that agrees, a free word of the note may be an initial, or a rival's name.
        anchors = ~self.my_initial[word[hit.found]]
        owner = np.repeat(hit.pair[hit.found[anchors]], 2)
        first, last = hit.held.item[anchors], hit.held.last[anchors]
        beside = np.column_stack([first - np.int64(1), last + 1]).ravel()
        free = np.column_stack([self.follows[first], self.follows[last + 1]]).ravel()
        owner, beside = owner[free], beside[free]
        free = used[owner] & self._bit(beside) == 0
        owner, beside = owner[free], beside[free]
        neighbour = self.index.theirs.word[beside]
        lacking = np.flatnonzero(credit == 0)
        letters, lacker = self.my_letter[word[lacking]], hit.pair[lacking]
        any_lacking = union_of_runs(lacker, letters, size)
        initials_lacking = union_of_runs(lacker, letters * self.my_initial[word[lacking]], size)
        letter, is_initial = self.their_letter[neighbour], self.their_initial[neighbour]
        spells_out = np.where(is_initial, any_lacking[owner], initials_lacking[owner]) & letter > 0
        spelled = union_of_runs(owner[spells_out], letter[spells_out], size)
        credit[lacking[spelled[lacker] & letters > 0]] = INITIAL_CREDIT
        neg_log_u = neg_log_u + INITIAL_NEG_LOG_U * np.bitwise_count(spelled)
        used |= union_of_runs(owner[spells_out], self._bit(beside[spells_out]), size)
        name_like = (self.token_weights.of_notes(parameters)[beside] >= NAME_LIKE) | (
            self.token_weights.unknown_name[beside] & (any_lacking[owner] > 0)
        )
        if self.party is not None:
            name_like &= (self.party[beside] >= PARTY_WITH_CAPITAL) | self.token_weights.linked[beside]
        rival = np.bincount(owner[~spells_out & name_like], minlength=size) > 0
        longer = np.bincount(owner[~spells_out & name_like & ~self.is_legal_form[neighbour]], minlength=size) > 0

        worth = self.token_weights.of_column(name, parameters)[word]
        total = np.bincount(hit.pair, worth, size) + 1e-9
        covered = np.bincount(hit.pair, worth * (credit > 0), size) / total
        exactness = np.bincount(hit.pair, worth * credit, size) / total
        whole = covered >= 0.9
        most = covered >= 0.62
        level = np.select(
            [whole & longer, whole & (exactness >= 0.94 * covered), whole, rival & most, rival, most],
            [NAME[level] for level in ("longer", "same", "spelled", "most_differs", "part_differs", "most")],
            NAME["part"],
        ).astype(np.int8)
        level[(covered < 0.15) | (neg_log_u < 0.3)] = MISSING
        # Any agreement at all is no worse than silence.
        floor = -parameters.log_m(f"words:{name}", NAME)[level] * (NAME.agrees[level] & (level != NAME["longer"]))
        neg_log_u = np.where(level == MISSING, 0, np.maximum(neg_log_u, floor)).astype(np.float32)
        filled = total > 1e-6
        details = {
            "covered": np.where(filled, exactness, np.nan),
            "lacking": np.where(filled, total * (1 - covered), np.nan),
        }
        return Comparison("words", name, NAME, level, neg_log_u, details, cells.values, name in self.free_text), credit

    def _neg_log_us(self, cells: Cells, hit: Hits) -> np.ndarray:
        item, place = hit.item[hit.found], hit.held.item.astype(np.int64)
        word, credit = cells.word[item], hit.held.credit
        chance = np.where(credit >= 0.9, self.index.chance[word], self.index.loose_chance[word])
        next_in_cell = (np.diff(hit.found, prepend=-2) == 1) & cells.follows[item]
        in_order = next_in_cell & (np.diff(place, prepend=-2) == 1)
        opens_both = ~cells.follows[item] & ~self.follows[place] & self.my_initial[word]
        chained = cells.chained[item]
        chance = np.where(in_order | opens_both, chained, np.where(next_in_cell, np.maximum(chained, chance), chance))
        return -np.log(np.minimum(chance, 1)) * credit


def _party(words: WordList) -> np.ndarray:
    """The probability that each word is part of a party's name."""
    model = wording_model()

    def score(part: slice) -> np.ndarray:
        is_used = np.bincount(words.word[part], minlength=words.vocabulary.height) > 0
        spellings, word = words.vocabulary["word"].filter(is_used), (np.cumsum(is_used) - 1)[words.word[part]]
        wording = TableWords(model.vocabulary, spellings, word, words.follows[part], words.capital[part])
        return model.of_words(wording).astype(np.float32)

    return np.concatenate(list(in_threads(score, words.parts(SCORED_AT_ONCE))))


LAYOUT = {"position": pl.Int32, "word": pl.String, "capital": pl.Boolean}


def gather_words(names: dict[str, pl.Series], texts: dict[str, Mentions]) -> pl.DataFrame:
    """Without the words that are compared as codes."""
    split = {name: split_words(column) for name, column in names.items()} | {
        name: found.words for name, found in texts.items()
    }
    words = stacked(LAYOUT, [found.with_columns(source=pl.lit(name)) for name, found in split.items()])
    is_code = pl.col("word").str.contains("[0-9]") & (pl.col("word").str.len_bytes() >= 4)
    return words.filter(~is_code)


WORDS = FieldKind(
    "words",
    read=lambda cells: gather_words(cells.columns["name"], cells.texts),
    comparer=Words,
    comparisons={
        "words": ("covered", "lacking"),
        "column": (),
        "leftover": ("share", "left", "party_found", "party_left", "party_elsewhere", "record_party"),
    },
    needed_by_others=True,
    flags={
        "names_whole": ("words", NAME.among("same", "spelled")),
        "names_part": ("words", NAME.among("most", "part")),
        "names_longer": ("words", NAME.among("longer")),
        "names_differ": ("words", NAME.among("most_differs", "part_differs")),
    },
)
