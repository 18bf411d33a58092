"""Groups of any size that need no search through combinations: all the rows of some days, or of one batch number."""

import numpy as np
import polars as pl

from er.arrays import expand_runs, run_heads, runs_of, sorting_order
from er.fields.readings import SURE_READING
from er.matching.sums.fees import LEAST_PAID_OUT
from er.matching.sums.rows import NO_CHOICES, Choices, OpenRows

MOST_DAYS = 31
SETTLES_WITHIN, BOOKED_EARLY = 10, 1  # days after, and before, the last part
NUMBERED_WITHIN = 62
MOSTLY_OPEN = 0.7
MOST_SOLUTIONS = 3
# Among more open rows than this, a few that share a word do so by chance.
CROWDED, FEWEST_IN_A_CROWD = 1000, 6
MANY_RUNS = 100_000
MOST_TRIED = 1000  # runs for one payout
ROW, TOTAL, ADDED = pl.col("row"), pl.col("total"), pl.col("added")


class Runs:
    """Each stretch of days, with all its open rows, or those that went one way, or those that share a word."""

    def __init__(self, parts: OpenRows) -> None:
        rows = parts.rows[~np.isnan(parts.day[parts.rows])]
        shared = parts.words_of(rows).filter(pl.col("count") > 1)
        every = pl.DataFrame({"row": rows, "word": np.where(parts.amount[rows] > 0, "+", "-")})
        labelled = pl.concat([every, every.with_columns(word=pl.lit("")), shared["row", "word"]])
        fewest = 2 if len(rows) <= CROWDED else FEWEST_IN_A_CROWD
        labelled = labelled.filter(pl.len().over("word") >= fewest)
        labelled = labelled.with_columns(day=parts.day[labelled["row"].to_numpy()].astype(np.int64))
        labelled = labelled.sort("word", "day", "row").with_columns(label=pl.col("word").rle_id().cast(pl.Int64))
        self.pool, day = labelled["row"].to_numpy(), labelled["day"].to_numpy()
        key = labelled["label"].to_numpy() * 2**32 + day
        heads = run_heads(key)
        ends, days_reached = (
            np.append(heads[1:], len(key)),
            np.searchsorted(key[heads], key[heads] + MOST_DAYS, "right"),
        )
        long_enough = np.searchsorted(ends, heads + fewest)
        start, last = expand_runs(long_enough, np.maximum(days_reached - long_enough, 0))
        order = sorting_order((day[heads] - day.min(initial=0))[last])
        first, end = heads[start[order]], ends[last[order]]
        self._table = pl.DataFrame({"first": first, "size": end - first, "last_day": day[end - 1]})

    def _adding(self, amount: np.ndarray) -> pl.DataFrame:
        running, first = np.append(0, amount[self.pool].cumsum()), self._table["first"].to_numpy()
        table = self._table.with_columns(added=np.abs(running[first + self._table["size"].to_numpy()] - running[first]))
        # Rows that share several words make the same run under each. Among very many, sorting that out takes too long.
        if table.height <= MANY_RUNS:
            table = table.unique(["last_day", "size", "added"], keep="first", maintain_order=True)
        return table.with_columns(mask=0)

    def exact(self, wholes: OpenRows, amount: np.ndarray) -> Choices:
        runs, totals = self._adding(amount), _dated(wholes.totals, wholes)
        totals = totals.with_columns(tries=np.log1p(_ending_before(runs, totals)[1]))
        asked = totals.with_columns(
            last_day=pl.int_ranges(pl.col("day") - SETTLES_WITHIN, pl.col("day") + BOOKED_EARLY + 1)
        )
        runs = runs.filter(ADDED.is_in(totals["total"].implode()))
        runs = runs.filter(pl.int_range(pl.len()).over("last_day", "added") < MOST_SOLUTIONS).with_columns(total=ADDED)
        found = (
            asked.explode("last_day")
            .join(runs, on=["last_day", "total"])
            .sort("whole", -pl.col("last_day"), "first", "size")
        )
        return Choices(found.filter(pl.int_range(pl.len()).over("whole") < MOST_SOLUTIONS), self.pool)

    def less_fees(self, wholes: OpenRows, payouts: pl.DataFrame, amount: np.ndarray) -> Choices:
        """The runs that come to a little more than one of the totals in `payouts`."""
        runs, totals = self._adding(amount), _dated(payouts, wholes)
        runs = runs.filter(
            pl.col("size").rank("ordinal", descending=True).over("last_day") * SETTLES_WITHIN <= MOST_TRIED
        )
        first, count = _ending_before(runs, totals)
        owner, run = expand_runs(first, count)
        total, added = totals["total"].to_numpy()[owner], runs["added"].to_numpy()[run]
        owner, run = (each[(added > total) & (added * LEAST_PAID_OUT <= total)] for each in (owner, run))
        return Choices(totals.with_columns(tries=np.log1p(count))[owner].hstack(runs[run]), self.pool)


