"""Sums that a note leaves to be worked out: "4 keys at £6", "88 + 10%", "310 less 12.40".

Every plausible working is offered, with a weight. One counts only if a row of the other table has just that amount.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import earlier_repeats, first_of_runs
from er.fields.locales import phrases
from er.fields.tokens import END, LETTERS, Flags, Floats, Ints, Tokens

MOST_FIGURES = 4
# With more figures a note is a list, such as a receipt, and some of them add up by chance.
LIST_FIGURES = 7
LEAST_WEIGHT, COUNT_WEIGHT = 0.1, 0.2
LARGEST_COUNT = 400
LABELLED_WEIGHT = 0.04  # of "order 640", which is a sum after all if a percentage is taken of it
# The rates of VAT and sales tax that are in wide use.
TAX_RATES = (5, 6, 7, 7.5, 8, 8.1, 9, 10, 11, 12, 13, 14, 14.975, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 25.5, 27)
WORKING = pl.Schema({"start": pl.Int64, "end": pl.Int64, "value": pl.Float64, "base": pl.Float64, "weight": pl.Float64})


class Term(NamedTuple):
    """One value for each note, NaN where it has none. `base` is the written figure that matters most in it."""

    value: Floats
    base: Floats
    weight: Floats
    start: Floats
    end: Floats

    def joined(self, other: "Term", value: Floats, weight: Floats | float) -> "Term":
        base = np.where(other.value > self.value, other.base, self.base)
        span = np.minimum(self.start, other.start), np.maximum(self.end, other.end)
        return Term(value, base, self.weight * other.weight * weight, *span)


def find_workings(tokens: Tokens, amounts: pl.DataFrame, percents: pl.DataFrame) -> pl.DataFrame:
    """Readings with `value` and `base`. `amounts` are the figures that `find_amounts` gives."""
    has_percent = np.bincount(tokens.row[percents["start"].to_numpy()], minlength=tokens.row.max() + 1) > 0
    figures = pl.concat([_figures(tokens, amounts, has_percent), _glued_factors(tokens)], how="diagonal_relaxed")
    figures = figures.sort("start", "weight", descending=[False, True])
    figures = figures.filter(pl.col("start") >= pl.col("end").cum_max().shift(fill_value=0))
    row = tokens.row[figures["start"].to_numpy()]
    counts = np.bincount(row, minlength=tokens.row.max() + 1)
    has_tax = np.bincount(row, _is_before_tax(tokens, figures["end"].to_numpy()), len(counts)) > 0
    rows = np.flatnonzero((counts + (has_percent | has_tax) > 1) & (counts < LIST_FIGURES))
    if not len(rows):
        return WORKING.to_frame().with_columns(sure=False)
    figures = figures.with_columns(row=row).filter(np.isin(row, rows, kind="table"))
    figures = figures.sort("row", "weight", descending=[False, True], maintain_order=True)
    figures = figures.filter(first_of_runs(figures["row"].to_numpy(), MOST_FIGURES)).sort("start")
    terms = _terms(tokens, figures.with_columns((pl.col("weight") / 0.3).clip(upper_bound=1)), rows, MOST_FIGURES)
    found = []
    for term in _worked_out(tokens, terms, _terms(tokens, percents, rows, 2)):
        at = np.flatnonzero((term.value >= 0.01) & (term.weight >= 0.01))
        found.append(np.stack([term.start[at], term.end[at], term.value[at] + 1e-7, term.base[at], term.weight[at]]))
    workings = pl.DataFrame(np.hstack(found), WORKING.names(), orient="col").cast(WORKING)
    return workings.with_columns(pl.col("value").round(2), sure=False)


def _figures(tokens: Tokens, amounts: pl.DataFrame, has_percent: Flags) -> pl.DataFrame:
    """What may be money, and the counts beside it, such as "three days" and "38hrs", which look like none."""
    start, end, value, weight = (amounts[name].to_numpy() for name in ("start", "end", "value", "weight"))
    is_count = (value > 1) & (value <= LARGEST_COUNT) & (tokens.kind[end] == LETTERS) & ~tokens.joined[start]
    is_count |= has_percent[tokens.row[start]] & (weight >= LABELLED_WEIGHT)
    counted = amounts.with_columns(weight=np.where(is_count, np.maximum(weight, COUNT_WEIGHT), weight))
    return counted.filter(pl.col("weight") >= LEAST_WEIGHT)


def _terms(tokens: Tokens, figures: pl.DataFrame, rows: Ints, most: int) -> list[Term]:
    """The first, the second and so on of each note's figures."""
    row = tokens.row[figures["start"].to_numpy()]
    place = earlier_repeats(row)
    kept = (place < most) & np.isin(row, rows, kind="table")
    table = np.full((most, len(Term._fields), len(rows)), np.nan)
    values = (
        figures.select("value", pl.col("value").alias("base"), "weight", "start", "end").cast(pl.Float64).to_numpy()
    )
    table[place[kept], :, np.searchsorted(rows, row[kept])] = values[kept]
    return [Term(*each) for each in table if not np.isnan(each[0]).all()]


