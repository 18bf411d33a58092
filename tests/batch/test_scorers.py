import shutil
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random

import polars as pl
import pytest
from typer.testing import CliRunner

import er
from er.cli import build_app
from er.fields.code.field import LEVELS as CODE
from er.fields.comparison import Parameters
from er.jobs.batch.claims import after_round_one, settle, sure_pairs
from er.jobs.batch.scoring import CHOSEN, CLAIMS, IDS, ModelScorer, PartOf
from er.jobs.batch.workers import Processes
from er.learning.synthetic import generate
from er.workspace.models import Models

pytestmark = pytest.mark.usefixtures("quick")
PROJECT = Path(__file__).parents[2]
IS_TRUE = pl.col("left_id").str.slice(1) == pl.col("right_id").str.slice(1)


def scorer(body):
    Path("scorer.py").write_text(f"seen = []\ndef custom_match(segment, rows):\n    seen.append(rows)\n    {body}\n")
    return "scorer:custom_match"


def test_the_model_picks_one_partner_among_the_candidates_whatever_the_row_order(job, parties):
    result = er.batch(job)
    assert result.filter(IS_TRUE).height >= 230
    assert result.filter(~IS_TRUE, decision="match").is_empty()
    assert result["left_id"].is_unique().all() and result["right_id"].is_unique().all()
    assert er.batch(job, left=parties[0].reverse(), workers=2).equals(result)


def test_a_large_segment_is_split_without_separating_rivals(job):
    everything = er.batch(job, scorer=scorer("return {'matches': rows}"))
    from scorer import seen

    assert everything.equals(er.batch(job, scorer="rules"))
    assert len(seen) > everything["segment"].n_unique()
    assert all(rows["segment"].nunique() == 1 for rows in seen)
    for side in IDS:
        assert sum(rows[side].nunique() for rows in seen) == everything[side].n_unique()


def test_a_custom_scorer_gets_numbers_and_dates_even_from_csv(job, parties):
    parties[0].write_csv("left.csv")
    body = "return rows[(rows.left_amount == rows.right_amount) & ((rows.right_date - rows.left_date).dt.days >= 0)]"
    result = er.batch(job, left="left.csv", scorer=scorer(body + ".assign(confidence=0.5, decision='review')"))
    assert result.filter(IS_TRUE, confidence=0.5, decision="review").height == 240


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return 1 / 0", 'segment "dining", at scorer.py line 4: ZeroDivisionError'),
        ("return {'count': 3}", "must return the matching rows"),
        ("return rows[['left_id']]", "must keep the columns"),
        ("return rows.assign(right_id='X')", "not among its candidates"),
        ("return rows.assign(confidence=7)", "from 0 to 1"),
    ],
)
def test_a_faulty_scorer_is_explained(job, body, cause):
    with pytest.raises(er.UserError, match=cause):
        er.batch(job, scorer=scorer(body))
    assert not Path("result.parquet").exists()


def test_a_small_job_without_keys_is_er_match():
    tables = {"left": PROJECT / "data/bank.csv", "right": PROJECT / "data/notes.csv"}
    columns = [*IDS, "confidence", "decision"]
    matched = er.match(**tables).filter(pl.col("decision") != "unmatched").select(columns).sort(IDS)
    assert er.batch(tables).select(columns).equals(matched)
    near = er.batch(tables | {"scorer": scorer("return rows")})
    assert matched.join(near, on=IDS, how="semi").height >= 30


def test_a_trained_model_is_used_as_er_match_uses_it(capsys):
    tables = {"left": PROJECT / "data/bank.csv", "right": PROJECT / "data/notes.csv"}
    shipped = er.batch(tables)
    er.train(*tables.values(), labels=PROJECT / "data/truth.csv", announce=lambda _: None)
    models = Models(Path(".er"))
    models.activate("v1", models.get("v1").schema)
    trained = er.batch(tables, tell=print)
    assert "trained model v1" in capsys.readouterr().out
    assert not trained.equals(shipped)
    matched = er.match(**tables).filter(pl.col("decision") != "unmatched").sort(IDS)
    assert trained["confidence"].equals(matched["confidence"])


