"""Opening and closing balances, and the alert where a statement's lines do not add up."""

import random
from datetime import date, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from er.cli import build_app
from er.messages import Alert
from er.settings import Settings
from er.tables.inputs import read_input

LINES = ["-120.00", "45.50", "-9.99", "-300.25", "810.00", "-64.10", "-18.00", "22.75"]


def statement(amounts=LINES, opening="1000.00", per_day=2, **columns):
    balance, rows = Decimal(opening), []
    for at, amount in enumerate(amounts):
        balance += Decimal(amount)
        day = date(2025, 3, 13) + timedelta(at // per_day)
        rows.append((f"{columns.get('account', 'L')}{at + 1}", str(day), f"Shop {at}", amount, str(balance)))
    frame = pl.DataFrame(rows, ["id", "date", "description", "amount", "balance"], orient="row")
    return frame.with_columns(**{name: pl.lit(value) for name, value in columns.items()})


def read(source):
    table = read_input(source, "left", Settings())
    ends = [(each.account, str(round(each.opening, 2)), str(round(each.closing, 2))) for each in table.balances.each]
    return ends, [remark for remark in table.table.remarks if isinstance(remark, Alert)]


WHOLE = [(None, "1000.00", "1365.91")]
ARRANGEMENTS = {
    "oldest first": lambda frame: frame,
    "newest first": lambda frame: frame.reverse(),
    "days newest first, their rows oldest first": lambda frame: frame.sort("date", descending=True),
    "sorted by amount": lambda frame: frame.sort("amount"),
    "the other sign": lambda frame: frame.with_columns(amount=(-pl.col("amount").cast(pl.Float64)).cast(pl.String)),
}


@pytest.mark.parametrize("arrange", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
def test_a_missing_line_is_named_in_any_order(arrange):
    assert read(arrange(statement())) == (WHOLE, [])
    ends, (alert,) = read(arrange(statement().filter(pl.col("id") != "L4")))
    assert ends == WHOLE
    assert "jumps by -300.25 between rows L3 and L5" in alert


@pytest.mark.parametrize("command", [["convert"], ["match", "books.csv"]])
def test_commands_name_a_missing_line_even_when_quiet(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    statement().filter(pl.col("id") != "L4").write_csv("bank.csv")
    statement().drop("balance").write_csv("books.csv")
    done = CliRunner().invoke(build_app(), [command[0], "bank.csv", *command[1:], "-q", "-o", "out.csv"])
    assert done.exit_code == 0
    assert done.stderr.startswith("bank.csv: the balance jumps by -300.25") and done.stderr.count("\n") == 1


def test_a_doubled_line_is_named():
    frame = statement()
    _, (alert,) = read(pl.concat([frame[:4], frame[3].with_columns(id=pl.lit("again")), frame[4:]]))
    assert "jumps by 300.25" in alert


@pytest.mark.parametrize("others", [None, pl.col("balance").last().over("date")], ids=["empty", "repeated"])
def test_a_balance_for_each_day(others):
    frame = statement().with_columns(
        pl.when(pl.col("date").is_last_distinct()).then("balance").otherwise(others).alias("balance")
    )
    assert read(frame) == read(frame.reverse()) == (WHOLE, [])
    assert "jumps by -9.99" in read(frame.filter(pl.col("id") != "L3"))[1][0]


def test_rows_posted_after_later_payments_raise_no_alarm():
    frame = statement().with_columns(date=pl.when(id="L7").then(pl.lit("2025-03-14")).otherwise("date"))
    assert read(frame.sort("date")) == (WHOLE, [])


def test_pending_rows_have_no_balance_yet():
    pending = statement(["-5.00"]).with_columns(id=pl.lit("P"), date=pl.lit("2025-03-20"), balance=None)
    assert read(pl.concat([statement(), pending], how="vertical_relaxed")) == (WHOLE, [])


@pytest.mark.parametrize("column", ["account", "pot"])
def test_each_account_is_checked_alone(column):
    frames = statement(account="Current"), statement(LINES[::-1], "50.00", account="Savings")
    frame = pl.concat(frames).sort("date", maintain_order=True).rename({"account": column})
    assert read(frame) == ([("Current", "1000.00", "1365.91"), ("Savings", "50.00", "415.91")], [])
    _, (alert,) = read(frame.filter(pl.col("id") != "Savings4"))
    assert "of account Savings jumps by 810.00" in alert


def test_the_balance_may_move_by_the_amount_less_a_fee():
    gross = (pl.col("amount").cast(pl.Decimal(10, 2)) + Decimal("0.35")).cast(pl.String)
    assert read(statement().with_columns(amount=gross, fee=pl.lit("-0.35"))) == (WHOLE, [])


def test_what_is_due_of_each_invoice_is_no_running_balance():
    frame = statement([amount.lstrip("-") for amount in LINES])
    due = pl.when(pl.int_range(pl.len()) % 3 == 0).then("amount").otherwise(pl.lit("0.00"))
    assert read(frame.with_columns(balance=due)) == ([], [])


def test_an_account_that_returns_to_its_opening_balance():
    frame = statement(["40.10", "25.00", "-65.10", "12.30", "7.00", "-19.30", "3.00", "9.00", "-12.00"], per_day=1)
    assert read(frame) == ([(None, "1000.00", "1000.00")], [])
    assert "jumps by 7.00" in read(frame.filter(pl.col("id") != "L5"))[1][0]


@pytest.mark.parametrize("running", [True, False])
def test_lines_for_the_opening_and_closing_balance_show_a_missing_last_line(tmp_path, running):
    def file(frame):
        header, *rows = frame.drop("id", *["balance"] * (not running)).write_csv().splitlines()
        gap = "," * running
        ends = f"2025-03-13,Opening balance,{gap}1000.00", f"2025-03-16,Closing balance,{gap}1365.91"
        (tmp_path / "bank.csv").write_text("\n".join([header, ends[0], *rows, ends[1]]))
        return tmp_path / "bank.csv"

    assert read(file(statement())) == (WHOLE, [])
    ends, (alert,) = read(file(statement()[:-1]))
    assert (ends, "jumps by 22.75" in alert) == (WHOLE, True)


def mt940(day, opening, amount, closing):
    entry = f":61:2503{day}C{amount}NTRFR{day}"
    return f":20:S{day}\n:25:4471\n:60F:C2503{day}EUR{opening}\n{entry}\n:62F:C2503{day}EUR{closing}\n"


def test_statements_of_a_bank_format_follow_on_from_each_other(tmp_path):
    days = mt940(10, "100,", "5,", "105,"), mt940(11, "105,", "20,50", "125,50"), mt940(12, "125,50", "1,", "126,50")
    for name, text in zip("cab", days, strict=True):
        (tmp_path / f"{name}.sta").write_text(text)
    assert read(tmp_path) == ([("4471", "100.00", "126.50")], [])
    (tmp_path / "a.sta").write_text(mt940(11, "105,", "20,", "125,50"))
    assert "jumps by 0.50" in "".join(read(tmp_path)[1])
    (tmp_path / "a.sta").unlink()
    assert "jumps by 20.50 between the statements of 2025-03-10 and 2025-03-12" in "".join(read(tmp_path)[1])


CAMT = """<Document><BkToCstmrStmt><Stmt><Acct><Id><IBAN>4471</IBAN></Id></Acct>
<Bal><Tp><CdOrPrtry><Cd>OPBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">100</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>
<Bal><Tp><CdOrPrtry><Cd>CLBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">130</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>
<Ntry><Amt Ccy="EUR">{}</Amt><CdtDbtInd>CRDT</CdtDbtInd><BookgDt><Dt>2025-03-10</Dt></BookgDt></Ntry>
</Stmt></BkToCstmrStmt></Document>"""
BAI2 = """01,B,A,250310,0800,1,,,2/
02,A,B,1,250310,,USD,2/
03,4471,,010,10000,,,015,13000,,/
16,165,{}00,Z,R1,,Pay/
99,0,1,5/"""
OFX = """<OFX><STMTRS><CURDEF>USD<ACCTID>4471<BANKTRANLIST><DTEND>20250331
<STMTTRN><DTPOSTED>20250310<TRNAMT>30<NAME>Pay</STMTTRN></BANKTRANLIST>
<AVAILBAL><BALAMT>900<DTASOF>20250331</AVAILBAL><LEDGERBAL><BALAMT>130<DTASOF>{}</LEDGERBAL></STMTRS></OFX>"""


@pytest.mark.parametrize("text", [CAMT, BAI2], ids=["camt", "bai2"])
def test_stated_balances(tmp_path, text):
    (file := tmp_path / "bank.txt").write_text(text.format(30))
    assert read(file) == ([("4471", "100.00", "130.00")], [])
    file.write_text(text.format(12))
    assert "jumps by 18.00" in read(file)[1][0]


def test_an_ofx_balance_counts_only_if_it_is_that_of_the_last_day(tmp_path):
    (file := tmp_path / "bank.ofx").write_text(OFX.format("20250331"))
    assert read(file) == ([("4471", "100.00", "130.00")], [])
    file.write_text(OFX.format("20250407"))
    assert read(file) == ([], [])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([-500, -250, 250, 500, 1999, -1999, 1]), min_size=2, max_size=30), st.integers(1, 5))
def test_a_whole_statement_raises_no_alarm_however_it_is_shuffled(cents, per_day):
    frame = statement([f"{each / 100:.2f}" for each in cents], per_day=per_day)
    ends, alerts = read(frame[random.Random(0).sample(range(len(cents)), len(cents))])
    ((_, opening, closing),) = ends
    assert (alerts, Decimal(closing) - Decimal(opening)) == ([], Decimal(sum(cents)) / 100)
