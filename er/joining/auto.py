"""The default method: the confidence that the model of `er match` gives each pair."""

from dataclasses import replace

import numpy as np
import polars as pl

from er.errors import UserError
from er.fields.comparison import PAIR, Pairs, pairs_of
from er.fields.words.links import have_other_characters
from er.joining.columns import describes
from er.joining.keys import Keys
from er.joining.measures import Average, first_partners
from er.joining.steps import Step
from er.matching import Cardinality, Linker, decision
from er.matching.limits import SCORED, Limits, best_partners
from er.messages import Progress
from er.settings import NO_ENCODER
from er.tables.columns import Kind
from er.tables.inputs import Input
from er.tables.schema import infer_schema
from er.tables.table import Table, unique_names

SURE = 0.9
HELD_BACK = 0.49  # just under the default threshold, and within what is worth a review
NEIGHBOURS = 5
TOKEN_SET_BUDGET = 20_000_000  # pairs
# Distinct values of both tables. Above this the encoder would take far longer than all the rest.
MOST_FOR_ENCODER = 10_000


class _RightTexts:
    """The right keys by their texts. The model sees each text once, so that repeats do not share its confidence."""

    def __init__(self, right: Keys, limits: Limits) -> None:
        self.keys, self.limits = right, limits
        self.wordings = right.wordings(*range(right.texts.width))
        self.wording = self.wordings.rows["key"].to_numpy()

    def partners(self, left: np.ndarray, wording: np.ndarray, count: int) -> pl.DataFrame:
        """For each left key and wording, its place (`left`) and the first allowed keys so worded (`right`)."""
        return first_partners(self.limits.narrowed(left, wording, self.wording), count)


def confidences(left: Keys, right: Keys, limits: Limits, step: Step, progress: Progress) -> pl.DataFrame:
    """`left`, `right` and `score` of the plausible pairs of keys. Keys that agree exactly score 1."""
    rights = _RightTexts(right, limits)

    def of_keys(scored: pl.DataFrame) -> pl.DataFrame:
        found = rights.partners(scored["left"].to_numpy(), scored["right"].to_numpy(), step.top + 1)
        return scored[found["left"]].with_columns(found["right"])

    equal = _equal(left, rights.wordings)
    if step.top == 1 and (settled := of_keys(equal))["left"].n_unique() == len(left):
        return settled
    modelled = _modelled(left, rights, step, progress)
    if len({link.weight for link in step.on}) > 1:
        modelled = _weighted(modelled, left, rights.wordings, step, progress)
    modelled = _held_back(modelled, left, rights.wordings)
    return of_keys(pl.concat([equal, modelled.join(equal, on=["left", "right"], how="anti")]))


def _held_back(pairs: pl.DataFrame, left: Keys, right: Keys) -> pl.DataFrame:
    """The model reads names in Latin letters, so it cannot see that their Chinese characters differ."""
    is_held = np.zeros(pairs.height, bool)
    for mine, theirs, *headers in zip(left.texts, right.texts, left.names, right.names, strict=True):
        if not any(map(describes, headers)) or left.texts.width == 1:
            is_held |= have_other_characters(mine.gather(pairs["left"]), theirs.gather(pairs["right"]))
    return pairs.with_columns(pl.col("score").clip(upper_bound=pl.Series(np.where(is_held, HELD_BACK, 1))))


def _equal(left: Keys, right: Keys) -> pl.DataFrame:
    complete = left.texts.with_row_index("left").filter(pl.all_horizontal(pl.col(left.texts.columns) != ""))
    equal = complete.join(right.texts.with_row_index("right"), on=left.texts.columns)
    return equal.select("left", "right", score=1.0).cast(SCORED)


