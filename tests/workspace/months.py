"""Three months of a small pottery's books. One cheque stays open until March, and the bank takes a fee each month."""

from decimal import Decimal
from pathlib import Path

import polars as pl

BANK = {
    "jan": [
        ("2025-01-02", "MILLBROOK ESTATES RENT", "-900.00"),
        ("2025-01-07", "CORVID GALLERY INV-3101", "1482.00"),
        ("2025-01-13", "STOKE CLAY SUPPLIES", "-217.35"),
        ("2025-01-21", "PELLAM ENERGY DD", "-143.80"),
        ("2025-01-28", "ASHGROVE HOTEL INV-3107", "655.50"),
        ("2025-01-31", "ACCOUNT FEE", "-6.25"),
    ],
    "feb": [
        ("2025-02-03", "MILLBROOK ESTATES RENT", "-900.00"),
        ("2025-02-04", "WRENFIELD TEAROOM INV-3110", "312.40"),
        ("2025-02-14", "STOKE CLAY SUPPLIES", "-188.15"),
        ("2025-02-21", "PELLAM ENERGY DD", "-151.10"),
        ("2025-02-28", "ACCOUNT FEE", "-6.25"),
    ],
    "mar": [
        ("2025-03-03", "MILLBROOK ESTATES RENT", "-900.00"),
        ("2025-03-12", "STOKE CLAY SUPPLIES", "-240.60"),
        ("2025-03-21", "PELLAM ENERGY DD", "-138.45"),
        ("2025-03-28", "CHEQUE 004417", "-530.00"),
    ],
}
BOOKS = {
    "jan": [
        ("2025-01-02", "Millbrook Estates rent", "-900.00"),
        ("2025-01-07", "Corvid Gallery INV-3101", "1500.00"),
        ("2025-01-13", "Stoke Clay Supplies", "-217.35"),
        ("2025-01-21", "Pellam Energy", "-143.80"),
        ("2025-01-28", "Ashgrove Hotel INV-3107", "655.50"),
        ("2025-01-29", "Kiln repair cheque 004417", "-530.00"),
        ("2025-01-31", "Wrenfield Tearoom INV-3110", "312.40"),
    ],
    "feb": [
        ("2025-02-03", "Millbrook Estates rent", "-900.00"),
        ("2025-02-14", "Stoke Clay Supplies", "-188.15"),
        ("2025-02-21", "Pellam Energy", "-151.10"),
    ],
    "mar": [
        ("2025-03-03", "Millbrook Estates rent", "-900.00"),
        ("2025-03-12", "Stoke Clay Supplies", "-240.60"),
        ("2025-03-21", "Pellam Energy", "-138.45"),
    ],
}


def bank(*months, opening="2000.00"):
    """Without ids, so that each file's rows are numbered from 1."""
    balance, rows = Decimal(opening), []
    for month, lines in BANK.items():
        for line in lines:
            balance += Decimal(line[2])
            rows += [(*line, str(balance))] * (month in months)
    return pl.DataFrame(rows, ["date", "description", "amount", "balance"], orient="row")


def books(*months):
    return pl.DataFrame([row for month in months for row in BOOKS[month]], ["day", "details", "sum"], orient="row")


def saved(name, frame):
    Path(name).parent.mkdir(exist_ok=True)
    frame.write_csv(name)
    return name


def files(month):
    return saved(f"{month}-bank.csv", bank(month)), saved(f"{month}-books.csv", books(month))


def lines(result, *decisions):
    chosen = result.filter(pl.col("decision").is_in(decisions or ["match"]))
    return set(chosen.select("left_id", "right_id").rows())
