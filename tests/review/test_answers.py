"""Answers that cross with those of other tabs and programs."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from er.reviewing.answers import Answers, ConflictError, Verdict
from er.workspace.verdicts import Verdicts


def server(workspace, inputs, cardinality="one-to-one"):
    return Answers(Verdicts(workspace), lambda: inputs, cardinality)


def blank(word):
    return None if word == "-" else word


def say(answers, *verdicts, is_fresh=False):
    """Each verdict is like "B01 N02 match". Unless it `is_fresh`, the tab was opened before any verdict."""
    seen = answers.store.current(answers.inputs)["number"].to_list() if is_fresh else []
    parts = (dict(zip(("left_id", "right_id", "verdict"), map(blank, each.split()), strict=True)) for each in verdicts)
    return answers.save([Verdict(**each) for each in parts], seen)


def held(answers):
    return sorted(
        map(
            " ".join,
            answers.store.current(answers.inputs).select("left_id", "right_id", "verdict").fill_null("-").rows(),
        )
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["B01 N02 unsure"], ["B01 N02 match"]),
        (["B01 - no_partner"], ["B01 N02 match"]),
        (["B01 N02 match"], ["- N02 no_partner"]),
        (["B01 N02 match"], ["B03 N02 match"]),
        (["B01 N02 match"], ["B01 N03 match"]),
        (["B01 N02 match"], ["B01 N02 match", "B03 N02 match"]),
        (["B01 N02 match", "B03 N02 match"], ["B01 N02 match"]),
    ],
)
def test_an_answer_that_differs_is_refused_until_the_first_has_been_seen(tmp_path, demo, first, second):
    answers = server(tmp_path, demo)
    say(answers, *first)
    with pytest.raises(ConflictError, match="Not saved"):
        say(answers, *second)
    assert held(answers) == first
    say(answers, *second, is_fresh=True)
    assert set(second) <= set(held(answers))


def test_answers_that_agree_are_both_taken_and_no_verdict_is_stored_twice(tmp_path, demo):
    answers = server(tmp_path, demo, "many-to-one")
    for answer in (["B05 N02 no_match"], ["B05 N02 no_match", "B01 N02 match"], ["B03 N02 match"]):
        assert say(answers, *answer)
    assert answers.store.history().height == len(held(answers)) == 3


def test_an_undo_does_not_bring_back_a_match_whose_row_has_found_another_partner(tmp_path, demo):
    answers = server(tmp_path, demo)
    say(answers, "B01 N02 match")
    rejection = say(answers, "B01 N02 no_match", is_fresh=True)
    other = say(answers, "B03 N02 match", is_fresh=True)
    with pytest.raises(ConflictError, match=r"Not undone.*B03 with N02"):
        answers.undo(rejection)
    assert (answers.undo(other), answers.undo(rejection), held(answers)) == (0, 0, ["B01 N02 match"])
    with pytest.raises(ConflictError, match="Nothing to undo"):
        answers.undo(rejection)


def test_a_clearing_is_stored_once_and_its_undo_brings_back_no_match_that_is_taken(tmp_path, demo):
    answers = server(tmp_path, demo)
    say(answers, "B01 N02 match")
    clearing = say(answers, "B01 - no_partner", is_fresh=True)
    assert say(answers, "B01 - no_partner") is None
    say(answers, "B03 N02 match", is_fresh=True)
    with pytest.raises(ConflictError, match="Not undone"):
        answers.undo(clearing)


def test_an_undo_counts_what_a_later_verdict_has_replaced(tmp_path, demo):
    answers = server(tmp_path, demo)
    both = say(answers, "B01 N02 no_match", "B03 N02 no_match")
    say(answers, "B03 N02 match", is_fresh=True)
    assert (answers.undo(both), held(answers)) == (1, ["B03 N02 match"])


@pytest.mark.parametrize("theirs", ["B01 N02 no_match", "B03 N02 match", "B01 N02 match"])
def test_a_verdict_that_lands_between_the_check_and_the_write_is_the_one_that_holds(tmp_path, demo, theirs):
    answers = server(tmp_path, demo)

    def overtaken(*batch):
        del answers.store.record
        Verdicts(tmp_path).record(
            demo, pl.DataFrame([theirs.split()], ["left_id", "right_id", "verdict"], orient="row")
        )
        return answers.store.record(*batch)

    answers.store.record = overtaken
    with suppress(ConflictError):
        assert say(answers, "B01 N02 match") is None
    assert held(answers) == [theirs]
    assert answers.store.current(demo)["batch"].to_list() == [1]


_VERDICTS = st.tuples(*map(st.sampled_from, (["B01", "B02"], ["N01", "N02"], ["match", "match", "no_match"])))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(_VERDICTS.map(" ".join), min_size=2, max_size=4))
def test_servers_that_save_at_once_keep_every_answer_they_took_and_give_no_row_two_partners(demo, verdicts):
    def is_taken(verdict):
        with suppress(ConflictError):
            return say(server(Path(folder), demo), verdict) is not None
        return False

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(4) as pool:
        taken = [verdict for verdict, saved in zip(verdicts, pool.map(is_taken, verdicts), strict=True) if saved]
        assert held(server(Path(folder), demo)) == sorted(taken)
    rows = [row for verdict in taken if verdict.endswith(" match") for row in verdict.split()[:2]]
    assert taken and len(rows) == len(set(rows))
