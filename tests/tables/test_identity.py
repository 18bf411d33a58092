"""Which rows of several files are one. Every case is put to a folder and to the watcher, which must agree."""

from collections import Counter
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import er
from er.jobs.watch.holdings import Holdings
from er.jobs.watch.store import Store
from er.settings import Settings
from er.tables.identity import is_one_account
from er.tables.stack import stack
from er.tables.table import Table

PLAIN = "date;amount;payee"
WITH_ID, BANK = f"id;{PLAIN}", f"{PLAIN};bank_reference;own_account;corrects"
TEA, GAS, INK = "2025-03-03;-4.50;Teal Tearoom", "2025-03-14;-61.20;Norby Gas", "2025-03-15;-18.00;Inkwell Supplies"
RENT, VAN = "2025-03-20;-900.00;Ostler Estates", "2025-03-28;-75.00;Dray Van Hire"


def table(name, header, *lines):
    rows = [[cell or None for cell in line.split(";")] for line in lines]
    columns = header.split(";")
    rows = [row + [None] * (len(columns) - len(row)) for row in rows]
    return Table(name, pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row"))


def filled(frame):
    return Counter(frozenset(filter(None, row)) for row in frame.drop("id", strict=False).rows())


def together(*files):
    """The rows of files that were saved in this order. The watcher gets them in the opposite one."""
    tables = {f"{at}.csv": table(f"{at}.csv", *file) for at, file in enumerate(files)}
    saved = {name: 100.0 * at for at, name in enumerate(tables)}
    stacked = stack("folder", tables, saved).frame
    held, rows = Holdings(Store(None), "left", Settings()), pl.DataFrame(schema={"id": pl.String})
    for name in reversed(tables):
        held.put(name, tables[name], "stamp", saved[name])
        arrival = held.arrival()
        rows = pl.concat([rows.filter(~pl.col("id").is_in(arrival.gone)), arrival.rows], how="diagonal")
    assert filled(rows) == filled(stacked)
    return stacked


def numbered(*lines):
    return WITH_ID, *(f"{at};{line}" for at, line in enumerate(lines, 1))


ONCE = {
    "overlap": (4, (PLAIN, TEA, GAS, INK), (PLAIN, GAS, INK, RENT)),
    "one day in common": (3, (PLAIN, TEA, GAS), (PLAIN, GAS, RENT)),
    "newest first": (3, (PLAIN, GAS, TEA), (PLAIN, RENT, GAS)),
    "twins in the overlap": (4, (PLAIN, TEA, GAS, GAS), (PLAIN, GAS, GAS, RENT)),
    "a twin after the first download": (4, (PLAIN, TEA, GAS), (PLAIN, GAS, GAS, RENT)),
    "a row booked late": (5, (PLAIN, TEA, GAS, RENT), (PLAIN, TEA, GAS, INK, RENT, VAN)),
    "three downloads": (5, (PLAIN, TEA, GAS), (PLAIN, TEA, GAS, INK), (PLAIN, GAS, INK, RENT, VAN)),
    "each numbered from one": (4, numbered(TEA, GAS, INK), numbered(GAS, INK, RENT)),
    "numbers moved by a late row": (5, numbered(TEA, GAS, RENT, VAN), numbered(TEA, GAS, INK, RENT, VAN)),
    "only one has ids": (3, (WITH_ID, f"X7;{TEA}", f"X9;{GAS}"), (PLAIN, GAS, RENT)),
    "a column added": (3, (PLAIN, TEA, GAS), (f"{PLAIN};status", f"{GAS};booked", f"{RENT};booked")),
    "a column renamed": (3, (PLAIN, TEA, GAS), ("date;amount;merchant", GAS, RENT)),
    "other formats": (3, (PLAIN, TEA, GAS), (PLAIN, "14.03.2025;-61,2;NORBY GAS", "20.03.2025;-900;OSTLER ESTATES")),
    "month first, and no day to show it": (
        2,
        (PLAIN, "2025-03-04;-5.00;Teal Tearoom", "2025-05-04;-9.00;Norby Gas"),
        (PLAIN, "03/04/2025;-5.00;Teal Tearoom", "05/04/2025;-9.00;Norby Gas"),
    ),
    "balances in another order": (
        3,
        (f"{PLAIN};balance", f"{TEA};95.50", f"{GAS};34.30"),
        (f"{PLAIN};balance", f"{TEA};195.50", f"{GAS};134.30", f"{INK};116.30"),
    ),
    "reworded": (4, (PLAIN, TEA, GAS, INK), (PLAIN, TEA, GAS, f"{INK} Ltd", RENT)),
    "references made up anew": (
        3,
        (BANK, f"{TEA};a7;55", f"{GAS};a8;55"),
        (BANK, f"{TEA};k4;55", f"{GAS};k5;55", f"{INK};k6;55"),
    ),
    "two formats of one booking": (
        1,
        (BANK, "2025-03-03;-4.50;CARD 0303 TT;a7;10020030/55"),
        (BANK, f"{TEA};a7;DE89100200300000000055"),
    ),
    "notes with a long column added": (
        2,
        ("id;note", "N1;tea 4.50"),
        ("id;note;scan", "N1;tea 4.50;receipts/first-quarter/tea.pdf", "N2;gas 61.20;receipts/first-quarter/gas.pdf"),
    ),
    "notes that go on": (4, ("note", "tea 4.50", "gas 61.20", "ink 18"), ("text", "gas 61.20", "ink 18", "van 75")),
}
APART = {
    "two cards": ((PLAIN, TEA, GAS, INK), (PLAIN, TEA, RENT, VAN)),
    "two cards, numbered": (numbered(TEA, GAS, INK), numbered(TEA, RENT, VAN)),
    "two cards on one day": ((PLAIN, TEA, "2025-03-03;-7.00;Bus"), (PLAIN, TEA, "2025-03-03;-9.00;Cinema")),
    "two accounts": ((BANK, f"{TEA};a7;55", f"{GAS};a8;55"), (BANK, f"{TEA};a7;66", f"{GAS};a8;66")),
    "two references": ((BANK, f"{TEA};a7;55", f"{GAS};a8;55"), (BANK, f"{GAS};a9;55", f"{INK};b1;55")),
    "two ids": ((WITH_ID, f"X7;{TEA}", f"X8;{GAS}"), (WITH_ID, f"Y7;{TEA}", f"Y8;{GAS}")),
    "two balances": ((f"{PLAIN};balance", f"{TEA};95.50"), (f"{PLAIN};balance", f"{TEA};91.00")),
    "two times": ((PLAIN, TEA.replace(";", " 09:10;", 1)), (PLAIN, TEA.replace(";", " 15:40;", 1))),
    "next month reuses the ids": (
        (WITH_ID, f"X7;{GAS}", f"X8;{RENT}"),
        (WITH_ID, f"X7;{GAS.replace('-03-', '-04-')}", f"X8;{RENT.replace('-03-', '-04-')}"),
    ),
    "next day reuses the reference": ((BANK, f"{GAS};a7;55"), (BANK, f"{GAS.replace('-14', '-15')};a7;55")),
    "two tills count from one": (numbered(TEA), numbered(TEA.replace("4.50", "3.20"))),
    "3 April and 4 March": ((PLAIN, "04/03/2025;-9.00;Bus", "20/03/2025;-1.00;Tea"), (PLAIN, "03/04/2025;-9.00;Bus")),
    "a note of every month": (("note", "rent 900", "gas 61.20"), ("note", "rent 900", "van 75")),
    "a file for each note": (("note", "rent 900"), ("note", "rent 900")),
}


@pytest.mark.parametrize("case", ONCE)
def test_a_row_in_several_files_counts_once(case):
    count, *files = ONCE[case]
    assert together(*files).height == count


@pytest.mark.parametrize("case", APART)
def test_payments_that_only_look_alike_stay_apart(case):
    assert together(*APART[case]).height == sum(len(file) - 1 for file in APART[case])


def amounts(frame):
    return sorted(float(amount) for amount in frame["amount"])


def test_the_newest_version_of_a_corrected_row_holds():
    first = (WITH_ID, f"X7;{TEA}", f"X8;{GAS}", f"X9;{INK}")
    assert amounts(together(first, (WITH_ID, f"X7;{TEA.replace('4.50', '5.00')}"))) == [-61.2, -18, -5]
    booked = together(first, (*first[:3], f"X9;{INK.replace('-15', '-17')}"))
    assert booked["date"].to_list() == ["2025-03-03", "2025-03-14", "2025-03-17"]


def test_among_files_saved_together_the_one_that_reaches_further_is_newer():
    old = table("z", WITH_ID, f"X7;{TEA}")
    new = table("a", WITH_ID, f"X7;{TEA.replace('4.50', '5.00')}", f"X8;{GAS}")
    assert amounts(stack("folder", {"a": new, "z": old}, {"a": 50.0, "z": 50.1}).frame) == [-61.2, -5]


def test_a_correction_replaces_or_deletes_the_entry_that_it_names():
    first = (BANK, f"{TEA};a7;55", f"{GAS};a8;55", f"{INK};a9;55")
    other_account = (BANK, f"{VAN};a7;66")
    second = (BANK, "2025-03-04;-5.00;Teal Tearoom;b1;55;a7", "2025-03-14;;;b2;55;a8")
    assert amounts(together(first, other_account, second)) == [-75, -18, -5]
    assert amounts(together(first, second, (BANK, "2025-03-05;-6.00;Teal Tearoom;c1;55;b1"))) == [-18, -6]


def test_the_payments_of_a_batch_replace_its_total():
    statement = (BANK, "2025-03-03;-130.00;;R7;55", f"{GAS};R8;55")
    one, two = "2025-03-03;-65.00;Ada Finch;R7;55", "2025-03-03;-65.00;Bo Marsh;R7;55"
    assert amounts(together((BANK, one, two), statement)) == [-65, -65, -61.2]
    assert amounts(together((BANK, one, two), (BANK, one, two), statement)) == [-65, -65, -61.2]
    parts = (BANK, one.replace("65", "80")), (BANK, two.replace("65", "50"))
    assert amounts(together(*parts, statement)) == [-80, -61.2, -50]


def test_a_statement_without_names_keeps_those_of_the_notification():
    rows = together((BANK, f"{TEA};R7;55"), (BANK, "2025-03-03;-4.50;;R7;55", f"{GAS};R8;55"))
    assert rows["payee"].to_list() == ["Teal Tearoom", "Norby Gas"]


def test_a_total_comes_back_when_the_file_of_its_payments_goes():
    held = Holdings(Store(None), "left", Settings())
    held.put("053", table("053", BANK, "2025-03-03;-130.00;;R7;55"))
    held.put("054", table("054", BANK, "2025-03-03;-80.00;Ada Finch;R7;55", "2025-03-03;-50.00;Bo Marsh;R7;55"))
    assert amounts(held.arrival().rows) == [-80, -50]
    held.drop_source("054")
    arrival = held.arrival()
    assert len(arrival.gone) == 2 and amounts(arrival.rows) == [-130]


def test_a_folder_says_which_rows_count_once(tmp_path):
    for name, lines in {"a.csv": (TEA, GAS, INK), "b.csv": (GAS, INK, RENT)}.items():
        (tmp_path / name).write_text("\n".join([PLAIN, *lines]) + "\n")
    told = []
    assert er.convert(tmp_path, tell=told.append)["amount"].sum() == Decimal("-983.70")
    assert any("a.csv: 2 rows are in another file too" in note for note in told)


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([TEA, GAS, INK, RENT, VAN]), min_size=1, max_size=9).map(sorted),
    st.lists(st.lists(st.integers(1, 31), min_size=2, max_size=2).map(sorted), min_size=2, max_size=3),
    st.booleans(),
)
def test_any_downloads_of_one_account_give_each_payment_once(account, periods, are_numbered):
    def within(*periods):
        return [line for line in account if any(first <= int(line[8:10]) <= last for first, last in periods)]

    downloads = [lines for period in periods if (lines := within(period))]
    if downloads:
        rows = together(*(numbered(*lines) if are_numbered else (PLAIN, *lines) for lines in downloads))
        assert sorted(map(";".join, rows.drop("id", strict=False).rows())) == within(*periods)


@pytest.mark.parametrize(
    ("one", "other", "are_one"),
    [
        ("DE02 1203 0000 0000 2020 51", "12030000/0000202051", True),
        ("FR7630006000011234567890189", "12345678901", True),
        ("20457731926819", "31926819", True),
        ("Checking 4471", "4471", True),
        ("savings", "Savings", True),
        ("", "4471", True),
        ("Savings", "Savings 2", False),
        ("Savings 2", "Savings 21", False),
        ("Savings", "Business savings", False),
        ("4471", "44710", False),
        ("4471", "14471", False),
    ],
)
def test_an_account_is_not_one_whose_name_merely_contains_its_own(one, other, are_one):
    assert is_one_account(one, other) == is_one_account(other, one) == are_one
