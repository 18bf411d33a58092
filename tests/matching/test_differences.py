from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import er
from er.matching import Labels, Linker, difference_between, result_table, summary
from er.matching.explain import with_difference
from er.settings import Settings
from er.tables.inputs import read_inputs

USUAL = [
    ("2025-05-02", "-418.25", "Halyard Sails"),
    ("2025-05-05", "1312.40", "Marlin Charters"),
    ("2025-05-07", "-76.15", "Quarry Stone Yard"),
    ("2025-05-12", "655.80", "Osprey Print Works"),
    ("2025-05-14", "-23.49", "Fennel Grocers"),
    ("2025-05-27", "-190.05", "Tamarack Insurance"),
]


def table(prefix, *rows, usual=USUAL, more=()):
    """The given rows have the ids 1, 2, ... after the prefix. Six that agree follow."""
    names = ["id", "date", "amount", "description", *more]
    rows = [(f"{prefix}{at}", *row, *[None] * (len(names) - 1 - len(row))) for at, row in enumerate([*rows, *usual], 1)]
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def diary(*notes):
    usual = [f"{name} {amount.lstrip('-')} EUR on {day}" for day, amount, name in USUAL]
    return pl.DataFrame([(f"R{at}", note) for at, note in enumerate([*notes, *usual], 1)], ["id", "note"], orient="row")


def confirmed(left, right, *pairs):
    """The result once a person has confirmed these pairs, so that no test depends on the model's taste."""
    inputs = read_inputs(left, right, Settings())
    rows = inputs.with_rows(pl.DataFrame(list(pairs), ["left_id", "right_id"], orient="row"))
    linker = Linker.fitted(inputs, Settings(), labels=Labels(rows.select("record", "note")))
    return result_table(inputs, linker.link(Settings()).pairs)


def first(result):
    return result.filter(left_id="L1").row(0, named=True)


@pytest.mark.parametrize(
    ("paid", "booked", "words", "difference", "said"),
    [
        ("-76.80", "-64.00", "before tip", -12.8, "12.80, a tip of 20%"),
        ("-71.15", "-64.00", "plus Trinkgeld", -7.15, "perhaps a tip"),
        ("2332.40", "2380.00", "2% Skonto", -47.6, "a discount of 2%"),
        ("1700.00", "2000.00", "menos retención", -300, "tax withheld of 15%"),
        ("-288.00", "-240.00", "ex VAT", -48, "tax of 20%"),
        ("-254.70", "-245.70", "", -9, "as if two digits were swapped"),
        ("-58.21", "-58.00", "", -0.21, "as if rounded"),
        ("400.00", "1037.00", "part payment", -637, "a part payment with 637 still open"),
        ("0.30", "0.10", "", 0.2, "0.20, as one is 3 times the other"),
        ("1176.00", "1200.00", "", -24, "24 (2%), which nothing explains"),
        ("-913.37", "-902.10", "", -11.27, "11.27, which nothing explains"),
        # A word alone is not enough: these gaps are too large, or go the wrong way.
        ("-913.37", "-602.10", "school fees", -311.27, "nothing explains"),
        ("-61.37", "-64.00", "before tip", 2.63, "nothing explains"),
        ("-88.12", "88.12", "", -176.24, "opposite signs"),
    ],
)
def test_a_difference_is_exact_and_named_only_on_evidence(paid, booked, words, difference, said):
    left = table("L", ("2025-05-20", paid, "IBIS FREIGHT LTD")).with_columns(pl.col("description").str.to_uppercase())
    right = table("R", ("2025-05-20", booked, f"Ibis Freight {words}"))
    found = first(confirmed(left, right, ("L1", "R1")))
    assert found["difference"] == difference
    assert said in found["reason"] and found["reason"].startswith("confirmed by a person; amounts differ by")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("amounts differ by 2.50, like a fee, same date", "same date; WHY"),
        ("same date; but amounts differ by 900", "same date; WHY"),
        ("same date; but other currency, 9 days apart", "same date; but 9 days apart; WHY"),
        ("same amount; but no name agrees", "WHY; but no name agrees"),
        ("same amount, less a fee, same date", "same date; WHY"),
        ("one of 3 amounts that add up, less fees", "one of 3 amounts that add up, less fees; WHY"),
    ],
)
def test_a_reason_speaks_of_the_amounts_once(before, after):
    assert with_difference(before, "WHY") == after


