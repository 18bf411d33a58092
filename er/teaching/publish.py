"""Log one training to an MLflow run, and register its model."""

import json
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import blake2b
from pathlib import Path

import mlflow
import polars as pl
from matplotlib.figure import Figure
from mlflow.data.code_dataset_source import CodeDatasetSource
from mlflow.data.pandas_dataset import from_pandas
from mlflow.entities import Dataset, DatasetInput, InputTag
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_DATASET_CONTEXT

from er.learning.metrics import cuts
from er.matching import shipped_model
from er.settings import Settings
from er.tables.inputs import Inputs
from er.tables.write import make_private, write_table
from er.teaching import correction, training
from er.teaching.environment import install_torch_first, pinned_dependencies, write_wheel
from er.teaching.promotion import ModelOutcome, PromotionCheck
from er.teaching.scoring import describe, pair_columns
from er.teaching.signature import MARK, input_example, signature
from er.tracking.runs import Run
from er.workspace.adaptation import LABEL_NOISE_KEY
from er.workspace.models import Version, save_version

CALIBRATION_BINS = 10


def registered_name(version: Version) -> str:
    return "er-" + blake2b(json.dumps(version.schema).encode(), digest_size=4).hexdigest()


def publish(run: Run, version: Version, inputs: Inputs, settings: Settings, checks: Sequence[PromotionCheck]) -> None:
    """The first check is against the shipped model, on every label."""
    client, pairs = run.client, _labelled_pairs(inputs, checks[0].new.outcome)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(record=True):
        # MLflow's advice on type hints and integer columns is meant for us, not for users.
        warnings.simplefilter("ignore")
        model, labels = Path(scratch, "model"), Path(scratch, "labelled_pairs.parquet")
        _save_model(version, inputs, settings, model)
        # MLflow's page shows CSV as a table, but not Parquet.
        files = labels, labels.with_suffix(".csv")
        for file in files:
            write_table(pairs, file)
        make_private(*files)
        _log_figures(run, version, inputs, settings, checks)
        _describe_labels(run, pairs, labels)
        client.log_artifacts(run.id, str(model), model.name)
        # The user's rows go last, once the server has shown that it takes files and models.
        with _registered(run, version) as registered:
            for file in files:
                client.log_artifact(run.id, str(file))
            if not version.refusal:
                client.set_registered_model_alias(registered.name, "promoted", registered.version)


def _log_figures(
    run: Run, version: Version, inputs: Inputs, settings: Settings, checks: Sequence[PromotionCheck]
) -> None:
    client, adaptation, new = run.client, version.adaptation, checks[0].new
    tags = {"promoted": not version.refusal, "refusal": version.refusal or "", "er.version": version.name}
    for name, value in tags.items():
        client.set_tag(run.id, name, value, synchronous=True)
    params = {
        "left": inputs.left.table.name,
        "right": inputs.right.table.name,
        "precision": settings.precision,
        "threshold": new.threshold,
        "cardinality": settings.cardinality,
        "encoder": settings.encoder,
        "parent": version.parent,
        "shipped_model": adaptation.base,
        "folds": training.FOLDS,
        "feature_prior": correction.FEATURE_PRIOR,
    }
    metrics = new.figures() | {"aliases": len(adaptation.aliases), LABEL_NOISE_KEY: adaptation.correction.label_noise}
    metrics |= {f"shipped_{name}": value for name, value in checks[0].old.figures().items()}
    for role, each in (("old", checks[-1].old), ("new", checks[-1].new)):
        metrics |= {f"{role}_{name}": value for name, value in each.figures().items()}
    run.log(params, {name: value for name, value in metrics.items() if value is not None})
    client.log_dict(run.id, adaptation.thresholds or shipped_model().thresholds, "thresholds.json")
    client.log_figure(run.id, _precision_recall([checks[0].old, new]), "precision_recall.png")
    client.log_figure(run.id, _calibration([checks[0].old, new]), "calibration.png")


def _labelled_pairs(inputs: Inputs, outcome: pl.DataFrame) -> pl.DataFrame:
    pairs = inputs.with_ids(outcome).select("left_id", "right_id", "label", held_out_confidence="confidence")
    for table, rows in ((inputs.records, outcome["record"]), (inputs.notes, outcome["note"])):
        cells = table.cells[table.place[rows.to_numpy()]]
        pairs = pairs.hstack([cells[name].alias(shown) for name, shown in pair_columns(table).items()])
    return pairs


def _describe_labels(run: Run, pairs: pl.DataFrame, file: Path) -> None:
    """Their columns, count and digest, and where the file will be."""
    described = partial(from_pandas, pairs.to_pandas(), targets="label", name=file.stem)
    address = f"{run.artifact_uri}/{file.name}"
    try:
        found = described(address).to_dict()
    except MlflowException:  # it has no kind of source for files that a server keeps itself
        found = described(CodeDatasetSource({"artifact": address})).to_dict()
    dataset = Dataset(**{key: found[key] for key in ("name", "digest", "source_type", "source", "schema", "profile")})
    run.client.log_inputs(run.id, [DatasetInput(dataset, [InputTag(MLFLOW_DATASET_CONTEXT, "training")])])


def _save_model(version: Version, inputs: Inputs, settings: Settings, path: Path) -> None:
    path.with_name("tables.json").write_text(json.dumps(describe(inputs, settings)), encoding="utf-8")
    save_version(version, path.with_name("version.json"))
    wheel = write_wheel(path.parent)
    # Saved as source code, since MLflow would otherwise pickle it.
    mlflow.pyfunc.save_model(
        str(path),
        python_model=str(Path(__file__).with_name("pyfunc.py")),
        artifacts={name: str(path.with_name(f"{name}.json")) for name in ("version", "tables")},
        pip_requirements=[wheel.as_posix(), *pinned_dependencies()],
        signature=signature(inputs),
        input_example=input_example(inputs),
        metadata={MARK: version.name},
    )
    path.with_name(wheel.parts[0]).rename(path / wheel.parts[0])
    install_torch_first(path)


@contextmanager
def _registered(run: Run, version: Version) -> Iterator[ModelVersion]:
    """A new version of the registered model, which is withdrawn if the block fails."""
    client, name = run.client, registered_name(version)
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if not error.error_code.endswith("ALREADY_EXISTS"):
            raise
    registered = client.create_model_version(name, f"{run.artifact_uri}/model", run.id, {"er.version": version.name})
    try:
        yield registered
    except BaseException:
        with suppress(MlflowException):
            client.delete_model_version(name, registered.version)
        raise


def _precision_recall(models: Sequence[ModelOutcome]) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(title="Held-out labels", xlabel="Recall", ylabel="Precision")
    for each in models:
        curve = cuts(each.outcome.rename({"label": "correct"}), int(each.outcome["label"].sum()))
        axes.step(curve["recall"], curve["precision"], label=each.name)
    axes.legend()
    return figure


def _calibration(models: Sequence[ModelOutcome]) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(title="Held-out labels", xlabel="Confidence", ylabel="Share of matches")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for each in models:
        band = (pl.col("confidence") * CALIBRATION_BINS).floor().clip(upper_bound=CALIBRATION_BINS - 1).alias("band")
        bins = each.outcome.group_by(band).agg(pl.col("confidence", "label").mean()).sort("band")
        axes.plot(bins["confidence"], bins["label"], "o-", label=each.name)
    axes.legend()
    return figure
