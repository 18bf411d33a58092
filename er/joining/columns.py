"""Which of an index's columns say who or what a row is, and which only describe it."""

from functools import cache

import polars as pl

from er.tables.headers import header_hints
from er.tables.kinds import PARTY

_DESCRIBES = frozenset(
    {"place", "category", "status", "date", "time", "amount", "balance", "quantity", "rate", "currency", "direction"}
)
_NAMES = PARTY | {"name"}
SAMPLE = 2_000  # entries
LEAST_DISTINCT = 0.5  # values for each entry that has one
# Values with fewer letters than this, and far fewer than a column that is left out, are part of a name at most.
WHOLE_NAME, FAR_FEWER = 10, 0.75
DIGITS_OF_A_CODE = 6


def describes(column: str) -> bool:
    """Whether a header is that of something that many rows may share, such as a city or a date."""
    return bool(header_hints(column) & _DESCRIBES)


class Identifiers:
    def __init__(self, columns: list[str], entries: pl.DataFrame) -> None:
        self._hints = {name: header_hints(name) for name in columns}
        step = 1 + entries.height // SAMPLE
        self._sample = pl.DataFrame({name: entries[f"text {at}"].gather_every(step) for at, name in enumerate(columns)})
        self.identify = cache(self._identify)

    def holds_names(self, column: str) -> bool:
        return bool(self._hints[column] & _NAMES) and not describes(column)

    def _identify(self, filled: frozenset[str]) -> bool:
        """Whether values in these columns can mean only one thing, even among rows that the index lacks.

        That one row alone is in Leeds does not make it the row meant by every query from Leeds.
        """
        if len(filled) == len(self._hints):
            return True
        telling = [name for name in self._hints if not describes(name)] or list(self._hints)
        given, left_out = ([name for name in telling if (name in filled) == is_filled] for is_filled in (True, False))
        if not given:
            return False
        values = self._values(given)
        if any(map(self.holds_names, given)):
            if _mean(values.str.count_matches(r"\S+")) >= 1.5:
                return True
            if any(map(self.holds_names, left_out)):
                return False  # a first name or a family name alone
        if values.n_unique() < LEAST_DISTINCT * len(values):
            return False
        if _mean(values.str.count_matches("[0-9]")) >= DIGITS_OF_A_CODE:
            return True
        longest = max((_mean(self._values([name]).str.len_chars()) for name in left_out), default=0)
        return _mean(values.str.len_chars()) >= min(WHOLE_NAME, FAR_FEWER * longest)

    def _values(self, columns: list[str]) -> pl.Series:
        joined = self._sample[columns].select(pl.concat_str(pl.all(), separator=" ").str.strip_chars()).to_series()
        return joined.filter(joined != "")


def _mean(numbers: pl.Series) -> float:
    return float(numbers.sum()) / max(len(numbers), 1)
