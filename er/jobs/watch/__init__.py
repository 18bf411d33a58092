"""Keep a result current as rows come and go."""

from er.jobs.watch.watcher import Watcher

__all__ = ["Watcher"]
