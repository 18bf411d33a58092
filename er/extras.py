"""Packages that only some users need."""

from importlib import import_module
from types import ModuleType

from er.errors import UserError


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise UserError(f"This needs {module}, which is not installed. Run: pip install 'er-match[{extra}]'") from None
