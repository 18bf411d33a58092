"""Every combination of the few rows that are closest to a whole, by what they share or by day."""

from functools import cache
from itertools import combinations
from math import comb

import numpy as np
import polars as pl

from er.arrays import expand_runs, first_of_runs, run_heads, runs_of
from er.matching.sums.fees import LEAST_PAID_OUT
from er.matching.sums.rows import NO_CHOICES, Choices, OpenRows

# How many of the closest rows are tried: in every combination, as sales, in groups of a few, and read another way.
MOST_OFFERED, MOST_SALES, MOST_FOR_A_FEW, MOST_REREAD = 12, 9, 20, 6
A_FEW = 4
MANY_WHOLES = 2000
MOST_SOLUTIONS = 3
REREAD_TRIES = 2.5
SUMS_AT_ONCE = 2_000_000
NEAR = 0.15  # how far from the total a sum may lie and still count as one that could have hit it
BANKED_WITHIN = 31  # days
OTHER_WAY = 4  # how much further off a part counts as that went the other way
PART, TOTAL = pl.col("part"), pl.col("total")


def offers_by_day(wholes: OpenRows, parts: OpenRows) -> pl.DataFrame:
    """`whole`, `row` and `distance`, for the parts nearest to each whole's day."""
    dated = parts.rows[~np.isnan(parts.day[parts.rows])]
    dated = dated[np.argsort(parts.day[dated], kind="stable")]
    days, asking = parts.day[dated], wholes.rows[~np.isnan(wholes.day[wholes.rows])]
    # On a crowded day, any few rows would be an arbitrary few.
    most = MOST_FOR_A_FEW if len(asking) <= MANY_WHOLES else MOST_SALES
    asking = asking[runs_of(days, wholes.day[asking])[1] <= most]
    day = wholes.day[asking]
    first, count = runs_of(days, day - BANKED_WITHIN, day + BANKED_WITHIN)
    low = np.maximum(first, np.searchsorted(days, day) - MOST_FOR_A_FEW)
    high = np.minimum(first + count, np.searchsorted(days, day, "right") + MOST_REREAD)
    owner, place = expand_runs(low, high - low)
    before = day[owner] - days[place]
    # Money is more often gathered before it is banked than spread out afterwards.
    distance = np.where(before < 0, -2 * before, before)
    return pl.DataFrame({"whole": asking[owner], "row": dated[place], "distance": distance})


class Subsets:
    """Combinations of `offers`. `convention` is -1 where the tables have opposite signs."""

    def __init__(self, offers: pl.DataFrame, wholes: OpenRows, parts: OpenRows, convention: int) -> None:
        whole, row = offers["whole"].to_numpy(), offers["row"].to_numpy()
        self.wholes, self.parts = wholes, parts
        self.offers = offers.with_columns(
            pl.col("distance") + OTHER_WAY * (wholes.direction[whole] * parts.direction[row] * convention < 0),
            is_later=parts.day[row] > wholes.day[whole],
        ).sort("whole", "distance", "row")

    def exact(self, amount: np.ndarray, is_thorough: bool) -> Choices:
        """The plainest combinations of two or more that add up to a total."""
        ranked = _smaller(self._ranked(self.offers, self.wholes.totals, amount))
        return _solve(ranked, MOST_FOR_A_FEW if is_thorough else MOST_OFFERED)

    def all_offered(self, amount: np.ndarray) -> Choices:
        """Lists that add up as they stand, and are too long for `exact`."""
        heads = run_heads(self.offers["whole"].to_numpy())
        sizes, rows = np.diff(heads, append=self.offers.height), self.offers["row"].to_numpy()
        if not (sizes > MOST_OFFERED).any():
            return NO_CHOICES
        added = np.abs(np.add.reduceat(amount[rows], heads))
        lists = pl.DataFrame({"whole": self.offers["whole"][heads], "first": heads, "size": sizes, "added": added})
        lists = lists.filter(sizes > MOST_OFFERED).with_columns(total="added", mask=0, tries=1.0)
        return Choices(lists.join(self.wholes.totals, on=["whole", "total"], maintain_order="left"), rows)

    def reread(self) -> Choices:
        """The same, where one part is another of its note's figures, or a sum that the note leaves to work out."""
        if self.parts.other_figures.is_empty():
            return NO_CHOICES
        ranked = self._ranked(self.offers, self.wholes.totals, self.parts.amount)
        close = ranked.filter(first_of_runs(ranked["target"].to_numpy(), MOST_REREAD))
        others = close.join(self.parts.other_figures, on="row", maintain_order="left_right")
        others = others.filter(pl.col("figure") < TOTAL).select("target", "figure", reread="row").with_row_index()
        ranked = others.join(ranked, on="target", maintain_order="left_right").with_columns(
            target="index", is_needed=pl.col("row") == pl.col("reread")
        )
        ranked = ranked.with_columns(part=pl.when("is_needed").then("figure").otherwise(PART))
        found = _solve(_smaller(ranked), MOST_SALES)
        table = found.table.with_columns(pl.col("tries") + REREAD_TRIES, near=None).sort("tries", maintain_order=True)
        return found._replace(table=table.filter(pl.int_range(pl.len()).over("whole") < MOST_SOLUTIONS))

    def less_fees(self, payouts: pl.DataFrame) -> Choices:
        """The combinations of earlier sales that come to a little more than one of the totals in `payouts`."""
        ranked = self._ranked(self.offers.filter(~pl.col("is_later")), payouts, self.parts.amount)
        return _solve(ranked.filter(PART > 0, PART * LEAST_PAID_OUT <= TOTAL), MOST_SALES, less_fees=True)

    @staticmethod
    def _ranked(offers: pl.DataFrame, totals: pl.DataFrame, amount: np.ndarray) -> pl.DataFrame:
        offers = offers.select("whole", "row", part=amount[offers["row"].to_numpy()], is_needed=False)
        return totals.with_row_index("target").join(offers, on="whole", maintain_order="left_right")


