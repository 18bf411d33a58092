import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import er

ER = Path(sys.executable).with_name("er")

# Each layout, and the leading columns that it must give.
LAYOUTS = {
    "direction column": (
        """Datum;Naam / Omschrijving;Rekening;Tegenrekening;Af Bij;Bedrag (EUR);Mededelingen;Saldo
20240103;Bakkerij Smit;NL11BANK0001234567;;Af;12,50;Pas 001;987,50
20240104;J de Wit;NL11BANK0001234567;NL22BANK0123456789;Bij;100,00;Huur;1087,50""",
        "2024-01-03,-12.50,EUR,Bakkerij Smit,,,Pas 001\n2024-01-04,100.00,EUR,J de Wit,NL22BANK0123456789,,Huur",
    ),
    "payer and payee": (
        """Buchungsdatum;Zahlungspflichtiger;Zahlungsempfänger;VWZ1;VWZ2;Betrag (€);Referenz
03.01.24;Ich;Stadtwerke;Abschlag;Januar;-80,5;M1
04.01.24;Firma Lenz;Ich;Lohn;;2.000;""",
        "2024-01-03,-80.50,EUR,Stadtwerke,,M1,Abschlag Januar\n2024-01-04,2000.00,EUR,Firma Lenz,,,Lohn",
    ),
    "no header": (
        "01/15/2024,COFFEE #221,3.25,,996.75\n01/16/2024,PAYROLL,,1000.00,1996.75\n01/17/2024,RENT,800.00,,1196.75",
        "2024-01-15,-3.25,,,,,COFFEE #221\n2024-01-16,1000.00,,,,,PAYROLL\n2024-01-17,-800.00,,,,,RENT",
    ),
    "sides named after the account": (
        "Dato;Forklaring;Ut fra konto;Inn på konto\n03.01.2024;Varekjøp;120;\n04.01.2024;Lønn;;25000",
        "2024-01-03,-120,,,,,Varekjøp\n2024-01-04,25000,,,,,Lønn",
    ),
    "zeros for the unused side": (
        '거래일시,적요,출금액,입금액,잔액\n2024.01.05 10:00,카드,"5,000",0,"95,000"\n'
        '2024.01.25 10:00,급여,0,"2,000,000",1',
        "2024-01-05,-5000,,,,,카드\n2024-01-25,2000000,,,,,급여",
    ),
    "a card with a pending row": (
        "Date,Description,Amount,Flag\nPending,CAFE,£6.40,\n02-Dec-2019,THANK YOU,£100.00,CR",
        ",-6.40,GBP,,,,CAFE\n2019-12-02,100.00,GBP,,,,THANK YOU",
    ),
    "another date settles the order and fills a gap": (
        "Date,Value date,Payee,Amount\n03/04/2024,03/13/2024,Ada,1.00\n,03/14/2024,Bo,2.00",
        "2024-03-04,1.00,,Ada,,,\n2024-03-14,2.00,,Bo,,,",
    ),
    "spreadsheet day numbers": (
        "Date,Payee,Amount\n45322,Ada,12\n45323.5,Bo,-7",
        "2024-01-31,12,,Ada,,,\n2024-02-01,-7,,Bo,,,",
    ),
    "dates saved as floats": ("Date,Payee,Amount\n20240131.0,Ada,12", "2024-01-31,12,,Ada,,,"),
    "six-digit dates": (
        "Date,Payee,Amount\n240131,Ada,12\n240201,Bo,-7",
        "2024-01-31,12,,Ada,,,\n2024-02-01,-7,,Bo,,,",
    ),
}


def statement(**columns):
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


