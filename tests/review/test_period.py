"""A month's end through the page's server: clearing, aliases, closing, and the next month."""

import html
import re

import polars as pl
import pytest

import er
from er.settings import Settings
from er.tables.inputs import read_inputs


def month(bank, books):
    columns = ["id", "date", "amount", "payee"], ["ref", "date", "amount", "party"]
    return [pl.DataFrame(rows, names, orient="row") for rows, names in zip((bank, books), columns, strict=True)]


JANUARY = month(
    [
        ("B1", "2025-01-06", "-410.20", "ALDER ROOFING"),
        ("B2", "2025-01-14", "-58.10", "DAMSON GROCERS"),
        ("B3", "2025-01-31", "-7.50", "ACCOUNT FEE"),
    ],
    [
        ("K1", "2025-01-06", "-410.20", "Alder Roofing"),
        ("K2", "2025-01-14", "-58.10", "Damson Grocers"),
        ("K3", "2025-01-29", "-233.45", "Elder Motors"),
    ],
)
FEBRUARY = month(
    [("B4", "2025-02-03", "-233.45", "ELDER MOTORS"), ("B5", "2025-02-18", "-61.75", "DAMSON GROCERS")],
    [("K4", "2025-02-18", "-61.75", "Damson Grocers"), ("K5", "2025-02-25", "-19.99", "Fir Stationery")],
)
SETTINGS = Settings(right_id="ref")


@pytest.fixture
def january(serve):
    client = serve(read_inputs(*JANUARY, SETTINGS))
    for pair in (("B1", "K1"), ("B2", "K2")):
        client.judge(*pair)
    client.judge("B3", None, "no_partner", comment="January's fee")
    return client


def closing(client):
    """What the button to close would send."""
    found = re.search('data-revision="(.*?)".*?data-name="(.*?)"', client.send("/period")[1], re.DOTALL)
    return {"revision": html.unescape(found[1]), "name": found[2]}


def test_a_cleared_row_leaves_the_unmatched_and_comes_back_when_its_verdict_is_taken_back(january):
    assert "B3" not in january.text("/rows")
    assert "Cleared by a person: January's fee" in january.text("/rows", which="cleared")
    assert re.search("1 more cleared .* Cleared .*-7.50", january.text("/overview"))
    assert "cleared,false,,cleared by a person: January's fee" in january.send("/result.csv")[1]
    number = re.search('data-number="(.*?)"', january.send("/verdicts", which="no_partner")[1])[1]
    assert [january.send("/withdraw", {"number": number})[0] for _ in range(2)] == [200, 409]
    assert "B3" in january.text("/rows")
    assert re.search("Taken back.*January's fee", january.text("/verdicts", which="gone"))


def test_a_period_is_closed_only_on_figures_that_were_seen_and_then_stays_until_reopened(january):
    seen = closing(january)
    january.judge("B3", "K3", "no_match")
    assert january.send("/close", seen)[0] == 409
    assert january.send("/close", closing(january) | {"name": "a:b"})[0] == 400
    assert "Closed 2025-01" in january.text("/close", closing(january))
    assert "2025-01 is closed" in january.text("/period") and "2025-01 is closed" in january.text("/next")
    rejection = {"left_id": "B1", "right_id": "K1", "verdict": "no_match"}
    status, text, _ = january.send("/verdicts", {"verdicts": [rejection], "seen": [1]})
    assert (status, "closed" in text) == (400, True)
    january.text("/reopen", {"name": "2025-01", "comment": "a late invoice"})
    history = er.close(history=True, workspace=january.review.workspace)
    assert history.select("action", "comment").rows() == [("closed", None), ("reopened", "a late invoice")]
    january.judge("B1", "K1", "no_match")


def test_an_open_page_gets_the_carried_rows_of_a_period_that_is_closed_elsewhere(january, serve, tmp_path):
    february = serve(read_inputs(*FEBRUARY, SETTINGS))
    assert "K3" not in february.text("/rows", which="carried")
    january.text("/close", closing(january))
    february.review.settled()
    assert "2025-01:K3 Carried from 2025-01, 20 days old" in february.text("/rows", which="carried")
    assert "Carried from 2025-01" in february.text("/partners", query="£233.45", **february.row("B4"))
    february.judge("B4", "2025-01:K3")
    workspace, output = february.review.workspace, tmp_path / "result.csv"
    er.match(*FEBRUARY, right_id="ref", threshold=1.0, workspace=workspace, output=output)
    assert february.send("/result.csv")[1] == output.read_text(encoding="utf-8")
    assert "B4,2025-01:K3,1" in output.read_text(encoding="utf-8")
    assert "Confirmed" in february.text("/question", **february.row("2025-01:K3"))


def test_a_typed_alias_takes_effect_at_once_and_can_be_removed(serve):
    bank, books = JANUARY
    client = serve(
        read_inputs(bank, books.with_columns(pl.col("party").replace("Alder Roofing", "the builder")), SETTINGS)
    )

    def is_named():
        return "payee agrees" in client.text("/partners", query="B1", **client.row("K1"))

    assert not is_named()
    assert client.send("/alias", {"phrase": "?", "party": "Alder Roofing"})[0] == 400
    client.text("/alias", {"phrase": "The builder", "party": "Alder Roofing"})
    assert is_named() and "“The builder” means Alder Roofing" in client.text("/aliases")
    client.text("/alias", {"phrase": "The builder"})
    assert not is_named() and "builder" not in client.text("/aliases")
