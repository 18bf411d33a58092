"""The trained classifiers, and their files."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import best_rival, probability
from er.matching.cardinality import Cardinality, marginals
from er.matching.contradictions import Contradiction
from er.matching.features import pair_features
from er.matching.sums.features import SUM_FEATURES, sum_features
from er.shipped import shipped_folder
from er.trees import BoostedTrees, StoredModel

MODEL_NAME = "match"
KINDS = ("events", "entities")
AMONG_RIVALS = (
    "first",
    "first_marginal_log_odds",
    "rivals_belief_least",
    "rivals_belief_most",
    "sure_share",
    "doubt_share",
    "other_claims_belief",
)
# These two are the commonest, and mean very different things for a pair's chances.
CONTRADICTED = {"party_contradicted": int(Contradiction.PARTY), "status_contradicted": int(Contradiction.STATUS)}
# Each is compared with its best rival's, which counts as at least this much: what a stranger in a long list reaches.
COMPARED_WITH_RIVALS = {
    **dict.fromkeys(("first", "weight"), -20.0),
    **dict.fromkeys(
        ("title_ratio", "title_trigrams", "row_trigrams", "row_words", "title_words", "embedding_cosine"), 0.0
    ),
    **dict.fromkeys(
        ("embedding_whitened", "model_found_most", "model_found_least", "title_found_most", "whole_trigrams"), 0.0
    ),
    "trigrams_and_embedding": 0.9,
}


class PairClassifier(NamedTuple):
    alone: BoostedTrees  # sees one pair
    among_rivals: BoostedTrees  # sees that score beside those of the pair's rivals


@dataclass(frozen=True)
class Model:
    name: str
    # An amount and a date may settle an event with no name in common. Nothing of the kind holds for a product.
    events: PairClassifier  # payments, and other things that happened on a day
    entities: PairClassifier
    sums: BoostedTrees  # sees a group
    thresholds: dict[str, float]  # for each precision, the confidence that gave it on data not fitted to
    fingerprint: str = ""  # of the stored trees

    def score(self, candidates: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
        """The candidates with their `confidence`."""
        classifier = self.events if are_events(candidates) else self.entities
        table = with_rivals(candidates, classifier.alone.log_odds(candidates), cardinality)
        return table.with_columns(confidence=probability(classifier.among_rivals.log_odds(table)))

    def score_sums(self, sums: pl.DataFrame, scored: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
        """The pairs of each possible group, with the group's `confidence`. `scored` are the pairs it competes with."""
        groups = sum_features(sums, scored, cardinality.most_pairs)
        groups = groups.select("sum", confidence=probability(self.sums.log_odds(groups)))
        return sums.join(groups, on="sum", maintain_order="left")

    def threshold_for(self, precision: float) -> float:
        return float(np.interp(precision, [float(aim) for aim in self.thresholds], list(self.thresholds.values())))

    def may_lower_threshold(self, precision: float) -> bool:
        """Whether tables that look easy may accept pairs below `threshold_for`."""
        return True

    def save(self, folder: Path) -> None:
        classifiers = {
            f"{kind}_{step}": trees for kind in KINDS for step, trees in getattr(self, kind)._asdict().items()
        }
        classifiers["sums"] = self.sums
        StoredModel(classifiers, thresholds=self.thresholds).save(folder, MODEL_NAME)


def load_model(folder: Path) -> Model:
    stored = StoredModel.load(folder, MODEL_NAME, computed_features())
    events, entities = (
        PairClassifier(*(stored.classifiers[f"{kind}_{step}"] for step in PairClassifier._fields)) for kind in KINDS
    )
    return Model(
        "shipped",
        events,
        entities,
        stored.classifiers["sums"],
        thresholds=stored.thresholds,
        fingerprint=stored.fingerprint,
    )


def computed_features() -> set[str]:
    """Every feature that the classifiers can be given."""
    leads = (f"{name}_lead_{end}" for name in COMPARED_WITH_RIVALS for end in ("least", "most"))
    return {*pair_features(), *AMONG_RIVALS, *CONTRADICTED, *leads, *SUM_FEATURES}


@cache
def shipped_model() -> Model:
    return load_model(shipped_folder("models"))


def are_events(candidates: pl.DataFrame) -> bool:
    return bool(candidates["are_events"].head(1).sum())


def with_rivals(candidates: pl.DataFrame, first: np.ndarray, cardinality: Cardinality) -> pl.DataFrame:
    """Add the `first` score of each pair, and how it stands against the other pairs of its two rows."""
    table = candidates.with_columns(first=first)
    pairs = cardinality.rivals(table)
    marginal_log_odds = marginals(pairs, first)
    features = {"first_marginal_log_odds": marginal_log_odds}
    for name in set(COMPARED_WITH_RIVALS) & set(table.columns):
        score = table[name].to_numpy()
        least = COMPARED_WITH_RIVALS[name]
        leads = [score - best_rival(rows, np.fmax(score, least), fill=least) for rows in pairs]
        features[f"{name}_lead_least"], features[f"{name}_lead_most"] = np.minimum(*leads), np.maximum(*leads)
    belief = probability(marginal_log_odds)
    claimed = [np.bincount(rows, belief)[rows] - belief for rows in pairs]
    features["rivals_belief_least"], features["rivals_belief_most"] = np.minimum(*claimed), np.maximum(*claimed)
    if "amount_claim" in table.columns:
        # The note's other payments, or other readings of its one payment.
        note = table["note"].to_numpy()
        features["other_claims_belief"] = np.bincount(note, belief)[note] - belief - claimed[1]
    flags = table["contradictions"].to_numpy()
    features |= {name: (flags & flag > 0).astype(np.float32) for name, flag in CONTRADICTED.items()}
    sure = float((belief > 0.95).sum())
    shares = {
        "sure_share": (sure + 1) / (cardinality.most_pairs + 2),
        "doubt_share": ((belief > 0.2).sum() - sure + 1) / (sure + 5),
    }
    return table.with_columns(**features, **shares)
