"""Notes as people write them, beside a few plain ones. All are synthetic."""

import polars as pl
import pytest
from faker import Faker

import er
from er.matching import Linker
from er.settings import Settings
from er.tables.inputs import read_inputs

FEED = [
    ("2025-06-02", "-31.47", "BRIGHTWAY STATIONERY 0412"),
    ("2025-06-04", "-118.06", "NORTHERN WATER DD"),
    ("2025-06-09", "412.50", "FPI L OKONKWO"),
    ("2025-06-13", "-9.85", "SQ *HERON COFFEE"),
    ("2025-06-20", "-67.32", "MOORLAND FUELS"),
    ("2025-06-26", "-204.19", "ASHGROVE TIMBER"),
]
NOTES = [
    "Brightway, printer paper 31.47, 1 June",
    "water bill 118.06 4 June",
    "Lara Okonkwo paid 412.50 on 9 June",
    "coffees at Heron 9.85, 12 June",
    "diesel 67.32, 19 June",
    "Ashgrove oak 204.19, 25 June",
]


def tables(rows, notes):
    feed = pl.DataFrame([*rows, *FEED], ["date", "amount", "description"], orient="row")
    return feed, pl.DataFrame({"note": [*notes, *NOTES]})


def decisions(rows, notes, **options):
    """The decision on each pair of the given rows and notes, which are numbered from 1."""
    result = er.match(*tables(rows, notes), **options).drop_nulls(["left_id", "right_id"])
    found = result.select(pl.col("left_id", "right_id").cast(int), "decision").filter(pl.col("right_id") <= len(notes))
    return {(left, right): decision for left, right, decision in found.rows()}


SEVERAL = [("2025-06-16", "-86.15", "PEMBRIDGE PAINTS"), ("2025-06-17", "-22.74", "WREN HARDWARE")]
IN_ONE_LINE = ["16 June pembridge 86.15 for primer, then hinges from wren 22.74"]


def test_each_payment_of_a_line_finds_its_own_partner():
    assert decisions(SEVERAL, IN_ONE_LINE) == {(1, 1): "match", (2, 1): "match"}


def test_a_verdict_on_one_payment_leaves_the_other_matched(tmp_path):
    verdict = pl.DataFrame({"left_id": ["1"], "right_id": ["1"], "verdict": ["match"]})
    er.audit(*tables(SEVERAL, IN_ONE_LINE), verdict, workspace=tmp_path)
    assert decisions(SEVERAL, IN_ONE_LINE, workspace=tmp_path) == {(1, 1): "match", (2, 1): "match"}


def test_two_readings_of_one_figure_are_not_two_payments():
    rows = [("2025-06-16", "-1.25", "WREN HARDWARE"), ("2025-06-16", "-1250.00", "WREN HARDWARE")]
    assert len(decisions(rows, ["Wren 1.250 on 16 June"])) == 1


def test_a_percentage_in_the_text_applies_to_the_amount_column():
    invoices = pl.DataFrame(
        [("2025-06-02", "Teal Joinery", "1740.00"), ("2025-06-10", "Teal Joinery", "1679.50")],
        ["issued", "customer", "total"],
        orient="row",
    )
    paid = {"date": "2025-06-10", "amount": "1687.80", "text": ["Teal Joinery paid their bill less 3% as agreed"]}
    result = er.match(invoices, pl.DataFrame(paid)).filter(right_id="1")
    assert result.select("left_id", "decision").row(0) != ("2", "match")
    if result["left_id"].item() != "1":
        pytest.xfail("A known shortfall: against a near amount on the very day, the clue only forces a review")


def test_a_reference_does_not_excuse_money_in_another_account():
    accounts = ["40118826"] * 3 + ["73950214"] * 3
    due = pl.DataFrame({"amount": "60.00", "account": accounts, "reference": [f"TRIP{n}41{n}" for n in range(6)]})
    result = er.match(due, due.with_columns(account=pl.Series([accounts[-1], *accounts[1:]])))
    assert result.filter(decision="match")["left_id"].to_list() == ["2", "3", "4", "5", "6"]


