"""The words and codes by which rows are blocked."""

import numpy as np
import polars as pl

from er.fields.ragged import distinct, first_of_runs, runs_of
from er.matching.fields import Fields
from er.matching.points import NO_VALUES, Values
from er.parallel import in_threads

# The larger the tables, the more words and codes each note may stand for, and too many to sort at once.
NOTES_AT_ONCE = 20_000


def numbered_keys(fields: Fields, most: int) -> tuple[Values, Values]:
    """The keys of the records, numbered from 0, and each note's `most` rarest among them."""
    keyed = [field.blocking_keys() for field in (fields.words, fields.codes) if field]
    if not keyed:
        return (Values(NO_VALUES.row, NO_VALUES.row),) * 2
    keys = [pl.col("key").cast(pl.Int64) * len(keyed) + at for at in range(len(keyed))]
    mine = pl.concat(each.records.select("row", key) for each, key in zip(keyed, keys, strict=True))
    known = distinct(mine["key"].to_numpy())
    both = distinct(mine["row"].to_numpy().astype(np.int64) << 32 | runs_of(known, mine["key"].to_numpy())[0])
    records = Values((both >> 32).astype(np.uint32), both.astype(np.uint32))
    is_within = fields.records is fields.notes
    holders = np.bincount(records.value)

    def rarest(first: int) -> Values:
        parts = []
        for each, key in zip(keyed, keys, strict=True):
            for notes in each.notes:
                start, end = np.searchsorted(
                    notes["row"].to_numpy(), np.array([first, first + NOTES_AT_ONCE], np.uint32)
                )
                parts.append(notes[start:end].select("row", key, pl.col("chance").cast(pl.Float64)))
        ordered = (
            pl.concat(parts).sort("row", "chance", "key").unique(["row", "key"], keep="first", maintain_order=True)
        )
        if not is_within:
            ordered = ordered[np.flatnonzero(first_of_runs(ordered["row"].to_numpy(), most))]
        number, is_known = runs_of(known, ordered["key"].to_numpy())
        found = Values(ordered["row"].to_numpy(), number.astype(np.uint32)).take(is_known > 0)
        # Within one table, a key that one row holds finds only that row.
        return found.take(holders[found.value] > is_within).first(most)

    found = in_threads(rarest, range(0, fields.notes.rows, NOTES_AT_ONCE))
    return records, Values(*map(np.concatenate, zip(*found, strict=True)))
