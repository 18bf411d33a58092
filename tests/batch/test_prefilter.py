from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import er
from er.jobs.batch import sources

pytestmark = pytest.mark.usefixtures("quick")


def pairs(left, right, **job):
    tables = {"left": pl.DataFrame(left), "right": pl.DataFrame(right)}
    return set(er.batch({"scorer": "rules"} | job, **tables).select("left_id", "right_id").rows())


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", "", " ", None]),
        st.sampled_from([1980, 2079, 2080, 1881, -1980, -2079, 0, None]),
        st.integers(0, 9),
    ),
    min_size=1,
    max_size=12,
)


@settings(max_examples=20, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ROWS, ROWS)
def test_rules_give_what_a_loop_over_whole_cents_gives(left, right):
    def table(rows):
        cells = [
            (key, None if cents is None else cents / 100, date(2025, 1, 1) + timedelta(day)) for key, cents, day in rows
        ]
        return pl.DataFrame(cells, {"key": pl.String, "amount": pl.Float64, "date": pl.Date}, orient="row")

    wanted = {
        (str(i), str(j))
        for i, (key, cents, day) in enumerate(left, 1)
        for j, (other_key, other_cents, other_day) in enumerate(right, 1)
        if key == other_key and key in ("a", "b") and None not in (cents, other_cents)
        if 20 * abs(cents - other_cents) <= abs(cents) and abs(day - other_day) <= 7
    }
    assert pairs(table(left), table(right), keys=["key"], within={"amount": "5%", "date": "7d"}) == wanted


def test_a_share_is_of_the_left_value_and_includes_its_bounds():
    right = {"amount": [18.80, 18.81, 20.79, 20.80, float("nan")]}
    assert pairs({"amount": [19.80, float("nan")]}, right, within={"amount": "5%"}) == {("1", "2"), ("1", "3")}


def test_days_count_dates_and_hours_count_time():
    left, right = {"at": [datetime(2025, 1, 1, 8)]}, {"at": [datetime(2025, 1, 2, 8), datetime(2025, 1, 2, 23)]}
    assert pairs(left, right, within={"at": "1d"}) == {("1", "1"), ("1", "2")}
    assert pairs(left, right, within={"at": "24h"}) == {("1", "1")}


def test_text_is_read_as_every_command_reads_it_and_columns_may_differ_in_name():
    left = {"Betrag": ["1.250,00 €", "kaputt"], "Datum": ["03.04.2025", "25.04.2025"], "nr": [7.0, None]}
    right = {"total": [1251.0, 1.25], "day": [date(2025, 4, 3)] * 2, 'customer "no"; --': ["7", "7"]}
    job = {"keys": ['nr=customer "no"; --'], "within": {"Betrag=total": 1, "Datum=day": "0d"}, "scorer": "rules"}
    with pytest.warns(UserWarning, match='"kaputt" are not amounts'):
        result = er.batch(job, left=pl.DataFrame(left), right=pl.DataFrame(right))
    assert result.rows() == [("1", "1", None, 1.0, "match", None)]


def test_a_dry_run_prints_sql_that_gives_the_result_and_leaves_nothing(job, capsys):
    counts = er.batch(job, dry_run=True)
    printed = capsys.readouterr().out
    assert sorted(path.name for path in Path().iterdir()) == ["left.parquet", "right.parquet"]
    result = er.batch(job, scorer="rules", report="report.csv")
    assert sorted(duckdb.execute(printed).fetchall()) == sorted(result.select("left_id", "right_id", "segment").rows())
    assert counts.equals(pl.read_csv("report.csv").select("segment", "candidates"))
    assert f"Total: {result.height} candidates" in printed


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_key_that_would_explode_the_join_is_named(dry_run):
    table = pl.DataFrame({"email": ["none@example.com"] * 1500 + ["ann@example.com"] + [None] * 2000})
    with pytest.raises(er.UserError, match=r'email = "none@example\.com" stands in 1,500 left .* 2,250,000 pairs'):
        er.batch({"keys": ["email"]}, left=table, right=table, dry_run=dry_run)


@pytest.mark.parametrize("scorer", ["rules", "model"])
def test_no_shared_key_gives_an_empty_result_and_a_hint(job, parties, scorer, capsys):
    other = parties[1].with_columns(pl.col("email").str.reverse())
    assert er.batch(job, right=other, scorer=scorer, tell=print).shape == (0, 6)
    assert "same secret" in capsys.readouterr().out


def test_large_csv_files_are_streamed_to_the_same_result(job, parties, monkeypatch):
    wanted = er.batch(job, scorer="rules")
    parties[0].write_csv("left.csv")
    monkeypatch.setattr(sources, "LARGEST_UNTIDY_BYTES", 10)
    monkeypatch.setattr(sources, "read_table", None)
    assert er.batch(job, scorer="rules", left="left.csv").equals(wanted)


def test_streamed_csv_files_obey_the_encoding_unless_they_state_their_own(monkeypatch):
    monkeypatch.setattr(sources, "LARGEST_UNTIDY_BYTES", 10)
    job = {"left": "left.csv", "right": pl.DataFrame({"town": ["Łódź"]}), "keys": "town", "scorer": "rules"}
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1250"):
        Path("left.csv").write_text("id,town\nż1,Łódź\n2,Lodz\n", encoding)
        assert er.batch(job, encoding="cp1250")["left_id"].to_list() == ["ż1"]
    for wrong, cause in (("ascii", "not valid ascii"), ("klingon", "Unknown encoding"), (None, "left.csv.*--encoding")):
        with pytest.raises(er.UserError, match=cause):
            er.batch(job, encoding=wrong)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("name", ["export[1]", "export?", "export*"])
