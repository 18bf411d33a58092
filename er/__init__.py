"""Pair hand-written notes with a structured feed. Each command is also a function here."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from er.errors import UserError

if TYPE_CHECKING:
    from er.commands.convert import convert
    from er.commands.evaluate import evaluate
    from er.commands.match import match
    from er.commands.parse import parse

__all__ = [
    "UserError",
    "audit",
    "batch",
    "convert",
    "demo",
    "evaluate",
    "group",
    "hash",
    "index",
    "join",
    "lookup",
    "match",
    "models",
    "parse",
    "profile",
    "review",
    "train",
    "watch",
]

# These libraries report usage unless told not to, and read the switch when they are imported.
for _switch in ("HF_HUB_DISABLE_TELEMETRY", "MLFLOW_DISABLE_TELEMETRY"):
    os.environ.setdefault(_switch, "true")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `er --help` loads no heavy library.
    if name in __all__:
        return getattr(import_module(f"er.commands.{name}"), name)
    raise AttributeError(f"module 'er' has no attribute {name!r}")
