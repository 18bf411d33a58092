"""Train the shipped grouping classifier on synthetic tables."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from er.errors import UserError
from er.grouping.clusters import CLASSIFIER, MODEL_NAME
from er.grouping.examples import dirty_table, table_of_lookalikes, table_of_two_sources, table_with_duplicates
from er.grouping.pairs import ENDS, SCORES, TEXTS, Distinct, SelfSearch
from er.learning.boosting import calibrated, fit_trees
from er.messages import Progress
from er.settings import Settings
from er.tables.inputs import read_input
from er.trees import BoostedTrees, StoredModel


class Family(NamedTuple):
    make: Callable[[int, int], tuple[pl.DataFrame, pl.Series]]
    tables: int
    sizes: tuple[int, ...]
    importance: float = 1
    near_misses: float = 1  # their importance beside the other pairs


FAMILIES = (
    Family(table_with_duplicates, 143, (4, 8, 20, 60, 60, 120, 200, 200, 400, 500, 1000)),
    # Where any cell may be wrong, relatives can seldom be told from mistakes. `are_relatives` sees to those that can.
    Family(dirty_table, 133, (30, 80, 200, 300, 500, 700, 1200), importance=0.6, near_misses=0.2),
    Family(table_of_two_sources, 126, (12, 40, 120, 250, 400, 600, 1000)),
    Family(table_of_lookalikes, 200, (6, 12, 12, 25, 40, 80, 200), importance=2.5),
)
HELD_OUT_EVERY = 5
MOST_PAIRS, MOST_DUPLICATES = 2000, 300  # of one table
EASY_SHARE, HARD_SHARE = 0.2, 0.8  # of the pairs that are no duplicates, how many are kept
NEAR_MISS = 10.0  # log odds by the match weights
BINS = 200
RISING = (
    *("log_odds", "weight_against", "below_own", "below_best", "words_weight", "words_covered", "code_weight"),
    *(f"{text}_{name}" for text in TEXTS for name in ("covered", "rarest_shared_number")),
    *(f"{score}_below_best" for score in SCORES),
)
TRENDS = {
    **{f"{name}_{way}": 1 for name in RISING for way in ("least", "most")},
    **dict.fromkeys(("cells_same", "cells_alike", "cells_similarity", "cells_contained", *SCORES), 1),
    **dict.fromkeys(("usual_weight", "weight_for", "weight_lost", "weight_second", "weight_worst"), 1),
    **dict.fromkeys(("given_cell_similarity", "title_cell_similarity", "other_cell_similarity"), 1),
    **dict.fromkeys(("cells_unlike", "cells_worst", "cells_edits", "cells_other_digits"), -1),
    **dict.fromkeys(("given_cell_level", "date_cell_level", "amount_cell_level", "differ_together"), -1),
    "differs_alone": 1,
}
TREES = {
    "max_iter": 320,
    "learning_rate": 0.07,
    "max_leaf_nodes": 24,
    "min_samples_leaf": 60,
    "max_features": 0.15,
    "l2_regularization": 5,
}


def examples(family: Family, seed: int) -> pl.DataFrame:
    """Labelled pairs of one table: the candidates, and the pairs that they lead to when clusters are compared."""
    frame, entities = family.make(seed, family.sizes[seed % len(family.sizes)])
    try:
        distinct = Distinct(read_input(frame, "left", Settings()))
    except UserError:  # nothing but a row counter
        return pl.DataFrame()
    search = SelfSearch(distinct, Progress())
    found = search.candidates
    if found.is_empty():
        return pl.DataFrame()
    entity = np.empty(distinct.side.rows, np.int64)
    entity[distinct.of_row] = entities
    is_true = entity[found["a"]] == entity[found["b"]]
    links, true_links = (pl.concat([each, each.select(a="b", b="a")]) for each in (found, found.filter(is_true)))
    further = links.join(true_links, on="b").select(
        a=pl.min_horizontal("a", "a_right"), b=pl.max_horizontal("a", "a_right")
    )
    further = further.filter(pl.col("a") < pl.col("b")).unique().join(found, on=ENDS, how="anti").sort(ENDS)
    pairs = pl.concat([found, further.sample(min(further.height, found.height // 2), seed=seed)])
    pairs = pairs.sample(min(pairs.height, MOST_PAIRS), seed=seed)
    table = search.features(pairs).with_columns(label=entity[pairs["a"]] == entity[pairs["b"]], seed=seed)
    is_near_miss = ~pl.col("label") & (pl.col("match_odds") > NEAR_MISS)
    importance = family.importance * pairs.height**-0.3 * pl.when(is_near_miss).then(family.near_misses).otherwise(1.0)
    return _thinned(table.with_columns(importance=importance), seed)


def _thinned(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    """A sample in which each pair also counts for those left out. A hard pair is about a row's most similar."""
    label, below_best = pl.col("label"), pl.max_horizontal(f"{text}_similarity_below_best_most" for text in TEXTS)
    of_others = pl.when(below_best.fill_nan(-1) > -0.02).then(HARD_SHARE).otherwise(EASY_SHARE)
    share = pl.when(label).then(MOST_DUPLICATES / label.sum()).otherwise(of_others).clip(float(table.height < 100), 1)
    table = table.with_columns(pl.col("importance") / share, share=share)
    return table.filter(pl.col("share") > np.random.default_rng(seed).random(table.height)).drop("share")


def _binned(feature: pl.Series) -> pl.Series:
    """Rounded to its nearest quantile. With more values, scikit-learn takes minutes to find weighted ones."""
    values = feature.to_numpy()
    if feature.n_unique() <= BINS:
        return feature
    steps = np.unique(np.nanquantile(values, np.linspace(0, 1, BINS), method="nearest"))
    nearest = steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, values)]
    return pl.Series(feature.name, np.where(np.isnan(values), values, nearest))


def fit(table: pl.DataFrame) -> BoostedTrees:
    is_held_out = pl.col("seed") % HELD_OUT_EVERY == 0
    features = table.drop("label", "importance", "seed").columns
    fitted_on = table.filter(~is_held_out).with_columns(pl.col(features).map_batches(_binned, pl.Float32))
    return calibrated(fit_trees(fitted_on, features, TRENDS, **TREES), table.filter(is_held_out))


def build(folder: Path) -> None:
    wanted = [(family, seed) for family in FAMILIES for seed in range(family.tables)]
    tables = [examples(*each) for each in Progress(shown=True).track(wanted, "Generating", len(wanted))]
    trees = fit(pl.concat(table for table in tables if table.height))
    StoredModel({CLASSIFIER: trees}).save(folder, MODEL_NAME)