@pytest.mark.filterwarnings("ignore:.*Took")
@pytest.mark.parametrize(("text", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(tmp_path, text, expected):
    (tmp_path / "bank.csv").write_text(text, encoding="utf-8")
    result = er.convert(tmp_path / "bank.csv")
    assert result[:, :7].write_csv(include_header=False).strip() == expected
    assert er.convert(result).equals(result)


def test_other_columns_follow_as_written():
    result = er.convert(statement(Account=["0012"], Date=["2024-01-31 10:15"], Amount=["5"], Balance=["1.000,00"]))
    assert result[:, 7:].to_dicts() == [
        {"source_Account": "0012", "source_Date": "2024-01-31 10:15", "Balance": "1.000,00"}
    ]


def test_an_open_date_order_is_refused_until_given():
    source = statement(Date=["03/04/2024"], Amount=["5"])
    with pytest.raises(er.UserError, match=r'row 1 "03/04/2024".*--date-order'):
        er.convert(source)
    assert er.convert(source, date_order="mdy")["date"].to_list() == [date(2024, 3, 4)]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"Amount": ["5.00", "5.0O"]}, {}, '"Amount": not an amount: row 2 "5.0O"'),
        ({"Amount": ["five", "#REF!"]}, {}, 'not an amount: row 1 "five", row 2 "#REF!"'),
        ({"Amount": ["5", "9" * 30]}, {}, "too many digits: row 2"),
        ({"Debit": ["5.00", None], "Credit": [None, "seven"]}, {}, '"Credit": not an amount: row 2 "seven"'),
        ({"Amount": [None, None], "Balance": ["5.00", "6.00"]}, {}, "no column of amounts"),
        ({"Fee": ["5.00", "6.00"]}, {}, "no column of amounts"),
        ({"Amount": ["5", "6"], "Date": ["2024-01-31", "2024-02-30"]}, {}, 'not a date: row 2 "2024-02-30"'),
        ({"Amount": ["5", "6"], "Date": ["soon", "later"]}, {}, 'not a date: row 1 "soon"'),
        ({"Amount": ["5", "6"], "Date": ["3 May", "4 May"]}, {}, 'no year: row 1 "3 May"'),
        ({"Amount": ["5", "6"], "Date": ["03/04/2024", "03/14/2024"]}, {"date_order": "dmy"}, "order dmy: row 2"),
        ({"Amount": ["5", "6"], "D/C": ["Debit", "Other"]}, {"kinds": {"D/C": "direction"}}, 'row 2 "Other"'),
        ({"Amount": ["5", "6"]}, {"currency": "$$$"}, "ISO 4217"),
        ({"Amount": ["5", "6"]}, {"decimal_mark": ";"}, "decimal mark"),
    ],
)
def test_what_cannot_be_read_is_refused(columns, options, message):
    with pytest.raises(er.UserError, match=message):
        er.convert(statement(**{"Date": ["2024-01-31"] * 2} | columns), **options)


def test_assumptions_are_announced_and_can_be_corrected():
    source = statement(Date=["2024-01-31"], Amount=["-$1.250"])
    with pytest.warns(UserWarning, match="--decimal-mark|--currency") as notes:
        assert er.convert(source)[0, 1:3].row(0) == (-1250, "USD")
    assert len(notes) == 2
    assert er.convert(source, decimal_mark=".", currency="cad")[0, 1:3].row(0) == (Decimal("-1.25"), "CAD")


def test_only_balance_lines_are_set_aside():
    source = statement(Date=["2024-01-31"] * 3, Amount=[None, "5.00", None], Balance=["10.00", "15.00", None])
    with pytest.warns(UserWarning, match="Set aside.*row 1|Kept without an amount: row 3"):
        assert er.convert(source)["amount"].to_list() == [5, None]


def test_a_row_with_neither_date_nor_amount_is_set_aside():
    source = statement(Date=[None, "2024-01-31"], Text=["all figures in euros", "rent"], Amount=[None, "5.00"])
    with pytest.warns(UserWarning, match="neither date nor amount: row 1"):
        assert er.convert(source)["description"].to_list() == ["rent"]


def test_pandas_in_gives_pandas_out():
    result = er.convert(pd.DataFrame({"day": pd.to_datetime(["2024-01-31"]), "total": [-1.125]}))
    assert isinstance(result, pd.DataFrame)
    assert result["amount"].tolist() == [Decimal("-1.125")]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.integers(-(10**11), 10**11)), min_size=1),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%Y%m%d"]),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["-{}", "({})", "{}-", "{} DR"]),
)
def test_what_a_bank_formats_is_read_back(rows, date_format, marks, negative):
    expected = [(day, Decimal(cents).scaleb(-2)) for day, cents in rows]
    sizes = [f"{abs(amount):,}".translate(str.maketrans(",.", marks)) for _, amount in expected]
    source = statement(
        Date=[day.strftime(date_format) for day, _ in rows],
        Amount=[negative.format(size) if cents < 0 else size for size, (_, cents) in zip(sizes, rows, strict=True)],
    )
    assert er.convert(source).select("date", "amount").rows() == expected


def test_the_command_prints_the_table_and_totals(tmp_path):
    (tmp_path / "bank.csv").write_text("Date,Paid,Currency\n2024-01-31,5.00,EUR\n")
    done = subprocess.run(
        [ER, "convert", tmp_path / "bank.csv", "--kind", "Paid=debit"], capture_output=True, text=True
    )
    assert done.stdout.splitlines()[1] == "2024-01-31,-5.00,EUR,,,,"
    assert "EUR: 0.00 in, 5.00 out, -5.00 net." in done.stderr


def test_a_refusal_leaves_the_old_output(tmp_path):
    (tmp_path / "bank.csv").write_text("Date,Amount\n03/04/2024,5.00\n")
    (tmp_path / "out.csv").write_text("old")
    done = subprocess.run([ER, "convert", "bank.csv", "-o", "out.csv"], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, (tmp_path / "out.csv").read_text()) == (2, "old")
    assert "--date-order" in done.stderr


def test_lines_set_aside_give_a_warning_at_the_call(tmp_path):
    (tmp_path / "bank.csv").write_text("Date,Amount\n2024-01-30,5.00\n2024-01-31,6.00\nTotal,11.00\n")
    with pytest.warns(UserWarning, match="as a total or balance: line 4") as notes:
        assert er.convert(tmp_path / "bank.csv")["amount"].to_list() == [5, 6]
    assert notes[0].filename == __file__
