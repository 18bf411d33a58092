import io
import random
import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import er
from er.cli import build_app
from er.grouping import build
from er.grouping.cells import LEVELS
from er.grouping.clusters import load_classifier, merge
from er.grouping.examples import dirty_table, pairwise_figures, table_of_two_sources, table_with_duplicates
from er.grouping.lookalikes import OtherNames
from er.grouping.pairs import DIRECTED, SCORES, Distinct, SelfSearch, computed_features
from er.grouping.verdicts import Constraints
from er.grouping.weights import ColumnWeights
from er.learning.synthetic.random_source import RandomSource
from er.learning.synthetic.spelling.typos import mistype
from er.matching.features import pair_features
from er.messages import Progress
from er.settings import Settings
from er.shipped import shipped_folder
from er.tables.inputs import read_input

PEOPLE = pl.read_csv(
    io.StringIO(
        """id,name,street,city,phone
1,Marta Kowalczyk,12 Harbour Road,Leeds,0113 496 0721
2,Marta Kowalczyk,12 Harbour Road,Leeds,0113 496 0721
3,Marta Kowalcyzk,12 Harbour Rd,Leeds,0113 496 0721
4,Daniel Okafor,7 Mill Lane,York,
5,Daniel Okafor,7 Mill Lane,York,01904 555 182
6,Priya Raman,88 Station Street,Bath,01225 496 330
7,Tom Whitfield,3 Orchard Close,Leeds,0113 555 9054
8,,,,
9,,,,
"""
    ),
    infer_schema=False,
)


STRANGERS = [
    ("Priya", "Raman", "1975-02-11", "88 Station Street", "Bath"),
    ("Tom", "Whitfield", "1961-07-30", "3 Orchard Close", "Leeds"),
    ("Daniel", "Okafor", "1988-12-05", "7 Mill Lane", "York"),
    ("Marta", "Kowalczyk", "1993-04-19", "12 Harbour Road", "Leeds"),
]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def groups_of(table, **options):
    return dict(er.group(table, **options).select("id", "group").rows())


def judge(table, *verdicts):
    er.audit(table, table, pl.DataFrame(verdicts, ["left_id", "right_id", "verdict"], orient="row"))


def merged(rows, scores, constraints=None):
    """Groups for given log odds; pairs that are not listed count against."""

    def score(pairs):
        return pairs.with_columns(
            log_odds=pl.Series([scores.get(pair, -9.0) for pair in pairs.rows()], dtype=pl.Float32)
        )

    links = pl.DataFrame(list(scores), {"a": pl.Int64, "b": pl.Int64}, orient="row")
    group, _ = merge(np.ones(rows, int), score(links), score, 0, constraints or Constraints(rows))
    return sorted(np.flatnonzero(group == name).tolist() for name in set(group))


def test_groups_and_their_representatives():
    result = er.group(PEOPLE.cast({"id": pl.Int64}))
    assert result.columns == [*PEOPLE.columns, "group", "canonical", "confidence"]
    assert result["group"].to_list() == ["G1", "G1", "G1", "G2", "G2", "G3", "G4", "G5", "G6"]
    assert result["canonical"].to_list() == list("111556789")
    assert result["confidence"].is_between(0.5, 0.9999).all()


def test_one_link_does_not_chain_two_groups():
    within = {(0, 1): 6.0, (0, 2): 6.0, (1, 2): 6.0, (3, 4): 6.0, (3, 5): 6.0, (4, 5): 6.0}
    assert merged(6, within | {(2, 3): 5.0}) == [[0, 1, 2], [3, 4, 5]]
    assert merged(3, {(0, 1): 5.0, (1, 2): 4.0}) == [[0, 1], [2]]


def test_a_row_that_fits_two_people_does_not_join_them():
    namesakes = pl.DataFrame(
        [
            ("10", "Anna Berg", "4 Castle Street", "Hull", "01482 555 901"),
            ("11", "Anna Berg", None, None, None),
            ("12", "Anna Berg", "61 Queens Parade", "Derby", "01332 496 274"),
        ],
        PEOPLE.schema,
        orient="row",
    )
    groups = er.group(pl.concat([PEOPLE, namesakes]))["group"]
    assert groups[-3] != groups[-1]


