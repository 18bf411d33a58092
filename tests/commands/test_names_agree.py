"""`match`, `join`, `lookup` and `group` know the same things about names."""

import polars as pl
import pytest

import er
from er.fields.words.links import have_other_characters
from er.joining.build import synthetic_names
from er.joining.index import ACCEPT
from er.matching import decision

SAME = [
    ("Robert Hale", "Bob Hale"),
    ("Margaret Quill", "Peggy Quill"),
    ("Bill Okafor", "William Okafor"),
    ("Christopher Vane", "Chris Vane"),
    ("Dmitry Sokolov", "Дмитрий Соколов"),
    ("Ірина Бондаренко", "Iryna Bondarenko"),
    ("Nikos Botsaris", "Νίκος Μπότσαρης"),
    ("Tarek Mansour", "طارق منصور"),
    ("Zhang Weiming", "张伟明"),
    ("Jürgen Schröder", "JUERGEN SCHROEDER"),
    ("Łukasz Wójcik", "Lukasz Wojcik"),
    ("Henrietta Blackwood", "H. Blackwood"),
    ("Felix Underhill", "F.Underhill"),
    ("Imogen Thackeray", "Thackeray, Imogen"),
    ("Edward Lindqvist", "Lindqvist, Ted"),
    ("Gwendolyn Ashworth", "Gwendolyn Ashwroth"),
    ("Kestrel Mart", "KESTRELMART"),
    ("Norwood Wholesale", "NORWOOD WHSL"),
    ("Pellam International Freight", "Pellam Intl Freight"),
    ("Zenith Roofing Ltd", "Zenith Roofing"),
    ("Tolliver Timber Limited", "Tolliver Timber Ltd."),
    ("Brandvold Maschinenbau", "Brandvold Maschinenbau GmbH"),
    ("Marlow & Finch", "Marlow and Finch"),
    ("Zorvath Holdings (Portugal)", "Zorvath"),
]
DIFFERENT = [
    ("Samuel Pemberton", "Clara Pemberton"),
    ("Anna Maria Whitlock-Reyes", "Eva Maria Whitlock-Reyes"),
    ("Oliver Greaves", "Oliver Stanton"),
    ("Tobias Renner", "K. Renner"),
    ("Pavel Morozov", "Ольга Морозова"),
    ("Fenwick Glazing", "Fenwick Motors"),
    ("Alder Logistics (United Kingdom)", "Quoral (United Kingdom)"),
    ("Harbour Storage Unit 12", "Harbour Storage Unit 14"),
    ("Ostrava Steel Works Ltd", "Cardiff Steel Works Ltd"),
]
HOMOPHONES = [("刘洋", "刘阳"), ("欧阳静怡", "欧阳婧仪")]
PAIRS = [*SAME, *DIFFERENT, *HOMOPHONES]
# As in real lists, many rows have no partner. Else the commands rightly learn that a row's nearest is its partner.
STRANGERS = synthetic_names(240)
LISTED, ASKED = (
    pl.DataFrame({"name": [*names, *STRANGERS[side::2]]}).select(
        id=pl.format("RQ"[side] + "{}", pl.int_range(pl.len())), name="name"
    )
    for side, names in enumerate(zip(*PAIRS, strict=True))
)


def by_match(_):
    found = er.match(ASKED, LISTED, encoder="none", tell=print).filter(pl.col("decision") != "unmatched")
    return found.select("left_id", "right_id", pl.col("decision") == "match").rows()


def by_join(_):
    """A join has no decisions, so its score is held to the bounds that a lookup's confidence is."""
    found = er.join(ASKED, LISTED, on="name", encoder="none", threshold=decision.REVIEW).drop_nulls("id_1")
    return found.select("id", "id_1", pl.col("match_score_1").cast(pl.Float64) >= ACCEPT).rows()


def by_lookup(folder):
    er.index(LISTED, folder)
    found = er.lookup(folder, ASKED).filter(pl.col("decision") != "unmatched")
    return found.select("left_id", "right_id", pl.col("decision") == "match").rows()


def by_group(_):
    groups = er.group(pl.concat([ASKED, LISTED]), keep_ids=False)
    pairs = groups.head(ASKED.height).join(groups.tail(LISTED.height), on="group")
    return pairs.select("id", "id_right", pl.lit(True)).rows()


@pytest.fixture(scope="module")
def found(request, tmp_path_factory):
    """For each query, the row that a command offers, and whether it accepts that row."""
    return {query: (row, is_accepted) for query, row, is_accepted in request.param(tmp_path_factory.mktemp("index"))}


def commands(falling_short=(), reason=""):
    shortfall = pytest.mark.xfail(reason=reason, raises=AssertionError, strict=False)
    every = (by_match, by_join, by_lookup, by_group)
    cases = [pytest.param(each, marks=[shortfall] if each in falling_short else []) for each in every]
    return pytest.mark.parametrize("found", cases, indirect=True)


def is_accepted(found, pair):
    return found.get(f"Q{PAIRS.index(pair)}", (None, False))[1]


@commands([by_group], "With nothing but names, er group merges only those that are spelled nearly alike.")
def test_another_form_of_a_name_finds_that_name(found):
    assert [pair for at, pair in enumerate(SAME) if found.get(f"Q{at}", [None])[0] != f"R{at}"] == []


@commands()
def test_another_name_is_not_accepted(found):
    assert [pair for pair in DIFFERENT if is_accepted(found, pair)] == []


@commands()
def test_chinese_names_that_only_sound_alike_are_not_accepted(found):
    assert [pair for pair in HOMOPHONES if is_accepted(found, pair)] == []


@pytest.mark.parametrize(
    ("name", "other", "differ"),
    [
        ("刘洋", "刘阳", True),
        ("王明华", "王华明", True),
        ("王明", "王明华", True),
        ("青禾贸易有限公司", "清河贸易有限公司", True),
        ("杭州青禾贸易有限公司", "清河贸易", True),
        ("杭州青禾贸易有限公司", "青禾贸易股份有限公司", False),
        ("青禾贸易有限公司", "付给青禾的货款", False),
        ("山田 太郎", "太郎 山田", False),
        ("刘 洋", "刘洋 (Liu Yang)", False),
        ("刘洋", "Liu Yang", False),
    ],
)
def test_which_chinese_names_differ(name, other, differ):
    found = have_other_characters(pl.Series([name, other, None]), pl.Series([other, name, name]))
    assert found.tolist() == [differ, differ, False]


@pytest.mark.parametrize("on", [["name", "address"], ["name", "address:9"]])
def test_a_join_offers_a_name_that_sounds_alike_only_below_its_default_threshold(on):
    right = pl.DataFrame({"name": ["刘洋", "陈静", "赵磊"], "address": ["青禾路12号", "白塔街7号", "望江巷3号"]})
    left = right.with_columns(
        pl.col("name").replace("刘洋", "刘阳"), pl.col("address").replace("白塔街7号", "百塔街7号")
    )
    scores = er.join(left, right, on=on, encoder="none", threshold=decision.REVIEW)["match_score_1"].cast(pl.Float64)
    assert scores[0] < 0.5 < scores[1]
