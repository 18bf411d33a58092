import polars as pl
import pytest

from er.tables.money import read_money
from er.tables.schema import infer_schema
from er.tables.table import Table


def monies(columns):
    frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return read_money(frame, infer_schema(Table("feed", frame)))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Debit": ["5.00", None], "Credit": [None, "7.00"]}, ["-5.00", "7.00"]),
        ({"Haben": ["0,00", "7,00"], "Soll": ["-5,00", "0,00"]}, ["-5.00", "7.00"]),
        ({"Debit": ["5.00", None], "Credit": [None, "-7.00"]}, ["-5.00", "7.00"]),
        ({"Debit": ["5.00", "6.00", "-5.00"], "Credit": ["-"] * 3}, ["-5.00", "-6.00", "5.00"]),
        ({"Debit": ["5.10", "1.00"], "Credit": ["7.30", None]}, ["2.20", "-1.00"]),
        ({"Debit": ["1.250", None], "Credit": [None, "7,50"]}, ["-1250", "7.50"]),
        ({"Outflow": [None, None], "Inflow": ["-5.00", "7.00"]}, ["-5.00", "7.00"]),
        ({"Spent": ["5.00"], "Received": [None]}, ["-5.00"]),
        ({"Received": ["5.00"]}, ["5.00"]),
        ({"Payments": [None, "7.00"], "Charges": ["5.00", None]}, ["-5.00", "7.00"]),
        ({"Receipts": [None, "7.00"], "Payments": ["5.00", None]}, ["-5.00", "7.00"]),
        ({"a": ["5.00", None], "b": [None, "7.00"]}, ["-5.00", "7.00"]),
        ({"a": ["５.００", None], "b": [None, "７.００"]}, ["-5.00", "7.00"]),
        (
            {"a": ["5.00", None, "9.10"], "b": [None, "7.30", None], "Balance": ["105.00", "97.70", "106.80"]},
            ["5.00", "-7.30", "9.10"],
        ),
        ({"amount": ["5.00", "7.00"], "Debit": ["5.00", None], "Credit": [None, "7.00"]}, ["-5.00", "7.00"]),
        ({"Debit/Credit": ["-5.00", "7.00"]}, ["-5.00", "7.00"]),
        ({"amount": ["5", "7", "0"], "Af Bij": ["Af", "Bij", "Af"]}, ["-5", "7", "0"]),
        ({"amount": ["5"], "D/C": ["D"]}, ["-5"]),
        ({"amount": ["-5", "7"], "type": ["debit", "credit"]}, ["-5", "7"]),
        ({"amount": ["5", "-7"], "type": ["debit", "credit"]}, ["-5", "7"]),
        ({"amount": ["5.00", "7.00"], "x": [None, "CR"]}, ["-5.00", "7.00"]),
        ({"amount": ["5.00", "7.00 CR"]}, ["-5.00", "7.00"]),
    ],
)
def test_one_signed_amount(columns, expected):
    (money,) = monies(columns)
    assert money.values["exact"].to_list() == expected
    assert money.values["value"].to_list() == list(map(float, expected))


def test_the_other_reading_is_signed_too():
    (money,) = monies({"amount": ["40,000"], "type": ["Debit"]})
    assert money.values.select("value", "other_value").row(0) == (-40_000, -40)


def test_each_amount_has_its_own_currency():
    columns = {
        "original_currency": ["JPY"],
        "original_amount": ["900"],
        "currency": ["CAD"],
        "amount": ["-$8.10"],
        "Fee (EUR)": ["0.20"],
    }
    assert [
        (money.column, money.role, *money.values.select("value", "currency").row(0)) for money in monies(columns)
    ] == [
        ("amount", None, -8.1, "CAD"),
        ("original_amount", "original", -900, "JPY"),
        ("Fee (EUR)", "fee", 0.2, "EUR"),
    ]


def test_a_column_for_each_currency_is_one_amount():
    (money,) = monies({"CAD$": ["-5.00", None], "USD$": [None, "-7.00"]})
    assert money.values.select("value", "currency").rows() == [(-5, "CAD"), (-7, "USD")]


def test_a_table_without_amounts_has_no_money():
    assert monies({"name": ["Ada"]}) == []
