"""Settings, from keyword arguments, flags or a TOML file, and how they name columns and tolerances."""

import inspect
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, TypeVar, Unpack, get_args, get_type_hints

from er.errors import UserError

CARDINALITIES = ("one-to-one", "many-to-one", "one-to-many")
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
AUTO_ENCODER = "auto"  # the default one, or the multilingual one where the tables call for it
NO_ENCODER = "none"
Rules = str | Sequence[str] | Mapping[str, str | float]
"""One hard rule, a list of them, or a table in which each `A: B` stands for `A=B`."""
Function = TypeVar("Function", bound=Callable[..., Any])
SECONDS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}
_WRITTEN = re.compile(r"([0-9]{1,12}(?:\.[0-9]{0,12})?|\.[0-9]{1,12})\s*(%|d|h|min|s|)(?:(?<=d)ays?)?")


@dataclass(frozen=True)
class Settings:
    left_id: str | None = None
    right_id: str | None = None
    left_columns: Mapping[str, str] = field(default_factory=dict)
    right_columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    left_sheet: str | None = None
    right_sheet: str | None = None
    encoding: str | None = None
    left_encoding: str | None = None
    right_encoding: str | None = None
    date_order: str | None = None
    cardinality: str = CARDINALITIES[0]
    precision: float = 0.998
    threshold: float | None = None
    encoder: str = AUTO_ENCODER
    aliases: Mapping[str, str] = field(default_factory=dict)
    no_partner: Sequence[str] = ()
    books: str | None = None
    within: Rules = ()
    block: Rules = ()

    def __post_init__(self) -> None:
        read_tolerances(self.within)
        read_blocks(self.block)
        for name, value in vars(self).items():
            if value is not None and (wanted := _fault(name, value)):
                raise UserError(f"The setting {name} must be {wanted}, not {value!r}.")

    def sheet_of(self, side: str) -> str | None:
        return getattr(self, f"{side}_sheet") or self.sheet

    def encoding_of(self, side: str) -> str | None:
        return getattr(self, f"{side}_encoding") or self.encoding


class SettingKeywords(TypedDict, total=False):
    """The fields of `Settings` as keywords. None leaves a setting as the file or the default has it."""

    left_id: str | None
    right_id: str | None
    left_columns: Mapping[str, str] | None
    right_columns: Mapping[str, str] | None
    sheet: str | None
    left_sheet: str | None
    right_sheet: str | None
    encoding: str | None
    left_encoding: str | None
    right_encoding: str | None
    date_order: str | None
    cardinality: str | None
    precision: float | None
    threshold: float | None
    encoder: str | Path | None
    aliases: Mapping[str, str] | None
    no_partner: Sequence[str] | None
    books: str | None
    within: Rules | None
    block: Rules | None


def listing_keywords(function: Function) -> Function:
    """Have `help()` and notebooks show each name in a function's `**keywords: Unpack[...]`.

    Plain parameters would do that too, but an unknown one would raise TypeError, not a `UserError` that lists them.
    """
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    keywords = get_type_hints(*get_args(rest.annotation))
    added = [inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=keywords[name]) for name in keywords]
    function.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
    return function


def _fault(name: str, value: object) -> str | None:
    """What the setting must be, if `value` is not that."""
    if name in ("precision", "threshold"):
        is_share = isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= 1
        return None if is_share else "a number above 0 and at most 1"
    if name.endswith("_columns"):
        is_table = isinstance(value, Mapping) and all(isinstance(kind, str) for kind in value.values())
        return None if is_table else "a table of column names and kinds"
    if name == "aliases":
        is_table = isinstance(value, Mapping) and all(
            _has_words(phrase) and (party == "" or _has_words(party)) for phrase, party in value.items()
        )
        return None if is_table else 'a table of phrases and parties, such as {"the landlord" = "Acme Lettings"}'
    if name == "no_partner":
        is_list = isinstance(value, list | tuple) and all(map(_has_words, value))
        return None if is_list else 'a list of phrases, such as ["service charge"]'
    if name in ("within", "block"):
        return None
    if name == "books":
        return None if _has_words(value) else "a name"
    choices = {"cardinality": CARDINALITIES, "date_order": ("dmy", "mdy", "ymd")}.get(name)
    if choices:
        return None if value in choices else f"one of {', '.join(choices)}"
    return None if isinstance(value, str) else "text"


