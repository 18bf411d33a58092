from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import er
from er.cli import build_app
from er.settings import Settings
from er.tables.inputs import read_inputs
from er.workspace.run import run_match

DATA = Path(__file__).parents[2] / "data"
TABLES = str(DATA / "bank.csv"), str(DATA / "notes.csv")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    return CliRunner().invoke(build_app(), words, catch_exceptions=False)


def verdicts(*rows):
    return pl.DataFrame(rows, ["left_id", "right_id", "verdict"], orient="row")


def accepted(result):
    return set(result.filter(decision="match").select("left_id", "right_id").rows())


def test_match_does_not_create_the_workspace():
    er.match(*TABLES)
    with pytest.warns(UserWarning, match="The workspace elsewhere does not exist"):
        er.match(*TABLES, workspace="elsewhere")
    assert not list(Path().iterdir())


def test_match_obeys_verdicts_whatever_the_evidence():
    assert {("B03", "N01"), ("B04", "N04"), ("B05", "N03")} <= accepted(er.match(*TABLES))
    er.audit(*TABLES, verdicts(("B03", "N04", "match"), ("B05", "N03", "no_match")))
    result = er.match(*TABLES)
    assert result.filter(left_id="B03").select("right_id", "confidence", "decision").rows() == [("N04", 1.0, "match")]
    assert result.filter(right_id="N04").height == 1
    assert result.filter(left_id="B05", right_id="N03").is_empty()


def test_verdicts_leave_the_m_probabilities_of_the_tables_alone():
    inputs = read_inputs(*TABLES, Settings())
    before = run_match(inputs, Settings()).linker.parameters.m_probabilities
    er.audit(*TABLES, verdicts(("B03", "N04", "match"), ("B05", "N03", "no_match")))
    assert run_match(inputs, Settings()).linker.parameters.m_probabilities == before


def test_a_freed_row_finds_its_next_best_partner():
    bank = pl.DataFrame(
        {"date": ["2025-03-14", "2025-03-15", "2025-03-20"], "amount": ["81.40", "81.40", "12.00"]}
    ).with_columns(payee=pl.Series(["Tom Reed", "Tom Reed", "Mia Wong"]))
    notes = pl.DataFrame({"note": ["Tom Reed 81.40 on 14 March 2025", "Mia Wong 12.00 on 20 March 2025"]})
    assert er.match(bank, notes).filter(right_id="1")["left_id"][0] == "1"
    er.audit(bank, notes, verdicts(("1", "1", "no_match")))
    assert er.match(bank, notes).filter(right_id="1")["left_id"].item() == "2"


def test_record_undo_and_export_from_the_command_line():
    Path("v.csv").write_text("Left_ID;Right_ID;Verdict\nB03;N01;Match\nB03;N04;match\nB05;N03;no match\n")
    said = run("audit", *TABLES, "v.csv", "--who", "ann", "--workspace", "w").stderr
    assert "Recorded 3 verdicts: 2 match, 1 no_match." in said and "split payment: left_id B03" in said
    assert "Obeyed 2 confirmed and 1 rejected" in run("match", *TABLES, "--workspace", "w").stderr
    assert "Took back 3" in run("audit", *TABLES, "--undo", "--who", "ann", "--workspace", "w").stderr
    assert run("audit", "--export", "-o", "history.csv", "--workspace", "w", "--quiet").output == ""
    assert pl.read_csv("history.csv")["verdict"].to_list() == ["match", "match", "no_match", "undo", "undo", "undo"]
    with pytest.raises(er.UserError, match=r"history\.csv exists"):
        run("audit", "--export", "history.csv")


def test_a_result_with_a_verdict_column_keeps_the_confidence_shown():
    result = er.match(*TABLES).with_columns(verdict=pl.when(pl.col("left_id") == "B03").then(pl.lit("match")))
    assert er.audit(*TABLES, result).height == 1
    assert er.audit(export=True)["confidence"].item() == result.filter(left_id="B03")["confidence"].item()


def test_frames_come_back_in_the_callers_library():
    recorded = er.audit(*map(pd.read_csv, TABLES), verdicts(("B03", "N01", "unsure")))
    assert isinstance(recorded, pd.DataFrame) and list(recorded["verdict"]) == ["unsure"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (verdicts(("N01", "B03", "match")), "swap the two tables"),
        (verdicts(("B03", "N01", "match")).drop("verdict"), 'no column "verdict"'),
        (verdicts(("B03", None, "match")), r'right_id "" \(row 1\)'),
        (None, "Give LEFT RIGHT VERDICTS"),
    ],
)
def test_mistakes_are_named_and_change_nothing(given, message):
    with pytest.raises(er.UserError, match=message):
        er.audit(*TABLES, given)
    assert not Path(".er").exists()


@pytest.mark.parametrize(
    ("path", "message"), [("report.txt", r"must be one of \.html"), ("no/r.html", "does not exist")]
)
def test_a_bad_report_path_is_refused_before_the_inputs_are_read(path, message):
    with pytest.raises(er.UserError, match=message):
        er.match("missing.csv", "absent.csv", report=path)


def test_match_writes_a_report_and_says_which_lines_it_set_aside():
    Path("bank.csv").write_text("Statement for March\n\n" + Path(TABLES[0]).read_text())
    assert "above the table" in run("match", "bank.csv", TABLES[1], "--report", "report.html").stderr
    assert "bank.csv" in Path("report.html").read_text()
    with pytest.warns(UserWarning, match="above the table"):
        er.match("bank.csv", TABLES[1])


def test_lines_set_aside_from_the_verdicts_are_told():
    Path("verdicts.csv").write_text("Checked in March\n\nleft_id,right_id,verdict\nB03,N01,match\nB01,N02,match\n")
    with pytest.warns(UserWarning, match="verdicts.csv: set aside above the table"):
        assert er.audit(*TABLES, "verdicts.csv")["left_id"].to_list() == ["B03", "B01"]
