"""What the page is sent: searches, sums, ticks and groups."""

import json
import re
from dataclasses import replace

import polars as pl
import pytest

from er.reviewing.overview import render
from er.reviewing.question import next_question, question_about
from er.reviewing.session import Review
from er.reviewing.ticks import choice
from er.reviewing.training import what_changed
from er.settings import Settings
from er.tables.inputs import read_inputs


def found(client, query):
    return re.findall('aria-label="Open (.*?)"', client.send("/rows", query=query)[1])


def test_rows_are_found_whatever_the_case_accents_or_grouping(serve):
    client = serve()
    assert found(client, "SOREN") == ["B14", "N15"]
    assert found(client, "1043.5") == ["B15", "N16"]
    assert found(client, "fenwick 750") == ["B11", "N10"]  # the note has it in words
    assert found(client, "n07") == ["N07"]
    assert found(client, ".*") == []


def test_amounts_and_dates_are_found_however_they_are_typed(serve, books):
    client = serve(books)
    expected = {
        ("£58.10", "58,10 £", "GBP 58.1", "-£58.10", "damson 12 June 58,10"): ["B7", "N4"],
        ("58.10", "-58.10"): ["B7", "B8", "N4", "N5"],  # the very amount first
        ("-950.00", "(950.00)", "\N{MINUS SIGN}950"): ["N1"],
        ("20 June", "June 20th", "20/6", "20.06.2025", "20 juin 2025", "alder 20 Jun"): ["B2"],
        ("2025-06-13", "13 June"): ["B8", "N5"],
        ("20 June 2024", "birch 20 June", "£58.11"): [],
    }
    for queries, ids in expected.items():
        assert {query: found(client, query) for query in queries} == dict.fromkeys(queries, ids)
    assert found(client, "58,10")[0] == "B7"


def ticks(client, row_id, *others):
    return client.row(row_id) | {"ticked": others}


def test_currency_and_sign_count_in_the_sum_of_the_ticked_rows(serve, books):
    client = serve(books)
    assert "currencies differ" in client.text("/sums", ticks(client, "N2", "B3", "B4"))
    assert "-240.00 · No difference" in client.text("/sums", ticks(client, "N3", "B5", "B6"))
    assert "Difference: -60.00" in client.text("/sums", ticks(client, "N3", "B5"))


def test_a_split_counts_every_row_of_a_chain(serve, books):
    client = serve(books)
    for pair in (("B7", "N4"), ("B8", "N4")):
        client.judge(*pair)
    assert client.text("/choice", ticks(client, "B7", "N4")) == ""
    choice = client.text("/choice", ticks(client, "N5", "B8"))
    assert re.search("Move .* No difference.* Split .*2 rows .*-216.20.* 2 rows .*-216.20", choice)


def test_a_chain_of_confirmed_pairs_is_one_group(serve, books):
    client = serve(books)
    for pair in (("B7", "N4"), ("B8", "N4"), ("B8", "N5")):
        client.judge(*pair)
    result = pl.read_csv(client.send("/result.csv")[1].encode()).filter(confidence=1)
    assert (result.height, result["group"].n_unique(), result["group"].null_count()) == (3, 1, 0)


def test_differences_are_listed_once_for_each_pair_or_group(serve, books):
    client = serve(books)
    for pair in (("B7", "N4"), ("B9", "N4"), ("B1", "N1"), ("B2", "N1"), ("B5", "N3"), ("B6", "N3", "no_match")):
        client.judge(*pair)
    listed = client.text("/differences")
    assert (listed.count("-7.50 GBP Matched"), listed.count("-60.00 GBP Matched")) == (1, 1)
    assert "Alder" not in listed


def with_pairs(snapshot, pairs, **columns):
    """The snapshot of a match that chose just these pairs of ids."""
    ids = pl.DataFrame(pairs, ["left_id", "right_id"], orient="row")
    usual = {"confidence": 0.6, "decision": "review", "sum": None, "reason": "they add up", "contradictions": 0}
    rows = snapshot.run.inputs.with_rows(ids).select("record", "note")
    rows = rows.with_columns(pl.lit(value).alias(name) for name, value in (usual | columns).items())
    decided = replace(snapshot.run.decided, pairs=rows.cast({"sum": pl.Int64}))
    return replace(snapshot, run=replace(snapshot.run, decided=decided))


