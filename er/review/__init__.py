"""The review page and the HTML report."""

import sys
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    """Once imported, this package takes the name `er.review`, which must go on working as the function."""

    def __call__(self, *tables: Any, **options: Any) -> Any:
        from er.commands.review import review

        return review(*tables, **options)


sys.modules[__name__].__class__ = _CallablePackage