@pytest.mark.parametrize(
    "columns",
    [
        {"name": ["John Smith", "Jane Smith", "Priya Raman", "Tom Whitfield", "JOHN SMITH"]},
        {"reference": [*(f"INV-{number}" for number in range(10000, 10030)), "inv 10000"]},
        {
            "date": ["2025-01-01", "2025-02-01", "2025-03-01", "2025-01-01"],
            "amount": "-900.00",
            "payee": "Oak Lettings",
        },
    ],
)
def test_relatives_series_and_recurring_payments_stay_apart(columns):
    rows = len(next(iter(columns.values())))
    assert er.group(pl.DataFrame(columns))["group"].to_list() == [*(f"G{number}" for number in range(1, rows)), "G1"]


@pytest.mark.parametrize("is_split", [True, False])
def test_names_are_known_as_in_match_and_relatives_stay_apart(is_split):
    rows = [
        *[(given, "Hale", "1980-03-14", "4 Castle Street", "Hull") for given in ("Robert", "Bob", "Simon")],
        *[(*name, "1969-11-02", "61 Queens Parade", "Derby") for name in (("Юлия", "Щукина"), ("Julia", "Schukina"))],
        *[("Peter", "Lindqvist", born, "9 Abbey Walk", "Ripon") for born in ("1984-06-21", "1951-10-09")],
    ]
    table = pl.DataFrame(rows + STRANGERS, ["first name", "surname", "born", "street", "city"], orient="row")
    if not is_split:
        table = table.select(pl.concat_str(pl.nth(0, 1), separator=" ").alias("name"), pl.nth(2, 3, 4))
    assert er.group(table)["group"].to_list()[:8] == ["G1", "G1", "G2", "G3", "G3", "G4", "G5", "G6"]


def test_a_name_alone_is_known_by_its_nickname_and_in_another_script():
    names = ["Bob Hale", "Robert Hale", "Susan Hale", "Сергей Иванов", "Sergei Ivanov", "Priya Raman"]
    assert er.group(pl.DataFrame({"name": names}))["group"].to_list() == ["G1", "G1", "G2", "G3", "G3", "G4"]


def test_a_contraction_is_the_same_word_and_another_branch_is_not():
    names = ["Acme Widgets Ltd", "ACME Widgets Limited", "Kestrel North Campus", "Kestrel South Campus", "Heron Cafe"]
    assert er.group(pl.DataFrame({"name": names}))["group"].to_list() == ["G1", "G1", "G2", "G3", "G4"]


def test_twins_stay_apart_among_many_typos():
    rng, rows = RandomSource("twins"), []
    for _ in range(80):
        given, surname, city = (rng.letters(7).title() for _ in range(3))
        person = [given, surname, f"19{rng.between(40, 99)}-0{rng.between(1, 9)}-15", city, rng.digits(9)]
        rows += [person, *([mistype(rng, given), mistype(rng, surname), *person[2:]] for _ in range(2))]
    twins = [[given, *row[1:4], rng.digits(9)] for given, row in zip(("Ophelia", "Ignatius"), rows[::3], strict=False)]
    table = pl.DataFrame(rows + twins, ["first name", "surname", "born", "city", "member number"], orient="row")
    assert er.group(table)["group"].to_list() == [*(f"G{at // 3 + 1}" for at in range(240)), "G81", "G82"]


CONTRACTED_ALONE = pytest.mark.xfail(reason="alone in its cell, Wm counts as another name than William", strict=True)


@pytest.mark.parametrize(
    ("is_split", "william"), [(True, "Bill"), (False, "Wm"), pytest.param(True, "Wm", marks=CONTRACTED_ALONE)]
)
def test_many_twins_do_not_vouch_for_each_other(is_split, william):
    rng, people = RandomSource("many twins"), []
    for at in range(100):
        surname, street, city = (rng.letters(7).title() for _ in range(3))
        born = f"19{rng.between(40, 99)}-0{rng.between(1, 9)}-1{rng.between(0, 9)}"
        given = ("Robert", "Malgorzata", "Henrike", "William")[at % 4] if 20 <= at < 30 else rng.letters(7).title()
        people.append([given, surname, born, street, city, rng.digits(10)])
    twins = [[("Simon", "Agnieszka", "Ulla", "Peter")[at % 4], *row[1:]] for at, row in enumerate(people[:24])]
    copies = [[("Bob", "Maglorazta", "H.", william)[at % 4], *row[1:]] for at, row in enumerate(people[24:30])]
    for at, row in enumerate(people[30:]):
        column = (1, 3, 4)[at % 3]
        copies.append([*row[:column], mistype(rng, row[column]), *row[column + 1 :]])
    columns = ["first name", "surname", "born", "street", "city", "phone"]
    table = pl.DataFrame(people + twins + copies, columns, orient="row")
    if not is_split:
        table = table.select(pl.concat_str(pl.nth(0, 1), separator=" ").alias("name"), *columns[2:])
    result = er.group(table)
    assert result["group"].to_list() == [f"G{at + 1}" for at in (*range(124), *range(24, 100))]
    assert result["confidence"][100:124].min() >= 0.5