def _dated(totals: pl.DataFrame, wholes: OpenRows) -> pl.DataFrame:
    day = pl.Series(wholes.day[totals["whole"].to_numpy()], nan_to_null=True)
    return totals.with_columns(day=day.cast(pl.Int64)).drop_nulls("day")


def _ending_before(runs: pl.DataFrame, totals: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    day = totals["day"].to_numpy()
    return runs_of(runs["last_day"].to_numpy(), day - SETTLES_WITHIN, day + BOOKED_EARLY)


def numbered_batches(wholes: OpenRows, parts: OpenRows) -> Choices:
    """All the rows with one code, against a whole that quotes the code or has their sum, before or after fees."""
    # A part that happens to equal some other row is still a part, so settled rows count here too.
    coded = _codes(parts)
    coded = _holding(coded, coded["code"].filter(parts.is_open[coded["row"].to_numpy()]))
    coded = coded.filter(pl.len().over("code") > 1).sort("code", "row")
    if coded.is_empty():
        return NO_CHOICES
    pool = coded["row"].to_numpy()
    coded = coded.with_columns(
        gross=parts.amount[pool], net=parts.net[pool], is_open=parts.is_open[pool], last_day=parts.day[pool]
    )
    batches = (
        coded.with_row_index("first")
        .group_by("code", maintain_order=True)
        .agg(
            pl.col("first").first(),
            pl.col("gross", "net").sum().abs(),
            pl.col("is_open").mean(),
            pl.col("last_day").max(),
            size=pl.len(),
        )
    )
    batches = batches.filter(pl.col("is_open") >= MOSTLY_OPEN).with_columns(tries=pl.len().log(), mask=0)
    batches = pl.concat(batches.with_columns(added=name) for name in ("gross", "net"))
    batches = batches.unique(["code", "added"], keep="first", maintain_order=True)
    totals = wholes.totals.with_columns(day=wholes.day[wholes.totals["whole"].to_numpy()])
    equal = totals.join(batches.with_columns(total=ADDED).filter(pl.len().over("added") <= MOST_SOLUTIONS), on="total")
    equal = equal.filter((pl.col("day") - pl.col("last_day")).abs().fill_nan(0) <= NUMBERED_WITHIN)
    quoting = _holding(_codes(wholes), batches["code"]).filter(pl.len().over("code") == 1).rename({"row": "whole"})
    quoted = totals.join(quoting, on="whole").join(batches, on="code").with_columns(tries=0.0)
    quoted = quoted.sort("whole", "code", (TOTAL - ADDED).abs(), "total").unique(["whole", "code"], keep="first")
    found = pl.concat([quoted, equal], how="diagonal_relaxed").sort("whole", "code", "tries", "total")
    return Choices(found.drop("code", "gross", "net", "is_open").cast({"first": pl.Int64, "size": pl.Int64}), pool)


def _holding(coded: pl.DataFrame, codes: pl.Series) -> pl.DataFrame:
    return coded.filter(pl.col("code").is_in(codes.implode())).unique()


def _codes(rows: OpenRows) -> pl.DataFrame:
    codes = rows.side["codes"].filter(pl.col("weight") >= SURE_READING).select(ROW.cast(pl.Int64), "code")
    return codes.filter(rows.amount[codes["row"].to_numpy()] != 0)
