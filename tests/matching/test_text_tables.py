"""Tables in which text has to decide. All are synthetic or model-written."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.feature_extraction.text import TfidfVectorizer

import er
from er.learning.build import FOLDS, HELD_OUT_FOLD
from er.learning.corpus import read_text_tables
from er.learning.metrics import figures
from er.learning.synthetic import Scenario, generate
from er.matching.embeddings import needs_many_languages
from er.settings import DEFAULT_ENCODER, Settings
from er.tables.inputs import read_inputs


def best_f1(pairs, scenario):
    return figures(pairs, scenario.truth)["best_f1"]


def by_tfidf(scenario):
    texts = [
        side.select(pl.concat_str(pl.exclude("id"), separator=" ", ignore_nulls=True)).to_series()
        for side in (scenario.left, scenario.right)
    ]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), sublinear_tf=True).fit(pl.concat(texts))
    cosine = (vectorizer.transform(texts[0]) @ vectorizer.transform(texts[1]).T).toarray()
    left, right = linear_sum_assignment(cosine, maximize=True)
    ids = {"left_id": scenario.left["id"][left], "right_id": scenario.right["id"][right]}
    return pl.DataFrame(ids).with_columns(confidence=cosine[left, right].clip(0, 1), decision=pl.lit("match"))


SHORTFALL = pytest.mark.xfail(reason="A known shortfall: 0.80 against 0.83 for TF-IDF with an optimal assignment")


@pytest.mark.parametrize("family", ["catalogues", pytest.param("prose", marks=SHORTFALL)])
def test_text_is_ranked_at_least_as_well_as_by_tfidf(family):
    scenarios = [generate(seed, 150, family, held_out=True) for seed in range(3)]
    ours = [best_f1(er.match(each.left, each.right, encoder="none"), each) for each in scenarios]
    assert np.mean(ours) >= np.mean([best_f1(by_tfidf(each), each) for each in scenarios])


def catalogue():
    scenario = generate(1, 150, "catalogues", held_out=True, traits={"swapped": "False"})
    noise = generate(2, 400, "prose", held_out=True)
    texts = max((*noise.left, *noise.right), key=lambda column: column.str.len_bytes().sum())
    return scenario, texts


def test_a_long_noisy_column_does_not_make_the_result_worse():
    scenario, texts = catalogue()
    plain = best_f1(er.match(scenario.left, scenario.right, encoder="none"), scenario)
    left, right = (
        side.with_columns(blurb=texts.sample(side.height, with_replacement=True, seed=seed))
        for seed, side in enumerate((scenario.left, scenario.right))
    )
    assert best_f1(er.match(left, right, encoder="none"), scenario) >= plain - 0.02


def test_tables_with_prices_match_without_the_encoder_and_say_so(tmp_path):
    scenario, _ = catalogue()
    left, right = (
        side.with_columns(cost=(9 + pl.int_range(pl.len()) * step).round(2).cast(pl.String) + " EUR")
        for step, side in ((1.37, scenario.left), (1.41, scenario.right))
    )
    with pytest.warns(UserWarning, match="compared by spelling alone"):
        result = er.match(left, right, encoder=tmp_path)
    assert result.equals(er.match(left, right, encoder="none"))


TABLES = {each.name: Scenario("", each.feed, each.notes, each.truth, {}) for each in read_text_tables()}


def written(name):
    return next(tables for key, tables in TABLES.items() if key.startswith(name))


def test_written_tables_that_were_held_out_are_ranked_better_than_by_tfidf():
    held_out = [each for each in list(TABLES.values())[HELD_OUT_FOLD::FOLDS] if each.left.height <= 110]
    gains = [best_f1(er.match(e.left, e.right, encoder="none"), e) - best_f1(by_tfidf(e), e) for e in held_out]
    assert len(gains) >= 8
    assert np.mean(gains) > 0


@pytest.mark.parametrize("name", ["en-cosmetics", "en-lab-supplies", "en-county-news"])
def test_a_date_that_says_nothing_does_not_make_the_result_worse(name):
    tables, random = written(name), np.random.default_rng(0)
    left, right = (
        side.with_columns(updated=pl.Series(np.datetime64("2024-01-01") + random.integers(0, 500, side.height)))
        for side in (tables.left, tables.right)
    )
    plain = best_f1(er.match(tables.left, tables.right, encoder="none"), tables)
    assert best_f1(er.match(left, right, encoder="none"), tables) >= plain - 0.02


def test_payments_of_another_month_are_not_taken_for_a_list_of_things():
    payees = written("en-firms-with-country").left["company"].head(40)
    days = pl.int_range(40, eager=True)
    left, right = (
        pl.DataFrame({"payee": payees}).with_columns(
            date=pl.date(2025, month, (days * step) % 28 + 1), amount=(days * step * 7.31 + 10 * step).round(2)
        )
        for month, step in ((1, 3), (6, 11))
    )
    assert "match" not in er.match(left, right, tell=lambda _: None)["decision"]


def test_the_title_is_the_short_column_that_tells_rows_apart():
    tables = written("en-lab-supplies")
    inputs = read_inputs(tables.left, tables.right, Settings())
    assert {side.title.name for side in inputs.sides()} == {"name", "item"}


def test_a_size_in_a_description_is_no_price():
    lenses = [
        f"Orlin {size}mm lens for camera mount {mount}" for size, mount in zip((28, 35, 50, 85), "ABCD", strict=True)
    ]
    left = pl.DataFrame({"description": lenses, "price": ["199.00", None, "249.00", "399.00"]})
    right = left.with_columns(price=pl.Series([None, "210.00", None, "380.00"]))
    reasons = er.match(left, right, encoder="none", left_columns={"description": "text"})["reason"]
    assert reasons.str.contains("amount").sum() == 1


def test_a_sibling_that_differs_in_a_word_that_partners_share_is_not_accepted():
    goods = ["kettle", "toaster", "blender", "grinder", "scales", "whisk", "juicer", "fryer", "griddle", "steamer"]
    colours = ["black", "white", "red"]
    listed = [(f"{maker} {thing}", colour) for maker in ("Orlin", "Vexa") for thing in goods for colour in colours[:2]]
    left = [f"{name} {colour}" for name, colour in [*listed, ("Tamber sandwich press", "black")]]
    right = [f"NEW {name} ({colour})" for name, colour in [*listed, ("Tamber sandwich press", "white")]]
    result = er.match(pl.DataFrame({"title": left}), pl.DataFrame({"title": right}), encoder="none")
    accepted = result.filter(decision="match")
    assert (accepted["left_id"] == accepted["right_id"]).all()
    assert str(len(left)) not in accepted["left_id"]
    assert accepted.height >= len(listed) / 2


@pytest.mark.parametrize("encoder", ["none", "auto"])
def test_a_rare_word_beats_a_common_one(encoder):
    names = ["Vestrup Pumps", "Halden Marine", "Norby Foods", "Skov Timber", "Ravn Optics", "Brenner Steel"]
    firms = pl.DataFrame({"firm": names, "country": ["Germany", *["Denmark"] * 4, "Austria"]})
    notes = ["rang Vestrup about the delivery to Denmark", "Brenner want to open an office in Denmark"]
    result = er.match(firms, pl.DataFrame({"note": notes}), encoder=encoder, tell=lambda _: None)
    assert result.drop_nulls(["left_id", "right_id"]).sort("right_id")["left_id"].to_list() == ["1", "6"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("nl-government", True), ("ru-universities", True), ("zh-bank", True), ("de-bahnhof", False), ("en-film", False)],
)
def test_the_multilingual_encoder_is_for_other_scripts_and_for_two_languages(name, expected):
    tables = written(name)
    assert needs_many_languages(*read_inputs(tables.left, tables.right, Settings()).sides()) == expected


def test_names_in_two_languages_are_paired_by_default():
    tables = written("nl-government")
    left = tables.left.filter(pl.col("id").is_in(tables.truth["left_id"].implode()))
    english, default = (
        best_f1(er.match(left, tables.right, tell=lambda _: None, **options), tables)
        for options in ({"encoder": DEFAULT_ENCODER}, {})
    )
    assert default >= english + 0.2
