"""Pairs as they are published, the changes between two states of them, and the log of those changes."""

import json
import os
from pathlib import Path

import polars as pl

from er.errors import UserError

IDS = ["left_id", "right_id"]
PUBLISHED = {
    **dict.fromkeys(IDS, pl.String),
    "confidence": pl.Float64,
    "decision": pl.String,
    "ambiguous": pl.Boolean,
    "group": pl.String,
    "reason": pl.String,
    "difference": pl.Float64,  # a group's stands on its pair with the lowest ids
}
CHANGE = {"seq": pl.Int64, "change": pl.String, **PUBLISHED}
# Every new row moves every confidence a little. Less than this is no news.
NOTABLE_SHIFT = 0.01
_LINE_START = b'{"seq":'
_LONGEST_LINE = 2**22


def steadied(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """`new`, with the published confidence where nothing else changed and it barely moved."""
    was = old.select(*PUBLISHED).rename({"confidence": "was"})
    both = new.join(was, on=was.drop("was").columns, how="left", nulls_equal=True, maintain_order="left")
    barely = (pl.col("confidence") - pl.col("was")).abs() < NOTABLE_SHIFT
    is_verdict = pl.max_horizontal("confidence", "was") == 1
    return both.with_columns(confidence=pl.when(barely & ~is_verdict).then("was").otherwise("confidence")).drop("was")


def changes_between(old: pl.DataFrame, new: pl.DataFrame, last: int) -> pl.DataFrame:
    """Numbered from `last` + 1. Withdrawals come first, so that a row is free before it is paired again."""
    old, new = old[list(PUBLISHED)], new[list(PUBLISHED)]
    withdrawn = old.join(new, on=IDS, how="anti").with_columns(change=pl.lit("withdrawn"))
    news = new.join(old, on=list(PUBLISHED), how="anti", nulls_equal=True)
    news = news.join(old.select(*IDS, change=pl.lit("changed")), on=IDS, how="left")
    changes = pl.concat([withdrawn, news]).sort("change", *IDS, descending=[True, False, False], nulls_last=True)
    return changes.with_columns(pl.col("change").fill_null("added"), seq=pl.int_range(pl.len()) + last + 1)[
        list(CHANGE)
    ]


def replay(changes: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame:
    """The pairs that stand after these changes."""
    latest = changes.lazy().unique(IDS, keep="last", maintain_order=True)
    return latest.filter(pl.col("change") != "withdrawn").drop("change").collect()


class ChangeLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._size = -1

    def is_as_left(self) -> bool:
        """False before the first look, and once someone has moved or emptied the file."""
        return self.path.exists() and self.path.stat().st_size == self._size

    def last_number(self) -> int:
        """The number of the last whole line. A line that a crash cut short is removed."""
        try:
            with self.path.open("a+b") as file:
                start = file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_LINE))
                whole, newline, torn = file.read().rpartition(b"\n")
                last = json.loads(whole.rpartition(b"\n")[2]) if newline else dict.fromkeys(CHANGE, 0)
                if not _LINE_START.startswith(torn[: len(_LINE_START)]) or not set(CHANGE) - {"difference"} <= set(
                    last
                ):
                    raise ValueError
                self._size = file.truncate(start + len(whole + newline))
                return int(last["seq"])
        except OSError as error:
            raise UserError(f"Cannot write {self.path}: {error.strerror}.") from None
        except (ValueError, TypeError):
            raise self._foreign() from None

    def pairs(self) -> pl.DataFrame:
        try:
            return replay(
                pl.read_ndjson(self.path.read_bytes(), schema=CHANGE) if self._size else pl.DataFrame(schema=CHANGE)
            )
        except pl.exceptions.ComputeError:
            raise self._foreign() from None

    def append(self, changes: pl.DataFrame) -> None:
        if changes.is_empty():
            return
        try:
            with self.path.open("ab") as file:
                file.write(changes.write_ndjson().encode())
                file.flush()
                os.fsync(file.fileno())
                self._size = file.tell()
        except OSError as error:
            raise UserError(f"Cannot write {self.path}: {error.strerror}.") from None

    def _foreign(self) -> UserError:
        return UserError(f"{self.path} holds something other than a change log. Name a new file for the changes.")
