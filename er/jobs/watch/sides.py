"""Readings that were parsed once, cut down to some rows or put end to end."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
import polars as pl

from er.fields.evidence import Side
from er.fields.ragged import expand

# Appending leaves a frame in pieces, which slow down every look-up once they are many.
MOST_PIECES = 16


def cut(side: Side, rows: np.ndarray) -> Side:
    """The given rows, numbered from 0 in the order given."""
    bounds = pl.Series(np.column_stack([rows, rows + 1]).ravel(), dtype=pl.UInt32)
    parts = {}
    for name, part in _parts(side).items():
        if _is_ragged(part):
            starts = part["row"].search_sorted(bounds).to_numpy().astype(np.int64)
            owner, item = expand(starts, 2 * np.arange(len(rows)))
            parts[name] = part[item].with_columns(row=pl.Series(owner, dtype=pl.UInt32))
        else:
            parts[name] = part[rows]
    return replace(side, rows=len(rows), **parts)


def joined(sides: Sequence[Side]) -> Side:
    firsts = np.cumsum([0, *(side.rows for side in sides)]).tolist()
    parts = {}
    for name, part in _parts(sides[0]).items():
        pieces = [getattr(side, name) for side in sides]
        if _is_ragged(part):
            pieces[1:] = [piece.with_columns(pl.col("row") + firsts[at]) for at, piece in enumerate(pieces) if at]
        parts[name] = pl.concat(pieces, rechunk=part.n_chunks() + len(pieces) > MOST_PIECES)
    return replace(sides[0], rows=firsts[-1], **parts)


def as_frames(side: Side) -> dict[str, pl.DataFrame]:
    frames = {name: pl.DataFrame(part) for name, part in _parts(side).items()}
    return frames | {"free_text": pl.DataFrame({"name": sorted(side.free_text)}, {"name": pl.String})}


def from_frames(frames: dict[str, pl.DataFrame]) -> Side:
    parts: dict = {each.name: frames[each.name] for each in fields(Side) if each.name in frames}
    title, free_text = frames["title"].to_series(), frozenset(frames["free_text"]["name"])
    parts |= {"rows": len(title), "title": title, "free_text": free_text}
    return Side(**parts)


def _parts(side: Side) -> dict:
    return {name: part for name, part in vars(side).items() if isinstance(part, pl.DataFrame | pl.Series)}


def _is_ragged(part: pl.DataFrame | pl.Series) -> bool:
    """Whether a row owns any number of items here, and not just one."""
    return isinstance(part, pl.DataFrame) and "row" in part.columns
