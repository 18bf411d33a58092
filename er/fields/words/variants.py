"""Other forms of one word: in a compound, with another ending, in another romanisation, or without its vowels.

Each kind has a rule that gives two words their credit, or 0. A credit is the higher, the more often such a link stands
in a true pair of the corpus. Kinds that are hardly above chance are left out. `variant_credit` applies the rules to two
words, and `variants` to the pairs of two vocabularies that share a key.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache

import polars as pl
from rapidfuzz.distance import LCSseq, Prefix

from er.fields.spelling import MOST_PER_KEY, keyed, sharing_keys

WORD = pl.col("word")
SIZE = WORD.str.len_bytes()
SHORTEST_PART, LONGEST_PART = 4, 30
LINKS = pl.Schema({"mine": pl.UInt32(), "theirs": pl.UInt32(), "credit": pl.Float64()})

Rule = Callable[[str, str], float]


class Respelling:
    """A form that the variants of a word have in common. It takes one word, or a whole column in Polars.

    Each step is a pattern with its replacement, or a table of replacements. A form under `shortest` letters is "".
    """

    def __init__(self, *steps: tuple[str, str] | Mapping[str, str], shortest: int = 1) -> None:
        self._steps, self._shortest = steps, shortest
        self.of_word = lru_cache(maxsize=2**15)(self._of_word)

    @cached_property
    def column(self) -> pl.Expr:
        word = WORD
        for step in self._steps:
            if isinstance(step, tuple):
                word = word.str.replace_all(*step)
            else:
                word = word.str.replace_many(step, leftmost=True)
        return word if self._shortest == 1 else pl.when(word.str.len_bytes() >= self._shortest).then(word)

    def _of_word(self, word: str) -> str:
        for pattern, replacement in self._substitutions:
            word = pattern.sub(replacement, word)
        return word if len(word) >= self._shortest else ""

    @cached_property
    def _substitutions(self) -> list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]]:
        def looking_up(table: Mapping[str, str]) -> Callable[[re.Match[str]], str]:
            return lambda found: table[found[0]]

        return [
            (re.compile(step[0]), step[1])
            if isinstance(step, tuple)
            else (re.compile("|".join(step)), looking_up(step))
            for step in self._steps
        ]


# Spellings that romanisations use for one sound. The earlier of two that start alike wins.
_SOUNDS = {
    **dict.fromkeys(["tsch", "tch", "cz", "ch"], "C"),
    **dict.fromkeys(["sch", "sh", "sz"], "S"),
    **dict.fromkeys(["dzh", "dj", "zh"], "j"),
    **dict.fromkeys(["ee", "y"], "i"),
    **dict.fromkeys(["ou", "oy", "oo", "ue"], "u"),
    **dict.fromkeys(["ck", "c", "q"], "k"),
    **{"ph": "f", "kh": "h", "th": "t", "x": "ks", "w": "v", "z": "s", "oe": "o", "ae": "a"},
}
_CONSONANTS = {"ph": "f", "p": "f", "c": "k", "q": "k", "x": "ks", "z": "s", "j": "g"} | dict.fromkeys("aeiouyhvw", "")
_DOUBLED = {letter * 2: letter for letter in "abcdefghijklmnopqrstuvwxyz"}
_NO_VOWELS = (r"\B[aeiou]", "")

SOUND = Respelling(("^mp", "b"), ("^nt", "d"), _SOUNDS, _DOUBLED)
# "J" is the sound of "zh" in some languages, and of "y" in others.
SOUNDS = SOUND, Respelling(("j", "y"), _SOUNDS, _DOUBLED)
_WITHOUT_VOWELS, _SINGLE_CONSONANTS = Respelling(_NO_VOWELS), Respelling(_NO_VOWELS, _DOUBLED)
CONSONANTS = Respelling(_CONSONANTS, _DOUBLED, shortest=2)
WITHOUT_ARTICLE = Respelling(("^[ae]l", ""), _CONSONANTS, _DOUBLED, shortest=3)
# "The", "and", "to", "in" and "from" are written onto the next word in Arabic and Hebrew.
WITHOUT_PROCLITIC = Respelling(("^(?:[wbf]?l|ll|[wbm])", ""), _CONSONANTS, _DOUBLED, shortest=3)
_LATIN_KEYS, _NATIVE_KEYS = (CONSONANTS, WITHOUT_ARTICLE), (CONSONANTS, WITHOUT_PROCLITIC)
_ABBREVIATION = re.compile("^.[^aeiou]{2,}$")


def variant_credit(mine: str, theirs: str, my_unvowelled: bool, their_unvowelled: bool) -> float:
    """A word is `unvowelled` if it is from a script that leaves vowels unwritten."""
    credit = _same_sound(mine, theirs) if _share_a_form(mine, SOUNDS, theirs, SOUNDS) else 0.0
    is_mine_longer = len(mine) > len(theirs)
    full, short = (mine, theirs) if is_mine_longer else (theirs, mine)
    if short in full:
        credit = max(credit, _inside(full, short))
    if mine[0] == theirs[0]:
        credit = max(credit, _same_stem(mine, theirs))
        if not (their_unvowelled if is_mine_longer else my_unvowelled) and _ABBREVIATION.match(short):
            credit = max(credit, _abbreviated(full, short))
    if my_unvowelled != their_unvowelled:
        latin, native = (theirs, mine) if my_unvowelled else (mine, theirs)
        if _share_a_form(latin, _LATIN_KEYS, native, _NATIVE_KEYS):
            credit = max(credit, _unvowelled(latin, native))
    return credit


def _share_a_form(one: str, its_forms: Sequence[Respelling], other: str, other_forms: Sequence[Respelling]) -> bool:
    forms = [form.of_word(one) or None for form in its_forms]
    return any(form.of_word(other) in forms for form in other_forms)


def _graded(size: int, least: int, credits: tuple[float, ...]) -> float:
    """`credits` holds the credit of each size from `least`. The last is also that of all greater sizes."""
    return credits[min(size - least, len(credits) - 1)] if size >= least else 0.0


def _same_sound(word: str, _: str) -> float:
    """Müller and MUELLER, Ірина and IRYNA, Μπάκας and BAKAS."""
    return _graded(len(SOUND.of_word(word)), 3, (0.6, 0.75, 0.85))


def _same_stem(word: str, other: str) -> float:
    """Case endings and diminutives: Partanen and Partaselle, Danuta and Danusia, Zoltán and Zoli."""
    stem = Prefix.similarity(word, other)
    ending = min(len(word), len(other)) - stem
    is_pet_name = len(word) >= 6 and len(other) == 4 and other[-1] in "aiy"
    fits = is_pet_name if stem == 3 else ending <= min(stem - 2, 4)
    return _graded(stem, 3, (0.55, 0.6, 0.7, 0.75)) if ending and fits else 0.0


def _inside(whole: str, part: str) -> float:
    """Compounds and words run together: SUPERSPAR and Spar, THECOPPERKETTLE and Copper."""
    if part == whole or not SHORTEST_PART <= len(part) <= LONGEST_PART:
        return 0.0
    # To stand at either end is worth one more letter.
    return _graded(len(part) + (whole.endswith(part) or whole.startswith(part)), 5, (0.6, 0.7, 0.75))


def _abbreviated(full: str, short: str) -> float:
    """Some of a word's consonants, in order: MKTP for Marketplace, WHSL for wholesale."""
    if len(full) < 5 or LCSseq.similarity(full, short) < len(short):
        return 0.0
    # Three letters fit too many words, unless they are all its consonants.
    fits = short[1] in _WITHOUT_VOWELS.of_word(full)[1:4] and (
        len(short) > 3 or _SINGLE_CONSONANTS.of_word(full) == short
    )
    return _graded(len(short), 3, (0.6, 0.7)) if fits else 0.0