def test_the_sign_is_the_left_tables():
    bank, books = (
        table("L", ("2025-05-20", "-254.70", "Ibis Freight")),
        table("R", ("2025-05-20", "-245.70", "Ibis Freight")),
    )
    turned = books.with_columns(amount=(-pl.col("amount").cast(pl.Float64)).cast(pl.String))
    notes = diary("Ibis Freight 245.70 EUR on 20 May 2025")
    for other, as_left in ((books, 9), (turned, -9), (notes, -9)):
        assert first(er.match(bank, other))["difference"] == -9
        assert er.match(other, bank).filter(left_id="R1")["difference"].item() == as_left
    assert first(er.match(bank, books))["reason"].count("amounts differ") == 1


@pytest.mark.parametrize(
    ("note", "difference"),
    [
        ("Ibis Freight quoted 450 EUR, settled on 381.50 EUR, 20 May 2025", 0),
        ("Ibis Freight 7 pallets x 54.50 on 20 May 2025", 0),
        ("Ibis Freight about 380 EUR on 20 May 2025", -1.5),
        ("paid Ibis Freight on 20 May 2025", None),
        ("20.05 paid Ibis Freight as usual", None),
    ],
)
def test_a_notes_amount_is_the_figure_that_it_was_matched_on(note, difference):
    result = confirmed(table("L", ("2025-05-20", "-381.50", "Ibis Freight")), diary(note), ("L1", "R1"))
    assert first(result)["difference"] == difference


def test_each_payment_of_a_note_is_set_against_its_own_partner():
    bank = table("L", ("2025-05-20", "-86.40", "Ibis Freight"), ("2025-05-20", "-21.75", "Wren Hardware"))
    notes = diary("Ibis Freight 86.40, then hinges from Wren Hardware 21.75, 20 May 2025")
    assert er.match(bank, notes).filter(right_id="R1")["difference"].to_list() == [0, 0]
    both = confirmed(bank, notes, ("L1", "R1"), ("L2", "R1")).filter(right_id="R1")
    assert both["difference"].drop_nulls().abs().sum() == 0 and both["difference"][0] == 0


@pytest.mark.parametrize(
    ("text", "currency", "said"),
    [
        ("HOTEL ALPINA", "EUR", "1 CHF = 1.05 EUR"),
        ("HOTEL ALPINA CHF 240.00", None, "1 CHF = 1.05"),
        ("HOTEL ALPINA", None, "1 CHF = 1.05"),
    ],
)
def test_another_currency_has_a_rate_and_no_difference(text, currency, said):
    bank = table("L", ("2025-05-20", "-252.00", text))
    bank = bank.with_columns(currency=pl.lit(currency)) if currency else bank
    found = first(confirmed(bank, diary("Hotel Alpina CHF 240.00 on 20 May 2025"), ("L1", "R1")))
    assert found["difference"] is None and found["reason"].endswith(said)


@pytest.mark.parametrize(
    ("paid", "noted", "difference"),
    [
        ("-252.00", "GBP 240,000.00", 239_748),
        ("-252.00", "£240,000.00", 239_748),
        ("-25200.00", "CHF 240.50", -24_959.5),
        ("-252.00", "JPY 41,300", None),
    ],
)
def test_a_second_currency_is_assumed_only_at_a_possible_rate(paid, noted, difference):
    bank = table("L", ("2025-05-20", paid, "HOTEL ALPINA"))
    found = first(confirmed(bank, diary(f"Hotel Alpina {noted} on 20 May 2025"), ("L1", "R1")))
    assert found["difference"] == difference
    assert ("implied rate" in found["reason"]) == (difference is None)


def test_a_payout_is_explained_by_its_fees_and_shows_its_difference_once():
    sales = [("2025-05-18", "120.00", "Ines Sallow", "2.60"), ("2025-05-19", "85.50", "Tobias Wren", "1.91")]
    for paid, text, said in (
        ("200.99", "", "4.51, the stated fees"),
        ("160.99", "after loan of EUR 40.00", "deduction of 40"),
    ):
        bank = table("L", ("2025-05-21", paid, f"Tillpay payout {text}"))
        group = confirmed(bank, table("R", *sales, more=["fee"]), ("L1", "R1"), ("L1", "R2")).filter(left_id="L1")
        assert group["difference"].to_list() == [float(Decimal(paid) - Decimal("205.50")), None]
        assert group["reason"].str.contains(said).all()


