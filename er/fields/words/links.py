"""Which words of the notes may stand for which words of the records."""

from functools import cache

import polars as pl

from er.fields.spelling import deletions, edits, keyed, sharing_keys

# How much of a word each kind of link earns.
SAME, JOINED, TYPO, NICKNAME, CUT, LOOSE = 1.0, 0.95, 0.85, 0.85, 0.75, 0.6
# A note's word that is itself in the records is more likely that word than a slip for another.
KNOWN_WORD_DISCOUNT = 0.7
LONGEST = 14

WORD, SIZE = pl.col("word"), pl.col("word").str.len_chars()


def link_words(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """`mine`, `theirs` and `credit`, for two vocabularies of `id` and `word`."""
    same = mine.join(theirs, on="word").select(mine="id", theirs="id_right")
    mine, theirs = (words.filter(WORD.str.contains("^[a-z]{2,}$")) for words in (mine, theirs))
    guesses = pl.concat(
        [
            _typos(mine, theirs),
            _credited(_cut_short(mine, theirs), CUT),
            _credited(_cut_short(theirs, mine).select(mine="theirs", theirs="mine"), CUT),
            _credited(_same_consonants(mine, theirs.join(same, left_on="id", right_on="theirs", how="anti")), LOOSE),
        ]
    )
    known = pl.col("theirs").is_in(same["theirs"].implode())
    guesses = guesses.with_columns(credit=pl.col("credit") * pl.when(known).then(KNOWN_WORD_DISCOUNT).otherwise(1))
    links = pl.concat([_credited(same, SAME), _credited(_nicknames(mine, theirs), NICKNAME), guesses])
    return links.group_by("mine", "theirs").agg(pl.col("credit").max()).filter(pl.col("credit") >= 0.5)


def _credited(links: pl.DataFrame, credit: float) -> pl.DataFrame:
    return links.select("mine", "theirs", credit=pl.lit(credit, pl.Float64))


def _typos(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    keys = deletions(WORD.str.head(LONGEST), LONGEST)
    near = sharing_keys(keyed(mine.filter(SIZE >= 3), *keys), keyed(theirs.filter(SIZE >= 3), *keys))
    near = near.join(mine.select(mine="id", full="word"), on="mine").join(
        theirs.select("word", theirs="id"), on="theirs"
    )
    near = near.with_columns(
        slips=edits(near["full"], near["word"]), size=pl.max_horizontal(SIZE, pl.col("full").str.len_chars())
    )
    slips, size = pl.col("slips"), pl.col("size")
    credit = (
        pl.when((slips == 1) & (size >= 5)).then(TYPO).when((slips == 1) | ((slips == 2) & (size >= 7))).then(LOOSE)
    )
    return near.select("mine", "theirs", credit=credit).drop_nulls()


def _cut_short(whole: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    """Abbreviations, and words that a field of fixed width has cut."""
    beginnings = [pl.when(length < SIZE).then(WORD.str.head(length)) for length in range(3, LONGEST)]
    return sharing_keys(keyed(whole, *beginnings), keyed(parts, WORD), most=30)


def _same_consonants(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """Bank abbreviations and transliterations, which lose or change vowels."""
    bones = WORD.str.head(1) + WORD.str.slice(1).str.replace_all("[aeiouyhwj]", "")
    key = pl.when(bones.str.len_chars() >= 3).then(bones)
    return sharing_keys(keyed(mine, key), keyed(theirs, key), most=3)


def _nicknames(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    named = mine.join(_nickname_pairs(), on="word").join(theirs, left_on="other", right_on="word")
    return named.select(mine="id", theirs="id_right")


@cache
def _nickname_pairs() -> pl.DataFrame:
    from nicknames import NickNamer

    pairs = [(name, short) for name, shorts in NickNamer().nickname_lookup.items() for short in shorts]
    return pl.DataFrame(pairs + [pair[::-1] for pair in pairs], ["word", "other"], orient="row")
