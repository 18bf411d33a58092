"""Closing and reopening periods, and what later matches make of them."""

import os
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import er
from er import UserError
from er.settings import Settings
from er.tables.reconciliation import reconcile_balances
from er.workspace.carry import read_in_workspace
from er.workspace.close import close_period
from er.workspace.late import with_lag
from er.workspace.run import run_match

from .months import bank, books, files, lines, saved

pytestmark = pytest.mark.usefixtures("in_own_folder")
FEBRUARY = {("1", "1"), ("2", "2025-01:7"), ("3", "2"), ("4", "3")}


def matched(*tables, **options):
    said = []
    return er.match(*tables, tell=said.append, **options), " ".join(said)


def judge(tables, *verdicts):
    er.audit(*tables, pl.DataFrame(verdicts, ["left_id", "right_id", "verdict"], orient="row"))


def test_open_rows_are_carried_through_several_periods_until_they_are_settled(january):
    february = er.close(*files("feb"), "2025-02")
    assert lines(february) == FEBRUARY
    assert lines(february, "unmatched", "review") == {("5", None), ("2025-01:6", None), (None, "2025-01:6")}
    assert "carried from 2025-01, 30 days old" in february.filter(right_id="2025-01:6")["reason"][0]
    judge(files("mar"), ("2025-01:6", None, "no_partner"))
    march = er.close(*files("mar"), "2025-03")
    assert lines(march) == {("1", "1"), ("2", "2"), ("3", "3"), ("4", "2025-01:6")}
    assert ", 58 days apart" in march.filter(right_id="2025-01:6")["reason"].item()
    assert (lines(march, "cleared"), lines(march, "unmatched")) == ({("2025-01:6", None)}, {("2025-02:5", None)})
    april = [each.with_columns(pl.nth(0).str.replace("-03-", "-04-")) for each in (bank("mar"), books("mar"))]
    result = er.match(saved("apr-bank.csv", april[0].drop("balance")), saved("apr-books.csv", april[1]))
    assert [name for name in (*result["left_id"], *result["right_id"]) if name and ":" in name] == ["2025-02:5"]
    # Each month's own files still give what was closed, whatever came later.
    for month, closed in (("jan", january), ("feb", february), ("mar", march)):
        assert_frame_equal(er.match(*files(month), threshold=1), closed)


def test_a_reason_takes_the_lag_between_the_dates_as_written():
    lines = [
        ("same amount, same date, name agrees", 58, "same amount, 58 days apart, name agrees"),
        ("same amount; but 21 days apart", 1, "same amount; but 1 day apart"),
        ("1 day apart", 0, "same date"),
        ("same date", None, "dates not compared"),
        ("same amount", 9, "same amount"),
    ]
    said = pl.DataFrame(lines, ["reason", "days", "wanted"], orient="row")
    assert said.select(with_lag(pl.col("reason"), pl.col("days"))).to_series().to_list() == said["wanted"].to_list()


def test_the_closed_result_holds_with_the_rows_sorted_and_the_tables_swapped(january):
    result = er.match(books("jan").reverse(), bank("jan").reverse())
    assert lines(result) == {(str(8 - row), str(7 - row)) for row in range(1, 6)}
    assert result.filter(left_id="6")["difference"].to_list() == [18]
    assert january.filter(left_id="2")["difference"].to_list() == [-18]
    assert lines(er.match(*files("feb")[::-1])) == {pair[::-1] for pair in FEBRUARY}


def test_tables_with_the_same_columns_are_told_apart_when_swapped():
    def tables(month):
        statement = bank(month).drop("balance")
        return statement, books(month).rename(dict(zip(books(month).columns, statement.columns, strict=True)))

    er.close(*tables("jan"), "2025-01")
    assert lines(er.match(*tables("feb")[::-1])) == {pair[::-1] for pair in FEBRUARY}


@pytest.mark.parametrize("ids", [None, "", "new"], ids=["row numbers", "ids that restart", "other ids"])
def test_an_overlapping_download_changes_no_closed_pair_and_carries_no_row_twice(ids):
    def numbered(frame, start=""):
        return frame if ids is None else frame.with_columns(id=start + (pl.int_range(pl.len()) + 1).cast(pl.String))

    er.close(numbered(bank("jan")), numbered(books("jan")), "2025-01")
    result, said = matched(numbered(bank("jan", "feb")[3:], ids), numbered(books("feb")))
    result = result.with_columns(pl.col("left_id").str.strip_prefix("new"))
    assert lines(result) == {
        *(("1", "2025-01:4"), ("2", "2025-01:5")),
        *(("4", "1"), ("5", "2025-01:7"), ("6", "2"), ("7", "3")),
    }
    assert lines(result, "unmatched", "review") == {("3", None), ("8", None), (None, "2025-01:6")}
    assert "jumps" not in said


