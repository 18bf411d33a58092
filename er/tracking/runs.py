"""MLflow: embedded in a folder, or on the server that `MLFLOW_TRACKING_URI` names.

Runs are logged through a client of their own, so the caller's active run and experiment are left alone, and MLflow adds
no tags about the caller's script or Git repository.
"""

import logging
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import time
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from er.errors import UserError
from er.tables.write import disk_fault
from er.tracking import store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

# Read by MLflow on use. Its own default retries a dead server for minutes.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# MLflow would copy the current folder's pyproject.toml and uv.lock into a model.
_FORCED = {"MLFLOW_UV_AUTO_DETECT": "false", "MLFLOW_LOG_UV_FILES": "false"}
# A pooled connection would outlive a workspace that is moved or deleted.
_EMBEDDED = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}


@dataclass(frozen=True)
class Run:
    client: "MlflowClient"
    id: str
    artifact_uri: str

    def log(self, params: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
        from mlflow.entities import Metric, Param

        now = int(time() * 1000)
        self.client.log_batch(
            self.id,
            [Metric(name, float(value), now, 0) for name, value in metrics.items()],
            [Param(name, str(value)) for name, value in params.items()],
            synchronous=True,
        )


def named_uri() -> str | None:
    """`mlflow.set_tracking_uri` writes this variable too."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def is_embedded(folder: Path) -> bool:
    """Whether runs stay in the folder: nothing else is named, or its own database is."""
    named = named_uri()
    return not named or Path(named.removeprefix("sqlite:///")).resolve() == (folder / store.DATABASE).resolve()


def server() -> str | None:
    """The server that runs are sent to, without its password; None when they stay in files."""
    parts = urlsplit(uri := named_uri() or "")
    if parts.scheme in ("", "file", "sqlite") and uri != "databricks":
        return None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def ready_uri(folder: Path) -> str:
    """The tracking URI. The folder's own database is first made ready."""
    if not is_embedded(folder):
        return os.environ["MLFLOW_TRACKING_URI"]
    with _using_mlflow(folder):
        return store.prepare(folder)


@contextmanager
def new_run(folder: Path, experiment: str, name: str | None = None) -> Iterator[Run]:
    """A run that ends with the block, as finished or as failed."""
    with _using_mlflow(folder):
        from mlflow import MlflowClient

        uri, embedded = ready_uri(folder), is_embedded(folder)
        client = MlflowClient(uri, registry_uri=uri if embedded else None)
        artifacts = store.artifact_root(folder) if embedded else None
        info = client.create_run(_experiment_id(client, experiment, artifacts), run_name=name).info
        try:
            yield Run(client, info.run_id, info.artifact_uri)
        except BaseException:
            with suppress(Exception):
                client.set_terminated(info.run_id, "FAILED")
            raise
        client.set_terminated(info.run_id)


def main_experiment(folder: Path) -> str | None:
    """The id of the experiment that holds the trainings, or else the batch jobs."""
    with _using_mlflow(folder):
        from mlflow import MlflowClient

        client = MlflowClient(ready_uri(folder))
        for name in ("train", "batch"):
            if found := _first_usable(client, name)[1]:
                return found.experiment_id
    return None


def _first_usable(client: "MlflowClient", name: str) -> tuple[str, "Experiment | None"]:
    """A deleted experiment keeps its name but takes no runs, so the next one is numbered."""
    wanted, number = name, 1
    while (found := client.get_experiment_by_name(wanted)) and found.lifecycle_stage != "active":
        wanted = f"{name} {(number := number + 1)}"
    return wanted, found


def _experiment_id(client: "MlflowClient", name: str, artifacts: str | None) -> str:
    from mlflow.exceptions import MlflowException

    wanted, found = _first_usable(client, name)
    try:
        return found.experiment_id if found else client.create_experiment(wanted, artifacts)
    except MlflowException:
        if found := client.get_experiment_by_name(wanted):  # another job was quicker
            return found.experiment_id
        raise


@contextmanager
def _using_mlflow(folder: Path) -> Iterator[None]:
    """Our settings for MLflow, which are taken back afterwards, and its failures as clear errors."""
    place = server() or named_uri() or folder
    settings = {name: os.environ.get(name, value) for name, value in _DEFAULTS.items()}
    settings |= _FORCED | (_EMBEDDED if is_embedded(folder) else {})
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    earlier = {name: os.environ[name] for name in settings if name in os.environ}
    levels = {logger: logger.level for logger in map(logging.getLogger, ("mlflow", "alembic"))}
    try:
        os.environ.update(settings)
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        raise UserError(f"Cannot log to MLflow at {place}: {_cause(error)}") from None
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(earlier)
        for logger, level in levels.items():
            logger.setLevel(level)


def _cause(error: Exception) -> str:
    if fault := disk_fault(error):
        return f"{fault}."
    message = str(error)
    if "Max retries exceeded" in message:
        return "the server does not answer. Start it, or unset MLFLOW_TRACKING_URI."
    password = urlsplit(named_uri() or "").password
    return message.replace(password, "***") if password else message
