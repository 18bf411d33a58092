"""Which words of the notes may stand for which words of the records.

`link_words` links two vocabularies, and `word_credit` two words. Both go by the same rules.
"""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA, Hamming, LCSseq, Levenshtein

from er.fields.spelling import Letters, edits, keyed, sharing_keys, swapped
from er.fields.text import fold_one
from er.fields.words.variants import Respelling, variant_credit, variants

# How much of a word each kind of link earns.
SAME, JOINED, TYPO, NICKNAME, CUT, LOOSE = 1.0, 0.95, 0.85, 0.85, 0.75, 0.6
# Short words are often this alike by chance: night and light. Large tables show how often, so there the link is loose.
# In small ones it counts only beside a better link.
DOUBTFUL = 0.5
# A note's word that is itself in the records is more likely that word than a slip for another.
KNOWN_WORD_DISCOUNT = 0.7
# Among more words than this, most words have a compound, a stem or an acronym by chance.
SMALL_VOCABULARY = 3_000

SHORTEST_GUESS = 3  # letters of a word that may be a slip or be cut short

IDEOGRAPHS = "\u3400-\u9fff"  # Chinese characters
PERSONAL_NAME, LONGEST_NAME = 3, 300  # characters

WORD = pl.col("word")
SKELETON = Respelling((r"\B[aeiouyhwj]", ""), shortest=3)
_LETTERS, _LATER_VOWEL = re.compile("^[a-z]{2,}$"), re.compile(".[aeiou]")
_NO_IDEOGRAPHS = re.compile(f"[^{IDEOGRAPHS}]+")


class Word(NamedTuple):
    """A word in lower-case ASCII, with the flags that `link_words` takes."""

    text: str
    syllable: bool = False
    unvowelled: bool = False
    ideograph: str = ""  # the Chinese character that the word stands for, if it is known


def word_credit(mine: Word, theirs: Word, is_known: bool = False) -> float:
    """The credit of one link, or 0. `is_known` says that `theirs` is itself a word of the records.

    `link_words` leaves out links that are common in its vocabularies. Two words alone cannot tell that.
    """
    word, other = mine.text, theirs.text
    if word == other:
        # Many characters sound alike, though a few of them are one character's old and new shape.
        return DOUBTFUL if mine.ideograph and theirs.ideograph not in ("", mine.ideograph) else SAME
    if other in nicknames().get(word, ()):
        return NICKNAME
    if (mine.syllable and theirs.syllable) or not (_LETTERS.match(word) and _LETTERS.match(other)):
        return 0.0
    credit = variant_credit(word, other, mine.unvowelled, theirs.unvowelled)
    short, full = (word, other) if len(word) < len(other) else (other, word)
    if len(short) >= SHORTEST_GUESS:
        if LCSseq.similarity(word, other) >= len(full) - 1:
            slips = OSA.distance(word, other)
            is_alike = slips == 1 and len(word) == len(other)
            is_replaced = is_alike and Hamming.distance(word, other) == 1
            credit = max(credit, _one_typo_credit(slips, len(full), is_alike, is_replaced, word[0] == other[0]))
        if word[0] == other[0] and not is_known and SKELETON.of_word(word) == (SKELETON.of_word(other) or None):
            is_bare = not (_LATER_VOWEL.search(word) and _LATER_VOWEL.search(other))
            credit = max(credit, float(_skeleton_credit(len(short), is_bare)))
        if full.startswith(short):
            credit = max(credit, float(_cut_credit(len(short))))
    credit *= KNOWN_WORD_DISCOUNT if is_known else 1
    return credit if credit >= DOUBTFUL else 0.0


def has_other_characters(name: str, other: str) -> bool:
    """Whether two Chinese names differ, however alike they are in Latin letters: 刘洋 and 刘阳 are both Liu Yang.

    No command accepts such a pair. Words that only one firm's name has, or a note around it, are no such difference.
    """
    mine, theirs = (_NO_IDEOGRAPHS.sub("", text[:LONGEST_NAME]) for text in (name, other))
    if not (mine and theirs):
        return False
    if max(len(mine), len(theirs)) <= PERSONAL_NAME:
        return mine != theirs
    if len(mine) == len(theirs) and 0 < 2 * Hamming.distance(mine, theirs) <= len(mine):
        return True
    # With sounds in place of the characters, those that sound alike stand opposite each other.
    blocks = Levenshtein.opcodes(*(list(map(fold_one, text)) for text in (mine, theirs))).as_matching_blocks()
    return any(size > 1 and mine[at : at + size] != theirs[place : place + size] for at, place, size in blocks)


