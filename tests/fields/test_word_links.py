import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from er.fields.text import normalise
from er.fields.words import links
from er.fields.words.index import WordIndex
from er.fields.words.listed import WordList
from er.fields.words.pair import align, name_words
from er.tables.inputs import read_side
from er.tables.schema import infer_schema
from er.tables.table import Table


def index_of(names, notes):
    def side(cells, kind):
        frame = pl.DataFrame({"words": cells})
        return read_side(frame, infer_schema(Table(kind, frame), {"words": kind}, None))

    return WordIndex(side(names, "name"), side(notes, "text"))


def held(name, note):
    """The credit of each word of the name that the note holds."""
    index = index_of([name], [note])
    words = index.my_words["word"].gather(index.held.word)
    return dict(sorted(zip(words, index.held.credit.astype(float).round(4).tolist(), strict=True)))


@pytest.mark.parametrize(
    ("name", "note", "words"),
    [
        ("Kestrel Mart", "kestrelmart", "kestrel mart"),
        ("THEOLDFORGE", "lunch at the old forge", "theoldforge"),
        ("SQ *MYCOPPERPOTCAFE", "Copper", "mycopperpotcafe"),
        ("GUTSCHRIFTMarlene", "von Marlene", "gutschriftmarlene"),
        ("Miete", "die Garagenmiete", "miete"),
        ("PGANDE WEB", "PG&E", "pgande"),
        ("Harbour Electrical Supplies", "cable from HES", "harbour electrical supplies"),
        ("RSPB", "Royal Society for Protection of Birds", "rspb"),
        ("NORTH WHSL", "the wholesale place", "whsl"),
        ("BLUE BTL", "blue bottle", "blue btl"),
        ("VIRTANEN", "maksettu Virtaselle", "virtanen"),
        ("Kowalski", "dla Kowalskiego", "kowalski"),
        ("Kowalska", "dla Kowalskiej", "kowalska"),
        ("Ferenc", "Feri", "ferenc"),
        ("SCHROEDER", "Schröder", "schroeder"),
        ("YULIYA", "від Julija", "yuliya"),
        ("BOTSARIS", "Μπότσαρης", "botsaris"),
        ("KAREEM", "من كريم", "kareem"),
        ("ELMASRY", "دفعت للمصري", "elmasry"),
        ("כהן ברקוביץ", "שילמתי לברקוביץ", "vrkvvyts"),
        ("นาย ประเสริฐ", "จ่ายคุณประเสริฐแล้ว", "praesrith"),
        ("ﾔﾏﾀﾞ", "やまだ", "ya ma da"),
        ("ZHIFUBAO", "支付宝", "zhifubao"),
        ("Rosa Lind", "Rosa Lund", "rosa lind"),
    ],
)
def test_a_note_holds_a_name_written_another_way(name, note, words):
    assert set(held(name, note)) == set(words.split())


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("Night", "light"),
        ("SAT", "vat"),
        ("Lind", "Lund"),
        ("Massa", "Messi"),
        ("陈", "车"),
        ("张", "庄"),
        ("Rosenthal", "sent"),
        ("Company", "comforter"),
        ("Open Kitchen", "ok"),
        ("Harbour; Electrical; Supplies", "HES"),
    ],
)
def test_a_likeness_that_is_common_by_chance_is_no_link(name, note):
    assert held(name, note) == {}


def test_a_surer_kind_of_link_earns_more():
    credits = [held("Schroeder", note)["schroeder"] for note in ("Schroeder", "Schröder", "Schroedinger")]
    assert credits[0] > credits[1] > credits[2]


def test_a_doubtful_link_needs_its_neighbour_in_the_same_record():
    index = index_of(["Rosa Vale", "Omar Lind"], ["Rosa Lund"])
    assert index.my_words["word"].gather(index.held.word).to_list() == ["rosa"]


