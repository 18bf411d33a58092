"""Money that adds up: deposits, payroll runs, payouts and part payments. All rows are synthetic."""

import random
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import er
from er.arrays import components
from er.learning.synthetic import generate
from er.matching import Linker
from er.settings import Settings
from er.tables.inputs import read_inputs

BANK = [
    ("2025-06-02", "-31.47", "BRIGHTWAY STATIONERY 0412"),
    ("2025-06-04", "-118.06", "NORTHERN WATER DD"),
    ("2025-06-09", "412.50", "FPI L OKONKWO"),
    ("2025-06-13", "-9.85", "SQ *HERON COFFEE"),
    ("2025-06-20", "-67.32", "MOORLAND FUELS"),
    ("2025-06-26", "-204.19", "ASHGROVE TIMBER"),
]
BOOKS = [
    ("2025-06-01", "-31.47", "Brightway, paper"),
    ("2025-06-04", "-118.06", "Northern Water"),
    ("2025-06-09", "412.50", "Lara Okonkwo"),
    ("2025-06-12", "-9.85", "Heron coffee"),
    ("2025-06-19", "-67.32", "Moorland, diesel"),
    ("2025-06-25", "-204.19", "Ashgrove, oak"),
]


def table(rows, *more):
    return pl.DataFrame(
        [(*row, *[None] * (3 + len(more) - len(row))) for row in rows], ["date", "amount", "text", *more], orient="row"
    )


def matched(bank, books, *more):
    """The pairs of the given bank lines, which are numbered from 1 as the given entries are."""
    result = er.match(table([*bank, *BANK]), table([*books, *BOOKS], *more)).drop_nulls(["left_id", "right_id"])
    return result.with_columns(pl.col("left_id", "right_id").cast(int)).filter(pl.col("left_id") <= len(bank))


def pairs(result, decision="match"):
    return set(result.filter(decision=decision)["left_id", "right_id"].rows())


def sales(seed, count, first_day, days=1):
    draw = random.Random(seed)
    day = date.fromisoformat(first_day)
    return [
        (
            str(day + timedelta(draw.randrange(days))),
            f"{draw.randrange(800, 9000) / 100:.2f}",
            f"order {draw.randrange(10**5, 10**6)}",
        )
        for _ in range(count)
    ]


def total(rows, column=1):
    return sum(float(row[column]) for row in rows)


def test_one_deposit_for_cheques_with_no_name_in_common():
    cheques = [("2025-06-14", "48.35", "Pettifer"), ("2025-06-15", "127.90", "Quill"), ("2025-06-16", "63.15", "Rusk")]
    result = matched([("2025-06-16", "239.40", "BRANCH DEPOSIT")], cheques)
    assert pairs(result) == {(1, 1), (1, 2), (1, 3)}
    assert result["group"].n_unique() == 1 and result["difference"].drop_nulls().to_list() == [0]


def test_a_payroll_run_among_other_open_entries():
    wages = [
        ("2025-06-27", f"-{1200 + 137.21 * n:.2f}", f"wages {name}")
        for n, name in enumerate(["Ade", "Bo", "Cy", "Di", "Eli", "Flo", "Gus"])
    ]
    others = [("2025-06-27", "-44.10", "window cleaner, cash"), ("2025-06-26", "-310.00", "shelves")]
    result = matched([("2025-06-27", f"{total(wages):.2f}", "BULK PAYMENT 7 ITEMS")], [*wages, *others])
    assert pairs(result) == {(1, n) for n in range(1, 8)}


def test_a_payout_of_hundreds_of_sales_less_their_fees_and_a_refund():
    sold = [(*row, f"{float(row[1]) * 0.024:.2f}", "PO-5521") for row in sales(1, 300, "2025-06-09", 5)]
    sold.append(("2025-06-12", "-35.50", "order 100200 refunded", None, "PO-5521"))
    later = [(*row, "0.50", "PO-5560") for row in sales(2, 20, "2025-06-13", 4)]
    fees = sum(float(row[3] or 0) for row in sold)
    result = matched(
        [("2025-06-16", f"{total(sold) - fees:.2f}", "TILLWAY PAYOUT PO-5521")], [*sold, *later], "fee", "payout"
    )
    assert pairs(result) == {(1, n) for n in range(1, 302)}
    assert result["difference"].sum() == pytest.approx(-fees)


def test_a_stated_deduction_counts():
    sold = [(*row, "PO-8810") for row in sales(3, 5, "2025-06-09", 2)]
    line = ("2025-06-12", f"{total(sold) - 25:.2f}", "TILLWAY PO-8810 LESS TERMINAL RENT 25.00")
    assert pairs(matched([line], sold, "payout")) == {(1, n) for n in range(1, 6)}


