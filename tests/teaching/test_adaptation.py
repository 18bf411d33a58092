import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from er.arrays import probability
from er.fields.comparison import Pairs
from er.matching import Cardinality, shipped_model
from er.settings import Settings
from er.tables.inputs import read_input, read_inputs
from er.teaching.aliases import AliasFinder, merged
from er.teaching.correction import choose_thresholds, fit_correction
from er.teaching.promotion import figures, why_worse
from er.workspace.adaptation import Adaptation, Correction, TrainedModel, layout, spell_out
from er.workspace.local_features import LocalFeatures
from er.workspace.run import run_match

USUAL = {"0.998": 0.97}


def outcome(*groups):
    """From (confidence, right, wrong) counts."""
    rows = [(each, label) for each, right, wrong in groups for label in [True] * right + [False] * wrong]
    return pl.DataFrame(rows, ["confidence", "label"], orient="row").with_columns(clear=True)


def test_an_alias_is_spelled_out_and_the_longer_one_wins():
    notes = pl.DataFrame({"note": ["paid the landlord today", "Big Fox and fox", "landlord Harbour", "no alias"]})
    table = read_input(notes, "right", Settings(right_columns={"note": "name"}))
    aliases = {"landlord": "harbour ltd", "the landlord": "harbour ltd", "big fox": "ann lee", "fox": "tom reed"}
    words = spell_out(table.side, aliases)["words"].group_by("row").agg(pl.col("word").str.join(" "))
    assert set(words["word"]) == {"paid harbour ltd today", "ann lee and tom reed", "ltd harbour", "no alias"}


def test_a_phrase_is_an_alias_of_one_party_and_not_of_a_legal_form():
    names = [
        "Ashby Ltd",
        *["Harbour Ltd"] * 3,
        *["Reed Clinic"] * 3,
        *(f"Shop {letter * 3}" for letter in "abcdefghijklm"),
    ]
    notes = ["to account", *["to Harbour"] * 3, *["vet"] * 3, *names[7:]]
    records, notes = (
        read_input(pl.DataFrame({"name": each}), "left", Settings(left_columns={"name": "name"}))
        for each in (names, notes)
    )
    beliefs = pl.DataFrame({"record": np.argsort(records.place), "note": np.argsort(notes.place)}).cast(pl.Int64)
    unnamed = beliefs[[0, 4, 5, 6]].with_columns(source=pl.lit("name"))
    finder = AliasFinder(records.side, notes.side, ["name"])
    assert finder.find(beliefs.with_columns(belief=1.0, confirmed=True), unnamed) == {"vet": "reed clinic"}


def test_a_new_party_takes_over_an_alias():
    older = {"the landlord": "harbour", "the vet": "reed"}
    assert merged(older, {"landlord": "quay"}) == {"landlord": "quay", "the vet": "reed"}


def test_the_correction_finds_an_informative_feature_despite_wrong_verdicts():
    rng = np.random.default_rng(0)
    odds, signal, noise = rng.normal(0, 4, 2000), rng.normal(size=2000), rng.normal(size=2000)
    label = (rng.random(2000) < probability(odds + 1.5 * signal)) ^ (rng.random(2000) < 0.05)
    fitted = fit_correction(probability(odds), {"signal": signal, "noise": noise, "blank": noise * np.nan}, label)
    assert (
        fitted.terms["signal"][2] > 0.8
        and abs(fitted.terms.get("noise", [0])[-1]) < 0.2
        and "blank" not in fitted.terms
    )
    assert 0.03 < fitted.label_noise < 0.07


def test_wrong_verdicts_on_sure_pairs_do_not_make_the_model_doubt_them():
    fitted = fit_correction(np.full(200, 0.999), {}, np.arange(200) >= 10)
    assert fitted.apply(np.array([0.999]), [], Pairs(np.array([0]), np.array([0])))[0] > 0.995


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(-5, 5), st.floats(0.01, 0.49), st.floats(0.01, 0.49))
def test_two_rivals_never_both_become_likely(shift, one, other):
    corrected = Correction(shift).apply(np.array([one, other]), [], Pairs(np.array([0, 0]), np.array([0, 1])))
    assert corrected.min() <= 0.5 + 1e-6


