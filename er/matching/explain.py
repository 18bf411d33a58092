"""A short sentence for each pair: what speaks for it, and what against; and the match weights behind it."""

import re
from collections.abc import Container
from typing import NamedTuple

import numpy as np
import polars as pl

from er.fields.amount.field import LEVELS as AMOUNT
from er.fields.comparison import MISSING, ComparisonLevels, Level, Parameters
from er.fields.wording.field import LEVELS as STATUS
from er.matching.cardinality import Cardinality
from er.matching.contradictions import Contradiction, has
from er.matching.fellegi_sunter import Compared
from er.matching.related import Related
from er.tables.inputs import Input

# A difference in these is worth a mention only where it weighs less than this, or holds the pair back.
OFTEN_HARMLESS = {
    "direction": -2,
    "code": -1,
    "leftover": -1,
    "status": -1,
    "month": -1,
    "monthday": -1,
    "column": -1.5,
}
NOTHING = pl.lit(None, pl.String)
_OF_AMOUNTS = sorted({re.escape(level.phrase) for level in AMOUNT.each[1:]}, key=lambda phrase: (-len(phrase), phrase))
# What the amount's comparison level says, which is always the first phrase of its clause.
OF_AMOUNT = re.compile(
    r"(^|; (?:but )?)(?:" + "|".join(_OF_AMOUNTS).replace(r"\{gap\}", r"[0-9.]+") + r")(?:, less a fee)?(?:, |(?=;)|$)"
)


class MatchWeight(NamedTuple):
    """One step towards a pair's log odds: a comparison, the "prior", or the "overlap" of comparisons."""

    kind: str
    weight: float
    column: str = ""  # of the records
    level: Level | None = None
    phrase: str = ""  # what a reason would say of the level


def match_weights(compared: Compared, parameters: Parameters, cardinality: Cardinality) -> list[list[MatchWeight]]:
    weights, overlap = compared.weights(parameters)
    prior = MatchWeight("prior", cardinality.prior_log_odds(parameters.partnered))
    found, names = [[prior] for _ in overlap], {each.name for each in compared.comparisons}
    for each, own in zip(compared.comparisons, weights, strict=True):
        gaps = pl.Series(np.abs(each.details["gap"])) if "gap" in each.details else None
        phrases = _phrases(each.levels, _label(each.name, names), each.level, gaps)
        for steps, weight, level, phrase in zip(found, own.tolist(), each.level, phrases, strict=True):
            steps.append(MatchWeight(each.kind, weight, each.column, each.levels.each[level], phrase or ""))
    return [[*steps, MatchWeight("overlap", -twice)] for steps, twice in zip(found, overlap.tolist(), strict=True)]


def reasons(
    pairs: pl.DataFrame, levels_by_name: dict[str, ComparisonLevels], opening: pl.Expr | None = None
) -> pl.Series:
    """`opening`, where given, stands in place of what is said of the amount and its direction."""
    support = [] if opening is None else [opening]
    doubts: list[pl.Expr] = []
    is_contradicted = pairs["contradictions"].to_numpy() > 0
    for name, levels in levels_by_name.items():
        kind, label = name.partition(":")[0], _label(name, levels_by_name)
        if opening is not None and kind in ("amount", "direction"):
            continue
        level = pairs[f"level:{name}"].to_numpy()
        agrees = levels.agrees[level]
        is_harmless = pairs[f"{kind}_worst"].to_numpy() >= OFTEN_HARMLESS[kind] if kind in OFTEN_HARMLESS else False
        for said, chosen in ((support, agrees), (doubts, ~(agrees | is_harmless & ~is_contradicted))):
            if (chosen_levels := np.where(chosen, level, MISSING)).any():
                said.append(
                    pl.lit(_phrases(levels, label, chosen_levels, pairs.get_column(f"{kind}_apart", default=None)))
                )
    if opening is not None:
        doubts.append(pl.when(has(Contradiction.DIRECTION)).then(pl.lit("money went the other way")))
    if "amount_claims" in pairs.columns and opening is None:
        is_one_of_several = (pl.col("amount_claims").fill_nan(0) > 1) & pl.col("note").is_duplicated()
        support.append(pl.when(is_one_of_several).then(pl.lit("one of several payments in this note")))
    if "level:status:" in pairs.columns:
        is_warned = has(Contradiction.STATUS) & (pl.col("level:status:") == STATUS["done"])
        doubts.append(pl.when(is_warned).then(pl.lit("a word in the note suggests that no such payment was booked")))
    doubts.append(pl.when(has(Contradiction.PERIOD)).then(pl.lit("may be the same payment of another period")))
    doubts.append(pl.when(has(Contradiction.SPELLING)).then(pl.lit("the names are written with other characters")))
    doubts.append(pl.when(has(Contradiction.CHANCE)).then(pl.lit("unrelated rows here often differ as little")))
    doubts.append(pl.when("ambiguous").then(pl.lit("another row fits about as well")))
    pro, contra = (pl.concat_str(NOTHING, *said, separator=", ", ignore_nulls=True) for said in (support, doubts))
    # The classifier may have chosen a pair for its text alone. A pair that it has not seen may be any two rows.
    unsupported = "similar text" if "confidence" in pairs.columns else "no field agrees"
    sentence = pl.concat_str(
        pro.replace("", unsupported), contra.replace("", None), separator="; but ", ignore_nulls=True
    )
    return pairs.with_columns(reason=sentence)["reason"]


