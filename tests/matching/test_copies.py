import polars as pl
import pytest

import er

BANK = pl.read_csv("data/bank.csv", infer_schema=False)
NOTES = pl.read_csv("data/notes.csv", infer_schema=False)


def repeated(table, ids, times):
    rows = table.filter(pl.col("id").is_in(ids))
    return pl.concat([table, *(rows.with_columns(pl.col("id") + f"-{copy}") for copy in range(1, times))])


@pytest.mark.parametrize(("in_bank", "in_notes"), [(3, 1), (1, 3), (2, 2), (40, 1), (30, 30), (300, 200)])
def test_copies_keep_their_partners_and_the_rest_are_named(in_bank, in_notes):
    result = er.match(repeated(BANK, ["B01", "B05"], in_bank), repeated(NOTES, ["N02", "N03"], in_notes))
    for left, right in (("B01", "N02"), ("B05", "N03")):
        is_left, is_right = pl.col("left_id").str.starts_with(left), pl.col("right_id").str.starts_with(right)
        assert result.filter(is_left, is_right)["decision"].to_list() == ["review"] * min(in_bank, in_notes)
        alone = result.filter(is_left | is_right, decision="unmatched")
        assert alone["reason"].str.contains("identical row").sum() == alone.height == abs(in_bank - in_notes)


@pytest.mark.parametrize("times", [2, 3])
def test_large_tables_keep_the_partners_and_parts_of_a_few_copies(times, monkeypatch):
    monkeypatch.setattr("er.matching.copies.CONTEXT_PAIRS", 30)
    test_copies_keep_their_partners_and_the_rest_are_named(times, times)
    test_a_repeated_total_keeps_its_parts(times)


@pytest.mark.parametrize("times", [2, 50])
def test_a_repeated_total_keeps_its_parts(times):
    parts = er.match(BANK, NOTES).filter(left_id="B13")["right_id"].sort().to_list()
    result = er.match(repeated(BANK, ["B13"], times), NOTES).filter(pl.col("left_id").str.starts_with("B13"))
    assert len(parts) > 1
    assert result["right_id"].drop_nulls().sort().to_list() == parts
    assert not (result["decision"] == "match").any()
