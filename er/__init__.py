"""Pair hand-written notes with a structured feed. Each command is also a function here."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from er.errors import UserError

if TYPE_CHECKING:
    from er.api.close import close
    from er.api.group import group
    from er.api.join import join
    from er.api.lookup import index, lookup
    from er.api.match import batch, demo, explain, match, watch
    from er.api.review import audit, evaluate, review
    from er.api.tables import convert, hash, parse, profile
    from er.api.train import models, train
    from er.jobs.watch import Watcher

# fmt: off
__all__ = [
    "UserError", "Watcher", "audit", "batch", "close", "convert", "demo", "evaluate", "explain", "group", "hash",
    "index", "join", "lookup", "match", "models", "parse", "profile", "review", "train", "watch",
]
# fmt: on
_MODULES = {
    "er.api.close": ("close",),
    "er.api.group": ("group",),
    "er.api.join": ("join",),
    "er.api.lookup": ("index", "lookup"),
    "er.api.match": ("batch", "demo", "explain", "match", "watch"),
    "er.api.review": ("audit", "evaluate", "review"),
    "er.api.tables": ("convert", "hash", "parse", "profile"),
    "er.api.train": ("models", "train"),
    "er.jobs.watch": ("Watcher",),
}

# These libraries report usage unless told not to, and read the switch when they are imported.
for _switch in ("HF_HUB_DISABLE_TELEMETRY", "MLFLOW_DISABLE_TELEMETRY"):
    os.environ.setdefault(_switch, "true")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `er --help` loads no heavy library.
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'er' has no attribute {name!r}")
