"""`er explain` tells of one pair what `er match` made of it, and from which evidence."""

import pandas as pd
import polars as pl
import pytest
from rich.console import Console
from typer.testing import CliRunner

import er
from er.cli import build_app
from er.fields.comparison import Pairs
from er.reviewing.explanation import explain_pair, find_pair
from er.settings import Settings
from er.workspace.run import run_match

BANK = pl.DataFrame(
    {
        "id": ["B1", "B2", "B3"],
        "date": ["2025-06-02", "2025-06-09", "2025-06-12"],
        "amount": ["-1,040.50", "-58.10", "-7.25"],
        "payee": ["Millbrook Estates", "Damson Grocers", "Elder Motors"],
    }
)
NOTES = pl.DataFrame(
    {"id": ["N1", "N2"], "note": ["the landlord, 1040.50 on 2 June", "Damson Grocers £58.10, 8 June 2025"]}
)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run(demo, tmp_path_factory):
    return run_match(demo, Settings(), tmp_path_factory.mktemp("empty"))


def test_a_listed_pair_has_its_line_of_the_result_and_weights_that_add_up_to_its_log_odds(run):
    lines = run.result().drop_nulls(["left_id", "right_id"]).sort("confidence")
    for line in pl.concat([lines[:2], lines.drop_nulls("group")[:1], lines[-1:]]).iter_rows(named=True):
        pair = find_pair(run.inputs, line["left_id"], line["right_id"])
        found = explain_pair(run, pair)
        assert (found.confidence, found.decision, found.reason) == (
            line["confidence"],
            line["decision"],
            line["reason"],
        )
        assert bool(line["group"]) == any("part of the group" in each for each in found.remarks)
        *steps, total = found.weights["match_weight"]
        assert total == pytest.approx(run.linker.explain(pair)["log_odds"].item(), abs=1e-3)
        assert total == pytest.approx(sum(steps), abs=0.02)


def test_a_candidate_that_lost_keeps_the_confidence_that_it_had(run):
    lost = run.decided.scored.join(run.decided.pairs, on=["record", "note"], how="anti").sort("confidence")[-1:]
    found = explain_pair(run, Pairs(lost["record"].to_numpy(), lost["note"].to_numpy()))
    assert (found.decision, found.confidence) == ("not chosen", round(lost["confidence"].item(), 4))


def test_strangers_are_scored_and_their_own_partners_named():
    found = er.explain(BANK, NOTES, "B3", "N2")
    assert (found.decision, found.confidence < 0.01) == ("not chosen", True)
    assert "B3 is unmatched" in str(found) and "N2 is matched with B2 instead" in str(found)


def test_each_step_shows_the_two_values_in_the_order_of_the_tables():
    steps = er.explain(pd.DataFrame(NOTES.to_dict(as_series=False)), BANK, "N2", "B2").weights.set_index("comparison")
    assert steps.loc[["amount", "date", "payee"], ["left", "right", "finding"]].to_numpy().tolist() == [
        ["58.10", "-58.10", "same amount"],
        ["2025-06-08", "2025-06-09", "1 day apart"],
        ["Damson Grocers", "Damson Grocers", "agrees"],
    ]


def test_aliases_rules_and_verdicts_count_as_in_a_match():
    def payee(found):
        return found.weights.filter(comparison="payee")["match_weight"].item()

    assert payee(er.explain(BANK, NOTES, "B1", "N1")) == 0
    assert payee(er.explain(BANK, NOTES, "B1", "N1", aliases={"the landlord": "Millbrook Estates"})) > 1
    barred = er.explain(BANK, NOTES, "B2", "N2", within="date=0d")
    assert (barred.decision, barred.remarks[0]) == ("not chosen", "The pair breaks the rule --within date=0d.")
    assert barred.confidence > 0.5
    verdicts = {"left_id": ["B2", "B3"], "right_id": ["N2", "N1"], "verdict": ["no_match", "match"]}
    er.audit(BANK, NOTES, pl.DataFrame(verdicts), tell=print)
    assert "A person has rejected this pair." in er.explain(BANK, NOTES, "B2", "N2").remarks
    assert er.explain(BANK, NOTES, "B3", "N1").confidence == 1


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (("N1", "B1"), "Give the id from the left table first: B1 N1, not N1 B1"),
        (("b1", "N1"), 'left table has no row with the id "b1". Did you mean "B1"'),
        (("B1", "B2"), 'right table has no row with the id "B2". That is an id of the left table'),
        (("B1", "\x1b[2J"), 'id "\ufffd.2J". Its ids are N1, N2'),
    ],
)
def test_an_unknown_id_is_refused(ids, message):
    with pytest.raises(er.UserError, match=message):
        er.explain(BANK, NOTES, *ids)


def test_the_command_prints_cells_as_text_and_writes_the_weights():
    odd = "[bold red]Damson[/] :smile: \x1b]0;x\x07\u202eGrocers\x9b\r\n"
    BANK.with_columns(pl.col("payee").replace("Damson Grocers", odd)).rename({"payee": "[i]payee"}).write_csv(
        "bank.csv"
    )
    NOTES.write_csv("notes.csv")
    done = CliRunner().invoke(build_app(), ["explain", "bank.csv", "notes.csv", "B2", "N2", "-o", "steps.csv"])
    assert done.exit_code == 0, done.output
    assert "[i]payee: [bold red]Damson[/] :smile:" in done.stdout
    assert done.stdout.replace("\n", "").isprintable()
    assert pl.read_csv("steps.csv")["comparison"].gather([0, -1]).to_list() == ["prior", "total"]


def test_a_narrow_terminal_loses_no_value(run):
    console = Console(width=80)
    with console.capture() as drawn:
        console.print(explain_pair(run, find_pair(run.inputs, "B04", "N04")).drawn(80))
    assert "-86.40 GBP / 86.40" in drawn.get() and "…" not in drawn.get()
