"""The sentence-embedding view: names and titles compared by what they mean."""

import numpy as np
import polars as pl

from er.fields.evidence import Pairs, Side
from er.matching.encoder import encode
from er.matching.nearest import nearest_by_angle

BUDGET = 10_000  # rows of each table
NEIGHBOURS = 4


def rows_to_encode(side: Side, found: pl.DataFrame, name: str, settled: np.ndarray) -> np.ndarray:
    """The rows that have a title and are not `settled`; over budget, those with the most promising candidates."""
    promise = np.full(side.rows, -np.inf, np.float32)
    np.maximum.at(promise, found[name].to_numpy(), found["log_odds"].to_numpy())
    wanted = (side.title != "").to_numpy().copy()
    wanted[settled] = False
    by_promise = np.argsort(-promise, kind="stable")
    return np.sort(by_promise[wanted[by_promise]][:BUDGET])


class Meanings:
    """The embeddings of some `rows` of each table."""

    def __init__(self, records: Side, notes: Side, rows: Pairs, encoder: str) -> None:
        self.rows = rows
        self.mine = encode(records.title.gather(rows.record), encoder)
        self.theirs = encode(notes.title.gather(rows.note), encoder)

    def nearest(self) -> Pairs:
        record, note = nearest_by_angle(self.mine, self.theirs, NEIGHBOURS)
        return Pairs(self.rows.record[record], self.rows.note[note])

    def cosine(self, pairs: Pairs) -> np.ndarray:
        """NaN where a row was not encoded."""
        encoded = np.flatnonzero(np.isin(pairs.record, self.rows.record) & np.isin(pairs.note, self.rows.note))
        record, note = (np.searchsorted(rows, wanted[encoded]) for rows, wanted in zip(self.rows, pairs, strict=True))
        cosine = np.full(pairs.size, np.nan, np.float32)
        cosine[encoded] = np.einsum("ij,ij->i", self.mine[record], self.theirs[note])
        return cosine
