import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "teach.py"


def test_verdicts_remove_a_third_of_the_error_and_survive_a_kill():
    options = ["--rows", "400", "--verdicts", "60", "--wrong", "0.05", "--kills", "1"]
    printed = subprocess.run([sys.executable, SCRIPT, *options], capture_output=True, text=True, check=True).stdout
    header, _, line = ([cell.strip() for cell in row.split("|")] for row in printed.splitlines()[:3])
    figures = dict(zip(header, line, strict=True))
    assert figures["outcome"] == "promoted" and float(figures["error removed"]) >= 1 / 3
    assert "1 kills: 0 of" in printed and "0 stored in part" in printed
