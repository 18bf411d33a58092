"""The hard rules of a match: no pair outside `--block` and `--within` is considered, even as a rival."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import cross, expand, scatter, starts_of
from er.fields.comparison import Pairs
from er.fields.date.field import with_years
from er.fields.readings import likeliest
from er.fields.text import tidy
from er.fields.trigrams import Trigrams
from er.matching.blocking import LOG_AMOUNT, Views
from er.matching.limits import Limits, Span, best_partners
from er.messages import Progress, Tell
from er.settings import Link, Settings, Tolerance, read_blocks, read_tolerances
from er.tables.columns import Kind
from er.tables.inputs import Input, Inputs
from er.tables.rules import block_form, check_link, within_values
from er.tables.table import find_column

# A reading of a text counts if it weighs this share of the likeliest one.
PLAUSIBLE, MOST_READINGS = 0.25, 8
NEIGHBOURS = 10
SEARCH_BUDGET = 200_000_000  # pairs
# What each is worth to the search, beside the log of a shared key's rarity.
SAME_TITLE, SAME_AMOUNT, SAME_DAY, FAINTEST = 6.0, 6.0, 3.0, 0.5
VALUE = pl.col("value")


class Rule(NamedTuple):
    name: str  # as the flag would be written
    tolerance: Tolerance | None  # None for a block
    left: pl.DataFrame  # `row` and `value`. A row may have several values, or none.
    right: pl.DataFrame


@dataclass(frozen=True)
class RowKeys:
    """One table's rows, each once for every combination of its values."""

    row: np.ndarray
    starts: np.ndarray
    blocks: pl.Series
    values: list[np.ndarray]

    @classmethod
    def of(cls, table: Input, rules: Sequence[Rule]) -> "RowKeys":
        keys = pl.select(row=pl.int_range(len(table.ids), dtype=pl.UInt32))
        for at, rule in enumerate(rules):
            keys = keys.join(getattr(rule, table.label).rename({"value": str(at)}), on="row", maintain_order="left")
        agreed = [pl.col(str(at)) for at, rule in enumerate(rules) if rule.tolerance is None]
        blocks = keys.with_columns(block=pl.concat_str(agreed or [pl.lit("")], separator="\n"))["block"]
        values = [keys[str(at)].to_numpy() for at, rule in enumerate(rules) if rule.tolerance]
        return cls(keys["row"].to_numpy(), starts_of(keys, len(table.ids)), blocks, values)


