"""The model registered in MLflow gives the answers of `er match`, here and in an environment of its own."""

import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from io import StringIO
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import mlflow
import pandas as pd
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

import er
from er.teaching.environment import install_torch_first
from er.teaching.scoring import score_pairs
from er.tracking.page import _answers

DATA = Path(__file__).parents[2] / "data"
ANSWER = ["confidence", "decision", "reason"]
SETTINGS = {"aliases": {"the glass man": "Pemberly Glazing"}, "no_partner": ["window cleaner"], "within": "date=40d"}
MORE_BANK = """id,date,amount,currency,counterparty,account,reference
X1,2025-04-09,-47.00,GBP,Fenwick Florists,00418822,TILL A
X2,2025-04-09,-47.00,GBP,Fenwick Florists,00418822,TILL B
X3,2025-04-11,-212.00,GBP,Pemberly Glazing,00771930,
"""
MORE_NOTES = """id,note
Y1,"Fenwick Florists £47, 9 April"
Y2,"the glass man, £212 into account 00771930, 11 April"
"""
BANK, NOTES = (
    pl.concat(pl.read_csv(each, infer_schema=False) for each in (DATA / name, StringIO(more)))
    for name, more in (("bank.csv", MORE_BANK), ("notes.csv", MORE_NOTES))
)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        er.train(BANK, NOTES, labels=DATA / "truth.csv", workspace=folder, **SETTINGS)
    er.models(folder, rollback="v1")  # active, whether or not it was promoted
    return folder


@pytest.fixture(scope="module")
def result(workspace):
    return er.match(BANK, NOTES, workspace=workspace, tell=print, **SETTINGS)


@pytest.fixture(scope="module")
def saved(workspace):
    return next(workspace.rglob("MLmodel")).parent


@pytest.fixture(scope="module")
def model(saved):
    return mlflow.pyfunc.load_model(str(saved))


def answer(model, pairs):
    return pl.from_pandas(model.predict(pairs))


def lines(*ids):
    pairs = pl.DataFrame(list(ids), {"left_id": pl.String, "right_id": pl.String}, orient="row")
    for side, table in (("left", BANK), ("right", NOTES)):
        pairs = pairs.join(table.select(pl.all().name.prefix(f"{side}_")), f"{side}_id", "left", maintain_order="left")
    return pairs


def test_every_line_of_a_result_gets_the_same_answer_in_any_order(model, result):
    assert set(result["decision"]) == {"match", "review", "unmatched", "cleared"}
    assert result["group"].count() >= 4 and result["ambiguous"].any()
    for each in (result, result.sample(fraction=1, shuffle=True, seed=0), pl.concat([result, result.head(3)])):
        assert_frame_equal(answer(model, each), each[ANSWER])


def test_typed_columns_and_missing_or_repeated_ids_decide_alike(model, result):
    typed = pd.read_csv(StringIO(result.write_csv()), parse_dates=["left_date"], dtype={"left_account": str})
    assert typed["left_amount"].dtype == float
    for pairs in (typed, result.drop("left_id", "right_id"), result.with_columns(pl.col("left_id").str.head(2))):
        assert answer(model, pairs)["decision"].to_list() == result["decision"].to_list()


def test_a_pair_that_the_match_does_not_choose_is_unmatched_and_says_why(model):
    asked = lines(("B05", "N03"), ("B04", "N03"), ("B04", "N05"), ("B02", None), ("X3", "N02"), (None, None))
    found = answer(model, pl.concat([asked, lines(("B19", "N07"))]))
    assert found["decision"].to_list() == ["match", *["unmatched"] * 6]
    assert found["confidence"][1:].max() < 0.05
    assert found["reason"][1].startswith("paired with another row; ") and "amounts differ" in found["reason"][1]
    assert (found["reason"][3], found["reason"][5]) == ("paired with another row", "the line is empty")
    late = lines(("B05", "N03"), ("B01", "N02")).with_columns(left_date=pl.Series(["2025-03-06", "2025-08-03"]))
    assert "a rule forbids it" in answer(model, late)["reason"][1]


def test_one_pair_and_no_pairs_can_be_scored(model):
    assert answer(model, lines(("B05", "N03")))["decision"].to_list() == ["match"]
    assert answer(model, lines()).columns == ANSWER


def test_it_has_a_signature_and_an_example_with_none_of_the_users_rows(model, result):
    inputs = model.metadata.get_input_schema()
    assert set(inputs.input_names()) == {name for name in result.columns if name.startswith(("left_", "right_"))}
    assert inputs.optional_input_names() == ["left_id", "right_id"]
    assert model.metadata.get_output_schema().input_names() == ANSWER
    assert answer(model, model.input_example)["confidence"].item() > 0.5
    assert not set(model.input_example.iloc[0].dropna()) & {cell for row in BANK.rows() + NOTES.rows() for cell in row}
    with pytest.raises(mlflow.MlflowException, match=r"missing inputs \['right_note'\]"):
        model.predict(result.drop("right_note"))


