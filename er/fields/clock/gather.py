"""All the times of day of a table, from its columns and its texts."""

import polars as pl

from er.fields.clock.cells import read_times
from er.fields.readings import stacked
from er.fields.scan import Mentions

LAYOUT = {"minute": pl.Int16, "weight": pl.Float32}


def gather_times(
    cells: dict[str, pl.Series], dates: dict[str, pl.DataFrame], texts: dict[str, Mentions]
) -> pl.DataFrame:
    """`cells` are the columns of times. The columns of `dates` may hold times too."""
    minutes = {name: read_times(column) for name, column in cells.items()}
    # A time that every row has is how the export writes a bare date.
    minutes |= {name: read["minute"] for name, read in dates.items() if read["minute"].drop_nulls().n_unique() > 1}
    parts = [
        minute.to_frame("minute").with_row_index("row").with_columns(source=pl.lit(name), weight=1.0)
        for name, minute in minutes.items()
    ]
    parts += [mentions.times.with_columns(source=pl.lit(name)) for name, mentions in texts.items()]
    return stacked(LAYOUT, parts).drop_nulls("minute")
