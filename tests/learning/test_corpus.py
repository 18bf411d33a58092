from collections import Counter

import polars as pl

from er.fields.wording.model import STATUSES
from er.learning.build import FOLDS, language_folds
from er.learning.corpus import read_months, read_single_notes, read_text_tables
from er.learning.redraw import excerpt, party_names, redrawn, thinned

MONTHS = read_months()


def test_the_corpus_is_as_large_as_described():
    assert (len(MONTHS), len({month.language for month in MONTHS})) == (176, 35)
    assert sum(month.truth.height for month in MONTHS) == 5740


def test_every_label_is_known_and_every_partner_exists():
    for month in MONTHS:
        assert set(month.truth["left_id"]) <= set(month.feed["id"]), month.name
        assert month.feed["id"].is_unique().all() and month.notes["id"].is_unique().all(), month.name
    for table in [*(month.labelled_notes for month in MONTHS), *read_single_notes()]:
        assert set(table["@status"]) <= set(STATUSES)
        assert set(table["@direction"]) <= {"in", "out", None}


def test_the_matcher_sees_no_label():
    assert not [name for month in MONTHS for name in month.feed.columns + month.notes.columns if name[:1] == "@"]


def test_only_the_commonest_language_is_in_several_folds():
    folds = Counter(
        language for language, _ in set(zip((m.language for m in MONTHS), language_folds(MONTHS), strict=True))
    )
    assert {language: count for language, count in folds.items() if count > 1} == {"en": FOLDS}


def test_a_redrawn_month_has_other_figures_and_keeps_its_true_pairs_true():
    (month,) = (each for each in MONTHS if each.name == "en-gb-pub")

    def quoting(each):
        notes = each.notes.select(right_id="id", text=pl.concat_str(pl.exclude("id"), separator=" ", ignore_nulls=True))
        pairs = each.truth.join(notes, on="right_id").join(each.feed, left_on="left_id", right_on="id")
        quotes = pl.col("text").str.contains(pl.col("Amount").str.strip_prefix("-"), literal=True)
        return set(pairs.filter(quotes, kind="plain").select("left_id", "right_id").rows())

    checked = 0
    for drawn in (redrawn(month, seed, party_names(MONTHS)) for seed in range(4)):
        assert set(drawn.truth.rows()) <= set(month.truth.rows())
        assert len(set(drawn.feed["Amount"]) - set(month.feed["Amount"])) >= drawn.feed.height / 4
        kept = quoting(month) & set(drawn.truth.select("left_id", "right_id").rows())
        assert quoting(drawn) >= kept
        checked += len(kept)
    assert checked >= 10


def test_the_tables_of_text_are_as_large_as_described_and_pair_each_row_once():
    tables = read_text_tables()
    assert (len(tables), sum(each.truth.height for each in tables)) == (82, 4628)
    for each in tables:
        assert set(each.truth["left_id"]) <= set(each.feed["id"]), each.name
        assert each.truth["left_id"].is_unique().all() and each.notes["id"].is_unique().all(), each.name


def test_excerpts_and_thinned_tables_have_just_the_true_pairs_of_their_rows():
    for cut, wholes in ((excerpt, MONTHS[::9]), (thinned, read_text_tables()[::9])):
        for seed, whole in enumerate(wholes):
            part = cut(whole, seed)
            left, right = set(part.feed["id"]), set(part.notes["id"])
            expected = {pair for pair in whole.truth.rows() if pair[0] in left and pair[1] in right}
            assert set(part.truth.rows()) == expected, whole.name
