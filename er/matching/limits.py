"""Which pairs `--block` and `--within` allow, and each row's best partners among those.

The answer is that of comparing all pairs, without holding them all. A key stands for one or more rows.
"""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from er.arrays import expand_runs, in_parts
from er.messages import Progress
from er.settings import Tolerance

# Floats hold 0.1 inexactly, and a difference that equals the tolerance is within it.
ROUNDING = 1e-14

SCORED = pl.Schema({"left": pl.Int64, "right": pl.Int64, "score": pl.Float64})
DECIMALS = 9  # scores that are equal on paper must tie
SLACK = 1e-4  # for tiles, which only screen and are in single precision
TILE_CELLS = 16_000_000
TILE_ROWS = 512
NARROW = 32  # a window up to this size is cheaper as listed pairs than in a tile
NARROW_ROWS = 20_000


class RuleValues(Protocol):
    """What the rules read of one table's keys."""

    @property
    def blocks(self) -> pl.Series:
        """Equal for keys that agree in every `block`."""

    @property
    def values(self) -> list[np.ndarray]:
        """The numbers or days of each `within`."""


class Span(NamedTuple):
    """A right key's `value` must lie from a left key's `low` to its `high`."""

    low: np.ndarray
    high: np.ndarray
    value: np.ndarray


class Windows(NamedTuple):
    """The right keys in an `order` in which each left key's partners lie from its `start` to before its `stop`."""

    order: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return self.stop - self.start


