"""`--within` and `--block` for a match: no pair outside them, and no partner inside them lost."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import er
from er.fields.comparison import Pairs
from er.joining.keys import Keys
from er.matching import HardRules
from er.matching.limits import Limits
from er.settings import read_tolerances

PAID = [
    ("2025-03-03", "-81.40", "Reed Clinic", "north"),
    ("2025-03-07", "-12.35", "Wong Bakery", "north"),
    ("2025-03-12", "-57.18", "Norby Gas", "south"),
    ("2025-03-18", "240.90", "Ashby Garage", "south"),
]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(rows):
    return pl.DataFrame(rows, ["date", "amount", "payee", "branch"], orient="row")


def changed(**cells):
    """The table with one cell of each named column replaced: `amount=(row, cell)`."""
    frame = table(PAID)
    for column, (row, cell) in cells.items():
        frame[row - 1, column] = cell
    return frame


def paired(left, right, told=None, **options):
    result = er.match(left, right, tell=(told if told is not None else []).append, encoder="none", **options)
    return {(int(one), int(other)) for one, other in result.select("left_id", "right_id").drop_nulls().rows()}


def same(*rows):
    return {(row, row) for row in rows}


def test_each_rule_bars_its_pair_and_an_empty_cell_matches_nothing():
    books, told = changed(date=(1, "2025-03-05"), amount=(2, "-12.60"), branch=(3, None)), []
    books[3, "branch"] = " SOUTH"
    assert paired(table(PAID), books, told, within=["date=1d", "amount=2%"], block="branch") == same(4)
    assert any("--block branch finds no value in 1 of its 4 rows" in each for each in told)
    Path("rules.toml").write_text('[within]\ndate = "2d"\namount = 0.25\n')
    assert paired(table(PAID), books, config="rules.toml") == same(1, 2, 3, 4)
    assert paired(table(PAID), books, config="rules.toml", within="amount=0.24") == same(1, 3, 4)


def test_notes_are_held_to_the_amounts_and_dates_in_their_text():
    notes = [
        "Reed Clinic 81.40, 3 March",
        "Wong Bakery 12.35 on 10 March",
        "Norby Gas 57 on 12/3",
        "Ashby Garage 240.90",
    ]
    both = (table(PAID), pl.DataFrame({"note": notes}))
    assert paired(*both, within="date=2d") == same(1, 3)
    assert paired(*both[::-1], within="note=amount=0") == same(1, 2, 4)


def test_signs_count_only_where_both_tables_have_them():
    amounts = {
        "unsigned": (["81.40", "12.35", "57.18", "240.90"], same(1, 2, 3, 4)),
        "the other way": (["81.40", "12.35", "57.18", "-240.90"], same(1, 2, 3, 4)),
        "one refund": (["-81.40", "12.35", "-57.18", "240.90"], same(1, 3, 4)),
    }
    for cells, expected in amounts.values():
        assert paired(table(PAID), table(PAID).with_columns(amount=pl.Series(cells)), within="amount=1%") == expected


def test_groups_and_copies_keep_to_the_rules():
    bank = table(
        [*PAID, ("2025-03-20", "-950.00", "Alder Roofing", "north"), *[("2025-03-25", "-9.90", "Ferry", "north")] * 3]
    )
    parts = [("2025-03-20", "-412.50", "Alder Roofing", "north"), ("2025-03-20", "-537.50", "Alder Roofing", "south")]
    books = table([*PAID, *parts, *[("2025-03-25", "-9.90", "Ferry", "south")] * 3])
    ignored = {"left_columns": {"branch": "ignore"}, "right_columns": {"branch": "ignore"}}
    free = paired(bank, books, **ignored)
    assert {(5, 5), (5, 6)} <= free and len(free) == 9
    assert paired(bank, books, block="branch", **ignored) - {(5, 5)} == same(1, 2, 3, 4)


def test_a_partner_is_found_though_all_its_look_alikes_lie_outside_the_rules(monkeypatch):
    others = [
        (
            str(date(2025, 1, 1) + timedelta(at)),
            f"-{17 + at * 3.07:.2f}",
            f"Firm{chr(97 + at % 26)}{chr(97 + at // 26)}x",
            "north",
        )
        for at in range(130)
    ]
    decoys = [(f"2025-03-{day}", "-64.20", "Quill Stationers", "south") for day in (13, 14, 15) for _ in range(15)]
    bank = table([("2025-03-11", "-64.20", "Quill Stationers Leeds", "north"), *others, *decoys])
    books = table([("2025-03-14", "-64.20", "Quill Stationers", "north"), *others])
    both = [each.with_columns(till=pl.col("branch").replace({"north": "1", "south": "2"})) for each in (bank, books)]
    ignored = dict.fromkeys(("left_columns", "right_columns"), dict.fromkeys(("branch", "till"), "ignore"))
    rules = {"block": "branch", "within": "till=10%"}
    assert (1, 1) in paired(*both, **rules, **ignored)
    monkeypatch.setattr(HardRules, "search", lambda self, notes, views: Pairs(notes[:0], notes[:0]))
    assert (1, 1) not in paired(*both, **rules, **ignored)


def test_a_confirmed_pair_overrules_a_rule_and_is_mentioned():
    books, told = changed(branch=(1, "south")), []
    er.audit(
        table(PAID), books, pl.DataFrame({"left_id": ["1"], "right_id": ["1"], "verdict": ["match"]}), tell=told.append
    )
    assert paired(table(PAID), books, told, block="branch") == same(1, 2, 3, 4)
    assert any("outside the hard rules: 1" in each for each in told)


def test_a_carried_row_is_held_to_its_own_date():
    cheque = [("2025-03-28", "-530.00", "Kiln repair cheque 004417", "north")]
    er.close(table(PAID), table(PAID + cheque), "March", tell=print)
    april = [("2025-04-04", "-33.10", "Reed Clinic", "north"), ("2025-04-29", "-18.75", "Wong Bakery", "south")]
    both = table([*april, ("2025-04-25", "-530.00", "CHEQUE 004417", "north")]), table(april)
    for within, partner in (("date=28d", "3"), ("date=27d", None)):
        assert er.match(*both, within=within, tell=print).filter(right_id="March:5")["left_id"].item() == partner
    late = er.explain(*both, 3, "March:5", tell=print)
    assert late.weights.filter(comparison="date").select("left", "right").row(0) == ("2025-04-25", "2025-03-28")
    assert "28 days apart" in late.reason


def test_a_watcher_keeps_to_the_rules_as_rows_arrive(monkeypatch):
    monkeypatch.setattr("er.jobs.watch.watcher.FEW_ROWS", 0)
    bank, books = (each.with_row_index("id", 1) for each in (table(PAID), changed(branch=(4, "north"))))
    with er.Watcher("ruled", block="branch", relearn_after=10) as watcher:
        watcher.add(bank, books[:3])
        assert watcher.add(right=books[3:]).is_empty()
        assert watcher.result().drop_nulls(["left_id", "right_id"]).height == 3
    with er.Watcher("mistaken", block="brunch") as watcher, pytest.raises(er.UserError, match='no column "brunch"'):
        watcher.add(bank, books)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"within": "amount"}, "must be a column and a tolerance"),
        ({"within": "payee=5%"}, 'column "payee" holds no number'),
        ({"within": "amount=5%"}, 'no column "amount"'),
        ({"within": "total=amount=5%"}, "first: amount=total"),
        ({"block": ["branch,payee"]}, "repeat the flag"),
        ({"block": 3}, "text or a list of texts"),
    ],
)
def test_a_mistaken_rule_is_refused(rule, message):
    with pytest.raises(er.UserError, match=message):
        er.match(table(PAID), table(PAID).rename({"amount": "total"}), **rule)


def test_a_batch_job_refuses_a_block():
    with pytest.raises(er.UserError, match="segment or keys"):
        er.batch({"left": table(PAID), "right": table(PAID)}, block="branch")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    *[st.lists(st.integers(-40, 40), min_size=1, max_size=8)] * 2, st.sampled_from(["0", "2.5", "10%", "50%", "99%"])
)
def test_limits_allow_the_same_pairs_from_either_side(mine, theirs, size):
    empty = pl.DataFrame()
    left, right = (
        Keys(empty, empty, pl.Series([""] * len(own)), [np.array(own) / 10], empty, []) for own in (mine, theirs)
    )
    tolerances = read_tolerances(f"amount={size}")
    limits, one, other = Limits(left, right, tolerances), np.arange(len(mine))[:, None], np.arange(len(theirs))
    assert (limits.allow(one, other) == limits.from_the_right(left, tolerances).allow(other, one)).all()