@pytest.fixture
def ledger():
    """Notes that give their record's date, a date months off, or none."""
    random, records, notes = Random(1), [], []
    for number in range(240):
        day, amount = date(2025, 1, 1) + timedelta(number), f"{random.randint(1000, 900_000) / 100:.2f}"
        party, account = "".join(random.choices("bdklmnrstaeiou", k=9)).title(), random.randint(10**7, 10**8 - 1)
        records.append({"id": f"L{number}", "date": day, "amount": amount, "payee": party, "account": str(account)})
        written = {0: "", 1: f"on {day + timedelta(120)}"}.get(number % 20, f"on {day + timedelta(number % 3)}")
        notes.append({"id": f"R{number}", "note": f"paid {party} EUR {amount} {written}, account {account}"})
    return pl.DataFrame(records), pl.DataFrame(notes)


def test_no_pair_is_lost_at_the_edge_of_a_tile(ledger):
    result = er.batch({"unit_size": 120}, left=ledger[0], right=ledger[1])
    assert result.filter(IS_TRUE).height == result.height == 240
    assert result.filter(decision="match").height >= 225


def test_a_job_cut_into_tiles_finds_what_er_match_finds():
    traits = {"noise": "1.0", "lag": "near", "drift": "fees", "span": "365", "amounts": "mixed", "parties": "even"}
    tables = generate(0, 1000, "notes", traits=traits)
    left, right = tables.left, tables.right
    counts = []
    for result in (er.match(left, right), er.batch({"unit_size": 500}, left=left, right=right)):
        accepted = result.filter(decision="match")
        true = accepted.join(tables.truth, on=IDS, how="semi").height
        counts.append((true / tables.truth.height, accepted.height - true))
    (whole, wrong_in_whole), (in_tiles, wrong_in_tiles) = counts
    assert in_tiles >= whole - 0.01 >= 0.85
    assert wrong_in_tiles <= wrong_in_whole + 1


def test_partners_whose_days_lie_far_apart_are_brought_together_by_amount(ledger, monkeypatch):
    left, random = ledger[0], Random(2)
    lags = pl.Series([timedelta(random.randint(0, 150)) for _ in range(left.height)])
    right = left.with_columns(pl.col("id").str.replace("L", "R"), pl.col("date") + lags)
    sizes, run = [], Processes.run

    def measured(self, task, unit):
        if isinstance(task, ModelScorer) and task.part_of.is_window:
            sizes.append(max(unit.left.height, unit.right.height))
        return run(self, task, unit)

    monkeypatch.setattr(Processes, "run", measured)
    result = er.batch({"unit_size": 160}, left=left, right=right)
    assert result.filter(IS_TRUE).height == result.height == 240
    assert sizes == [80] * 3


def test_rows_without_dates_or_amounts_meet_in_tiles_of_bounded_size(ledger, monkeypatch):
    left = ledger[0].select("id", "payee", "account")
    right = left.with_columns(pl.col("id").str.replace("L", "R"))
    sizes, run = [], Processes.run

    def measured(self, task, unit):
        sizes.append(max(unit.left.height, unit.right.height))
        return run(self, task, unit)

    monkeypatch.setattr(Processes, "run", measured)
    result = er.batch({"unit_size": 240, "encoder": "none"}, left=left, right=right)
    assert result.filter(IS_TRUE, decision="match").height == result.height == 240
    assert max(sizes) <= 180


def test_a_custom_scorer_is_offered_every_partner_in_some_tile(ledger):
    body = "return rows[rows.left_id.str[1:] == rows.right_id.str[1:]]"
    assert er.batch({"unit_size": 240, "scorer": scorer(body)}, left=ledger[0], right=ledger[1]).height == 240


