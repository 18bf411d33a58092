"""A match that accepts almost nothing says why."""

import polars as pl
import pytest

import er

PAYEES = ["Reed Clinic", "Wong Bakery", "Norby Gas", "Ashby Garage", "Quill Stationers", "Alder Roofing"]
STRANGERS = ["Zimt Konditorei", "Pujol Fontaneria", "Vesper Optik", "Hokuto Denki", "Myrtle Dairy", "Ekholm Tryck"]
AMOUNTS = ["81.40", "12.35", "57.18", "240.90", "1064.22", "433.07"]
BANK = pl.DataFrame(
    {"date": [f"2025-03-{day}" for day in (11, 13, 17, 20, 24, 28)], "amount": AMOUNTS, "payee": PAYEES}
)


def said(left, right, **options):
    told = []
    er.match(left, right, tell=told.append, encoder="none", **options)
    return " ".join(told)


def other(**columns):
    return BANK.with_columns(**{name: pl.Series(cells) for name, cells in columns.items()})


OTHER_AMOUNTS = ["5.99", "719.63", "28.44", "3391.50", "156.81", "9.02"]
CASES = {
    "other files": (BANK, other(amount=OTHER_AMOUNTS, payee=STRANGERS), {}, "almost no amounts and almost no words"),
    "another year": (
        BANK,
        other(amount=OTHER_AMOUNTS, payee=STRANGERS, date=BANK["date"].str.replace("2025", "2023")),
        {},
        "dates do not overlap: the left table runs from 2025-03-11 to 2025-03-28",
    ),
    "rivals": (pl.concat([BANK] * 3), pl.concat([BANK] * 3), {}, "another row fits about as well"),
    "a rule": (
        BANK,
        other(date=[f"2025-03-{day}" for day in (12, 14, 18, 21, 25, 29)]),
        {"within": ["amount=1%", "date=0d"]},
        "The rule --within date=0d excludes 100%",
    ),
    "a threshold": (BANK, BANK, {"threshold": 1}, "below your --threshold"),
    "names": (BANK.select("payee"), pl.DataFrame({"payee": STRANGERS}), {}, "Only names are there to go by"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_cause_is_named(case):
    left, right, options, cause = CASES[case]
    remark = said(left, right, **options)
    assert remark.startswith("No pair was accepted. ") and cause in remark


def test_a_good_match_gets_no_remark():
    assert said(BANK, BANK, within="date=0d") == ""
