"""String similarity of whole rows: RapidFuzz measures, and the cosine of their trigrams."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process
from rapidfuzz.distance import JaroWinkler, LCSseq, Prefix

from er.arrays import first_of_runs, in_parts, numbered
from er.fields.comparison import Pairs, pairs_of
from er.fields.side import Side
from er.fields.text import tidy
from er.fields.trigrams import LONGEST_ROW, TermVectors, Trigrams
from er.fields.words.links import have_other_characters
from er.matching.distinctions import DISTINCTIONS, Texts, distinctions
from er.matching.nearest import nearest_by_angle
from er.matching.set_aside import without_prose
from er.parallel import in_threads

SIMILARITIES = (
    *("title_ratio", "title_contained", "title_prefix", "title_prefix_share", "title_shorter", "title_jaro_winkler"),
    *("title_token_set", "title_token_sort", "title_trigrams", "row_trigrams"),
    *("row_words", "title_words", "title_numbers_shared", "title_numbers_apart", "log_words_least", "log_words_most"),
    *(f"{name}_found_{end}" for name in ("model", "rarest", "title", "row") for end in ("least", "most")),
    *("whole_trigrams", *DISTINCTIONS),
)
LONGEST_KEY, LONGEST_TITLE, LONGEST_PROSE = 24, 64, 800  # characters
STEM = 6  # letters
NARROW_VECTORS, WIDE_VECTORS = 256, 1024
WIDE_UP_TO = 20_000  # rows
PAIRS_AT_ONCE = 20_000
# A model number is the same with or without its punctuation.
WITHIN_CODE = r"([A-Z0-9])[-/.]([A-Z0-9]\B|[0-9]|[A-Z]\b)"


class StringSimilarity:
    def __init__(self, records: Side, notes: Side, with_prose: tuple[Side, Side]) -> None:
        self.sides, self._with_prose = (records, notes), with_prose
        self.titles = [tidy(side.title.str.head(LONGEST_TITLE)) for side in self.sides]

    def features(self, table: pl.DataFrame, thorough: bool) -> dict[str, pl.Series]:
        pairs = pairs_of(table)
        mine, theirs = (titles.gather(rows) for titles, rows in zip(self.titles, pairs, strict=True))
        sizes = mine.str.len_bytes().to_numpy(), theirs.str.len_bytes().to_numpy()
        shorter = np.where(np.minimum(*sizes) > 0, np.minimum(*sizes), np.nan).astype(np.float32)
        texts = mine.to_list(), theirs.to_list()

        def measure(scorer: Any) -> np.ndarray:
            return (
                process.cpdist(*texts, scorer=scorer, dtype=np.float32, workers=-1 if pairs.size > 5000 else 1)
                + 0 * shorter
            )

        common, prefix = measure(LCSseq.similarity), measure(Prefix.similarity)
        features = {
            "title_ratio": 2 * common / (sizes[0] + sizes[1]),
            "title_contained": common / shorter,
            "title_prefix": prefix,
            "title_prefix_share": prefix / shorter,
            "title_shorter": shorter,
        }
        if thorough:
            features |= {
                "title_jaro_winkler": measure(JaroWinkler.normalized_similarity),
                "title_token_set": measure(fuzz.token_set_ratio) / 100,
                "title_token_sort": measure(fuzz.token_sort_ratio) / 100,
                "title_trigrams": self._title_trigrams.cosine(pairs),
                "row_trigrams": self._row_trigrams.cosine(pairs),
            }
        return {name: pl.Series(values).cast(pl.Float32) for name, values in features.items()}

    def word_features(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """For tables in which text has to decide. The rows' words include those of their long descriptions."""
        counts = (np.diff(starts)[rows] for starts, rows in zip(self._row_words.starts, pairs, strict=True))
        sizes = np.log1p([*counts])
        # A version, a size or a year that only one title has.
        mine, theirs = (each.gather(rows) for each, rows in zip(self._title_numbers, pairs, strict=True))
        shared = mine.list.set_intersection(theirs).list.len().to_numpy()
        fewer = np.minimum(mine.list.len().to_numpy(), theirs.list.len().to_numpy())
        features = {
            "row_words": self._row_words.cosine(pairs),
            "whole_trigrams": self._whole_trigrams.cosine(pairs),
            "title_words": self._title_words.cosine(pairs),
            "title_numbers_shared": shared,
            "title_numbers_apart": fewer - shared,
            "log_words_least": sizes.min(axis=0),
            "log_words_most": sizes.max(axis=0),
        }
        return {name: values.astype(np.float32) for name, values in features.items()}

    def key_features(self, table: pl.DataFrame) -> dict[str, np.ndarray]:
        """How well each row's model number, its rarest word, its title and all its words are found in the other."""
        pairs = pairs_of(table)
        texts = [each.gather(rows).to_list() for each, rows in zip(self._run_together, pairs, strict=True)]
        found = {"title": self._title_trigrams.covered(pairs), "row": self._row_words.covered(pairs)}
        for name in ("model", "rarest"):
            keys = [each[name].gather(rows) for each, rows in zip(self._title_keys, pairs, strict=True)]
            found[name] = np.array(
                [
                    np.where(own != "", process.cpdist(own.to_list(), other, scorer=fuzz.partial_ratio) / 100, np.nan)
                    for own, other in zip(keys, reversed(texts), strict=True)
                ]
            )
        return {
            f"{name}_found_{end}": extreme(*both).astype(np.float32)
            for name, both in found.items()
            for end, extreme in (("least", np.minimum), ("most", np.fmax))
        }

    def are_homophones(self, pairs: Pairs) -> np.ndarray:
        """Words are compared in Latin letters, where many Chinese names are one: 刘洋 and 刘阳 are both Liu Yang."""
        return have_other_characters(*(side.title.gather(rows) for side, rows in zip(self.sides, pairs, strict=True)))

    def distinctions(self, table: pl.DataFrame) -> dict[str, np.ndarray]:
        sides = self._with_prose
        briefs = [_row_texts(without_prose(side)) for side in sides]
        return distinctions(table, *map(Texts, (side.title for side in sides), briefs, self._whole_texts))

    def search(self, notes: np.ndarray, count: int) -> Pairs:
        """The records whose trigrams are most like those of the given notes."""
        return self._nearest(self._row_trigrams, notes, count, NARROW_VECTORS)

    def search_words(self, notes: np.ndarray, count: int, names_only: bool) -> list[Pairs]:
        """The records most like the given notes by their titles' trigrams, and by all their words and trigrams."""
        width = WIDE_VECTORS if max(self.sides[0].rows, len(notes)) <= WIDE_UP_TO else NARROW_VECTORS
        if names_only and width == NARROW_VECTORS:
            return []  # the title is the whole row, so `search` has been through the same vectors
        found = []
        for terms in (self._title_trigrams, self._row_words, self._whole_trigrams):
            # Hashing blurs the cosines, so more are fetched than are kept.
            near = self._nearest(terms, notes, 4 * count, width)
            parts = map(near.take, in_parts(near.size, PAIRS_AT_ONCE))
            order = np.lexsort((near.record, -np.concatenate(list(in_threads(terms.cosine, parts))), near.note))
            found.append(near.take(order[first_of_runs(near.note[order], count)]))
        return found

    def _nearest(self, terms: TermVectors, notes: np.ndarray, count: int, width: int) -> Pairs:
        records = terms.vectors(0, np.arange(self.sides[0].rows), width)
        found, query = nearest_by_angle(records, terms.vectors(1, notes, width), count)
        return Pairs(found, notes[query])

    @cached_property
    def _row_words(self) -> TermVectors:
        return _word_vectors([_words(side) for side in self._with_prose], self.sides)

    @cached_property
    def _title_words(self) -> TermVectors:
        split = (tidy(side.title).str.split(" ").to_frame("word").with_row_index("row") for side in self.sides)
        return _word_vectors([each.explode("word").filter(pl.col("word") != "") for each in split], self.sides)

    @cached_property
    def _title_keys(self) -> list[pl.DataFrame]:
        return [_title_keys(side) for side in self.sides]

    @cached_property
    def _run_together(self) -> list[pl.Series]:
        """Shops put spaces and hyphens into a model number as they please."""
        texts = (tidy(side.title) + _row_texts(side) for side in self.sides)
        return [each.str.replace_all(" ", "").str.head(LONGEST_ROW) for each in texts]

    @cached_property
    def _title_numbers(self) -> list[pl.Series]:
        numbers = (side.title.str.replace_all(r"\.0\b", "").str.extract_all(r"[0-9]+") for side in self.sides)
        return [each.list.unique() for each in numbers]

    @cached_property
    def _title_trigrams(self) -> "Trigrams":
        return Trigrams(*(tidy(side.title.str.replace_all(WITHIN_CODE, "${1}${2}")) for side in self.sides))

    @cached_property
    def _whole_texts(self) -> list[pl.Series]:
        return [_row_texts(side, LONGEST_PROSE) for side in self._with_prose]

    @cached_property
    def _whole_trigrams(self) -> "Trigrams":
        return Trigrams(*self._whole_texts)

    @cached_property
    def _row_trigrams(self) -> "Trigrams":
        return Trigrams(*(_row_texts(side) for side in self.sides))


