"""Writing: safe for spreadsheets, never half done, and readable again."""

import subprocess
import sys
import zipfile
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from er.errors import UserError
from er.settings import Settings
from er.tables import xlsx
from er.tables.inputs import read_input
from er.tables.read import read_table
from er.tables.totals import totals
from er.tables.write import WRITERS, check_output, replacing, write_table

FORMULAS = ["=cmd()", "+1+cmd()", "-2+3", "@SUM(A1)", "\t=1", "'=1", '="007"']
HARMLESS = ["-12,50", "-1.250,00 €", "+5", "-", "007", "O'Neil", "<r>x</r>", "{=1}", "http://example.com"]
QUICK = settings(
    max_examples=60, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def test_csv_guards_formulas_but_not_numbers(tmp_path):
    write_table(pl.DataFrame({"=name": FORMULAS + HARMLESS}), tmp_path / "a.csv")
    written = pl.read_csv(tmp_path / "a.csv", infer_schema=False).to_dict(as_series=False)
    assert written == {"'=name": [f"'{text}" for text in FORMULAS] + HARMLESS}


def test_xlsx_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    frame = pl.DataFrame(
        {"=id": ["007"], "note": ["=cmd()"], "amount": ["-12.50"], "fee": [-1.5], "on": [date(2025, 2, 3)]}
    )
    write_table(frame, tmp_path / "a.xlsx")
    rows = CalamineWorkbook.from_path(tmp_path / "a.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert rows == [frame.columns, ["007", "=cmd()", -12.5, -1.5, date(2025, 2, 3)]]
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("suffix", WRITERS)
@QUICK
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], include_characters="\n\t"))))
def test_what_is_written_reads_back(tmp_path, suffix, texts):
    notes = [text for text in texts if text.strip()] + FORMULAS + HARMLESS
    frame = pl.DataFrame({"id": [f"{at:03}" for at in range(len(notes))], "=note": notes})
    write_table(frame, tmp_path / f"a{suffix}")
    assert read_table(tmp_path / f"a{suffix}").frame.to_dicts() == frame.to_dicts()


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".jsonl", ".xlsx"])
@QUICK
@given(st.text('ab1 ,;\t"\n\r.-={}[]:é').map(str.encode) | st.binary())
def test_no_content_crashes_a_reader(tmp_path, suffix, data):
    (tmp_path / f"a{suffix}").write_bytes(data)
    try:
        assert set(read_table(tmp_path / f"a{suffix}").frame.dtypes) == {pl.String}
    except UserError as error:
        assert f"a{suffix}" in str(error)


def test_excels_limits_refuse_and_leave_the_old_file(tmp_path):
    (tmp_path / "a.xlsx").write_text("old")
    for frame in (pl.DataFrame({"a": ["x" * 32_768]}), pl.select(pl.int_range(xlsx.EXCEL_ROWS + 1))):
        with pytest.raises(UserError, match="Excel's limit"):
            write_table(frame, tmp_path / "a.xlsx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_replacing_writes_through_a_link_and_keeps_permissions(tmp_path):
    (tmp_path / "a.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("a.csv")
    with replacing(tmp_path / "link.csv") as draft:
        draft.write_text("new")
    assert ((tmp_path / "a.csv").read_text(), (tmp_path / "a.csv").stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("output", "source", "message"),
    [
        ("out.pdf", "-", "extension must be"),
        ("missing/out.csv", "-", "does not exist"),
        ("in", "-", "is a folder"),
        *[(output, "in/a.csv", "also an input") for output in ("in/../in/a.csv", "soft.csv", "hard.csv")],
        *[(output, source, "also an input") for output in ("soft.csv", "in/new.csv") for source in ("in", "*/*.csv")],
    ],
)
def test_bad_outputs_are_refused(tmp_path, output, source, message):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").touch()
    (tmp_path / "soft.csv").symlink_to("in/a.csv")
    (tmp_path / "hard.csv").hardlink_to(tmp_path / "in/a.csv")
    check_output(tmp_path / "out.csv", [tmp_path / source, pl.DataFrame(), "-"])
    with pytest.raises(UserError, match=message):
        check_output(tmp_path / output, [tmp_path / source])


def test_standard_output_is_utf8_and_may_be_closed_early():
    code = "import polars as p, er.cli.options as o; o.emit(p.DataFrame({'\\xe9': range(500_000)}), None)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], env={"PYTHONIOENCODING": "ascii"}, **pipes) as process:
        assert process.stdout.readline().decode() == "é\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


RESULT = pl.DataFrame(
    [
        ("a", "x", "match", "rent", "first half"),
        ("a", "y", "review", "rent", "second half"),
        ("b", None, "unmatched", "=cmd()", None),
        ("c", None, "unmatched", "gas", None),
        (None, "z", "unmatched", None, "illegible"),
    ],
    schema=["left_id", "right_id", "decision", "left_memo", "right_text"],
    orient="row",
)
LEFT = read_input(pl.DataFrame({"id": list("abc"), "amount": ["€0.30", "-€0.10", "$7"]}), "left", Settings())
RIGHT = read_input(pl.DataFrame({"id": list("xyz"), "amount": ["0.10", "0.20", None]}), "right", Settings())


def test_totals_count_each_input_row_once():
    summary = totals(RESULT, LEFT.money, RIGHT.money).select(
        "side", "currency", "decision", "rows", "rows_without_amount", "net"
    )
    assert summary.rows() == [
        ("left", "EUR", "match", 1, 0, Decimal("0.3")),
        ("left", "EUR", "unmatched", 1, 0, Decimal("-0.1")),
        ("left", "EUR", "all", 2, 0, Decimal("0.2")),
        ("left", "USD", "unmatched", 1, 0, 7),
        ("left", "USD", "all", 1, 0, 7),
        ("right", "EUR", "match", 1, 0, Decimal("0.1")),
        ("right", "EUR", "all", 1, 0, Decimal("0.1")),
        ("right", None, "review", 1, 0, 0),
        ("right", None, "unmatched", 1, 1, 0),
        ("right", None, "all", 2, 1, 0),
    ]


def test_the_draft_of_a_private_file_is_private_too(tmp_path):
    (path := tmp_path / "result.csv").touch(0o600)
    with replacing(path) as draft:
        draft.write_text("rows")
        assert draft.stat().st_mode & 0o077 == 0