def test_files_that_grow_all_year(january):
    for months in (("jan", "feb"), ("jan", "feb", "mar")):
        result = er.close(bank(*months), books(*months), months[-1])
    assert lines(result, "unmatched", "review") == {("6", None), ("11", None)}
    assert lines(result) > {("8", "7"), ("15", "6")} | lines(january)
    assert result.filter(left_id="1")["reason"][0].endswith("closed in 2025-01")


def test_an_amount_changed_after_the_close_is_named_and_changes_no_pair():
    def ledger(*months):
        return books(*months).with_row_index("id", 101)

    er.close(bank("jan"), ledger("jan"), "2025-01")
    result, said = matched(bank("feb"), ledger("jan", "feb").with_columns(pl.col("sum").replace("1500.00", "1482.00")))
    assert result.filter(right_id="102").select("left_id", "difference").rows() == [("2025-01:2", -18)]
    assert "102 (from 1500 to 1482)" in said


def test_a_note_without_a_date_that_is_written_every_month_is_a_new_note():
    for month in ("jan", "feb"):
        Path(f"{month}.txt").write_text("Millbrook Estates rent 900.00\nPellam Energy direct debit\n")
    er.close(files("jan")[0], "jan.txt", "2025-01")
    assert ("1", "1") in lines(er.match(files("feb")[0], "feb.txt"), "match", "review")


def test_carried_rows_are_read_although_the_layout_has_changed(january):
    ledger = books("feb").select(
        day=pl.col("day").str.to_date().dt.to_string("%d.%m.%Y"),
        details="details",
        **{"paid out": pl.col("sum").str.strip_prefix("-").str.replace(".", ",", literal=True)},
        **{"paid in": pl.lit(None, pl.String)},
    )
    result = er.match(bank("feb"), ledger)
    assert lines(result) == FEBRUARY
    assert result.filter(right_id="2025-01:7")["right_paid in"].to_list() == ["312.40"]


def test_a_stale_row_does_not_take_the_payment_of_another_month():
    er.close(bank("jan")[1:], books("jan"), "2025-01")
    result = er.match(bank("feb"), books("feb"))
    assert ("1", "1") in lines(result) and (None, "2025-01:1") in lines(result, "unmatched")
    er.close(bank("feb"), books("feb"), "2025-02")
    assert ("1", "2025-01:1") not in lines(er.match(bank("mar"), books("mar")[1:]))


def test_pairs_in_review_are_carried_on_and_named():
    with pytest.warns(UserWarning, match="Pairs in review were not fixed.*1 with 1"):
        er.close(*files("jan"), "2025-01", threshold=1)
    assert ("1", "1") in lines(er.match(*files("jan")), "review")
    assert lines(er.match(*files("feb"))) > FEBRUARY | {("2025-01:1", "2025-01:1"), ("2025-01:3", "2025-01:3")}


def test_no_verdict_changes_what_is_closed(january):
    for verdict in (("1", "1", "no_match"), ("1", "6", "match"), ("1", None, "no_partner")):
        with pytest.raises(UserError, match="er close --reopen 2025-01"):
            judge(files("jan"), verdict)
    judge(files("jan"), ("6", None, "no_partner"))
    assert_frame_equal(er.match(*files("jan")), january)
    assert lines(er.match(*files("feb")), "cleared") == {("2025-01:6", None)}


def test_reopening_is_recorded_and_goes_backwards(january):
    er.close(*files("feb"), "2025-02")
    with pytest.raises(UserError, match="First reopen 2025-02"):
        er.close(reopen="2025-01")
    er.close(reopen="2025-02")
    er.close(reopen="2025-01", who="Ines", comment="a late invoice")
    with pytest.raises(UserError, match="no closed period"):
        er.close(reopen="2025-01")
    assert lines(er.match(*files("feb"))) == FEBRUARY - {("2", "2025-01:7")}
    er.close(*files("jan"), "2025-01")
    history = er.close(history=True)
    assert history["action"].to_list() == ["closed", "closed", "reopened", "reopened", "closed"]
    assert history.select("period", "who", "comment").row(3) == ("2025-01", "Ines", "a late invoice")
    assert lines(er.match(*files("feb"))) == FEBRUARY


