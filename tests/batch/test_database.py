import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlsplit

import polars as pl
import pytest

import er
from er.jobs.batch.output import COLUMNS
from er.jobs.batch.remote import write_target
from er.tables.database import database_table
from er.tables.read import read_table

PROJECT = Path(__file__).parents[2]
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"


@pytest.mark.parametrize("change", [{"scorer": "rules"}, {"scorer": "model"}, {"keys": [], "unit_size": 1000}])
def test_postgresql_and_files_give_the_same_result(job, database, quick, change):
    wanted = er.batch(job | change)
    assert wanted.height >= 230
    assert er.batch(job | change | database.places).equals(wanted)


def test_one_side_may_be_a_file(job, database, quick):
    assert er.batch(job, scorer="rules", left=database.places["left"]).equals(er.batch(job, scorer="rules"))


def test_step_one_runs_in_the_database(job, database, capsys):
    counts = er.batch(job | database.places, dry_run=True)
    printed = capsys.readouterr().out
    assert "Runs in postgresql" in printed
    assert len(database.sql(printed[: printed.index(";")])) == counts["candidates"].sum() > 240


def test_untidy_text_is_not_left_to_the_database_to_read(job, database, quick):
    wanted = er.batch(job, scorer="rules")
    database.sql("ALTER TABLE partner ALTER date TYPE text USING to_char(date, 'DD/MM/YYYY')")
    with pytest.warns(UserWarning, match="copied to DuckDB"):
        assert er.batch(job | database.places, scorer="rules").equals(wanted)


