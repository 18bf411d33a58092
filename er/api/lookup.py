"""Build or update a stored index of a reference table, and look rows up in it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from er.errors import UserError
from er.joining.contents import CELL, Contents
from er.joining.index import DELIMITERS, THRESHOLD, Hit, Index
from er.joining.steps import check_cut
from er.joining.store import (
    MANIFEST,
    Manifest,
    encoder_mark,
    is_same_encoder,
    read_index,
    reference_digest,
    reference_paths,
    updating,
    write_index,
    write_manifest,
)
from er.messages import Progress, Tell, warn
from er.settings import NO_ENCODER, listed, read_link
from er.tables.cells import blank_missing
from er.tables.frames import like
from er.tables.read import read_table
from er.tables.rules import check_link
from er.tables.sources import Source, would_include
from er.tables.table import Table, find_column, listed_columns, row_ids, unique_names
from er.tables.write import check_output, write_table

MOST_COLUMNS = 16


def index(
    reference: Source,
    output: str | Path,
    *,
    columns: str | Sequence[str] | None = None,
    right_id: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    encoder: str | None = None,
    rebuild: bool = False,
    progress: bool = False,
    tell: Tell | None = None,
) -> Any:
    """Make the folder `output` an index of `reference`. Settings that are not given stay as the index has them.

    Returns one row: the index's `version`, and the rows `added`, `changed`, `removed` and `unchanged`.
    `tell` takes the summary. It also takes the warnings on lines set aside from the reference.
    """
    folder = Path(output).expanduser()
    if would_include(reference, folder / "rows.parquet"):
        raise UserError(f"{folder} is read as part of the reference. Give the index a folder of its own.")
    # Hashed before it is read, so that a change in between leaves the index stale rather than wrong.
    digest = reference_digest(reference)
    with updating(folder):
        old, parts = read_index(folder) if (folder / MANIFEST).exists() and not rebuild else (None, {})
        if old:
            columns, right_id = columns or old.columns, right_id or old.id_column
            sheet, encoding, encoder = sheet or old.sheet, encoding or old.encoding, encoder or old.encoder
        table = read_table(reference, sheet, "the reference", encoding)
        table.tell_remarks(tell or warn)
        ids, id_column = row_ids(table, right_id)
        chosen, encoder = _indexed_columns(table, columns, id_column), encoder or NO_ENCODER
        encoder = str(Path(encoder).resolve()) if encoder != NO_ENCODER and Path(encoder).is_dir() else encoder
        paths, version = reference_paths(reference, folder), old.version if old else 0
        manifest = Manifest(
            chosen, right_id, sheet, encoder, encoder_mark(encoder), paths, digest, version + 1, encoding
        )
        is_update = old is not None and old.columns == chosen and is_same_encoder(old, encoder)
        with Progress(progress).stage("Indexing"):
            contents = Contents.from_parts(parts) if is_update else Contents.empty(len(chosen))
            before = contents.rows
            counts = contents.update(ids, table.frame.drop(id_column or []), table.frame[chosen], encoder)
            if old and before.equals(contents.rows):
                manifest = replace(manifest, version=version, generation=old.generation, checksums=old.checksums)
                write_manifest(folder, manifest)
            else:
                write_index(folder, manifest, contents.parts())
    if tell:
        if old and not is_update:
            tell("The columns or the encoder have changed, so the index was built anew.")
        said = ", ".join(f"{count:,} {what}" for what, count in counts.items())
        tell(f"{folder}, version {manifest.version}, indexes {len(ids):,} rows by {', '.join(chosen)}: {said}.")
    return like(pl.DataFrame([{"version": manifest.version, **counts}]), reference)


def _indexed_columns(table: Table, wanted: str | Sequence[str] | None, id_column: str | None) -> list[str]:
    chosen = listed_columns(table, listed("columns", wanted)) or [
        name for name in table.frame.columns if name != id_column
    ]
    if table.frame.is_empty() or not chosen:
        raise UserError(f"{table.name} has nothing to index: it needs rows, and a column besides its ids.")
    if len(chosen) > MOST_COLUMNS:
        raise UserError(f"An index takes at most {MOST_COLUMNS} columns, not {len(chosen)}. Choose with --columns A,B.")
    return chosen


def lookup(
    index: str | Path | Index,
    queries: Source,
    *,
    output: str | Path | None = None,
    on: str | Sequence[str] | Mapping[str, str] | None = None,
    top: int = 1,
    threshold: float | None = None,
    delimiters: str = DELIMITERS,
    left_id: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    encoder: str | None = None,
    allow_stale: bool = False,
    progress: bool = False,
    tell: Tell | None = None,
) -> Any:
    """Up to `top` rows for each query, or one that is unmatched, as a frame of the same library as `queries`.

    `index` is a folder, or an `er.joining.index.Index` that is already loaded. `tell` takes the summary.
    It also takes the warnings on lines set aside, a stale index, and indexed columns that the queries lack.
    """
    check_cut(top, THRESHOLD if threshold is None else threshold)
    path = None if output is None else Path(output)
    check_output(path, (queries,))
    remark = tell or warn
    if not isinstance(index, Index):
        index = Index(index, encoder=encoder, allow_stale=allow_stale, tell=remark)
    check_output(path, index.sources)
    table = read_table(queries, sheet, "the queries", encoding)
    table.tell_remarks(remark)
    ids, id_column = row_ids(table, left_id)
    asked = blank_missing(_asked(table, id_column, index, listed("on", on), remark))
    cells = Progress(progress).track(asked.iter_rows(named=True), "Looking up", asked.height)
    found = [index.find(query, top=top, threshold=threshold, delimiters=delimiters) for query in cells]
    result = _result(found, asked.columns, ids, table.frame.drop(id_column or []), index)
    if path:
        write_table(result, path)
    if tell:
        decisions = [hits[0].decision if hits else "unmatched" for hits in found]
        matched, review, unmatched = map(decisions.count, ("match", "review", "unmatched"))
        tell(f"{len(found):,} queries: {matched:,} matched, {review:,} to review, {unmatched:,} unmatched.")
    return like(result, queries)


def _asked(table: Table, id_column: str | None, index: Index, on: list[str], tell: Tell) -> pl.DataFrame:
    """The queries' cells, under the names of the indexed columns that they are compared with."""
    sources = _named_sources(table, index, on) if on else _namesakes(table, id_column, index, tell)
    return pl.DataFrame({name: table.frame[source] for name, source in sources.items()})


