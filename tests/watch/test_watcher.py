"""The object that takes rows and returns changes."""

import sqlite3
from pathlib import Path

import polars as pl
import pytest

import er
from er.fields.registry import READINGS_VERSION
from er.fields.words import links
from er.jobs.watch import Watcher, rows
from er.jobs.watch.changes import CHANGE, IDS, PUBLISHED, replay
from er.settings import Settings
from er.tables.inputs import read_inputs
from er.tables.write import replacing
from er.workspace.verdicts import Verdicts

LOG = Path("changes.jsonl")
KNOWN = 1100


def pairs(result):
    return result.filter(pl.col("decision") != "unmatched").select(*PUBLISHED).sort(IDS)


def logged():
    return pairs(replay(pl.read_ndjson(LOG, schema=CHANGE)))


def said(changes):
    return changes.select("change", *IDS).rows()


def judge(ledger, left_id, right_id, verdict):
    given = pl.DataFrame({"left_id": [left_id], "right_id": [right_id], "verdict": [verdict]})
    Verdicts(Path(".er")).record(read_inputs(*ledger, Settings()), given)


@pytest.fixture
def watcher(ledger):
    """Large enough that a change is matched in its neighbourhood."""
    with Watcher("test", changes=LOG) as watcher:
        watcher.add(*(side.head(KNOWN) for side in ledger))
        yield watcher
    with Watcher("test") as restarted:
        assert logged().equals(pairs(restarted.result()))


def test_only_new_rows_are_parsed_even_after_a_restart(watcher, ledger, monkeypatch):
    parsed, read_side = [], rows.read_side
    monkeypatch.setattr(rows, "read_side", lambda frame, *rest: parsed.append(frame.height) or read_side(frame, *rest))
    watcher.add(left=ledger[0].slice(KNOWN, 3))
    watcher.close()
    with Watcher("test", changes=LOG) as again:
        changes = again.add(right=ledger[1].slice(KNOWN, 3))
        assert said(changes) == [("added", f"L{number}", f"R{number}") for number in range(KNOWN, KNOWN + 3)]
        assert parsed == [3 + rows.CONTEXT_ROWS, 3] and again.unlearned == 6
        assert again.add(right=ledger[1].slice(KNOWN, 3)).is_empty()
        again.settle()
        whole = er.match(*(side.head(KNOWN + 3) for side in ledger))
        assert again.result().drop("confidence").equals(whole.drop("confidence"))


def test_stored_rows_are_parsed_again_once_the_parsers_have_changed(ledger, monkeypatch):
    with Watcher("test") as watcher:
        watcher.add(*(side.head(5) for side in ledger))
    parsed, read_input = [], rows.read_input
    monkeypatch.setattr(rows, "read_input", lambda frame, *rest: parsed.append(len(frame)) or read_input(frame, *rest))
    for version, expected in ((READINGS_VERSION, []), (READINGS_VERSION + 1, [5, 5])):
        monkeypatch.setattr("er.jobs.watch.state.READINGS_VERSION", version)
        with Watcher("test") as watcher:
            assert watcher.refresh().is_empty()
        assert parsed == expected


def test_a_contradicted_pair_waits_for_review_even_above_the_threshold(ledger):
    feed = ledger[0].with_columns(currency=pl.lit("EUR"))
    note = ledger[1].slice(KNOWN, 1).with_columns(pl.col("note").str.replace("EUR", "USD"))
    with Watcher(threshold=0.5) as watcher:
        watcher.add(feed.head(KNOWN + 1), ledger[1].head(KNOWN))
        for change in (lambda: watcher.add(right=note), lambda: watcher.add(right=ledger[1].tail(1)), watcher.settle):
            change()
            held = watcher.result().filter(decision="review")
            assert held.select(IDS).rows() == [(f"L{KNOWN}", f"R{KNOWN}")] and held["confidence"].item() > 0.5


