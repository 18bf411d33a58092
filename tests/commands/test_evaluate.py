import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import er

ER = Path(sys.executable).with_name("er")
RESULT = pl.DataFrame(
    [
        ("1", "a", 1.0, "match", "Ada", "to Ada"),
        ("2", "x", 0.9, "match", "Bo", "to Beau"),
        ("3", "c", 0.5, "review", "Cy", "to C."),
        (None, "b", 0.0, "unmatched", None, "to Bo"),
        ("4", None, 0.0, "unmatched", "Di", None),
    ],
    schema=["left_id", "right_id", "confidence", "decision", "left_name", "right_note"],
    orient="row",
)
TRUTH = pl.DataFrame({"left_id": [1, 2, 3], "right_id": ["a", "b", "c"], "kind": ["plain", "plain", "typo"]})


def test_figures():
    assert dict(er.evaluate(RESULT, TRUTH).iter_rows()) == pytest.approx(
        {
            "precision": 1 / 2,
            "recall": 1 / 3,
            "f1": 2 / 5,
            "recall_with_review": 2 / 3,
            "review_share": 1 / 3,
            "best_f1": 4 / 6,
            "recall_at_998": 1 / 3,
            "calibration_error": (0.9 + 0.5) / 3,
            "brier_score": (0.81 + 0.25) / 3,
            "recall:plain": 1 / 2,
            "recall:typo": 0,
            "true_pairs": 3,
            "accepted_pairs": 2,
            "wrong_pairs": 1,
            "missed_pairs": 2,
        },
        abs=1e-6,
    )


def test_errors_show_both_rows_even_of_a_pair_never_proposed():
    errors = er.evaluate(RESULT, TRUTH, errors=True)
    assert errors.rows() == [
        ("wrong", "2", "x", "b", 0.9, "match", None, "Bo", "to Beau"),
        ("missed", "2", "b", "b", 0.0, "unmatched", "plain", "Bo", "to Bo"),
        ("missed", "3", "c", "c", 0.5, "review", "typo", "Cy", "to C."),
    ]


def test_bare_pairs_count_as_accepted_and_verdicts_serve_as_truth():
    verdicts = pl.DataFrame({"left_id": [1, 2], "right_id": ["a", "b"], "verdict": ["match", "no_match"]})
    figures = dict(er.evaluate(verdicts.drop("verdict"), verdicts).iter_rows())
    assert (figures["precision"], figures["recall"]) == (0.5, 1)


def test_a_result_without_pairs_misses_everything():
    figures = dict(er.evaluate(RESULT.tail(2), TRUTH, tell=print).iter_rows())
    assert (figures["recall"], figures["best_f1"], figures["missed_pairs"]) == (0, 0, 3)


@pytest.mark.parametrize(
    ("result", "truth", "message"),
    [
        (RESULT.drop("right_id"), TRUTH, 'the result has no column "right_id"'),
        (RESULT, TRUTH.clear(), "the truth"),
        (RESULT.with_columns(confidence=90), TRUTH, 'row 1: the confidence "90"'),
        (RESULT.with_columns(decision=pl.lit("yes")), TRUTH, 'row 1: the decision "yes"'),
    ],
)
def test_mistakes_are_named(result, truth, message):
    with pytest.raises(er.UserError, match=message):
        er.evaluate(result, truth)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([0.1, 0.5, 0.9, 1.0]), st.booleans()), min_size=1, max_size=12))
def test_best_f1_is_the_best_of_every_cut(pairs):
    result = pl.DataFrame(
        {"left_id": range(len(pairs)), "right_id": "a", "confidence": [confidence for confidence, _ in pairs]}
    )
    true = [-1, *(at for at, (_, correct) in enumerate(pairs) if correct)]
    cuts = [[correct for confidence, correct in pairs if confidence >= cut] for cut, _ in pairs]
    figures = dict(er.evaluate(result, pl.DataFrame({"left_id": true, "right_id": "a"}), tell=print).iter_rows())
    assert figures["best_f1"] == pytest.approx(max(2 * sum(kept) / (len(kept) + len(true)) for kept in cuts), abs=1e-6)


def test_the_command_writes_figures_errors_and_a_summary(tmp_path):
    RESULT.write_csv(tmp_path / "result.csv")
    TRUTH.write_csv(tmp_path / "truth.csv")
    command = [ER, "evaluate", "result.csv", "truth.csv", "--errors"]
    done = subprocess.run([*command, "errors.csv"], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.startswith("metric,value\nprecision,0.5\n")
    assert "Precision 50.00%: 1 wrong among 2 accepted." in done.stderr
    assert "to Beau" in done.stderr
    assert pl.read_csv(tmp_path / "errors.csv")["error"].to_list() == ["wrong", "missed", "missed"]
    assert subprocess.run([*command, "truth.csv"], capture_output=True, cwd=tmp_path).returncode == 2


def test_a_mistyped_verdict_in_the_truth_is_refused():
    with pytest.raises(er.UserError, match='row 2: the verdict "yes"'):
        er.evaluate(RESULT, TRUTH.with_columns(verdict=pl.Series(["Match", "yes", "no match"])))
    marked = TRUTH.with_columns(verdict=pl.Series(["Match", None, "no match"]))
    assert dict(er.evaluate(RESULT, marked).iter_rows())["true_pairs"] == 1


def test_pairs_in_review_are_not_true_when_a_result_serves_as_truth():
    figures = dict(er.evaluate(RESULT, RESULT).iter_rows())
    assert (figures["true_pairs"], figures["recall"]) == (2, 1)


def test_ids_that_the_tables_do_not_share_are_pointed_out():
    with pytest.warns(UserWarning, match="No left_id and no right_id of the truth occurs in the result"):
        er.evaluate(RESULT, TRUTH.rename({"left_id": "right_id", "right_id": "left_id"}))


def test_lines_set_aside_are_told(tmp_path):
    (tmp_path / "truth.csv").write_text("Checked in March\n\n" + TRUTH.write_csv())
    said = []
    er.evaluate(RESULT, tmp_path / "truth.csv", tell=said.append)
    assert ["set aside above the table: line 1" in note for note in said] == [True]
