import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path
from threading import Event

import polars as pl
import pytest

import er
from er.reviewing import session
from er.reviewing.overview import render
from er.reviewing.question import next_question
from er.reviewing.server import listen
from er.settings import Settings
from er.tables.inputs import read_inputs
from er.workspace.verdicts import Verdicts

VERDICT = [{"left_id": "B01", "right_id": "N02", "verdict": "match"}]
ANSWER = {"verdicts": VERDICT}


def state(client):
    return json.loads(client.send("/state")[1])


def test_other_hosts_other_sites_and_wrong_tokens_are_refused(serve):
    client = serve()
    wrongs = [{"headers": {"Host": "other.test"}}, {"token": ""}, {"token": "é"}]
    wrongs += [{"headers": {"Origin": origin}} for origin in ("http://other.test", "http://127.0.0.1:1", "null")]
    for wrong in wrongs:
        for path, body in (("/", None), ("/next", None), ("/result.csv", None), ("/verdicts", ANSWER)):
            assert client.send(path, body, **wrong)[0] == 403
    assert client.verdicts() == []
    status, _, headers = client.send("/verdicts", ANSWER, {"Origin": client.address.split("/?")[0]})
    assert status == 200
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]


def test_it_listens_on_loopback_and_names_a_port_that_is_taken(demo_files):
    with listen() as taken:
        host, port = taken.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(er.UserError, match=f"Cannot listen on port {port}"):
            er.review(*demo_files, port=port)


def test_bad_requests_are_refused_and_store_nothing(serve):
    client = serve()
    status, text, _ = client.send("/verdicts", {"verdicts": [*VERDICT, VERDICT[0] | {"left_id": "B99"}]})
    assert (status, "B99" in text) == (400, True)
    assert client.send("/verdicts", {"verdicts": [VERDICT[0] | {"verdict": "maybe"}]})[0] == 422
    assert client.send("/verdicts", {"verdicts": []})[0] == 422
    assert client.send("/verdicts", ANSWER, {"Content-Length": "2000000"})[0] == 413
    assert [client.send("/question", role="note", id=row)[0] for row in ("", "N40", "B01")] == [400, 200, 400]
    assert client.send("/sums", {"role": "note", "id": "N01", "ticked": ["N02"]})[0] == 400
    assert client.verdicts() == []


def test_verdicts_take_effect_while_a_match_is_still_running(serve, monkeypatch):
    client, begun, may_end, run_match = serve(), Event(), Event(), session.run_match

    def held(*run):
        begun.set()
        may_end.wait(120)
        return run_match(*run)

    monkeypatch.setattr(session, "run_match", held)
    before = state(client)["doubtful"]
    client.judge("B02", "N05", "no_match")
    state(client)
    assert begun.wait(60)
    client.judge("B08", "N08")  # takes a row from each of two other pairs
    assert state(client).items() >= {"updating": True, "verdicts": 2, "doubtful": before - 3}.items()
    assert client.send("/next")[0] == 200
    may_end.set()
    settled = client.review.settled()
    assert (settled.is_stale, settled.run.linker.labels.confirmed.height) == (False, 1)


def test_a_contradicted_pair_is_said_to_conflict_not_to_be_unsure(tmp_path):
    paid = {"Reed Clinic": "81.40", "Wong Bakery": "12.35", "Norby Gas": "57.18", "Ashby Garage": "240.90"}
    bank = pl.DataFrame({"date": "2025-03-14", "amount": paid.values(), "currency": "EUR", "payee": paid.keys()})
    notes = pl.DataFrame({"note": [f"{payee} {amount} EUR on 14 March 2025" for payee, amount in paid.items()]})
    notes = notes.with_columns(pl.col("note").str.replace("81.40 EUR", "81.40 USD"))
    snapshot = session.Review(read_inputs(bank, notes, Settings()), Settings(), tmp_path).snapshot()
    page = render("question.html", question=next_question(snapshot))
    assert "81.40" in page and "in these rows conflicts" in page and "Not sure enough" not in page


def test_verdicts_from_elsewhere_are_noticed_and_the_download_is_what_match_gives(serve, demo, demo_files, tmp_path):
    client = serve()
    first = demo.with_ids(client.review.snapshot().queue.head(1)).select("left_id", "right_id")
    Verdicts(client.review.workspace).record(demo, first.with_columns(verdict=pl.lit("no_match")), who="an auditor")
    assert state(client)["verdicts"] == 1
    assert demo.with_ids(client.review.snapshot().queue).join(first, on=first.columns).is_empty()
    client.judge(*demo.with_ids(client.review.snapshot().queue.head(1)).select("left_id", "right_id").row(0))
    er.match(*demo_files, workspace=client.review.workspace, threshold=1.0, output=tmp_path / "result.csv")
    assert client.send("/result.csv")[1] == (tmp_path / "result.csv").read_text(encoding="utf-8")
    assert client.send("/result.xlsx")[1].startswith("PK")


