"""Several words of one table that the other writes as one: run together, or as an acronym."""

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

SPELLED = pl.col("spelled")
FOUND = ["first", "last", "whole", "credit"]


def phrases_as_words(own: WordList, other: pl.DataFrame, thorough: bool) -> pl.DataFrame:
    """The items from `first` to `last` that stand for the word `whole` of the `other` vocabulary, with a `credit`.

    Unless `thorough`, only two words run together are looked for.
    """
    wholes = other.rename({"word": "spelled", "id": "whole"})
    joined = _joined(own, wholes, thorough)
    if not thorough:
        return joined
    # A word that both tables use, such as "ltd", means itself.
    return pl.concat(
        [joined, _acronyms(own, wholes.join(own.vocabulary, left_on="spelled", right_on="word", how="anti"))]
    )


def _joined(own: WordList, wholes: pl.DataFrame, thorough: bool) -> pl.DataFrame:
    spellings, others = own.vocabulary["word"], wholes["spelled"]
    # Few words open a longer one of the other table, and only those need be joined with the next.
    following = others.gather(others.search_sorted(spellings, "right"), null_on_oob=True)
    opens = following.str.starts_with(pl.lit(spellings)).fill_null(False).to_numpy()
    # "&" is no word, but a bank may spell it out: PGANDE.
    forms = [(2, "and"), *((size, "") for size in range(2, MOST_WORDS + 1))] if thorough else [(2, "")]

    def within(part: slice) -> pl.DataFrame:
        items, spelled = np.arange(part.start, part.stop), []
        for size, between in forms:
            phrases = _in_a_row(own, items, size)
            spelled.append(_spelled(own, phrases[:, opens[own.word[phrases[0]]]], spellings, between))
        return pl.concat(spelled).filter(SPELLED.str.len_bytes() >= 4).join(wholes.lazy(), on="spelled").collect()

    return pl.concat(in_threads(within, own.parts())).with_columns(credit=JOINED)[FOUND]


def _acronyms(own: WordList, wholes: pl.DataFrame) -> pl.DataFrame:
    """Two initials are not enough: they fit a wrong row about as often as any two words do."""
    spellings = own.vocabulary["word"]
    initials, is_word = spellings.str.head(1), spellings.str.contains("^[a-z]").to_numpy()
    is_major = is_word & (spellings.str.len_bytes().to_numpy() > LONGEST_MINOR_WORD)
    letters = SPELLED.str.len_bytes()

    def within(part: slice) -> pl.DataFrame:
        spelled = []
        for is_chosen, fewest in ((is_major, 3), (is_word, 4)):
            items = part.start + np.flatnonzero(is_chosen[own.word[part]])
            spelled += [_spelled(own, _in_a_row(own, items, size), initials) for size in range(fewest, MOST_WORDS + 1)]
        close = pl.concat(spelled).filter(pl.col("last") - pl.col("first") < 2 * letters - 2)
        return close.join(wholes.lazy(), on="spelled").collect()

    found = pl.concat(in_threads(within, own.parts()))
    ends = own.word[found["first"].to_numpy()].astype(np.int64) << 32 | own.word[found["last"].to_numpy()]
    found = found.with_columns(ends=ends, credit=pl.when(letters == 3).then(THREE_INITIALS).otherwise(MORE_INITIALS))
    return found.filter(pl.col("ends").n_unique().over("whole") <= MOST_MEANINGS)[FOUND]


def _in_a_row(own: WordList, items: np.ndarray, size: int) -> np.ndarray:
    """Every `size` of the rising `items` that nothing but other words parts, one phrase to a column."""
    if len(items) < size:
        return np.empty((size, 0), np.intp)
    run = np.cumsum(~own.follows[items[0] : items[-1] + 1])[items - items[0]]
    return items[np.flatnonzero(run[: 1 - size] == run[size - 1 :]) + np.arange(size)[:, None]]


def _spelled(own: WordList, phrases: np.ndarray, parts: pl.Series, between: str = "") -> pl.LazyFrame:
    """The phrases, each word written as its entry in `parts`."""
    first, last = phrases[[0, -1]].astype(np.uint32)
    written = {str(at): parts[own.word[items]] for at, items in enumerate(phrases)}
    table = pl.LazyFrame({"first": first, "last": last, **written})
    return table.select("first", "last", spelled=pl.concat_str(list(written), separator=between))