def _named_sources(table: Table, index: Index, on: list[str]) -> dict[str, str]:
    indexed = Table(f"The index in {index.folder}", pl.DataFrame(schema=index.columns))
    links = [read_link("--on", text) for text in on]
    for link in links:
        check_link(link, table, indexed)
    return {find_column(indexed, link.right): find_column(table, link.left) for link in links}


def _namesakes(table: Table, id_column: str | None, index: Index, tell: Tell) -> dict[str, str]:
    """For each indexed column, the queries' column of that name."""
    own = [name for name in table.frame.columns if name != id_column]
    if len(own) == len(index.columns) == 1:
        return {index.columns[0]: own[0]}
    folded = {name.casefold(): name for name in own}
    sources = {
        name: name if name in own else folded[name.casefold()] for name in index.columns if name.casefold() in folded
    }
    advice = "Pair them with --on QUERY_COLUMN=INDEXED_COLUMN."
    if not sources:
        raise UserError(
            f"{table.name} has none of the indexed columns ({', '.join(index.columns)}). "
            f"Found: {', '.join(table.frame.columns)}. {advice}"
        )
    # Were "customer" meant for "name", the city alone would decide, and with great confidence.
    unasked = [name for name in index.columns if name not in sources]
    unused = [name for name in own if name not in sources.values()]
    if unasked and unused:
        tell(
            f"Looking up by {', '.join(sources)} only. Not compared: {', '.join(unused)} of {table.name}, "
            f"and {', '.join(unasked)} of the index. {advice}"
        )
    return sources


def _result(
    found: list[list[Hit]], columns: list[str], ids: pl.Series, cells: pl.DataFrame, index: Index
) -> pl.DataFrame:
    def values(hit: Hit) -> tuple:
        similarities = map(hit.similarities.get, columns)
        return hit.row, hit.id, hit.rank, hit.similarity, *similarities, hit.confidence, hit.decision

    nothing = [(None, None, None, None, *[None] * len(columns), 0.0, "unmatched")]
    rows = [(query, *row) for query, hits in enumerate(found) for row in list(map(values, hits)) or nothing]
    scores = dict.fromkeys(["similarity", *(f"similarity_{name}" for name in columns), "confidence"], pl.Float64)
    schema = {
        "query": pl.Int64,
        "row": pl.Int64,
        "right_id": pl.String,
        "rank": pl.Int64,
        **scores,
        "decision": pl.String,
    }
    table = pl.DataFrame(rows, schema, orient="row")
    result = [
        ids.gather(table["query"]).alias("left_id"),
        *table.drop("query", "row"),
        *(column.gather(table["query"]).alias(f"left_{column.name}") for column in cells),
        *(
            column.gather(table["row"]).alias("right_" + column.name.removeprefix(CELL))
            for column in index.rows.drop("id", "slot")
        ),
    ]
    return pl.DataFrame(dict(zip(unique_names(column.name for column in result), result, strict=True)))