def have_other_characters(names: pl.Series, others: pl.Series) -> np.ndarray:
    """`has_other_characters` for many pairs."""
    found = (names.str.contains(f"[{IDEOGRAPHS}]") & others.str.contains(f"[{IDEOGRAPHS}]")).fill_null(False)
    differ = np.zeros(len(names), bool)
    differ[found.to_numpy()] = list(map(has_other_characters, names.filter(found), others.filter(found)))
    return differ


def first_letters(words: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each word's first letter as one bit (none for a number), and whether that is the whole word."""
    letter = words.str.head(1).to_numpy().astype("S1").view(np.uint8).astype(np.uint32)
    is_letter = letter >= ord("a")
    bit = np.where(is_letter, np.uint32(1) << (letter - ord("a")) % 32, np.uint32(0))
    return bit, is_letter & (words.str.len_chars() == 1).to_numpy()


def are_small(*sizes: int) -> bool:
    """Whether vocabularies of these sizes are small enough for the looser kinds of link."""
    return max(sizes) <= SMALL_VOCABULARY


def link_words(mine: pl.DataFrame, theirs: pl.DataFrame, *, thorough: bool = True) -> pl.DataFrame:
    """`mine`, `theirs` and `credit`, for two vocabularies of `id`, which counts from 0, and `word`.

    A vocabulary may flag each word that is a `syllable` of Chinese, Japanese or Korean, or from an `unvowelled` script.
    The looser kinds of link are tried if `thorough`, and only in small vocabularies.
    """
    same = mine.join(theirs, on="word").select(mine="id", theirs="id_right")
    mine, theirs = (
        words if "syllable" in words else words.with_columns(syllable=False, unvowelled=False)
        for words in (mine, theirs)
    )
    guesses = _guesses(mine, theirs, same, thorough and are_small(mine.height, theirs.height))
    # Syllables are so few that each is a letter away from several others.
    guesses = guesses.filter(~(mine["syllable"][guesses["mine"]] & theirs["syllable"][guesses["theirs"]]))
    is_known = np.isin(guesses["theirs"].to_numpy(), same["theirs"].to_numpy(), kind="table")
    guesses = _credited(guesses, guesses["credit"].to_numpy() * np.where(is_known, KNOWN_WORD_DISCOUNT, 1))
    links = pl.concat([_credited(same, SAME), _credited(_nicknames(mine, theirs), NICKNAME), guesses])
    best_first = links.filter(pl.col("credit") >= DOUBTFUL).sort("credit", descending=True)
    return best_first.unique(["mine", "theirs"], keep="first")


def _guesses(mine: pl.DataFrame, theirs: pl.DataFrame, same: pl.DataFrame, thorough: bool) -> pl.DataFrame:
    spellings = mine["word"], theirs["word"]
    mine, theirs = (words.filter(WORD.str.contains(_LETTERS.pattern)) for words in (mine, theirs))
    my_letters, their_letters = Letters(mine), Letters(theirs)
    unknown = theirs.join(same, left_on="id", right_on="theirs", how="anti")
    guesses = pl.concat(
        [
            _typos(
                sharing_keys(my_letters.deletions(SHORTEST_GUESS), their_letters.deletions(SHORTEST_GUESS)), *spellings
            ),
            _cut_short(my_letters, their_letters, spellings[1]),
            swapped(cut := _cut_short(their_letters, my_letters, spellings[0])).with_columns(cut["credit"]),
            _same_consonants(mine, unknown, spellings),
            *(variants(mine, theirs) if thorough else []),
        ]
    )
    return guesses if thorough else guesses.with_columns(pl.col("credit").replace(DOUBTFUL, LOOSE))


def _credited(links: pl.DataFrame, credit: float | np.ndarray) -> pl.DataFrame:
    return links[["mine", "theirs"]].hstack([pl.Series("credit", np.full(links.height, credit))])


def _typos(near: pl.DataFrame, mine: pl.Series, theirs: pl.Series) -> pl.DataFrame:
    full, written = mine[near["mine"]], theirs[near["theirs"]]
    sizes = [words.str.len_bytes().to_numpy() for words in (full, written)]
    slips, size = edits(full, written), np.maximum(*sizes)
    is_alike, is_replaced = (slips == 1) & (sizes[0] == sizes[1]), np.zeros(len(slips), bool)
    alike = np.flatnonzero(is_alike)
    is_replaced[alike] = process.cpdist(full[alike].to_list(), written[alike].to_list(), scorer=Hamming.distance) == 1
    opens_alike = (full.str.head(1) == written.str.head(1)).to_numpy()
    return _credited(near, _typo_credit(slips, size, is_alike, is_replaced, opens_alike))


def _typo_credit(
    slips: np.ndarray, size: np.ndarray, is_alike: np.ndarray, is_replaced: np.ndarray, opens_alike: np.ndarray
) -> np.ndarray:
    """Words that are `alike` have one slip and one length: two letters are swapped, or one is replaced."""
    # To swap, add or drop a letter is a slip. To replace one, in a short word or at the start, makes another word.
    is_typo = (slips == 1) & np.where(is_replaced, (size >= 6) & opens_alike, size >= 5)
    is_near = (slips == 1) | ((slips == 2) & (size >= 7))
    is_loose = (is_alike & ~is_replaced & (size >= 4)) | (is_near & (size >= 7))
    return np.select([is_typo, is_loose, is_near], [TYPO, LOOSE, DOUBTFUL], 0)


@cache
def _one_typo_credit(*facts: int) -> float:
    return float(_typo_credit(*map(np.array, facts)))


def _cut_short(whole: Letters, parts: Letters, spellings: pl.Series) -> pl.DataFrame:
    """Abbreviations, and words that a field of fixed width has cut. `spellings` are those of the `parts`."""
    links = sharing_keys(whole.beginnings(SHORTEST_GUESS), parts.whole(), most=30)
    return _credited(links, _cut_credit(spellings.str.len_bytes().to_numpy()[links["theirs"].to_numpy()]))


def _cut_credit(kept: np.ndarray | int) -> np.ndarray:
    return np.where(kept > SHORTEST_GUESS, CUT, LOOSE)


def _same_consonants(mine: pl.DataFrame, theirs: pl.DataFrame, spellings: tuple[pl.Series, pl.Series]) -> pl.DataFrame:
    """Bank abbreviations and transliterations, which lose or change vowels."""
    links = sharing_keys(keyed(mine, SKELETON.column), keyed(theirs, SKELETON.column), most=3)
    both = [words[links[side]] for words, side in zip(spellings, ("mine", "theirs"), strict=True)]
    shorter = np.minimum(*(words.str.len_bytes().to_numpy() for words in both))
    is_bare = ~both[0].str.contains(_LATER_VOWEL.pattern) | ~both[1].str.contains(_LATER_VOWEL.pattern)
    return _credited(links, _skeleton_credit(shorter, is_bare.to_numpy()))


def _skeleton_credit(shorter: np.ndarray | int, is_bare: np.ndarray | bool) -> np.ndarray:
    return np.where((shorter >= 6) | is_bare, LOOSE, DOUBTFUL)


def _nicknames(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    named = mine.join(_nickname_pairs(), on="word").join(theirs, left_on="other", right_on="word")
    return named.select(mine="id", theirs="id_right")


@cache
def nicknames() -> dict[str, set[str]]:
    """For a given name, its nicknames and the names that it is a nickname of."""
    from nicknames import NickNamer

    others: dict[str, set[str]] = {}
    for name, shorts in NickNamer().nickname_lookup.items():
        for short in shorts:
            others.setdefault(name, set()).add(short)
            others.setdefault(short, set()).add(name)
    return others


@cache
def _nickname_pairs() -> pl.DataFrame:
    pairs = [(name, other) for name, others in nicknames().items() for other in others]
    return pl.DataFrame(pairs, ["word", "other"], orient="row")