def test_other_models_keep_the_checks_of_mlflow(model):
    class Echo:
        def predict(self, data):
            return data

    described = mlflow.models.Model(signature=mlflow.models.infer_signature(pd.DataFrame({"a": ["text"]})))
    with pytest.raises(mlflow.MlflowException, match="Incompatible input types"):
        mlflow.pyfunc.PyFuncModel(described, Echo()).predict(pd.DataFrame({"a": [1.5]}))


def test_what_the_first_release_logged_scores_split_payments_as_a_match_does(model, result):
    kinds = {
        "left": {"date": "date", "amount": "amount", "currency": "currency", "counterparty": "name"}
        | {"account": "code", "reference": "code"},
        "right": {"note": "text"},
    }
    tables = {side: {"columns": {name: f"{side}_{name}" for name in own}, "kinds": own} for side, own in kinds.items()}
    settings = {"date_order": None, "cardinality": "one-to-one"}
    scored = score_pairs(result, model.unwrap_python_model().version, tables, settings).to_frame()["confidence"]
    assert scored.filter(result["group"].is_not_null() & (result["decision"] == "match")).min() > 0.9
    assert scored.filter(result["ambiguous"]).max() < 0.9


def test_the_requirements_name_the_models_own_wheel_and_never_er(saved):
    required = (saved / "requirements.txt").read_text().splitlines()
    assert [each for each in required if "==" not in each] == [next(saved.rglob("*.whl")).relative_to(saved).as_posix()]
    assert f"polars=={pl.__version__}" in required and not [each for each in required if each.startswith("er")]


@pytest.mark.parametrize(("installed", "first"), [("2.9.1+cpu", ["torch==2.9.1+cpu"]), ("2.9.1", []), ("", [])])
def test_a_fresh_environment_takes_the_build_of_torch_that_is_installed(installed, first, tmp_path, monkeypatch):
    monkeypatch.setattr("er.teaching.environment._installed", lambda name: installed)
    (path := tmp_path / "python_env.yaml").write_text("build_dependencies: [pip]\n")
    install_torch_first(tmp_path)
    steps = yaml.safe_load(path.read_text())["build_dependencies"]
    assert steps[2:] == first and len(steps) == 1 + 2 * len(first)


@pytest.fixture(scope="module")
def elsewhere(saved, tmp_path_factory):
    """How to start a process in an environment that has only the model's wheel, and borrows its dependencies."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"PATH": f"{python.parent}{os.pathsep}{os.defpath}", "MLFLOW_DISABLE_TELEMETRY": "true"}
    options = ["--quiet", "--no-index", "--no-deps", "--no-compile", next(saved.rglob("*.whl"))]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", *options], env=environment, check=True)
    # A folder named in a .pth file has its own .pth files ignored, and so does not lead to the checkout.
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (server := python.with_name("uvicorn")).write_text(f"#!{python}\nimport uvicorn\nuvicorn.main()\n")
    server.chmod(0o755)
    started = {"cwd": folder, "env": environment}
    found = subprocess.check_output([python, "-c", "import er; print(er.__file__)"], text=True, **started)
    assert Path(found).is_relative_to(folder)
    return [python, "-m", "mlflow", "models"], started


def test_mlflow_predicts_from_a_csv_file_with_the_wheel_alone(saved, result, elsewhere, tmp_path):
    command, started = elsewhere
    result.write_csv(tmp_path / "result.csv")
    files = ["--content-type", "csv", "-i", tmp_path / "result.csv", "-o", tmp_path / "answer.json"]
    subprocess.run([*command, "predict", "-m", saved, "--env-manager", "local", *files], check=True, **started)
    assert json.loads((tmp_path / "answer.json").read_text())["predictions"] == result[ANSWER].to_dicts()


@pytest.fixture
def ask(saved, elsewhere):
    command, started = elsewhere
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def ask(body, kind="application/json"):
        with urlopen(Request(f"http://127.0.0.1:{port}/invocations", body.encode(), {"Content-Type": kind})) as reply:
            return json.load(reply)["predictions"]

    serve = [*command, "serve", "-m", saved, "--env-manager", "local", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(serve, start_new_session=True, **started) as process:
        try:
            while not _answers(port):
                assert process.poll() is None
                time.sleep(0.2)
            yield ask
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_mlflow_serves_it_with_the_wheel_alone(saved, result, ask):
    pairs, wanted = result.select("^(left|right)_.*$"), result[ANSWER].to_dicts()
    assert ask(pairs.write_csv(), "text/csv") == wanted
    assert ask(json.dumps({"dataframe_split": {"columns": pairs.columns, "data": pairs.rows()}})) == wanted
    assert ask(json.dumps({"dataframe_records": pairs.to_dicts()})) == wanted
    assert ask(json.dumps({"inputs": pairs.to_dict(as_series=False)})) == wanted
    assert len(ask((saved / "serving_input_example.json").read_text())) == 1
    with pytest.raises(HTTPError) as refused:
        ask(pairs.filter(pl.col("right_id").is_null()).write_csv(), "text/csv")
    assert refused.value.code == 400 and "the right table has no rows" in refused.value.read().decode()
