"""The default method: the confidence that the model of `er match` gives each pair."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from er.errors import UserError
from er.fields.evidence import Pairs
from er.joining.keys import Keys
from er.joining.limits import Limits
from er.joining.measures import Average
from er.joining.steps import Step
from er.joining.sweep import SCORED, best_partners
from er.matching.candidates import Search
from er.matching.decide import HIGHEST_CONFIDENCE
from er.matching.inputs import Input
from er.matching.known import PAIR, Known, pairs_of
from er.matching.model import shipped_model
from er.matching.rivals import Rivalry
from er.progress import Progress
from er.settings import NO_ENCODER
from er.tables.columns import Kind
from er.tables.schema import infer_schema
from er.tables.table import Table, unique_names

SURE = 0.9
NEIGHBOURS = 5
TOKEN_SET_BUDGET = 20_000_000  # pairs
# Distinct values of both tables. Above this the encoder would take far longer than all the rest.
MOST_FOR_ENCODER = 10_000


@dataclass(frozen=True, kw_only=True)
class _Limited(Known):
    """Keeps the pipeline to the pairs that the limits allow, so that no other pair is even a rival."""

    limits: Limits
    left: Input
    right: Input

    def allowed(self, pairs: Pairs, rivalry: Rivalry | None) -> Pairs:
        return pairs.take(self.limits.allow(self.left.place[pairs.note], self.right.place[pairs.record]))


def confidences(left: Keys, right: Keys, limits: Limits, step: Step, progress: Progress) -> pl.DataFrame:
    """`left`, `right` and `score` of the plausible pairs of keys. Keys that agree exactly score 1."""
    equal = _equal(left, right, limits, step.top + 1)
    if step.top == 1 and equal["left"].n_unique() == len(left):
        return equal
    modelled = _modelled(left, right, limits, step, progress)
    if len({link.weight for link in step.on}) > 1:
        modelled = _weighted(modelled, left, right, step, progress)
    return pl.concat([equal, modelled.join(equal, on=["left", "right"], how="anti")])


def _equal(left: Keys, right: Keys, limits: Limits, count: int) -> pl.DataFrame:
    """For each left key, its first `count` allowed partners with the same text in every column."""
    texts = pl.concat([left.texts, right.texts])
    same = texts.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy()
    complete = left.texts.select(pl.all_horizontal(pl.all() != "")).to_series().to_numpy()
    narrowed = limits.narrowed(same[: len(left)], same[len(left) :])
    measure = Average("edit_ratio", left.texts, right.texts, [1.0] * texts.width, NO_ENCODER)
    return best_partners(measure, narrowed, np.flatnonzero(complete), 1, count, Progress())


def _modelled(left: Keys, right: Keys, limits: Limits, step: Step, progress: Progress) -> pl.DataFrame:
    notes, records = _inputs(left, right, step.date_order)
    sizes = limits.windows().sizes
    if not sizes.any():
        return pl.DataFrame(schema=SCORED)
    # A pair is likelier to be right when the limits leave few others to choose from.
    rivalry = Rivalry(round(sizes[sizes > 0].mean()), len(left), shared="record")
    is_limited = bool(step.block or step.within)
    known = _Limited(limits=limits, left=notes, right=records) if is_limited else None
    with progress.stage("Reading the fields"):
        search = Search(records.side, notes.side, rivalry, progress, known=known)
    if not search.fields.comparers:
        return pl.DataFrame(schema=SCORED)
    with progress.stage("Learning what is usual here"):
        search.learn_habits()
    found = search.candidates(step.encoder if len(left) + len(right) <= MOST_FOR_ENCODER else NO_ENCODER)
    scored = shipped_model().score(found, rivalry)
    if is_limited:
        # The pipeline's nearest rows may all lie outside the limits, so search inside them too.
        sure = scored.filter(pl.col("confidence") >= SURE)["note"].to_numpy()
        near = _nearest_allowed(left, right, limits, np.delete(notes.place, sure).astype(np.int64), progress)
        more = pl.DataFrame(
            {"record": np.argsort(records.place)[near["right"]], "note": np.argsort(notes.place)[near["left"]]}
        )
        more = more.join(found.select(PAIR).cast(pl.Int64), on=PAIR, how="anti").sort("note", "record")
        found = pl.concat([found, search.table(pairs_of(more), "Comparing within the limits")], how="diagonal_relaxed")
        scored = shipped_model().score(search.completed(found.sort("note", "record")), rivalry)
    record, note = pairs_of(scored)
    score = scored["confidence"].cast(pl.Float64).round(4).clip(upper_bound=HIGHEST_CONFIDENCE)
    return pl.DataFrame({"left": notes.place[note], "right": records.place[record], "score": score}).cast(
        pl.Schema(SCORED)
    )


def _nearest_allowed(left: Keys, right: Keys, limits: Limits, lefts: np.ndarray, progress: Progress) -> pl.DataFrame:
    affordable = limits.windows().sizes[lefts].sum() <= TOKEN_SET_BUDGET
    found = []
    for method in ("edit_ratio", "token_set")[: 1 + int(affordable)]:
        measure = Average(method, left.texts, right.texts, [1.0] * left.texts.width, NO_ENCODER)
        found.append(best_partners(measure, limits, lefts, 0.1, NEIGHBOURS, progress))
    return pl.concat(found).select("left", "right").unique()


def _weighted(pairs: pl.DataFrame, left: Keys, right: Keys, step: Step, progress: Progress) -> pl.DataFrame:
    """The pairs, scored by the weighted mean of the confidence that each column gives alone."""
    total = np.zeros(pairs.height)
    for at, link in enumerate(step.on):
        mine, theirs = left.of_column(at), right.of_column(at)
        if len(mine) and len(theirs):
            alone = replace(step, on=(link,), block=(), within=(), top=2)
            scored = confidences(mine, theirs, Limits(mine, theirs, ()), alone, progress)
            for side, keys in (("left", mine), ("right", theirs)):
                pairs = pairs.join(
                    keys.rows.select(pl.col("row").alias(side), pl.col("key").alias(f"{side} {at}")),
                    on=side,
                    how="left",
                    maintain_order="left",
                )
            own = pairs.select(left=f"left {at}", right=f"right {at}").join(
                scored, on=["left", "right"], how="left", maintain_order="left"
            )
            total += link.weight * own["score"].fill_null(0).to_numpy()
    return pairs.select("left", "right", score=(total / sum(link.weight for link in step.on)).round(4))


def _inputs(left: Keys, right: Keys, date_order: str | None) -> list[Input]:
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


def _kind(column: pl.Series) -> Kind:
    """What the column holds. The user chose it, so it is compared even if `er match` would pass it over."""
    try:
        kind = infer_schema(Table(column.name, column.to_frame())).columns[0].kind
    except UserError:
        return Kind.name if column.str.contains(r"\p{L}").any() else Kind.code
    return Kind.name if kind == Kind.category else kind


def _agreed(mine: Kind, theirs: Kind) -> tuple[Kind, Kind]:
    if mine == theirs or Kind.text in (mine, theirs):
        return mine, theirs
    common = next(kind for kind in (Kind.name, Kind.code, Kind.amount, Kind.date) if kind in (mine, theirs))
    return common, common
