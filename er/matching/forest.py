"""Gradient-boosted trees as plain arrays, so that scoring needs neither pickle nor a scikit-learn import."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from er.parallel import in_threads

MOST_LEAVES = 32
EVERY_LEAF = np.uint32(2**MOST_LEAVES - 1)
ROWS_AT_ONCE = 512
MISSING = np.full(1, np.nan)


@dataclass(frozen=True)
class Forest:
    """Each split names the leaves that stay possible when a row goes right; a row's leaf is the leftmost one left.

    This is QuickScorer (Lucchese et al., 2015): a few table look-ups per feature score all trees at once.
    """

    features: tuple[str, ...]
    base: float
    leaves: np.ndarray  # trees by MOST_LEAVES
    tree: np.ndarray  # this and the rest: one entry per split
    feature: np.ndarray
    threshold: np.ndarray
    missing_goes_left: np.ndarray
    leaves_if_right: np.ndarray

    def log_odds(self, table: pl.DataFrame) -> np.ndarray:
        """The score of each row. A feature that the table lacks is missing."""
        possible = np.full(len(self.leaves), EVERY_LEAF)
        varying = []
        columns = {column.name: column for column in table}
        for name, (thresholds, masks) in self._tables.items():
            values = columns[name].to_numpy().astype(np.float32, copy=False) if name in columns else MISSING
            # NaN sorts after every threshold, and has the row after that.
            step = thresholds.searchsorted(values).astype(np.uint16) + np.isnan(values)
            if len(step) and (step == step[0]).all():
                possible &= masks[step[0]]
            else:
                varying.append((masks, step))
        first_leaf, values = np.arange(len(self.leaves), dtype=np.int32) * MOST_LEAVES, self.leaves.ravel()

        def score(start: int) -> np.ndarray:
            left = np.tile(possible, (min(ROWS_AT_ONCE, table.height - start), 1))
            for masks, step in varying:
                left &= masks.take(step[start : start + ROWS_AT_ONCE], axis=0)
            return values.take(first_leaf + np.bitwise_count(~left & (left - np.uint32(1)))).sum(axis=1) + self.base

        return np.concatenate([np.empty(0, np.float32), *in_threads(score, range(0, table.height, ROWS_AT_ONCE))])

    @cached_property
    def _tables(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Per feature, its thresholds and the possible leaves once 0, 1, 2... are exceeded; the last row is for NaN."""
        tables = {}
        for number in np.unique(self.feature):
            own = self.feature == number
            tree, mask, right = self.tree[own], self.leaves_if_right[own], ~self.missing_goes_left[own]
            thresholds, step = np.unique(self.threshold[own], return_inverse=True)
            masks = np.full((len(thresholds) + 2, len(self.leaves)), EVERY_LEAF)
            np.bitwise_and.at(masks, (step + 1, tree), mask)
            masks[:-1] = np.bitwise_and.accumulate(masks[:-1])
            np.bitwise_and.at(masks[-1], tree[right], mask[right])
            tables[self.features[number]] = thresholds, masks
        return tables
