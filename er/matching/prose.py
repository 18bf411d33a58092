"""Long descriptions beside a title. Compared word by word they would outvote it, so they are set aside."""

from dataclasses import replace

import polars as pl

from er.fields.side import Side

PROSE_WORDS = 12  # in the average cell that has any
TITLED = 0.8  # the share of rows that must have words in another column


def without_prose(side: Side) -> Side:
    """The side itself if it has no such column."""
    words = side["words"]
    sizes = words.group_by("source").agg(size=pl.len() / pl.col("row").n_unique())
    longest = sizes.filter(pl.col("size") >= PROSE_WORDS, pl.col("size") > pl.col("size").min())["source"]
    title_words = float(side.title.str.count_matches(r"\w+").sum()) / max(side.rows, 1)
    prose = [name for name, size in sizes.rows() if name in longest and size > 1.2 * title_words]
    if not prose or words.filter(~pl.col("source").is_in(prose))["row"].n_unique() < TITLED * side.rows:
        return side
    is_prose = pl.any_horizontal(
        (pl.col("source") == name) | pl.col("source").str.starts_with(f"{name}/") for name in prose
    )
    readings = {name: items.filter(~is_prose) for name, items in side.readings.items()}
    return replace(side, readings=readings, free_text=side.free_text - set(prose))
