"""Trained models on disk. Every version is kept; for each pair of layouts, one of them or the shipped one is active."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from er.errors import UserError
from er.matching import Model
from er.messages import some
from er.tables.inputs import Inputs
from er.tables.write import replacing
from er.workspace.adaptation import Adaptation
from er.workspace.folder import MODELS_FOLDER, create_workspace
from er.workspace.local_features import LocalFeatures

FORMAT = 1
SHIPPED = "shipped"
_ADAPTATION_KEY = "lessons"  # its name in stored models


@dataclass(frozen=True)
class Version:
    name: str
    adaptation: Adaptation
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
        return sorted([self.adaptation.records, self.adaptation.notes])

    def model(self, inputs: Inputs) -> Model:
        features = LocalFeatures(inputs)
        note = (
            "" if self.adaptation.corrects(features.tables) else " (its aliases only, as er has changed: train again)"
        )
        return self.adaptation.model(self.name + note, features)

    def distance(self, inputs: Inputs) -> int:
        """How many columns were added, removed or renamed since training."""
        return sum(change.size for change in self.adaptation.changes(inputs))

    def applies_to(self, inputs: Inputs) -> bool:
        """Whether these are its tables, but for a few columns that it can do without."""
        records, notes = changes = self.adaptation.changes(inputs)
        return (
            2 * self.distance(inputs) <= len(records.kept) + len(notes.kept)
            and all(not change.lost or change.size <= max(1, len(change.kept)) for change in changes)
            # Every table has dates and amounts, so those alone do not show that it is the same one.
            and (not records.lost or records.keeps_words)
        )

    def was_meant_for(self, inputs: Inputs) -> bool:
        """Whether the files have the names of its own, or most of their columns."""
        files = sorted(Path(table.table.name).name for table in (inputs.left, inputs.right))
        if files == sorted(Path(name).name for name in self.tables) and all(Path(name).suffix for name in files):
            return True
        changes = self.adaptation.changes(inputs)
        is_akin = all(change.kept or change.size == 1 for change in changes)
        return is_akin and self.distance(inputs) < sum(len(change.kept) for change in changes)

    def shortfall(self, inputs: Inputs) -> str | None:
        """Why only a part of it is used on tables to which it applies. None if all of it is."""
        if not self.adaptation.corrects((inputs.left, inputs.right)):
            return "er has changed since, so only its aliases are used"
        if lost := self.adaptation.lost_columns(inputs.records, inputs.notes):
            return f"what it learned from {_columns(lost)} is left out, as the tables no longer have that"
        return None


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

    def revision(self) -> str:
        """Changes with every promotion and rollback."""
        path = self.folder / "active.json"
        return f"{path.stat().st_mtime_ns} {self.active_names()}" if path.exists() else ""

    def active(self, inputs: Inputs) -> Version | None:
        """The trained model that applies to these tables, in either order. Of several, the nearest, then the newest."""
        fitting = [version for version in self._in_use() if version.applies_to(inputs)]
        return min(fitting, key=lambda version: version.distance(inputs), default=None)

    def passed_over(self, inputs: Inputs) -> list[str]:
        """A sentence on each active model that was meant for these tables, but is not used or only in part."""
        if used := self.active(inputs):
            why = used.shortfall(inputs)
            return [f"The trained model {used.name} applies only in part: {why}. To mend it, train again."] * bool(why)
        return [_why_unused(version, inputs) for version in self._in_use() if version.was_meant_for(inputs)]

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

    def _in_use(self) -> list[Version]:
        """Newest first."""
        return [self.get(name) for name in reversed(self._active())]

    def _active(self) -> dict[str, list[list[str]]]:
        path = self.folder / "active.json"
        return _read(path).get("active", {}) if path.exists() else {}


def _why_unused(version: Version, inputs: Inputs) -> str:
    records, notes = version.adaptation.changes(inputs)
    differences = (("lost", records.lost | notes.lost), ("gained", records.added | notes.added))
    changed = ", and ".join(f"{verb} {_columns(names)}" for verb, names in differences if names)
    return (
        f"The model {version.name} was not used: since it was trained, the tables have {changed}. "
        "Give them their earlier columns, or train again."
    )


def _columns(names: set[str]) -> str:
    return f"the column{'s' * (len(names) > 1)} " + some(pl.Series([f'"{name}"' for name in sorted(names)]))


def save_version(version: Version, path: Path) -> None:
    values = asdict(version)
    del values["adaptation"]
    _write(path, values | {_ADAPTATION_KEY: version.adaptation.to_json()})


def load_version(path: Path) -> Version:
    values = _read(path)
    try:
        adaptation = Adaptation.from_json(values.pop(_ADAPTATION_KEY))
        return Version(**values, adaptation=adaptation)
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