def test_a_fee_is_usual_only_if_several_pairs_show_it():
    sales = {"Alder": "312.40", "Birch": "87.15", "Cedar": "1045.00", "Damson": "228.90", "Elm": "540.35"}

    def reasons(count):
        rows = [(f"2025-05-{15 + at}", gross, f"{name} Studio") for at, (name, gross) in enumerate(sales.items())][
            :count
        ]
        net = [
            (day, f"{Decimal(gross) - round(Decimal(gross) * Decimal('0.029'), 2) - Decimal('0.30')}", name)
            for day, gross, name in rows
        ]
        pairs = [(f"L{at}", f"R{at}") for at in range(1, count + 1)]
        bank = table("L", *net).with_columns(pl.col("description").str.to_uppercase())
        return confirmed(bank, table("R", *rows), *pairs)["reason"].head(count)

    assert reasons(5).str.contains("fee of 2.9% plus 0.30 that is usual", literal=True).all()
    assert reasons(2).str.contains("nothing explains").all()


def test_a_short_payment_that_quotes_its_invoice_is_like_a_part_payment():
    bank = table("L", ("2025-05-25", "400.00", "IBIS FREIGHT INV-20417"))
    found = first(confirmed(bank, table("R", ("2025-05-03", "1037.00", "Ibis Freight INV-20417")), ("L1", "R1")))
    assert "like a part payment with 637 still open" in found["reason"]


def test_any_rows_have_a_difference():
    bank = table("L", ("2025-05-20", "-100.10", "Ibis Freight"))
    inputs = read_inputs(diary("Ibis Freight 60.00 EUR", "Ibis Freight 40.00 EUR", "ring Ibis"), bank, Settings())
    linker = Linker.fitted(inputs, Settings())
    rows = inputs.with_rows(pl.DataFrame({"left_id": ["R1", "R2", "R3"], "right_id": ["L1"] * 3}))
    found = difference_between(linker, inputs, rows["record"], rows["note"][:2])
    assert (found.left, found.right, found.amount) == (100, Decimal("100.1"), Decimal("-0.1"))
    assert found.explanation == "amounts differ by 0.10, as if rounded"
    assert difference_between(linker, inputs, rows["record"], rows["note"]).amount is None


def test_the_summary_adds_up_each_currency():
    result = pl.DataFrame(
        {
            "left_id": list("abcde"),
            "right_id": list("vwxyz"),
            "decision": ["match"] * 4 + ["review"],
            "currency": ["EUR", "EUR", "USD", "USD", "EUR"],
            "difference": [0.1, 0.2, -1200, 0, 5],
        }
    )
    assert summary(result).endswith(
        "Differences in matched pairs: 2, adding up to 0.30 EUR; 1, adding up to -1,200.00 USD. "
        "Differences in pairs to review: 1, adding up to 5.00 EUR."
    )
    assert "ifferences" not in summary(result.with_columns(difference=0.0))


