"""Contradictions that a bookkeeper would never wave through, unless they are usual in these tables."""

import numpy as np

from er.fields.amount.compare import SCALE as AMOUNT
from er.fields.code.compare import SCALE as CODE
from er.fields.evidence import Comparison, Habits
from er.fields.words.compare import NAME
from er.fields.words.leftover import LEFTOVER

# A vetoed pair keeps at most this confidence, which sends it to review.
VETO_CAP = 0.75
UNUSUAL_WEIGHT = -2.7
UNUSUAL_SHARE = 0.05

ALWAYS = {"amount": AMOUNT.among("same_figure", "scaled"), "code": CODE.among("another", "unknown", "neighbour")}
OTHER_PARTY = {"words": NAME.among("most_differs", "part_differs"), "leftover": LEFTOVER.among("faint", "all")}
LONGER = NAME.among("longer")
SAME_PARTY = {"words": NAME.among("same", "spelled"), "code": CODE.among("same", "number", "tail", "extended", "typo")}
# An amount that agrees to the cent months later is next season's payment.
MONTHS_APART = 100


def vetoed(comparisons: list[Comparison], weights: list[np.ndarray], habits: Habits) -> np.ndarray:
    """Another currency, direction, reference, year or party."""
    certain, code_differs, other_party, same_name, same_code = np.zeros((5, len(weights[0])), bool)
    names_alone = not any(each.kind in ("amount", "date") for each in comparisons)
    for each, weight in zip(comparisons, weights, strict=True):
        weighs_against = weight < UNUSUAL_WEIGHT
        unusual = (habits.log_shares(each.name, each.scale) < np.log(UNUSUAL_SHARE))[each.level]
        match each.kind:
            case "direction" | "places":
                certain |= weighs_against
            case "amount":
                certain |= ALWAYS["amount"][each.level] & unusual
            case "date":
                certain |= weighs_against & (np.abs(each.details["gap"]) > MONTHS_APART)
            case "code":
                code_differs |= ALWAYS["code"][each.level] & weighs_against
                same_code |= SAME_PARTY["code"][each.level] & (weight > 1)
            case "words":
                other_party |= (OTHER_PARTY["words"] | LONGER & names_alone)[each.level] & unusual
                same_name |= SAME_PARTY["words"][each.level]
            case "leftover":
                other_party |= OTHER_PARTY["leftover"][each.level] & unusual
    return certain | (code_differs | other_party & ~same_name) & ~same_code
