"""Look rows up in a stored index."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from er.errors import UserError
from er.joining.contents import CELL
from er.joining.index import DELIMITERS, THRESHOLD, Hit, Index
from er.joining.steps import check_cut, listed, read_link
from er.progress import Progress
from er.tables.frames import like
from er.tables.ids import find_column, row_ids
from er.tables.missing import blank_missing
from er.tables.read import Source, Table, read_table
from er.tables.table import unique_names
from er.tables.write import check_output, write_table


def lookup(
    index: str | Path | Index,
    queries: Source,
    *,
    output: str | Path | None = None,
    on: str | Sequence[str] | Mapping[str, str] | None = None,
    top: int = 1,
    threshold: float = THRESHOLD,
    delimiters: str = DELIMITERS,
    left_id: str | None = None,
    sheet: str | None = None,
    encoder: str | None = None,
    allow_stale: bool = False,
    progress: bool = False,
) -> Any:
    """Up to `top` rows for each query, or one that is unmatched, as a frame of the same library as `queries`.

    `index` is a folder, or an `er.joining.index.Index` that is already loaded.
    """
    check_cut(top, threshold)
    path = None if output is None else Path(output)
    check_output(path, (queries,))
    if not isinstance(index, Index):
        index = Index(index, encoder=encoder, allow_stale=allow_stale)
    check_output(path, index.sources)
    table = read_table(queries, sheet, "the queries")
    ids, id_column = row_ids(table, left_id)
    asked = blank_missing(_asked(table, id_column, index, listed("on", on)))
    cells = Progress(progress).track(asked.iter_rows(named=True), "Looking up", asked.height)
    found = [index.find(query, top=top, threshold=threshold, delimiters=delimiters) for query in cells]
    result = _result(found, asked.columns, ids, table.frame.drop(id_column or []), index)
    if path:
        write_table(result, path)
    if progress:
        decisions = [hits[0].decision if hits else "unmatched" for hits in found]
        matched, review, unmatched = map(decisions.count, ("match", "review", "unmatched"))
        summary = f"{len(found):,} queries: {matched:,} matched, {review:,} to review, {unmatched:,} unmatched."
        print(*index.notes, *table.notes, summary, sep="\n", file=sys.stderr)
    return like(result, queries)


def _asked(table: Table, id_column: str | None, index: Index, on: list[str]) -> pl.DataFrame:
    """The queries' cells, under the names of the indexed columns that they are compared with."""
    indexed = Table(f"The index in {index.folder}", pl.DataFrame(schema=index.columns))
    links = [read_link("on", text) for text in on]
    sources = {find_column(indexed, link.right): find_column(table, link.left) for link in links}
    own = [name for name in table.frame.columns if name != id_column]
    folded = {name.casefold(): name for name in own}
    sources = sources or {
        name: name if name in own else folded[name.casefold()] for name in index.columns if name.casefold() in folded
    }
    if not sources and len(own) == len(index.columns) == 1:
        sources = {index.columns[0]: own[0]}
    if not sources:
        raise UserError(
            f"{table.name} has none of the indexed columns ({', '.join(index.columns)}). "
            f"Found: {', '.join(table.frame.columns)}. Pair them with --on QUERY_COLUMN=INDEXED_COLUMN."
        )
    return pl.DataFrame({name: table.frame[source] for name, source in sources.items()})


def _result(
    found: list[list[Hit]], columns: list[str], ids: pl.Series, cells: pl.DataFrame, index: Index
) -> pl.DataFrame:
    nothing = [(None, None, None, None, *[None] * len(columns), 0.0, "unmatched")]
    rows = [
        (query, *row)
        for query, hits in enumerate(found)
        for row in [
            (
                hit.row,
                hit.id,
                hit.rank,
                hit.similarity,
                *map(hit.similarities.get, columns),
                hit.confidence,
                hit.decision,
            )
            for hit in hits
        ]
        or nothing
    ]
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
