"""Pair hand-written notes with a structured feed. Each command is also a function here."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from er.errors import UserError

if TYPE_CHECKING:
    from er.commands.audit import audit
    from er.commands.batch import batch
    from er.commands.convert import convert
    from er.commands.demo import demo
    from er.commands.evaluate import evaluate
    from er.commands.group import group
    from er.commands.hash import hash
    from er.commands.index import index
    from er.commands.join import join
    from er.commands.lookup import lookup
    from er.commands.match import match
    from er.commands.models import models
    from er.commands.parse import parse
    from er.commands.profile import profile
    from er.commands.review import review
    from er.commands.train import train
    from er.commands.watch import watch
    from er.jobs.watch import Watcher

# fmt: off
__all__ = [
    "UserError", "Watcher", "audit", "batch", "convert", "demo", "evaluate", "group", "hash", "index", "join", "lookup",
    "match", "models", "parse", "profile", "review", "train", "watch",
]
# fmt: on

# These libraries report usage unless told not to, and read the switch when they are imported.
for _switch in ("HF_HUB_DISABLE_TELEMETRY", "MLFLOW_DISABLE_TELEMETRY"):
    os.environ.setdefault(_switch, "true")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `er --help` loads no heavy library.
    if name in __all__:
        return getattr(import_module("er.jobs.watch" if name == "Watcher" else f"er.commands.{name}"), name)
    raise AttributeError(f"module 'er' has no attribute {name!r}")
