"""A job's `within` rules, and their SQL."""

import re
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from er.errors import UserError

_WRITTEN = re.compile(r"(\d{1,12}(?:\.\d{1,6})?) ?(%|d|days?|h|min|s|)")
_SECONDS = {"h": 3600, "min": 60, "s": 1}
_LONGEST_DAYS = 100_000


@dataclass(frozen=True)
class Link:
    """A column of each table, written "email" or "email=mail"."""

    left: str
    right: str

    @classmethod
    def parse(cls, text: str) -> "Link":
        left, _, right = text.partition("=")
        return cls(left, right or left)

    def __str__(self) -> str:
        return self.left if self.left == self.right else f"{self.left}={self.right}"


@dataclass(frozen=True)
class Tolerance:
    columns: Link
    size: Decimal
    unit: str  # "%", "d", a key of _SECONDS, or "" for a plain difference

    @classmethod
    def parse(cls, column: str, written: object) -> "Tolerance":
        found = _WRITTEN.fullmatch(str(written).strip())
        if found:
            rule = cls(Link.parse(column), Decimal(found[1]), found[2].replace("days", "d").replace("day", "d"))
            if rule.is_amount or (rule.size % 1 == 0 and rule.days <= _LONGEST_DAYS):
                return rule
        raise UserError(
            f'within: {column} = {written!r} is no tolerance. Write a share ("5%"), a difference (2.5), '
            'whole days ("7d") or a time ("36h", "15min", "30s").'
        )

    def __str__(self) -> str:
        return f"{self.size}{self.unit}"

    @property
    def is_amount(self) -> bool:
        return self.unit in ("%", "")

    @property
    def days(self) -> float:
        return float(self.size) * _SECONDS.get(self.unit, 86_400) / 86_400

    def value(self, column: str, dtype: pl.DataType) -> str:
        if not self.is_amount:
            return f"CAST({column} AS {'DATE' if self.unit == 'd' else 'TIMESTAMP'})"
        # Decimals, because in floats 5% of 19.80 misses 20.79. The CASE turns NaN into null.
        digits = f"CAST({column} AS VARCHAR)" if dtype == pl.Float32 else column
        exact = f"CAST({digits} AS DECIMAL(24, 6))"
        return f"CASE WHEN ABS({column}) < 1e17 THEN {exact} END" if dtype.is_float() else exact

    def bounds(self, value: str) -> tuple[str, str]:
        """The lowest and highest right value that a left value allows."""
        if self.unit == "%":
            reach = f"ABS({value}) * {self.size / 100:f}"
        elif self.unit in _SECONDS:
            reach = f"INTERVAL '{int(self.size) * _SECONDS[self.unit]} seconds'"
        else:
            reach = f"{self.size:f}" if self.is_amount else str(int(self.size))
        return f"{value} - {reach}", f"{value} + {reach}"

    @property
    def dtype(self) -> pl.DataType:
        """A type that holds the values and their bounds."""
        return pl.Decimal(38, 14) if self.is_amount else pl.Date() if self.unit == "d" else pl.Datetime("us")
