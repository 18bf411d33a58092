from dataclasses import fields
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from er.arrays import distinct_texts
from er.fields.amount.cells import read_amounts
from er.fields.clock.cells import read_times
from er.fields.code.cells import read_codes
from er.fields.currency import read_currencies
from er.fields.date.cells import read_dates
from er.fields.scan import Mentions, scan
from er.fields.summary import summarise
from er.fields.text import fold, fold_one
from er.fields.tokens import Tokens
from er.fields.wording.field import read_wording
from er.fields.words.split import split_words, words_of

PIECES = [
    *"0 1 5 12 31 500 2022 0815 99999999999999999999 . , - / : ' % * + @ ( ) € $ EUR k m R xx DE89".split(),  # noqa: SIM905
    *"May th of the am pm h fee total next Friday today two hundred and half 年 月 日 万 元 ٣ é no".split(),  # noqa: SIM905
    *[" "] * 12,
]
TEXTS = st.lists(
    st.none() | st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=14).map("".join), max_size=40
)
KINDS = [kind.name for kind in fields(Mentions)]


def scan_on_one_day(texts):
    return scan(pl.Series(texts, dtype=pl.String), pl.Series([date(2022, 10, 12)] * len(texts), dtype=pl.Date))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(TEXTS)
def test_any_text_gives_well_formed_tables_whatever_its_neighbours(texts):
    forward, backward, empty = scan_on_one_day(texts), scan_on_one_day(texts[::-1]), scan_on_one_day([])
    for kind in KINDS:
        found = getattr(forward, kind)
        assert found.schema == getattr(empty, kind).schema
        assert found["row"].is_sorted()
        assert "weight" not in found.columns or found["weight"].is_between(0, 1, "right").all(ignore_nulls=False)
        turned = getattr(backward, kind).with_columns(row=(len(texts) - 1 - pl.col("row")).cast(pl.UInt32))
        assert_frame_equal(found, turned.sort("row", maintain_order=True))
    assert summarise(forward, len(texts), pl.Series(texts, dtype=pl.String)).height == len(texts)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(TEXTS)
def test_any_cell_gives_one_row(texts):
    for reader in (read_amounts, read_dates, read_times, read_codes, read_currencies, fold):
        assert len(reader(pl.Series(texts, dtype=pl.String))) == len(texts)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(TEXTS)
def test_repeated_cells_read_as_single_ones_do(texts):
    cells = pl.Series(texts + texts[::2], dtype=pl.String)
    distinct, place = distinct_texts(cells)
    assert distinct.gather(place).to_list() == cells.to_list()
    assert len(distinct) == len(set(texts))
    assert fold(cells).to_list() == [text and fold_one(text) for text in cells]
    assert_frame_equal(split_words(cells), words_of(Tokens(cells)))


def test_batches_do_not_change_words_or_their_wording(monkeypatch):
    cells = pl.Series(["paid Ada in cash", None, "quote sent to Bo, not paid yet, will call", "refund"] * 3)
    words = split_words(cells).with_columns(source=pl.lit("note"))
    wording = read_wording(words)
    monkeypatch.setattr("er.fields.tokens._BATCH_BYTES", 50)
    monkeypatch.setattr("er.fields.wording.field.BATCH_WORDS", 5)
    assert_frame_equal(split_words(cells), words.drop("source"))
    assert_frame_equal(read_wording(words), wording, check_exact=True)


def test_batches_do_not_change_the_result(monkeypatch):
    texts = [f"Ada {row} paid {row}.50 EUR yesterday 14:30 for PO-{row}" for row in range(12)]
    whole = scan_on_one_day(texts)
    monkeypatch.setattr("er.fields.tokens._BATCH_BYTES", 200)
    batched = scan_on_one_day(texts)
    for kind in KINDS:
        assert_frame_equal(getattr(whole, kind), getattr(batched, kind))


@pytest.mark.parametrize("filler", ["7", "7 ", "1,", "a", "two ", "-", "é7", "5 May ", "fee $1.50 "])
def test_a_huge_note_is_still_read(filler):
    found = scan(pl.Series([filler * (100_000 // len(filler)) + "; total 64.10 EUR"]))
    assert 64.1 in found.amounts["value"]
