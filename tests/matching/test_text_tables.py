"""Tables in which text has to decide. All are synthetic."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.feature_extraction.text import TfidfVectorizer

import er
from er.learning.metrics import figures
from er.learning.synthetic import generate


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
