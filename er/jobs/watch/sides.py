"""Readings that were parsed once, cut down to some rows or put end to end."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import polars as pl

from er.fields.evidence import Side
from er.fields.ragged import expand_runs, runs_of

# Appending leaves a frame in pieces, which slow down every look-up once they are many.
MOST_PIECES = 16


def cut(side: Side, rows: np.ndarray) -> Side:
    """The given rows, numbered from 0 in the order given."""
    parts = {}
    for name, part in _parts(side).items():
        if not _is_ragged(part):
            parts[name] = part[rows]
        elif not part.is_empty():
            owner, item = expand_runs(*runs_of(part["row"].to_numpy(), rows))
            parts[name] = part[item].replace_column(0, pl.Series("row", owner.astype(np.uint32)))
    return replace(side, rows=len(rows), **parts)


def joined(sides: Sequence[Side]) -> Side:
    firsts = np.cumsum([0, *(side.rows for side in sides)]).tolist()
    parts = {}
    for name, part in _parts(sides[0]).items():
        later = [(getattr(side, name), first) for side, first in zip(sides[1:], firsts[1:], strict=False)]
        shifted = (
            piece.with_columns(pl.col("row") + first) if _is_ragged(part) else piece
            for piece, first in later
            if len(piece)
        )
        parts[name] = appended(part, *shifted)
    return replace(sides[0], rows=firsts[-1], **parts)


def appended(first: Any, *later: Any) -> Any:
    """A frame or a series with others of its kind."""
    return pl.concat([first, *later], rechunk=first.n_chunks() + len(later) > MOST_PIECES)


def in_one_piece(side: Side) -> Side:
    return replace(side, **{name: part.rechunk() for name, part in _parts(side).items()})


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