def with_difference(reason: str, explanation: str) -> str:
    """The reason, with what explains its difference in place of what the comparison said of the amounts."""
    clauses = (each for each in OF_AMOUNT.sub(r"\1", reason, count=1).split("; ") if each not in ("", "but "))
    said = [*clauses, explanation]
    return "; ".join([explanation, *said[:-1]] if said[0].startswith("but ") else said)


def without_amount(reason: pl.Expr) -> pl.Expr:
    """For a pair whose figure turned out to be no amount."""
    return reason.str.replace(r"amounts differ by [0-9.]+", AMOUNT.each[AMOUNT["unclear"]].phrase)


def unpaired_reasons(table: Input, rows: np.ndarray, paired: np.ndarray) -> pl.Series:
    """Why each of these `rows` has no partner. `paired` are the table's other rows."""
    side = table.side
    read = np.zeros(side.rows, bool)
    for items in side.readings.values():
        read[items["row"].to_numpy()] = True
    is_copy = np.isin(side.originals[rows], side.originals[paired], kind="table")
    reason = (
        pl.when("is_copy")
        .then(pl.lit("an identical row has the partner: this one may be entered twice"))
        .when("read")
        .then(pl.lit("no row fits well enough"))
        .otherwise(pl.lit("nothing could be read from this row"))
    )
    remarks = Related(side).remarks(rows)
    said = pl.Series([remarks.get(row) for row in rows.tolist()], dtype=pl.String)
    found = pl.DataFrame({"read": read[rows], "is_copy": is_copy, "said": said})
    return found.with_columns(reason=pl.coalesce("said", reason))["reason"]


def _label(name: str, names: Container[str]) -> str:
    """What a phrase calls the comparison's column. One column may be compared both by its words and by its codes."""
    kind, column = name.split(":", 1)
    return f"a number in {column}" if kind == "code" and f"words:{column}" in names else column


def _phrases(levels: ComparisonLevels, label: str, chosen_levels: np.ndarray, gaps: pl.Series | None) -> pl.Series:
    """What each pair's level says."""
    phrases = [level.phrase.replace("{column}", label) or None for level in levels.each]
    if gaps is not None:
        # Many pairs have one gap, so each phrase is written once and numbered after the levels.
        chosen_levels, sizes = chosen_levels.astype(np.int64), gaps.to_numpy()
        for level in np.flatnonzero(np.bincount(chosen_levels)).tolist():
            if "{gap}" in (phrase := phrases[level] or ""):
                at = np.flatnonzero(chosen_levels == level)
                distinct, place = np.unique(sizes[at], return_inverse=True)
                chosen_levels[at] = len(phrases) + place
                phrases += [phrase.replace("{gap}", _figure(gap)) for gap in distinct.tolist()]
    return pl.Series(phrases, dtype=pl.String)[chosen_levels]


def _figure(gap: float) -> str:
    # The gap is kept to seven digits, so a large one has no cents to show.
    return f"{gap if gap < 1e5 else round(float(f'{gap:.7g}')):.2f}".removesuffix(".00")
