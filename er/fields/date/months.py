"""Month names, and years written with two digits."""

from functools import cache

from er.fields.lexicon.cldr import cldr

# A date without a year is placed in a leap year, so that 29 February exists.
NO_YEAR = 2000
# Two-digit years below this are 20xx, the others 19xx.
CENTURY_PIVOT = 50


@cache
def month_names() -> dict[str, list[int]]:
    """Each name's [month, 1 if written in full, rank of its language]."""
    names = cldr("months")
    # Banks cut names to three letters whatever CLDR's abbreviation is.
    cut: dict[str, list[int]] = {}
    for name, (month, is_full, rank) in names.items():
        if is_full and rank < 7 and not name.startswith("jui"):
            cut.setdefault(name[:3], [month, 0, rank])
    return cut | {"mrz": [3, 0, 1], "maerz": [3, 1, 1], "setiembre": [9, 1, 3]} | names
