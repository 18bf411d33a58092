"""Keep a spreadsheet from running CSV text as a formula, and undo that on reading."""

import polars as pl

_FORMULA_START = r"['\s]*[-+=@]"
_HARMLESS = r"^\s*(?:-+|[-+] ?\p{Sc}? ?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?(?: ?(?:\p{Sc}|%)| \p{L}{2,3})?)\s*$"


def guarded(text: pl.Expr) -> pl.Expr:
    """An apostrophe before whatever starts like a formula, unless it is a signed number."""
    is_formula = text.str.contains(f"^{_FORMULA_START}") & ~text.str.contains(_HARMLESS)
    return pl.when(is_formula).then("'" + text).otherwise(text).name.keep()


def unguarded(text: pl.Expr) -> pl.Expr:
    """Without that apostrophe, and without the `="00123"` wrapping by which exports keep leading zeros."""
    return text.str.replace(f"""^(?:="([^"]*)"$|'({_FORMULA_START}))""", "${1}${2}")
