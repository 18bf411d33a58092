"""Each numeric step against a slow, plain way of doing the same."""

from itertools import combinations
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

from er import arrays, trees
from er.arrays import best_rival, probability
from er.fields.comparison import Pairs
from er.fields.registry import Comparers
from er.learning.boosting import to_trees
from er.learning.synthetic import generate
from er.matching import Cardinality, blocking, nearest
from er.matching.assignment import choose_pairs
from er.matching.cardinality import marginals
from er.matching.nearest import Points, Values, as_points, nearest_on_plane
from er.parallel import in_threads
from er.settings import Settings
from er.tables.inputs import read_inputs

quick = settings(max_examples=60, deadline=None, derandomize=True)
graphs = st.dictionaries(st.tuples(st.integers(0, 3), st.integers(0, 3)), st.floats(0.3, 0.99), min_size=1, max_size=8)


def matchings(edges):
    for size in range(len(edges) + 1):
        for chosen in combinations(edges, size):
            if len({record for record, _ in chosen}) == len({note for _, note in chosen}) == size:
                yield chosen


@quick
@given(graphs)
def test_assignment_is_optimal(graph):
    scored = pl.DataFrame(
        [(*pair, value) for pair, value in graph.items()], ["record", "note", "confidence"], orient="row"
    )
    chosen = choose_pairs(scored, Cardinality(4, 4))
    assert chosen["record"].is_unique().all()
    assert chosen["note"].is_unique().all()
    best = max(sum(graph[pair] for pair in matching) for matching in matchings(list(graph)))
    assert chosen["confidence"].sum() == pytest.approx(best, abs=1e-3)


@quick
@given(st.lists(st.floats(-4, 6), min_size=1, max_size=7))
def test_beliefs_are_exact_along_a_chain_of_rivals(log_odds):
    edges = [(at // 2, (at + 1) // 2) for at in range(len(log_odds))]
    weights = {each: np.exp(sum(log_odds[edges.index(pair)] for pair in each)) for each in matchings(edges)}
    exact = [sum(weight for each, weight in weights.items() if pair in each) / sum(weights.values()) for pair in edges]
    assert probability(marginals(Pairs(*np.array(edges).T), np.array(log_odds))) == pytest.approx(exact, abs=1e-4)


@quick
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1))
def test_the_best_rival_is_another_pair_of_the_row(scored):
    rows, scores = np.array(scored).T
    others = [[s for other, (r, s) in enumerate(scored) if r == row and other != at] for at, row in enumerate(rows)]
    assert best_rival(rows, scores.astype(float), fill=-1).tolist() == [max(each, default=-1) for each in others]


@quick
@given(st.lists(st.integers(0, 5) | st.integers(-(2**62), 2**62), max_size=40), st.sampled_from([np.int64, float]))
def test_long_arrays_are_sorted_and_counted_as_short_ones_are(listed, dtype):
    values = np.array(listed, dtype)
    with patch.object(arrays, "WORTH_SORTING", 0):
        assert arrays.sorting_order(values).tolist() == sorted(range(len(values)), key=values.__getitem__)
        assert arrays.distinct(values).tolist() == sorted(set(values.tolist()))
        assert arrays.occurrences(values).tolist() == [(values == each).sum() for each in values]


@quick
@given(st.integers(0, 1000), st.integers(1, 400), st.sampled_from([5, np.inf]))
def test_the_search_finds_the_nearest_entry_with_the_same_key(seed, size, within):
    random = np.random.default_rng(seed)

    def points(count):
        row = pl.Series(np.arange(count), dtype=pl.UInt32)
        return pl.DataFrame(
            {"row": row, "key": random.integers(0, 5, count), "x": random.uniform(0, 500, count), "y": 0.0}
        )

    entries, queries = points(size), points(20)
    apart = (pl.col("x") - pl.col("x_right")).abs()
    every = queries.join(entries, on="key").filter(apart <= within).sort(apart)
    nearest = every.unique("row", keep="first").select("row_right", "row")
    found = nearest_on_plane(
        *(Points(*(column.to_numpy() for column in each)) for each in (entries, queries)), 1, within
    )
    assert sorted(zip(*found, strict=True)) == sorted(nearest.rows())


readings = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9))).map(sorted)


@quick
@given(readings, readings, readings)
def test_a_row_has_a_point_for_each_key_and_reading(keys, xs, ys):
    def values(listed, dtype):
        return Values(np.array([row for row, _ in listed], np.uint32), np.array([value for _, value in listed], dtype))

    found = as_points(values(keys, np.uint32), values(xs, np.float32), values(ys, np.float32))
    expected = [
        (row, key, x, y)
        for row, key in keys
        for x in [x for owner, x in xs if owner == row]
        for y in [y for owner, y in ys if owner == row] or [-1]
    ]
    assert list(zip(*found._replace(y=np.nan_to_num(found.y, nan=-1)), strict=True)) == expected


def test_threads_may_start_threads_and_keep_the_order():
    def spread(depth):
        return list(in_threads(lambda at: spread(depth - 1) if depth else at, range(3)))

    assert spread(2) == [[[0, 1, 2]] * 3] * 3


@pytest.mark.parametrize("worth_merging", [0, trees.WORTH_MERGING])
def test_plain_arrays_score_as_scikit_learn_does(worth_merging, monkeypatch):
    monkeypatch.setattr(trees, "WORTH_MERGING", worth_merging)
    random = np.random.default_rng(0)
    values = random.normal(size=(3000, 4)).astype(np.float32)
    values[:, 1:] = values[:, 1:].round()  # so that some features form few combinations
    values[random.random(values.shape) < 0.2] = np.nan
    labels = np.nan_to_num(values[:, 0] * values[:, 1], nan=0.5) + np.isnan(values[:, 2]) > random.normal(size=3000)
    classifier = HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=32).fit(values, labels)
    fitted, table = to_trees(classifier, list("abcd")), pl.DataFrame(values, list("abcd"))
    assert fitted.log_odds(table) == pytest.approx(classifier.decision_function(values), abs=1e-4)
    values[:, 2] = np.nan
    assert fitted.log_odds(table.drop("c")) == pytest.approx(classifier.decision_function(values), abs=1e-4)


def test_keys_do_not_depend_on_how_many_notes_are_sorted_at_once(monkeypatch):
    scenario = generate(3, 120, "notes")
    fields = Comparers(*read_inputs(scenario.left, scenario.right, Settings()).sides())
    records, whole = blocking.numbered_keys(fields, 1)
    monkeypatch.setattr(blocking, "NOTES_AT_ONCE", 7)
    assert np.array_equal(blocking.numbered_keys(fields, 1)[1], whole)
    assert np.bincount(whole.row).max() == 1 and set(whole.value) <= set(records.value)


@pytest.mark.parametrize("width", [32, 33])
def test_the_quantised_search_finds_a_blurred_copy_of_each_vector(width, monkeypatch):
    monkeypatch.setattr(nearest, "FLAT_SEARCH_LIMIT", 0)
    monkeypatch.setattr(nearest, "QUERIES_AT_ONCE", 300)
    random = np.random.default_rng(0)
    entries = random.normal(size=(5000, width))
    both = entries, entries[:1000] + 0.2 * random.normal(size=(1000, width))
    units = [(each / np.linalg.norm(each, axis=1, keepdims=True)).astype(np.float32) for each in both]
    entry, query = nearest.nearest_by_angle(*units, 3)
    assert (entry == query).sum() >= 990
