"""Numbers whose first digits are hidden."""

import numpy as np

from er.fields.tokens import Flags, Ints, Tokens

CROSSES = frozenset("x" * count for count in range(2, 31))


def is_masked(tokens: Tokens, at: Ints) -> Flags:
    """Whether each run of digits follows a mask, as in ****9207, xx9207, x9207 or ...9207."""
    after_stars = tokens.gap(at, r".*(?:[*•●#]{2}[ \-]?|[*•●]|\.\.\.|(?:^|\s)\.\.\.? ?)")
    after_crosses = tokens.is_word(at - 1, CROSSES) & tokens.gap(at, r"[ \-]?")
    after_cross = tokens.is_word(at - 1, {"x"}) & tokens.joined[at] & ~tokens.joined[at - 1] & (tokens.size[at] == 4)
    return np.asarray(tokens.is_digits(at, 2) & (after_stars | after_crosses | after_cross))
