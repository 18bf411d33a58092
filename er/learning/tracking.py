"""MLflow: embedded in a folder, or on the server that `MLFLOW_TRACKING_URI` names."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from er.errors import UserError

# Read by MLflow on use. Its own default retries a dead server for minutes.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
}


def named_uri() -> str | None:
    # MLflow writes this variable itself; `tracked_run` puts it back.
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(folder: Path) -> str:
    return named_uri() or f"sqlite:///{(folder / 'mlflow.db').absolute().as_posix()}"


def server() -> str | None:
    """The server that runs are sent to, without its password; None when they stay in files."""
    parts = urlsplit(uri := named_uri() or "")
    if parts.scheme in ("", "file", "sqlite") and uri != "databricks":
        return None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


@contextmanager
def tracked_run(folder: Path, experiment: str, name: str | None = None) -> Iterator[Any]:
    """An active MLflow run: log with `mlflow.log_metrics` and its kin. The caller's MLflow settings are put back."""
    environment = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW_")}
    named, uri, place = named_uri(), tracking_uri(folder), server() or named_uri() or folder
    os.environ.update(_DEFAULTS | environment)
    import mlflow
    from mlflow.exceptions import MlflowException

    loggers = [logging.getLogger(library) for library in ("mlflow", "alembic")]
    levels = [logger.level for logger in loggers]
    earlier = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        if not named:
            folder.mkdir(parents=True, exist_ok=True)
        mlflow.set_tracking_uri(uri)
        found = mlflow.get_experiment_by_name(experiment)
        artifacts = None if named else (folder / "mlartifacts").absolute().as_uri()
        if found and artifacts and found.artifact_location != artifacts:
            # The folder was moved or copied, and its files must not go on landing in the old place.
            mlflow.MlflowClient().rename_experiment(found.experiment_id, f"{experiment} {found.experiment_id} (moved)")
            found = None
        number = found.experiment_id if found else mlflow.create_experiment(experiment, artifacts)
        with mlflow.start_run(experiment_id=number, run_name=name) as run:
            yield run
    except MlflowException as error:
        raise UserError(f"Cannot log to MLflow at {place}: {_cause(error.message)}") from None
    finally:
        mlflow.set_tracking_uri(earlier)  # type: ignore[arg-type]  # None unsets it
        for variable in [variable for variable in os.environ if variable.startswith("MLFLOW_")]:
            del os.environ[variable]
        os.environ.update(environment)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def _cause(message: str) -> str:
    if "Max retries exceeded" in message:
        return "the server does not answer. Start it, or unset MLFLOW_TRACKING_URI."
    password = urlsplit(named_uri() or "").password
    return message.replace(password, "***") if password else message