@pytest.mark.parametrize(
    ("note", "amount"),
    [
        ("7 keys at £6.35 from Wren", "44.45"),
        ("Wren 3x14.20", "42.60"),
        ("Wren 88 + 10%", "96.80"),
        ("Wren 310 less 12.40", "297.60"),
        ("Wren, 450, took the 2%", "441.00"),
        ("Wren 2 tins at 17.99 plus 4.50 delivery", "40.48"),
    ],
)
def test_a_sum_is_worked_out_and_beats_a_nearer_date(note, amount):
    rows = [("2025-06-18", f"-{amount}", "WREN HARDWARE"), ("2025-06-16", "-52.13", "WREN HARDWARE")]
    assert decisions(rows, [f"16 June {note}"]) == {(1, 1): "match"}


@pytest.mark.parametrize(
    "note", ["Larch Lettings rent for June 935", "Miete Juni Larch Lettings 935", "Larch 935 06/2025"]
)
def test_a_month_picks_among_standing_payments(note):
    rows = [(f"2025-0{month}-03", "-935.00", "LARCH LETTINGS") for month in (3, 4, 6, 8)]
    assert set(decisions(rows, [note])) == {(3, 1)}


@pytest.mark.parametrize("day", ["Tuesday", "the 17th"])
def test_a_day_alone_picks_among_equal_payments(day):
    rows = [(f"2025-06-{day}", "-24.00", "TERN SWIM SCHOOL") for day in (7, 17)]
    assert set(decisions(rows, [f"Tern swim 24, {day}"])) == {(2, 1)}


@pytest.mark.parametrize(
    "note",
    [
        "window cleaner 45 cash",
        "boots 45, on my personal card",
        "quoted 45 for the gate",
        "still owes 45",
        "class cancelled, 45 not charged",
        "Fensterputzer 45 bar bezahlt",
        "laveur de vitres 45 en espèces",
        "presupuesto de 45 para la puerta",
    ],
)
def test_a_note_of_no_booked_payment_is_not_accepted_on_its_amount(note):
    assert "match" not in decisions([("2025-06-16", "-45.00", "VERDANT GARDEN CTR")], [f"16/06 {note}"]).values()


@pytest.mark.parametrize("state", ["Pending", "Declined", "storniert"])
def test_a_booked_row_beats_one_that_is_not(state):
    rows = [("2025-06-16", "-289.00", "LINNET HOTEL"), ("2025-06-18", "-289.00", "LINNET HOTEL")]
    feed, notes = tables(rows, ["Linnet Hotel 289.00 on 16 June"])
    feed = feed.with_columns(status=pl.Series([state, *["Posted"] * 7]))
    assert er.match(feed, notes).filter(right_id="1")["left_id"].to_list() == ["2"]


def test_a_thing_bought_is_no_other_name_but_another_shop_is():
    row = [("2025-06-16", "-23.86", "GREENACRE SUPERMARKET")]
    assert decisions(row, ["milk, bread and biscuits 23.86, 16 June"]) == {(1, 1): "match"}
    assert (
        "match" not in decisions([("2025-06-16", "-12.00", "SPOTIFY")], ["Berries at Safeway 12.00, 16 June"]).values()
    )


@pytest.mark.parametrize(
    ("note", "direction"),
    [
        pytest.param(
            "Jonas Brandl hat 1.325,00 für Rechnung 2050 überwiesen",
            "in",
            marks=pytest.mark.xfail(reason="A known shortfall: no direction is read where only grammar tells it"),
        ),
        ("recebi 200 da Carla", "in"),
        ("Diesel getankt 61,20", "out"),
        ("comprei tinta 45,90", "out"),
    ],
)
def test_direction_in_other_languages(note, direction):
    assert er.parse(pl.DataFrame({"note": [note]}), column="note")["direction"].item() == direction


def test_parse_shows_each_claim():
    notes = ["Tolliver 86.40, then hinges from Northgate 21.75", "4 keys at £6", "rent for June 900, paid in cash"]
    read = er.parse(pl.DataFrame({"note": notes}))
    assert read["claims"].to_list()[0] == "86.4 Tolliver; 21.75 Northgate"
    assert read["claims"][1].startswith("24 (4 keys at £6)")
    assert read.select("status", "month").row(2) == ("elsewhere", "June")


def test_a_fee_and_a_year_are_no_claims():
    note = "Sent $640.00 to R. J. Ainsley on Mar 3, 2024, fee $9"
    assert er.parse(pl.DataFrame({"note": [note]}), column="note")["claims"].item() == "640 R. J. Ainsley"