def _modelled(left: Keys, rights: _RightTexts, step: Step, progress: Progress) -> pl.DataFrame:
    """Pairs of a left key and a right wording."""
    sizes = rights.limits.windows().sizes.clip(max=len(rights.wordings))
    if not sizes.any():
        return pl.DataFrame(schema=SCORED)
    notes, records = _typed_inputs(left, rights.wordings, step.date_order)
    # A pair is likelier to be right when the limits leave few others to choose from.
    cardinality = Cardinality(round(sizes[sizes > 0].mean()), len(left), shared="record")

    def has_partner(pairs: Pairs) -> np.ndarray:
        found = rights.partners(notes.place[pairs.note], records.place[pairs.record], 1)["left"].to_numpy()
        return np.isin(np.arange(pairs.size), found, kind="table")

    limit = has_partner if step.block or step.within else None
    with progress.stage("Reading the fields"):
        linker = Linker(records.side, notes.side, cardinality, limit=limit, progress=progress)
    if not linker.can_compare:
        return pl.DataFrame(schema=SCORED)
    found = linker.fit().candidates(
        step.encoder if len(left) + len(rights.wordings) <= MOST_FOR_ENCODER else NO_ENCODER
    )
    scored = linker.score(found)
    if limit:
        # The pipeline's nearest rows may all lie outside the limits, so search inside them too.
        sure = scored.filter(pl.col("confidence") >= SURE)["note"].to_numpy()
        mine, theirs = _nearest_allowed(left, rights, np.delete(notes.place, sure).astype(np.int64), progress)
        more = pl.DataFrame({"record": np.argsort(records.place)[theirs], "note": np.argsort(notes.place)[mine]})
        more = more.unique().join(found.select(PAIR).cast(pl.Int64), on=PAIR, how="anti").sort("note", "record")
        found = pl.concat(
            [found, linker.compare(pairs_of(more), stage="Comparing within the limits")], how="diagonal_relaxed"
        )
        scored = linker.score(linker.features(found.sort("note", "record")))
    record, note = pairs_of(scored)
    score = decision.reported(scored["confidence"])
    return pl.DataFrame({"left": notes.place[note], "right": records.place[record], "score": score}).cast(SCORED)


def _nearest_allowed(
    left: Keys, rights: _RightTexts, lefts: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    is_affordable = rights.limits.windows().sizes[lefts].sum() <= TOKEN_SET_BUDGET
    found = []
    for method in ["edit_ratio", "token_set"] if is_affordable else ["edit_ratio"]:
        measure = Average(method, left.texts, rights.keys.texts, [1.0] * left.texts.width, NO_ENCODER)
        found.append(best_partners(measure, rights.limits, lefts, 0.1, NEIGHBOURS, progress))
    pairs = pl.concat(found)
    return pairs["left"].to_numpy(), rights.wording[pairs["right"].to_numpy()]


def _weighted(pairs: pl.DataFrame, left: Keys, right: Keys, step: Step, progress: Progress) -> pl.DataFrame:
    """The pairs, scored by the weighted mean of the confidence that each column gives alone."""
    total = np.zeros(pairs.height)
    for at, link in enumerate(step.on):
        mine, theirs = left.wordings(at), right.wordings(at)
        if len(mine) and len(theirs):
            alone = replace(step, on=(link,), block=(), within=(), top=2)
            scored = confidences(mine, theirs, Limits(mine, theirs, ()), alone, progress)
            own = pl.DataFrame([mine.of_rows(pairs["left"]), theirs.of_rows(pairs["right"])])
            own = own.join(scored, on=["left", "right"], how="left", maintain_order="left")
            total += link.weight * own["score"].fill_null(0).to_numpy()
    return pairs.with_columns(score=decision.reported(pl.Series(total / sum(link.weight for link in step.on))))


def _typed_inputs(left: Keys, right: Keys, date_order: str | None) -> list[Input]:
    """The compared columns as the pipeline's tables, typed so that each pair of columns can be compared."""
    tables = []
    for keys in (left, right):
        # A column called "id" would be taken for the row's own number.
        names = unique_names("code" if name.lower() == "id" else name for name in keys.names)
        tables.append(
            Table("the compared columns", keys.written.rename(dict(zip(keys.written.columns, names, strict=True))))
        )
    kinds = [_agreed(_kind(mine), _kind(theirs)) for mine, theirs in zip(tables[0].frame, tables[1].frame, strict=True)]
    inputs = []
    for label, table, own in zip(("left", "right"), tables, zip(*kinds, strict=True), strict=True):
        schema = infer_schema(table, dict(zip(table.frame.columns, own, strict=True)))
        ids = pl.int_range(table.frame.height, eager=True).cast(pl.String)
        inputs.append(Input(label, table, ids, None, schema, date_order))
    return inputs


def _kind(column: pl.Series) -> str:
    """What the column holds. The user chose it, so it is compared even if `er match` would pass it over."""
    try:
        kind = infer_schema(Table(column.name, column.to_frame())).columns[0].kind
    except UserError:
        return Kind.name if column.str.contains(r"\p{L}").any() else Kind.code
    return Kind.name if kind == Kind.category else kind


def _agreed(mine: str, theirs: str) -> tuple[str, str]:
    if mine == theirs or Kind.text in (mine, theirs):
        return mine, theirs
    common = next(kind for kind in (Kind.name, Kind.code, Kind.amount, Kind.date) if kind in (mine, theirs))
    return common, common
