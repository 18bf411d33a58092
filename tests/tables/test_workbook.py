import zipfile
from datetime import date, datetime

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import er
from er.tables.read import read_table
from er.tables.write import RESULT_SHEETS

BANK = """Buchungstag;Empfänger;Betrag;Saldo
02.05.2025;ALDER ROOFING;-1.300,00;700,00
06.05.2025;BRISK FIBRE;-41,15;658,85
09.05.2025;CHIARA MONTI;1.210,50;1.869,35
13.05.2025;DUNLIN ASSURANCE;-77,10;1.792,25
30.05.2025;=1+2;-4,90;1.787,35
"""
BOOKS = """id,Date,Details,Amount,Invoice
K1,2 May 2025,Alder Roofing,"-€1,300.00",2025.10
K2,6 May 2025,Brisk Fibre,-€41.15,2025.11
K3,9 May 2025,Chiara Monti,"€1,210.50",2025.12
K4,13 May 2025,Dunlin Assurance,-€71.70,2025.13
K5,20 May 2025,<r>@Eider & Co</r>,-€250.00,2025.14
"""


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    return {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}


def filled(rows):
    return [[cell for cell in row if cell != ""] for row in rows]


@pytest.fixture(scope="module")
def may(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    (folder / "giro.csv").write_text(BANK, encoding="utf-8")
    (folder / "R&D.csv").write_text(BOOKS, encoding="utf-8")
    result = er.match(folder / "giro.csv", folder / "R&D.csv", output=folder / "may.xlsx")
    return folder / "may.xlsx", result


def test_it_opens_on_the_reconciliation(may):
    book = sheets(may[0])
    assert list(book) == ["Reconciliation", "To book", *RESULT_SHEETS, "Totals", "Headers"]
    lines = filled(book["Reconciliation"])
    for line in (
        ["Bank", "giro.csv"],
        ["Books", "R&D.csv"],
        ["Bank's opening balance", 2000],
        ["Bank's closing balance", 1787.35],
        ["Balance that the books should show", 1547.65],
        ["Left unexplained", 0],
        ["Approved by", "Date"],
        [date(2025, 5, 20), "K5", "<r>@Eider & Co</r>", 10, -250, -250],
        [date(2025, 5, 30), "5", "=1+2", 0, -4.9, 4.9],
    ):
        assert line in lines
    to_book = dict(zip(*book["To book"], strict=True))
    assert (to_book["R&D: id"], to_book["To book"], to_book["Currency"]) == ("K4", -5.4, "EUR")


def test_the_users_columns_come_first_with_real_dates_and_numbers(may):
    header, first, *_ = sheets(may[0])["Matched"]
    assert header[:3] == ["giro: row", "giro: Buchungstag", "giro: Empfänger"]
    assert header[9:12] == ["R&D: Invoice", "difference", "decision"]
    day = date(2025, 5, 2)
    assert first[:10] == ["1", day, "ALDER ROOFING", -1300, 700, "K1", day, "Alder Roofing", -1300, "2025.10"]


def test_it_holds_no_formula_and_no_folder_and_is_set_up_for_printing(may):
    with zipfile.ZipFile(may[0]) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    assert not any("<f>" in part or may[0].parent.name in part for part in parts.values())
    for part in (part for name, part in parts.items() if name.startswith("xl/worksheets/sheet")):
        assert 'fitToHeight="0"' in part
        assert "R&amp;&amp;D.csv&amp;R&amp;A, page &amp;P of &amp;N" in part
    assert parts["xl/workbook.xml"].count("Print_Titles") == 8
    assert "&quot;€&quot;" in parts["xl/styles.xml"]


def test_it_reads_back_as_the_result(may):
    path, result = may
    read, kept = read_table(path).frame, ("left_id", "right_id", "decision", "reason", "right_Details")
    assert read.columns == result.columns
    assert read.select(kept).sort(kept).equals(result.select(kept).sort(kept))


def test_a_date_stays_text_where_a_date_would_say_something_else(tmp_path):
    payments = pl.DataFrame(
        {
            "date": ["2025-05-02 09:30:15", "2025-05-03T23:10:00+02:00", "2025-05-04"],
            "due date": ["03/04/25", "pending", "05/06/25"],
            "amount": ["-1.00", "-2.50", "ask Jo"],
        }
    )
    er.match(payments, payments, output=tmp_path / "a.xlsx", left_columns={"due date": "date", "amount": "amount"})
    rows = sorted(row[:4] for name in RESULT_SHEETS[:3] for row in sheets(tmp_path / "a.xlsx")[name][1:])
    assert rows[0][1:] == [datetime(2025, 5, 2, 9, 30, 15), "03/04/25", -1]
    assert rows[1][1:] == ["2025-05-03T23:10:00+02:00", "pending", -2.5]
    assert rows[2][3] == "ask Jo"


def test_tables_without_money_have_nothing_to_reconcile(tmp_path):
    fuel = pl.DataFrame(
        {"date": ["2025-05-02", "2025-05-16"], "driver": ["Ann Ito", "Bo Li"], "litres": ["4.5", "8.2"]}
    )
    er.match(fuel, fuel, output=tmp_path / "a.xlsx")
    assert list(sheets(tmp_path / "a.xlsx")) == [*RESULT_SHEETS, "Totals", "Headers"]