def _worked_out(tokens: Tokens, figures: list[Term], percents: list[Term]) -> Iterator[Term]:
    products: dict[int, Term] = {}
    for (first, one), (second, other) in combinations(enumerate(figures), 2):
        are_next = second == first + 1
        is_times, is_plus, is_minus = (_has_operator(tokens, one, other, name) & are_next for name in _SIGNS)
        count, price = np.minimum(one.value, other.value), np.maximum(one.value, other.value)
        may_count = (count != 1) & (count <= LARGEST_COUNT) & ((one.value * 2 % 1 == 0) | (other.value * 2 % 1 == 0))
        product = one.joined(other, count * price, np.where(is_times, 0.7, may_count * (0.2 if are_next else 0.06)))
        products |= {first: product} if are_next else {}
        yield product
        yield one.joined(other, price + count, np.where(is_plus, 0.5, 0.1))
        yield one.joined(other, price - count, np.where(is_minus, 0.4, 0.08))
        yield one.joined(other, price / np.maximum(count, 1), 0.04 * (count % 1 == 0) * (count > 1) * (count <= 12))
    totals = []
    for size in range(3, len(figures) + 1):
        for first_term, *others in combinations(figures, size):
            total = first_term
            for other in others:
                total = total.joined(other, total.value + other.value, 1)
            totals.append(total._replace(weight=total.weight * 0.12))
            yield total._replace(
                value=2 * np.maximum.reduce([each.value for each in (first_term, *others)]) - total.value,
                weight=total.weight * 0.04,
            )
    yield from totals
    for first, product in products.items():
        for other in figures[:first] + figures[first + 2 :]:
            yield product.joined(other, product.value + other.value, 0.5)
            yield product.joined(other, np.abs(product.value - other.value), 0.2)
    if {0, 2} <= products.keys():
        yield products[0].joined(products[2], products[0].value + products[2].value, 2)
    sums = [one.joined(other, one.value + other.value, 0.2) for one, other in pairwise(figures)]
    for term in (*figures, *products.values(), *sums, *totals) if percents else ():
        yield from _with_percentages(term, percents, figures)
    for term in (*figures, *products.values()):
        if (is_net := _is_before_tax(tokens, np.nan_to_num(term.end).astype(np.int64))).any():
            for rate in TAX_RATES:
                yield term._replace(value=term.value * (1 + rate / 100), weight=term.weight * is_net * 0.1)


def _is_before_tax(tokens: Tokens, end: Ints) -> Flags:
    """In any language, "120 + iva" is a plus and a word with no figure of its own, perhaps after a currency."""
    word = end + ((tokens.kind[end] != END) & ~tokens.gap(end, r".*\+.*"))
    return tokens.gap(word, r"[^+]*\+ ?") & (tokens.kind[word] == LETTERS)


def _with_percentages(term: Term, percents: list[Term], figures: list[Term]) -> Iterator[Term]:
    def scaled(percent: Term, factor: Floats, weight: float) -> Term:
        return term.joined(percent, term.value * factor, weight)._replace(base=term.base)

    for percent in percents:
        share = percent.value / 100
        yield from (
            scaled(percent, 1 + share, 0.4),
            scaled(percent, share, 0.15),
            scaled(percent, 1 / (1 + share), 0.04),
        )
        yield (net := scaled(percent, 1 - share, 0.4))
        # A processor takes a percentage and a few cents.
        for fixed in figures:
            yield net.joined(fixed, net.value - fixed.value, 0.5 * (fixed.value < 0.2 * net.value))
            yield net.joined(fixed, net.value - fixed.value / 100, 0.3 * np.isin(fixed.value, np.arange(5, 55, 5)))
    if len(percents) > 1:
        first, second = (percent.value / 100 for percent in percents)
        for added, taken in ((first, second), (second, first)):
            yield from (
                scaled(percents[1], 1 + added - taken, 0.2),
                scaled(percents[1], (1 + added) * (1 - taken), 0.1),
            )


_SIGNS = {"times": r".*[×*@].*", "plus": r".*[+&].*", "minus": r".*(?:\./\.| - ?|-[^-]*$)"}


def _has_operator(tokens: Tokens, one: Term, other: Term, name: str) -> Flags:
    """Whether a sign or a word for this operation stands just after the one figure, or just before the other."""
    after, before = (np.nan_to_num(place).astype(np.int64) for place in (one.end, other.start))
    words = phrases(f"arithmetic.{name}")
    by_word = (before > after) & (tokens.is_word(after, words) | tokens.is_word(before - 1, words))
    return by_word | tokens.gap(after, _SIGNS[name]) | tokens.gap(before, _SIGNS[name])


def _decimals(tokens: Tokens, start: Ints) -> pl.DataFrame:
    """The numbers that start at these tokens, with up to two decimals."""
    has_fraction = tokens.chained(start + 1, "[.,]") & (tokens.size[start + 1] <= 2)
    fraction = has_fraction * tokens.number(start + 1) / 10.0 ** tokens.size[start + 1].clip(max=2)
    columns = {"start": start, "end": start + 1 + has_fraction, "value": tokens.number(start) + fraction}
    return pl.DataFrame(columns).with_columns(weight=1.0)


def find_percentages(tokens: Tokens) -> pl.DataFrame:
    short = tokens.digits[tokens.size[tokens.digits] <= 2]
    is_marked = tokens.gap(short + 1, " ?%.*") | tokens.is_word(short + 1, phrases("arithmetic.percent"))
    # Turkish writes the sign first.
    last = short[is_marked | tokens.gap(short, ".* %") & ~tokens.is_digits(short - 1)]
    return _decimals(tokens, last - tokens.chained(last, "[.,]")).filter(pl.col("value") > 0)


def _glued_factors(tokens: Tokens) -> pl.DataFrame:
    """The two numbers of "3x45", which would otherwise pass for a code."""
    short = tokens.digits[tokens.size[tokens.digits] <= 3]
    left = short[tokens.joined[short + 1] & tokens.is_digits(short + 2, 1, 6) & ~tokens.joined[short]]
    left = left[tokens.is_word(left + 1, phrases("arithmetic.times"))]
    return _decimals(tokens, np.concatenate([left - tokens.chained(left, "[.,]"), left + 2]))
