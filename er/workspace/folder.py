"""Where the workspace is, and how it and its files are kept private."""

import getpass
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Lock

from er.errors import UserError
from er.tables.write import make_private
from er.tracking.store import ARTIFACTS, DATABASE, follow_move

DEFAULT_WORKSPACE = Path(".er")
VERDICTS_FILE = "verdicts.sqlite"
PERIODS_FILE = "periods.sqlite"
MODELS_FOLDER = "models"
PATIENCE_SECONDS = 60
_CREATING = Lock()


def workspace_folder(workspace: str | Path | None) -> Path:
    """The folder that was named, or the default. It need not exist. If it was moved, MLflow's records follow."""
    folder = DEFAULT_WORKSPACE if workspace is None else Path(workspace)
    if workspace is not None and folder.exists() and not folder.is_dir():
        raise UserError(f"The workspace {folder} is a file. Name a folder.")
    with suppress(OSError, sqlite3.Error):  # only what logs a run needs MLflow's database, and that says what is wrong
        follow_move(folder)
    return folder


def create_workspace(folder: Path) -> None:
    """A new workspace is private and hidden from Git, as it holds rows of the user's tables.

    A folder that exists may serve other ends too, so there only what training wrote is made private.
    """
    if folder.is_dir():
        if any(folder.glob(f"{MODELS_FOLDER}/v1.json")):
            make_private(folder / MODELS_FOLDER, folder / DATABASE, folder / ARTIFACTS)
        return
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        with suppress(OSError):  # or the next run would take it for finished
            (folder / ".gitignore").unlink(missing_ok=True)
            folder.rmdir()
        raise UserError(f"Cannot create the workspace {folder}: {error.strerror}.") from None


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def create_private(path: Path) -> None:
    """Create a database file, if it is missing, that only its owner can read. SQLite gives its journals that mode."""
    create_workspace(path.parent)
    # Closing a file drops every lock that this process has on it, so no thread may use it before that.
    # If the file cannot be made, SQLite says why.
    with _CREATING, suppress(OSError):
        path.touch(0o600, exist_ok=False)


@contextmanager
def sqlite_transaction(path: Path, what: str, newest: int, write: bool) -> Iterator[tuple[sqlite3.Connection, int]]:
    """One consistent view and the file's format, which is 0 for a missing file.

    If the block ends well, all that it wrote is on disk, as the `newest` format. Otherwise none of it is.
    """
    if write:
        create_private(path)
    place = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'rw'}" if write or path.exists() else ":memory:"
    try:
        with closing(sqlite3.connect(place, PATIENCE_SECONDS, isolation_level=None, uri=True)) as database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > newest:
                raise UserError(f"{path} has format {version}; this release reads {newest}. Upgrade er.")
            yield database, version
            if write and version < newest:
                database.execute(f"PRAGMA user_version = {newest}")
            database.execute("COMMIT")
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except sqlite3.DatabaseError as error:
        raise UserError(f"Cannot {'write' if write else 'read'} {what} in {path}: {error}.") from None


def append_only(database: sqlite3.Connection, name: str, columns: str, lasting: bool) -> None:
    """Create a table whose rows cannot be changed. A reader's is not `lasting`, and stands in for a missing one."""
    database.execute(f"CREATE {'' if lasting else 'TEMP'} TABLE {name} ({columns})")
    for change in ("UPDATE", "DELETE") if lasting else ():
        refusal = f"SELECT RAISE(ABORT, '{name} are append-only')"
        database.execute(f"CREATE TRIGGER no_{change}_{name} BEFORE {change} ON {name} BEGIN {refusal}; END")
