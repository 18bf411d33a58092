"""Fit the classifiers of a model to labelled examples, and measure a model on others."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
import polars as pl

from er.arrays import probability
from er.fields.comparison import PAIR
from er.learning.boosting import calibrated, fit_trees
from er.learning.examples import TEXT_TABLES, THINNED_TABLES, Example
from er.matching import Model
from er.matching.classifier import PairClassifier, are_events, with_rivals
from er.matching.decision import decide, is_clear
from er.matching.distinctions import DISTINCTIONS
from er.matching.sums.features import sum_features
from er.settings import Settings
from er.trees import BoostedTrees

SHARED = {"min_samples_leaf": 60, "l2_regularization": 10.0, "max_features": 0.5, "learning_rate": 0.1}
PARAMETERS = {
    "alone": SHARED | {"max_iter": 352, "max_leaf_nodes": 32},
    "among_rivals": SHARED | {"max_iter": 256, "max_leaf_nodes": 24, "learning_rate": 0.07, "max_features": 0.3},
    "sums": SHARED | {"max_iter": 288, "max_leaf_nodes": 16, "min_samples_leaf": 20, "l2_regularization": 3.0},
}
PRECISIONS = (0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9995, 0.9999)
LOWEST_THRESHOLD = 0.5
PLAINLY_RIGHT, PLAINLY_WRONG, THINNING = 9, -5, 5
USUAL_SUPPORT = 3  # of a group with even odds
# fmt: off
# Which way a date or an amount is off differs from table to table, and is already in the match weights.
NOT_FEATURES = {
    "record", "note", "label", "importance", "sum", "fold", "date_gap", "amount_gap", "time_gap", "contradictions",
    "status_warning", "are_events",
}
BESIDE_RIVALS = (
    "marginal_log_odds", "weight", "log_odds", "below_typical", "fields_for", "weight_against", "amount_weight",
    "date_weight", "date_apart", "words_weight", "code_weight", "leftover_weight", "log_rows", "partnered",
    "contradicted", "against_decoys", "fields_exact", "fields_inexact", "has_amounts", "has_dates", "title_ratio",
    "row_trigrams", "embedding_cosine", "trigrams_and_embedding", "amount_same", "amount_claims", "amount_roundness",
    "status_done", "leftover_party_left", "free_text", "date_lag_share", "amount_recalled", "row_words",
    "log_words_most", "amount_worked", "amount_booked", "amount_noted", "amount_reading", "amount_ratio",
    "amount_neg_log_u", "status_elsewhere", "status_open", "status_void", "status_direction", "leftover_party_found",
    "leftover_party_elsewhere", "words_covered", "codes_quoted", "month_weight", "overlap", "embedding_whitened",
    "embedding_crowding", "model_found_most", "model_found_least", "title_trigrams", "title_found_most", "names_only",
    "whole_trigrams", "lacks_word_least", "lacks_number_least", "lacks_all_least", "lacks_all_most",
)
# Endings of the features that may only raise a score, or only lower it. That keeps scores sane on unseen data.
RISING = (
    "weight", "_worst", "log_odds", "first", "below_typical", "_against", "_lead_least", "_lead_most", "trigrams",
    "embedding_cosine", "_and_embedding", "title_ratio", "_covered", "tie", "tie_least", "tie_most", "fineness",
    "beyond_chance", "weight_least", "how_usual", "partnered", "sure_share", "against_decoys", "fields_exact",
    "status_done", "status_direction", "party_found", "amount_same", "month_named",
    "_whitened", "_found_least", "_found_most",
    "row_words", "title_words", "numbers_shared", "lag_share", "recalled", "support", "count_stated", "shared_word",
)
FALLING = (
    "fields_against", "_rival", "belief_least", "belief_most", "amount_ratio", "leftover_share", "solutions",
    "codes_another", "amount_same_figure", "names_differ", "days_beyond_usual", "contradicted", "doubt_share",
    "fields_inexact", "party_left", "party_elsewhere", "status_elsewhere", "status_unbooked", "month_differs",
    "numbers_apart", "crowding", *DISTINCTIONS, "tries", "could_have_hit", "rival_elsewhere", "unexplained",
)
# fmt: on


class Fitted(NamedTuple):
    classifier: PairClassifier
    halves: list[BoostedTrees]  # like `alone`, each without the examples of one fold

    def unseen(self, example: Example) -> PairClassifier:
        """A classifier whose first step has not seen this example."""
        return self.classifier._replace(alone=self.halves[example.fold % 2])


def fit_model(name: str, fitting: Sequence[Example], calibrating: Sequence[Example]) -> Model:
    events = fit_pairs(*(list(filter(_are_events, examples)) for examples in (fitting, calibrating)))
    entities = fit_pairs(*(list(filterfalse(_are_events, examples)) for examples in (fitting, calibrating)))
    # Only payments add up.
    sums = _stack(fitting, (_sums(each, events.unseen(each)) for each in fitting))
    unseen_sums = _stack(calibrating, (_sums(each, events.classifier) for each in calibrating))
    of_sums = calibrated(_fit("sums", _thinned(sums, pl.col("support") - USUAL_SUPPORT), _features(sums)), unseen_sums)
    model = Model(name, events.classifier, entities.classifier, of_sums, {})
    # The labels of the tables of text were read only once, and one wrong label in 500 would set the threshold.
    checked = [each for each in calibrating if each.family not in (TEXT_TABLES, THINNED_TABLES)]
    return replace(model, thresholds=_thresholds(decided(model, checked, Settings(threshold=1))))


def fit_pairs(fitting: Sequence[Example], calibrating: Sequence[Example]) -> Fitted:
    pairs = _thinned(_stack(fitting, (each.evidence.candidates for each in fitting)), pl.col("marginal_log_odds"))
    alone_features = [name for name in _features(pairs) if name not in ("marginal_log_odds", "against_decoys")]
    # The second classifier must see first scores as they are on new data, so they come from the other half.
    halves = [_fit("alone", pairs.filter(pl.col("fold") != fold), alone_features) for fold in (0, 1)]
    rivals = _stack(fitting, (_beside_rivals(each, halves[each.fold % 2]) for each in fitting))
    added = [name for name in _features(rivals) if name not in pairs.columns]
    features = sorted({*added, *BESIDE_RIVALS} & set(rivals.columns))
    among_rivals = _fit("among_rivals", _thinned(rivals, pl.col("first_marginal_log_odds")), features)
    alone = _fit("alone", pairs, alone_features)
    among_rivals = calibrated(among_rivals, _stack(calibrating, (_beside_rivals(each, alone) for each in calibrating)))
    return Fitted(PairClassifier(alone, among_rivals), halves)


def _are_events(example: Example) -> bool:
    return are_events(example.evidence.candidates)


def _thinned(table: pl.DataFrame, log_odds: pl.Expr) -> pl.DataFrame:
    """Most pairs are plainly right or plainly wrong. A sample of those teaches as much, in a fraction of the time."""
    is_plain = pl.when("label").then(log_odds > PLAINLY_RIGHT).otherwise(log_odds < PLAINLY_WRONG)
    table = table.filter(~is_plain | (pl.int_range(pl.len()) % THINNING == 0))
    return table.with_columns(pl.col("importance") * pl.when(is_plain).then(THINNING).otherwise(1))


def decided(model: Model, examples: Sequence[Example], settings: Settings) -> pl.DataFrame:
    """The pairs that the model chooses in each example, with `example` and `label`."""
    chosen = []
    for number, each in enumerate(examples):
        pairs = decide(each.evidence, model, settings).pairs.join(each.truth, on=PAIR, how="left")
        chosen.append(pairs.with_columns(example=number, label=pl.col("kind").is_not_null()))
    return pl.concat(chosen, how="diagonal")


def _thresholds(pairs: pl.DataFrame) -> dict[str, float]:
    """For each precision, the lowest confidence above which the pairs reach it."""
    ranked = pairs.filter(is_clear()).sort("confidence", descending=True)
    precision = ranked["label"].cum_sum().to_numpy() / np.arange(1, ranked.height + 1)
    lowest = [ranked["confidence"][int(np.flatnonzero(precision >= aim).max(initial=0))] for aim in PRECISIONS]
    return {str(aim): max(threshold, LOWEST_THRESHOLD) for aim, threshold in zip(PRECISIONS, lowest, strict=True)}


def _beside_rivals(example: Example, alone: BoostedTrees) -> pl.DataFrame:
    candidates = example.evidence.candidates
    return with_rivals(candidates, alone.log_odds(candidates), example.evidence.cardinality)


def _sums(example: Example, classifier: PairClassifier) -> pl.DataFrame:
    sums = example.evidence.sums
    if sums.is_empty():
        return pl.DataFrame()
    pairs = _beside_rivals(example, classifier.alone)
    scored = pairs.with_columns(confidence=probability(classifier.among_rivals.log_odds(pairs)))
    return sum_features(sums, scored, example.evidence.cardinality.most_pairs).join(
        sums.select("sum", "label").unique(), on="sum", maintain_order="left"
    )


def _stack(examples: Sequence[Example], tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The labelled rows of all examples. A large table counts for more than a small one, but not in proportion."""
    parts = [
        table.select(pl.exclude("^level:.*$")).with_columns(
            importance=each.evidence.cardinality.note_rows**-0.25, fold=each.fold % 2
        )
        for each, table in zip(examples, tables, strict=True)
        if not table.is_empty()
    ]
    return pl.concat(parts, how="diagonal_relaxed", rechunk=True).drop_nulls("label")


def _features(table: pl.DataFrame) -> list[str]:
    return sorted(set(table.columns) - NOT_FEATURES)


def _fit(name: str, table: pl.DataFrame, features: Sequence[str]) -> BoostedTrees:
    trends = {each: -1 if each.endswith(FALLING) else int(each.endswith(RISING)) for each in features}
    return fit_trees(table, features, trends, **PARAMETERS[name])
