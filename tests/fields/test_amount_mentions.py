import polars as pl
import pytest
from babel.numbers import format_currency
from hypothesis import given, settings
from hypothesis import strategies as st
from unicode_rbnf import RbnfEngine

from er.fields.locales import CLDR_LANGUAGES
from er.fields.scan import scan
from er.fields.summary import summarise


def amounts(text):
    return scan(pl.Series([text])).amounts.sort("weight", descending=True, maintain_order=True)


def likeliest(texts):
    found = scan(pl.Series(texts)).amounts.sort("weight", descending=True, maintain_order=True)
    return found.unique("row", keep="first").sort("row")


@pytest.mark.parametrize(
    ("text", "value", "currency"),
    [
        ("roof repair came to $2,315.40", 2315.4, "USD"),
        ("Dach 2.315,40 € bar", 2315.4, "EUR"),
        ("toiture 2\u00a0315,40 euros", 2315.4, "EUR"),
        ("Dach CHF 2'315.–", 2315, "CHF"),
        ("tak 2 315:- kr", 2315, "SEK"),
        ("roof 7_000_015", 7000015, None),
        ("Rs.12,40,500/- for cement", 1240500, "INR"),
        ("1.2 crore rupees", 12_000_000, "INR"),
        ("around £3.5k", 3500, "GBP"),
        ("Kaufpreis 1,4 Mio. Euro", 1_400_000, "EUR"),
        ("перевёл 8 400 руб. Олегу", 8400, "RUB"),
        ("Rp 275.000 ke Sari", 275000, "IDR"),
        ("chuyển 350.000đ", 350000, "VND"),
        ("R$ 89,90 no mercado", 89.9, "BRL"),
        ("家賃8万5000円", 85000, "JPY"),
        ("房租三千五百元", 3500, "CNY"),
        ("دفعت ٧٥٠ درهم", 750, "AED"),
        ("lunch RM14.20", 14.2, "MYR"),
        ("printing OMR 7.250", 7.25, "OMR"),
        ("$40 CAD", 40, "CAD"),
        ("$.85 stamp", 0.85, "USD"),
        ("9€80 au marché", 9.8, "EUR"),
        ("fifteen quid", 15, "GBP"),
        ("a hundred and six bucks", 106, "USD"),
        ("twenty-five hundred dollars", 2500, "USD"),
        ("half a million dollars", 500_000, "USD"),
        ("nine dollars and twenty cents", 9.2, "USD"),
        ("dos millones de pesos", 2_000_000, "MXN"),
        ("Amount (in EUR) was 64", 64, "EUR"),
        ("order 8812 EUR 64.10", 64.1, "EUR"),
        ("taxi GBP 18 21 October 2022", 18, "GBP"),
        ("sent 640 Frank Oduya", 640, None),
        ("640 M. Oduya", 640, None),
        ("640 RON WEBER", 640, None),
        ("invoice 7731, 640", 640, None),
        ("Tuition fees 900 EUR", 900, "EUR"),
        ("Account fee 6.50 EUR October 2022", 6.5, "EUR"),
        ("NL91 ABNA 0417 1643 00 640 EUR", 640, "EUR"),
        ("BE68 5390 0754 7034 640 EUR", 640, "EUR"),
        ("tea 2.40 bun 3.10 soup 6.00 11.50 20.00 8.50", 11.5, None),
        ("nails 4.00 saw 21.00 net 25.00 VAT 5.00 total incl. VAT 30.00 points 1.200", 30, None),
    ],
)
def test_the_likeliest_amount(text, value, currency):
    best = amounts(text).row(0, named=True)
    assert (best["value"], best["currency"] and best["currency"][:3], best["role"]) == (value, currency, "amount")


@pytest.mark.parametrize(
    "text",
    [
        "on 2022-10-21 at 14:30",
        "DE89 3704 0044 0532 0130 00",
        "card ****6120",
        "hash 7f31c09a",
        "up 15%",
        "to EUR for one on the side",
    ],
)
def test_other_digits_and_words_are_not_amounts(text):
    assert amounts(text).is_empty()


def test_doubtful_numbers_keep_each_reading():
    assert amounts("cable 3.125")["value"].to_list() == [3125, 3.125]
    assert {4_215.5, 215.5} <= set(amounts("bolts 4 215.50")["value"])


@pytest.mark.parametrize(
    ("text", "sign"),
    [("Ada -18.00", -1), ("-€18", -1), ("EUR −18", -1), ("18.00- Ada", -1), ("+18 €", 1), ("Ada - 18.00", 0)],
)
def test_signs(text, sign):
    assert amounts(text)["sign"][0] == sign


@pytest.mark.parametrize(
    "text", ["640 EUR, commission 4 EUR", "640 EUR with a 4 EUR fee", "640 zł, prowizja: 4", "手续费4元 转账640元"]
)
def test_a_named_fee_gives_a_gross(text):
    assert dict(amounts(text).select("role", "value").rows()) == {"amount": 640, "gross": 644, "fee": 4}


def test_a_small_sum_gives_a_gross_without_a_keyword():
    assert amounts("got $640, the bank kept $4").filter(role="gross")["value"].to_list() == [644]


def test_a_stated_sum_proves_the_fee():
    assert amounts("$640 arrived of $644, $4 lost").select("value", "role").rows() == [
        (644, "amount"),
        (640, "amount"),
        (4, "fee"),
    ]


@pytest.mark.parametrize("language", [name for name in CLDR_LANGUAGES if name not in ("ar", "he")])
def test_numbers_in_words_read_back(language):
    values = [34, 71, 99, 108, 260, 583, 1200, 2750, 9016, 45_300]
    engine = RbnfEngine.for_language(language)
    texts = [f"{engine.format_number(value).text} EUR" for value in values]
    assert dict(zip(texts, likeliest(texts)["value"], strict=True)) == dict(zip(texts, values, strict=True))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 10**10), min_size=1, max_size=10),
    st.sampled_from(
        ["en_US", "en_IN", "de_DE", "de_CH", "fr_FR", "nl_NL", "sv_SE", "pt_BR", "pl_PL", "tr_TR", "ja_JP"]
    ),
    st.sampled_from(["EUR", "USD", "GBP", "CHF", "PLN"]),
)
def test_formatted_amounts_read_back(cents, locale, currency):
    found = likeliest([f"Ada {format_currency(count / 100, currency, locale=locale)} thanks" for count in cents])
    assert found["value"].to_list() == [count / 100 for count in cents]
    assert all(currency in codes for codes in found["currency"])


@pytest.mark.parametrize(
    ("text", "currency"),
    [
        ("won a $40 voucher", "USD"),
        ("plan C $12.50", "USD"),
        ("TOYS R $19.99", "USD"),
        ("Fresno CA $8.20", "USD"),
        ("A$40", "AUD"),
        ("R$ 19,90", "BRL"),
        ("NZ $40", "NZD"),
        ("Kedai Lim Sdn Bhd 45.00", None),
        ("BHD 4.500", "BHD"),
    ],
)
def test_a_word_beside_a_price_is_no_currency(text, currency):
    texts = pl.Series([text])
    assert summarise(scan(texts), 1, texts)["currency"].item() == currency


@pytest.mark.parametrize("code", ["PHP", "CAD", "SDN BHD"])
def test_a_code_before_a_date_does_not_hide_it(code):
    texts = pl.Series([f"LIM {code} 18 MAR 2024 total RM 8.60"])
    read = summarise(scan(texts), 1, texts)
    assert read.select("amount", "currency", "date").row(0) == (8.6, "MYR", "2024-03-18")
