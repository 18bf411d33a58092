"""Rows that need no partner, comments, and typed aliases."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import er
from er import UserError
from er.matching import summary
from er.settings import Settings, load_settings
from er.tables.columns import Column, Kind, Schema
from er.tables.inputs import read_inputs
from er.tables.phrases import first_phrases, with_aliases
from er.teaching.labels import training_labels, with_cleared_rows
from er.workspace.adaptation import Adaptation, layout
from er.workspace.aliases import TypedAliases
from er.workspace.run import run_match
from er.workspace.verdicts import Verdicts

from .months import bank, books, files, lines

pytestmark = pytest.mark.usefixtures("in_own_folder")
JANUARY = bank("jan"), books("jan")
TEXT = Schema((Column("text", Kind.text),))


def verdicts(*rows):
    return pl.DataFrame(rows, ["left_id", "right_id", "verdict", "comment"][: len(rows[0])], orient="row")


def reason(result, **ids):
    return result.filter(**ids)["reason"].item()


def test_a_cleared_row_is_no_candidate_and_comments_show():
    Path("v.csv").write_text(
        "left_id,right_id,verdict,comment\n1,,No partner,paid by the owner\n,6,no_partner,\n"
        "2,2,match,less commission\n3,3,no_match,another order\n4,4,unsure,ask Ines\n"
    )
    assert er.audit(*JANUARY, "v.csv")["comment"].count() == 4
    result = er.match(*JANUARY)
    assert lines(result, "cleared") == {("1", None), (None, "6")}
    assert (None, "1") in lines(result, "unmatched") and "; 2 cleared." in summary(result)
    assert reason(result, left_id="1") == "cleared by a person: paid by the owner"
    assert reason(result, left_id="2").endswith("; less commission")
    assert "another order" in reason(result, left_id="3") and "ask Ines" in reason(result, left_id="4")
    assert lines(er.match(*JANUARY[::-1]), "cleared") == {(None, "1"), ("6", None)}
    assert er.evaluate(result, "v.csv").filter(metric="true_pairs")["value"].item() == 1
    with er.Watcher() as watcher:
        watcher.add(*(each.with_row_index("id", 1) for each in JANUARY))
        said = ["left_id", "right_id", "decision", "reason"]
        assert watcher.result()[said].rows() == result[said].rows()


def test_copies_of_a_cleared_row_stay_open():
    twice = pl.concat([books("jan"), books("jan")[2], books("jan")[2]])
    er.audit(bank("jan"), twice, verdicts(("3", None, "no_partner")))
    assert er.match(bank("jan"), twice).filter(left_id="3")["decision"].to_list() == ["cleared"]


def test_the_same_charge_on_another_account_is_not_cleared():
    er.audit(*JANUARY, verdicts(("6", None, "no_partner")))
    other = pl.concat([bank("jan")[:5].with_columns(amount=pl.col("amount") + "1"), bank("jan")[5]]).drop("balance")
    assert not lines(er.match(other, books("jan")), "cleared")
    assert lines(er.match(bank("jan", "feb")[4:], books("feb")), "cleared") == {("2", None)}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("1", "1", "no_partner")], "leave the other id empty in row 1"),
        ([(None, None, "no_partner")], "has no row with the left_id"),
        ([("1", None, "match")], "has no row with the right_id"),
        ([("1", None, "no_partner"), ("1", "1", "match")], "Both match and no_partner"),
    ],
)
def test_faulty_verdicts_are_refused(rows, message):
    with pytest.raises(UserError, match=message):
        er.audit(*JANUARY, verdicts(*rows))


def test_every_past_verdict_can_be_listed_changed_and_withdrawn():
    inputs, store = read_inputs(*JANUARY, Settings()), Verdicts(Path(".er"))
    for verdict in (("1", "1", "match"), ("1", None, "no_partner"), ("2", "2", "unsure"), ("2", "2", "no_match")):
        store.record(inputs, verdicts(verdict))
    assert store.past(inputs)["state"].to_list() == ["overruled", "holds", "overruled", "holds"]
    store.record(inputs, verdicts(("1", "1", "match")))
    assert store.current(inputs)["verdict"].to_list() == ["no_match", "match"]
    store.withdraw(inputs, [5])
    assert store.past(inputs)["state"].to_list() == ["undone", "undone", "overruled", "holds", "undone"]
    store.withdraw(inputs, [4])
    assert store.current(inputs).is_empty() and store.history().height == 10


def test_training_takes_the_proposals_for_a_cleared_row_as_wrong():
    inputs = read_inputs(*JANUARY, Settings())
    labels = training_labels(inputs.with_rows(verdicts(("1", None, "no_partner"), ("2", "2", "match"))))
    taught = inputs.with_ids(with_cleared_rows(labels, run_match(inputs, Settings()).decided))
    assert set(taught.select("left_id", "right_id", "label").rows()) == {("1", "1", False), ("2", "2", True)}


FORMAT_1 = """
ALTER TABLE rows DROP COLUMN neighbours;
ALTER TABLE verdicts RENAME TO newer;
CREATE TABLE verdicts (number INTEGER PRIMARY KEY, batch INTEGER NOT NULL, time TEXT NOT NULL, who TEXT NOT NULL,
    left_row INTEGER NOT NULL REFERENCES rows, right_row INTEGER NOT NULL REFERENCES rows,
    left_id TEXT NOT NULL, right_id TEXT NOT NULL,
    verdict TEXT NOT NULL CHECK (verdict IN ('match', 'no_match', 'unsure', 'undo')),
    confidence REAL, model TEXT, spot_check INTEGER NOT NULL, undoes INTEGER REFERENCES verdicts);
