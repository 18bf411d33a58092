"""Cells or rows as sets of words, with the nicknames, transliterations and typos that `er match` knows."""

from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import expand, find, starts_of, union_of_runs
from er.fields.text import CJK, tidy
from er.fields.words.field import INITIAL_CREDIT
from er.fields.words.index import UNVOWELLED
from er.fields.words.links import CUT, DOUBTFUL, JOINED, Word, first_letters, link_words, word_credit
from er.fields.words.variants import is_contraction

WORD = pl.col("word")


class Vocabulary:
    """The words of a table, and which may stand for which."""

    def __init__(self, texts: pl.Series, as_written: pl.Series) -> None:
        self.words = _split(texts).select(WORD.unique().sort()).with_row_index("id")
        self.size = max(self.words.height, 1)
        word = self.words["word"]
        self.is_number = word.str.contains("[0-9]").to_numpy()
        self.letter, self.is_initial = first_letters(word)

        def written_in(script: str) -> pl.Expr:
            runs = as_written.str.extract_all(f"[{script}]+").explode().drop_nulls().unique()
            return WORD.is_in(_split(tidy(runs))["word"].implode())

        flagged = self.words.with_columns(syllable=written_in(CJK), unvowelled=written_in(UNVOWELLED))
        self._flagged, self._credits = flagged.drop("id"), dict[tuple[int, int], float]()
        letters = flagged.filter(~self.is_number).rename({"id": "number"}).with_row_index("id")
        links = [self.words.select("id", other="id", credit=pl.lit(1.0))]
        if letters.height:
            found = link_words(*[letters.drop("number")] * 2)
            one, other = (letters["number"].gather(found[side]) for side in ("mine", "theirs"))
            links += [found.select(id=a, other=b, credit="credit") for a, b in ((one, other), (other, one))]
        self.links = pl.concat(links)

    def loose_credits(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Links such as Ltd and Limited, which are too often chance to be looked for among all words."""
        pairs = list(zip(np.minimum(one, other).tolist(), np.maximum(one, other).tolist(), strict=True))
        new = list(set(pairs).difference(self._credits))
        words = (self._flagged[[pair[end] for pair in new]].iter_rows() if new else () for end in (0, 1))
        for pair, mine, theirs in zip(new, *words, strict=True):
            credit = max(word_credit(Word(*mine), Word(*theirs)), CUT * is_contraction(mine[0], theirs[0]))
            self._credits[pair] = credit * (credit > DOUBTFUL)
        return np.array([self._credits[pair] for pair in pairs], np.float32)


class Overlap(NamedTuple):
    """One of two sets: the weight of its words, and what the other set leaves unexplained."""

    total: np.ndarray
    covered: np.ndarray  # the share of the weight that is explained
    exactness: np.ndarray  # the same, with less for a word that is spelled another way
    words_left: np.ndarray
    numbers_left: np.ndarray
    rarest_left: np.ndarray
    rarest_left_number: np.ndarray
    rarest_shared: np.ndarray
    rarest_shared_number: np.ndarray


class WordSets:
    """Tidy texts. `rows` says in how many rows each stands, which gives the words their inverse document frequency."""

    def __init__(self, texts: pl.Series, vocabulary: Vocabulary, rows: np.ndarray, all_rows: int) -> None:
        self.vocabulary = vocabulary
        words = _split(texts).join(vocabulary.words, on="word", maintain_order="left")
        once = words.unique(["row", "id"], keep="first", maintain_order=True)
        self.starts, self.word = starts_of(once, len(texts)), once["id"].to_numpy()
        frequency = np.bincount(self.word, rows[once["row"].to_numpy()], vocabulary.size)
        self.weight = np.log((all_rows + 30) / np.clip(frequency, 2, all_rows + 2)).astype(np.float32)
        self._total = np.bincount(once["row"].to_numpy(), self.weight[self.word], len(texts))

        # "KX-TG450" and "KXTG450" hold each other's words.
        couples = words.select("row", parts=pl.concat_list("id", pl.col("id").shift(-1)), word=WORD + WORD.shift(-1))
        couples = couples.filter(pl.col("row") == pl.col("row").shift(-1)).join(vocabulary.words, on="word")
        parts = couples.select("id", other="parts", credit=pl.lit(JOINED)).explode("other").unique()
        held = pl.concat(
            [
                once.join(pl.concat([vocabulary.links, parts]), on="id").select("row", "other", "credit"),
                couples.select("row", other="id", credit=pl.lit(JOINED)),
            ]
        )
        held = held.with_columns(key=pl.col("row").cast(pl.Int64) * vocabulary.size + pl.col("other"))
        held = held.sort("key", "credit", descending=[False, True])
        self._keys, self._credit = held["key"].to_numpy(), held["credit"].to_numpy().astype(np.float32)

    def shared(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The weight of the words of `a` that `b` holds, against the geometric mean of the two sets' weights."""
        pair, word, credit = self._credits(a, b)
        return np.bincount(pair, self.weight[word] * credit, len(a)) / np.sqrt(self._total[a] * self._total[b] + 1e-9)

    def compare(self, a: np.ndarray, b: np.ndarray) -> tuple[Overlap, Overlap]:
        mine, theirs = self._credits(a, b), self._credits(b, a)
        # Where all else agrees, the last word of each may be linked more loosely.
        is_last = np.ones(len(a), bool)
        for pair, _, credit in (mine, theirs):
            left, found = (np.bincount(pair, kind, len(a)) for kind in (credit == 0, credit > 0))
            is_last &= (left == 1) & (found > 0)
        my_last, their_last = (is_last[pair] & (credit == 0) for pair, _, credit in (mine, theirs))
        mine[2][my_last] = theirs[2][their_last] = self.vocabulary.loose_credits(
            mine[1][my_last], theirs[1][their_last]
        )
        # An initial explains only a word that nothing else does.
        letter, is_initial = self.vocabulary.letter, self.vocabulary.is_initial
        spare = [
            [
                union_of_runs(pair, letter[word] * (credit == 0) * kind, len(a))
                for kind in (is_initial[word], ~is_initial[word])
            ]
            for pair, word, credit in (mine, theirs)
        ]
        for (pair, word, credit), (initials, longer) in zip((mine, theirs), spare[::-1], strict=True):
            fits = np.where(is_initial[word], longer[pair], initials[pair]) & letter[word] > 0
            credit[fits & (credit == 0)] = INITIAL_CREDIT
        return self._overlap(*mine, len(a)), self._overlap(*theirs, len(a))

    def _credits(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each word of each `a`: its pair, the word, and how much of it `b` holds."""
        pair, item = expand(self.starts, a)
        word, credit = self.word[item], np.zeros(len(item), np.float32)
        found, place = find(self._keys, b[pair].astype(np.int64) * self.vocabulary.size + word)
        credit[found] = self._credit[place]
        return pair, word, credit

    def _overlap(self, pair: np.ndarray, word: np.ndarray, credit: np.ndarray, size: int) -> Overlap:
        weight, is_number, is_left = self.weight[word], self.vocabulary.is_number[word], credit == 0
        total = np.bincount(pair, weight, size)

        def highest(values: np.ndarray) -> np.ndarray:
            found = np.zeros(size, np.float32)
            np.maximum.at(found, pair, values)
            return found

        shares = (np.bincount(pair, weight * part, size) / np.maximum(total, 1e-9) for part in (~is_left, credit))
        counts = (np.bincount(pair, is_left & kind, size) for kind in (~is_number, is_number))
        rarest = (highest(weight * which * kind) for which in (is_left, credit >= JOINED) for kind in (1, is_number))
        return Overlap(total, *shares, *counts, *rarest)


def _split(texts: pl.Series) -> pl.DataFrame:
    return texts.str.split(" ").to_frame("word").with_row_index("row").explode("word").filter(WORD != "")