def test_a_shared_row_finds_its_partners_in_several_tiles(ledger):
    left, notes = (table.head(120) for table in ledger)
    undated = notes.select(id=pl.col("id").str.replace("R", "U"), note=pl.col("note").str.replace("on [-0-9]+", ""))
    result = er.batch({"unit_size": 240, "cardinality": "one-to-many"}, left=left, right=pl.concat([notes, undated]))
    assert result.filter(IS_TRUE).height == result.height == 240


def test_tolerances_and_segments_hold_without_keys(ledger):
    left = ledger[0].head(40).with_columns(book=pl.int_range(40) % 2)
    right = left.with_columns(
        pl.col("id").str.replace("L", "R"),
        date=pl.col("date") + pl.duration(days=(pl.col("id") == "L3") * 2),
        book=pl.when(id="L4").then(1).otherwise("book"),
    )
    result = er.batch({"segment": "book", "within": {"date": "1d"}}, left=left, right=right)
    assert set(left["id"]) - set(result.filter(IS_TRUE)["left_id"]) == {"L3", "L4"}


def test_rivals_from_different_tiles_are_settled_together():
    def tile(*rows):
        return pl.DataFrame(
            [(left, right, score, "match", group, 0) for left, right, score, group in rows], CHOSEN, orient="row"
        )

    one = tile(("a", "1", 0.999, None), ("b", "2", 0.9999, None), ("c", "3", 0.999, 0), ("c", "4", 0.999, 0))
    other = tile(("a", "5", 0.999, None), ("b", "6", 0.5, None), ("d", "7", 0.999, None))
    settled = settle([one, other], IDS, 0.98)
    assert settled.equals(settle([other, one], IDS, 0.98))
    assert settled.select("right_id", "decision").rows() == [("1", "review"), *((n, "match") for n in "2347")]
    assert settled["confidence"][0] == pytest.approx(0.5, abs=0.001)
    assert settle([one, other], ["right_id"], 0.98).height == 7


def claims(*rows, is_contradicted=False):
    chosen = pl.DataFrame([(*row, 0) for row in rows], CHOSEN, orient="row")
    return pl.concat([CLAIMS.to_frame(), chosen.with_columns(is_contradicted=is_contradicted)], how="diagonal")


def test_a_row_with_one_line_in_doubt_gets_a_second_look_at_all_its_lines():
    payments = claims(
        ("a", "1", 0.999, "match", None), ("b", "1", 0.6, "review", None), ("c", "2", 0.999, "match", None)
    )
    assert sure_pairs(payments, IDS, 0.98)["left_id"].to_list() == ["c"]
    assert sure_pairs(payments, ["left_id"], 0.98)["left_id"].to_list() == ["a", "c"]


def test_the_several_payments_of_a_note_are_no_rivals():
    both = claims(("a", "1", 0.999, "match", None), ("b", "1", 0.995, "match", None))
    assert settle([both, both.head(1)], IDS, 0.98).equals(both)
    apart = settle([both.head(1), both.tail(1)], IDS, 0.98)
    assert apart.select("left_id", "decision").rows() == [("a", "review")]


def test_a_pair_that_one_tile_holds_back_is_not_accepted_on_the_word_of_another():
    groups = {"a1": None, "b2": 0, "b3": 0, "c4": None}
    held = ((left, right, 0.99, "review", group) for (left, right), group in groups.items() if left != "c")
    contradicted = claims(*held, is_contradicted=True)
    other = claims(*((left, right, 0.99, "match", group) for (left, right), group in groups.items()))
    for result in (settle([contradicted, other], IDS, 0.98), after_round_one(other, contradicted)):
        assert dict(result.select("right_id", "decision").rows()) == dict.fromkeys("123", "review") | {"4": "match"}
        assert result["confidence"].to_list() == [0.99] * 4


def test_a_part_that_was_doubted_alone_does_not_hold_back_its_group():
    part = claims(("a", "1", 0.3, "review", None), is_contradicted=True)
    group = claims(("a", "1", 0.999, "match", 0), ("a", "2", 0.999, "match", 0))
    assert after_round_one(group, part).select("confidence", "decision").rows() == [(0.999, "match")] * 2


