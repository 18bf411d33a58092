"""How joins and batch jobs name a column of each table, and how far apart the two may be."""

import re
from decimal import Decimal
from typing import NamedTuple

from er.errors import UserError

SECONDS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}
_WRITTEN = re.compile(r"([0-9]{1,12}(?:\.[0-9]{0,12})?|\.[0-9]{1,12})\s*(%|d|h|min|s|)(?:(?<=d)ays?)?")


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
