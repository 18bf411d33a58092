"""Large tables are searched with more thrift, and may need a higher threshold."""

import polars as pl
import pytest

from er.fields.comparison import PAIR
from er.learning.synthetic import generate
from er.matching import Linker, blocking, shipped_model
from er.matching.decision import MANY_PAIRS, choose_threshold
from er.settings import Settings
from er.tables.inputs import read_inputs

TRAITS = {"noise": "0.4", "lag": "near", "drift": "fees", "prose": "0.0", "amounts": "mixed", "parties": "zipf"}


def test_the_thrifty_search_finds_as_much_with_fewer_comparisons(monkeypatch):
    scenario = generate(5, 3000, "notes", traits=TRAITS)
    inputs = read_inputs(scenario.left, scenario.right, Settings())
    truth = inputs.with_rows(scenario.truth).select(PAIR).cast(pl.Int64)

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