def test_a_percentage_that_no_row_states_is_learned_from_the_payouts():
    days = [sales(day, 4, f"2025-06-{day:02}") for day in (3, 10, 17, 24)]
    payouts = [
        (f"2025-06-{day + 2:02}", f"{total(sold) * (1 - 0.0183):.2f}", "TILLWAY PAYOUT")
        for day, sold in zip((3, 10, 17, 24), days, strict=True)
    ]
    result = matched(payouts, [row for sold in days for row in sold])
    assert pairs(result) == {(1 + n // 4, 1 + n) for n in range(16)}
    assert result["reason"].str.contains("less fees").all()


def test_one_payout_at_an_odd_rate_is_not_accepted():
    sold = sales(4, 4, "2025-06-10")
    assert not pairs(matched([("2025-06-12", f"{total(sold) * 0.9137:.2f}", "TILLWAY PAYOUT")], sold))


INVOICES = [
    ("2025-05-12", "640.00", "Fenwick Joinery", "INV-2201"),
    ("2025-05-20", "385.00", "Fenwick Joinery", "INV-2214"),
    ("2025-06-02", "210.00", "Fenwick Joinery", "INV-2230"),
]


def test_payments_that_straddle_invoices_are_one_group():
    paid = [
        ("2025-06-03", "900.00", "FENWICK JOINERY INV-2201 INV-2214"),
        ("2025-06-24", "335.00", "FENWICK JOINERY INV-2214 INV-2230"),
    ]
    result = matched(paid, INVOICES, "invoice")
    assert set(result["left_id", "right_id"].rows()) == {(1, 1), (1, 2), (2, 2), (2, 3)}
    assert result["group"].n_unique() == 1 and result["difference"].drop_nulls().to_list() == [0]


def test_part_payments_that_leave_much_open_go_to_review():
    paid = [("2025-06-03", "200.00", "FENWICK JOINERY INV-2201"), ("2025-06-17", "150.00", "FENWICK JOINERY INV-2201")]
    result = matched(paid, INVOICES, "invoice")
    assert pairs(result, "review") == {(1, 1), (2, 1)}
    assert result["difference"].sum() == -290


def test_two_columns_that_differ_by_a_large_share_go_to_review():
    result = matched(
        [("2025-06-10", "5000.00", "FENWICK JOINERY INV-2201")], [("2025-06-10", "9000.00", "Fenwick Joinery INV-2201")]
    )
    assert pairs(result, "review") == {(1, 1)}


def test_a_note_without_an_amount_recalls_the_rest_from_another():
    bank = table([("2025-06-05", "300.00", "ZELLE R MARCHETTI"), ("2025-06-23", "545.00", "ZELLE R MARCHETTI"), *BANK])
    notes = ["5 June Marchetti deposit 300 for the gate (845 in all)", "23 June Marchetti paid the rest"]
    notes += [f"{day[-2:]} June {text} {amount.lstrip('-')}" for day, amount, text in BOOKS]
    result = er.match(bank, pl.DataFrame({"note": notes})).filter(pl.col("left_id").is_in(["1", "2"]))
    assert result["left_id", "right_id"].rows() == [("1", "1"), ("2", "2")]


def test_a_day_with_many_open_rows_gives_few_groups_to_score_and_none_to_accept():
    bank, books = table(sales(5, 500, "2025-06-10")), table(sales(6, 500, "2025-06-10"))
    inputs = read_inputs(bank, books, Settings())
    linker = Linker.fitted(inputs, Settings())
    evidence = linker.evidence("none")
    assert evidence.sums.height < 20 * bank.height
    assert linker.decide(evidence, Settings()).pairs.filter(pl.col("sum").is_not_null(), decision="match").is_empty()


@pytest.mark.parametrize("rows", [25, 120, 900])
def test_no_group_is_accepted_between_unrelated_books(rows):
    for seed in range(3):
        one, other = (generate(seed + step, rows, "batches", True, {"swapped": "False"}) for step in (0, 100))
        result = er.match(one.left, other.right)
        assert result.filter(pl.col("group").is_not_null(), decision="match").is_empty()


@pytest.mark.parametrize("seed", range(4))
def test_no_group_is_accepted_by_chance_on_the_same_days(seed):
    bank = [(day, f"{float(amount) * 3:.2f}", "BRANCH DEPOSIT") for day, amount, _ in sales(seed, 15, "2025-06-01", 28)]
    assert not pairs(matched(bank, sales(seed + 50, 40, "2025-06-01", 28)))


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), max_size=25))
def test_components_are_those_of_the_graph(links):
    one, other = np.array(links, np.int64).reshape(-1, 2).T
    _, expected = connected_components(coo_array((np.ones(len(one)), (one, other + 13)), (26, 26)), directed=False)
    found = components(one, other)
    assert (np.equal.outer(found, found) == np.equal.outer(expected[one], expected[one])).all()


@pytest.mark.parametrize("words", ["quote only, not ordered", "cancelled, never paid", "reminder: still unpaid"])
def test_a_row_that_was_never_paid_does_not_complete_a_group(words):
    bank = [("2025-06-17", "-783.61", "FENWICK GLAZING")]
    paid = [("2025-06-16", "-412.37", "glass for the porch"), ("2025-06-16", "-371.24", "door panel")]
    assert pairs(matched(bank, paid)) == {(1, 1), (1, 2)}
    assert pairs(matched(bank, [paid[0], ("2025-06-16", "-371.24", f"door panel, {words}")])) == set()
