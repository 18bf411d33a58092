"""Find the phrases that a user has typed, as whole words, whatever their case, accents and punctuation."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from er.fields.text import CJK, word_key
from er.tables.columns import Kind, Schema

# Python takes the vowel signs of Indic scripts and Thai for no part of a word.
_MARKS = "\u0300-\u036f\u064b-\u0652\u0900-\u0963\u0966-\u0e7f"
_WORD = re.compile(rf"[{CJK}]|(?:(?![{CJK}])[^\W_]|[{_MARKS}])+")
_KINDS = (Kind.name, Kind.text, Kind.category, Kind.code)
Words = tuple[str, ...]


def phrase_words(phrase: str) -> Words:
    return tuple(map(word_key, _WORD.findall(unicodedata.normalize("NFC", phrase))))


class Phrases:
    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = {words: phrase for phrase in phrases if (words := phrase_words(phrase))}
        self._sizes = sorted({len(words) for words in self._phrases}, reverse=True)
        self._starts = {words[0] for words in self._phrases}

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Where each phrase starts and ends, and the phrase as typed. Of two that overlap, the first or longer."""
        found = list(_WORD.finditer(text))
        words, free = tuple(word_key(word[0]) for word in found), 0
        for at in (at for at, word in enumerate(words) if word in self._starts):
            fitting = (words[at : at + size] for size in self._sizes if words[at : at + size] in self._phrases)
            if at >= free and (phrase := next(fitting, None)):
                free = at + len(phrase)
                yield found[at].start(), found[free - 1].end(), self._phrases[phrase]


def with_aliases(frame: pl.DataFrame, schema: Schema, aliases: Mapping[str, str]) -> pl.DataFrame:
    """The cells with each alias replaced by its party. One that stands for nothing is left as it is."""
    parties = {phrase: party for phrase, party in aliases.items() if party.strip()}
    if not parties:
        return frame
    # A party's own name is looked for too, so that "Harbour" is not spelled out within "Harbour Works".
    meant = dict.fromkeys(parties.values()) | parties
    phrases = Phrases(meant)

    def spelled_out(text: str) -> str:
        for start, end, phrase in reversed(list(phrases.find(text))):
            text = text[:start] + (meant[phrase] or text[start:end]) + text[end:]
        return text

    def column(cells: pl.Series) -> pl.Series:
        distinct = cells.drop_nulls().unique()
        return cells.replace(distinct, pl.Series([spelled_out(text) for text in distinct], dtype=pl.String))

    return frame.with_columns(column(frame[each.name]) for each in schema.of(*_KINDS))


def first_phrases(frame: pl.DataFrame, schema: Schema, wanted: Iterable[str]) -> pl.Series:
    """For each row, the first of these phrases that one of its cells holds, or null."""
    phrases = Phrases(wanted)
    names = [each.name for each in schema.columns if each.kind in _KINDS or each.role == "constant"]
    rows = frame.select(names).iter_rows() if names else [()] * frame.height
    found = ((phrase for cell in row if cell for _, _, phrase in phrases.find(cell)) for row in rows)
    return pl.Series([next(each, None) for each in found], dtype=pl.String)
