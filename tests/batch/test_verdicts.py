"""A job obeys the workspace's verdicts, with every scorer and however its rows are cut into units."""

from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

import er
from er.jobs.batch.workers import Processes

pytestmark = pytest.mark.usefixtures("quick")

NEAREST = """
def nearest(segment, rows):
    apart = (rows["left_amount"] - rows["right_amount"]).abs() + (rows["left_date"] - rows["right_date"]).dt.days.abs()
    return rows.loc[apart.groupby(rows["left_id"]).idxmin()]
"""
JOBS = {
    "rules": {"scorer": "rules"},
    "model": {},
    "custom": {"scorer": "scorer:nearest"},
    "searching model": {"keys": [], "unit_size": 1000},
    "searching custom": {"keys": [], "unit_size": 1000, "scorer": "scorer:nearest"},
    "tiles": {"keys": [], "segment": "", "unit_size": 240},
}


def judge(*verdicts):
    frame = pl.DataFrame(verdicts, ["left_id", "right_id", "verdict"], orient="row")
    er.audit("left.parquet", "right.parquet", frame)


def partners(result, left_id):
    return dict(result.filter(left_id=left_id).select("right_id", "decision").rows())


@pytest.fixture
def job(job, parties):
    """`second` is nearly as good a partner for L0 as R0 is."""
    second = parties[1].head(1).with_columns(pl.col("date") + pl.duration(days=1), id=pl.lit("second"))
    pl.concat([parties[1], second]).write_parquet("right.parquet")
    Path("scorer.py").write_text(NEAREST)
    return job


@pytest.mark.parametrize("kind", JOBS)
def test_verdicts_are_obeyed(job, kind):
    # L12 and R24 differ in their key, and L40 and R44 in their segment too.
    judge(("L0", "R0", "no_match"), ("L12", "R24", "match"), ("L40", "R44", "match"))
    said = []
    result = er.batch(job | JOBS[kind], tell=said.append)
    assert "Obeyed 2 confirmed and 1 rejected pairs." in said
    assert "R0" not in partners(result, "L0")
    assert "second" in partners(result, "L0")
    confirmed = result.filter(pl.col("left_id").is_in(["L12", "L40"]) | pl.col("right_id").is_in(["R24", "R44"]))
    wanted = {("L12", "R24", 1.0, "match"), ("L40", "R44", 1.0, "match")}
    found = set(confirmed.drop("segment", "difference").rows())
    assert found > wanted if kind == "rules" else found == wanted
    assert result.select("left_id", "right_id").is_unique().all()
    assert result.filter(decision="match").height > 200


@pytest.mark.parametrize("kind", JOBS)
def test_a_pair_whose_row_was_edited_goes_to_review(job, kind):
    judge(("L4", "R4", "no_match"), ("L12", "R24", "match"))
    cent = pl.col("id").is_in(["R4", "R24"]).cast(pl.Int8) * Decimal("0.01")
    pl.read_parquet("right.parquet").with_columns(pl.col("amount") + cent).write_parquet("right.parquet")
    with pytest.warns(UserWarning, match="no longer appl"):
        result = er.batch(job | JOBS[kind])
    assert partners(result, "L4")["R4"] == "review"
    # The pair that was confirmed is offered again, unless its rows have found other partners.
    assert partners(result, "L12").get("R24") == ("review" if kind == "rules" else None)


def test_verdicts_are_found_in_a_table_that_is_read_in_parts(job, monkeypatch):
    judge(("L4", "R4", "no_match"), ("L12", "R224", "match"))
    pl.read_parquet("right.parquet").with_columns(id="new " + pl.col("id")).write_parquet("right.parquet")
    monkeypatch.setattr("er.jobs.batch.verdicts.ROWS_AT_ONCE", 50)
    result = er.batch(job, scorer="rules")
    assert "new R4" not in partners(result, "L4")
    assert partners(result, "L12")["new R224"] == "match"


def test_a_segment_that_fits_one_unit_is_still_matched_as_by_er_match(job):
    judge(("L0", "R0", "no_match"), ("L12", "R13", "match"))
    tables = {"left": "left.parquet", "right": "right.parquet"}
    kinds = {f"{side}_columns": {"email": "ignore"} for side in tables}
    wanted = er.match(*tables.values(), **kinds).drop_nulls(["left_id", "right_id"])
    columns = "left_id", "right_id", "confidence", "decision"
    assert sorted(er.batch(tables | kinds).select(columns).rows()) == sorted(wanted.select(columns).rows())


def test_verdicts_follow_their_rows_into_a_database_with_other_ids(job, database):
    judge(("L4", "R4", "no_match"), ("L12", "R24", "match"))
    database.sql("UPDATE partner SET id = 'R' || (substr(id, 2)::int + 1)")
    result = er.batch(job | database.places, scorer="rules")
    assert "R5" not in partners(result, "L4")
    assert partners(result, "L12")["R25"] == partners(result, "L8")["R9"] == "match"


@pytest.mark.parametrize("kind", ["model", "searching model"])
def test_a_finished_unit_is_not_reused_after_a_verdict_on_its_rows(job, monkeypatch, kind):
    job |= JOBS[kind] | {"unit_size": 10_000}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Processes, "run", lambda _, task, unit: 1 / 0 if unit.segment == "travel" else task(unit))
        er.batch(job)
    judge(("L0", "R0", "no_match"))
    said = []
    assert list(partners(er.batch(job, tell=said.append), "L0")) == ["second"]
    assert "Resumed: 1 of 3 units were kept from an earlier run." in said


@pytest.mark.parametrize("unit_size", [2, 1000])
def test_a_segment_may_have_no_row_left_to_search(parties, unit_size):
    for name, table in zip(("left", "right"), parties, strict=True):
        table[[0, 1, 4, 5]].write_parquet(f"{name}.parquet")
    crossed = [("L0", "R4"), ("L1", "R5"), ("L4", "R0"), ("L5", "R1")]
    judge(*((*pair, "match") for pair in crossed))
    result = er.batch({"left": "left.parquet", "right": "right.parquet", "segment": "segment", "unit_size": unit_size})
    assert result.select("left_id", "right_id").rows() == crossed


@pytest.mark.parametrize("kind", ["model", "searching model", "tiles"])
def test_every_pair_has_its_difference_and_so_has_a_confirmed_one(job, kind):
    judge(("L12", "R24", "match"), ("L40", "R44", "match"))
    result = er.batch(job | JOBS[kind])
    for side in ("left", "right"):
        amounts = pl.read_parquet(f"{side}.parquet").select(**{f"{side}_id": "id", side: "amount"})
        result = result.join(amounts, on=f"{side}_id")
    alone = result.filter(pl.col("left_id", "right_id").is_unique().pipe(pl.all_horizontal))
    assert {"L12", "L40"} <= set(alone["left_id"])
    assert alone["difference"].to_list() == [
        float(left - right) for left, right in alone.select("left", "right").rows()
    ]


@pytest.mark.parametrize("kind", JOBS)
def test_a_cleared_row_is_in_no_pair(job, kind):
    judge(("L4", None, "no_partner"), (None, "R0", "no_partner"))
    result = er.batch(job | JOBS[kind])
    assert not partners(result, "L4") and "R0" not in result["right_id"]
    assert "second" in partners(result, "L0")