def is_contraction(one: str, other: str) -> bool:
    """A word's first and last letters, and some consonants between them: Ltd, Rd, Wm.

    Among all the words of a table this is too often chance to earn a credit. It is for a name's last unlinked word.
    """
    short, full = sorted((one, other), key=len)
    has_ends = len(short) > 1 and (short[0], short[-1]) == (full[0], full[-1])
    return (
        has_ends and full.isalpha() and set(short).isdisjoint("aeiouy") and LCSseq.similarity(short, full) == len(short)
    )


def _unvowelled(latin: str, _: str) -> float:
    """The same consonants in Latin letters and in a script that writes few vowels: TAREK and طارق."""
    return _graded(len(CONSONANTS.of_word(latin)), 2, (0.55, 0.7, 0.75)) if len(latin) >= 3 else 0.0


def variants(mine: pl.DataFrame, theirs: pl.DataFrame) -> list[pl.DataFrame]:
    """`mine`, `theirs` and `credit`, for two vocabularies of `id`, `word` and `unvowelled`."""
    sounds, heads = _columns(SOUNDS), [pl.when(size < SIZE).then(WORD.str.head(size)) for size in (3, 5)]
    links = [
        _sharing(mine, sounds, theirs, sounds, 4, _same_sound),
        _sharing(mine, heads, theirs, heads, 8, _same_stem),
    ]
    for one_way in (_compounds, _abbreviations, _transcriptions):
        links += [one_way(mine, theirs), one_way(theirs, mine).select(mine="theirs", theirs="mine", credit="credit")]
    return links


