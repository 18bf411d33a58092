"""What every kind of field hands back when two tables are compared, in the terms of Fellegi and Sunter.

The more structured table is called the records and the other the notes, whatever their files hold.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

import numpy as np
import polars as pl

from er.arrays import is_among

MISSING = 0
PAIR = ["record", "note"]
Role = Literal["record", "note"]
OTHER: dict[Role, Role] = {"record": "note", "note": "record"}


class Pairs(NamedTuple):
    """Row numbers of candidate pairs. Look-ups are fastest when they are sorted by note."""

    record: np.ndarray
    note: np.ndarray

    @property
    def size(self) -> int:
        return len(self.record)

    def take(self, chosen: np.ndarray | slice) -> "Pairs":
        return Pairs(self.record[chosen], self.note[chosen])

    def keys(self) -> np.ndarray:
        """One number for each pair, which sorts by note."""
        return self.note.astype(np.int64) << 32 | self.record.astype(np.int64)


class Level(NamedTuple):
    """One way in which a field can agree or differ, with its m-probability: its usual share among true pairs."""

    name: str
    m: float
    phrase: str
    agrees: bool = True
    contradicts: bool = False  # sends the pair to review, however well the rest agrees


class ComparisonLevels:
    """The levels of one comparison. Level 0 is always "nothing to compare", which weighs nothing."""

    def __init__(self, *levels: Level, prior_strength: float = 12.0) -> None:
        self.each = (Level("missing", 0.0, ""), *levels)
        shares = np.array([level.m for level in self.each])
        self.m_probabilities = shares / shares.sum()
        self.agrees = np.array([level.agrees for level in self.each])
        self.contradicts = np.array([level.contradicts for level in self.each])
        self.prior_strength = (
            prior_strength  # how many pairs of these tables count as much as the usual m-probabilities
        )
        self._places = {level.name: place for place, level in enumerate(self.each)}

    def __getitem__(self, name: str) -> int:
        return self._places[name]

    def among(self, *names: str) -> np.ndarray:
        """A look-up table that is true at the named levels."""
        return np.isin(np.arange(len(self.each)), [self[name] for name in names])


@dataclass
class Comparison:
    """One field of many pairs: the level that each reached, and how unlikely that is for strangers."""

    kind: str
    column: str
    levels: ComparisonLevels
    level: np.ndarray
    neg_log_u: np.ndarray  # u is the chance that two unrelated rows reach this level
    details: dict[str, np.ndarray] = field(default_factory=dict)
    values: np.ndarray | None = None  # per record, a hash of what was compared; equal values are not news twice
    is_free_text: bool = False  # whether the records' column is

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.column}"

    def take(self, chosen: np.ndarray) -> "Comparison":
        details = {name: values[chosen] for name, values in self.details.items()}
        return replace(self, level=self.level[chosen], neg_log_u=self.neg_log_u[chosen], details=details)


@dataclass
class Parameters:
    """What is usual in one pair of tables, learned from their surest pairs."""

    m_probabilities: dict[str, list[float]] = field(default_factory=dict)  # per comparison, one for each level
    usage: dict[str, float] = field(default_factory=dict)  # how often a column agrees, beside the best of its kind
    trust: dict[str, float] = field(default_factory=dict)  # how often a column or a reading is the right one
    token_weights: dict[str, dict[str, float]] = field(default_factory=dict)  # how often a word is in the partner too
    opposite_signs: bool | None = None  # unknown until learned
    partnered: float = 0.7  # the share of the smaller table's rows that have a partner
    typical_weight: float = float("nan")
    lone_repeats: float = 1.0  # see `er.matching.fellegi_sunter`
    lags: str = "short"  # see `er.matching.contradictions.learn_lags`
    usual_fees: list[list[float]] | None = None  # a rate and a fixed sum each; unknown until pairs are chosen
    set_aside: list[str] = field(default_factory=list)  # see `er.matching.set_aside`

    def log_m(self, name: str, levels: ComparisonLevels) -> np.ndarray:
        shares = np.array(self.m_probabilities.get(name, levels.m_probabilities), np.float32)
        shares[MISSING] = 1
        return np.log(shares)


class BlockingKeys(NamedTuple):
    records: pl.DataFrame  # row, key
    notes: list[pl.DataFrame]  # row, key and the `chance` of holding it by accident; each is sorted by row


class Comparer(Protocol):
    """One kind of field, prepared for two tables."""

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]: ...

    def learn(self, sure: Pairs, parameters: Parameters) -> None:
        """Write into `parameters` what these pairs, taken as true, say about the field."""


def value_hashes(items: pl.DataFrame, column: str, rows: int) -> np.ndarray:
    """Per row, one number that is equal for rows with the same items."""
    hashes = np.zeros(rows, np.uint64)
    np.add.at(hashes, items["row"].to_numpy(), items[column].hash().to_numpy())
    return hashes


def pairs_of(table: pl.DataFrame) -> Pairs:
    return Pairs(table["record"].to_numpy(), table["note"].to_numpy())


def among(pairs: Pairs, table: pl.DataFrame) -> np.ndarray:
    """Which of `pairs` stand in `table`."""
    return is_among(pairs.keys(), pairs_of(table).keys())
