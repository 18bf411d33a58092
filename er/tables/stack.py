"""Several files or sheets as one table."""

from collections.abc import Mapping

import polars as pl

from er.errors import UserError
from er.tables.table import Table


def stack(name: str, parts: Mapping[str, Table]) -> Table:
    """The parts' rows in turn. Their keys are short labels, which set apart ids that would collide."""
    notes = tuple(note for part in parts.values() for note in part.notes)
    filled = {label: part for label, part in parts.items() if part.frame.height} or parts
    first = next(iter(filled.values()))
    spelling: dict[str, str] = {}
    frames = {}
    for label, part in filled.items():
        _check_same_layout(first, part)
        frames[label] = _respell(part.frame, spelling)
    if (key := spelling.get("id")) and _ids_collide(list(frames.values()), key):
        frames = {
            label: frame.with_columns(pl.concat_str(pl.lit(f"{label}:"), key).alias(key)) if key in frame else frame
            for label, frame in frames.items()
        }
        notes += (f"{name}: the same ids occur in several parts, so each id now starts with its part's name.",)
    return Table(name, pl.concat(frames.values(), how="diagonal"), notes)


def column_set(table: Table) -> set[str]:
    return {column.casefold() for column in table.frame.columns}


def _check_same_layout(first: Table, other: Table) -> None:
    ours, theirs = column_set(first), column_set(other)
    if 2 * len(ours & theirs) <= min(len(ours), len(theirs)):
        raise UserError(
            f"{first.name} and {other.name} do not have the same columns: {', '.join(first.frame.columns)} against "
            f"{', '.join(other.frame.columns)}. Give files of one layout, or bring each to one with `er convert`."
        )


def _respell(frame: pl.DataFrame, spelling: dict[str, str]) -> pl.DataFrame:
    """Column names in the letter case in which they were first seen."""
    names = [spelling.setdefault(column.casefold(), column) for column in frame.columns]
    return frame.rename(dict(zip(frame.columns, names, strict=True))) if len(set(names)) == len(names) else frame


def _ids_collide(frames: list[pl.DataFrame], key: str) -> bool:
    ids = pl.concat([frame[key].drop_nulls().unique() for frame in frames if key in frame])
    return ids.n_unique() < ids.len()
