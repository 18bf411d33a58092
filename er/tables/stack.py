"""Several files or sheets as one table, in which a row that several of them hold counts once."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial

import polars as pl

from er.errors import UserError
from er.tables.identity import LINKS, File, Row, describe, identify, latest, repeat_remark, replaced, replaced_remark
from er.tables.table import Table


def stack(name: str, parts: Mapping[str, Table], saved: Mapping[str, float] | None = None) -> Table:
    """The parts' rows in turn. Their keys are short labels, which set apart ids that would collide.

    `saved` has the time at which each was last written, which tells the newer version of a corrected row.
    """
    remarks = [remark for part in parts.values() for remark in part.remarks]
    filled = {label: part for label, part in parts.items() if part.frame.height} or parts
    first = next(iter(filled.values()))
    frames: dict[str, pl.DataFrame] = {}
    layout: list[str] = []
    for label, part in filled.items():
        frames[label] = in_layout(part, layout, first.name)
        layout = list(dict.fromkeys(layout + frames[label].columns))
    key = next((column for column in layout if column.casefold() == "id"), None)
    if key:
        for label, frame in frames.items():
            if key not in frame:
                number = pl.int_range(1, pl.len() + 1)
                frames[label] = frame.with_columns(pl.format("{}:{}", pl.lit(label), number).alias(key))
    if len(frames) > 1 and all(frame.height for frame in frames.values()):
        frames, repeats = _each_row_once(filled, frames, key, saved or {})
        remarks += repeats
    if key and _ids_collide(list(frames.values()), key):
        frames = {
            label: frame.with_columns(
                pl.concat_str(pl.lit(f"{label}:"), pl.col(key).str.strip_prefix(f"{label}:")).alias(key)
            )
            for label, frame in frames.items()
        }
        remarks.append(f"{name}: the same ids occur in several parts, so each id now starts with its part's name.")
    return Table(
        name,
        pl.concat(frames.values(), how="diagonal"),
        tuple(remarks),
        balances=tuple(each for part in parts.values() for each in part.balances),
        balance_lines=first.balance_lines if len(parts) == 1 else (),
    )


def column_set(table: Table) -> set[str]:
    return {column.casefold() for column in table.frame.columns}


def in_layout(table: Table, layout: list[str], whose: str) -> pl.DataFrame:
    """The table's cells, with its columns spelled as in `layout`. Refuses a table of another layout."""
    spelling = {column.casefold(): column for column in reversed(layout)}
    ours, theirs = set(spelling) - {"id"}, column_set(table) - {"id"}
    if len(ours) == len(theirs) == 1:  # notes, whatever each file calls them
        spelling[theirs.pop()] = spelling[ours.pop()]
    elif layout and 2 * len(set(spelling) & column_set(table)) <= min(len(spelling), table.frame.width):
        raise UserError(
            f"{whose} and {table.name} do not have the same columns: {', '.join(layout)} against "
            f"{', '.join(table.frame.columns)}. Give files of one layout, or bring each to one with `er convert`."
        )
    names = {column: spelling.get(column.casefold(), column) for column in table.frame.columns}
    return table.frame.rename(names) if len(set(names.values())) == len(names) else table.frame


def _each_row_once(
    parts: Mapping[str, Table], frames: dict[str, pl.DataFrame], key: str | None, saved: Mapping[str, float]
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    files: dict[str, File] = {}
    described = []
    for label, frame in frames.items():
        has_ids = key is not None and "id" in column_set(parts[label])
        cells = frame.drop(key or []) if frame.width > 1 else frame
        files[label], its_rows = describe(
            label, cells, frame[key] if key and has_ids else None, saved.get(label, 0.0), files.values()
        )
        described.append(its_rows)
    versions = _versions(files, pl.concat(described))
    gone = replaced((row for rows in versions.values() for row in rows), files)
    dropped = defaultdict(list)
    filled: dict[str, dict[int, dict[str, str]]] = defaultdict(dict)
    repeated, corrected, left_out = Counter[str](), Counter[str](), Counter[str]()
    for name, rows in versions.items():
        kept = latest(rows, files)
        for row in rows:
            if name in gone or row.source != kept.source:
                dropped[row.source].append(row.place)
            elif row.cells != kept.cells:
                filled[row.source][row.place] = json.loads(kept.cells)
            if row.source != kept.source:
                repeated[row.source] += 1
                corrected[row.source] += row.key != kept.key
        left_out[kept.source] += name in gone
    remarks = [repeat_remark(parts[label].name, count, corrected[label]) for label, count in sorted(repeated.items())]
    remarks += [replaced_remark(parts[label].name, count) for label, count in sorted(left_out.items()) if count]
    return {label: _edited(frame, filled[label], dropped[label]) for label, frame in frames.items()}, remarks


def _versions(files: dict[str, File], rows: pl.DataFrame) -> dict[str, list[Row]]:
    """The versions of each row that may have to do with a row of another file."""

    def is_shared(column: str) -> pl.Expr:
        return pl.col(column).is_not_null() & (pl.col("source").n_unique().over(column) > 1)

    is_corrected = pl.col("reference").is_in(pl.col("corrects").implode()) | pl.col("corrects").is_not_null()
    rows = rows.filter(pl.any_horizontal(*map(is_shared, (*LINKS, "reference")), is_corrected))
    held: dict[str, list[Row]] = {}
    holders: dict[str, dict[str, str]] = defaultdict(dict)  # for each link, the last file that held each id
    versions = defaultdict(list)

    def load(wanted: dict[str, set], source: str) -> tuple[File, list[Row]]:
        return files[source], [
            row for row in held[source] if any(getattr(row, name) in wanted[name] for name in wanted)
        ]

    for (label,), own in rows.group_by("source", maintain_order=True):
        new = list(map(Row._make, own.iter_rows()))
        near = defaultdict(set)
        for link in {getattr(row, name) for row in new for name in LINKS} & holders.keys():
            for name, source in holders[link].items():
                near[source].add(name)
        wanted = {name: {getattr(row, name) for row in new} - {None} for name in (*LINKS, "reference")}
        found = identify(files[label], new, near, partial(load, wanted))
        held[label] = [row._replace(id=found.get(row.place) or f"{row.place} {label}") for row in new]
        for row in held[label]:
            versions[row.id].append(row)
            for link in filter(None, (getattr(row, name) for name in LINKS)):
                holders[link][row.id] = label
    return versions


def _edited(frame: pl.DataFrame, filled: dict[int, dict[str, str]], dropped: list[int]) -> pl.DataFrame:
    for name in dict.fromkeys(name for cells in filled.values() for name in cells):
        column = frame[name].clone() if name in frame else pl.repeat(None, frame.height, dtype=pl.String, eager=True)
        cells = pl.Series([each.get(name) for each in filled.values()], dtype=pl.String)
        frame = frame.with_columns(column.scatter(list(filled), cells).alias(name))
    return frame.filter(~pl.int_range(pl.len()).is_in(dropped)) if dropped else frame


def _ids_collide(frames: list[pl.DataFrame], key: str) -> bool:
    ids = pl.concat([frame[key].drop_nulls().unique() for frame in frames])
    return ids.n_unique() < ids.len()
