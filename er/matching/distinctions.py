"""Words that tell look-alikes apart: black or white, book 17 or 19, left or right.

One shop pads its titles with words that the other leaves out, and those mean nothing. The pairs that are likeliest
show which words a partner usually has too. A pair in which each title has such a word that the other row lacks is
more likely two siblings than one thing.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import expand, in_parts, numbered, starts_of
from er.fields.comparison import Pairs, pairs_of
from er.fields.text import tidy
from er.parallel import side_by_side

DISTINCTIONS = tuple(f"lacks_{what}_{end}" for what in ("word", "number", "all") for end in ("least", "most"))
STEM = 5  # letters
MOST_TERMS = 30  # of one row
PAIRS_AT_ONCE = 50_000
# How many pairs count as much as the guess for one term, and for a class of terms.
TERM_PRIOR_STRENGTH, CLASS_PRIOR_STRENGTH = 2, 6
# By whether a term is in the title, whether the other table has it at all, and whether it is a number.
USUAL_RATES = np.array([0.05, 0.05, 0.5, 0.5, 0.05, 0.05, 0.7, 0.8])


class Texts(NamedTuple):
    """One table's rows."""

    title: pl.Series
    brief: pl.Series  # all but long descriptions
    whole: pl.Series


def distinctions(table: pl.DataFrame, records: Texts, notes: Texts) -> dict[str, np.ndarray]:
    """For candidates that have their string similarities."""
    pairs = pairs_of(table)
    likeness = pl.col("title_trigrams") + pl.col("row_words")
    is_best = (likeness == likeness.max().over(side) for side in pairs._fields)
    likeliest = table.select(pl.all_horizontal(*is_best, pl.col("marginal_log_odds") > -2)).to_series().to_numpy()
    both = side_by_side(
        lambda: _lacking(records, notes, pairs, likeliest),
        lambda: _lacking(notes, records, Pairs(*pairs[::-1]), likeliest),
    )
    extremes = np.stack([np.minimum(*both), np.maximum(*both)], axis=1).reshape(len(DISTINCTIONS), -1)
    return dict(zip(DISTINCTIONS, extremes, strict=True))


def _lacking(mine: Texts, theirs: Texts, pairs: Pairs, likeliest: np.ndarray) -> np.ndarray:
    """How unusual it is that the other row lacks terms of this one: the worst word, the worst number, and all."""
    titles, others = mine.title, theirs.title + " " + theirs.whole
    terms = _terms(titles + " " + mine.brief).list.head(MOST_TERMS).to_frame("term").with_row_index("row")
    terms = terms.explode("term").drop_nulls()
    distinct, term = numbered(terms["term"])
    vocabulary = pl.Series(distinct, dtype=pl.String)
    starts, is_number = starts_of(terms, len(titles)), vocabulary.str.contains("[0-9]").to_numpy()
    # A word may stand inside another, as in "earbud" and "bud". A number has to stand alone.
    needles = vocabulary.zip_with(pl.Series(~is_number) & (vocabulary.str.len_bytes() > 2), " " + vocabulary + " ")
    haystacks = " " + tidy(others).str.extract_all("[a-z]+|[0-9]+").list.join(" ") + " "
    is_known = vocabulary.is_in(_terms(others).explode().implode()).to_numpy()
    row = terms["row"].to_numpy()
    in_title = np.arange(len(row)) - starts[row] < _terms(titles).list.len().to_numpy()[row]
    kind, kinds = 4 * in_title + (2 * is_known + is_number)[term], len(USUAL_RATES)

    def found(some: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        pair, item = expand(starts, some.record)
        is_found = pl.lit(haystacks[some.note[pair]]).str.contains(pl.lit(needles[term[item]]), literal=True)
        return pair, item, pl.select(is_found).to_series().to_numpy()

    _, item, is_found = found(pairs.take(likeliest))
    seen, hits = (np.bincount(item, counted, len(term)) for counted in (None, is_found))
    by_class = (np.bincount(kind, hits, kinds) + CLASS_PRIOR_STRENGTH * USUAL_RATES) / (
        np.bincount(kind, seen, kinds) + CLASS_PRIOR_STRENGTH
    )
    # No row may vouch for its own terms.
    seen, hits = (np.bincount(term, each)[term] - each for each in (seen, hits))
    rarity = -np.log1p(-(hits + TERM_PRIOR_STRENGTH * by_class[kind]) / (seen + TERM_PRIOR_STRENGTH))

    lacking = np.zeros((3, pairs.size), np.float32)
    for part in in_parts(pairs.size, PAIRS_AT_ONCE):
        pair, item, is_found = found(pairs.take(part))
        pair, item = pair[~is_found] + part.start, item[~is_found]
        np.maximum.at(lacking, (is_number[term[item]].astype(np.intp), pair), rarity[item].astype(np.float32))
        lacking[2] += np.bincount(pair, rarity[item], pairs.size)
    return lacking


def _terms(texts: pl.Series) -> pl.Series:
    """The stems and the numbers of each text. "CL286XL" has three."""
    terms = tidy(texts).str.replace_all(f"([a-z]{{{STEM}}})[a-z]+", "$1").str.extract_all("[a-z]+|[0-9]+")
    return terms.list.unique(maintain_order=True)
