"""Folders, globs, standard input, gzip, typed files and data frames; and the limits on them."""

import gzip
import io
import os
import subprocess
import sys
import zipfile
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from er.errors import UserError
from er.tables import limits
from er.tables.frames import like
from er.tables.read import read_table
from er.tables.sources import source_files

CSV = b"id,amount\n1,5.00\n2,6.00\n"


@pytest.mark.parametrize("pattern", ["", "*.csv*", "**/*.csv*"])
def test_several_files_become_one_table(tmp_path, pattern):
    (tmp_path / "jan.csv").write_bytes(CSV)
    (tmp_path / "feb.csv.gz").write_bytes(gzip.compress(b"Amount;ID\n7,00;1\n"))
    for litter in ("~$jan.csv", ".~lock.jan.csv#", "jan.csv~", "._jan.csv"):
        (tmp_path / litter).write_bytes(b"\x00\x05")
    assert [file.name for file in source_files(tmp_path / pattern)] == ["feb.csv.gz", "jan.csv"]
    rows = [("7,00", "feb.csv.gz:1"), ("5.00", "jan.csv:1"), ("6.00", "jan.csv:2")]
    assert read_table(tmp_path / pattern).frame.rows() == rows


def test_distinct_ids_stay_and_skipped_files_are_reported(tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV)
    (tmp_path / "b.csv").write_text("id,amount\n3,7.00\n")
    (tmp_path / "c.csv").write_text("id,amount\n")
    (tmp_path / "scan.pdf").write_text("%PDF")
    table = read_table(tmp_path)
    assert table.frame["id"].to_list() == ["1", "2", "3"]
    assert "scan.pdf: not read" in table.remarks[0]


def test_files_of_different_layouts_are_refused(tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV)
    (tmp_path / "b.csv").write_text("Datum;Betrag\n01.02.2025;7,00\n")
    with pytest.raises(UserError, match="do not have the same columns"):
        read_table(tmp_path)


def test_a_name_that_resembles_a_glob(tmp_path):
    (tmp_path / "export [2].csv").write_bytes(CSV)
    assert read_table(str(tmp_path / "export [2].csv")).frame.height == 2


@pytest.mark.parametrize(
    ("data", "columns"),
    [
        (CSV, ["id", "amount"]),
        (gzip.compress(CSV, mtime=0), ["id", "amount"]),
        (b'{"id": 1}\n{"id": 2}\n', ["id"]),
        (b"paid Ada, 5\npaid Bob, 6\n", ["text"]),
    ],
)
def test_standard_input(monkeypatch, data, columns):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    table = read_table("-")
    assert (table.name, table.frame.columns, table.frame.height) == ("standard input", columns, 2)


def test_json_keeps_digits_and_flattens(tmp_path):
    lines = ['{"id": 12345678901234567890123, "amount": 1.250, "to": {"name": "Ada"}}', '{"amount": 1e-5, "ok": true}']
    for name, text in [("a.jsonl", "\n\n".join(lines)), ("a.json", f'{{"data": [{",".join(lines)}]}}')]:
        (tmp_path / name).write_text(text)
        frame = read_table(tmp_path / name).frame
        assert frame.columns == ["id", "amount", "to.name", "ok"]
        assert frame.rows() == [("12345678901234567890123", "1.25", "Ada", None), (None, "0.00001", None, "true")]


def test_typed_values_have_one_reading(tmp_path):
    typed = pl.DataFrame(
        {
            "float": [12.0, 1.125, 1e-7, 0.1 + 0.2, float("nan")],
            "decimal": [Decimal(text) for text in ("1.250", "100.000", "-1.125", "0.001", "1234.567")],
            "when": [datetime(2025, 2, 3), datetime(2025, 2, 3, 9, 30), None, None, None],
            "text": ["007", "", None, "N/A", "1.250"],
        }
    )
    typed.write_parquet(tmp_path / "a.parquet")
    for source in (typed, typed.lazy(), typed.to_pandas(), typed.to_arrow(), tmp_path / "a.parquet"):
        assert read_table(source).frame.to_dict(as_series=False) == {
            "float": ["12", "1.1250", "0.0000001", "0.3", None],
            "decimal": ["1.25", "100", "-1.1250", "0.001", "1234.567"],
            "when": ["2025-02-03", "2025-02-03 09:30:00", None, None, None],
            "text": ["007", None, None, "N/A", "1.250"],
        }