class Limits:
    def __init__(self, left: RuleValues, right: RuleValues, tolerances: tuple[Tolerance, ...]) -> None:
        blocks = pl.concat([left.blocks, right.blocks]).rank("dense").to_numpy().astype(np.int64)
        self.left_block, self.right_block = np.split(blocks, [len(left.blocks)])
        self.spans = []
        for tolerance, mine, theirs in zip(tolerances, left.values, right.values, strict=True):
            reach = float(tolerance.size) * (np.abs(mine) / 100 if tolerance.unit == "%" else 1)
            reach = reach + ROUNDING * (np.abs(mine) + reach)
            self.spans.append(Span(mine - reach, mine + reach, theirs))

    def allow(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether each pair of keys is allowed. The two arrays broadcast."""
        allowed = self.left_block[left] == self.right_block[right]
        for low, high, value in self.spans:
            allowed &= (low[left] <= value[right]) & (value[right] <= high[left])
        return allowed

    def narrowed(self, lefts: np.ndarray, wanted: np.ndarray, labels: np.ndarray) -> "Limits":
        """Limits for a list of left keys, each of which takes only the right keys that have its `wanted` label."""
        both = np.concatenate([(self.left_block[lefts] << 32) + wanted, (self.right_block << 32) + labels])
        narrowed = copy(self)
        narrowed.left_block, narrowed.right_block = np.split(np.unique(both, return_inverse=True)[1], [len(lefts)])
        narrowed.spans = [Span(low[lefts], high[lefts], value) for low, high, value in self.spans]
        return narrowed

    def from_the_right(self, left: RuleValues, tolerances: tuple[Tolerance, ...]) -> "Limits":
        """The same limits with the sides exchanged. A percentage remains one of the `left` value."""
        turned = copy(self)
        turned.left_block, turned.right_block, turned.spans = self.right_block, self.left_block, []
        for tolerance, values, (_, _, own) in zip(tolerances, left.values, self.spans, strict=True):
            size = float(tolerance.size)
            if tolerance.unit == "%":
                ends = own / (1 + size / 100), own / max(1 - size / 100, ROUNDING)
            else:
                ends = own - size, own + size
            low, high = np.minimum(*ends), np.maximum(*ends)
            slack = 100 * ROUNDING * (np.abs(own) + size)
            turned.spans.append(Span(low - slack, high + slack, values))
        return turned

    def windows(self, *further: Span) -> Windows:
        """Windows within the blocks, along whichever span leaves the fewest pairs."""
        mine, theirs = np.zeros(len(self.left_block)), np.zeros(len(self.right_block))
        spans = [*self.spans, *further] or [Span(mine, mine, theirs)]
        return min(map(self._along, spans), key=lambda windows: windows.sizes.sum())

    def _along(self, span: Span) -> Windows:
        values, rank = np.unique(span.value, return_inverse=True)
        places = self.right_block * (len(values) + 1) + rank
        order = np.argsort(places, kind="stable")
        base = self.left_block * (len(values) + 1)
        ends = np.searchsorted(values, span.low), np.searchsorted(values, span.high, side="right")
        return Windows(order, *(np.searchsorted(places[order], base + end) for end in ends))


class Measure(Protocol):
    def of_pairs(self, left: np.ndarray, right: np.ndarray) -> np.ndarray: ...

    def of_tile(self, left: np.ndarray, right: np.ndarray, least: float) -> np.ndarray:
        """Left by right, in single precision. A score below `least` may be given as 0."""
        ...

    def spans(self, least: float) -> list[Span]:
        """Bounds that every pair which scores `least` keeps."""
        ...


def best_partners(
    measure: Measure, limits: Limits, lefts: np.ndarray, least: float, count: int, progress: Progress
) -> pl.DataFrame:
    """`left`, `right` and `score`: for each of `lefts`, the `count` best allowed partners that score `least`."""
    windows = limits.windows(*measure.spans(least - SLACK))
    sizes = windows.sizes[lefts]

    def settle(left: np.ndarray, right: np.ndarray) -> pl.DataFrame:
        scored = pl.DataFrame([left, right, measure.of_pairs(left, right).round(DECIMALS)], SCORED, orient="col")
        return best_of(scored.filter(pl.col("score") >= round(max(least, 0), DECIMALS)), count)

    found = [pl.DataFrame(schema=SCORED)]
    narrow = lefts[(sizes > 0) & (sizes <= NARROW)]
    for part in (narrow[each] for each in in_parts(len(narrow), NARROW_ROWS)):
        row, place = expand_runs(windows.start[part], windows.stop[part] - windows.start[part])
        left, right = part[row], windows.order[place]
        allowed = limits.allow(left, right)
        found.append(settle(left[allowed], right[allowed]))
    tiles = list(_tiles(windows, lefts[sizes > NARROW]))
    for left, right in progress.track(tiles, "Comparing", len(tiles)):
        scores = measure.of_tile(left, right, least - SLACK)
        if limits.spans:
            scores[~limits.allow(left[:, None], right)] = -1
        row, column = _contenders(scores, least, count)
        found.append(settle(left[row], right[column]))
    return best_of(pl.concat(found), count)


def best_of(scored: pl.DataFrame, count: int) -> pl.DataFrame:
    """The `count` best pairs of each `left`, best first, with ties going to the first `right`."""
    ordered = scored.sort("left", "score", "right", descending=[False, True, False])
    return ordered.filter(pl.col("left").ne_missing(pl.col("left").shift(count)))


def _tiles(windows: Windows, lefts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Left keys whose windows mostly overlap, and so lie in one block, with the right keys that any can reach."""
    lefts = lefts[np.lexsort((windows.stop[lefts], windows.start[lefts]))]
    starts, stops = windows.start[lefts], windows.stop[lefts]
    at = 0
    while at < len(lefts):
        overlapping = int(np.searchsorted(starts, (starts[at] + stops[at]) // 2, side="right"))
        end = min(overlapping, at + TILE_ROWS)
        reach, width = windows.order[starts[at] : stops[at:end].max()], TILE_CELLS // (end - at)
        for start in range(0, len(reach), width):
            yield lefts[at:end], reach[start : start + width]
        at = end


def _contenders(scores: np.ndarray, least: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells that may be among their row's `count` best."""
    close = scores >= max(least, 0) - SLACK
    if np.count_nonzero(close) > 8 * count * len(scores):
        last = np.partition(scores, -count, axis=1)[:, [-count]]
        close &= scores >= last - SLACK
    return np.divmod(np.flatnonzero(close), scores.shape[1])