def test_a_late_better_note_takes_over_and_gives_way_again(watcher, ledger):
    row, note = ledger[0].row(KNOWN, named=True), ledger[1].row(KNOWN, named=True)
    guess = {"id": "guess", "note": f"paid {float(row['amount']) - 2:.2f} EUR to {row['payee']} on {row['date']}"}
    assert said(watcher.add([row], [guess])) == [("added", row["id"], "guess")]
    assert said(watcher.add(right=[note])) == [("withdrawn", row["id"], "guess"), ("added", row["id"], note["id"])]
    assert said(watcher.remove(right=[note["id"]])) == [
        ("withdrawn", row["id"], note["id"]),
        ("added", row["id"], "guess"),
    ]


def test_the_waiting_parts_of_a_late_note_are_found_behind_nearer_rows_that_have_partners(watcher):
    def bank_row(name, day, amount):
        return {"id": name, "date": f"2025-06-{day}", "amount": amount, "payee": "Quillon Marsh"}

    settled = {f"S{number}": f"{101 * number + 7}.3{number}" for number in range(1, 9)}
    watcher.add(
        left=[bank_row(name, 12, amount) for name, amount in settled.items()],
        right=[
            {"id": name, "note": f"paid {amount} EUR to Quillon Marsh on 2025-06-12"}
            for name, amount in settled.items()
        ],
    )
    watcher.add(left=[bank_row("first", 11, "1312.47"), bank_row("second", 11, "2210.16")])
    changes = watcher.add(right=[{"id": "whole", "note": "paid 3522.63 EUR to Quillon Marsh on 2025-06-12"}])
    assert watcher.unlearned
    assert changes.filter(right_id="whole")["left_id"].to_list() == ["first", "second"]


def test_verdicts_apply_at_once_and_outlast_new_rows(watcher, ledger):
    judge(ledger, "L1", "R2", "match")
    judge(ledger, "L3", "R3", "no_match")
    judge(ledger, "L4", "R1150", "match")
    assert set(said(watcher.refresh())) == {
        *(("withdrawn", f"L{n}", f"R{n}") for n in (1, 2, 3)),
        ("added", "L1", "R2"),
    }
    assert watcher.add(right=ledger[1].slice(1, 1).with_columns(id=pl.lit("copy"))).is_empty()
    assert said(watcher.add(right=ledger[1].slice(1150, 1))) == [("withdrawn", "L4", "R4"), ("added", "L4", "R1150")]
    watcher.settle()
    assert pairs(watcher.result()).filter(confidence=1).select(IDS).rows() == [("L1", "R2"), ("L4", "R1150")]


def test_a_failed_update_leaves_nothing_behind(watcher, ledger, monkeypatch):
    batch = [side.slice(KNOWN, 1) for side in ledger]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("er.jobs.watch.state.rematch", lambda *_: 1 / 0)
        watcher.add(*batch)
    assert watcher.size == 2 * KNOWN
    assert watcher.add(*batch)["seq"].to_list() == [KNOWN + 1]


