"""The words of an index's entries: how rare each is, and which entries hold a query's words in any of their forms.

None of this is stored. It is worked out from the entries when a query first needs it, so that an index of any age has
today's knowledge of names.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from er.arrays import distinct, expand, starts_of
from er.fields.spelling import Letters
from er.fields.text import Normaliser, rewritten
from er.fields.words.field import INITIAL_CREDIT
from er.fields.words.index import MOST_CELL_WORDS, UNVOWELLED, word_rarity
from er.fields.words.links import SAME, SHORTEST_GUESS, SKELETON, Word, nicknames, word_credit
from er.fields.words.pair import name_words
from er.fields.words.variants import CONSONANTS, SOUNDS, WITHOUT_ARTICLE, WITHOUT_PROCLITIC, Respelling

LONGEST_USUAL = 8  # letters; a longer word is no rarer
MOST_PER_FORM = 30  # words that are tried for one form of a query's word
# The entries of a query's rarest words are ranked until there are this many. Those of the very rarest always are.
ENOUGH_ENTRIES, MOST_ENTRIES = 1_000, 50_000
LACKING = 0.3  # how much a word that the query lacks counts against an entry
_WITHOUT_VOWELS = (CONSONANTS, WITHOUT_ARTICLE, WITHOUT_PROCLITIC)


class _ByKey:
    """Word numbers by 64-bit keys."""

    def __init__(self, words: np.ndarray, keys: np.ndarray) -> None:
        order = np.argsort(keys)
        self._words, self._keys = words[order], keys[order]

    @classmethod
    def of_forms(cls, vocabulary: pl.DataFrame, forms: Sequence[Respelling]) -> "_ByKey":
        keyed = pl.concat(vocabulary.select("id", key=form.column) for form in forms).drop_nulls().unique()
        return cls(keyed["id"].to_numpy(), np.fromiter(map(hash, keyed["key"].to_list()), np.int64, keyed.height))

    def find(self, keys: np.ndarray | list[int]) -> list[int]:
        runs = zip(self._keys.searchsorted(keys).tolist(), self._keys.searchsorted(keys, "right").tolist(), strict=True)
        return [
            word for low, high in runs if 0 < high - low <= MOST_PER_FORM for word in self._words[low:high].tolist()
        ]


class ColumnWords:
    """One indexed column. Its words are numbered in alphabetical order."""

    def __init__(self, texts: pl.Series, normaliser: Normaliser) -> None:
        items = _split(texts, normaliser)
        self._vocabulary = items.select(pl.col("word").unique().sort()).with_row_index("id")
        self._texts: list[str] = self._vocabulary["word"].to_list()
        items = items.join(self._vocabulary, on="word", maintain_order="left")
        entry, self._held = items["row"].to_numpy(), items["id"].to_numpy()
        self._entry_starts, self._entries = starts_of(items, len(texts)), max(len(texts), 1)
        by_word = distinct(self._held.astype(np.int64) * self._entries + entry)
        self._holders = (by_word % self._entries).astype(np.uint32)
        self._word_starts = by_word.searchsorted(np.arange(len(self._texts) + 1) * self._entries)
        sizes = self._vocabulary["word"].str.len_bytes().to_numpy()
        self._rarity = word_rarity(np.diff(self._word_starts), len(texts), sizes)
        self._unseen = word_rarity(np.zeros(1), len(texts), np.arange(LONGEST_USUAL + 1)).tolist()
        self._has_unvowelled = texts.str.contains(f"[{UNVOWELLED}]").any()
        self.rarity, self.links = lru_cache(2**15)(self._rarity_of), lru_cache(2**15)(self._links)

    def _number(self, text: str) -> int | None:
        at = bisect_left(self._texts, text)
        return at if at < len(self._texts) and self._texts[at] == text else None

    def is_known(self, text: str) -> bool:
        return self._number(text) is not None

    def is_misspelled(self, word: Word) -> bool:
        """Whether a query's word is neither one of these nor a given name that has other forms."""
        return not self.is_known(word.text) and word.text not in nicknames()

    def _rarity_of(self, text: str) -> float:
        at = self._number(text)
        return self._unseen[min(len(text), LONGEST_USUAL)] if at is None else float(self._rarity[at])

    def _links(self, word: Word) -> dict[int, float]:
        """The credit of each word here that the query's word may stand for."""
        text, is_known = word.text, self.is_known(word.text)
        heads = (text[:size] for size in range(SHORTEST_GUESS, len(text)))
        near = {at for each in (text, *nicknames().get(text, ()), *heads) if (at := self._number(each)) is not None}
        if text.isalpha() and len(text) >= 2:
            near.update(self._by_sound.find([hash(form.of_word(text)) for form in (*SOUNDS, SKELETON)]))
            if word.unvowelled or self._has_unvowelled:
                near.update(self._by_consonants.find([hash(form.of_word(text)) for form in _WITHOUT_VOWELS]))
            if len(longer := self._beginning_with(text)) <= MOST_PER_FORM:
                near.update(longer)
            if not is_known:
                letters = Letters(pl.DataFrame([pl.Series("id", [0]), pl.Series("word", [text])]))
                near.update(self._by_deletion.find(letters.deletions(SHORTEST_GUESS).key))
        # The vocabulary has lost its scripts. The score has them, and so puts a wrong guess right.
        is_native = self._has_unvowelled and not word.unvowelled
        credits = {at: word_credit(Word(self._texts[at], False, is_native), word, is_known) for at in near}
        return {at: credit for at, credit in credits.items() if credit}

    def _beginning_with(self, text: str) -> range:
        return range(bisect_left(self._texts, text), bisect_left(self._texts, text + "\x7f"))

    @cached_property
    def _spelled(self) -> pl.DataFrame:
        return self._vocabulary.filter(pl.col("word").str.contains("^[a-z]{2,}$"))

    @cached_property
    def _by_sound(self) -> _ByKey:
        return _ByKey.of_forms(self._spelled, (*SOUNDS, SKELETON))

    @cached_property
    def _by_consonants(self) -> _ByKey:
        return _ByKey.of_forms(self._spelled, _WITHOUT_VOWELS)

    @cached_property
    def _by_deletion(self) -> _ByKey:
        return _ByKey(*Letters(self._spelled).deletions(SHORTEST_GUESS))

    def holders(self, word: Word) -> list[np.ndarray]:
        """The entries that hold each form of the word, the surest form first."""
        links = self.links(word)
        numbers = sorted(links, key=lambda at: (-links[at], at))
        return [self._holders[self._word_starts[at] : self._word_starts[at + 1]] for at in numbers]

    def scores(self, words: Sequence[Word], entries: np.ndarray) -> np.ndarray:
        """For each entry, the rarity of the words that it shares with the query, less that of its other words."""
        owner, item = expand(self._entry_starts, entries)
        held = self._held[item]
        credits: dict[int, float] = {}
        for word in words:
            initial = self._number(word.text[0])
            for at, credit in (self.links(word) | ({} if initial is None else {initial: INITIAL_CREDIT})).items():
                credits[at] = max(credit, credits.get(at, 0))
        # A rare form of a common word says no more than the common word does.
        rarest = max(self.rarity(word.text) for word in words)
        linked = sorted(credits)
        numbers, gains = np.array([*linked, len(self._texts)]), np.array([*map(credits.__getitem__, linked), 0])
        place, rarity = numbers.searchsorted(held), self._rarity[held]
        worth = np.where(numbers[place] == held, gains[place] * np.minimum(rarity, rarest), -LACKING * rarity)
        for word in words:
            if len(word.text) == 1 and word.text.isalpha():
                spelled_out = self._beginning_with(word.text)
                worth[(worth < 0) & (held >= spelled_out.start) & (held < spelled_out.stop)] = SAME
        return np.bincount(owner, worth, len(entries))