def test_first_names_that_differ_are_mistakes_where_any_cell_may_be_wrong():
    rng = RandomSource("any cell")
    people = [[*(rng.letters(7).title() for _ in range(5)), rng.digits(9)] for _ in range(100)]
    copies = [[*row[: at % 5], rng.letters(7).title(), *row[at % 5 + 1 :]] for at, row in enumerate(people)]
    table = pl.DataFrame(people + copies, ["first name", "surname", "street", "suburb", "city", "number"], orient="row")
    distinct = Distinct(read_input(table, "left", Settings()))
    names = OtherNames(distinct.cells, SelfSearch(distinct, Progress()).weights)
    assert not names.differ(distinct.of_row[:100], distinct.of_row[100:]).any()


@pytest.mark.parametrize("headers", [["姓名"], ["first name", "surname"]])
def test_chinese_names_that_sound_alike_are_left_for_review(headers):
    rows = [("伟", surname, "1980-03-14", "4 Castle Street", "Hull") for surname in "张章"] + STRANGERS
    if len(headers) == 1:
        rows = [(f"{surname} {given}", *rest) for given, surname, *rest in rows]
    result = er.group(pl.DataFrame(rows, [*headers, "born", "street", "city"], orient="row"))
    assert result["group"].n_unique() == 6 and result["confidence"].to_list()[:2] == [0.5, 0.5]


def test_swapped_cells_are_found_in_columns_that_are_not_neighbours():
    rows = [("Robert", "Hale", "1980-03-14", None, None), ("Hale", "Robrt", "1980-03-14", None, "Hull"), *STRANGERS]
    rows += [("James", "Tom", "1999-01-23", "5 Kiln Row", "Ely"), ("Lee", "James", "1958-08-17", "2 Fen End", "Diss")]
    table = pl.DataFrame(rows, ["first name", "surname", "born", "street", "city"], orient="row")[:, [0, 2, 3, 4, 1]]
    distinct = Distinct(read_input(table, "left", Settings()))
    _, swapped = distinct.comparer.compare(distinct.of_row[[0, 6]], distinct.of_row[[1, 7]])
    assert swapped.tolist() == [[True, False, False, False, True], [False] * 5]
    assert er.group(table)["group"].to_list() == ["G1", *(f"G{number}" for number in range(1, 8))]


def test_how_dirty_each_column_is_comes_from_the_table():
    rng = random.Random(0)

    def word():
        return "".join(rng.choices("abcdefghijklmnoprstuvw", k=9))

    people = [[word() for _ in range(4)] for _ in range(100)]
    copies = [
        [name + "s", street, word() if at % 2 else town, firm] for at, (name, street, town, firm) in enumerate(people)
    ]
    table = pl.DataFrame(people + copies, ["name", "street", "town", "firm"], orient="row")
    m = SelfSearch(Distinct(read_input(table, "left", Settings())), Progress()).weights.m
    assert m[:, LEVELS["same"]] == pytest.approx([0, 1, 0.5, 1], abs=0.1)
    assert m[:, LEVELS["different"]] == pytest.approx([0, 0, 0.5, 0], abs=0.1)


def test_candidates_outside_the_sample_for_em_are_weighed_too(monkeypatch):
    monkeypatch.setattr("er.grouping.weights.EM_PAIRS", 4)
    comparer, (a, b) = Distinct(read_input(PEOPLE, "left", Settings())).comparer, np.triu_indices(6, 1)
    weights = ColumnWeights(comparer, a, b)
    assert weights.candidate_log_odds == pytest.approx(weights.log_odds(*comparer.compare(a, b)))


def test_a_large_cluster_stays_whole():
    rng, rows = random.Random(0), []
    for _ in range(300):
        row = list(PEOPLE.row(0)[1:])
        column = rng.randrange(3)
        at = rng.randrange(len(row[column]))
        row[column] = row[column][:at] + rng.choice("abcdefghik") + row[column][at + 1 :]
        rows.append(row)
    others = PEOPLE[3:7].drop("id")
    groups = er.group(pl.concat([pl.DataFrame(rows, others.schema, orient="row"), others]))["group"]
    assert groups.to_list() == ["G1"] * 300 + ["G2", "G2", "G3", "G4"]


