"""Nearest-neighbour search with FAISS."""

from typing import Any

import faiss
import numpy as np
import polars as pl

CELL = 16
PROBES = 3
KEY_DISTANCE = 1e4
FLAT_SEARCH_LIMIT = 40_000_000  # comparisons


def nearest_on_plane(entries: pl.DataFrame, queries: pl.DataFrame, count: int) -> pl.DataFrame:
    """For each query, the `count` entries with its `key` that lie nearest in `x` and `y`: `record` and `note`.

    Entries are sorted and cut into cells, which serve as the lists of an IVF index. That needs no
    training, and a query costs the same however many entries share its key.
    """
    entries = entries.join(queries, on="key", how="semi")
    if entries.is_empty():
        return pl.DataFrame(schema={"record": pl.UInt32, "note": pl.UInt32})
    both = pl.concat([entries.with_columns(asks=False), queries.with_columns(asks=True)]).sort(
        "key", "x", "y", "asks", "row"
    )
    # Identical queries take turns among identical entries, so that every one of them can find a partner.
    turn = (
        pl.int_range(pl.len()) - pl.when(_changes("key", "x", "y", "asks")).then(pl.int_range(pl.len())).forward_fill()
    )
    passed = (~pl.col("asks")).cum_sum().cast(pl.Int64)
    at_spot = pl.when(_changes("key", "x", "y")).then(passed - ~pl.col("asks")).forward_fill()
    both = both.with_columns(turn=turn, equal=passed - at_spot, start=at_spot, group=_changes("key").cum_sum())
    turn = pl.when("asks").then(pl.col("turn") % pl.col("equal").clip(lower_bound=1)).otherwise("turn")
    both = both.with_columns(turn=turn).with_columns(place=pl.col("start") + pl.col("turn"))
    coordinates = ((pl.col("group") % 1024) * KEY_DISTANCE, pl.col("x"), pl.col("y"), pl.col("turn") * 1e-3)
    entries, queries = both.filter(~pl.col("asks")), both.filter("asks")
    stored, asked = (
        part.select(axis.cast(pl.Float32).alias(str(at)) for at, axis in enumerate(coordinates)).to_numpy(order="c")
        for part in (entries, queries)
    )

    # With fewer lists than probes, FAISS would read the table of probes with the wrong width.
    cells = max((entries.height - 1) // CELL + 1, PROBES)
    # FAISS's type hints describe the C++ signature of `search_preassigned`, not its Python wrapper.
    index: Any = faiss.IndexIVFFlat(faiss.IndexFlatL2(len(coordinates)), len(coordinates), cells)
    index.is_trained, index.nprobe = True, PROBES
    cell_of = np.arange(entries.height) // CELL
    index.add_core(entries.height, faiss.swig_ptr(stored), None, faiss.swig_ptr(cell_of))
    probed = queries["place"].to_numpy()[:, None] // CELL + np.arange(PROBES) - PROBES // 2
    probed[(probed < 0) | (probed >= cells)] = -1
    _, found = index.search_preassigned(asked, count, probed, None)
    kept = (found >= 0) & (entries["group"].to_numpy()[found] == queries["group"].to_numpy()[:, None])
    query, _ = np.nonzero(kept)
    return pl.DataFrame({"record": entries["row"].gather(found[kept]), "note": queries["row"].gather(query)})


def _changes(*columns: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns)


def nearest_by_angle(entries: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For unit vectors, the `count` entries most like each query: places among the entries and the queries."""
    size, width = entries.shape
    index: faiss.Index = faiss.IndexFlatIP(width)
    if size * len(queries) > FLAT_SEARCH_LIMIT and size > 4000:
        lists = int(size**0.5)
        index = inverted = faiss.IndexIVFFlat(faiss.IndexFlatIP(width), width, lists, faiss.METRIC_INNER_PRODUCT)
        inverted.cp.niter, inverted.cp.max_points_per_centroid, inverted.nprobe = 5, 50, 8
        inverted.train(entries)
    index.add(entries)
    likeness, found = index.search(queries, min(count, size))
    query, _ = np.nonzero(kept := (found >= 0) & (likeness > 0.1))
    return found[kept], query
