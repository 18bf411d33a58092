"""With a string measure, a join gives what comparing every pair gives."""

from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz import fuzz
from rapidfuzz.distance import JaroWinkler, Levenshtein

import er
from er.matching import limits

MEASURES = {
    "edit_ratio": lambda a, b: 1 - Levenshtein.distance(a, b) / max(len(a), len(b)),
    "jaro_winkler": JaroWinkler.similarity,
    "token_set": lambda a, b: fuzz.token_set_ratio(a, b) / 100,
}
SCHEMA = {"a": pl.String, "b": pl.String, "city": pl.String, "amount": pl.Int64}
texts = st.none() | st.builds(str.__add__, st.sampled_from(["", "abab ", "abab bé ab"]), st.text("abBé ,", max_size=5))
tables = st.lists(
    st.tuples(
        texts, texts, st.sampled_from(["x", "x", "X", "y", None]), st.sampled_from([100, 95, 105, 106, -100, None])
    ),
    min_size=1,
    max_size=14,
)


def tidy(text):
    return " ".join((text or "").lower().replace(",", "").split())


def by_all_pairs(left, right, method, weights, threshold, top, block, within):
    expected = []
    for mine, row in enumerate(left):
        scored = []
        for theirs, other in enumerate(right):
            if block and not (row[2] and other[2] and row[2].lower() == other[2].lower()):
                continue
            if within and (None in (row[3], other[3]) or 20 * abs(row[3] - other[3]) > abs(row[3])):
                continue
            cells = [(tidy(row[at]), tidy(other[at]), weight) for at, weight in enumerate(weights)]
            if scores := [weight * MEASURES[method](a, b) for a, b, weight in cells if a and b]:
                scored.append((round(sum(scores) / sum(weights), 9), theirs))
        best = sorted((pair for pair in scored if pair[0] >= threshold), key=lambda pair: (-pair[0], pair[1]))[:top]
        for score, theirs in best:
            ambiguous = any(round(abs(score - rival), 9) <= 0.05 for rival, other in scored if other != theirs)
            expected.append((mine, theirs, pytest.approx(score, abs=1e-6), ambiguous))
        expected += [(mine, None, None, False)] * (not best)
    return expected


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    left=tables,
    right=tables,
    method=st.sampled_from(list(MEASURES)),
    weights=st.sampled_from([(1,), (1, 1), (3, 1)]),
    threshold=st.sampled_from([0, 0.3, 0.5, 0.75, 0.85, 0.95, 1]),
    top=st.integers(1, 3),
    block=st.booleans(),
    within=st.booleans(),
    narrow=st.sampled_from([0, 2, 32]),
    tile_cells=st.sampled_from([7, 1000]),
)
def test_a_join_equals_comparing_all_pairs(
    left, right, method, weights, threshold, top, block, within, narrow, tile_cells
):
    frames = [pl.DataFrame(rows, SCHEMA, orient="row").with_row_index("row") for rows in (left, right)]
    # Small tiles and windows send these few rows down every path that large tables take.
    with patch.multiple(limits, NARROW=narrow, TILE_CELLS=tile_cells, TILE_ROWS=3, NARROW_ROWS=4):
        joined = er.join(
            *frames,
            on=[f"{name}={name}:{weight}" for name, weight in zip("ab", weights, strict=False)],
            method=method,
            threshold=threshold,
            top=top,
            block="city=city" if block else None,
            within="amount=5%" if within else None,
        )
    found = joined.select("row", "row_1", "match_score_1", "ambiguous_1").rows()
    assert found == by_all_pairs(left, right, method, weights, threshold, top, block, within)
