"""What we claim of the shipped model, on tables that it was not fitted to."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import er
from er.learning.build import HELD_OUT_FOLD, language_folds
from er.learning.corpus import read_months
from er.learning.metrics import PAIR, figures, judge
from er.learning.synthetic import generate
from er.matching import Linker, shipped_model
from er.matching.classifier import computed_features, load_model, with_rivals
from er.matching.sums.features import sum_features
from er.settings import Settings
from er.tables.inputs import read_inputs


def linked(left, right, settings=None):
    inputs = read_inputs(left, right, settings or Settings())
    return inputs, Linker.fitted(inputs, settings or Settings())


def pooled(results):
    """The figures of several tables together."""
    ids = [pl.format("{}/{}", "table", side).alias(side) for side in PAIR]
    found, truth = (
        pl.concat((frame.with_columns(table=at).with_columns(ids) for at, frame in enumerate(frames)), how="diagonal")
        for frames in zip(*results, strict=True)
    )
    return figures(found, truth)


@pytest.fixture(scope="module")
def months():
    """Months in languages and trades that the classifiers were calibrated on, but not fitted to."""
    every = read_months()
    held_out = [month for month, fold in zip(every, language_folds(every), strict=True) if fold == HELD_OUT_FOLD]
    months = [(month, *linked(month.feed, month.notes)) for month in held_out]
    for *_, linker in months:
        # No model changes the evidence, so it is gathered once.
        linker.evidence = cache(linker.evidence)
    return months


@pytest.fixture(scope="module")
def shipped_figures(months):
    return figures_with(shipped_model(), months)


def figures_with(model, months):
    return pooled(
        (inputs.with_ids(linker.link(Settings(), model).pairs), month.truth) for month, inputs, linker in months
    )


def test_confidences_are_calibrated_on_realistic_months(shipped_figures):
    assert shipped_figures["calibration_error"] <= 0.04
    assert shipped_figures["precision"] >= 0.99
    assert shipped_figures["recall"] >= 0.5


def test_confidences_are_calibrated_on_synthetic_tables():
    scenarios = [
        generate(seed, 600, family, held_out=True) for seed, family in enumerate(("notes", "feeds", "invoices"))
    ]
    results = ((er.match(each.left, each.right).drop_nulls(PAIR)[:, :4], each.truth) for each in scenarios)
    assert pooled(results)["calibration_error"] <= 0.02


def test_the_classifier_ranks_better_than_the_match_weights_alone(months, shipped_figures):
    class MatchWeightsAlone(type(shipped_model())):
        def score(self, candidates, cardinality):
            scored = super().score(candidates, cardinality)
            return scored.with_columns(confidence=(1 / (1 + (-pl.col("marginal_log_odds")).exp())).cast(pl.Float32))

    alone = figures_with(MatchWeightsAlone(**vars(shipped_model())), months)
    assert shipped_figures["best_f1"] >= alone["best_f1"] + 0.01


def test_the_encoder_finds_names_that_spelling_does_not():
    left = ["Northgate Physicians", "Harbour Automobile Repair", "Linden Attorneys", "Oakfield Children's Nursery"]
    right = ["Northgate Doctors", "Harbour Car Mechanics", "Linden Lawyers", "Oakfield Kindergarten"]
    decoys = ["Northgate Bakery", "Harbour Florist", "Linden Plumbing", "Oakfield Butchers"]
    tables = pl.DataFrame({"name": left}), pl.DataFrame({"name": right + decoys})

    def belief(encoder):
        inputs, linker = linked(*tables)
        scored = inputs.with_ids(linker.score(linker.candidates(encoder)))
        return scored.filter(pl.col("left_id") == pl.col("right_id"))["confidence"].sum()

    assert belief(Settings.encoder) >= belief("none") + 0.5


@pytest.mark.parametrize("family", ["notes", "feeds", "people"])
def test_blocking_keeps_the_true_pairs_among_few_candidates(family):
    scenario = generate(7, 2000, family, held_out=True)
    inputs, linker = linked(scenario.left, scenario.right)
    linker.evidence("none")
    compared = inputs.with_ids(linker.compared()).select(PAIR)
    assert judge(scenario.truth, compared)["correct"].mean() >= 0.985
    assert compared.height <= 40 * scenario.left.height


def test_the_list_of_features_is_what_the_pipeline_computes(months):
    others = [linked(each.left, each.right)[1] for each in (generate(1, 60, name) for name in ("events", "people"))]
    names = ["Harbour Physicians", "Harbour Doctors", "Harbour Florist", "Linden Florist"]
    others.append(linked(pl.DataFrame({"name": names[::2]}), pl.DataFrame({"name": names[1::2]}))[1])
    people = pl.DataFrame({"first name": [*"ABCDEF"], "town": ["Leeds", "York"] * 3, "surname": names + names[:2]})
    people = people.with_columns(pl.col("first name") + "lex")
    others.append(linked(people, people)[1])
    seen = set()
    for linker in [*others, *(linker for *_, linker in months)]:
        evidence = linker.evidence(Settings.encoder)
        first = np.zeros(evidence.candidates.height, np.float32)
        seen |= set(with_rivals(evidence.candidates, first, evidence.cardinality).columns)
        if not evidence.sums.is_empty():
            seen |= set(sum_features(evidence.sums, linker.score(evidence.candidates), 50).columns)
    seen = {name for name in seen if not name.startswith("level:")} - {"record", "note", "sum", "contradictions"}
    assert seen == computed_features()


def test_a_model_is_refused_if_it_needs_a_feature_that_is_gone(tmp_path):
    model = shipped_model()
    replace(model, sums=replace(model.sums, features=("moon_phase", *model.sums.features[1:]))).save(tmp_path)
    with pytest.raises(er.UserError, match="no longer computed: moon_phase"):
        load_model(tmp_path)


def test_a_model_of_a_later_format_is_refused(tmp_path):
    shipped_model().save(tmp_path)
    assert load_model(tmp_path).thresholds == shipped_model().thresholds
    header = json.loads((tmp_path / "match.json").read_text())
    (tmp_path / "match.json").write_text(json.dumps(header | {"format": 99}))
    with pytest.raises(er.UserError, match="format 99"):
        load_model(tmp_path)