def test_the_example_writes_a_table_and_replaces_it_only_when_told(database, quick, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", database.url)
    example = PROJECT / "configs/batch-database.toml"
    first = er.batch(example)
    database.sql("CREATE VIEW nightly AS SELECT * FROM overlap")
    with pytest.raises(er.UserError, match="--replace"):
        er.batch(example, scorer="rules")
    assert sorted(database.sql("SELECT * FROM overlap")) == sorted(first.rows())
    second = er.batch(example, scorer="rules", replace=True)
    assert database.sql("SELECT COUNT(*) FROM nightly") == [(second.height,)] != [(first.height,)]
    with pytest.raises(er.UserError, match="also an input"):
        er.batch(example, output=f"{database.url}?table=public.partner", replace=True)
    assert database.sql(TABLES) == [("overlap",), ("partner",), ("provider",)]


@pytest.mark.parametrize(
    ("setup", "source", "target"),
    [
        ("SELECT 1", "partner", "postgres://er@localhost:{port}/postgres?table=partner&schema=public"),
        ("CREATE VIEW recent AS SELECT * FROM partner", "recent", "{url}?table=partner"),
        ("CREATE VIEW recent AS SELECT * FROM partner", "partner", "{url}?table=recent"),
        ("CREATE TABLE every (); ALTER TABLE partner INHERIT every", "partner", "{url}?table=every"),
        ("CREATE TABLE every (LIKE partner); ALTER TABLE partner INHERIT every", "every", "{url}?table=partner"),
        (
            "CREATE TABLE ids AS SELECT id FROM partner; ALTER TABLE ids ADD PRIMARY KEY (id);"
            "ALTER TABLE partner ADD FOREIGN KEY (id) REFERENCES ids ON DELETE CASCADE",
            "partner",
            "{url}?table=ids",
        ),
    ],
)
def test_an_input_is_never_replaced_under_another_name(job, database, quick, setup, source, target):
    database.sql(setup)
    target = target.format(url=database.url, port=urlsplit(database.url).port)
    with pytest.raises(er.UserError, match="also an input"):
        er.batch(job, right=f"{database.url}?table={source}", output=target, scorer="rules", replace=True)
    assert database.sql("SELECT COUNT(*) FROM partner") == [(240,)]


@pytest.mark.parametrize(
    "target",
    [
        "sqlite:///./books.db?table=bank",
        "sqlite+pysqlite:///{folder}/books.db?table=main.BANK",
        "sqlite:///file:books.db?uri=true&table=bank",
        "sqlite:///link.csv?table=bank",
        "sqlite:///books.db?table=ledger",
        "link.csv",
    ],
)
def test_an_sqlite_input_is_never_replaced_under_another_name(quick, target):
    with closing(sqlite3.connect("books.db")) as connection:
        connection.executescript(
            "CREATE TABLE bank AS SELECT 1 AS id, 'a' AS k; CREATE TABLE ledger AS SELECT * FROM bank;"
            "CREATE VIEW notes AS SELECT * FROM ledger; CREATE TABLE pairs (old)"
        )
    Path("link.csv").hardlink_to("books.db")
    before = Path("books.db").read_bytes()
    job = {"left": "sqlite:///books.db?table=bank", "right": "sqlite:///books.db?table=notes", "keys": "k"}
    with pytest.raises(er.UserError, match="also an input"):
        er.batch(job, scorer="rules", output=target.format(folder=Path.cwd()), replace=True)
    assert Path("books.db").read_bytes() == before
    assert er.batch(job, scorer="rules", output="sqlite:///./books.db?table=pairs", replace=True).height == 1


@pytest.mark.parametrize("setting", ["PGTZ", "the database's"])
def test_a_timestamptz_keeps_its_local_day(database, quick, monkeypatch, request, setting):
    if setting == "PGTZ":
        monkeypatch.setenv("PGTZ", "Asia/Kolkata")
    else:
        request.addfinalizer(lambda: database.sql("ALTER DATABASE postgres RESET ALL"))
        database.sql("ALTER DATABASE postgres SET timezone = 'Asia/Kolkata'")
        database.sql("ALTER DATABASE postgres SET datestyle = German")
    database.sql("CREATE TABLE paid AS SELECT 1 AS id, timestamptz '2025-03-01 00:30+05:30' AS at")
    database.sql("CREATE TABLE noted AS SELECT * FROM (VALUES (1, date '2025-02-28'), (2, '2025-03-01')) v (id, at)")
    paid, noted = (f"{database.url}?table={name}" for name in ("paid", "noted"))
    assert read_table(paid).frame["at"].to_list() == ["2025-03-01 00:30:00"]
    for right in (noted, read_table(noted).frame):
        result = er.batch({"left": paid, "right": right, "within": {"at": "0d"}, "scorer": "rules"})
        assert result["right_id"].to_list() == ["2"]
    in_london = pl.select(at=pl.datetime(2025, 2, 28, 19, time_zone="Europe/London"))
    assert er.batch({"left": paid, "right": in_london, "within": {"at": "1s"}, "scorer": "rules"}).height == 1


def test_a_write_that_fails_leaves_the_old_table(database):
    def frames():
        yield pl.DataFrame([("a", "b", None, 1.0, "match", 0.0)], COLUMNS, orient="row")
        yield pl.DataFrame([("a", "b", None, "sure", "match", 0.0)], COLUMNS, orient="row")

    with pytest.raises(er.UserError, match="sure"):
        write_target(database_table(database.url, "partner"), frames(), COLUMNS, replace=True)
    assert database.sql("SELECT COUNT(*) FROM partner") == [(240,)]
    assert database.sql(TABLES) == [("partner",), ("provider",)]


def test_names_are_quoted(database, quick):
    name, column = 'Odd "x"; DROP TABLE partner; --', "select :a 5%s"
    database.sql(f'''CREATE TABLE "Odd ""x""; DROP TABLE partner; --" AS SELECT 1 AS "ID", 'k' AS "{column}"''')
    source = {"url": database.url, "table": name}
    job = {"left": source, "right": source, "output": source | {"table": f"{name}%"}, "keys": [column]}
    er.batch(job, scorer="rules")
    assert read_table(f"{database.url}?table={quote(name + '%')}").frame.rows() == [
        ("1", "1", None, "1", "match", None)
    ]
    assert len(database.sql(TABLES)) == 4


def test_other_commands_read_a_url(database, job):
    assert read_table(f"{database.url}?table=provider").frame.reverse().equals(read_table("left.parquet").frame)
    assert er.convert(f"{database.url}?table=provider").height == 240


def test_awkward_values_are_read(database, monkeypatch):
    monkeypatch.setenv("PGTZ", "UTC")
    database.sql("CREATE TABLE odd (at timestamptz, day date, amount numeric, tags text[], done boolean)")
    database.sql("INSERT INTO odd VALUES ('2025-01-01 03:30+02', '2025-01-31', 1 / 8.0, '{a,b}', true)")
    database.sql("INSERT INTO odd VALUES (NULL, 'infinity', 'NaN', NULL, NULL)")
    wanted = [("2025-01-01 01:30:00", "2025-01-31", "0.125", "a; b", "true"), (None,) * 5]
    assert read_table(f"{database.url}?table=odd").frame.rows() == wanted


def test_sqlite_is_read_and_written(quick):
    with closing(sqlite3.connect("books.db")) as connection:
        connection.executescript(
            "CREATE TABLE t (id, day date, amount real); INSERT INTO t VALUES (1, '2025-01-31', 2.5)"
        )
    source, target = (f"sqlite:///books.db?table={name}" for name in ("t", "pairs"))
    er.batch({"left": source, "right": source, "output": target, "within": {"day": "1d"}, "scorer": "rules"})
    assert read_table(target).frame.rows() == [("1", "1", None, "1", "match", None)]
    with pytest.raises(er.UserError, match="no such file"):
        read_table("sqlite:///absent.db?table=t")
    assert not Path("absent.db").exists()


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("postgresql://er:hunter2@{server}/postgres?table=provider", "password authentication failed"),
        ("postgresql://er:hun@hunter2@{server}/postgres?table=provider", 'more than one "@"'),
        ("postgresql://er@{server}/postgres?table=provider&password=hunter2", "not password"),
        ("postgresql://er:hunter2@{server}/postgres", "names no table"),
        ("postgresql://er:hunter2@{server}x/postgres", "cannot be read"),
        ("nothing://er:hunter2@{server}/postgres?table=t", "No SQLAlchemy driver"),
        ("postgresql://er:${{ER_TEST_UNSET}}@{server}/postgres?table=t", "ER_TEST_UNSET, which is not set"),
        ("postgresql://er@{server}/postgres?table=t", "Found: partner, provider"),
        ("postgresql://er@{server}/postgres?table=provider&sslmode=require", "refuses SSL"),
    ],
)
def test_mistakes_are_explained_without_the_password(database, address, cause):
    with pytest.raises(er.UserError, match=cause) as raised:
        read_table(address.format(server=database.url.split("@")[1].split("/")[0]))
    assert "hunter2" not in str(raised.value)