def _title_keys(side: Side) -> pl.DataFrame:
    """For each row, the `rarest` word of its title, and the rarest with a digit, taken for its `model`."""
    word = pl.col("word")
    words = side.title.str.extract_all(r"[^\s,;()]+").to_frame("word").with_row_index("row").explode("word")
    words = words.with_columns(word=tidy(words["word"].fill_null("")).str.replace_all(" ", "").str.head(LONGEST_KEY))
    ranked = words.unique().sort("row", pl.len().over(word).clip(2), -word.str.len_bytes().cast(pl.Int32), word)
    is_long = word.str.len_bytes() >= 3
    keys = ranked.group_by("row", maintain_order=True).agg(
        rarest=word.filter(is_long).first(), model=word.filter(is_long, word.str.contains("[0-9]")).first()
    )
    every = pl.select(row=pl.int_range(side.rows, dtype=pl.UInt32))
    return every.join(keys, on="row", how="left", maintain_order="left").fill_null("")


def _words(side: Side) -> pl.DataFrame:
    codes = side["codes"].select("row", word=pl.col("code").str.to_lowercase().str.replace_all("[^a-z0-9]", ""))
    return pl.concat([codes, side["words"].select("row", "word")])


def _word_vectors(words: list[pl.DataFrame], sides: tuple[Side, Side]) -> TermVectors:
    stem = pl.when(pl.col("word").str.contains("[0-9]")).then("word").otherwise(pl.col("word").str.head(STEM))
    terms, number = numbered(pl.concat(words).select(stem).to_series())
    numbers = np.split(number.astype(np.int64), [words[0].height])
    count = max(len(terms), 1)
    keys = [
        np.sort(each["row"].to_numpy().astype(np.int64) * count + own) for each, own in zip(words, numbers, strict=True)
    ]
    return TermVectors(keys, [side.rows for side in sides], count)


def _row_texts(side: Side, longest: int = LONGEST_ROW) -> pl.Series:
    joined = _words(side).group_by("row").agg(pl.col("word").str.join(" "))
    return pl.repeat("", side.rows, eager=True).scatter(joined["row"], joined["word"].str.head(longest))