def test_row_order_changes_nothing():
    table = table_with_duplicates(1001, 150)[0].with_row_index("id")
    result = er.group(table)
    assert result["group"].n_unique() < table.height
    assert er.group(table.sample(fraction=1, shuffle=True, seed=1), keep_ids=False).sort("id").equals(result.sort("id"))


def test_accuracy_on_tables_that_were_not_trained_on():
    def measured(results):
        groups = pl.concat(f"{at}" + groups for at, (_, groups, _) in enumerate(results))
        return pairwise_figures(groups, pl.concat(entity + 1000 * at for at, (*_, entity) in enumerate(results)))

    tables = [table_with_duplicates(seed, 200) for seed in range(2000, 2012)]
    results = [(table.width, er.group(table)["group"], entity) for table, entity in tables]
    every, records, titles = (
        measured([each for each in results if each[0] in widths]) for widths in (range(99), range(3, 99), range(3))
    )
    assert every["precision"] > 0.9 and every["recall"] > 0.85
    assert records["precision"] > 0.9 and records["recall"] > 0.95
    assert titles["precision"] > 0.9


@pytest.mark.parametrize(("make", "floor"), [(dirty_table, 0.9), (table_of_two_sources, 0.7)])
def test_accuracy_on_very_dirty_and_on_reworded_tables(make, floor):
    tables = [make(seed, 200) for seed in range(2000, 2004)]
    assert np.mean([pairwise_figures(er.group(table)["group"], truth)["f1"] for table, truth in tables]) > floor


def test_verdicts_are_obeyed_wherever_the_rows_stand():
    judge(PEOPLE, ("4", "5", "no_match"), ("6", "3", "match"), ("2", "7", "unsure"))
    moved = PEOPLE.reverse().with_columns(id="x" + pl.col("id"))
    result = er.group(moved).sort("id")
    assert result["group"].to_list() == ["G1", "G1", "G1", "G2", "G3", "G1", "G4", "G5", "G6"]
    assert result["confidence"][2] == result["confidence"][5] == 1
    er.audit(PEOPLE, PEOPLE, undo=True)
    assert er.group(moved).sort("id")["group"].to_list() == ["G1", "G1", "G1", "G2", "G2", "G7", "G4", "G5", "G6"]


def test_identical_rows_can_be_told_apart_and_the_later_verdict_wins():
    judge(PEOPLE, ("6", "7", "match"), ("4", "5", "match"))
    judge(PEOPLE, ("1", "2", "no_match"), ("5", "4", "no_match"), ("7", "4", "match"), ("4", "6", "no_match"))
    told = []
    groups = groups_of(PEOPLE, tell=told.append)
    assert groups["1"] != groups["2"] and groups["5"] != groups["4"] == groups["7"] != groups["6"]
    assert told == ["Later verdicts contradict these, so they were not obeyed: 6 with 7 (match)."]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19), st.booleans()), max_size=8))
def test_no_merge_breaks_a_constraint(verdicts):
    constraints = Constraints(20)
    kept = [(a, b, same) for a, b, same in verdicts if (constraints.join if same else constraints.keep_apart)(a, b)]
    groups = merged(20, {(a, b): 5.0 for b in range(20) for a in range(b)}, constraints)
    group_of = {row: at for at, rows in enumerate(groups) for row in rows}
    assert all((group_of[a] == group_of[b]) == same for a, b, same in kept)
    assert len(groups) <= 1 + sum(not same for *_, same in kept)


def test_group_ids_outlast_added_shuffled_and_edited_rows():
    before = groups_of(PEOPLE[3:])
    assert before == {"4": "G1", "5": "G1", "6": "G2", "7": "G3", "8": "G4", "9": "G5"}
    edited = PEOPLE.with_columns(pl.col("city").replace("Bath", "Wells"))
    assert groups_of(edited.reverse()) == before | dict.fromkeys("123", "G6")
    assert er.group(edited[:7].reverse().drop("id"))["group"].to_list() == ["G3", "G2", "G1", "G1", "G6", "G6", "G6"]
    assert groups_of(PEOPLE, keep_ids=False)["1"] == "G1"
    unrelated = pl.DataFrame(STRANGERS, ["first name", "surname", "born", "street", "city"], orient="row")
    assert er.group(unrelated)["group"].to_list() == ["G1", "G2", "G3", "G4"]


