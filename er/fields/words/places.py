"""Which column of the notes holds a record column's words. "A pays B" is not "B pays A"."""

import numpy as np

from er.fields.comparison import MISSING, Comparison, ComparisonLevels, Level, Parameters

LEVELS = ComparisonLevels(
    Level("straight", 0.985, ""),
    Level("crossed", 0.015, "the names stand in each other's columns", agrees=False),
    prior_strength=20,
)
SELDOM = 0.2
PRIOR_STRENGTH = 4

# Per record column, each word found: its pair, and its item among the notes' words.
Found = dict[str, tuple[np.ndarray, np.ndarray]]


class Places:
    def __init__(self, names: list[str], source: np.ndarray) -> None:
        self.names, self.source = names, source

    def compare(self, found: Found, size: int, parameters: Parameters) -> list[Comparison]:
        if len(found) < 2 or len(self.names) < 2:
            return []
        straight, crossed = np.zeros((2, size), np.int32)
        for column, (pair, item) in found.items():
            at_home = self._shares(column, parameters.trust)[self.source[item]] >= SELDOM
            home, away = (np.bincount(pair[chosen], minlength=size) > 0 for chosen in (at_home, ~at_home))
            straight += home
            crossed += away & ~home
        level = np.select([crossed >= 2, straight >= 2], [LEVELS["crossed"], LEVELS["straight"]], MISSING)
        return [Comparison("places", "", LEVELS, level.astype(np.int8), np.zeros(size, np.float32))]

    def learn(self, found: Found, parameters: Parameters) -> None:
        for column, (_, item) in found.items():
            seen = np.bincount(self.source[item], minlength=len(self.names)) + PRIOR_STRENGTH * self._shares(column, {})
            parameters.trust |= {
                f"place:{column}:{name}": float(share)
                for name, share in zip(self.names, seen / seen.max(), strict=True)
            }

    def home(self, column: str, parameters: Parameters) -> str | None:
        """The one column of the notes in which this column's words usually stand, if there is one."""
        is_home = self._shares(column, parameters.trust) >= SELDOM
        return self.names[int(is_home.argmax())] if is_home.sum() == 1 else None

    def _shares(self, column: str, trust: dict[str, float]) -> np.ndarray:
        """Until it is learned, a column is at home in the one of the same name, or else anywhere."""
        same = np.array([name.lower() == column.lower() for name in self.names], bool)
        guess = same if same.any() else ~same
        return np.array(
            [trust.get(f"place:{column}:{name}", float(at)) for name, at in zip(self.names, guess, strict=True)]
        )
