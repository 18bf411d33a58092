from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import er
from er.learning.metrics import figures
from er.learning.synthetic import generate

DATA = Path(__file__).parents[2] / "data"
OUTCOME = ["left_id", "right_id", "confidence", "decision", "ambiguous", "group"]


def read(name):
    return pl.read_csv(DATA / name, infer_schema=False)


def outcome(result):
    return result.select(OUTCOME).sort(OUTCOME)


def paired(result):
    return result.filter(pl.col("decision") != "unmatched")


@pytest.fixture(scope="module")
def demo():
    return er.match(DATA / "bank.csv", DATA / "notes.csv")


def test_the_demo_is_matched_without_a_mistake(demo):
    found = figures(paired(demo), read("truth.csv"))
    assert found["precision"] == 1
    assert found["recall"] >= 0.85
    assert found["recall_with_review"] >= 0.97


def test_every_row_appears_as_it_was_written(demo):
    for side, name in (("left", "bank.csv"), ("right", "notes.csv")):
        shown = demo.select(f"^{side}_.*$").drop_nulls(f"{side}_id").unique().sort(f"{side}_id")
        assert shown.rows() == read(name).sort("id").rows()
    assert demo.columns[:9] == [*OUTCOME, "reason", "fee", "currency"]
    assert demo.filter(decision="unmatched")["confidence"].unique().to_list() == [0]
    assert demo["reason"].str.len_chars().min() > 5


def test_either_table_may_come_first(demo):
    swapped = er.match(DATA / "notes.csv", DATA / "bank.csv").rename({"left_id": "right_id", "right_id": "left_id"})
    assert outcome(swapped).drop("group").equals(outcome(demo).drop("group"))


def test_the_result_is_a_frame_of_the_callers_library():
    bank, notes = read("bank.csv").head(3), read("notes.csv").head(5)
    assert isinstance(er.match(bank.to_pandas(), notes.to_pandas()), pd.DataFrame)
    assert isinstance(er.match(bank.to_arrow(), notes.to_arrow()), pa.Table)


@pytest.mark.parametrize("family", ["notes", "feeds", "invoices", "documents", "events", "people", "products", "codes"])
def test_languages_phrasings_and_headers_held_out_of_training(family):
    scenarios = [generate(seed, 250, family, held_out=True) for seed in (9001, 9002)]
    found = [figures(paired(er.match(each.left, each.right)), each.truth) for each in scenarios]
    assert sum(each["precision"] for each in found) / 2 >= 0.98
    assert sum(each["best_f1"] for each in found) / 2 >= 0.85


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from([5, 60, 400]), st.sampled_from(["notes", "invoices", "feeds", "codes"]))
def test_shuffling_changes_nothing_and_no_row_is_lost_or_used_twice(seed, rows, family):
    scenario = generate(seed, rows, family)
    result = er.match(scenario.left, scenario.right)
    shuffled = er.match(*(side.sample(fraction=1, shuffle=True, seed=1) for side in (scenario.left, scenario.right)))
    assert outcome(shuffled).equals(outcome(result))
    for side, table in (("left_id", scenario.left), ("right_id", scenario.right)):
        uses = result.drop_nulls(side).with_row_index().select(side, use=pl.coalesce("group", "index")).unique()
        assert sorted(uses[side]) == sorted(table["id"])


@pytest.mark.parametrize("family", ["notes", "feeds", "invoices", "people"])
def test_unrelated_tables_give_no_accepted_pair(family):
    one, other = generate(9101, 800, family), generate(9102, 800, family)
    for right in (other.left, other.right):
        # The encoder takes seconds on these, and only people's names may need it.
        encoder = None if family == "people" else "none"
        assert "match" not in er.match(one.left, right, encoder=encoder)["decision"]


def test_rows_that_nothing_tells_apart_are_all_paired_and_flagged():
    bank = pl.DataFrame({"date": ["2025-03-03"] * 40, "amount": ["3.20"] * 40, "payee": ["Ferry Coffee"] * 40})
    result = er.match(bank, pl.DataFrame({"note": ["Ferry Coffee 3.20 EUR on 3 March 2025"] * 40}))
    assert result.select("decision", "ambiguous").rows() == [("review", True)] * 40


def test_an_unreadable_note_comes_out_unmatched():
    notes = pl.DataFrame({"note": ["Halyard Sails 418.25 EUR on 2 June 2025", "?!", "x" * 1_000_000, "7" * 10_000]})
    result = er.match(pl.DataFrame({"date": ["2025-06-02"], "amount": ["418.25"], "payee": ["Halyard Sails"]}), notes)
    assert result["decision"].to_list() == ["match", "unmatched", "unmatched", "unmatched"]
    assert result["reason"][1] == "nothing could be read from this row"


def test_fee_and_currency_come_from_the_note():
    bank = pl.DataFrame({"date": ["2025-11-03"], "amount": ["1200.00"], "payer": ["Marisol Quintero"]})
    notes = pl.DataFrame({"note": ["£1,194.50 from Marisol Quintero on 3 Nov 2025 after a fee of £5.50"]})
    assert er.match(bank, notes).select("fee", "currency").rows() == [(5.5, "GBP")]


@pytest.mark.parametrize("cardinality", ["many-to-one", "one-to-many"])
def test_rows_may_share_a_partner(cardinality):
    many = pl.DataFrame(
        {
            "name": ["Ada Brennan", "ADA BRENNAN", "Brennan, Ada", "Kofi Mensah"],
            "account": ["48213377"] * 3 + ["90551842"],
        }
    )
    one = pl.DataFrame(
        {"name": ["Ada Brennan", "Kofi Mensah", "Lena Voss"], "account": ["48213377", "90551842", "17730264"]}
    )
    tables, sides = (
        ((many, one), ["left_id", "right_id"])
        if cardinality == "many-to-one"
        else ((one, many), ["right_id", "left_id"])
    )
    result = paired(er.match(*tables, cardinality=cardinality))
    assert sorted(result.select(sides).rows()) == [("1", "1"), ("2", "1"), ("3", "1"), ("4", "2")]
    assert paired(er.match(*tables)).height == 2


def test_the_threshold_follows_the_settings(demo):
    def accepted(**options):
        return er.match(DATA / "bank.csv", DATA / "notes.csv", **options).filter(decision="match")

    assert accepted(threshold=1).is_empty()
    is_clear = ~pl.col("ambiguous") & ~pl.col("reason").str.contains("another currency")
    assert accepted(threshold=0.3).height == paired(demo).filter(pl.col("confidence") >= 0.3, is_clear).height
    assert accepted(precision=0.9999).height < accepted(precision=0.9).height


def test_a_missing_encoder_is_refused_with_the_way_out(tmp_path):
    left = pl.DataFrame({"name": ["Northgate Medical Centre", "Northgate Dental Centre"]})
    right = pl.DataFrame({"name": ["Northgate Hospital", "Southbank Library"]})
    with pytest.raises(er.UserError, match="--encoder none"):
        er.match(left, right, encoder=tmp_path)
    assert er.match(left, right, encoder="none").height >= 2


def test_a_pair_that_a_contradiction_holds_back_says_why():
    feed = pl.DataFrame({"date": ["2025-04-05"], "amount": ["-100.00"], "payee": ["Harbour Stores"]})
    (pair,) = er.match(feed, pl.DataFrame({"note": ["Paid Quentin 100.00 on 5 April 2025"]})).to_dicts()
    assert pair["decision"] == "review"
    assert "; but" in pair["reason"] and "name" in pair["reason"]