@pytest.fixture(scope="module")
def matched(books, tmp_path_factory):
    return Review(books, Settings(), tmp_path_factory.mktemp("workspace")).snapshot()


@pytest.mark.parametrize(("confidence", "is_ticked"), [(0.001, False), (0.1, False), (0.6, True)])
def test_an_unlikely_candidate_is_offered_but_not_ticked(matched, confidence, is_ticked):
    snapshot = with_pairs(matched, [("B9", "N4")], confidence=confidence)
    question = question_about(snapshot, "note", snapshot.decided.pairs["note"][0])
    assert question.candidates[0].row.id == "B9"
    assert render("question.html", question=question).count(" checked") == is_ticked


def test_a_likely_duplicate_is_asked_about_itself_unticked_and_takes_no_partner_unasked(matched):
    pairs = [("B7", "N4"), ("B8", "N4")]
    snapshot = with_pairs(matched, pairs, confidence=pl.Series([0.99, 0.25]), decision=pl.Series(["match", "review"]))
    vars(snapshot)["queue"] = snapshot.queue.filter(kind="doubtful")
    question = next_question(snapshot)
    note = question.candidates[0]
    assert (question.subject.id, note.row.id, note.is_ticked) == ("B8", "N4", False)
    taken = choice(snapshot, "record", question.subject.number, [note.row.number]).taken
    assert taken.select("left_id", "right_id").rows() == [("B7", "N4")]
    from_note = question_about(snapshot, "note", note.row.number)
    assert [each.row.id for each in from_note.candidates if each.is_ticked] == ["B7"]


def test_several_against_several_are_one_question_whose_answer_covers_every_pair(matched):
    pairs = [("B1", "N1"), ("B2", "N1"), ("B2", "N2"), ("B3", "N2")]
    snapshot = with_pairs(matched, pairs, sum=0)
    vars(snapshot)["queue"] = snapshot.queue.filter(sum=0)
    question = next_question(snapshot)
    assert {row.id for row in (question.subject, *question.companions)} == {"N1", "N2"}
    stored = [pair for each in question.candidates if each.is_ticked for pair in each.pairs]
    assert sorted((pair["left_id"], pair["right_id"]) for pair in stored) == pairs


def test_a_payout_of_hundreds_of_sales_is_shown_briefly_and_saved_in_one_answer(serve):
    sales = pl.DataFrame({"id": [f"S{n}" for n in range(400)], "amount": [f"{10 + n}.25" for n in range(400)]})
    sales = sales.with_columns(date=pl.lit("2025-03-13"), buyer=pl.format("Buyer {}", "id"))
    client = serve(read_inputs(sales, pl.DataFrame({"id": ["P"], "note": ["Payout £83,900.00, 14 March"]}), Settings()))
    snapshot = with_pairs(client.review.snapshot(), [(each, "P") for each in sales["id"]], sum=0)
    html = render("question.html", question=next_question(snapshot))
    assert (html.count(" checked"), html.count('class="brief"')) == (400, 1)
    pairs = [pair for each in re.findall("data-pairs='(.*?)'", html) for pair in json.loads(each)]
    assert client.send("/verdicts", {"verdicts": [pair | {"verdict": "match"} for pair in pairs]})[0] == 200
    assert "No difference" in client.text("/sums", ticks(client, "P", *sales["id"]))
    assert "and 395 more" in client.text("/rows", query="payout")


def test_training_is_reported_by_what_it_changed_in_the_result(matched):
    before = with_pairs(matched, [("B7", "N4"), ("B8", "N5")])
    after = with_pairs(matched, [("B7", "N4")], decision="match")
    assert "result: 1. No longer matched: 0. To review: 0, from 2." in what_changed(before, after)
    assert "result: 0. No longer matched: 1." in what_changed(after, before)


def test_a_note_without_an_amount_is_not_said_to_tell_of_several_payments(serve):
    client = serve()
    found = client.text("/partners", query="harbourside", **client.row("N40"))
    assert "Rows found: 3" in found and "several payments" not in found


def test_another_currency_stands_against_a_pair(serve):
    client = serve(threshold=None)
    assert "Against same figure in another currency" in client.text("/question", **client.row("N38"))