def test_merged_groups_keep_the_older_id_and_get_their_own_back():
    before = groups_of(PEOPLE)
    judge(PEOPLE, ("7", "4", "match"))
    assert groups_of(PEOPLE) == before | {"7": "G2"}
    er.audit(PEOPLE, PEOPLE, undo=True)
    assert groups_of(PEOPLE) == before


def test_stored_group_ids_are_private_and_versioned(tmp_path):
    er.group(PEOPLE, keep_ids=False)
    assert not list(tmp_path.iterdir())
    er.group(PEOPLE, workspace="books")
    path = tmp_path / "books" / "groups.sqlite"
    assert b"kowal" not in path.read_bytes().lower() and path.stat().st_mode & 0o077 == 0
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(er.UserError, match=r"has format 2.*--no-keep-ids"):
        er.group(PEOPLE, workspace="books")
    with pytest.warns(UserWarning, match="were not stored"):
        assert groups_of(PEOPLE, workspace=path / "nowhere")["1"] == "G1"


@pytest.mark.parametrize(
    "cells", [["Ada"], ["4471", "9082", "4471"], ["???", "Ada", "+", None], ["王芳", "王芳", "李伟"]]
)
def test_tables_with_next_to_nothing_in_them(cells):
    groups = er.group(pl.DataFrame({"name": cells}), columns={"name": "name"})["group"]
    assert groups.n_unique() == len(set(cells))


def test_the_features_that_are_declared_are_those_that_are_computed():
    assert set(DIRECTED) <= pair_features()
    search = SelfSearch(Distinct(read_input(PEOPLE, "left", Settings())), Progress())
    features = search.features(search.candidates).fill_nan(None)
    assert set(features.columns) == computed_features()
    assert all(features[name].count() for name in (*SCORES, "log_odds_most", "leftover_share_most", "code_weight_most"))


def test_the_classifier_is_refused_once_a_feature_has_gone(monkeypatch):
    monkeypatch.setattr("er.grouping.pairs.DIRECTED", DIRECTED[1:])
    with pytest.raises(er.UserError, match="no longer computed: log_odds_least, log_odds_most"):
        load_classifier(shipped_folder("models"))


def test_a_small_build_gives_a_classifier_that_tells_duplicates_apart(tmp_path, monkeypatch):
    family = build.Family(dirty_table, 4, (100,))
    monkeypatch.setattr(build, "FAMILIES", [family])
    monkeypatch.setitem(build.TREES, "max_iter", 20)
    build.build(tmp_path)
    built, unseen = load_classifier(tmp_path), build.examples(family, 10)
    log_odds, label = built.log_odds(unseen), unseen["label"].to_numpy()
    assert log_odds[label].mean() > log_odds[~label].mean() + 1


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 3), min_size=2, max_size=24))
def test_clear_evidence_gives_back_the_entities(entities):
    rows = range(len(entities))
    scores = {(a, b): 5.0 for a in rows for b in rows if a < b and entities[a] == entities[b]}
    assert merged(len(rows), scores) == sorted([row for row in rows if entities[row] == one] for one in set(entities))


def test_input_columns_are_never_lost():
    result = er.group(pd.DataFrame({"name": ["Acme Ltd"] * 2, "group": ["x", "x"], "input_group": ["y", "y"]}))
    assert result.iloc[1].to_dict() == {
        **{"id": "2", "name": "Acme Ltd", "input_input_group": "x", "input_group": "y"},
        **{"group": "G1", "canonical": "1", "confidence": 0.9999},
    }


def test_command_line(tmp_path):
    table = PEOPLE.rename({"id": "key"}).write_csv()
    run = CliRunner().invoke(build_app(), ["group", "-", "--id", "key", "--threshold", "1"], input=table)
    result = pl.read_csv(io.StringIO(run.stdout))
    assert result["canonical"].to_list()[:3] == [1, 1, 3]
    assert "rows form" in run.stderr


def test_mistakes(tmp_path):
    PEOPLE.write_csv(path := tmp_path / "people.csv")
    with pytest.raises(er.UserError, match="also an input"):
        er.group(path, output=path)
    with pytest.raises(er.UserError, match="threshold"):
        er.group(path, threshold=0)
    with pytest.raises(er.UserError, match='Did you mean "street"'):
        er.group(path, columns={"stret": "ignore"})