QueryWords = Sequence[tuple[ColumnWords, Sequence[Word]]]


def nearest_by_words(query: QueryWords, count: int) -> list[int]:
    """Up to `count` entries that share most with the query's words in each column, best first."""
    by_word = [found for column, words in query for word in words if (found := column.holders(word))]
    chosen: list[np.ndarray] = []
    size = 0
    for total, _, holders in sorted((sum(map(len, each)), at, each) for at, each in enumerate(by_word)):
        size += total
        if chosen and size > ENOUGH_ENTRIES:
            break
        chosen += holders
    if not chosen:
        return []
    entries = distinct(np.concatenate(chosen)[:MOST_ENTRIES]).astype(np.intp)
    scores = np.sum([column.scores(words, entries) for column, words in query if words], axis=0)
    return entries[np.argsort(-scores, kind="stable")[:count]].tolist()


def _split(texts: pl.Series, normaliser: Normaliser) -> pl.DataFrame:
    """`row` and `word`: the `name_words` of every text. Only the pieces that are not ASCII go through Python."""
    pieces = texts.str.extract_all(r"\S+").list.head(MOST_CELL_WORDS).to_frame("word").with_row_index("row")
    pieces = pieces.explode("word").drop_nulls()
    marks = {chr(point): normaliser[point] for point in range(128) if normaliser[point] != chr(point)}
    words = pieces["word"].str.to_lowercase().str.replace_many(marks)
    foreign = (pieces["word"].str.len_bytes() > pieces["word"].str.len_chars()).arg_true()
    if len(foreign):
        folded = rewritten(
            pieces["word"].gather(foreign), lambda text: " ".join(word.text for word in name_words(normaliser(text)))
        )
        words = words.scatter(foreign, folded)
    return pieces.with_columns(words.str.split(" ")).explode("word").filter(pl.col("word") != "")