def test_only_spot_checks_of_the_model_in_use_estimate_precision(serve):
    client = serve()
    model = state(client)["model"]
    client.judge("B02", "N05", spot_check=True, model=model)
    client.judge("B03", "N01", "no_match", spot_check=True, model=model)
    client.judge("B04", "N04", spot_check=True, model="an older one")
    client.judge("B05", "N03", model=model)
    assert "1 right, 1 wrong, 0 unsure" in client.send("/overview")[1]


def test_tables_with_no_likely_pair_can_still_be_reviewed(serve):
    left = pl.DataFrame({"date": ["2024-01-05"], "amount": ["10.00"], "payee": ["Ada Quill"]})
    right = pl.DataFrame({"note": ["sent Bo Marsh 98,765.43 on 9 August 2025"]})
    client = serve(read_inputs(left, right, Settings()))
    for path in (
        "/next",
        "/overview",
        "/rows",
        "/verdicts",
        "/differences",
        "/question",
        "/partners",
        "/alike",
        "/aliases",
        "/period",
    ):
        assert client.send(path, role="note", id="1", query="ada")[0] == 200
    client.judge("1", "1")
    assert "Nothing is left" in client.send("/next")[1]


def test_the_function_returns_the_verdicts_when_interrupted(demo_files, tmp_path, connect):
    def review_one(address):
        connect(address).judge("B01", "N02")
        raise KeyboardInterrupt

    verdicts = er.review(*demo_files, workspace=tmp_path, ready=review_one)
    assert verdicts.select("left_id", "right_id", "verdict").rows() == [("B01", "N02", "match")]


def test_killing_the_server_loses_no_acknowledged_verdict(demo, demo_files, tmp_path, connect):
    command = [Path(sys.executable).with_name("er"), "review", *demo_files, "--workspace", tmp_path, "--quiet"]
    acknowledged, enough = [], Event()

    def keep_judging(client, left_id):
        try:
            for right_id in demo.right.ids:
                client.judge(left_id, right_id, "no_match")
                acknowledged.append((left_id, right_id))
                if len(acknowledged) >= 12:
                    enough.set()
        except (OSError, HTTPException):
            return

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, ThreadPoolExecutor() as pool:
        try:
            client = connect(server.stdout.readline().strip())
            judges = [pool.submit(keep_judging, client, left_id) for left_id in ("B01", "B02", "B03")]
            assert enough.wait(120)
        finally:
            server.send_signal(signal.SIGKILL)
    for judge in judges:
        judge.result()
    assert 12 <= len(acknowledged) < 120
    assert set(acknowledged) <= set(Verdicts(tmp_path).current(demo).select("left_id", "right_id").rows())


def test_closing_the_review_ends_a_match_that_is_under_way(demo, tmp_path):
    with session.Review(demo, Settings(), tmp_path) as review:
        pass
    review.store.record(demo, pl.DataFrame(VERDICT))
    with pytest.raises(er.UserError, match="stopped"):
        review.settled()


def test_a_verdict_whose_row_was_edited_is_named_and_its_pair_asked_again(demo_files, tmp_path, connect):
    er.audit(*demo_files, pl.DataFrame(VERDICT), workspace=tmp_path)
    notes = pl.read_csv(demo_files[1]).with_columns(pl.col("note").str.replace("Workshop rent", "Workshop's rent"))
    said = []

    def answer_again(address):
        client = connect(address)
        assert "Suggested for" in client.send("/rows", query="N02")[1]
        assert client.judge("B01", "N02")
        raise KeyboardInterrupt

    er.review(demo_files[0], notes, workspace=tmp_path, ready=answer_again, tell=said.append)
    assert any("N02" in sentence for sentence in said)


def test_every_view_opens_on_tables_without_money_or_dates(serve):
    people = pl.DataFrame({"id": ["a", "b"], "name": ["Ada Quill", "Bo Marsh"], "town": ["Leeds", "York"]})
    client = serve(read_inputs(people, people.with_columns(id=pl.Series(["x", "y"])), Settings()))
    for path in ("/next", "/overview", "/verdicts", "/differences", "/aliases", "/period"):
        assert client.send(path)[0] == 200
    assert "Bo Marsh" not in client.text("/rows", query="ada")
    assert "Ada" not in client.text("/rows", query="£20 on 3 June")
    assert client.text("/sums", client.row("a") | {"ticked": ["x"]}) == ""
