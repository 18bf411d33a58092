"""Each row's direction, from the sign of its amount or else from its text."""

import polars as pl

from er.fields.readings import stacked
from er.fields.scan import Mentions

LAYOUT = {"direction": pl.Int8}


def gather_directions(amounts: pl.Series | None, texts: dict[str, Mentions]) -> pl.DataFrame:
    """`source` is "signed", "text", or "unsigned" for amounts that are all positive."""
    said = stacked(LAYOUT, [found.directions.with_columns(source=pl.lit("text")) for found in texts.values()])
    if amounts is None or not ((is_signed := (amounts < 0).any()) or 2 * said.height < len(amounts)):
        return said.unique("row", keep="first", maintain_order=True)
    signs = amounts.sign().to_frame("direction").with_row_index("row").filter(pl.col("direction") != 0)
    return stacked(LAYOUT, [signs.with_columns(source=pl.lit("signed" if is_signed else "unsigned"))])
