"""Split delimited text into records, and refuse those that are malformed."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from er.tables import limits
from er.tables.document import Document
from er.tables.layout.header import SAMPLE_ROWS
from er.tables.layout.shapes import filled, is_value, kind, typed_columns

if TYPE_CHECKING:
    from _csv import Reader


@dataclass(frozen=True)
class Dialect:
    separator: str
    spaced: bool = False
    """Whether a space stands between the separator and an opening quote."""

    def reader(self, text: str, strict: bool = False) -> "Reader":
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_BYTES))
        lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=strict)


def records(document: Document, dialect: Dialect, text: str) -> Iterator[tuple[int, list[str]]]:
    """Each record of `text`, which starts where the document does, with the line on which it begins."""
    reader = dialect.reader(text, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise limits.cell_too_large(f"{document.name}, line {line}") from None
            # Quotes left unescaped inside a cell are harmless, as long as they cannot swallow other lines.
            if reader.line_num > line or document.lines[line - 1].count('"') % 2:
                cause = "a quote opens and is not closed properly. The file is cut off or malformed"
                raise document.error(cause, line) from None
            yield line, _split_loosely(document.lines[line - 1], dialect.separator)


def _split_loosely(line: str, separator: str) -> list[str]:
    mark = re.escape(separator)
    cells = re.findall(rf'(?:^|{mark})(?:"((?:[^"]|"[^"]*")*?)"(?={mark}|$)|([^{mark}]*))', separator + line)
    return [quoted.replace('""', '"') or plain for quoted, plain in cells[1:]]


def mend_ragged(document: Document, dialect: Dialect, rows: list[list[str]], lines: Sequence[int], width: int) -> None:
    """Bring the rows under a header of `width` cells to that width, or refuse where cells may have shifted."""
    data = [at for at, row in enumerate(rows) if any(row)]
    wide = [at for at in data if any(cell.strip() for cell in rows[at][width:])]
    if (
        len(data) > 1
        and len({len(rows[at]) for at in data}) == 1
        and not _has_split_number(rows[wide[0]] if wide else [])
    ):
        return  # Every row is alike, so the header merely leaves some columns unnamed.
    typed = typed_columns(rows[at] for at in data[:SAMPLE_ROWS] if len(rows[at]) == width)
    for at in wide:
        row = rows[at]
        fits = all(kind(row[column]) != "text" for column in typed) and width - 1 not in typed
        if not (fits and all(cell.startswith(" ") for cell in row[width:])):
            advice = f'Put quotes around text that contains "{dialect.separator}"'
            cause = f"{len(row)} cells, but the header has {width}. {advice}"
            raise document.error(cause, lines[at])
        row[width - 1 :] = [dialect.separator.join(row[width - 1 :])]
    if data and not document.text.endswith(("\n", "\r")) and _is_cut_off([rows[at] for at in data], width, typed):
        cause = f"the file ends in the middle of a row, after {len(rows[data[-1]])} of {width} cells"
        raise document.error(cause, lines[data[-1]])


def _has_split_number(row: list[str]) -> bool:
    """Whether an unquoted 12,50 or 1,250.00 may have become two cells."""
    return re.search(r"(?:^|\n)-?\d+\n(?:\d\d|\d{3}(?:\.\d+)?)(?:\n|$)", "\n".join(row)) is not None


def _is_cut_off(rows: list[list[str]], width: int, typed: dict[int, str]) -> bool:
    """Whether the last row is the only short one, and starts like data rather than like a footer."""
    *others, last = rows
    if len(last) >= width or not others or any(len(row) < width for row in others) or filled(last)[:1] != [0]:
        return False
    if 0 in typed:
        return is_value(last[0]) or last[0][0].isdigit()
    return len(last) > 1 or bool(re.search(r"\d", last[0]) and " " not in last[0])
