"""Split and combined payments: rows of one party or reference whose amounts add up to a row of the other table."""

from functools import cache

import numpy as np
import polars as pl

from er.fields.amount.compare import UNIT, grain_of, in_units
from er.fields.evidence import Habits, Pairs
from er.fields.ragged import run_heads, without
from er.fields.readings import Readings
from er.matching.candidates import Search
from er.matching.features import with_features
from er.parallel import in_threads

NEIGHBOURS = 6
MOST_OFFERED = 10  # parts tried in every combination
MOST_PARTS = 6
MOST_QUOTED = 60  # parts, when a reference names each one
MOST_SOLUTIONS = 4
WHOLES_AT_ONCE = 4000
OTHER = {"record": "note", "note": "record"}

TIE, PART, TOTAL, RANK = pl.col("tie"), pl.col("part"), pl.col("total"), pl.col("rank")
QUOTED = pl.col("codes_quoted") > 0


def find_sums(search: Search, candidates: pl.DataFrame) -> pl.DataFrame:
    """One row per pair of each possible group: the pair's features, `sum`, and the `whole` side, which has one row."""
    amounts = search.fields.amounts
    if amounts is None or not (search.fields.words or search.fields.codes):
        return pl.DataFrame()
    settled = _settled(candidates)
    records = without(np.arange(search.fields.records.rows), settled["record"].to_numpy())
    notes = without(np.arange(search.fields.notes.rows), settled["note"].to_numpy())
    linked = _linked(search, search.known.allowed(search.views.around(records, notes, NEIGHBOURS), None))
    values = {"record": _amounts(amounts.records, search.habits), "note": _amounts(amounts.notes, search.habits)}
    wholes = [whole for whole in OTHER if search.rivalry.shared != OTHER[whole]]
    found, count = [], 0
    for whole, sums in zip(wholes, in_threads(lambda side: _solve(linked, side, values), wholes), strict=True):
        found.append(sums.with_columns(sum=pl.col("sum") + count, whole=pl.lit(whole)))
        count += sums["sum"].n_unique()
    return pl.concat(found)


def _settled(candidates: pl.DataFrame) -> pl.DataFrame:
    """The pairs so plainly one payment that their rows need not be tried in sums."""
    table = with_features(candidates, "code_others", "amount_reading", fill=0)
    standing = pl.col("standing")
    exact = (pl.col("amount_same") > 0) & (standing > 3)
    close = (pl.col("amount_weight") > 0) & (pl.col("amount_ratio") < 0.06) & (standing > 5)
    unopposed = (pl.col("weight_against") > -2) & (pl.col("code_others") == 0) & (pl.col("amount_reading") > 0.3)
    return table.select(pl.col(list(OTHER)).filter(exact | close, unopposed))


def _linked(search: Search, pairs: Pairs) -> pl.DataFrame:
    """The pairs that share a party or a reference. `tie` is their weight without the amount and its direction."""
    table = search.table(pairs, "Looking for split payments", least=-22)
    table = with_features(table, "amount_weight", "direction_weight", "words_weight", "code_weight")
    amount, direction, words, code = (
        pl.col(f"{kind}_weight").fill_nan(0) for kind in ("amount", "direction", "words", "code")
    )
    shares_party = (words > 0) | (code > 0) | (pl.col("names_whole") > 0)
    other_money = (pl.col("amount_other_currency") + pl.col("amount_same_figure")) > 0
    return table.with_columns(tie=pl.col("weight") - amount - direction).filter(shares_party, ~other_money, TIE > -7)


def _amounts(readings: Readings, habits: Habits) -> np.ndarray:
    """Each row's likeliest amount in whole units, signed; 0 where it has none."""
    best = readings.best(habits, 1)
    units = np.zeros(len(readings.starts) - 1, np.int64)
    units[best["row"].to_numpy()] = in_units(best["value"]) * np.where(best["negative"].to_numpy(), -1, 1)
    return units


