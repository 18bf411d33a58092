"""Cells that do not mean what they spell: the ways to write "no value", and text that looks like a formula."""

import polars as pl

from er.fields.locales import pattern

_NOTHING = (
    r"^(?:[-‐‑‒–—―−?._/\s]*|NULL|null|NaN|nan|NaT|None|NONE|none|undefined|<NA>|\\N"
    rf"|(?i:{pattern('tables.no_value')}|[(<\[]{pattern('tables.no_value_in_brackets')}[)>\]]))$"
)
# Each is also a real name or word, so it means nothing only among numbers and dates.
_DOUBTFUL = f"^(?i:{pattern('tables.no_value_among_figures')})$"
_MINUS = ["-", "−", "–"]
_FORMULA_START = r"['\s]*[-+=@]"
_HARMLESS = r"^\s*(?:-+|[-+] ?\p{Sc}? ?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?(?: ?(?:\p{Sc}|%)| \p{L}{2,3})?)\s*$"


def blank_missing(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its cells trimmed, and with `NULL`, `N/A`, `-`, `???` and their kin as nulls."""
    return pl.DataFrame([blank_missing_cells(column) for column in frame])


def blank_missing_cells(cells: pl.Series) -> pl.Series:
    cells = cells.cast(pl.String).str.strip_chars()
    missing = cells.str.contains(f"{_NOTHING}|{_DOUBTFUL}")
    if not missing.any():
        return cells
    real = cells.filter(~missing)
    if not real.is_empty() and (real == "+").all():
        missing &= ~cells.is_in(_MINUS)
    elif not _are_mostly(real, "[0-9]"):
        missing = cells.str.contains(_NOTHING)
        # Among country and region codes, NA is Namibia or North America.
        if not _are_mostly(real, "^[A-Z]{2,4}$"):
            missing |= cells == "NA"
    return cells.set(missing.fill_null(False), None)


def _are_mostly(cells: pl.Series, shape: str) -> bool:
    return 2 * cells.str.contains(shape).sum() > len(cells)


def guarded(text: pl.Expr) -> pl.Expr:
    """An apostrophe before whatever starts like a formula, unless it is a signed number."""
    is_formula = text.str.contains(f"^{_FORMULA_START}") & ~text.str.contains(_HARMLESS)
    return pl.when(is_formula).then("'" + text).otherwise(text).name.keep()


def unguarded(text: pl.Expr) -> pl.Expr:
    """Without that apostrophe, and without the `="00123"` wrapping by which exports keep leading zeros."""
    return text.str.replace(f"""^(?:="([^"]*)"$|'({_FORMULA_START}))""", "${1}${2}")
