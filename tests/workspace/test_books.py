"""Two sets of books with alike columns stay apart."""

import polars as pl
import pytest

import er
from er import UserError

from .months import bank, books, files, lines, saved

pytestmark = pytest.mark.usefixtures("in_own_folder")


def carried(*tables, **options):
    """The periods from which rows were carried, and what was said."""
    said = []
    result = er.match(*tables, tell=said.append, **options)
    ids = pl.concat([result["left_id"], result["right_id"]])
    return set(ids.str.extract("(.*):").drop_nulls()), " ".join(said)


def other_firm(frame):
    return frame.with_columns(pl.nth(1).str.reverse(), pl.nth(2).str.replace(r"\d$", "1")).drop("balance", strict=False)


def test_another_account_is_other_books():
    er.close(bank("jan").with_columns(own_account=pl.lit("GB11 4471 0001")), books("jan"), "2025-01")
    assert carried(bank("feb").with_columns(own_account=pl.lit("GB52 9920 0002")), books("feb")) == (set(), "")
    same = bank("mar").drop("balance").with_columns(own_account=pl.lit("44710001"))
    assert carried(saved("x.csv", same), saved("y.csv", books("mar")))[0] == {"2025-01"}


def test_the_balance_links_files_of_any_name(january):
    assert carried(saved("export.csv", bank("feb")), saved("ledger.csv", books("feb")))[0] == {"2025-01"}


def test_file_names_link_tables_without_balances():
    er.close(saved("bank 2025-01.csv", bank("jan").drop("balance")), saved("Januar.csv", books("jan")), "2025-01")
    february = bank("feb").drop("balance"), books("feb")
    assert carried(saved("bank 2025-02 (1).csv", february[0]), saved("Februar.csv", february[1]))[0] == {"2025-01"}
    assert carried(saved("club.csv", other_firm(february[0])), saved("fees.csv", other_firm(february[1]))) == (
        set(),
        "",
    )


def test_where_it_is_not_clear_the_user_says_which(january):
    tables = saved("savings.csv", bank("feb", opening="75.00")), saved("cashbook.csv", books("feb"))
    periods, said = carried(*tables)
    assert not periods and "the balance does not start where" in said and "--books bank" in said
    with pytest.raises(UserError, match="not clear"):
        er.close(*tables, "2025-02")
    assert carried(*tables, books="bank")[0] == {"2025-01"}
    er.close(*tables, "2025-02", books="savings", tell=print)
    # February's payments are closed in the savings account now, but with other balances.
    assert carried(*files("feb"))[0] == {"2025-01"}
    assert carried(saved("savings.csv", bank("mar", opening="75.00")), books("mar"))[0] == {"2025-02"}


def test_two_sets_may_close_the_same_month_under_one_name(january):
    club = [saved(f"club-{at}.csv", other_firm(each)) for at, each in (("in", bank("jan")), ("out", books("jan")))]
    er.close(*club, "2025-01", tell=print)
    with pytest.raises(UserError, match="several sets of books: bank, club-in"):
        er.close(reopen="2025-01")
    result = er.match(*files("feb"))
    assert result.filter(right_id="2025-01:7")["right_sum"].to_list() == ["312.40"]
    er.close(reopen="2025-01", books="club-in")
    assert carried(*files("feb"))[0] == {"2025-01"}


def test_the_same_statement_beside_another_list_is_not_held_to_the_closed_pairs(january):
    receipts = pl.DataFrame({"shop": ["Stoke Clay Supplies"], "total": ["217.35"], "bought": ["2025-01-13"]})
    assert lines(er.match(bank("jan"), receipts), "match", "review") == {("3", "1")}
