import csv
import io
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import er

ROOT = Path(__file__).parents[2]
ER = Path(sys.executable).with_name("er")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("bank.csv", "notes.csv"):
        shutil.copy(ROOT / "data" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*arguments):
    return subprocess.run([ER, *arguments], capture_output=True, encoding="utf-8")


def decisions(result):
    return sorted(result.select("left_id", "right_id", "decision").fill_null("").rows())


def test_csv_goes_to_standard_output_and_the_summary_to_standard_error(folder):
    done = run("match", "bank.csv", "notes.csv")
    assert done.returncode == 0
    assert next(csv.DictReader(io.StringIO(done.stdout)))["left_id"] == "B01"
    assert "pairs matched" in done.stderr
    assert run("match", "bank.csv", "notes.csv", "-o", "out.parquet", "--quiet").stderr == ""
    assert sorted(path.name for path in folder.iterdir()) == ["bank.csv", "notes.csv", "out.parquet"]


def test_help_loads_no_heavy_library():
    program = "import sys, er.cli; er.cli.build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "er.cli.match" in loaded
    assert not {"numpy", "polars", "pandas", "faiss", "sklearn", "scipy", "torch", "mlflow"} & set(loaded)


def test_the_main_job_loads_no_training_library(folder):
    program = "import sys, er; er.match('bank.csv', 'notes.csv'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "faiss" in loaded
    assert not {"pandas", "sklearn", "torch", "mlflow"} & set(loaded)


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (None, [], "other.csv"),
        ("", [], "empty"),
        ("id\n1\n2\n", [], "no usable column"),
        ("id,note\n7,tea 3.20\n7,cake 4.10\n", [], 'repeated ids: "7"'),
        ("note\ntea 3.20\n", ["--right-id", "key"], 'no column "key"'),
        ("note\ntea 3.20\n", ["--right-column", "note=poem"], '"poem" is no kind'),
        ("note\ntea 3.20\n", ["--threshold", "2"], "threshold must be"),
        ("note\ntea 3.20\n", ["--cardinality", "any"], "one-to-one"),
        ("note\ntea 3.20\n", ["--config", "bank.csv"], "not valid TOML"),
    ],
)
def test_a_mistake_exits_with_2_names_its_cause_and_harms_no_output(folder, er_command, content, arguments, cause):
    if content is not None:
        Path("other.csv").write_text(content)
    Path("out.csv").write_text("earlier")
    done = er_command("match", "bank.csv", "other.csv", "-o", "out.csv", *arguments)
    assert (done.returncode, Path("out.csv").read_text()) == (2, "earlier")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_an_input_is_never_overwritten(folder):
    with pytest.raises(er.UserError, match="also an input"):
        er.match("bank.csv", "notes.csv", output="notes.csv")
    assert Path("notes.csv").read_bytes() == (ROOT / "data/notes.csv").read_bytes()


def test_the_workbook_has_the_bookkeepers_sheets(folder):
    er.match("bank.csv", "notes.csv", output="out.xlsx")
    assert CalamineWorkbook.from_path("out.xlsx").sheet_names[:3] == ["Reconciliation", "To book", "Matched"]


def test_the_example_settings_run_and_flags_override_them(folder):
    config = ROOT / "configs/match.toml"
    assert "match" in er.match("bank.csv", "notes.csv", config=config)["decision"]
    assert "match" not in er.match("bank.csv", "notes.csv", config=config, threshold=1)["decision"]


def respell_dates(text, pattern):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda found: date.fromisoformat(found[0]).strftime(pattern), text)


def with_separator(text, separator):
    return pl.read_csv(text.encode(), infer_schema=False).write_csv(separator=separator)


SAVED_AS = {
    "semicolons in cp1252": lambda text: with_separator(text, ";").encode("cp1252", "replace"),
    "tabs in utf-16": lambda text: with_separator(text, "\t").encode("utf-16"),
    "windows with empty rows": lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "a title": lambda text: f"Export of spring 2025\n\n{text}".encode(),
    "upper case": lambda text: text.upper().encode(),
    "dates with dots": lambda text: respell_dates(text, "%d.%m.%Y").encode(),
    "dates month first": lambda text: respell_dates(text, "%m/%d/%Y").encode(),
    "dates in words": lambda text: respell_dates(text, "%d %b %Y").encode(),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return decisions(
        er.match(ROOT / "data/bank.csv", ROOT / "data/notes.csv", workspace=tmp_path_factory.mktemp("empty"))
    )


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_saved_another_way_give_the_same_result(folder, clean, way):
    for path in map(Path, ("bank.csv", "notes.csv")):
        path.write_bytes(SAVED_AS[way](path.read_text(encoding="utf-8")))
    with pytest.warns() if way == "a title" else nullcontext():
        assert decisions(er.match("bank.csv", "notes.csv")) == clean


def test_the_demo_writes_its_result_into_the_folder_it_makes(folder, er_command):
    assert er_command("demo", "new folder", "-o", "new folder/result.csv").returncode == 0
    assert pl.read_csv("new folder/result.csv")["left_id"][0] == "B01"
    assert run("demo", "new folder", "-o", "new folder/bank.csv").returncode == 2
