"""A few cases of a fault, for a message."""

import polars as pl

EXAMPLES = 5


def some(cases: pl.Series) -> str:
    """The first few, and how many more there are."""
    rest = len(cases) - EXAMPLES
    return ", ".join(cases.head(EXAMPLES).cast(pl.String)) + (f" and {rest:,} more" if rest > 0 else "")
