import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from er.learning.synthetic import generate
from er.reviewing.highlight import Mention, pieces
from er.reviewing.question import candidates
from er.reviewing.session import Review
from er.settings import Settings
from er.tables.inputs import read_inputs


@pytest.fixture(scope="module")
def snapshot(demo, tmp_path_factory):
    return Review(demo, Settings(), tmp_path_factory.mktemp("workspace")).snapshot()


def marks(snapshot, left_id, right_id):
    pair = snapshot.run.inputs.with_rows(pl.DataFrame({"left_id": [left_id], "right_id": [right_id]}))
    [shown] = candidates(snapshot, "note", pair.select("note", "record").rows())
    return [
        {piece.text: piece.tone for cell in cells.values() for piece in cell if piece.tone}
        for cells in (shown.row.cells, shown.subject.cells)
    ]


@pytest.mark.parametrize(
    ("pair", "in_record", "in_note"),
    [
        (
            ("B05", "N03"),
            {"2025-03-06": "agrees", "-320.00": "agrees", "Margaret": "close", "Okafor": "agrees"},
            {"6 March": "agrees", "Maggie": "close", "Okafor": "agrees"},
        ),
        (("B01", "N20"), {"2025-03-03": "conflicts", "-1150.00": "agrees"}, {"1 Apr": "conflicts", "1150": "agrees"}),
        (("B15", "N16"), {"26648102": "agrees", "2025-03-21": "close"}, {"8102": "agrees", "20 March": "close"}),
        (("B24", "N04"), {"-73.12": "conflicts", "Tolliver Timber": "agrees"}, {"86.40": "conflicts"}),
    ],
)
def test_agreeing_and_conflicting_words_are_marked_on_both_sides(snapshot, pair, in_record, in_note):
    record, note = marks(snapshot, *pair)
    assert in_record.items() <= record.items()
    assert in_note.items() <= note.items()


def test_an_amount_is_marked_in_whichever_of_debit_and_credit_holds_it(tmp_path):
    bank = pl.DataFrame({"payee": ["Ada Quill", "Bo Marsh"], "debit": ["12.50", None], "credit": [None, "80.10"]})
    notes = pl.DataFrame({"note": ["paid Ada Quill 12.50 for pens", "Bo Marsh sent me 80.10 for tickets"]})
    snapshot = Review(read_inputs(bank, notes, Settings()), Settings(), tmp_path).snapshot()
    assert marks(snapshot, "1", "1")[0]["12.50"] == marks(snapshot, "2", "2")[0]["80.10"] == "agrees"


def test_a_mention_is_not_marked_inside_a_longer_word_or_number():
    marked = {Mention("words", "note", text, text, 1): "agrees" for text in ("Ann", "45", "王")}
    found = pieces("note", "Anna, Ann, 450, £45, 给王先生", marked)
    assert [piece.text for piece in found] == ["Anna, ", "Ann", ", 450, £", "45", ", 给", "王", "先生"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(max_size=30), st.lists(st.tuples(st.integers(0, 30), st.integers(0, 6)), max_size=5))
def test_marking_never_changes_the_text(cell, stretches):
    marked = {Mention("words", "note", cell[start : start + size], "", 1): "agrees" for start, size in stretches}
    assert "".join(piece.text for piece in pieces("note", cell, marked)) == cell


@pytest.mark.parametrize("family", ["invoices", "feeds", "documents", "people"])
def test_other_kinds_of_table_are_shown_as_written_with_their_agreements(family, tmp_path):
    scenario, plain = generate(1, 12, family), Settings(encoder="none")
    snapshot = Review(read_inputs(scenario.left, scenario.right, plain), plain, tmp_path).snapshot()
    pair = snapshot.run.inputs.with_rows(scenario.truth).row(0, named=True)
    shown = candidates(snapshot, "note", [(pair["note"], pair["record"])])[0].row
    written = getattr(scenario, shown.side).filter(id=shown.id).drop("id").row(0, named=True)
    joined = {name: "".join(piece.text for piece in cell) for name, cell in shown.cells.items()}
    assert joined == {name: cell for name, cell in written.items() if cell}
    assert any(piece.tone for cell in shown.cells.values() for piece in cell)
