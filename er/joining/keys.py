"""What a step reads of its two tables.

Rows that agree in all that is read share a key, and are compared once.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from er.fields.text import normalise, rewritten
from er.joining.steps import Step
from er.messages import Tell
from er.settings import Link
from er.tables.cells import blank_missing
from er.tables.frames import as_text
from er.tables.rules import block_form, within_values
from er.tables.table import Table, find_column


@dataclass(frozen=True)
class Keys:
    """One table's distinct keys, numbered in the order in which they first stand in it."""

    written: pl.DataFrame  # a column for each `on`, as the key's first row writes it
    texts: pl.DataFrame  # the same, in the form that is compared; "" where empty
    blocks: pl.Series  # equal for keys that agree in every `block`
    values: list[np.ndarray]  # the numbers or days of each `within`
    rows: pl.DataFrame  # `key` and `row`, by row. A row that can match nothing is left out.
    names: list[str]  # of the `on` columns

    def __len__(self) -> int:
        return self.texts.height

    def wordings(self, *columns: int) -> "Keys":
        """The distinct texts of some compared columns, whatever their limits. Their `rows` are these keys."""
        written, texts = (frame.select(pl.nth(columns)) for frame in (self.written, self.texts))
        return _distinct(written, texts, pl.lit(""), {}, [self.names[at] for at in columns])

    def of_rows(self, rows: pl.Series) -> pl.Series:
        """Each row's key; null for a row that has none."""
        return rows.replace_strict(self.rows["row"], self.rows["key"], default=None, return_dtype=pl.Int64)


def read_keys(table: Table, side: str, step: Step, tell: Tell) -> Keys:
    """`side` is "left" or "right"."""

    def cells(link: Link) -> pl.Series:
        return as_text(table.frame[find_column(table, getattr(link, side))].to_frame()).to_series()

    compared = [cells(link) for link in step.on]
    written = blank_missing(pl.DataFrame({str(at): column for at, column in enumerate(compared)}))
    form = normalise.keeping_numbers if step.method == "auto" else normalise
    texts = pl.DataFrame([rewritten(column, form) for column in written])
    limits = {
        f"within {at}": within_values(table.name, cells(each.columns), each, step.date_order, tell)
        for at, each in enumerate(step.within)
    }
    agreed = [pl.lit(block_form(cells(link))) for link in step.block]
    block = pl.concat_str(agreed or [pl.lit("")], separator="\n")
    return _distinct(written, texts, block, limits, [column.name for column in compared])


def _distinct(
    written: pl.DataFrame, texts: pl.DataFrame, block: pl.Expr, limits: dict[str, pl.Series], names: list[str]
) -> Keys:
    keys = texts.with_columns(block=block, **limits)
    identity = keys.columns
    keys = keys.with_row_index("row").filter(pl.any_horizontal(pl.col(texts.columns) != "")).drop_nulls()
    distinct = keys.unique(identity, keep="first", maintain_order=True).with_row_index("key")
    rows = keys.join(distinct.drop("row"), on=identity, maintain_order="left").select("key", "row").cast(pl.Int64)
    values = [distinct[name].to_numpy() for name in limits]
    return Keys(written[distinct["row"]], distinct.select(texts.columns), distinct["block"], values, rows, names)
