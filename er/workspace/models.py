"""Trained models on disk. Every version is kept; for each pair of layouts, one of them or the shipped one is active."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from er.errors import UserError
from er.learning.adapt.features import LocalFeatures
from er.learning.adapt.lessons import Lessons, layout
from er.matching.inputs import Inputs
from er.matching.model import Model
from er.tables.write import replacing
from er.workspace.folder import MODELS_FOLDER, create_workspace

FORMAT = 1
SHIPPED = "shipped"


@dataclass(frozen=True)
class Version:
    name: str
    lessons: Lessons
    trained: str
    who: str
    tables: list[str]
    parent: str  # the model that was active when this one was trained
    refusal: str | None  # why it was not promoted
    figures: dict[str, float | None]  # on labels that it was not fitted to
    inherited: dict[str, str]  # the aliases that came from earlier tables
    run_id: str | None = None

    @property
    def schema(self) -> list[list[str]]:
        return sorted([self.lessons.records, self.lessons.notes])

    def model(self, inputs: Inputs) -> Model:
        note = " (its aliases only, as er has changed: train again)" if self.lessons.is_outdated else ""
        return self.lessons.model(self.name + note, LocalFeatures(inputs))


class Models:
    """`models/v1.json` is a version, `v1.labels.json` names its labels, and `active.json` the versions in use."""

    def __init__(self, workspace: Path) -> None:
        self.folder = workspace / MODELS_FOLDER

    def names(self) -> list[str]:
        stems = (path.stem for path in self.folder.glob("v*.json"))
        return sorted((stem for stem in stems if stem[1:].isdecimal()), key=lambda name: int(name[1:]))

    def get(self, name: str | int) -> Version:
        wanted, names = f"v{name}" if str(name).isdecimal() else str(name), self.names()
        if wanted not in names:
            raise UserError(f'{self.folder.parent} has no model "{name}". It has: {", ".join(names) or "none"}.')
        return load_version(self.folder / f"{wanted}.json")

    def active_names(self) -> list[str]:
        return list(self._active())

    def active(self, inputs: Inputs) -> Version | None:
        """The trained model for tables with these columns, in either order."""
        schema = sorted([layout(inputs.left), layout(inputs.right)])
        return next((self.get(name) for name, own in self._active().items() if own == schema), None)

    def fitted(self, version: Version) -> list[str]:
        return _read(self.folder / f"{version.name}.labels.json")["labels"]

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Wait for other trainings and rollbacks. Matching never waits, as each file is replaced whole."""
        create_workspace(self.folder.parent)
        try:
            self.folder.mkdir(exist_ok=True)
            lock = FileLock(self.folder / "lock").acquire()
        except OSError as error:
            raise UserError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        with lock:
            yield

    def next_name(self) -> str:
        return f"v{max((int(name[1:]) for name in self.names()), default=0) + 1}"

    def add(self, version: Version, fitted: list[str]) -> None:
        _write(self.folder / f"{version.name}.labels.json", {"labels": fitted})
        save_version(version, self.folder / f"{version.name}.json")

    def activate(self, name: str, schema: list[list[str]]) -> None:
        others = {other: own for other, own in self._active().items() if own != schema}
        _write(self.folder / "active.json", {"active": others | ({} if name == SHIPPED else {name: schema})})

    def _active(self) -> dict[str, list[list[str]]]:
        path = self.folder / "active.json"
        return _read(path).get("active", {}) if path.exists() else {}


def save_version(version: Version, path: Path) -> None:
    _write(path, asdict(version))


def load_version(path: Path) -> Version:
    values = _read(path)
    try:
        return replace(Version(**values), lessons=Lessons.from_json(values["lessons"]))
    except (KeyError, TypeError) as error:
        raise _damaged(path, error) from None


def _write(path: Path, values: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT} | values, indent=1, ensure_ascii=False), encoding="utf-8")


def _read(path: Path) -> dict[str, Any]:
    try:
        values = dict(json.loads(path.read_text(encoding="utf-8")))
        found = values.pop("format")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(path, error) from None
    if found != FORMAT:
        raise UserError(f"{path} has format {found}; this release reads {FORMAT}. Upgrade er.")
    return values


def _damaged(path: Path, error: Exception) -> UserError:
    return UserError(
        f"Cannot read {path} ({error}). Restore it, or delete {path.with_name('active.json')} to use the shipped model."
    )
