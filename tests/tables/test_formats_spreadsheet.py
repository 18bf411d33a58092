"""Workbooks, and HTML tables that pass for them."""

import zipfile
from datetime import date

import pytest
from xlsxwriter import Workbook

from er.errors import UserError
from er.tables import limits
from er.tables.read import read_table

HEADER = ["id", "date", "amount"]
JANUARY = [HEADER, [1, date(2025, 1, 3), 1.125], ["007", date(2025, 1, 4), -12.5]]
FEBRUARY = [HEADER, [1, date(2025, 2, 3), 40]]
ROWS = [("1", "2025-01-03", "1.1250"), ("007", "2025-01-04", "-12.5")]


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        with Workbook(tmp_path / "book.xlsx", {"default_date_format": "dd/mm/yy"}) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for at, row in enumerate(rows):
                    sheet.write_row(at + 1, 1, row)
        return tmp_path / "book.xlsx"

    return book


def test_titles_totals_and_typed_cells(book):
    table = read_table(book(Bank=[["Cash book"], [], *JANUARY, ["Total", None, -11.375]], Empty=[]))
    assert (table.frame.columns, table.frame.rows()) == (HEADER, ROWS)
    assert "row 2 " in table.notes[0]
    assert "row 7 " in table.notes[1]


def test_sheets_with_the_same_columns_are_read_together(book):
    table = read_table(book(Cover=[["Cash book"], ["Kept by Ada"]], Jan=JANUARY, Feb=FEBRUARY))
    assert table.frame["id"].to_list() == ["Jan:1", "Jan:007", "Feb:1"]
    assert any('"Cover" was not read' in note for note in table.notes)


def test_different_sheets_need_a_choice(book):
    path = book(Bank=JANUARY, People=[["name", "city"], ["Ada", "London"]])
    with pytest.raises(UserError, match=r'"Bank" \(2 rows\), "People".*--sheet'):
        read_table(path)
    assert read_table(path, sheet="bank").frame.rows() == ROWS
    assert read_table(path, sheet="2").frame.rows() == [("Ada", "London")]
    with pytest.raises(UserError, match=r'no sheet "Cash"\. Found: Bank, People'):
        read_table(path, sheet="Cash")


def test_ods(tmp_path):
    labels = "".join(f'<table:table-cell office:value-type="string" office:string-value="{name}"/>' for name in "ab")
    values = (
        '<table:table-cell office:value-type="date" office:date-value="2025-01-03"/>'
        '<table:table-cell office:value-type="currency" office:value="-12.5"/>'
    )
    rows = "".join(f"<table:table-row>{cells}</table:table-row>" for cells in (labels, values))
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="S">{rows}</table:table></office:body>')
    assert read_table(tmp_path / "book.ods").frame.to_dicts() == [{"a": "2025-01-03", "b": "-12.5"}]


def test_html_called_xls(tmp_path):
    (tmp_path / "bank.xls").write_text(
        "<html><table><tr><td colspan=3>Statement</td></tr><tr><th>Date<th>Payee<th>Amount"
        "<tr><td>03/01/2025</td><td>Ada<br>&amp; Bob</td><td>-5.00</td></tr></table></html>"
    )
    assert read_table(tmp_path / "bank.xls").frame.rows() == [("03/01/2025", "Ada & Bob", "-5.00")]


def test_a_cut_off_workbook_is_refused(book):
    path = book(Bank=JANUARY)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(UserError, match=r"book\.xlsx: it is cut off"):
        read_table(path)


def test_a_zip_bomb_is_refused(book, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1_000_000)
    path = book(Bank=JANUARY)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 5_000_000)
    with pytest.raises(UserError, match="unpacks to more than"):
        read_table(path)


def test_a_far_off_cell_is_refused_before_it_fills_memory(tmp_path):
    with Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", 1)
    with pytest.raises(UserError, match="a sheet spans"):
        read_table(tmp_path / "book.xlsx")