@pytest.mark.parametrize("hours", [5.5, -3.5, 12.75, 1, 0])
def test_a_time_with_an_offset_keeps_its_local_day(tmp_path, hours):
    zone = timezone(timedelta(hours=hours))
    frame = pd.DataFrame(
        {"at": [datetime(2025, 4, 1, 0, 30, tzinfo=zone), datetime(2025, 4, 1, 23, tzinfo=zone), None]}
    )
    frame.to_parquet(tmp_path / "a.parquet")
    table = pa.table(frame)
    nested = pa.table({"paid": table.to_struct_array()})
    for source in (frame, frame.astype("category"), table, table.to_reader(), nested, tmp_path / "a.parquet"):
        assert read_table(source).frame[:, 0].to_list() == ["2025-04-01 00:30:00", "2025-04-01 23:00:00", None]


def test_periods_are_their_dates(tmp_path):
    frame = pd.DataFrame(
        {"day": pd.period_range("2025-03-31", periods=2), "month": pd.PeriodIndex(["2025-03", None], freq="M")}
    )
    frame.to_parquet(tmp_path / "a.parquet")
    wanted = [("2025-03-31", "2025-03"), ("2025-04-01", None)]
    for source in (frame, frame.set_index("day"), pa.table(frame), pl.from_pandas(frame), tmp_path / "a.parquet"):
        assert read_table(source).frame.rows() == wanted
    code = "from er.tables.read import read_table; print(read_table('a.parquet').frame.rows())"
    without_pandas = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert without_pandas.stdout.strip() == str(wanted)


def test_rarer_pandas_types():
    frame = pd.DataFrame({"band": pd.cut([1, 7], [0, 5, 10]), "sparse": pd.arrays.SparseArray([1.5, None])})
    assert read_table(frame).frame.rows() == [("(0, 5]", "1.5"), ("(5, 10]", None)]


def test_decimals_of_76_digits(tmp_path):
    amounts = ["-20.5", "1234567890123456789012345678901234.01", None]
    table = pa.table({"amount": pa.array([text and Decimal(text) for text in amounts], pa.decimal256(76, 38))})
    pq.write_table(table, tmp_path / "a.parquet")
    for source in (table, tmp_path / "a.parquet"):
        assert read_table(source).frame["amount"].to_list() == amounts


def test_integers_of_128_bits(tmp_path):
    pl.Series("id", [2**100], pl.Int128).to_frame().write_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").frame.item() == str(2**100)


def test_the_file_saved_last_has_the_corrected_row(tmp_path):
    (folder := tmp_path / "bank").mkdir()
    others = "".join(f"T{day},2024-01-0{day},{day}.00,Bob\n" for day in (6, 7, 8))
    with zipfile.ZipFile(tmp_path / "bank.zip", "w") as archive:
        for name, amount, year in (("a.csv", "5.50", 2025), ("b.csv", "5.00", 2024)):
            (folder / name).write_text(f"id,date,amount,payee\nT1,2024-01-03,{amount},Ada\n{others}")
            os.utime(folder / name, (datetime(year, 6, 1).timestamp(),) * 2)
            archive.write(folder / name, name)
    for source in (folder, tmp_path / "bank.zip"):
        assert read_table(source).frame["amount"].to_list() == ["5.50", "6.00", "7.00", "8.00"]


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def test_a_zip_is_read_like_a_folder(tmp_path):
    pl.DataFrame({"id": ["5"], "amount": ["9.00"]}).write_excel(book := io.BytesIO())
    files = {
        "2025/a.csv": CSV,
        "2025/b.csv.gz": gzip.compress(b"id,amount\n3,7.00\n"),
        "2025/c.zip": zipped({"statement": b"id,amount\n4,8.00\n"}),
        "2025/d.xlsx": book.getvalue(),
        "2025/scan.pdf": b"%PDF",
        "__MACOSX/2025/._a.csv": b"\x00\x05",
    }
    (tmp_path / "all.zip").write_bytes(zipped(files))
    (tmp_path / "receipts.zip").write_bytes(zipped({"scan.pdf": b"%PDF"}))
    for source in (tmp_path / "all.zip", tmp_path):
        table = read_table(source)
        assert table.frame["id"].to_list() == ["1", "2", "3", "4", "5"]
        assert "all.zip/2025/scan.pdf: not read" in table.remarks[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": b"0" * 2_000_000}, "unpacks to more than"),
        ({f"{n}.csv.gz": gzip.compress(b"0" * 600_000) for n in range(2)}, "unpacks to more than"),
        ({f"{n}.zip": zipped({"a.csv": b"0" * 600_000}) for n in range(2)}, "unpacks to more than"),
        ({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"d.csv": CSV})})})}, "more than 3 deep"),
        ({"a.pdf": b"%PDF", "b.pdf": b"%PDF"}, "no rows.*a.pdf: not read"),
        ({"a.jsonl": b'{"a": '}, "all.zip/a.jsonl, line 1"),
        ({}, "is empty"),
    ],
)
def test_zips_that_are_refused(tmp_path, monkeypatch, files, message):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1_000_000)
    (tmp_path / "all.zip").write_bytes(zipped(files))
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / "all.zip")