PARTIES = ["Alder Joinery", "Birch Dental", "Cedar Motors", "Damson Foods", "Elm Glazing", "Fir Couriers"]
PAYMENT = st.tuples(
    st.lists(st.integers(500, 500_000), min_size=1, max_size=3),  # the parts, in cents
    st.sampled_from([1, -1]),
    st.sampled_from([0, 0, 1, 35, -250]),  # what the bank shows beyond them
    st.sampled_from(["both", "both", "confirmed", "twice", "bank", "books"]),
)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(PAYMENT, min_size=2, max_size=6), st.sampled_from([1, -1]), st.booleans())
def test_differences_and_open_rows_account_for_both_totals(payments, convention, is_swapped):
    bank, books, pairs = [], [], []
    for at, (parts, way, extra, kind) in enumerate(payments):
        day, name = f"2025-05-{15 + 2 * at}", f"{PARTIES[at]} invoice {7100 + at}"
        pairs += [
            (f"L{len(bank) + 1}", f"R{len(books) + 1 + part}") for part in range(len(parts)) if kind == "confirmed"
        ]
        bank += [(day, Decimal(way * (sum(parts) + extra)).scaleb(-2), name)] * {"books": 0, "twice": 2}.get(kind, 1)
        books += [(day, Decimal(way * part).scaleb(-2), name) for part in parts if kind != "bank"]
    usual = [(day, Decimal(amount), name) for day, amount, name in USUAL]
    tables = [
        table(prefix, *((day, str(sign * amount), name) for day, amount, name in rows + usual), usual=())
        for prefix, rows, sign in (("L", bank, 1), ("R", books, convention))
    ]
    order = slice(None, None, -1 if is_swapped else 1)
    result = confirmed(
        *tables[order], *(pair[order] for pair in pairs or [(f"L{len(bank) + 1}", f"R{len(books) + 1}")])
    )

    def total(amounts):
        return sum(Decimal(str(each)) for each in amounts.drop_nulls())

    left, right = (total(each["amount"]) for each in tables[order])
    alone = result.filter(decision="unmatched")
    open_rows = total(alone["left_amount"]) - convention * total(alone["right_amount"])
    assert left - convention * right == total(result["difference"]) + open_rows


def test_a_watcher_gives_the_differences_of_match():
    bank = table("L", ("2025-05-20", "-254.70", "Ibis Freight"), ("2025-05-22", "-900.50", "Wren Hardware"))
    parts = [("2025-05-22", amount, "Wren Hardware") for amount in ("-610.35", "-290.15")]
    books = table("R", ("2025-05-20", "-245.70", "Ibis Freight"), *parts)
    wanted = er.match(bank, books).select("left_id", "right_id", "difference")
    assert wanted["difference"].head(3).to_list() == [-9, 0, None]
    with er.Watcher() as watcher:
        assert watcher.add(bank, books).select(wanted.columns).equals(wanted)
        assert watcher.result().select(wanted.columns).equals(wanted)


def decided(result, *left_ids):
    rows = result.filter(pl.col("left_id").is_in(left_ids))
    return rows.select("left_id", "right_id", "decision").rows()


def reason(result, row):
    return result.filter((pl.col("left_id") == row) | (pl.col("right_id") == row))["reason"].item()


INVOICE = ("2025-04-28", "590.35", "Ibis Freight invoice 5106")
PAID = [("2025-05-03", "590.35", "IBIS FREIGHT INVOICE 5106"), ("2025-05-22", "590.35", "IBIS FREIGHT LTD 5106")]


@pytest.mark.parametrize("booked_on", ["2025-04-28", "2025-05-03"])
def test_the_second_payment_of_an_invoice_goes_to_review(booked_on):
    result = er.match(table("L", *PAID), table("R", (booked_on, *INVOICE[1:])))
    assert decided(result, "L1", "L2") == [("L1", "R1", "match"), ("L2", "R1", "review")]
    assert reason(result, "L2").startswith("likely a duplicate of the row of 3 May")
    assert result["difference"].head(2).to_list() == [0, 590.35]


def test_a_duplicate_is_offered_until_a_person_has_judged_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = table("L", *PAID), table("R", INVOICE)
    assert ("L2", "R1", "review") in decided(confirmed(*tables, ("L1", "R1")), "L2")
    both = first(confirmed(*tables, ("L1", "R1"), ("L2", "R1")))
    assert both["difference"] == 590.35 and "whole amount stands 2 times" in both["reason"]
    er.audit(*tables, pl.DataFrame({"left_id": ["L2"], "right_id": ["R1"], "verdict": ["no_match"]}))
    assert decided(er.match(*tables), "L1", "L2") == [("L1", "R1", "match"), ("L2", None, "unmatched")]


def test_an_entry_that_is_booked_twice_goes_to_review():
    entry = ("2025-05-20", "-812.45", "Ibis Freight")
    result = er.match(table("L", entry), table("R", entry, entry))
    assert decided(result, "L1") == [("L1", "R1", "match"), ("L1", "R2", "review")]
    assert "likely a duplicate of an identical row" in reason(result, "R2")
    assert result["difference"].head(2).to_list() == [0, 812.45]


