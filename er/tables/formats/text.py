"""Plain text: one note per line, unless the content is plainly a delimited table."""

import polars as pl

from er.tables.document import Document
from er.tables.formats import delimited
from er.tables.formats.separator import best_reading, declared_separator
from er.tables.table import Table


def read(document: Document) -> Table:
    if declared_separator(document.text)[0]:
        return delimited.read(document)
    if (reading := best_reading(document.text)) and reading.is_plainly_table:
        return delimited.read_as(document, reading.dialect)
    notes = [line for line in document.lines if line.strip()]
    return Table(document.name, pl.DataFrame({"text": notes}, schema={"text": pl.String}))