def test_pandas_mixed_columns_and_named_index():
    frame = pd.DataFrame({"id": ["a", "b", "c"], 7: [1.5, "x", date(2025, 2, 3)]}).set_index("id")
    assert read_table(frame).frame.to_dict(as_series=False) == {"id": ["a", "b", "c"], "7": ["1.5", "x", "2025-02-03"]}


def test_results_come_back_in_the_callers_library():
    result = pl.DataFrame({"a": ["x"]})
    assert isinstance(like(result, pd.DataFrame()), pd.DataFrame)
    assert like(result, pa.table({"b": [1]})).to_pydict() == {"a": ["x"]}
    assert like(result, "bank.csv") is result


def test_a_csv_file_loads_no_other_formats_library(tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV)
    code = "import sys; from er.tables import read, write; read.read_table('a.csv'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"pandas", "pyarrow", "mt940", "bai2", "python_calamine", "xlsxwriter"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", None, "a.csv: No such file"),
        ("*.csv", None, "No file matches"),
        ("", None, "no file of a known format"),
        ("a.csv", b" \n", "a.csv is empty"),
        ("a.csv", b"\xef\xbb\xbf", "a.csv is empty"),
        ("a.csv", b"id,amount\n", "no rows"),
        ("a.csv", bytes(range(256)), "neither text nor"),
        ("a.csv", b"%PDF-1.7", "PDF"),
        ("a.txt", b"{\\rtf1 paid Ada 5}", "rich text"),
        ("a.html", b"<html><p>Please log in</p></html>", "without a table"),
        ("a.zip", b"PK\x03\x04 and no more", "cut off"),
        ("a.csv.gz", gzip.compress(CSV, mtime=0)[:-9], "cut off"),
        ("a.parquet", b"PAR1 and no more", "cut off"),
        ("a.jsonl", b'{"a": 1}\n{"a": ', "a.jsonl, line 2: not valid JSON"),
        ("a.jsonl", b'{"a": 1}\n[1]\n', "line 2: each record"),
        ("a.jsonl", b'{"a":' * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_named(tmp_path, name, data, message):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("MAX_ROWS", 1, "rows"), ("MAX_COLUMNS", 1, "columns"), ("MAX_CELL_BYTES", 3, "cell"), ("MAX_BYTES", 9, "larger")],
)
def test_limits(tmp_path, monkeypatch, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    (tmp_path / "a.csv").write_bytes(CSV)
    with pytest.raises(UserError, match=f"{message}.*limit"):
        read_table(tmp_path / "a.csv")


def test_a_gzip_bomb_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0" * 1_000_000) * 2_000)
    with pytest.raises(UserError, match="unpacks to more than"):
        read_table(tmp_path / "a.csv.gz")


@pytest.mark.parametrize("note", ["rent, 5 " * 130_000, "7" * 1_000_000], ids=["words", "digits"])
def test_a_megabyte_note_is_read(tmp_path, note):
    (tmp_path / "a.csv").write_text(f'id,note\n1,"{note}"\n2,gas 60\n')
    (tmp_path / "a.txt").write_text(f"{note}\ngas 60\n")
    assert read_table(tmp_path / "a.csv").frame["note"][0] == note
    assert read_table(tmp_path / "a.txt").frame["text"][0] == note
