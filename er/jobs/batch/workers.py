"""Workers in local processes."""

import os
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from queue import LifoQueue
from typing import Any

from er.errors import UserError
from er.jobs.batch.runner import Task
from er.jobs.batch.scoring import Outcome
from er.jobs.batch.units import Unit
from er.parallel import core_count

RETRIES = 3
MOST_BY_DEFAULT = 8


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