def _columns(forms: Sequence[Respelling]) -> list[pl.Expr]:
    return [form.column for form in forms]


def _sharing(
    mine: pl.DataFrame,
    my_keys: Sequence[pl.Expr],
    theirs: pl.DataFrame,
    their_keys: Sequence[pl.Expr],
    most: int,
    rule: Rule,
) -> pl.DataFrame:
    """The words that share a key and earn a credit."""
    return _credited(sharing_keys(keyed(mine, *my_keys), keyed(theirs, *their_keys), most), mine, theirs, rule)


def _credited(links: pl.DataFrame, mine: pl.DataFrame, theirs: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    """The vocabularies are in the order of their ids."""
    words = (
        each["word"].gather(each["id"].search_sorted(links[side])).to_list()
        for each, side in ((mine, "mine"), (theirs, "theirs"))
    )
    credit = pl.Series("credit", list(map(rule, *words)), pl.Float64)
    return pl.DataFrame([links["mine"], links["theirs"], credit]).filter(credit > 0)


def _compounds(wholes: pl.DataFrame, words: pl.DataFrame) -> pl.DataFrame:
    parts = words.filter(SIZE.is_between(SHORTEST_PART, LONGEST_PART)).select(part="word", theirs="id")
    if parts.is_empty():
        return LINKS.to_frame()
    found = WORD.str.extract_many(parts["part"].implode(), overlapping=True).list.unique()
    links = wholes.filter(SIZE > SHORTEST_PART).select("word", mine="id", part=found).explode("part")
    links = links.join(parts, on="part").filter(pl.col("part") != WORD, pl.len().over("part") <= MOST_PER_KEY)
    return _credited(links, wholes, words, _inside)


def _abbreviations(full: pl.DataFrame, short: pl.DataFrame) -> pl.DataFrame:
    short = short.filter(WORD.str.contains(_ABBREVIATION.pattern), ~pl.col("unvowelled"))
    if short.is_empty():
        return LINKS.to_frame()
    full, bones = full.filter(SIZE >= 5).with_columns(bones=_WITHOUT_VOWELS.column), pl.col("bones")
    openings = [bones.str.head(1) + bones.str.slice(second, 1) for second in (1, 2, 3)]
    return _sharing(full, openings, short, [WORD.str.head(2)], 40, _abbreviated)


def _transcriptions(latin: pl.DataFrame, native: pl.DataFrame) -> pl.DataFrame:
    latin, native = latin.filter(~pl.col("unvowelled"), SIZE >= 3), native.filter("unvowelled")
    if native.is_empty():
        return LINKS.to_frame()
    return _sharing(latin, _columns(_LATIN_KEYS), native, _columns(_NATIVE_KEYS), 3, _unvowelled)
