import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "run.py"


@pytest.fixture
def sets(tmp_path):
    folder = tmp_path / "small set"
    folder.mkdir()
    (folder / "left.csv").write_text("id,date,amount,payee\n1,2024-05-06,45.10,Ada Byrne\n2,2024-06-17,83.20,Bo Chan\n")
    (folder / "right.csv").write_text("id,note\na,83.20 to Bo Chan on 17 June 2024\nb,45.10 Ada Byrne 6 May 2024\n")
    (folder / "truth.csv").write_text("left_id,right_id,kind\n1,b,plain\n2,a,plain\n")
    return tmp_path


def run(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True)


def test_both_tools_are_measured(sets):
    copy = shlex.join([sys.executable, "-c", "import shutil, sys; shutil.copy(*sys.argv[1:])"])
    done = run(sets, "--peer", copy + " {set}/truth.csv {out}")
    header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in done.stdout.splitlines()[:4])
    ours, peer = (dict(zip(header, row, strict=True)) for row in rows)
    assert (ours["best F1"], ours["blocking"]) == ("1.0000", "1.0000")
    assert float(ours["time ratio"]) > 0
    assert (peer["recall"], peer["recall by kind"]) == ("1.0000", "plain 1.000")
    assert 0 < float(peer["peak MB"]) < float(ours["peak MB"])


@pytest.mark.parametrize(
    ("command", "cause"), [([sys.executable, "-c", "exit('no rules')"], "exit 1: no rules"), (["./absent"], "absent")]
)
def test_a_failing_tool_is_shown_as_failed(sets, command, cause):
    script = runpy.run_path(str(SCRIPT))
    row = script["table_row"]("small set", "peer", script["measure"](command, sets / "small set"))
    assert row[2] == "failed"
    assert cause in row[-1]


def test_an_unknown_set_is_refused(sets):
    done = run(sets, "--only", "large")
    assert done.returncode == 2
    assert "Found: small set" in done.stderr
