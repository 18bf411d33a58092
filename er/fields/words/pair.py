"""How much of each word of two names the other name accounts for, where there are just two names and no tables.

A lookup has no time for the frames of `index` and `phrases`. The credits are theirs, and a test keeps the two alike.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from er.fields.text import CJK, fold_one
from er.fields.words.field import INITIAL_CREDIT
from er.fields.words.index import MOST_CELL_WORDS, UNVOWELLED
from er.fields.words.links import DOUBTFUL, IDEOGRAPHS, JOINED, LOOSE, SAME, Word, word_credit
from er.fields.words.phrases import LONGEST_MINOR_WORD, MORE_INITIALS, MOST_WORDS, THREE_INITIALS

# With more pairs of unlinked words than this, the texts are no names, and only words that open alike are tried.
MOST_FREE_PAIRS = 36
_SYLLABLE_OR_RUN = re.compile(f"(?P<syllable>(?P<ideograph>[{IDEOGRAPHS}])|[{CJK}])|[^{CJK}]+")
_UNVOWELLED, _NOT_ASCII_WORD = re.compile(f"[{UNVOWELLED}]"), re.compile("[^a-z0-9]+")


def name_words(text: str) -> list[Word]:
    """The words of a text that is already in lower case and without punctuation."""
    return [word for written in text.split()[:MOST_CELL_WORDS] for word in _folded(written)][:MOST_CELL_WORDS]


@lru_cache(maxsize=2**15)
def _folded(written: str) -> list[Word]:
    if written.isascii():
        return [Word(written)]
    words = (
        Word(
            _NOT_ASCII_WORD.sub("", fold_one(run[0])),
            bool(run["syllable"]),
            bool(_UNVOWELLED.search(run[0])),
            run["ideograph"] or "",
        )
        for run in _SYLLABLE_OR_RUN.finditer(unicodedata.normalize("NFKC", written))
    )
    return [word for word in words if word.text]


class Credits(NamedTuple):
    """For each word of the two names, how much of it the other name accounts for."""

    mine: list[float]
    theirs: list[float]


def align(mine: Sequence[Word], theirs: Sequence[Word], is_known: Callable[[str], bool], anchored: bool) -> Credits:
    """Each word is used once, for its best link. `is_known` says whether one of `theirs` is a word of the records.

    Initials and doubtful links count only beside a better link, or if the names are `anchored` by other columns.
    """
    my_texts, their_texts = [word.text for word in mine], [word.text for word in theirs]
    credits = my_credit, their_credit = Credits([0.0] * len(mine), [0.0] * len(theirs))
    for at, text in enumerate(my_texts):
        for place, other in enumerate(their_texts):
            if text == other and not their_credit[place] and word_credit(mine[at], theirs[place]) == SAME:
                my_credit[at] = their_credit[place] = SAME
                break
    if all(my_credit) or all(their_credit):
        return credits
    ways = (my_texts, my_credit, their_texts, their_credit), (their_texts, their_credit, my_texts, my_credit)
    for way in ways:
        _link_phrases(*way, _run_together)
    free = [(at, place) for at in _free(my_credit) for place in _free(their_credit)]
    if len(free) > MOST_FREE_PAIRS:
        free = [(at, place) for at, place in free if my_texts[at][:2] == their_texts[place][:2]]
    links = [(word_credit(mine[at], theirs[place], is_known(their_texts[place])), at, place) for at, place in free]
    _link_words([link for link in links if link[0] > DOUBTFUL], credits)
    for way in ways:
        _link_phrases(*way, _acronyms)
    if anchored or any(credit and len(text) > 1 for credit, text in zip(my_credit, my_texts, strict=True)):
        weak = [(INITIAL_CREDIT, at, place) for at, place in free if _is_initial(my_texts[at], their_texts[place])]
        _link_words(weak + [(LOOSE, at, place) for credit, at, place in links if credit == DOUBTFUL], credits)
    return credits


def _free(credits: list[float]) -> list[int]:
    return [at for at, credit in enumerate(credits) if not credit]


def _is_initial(one: str, other: str) -> bool:
    return one[0] == other[0] and one[0].isalpha() and 1 in (len(one), len(other))


def _link_words(links: list[tuple[float, int, int]], credits: Credits) -> None:
    for credit, at, place in sorted(links, key=lambda link: -link[0]):
        if not credits.mine[at] and not credits.theirs[place]:
            credits.mine[at] = credits.theirs[place] = credit


def _link_phrases(
    parts: list[str],
    part_credit: list[float],
    wholes: list[str],
    whole_credit: list[float],
    spellings: Callable[[list[str]], Iterator[tuple[str, float]]],
) -> None:
    """Credit the free words in a row that the other name writes as one word."""
    if part_credit.count(0) < 2:
        return
    openings = {part[0] for part, credit in zip(parts, part_credit, strict=True) if not credit}
    if not (places := [at for at, whole in enumerate(wholes) if whole[0] in openings and not whole_credit[at]]):
        return
    runs = [list(run) for is_linked, run in groupby(range(len(parts)), lambda at: part_credit[at] > 0) if not is_linked]
    for place in places:
        whole = wholes[place]
        phrases = (
            (first, end)
            for run in runs
            for first in run
            if parts[first][0] == whole[0]
            for end in range(min(run[-1] + 1, first + 2 * MOST_WORDS), first + 1, -1)
        )
        for first, end in phrases:
            credit = dict(spellings(parts[first:end])).get(whole)
            if credit and not any(part_credit[first:end]):
                whole_credit[place], part_credit[first:end] = credit, [credit] * (end - first)
                break


def _run_together(words: list[str]) -> Iterator[tuple[str, float]]:
    if len(words) <= MOST_WORDS and len(joined := "".join(words)) >= 4:
        yield joined, JOINED
    if len(words) == 2:
        yield "and".join(words), JOINED


def _acronyms(words: list[str]) -> Iterator[tuple[str, float]]:
    major = [word for word in words if len(word) > LONGEST_MINOR_WORD]
    for chosen, fewest in ((major, 3), (words, 4)):
        if fewest <= len(chosen) <= MOST_WORDS and chosen[-1] == words[-1] and len(words) < 2 * len(chosen) - 1:
            yield "".join(word[0] for word in chosen), THREE_INITIALS if len(chosen) == 3 else MORE_INITIALS
