"""Sentence templates whose clauses drop out when there is nothing to put in them."""

from functools import cache


def fill(template: str, values: dict[str, str], gap: str = " ") -> str:
    """Fill `I paid/{amount}/to {party}`, removing the values used so that the caller can append the rest."""
    clauses = []
    for before, slot, after in _clauses(template):
        if not slot:
            clauses.append(before)
        elif slot in values:
            clauses.append(before + values.pop(slot) + after)
    return gap.join(clauses).replace(" ,", ",").replace(" .", ".").replace(" ?", "?").lstrip(",. ")


@cache
def _clauses(template: str) -> list[tuple[str, str, str]]:
    clauses = []
    for clause in template.split("/"):
        before, _, rest = clause.partition("{")
        slot, _, after = rest.partition("}")
        clauses.append((before, slot, after))
    return clauses
