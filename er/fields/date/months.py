"""Month names, and years written with two digits."""

from collections.abc import Set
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
    # Hebrew joins "in" to the name.
    prefixed = {f"ב{name}": entry for name, entry in names.items() if "א" <= name[0] <= "ת"}
    return cut | prefixed | {"mrz": [3, 0, 1], "maerz": [3, 1, 1], "setiembre": [9, 1, 3]} | names


def months_for(words: Set[str]) -> dict[str, int]:
    """Each name's month, in the language that these other words of a column point to."""
    names = month_names()
    ranks = {names[word][2] for word in words & names.keys()}
    rivals = {name: month for name, (month, rank) in cldr("rival_months").items() if rank in ranks}
    return {name: entry[0] for name, entry in names.items()} | rivals
