import polars as pl
import pytest
from babel.numbers import format_currency
from hypothesis import given, settings
from hypothesis import strategies as st

from er.fields.amount.cells import read_amounts


def read(*cells, currency=None):
    return read_amounts(pl.Series(cells, dtype=pl.String), currency and pl.Series(currency))


@pytest.mark.parametrize(
    ("cell", "exact"),
    [
        ("1,234.50", "1234.50"),
        ("1.234,50", "1234.50"),
        ("1\u202f234,50", "1234.50"),
        ("7’315.–", "7315"),
        ("12,34,567.80", "1234567.80"),
        ("(82.10)", "-82.10"),
        ("82.10-", "-82.10"),
        ("−82,10", "-82.10"),
        ("82.10 DR", "-82.10"),
        ("82.10CR", "82.10"),
        ("82,10 S", "-82.10"),
        ("82,10 H", "82.10"),
        ("-$.75", "-0.75"),
        ("EUR -19.5", "-19.5"),
        ("Rs.640/-", "640"),
        ("1.25E+3", "1250"),
        ("١٢٣٫٤٥", "123.45"),
        ("１２３円", "123"),
        ("-0.00", "0.00"),
        ("+0000012,30", "12.30"),
        ("12345678901234567.89", "12345678901234567.89"),
    ],
)
def test_reads_an_amount_exactly(cell, exact):
    assert read(cell).select("exact", "value").row(0) == (exact, float(exact))


@pytest.mark.parametrize(
    "cell", [None, "", "n/a", "INV-12", "R-1001", "2031-01-02", "1.2.2031", "5%", "12 34", "9" * 99]
)
def test_other_cells_are_not_amounts(cell):
    assert read(cell).row(0) == (None, None, None, None)


def test_the_column_settles_its_decimal_mark():
    assert read("2.750", "3,10").select("value", "other_value").row(0) == (2750, None)
    assert read("2.750", "3.10").select("value", "other_value").row(0) == (2.75, None)


def test_an_unsettled_column_keeps_both_readings():
    assert read("2.750", "40").select("value", "other_value").rows() == [(2750, 2.75), (40, None)]


def test_a_currency_with_three_decimals_settles_the_mark():
    assert read("6.375 BHD")["value"][0] == 6.375
    assert read("6.375", "6.375", currency=["JOD", "EUR"])["value"].to_list() == [6.375, 6375]


def test_marks_may_differ_from_row_to_row():
    assert read("1.000,25", "1,000.25", "7,5", "7.5")["value"].to_list() == [1000.25, 1000.25, 7.5, 7.5]


def test_the_currency_comes_from_the_cell():
    assert read("£4", "4 zł", "4 kr", "4")["currency"].to_list() == [
        "GBP FKP GIP SHP SSP",
        "PLN",
        "SEK NOK DKK ISK",
        None,
    ]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=8),
    st.sampled_from(
        ["en_US", "en_IN", "de_DE", "de_CH", "fr_FR", "nl_NL", "sv_SE", "pt_BR", "pl_PL", "ru_RU", "he_IL"]
    ),
    st.sampled_from(["EUR", "USD", "GBP", "CHF", "INR"]),
    st.sampled_from(["standard", "accounting"]),
)
def test_formatted_amounts_read_back(values, locale, currency, style):
    cells = [format_currency(value, currency, locale=locale, format_type=style) for value in values]
    amounts = read(*cells)
    assert amounts["value"].to_list() == [float(value) for value in values]
    assert all(currency in codes for codes in amounts["currency"])