def test_the_run_is_logged_and_the_password_is_nowhere(job, database, monkeypatch, capsys):
    from mlflow import MlflowClient

    monkeypatch.setenv("WAREHOUSE_PASSWORD", database.password)
    monkeypatch.delenv("PGPASSWORD")
    url = database.url.replace("er@", "er:${WAREHOUSE_PASSWORD}@")
    places = {
        side: f"{url}?table={name}" for side, name in (("left", "provider"), ("right", "partner"), ("output", "o"))
    }
    result = er.batch(job | places, threshold=0.9, workers=1, tell=print)
    client = MlflowClient(f"sqlite:///{Path('.er/mlflow.db').absolute()}")
    (run,) = client.search_runs([client.get_experiment_by_name("batch").experiment_id])
    assert run.data.params.items() >= {"threshold": "0.9", "within.amount": "5%", "engine": "postgresql"}.items()
    assert run.data.metrics["matched.fuel"] == result.filter(segment="fuel", decision="match").height
    written = [file.read_bytes() for file in Path().rglob("*") if file.is_file()]
    assert not any(b"w0rd" in content for content in [*written, "".join(capsys.readouterr()).encode()])


def test_a_table_of_the_first_release_gains_the_difference_and_keeps_its_view(database, job, quick):
    database.sql("CREATE TABLE early (left_id text, right_id text, segment text, confidence float8, decision text)")
    database.sql("CREATE VIEW early_view AS SELECT left_id FROM early")
    try:
        result = er.batch(job, output=f"{database.url}?table=early", replace=True)
        assert database.sql("SELECT COUNT(*) FROM early_view") == [(result.height,)]
        assert database.sql("SELECT COUNT(difference) FROM early") == [(result.height,)]
    finally:
        database.sql("DROP TABLE early CASCADE")