INSERT INTO verdicts SELECT number, batch, time, who, left_row, right_row, left_id, right_id, verdict, confidence,
    model, spot_check, undoes FROM newer;
DROP TABLE newer;
CREATE TRIGGER no_DELETE_verdicts BEFORE DELETE ON verdicts BEGIN SELECT RAISE(ABORT, 'append-only'); END;
PRAGMA user_version = 1;
"""
FORMAT_2 = FORMAT_1.replace("ALTER TABLE rows DROP COLUMN neighbours;", "").replace("version = 1", "version = 2")


@pytest.mark.parametrize("script", [FORMAT_1, FORMAT_2], ids=["1", "2"])
def test_older_stores_are_read_unchanged_and_migrated_whole(script):
    er.audit(*JANUARY, verdicts(("1", "1", "no_match"), ("2", "2", "match")))
    er.audit(*JANUARY, verdicts(("3", "3", "no_match")))
    er.audit(*JANUARY, undo=True)
    history, path = er.audit(export=True), Path(".er/verdicts.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    before = path.read_bytes()
    path.chmod(0o400)
    assert ("1", "1") not in lines(er.match(*JANUARY))
    assert er.audit(export=True).equals(history) and path.read_bytes() == before
    path.chmod(0o600)
    er.audit(*JANUARY, verdicts(("6", None, "no_partner", "fee")))
    assert er.audit(export=True)[:-1].equals(history)
    result = er.match(*JANUARY)
    assert lines(result, "cleared") == {("6", None)} and lines(result) == {(row, row) for row in "2345"}
    with closing(sqlite3.connect(path)) as database, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        database.execute("DELETE FROM verdicts")


def test_a_phrase_clears_only_rows_without_a_partner():
    result = er.match(*JANUARY, no_partner=["Account fée", "Pellam", "repai"])
    assert lines(result, "cleared") == {("6", None)} and ("4", "4") in lines(result)
    assert "Account fée" in reason(result, left_id="6")


@pytest.mark.parametrize(
    ("phrase", "text", "is_found"),
    [
        ("fee", "COFFEE", False),
        ("fee", "fees", False),
        ("Kontoführung", "KONTOFUHRUNG 01/25", True),
        ("service charge", "SERVICE-CHARGE", True),
        ("c++ (x)", "c x", True),
        ("手数料", "振込手数料", True),
        ("комиссия", "КОМИССИЯ банка", True),
        ("Gebühr", "Gebu\u0308hr", True),
    ],
)
def test_phrases_are_whole_words_in_any_case(phrase, text, is_found):
    assert first_phrases(pl.DataFrame({"text": [text]}), TEXT, [phrase]).to_list() == [phrase if is_found else None]


def test_aliases_are_spelled_out_once():
    aliases = {"Unit 4": "Millbrook Estates", "millbrook": "Millbrook Estates", "unit 4 annex": "Corvid", "off": ""}
    texts = pl.DataFrame({"text": ["UNIT 4, unit 40", "Millbrook Estates", "unit 4 annex off", None]})
    spelled = ["Millbrook Estates, unit 40", "Millbrook Estates", "Corvid off", None]
    assert with_aliases(texts, TEXT, aliases)["text"].to_list() == spelled


def test_typed_aliases_hold_in_the_settings_and_in_the_workspace():
    Path("notes.txt").write_text("paid the landlord on 21 Jan 2025\nring the insurer\n")
    tables = files("jan")[0], "notes.txt"

    def partner(**options):
        return er.match(*tables, **options).filter(right_id="1").select("left_id", "right_text").row(0)

    TypedAliases(Path(".er")).add("The Landlord", "Pellam Energy")
    assert partner() == ("4", "paid the landlord on 21 Jan 2025")
    Path("notes.txt").write_text("paid the landlord on 2 Jan 2025\nring the insurer\n")
    assert partner(aliases={"the landlord": "Millbrook Estates"})[0] == "1"
    TypedAliases(Path(".er")).remove("the landlord")
    assert TypedAliases(Path(".er")).read() == {}


@pytest.mark.parametrize(
    ("typed", "words"), [({}, "pellam"), ({"the landlord": "Corvid"}, "corvid"), ({"Landlord": ""}, "landlord")]
)
def test_a_typed_alias_overrules_or_removes_a_learned_one(typed, words):
    inputs = read_inputs(bank("jan"), pl.DataFrame({"text": ["paid the landlord 143.80"]}), Settings(aliases=typed))
    learned = Adaptation(layout(inputs.records), layout(inputs.notes), {"landlord": "pellam"})
    assert set(learned.sides(inputs)[1]["words"]["word"]) - {"paid", "the"} == {words}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('no_partner = "fee"', "a list of phrases"),
        ('no_partner = [" "]', "a list of phrases"),
        ("[aliases]\nlandlord = 3", "a table of phrases"),
        ('[aliases]\nlandlord = "Acme"\nno_partner = ["fee"]', "Move it above"),
    ],
)
def test_faulty_settings_are_named(text, message):
    Path("er.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_settings("er.toml")
