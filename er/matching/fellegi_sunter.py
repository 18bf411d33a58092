"""The Fellegi-Sunter model: match weights, their term-frequency limit, and m-probabilities estimated by EM.

A comparison's match weight is log(m / u): how much likelier its level is for partners than for strangers.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from er.arrays import components, occurrences, probability
from er.fields.comparison import MISSING, Comparison, Pairs, Parameters
from er.fields.registry import Comparers
from er.fields.spelling import MIXER
from er.matching.cardinality import Cardinality, marginals
from er.matching.contradictions import learn_lags
from er.parallel import in_threads

MOST_PATTERNS = 48
LONGEST_SERIES = 60
NEAR_DAYS = 3
WORTH_THREADS = 10_000  # records
# How many combinations of all degrees of commonness are counted in with those of one degree.
POOLED = 30
SPARE_BITS = np.uint64(22)  # a hash without these sorts faster, and still tells millions of values apart


@dataclass
class Compared:
    pairs: Pairs
    comparisons: list[Comparison]
    ceiling: np.ndarray  # the most that the agreeing values can weigh together

    @property
    def claim(self) -> np.ndarray | None:
        """Which of its note's payments each pair is about, where there are amounts."""
        return next((each.details["claim"] for each in self.comparisons if each.kind == "amount"), None)

    def take(self, chosen: np.ndarray) -> "Compared":
        return Compared(self.pairs.take(chosen), [each.take(chosen) for each in self.comparisons], self.ceiling[chosen])

    def weights(self, parameters: Parameters) -> tuple[list[np.ndarray], np.ndarray]:
        """Each comparison's weight, and how much of their sum is counted twice, as a party's name and account are."""
        weights = [_weight(each, parameters) for each in self.comparisons]
        linked = (
            weight * _agrees(each)
            for each, weight in zip(self.comparisons, weights, strict=True)
            if each.values is not None
        )
        return weights, np.maximum(sum(linked, np.float32(np.log(parameters.lone_repeats)) - self.ceiling), 0)

    def total(self, parameters: Parameters) -> np.ndarray:
        weights, overlap = self.weights(parameters)
        return sum(weights, -overlap)


def _weight(comparison: Comparison, parameters: Parameters) -> np.ndarray:
    weight = parameters.log_m(comparison.name, comparison.levels)[comparison.level] + comparison.neg_log_u
    usage = parameters.usage.get(comparison.name, 1.0)
    if usage == 1:
        return weight
    # A column that the notes seldom speak of says less when it agrees, and less when it does not.
    return np.where(
        weight > 0, np.maximum(weight + np.float32(np.log(usage)), 0), weight * np.float32(min(1, 3 * usage))
    )


def _agrees(comparison: Comparison) -> np.ndarray:
    return (comparison.level != MISSING) & (comparison.neg_log_u > 0.5) & comparison.levels.agrees[comparison.level]


class Repeats(NamedTuple):
    others: np.ndarray  # per record, how many others have the same values
    commonness: np.ndarray  # per record, a degree of how common its values are one by one
    once: np.ndarray  # per degree, how many combinations stand once
    twice: np.ndarray
    bunching: float


class TermFrequencies:
    """Comparers that agree together are no rarer than the share of records that have all those values."""

    def __init__(self, record_rows: int, days: np.ndarray | None) -> None:
        self.rows, self.days = record_rows, days
        self._repeats: dict[tuple[str, ...], Repeats] = {}
        self._shared: dict[str, np.ndarray] = {}

    def of(self, pairs: Pairs, comparisons: list[Comparison]) -> np.ndarray:
        telling = [each for each in comparisons if each.values is not None][:63]
        pattern, total = np.zeros(pairs.size, np.int64), np.zeros(pairs.size, np.float32)
        for at, each in enumerate(telling):
            agrees = _agrees(each)
            pattern |= agrees.astype(np.int64) << at
            total += each.neg_log_u * agrees
        # How many further rows with these values to expect. For values seen once, that is Good and Turing's estimate.
        unseen = np.exp(-0.4 * total)
        further = 2 * unseen / (self.rows + 2)
        same_days = sum((_agrees(each) for each in comparisons if each.kind == "date"), np.zeros(pairs.size))
        patterns, place, counts = np.unique(pattern, return_inverse=True, return_counts=True)
        usual = np.argsort(-counts, kind="stable")[:MOST_PATTERNS]
        agreeing = {number: [each for at, each in enumerate(telling) if patterns[number] >> at & 1] for number in usual}
        if self.rows > WORTH_THREADS:
            list(
                in_threads(self._count, (own for own in agreeing.values() if own and _names(own) not in self._repeats))
            )
        for number, own in agreeing.items():
            if own:
                others, commonness, once, twice, bunching = self._count(own)
                chosen = np.flatnonzero(place == number)
                seen, degree = others[pairs.record[chosen]], commonness[pairs.record[chosen]]
                if_single = np.minimum((2 * twice[degree] + 2 * unseen[chosen]) / (once[degree] + 2), 0.7)
                further[chosen] = np.where(
                    seen > 0, seen * bunching ** (same_days[chosen] * (seen < LONGEST_SERIES)), if_single
                )
        return -np.log((further + 1e-30) / (self.rows + 2)).astype(np.float32)

    def _count(self, agreeing: list[Comparison]) -> Repeats:
        names = _names(agreeing)
        if names not in self._repeats:
            together = np.zeros(self.rows, np.uint64)
            for values in (each.values for each in agreeing if each.values is not None):
                together = together * MIXER + values
            count = occurrences(together >> SPARE_BITS)
            # A combination of common values, such as the largest payee and a round amount, is likelier to recur.
            logs = (np.log1p(np.maximum(self._sharing(each) - count, 0), dtype=np.float32) for each in agreeing)
            commonness = (sum(logs, np.zeros(self.rows, np.float32)) / 2).astype(np.uint16)
            once, twice = (np.bincount(commonness, count == times) / times for times in (1, 2))
            pooled = min(POOLED / (once.sum() + 1), 1)
            once, twice = ((each + pooled * (each.sum() - each)) for each in (once, twice))
            others, commonness = (each.astype(np.min_scalar_type(each.max())) for each in (count - 1, commonness))
            self._repeats[names] = Repeats(others, commonness, once, twice, self._bunching(together, count))
        return self._repeats[names]

    def _sharing(self, comparison: Comparison) -> np.ndarray:
        """Per record, how many records have its value."""
        if comparison.name not in self._shared:
            self._shared[comparison.name] = occurrences(np.asarray(comparison.values) >> SPARE_BITS).astype(np.int32)
        return self._shared[comparison.name]

    def _bunching(self, value: np.ndarray, count: np.ndarray) -> float:
        """How often records with equal values fall on near days, against chance. A monthly series never does."""
        if self.days is None:
            return 1.0
        chosen = np.flatnonzero((count > 1) & (count <= LONGEST_SERIES) & ~np.isnan(self.days))
        if not len(chosen):
            return 1.0
        days = self.days[chosen]
        near = _near_pairs((value[chosen] >> np.uint64(32)) * 1e6 + days)
        by_chance = (count[chosen] - 1).sum() * _near_pairs(days) / (len(days) * (len(days) - 1) + 1)
        return float(np.clip((near + 3) / (by_chance + 3), 0.05, 5))


