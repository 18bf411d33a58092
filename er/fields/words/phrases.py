"""Several words of one table that the other writes as one: run together, or as an acronym."""

from functools import partial

import numpy as np
import polars as pl

from er.fields.words.links import JOINED, LOOSE
from er.fields.words.listed import WordList
from er.parallel import in_threads

MOST_WORDS = 5
# An acronym may pass over words as short as "of", "and" and "für".
LONGEST_MINOR_WORD = 3
# Letters that are the initials of more phrases than this stand for none of them.
MOST_MEANINGS = 2
THREE_INITIALS, MORE_INITIALS = LOOSE, 0.7

WORD, SPELLED, RUN = pl.col("word"), pl.col("spelled"), pl.col("run")
ENDS = "first", "last", "opening", "closing"  # of a phrase: its outer items, and their words


def phrases_as_words(own: WordList, other: pl.DataFrame, thorough: bool) -> pl.DataFrame:
    """The items from `first` to `last` that stand for the word `whole` of the `other` vocabulary, with a `credit`.

    Unless `thorough`, only two words run together are looked for.
    """
    # Few words open a longer one of the other table, and only those need be joined with the next.
    spellings = own.vocabulary["word"]
    after = other["word"].gather(other["word"].search_sorted(spellings, "right"), null_on_oob=True)
    vocabulary = own.vocabulary.with_columns(opens=after.str.starts_with(spellings))
    found = pl.concat(in_threads(partial(_phrases, own, vocabulary, other, thorough), own.parts()))
    is_joined = pl.col("credit") == JOINED
    if thorough:
        found = found.filter(
            is_joined | (pl.struct("opening", "closing").n_unique().over("whole", is_joined) <= MOST_MEANINGS)
        )
    return found[["first", "last", "whole", "credit"]]


def _phrases(own: WordList, vocabulary: pl.DataFrame, other: pl.DataFrame, thorough: bool, part: slice) -> pl.DataFrame:
    runs = pl.Series("run", np.cumsum(~own.follows[part], dtype=np.uint32))
    words = vocabulary[own.word[part]].hstack([runs]).with_row_index("item", part.start).lazy()
    wholes = other.lazy().select(spelled="word", whole="id")
    joined = [_joined(words, 2)]
    if thorough:
        # "&" is no word, but a bank may spell it out: PGANDE.
        joined += [_joined(words, 2, "and"), *(_joined(words, size) for size in range(3, MOST_WORDS + 1))]
    found = [
        pl.concat(joined)
        .filter(SPELLED.str.len_bytes() >= 4)
        .join(wholes, on="spelled")
        .with_columns(credit=pl.lit(JOINED, pl.Float64))
    ]
    if thorough:
        # A word that both tables use, such as "ltd", means itself.
        found.append(_acronyms(words, wholes.join(vocabulary.lazy(), left_on="spelled", right_on="word", how="anti")))
    return pl.concat(found).select(*ENDS, "whole", "credit").collect()


def _joined(words: pl.LazyFrame, size: int, between: str = "") -> pl.LazyFrame:
    return _spelled(words, size, WORD, pl.col("opens").shift(size - 1), between)


def _acronyms(words: pl.LazyFrame, wholes: pl.LazyFrame) -> pl.LazyFrame:
    """Two initials are not enough: they fit a wrong row about as often as any two words do."""
    words = words.filter(WORD.str.contains("^[a-z]"))
    major, initial = words.filter(WORD.str.len_bytes() > LONGEST_MINOR_WORD), WORD.str.head(1)
    spelled = [_spelled(major, size, initial) for size in range(3, MOST_WORDS + 1)]
    spelled += [_spelled(words, size, initial) for size in range(4, MOST_WORDS + 1)]
    size = SPELLED.str.len_bytes()
    found = pl.concat(spelled).filter(pl.col("last") - pl.col("first") < 2 * size - 2).join(wholes, on="spelled")
    return found.with_columns(credit=pl.when(size == 3).then(THREE_INITIALS).otherwise(MORE_INITIALS))


def _spelled(
    words: pl.LazyFrame, size: int, part: pl.Expr, chosen: pl.Expr | bool = True, between: str = ""
) -> pl.LazyFrame:
    """Every `size` words in a row whose last is `chosen`, written as the `part` of each."""
    parts = {f"part_{back}": part.shift(back) for back in reversed(range(size))}
    phrases = words.select(
        first=pl.col("item").shift(size - 1),
        last="item",
        opening=pl.col("id").shift(size - 1),
        closing="id",
        chosen=(RUN.shift(size - 1) == RUN) & chosen,
        **parts,
    )
    return phrases.filter("chosen").select(*ENDS, spelled=pl.concat_str(list(parts), separator=between))
