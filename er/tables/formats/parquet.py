"""Parquet."""

import polars as pl

from er.tables import limits
from er.tables.document import Document
from er.tables.frames import as_text
from er.tables.table import Table

PANDAS_ROW_NUMBERS = "__index_level_0__"


def read(document: Document) -> Table:
    try:
        scan = pl.scan_parquet(document.data)
        limits.check_shape(document.name, scan.select(pl.len()).collect().item(), scan.collect_schema().len())
        frame = scan.drop(PANDAS_ROW_NUMBERS, strict=False).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise document.error(f"the Parquet file is cut off or damaged ({str(error).splitlines()[0]})") from None
    return Table(document.name, as_text(frame))
