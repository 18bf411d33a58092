import tomllib
from pathlib import Path

import polars as pl
import pytest

import er

CASES = tomllib.loads(Path(__file__).with_name("hard_cases.toml").read_text(encoding="utf-8"))


def table(rows):
    if isinstance(rows, list):
        return pl.DataFrame({"note": rows})
    return pl.read_csv(rows.encode(), separator="|", infer_schema=False)


@pytest.mark.parametrize("name", CASES)
def test_hard_case(name):
    case = CASES[name]
    result = er.match(table(case["left"]), table(case["right"])).drop_nulls(["left_id", "right_id"])
    decisions = {
        (int(left), int(right)): decision for left, right, decision in result["left_id", "right_id", "decision"].rows()
    }
    sure, offered = ({tuple(pair) for pair in case.get(key, [])} for key in ("match", "offer"))
    accepted = {pair for pair, decision in decisions.items() if decision == "match"}
    assert sure <= accepted <= sure | offered
    assert offered <= set(decisions)
