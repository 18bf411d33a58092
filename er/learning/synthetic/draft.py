"""Rows and their true pairs, collected before they become tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from er.learning.synthetic.dice import Dice

# Keyed by role ("date", "party"); headers are chosen last. A missing or empty value becomes null.
Row = dict[str, str]


@dataclass
class Draft:
    left: list[Row] = field(default_factory=list)
    right: list[Row] = field(default_factory=list)
    pairs: list[tuple[int, int, str]] = field(default_factory=list)

    def add(self, left: Sequence[Row], right: Sequence[Row], kind: str = "plain") -> None:
        """Add rows that belong together; with one side empty, rows that have no partner."""
        for left_index in range(len(self.left), len(self.left) + len(left)):
            for right_index in range(len(self.right), len(self.right) + len(right)):
                self.pairs.append((left_index, right_index, kind))
        self.left += left
        self.right += right

    def room(self, rows: int) -> int:
        """How many more rows the longer side may take; at least one while a side is empty."""
        return max(rows - max(len(self.left), len(self.right)), not (self.left and self.right))


class Overlap:
    """Decides which sides record each thing."""

    def __init__(self, dice: Dice, rows: int) -> None:
        self.dice = dice
        shares = {0.0: 2, 0.03: 1.5, 0.08: 3, 0.15: 2, 0.3: 1, 0.6: 0.5}
        left, right = dice.weighted(shares), dice.weighted(shares)
        if rows >= 20 and dice.chance(0.08):
            left, right = dice.pick([0.7, 0.85, 0.95]), min(right, 0.3)
        dice.traits["unpaired"] = f"{left},{right}"
        left_odds, right_odds = left / (1 - left), right / (1 - right)
        self._facing = 2 if rows <= 30 else 1
        self._left_only = left_odds / (1 + left_odds + right_odds)
        self._one_only = (left_odds + right_odds) / (1 + left_odds + right_odds)

    def sides(self) -> tuple[bool, bool]:
        roll = self.dice.random()
        return not self._left_only <= roll < self._one_only, roll >= self._left_only

    def rival_sides(self) -> tuple[tuple[bool, bool], tuple[bool, bool]]:
        """For a thing and its look-alike: both paired, one a spare, or each alone facing the other."""
        both, left, right = (True, True), (True, False), (False, True)
        if self._one_only == 0:
            return both, both
        return self.dice.pick(
            [(both, both)] * 4 + [(both, left), (both, right), (both, left)] + [(left, right)] * self._facing
        )


def near_miss_rate(dice: Dice, rows: int) -> float:
    rates = {0.0: 3, 0.2: 3, 0.5: 3} if rows <= 12 else {0.0: 1, 0.02: 3, 0.06: 3, 0.15: 1.5}
    return dice.trait("near_misses", rates)


def noise_level(dice: Dice) -> float:
    """A factor on every rate of error: 0 is spotless, 1 ordinary."""
    return dice.trait("noise", {0.0: 1.5, 0.4: 3, 1.0: 4, 2.5: 1.5})