def _offered(linked: pl.DataFrame, whole: str, values: dict[str, np.ndarray]) -> pl.DataFrame:
    """For each row of the `whole` side, the rows that may be its parts, best tied first."""
    part = OTHER[whole]
    # Filters and sorts are far quicker without the hundred features, which only the solutions need.
    offered = linked[[*OTHER, "tie", "codes_quoted"]].with_row_index("link")
    offered = offered.with_columns(
        total=np.abs(values[whole][linked[whole].to_numpy()]), part=values[part][linked[part].to_numpy()]
    )
    # Only a credit note makes room for a part that is larger than the whole.
    nets = (PART < 0).any().over(whole) & (PART > 0).any().over(whole)
    offered = offered.filter(TOTAL > 0, PART != 0, PART.abs() != TOTAL).filter((PART.abs() < TOTAL) | nets)
    offered = offered.filter(TIE.max().over(whole) - TIE < 16).sort(whole, "tie", part, descending=[False, True, False])
    return offered.with_columns(
        rank=pl.int_range(pl.len()).over(whole), offered=pl.len().over(whole), quoted_offered=QUOTED.sum().over(whole)
    ).with_row_index("place")


def _solve(linked: pl.DataFrame, whole: str, values: dict[str, np.ndarray]) -> pl.DataFrame:
    offered = _offered(linked, whole, values)
    solutions = _all_quoted(offered, whole) + _combinations(offered.filter(RANK < MOST_OFFERED), whole)
    sums = offered[np.concatenate([np.empty(0, np.int64), *solutions])]
    return linked[sums["link"]].with_columns(
        *sums[["total", "part", "rank", "offered", "quoted_offered"]],
        sum=np.repeat(np.arange(len(solutions)), [len(solution) for solution in solutions]).astype(np.int64),
        grain=grain_of(np.abs(sums["part"].to_numpy())) / UNIT,
    )


def _all_quoted(offered: pl.DataFrame, whole: str) -> list[np.ndarray]:
    """Long lists of quoted references that add up, which the search through combinations does not reach."""
    if not offered["quoted_offered"].to_numpy().any():
        return []
    out_of_reach = (pl.len() > MOST_PARTS) | (RANK.max() >= MOST_OFFERED)
    lists = offered.filter(QUOTED, RANK < MOST_QUOTED).group_by(whole, maintain_order=True)
    found = lists.agg("place", adds_up=(PART.sum().abs() == TOTAL.first()) & out_of_reach)
    return [np.array(places) for places in found.filter("adds_up")["place"].to_list()]


def _combinations(offered: pl.DataFrame, whole: str) -> list[np.ndarray]:
    heads = run_heads(offered[whole].to_numpy())
    sizes = np.diff(heads, append=offered.height)
    parts, totals, places = (offered[name].to_numpy() for name in ("part", "total", "place"))
    solutions = []
    for size in np.unique(sizes[sizes >= 2]):
        subsets, same_size = _subsets(int(size)), heads[sizes == size]
        for start in range(0, len(same_size), WHOLES_AT_ONCE):
            first = same_size[start : start + WHOLES_AT_ONCE]
            # Whole units below 2**53 add up exactly as floats.
            added = np.abs(parts[first[:, None] + np.arange(size)].astype(float) @ subsets.T)
            row, subset = np.nonzero(added == totals[first][:, None])
            early = np.arange(len(row)) - np.searchsorted(row, row) < MOST_SOLUTIONS
            for at, which in zip(row[early], subset[early], strict=True):
                solutions.append(places[first[at] + np.flatnonzero(subsets[which])])
    return solutions


@cache
def _subsets(size: int) -> np.ndarray:
    """Every choice of 2 to MOST_PARTS out of `size`, as rows of 0 and 1, with the best-tied parts first."""
    chosen = (np.arange(2**size)[:, None] >> np.arange(size)) & 1
    return chosen[(chosen.sum(axis=1) >= 2) & (chosen.sum(axis=1) <= MOST_PARTS)].astype(float)
