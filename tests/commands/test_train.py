import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import mlflow
import polars as pl
import pytest
from typer.testing import CliRunner

import er
from er.cli import build_app
from er.learning.synthetic.private_ledger import private_ledger
from er.tracking.page import _answers
from er.workspace.adaptation import Correction

PAIR = ["left_id", "right_id"]
BANK, NOTES, TRUTH = private_ledger(240)
NEXT_YEAR = private_ledger(240, year=2026)


@pytest.fixture(autouse=True)
def _no_server_and_no_stray_files(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)


def judged(pairs, truth=TRUTH):
    marked = pairs.select(PAIR).join(truth.with_columns(verdict=pl.lit("match")), on=PAIR, how="left")
    return marked.with_columns(pl.col("verdict").fill_null("no_match"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A workspace with verdicts on the most doubtful pairs and a model trained on them, and what training said."""
    folder, said = tmp_path_factory.mktemp("trained"), []
    doubtful = er.match(BANK, NOTES, workspace=folder).drop_nulls(PAIR).sort("confidence", *PAIR).head(50)
    strangers = TRUTH.head(6).with_columns(pl.col("right_id").reverse())
    er.audit(BANK, NOTES, judged(pl.concat([doubtful.select(PAIR), strangers])), workspace=folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        return folder, er.train(BANK, NOTES, workspace=folder, tell=said.append), said[-1]


@pytest.fixture
def workspace(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / ".er")


def error(bank, notes, truth):
    return 1 - dict(er.evaluate(er.match(bank, notes), truth).rows())["f1"]


def model_used(*tables):
    said = []
    er.match(*tables, tell=said.append)
    return "".join(message.partition("trained model ")[2].rstrip(".") for message in said)


def test_training_learns_aliases_and_reports_an_interval(trained):
    _, table, summary = trained
    assert table.select("model", "status").rows() == [("shipped", "replaced"), ("v1", "promoted")]
    assert table["f1"][1] > table["f1"][0] and table["precision_low"][1] < 0.998
    assert "Aliases:" in summary and "95% interval" in summary and "too few to prove" in summary


def test_what_was_learned_helps_next_year_and_can_be_rolled_back(workspace):
    taught = error(*NEXT_YEAR)
    assert er.models(rollback=True)["status"].to_list() == ["inactive"]
    assert taught < 2 / 3 * error(*NEXT_YEAR)
    with pytest.raises(er.UserError, match="nothing to roll back"):
        er.models(rollback=True)
    assert er.models(rollback=1)["status"].to_list() == ["active"]


def test_a_model_applies_to_its_own_columns_only(workspace):
    bank, notes = BANK.head(20), NOTES.head(20)
    assert model_used(notes, bank.select("payee", "amount", "date")) == "v1"
    assert model_used(bank.rename({"payee": "shop"}), notes) == ""


def test_a_model_from_another_release_keeps_only_its_aliases_and_a_newer_format_is_refused(workspace):
    path = workspace / "models" / "v1.json"
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"lessons": stored["lessons"] | {"base": "older"}}))
    assert "train again" in model_used(BANK.head(20), NOTES.head(20))
    path.write_text(json.dumps(stored | {"format": 99}))
    with pytest.raises(er.UserError, match="format 99"):
        er.match(BANK, NOTES)


def test_the_same_labels_again_change_nothing(workspace):
    assert er.train(NOTES, BANK.reverse()).select("model", "status").rows() == [("v1", "kept")]
    assert er.models().height == 1


def test_a_reconciliation_trains_a_second_model_that_inherits_aliases(workspace):
    table = er.train(*NEXT_YEAR[:2], labels=NEXT_YEAR[2])
    assert table["model"][1] == "v2" and table["labels"][1] > NEXT_YEAR[2].height
    aliases = er.models(compare=["v1", "v2"]).filter(pl.col("item").str.starts_with("alias "))
    assert aliases["v1"].count() and not aliases["v2"].has_nulls()
    assert len(list(workspace.rglob("labelled_pairs.parquet"))) == 2, "a copied workspace keeps its own files"


def test_a_worse_model_is_kept_on_file_but_not_used(workspace, monkeypatch):
    monkeypatch.setattr("er.teaching.training.fit_correction", lambda *given: Correction(shift=-9.0))
    table = er.train(*NEXT_YEAR[:2], labels=NEXT_YEAR[2])
    assert table["status"].to_list() == ["kept", "refused"]
    assert er.train(*NEXT_YEAR[:2], labels=NEXT_YEAR[2]).select("model", "status").rows() == [("v2", "refused")]
    assert er.models().select("model", "status").rows() == [("v1", "active"), ("v2", "refused")]


@pytest.mark.parametrize(
    ("labels", "message"),
    [(None, "Too few labels"), (judged(TRUTH.head(4)), "Too few labels"), (judged(TRUTH), "Only one class")],
)
def test_too_few_labels_or_one_class_change_nothing(labels, message):
    with pytest.raises(er.UserError, match=message):
        er.train(BANK, NOTES, labels=labels)
    assert not list(Path().iterdir())


def test_the_models_command_lists_compares_and_names_unknown_models(trained):
    def run(*words):
        return CliRunner().invoke(build_app(), ["models", *words], catch_exceptions=False).stdout

    where = "--workspace", str(trained[0])
    assert "\nv1,active," in run(*where) == run("list", *where)
    assert 'alias ""' in run(*where, "compare")
    with pytest.raises(er.UserError, match=r'no model "v7"\. It has: v1'):
        run("rollback", "v7", *where)


def test_mlflow_has_the_run_the_dataset_and_a_pyfunc_that_scores_pairs(trained, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{trained[0] / 'mlflow.db'}")
    client, run_id = mlflow.MlflowClient(), er.models(trained[0])["run_id"].item()
    run = client.get_run(run_id)
    assert run.data.params["precision"] == "0.998" and run.data.metrics["f1"] > run.data.metrics["shipped_f1"]
    assert run.inputs.dataset_inputs[0].dataset.name == "labelled_pairs"
    files = {"calibration.png", "precision_recall.png", "thresholds.json", "labelled_pairs.parquet"}
    files.add("labelled_pairs.csv")  # which MLflow's page can show
    assert files <= {each.path for each in client.list_artifacts(run_id)}
    assert not list(trained[0].rglob("*.pkl"))

    model = mlflow.pyfunc.load_model(f"models:/{client.search_registered_models()[0].name}@promoted")
    bank, notes, truth = NEXT_YEAR
    pairs = pl.concat([truth.head(20), truth.slice(20, 20).with_columns(pl.col("right_id").reverse())])
    pairs = pairs.join(bank.select(pl.all().name.prefix("left_")), on="left_id", maintain_order="left")
    pairs = pairs.join(notes.select(pl.all().name.prefix("right_")), on="right_id", maintain_order="left")
    confidence = model.predict(pairs.to_pandas())["confidence"]
    assert confidence[:20].median() > 0.9 and confidence[20:].median() < 0.1


@contextmanager
def mlflow_page(workspace):
    command = [Path(sys.executable).with_name("er"), "models", "ui", "--no-browser", "--workspace", workspace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def test_a_real_server_gets_the_run_after_one_notice(workspace, monkeypatch):
    notices = []
    with mlflow_page(workspace) as page:
        address, _, view = page.partition("/#")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        client = mlflow.MlflowClient(address)
        assert view.startswith(f"/experiments/{client.get_experiment_by_name('train').experiment_id}/runs")

        def refuse(message):
            raise er.UserError(message)

        with pytest.raises(er.UserError, match="financial data"):
            er.train(BANK, NOTES, labels=TRUTH.head(20), workspace="other", announce=refuse)
        assert len(client.search_model_versions()) == 1
        for labels in (TRUTH.head(20), TRUTH.tail(20)):
            er.train(BANK, NOTES, labels=labels, workspace="other", announce=notices.append)
        assert len(notices) == 1 and address in notices[0]
        assert client.get_run(er.models("other")["run_id"][-1]).info.status == "FINISHED"
        assert len(client.search_model_versions()) == 3
    assert not Path("other/mlflow.db").exists() and os.environ["MLFLOW_TRACKING_URI"] == address


@pytest.fixture(scope="module")
def default_server(tmp_path_factory):
    """`mlflow server` as it comes, which keeps the files itself: its address and its folder."""
    folder = tmp_path_factory.mktemp("server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--port", str(port), "--workers", "1"]
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True) as process:
        try:
            while not _answers(port):
                assert process.poll() is None
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}", folder
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_a_default_server_gets_no_labels_if_it_refuses_the_model_and_nothing_else_of_the_users(
    default_server, monkeypatch
):
    address, files = default_server
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    Path("pyproject.toml").write_text('[project]\nname = "private-app"\nversion = "1"\n')
    Path("uv.lock").write_text("version = 1\n")
    client = mlflow.MlflowClient(address)
    with monkeypatch.context() as patch:
        patch.setattr("er.teaching.publish.registered_name", lambda version: "")
        with pytest.raises(er.UserError, match="Cannot log to MLflow"):
            er.train(BANK, NOTES, labels=TRUTH.head(20), announce=print)
    assert not list(files.rglob("*.parquet")) and er.models().is_empty()

    client.delete_experiment(client.get_experiment_by_name("train").experiment_id)
    er.train(BANK, NOTES, labels=TRUTH.head(20), announce=print)
    run = client.get_run(er.models()["run_id"].item())
    assert run.info.status == "FINISHED" and run.info.artifact_uri.startswith("mlflow-artifacts:")
    assert run.inputs.dataset_inputs[0].dataset.name == "labelled_pairs"
    assert set(run.data.tags) == {"mlflow.runName", "promoted", "refusal", "er.version"}
    logged = [path.name for path in files.rglob("*")]
    assert logged.count("labelled_pairs.parquet") == 1 and not {"pyproject.toml", "uv.lock"} & set(logged)
    assert promoted_model().version.name == "v1"


def promoted_model():
    name = mlflow.MlflowClient().search_registered_models()[0].name
    return mlflow.pyfunc.load_model(f"models:/{name}@promoted").unwrap_python_model()


def test_a_moved_workspace_keeps_its_files_and_registered_models(workspace, monkeypatch):
    er.models()
    moved = workspace.rename(workspace.with_name("Bücher 2025"))
    run_id = er.models(moved)["run_id"].item()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{moved / 'mlflow.db'}")
    source = mlflow.data.get_source(mlflow.MlflowClient().get_run(run_id).inputs.dataset_inputs[0].dataset)
    assert Path(source.load()).is_relative_to(moved)
    assert "labelled_pairs.parquet" in {each.path for each in mlflow.MlflowClient().list_artifacts(run_id)}
    assert promoted_model().version.name == "v1"


def open_to_others(folder):
    """The files with content that another user could read."""
    return [
        path
        for path in folder.rglob("*")
        if path.is_file() and path.stat().st_size
        if all(step.stat().st_mode & 0o077 for step in (path, *path.parents) if step.is_relative_to(folder))
    ]


def test_training_in_an_existing_folder_is_private_and_leaves_the_folder_as_it_was():
    (folder := Path("books")).mkdir()
    folder.chmod(0o755)
    er.train(BANK, NOTES, labels=TRUTH.head(20), workspace=folder)
    assert not open_to_others(folder) and folder.stat().st_mode & 0o777 == 0o755
    assert list(Path().iterdir()) == [folder]

    for path in folder.rglob("*"):  # as 0.1.0 left them
        path.chmod(0o755)
    assert open_to_others(folder)
    er.models(folder, rollback="v1")
    assert not open_to_others(folder)


def test_a_server_that_does_not_answer_is_a_clear_error(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:secret@127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        with pytest.warns(UserWarning, match="financial"), pytest.raises(er.UserError, match="not answer") as raised:
            er.train(BANK, NOTES, labels=TRUTH)
    assert "secret" not in str(raised.value) and er.models().is_empty()


def test_one_model_can_be_named_without_a_list(trained):
    assert er.models(trained[0], compare="v1").columns == ["item", "v1"]
