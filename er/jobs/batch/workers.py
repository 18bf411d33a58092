"""Hand units to the workers, a few at a time, and keep each outcome on disk until the job ends.

An outcome is filed under a hash of all that went into it. Changed rows or settings give another name, so a resumed job
cannot mix in stale work.
"""

import hashlib
import os
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from queue import LifoQueue
from typing import Any, Protocol

import polars as pl

from er.errors import UserError
from er.jobs.batch.scoring import Outcome
from er.jobs.batch.units import Unit
from er.messages import Progress
from er.parallel import core_count
from er.tables.write import replacing

FORMAT = 2
RETRIES = 3
MOST_BY_DEFAULT = 8


class Task(Protocol):
    def __call__(self, unit: Unit) -> Outcome: ...

    def fingerprint(self) -> str:
        """Text that differs whenever the outcome could."""


class Workers(Protocol):
    count: int

    def run(self, task: Task, unit: Unit) -> Outcome:
        """Wait for one outcome. Called from `count` threads at once."""


class Runner:
    def __init__(self, workers: Workers, folder: Path, progress: Progress) -> None:
        self.workers, self.folder, self.progress = workers, folder, progress
        folder.mkdir(exist_ok=True)
        self.found = set(folder.glob("[!.]*.parquet"))
        self.reused: list[Path] = []
        self.units = 0

    def map(self, task: Task, units: Iterable[Unit], label: str, total: int) -> Iterable[tuple[str, Outcome]]:
        """Each unit's segment and outcome, in the order in which they finish."""
        self.units += total
        return self.progress.track(self._outcomes(task, units), label, total)

    def _outcomes(self, task: Task, units: Iterable[Unit]) -> Iterator[tuple[str, Outcome]]:
        stamp = repr((FORMAT, version("er-match"), pl.__version__, task.fingerprint()))
        running: set[Future[tuple[str, Outcome]]] = set()
        with ThreadPoolExecutor(self.workers.count) as threads:
            for unit in units:
                while len(running) >= self.workers.count:
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    yield from (future.result() for future in done)
                running.add(threads.submit(self._outcome, task, unit, stamp))
            yield from (future.result() for future in running)

    def _outcome(self, task: Task, unit: Unit, stamp: str) -> tuple[str, Outcome]:
        digest = hashlib.sha256(repr((stamp, unit.segment)).encode())
        for frame in (frame for frame in (unit.left, unit.right, unit.pairs, unit.verdicts) if frame is not None):
            digest.update(repr((frame.schema, frame.height)).encode() + frame.hash_rows().to_numpy().tobytes())
        file = self.folder / f"{digest.hexdigest()[:32]}.parquet"
        if file in self.found and (kept := _read(file)):
            self.reused.append(file)
            return unit.segment, kept
        outcome = self.workers.run(task, unit)
        with replacing(file) as draft:
            outcome.frame.write_parquet(draft, metadata={"candidates": str(outcome.candidates)})
        return unit.segment, outcome


def _read(file: Path) -> Outcome | None:
    """None for a damaged file, whose unit is simply done again."""
    try:
        with file.open("rb") as stream:
            return Outcome(pl.read_parquet(stream), int(pl.read_parquet_metadata(file)["candidates"]))
    except (pl.exceptions.PolarsError, OSError, KeyError):
        return None


def default_count() -> int:
    return min(core_count(), MOST_BY_DEFAULT)


def keeps_dying(unit: Unit) -> UserError:
    return UserError(
        f"A worker died {RETRIES + 1} times on {unit}. If memory ran out, lower unit_size or --workers. "
        "Finished units are kept: run the job again to go on."
    )


class Processes:
    """One pool for each process, so that a death costs only that process's task."""

    def __init__(self, count: int) -> None:
        self.count = count
        # loky replaces a worker whose memory has grown, which loses no task and is no news to the user.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        self.idle: LifoQueue[Any] = LifoQueue()
        for _ in range(count):
            self.idle.put(None)

    def run(self, task: Task, unit: Unit) -> Outcome:
        # Unlike multiprocessing, loky does not run the caller's script again in each worker.
        from joblib.externals.loky import ProcessPoolExecutor

        pool = self.idle.get()
        try:
            for _ in range(RETRIES + 1):
                pool = pool or ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),))
                try:
                    return pool.submit(task, unit).result()
                except BrokenExecutor:
                    pool = None
            raise keeps_dying(unit)
        finally:
            self.idle.put(pool)


@contextmanager
def local_workers(count: int | None) -> Iterator[Processes]:
    processes = Processes(count or default_count())
    try:
        yield processes
    finally:
        for pool in filter(None, processes.idle.queue):
            pool.shutdown()


def _end_with(driver: int) -> None:
    """A killed driver must leave no worker behind."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
