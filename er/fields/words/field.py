"""Words as a kind of field: how much of a record's name a note holds."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from er.arrays import earlier_repeats, expand, find, occurrences, starts_of, union_of_runs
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
from er.fields.words.index import WordIndex
from er.fields.words.leftover import compare_leftover
from er.fields.words.places import Found, Places
from er.fields.words.split import split_words
from er.fields.words.token_weights import PARTY_WITH_CAPITAL, TokenWeights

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


@dataclass
class Hits:
    """One column's words for many pairs (`pair`, `item`), and for those `found`, their entry in `held`."""

    pair: np.ndarray
    item: np.ndarray
    found: np.ndarray
    held: np.ndarray


@dataclass
class Aligned:
    names: list[Comparison]
    found: Found
    credits: dict[str, tuple[np.ndarray, np.ndarray]]  # per column, each record word and how much of it was found
    pair: np.ndarray  # this and the rest: one entry per word of each pair's note
    item: np.ndarray
    explained: np.ndarray


class Cells:
    """One column's words."""

    def __init__(self, words: pl.DataFrame, index: WordIndex) -> None:
        rows = index.record_rows
        self.starts = starts_of(words, rows)
        self.row, self.word = words["row"].to_numpy(), words["id"].to_numpy()
        self.values = value_hashes(words, "id", rows)
        self.follows = words["follows"].to_numpy()
        self.repeat = earlier_repeats(self.row.astype(np.int64) * index.my_words.height + self.word)
        # The chance of a word right after the one before it: "francisco" is no news after "san".
        before = np.where(self.follows, np.roll(self.word, 1) + np.int64(1), 0)
        together, before_count = occurrences(before * index.my_words.height + self.word), np.bincount(before)[before]
        self.chained = ((together - 1 + 3 * index.chance[self.word] + 0.02) / (before_count + 2)).astype(np.float32)


