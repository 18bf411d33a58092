"""The settings of each step of a join, from keyword arguments, flags or a TOML file."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from er.errors import UserError
from er.settings import (
    AUTO_ENCODER,
    NO_ENCODER,
    Link,
    Settings,
    Tolerance,
    listed,
    read_blocks,
    read_link,
    read_tolerances,
    read_toml,
)

METHODS = ("auto", "edit_ratio", "jaro_winkler", "token_set", "semantic")
HOWS = ("left", "inner", "right", "full")


@dataclass(frozen=True)
class Step:
    """How one right table is joined to what has been joined so far."""

    on: tuple[Link, ...] = ()
    block: tuple[Link, ...] = ()
    within: tuple[Tolerance, ...] = ()
    method: str = METHODS[0]
    threshold: float | None = None
    how: str = HOWS[0]
    top: int = 1
    encoder: str = AUTO_ENCODER
    date_order: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not self.on:
            raise UserError("Say which columns to compare, as in --on name=company.")
        for name, choices in (("method", METHODS), ("how", HOWS)):
            if (value := getattr(self, name)) not in choices:
                raise UserError(f"The setting {name} must be one of {', '.join(choices)}, not {value!r}.")
        check_cut(self.top, self.least)
        # Made only for its checks.
        Settings(encoder=self.encoder, date_order=self.date_order, sheet=self.sheet, encoding=self.encoding)
        if self.method == "semantic" and self.encoder == NO_ENCODER:
            raise UserError(f'The method semantic needs a text encoder, so --encoder cannot be "{NO_ENCODER}".')

    @property
    def least(self) -> float:
        """The lowest score that is a match."""
        if self.threshold is not None:
            return self.threshold
        return 0.5 if self.method == "auto" else 0.85


def check_cut(top: object, threshold: object) -> None:
    if isinstance(top, bool) or not isinstance(top, int) or not 1 <= top < 2**31:
        raise UserError(f"The setting top must be a whole number from 1 to {2**31 - 1:,}, not {top!r}.")
    if isinstance(threshold, bool) or not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
        raise UserError(f"The setting threshold must be a number from 0 to 1, not {threshold!r}.")


def load_steps(count: int, config: str | Path | None, given: Mapping[str, Any]) -> list[Step]:
    """One step for each right table. What is `given` overrides a `[[step]]`, which overrides the file's top."""
    common = read_toml(config) if config else {}
    own = common.pop("step", [{}] * count)
    if not isinstance(own, list) or not all(isinstance(each, dict) for each in own):
        raise UserError(f"{config}: write each step under a heading [[step]].")
    if len(own) != count:
        raise UserError(f"{config} needs one [[step]] for each right table: it has {len(own)}, not {count}.")
    stated = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in given.items()
        if value not in (None, [], ())
    }
    return [_step(common | each | stated) for each in own]


def _step(values: dict[str, Any]) -> Step:
    known = [setting.name for setting in fields(Step)]
    if unknown := sorted(set(values) - set(known)):
        raise UserError(f"Unknown setting {', '.join(unknown)}. The settings of a join are: {', '.join(known)}.")
    read: dict[str, Any] = {
        "on": tuple(map(_weighted_link, listed("on", values.get("on")))),
        "block": read_blocks(values.get("block")),
        "within": read_tolerances(values.get("within")),
    }
    return Step(**values | read)


def _weighted_link(text: str) -> Link:
    weighted = re.fullmatch(r"(.*):\s*(-?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))", text)
    if not weighted:
        return read_link("--on", text)
    if not 0 < (weight := float(weighted[2])) < math.inf:
        raise UserError(f'The weight in --on "{text}" must be a number above 0.')
    return read_link("--on", weighted[1])._replace(weight=weight)
