"""Log one training to the active MLflow run, and register its model."""

import json
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from hashlib import blake2b
from importlib.metadata import version as installed_version
from io import StringIO
from pathlib import Path

import mlflow
import polars as pl
from matplotlib.figure import Figure
from mlflow.data.pandas_dataset import from_pandas

from er.learning.adapt import correction
from er.learning.metrics import cuts
from er.matching.inputs import Input, Inputs
from er.matching.model import shipped_model
from er.settings import Settings
from er.tables.ids import pair_column
from er.teaching import training
from er.teaching.contest import Duel, Entrant
from er.workspace.models import Version, save_version

CALIBRATION_BINS = 10


def registered_name(version: Version) -> str:
    return "er-" + blake2b(json.dumps(version.schema).encode(), digest_size=4).hexdigest()


def publish(version: Version, inputs: Inputs, settings: Settings, duels: Sequence[Duel]) -> None:
    """The first duel is against the shipped model, on every label."""
    lessons, new = version.lessons, duels[0].new
    mlflow.set_tags({"promoted": not version.refusal, "refusal": version.refusal or "", "er.version": version.name})
    mlflow.log_params(
        {
            "left": inputs.left.table.name,
            "right": inputs.right.table.name,
            "precision": settings.precision,
            "threshold": new.threshold,
            "cardinality": settings.cardinality,
            "encoder": settings.encoder,
            "parent": version.parent,
            "shipped_model": lessons.base,
            "folds": training.FOLDS,
            "feature_prior": correction.FEATURE_PRIOR,
        }
    )
    metrics = new.figures() | {"aliases": len(lessons.aliases), "slip_rate": lessons.correction.slip_rate}
    metrics |= {f"shipped_{name}": value for name, value in duels[0].old.figures().items()}
    for role, each in (("old", duels[-1].old), ("new", duels[-1].new)):
        metrics |= {f"{role}_{name}": value for name, value in each.figures().items()}
    mlflow.log_metrics({name: value for name, value in metrics.items() if value is not None})
    mlflow.log_dict(lessons.thresholds or shipped_model().thresholds, "thresholds.json")
    mlflow.log_figure(_precision_recall([duels[0].old, new]), "precision_recall.png")
    mlflow.log_figure(_calibration([duels[0].old, new]), "calibration.png")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True):
        # MLflow's advice on type hints and integer columns is meant for us, not for users.
        warnings.simplefilter("ignore")
        _log_labels(inputs, new.outcome, Path(folder))
        _log_model(version, inputs, settings, Path(folder))


def _log_labels(inputs: Inputs, outcome: pl.DataFrame, folder: Path) -> None:
    pairs = inputs.with_ids(outcome).select("left_id", "right_id", "label", held_out_confidence="confidence")
    for table, rows in ((inputs.records, outcome["record"]), (inputs.notes, outcome["note"])):
        cells = table.cells[table.place[rows.to_numpy()]]
        pairs = pairs.hstack([cells[name].alias(shown) for name, shown in _pair_columns(table).items()])
    pairs.write_parquet(path := folder / "labelled_pairs.parquet")
    mlflow.log_artifact(str(path))
    source = mlflow.get_artifact_uri(path.name)
    dataset = from_pandas(pairs.to_pandas(), source, targets="label", name="labelled_pairs")
    mlflow.log_input(dataset, context="training")


def _pair_columns(table: Input) -> dict[str, str]:
    return {name: pair_column(table.label, name) for name in table.cells.columns}


def _log_model(version: Version, inputs: Inputs, settings: Settings, folder: Path) -> None:
    tables = {
        table.label: {
            "columns": _pair_columns(table),
            "kinds": {
                each.name: each.role if each.role in ("debit", "credit", "fee") else str(each.kind)
                for each in table.schema.columns
                if each.name != table.id_column
            },
        }
        for table in (inputs.left, inputs.right)
    }
    kept = {name: getattr(settings, name) for name in ("date_order", "cardinality")}
    (folder / "tables.json").write_text(json.dumps({"tables": tables, "settings": kept}), encoding="utf-8")
    save_version(version, folder / "version.json")
    # Logged as source code, since MLflow would otherwise pickle it.
    logged = mlflow.pyfunc.log_model(
        name="model",
        python_model=str(Path(__file__).with_name("pyfunc.py")),
        artifacts={name: str(folder / f"{name}.json") for name in ("version", "tables")},
        pip_requirements=[f"er-match=={installed_version('er-match')}"],
        signature=False,
    )
    with redirect_stderr(StringIO()):  # it prints its progress
        registered = mlflow.register_model(
            logged.model_uri, registered_name(version), tags={"er.version": version.name}
        )
    if not version.refusal:
        mlflow.MlflowClient().set_registered_model_alias(registered.name, "promoted", registered.version)


def _precision_recall(entrants: Sequence[Entrant]) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(title="Held-out labels", xlabel="Recall", ylabel="Precision")
    for each in entrants:
        curve = cuts(each.outcome.rename({"label": "correct"}), int(each.outcome["label"].sum()))
        axes.step(curve["recall"], curve["precision"], label=each.name)
    axes.legend()
    return figure


def _calibration(entrants: Sequence[Entrant]) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(title="Held-out labels", xlabel="Confidence", ylabel="Share of matches")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for each in entrants:
        band = (pl.col("confidence") * CALIBRATION_BINS).floor().clip(upper_bound=CALIBRATION_BINS - 1).alias("band")
        bins = each.outcome.group_by(band).agg(pl.col("confidence", "label").mean()).sort("band")
        axes.plot(bins["confidence"], bins["label"], "o-", label=each.name)
    axes.legend()
    return figure
