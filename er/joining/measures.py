"""Similarities from 0 to 1 between texts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process
from rapidfuzz.distance import JaroWinkler, Levenshtein

from er.arrays import in_parts
from er.matching import encode
from er.matching.limits import Limits, Measure, Span, best_partners
from er.messages import Progress
from er.parallel import core_count

# Each scorer, and what it gives for equal texts.
SCORERS: dict[str, tuple[Callable[..., Any], int]] = {
    "edit_ratio": (Levenshtein.normalized_similarity, 1),
    "jaro_winkler": (JaroWinkler.normalized_similarity, 1),
    "token_set": (fuzz.token_set_ratio, 100),
}
WORTH_THREADS = 20_000  # pairs
PAIRS_AT_ONCE = 20_000


class Spelling:
    def __init__(self, method: str, left: pl.Series, right: pl.Series) -> None:
        self.method, (self.scorer, self.full) = method, SCORERS[method]
        self.left, self.right = left.to_numpy(), right.to_numpy()
        self.lengths = [texts.str.len_chars().to_numpy() for texts in (left, right)]

    def of_pairs(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        texts = self.left[left].tolist(), self.right[right].tolist()
        return process.cpdist(*texts, scorer=self.scorer, dtype=np.float64, workers=_workers(len(left))) / self.full

    def of_tile(self, left: np.ndarray, right: np.ndarray, least: float) -> np.ndarray:
        texts, workers = (self.left[left].tolist(), self.right[right].tolist()), _workers(len(left) * len(right))
        cutoff = max(least, 0) * self.full
        scores = process.cdist(*texts, scorer=self.scorer, score_cutoff=cutoff, dtype=np.float32, workers=workers)
        return scores if self.full == 1 else scores / self.full

    def spans(self, least: float) -> list[Span]:
        # The shorter text's length as a share of the longer one's bounds both measures.
        # Jaro is at most (2 + share) / 3, and Winkler's bonus closes at most 0.4 of the gap to 1.
        share = {"edit_ratio": least, "jaro_winkler": 5 * least - 4}.get(self.method, 0)
        mine, theirs = self.lengths
        return [Span(mine * share, mine / share, theirs)] if share > 0 else []


class EmbeddingCosine:
    """The cosine of sentence embeddings."""

    def __init__(self, encoder: str, left: pl.Series, right: pl.Series) -> None:
        vectors = encode(pl.concat([left, right]), encoder)
        self.left, self.right = vectors[: len(left)], vectors[len(left) :]

    def of_pairs(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        parts = in_parts(len(left), PAIRS_AT_ONCE)
        cosines = [np.einsum("ij,ij->i", self.left[left[at]], self.right[right[at]], dtype=float) for at in parts]
        # Single-precision vectors leave a text a hair short of itself.
        return np.concatenate(cosines).round(5).clip(0, 1)

    def of_tile(self, left: np.ndarray, right: np.ndarray, least: float) -> np.ndarray:
        return (self.left[left] @ self.right[right].T).clip(0, 1)

    def spans(self, least: float) -> list[Span]:
        return []


class Indifferent:
    """Every pair scores 1."""

    def of_pairs(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.ones(len(left))

    def of_tile(self, left: np.ndarray, right: np.ndarray, least: float) -> np.ndarray:
        # A tile only shortlists. Were all its scores equal, every pair would be kept, so earlier keys score higher.
        return np.tile(1 + np.argsort(np.argsort(-right)).astype(np.float32), (len(left), 1))

    def spans(self, least: float) -> list[Span]:
        return []


class Average:
    """The weighted mean over columns. An empty value scores 0, and a pair with nothing to compare scores -1."""

    def __init__(
        self, method: str, left: pl.DataFrame, right: pl.DataFrame, weights: list[float], encoder: str
    ) -> None:
        both = list(zip(left, right, strict=True))
        self.measures: list[Measure] = [
            EmbeddingCosine(encoder, *texts) if method == "semantic" else Spelling(method, *texts) for texts in both
        ]
        self.filled = [((mine != "").to_numpy(), (theirs != "").to_numpy()) for mine, theirs in both]
        self.shares = [weight / sum(weights) for weight in weights]

    def of_pairs(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self._mean([measure.of_pairs(left, right) for measure in self.measures], left, right)

    def of_tile(self, left: np.ndarray, right: np.ndarray, least: float) -> np.ndarray:
        tiles = [measure.of_tile(left, right, needed) for measure, needed in self._needs(least)]
        # A key's only column is never empty.
        return tiles[0] if len(tiles) == 1 else self._mean(tiles, left[:, None], right)

    def spans(self, least: float) -> list[Span]:
        return [span for measure, needed in self._needs(least) for span in measure.spans(needed)]

    def _needs(self, least: float) -> list[tuple[Measure, float]]:
        """What each column must score for the mean to reach `least`, were all the others perfect."""
        return [(each, 1 - (1 - least) / share) for each, share in zip(self.measures, self.shares, strict=True)]

    def _mean(self, scores: list[np.ndarray], left: np.ndarray, right: np.ndarray) -> np.ndarray:
        total, compared = np.zeros_like(scores[0]), np.zeros(scores[0].shape, bool)
        for score, share, (mine, theirs) in zip(scores, self.shares, self.filled, strict=True):
            filled = mine[left] & theirs[right]
            total += score * share * filled
            compared |= filled
        total[~compared] = -1
        return total


def _workers(pairs: int) -> int:
    return core_count() if pairs > WORTH_THREADS else 1


def first_partners(limits: Limits, count: int) -> pl.DataFrame:
    """`left` and `right`: the first `count` partners that the limits allow each left key."""
    return best_partners(Indifferent(), limits, np.arange(len(limits.left_block)), 1, count, Progress()).drop("score")
