"""The arithmetic, on results that are written out by hand and on some that `er match` gives."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from itertools import accumulate

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import er
from er.settings import Settings
from er.tables.account import Part
from er.tables.inputs import read_inputs
from er.tables.period import Closing, Period
from er.tables.reconciliation import reconcile_balances
from er.workspace.carry import read_in_workspace

PARTIES = ["Alder Roofing", "Brisk Fibre", "Chiara Monti", "Dunlin Assurance", "Eider Freight", "Fulmar Print"]
RESULT_SCHEMA = dict.fromkeys(("left_id", "right_id", "decision", "group", "reason"), pl.String)


def statement(amounts, opening=None, parties=PARTIES, **more):
    amounts = list(map(Decimal, amounts))
    columns = {
        "id": [f"S{at}" for at in range(len(amounts))],
        "date": [str(date(2025, 5, 2) + timedelta(at)) for at in range(len(amounts))],
        "description": [parties[at % len(parties)].upper() for at in range(len(amounts))],
        "amount": [f"{each:.2f}" for each in amounts],
    }
    if opening is not None:
        columns["balance"] = [f"{each + Decimal(opening):.2f}" for each in accumulate(amounts)]
    return pl.DataFrame(columns | more)


def books(amounts, opening=None, style="signed", parties=PARTIES, **more):
    turn = -1 if style == "turned" else 1
    start = None if opening is None else turn * Decimal(opening)
    frame = statement([turn * Decimal(each) for each in amounts], start, parties, **more)
    frame = frame.with_columns(pl.col("id").str.replace("S", "K"), pl.col("description").str.to_titlecase())
    if style != "cash book":
        return frame
    amount, is_out = pl.col("amount"), pl.col("amount").str.starts_with("-")
    sides = {"Debit": pl.when(~is_out).then(amount), "Credit": pl.when(is_out).then(amount.str.slice(1))}
    return frame.with_columns(**sides).drop("amount")


def reconciled(bank, ledger, pairs=None, cleared=(), bank_side="left", earlier=()):
    """`pairs` are of a bank's id, a books' id and a decision. Without them, `er match` finds them."""
    tables = (bank, ledger) if bank_side == "left" else (ledger, bank)
    if pairs is None:
        result = er.match(*tables, tell=lambda _: None)
    else:
        paired = {each for pair in pairs for each in pair[:2]}
        alone = [(each, None) for each in bank["id"]] + [(None, each) for each in ledger["id"]]
        lines = [
            *pairs,
            *((*ids, "cleared" if {*ids} & {*cleared} else "unmatched") for ids in alone if not paired & {*ids}),
        ]
        lines = [(*(line[:2] if bank_side == "left" else line[1::-1]), line[2], None, "") for line in lines]
        result = pl.DataFrame(lines, RESULT_SCHEMA, orient="row").with_columns(difference=pl.lit(None, pl.Float64))
    found = reconcile_balances(
        result, replace(read_inputs(*tables, Settings()), period=Period(closings=tuple(earlier)))
    )
    assert found.bank.label == bank_side
    for account in found.accounts:
        assert_adds_up(account)
    return found


def assert_adds_up(account):
    """As an auditor checks the page: by adding up what stands on it."""
    lines = account.lines()
    if not account.is_at_bank:
        assert sum(line.amount for line in lines) == account.books.net
        return
    end = next(at for at, line in enumerate(lines) if line.label == "Left unexplained")
    should = next(at for at, line in enumerate(lines) if "should show" in line.label)
    running = lines[0].amount if lines[0].is_total else 0
    for line in lines[lines[0].is_total : should + 1]:
        if line.is_total:
            assert line.amount == running, line
        else:
            running += line.amount
    if end - should > 2:
        assert sum(line.amount for line in lines[should + 1 : end - 1]) == lines[end - 1].amount
    assert lines[end - 1].amount - lines[should].amount == (lines[end].amount or 0)
    assert sum(line.amount for line in lines[end + 1 :]) == (lines[end].amount or 0)


def matches(count):
    return [(f"S{at}", f"K{at}", "match") for at in range(count)]


def parts(account):
    return {part.name: account.adjustment(part) for part in Part if account.items_of(part).height}


CENTS = st.integers(1, 500_000).map(lambda cents: Decimal(cents) / 100)
SIGNED = st.tuples(CENTS, st.sampled_from([1, -1])).map(lambda each: each[0] * each[1])
EVENTS = ("pair", "differing", "review", "split", "batch", "bank only", "books only", "bank cleared", "books cleared")


@dataclass
class Month:
    bank: list
    books: list
    pairs: list
    cleared: list
    expected: dict


@st.composite
def months(draw):
    # These show the signs, and bear out the running balances.
    usual = list(map(Decimal, ("-310.15", "1290.40", "-77.10", "-41.15", "655.05", "-18.20", "-902.35")))
    month = Month(list(usual), list(usual), matches(len(usual)), [], dict.fromkeys(Part, 0))
    for event, one, two in draw(st.lists(st.tuples(st.sampled_from(EVENTS), SIGNED, CENTS), max_size=8)):
        two = two.copy_sign(one)
        at_bank, in_books, part = {
            "pair": ([one], [one], Part.differences),
            "differing": ([one], [two], Part.differences),
            "review": ([one], [two], Part.in_review),
            "split": ([one + two], [one, two], Part.differences),
            "batch": ([one, two], [one], Part.differences),
            "bank only": ([one], [], Part.open_at_bank),
            "books only": ([], [one], Part.open_in_books),
            "bank cleared": ([one], [], Part.cleared),
            "books cleared": ([], [one], Part.cleared),
        }[event]
        ours = [f"S{len(month.bank) + at}" for at in range(len(at_bank))]
        theirs = [f"K{len(month.books) + at}" for at in range(len(in_books))]
        month.pairs += [(a, b, "review" if event == "review" else "match") for a in ours for b in theirs]
        month.cleared += (ours + theirs) * (part == Part.cleared)
        month.bank += at_bank
        month.books += in_books
        month.expected[part] += sum(in_books) - sum(at_bank)
    return month


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    months(),
    SIGNED,
    st.sampled_from(["signed", "turned", "cash book"]),
    st.sampled_from(["left", "right"]),
    st.tuples(st.booleans(), st.booleans()),
    st.just(Decimal(0)) | SIGNED,
)
def test_any_month_adds_up_and_only_a_wrong_balance_is_left(month, opening, style, bank_side, have_balances, slip):
    bank = statement(month.bank, opening if have_balances[0] else None)
    ledger = books(month.books, opening + slip if have_balances[1] else None, style)
    (account,) = reconciled(bank, ledger, month.pairs, month.cleared, bank_side).accounts
    assert {part: account.adjustment(part) for part in Part} == month.expected
    assert (account.bank.net, account.books.net) == (sum(month.bank), sum(month.books))
    assert account.unexplained == (slip if all(have_balances) else 0 if any(have_balances) else None)
    assert account.still_to_book()["to_book"].sum() == -month.expected[Part.cleared] - month.expected[Part.differences]


MAY = ["-300.00", "-41.15", "1210.50", "-77.10", "-95.00", "-12.75"]


@pytest.mark.parametrize("books_opening", [None, 1000])
def test_a_missing_statement_line_is_left_unexplained(books_opening):
    found = reconciled(statement(MAY, 1000).filter(pl.col("id") != "S3"), books(MAY, books_opening))
    (account,) = found.accounts
    assert (account.unexplained, parts(account)) == (Decimal("77.10"), {"open_in_books": Decimal("-77.10")})
    assert found.verdict == "Not reconciled. Left unexplained: 77.10."


@pytest.mark.parametrize(("rows", "unexplained"), [(range(7), 0), ([0, 1, 2, 4, 5, 6], Decimal("77.10"))])
def test_a_pending_line_is_not_a_missing_one(rows, unexplained):
    bank = statement([*MAY, "-48.00"], 1000).with_columns(pl.when(pl.col("id") != "S6").then("balance"))
    (account,) = reconciled(bank[list(rows)], books([*MAY, "-48.00"], 1000)).accounts
    assert (account.bank.pending, account.unexplained) == (-48, unexplained)


def test_fees_that_only_the_balance_shows_are_to_be_booked():
    gross = ["100.00", "250.00", "80.00", "415.00"]
    bank = statement([Decimal(each) - 2 for each in gross], 500, fee="-2.00").with_columns(amount=pl.Series(gross))
    (account,) = reconciled(bank, books(gross, 500), matches(4)).accounts
    assert (account.still_to_book()["to_book"].to_list(), account.unexplained) == ([-8], 0)


def test_a_line_that_both_files_lack_is_no_clean_result():
    found = reconciled(*(each(MAY, 1000)[[0, 1, 2, 4, 5]] for each in (statement, books)))
    assert (found.accounts[0].unexplained, found.verdict[:14]) == (0, "Not reconciled")


@pytest.mark.parametrize("style", ["signed", "turned", "cash book"])
def test_a_month_of_one_line(style):
    (account,) = reconciled(statement(MAY[:1], 1000), books(MAY[:1], 1000, style), matches(1)).accounts
    assert (account.books.opening, account.unexplained) == (1000, 0)


def test_without_balances_nothing_is_claimed():
    found = reconciled(statement(MAY), books(MAY[:5]))
    assert found.accounts[0].unexplained is None
    assert "no balances to check" in found.verdict


@pytest.mark.parametrize("bank_side", ["left", "right"])
def test_notes_count_with_what_was_paid(bank_side):
    notes = [
        "Alder Roofing quoted 450, settled on 300, 2 May",
        "Brisk Fibre 41.15 on 3 May, then Dunlin Assurance 77.10",
        "Chiara Monti paid us 1215.50 EUR on 4 May",
        "Eider Freight 50.03, 6 May",
        "Eider Freight 44.97, 6 May",
        "paid Gannet Books 9.10 EUR on 1 May",
        "ring the vet about room 214",
    ]
    (account,) = reconciled(statement(MAY, 1000), pl.DataFrame({"note": notes}), bank_side=bank_side).accounts
    expected = {"open_in_books": Decimal("-9.10"), "open_at_bank": Decimal("12.75"), "differences": 5}
    assert (parts(account), account.unexplained) == (expected, 0)
    assert account.items_of(Part.open_in_books).select("age", "adjustment").rows() == [
        (6, Decimal("-9.10")),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("style", "bank_side"),
    [("turned", "left"), ("cash book", "right"), ("unsigned", "right"), ("notes", "left"), ("notes", "right")],
)
def test_differences_have_the_banks_sign_and_the_results_size(style, bank_side):
    ledger = books(["-300.00", "-41.15", "1210.50", "-71.70", "-95.00", "-12.75"], style=style)
    if style in ("unsigned", "notes"):
        ledger = ledger.with_columns(pl.col("amount").str.strip_prefix("-"))
    if style == "notes":
        ledger = ledger.select("id", note=pl.format("{} {} EUR on {}", "description", "amount", "date"))
    (account,) = reconciled(statement(MAY, 1000), ledger, bank_side=bank_side).accounts
    assert account.items.select("bank", "books").rows() == [(Decimal("-77.10"), Decimal("-71.70"))]


def test_each_account_and_currency_has_its_own_statement():
    euro = statement(MAY, 1000, currency="EUR", own_account="DE02120300000000202051")
    francs = statement(["-20.50", "-64.00", "410.00"], 50, currency="CHF", own_account="CH9300762011623852957")
    bank = pl.concat([euro, francs.with_columns(pl.col("id") + "c")])
    amounts, currencies = [*MAY, "-20.50", "-64.00", "410.00", "-8.00", "-5.00"], ["EUR"] * 6 + ["CHF"] * 4 + ["USD"]
    pairs = matches(6) + [(f"S{at}c", f"K{6 + at}", "match") for at in range(3)]
    found = reconciled(bank, books(amounts, currency=currencies), pairs)
    assert [(each.currency, each.bank.closing, parts(each)) for each in found.accounts] == [
        ("CHF", Decimal("375.50"), {"open_in_books": -8}),
        ("EUR", Decimal("1684.50"), {}),
        ("USD", None, {"open_in_books": -5}),
    ]


@pytest.mark.parametrize("is_named", [True, False])
def test_an_open_row_goes_to_the_account_that_the_books_name(is_named):
    bank = statement(MAY, own_account=["11110000"] * 3 + ["22220000"] * 3)
    paid_from = {"paid from": ["Current"] * 3 + ["Savings"] * 4} if is_named else {}
    found = reconciled(bank, books([*MAY, "-8.00"], **paid_from), matches(6))
    assert [each.name for each in found.accounts if parts(each)] == ["22220000" if is_named else None]


@pytest.mark.parametrize(
    ("amounts", "currency"),
    [(["-$300.00", "-$41.15"], None), (["-300.00 AUD", "-$41.15"], "AUD"), (["-€270.00", "-41.15"], None)],
)
def test_the_banks_currency_is_named_only_where_the_books_show_it(amounts, currency):
    bank = statement(MAY, 1000, ["CARD 270.00 EUR ALDER ROOFING", *PARTIES[1:]])
    ledger = books(MAY).with_columns(amount=pl.Series([*amounts, *MAY[2:]]))
    assert [each.currency for each in reconciled(bank, ledger, matches(6)).accounts] == [currency]


def test_a_pair_in_two_currencies_counts_at_the_banks_amount():
    ledger = books(["-325.00", *MAY[1:]], currency=["USD"] + ["EUR"] * 5)
    found = reconciled(statement(MAY, 1000, currency="EUR"), ledger, matches(6))
    assert [(each.currency, parts(each), each.unexplained) for each in found.accounts] == [("EUR", {}, 0)]
    assert any("two currencies" in remark for remark in found.remarks)


@pytest.mark.parametrize(
    ("bank_opens", "books_open", "unbooked", "unexplained"),
    [
        (1000, 1030, ["charge", "typo"], 0),
        (1000, 1020, ["typo"], 0),
        (1000, 1010, ["charge"], 0),
        (1000, 1000, [], 0),
        (1000, 1035, ["charge", "typo"], 5),
        (960, 1030, ["charge", "typo"], 40),
        (960, 1010, ["charge"], 40),
        (960, None, ["charge", "typo"], 40),
        (None, 1035, ["charge", "typo"], 5),
        (None, 1020, ["typo"], 0),
    ],
)
def test_a_period_opens_where_the_last_one_closed(bank_opens, books_open, unbooked, unexplained):
    april = Closing(
        "April", None, None, Decimal(1000), Decimal(1030), (("charge", Decimal(-10)), ("typo", Decimal(-20)))
    )
    (account,) = reconciled(statement(MAY, bank_opens), books(MAY, books_open), matches(6), earlier=[april]).accounts
    assert (account.still_to_book()["details"].to_list(), account.unexplained) == (unbooked, unexplained)


@pytest.mark.parametrize(
    ("closed", "names"),
    [
        (("Savings", "Savings 2"), ("Savings", "Savings 2")),
        (("4471", "44710"), ("4471", "44710")),
        (("DE02120300000000202051", "DE02120300000000303062"), ("202051", "303062")),
    ],
)
def test_each_account_opens_where_it_closed_itself(closed, names):
    first, second = statement(MAY[:3], 1000, own_account=names[0]), statement(MAY[3:], 50, own_account=names[1])
    bank = pl.concat([first, second]).with_columns(id=statement(MAY)["id"])
    april = [Closing("April", name, None, Decimal(at), None, ()) for name, at in zip(closed, (1000, 50), strict=True)]
    found = reconciled(bank, books(MAY), matches(6), earlier=april)
    assert [(each.last.bank, each.unexplained) for each in found.accounts] == [(1000, 0), (50, 0)]


@pytest.mark.parametrize(("booked", "left"), [(["-10"], [-10, -20]), (["-40"], []), (["-3"], [-10, -10, -20, 3])])
def test_a_cleared_row_settles_the_earlier_items_that_it_books(booked, left):
    april = Closing("April", None, None, Decimal(1000), None, tuple(("fee", Decimal(each)) for each in (-10, -10, -20)))
    found = reconciled(statement(MAY, 1000), books(MAY + booked, 1040), matches(6), ["K6"], earlier=[april])
    assert [amount for _, amount in found.closings("May")[0].to_book] == left
    assert found.accounts[0].unexplained == 0


def dated(frame, month, ids):
    return frame.with_columns(pl.col("date").str.replace("-05-", f"-{month:02}-"), pl.col("id") + ids)


@pytest.mark.parametrize(("style", "bank_side", "overlaps"), [("cash book", "left", False), ("turned", "right", True)])
def test_three_months_with_an_old_cheque_and_a_charge(tmp_path, style, bank_side, overlaps):
    """May's cheque clears in July. May's charge is booked in June, and its difference never."""
    cheque, charge = "Gannet Glazing cheque 004417", "Account fee"
    at_bank = [
        (["-300.00", "-41.15", "1210.50", "-77.10", "-6.50"], [*PARTIES[:4], charge]),
        (["-315.00", "-52.20", "880.00"], PARTIES),
        (["-330.00", "-63.35", "745.25", "-250.00"], [*PARTIES[:3], cheque]),
    ]
    in_books = [
        (["-300.00", "-41.15", "1210.50", "-71.70", "-250.00"], [*PARTIES[:4], cheque]),
        (["-315.00", "-52.20", "880.00", "-6.50"], [*PARTIES[:3], charge]),
        (["-330.00", "-63.35", "745.25"], PARTIES),
    ]
    files, balances, found = ([], []), [Decimal(1000)] * 2, []
    options = {"no_partner": ["account fee"]}
    for at, sides in enumerate(zip(at_bank, in_books, strict=True)):
        for side, (amounts, parties) in enumerate(sides):
            made = books(amounts, balances[1], style, parties) if side else statement(amounts, balances[0], parties)
            files[side].append(dated(made, 5 + at, "abc"[at]))
            balances[side] += sum(map(Decimal, amounts))
        tables = [pl.concat(each if overlaps else each[-1:]) for each in files][:: 1 if bank_side == "left" else -1]
        inputs = read_in_workspace(*tables, Settings(**options), tmp_path)
        result = er.close(*tables, f"2025-0{5 + at}", workspace=tmp_path, tell=lambda _: None, **options)
        (account,) = reconcile_balances(result, inputs).accounts
        assert_adds_up(account)
        assert (account.unexplained, account.bank.closing, account.books.closing) == (0, *balances)
        found.append((account.items_of(Part.open_in_books)["age"].to_list(), account.still_to_book()["to_book"].sum()))
    assert found == [([0], Decimal("-11.90")), ([29], Decimal("-5.40")), ([], Decimal("-5.40"))]
