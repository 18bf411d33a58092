import io
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import er
from er.cli import build_app

ROOT = Path(__file__).parents[2]
ORDERS = pl.DataFrame({"id": ["1", "2", "3", "4"], "name": ["ACME,  Inc.", "Kestrel Bakeryy", "Quill", None]})
FIRMS = pl.DataFrame({"id": ["a", "b", "c", "d"], "firm": ["Kestrel Bakery", "acme inc", "Zenith Roofing", None]})


def partners(left, right, **options):
    left, right = (pl.DataFrame(table).with_row_index("row") for table in (left, right))
    return er.join(left, right, **{"on": "name", "encoder": "none"} | options)["row_1"].to_list()


def run(*arguments):
    done = CliRunner().invoke(build_app(), ["join", *map(str, arguments)], catch_exceptions=False)
    return pl.read_csv(io.StringIO(done.stdout), infer_schema=False), done.stderr


@pytest.mark.parametrize("method", ["auto", "edit_ratio", "jaro_winkler", "token_set", "semantic"])
def test_each_method_pairs_near_names_and_never_empty_ones(method):
    encoder = {} if method == "semantic" else {"encoder": "none"}
    joined = er.join(ORDERS, FIRMS, on="name=firm", method=method, **encoder)
    assert joined.columns == ["id", "name", "id_1", "firm", "match_score_1", "ambiguous_1"]
    assert joined["id_1"].to_list() == ["b", "a", None, None]
    assert joined["match_score_1"][0] == 1
    assert joined["match_score_1"][2:].to_list() == [None, None]


def test_semantic_pairs_words_that_share_no_spelling():
    encoder = er.settings.DEFAULT_ENCODER
    assert partners(
        {"name": ["physician"]}, {"name": ["physics", "doctor"]}, method="semantic", threshold=0.6, encoder=encoder
    ) == [1]


@pytest.mark.parametrize(
    ("how", "pairs"),
    [("left", "1b 2a 3- 4-"), ("inner", "1b 2a"), ("right", "1b 2a -c -d"), ("full", "1b 2a 3- 4- -c -d")],
)
def test_how_chooses_the_rows(how, pairs):
    joined = er.join(ORDERS, FIRMS, on="name=firm", method="edit_ratio", how=how)
    assert [mine + theirs for mine, theirs in joined.select("id", "id_1").fill_null("-").rows()] == pairs.split()


@pytest.mark.parametrize("method", ["auto", "edit_ratio"])
def test_repeated_right_rows_tie_to_the_first_and_may_be_shared(method):
    left = pl.DataFrame({"name": ["Harbour Dental Clinic", "Harbour Dentl Clinic"]})
    right = pl.DataFrame({"name": ["Other", "Harbour Dental Clinic", "harbour dental clinic"], "n": [0, 1, 2]})
    options = {"on": "name", "method": method, "encoder": "none"}
    assert er.join(left, right, **options).select("n", "ambiguous_1").rows() == [(1, True), (1, True)]
    assert er.join(left, right, top=5, **options)["n"].to_list() == [1, 2, 1, 2]


@pytest.mark.parametrize("method", ["auto", "edit_ratio"])
@pytest.mark.parametrize("limit", [{"block": "shop"}, {"within": "amount=5%"}, {"within": "day=paid=7d"}])
def test_limits_apply_before_the_best_is_chosen(method, limit):
    """More than a thousand closer rows lie outside the limit."""
    left = {"name": ["Kestrel Bakery and Sons"], "shop": ["Z"], "amount": ["1,000.00"], "day": ["10 March 2025"]}
    right = {
        "name": ["Kestrel Bakery and Sons"] * 1100 + ["Kestrel Bakkery and Sons", "Zenith Roofing"],
        "shop": [f"S{at}" for at in range(1100)] + ["z", "z"],
        "amount": [*range(1051, 2151), 1050, 1000],
        "paid": [date.fromordinal(date(2025, 3, 18).toordinal() + at) for at in (*range(1100), -1, -8)],
    }
    assert partners(left, right, method=method, **limit) == [1100]


def test_auto_does_not_share_confidence_among_repeats_within_a_tolerance():
    left = {"name": ["Harbour Dentl Clinic", "Zenith Roofing"], "amount": [1000, 1000]}
    right = {"name": ["Harbour Dental Clinic"] * 200, "amount": range(1100, 900, -1)}
    assert partners(left, right, within="amount=5%", top=2) == [50, 51, None]


def test_a_difference_equal_to_the_tolerance_is_within_it():
    left, right = {"name": ["a", "b"], "x": ["0.70", "0.70"]}, {"name": ["a", "b"], "x": ["0.80", "0.81"]}
    assert partners(left, right, within="x=0.1") == [0, None]


def test_empty_values_agree_with_nothing():
    table = {"name": ["", "...", "N/A", "Acme"], "city": ["x", "x", "x", None]}
    for method in ("auto", "token_set"):
        assert partners(table, table, method=method, block="city", threshold=0) == [None] * 4