def _smaller(ranked: pl.DataFrame) -> pl.DataFrame:
    """Only a credit makes room for a part that is larger than the whole."""
    nets = (PART < 0).any().over("target") & (PART > 0).any().over("target")
    return ranked.filter(PART != 0, PART.abs() != TOTAL, (PART.abs() < TOTAL) | nets)


def _solve(ranked: pl.DataFrame, most: int, less_fees: bool = False) -> Choices:
    if ranked.is_empty():
        return NO_CHOICES
    ranked = ranked.with_columns(offered=pl.len().over("target"))
    ranked = ranked.filter(first_of_runs(ranked["target"].to_numpy(), most))
    heads = run_heads(ranked["target"].to_numpy())
    counts = np.diff(heads, append=ranked.height)
    parts, totals, is_needed = (ranked[name].to_numpy().astype(float) for name in ("part", "total", "is_needed"))
    found = [np.empty((5, 0))]
    for count in map(int, np.unique(counts)):
        masks, chosen, tries = _subsets(count, 1 if less_fees else 2)
        alike, step = heads[counts == count], SUMS_AT_ONCE // (len(masks) + 1)
        for first in (alike[start : start + step] for start in range(0, len(alike), step)):
            places = first[:, None] + np.arange(count)
            # Whole units below 2**53 add up exactly as floats.
            added, total = np.abs(parts[places] @ chosen), totals[first][:, None]
            hits = (added > total) & (added * LEAST_PAID_OUT <= total) if less_fees else added == total
            if is_needed.any():
                hits &= is_needed[places] @ chosen > 0
            line, subset = np.nonzero(hits)
            kept = first_of_runs(line, len(masks) + 1 if less_fees else MOST_SOLUTIONS)
            line, subset = line[kept], subset[kept]
            solved, place = np.unique(line, return_inverse=True)
            near = (np.abs(added[solved] - total[solved]) <= NEAR * total[solved]).sum(axis=1)
            found.append(np.stack([first[line], masks[subset], added[line, subset], near[place], tries[subset]]))
    *whole_numbers, tries = np.hstack(found)
    first, mask, added, near = (each.astype(np.int64) for each in whole_numbers)
    table = ranked["whole", "total", "reading", "offered"][first].with_columns(
        first=first, mask=mask, added=added, near=near, tries=tries, size=np.bitwise_count(mask).astype(np.int64)
    )
    return Choices(table.with_columns(worst_rank=np.frexp(mask)[1] - 1), ranked["row"].to_numpy())


@cache
def _subsets(count: int, fewest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each choice of `fewest` or more out of `count`, plainest first: its bits, its column of 0 and 1, its `tries`."""
    bits = [1 << place for place in range(count)]
    few = (sum(chosen) for size in range(fewest, A_FEW + 1) for chosen in combinations(bits, size))
    masks = sorted({*few, *(mask for mask in range(2 ** min(count, MOST_OFFERED)) if mask.bit_count() >= fewest)})
    # To name a choice, say how far down it reaches, how many it takes, and which of the closer ones.
    tries = np.log([mask.bit_length() ** 2 * comb(mask.bit_length() - 1, mask.bit_count() - 1) for mask in masks])
    order = np.argsort(tries, kind="stable")
    ordered = np.array(masks, np.int64)[order]
    return ordered, (ordered >> np.arange(count)[:, None] & 1).astype(float), tries[order]
