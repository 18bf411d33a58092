import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from er.learning.synthetic import FAMILIES, Scenario, generate
from er.learning.synthetic.draft import DraftRow
from er.learning.synthetic.entities.serials import Serial, Serials
from er.learning.synthetic.languages import fill, language, language_codes
from er.learning.synthetic.payments.books import Books, look_alike, near_misses_for
from er.learning.synthetic.payments.notes import Notes
from er.learning.synthetic.payments.world import Payment, World
from er.learning.synthetic.random_source import RandomSource
from er.learning.synthetic.spelling.codes import new_account

DEMO = Path(__file__).parents[2] / "data"
EVERY_FIELD = {"amount", "date", "party", "account", "reference", "currency", "direction"}


class Verbatim:
    """Writes a payment's facts unchanged, so that a test can check the labels against them."""

    fields = EVERY_FIELD

    def write(self, payment: Payment) -> DraftRow:
        return {
            "amount": str(-payment.amount if payment.outgoing else payment.amount),
            "date": str(payment.day),
            "party": payment.party.name,
            "reference": " ".join(map(str, payment.references)),
            "currency": payment.currency,
        }


def english_world(seed: int, rows: int, setting: str) -> World:
    return World(RandomSource(str(seed)), [language("en")], rows, setting)


GROUP_KINDS = ("split", "batch", "deposit", "payroll", "payout", "purchase", "straddle")


def assert_truth_fits_tables(left: pl.DataFrame, right: pl.DataFrame, truth: pl.DataFrame) -> None:
    assert truth.columns == ["left_id", "right_id", "kind"]
    single = truth.filter(~pl.col("kind").is_in([*GROUP_KINDS, "several"]))
    for table, key in ((left, "left_id"), (right, "right_id")):
        assert table["id"].is_unique().all()
        assert set(truth[key]) <= set(table["id"])
        uses = Counter(truth[key])
        assert all(uses[row] == 1 for row in single[key])


