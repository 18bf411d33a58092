"""Large tables are searched with more thrift, and may need a higher threshold."""

from datetime import date

import polars as pl
import pytest

import er
from er.fields.comparison import PAIR
from er.learning.synthetic import generate
from er.matching import Labels, Linker, blocking, shipped_model
from er.matching.decision import MANY_PAIRS, choose_threshold
from er.settings import Settings
from er.tables.inputs import read_inputs

TRAITS = {"noise": "0.4", "lag": "near", "drift": "fees", "prose": "0.0", "amounts": "mixed", "parties": "zipf"}


@pytest.fixture(scope="module")
def large():
    scenario = generate(5, 3000, "notes", traits=TRAITS)
    inputs = read_inputs(scenario.left, scenario.right, Settings())
    return inputs, inputs.with_rows(scenario.truth).select(PAIR).cast(pl.Int64)


def test_the_thrifty_search_finds_as_much_with_fewer_comparisons(large, monkeypatch):
    inputs, truth = large

    def matched():
        linker = Linker.fitted(inputs, Settings())
        offered = linker.link(Settings()).pairs
        right = offered.join(truth, on=PAIR)
        precision = right.filter(decision="match").height / offered.filter(decision="match").height
        return linker.compared().height, right.height / truth.height, precision

    compared, found, precision = matched()
    monkeypatch.setattr(blocking, "LARGE_TABLES", 10**9)
    compared_in_full, found_in_full, precision_in_full = matched()
    assert compared < 0.6 * compared_in_full
    assert found > found_in_full - 0.005
    assert precision > precision_in_full - 0.001


def test_large_tables_obey_verdicts(large):
    inputs, truth = large
    crossed = truth.head(2).with_columns(pl.col("note").reverse())
    labels = Labels(confirmed=pl.concat([crossed, truth[2:10]]), rejected=truth[10:20])
    pairs = Linker.fitted(inputs, Settings(), labels=labels).link(Settings()).pairs
    assert set(pairs.filter(confidence=1)[PAIR].rows()) == set(labels.confirmed.rows())
    assert pairs.join(pl.concat([truth.head(2), labels.rejected]), on=PAIR).is_empty()


def test_large_tables_with_nothing_in_common_give_no_match():
    def table(name, first_day, cents):
        rows = pl.int_range(blocking.LARGE_TABLES + 1)
        day = pl.lit(date(first_day, 1, 1)) + pl.duration(days=rows % 300)
        return pl.select(date=day, amount=(rows * 700 + cents) / 100, payee=pl.lit(name))

    with pytest.warns(UserWarning, match="No pair was accepted"):
        result = er.match(table("Reed Clinic", 2019, 11), table("Ashby Tools", 2024, 90_000_042))
    assert set(result["decision"]) == {"unmatched"}


def threshold_with(count, against_decoys):
    """For pairs of which half are sure, and half lie just above the model's own threshold."""
    rows = pl.int_range(count)
    pairs = pl.select(record=rows, note=rows, confidence=pl.when(rows % 2 == 0).then(0.9999).otherwise(0.99))
    scored = pairs.with_columns(against_decoys=against_decoys, rivals_belief_most=0.0, sure_share=0.9, are_events=1.0)
    pairs = pairs.with_columns(ambiguous=False, contradictions=0, sum=pl.lit(None, pl.Int64))
    return choose_threshold(pairs, scored, shipped_model(), 0.998)


def test_many_decoys_raise_the_threshold_of_large_tables_only():
    assert threshold_with(MANY_PAIRS, against_decoys=3.0) > 0.99
    assert threshold_with(MANY_PAIRS, against_decoys=10.0) < 0.99
    assert threshold_with(MANY_PAIRS // 2, against_decoys=3.0) == pytest.approx(shipped_model().threshold_for(0.998))
