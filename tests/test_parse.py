from io import StringIO

import pandas as pd
import polars as pl
import pytest

import er
from er.fields.scan import scan
from er.fields.summary import fees_and_currencies

FIELDS = ["amount", "currency", "fee", "date", "account", "name", "reference"]
NOTES = {
    "Wired $1,480.00 to K. L. Dwyer on Oct 21, 2022, fee $12, acct 00081234, invoice PO-0815": (
        1480, "USD", 12, "2022-10-21", "00081234", "K. L. Dwyer", "PO-0815",
    ),
    "21.10.2022 an Finch & Söhne GmbH 310,40 € DE89 3704 0044 0532 0130 00 Rechnung Nr. 77": (
        310.4, "EUR", None, "2022-10-21", "DE89370400440532013000", "Finch & Söhne GmbH", "77",
    ),
    "doscientos euros para María de la Vega, 3 de junio": (
        200, "EUR", None, "XXXX-06-03", None, "María de la Vega", None,
    ),
    "card ****6120 -18.90 at Harbour Deli": (-18.9, None, None, None, "6120", "Harbour Deli", None),
    "???": (None,) * 7,
}  # fmt: skip


def test_each_field_of_each_note():
    result = er.parse(pl.DataFrame({"memo": list(NOTES)}))
    assert result.columns == ["id", *FIELDS, "status", "direction", "month", "claims", "memo"]
    assert result.select(FIELDS).rows() == list(NOTES.values())
    assert result["id"].to_list() == ["1", "2", "3", "4", "5"]


def test_a_date_column_anchors_the_note_and_is_kept():
    notes = pd.DataFrame({"id": ["n1"], "date": ["2022-10-12"], "note": ["paid Ada 40 EUR yesterday"]})
    result = er.parse(notes)
    assert result.loc[0, ["id", "date", "input_date"]].tolist() == ["n1", "2022-10-11", "2022-10-12"]


@pytest.mark.parametrize(
    ("other", "order", "expected"),
    [("Bo $9", None, "2022-07-06"), ("Bo $9 6/30/2022", None, "2022-06-07"), ("Bo $9", "mdy", "2022-06-07")],
)
def test_the_order_of_day_and_month(other, order, expected):
    notes = pl.DataFrame({"note": ["Ada $40 6/7/2022", other]})
    assert er.parse(notes, date_order=order)["date"][0] == expected


def test_a_month_is_no_name_unless_it_stands_where_a_name_does():
    notes = {"rent for June 900": None, "paid 20 to June": "June", "paid June Carter 20": "June Carter"}
    assert er.parse(pl.DataFrame({"note": list(notes)}))["name"].to_list() == list(notes.values())


def test_a_named_column_is_the_only_one_read():
    notes = pl.DataFrame({"first": ["paid Ada 40 EUR for nails"], "second": ["paid Bo 9 GBP for tea"]})
    assert er.parse(notes, column="second").select("amount", "currency").row(0) == (9, "GBP")


def test_a_table_without_notes_is_refused():
    with pytest.raises(er.UserError, match="no column of notes"):
        er.parse(pl.DataFrame({"date": ["2022-10-12"], "amount": ["4.10"]}))


def test_fees_and_currencies_alone():
    texts = pl.Series(["900 quid less charges of 7", "nothing", "Tuition fees CHF 900"])
    assert fees_and_currencies(scan(texts), 3).rows() == [(7, "GBP"), (None, None), (None, "CHF")]


def test_the_command_reads_one_note_a_line(tmp_path, er_command):
    path = tmp_path / "notes.txt"
    path.write_text("\n".join(list(NOTES)[:2]), encoding="utf-8")
    done = er_command("parse", path)
    assert pl.read_csv(StringIO(done.stdout))["amount"].to_list() == [1480, 310.4]
    assert "Read 2 notes" in done.stderr


def test_the_command_names_a_missing_column(tmp_path, er_command):
    path = tmp_path / "notes.csv"
    path.write_text("id,note\n1,paid Ada 40 EUR\n", encoding="utf-8")
    done = er_command("parse", path, "--column", "notes")
    assert done.returncode == 2
    assert 'Did you mean "note"' in done.stderr


def test_the_command_says_which_lines_it_set_aside(tmp_path, er_command):
    path = tmp_path / "notes.csv"
    path.write_text("Notes for March,\n\nid,note\na,paid Ada 40 EUR\nb,paid Bo 12 EUR\n", encoding="utf-8")
    assert "set aside above the table: line 1" in er_command("parse", path).stderr
    assert er_command("parse", path, "--quiet").stderr == ""