def test_a_log_cut_at_any_point_is_made_whole_again(ledger):
    with Watcher("test", changes=LOG) as watcher:
        watcher.add(*(side.head(5) for side in ledger))
        first = LOG.stat().st_size
        watcher.add(*(side.slice(5, 5) for side in ledger))
    whole = LOG.read_bytes()
    for size in (first, first + 3, (first + len(whole)) // 2, len(whole) - 1, len(whole)):
        LOG.write_bytes(whole[:size])
        Watcher("test", changes=LOG).close()
        assert LOG.read_bytes() == whole


def test_a_new_log_starts_with_all_pairs_and_a_new_workspace_goes_on_from_the_log(ledger):
    tables = [side.head(5) for side in ledger]
    with Watcher("test", changes=LOG) as watcher:
        watcher.add(*tables)
        LOG.unlink()
        watcher.refresh()
        assert logged().height == 5
    with Watcher("test", changes=LOG, workspace="another") as watcher:
        assert watcher.add(*tables).is_empty()
    assert len(LOG.read_text().splitlines()) == 5


def test_changes_come_in_the_callers_kind_of_frame(ledger):
    with Watcher() as watcher:
        changes = watcher.add(*(side.head(3).to_pandas() for side in ledger))
        with pytest.raises(er.UserError, match='no column "id"'):
            watcher.add(right=[{"note": "paid 5 EUR to Ann"}])
    assert changes["left_id"].tolist() == ["L0", "L1", "L2"] and not Path(".er").exists()


@pytest.mark.parametrize("text", ['{"mine": 1}\n', "my own notes"])
def test_a_file_that_is_no_log_is_left_alone(text):
    LOG.write_text(text)
    with pytest.raises(er.UserError, match="other than a change log"):
        Watcher(changes=LOG)
    assert LOG.read_text() == text


def test_a_second_watcher_is_refused_until_the_first_has_gone():
    with Watcher(output="out.csv"), pytest.raises(er.UserError, match="Another watcher"):
        Watcher(output="left/../out.csv", workspace="another")
    with Watcher(output="out.csv") as watcher:
        watcher.refresh()
    assert Path("out.csv").read_text().startswith("left_id")


def test_newer_or_damaged_state_is_refused():
    Watcher("test").close()
    (path,) = Path(".er").glob("watch-*.sqlite")
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(er.UserError, match="format 99"):
        Watcher("test")
    path.write_text("no database" * 50)
    with pytest.raises(er.UserError, match="delete it"):
        Watcher("test")


def test_drafts_that_a_kill_left_are_removed_but_not_those_of_other_files():
    with replacing(Path("out.csv")) as ours, replacing(Path("other.csv")) as theirs:
        ours.write_text("half")
        theirs.write_text("half")
        Watcher(output="out.csv").close()
        assert (ours.exists(), theirs.exists()) == (False, True)
        ours.write_text("whole")


def test_a_rejected_pair_that_comes_back_edited_waits_for_review(watcher, ledger):
    judge(ledger, "L3", "R3", "no_match")
    told = []
    watcher.tell = told.append
    watcher.remove(right=["R3"])
    changes = watcher.add(right=ledger[1].slice(3, 1).with_columns(pl.col("note") + ", by card"))
    assert watcher.unlearned and changes.select(*IDS, "decision").rows() == [("L3", "R3", "review")]
    assert "L3 with R3 (rejected; a row was edited)" in told[-1]


def test_a_deposit_finds_cheques_that_share_nothing_with_it_but_the_day(watcher):
    cheques = {"C1": "Pettifer 48.35", "C2": "Quill 127.90", "C3": "Rusk 63.17"}
    notes = [f"cheque from {each} EUR on 2025-06-16" for each in cheques.values()]
    watcher.add(right=pl.DataFrame({"id": list(cheques), "note": notes}))
    deposit = {"id": ["D"], "date": "2025-06-16", "amount": "239.42", "payee": "Branch deposit"}
    assert sorted(said(watcher.add(left=pl.DataFrame(deposit)))) == [("added", "D", each) for each in cheques]
    assert watcher.unlearned


def test_neighbours_get_no_looser_word_links_than_their_large_tables(watcher, ledger, monkeypatch):
    monkeypatch.setattr(links, "SMALL_VOCABULARY", 2 * KNOWN - 100)
    row = {"id": ["A"], "date": "2025-06-16", "amount": "731.19", "payee": "Superkestrelmarket"}
    watcher.add(left=pl.DataFrame(row))
    changes = watcher.add(right=pl.DataFrame({"id": ["N"], "note": ["paid 731.19 EUR to Kestrel on 2025-06-16"]}))
    watcher.settle()
    assert changes["reason"].to_list() == watcher.result().filter(left_id="A")["reason"].to_list()


def test_each_payment_of_a_new_note_finds_its_own_row(watcher, ledger):
    first, second = ledger[0][KNOWN : KNOWN + 2].with_columns(date=pl.lit("2025-06-16")).rows(named=True)
    watcher.add(left=pl.DataFrame([first, second]))
    note = "2025-06-16 paid {} EUR to {}, then {} EUR to {}".format(
        *(row[name] for row in (first, second) for name in ("amount", "payee"))
    )
    changes = watcher.add(right=pl.DataFrame({"id": ["N"], "note": [note]}))
    assert sorted(said(changes)) == [("added", first["id"], "N"), ("added", second["id"], "N")]
