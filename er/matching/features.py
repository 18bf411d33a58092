"""What the classifier sees of a pair. Features are named by kind of field, so one model serves any schema."""

from typing import Any

import numpy as np
import polars as pl

from er.fields.amount.field import LEVELS as AMOUNT
from er.fields.amount.field import SETTLED
from er.fields.comparison import MISSING, Comparison, Parameters
from er.fields.registry import FIELDS, Comparers
from er.matching.cardinality import Cardinality
from er.matching.contradictions import contradictions
from er.matching.fellegi_sunter import Compared
from er.matching.similarity import SIMILARITIES

LARGE_TABLE = 300
FEW_YEARS, LONGEST_ENTRY = 2000, 30  # days; words
MOSTLY, HARDLY = 0.6, 0.06
OF_PAIRS = (
    *("weight", "log_odds", "overlap", "contradicted", "below_typical", "marginal_log_odds", "against_decoys"),
    *("fields_for", "fields_against", "weight_against", "fields_exact", "fields_inexact"),
    *("embedding_cosine", "embedding_whitened", "embedding_crowding", "trigrams_and_embedding"),
)
OF_TABLES = ("log_rows", "partnered", "free_text", "names_only", "has_amounts", "has_dates", "are_events")
EXACT = ("amount_same", "names_whole", "codes_quoted")


def pair_table(compared: Compared, parameters: Parameters, prior: float, least: float, in_full: bool) -> pl.DataFrame:
    """The pairs above `least` log odds: `record`, `note`, their features, and each `level:` for the reasons.

    Unless `in_full`, only the few features that tell which pairs deserve the rest.
    """
    weights, overlap = compared.weights(parameters)
    total = sum(weights, -overlap)
    kept = np.flatnonzero(total + prior > least)
    total, weights = total[kept], [weight[kept] for weight in weights]
    rows = compared.pairs.take(kept)._asdict()
    columns: dict[str, Any] = {"weight": total, "log_odds": total + prior}
    columns["below_typical"] = total - parameters.typical_weight
    columns["weight_against"] = sum(np.minimum(weight, 0) for weight in weights)
    if not in_full:
        if (claim := compared.claim) is not None:
            columns["amount_claim"] = claim[kept]
            columns["amount_same"] = _flagged("amount_same", compared.comparisons)[kept]
        levels = {f"level:{each.name}": each.level[kept] for each in compared.comparisons if each.kind == "amount"}
        return pl.DataFrame(rows | _as_features(columns) | levels)
    comparisons = [each.take(kept) for each in compared.comparisons]
    flags = contradictions(comparisons, weights, parameters)
    columns["overlap"], columns["contradicted"] = overlap[kept], flags > 0
    columns["fields_for"] = sum(weight > 1 for weight in weights)
    columns["fields_against"] = sum(weight < -1 for weight in weights)
    for kind in (name for field in FIELDS for name in field.comparisons):
        if own := [at for at, each in enumerate(comparisons) if each.kind == kind]:
            columns |= _of_kind(kind, [comparisons[at] for at in own], [weights[at] for at in own])
    columns |= {name: _flagged(name, comparisons) for field in FIELDS for name in field.flags}
    on_the_dot = (columns.get(f"{kind}_apart", np.nan) == 0 for kind in ("date", "time"))
    columns["fields_exact"] = sum(on_the_dot, sum(columns[name] > 0 for name in EXACT))
    fields = sum(
        ~np.isnan(columns.get(f"{kind}_weight", np.nan)) for kind in ("amount", "date", "time", "words", "code")
    )
    columns["fields_inexact"] = fields - columns["fields_exact"]
    levels = {f"level:{each.name}": each.level for each in comparisons} | {"contradictions": flags}
    return pl.DataFrame(rows | _as_features(columns) | levels)


def _flagged(name: str, comparisons: list[Comparison]) -> np.ndarray:
    """In how many columns each pair has one of the levels that a field flags by this name."""
    kind, levels = next(field.flags[name] for field in FIELDS if name in field.flags)
    return sum((levels[each.level] for each in comparisons if each.kind == kind), np.zeros(len(comparisons[0].level)))


def _as_features(columns: dict[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.asarray(values, np.float32) for name, values in columns.items()}


def hold_events(fields: Comparers, parameters: Parameters) -> bool:
    """Whether the rows are payments or a log's entries, and not people, products or articles."""
    if fields.dates and fields.are_about_money:
        return True
    if fields.dates:
        # Dates of birth lie decades apart.
        is_recent = np.ptp(np.nanquantile(fields.dates.main_days, [0.1, 0.9])) < FEW_YEARS
        is_short = max(side["words"].height / side.rows for side in (fields.records, fields.notes)) < LONGEST_ENTRY
        return bool(is_recent and is_short)
    # Amounts that seldom agree are prices in a catalogue.
    agree = np.exp(parameters.log_m("amount:", AMOUNT))[SETTLED].sum() > MOSTLY and parameters.partnered > HARDLY
    return bool(fields.amounts and agree and fields.amounts_are_usual)


def text_decides(fields: Comparers, parameters: Parameters) -> bool:
    return fields.by_text and bool(fields.words) and not hold_events(fields, parameters)


def table_features(fields: Comparers, cardinality: Cardinality, parameters: Parameters) -> dict[str, pl.Expr]:
    """What kind of job this is. With finer facts, the classifier would learn its few large tables by heart."""
    rows = min(max(cardinality.record_rows, cardinality.note_rows), LARGE_TABLE)
    kinds = fields.amounts_in_text, fields.names_only, bool(fields.amounts), bool(fields.dates)
    values = np.log(rows), parameters.partnered, *kinds, hold_events(fields, parameters)
    return {name: pl.lit(float(value), pl.Float32) for name, value in zip(OF_TABLES, values, strict=True)}


def pair_features() -> set[str]:
    """Every feature that a candidate can have."""
    names = {*OF_PAIRS, *OF_TABLES, *SIMILARITIES}
    for field in FIELDS:
        names |= set(field.flags)
        for kind, details in field.comparisons.items():
            parts = ("weight", "worst", "neg_log_u", *details, *["apart"] * ("gap" in details))
            names |= {f"{kind}_{part}" for part in parts}
    return names


def _of_kind(kind: str, comparisons: list[Comparison], weights: list[np.ndarray]) -> dict[str, np.ndarray]:
    """One kind's total weight, and the details of its strongest column. Missing stays missing."""
    present = np.array([each.level != MISSING for each in comparisons])
    stacked = np.where(present, weights, np.nan)
    strongest = np.argmax(np.where(present, stacked, -np.inf), axis=0), np.arange(present.shape[1])
    absent = np.where(present.any(axis=0), 0, np.nan)
    features = {
        f"{kind}_weight": np.nansum(stacked, axis=0) + absent,
        f"{kind}_worst": np.fmin.reduce(stacked),
        f"{kind}_neg_log_u": np.array([each.neg_log_u for each in comparisons])[strongest] + absent,
    }
    for detail in comparisons[0].details:
        features[f"{kind}_{detail}"] = np.array([each.details[detail] for each in comparisons])[strongest]
    if "gap" in comparisons[0].details:
        features[f"{kind}_apart"] = np.abs(features[f"{kind}_gap"])
    return features