@pytest.mark.parametrize(
    ("bank", "books"),
    [
        pytest.param(
            [(f"2025-0{month}-01", "-950.00", "Harbour Rents ref 77120") for month in (5, 6)], 1, id="standing"
        ),
        pytest.param([(f"2025-05-{day}", "-812.45", "Ibis Freight") for day in (20, 21)], 2, id="own partner"),
        pytest.param([(f"2025-05-{day}", "-3.20", "Ferry Coffee") for day in (20, 21)], 1, id="small purchase"),
        pytest.param([(f"2025-05-{day}", "-412.00", "Kestrel Fuel") for day in (20, 21, 22)], 1, id="habit"),
        pytest.param([("2025-05-20", "-812.45", name) for name in ("Ibis Freight", "Wren Hardware")], 1, id="stranger"),
    ],
)
def test_what_is_no_duplicate(bank, books):
    result = er.match(table("L", *bank), table("R", *bank[:books]))
    assert result.filter(left_id="L1")["right_id"].item() == "R1"
    assert not result["reason"].str.contains("duplicate").any()


BOUNCED = [
    ("2025-05-10", "1480.00", "CHEQUE 004417 THORN JOINERY"),
    ("2025-05-12", "-1480.00", "UNPAID CHEQUE 004417"),
    ("2025-05-19", "1480.00", "FASTER PAYMENT THORN JOINERY"),
]


@pytest.mark.parametrize("deposit", ["CHEQUE 004417 THORN JOINERY", "CHEQUE DEPOSIT 004417"])
def test_a_note_goes_with_the_retry_and_not_with_the_payment_that_bounced(deposit):
    bank = table("L", (*BOUNCED[0][:2], deposit), *BOUNCED[1:])
    result = er.match(bank, diary("Thorn Joinery paid us 1,480.00 EUR, cheque 004417, on 10 May 2025"))
    assert [row[:2] for row in decided(result, "L1", "L2", "L3")] == [("L1", None), ("L2", None), ("L3", "R1")]
    assert reason(result, "L1").startswith("reversed on 12 May: the two cancel each other")
    assert reason(result, "L2") == "reverses the payment of 10 May: the two cancel each other"


def test_books_that_show_the_bounce_keep_each_line():
    result = er.match(table("L", *BOUNCED), table("R", *BOUNCED))
    assert decided(result, "L1", "L2", "L3") == [(f"L{at}", f"R{at}", "match") for at in (1, 2, 3)]
    assert "cancel each other" in reason(result, "L1")


def test_books_that_count_a_bounced_payment_and_its_retry_are_questioned():
    result = er.match(table("L", *BOUNCED), table("R", BOUNCED[0], BOUNCED[2]))
    assert decided(result, "L1", "L3") == [("L1", "R1", "review"), ("L3", "R2", "match")]


def test_a_refund_is_no_reversal():
    bank = table("L", ("2025-05-10", "-74.19", "Wren Outfitters"), ("2025-05-13", "74.19", "Wren Outfitters refund"))
    assert not er.match(bank, diary())["reason"].str.contains("cancel").any()


@pytest.mark.parametrize(
    ("out", "into", "account", "is_transfer"),
    [
        ("TRANSFER TO XX7741", "TRANSFER RECEIVED", "20-44-17 50127741", True),
        ("UMBUCHUNG", "GUTSCHRIFT", "20-44-17 50127741", True),
        ("TRANSFER TO MARY OKAFOR", "TRANSFER FROM JOHN PELL", "20-44-17 50127741", False),
        ("UMBUCHUNG", "GUTSCHRIFT", "20-44-17 50120093", False),
    ],
)
def test_the_legs_of_a_transfer_between_own_accounts_are_named(out, into, account, is_transfer):
    usual = [(*row, "20-44-17 5012" + ("0093", "7741")[at % 2]) for at, row in enumerate(USUAL)]
    legs = ("2025-05-20", "-1500.00", out, "20-44-17 50120093"), ("2025-05-21", "1500.00", into, account)
    result = er.match(table("L", *legs, usual=usual, more=["account"]), diary())
    assert ("between own accounts, which arrives on 21 May" in reason(result, "L1")) == is_transfer
    assert ("between own accounts, which left on 20 May" in reason(result, "L2")) == is_transfer
