"""The job file."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from er.errors import UserError
from er.settings import (
    SECONDS,
    Link,
    SettingKeywords,
    Settings,
    Tolerance,
    load_settings,
    read_link,
    read_tolerance,
    read_toml,
)
from er.tables.sources import STANDARD_INPUT, Source, source_url

if TYPE_CHECKING:
    from er.tables.database import DatabaseTable

FORMAT = 1
SIDES = ("left", "right")
_LONGEST_SECONDS = 100_000 * SECONDS["d"]
_MOST_DECIMALS = 6
_TYPES: dict[str, tuple[Any, str]] = {
    "format": (int, "a whole number"),
    "keys": (list | tuple | str, 'a list of column names, such as ["email"]'),
    "segment": (str, "a column name"),
    "within": (Mapping, 'a table such as { amount = "5%", date = "7d" }'),
    "scorer": (str, '"model", "rules" or "module:function"'),
    "report": (str | os.PathLike, "a file name"),
    "unit_size": (int, "a whole number above 0"),
    "max_key_pairs": (int, "a whole number above 0"),
}


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path  # where the job's own scorer is looked for
    left: Any  # a path, a frame or a DatabaseTable
    right: Any
    output: "Path | DatabaseTable | None"
    report: Path | None
    keys: tuple[Link, ...]
    segment: Link | None
    within: tuple[Tolerance, ...]
    settings: Settings
    scorer: str = "model"
    unit_size: int = 200_000
    max_key_pairs: int = 1_000_000

    @property
    def searches(self) -> bool:
        """Whether candidates come from FAISS rather than from SQL."""
        return not self.keys and self.scorer != "rules"


class JobKeywords(SettingKeywords, total=False):
    """The settings of a job file as keywords. A table in a database is a URL, or a mapping with `url` and `table`."""

    left: Source
    right: Source
    output: str | Path | Mapping[str, str] | None
    report: str | Path | None
    keys: str | Sequence[str] | None
    segment: str | None
    scorer: str | None
    unit_size: int | None
    max_key_pairs: int | None
    format: int | None


@dataclass(frozen=True)
class Options:
    """How a job is run. Only the workspace, with its verdicts, aliases and models, can change the result."""

    workspace: str | Path | None = None
    ray: str | None = None
    workers: int | None = None
    replace: bool = False
    progress: bool = False


def load_job(source: str | Path | Mapping[str, Any], **given: Unpack[JobKeywords]) -> Job:
    """The job of a TOML file or a mapping, overridden by what is `given`. A file's paths start from its folder."""
    is_file = not isinstance(source, Mapping)
    values = dict(source) if isinstance(source, Mapping) else read_toml(source)
    path = Path(str(source)) if is_file else Path("job")
    stated = {name: value for name, value in given.items() if value is not None}
    values |= stated
    _check(path.name, values)
    places = {
        name: _place(name, values.pop(name, None), Path() if name in stated else path.parent)
        for name in (*SIDES, "output", "report")
    }
    values.pop("format", None)
    keys, segment, within = values.pop("keys", ()), values.pop("segment", None), values.pop("within", {})
    job = Job(
        path.stem,
        path.parent.absolute(),
        **places,
        keys=tuple(read_link("keys", key) for key in ([keys] if isinstance(keys, str) else keys)),
        segment=read_link("segment", segment) if segment else None,
        within=tuple(_read_rule(*rule) for rule in within.items()),
        **{name: values.pop(name) for name in ("scorer", "unit_size", "max_key_pairs") if name in values},
        settings=load_settings(**values),
    )
    if job.scorer == "rules" and not (job.keys or job.within):
        raise UserError('scorer = "rules" needs keys or within; without them every pair of rows would pass.')
    return job


def is_database(place: object) -> bool:
    # By name, so that a job on files never imports SQLAlchemy.
    return type(place).__name__ == "DatabaseTable"


def _read_rule(column: str, written: object) -> Tolerance:
    rule = read_tolerance(read_link("within", column), written)
    if rule and rule.is_amount and rule.size == round(rule.size, _MOST_DECIMALS):
        return rule
    if rule and not rule.is_amount and rule.size % 1 == 0 and rule.size * SECONDS[rule.unit] <= _LONGEST_SECONDS:
        return rule
    raise UserError(
        f'within: {column} = {written!r} is no tolerance. Write a share ("5%"), a difference (2.5), '
        'whole days ("7d") or a time ("36h", "15min", "30s").'
    )


def _check(name: str, values: dict[str, Any]) -> None:
    if isinstance(written := values.get("format"), int) and written > FORMAT:
        raise UserError(f"{name} has format {written}; this release reads {FORMAT}. Upgrade er.")
    known = dict.fromkeys([*SIDES, "output", *_TYPES, *(setting.name for setting in fields(Settings))])
    if unknown := sorted(set(values) - set(known)):
        raise UserError(f"{name}: unknown setting {', '.join(unknown)}. The settings are: {', '.join(known)}.")
    if "block" in values:
        raise UserError(f"{name}: a job has no block. Name the columns that must agree as its segment or keys.")
    faults = [f"{side} is missing" for side in SIDES if values.get(side) is None]
    faults += [f"{key} must be {_TYPES[key][1]}" for key in _TYPES if key in values and not _fits(key, values[key])]
    if faults:
        raise UserError(f"{name}: {'; '.join(faults)}.")


def _fits(setting: str, value: Any) -> bool:
    if not isinstance(value, _TYPES[setting][0]) or isinstance(value, bool):
        return False
    if setting == "scorer":
        return value in ("model", "rules") or (value.count(":") == 1 and all(value.split(":")))
    return value > 0 if isinstance(value, int) else setting != "keys" or all(isinstance(key, str) for key in value)


def _place(name: str, value: Any, folder: Path) -> Any:
    if url := source_url(value):
        value = {"url": url}
    if isinstance(value, Mapping):
        is_text = all(isinstance(part, str) for part in value.values())
        if name == "report" or not (is_text and "url" in value and set(value) <= {"url", "table", "schema"}):
            raise UserError(f'{name} must be a file, or {{ url = "…", table = "…" }} with an optional schema.')
        from er.tables.database import database_table

        return database_table(value["url"], value.get("table"), value.get("schema"))
    if isinstance(value, str | os.PathLike):
        if value == STANDARD_INPUT and name in SIDES:
            return value
        path = Path(value).expanduser()
        # An input that is not there is taken for a pattern, and the job's folder is no part of that.
        return (Path(glob.escape(str(folder))) if name in SIDES and not (folder / path).exists() else folder) / path
    if value is not None and (name not in SIDES or isinstance(value, list | int | float)):
        raise UserError(f"{name} must be a file or a database table.")
    return value
