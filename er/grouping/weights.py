"""How dirty each column of a table is: Fellegi-Sunter match weights, with m and u estimated from the table itself."""

from itertools import combinations

import numpy as np

from er.arrays import components, distinct, in_parts, probability
from er.fields.comparison import MISSING
from er.grouping.cells import LEVELS, CellComparer, Cells

EM_ROUNDS = 8
EM_PAIRS, RANDOM_PAIRS = 50_000, 6_000
SURE = 0.95
MOST_COLUMNS = 16  # tested in pairs for differing together
# The u-probabilities of an ordinary column, in the order of the levels, and how many pairs they count for.
USUAL_U, USUAL_U_STRENGTH = np.array([0, 0.005, 0.002, 0.002, 0.002, 0.006, 0.005, 0.015, 0.06, 0.903]), 100
PRIOR_ROWS = 20
SWAP_WEIGHT = -1.5
NEAR, BY_WORDS = LEVELS.among("spelled", "typo", "digit", "close"), LEVELS.among("part", "most", "some")

OF_PAIRS = (
    *("match_odds", "usual_weight", "weight_for", "weight_lost", "weight_best", "weight_second", "weight_worst"),
    *("differs_alone", "differ_together", "worst_dirtiness", "worst_rarity", "cells_swapped", "cells_compared"),
    *("cells_one_sided", "cells_same", "cells_alike", "cells_unlike", "cells_similarity", "cells_contained"),
    *("cells_worst", "cells_edits", "cells_other_digits", "cells_size"),
)
OF_TABLE = ("columns", "table_changed", "table_inexact", "table_blank", "table_duplicates")
OF_ROLES = {
    "given": ("level", "similarity", "weight"),
    "title": ("level", "similarity", "weight", "edits", "size"),
    "code": ("level", "similarity", "weight", "best"),
    "date": ("level", "weight"),
    "amount": ("level", "weight"),
    "other": ("similarity", "weight"),
}
FEATURES = (*OF_PAIRS, *OF_TABLE, *(f"{role}_cell_{part}" for role, parts in OF_ROLES.items() for part in parts))