def test_no_correction_gets_a_contradicted_pair_accepted(tmp_path):
    bank = pl.DataFrame(
        {"date": "2025-03-14", "amount": ["81.40", "12.00"], "currency": "EUR", "payee": ["Reed", "Wong"]}
    )
    notes = pl.DataFrame({"note": ["Reed $81.40 on 14 March 2025", "Wong 12.00 EUR on 14 March 2025"]})
    run = run_match(read_inputs(bank, notes, Settings()), Settings(), tmp_path)
    eager = Adaptation([], [], correction=Correction(shift=9.0)).model("eager", LocalFeatures(run.inputs))
    pairs = run.linker.link(Settings(), eager).pairs.sort("contradictions")
    assert pairs["confidence"].min() > 0.99
    assert pairs["decision"].to_list() == ["match", "review"]


def test_a_stored_adaptation_keeps_its_keys():
    correction = {"shift": 0.1, "stretch": 0.0, "terms": {"meaning": [0, 1, 2]}, "slip_rate": 0.04, "trusted_from": 1.0}
    stored = {"records": ["a"], "notes": ["b"], "aliases": {}, "correction": correction, "thresholds": {}, "base": "x"}
    adaptation = Adaptation.from_json(stored)
    assert (adaptation.correction.label_noise, adaptation.to_json()) == (0.04, stored)


def test_the_stored_feature_meaning_is_the_embeddings_cosine():
    inputs = read_inputs(pl.DataFrame({"name": ["Reed"]}), pl.DataFrame({"note": ["Reed Clinic"]}), Settings())
    features, scored = LocalFeatures(inputs), pl.DataFrame({"record": [0], "note": [0], "embedding_cosine": [0.5]})
    assert "meaning" in features.names(scored)
    assert next(features.of(scored, Cardinality.of(inputs, Settings.cardinality), ["meaning"])).tolist() == [0.5]


def test_the_interval_is_wide_when_labels_are_few():
    few, many = (figures(outcome((0.99, right, 0)), 0.97) for right in (10, 2000))
    assert few["precision"] == 1 and few["precision_low"] == pytest.approx(0.025 ** (1 / 10))
    assert many["precision_low"] > 0.998
    assert figures(outcome((0.5, 5, 5)), 0.97)["precision"] is None


def test_the_threshold_moves_only_as_far_as_labels_justify():
    table = np.array([0.9999] * 5000 + [0.96] * 100)

    def chosen(*groups):
        return choose_thresholds(outcome(*groups), table, USUAL)["0.998"]

    assert chosen((0.96, 60, 0)) < 0.96
    assert chosen((0.96, 5, 0)) == chosen((0.96, 40, 20)) == chosen((0.99, 190, 10)) == 0.97
    assert 0.975 < chosen((0.975, 20, 20), (0.9999, 50, 0)) < 0.9999


def test_a_model_that_accepts_more_is_worse_if_many_of_those_are_wrong():
    old = outcome((0.9, 40, 10))
    assert "only it accepts" in why_worse(outcome((0.99, 40, 10)), 0.97, old, 0.97)
    assert why_worse(outcome((0.99, 40, 0), (0.2, 0, 10)), 0.97, old, 0.97) is None
    assert "F1" in why_worse(old, 0.97, outcome((0.99, 40, 0), (0.2, 0, 10)), 0.97)


def stored_by_an_earlier_release(dated, threshold=0.97, **correction):
    """The model that such an adaptation gives today."""
    left = pl.DataFrame({"name": ["Reed Clinic", "Ashby Ltd"], "date": ["2025-03-14", "2025-03-25"]})
    inputs = read_inputs(left if dated else left.drop("date"), pl.DataFrame({"note": ["Reed", "Ashby"]}), Settings())
    layouts = layout(inputs.records), layout(inputs.notes)
    adaptation = Adaptation(*layouts, {}, Correction(**correction), {"0.998": threshold}, base="earlier")
    return adaptation.model("v1", LocalFeatures(inputs))


def test_an_earlier_correction_goes_on_helping_with_products_and_names_but_not_with_payments():
    names, payments = (stored_by_an_earlier_release(dated, shift=1.5, trusted_from=0.97) for dated in (False, True))
    assert names.correction.shift == 1.5 and names.may_lower_threshold(0.998) and names.threshold_for(0.998) <= 0.97
    assert not isinstance(payments, TrainedModel)


@pytest.mark.parametrize("dated", [False, True])
def test_an_upgrade_keeps_the_caution_that_verdicts_have_taught(dated):
    raised = stored_by_an_earlier_release(dated, threshold=0.9995, shift=0.1, trusted_from=0.97)
    assert raised.threshold_for(0.998) == 0.9995 and not raised.may_lower_threshold(0.998)
    doubting = stored_by_an_earlier_release(dated, threshold=0.9, shift=-2.0)
    assert doubting.correction.shift == -2 and doubting.threshold_for(0.998) == shipped_model().threshold_for(0.998)