@pytest.mark.parametrize("method", ["auto", "edit_ratio"])
def test_weights_decide_between_columns(method):
    left = {"name": ["Marlow Tiles"], "town": ["Whitby"]}
    right = {"name": ["Marlow Tiles", "Quinn Books"], "town": ["Oxford", "Whitby"]}
    assert partners(left, right, on=["name:4", "town"], method=method, threshold=0.7) == [0]
    assert partners(left, right, on=["name", "town=town:4"], method=method, threshold=0.7) == [1]


def test_auto_weighs_several_columns_together():
    left = {"first": ["Jonathon"], "last": ["Whitaker"]}
    right = {"given": ["Jonathan", "Jonathan", "Mary"], "family": ["Okafor", "Whittaker", "Whittaker"]}
    assert partners(left, right, on=["first=given", "last=family"]) == [1]


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        (["2", "1"], ["1", "2"]),
        (["150", "-1.50"], ["-1.50", "150"]),
        (["東京", "大阪"], ["大阪", "東京"]),
        (["EUR", "USD"], ["usd", "eur"]),
    ],
)
def test_auto_compares_whatever_column_it_is_given(mine, theirs):
    assert partners({"id": [*mine, "zq9"]}, {"id": theirs}, on="id") == [1, 0, None]


def test_frames_keep_their_library_and_types():
    joined = er.join(
        pd.DataFrame({"name": ["Acme"], "n": [3]}), pl.DataFrame({"name": ["acme"], "n": [1.5]}), on="name"
    )
    assert joined.loc[0, ["n", "n_1"]].tolist() == [3, 1.5]


def test_taken_names_lose_no_column():
    left = pl.DataFrame({"name": ["Acme"], "name_1": ["mine"]})
    joined = er.join(left, pl.DataFrame({"name": ["acme"], "match_score_1": ["theirs"]}), on="name")
    assert joined.row(0, named=True) == {
        "name": "Acme",
        "name_1": "mine",
        "name_1_1": "acme",
        "match_score_1_1": "theirs",
        "match_score_1": 1,
        "ambiguous_1": False,
    }


def test_tables_fold_and_each_step_reports(tmp_path):
    ORDERS.write_csv(tmp_path / "orders.csv")
    FIRMS.write_csv(tmp_path / "firms.csv")
    arguments = [tmp_path / "orders.csv", *[tmp_path / "firms.csv"] * 2, "--on", "name=firm", "--method", "edit_ratio"]
    joined, said = run(*arguments)
    assert joined.columns[6:] == ["id_2", "firm_2", "match_score_2", "ambiguous_2"]
    assert joined["id_2"].to_list() == ["b", "a", None, None]
    assert said.count("4 rows compared with 4; 2 matched, 0 ambiguous") == 2
    assert run(*arguments, "--quiet")[1] == ""


def test_the_example_config_sets_each_step():
    bank = ROOT / "data/bank.csv"
    joined, _ = run(bank, bank, bank, "--config", ROOT / "configs/join.toml")
    assert joined["account"].to_list() == joined["account_1"].to_list()
    assert joined["id"].n_unique() == 40 < joined.height
    assert joined["match_score_2"].null_count() == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": "nmae=firm"}, 'no column "nmae". Found: id, name. Did you mean "name"'),
        ({"on": "firm=name"}, "the left table first: name=firm, not firm=name"),
        ({"on": "name=firm,id=id"}, "repeat the flag"),
        ({"block": "id,name"}, "repeat the flag"),
        ({"on": None}, "which columns"),
        ({"on": "name="}, "a column of each table"),
        ({"on": "name=firm:0"}, "above 0"),
        ({"method": "soundex"}, "edit_ratio"),
        ({"how": "outer"}, "inner"),
        ({"threshold": 85}, "from 0 to 1"),
        ({"top": 0}, "whole number"),
        ({"within": "id=soon"}, "date=7d"),
        ({"within": "name=firm=7d"}, "holds no date"),
        ({"method": "semantic", "encoder": "none"}, "needs a text encoder"),
        ({"limit": 3}, "Unknown setting limit"),
        ({"config": ROOT / "configs/join.toml"}, "it has 2, not 1"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(er.UserError, match=message):
        er.join(ORDERS, FIRMS, **{"on": "name=firm"} | options)


def test_lines_set_aside_and_unread_cells_give_warnings(tmp_path):
    (path := tmp_path / "firms.csv").write_text("Firms in March\n\nname;day\nAcme;2025-03-04\nQuill;soon\n")
    left = pl.DataFrame({"name": ["Acme", "Quill"], "day": ["2025-03-02"] * 2})
    with pytest.warns(UserWarning) as caught:
        joined = er.join(left, path, on="name", method="edit_ratio", within="day=2 days")
    assert joined["name_1"].to_list() == ["Acme", None]
    title, cell = (str(warning.message) for warning in caught)
    assert "Firms in March" in title and 'no date in 1 of its cells, such as "soon"' in cell
