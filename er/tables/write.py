"""The one way out: a table goes to standard output, or to a file in the format that its extension names."""

import errno
import os
import secrets
import shutil
import stat
import sys
import traceback
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from er.arrays import in_parts
from er.errors import UserError
from er.tables.cells import guarded
from er.tables.sources import Source, would_include
from er.tables.xlsx import write_xlsx

PAGES = (".html", ".htm")
_ROWS_AT_ONCE = 50_000
_NO_ROOM = [*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "database or disk is full"]
RESULT_SHEETS = ("Matched", "To review", "Unmatched left", "Unmatched right")
TOTALS_SHEET, HEADERS_SHEET = "Totals", "Headers"


def _write_csv(frame: pl.DataFrame, file: BinaryIO, separator: str = ",") -> None:
    names = pl.DataFrame({"name": frame.columns}, schema={"name": pl.String}).select(guarded(pl.col("name")))["name"]
    frame = frame.with_columns(guarded(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)))
    frame.columns = names.to_list()
    # Written from Python in slices, so that a closed pipe or a full disk raises its own error.
    for part in in_parts(frame.height, _ROWS_AT_ONCE):
        text = frame[part].write_csv(include_header=not part.start, separator=separator, float_scientific=False)
        file.write(text.encode())


WRITERS: dict[str, Callable[[pl.DataFrame, BinaryIO], object]] = {
    ".csv": _write_csv,
    ".tsv": lambda frame, file: _write_csv(frame, file, "\t"),
    ".parquet": pl.DataFrame.write_parquet,
    ".jsonl": pl.DataFrame.write_ndjson,
    ".xlsx": write_xlsx,
}


def check_output(path: Path | None, inputs: Iterable[Source], extensions: Collection[str] = WRITERS) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    if path is None:
        return
    if any(would_include(source, path) for source in inputs):
        raise UserError(f"Cannot write {path}: it is also an input, or would be read as one. Choose another place.")
    if path.is_dir():
        raise UserError(
            f"Cannot write {path}: it is a folder. Name a file, such as {path / f'result{next(iter(extensions))}'}."
        )
    if path.suffix.lower() not in extensions:
        raise UserError(f"Cannot write {path}: its extension must be one of {', '.join(extensions)}.")
    folder = Path(os.path.realpath(path)).parent
    if not folder.is_dir():
        raise UserError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise UserError(f"Cannot write {path}: permission denied.")


def write_table(frame: pl.DataFrame, path: Path | None) -> None:
    """Write to `path`, or as UTF-8 CSV to standard output for None."""
    if path is None:
        _print(frame)
        return
    check_output(path, ())
    with replacing(path) as draft, draft.open("wb") as file:
        WRITERS[path.suffix.lower()](frame, file)


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """A hidden draft path to write to. It takes the place of `path` only if the block ends well.

    The file keeps its permissions, unless it is to be `private` to its owner.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f"{_draft_start(target)}{secrets.token_hex(6)}{target.suffix}")
    try:
        if private or target.exists():
            draft.touch(0o600)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists() and not private:
            shutil.copymode(target, draft)
        draft.replace(target)
    except Exception as error:
        fault = disk_fault(error) or (isinstance(error, OSError) and (error.strerror or str(error)))
        if not fault or isinstance(error, UserError):
            raise
        _drop_writers(error)
        raise UserError(f"Cannot write {path}: {fault}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _drop_writers(error: BaseException | None) -> None:
    """A workbook's half-written zip tries to finish when it is freed, and would print a traceback of its own."""
    hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
    try:
        while error:
            traceback.clear_frames(error.__traceback__)
            error = error.__context__
    finally:
        sys.unraisablehook = hook


def disk_fault(error: BaseException) -> str | None:
    """The system's words for a full disk, if that is the cause. Libraries wrap them in errors of their own."""
    return next((words for words in _NO_ROOM if words in str(error)), None)


def make_private(*paths: Path) -> None:
    """Take away other users' access to those that exist. Only an owner can, and not on every file system."""
    for path in paths:
        with suppress(OSError):
            if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                path.chmod(mode & ~0o077)


def remove_drafts(path: Path) -> None:
    """Delete what killed writers of `path` left behind. Only its one writer may call this."""
    target = Path(os.path.realpath(path))
    for draft in target.parent.glob(f"{_draft_start(target)}*"):
        draft.unlink(missing_ok=True)


def _draft_start(target: Path) -> str:
    # A hash, since the whole name might make the draft's too long.
    return f".draft-{zlib.crc32(os.fsencode(target.name)):08x}-"


def _print(frame: pl.DataFrame) -> None:
    try:
        sys.stdout.flush()
        _write_csv(frame, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes once more on exit, and would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UserError(f"Cannot write to standard output: {error.strerror}.") from None