def test_large_tables_keep_slips_but_not_the_looser_links(monkeypatch):
    monkeypatch.setattr(links, "SMALL_VOCABULARY", 0)
    assert held("Lind", "Lund") == {"lind": links.LOOSE}
    assert held("Kestrel Mart", "kestrelmart") == {"kestrel": links.JOINED, "mart": links.JOINED}
    assert held("Miete", "Garagenmiete") == {}


def test_a_part_of_many_compounds_stands_for_none():
    names = [f"{first}{second}haus" for first in "bdfg" for second in ("ar", "el", "im", "ol")]
    assert len(index_of(names, ["Haus"]).held.word) == 0
    assert len(index_of(names[:2], ["Haus"]).held.word) == 2


TEXTS = st.lists(st.text("abnd hs&;7كر陈", max_size=30).map("a ".__add__), min_size=1, max_size=4)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_a_held_word_stands_within_its_note(names, notes):
    index = index_of(names, notes)
    rows, held = index.theirs.row, index.held
    assert (rows[held.item] == rows[held.last]).all()
    assert (np.diff(index.key(rows[held.item], held.word)) >= 0).all()
    assert ((held.credit >= 0.5) & (held.credit <= 1)).all()


RELATED = """robert bob rob schroeder schroder schroedinger yuliya julija botsaris mpotsaris wholesale whsl bottle btl
virtanen virtaselle ferenc feri miete garagenmiete lind lund lnid chris christopher mohammed muhamad trq tarek lmsry
elmasry ma mao a7 x"""


@pytest.mark.parametrize("seed", range(8))
def test_two_words_alone_get_the_credit_that_they_get_in_two_vocabularies(seed):
    rng, columns = random.Random(seed), ["word", "syllable", "unvowelled"]
    mine, theirs = (
        [links.Word(text, rng.random() < 0.1, rng.random() < 0.4) for text in rng.sample(RELATED.split(), 24)]
        for _ in range(2)
    )
    frames = (pl.DataFrame([word[:3] for word in words], columns, orient="row") for words in (mine, theirs))
    together = links.link_words(*(frame.with_row_index("id") for frame in frames))
    known = {word.text for word in mine}
    assert {(at, place): credit for at, place, credit in together.rows()} == {
        (at, place): credit
        for at, word in enumerate(mine)
        for place, other in enumerate(theirs)
        if (credit := links.word_credit(word, other, other.text in known))
    }


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("Kestrel Mart", "kestrelmart"),
        ("THEOLDFORGE", "the old forge"),
        ("PGANDE", "PG E"),
        ("Harbour Electrical Supplies", "HES"),
        ("RSPB", "Royal Society for Protection of Birds"),
        ("Open Kitchen", "ok"),
        ("Rosa Lind", "Rosa Lund"),
        ("Lind", "Lund"),
        ("ELMASRY", "للمصري"),
        ("ZHIFUBAO", "支付宝"),
        ("ﾔﾏﾀﾞ", "やまだ"),
        ("陈", "车"),
    ],
)
def test_two_names_alone_are_linked_as_in_two_tables(name, note):
    mine, theirs = (name_words(normalise(text)) for text in (name, note))
    credits = align(mine, theirs, lambda word: False, anchored=False).mine
    assert {word.text: credit for word, credit in zip(mine, credits, strict=True) if credit} == held(name, note)


def test_words_are_held_alike_whatever_the_parts(monkeypatch):
    names = ["Kestrel Mart", "Rosa Lind", "Pacific Gas & Electric", "Bluebell", "North Shore Water Board"]
    notes = ["kestrelmart", "rosa lund", "", "blue bell and PGE", "NSWB to Rosa Lnid", "pacific gas"] * 2
    whole = index_of(names, notes)
    monkeypatch.setattr(WordList.parts, "__defaults__", (3,))
    parted = index_of(names, notes)
    assert len(parted.theirs.parts()) > 5
    assert len(set(whole.held.credit)) >= 4
    assert all(np.array_equal(*columns) for columns in zip(whole.held, parted.held, strict=True))