@pytest.mark.parametrize(
    ("month", "name", "message"),
    [
        ("jan", "2025-01", "closed already"),
        ("jan", "again", "closed already, in 2025-01"),
        ("feb", "2025-01", "have a closed period 2025-01 already"),
        ("feb", "a:b", "cannot name a period"),
    ],
)
def test_nothing_is_closed_twice(january, month, name, message):
    with pytest.raises(UserError, match=message):
        er.close(*files(month), name)
    assert er.close(history=True).height == 1


def test_periods_are_closed_in_order():
    er.close(*files("feb"), "2025-02")
    assert not er.match(*files("jan"))["reason"].str.contains("carried").any()
    with pytest.raises(UserError, match="closed in order"):
        er.close(*files("jan"), "2025-01")


def test_a_close_that_another_has_overtaken_is_refused():
    run = run_match(read_in_workspace(*files("jan"), Settings(), None), Settings())
    er.close(*files("jan"), "2025-01")
    with pytest.raises(UserError, match="meanwhile"):
        close_period(run, "2025-01", Path(".er"))


def test_a_gap_between_two_periods_is_named(january):
    result, said = matched(saved("feb-bank.csv", bank("feb")[1:]), saved("feb-books.csv", books("feb")))
    assert "jumps by -900.00 from the end of 2025-01" in said
    assert ("1", "2025-01:7") in lines(result)


def test_the_balance_is_proved_in_each_period_whatever_the_downloads_overlap(january):
    er.close(*files("feb"), "2025-02")
    figures = []
    for tables in (files("mar"), (bank("feb", "mar")[2:], books("jan", "feb", "mar"))):
        run = run_match(read_in_workspace(*tables, Settings(), None), Settings())
        (account,) = reconcile_balances(run.result(), run.inputs).accounts
        figures.append(account.lines())
    assert figures[0] == figures[1]
    amounts = {line.label: line.amount for line in figures[0]}
    all_rows = 2000 + sum(map(Decimal, books("jan", "feb", "mar")["sum"]))
    assert (amounts["Balance that the books should show"], amounts["Left unexplained"]) == (all_rows, 0)


def test_a_workbook_that_cannot_be_written_leaves_the_period_open():
    # The command may write no large file, as on a full disk. The workbook's parts are the largest that it writes.
    limited = "from er.tables import workbook as w; import resource; write = w.write_workbook\n"
    limited += "w.write_workbook = lambda *a: (resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)), write(*a))"
    done = close_in_process(limited)
    assert (done.returncode, "Cannot write" in done.stderr) == (2, True)
    assert er.close(history=True).is_empty() and not Path("jan.xlsx").exists()


def close_in_process(first):
    arguments = "close", *files("jan"), "--period", "2025-01", "-o", "jan.xlsx"
    code = f"{first}\nfrom er.cli import main; main()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_leaves_the_period_wholly_open():
    # Killed once the period has been written, and before its transaction ends.
    killing = "import os; from er.tables import workbook as w; w.write_workbook = lambda *_: os.kill(os.getpid(), 9)"
    assert close_in_process(killing).returncode == -signal.SIGKILL
    assert er.close(history=True).is_empty()
    assert lines(er.match(*files("feb"))) == FEBRUARY - {("2", "2025-01:7")}
    assert close_in_process("").returncode == 0
    assert lines(er.match(*files("feb"))) == FEBRUARY


def test_the_watcher_follows_closing_and_reopening():
    def watched():
        return er.watch("bank", "books", "live.csv", once=True, changes="log.jsonl")

    saved("bank/jan.csv", bank("jan")), saved("books/jan.csv", books("jan"))
    before = watched()
    er.close("bank", "books", "2025-01")
    assert lines(watched()) == lines(before) and "withdrawn" not in Path("log.jsonl").read_text()
    for side, frame in (("bank", bank("feb")), ("books", books("feb"))):
        Path(side, "jan.csv").unlink()
        saved(f"{side}/feb.csv", frame)
    for _ in range(2):  # the second time from its stored state
        result = watched()
        assert "2025-01:7" in result.filter(decision="match")["right_id"]
        assert "days old" in result.filter(right_id="2025-01:6")["reason"][0]
    er.close(reopen="2025-01")
    assert not watched()["right_id"].str.starts_with("2025-01").any()