def test_a_file_name_is_no_pattern(monkeypatch, name, suffix):
    monkeypatch.setattr(sources, "LARGEST_UNTIDY_BYTES", 1)
    for folder in ("jobs[1]", "jobs1"):
        Path(folder).mkdir()
        for stem in (name, "export1", "other"):
            with Path(folder, f"{stem}.{suffix}").open("wb") as file:
                getattr(pl.DataFrame({"id": [f"{folder} {stem}"], "key": ["a"]}), f"write_{suffix}")(file)
    job = Path("jobs[1]/job.toml")
    job.write_text(f'left = "{name}.{suffix}"\nright = "oth*.{suffix}"\nkeys = ["key"]\nscorer = "rules"\n')
    result = er.batch(job, workspace="work[1]", output="jobs[1]/out[1].jsonl")
    assert result.select("left_id", "right_id").rows() == [(f"jobs[1] {name}", "jobs[1] other")]


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "+05:30"])
def test_a_zoned_time_keeps_its_local_day(zone):
    instant = datetime(2025, 2, 28, 19, tzinfo=UTC)
    Path("paid").mkdir()
    pq.write_table(pa.table({"id": ["east"], "at": pa.array([instant], pa.timestamp("us", zone))}), "paid/1.parquet")
    pq.write_table(
        pa.table({"id": ["west"], "at": pa.array([instant], pa.timestamp("us", "-03:30"))}), "paid/2.parquet"
    )
    job = {"left": "paid", "scorer": "rules"}
    days = pl.DataFrame({"id": ["Feb", "Mar"], "at": [date(2025, 2, 28), date(2025, 3, 1)]})
    found = er.batch(job, right=days, within={"at": "0d"})
    assert found.select("left_id", "right_id").rows() == [("east", "Mar"), ("west", "Feb")]
    assert er.batch(job, right=pl.DataFrame({"at": [instant]}), within={"at": "1s"}).height == 2
    assert er.batch(job, right=pl.DataFrame({"at": [instant]}), keys="at").height == 2


def test_periods_and_very_long_decimals_in_parquet_keep_their_values():
    import pandas as pd

    table = pa.Table.from_pandas(pd.DataFrame({"day": pd.period_range("2025-03-01", periods=2, freq="D")}))
    pq.write_table(table, "days.parquet")
    pq.write_table(pa.table({"card": pa.array([10**19, 10**19 + 1], pa.decimal256(76, 38))}), "cards.parquet")
    right = pl.DataFrame({"day": [date(2025, 3, 2)], "card": [str(10**19 + 1)]})
    for key in ("day", "card"):
        result = er.batch({"left": f"{key}s.parquet", "keys": key, "scorer": "rules"}, right=right)
        assert result["left_id"].to_list() == ["2"]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl", "out.xlsx", "out.parquet"])
def test_every_format_is_written_and_text_stays_text(name):
    from er.tables.read import read_table

    table = pl.DataFrame({"id": ["=1+1"], "key": [5]})
    er.batch({"keys": "key", "scorer": "rules"}, left=table, right=table, output=name)
    assert read_table(name).frame["left_id"].to_list() == ["=1+1"]
    assert not name.endswith("sv") or "'=1+1" in Path(name).read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kees": 1}, "unknown setting kees"),
        ({"format": 2}, "Upgrade er"),
        ({"keys": [1], "unit_size": 0}, "keys must be a list.*unit_size must be"),
        ({"keys": ["mail"]}, 'no column "mail".*Did you mean "email"'),
        ({"within": {"amount": "5 percent"}}, "is no tolerance"),
        ({"within": {"date": 7}}, "Dates need a unit"),
        ({"within": {"amount": "7d"}}, "must hold dates"),
        ({"within": {"segment": "5%"}}, "needs amounts"),
        ({"scorer": "magic"}, "scorer must be"),
        ({"scorer": "absent:function"}, "Cannot load the scorer"),
        ({"scorer": "rules", "keys": [], "within": {}}, "needs keys or within"),
        ({"left": "absent.parquet"}, "Cannot read absent.parquet"),
        ({"left": "damaged.parquet"}, "damaged.parquet"),
        ({"left_id": "segment"}, 'repeated ids, such as "dining"'),
        ({"output": "left.parquet"}, "also an input"),
        ({"report": "result.parquet"}, "Cannot write result.parquet"),
        (
            {"left": pl.DataFrame({"email": ["a"], "segment": ["b"], "amount": [1], "date": ["03/04/2025"]})},
            "date_order",
        ),
    ],
)
def test_mistakes_name_their_cause_and_keep_the_old_output(job, change, cause):
    Path("result.parquet").write_text("old")
    Path("damaged.parquet").write_text("PAR1 and no more")
    with pytest.raises(er.UserError, match=cause):
        er.batch(job | change)
    assert Path("result.parquet").read_text() == "old"


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("dropped", [[], ["id"]], ids=["with ids", "without"])
def test_a_row_of_two_overlapping_downloads_counts_once(parties, suffix, dropped):
    statement = parties[0].head(24).drop(dropped).sort("date")
    Path("bank").mkdir()
    for name, download in (("early", statement.head(16)), ("late", statement.tail(16))):
        getattr(download, f"write_{suffix}")(f"bank/{name}.{suffix}")
    job = {"left": "bank", "keys": ["email", "amount"], "scorer": "rules"}
    result = er.batch(job, right=parties[1], tell=lambda _: None)
    assert result.height == result["right_id"].n_unique() == 24
