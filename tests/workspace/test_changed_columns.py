"""Which trained model applies when the tables' columns are no longer those that it was trained on."""

import polars as pl
import pytest

import er
from er.learning.synthetic.private_ledger import private_ledger
from er.matching import shipped_model
from er.settings import Settings
from er.tables.inputs import read_inputs
from er.workspace.adaptation import Adaptation, Correction
from er.workspace.models import SHIPPED, Models, Version
from er.workspace.run import run_match

_BANK, NOTES, _ = private_ledger(40)
BANK = _BANK.with_columns(memo="order " + pl.col("payee").str.reverse(), currency=pl.lit("GBP"))
COLUMNS = ["amount", "currency", "date", "memo", "payee"]
TERMS = {"level:words:payee=0": [0.5, 0.5, -0.5], "alike:note~payee~": [0.2, 0.1, -0.5], "lead:memo~note": [0, 1, 0.3]}


def add_model(workspace, records=COLUMNS, notes=("note",), parent=SHIPPED, **learned):
    learned = {"correction": Correction(terms=TERMS), "thresholds": {"0.998": 0.6}} | learned
    models, adaptation = Models(workspace), Adaptation(sorted(records), list(notes), **learned)
    version = Version(models.next_name(), adaptation, "", "", ["2025/bank.csv", "2025/notes.csv"], parent, None, {}, {})
    with models.changing():
        models.add(version, [])
        models.activate(version.name, version.schema)


def outcome(workspace, *tables):
    """The name of the model that applies, and what is said of those that do not."""
    models, inputs = Models(workspace), read_inputs(*tables, Settings())
    return getattr(models.active(inputs), "name", None), " ".join(models.passed_over(inputs))


@pytest.mark.parametrize(
    "tables",
    [
        (BANK.with_columns(balance=pl.lit("1.00")), NOTES),
        (NOTES.with_columns(author=pl.lit("Ann")), BANK.with_columns(branch=pl.lit("Leeds"))),
        (BANK.rename({"date": "booked on"}), NOTES),
        (BANK.drop("currency"), NOTES),
    ],
    ids=["added", "added to both", "renamed", "removed"],
)
def test_a_column_that_the_model_does_not_need_changes_nothing(tmp_path, tables):
    add_model(tmp_path)
    assert outcome(tmp_path, *tables) == ("v1", "")


def test_one_added_column_keeps_even_a_model_of_two_lists_of_names(tmp_path):
    add_model(tmp_path, ["payee"], ["payee"])
    assert outcome(tmp_path, BANK.select("payee", "date"), BANK.select("payee")) == ("v1", "")


def test_every_weight_finds_its_column_behind_new_ones_and_in_another_letter_case(tmp_path):
    def features(bank):
        run = run_match(read_inputs(bank, NOTES, Settings()), Settings(), tmp_path)
        scored = run.decided.scored
        values = dict(zip(TERMS, run.model.features.of(scored, run.linker.cardinality, TERMS), strict=True))
        pairs = run.inputs.with_ids(scored).select("left_id", "right_id")
        return pairs.with_columns(**values).sort("left_id", "right_id")

    add_model(tmp_path)
    parties = BANK.select(counterparty=pl.col("payee").str.slice(1), beneficiary=pl.col("payee").str.slice(2))
    before, after = features(BANK), features(parties.hstack(BANK.rename(str.title)))
    assert after.select(pl.col(list(TERMS)).cast(pl.Float64).is_not_nan().all()).row(0) == (True, True, True)
    both = before.join(after, on=["left_id", "right_id"])
    assert both.height > 20 and both["alike:note~payee~"].equals(both["alike:note~payee~_right"])


def test_a_model_that_loses_one_of_its_columns_says_so_and_gives_up_its_lower_threshold(tmp_path):
    add_model(tmp_path)
    name, said = outcome(tmp_path, BANK.drop("memo"), NOTES)
    assert name == "v1" and 'v1 applies only in part: what it learned from the column "memo"' in said
    whole, part = (
        Models(tmp_path).get("v1").model(read_inputs(bank, NOTES, Settings())) for bank in (BANK, BANK.drop("memo"))
    )
    assert (whole.threshold_for(0.998), part.threshold_for(0.998)) == (0.6, shipped_model().threshold_for(0.998))
    assert list(part.correction.terms) == list(TERMS)[:2]


def test_a_model_of_an_earlier_release_is_named(tmp_path):
    add_model(tmp_path, base="older", correction=Correction(terms=TERMS, trusted_from=0.9))  # it found no errors
    assert "only its aliases" in outcome(tmp_path, BANK, NOTES)[1]


def test_a_model_that_loses_all_its_names_and_text_is_named_with_the_columns(tmp_path):
    add_model(tmp_path)
    name, said = outcome(tmp_path, BANK.drop("memo").rename({"payee": "shop"}), NOTES)
    assert name is None and "v1 was not used" in said
    assert 'lost the columns "memo", "payee", and gained the column "shop"' in said


@pytest.mark.parametrize(
    "tables",
    [
        (BANK.select("date", "amount", description="payee"), NOTES.rename({"note": "text"})),
        (BANK, BANK.select(customer="payee", total="amount")),
        (BANK.select(name="payee"), BANK.select(title="payee")),
    ],
    ids=["another bank", "the same bank against invoices", "names"],
)
def test_other_tables_get_neither_the_model_nor_a_word_of_it_unless_the_files_are_its_own(tmp_path, tables):
    add_model(tmp_path, correction=Correction(shift=1.0))
    assert outcome(tmp_path, *tables) == (None, "")
    files = tmp_path / "bank.csv", tmp_path / "notes.csv"
    for table, path in zip(tables, files, strict=True):
        table.write_csv(path)
    name, said = outcome(tmp_path, *files)
    assert name is None and "v1 was not used" in said


def test_aliases_are_still_spelled_out_in_the_notes_when_those_gain_a_column():
    notes = pl.DataFrame({"note": ["paid the landlord 40.00 on 3 May 2025"], "author": ["Ann"]})
    adaptation = Adaptation(COLUMNS, ["note"], {"the landlord": "harbour"})
    assert "harbour" in adaptation.sides(read_inputs(BANK, notes, Settings()))[1]["words"]["word"]


@pytest.mark.parametrize("rollback", [True, "v1"])
def test_the_nearest_model_is_used_and_a_rollback_crosses_a_change_of_columns(tmp_path, rollback):
    wider = BANK.with_columns(branch=pl.lit("Leeds"))
    add_model(tmp_path)
    add_model(tmp_path, [*COLUMNS, "branch"], parent="v1")
    assert [outcome(tmp_path, bank, NOTES)[0] for bank in (BANK, wider)] == ["v1", "v2"]
    assert er.models(tmp_path, rollback=rollback)["status"].to_list() == ["active", "inactive"]
    assert [outcome(tmp_path, bank, NOTES)[0] for bank in (BANK, wider)] == ["v1", "v1"]
    add_model(tmp_path, parent="v1")
    assert Models(tmp_path).active_names() == ["v3"]