def _names(comparisons: list[Comparison]) -> tuple[str, ...]:
    return tuple(each.name for each in comparisons)


def _near_pairs(days: np.ndarray) -> int:
    ordered = np.sort(days)
    return int((np.searchsorted(ordered, ordered + NEAR_DAYS, "right") - np.arange(1, len(days) + 1)).sum())


EM_ROUNDS = 6
SURE = 0.8
USAGE_PRIOR_STRENGTH = 5
PLAUSIBLE_LOG_ODDS = -1.0
REPEATS_PRIOR_STRENGTH = 4


def estimate_parameters(
    fields: Comparers, cardinality: Cardinality, compared: Compared, note_count: int, parameters: Parameters
) -> None:
    """Expectation maximisation over the candidates of `note_count` notes."""
    possible = cardinality.most_pairs * note_count / cardinality.note_rows
    rivals = cardinality.among(compared.pairs, compared.claim)
    for _ in range(EM_ROUNDS):
        total = compared.total(parameters)
        belief = probability(marginals(rivals, total + cardinality.prior_log_odds(parameters.partnered)))
        parameters.partnered = float(np.clip((belief.sum() + 3) / (possible + 4.5), 0.01, 0.9))
        for each in compared.comparisons:
            counts = np.bincount(each.level, belief, len(each.levels.each))
            # No pair may vouch for itself: one odd pair is not a habit.
            counts = np.maximum(counts - 1.0, 0)
            counts[MISSING] = 0
            counts += each.levels.prior_strength * each.levels.m_probabilities
            parameters.m_probabilities[each.name] = (counts / counts.sum()).tolist()
    _learn_usage(compared, belief, parameters)
    log_odds = total + cardinality.prior_log_odds(parameters.partnered)
    parameters.lone_repeats = _lone_repeats(rivals.take(log_odds > PLAUSIBLE_LOG_ODDS), cardinality, parameters)
    sure = belief >= SURE
    parameters.typical_weight = float(np.median(total[sure])) if sure.sum() >= 8 else float("nan")
    parameters.lags = learn_lags(compared.comparisons, sure)
    fields.learn(compared.pairs.take(sure), parameters)


def _lone_repeats(plausible: Pairs, cardinality: Cardinality, parameters: Parameters) -> float:
    """How often two look-alikes lack their partners, as a share of what chance would bring.

    The same gift made twice is a trap only if each table can hold one and miss the other. Many tables list a party's
    rows either all or not at all. That shows in few blocks of two rows against one, beside many of two against two.
    """
    if cardinality.shared or not plausible.size:
        return 1.0
    block = components(*plausible)
    records, notes = (np.bincount(block[np.unique(rows, return_index=True)[1]]) for rows in plausible)
    whole = ((records == 2) & (notes == 2)).sum()
    pairs, share = parameters.partnered * cardinality.most_pairs, 1.0
    for rows, mine, theirs in ((cardinality.record_rows, records, notes), (cardinality.note_rows, notes, records)):
        by_chance = 2 * (rows - pairs) / pairs
        lone = ((mine == 2) & (theirs == 1)).sum()
        share *= min((lone / by_chance + REPEATS_PRIOR_STRENGTH) / (whole + REPEATS_PRIOR_STRENGTH), 1)
    return float(share)


def _learn_usage(compared: Compared, belief: np.ndarray, parameters: Parameters) -> None:
    for kind in ("words", "code"):
        agreeing = {
            each.name: float(belief @ ((each.level != MISSING) & each.levels.agrees[each.level])) + USAGE_PRIOR_STRENGTH
            for each in compared.comparisons
            if each.kind == kind
        }
        parameters.usage |= {name: count / max(agreeing.values()) for name, count in agreeing.items()}