def test_a_code_that_often_differs_is_as_usual_in_a_tile_whoever_holds_it():
    shares = [0.9 * (level.name == "same") + 0.05 * (level.name in ("another", "unknown")) for level in CODE.each]
    adapted = PartOf(1000, 1000).adapted(Parameters({"code:iban": shares}), 100).m_probabilities["code:iban"]
    assert [adapted[CODE[name]] for name in ("same", "another", "unknown")] == [0.9, 0.1, 0.1]


def test_a_pair_of_both_rounds_gets_the_mean_of_their_log_odds():
    first, second = (claims(("a", "1", confidence, "match", None)) for confidence in (0.5, 100 / 101))
    assert after_round_one(second, first)["confidence"].item() == round(10 / 11, 4)


@pytest.mark.parametrize("job", [{"unit_size": 120}, {"keys": ["account"]}], ids=["tiles", "keys"])
def test_a_contradicted_pair_waits_for_review_even_above_the_threshold(ledger, job):
    left = ledger[0].with_columns(currency=pl.lit("EUR"))
    right = left.with_columns(
        pl.col("id").str.replace("L", "R"), currency=pl.when(id="L100").then(pl.lit("USD")).otherwise("currency")
    )
    result = er.batch(job | {"threshold": 0.3}, left=left, right=right)
    held = result.filter(decision="review")
    assert held.select(IDS).rows() == [("L100", "R100")] and held["confidence"].item() > 0.3


def test_settling_does_not_depend_on_which_tile_finished_first():
    def group(*notes):
        return pl.DataFrame([("a", note, 0.999, "match", 0, 0) for note in notes], CHOSEN, orient="row")

    tiles = [group("1", "2"), group("1", "3")]
    assert settle(tiles, IDS, 0.98).equals(settle(tiles[::-1], IDS, 0.98))


def test_the_example_jobs_run(monkeypatch):
    for folder in ("data", "configs"):
        shutil.copytree(PROJECT / folder, folder)
    for party in ("provider", "partner"):
        er.hash(
            f"configs/batch-{party}.csv", "email", keep="segment,amount,date", secret="s", output=f"{party}.parquet"
        )
    for name in ("batch", "batch-custom", "batch-rules"):
        ran = CliRunner().invoke(build_app(), ["batch", f"configs/{name}.toml"], catch_exceptions=False)
    assert "dining: 4 matched / 4 candidates" in ran.stderr
    assert pl.read_csv("closest.csv").select(IDS).rows() == [("P1", "T1"), ("P2", "T2"), ("P3", "T3")]
    assert pl.read_csv("batch-notes.csv").height >= 30
    assert CliRunner().invoke(build_app(), ["batch", "configs/batch-rules.toml", "-q"]).output == ""


def test_a_keyed_job_finds_the_groups_that_a_match_finds(parties, quick):
    left, right = (table.head(80) for table in parties)
    # The last row is paid in 2 parts, and the one before it in 15.
    parts = []
    for whole, count in zip(right.tail(2).to_dicts(), (15, 2), strict=True):
        cents = [int(whole["amount"] * 100) // count - 3 * number for number in range(1, count)]
        cents.append(int(whole["amount"] * 100) - sum(cents))
        parts += [whole | {"id": f"{whole['id']}-{at}", "amount": Decimal(each) / 100} for at, each in enumerate(cents)]
    right = pl.concat([right.head(78), pl.DataFrame(parts, right.schema)])
    left = left.with_columns(pl.when(pl.col("id") == "L78").then(pl.lit("other")).otherwise("email").alias("email"))
    right = right.with_columns(
        email=pl.when(pl.col("id").str.starts_with("R78")).then(pl.lit("other")).otherwise("email")
    )
    expected = {("L" + part["id"][1:3], part["id"]) for part in parts}
    for found in (er.batch({"keys": ["email"]}, left=left, right=right), er.match(left, right)):
        assert set(found.filter(pl.col("right_id").str.contains("-"))["left_id", "right_id"].rows()) == expected