@pytest.mark.parametrize("held_out", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_scenarios_are_text_tables_of_the_size_asked(family: str, held_out: bool) -> None:
    for seed, rows in enumerate([2, 2, 3, 5, 9, 40, 40, 200]):
        scenario = generate(seed, rows, family, held_out)
        assert scenario.family == family
        assert_truth_fits_tables(scenario.left, scenario.right, scenario.truth)
        for table in (scenario.left, scenario.right):
            assert table.width > 1
            assert 1 <= table.height <= rows + 20
            assert set(table.dtypes) == {pl.String}
            assert not any("" in column for column in table)
        if family == "unrelated":
            assert scenario.truth.is_empty()
        else:
            assert max(scenario.left.height, scenario.right.height) >= rows


def test_another_process_draws_the_same_data() -> None:
    script = (
        "import hashlib; from er.learning.synthetic import generate\n"
        "scenarios = [generate(seed, 12, held_out=seed % 4 == 0) for seed in range(200)]\n"
        "text = ''.join(t.write_csv() for s in scenarios for t in (s.left, s.right, s.truth))\n"
        "print(hashlib.sha256(text.encode()).hexdigest())"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": hash_seed})
        for hash_seed in "12"
    )
    assert first == second


def test_earlier_draws_do_not_change_a_scenario() -> None:
    first = generate(1, 50, "notes")
    other = generate(2, 50, "notes")
    again = generate(1, 50, "notes")
    assert first.left.equals(again.left) and first.right.equals(again.right) and first.truth.equals(again.truth)
    assert not first.right.equals(other.right)


def test_held_out_scenarios_share_no_language_or_header() -> None:
    def vocabulary(scenarios: list[Scenario]) -> set[str]:
        headers = {name for one in scenarios for name in one.left.columns + one.right.columns} - {"id"}
        languages = {f"language {code}" for one in scenarios for code in one.traits["languages"].split(",")}
        return {header.casefold().replace("_", " ") for header in headers} | languages

    trained, held_out = (
        vocabulary([generate(seed, 2, held_out=flag) for seed in range(400)]) for flag in (False, True)
    )
    assert len(held_out) > 50
    assert not trained & held_out


def test_default_mix_covers_every_family_and_kind() -> None:
    scenarios = [generate(seed, 30) for seed in range(300)]
    assert sum(FAMILIES.values()) == pytest.approx(1)
    assert {scenario.family for scenario in scenarios} == set(FAMILIES)
    kinds = {kind for scenario in scenarios for kind in scenario.truth["kind"]}
    assert kinds == {
        "plain",
        "fee",
        "drift",
        "typo",
        "sparse",
        "garbled",
        "recurring",
        "twin",
        "identical",
        *GROUP_KINDS,
    }


def test_ids_do_not_give_the_answer_away() -> None:
    truth = pl.concat([generate(seed, 200, "feeds").truth for seed in range(5)])
    numbers = truth.select(pl.col("left_id", "right_id").str.extract(r"(\d+)").cast(pl.Int64))
    assert (numbers["left_id"] == numbers["right_id"]).mean() < 0.03


def test_groups_add_up_and_keep_to_one_party() -> None:
    sizes, is_open = set(), []
    for seed in range(20):
        world = english_world(seed, 150, "invoices")
        world.drift = "none"
        draft = Books(world, Verbatim(), Verbatim()).fill()
        groups: dict[tuple[str, int], tuple[DraftRow, list[DraftRow]]] = {}
        for left, right, kind in draft.pairs:
            if kind == "split":
                groups.setdefault((kind, left), (draft.left[left], []))[1].append(draft.right[right])
            elif kind == "batch":
                groups.setdefault((kind, right), (draft.right[right], []))[1].append(draft.left[left])
        for (kind, _), (whole, parts) in groups.items():
            still_open = int(whole["amount"]) - sum(int(part["amount"]) for part in parts)
            # Only instalments may lack their last part.
            assert still_open == 0 or (kind == "split" and still_open > 0)
            is_open.append(still_open > 0)
            assert {part["party"] for part in parts} == {whole["party"]}
            sizes.add(len(parts))
    assert sizes == {2, 3, 4, 5}
    assert 0 < sum(is_open) < 0.1 * len(is_open)


@pytest.mark.parametrize("how", near_misses_for(EVERY_FIELD))
def test_a_near_miss_differs_in_the_field_it_stresses(how: str) -> None:
    for seed in range(60):
        world = english_world(seed, 5, "notes")
        payment = world.payment()
        other = look_alike(world, payment, how)
        field = "amount" if other.stressed == ("direction",) else other.stressed[0]
        assert Verbatim().write(payment)[field] != Verbatim().write(other)[field]


def test_notes_always_mention_a_stressed_field() -> None:
    for seed in range(40):
        world = english_world(seed, 5, "notes")
        payment = world.payment()
        payment.stressed = ("reference",)
        note = Notes(world, EVERY_FIELD).write(payment)["text"]
        assert payment.references[0].number.lstrip("0") in note


@pytest.mark.parametrize("code", language_codes(False) + language_codes(True))
def test_each_language_has_every_phrase_and_enough_names(code: str) -> None:
    spoken = language(code)
    assert spoken.phrases.keys() == language("en").phrases.keys()
    assert len(spoken.phrases["near_days"]) == 3
    assert min(len(spoken.given_names), len(spoken.family_names), len(spoken.cities)) >= 15


def test_clauses_without_a_value_drop_out() -> None:
    values = {"amount": "£5", "fee": "£1"}
    assert fill("I paid/{amount}/to {party}/.", values) == "I paid £5."
    assert values == {"fee": "£1"}


def test_issued_codes_have_valid_check_digits() -> None:
    rng = RandomSource("codes")
    for account in (new_account(rng, "iban", "DE") for _ in range(20)):
        assert int("".join(str(int(character, 36)) for character in account[4:] + account[:4])) % 97 == 1
    serials = Serials(rng, [], rows=2)
    serials.scheme = "vin"
    assert serials.original(Serial("1M8GDM9AKP", 42788)) == {"code": "1M8GDM9AXKP042788"}


@pytest.mark.parametrize(("rows", "family", "message"), [(1, None, "at least 2"), (5, "poems", "Choose from: notes")])
def test_bad_arguments_are_named(rows: int, family: str | None, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        generate(0, rows, family)


def test_demo_truth_fits_its_tables() -> None:
    bank, notes, truth = (pl.read_csv(DEMO / f"{name}.csv", infer_schema=False) for name in ("bank", "notes", "truth"))
    assert_truth_fits_tables(bank, notes, truth)
    assert set(bank["id"]) - set(truth["left_id"]) == {"B19", "B37"}
    assert set(notes["id"]) - set(truth["right_id"]) == {"N19", "N39", "N40"}
