"""Remarks for the user that are no errors, such as which lines of a file were set aside."""

import warnings
from collections.abc import Callable

Tell = Callable[[str], None]


def warn(message: str) -> None:
    """How the Python functions tell, unless the caller gives another way."""
    warnings.warn(message, stacklevel=4)