class ColumnWeights:
    """Estimated by EM on the candidate pairs `a` and `b`, and on random pairs.

    In a table of relatives, EM takes a household for one person. So these weights decide nothing themselves: the
    classifier also sees the weights of an ordinary table, and whether every column is dirty or just one.
    """

    def __init__(self, comparer: CellComparer, a: np.ndarray, b: np.ndarray) -> None:
        self.comparer = comparer
        self.rows, width = comparer.values.shape
        self._columns = np.arange(width)
        self._usual_m = np.tile(LEVELS.m_probabilities, (width, 1))
        self.m, self.u, self.duplicates = self._usual_m, np.tile(USUAL_U, (width, 1)), 0.5
        self._row_frequency = self._frequency = comparer.frequency
        self._entities = self.rows
        # A column says the more, the more its values differ from row to row.
        self._worth = np.log([column.n_unique() + 1 for column in comparer.texts]) / np.log(self.rows + 2)
        self._blank = np.median((comparer.values == 0).mean(axis=0))
        self._alone, self._together = np.zeros(width), np.zeros((width, width))
        self.replaced = np.zeros(width)  # how often duplicates have wholly different cells in each column
        self.candidate_log_odds = np.empty(len(a), np.float32)
        if len(a):
            step = -(-len(a) // EM_PAIRS)
            self.candidate_log_odds[::step] = self._estimate(a[::step], b[::step], step)
            unsampled = np.flatnonzero(np.arange(len(a)) % step)
            for at in (unsampled[part] for part in in_parts(len(unsampled), EM_PAIRS)):
                self.candidate_log_odds[at] = self.log_odds(*comparer.compare(a[at], b[at]))

    def _estimate(self, a: np.ndarray, b: np.ndarray, step: int) -> np.ndarray:
        """From a sample of one candidate in every `step`. Returns the sample's log odds."""
        candidates, strangers = self.comparer.compare(a, b), self.comparer.compare(*self._random_pairs())
        self.u = self._shares(strangers[0].level, np.ones(len(strangers[0].level)), USUAL_U * USUAL_U_STRENGTH)
        for turn in range(EM_ROUNDS):
            belief = probability(self.log_odds(*candidates))
            if turn == EM_ROUNDS // 2 and step == 1:
                self._count_entities(a[belief > SURE], b[belief > SURE])
            self.duplicates = (step * belief.sum() + 1) / (self.rows + 2)
            self.m = self._shares(candidates[0].level, belief, LEVELS.prior_strength * LEVELS.m_probabilities)
            disbelief = probability(-self.log_odds(*strangers))
            self.u = self._shares(strangers[0].level, disbelief, USUAL_U * USUAL_U_STRENGTH)
        self._count_differences(candidates[0].level, belief)
        return self.log_odds(*candidates)

    def _count_differences(self, level: np.ndarray, belief: np.ndarray) -> None:
        """Mistakes strike columns one by one. Twins differ in first name and e-mail address at once, or not at all."""
        differs = ~LEVELS.agrees[level]
        together = differs.T @ (differs * belief[:, None])
        by_chance = np.outer(together.diagonal(), together.diagonal()) / (belief.sum() + 1)
        self._together = np.log((together + 1) / (by_chance + 1))
        alone = (belief * (differs.sum(axis=1) == 1)) @ differs
        compared = belief @ (level != MISSING) + LEVELS.prior_strength
        self._alone = np.log((_but_one(alone) + 0.2) / compared)
        self.replaced = _but_one(belief @ (level == LEVELS["different"])) / compared

    def _random_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        if self.rows * (self.rows - 1) <= 2 * RANDOM_PAIRS:
            a, b = np.triu_indices(self.rows, 1)
            return a, b
        a, ahead = np.random.default_rng(0).integers([0, 1], self.rows, (RANDOM_PAIRS, 2)).T
        return a, (a + ahead) % self.rows

    def _shares(self, level: np.ndarray, weight: np.ndarray, prior: np.ndarray) -> np.ndarray:
        counts = np.array([np.bincount(column, weight, len(prior)) for column in level.T])
        counts = _but_one(counts) + prior
        counts[:, MISSING] = 0
        return counts / counts.sum(axis=1, keepdims=True)

    def _count_entities(self, a: np.ndarray, b: np.ndarray) -> None:
        """Count each value once for each entity: fifty rows of one person do not make a name common."""
        rows = np.arange(self.rows)
        entity = components(np.append(rows, a), np.append(rows, b))[: self.rows]
        held = distinct((self.comparer.values.astype(np.int64) * self.rows + entity[:, None]).ravel())
        self._frequency = np.bincount(held // self.rows, minlength=len(self._frequency)) + 1
        self._entities = len(distinct(entity))

    def log_odds(self, cells: Cells, swapped: np.ndarray) -> np.ndarray:
        weights = self._weights(cells, self.m, self._frequency, self._entities)
        return weights.sum(axis=1) + SWAP_WEIGHT * swapped.sum(axis=1) / 2 + np.log(2 * self.duplicates / self.rows)

    def _weights(self, cells: Cells, m: np.ndarray, frequency: np.ndarray, rows: int) -> np.ndarray:
        """log(m / u) of each cell. Where values agree, u follows their term frequency."""
        level, u = cells.level, self.u[self._columns, cells.level]
        others = np.maximum(frequency[cells.mine], frequency[cells.theirs]) - 2.0
        by_length = np.exp(-np.minimum(0.9 + 1.1 * cells.size, 12))
        unseen = np.minimum(30 * self.u[:, LEVELS["same"]], 0.3) * rows / (rows + 200)
        chance = (np.maximum(others, 0) + unseen + PRIOR_ROWS * by_length) / (rows + PRIOR_ROWS)
        u = np.select(
            [level == LEVELS["same"], NEAR[level], BY_WORDS[level]],
            [chance, np.maximum(chance, u), np.sqrt(u * np.minimum(u, np.exp(-cells.rarest_shared)))],
            u,
        )
        return np.log((m[self._columns, level] + 1e-9) / (u + 1e-9)) * (level != MISSING)

    def features(self, a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
        """Named by what they count and not by column, so that one classifier serves any table."""
        cells, swapped = self.comparer.compare(a, b)
        weights = self._weights(cells, self.m, self._frequency, self._entities)
        is_filled, pairs = cells.level != MISSING, np.arange(len(a))
        worth, worst = self._worth * is_filled, weights.argmin(axis=1)
        compared = worth.sum(axis=1) + 1e-6
        changed = self.m[:, ~LEVELS.agrees].sum(axis=1)
        best = np.sort(np.column_stack([weights, np.zeros(len(a))]), axis=1)
        differs = np.where(weights[pairs, worst] < 0, 0, np.nan)
        unlike = ~LEVELS.agrees[cells.level]
        together = np.full(len(a), np.nan)
        for one, other in combinations(np.argsort(-self._worth, kind="stable")[:MOST_COLUMNS], 2):
            together = np.fmax(
                together, np.where(unlike[:, one] & unlike[:, other], self._together[one, other], np.nan)
            )
        features = {
            "differs_alone": np.fmin.reduce(np.where(unlike, self._alone, np.nan), axis=1),
            "differ_together": together,
            "match_odds": self.log_odds(cells, swapped),
            "usual_weight": self._weights(cells, self._usual_m, self._row_frequency, self.rows).sum(axis=1),
            "weight_for": np.maximum(weights, 0).sum(axis=1),
            "weight_lost": np.minimum(weights, 0).sum(axis=1),
            "weight_best": best[:, -1],
            "weight_second": best[:, -2],
            "weight_worst": best[:, 0],
            "worst_dirtiness": changed[worst] / np.median(changed) + differs,
            "worst_rarity": self._worth[worst] + differs,
            "cells_swapped": swapped.sum(axis=1) / 2,
            "cells_compared": compared,
            "cells_one_sided": ((cells.mine > 0) != (cells.theirs > 0)) @ self._worth,
            "cells_same": (worth * (cells.level == LEVELS["same"])).sum(axis=1),
            "cells_alike": (worth * (cells.similarity >= 0.75)).sum(axis=1),
            "cells_unlike": (worth * (cells.similarity < 0.45)).sum(axis=1),
            "cells_similarity": (worth * cells.similarity).sum(axis=1) / compared,
            "cells_contained": (worth * np.maximum(cells.similarity, cells.contained)).sum(axis=1) / compared,
            "cells_worst": (worth * (1 - cells.similarity)).max(axis=1),
            "cells_edits": cells.edits.sum(axis=1),
            "cells_other_digits": (worth * cells.other_digits).sum(axis=1),
            "cells_size": cells.size.sum(axis=1),
        }
        inexact = 1 - np.median(self.m[:, LEVELS["same"]])
        of_table = len(self._columns), np.quantile(changed, 0.4, method="lower"), inexact, self._blank, self.duplicates
        features |= {name: np.full(len(a), value) for name, value in zip(OF_TABLE, of_table, strict=True)}
        for role, parts in OF_ROLES.items():
            is_own = is_filled & (self.comparer.roles == role)
            least_alike = np.where(is_own, cells.similarity, np.inf).argmin(axis=1)
            own = {"weight": (weights * is_own).sum(axis=1), "best": np.where(is_own, weights, -50).max(axis=1)}
            for part in parts:
                values = own[part] if part in own else getattr(cells, part)[pairs, least_alike]
                features[f"{role}_cell_{part}"] = np.where(is_own.any(axis=1), values, np.nan)
        return features


def _but_one(counts: np.ndarray) -> np.ndarray:
    """Counts of pairs, without the pair that is being judged by them."""
    return np.maximum(counts - 1, 0)