class HardRules:
    """A `Limit` that can also search among the pairs that it allows."""

    def __init__(self, inputs: Inputs, rules: Sequence[Rule], remarks: Sequence[str] = ()) -> None:
        self.inputs, self.rules, self.remarks = inputs, rules, tuple(remarks)
        self._left, self._right = (RowKeys.of(table, rules) for table in (inputs.left, inputs.right))
        self._tolerances = tuple(rule.tolerance for rule in rules if rule.tolerance)
        self._limits = Limits(self._left, self._right, self._tolerances)
        self._order = 1 if inputs.records is inputs.left else -1  # turns records and notes into left and right

    def __call__(self, pairs: Pairs) -> np.ndarray:
        pair, left, right = cross(self._left.starts, self._right.starts, *pairs[:: self._order])
        return np.bincount(pair[self._limits.allow(left, right)], minlength=pairs.size) > 0

    def failing(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """For each rule's name, which of the pairs break it."""
        return {rule.name: ~HardRules(self.inputs, [rule])(pairs) for rule in self.rules}

    def search(self, notes: np.ndarray, views: Views) -> Pairs:
        """The likest allowed records of these notes. Ordinary blocking may find only look-alikes outside the rules."""
        mine, theirs = (self._left, self._right)[:: self._order]
        asked = expand(theirs.starts, notes)[1]
        if views.are_small or not (len(asked) and len(mine.row)):
            return Pairs(notes[:0], notes[:0])
        limits = self._limits.from_the_right(self._left, self._tolerances) if self._order == 1 else self._limits
        # Where the rules allow a note very many records, they hide few of its look-alikes.
        sizes = limits.windows().sizes[asked]
        narrowest = np.argsort(sizes, kind="stable")
        asked = np.sort(asked[narrowest[sizes[narrowest].cumsum() <= SEARCH_BUDGET]])
        likeness = _Likeness(self.inputs, views, mine.row, theirs.row)
        found = best_partners(likeness, limits, asked, FAINTEST, NEIGHBOURS, Progress())
        return Pairs(mine.row[found["right"].to_numpy()], theirs.row[found["left"].to_numpy()])


class _Likeness:
    """A rough `Measure` of a note's key against a record's: shared words and codes, title, amount and day."""

    def __init__(self, inputs: Inputs, views: Views, records: np.ndarray, notes: np.ndarray) -> None:
        from scipy.sparse import csr_array, hstack

        titles, rarity = Trigrams(*(tidy(side.title) for side in inputs.sides())), np.log(views.record_rows)
        rarity = np.sqrt(rarity - np.log(views.sharing), dtype=np.float32)
        sides = (
            (records, views.record_rows, views.record_keys, views.record_amounts),
            (notes, views.note_rows, views.note_keys, views.note_amounts),
        )
        self.terms, self.amounts, self.days = [], [], []
        for at, ((rows, count, keys, amounts), days) in enumerate(zip(sides, views.days(), strict=True)):
            weights = titles.weight[at] * np.float32(np.sqrt(SAME_TITLE))
            grams = csr_array((weights, titles.gram[at], titles.starts[at]), (count, titles.terms))
            shared = csr_array((rarity[keys.value], (keys.row, keys.value)), (count, len(rarity)))
            self.terms.append(hstack([grams, shared], format="csr")[rows])
            main = amounts.first(1)
            self.amounts.append(scatter(main.row, np.log(main.value + 0.01) / LOG_AMOUNT, count)[rows])
            self.days.append(days[rows])

    def of_pairs(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self.terms[1][left].multiply(self.terms[0][right]).sum(axis=1) + self._nearness(left, right)

    def of_tile(self, left: np.ndarray, right: np.ndarray, least: float) -> np.ndarray:
        return (self.terms[1][left] @ self.terms[0][right].T).toarray() + self._nearness(left[:, None], right)

    def spans(self, least: float) -> list[Span]:
        return []

    def _nearness(self, note: np.ndarray, record: np.ndarray) -> np.ndarray:
        amount, day = (
            np.fmax(worth / (1 + np.abs(mine[record] - theirs[note])), 0)
            for worth, (mine, theirs) in ((SAME_AMOUNT, self.amounts), (SAME_DAY, self.days))
        )
        return amount + day


def read_rules(inputs: Inputs, settings: Settings) -> HardRules | None:
    """None if the settings have no rule."""
    remarks: list[str] = []
    rules = [_block(inputs, link) for link in read_blocks(settings.block)]
    rules += [_within(inputs, tolerance, remarks.append) for tolerance in read_tolerances(settings.within)]
    for rule, table in ((rule, table) for rule in rules for table in (inputs.left, inputs.right)):
        rows = len(table.ids)
        if lacking := rows - getattr(rule, table.label)["row"].n_unique():
            remarks.append(
                f"{table.table.name}: {rule.name} finds no value in {lacking:,} of its {rows:,} rows, "
                "which therefore get no partner."
            )
    return HardRules(inputs, rules, remarks) if rules else None


def _block(inputs: Inputs, link: Link) -> Rule:
    check_link(link, inputs.left.table, inputs.right.table)
    left, right = (
        _by_row(table, block_form(table.table.frame[find_column(table.table, getattr(link, table.label))]))
        for table in (inputs.left, inputs.right)
    )
    return Rule(f"--block {link}", None, left, right)


def _by_row(table: Input, values: pl.Series) -> pl.DataFrame:
    return values[table.place].to_frame("value").with_row_index("row").drop_nulls()


def _within(inputs: Inputs, tolerance: Tolerance, tell: Tell) -> Rule:
    check_link(tolerance.columns, inputs.left.table, inputs.right.table)
    left, right = (
        _values(table, other, tolerance, tell)
        for table, other in ((inputs.left, inputs.right), (inputs.right, inputs.left))
    )
    left, right = _signed_alike(left, right) if tolerance.is_amount else _dated(left, right, int(tolerance.size))
    return Rule(f"--within {tolerance.columns}={tolerance}", tolerance, left, right)


def _values(table: Input, other: Input, tolerance: Tolerance, tell: Tell) -> pl.DataFrame:
    """`row` and `value`, and for dates `has_year`. Notes that have no column of the kind are read from their text."""
    kind, field = (Kind.amount, "amounts") if tolerance.is_amount else (Kind.date, "dates")
    wanted, side = getattr(tolerance.columns, table.label), table.side
    column = pl.col("source").str.replace("/[a-z_]+$", "")
    if not _has(table, wanted) and _has(other, wanted) and not table.schema.of(kind):
        texts = list(side.free_text)
    else:
        texts = list({find_column(table.table, wanted)} & side.free_text)
    if (readings := side[field].filter(column.is_in(texts))).height:
        return _plausible(readings)
    name = find_column(table.table, wanted)
    if kind == Kind.date:
        # A hand-kept column often leaves out the year.
        readings = side[field].filter(pl.col("source").is_in([name, f"{name}/either"]))
        if not readings["has_year"].all():
            return _plausible(readings)
    values = within_values(table.table.name, table.table.frame[name], tolerance, table.date_order, tell)
    return _by_row(table, values).with_columns(has_year=True)


def _has(table: Input, column: str) -> bool:
    return column.casefold() in map(str.casefold, table.table.frame.columns)


def _plausible(readings: pl.DataFrame) -> pl.DataFrame:
    if "day" in readings.columns:
        readings = readings.filter(~pl.col("source").str.ends_with("/utc")).rename({"day": "value"})
    else:
        readings = readings.filter(pl.col("role") != "fee").with_columns(has_year=True)
    weight = pl.col("weight")
    kept = likeliest(readings.filter(weight >= PLAUSIBLE * weight.max().over("row")), MOST_READINGS)
    return kept.select("row", VALUE.cast(pl.Float64), "has_year").unique(maintain_order=True)


def _signed_alike(left: pl.DataFrame, right: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Signs count only where both tables have them, and books may sign the other way from their bank."""
    mine, theirs = left["value"].to_numpy(), right["value"].to_numpy()
    if not ((mine < 0).any() and (theirs < 0).any()):
        return left.select("row", VALUE.abs()), right.select("row", VALUE.abs())
    sign = -1 if np.isin(mine, -theirs).sum() > np.isin(mine, theirs).sum() else 1
    return left.select("row", VALUE), right.select("row", VALUE * sign)


def _dated(left: pl.DataFrame, right: pl.DataFrame, reach: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A date without a year stands in each year that the tables cover."""
    left, right = (each.select("row", "has_year", day=VALUE.cast(pl.Int32)) for each in (left, right))
    both = pl.concat([left, right])
    known = (both.filter("has_year") if both["has_year"].any() else both)["day"].to_numpy()
    if len(known):
        reach = min(reach, 366)
        known = np.append(known, [known.min() - reach, known.max() + reach])
        left, right = with_years(left, known), with_years(right, known)
    left, right = (each.select("row", value=pl.col("day").cast(pl.Float64)).sort("row") for each in (left, right))
    return left, right