def _has_words(value: object) -> bool:
    return isinstance(value, str) and any(character.isalnum() for character in value)


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None


@listing_keywords
def load_settings(config: str | Path | None = None, **given: Unpack[SettingKeywords]) -> Settings:
    """The file's settings, overridden by those `given` that are not None."""
    values = read_toml(config) if config else {}
    for name, value in given.items():
        if isinstance(value, Mapping) and isinstance(values.get(name), Mapping) and name not in ("within", "block"):
            values[name] = {**values[name], **value}
        elif name == "no_partner" and isinstance(value, list | tuple) and isinstance(values.get(name), list):
            values[name] = [*values[name], *value]
        elif value is not None:
            values[name] = str(value) if isinstance(value, Path) else value
    known = [setting.name for setting in fields(Settings)]
    if unknown := sorted(set(values) - set(known)):
        raise UserError(f"Unknown setting {', '.join(unknown)}. The settings are: {', '.join(known)}.")
    # In TOML, every line below [aliases] belongs to that table.
    if isinstance(values.get("aliases"), Mapping) and (
        astray := [each for each in known if ("_" in each or each in ("within", "block")) and each in values["aliases"]]
    ):
        raise UserError(f"The setting {astray[0]} stands below [aliases], and so is taken for an alias. Move it above.")
    return Settings(**values)


class Link(NamedTuple):
    """A column of each table."""

    left: str
    right: str
    weight: float = 1.0

    def __str__(self) -> str:
        return self.left if self.left == self.right else f"{self.left}={self.right}"


class Tolerance(NamedTuple):
    columns: Link
    size: Decimal
    unit: str  # "%" of the left value, a key of SECONDS, or "" for a plain difference

    def __str__(self) -> str:
        return f"{self.size}{self.unit}"

    @property
    def is_amount(self) -> bool:
        return self.unit not in SECONDS


def read_link(setting: str, text: str) -> Link:
    """`A=B`, or `A` for a column that both tables call the same."""
    names = [name.strip() for name in text.split("=", 1)]
    if not all(names):
        raise UserError(f'{setting} "{text}" must name a column of each table, as in name=company.')
    return Link(names[0], names[-1])


def read_tolerance(columns: Link, written: object) -> Tolerance | None:
    """None unless it is written like 5%, 0.50, 7d, 36h, 15min or 30s."""
    found = _WRITTEN.fullmatch(str(written).strip())
    return Tolerance(columns, Decimal(found[1]), found[2]) if found else None


def listed(name: str, value: object) -> list[str]:
    """A setting given as one text, a list of them, or a table in which each `A: B` stands for `A=B`."""
    if isinstance(value, Mapping):
        return [f"{left}={right}" for left, right in value.items()]
    texts = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise UserError(f"The setting {name} must be text or a list of texts, not {value!r}.")
    return list(texts)


def read_blocks(given: object) -> tuple[Link, ...]:
    """The hard rules of `--block`."""
    return tuple(read_link("--block", text) for text in listed("block", given))


def read_tolerances(given: object) -> tuple[Tolerance, ...]:
    """The hard rules of `--within`."""
    return tuple(map(_tolerance, listed("within", given)))


def _tolerance(text: str) -> Tolerance:
    found = re.fullmatch(r"(.+)[=:](.+)", text.strip())
    tolerance = read_tolerance(read_link("--within", found[1]), found[2]) if found else None
    if tolerance is None or not (tolerance.is_amount or tolerance.unit == "d"):
        raise UserError(
            f'--within "{text}" must be a column and a tolerance, as in amount=5%, amount=0.50 or date=7d. '
            "For columns with different names, write total=amount=5%."
        )
    return tolerance