class Words:
    def __init__(self, records: Side, notes: Side) -> None:
        self.index = index = WordIndex(records, notes)
        parts = index.mine.partition_by("source", as_dict=True)
        self.columns = {str(name): Cells(part, index) for (name,), part in sorted(parts.items())}
        # Beside payments, a word may name a party or only a thing bought. Elsewhere every word may be a name.
        are_payments = both_state("amounts")(records, notes)
        self.party = _party(index.their_words, index.theirs) if are_payments else None
        self.token_weights = TokenWeights(index, notes.free_text, self.party)
        if are_payments:
            rare_party = _party(index.my_words, index.mine) * (index.rarity[index.mine["id"].to_numpy()] > 1.5)
            self.record_party = np.bincount(index.mine["row"].to_numpy(), rare_party, records.rows)
            stated = (notes["amounts"], notes["codes"], index.theirs.filter(self.token_weights.linked))
            self.is_chatter = np.bincount(pl.concat(each["row"] for each in stated), minlength=notes.rows) == 0
        self.free_text = records.free_text
        fixed = index.theirs.filter(~pl.col("source").is_in(list(notes.free_text))).partition_by("source", as_dict=True)
        self.filled = {str(name): np.bincount(part["row"], minlength=notes.rows) > 0 for (name,), part in fixed.items()}
        self.places = Places(index.theirs["source"])
        self.my_letter, self.my_initial = _first_letters(index.my_words["word"])
        their_letter, their_initial = _first_letters(index.their_words["word"])
        word, row = index.theirs["id"].to_numpy(), index.theirs["row"].to_numpy()
        # One entry past the end, so that the last word has a right-hand neighbour to look at.
        self.letter, self.initial = np.append(their_letter[word], np.uint32(0)), np.append(their_initial[word], False)
        fewest = max(LEGAL_FORM_SHARE * notes.rows, LEGAL_FORM_COUNT)
        self.is_legal_form = (np.bincount(word)[word] >= fewest) & are_payments
        self.follows = np.append(index.theirs["follows"].to_numpy(), False)
        self.bit = np.append(ONE << ((np.arange(len(row)) - index.note_starts[row]) % 64).astype(np.uint64), ONE)

    def blocking_keys(self) -> BlockingKeys:
        return self.index.blocking_keys()

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        aligned = self._align(pairs, parameters)
        leftover = compare_leftover(
            aligned.pair,
            self.token_weights.of_notes(parameters)[aligned.item],
            aligned.explained,
            pairs.size,
            parameters,
        )
        leftover.details |= self._parties(aligned, pairs)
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

    def _parties(self, aligned: Aligned, pairs: Pairs) -> dict[str, np.ndarray]:
        """How many of the note's words name a party: this record's, no record's, or another record's."""
        if self.party is None:
            return {}
        party, is_linked = self.party[aligned.item], self.token_weights.linked[aligned.item]
        kinds = {"found": aligned.explained, "left": ~aligned.explained, "elsewhere": ~aligned.explained & is_linked}
        counts = {f"party_{name}": np.bincount(aligned.pair, party * kind, pairs.size) for name, kind in kinds.items()}
        return counts | {"record_party": self.record_party[pairs.record]}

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
        self.token_weights.learn_notes(aligned.item, aligned.explained, parameters)
        self.places.learn(aligned.found, parameters)
        for name, (words, credit) in aligned.credits.items():
            self.token_weights.learn_column(name, words, credit > 0, parameters)

    def _align(self, pairs: Pairs, parameters: Parameters) -> Aligned:
        hits = {name: self._hits(cells, pairs) for name, cells in self.columns.items()}
        found = {name: (hit.pair[hit.found], self.index.held_item[hit.held]) for name, hit in hits.items()}
        used = np.zeros(pairs.size, np.uint64)
        for hit, (pair, item) in zip(hits.values(), found.values(), strict=True):
            first, last = self.bit[item], self.bit[self.index.held_last[hit.held]]
            # The bits from the first word to the last.
            used |= union_of_runs(pair, np.where(last < first, first, last - first) | last, pairs.size)
        names, credits = [], {}
        for name, hit in hits.items():
            comparison, credit = self._name(name, hit, pairs, used, parameters)
            names.append(comparison)
            credits[name] = self.columns[name].word[hit.item], credit
        pair, item = expand(self.index.note_starts, pairs.note)
        return Aligned(names, found, credits, pair, item, used[pair] & self.bit[item] > 0)

    def _hits(self, cells: Cells, pairs: Pairs) -> Hits:
        pair, item = expand(cells.starts, pairs.record)
        keys = pairs.note[pair].astype(np.int64) * self.index.my_words.height + cells.word[item]
        return Hits(pair, item, *find(self.index.held_keys, keys, skip=cells.repeat[item]))

    def _name(
        self, name: str, hit: Hits, pairs: Pairs, used: np.ndarray, parameters: Parameters
    ) -> tuple[Comparison, np.ndarray]:
        """Grade one column. Note words that it reads as initials are added to `used`."""
        cells, size = self.columns[name], pairs.size
        word = cells.word[hit.item]
        credit = np.zeros(len(word), np.float32)
        credit[hit.found] = self.index.held_credit[hit.held]
        neg_log_u = np.bincount(hit.pair[hit.found], self._neg_log_us(cells, hit), size)

        # Beside a word that agrees, a free word of the note may be an initial, or a rival's name.
        anchors = ~self.my_initial[word[hit.found]]
        owner = np.repeat(hit.pair[hit.found[anchors]], 2)
        first, last = self.index.held_item[hit.held[anchors]], self.index.held_last[hit.held[anchors]]
        beside = np.column_stack([first - np.int64(1), last + 1]).ravel()
        free = np.column_stack([self.follows[first], self.follows[last + 1]]).ravel()
        free &= used[owner] & self.bit[beside] == 0
        owner, beside = owner[free], beside[free]
        lacking = np.flatnonzero(credit == 0)
        letters, lacker = self.my_letter[word[lacking]], hit.pair[lacking]
        any_lacking = union_of_runs(lacker, letters, size)
        initials_lacking = union_of_runs(lacker, letters * self.my_initial[word[lacking]], size)
        spells_out = (
            np.where(self.initial[beside], any_lacking[owner], initials_lacking[owner]) & self.letter[beside] > 0
        )
        spelled = union_of_runs(owner[spells_out], self.letter[beside[spells_out]], size)
        credit[lacking[spelled[lacker] & letters > 0]] = INITIAL_CREDIT
        neg_log_u = neg_log_u + INITIAL_NEG_LOG_U * np.bitwise_count(spelled)
        used |= union_of_runs(owner[spells_out], self.bit[beside[spells_out]], size)
        name_like = (self.token_weights.of_notes(parameters)[beside] >= NAME_LIKE) | (
            self.token_weights.unknown_name[beside] & (any_lacking[owner] > 0)
        )
        if self.party is not None:
            name_like &= (self.party[beside] >= PARTY_WITH_CAPITAL) | self.token_weights.linked[beside]
        rival = np.bincount(owner[~spells_out & name_like], minlength=size) > 0
        longer = np.bincount(owner[~spells_out & name_like & ~self.is_legal_form[beside]], minlength=size) > 0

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
        item, place = hit.item[hit.found], self.index.held_item[hit.held].astype(np.int64)
        word, credit = cells.word[item], self.index.held_credit[hit.held]
        chance = np.where(credit >= 0.9, self.index.chance[word], self.index.loose_chance[word])
        next_in_cell = (np.diff(hit.found, prepend=-2) == 1) & cells.follows[item]
        in_order = next_in_cell & (np.diff(place, prepend=-2) == 1)
        opens_both = ~cells.follows[item] & ~self.follows[place] & self.my_initial[word]
        chained = cells.chained[item]
        chance = np.where(in_order | opens_both, chained, np.where(next_in_cell, np.maximum(chained, chance), chance))
        return -np.log(np.minimum(chance, 1)) * credit


def _party(vocabulary: pl.DataFrame, words: pl.DataFrame) -> np.ndarray:
    model = wording_model()
    columns = (words[name].to_numpy() for name in ("id", "follows", "capital"))
    return model.of_words(TableWords(model.vocabulary, vocabulary["word"], *columns)).astype(np.float32)


def _first_letters(words: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each word's first letter as one bit (none for a number), and whether that is the whole word."""
    letter = words.str.head(1).to_numpy().astype("S1").view(np.uint8).astype(np.uint32)
    is_letter = letter >= ord("a")
    bit = np.where(is_letter, np.uint32(1) << (letter - ord("a")) % 32, np.uint32(0))
    return bit, is_letter & (words.str.len_chars() == 1).to_numpy()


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