def test_twins_are_not_one_person():
    people = [("Imogen", "Hale", "2011-04-09", "YO1 7HH"), ("Tariq", "Noor", "2012-08-30", "YO10 3FQ")]
    people += [("Mei", "Tanaka", "2011-12-14", "YO24 1AB"), ("Piotr", "Zając", "2012-02-21", "YO31 8TA")]
    left = pl.DataFrame(people, ["first name", "surname", "born", "postcode"], orient="row")
    result = er.match(left, left.with_columns(pl.col("first name").replace("Imogen", "Barnaby")), encoder="none")
    assert result.filter(decision="match")["left_id"].to_list() == ["2", "3", "4"]


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("filler", ["constant", "empty", "counter", "random"])
def test_a_column_that_says_nothing_changes_no_decision(side, filler):
    given = [pl.read_csv(f"data/{name}.csv", infer_schema=False) for name in ("bank", "notes")]
    number = pl.int_range(1, pl.len() + 1)
    cells = {
        "constant": pl.lit("Main office"),
        "empty": pl.lit(None, pl.String),
        "counter": number.cast(pl.String),
        "random": "k" + number.hash(1).cast(pl.String).str.tail(11),
    }
    expected = er.match(*given).select("left_id", "right_id", "decision")
    given[side] = given[side].with_columns(extra=cells[filler])
    assert er.match(*given).select(expected.columns).equals(expected)


def test_tables_of_codes_that_share_none_give_a_result_without_a_match():
    left, right = ({"serial": codes} for codes in (["KX204417", "KX918263"], ["77ZQ0051WB", "31PL8842HN"]))
    result = er.match(pl.DataFrame(left), pl.DataFrame(right))
    assert "match" not in result["decision"] and result["left_id"].count() == result["right_id"].count() == 2


def test_chatter_on_the_same_day_takes_no_confidence_from_a_payment():
    bank = pl.DataFrame(
        [("2025-03-03", "-3.20", "LARK BAKERY"), ("2025-03-05", "-3.20", "LARK BAKERY")],
        ["date", "amount", "description"],
        orient="row",
    )
    notes = [("2025-03-03", "roll at lark 3.20"), ("2025-03-05", "lark again 3.20")]
    chatter = [("2025-03-05", "see you later"), ("2025-03-05", "haha yes")]
    result = er.match(bank, pl.DataFrame(notes + chatter, ["date", "text"], orient="row")).drop_nulls("left_id")
    assert result.select("left_id", "right_id", "decision").sort("left_id").rows() == [
        ("1", "1", "match"),
        ("2", "2", "match"),
    ]


def gifts(repeats):
    """A register and its declarations. `repeats` says on which sides the second of two like gifts stands."""
    fake = Faker("en_GB")
    fake.seed_instance(1)
    register, declared = [], []
    for at in range(300):
        gift = (f"2025-03-{at % 28 + 1:02}", 500 * (1 + at % 4), fake.unique.name(), fake.unique.city())
        sides = [(register, declared), (register,), (register,), (declared,)][at % 4]
        for side in (*sides, *(repeats(at // 4, register, declared) if at % 8 == 0 else ())):
            side.append(gift)
    return [pl.DataFrame(rows, ["date", "amount", "donor", "branch"], orient="row") for rows in (register, declared)]


def test_repeats_are_traps_only_where_one_table_often_misses_one_of_them():
    def lone_repeats(repeats):
        return Linker.fitted(read_inputs(*gifts(repeats), Settings()), Settings()).parameters.lone_repeats

    assert lone_repeats(lambda at, register, declared: (register, declared)) < 0.05
    assert lone_repeats(lambda at, register, declared: (register,) if at % 4 else (declared,)) == 1


def test_a_branch_that_agrees_does_not_make_a_relative_the_same_donor():
    register, declared = gifts(lambda *_: ())
    left, right = (
        pl.concat([pl.DataFrame([("2025-03-09", 4750, name, "Wexcombe")], side.schema, orient="row"), side])
        for side, name in ((register, "Ingrid Thackeray"), (declared, "Oswald Thackeray"))
    )
    assert er.match(left, right).filter(left_id="1")["decision"].item() != "match"
