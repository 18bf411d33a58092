"""The object that takes rows and returns changes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self, Unpack

import polars as pl
from filelock import FileLock, Timeout

from er.errors import UserError
from er.jobs.watch.changes import CHANGE, ChangeLog, changes_between
from er.jobs.watch.holdings import LOOSE, Arrival, Holdings
from er.jobs.watch.neighbourhood import OTHER
from er.jobs.watch.state import BeforeAndAfter, State, current_result, model_names
from er.jobs.watch.store import Store
from er.messages import Progress, Tell, warn
from er.settings import SettingKeywords, listing_keywords, load_settings
from er.tables.frames import like
from er.tables.read import read_table
from er.tables.sources import Source
from er.tables.write import check_output, remove_drafts
from er.workspace.folder import create_private, workspace_folder
from er.workspace.verdicts import Verdicts

# Below this many rows, a neighbourhood would be most of the tables.
FEW_ROWS = 2000


class Watcher:
    """Keeps the pairs of two changing tables. Each method that changes them returns the changes, numbered.

    The state is stored in the workspace, under `name` or else under the path of `output`. With neither, it lasts as
    long as this object. `output` and the log `changes` are kept current. Everything is matched afresh once the share
    `relearn_after` of the rows has changed. The settings are those of `er.match`. Use it from one thread at a time.
    """

    @listing_keywords
    def __init__(
        self,
        name: str | None = None,
        *,
        output: str | Path | None = None,
        changes: str | Path | None = None,
        workspace: str | Path | None = None,
        config: str | Path | None = None,
        relearn_after: float = 0.1,
        progress: bool = False,
        tell: Tell = warn,
        **options: Unpack[SettingKeywords],
    ) -> None:
        self.settings, self.workspace = load_settings(config, **options), workspace_folder(workspace)
        self.output, self._log = Path(output) if output else None, ChangeLog(Path(changes)) if changes else None
        self._relearn_after, self._progress, self.tell = relearn_after, Progress(progress), tell
        self._loaded: State | None = None
        self._is_written = False
        self._notices: list[str] = []
        _check_files(self.output, self._log.path if self._log else None)
        with ExitStack() as held:
            for path in self.own_files:
                _lock_beside(path, held)
                remove_drafts(path)
            self.store = _open_store(self.workspace, name or (os.path.realpath(output) if output else None), held)
            self._forget_misread_rows()
            with self.store.transaction():
                for side in OTHER:
                    Holdings(self.store, side, self.settings).describe_old_rows()
            self._mend_log()
            self._held = held.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    def add(self, left: Source | None = None, right: Source | None = None, *, source: str | None = None) -> Any:
        """Add rows, or replace those with the same ids. Handing over the same rows again changes nothing.

        With `source`, the rows are treated like a file of that name: they replace what it held, and need no ids.
        """
        given = {side: rows for side, rows in (("left", left), ("right", right)) if rows is not None}
        with self.editing() as edit:
            for side, rows in given.items():
                frame = pl.DataFrame(rows, infer_schema_length=None) if isinstance(rows, list) else rows
                edit.sides[side].put(
                    source or LOOSE,
                    read_table(
                        frame, self.settings.sheet_of(side), f"The {side} table", self.settings.encoding_of(side)
                    ),
                )
        return like(edit.changes, next(iter(given.values()), None))

    def remove(
        self, left: Iterable[object] = (), right: Iterable[object] = (), *, source: str | None = None
    ) -> pl.DataFrame:
        """Remove the rows with these ids, and those that only `source` holds."""
        with self.editing() as edit:
            for side, ids in (("left", left), ("right", right)):
                edit.sides[side].drop_rows([ids] if isinstance(ids, str) else [str(each) for each in ids])
                if source:
                    edit.sides[side].drop_source(source)
        return edit.changes

    def refresh(self) -> pl.DataFrame:
        """Obey what the workspace has gained: verdicts, aliases, closed periods, a model. Any change does too."""
        return self.add()

    def settle(self) -> pl.DataFrame:
        """Match everything afresh, so that the pairs and decisions are those of `er match`."""
        with self.editing(afresh=True) as edit:
            pass
        return edit.changes

    def prepare(self) -> None:
        """Index the rows now, so that the next change need not wait for that."""
        self._state.prepare()

    def result(self) -> pl.DataFrame:
        """The table that `er match` gives, for the rows held now."""
        if self._state.size and not self._state.is_current:
            self.refresh()
        return current_result(self._state)

    @property
    def own_files(self) -> list[Path]:
        return [path for path in (self.output, self._log and self._log.path) if path]

    @property
    def size(self) -> int:
        """How many rows the two sides have together."""
        return self._state.size

    @property
    def unlearned(self) -> int:
        """How many rows have come or gone since everything was matched together."""
        return self.store.fact("unlearned", 0)

    @contextmanager
    def editing(self, afresh: bool = False) -> Iterator["Edit"]:
        """Change both sides at once. Afterwards all of it is stored and published, or after an error none."""
        self._mend_log()
        state, edit = self._state, Edit({side: Holdings(self.store, side, self.settings) for side in OTHER})
        with self.store.transaction():
            yield edit
            # Memory runs ahead of the store from here, so after a failure it is loaded again.
            self._loaded = None
            arrivals = {side: held.arrival() for side, held in edit.sides.items()}
            edit.rows = sum(arrival.size for arrival in arrivals.values())
            if matched := self._match(state, arrivals, afresh):
                edit.changes, self._is_written = self._numbered(*matched), False
        self._loaded = state
        if self._log:
            self._log.append(edit.changes)
        if self.output and not (self._is_written and self.output.exists()):
            current_result(state, self.output)
            self._is_written = True
        if matched:
            self.store.checkpoint()
        self._tell_news(edit)

    def _tell_news(self, edit: "Edit") -> None:
        """Verdicts and models that no longer apply, and what looks wrong with the tables, are told once in a run."""
        notices = [notice for kind in ("lapsed", "passed_over", "remarks") for notice in self.store.fact(kind, [])]
        news, self._notices = [notice for notice in notices if notice not in self._notices], notices
        for message in (*(remark for held in edit.sides.values() for remark in held.remarks), *news):
            self.tell(message)

    def _match(self, state: State, arrivals: dict[str, Arrival], afresh: bool) -> BeforeAndAfter | None:
        changed = sum(arrival.size for arrival in arrivals.values())
        if afresh or not state.is_current or self.store.fact("models") != model_names(self.workspace):
            return state.match_all(arrivals, self._progress)
        if not changed and Verdicts(self.workspace).revision() == self.store.fact("revision"):
            return None
        unlearned = self.unlearned + changed
        if state.size < FEW_ROWS or unlearned >= self._relearn_after * state.size or not state.can_extend(arrivals):
            return state.match_all(arrivals, self._progress)
        self.store.remember(unlearned=unlearned)
        return state.match_near(arrivals)

    def _numbered(self, old: pl.DataFrame, new: pl.DataFrame, last: int | None = None) -> pl.DataFrame:
        last = self.store.fact("sequence", 0) if last is None else last
        changes = changes_between(old, new, last)
        self.store.remember(sequence=last + changes.height)
        return changes

    def _mend_log(self) -> None:
        """Append whatever the log lacks to replay to the stored pairs: after a crash, or in a new file."""
        if self._log is None or self._log.is_as_left():
            return
        last, stored = self._log.last_number(), self.store.fact("sequence")
        if last == (stored or 0):
            return
        with self.store.transaction():
            if stored is None:  # the workspace is new, and takes over from what the log has said
                self._state.adopt(self._log.pairs())
            missing = self._numbered(self._log.pairs(), self._state.pairs, last)
        self._log.append(missing)

    def _forget_misread_rows(self) -> None:
        """Other id columns, sheets or encodings make other rows of the same files."""
        reading = [
            getattr(self.settings, name) for name in ("left_id", "right_id", "sheet", "left_sheet", "right_sheet")
        ]
        reading += [f"{side}:{encoding}" for side in ("left", "right") if (encoding := self.settings.encoding_of(side))]
        if self.store.fact("reading") != reading:
            with self.store.transaction():
                self.store.forget_rows()
                self.store.remember(reading=reading, recipe=None)

    @property
    def _state(self) -> State:
        self._loaded = self._loaded or State(self.store, self.settings, self.workspace, self.tell)
        return self._loaded


class Edit:
    def __init__(self, sides: dict[str, Holdings]) -> None:
        self.sides = sides
        self.rows = 0  # how many came or went
        self.changes = pl.DataFrame(schema=CHANGE)


def _check_files(output: Path | None, log: Path | None) -> None:
    if log and log.suffix.lower() != ".jsonl":
        raise UserError(f"Cannot write the changes to {log}: its extension must be .jsonl.")
    if log and output and os.path.realpath(log) == os.path.realpath(output):
        raise UserError(f"The result and the changes cannot both go to {output}.")
    for path in (output, log):
        check_output(path, ())


def _lock_beside(path: Path, held: ExitStack) -> None:
    """The system frees the lock when its process ends, however that happens."""
    real = Path(os.path.realpath(path))
    try:
        held.enter_context(FileLock(real.with_name(f".{real.name}.lock"), timeout=0, thread_local=False))
    except Timeout:
        raise UserError(f"Another watcher is already keeping {path}. Stop it, or write somewhere else.") from None
    except OSError as error:
        raise UserError(f"Cannot write beside {path}: {error.strerror}.") from None


def _open_store(workspace: Path, name: str | None, held: ExitStack) -> Store:
    path = None
    if name:
        path = workspace / f"watch-{blake2b(os.fsencode(name), digest_size=8).hexdigest()}.sqlite"
        create_private(path)
        _lock_beside(path, held)
    store = Store(path)
    held.callback(store.db.close)
    return store
