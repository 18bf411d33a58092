"""Without keys: cut a segment that is too large for one worker into tiles of notes and records.

A sample of the notes first shows what is usual in the whole segment. Round 1 then gives each run of notes the records
that are near them in time or amount. Round 2 takes the rows that are still in doubt, and lets each meet every other.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import polars as pl

from er.fields.comparison import PAIR, Parameters
from er.jobs.batch.axes import OVERFILL, PLACES, Axis, PlaceReader, by_amount, by_day, cheapest, cut
from er.jobs.batch.claims import after_round_one, at_threshold, beside, overcount, segment_threshold, settle, sure_pairs
from er.jobs.batch.custom import CustomScorer
from er.jobs.batch.job import SIDES, Job
from er.jobs.batch.scoring import (
    CHOSEN,
    LIKELY,
    ModelScorer,
    Outcome,
    ParameterEstimator,
    PartnerSearch,
    PartOf,
    likeliest_records,
)
from er.jobs.batch.sql import ID, SEGMENT
from er.jobs.batch.stage import Stage
from er.jobs.batch.units import SAMPLE_ROWS, Unit
from er.jobs.batch.verdicts import Judged
from er.jobs.batch.workers import Runner, Task
from er.matching import Model, decision

SAMPLE_NOTES = 3000
PLAUSIBLE = 0.005  # the confidence from which a record is worth bringing to a note's tile
CONFIDENCE = pl.col("confidence")


class Tile(NamedTuple):
    records: pl.Series  # ids
    notes: pl.Series


class Tiles:
    def __init__(self, stage: Stage, job: Job, judged: Judged) -> None:
        self.stage, self.judged, self.block = stage, judged, max(job.unit_size // 2, 1)
        for side in SIDES:
            stage.fetch(f'CREATE TABLE {side}_units AS SELECT * FROM {side}_rows ORDER BY "{SEGMENT}", "{ID}"')
        left, right = (f'(SELECT "{SEGMENT}" AS s, COUNT(*) AS n FROM {side}_units GROUP BY 1)' for side in SIDES)
        self.listed = stage.fetch(f"SELECT s, greatest(l.n, r.n) FROM {left} l JOIN {right} r USING (s) ORDER BY s")

    @property
    def is_whole(self) -> bool:
        return len(self.listed) == 1 and self.listed[0][1] <= self.block * OVERFILL

    def sample(self) -> Unit:
        chosen = f'ORDER BY md5_number("{ID}") LIMIT {SAMPLE_ROWS}'
        return Unit("", *(self.stage.frame(f'FROM (FROM {side}_units {chosen}) ORDER BY "{ID}"') for side in SIDES))

    def score(self, scorer: ModelScorer | CustomScorer, runner: Runner) -> Iterator[tuple[str, Outcome]]:
        small = [segment for segment, rows in self.listed if rows <= self.block * OVERFILL]
        units = (self.unit(segment, {}) for segment in small)
        yield from runner.map(
            scorer, (unit for unit in units if unit.left.height and unit.right.height), "Matching", len(small)
        )
        for segment in (segment for segment, rows in self.listed if rows > self.block * OVERFILL):
            large = LargeSegment(self, segment, scorer, runner)
            if not all(map(len, large.rows)):
                pairs = CHOSEN.to_frame()
            elif isinstance(scorer, ModelScorer):
                pairs = large.with_model(scorer, scorer.model(scorer.readers.inputs(self.sample())))
            else:
                pairs = large.with_function(scorer)
            yield segment, Outcome(pairs, large.candidates)

    def free_ids(self, segment: str, side: str) -> pl.Series:
        ids = self.stage.frame(f'SELECT "{ID}" AS id FROM {side}_units WHERE "{SEGMENT}" = ?', [segment]).to_series()
        return _shuffled(ids.filter(self.judged.are_free(side, ids)))

    def unit(self, segment: str, ids: dict[str, pl.Series]) -> Unit:
        """The segment's rows with these ids, or all rows of a side that `ids` lacks, and the verdicts on them."""
        rows = []
        for side in SIDES:
            chosen = ""
            if side in ids:
                self.stage.load("wanted", [ids[side].to_frame()])
                chosen = f'AND "{ID}" IN (FROM wanted)'
            rows.append(
                self.stage.frame(f'FROM {side}_units WHERE "{SEGMENT}" = ? {chosen} ORDER BY "{ID}"', [segment])
            )
        return self.judged.added_to(Unit(segment, *rows))


class LargeSegment:
    """The rounds of one segment. Only ids and pairs are held here; the rows go from the stage to the workers."""

    def __init__(self, tiles: Tiles, segment: str, scorer: ModelScorer | CustomScorer, runner: Runner) -> None:
        self.tiles, self.segment, self.runner, self.readers = tiles, segment, runner, scorer.readers
        self.block, self.sides = tiles.block, (scorer.readers.records, scorer.readers.notes)
        self.rows = Tile(*(tiles.free_ids(segment, side) for side in self.sides))
        self.exclusive = [f"{side}_id" for side in tiles.judged.exclusive]
        self.candidates = 0

    def with_function(self, scorer: CustomScorer) -> pl.DataFrame:
        first = self._claims(scorer, self._windows(by_day(*self._places())), "Matching near rows", None)
        sure = first.filter(decision="match")
        return pl.concat([sure, self._claims(scorer, self._crossed(self._open(sure)), "Matching the rest", None)])

    def with_model(self, scorer: ModelScorer, model: Model) -> pl.DataFrame:
        places, settings = self._places(), scorer.settings
        days, part_of = by_day(*places), PartOf(len(self.rows.records), len(self.rows.notes))
        parameters, partners = self._learn(replace(scorer, part_of=part_of))
        axis = cheapest(days, by_amount(*places), partners, self.block)
        # Tiles accept all that any threshold could. The segment's own is chosen once its pairs are known.
        lowest = settings.threshold or min(scorer.threshold, decision.LOWEST_THRESHOLD)
        scorer = replace(scorer, settings=replace(settings, threshold=lowest), parameters=parameters, part_of=part_of)
        in_windows = replace(scorer, part_of=replace(part_of, is_window=True))
        windows = self._windows(axis)
        first = self._claims(in_windows, windows, "Matching near rows", lowest)
        sure = sure_pairs(first, self.exclusive, scorer.threshold)
        second = self._claims(scorer, self._last_tiles(scorer, sure, days), "Matching the rest", lowest)
        pairs = pl.concat([sure, after_round_one(beside(second, sure, self.exclusive), first)])
        pairs = pairs.with_columns(pl.col("against_decoys") + self._overcount(windows, first, pairs))
        return at_threshold(pairs, settings.threshold or segment_threshold(pairs, model, settings.precision))

    def _places(self) -> list[pl.DataFrame]:
        """The days and amounts of the records and of the notes."""
        records, notes = self.rows
        parts = (
            [Tile(ids, notes.clear()) for ids in cut(records, self.block)],
            [Tile(records.clear(), ids) for ids in cut(notes, self.block)],
        )
        read = (
            self._run(PlaceReader(getattr(self.readers, side)), tiles, "Reading dates and amounts")
            for side, tiles in zip(self.sides, parts, strict=True)
        )
        return [pl.concat([PLACES.to_frame(), *frames]) for frames in read]

    def _learn(self, scorer: ModelScorer) -> tuple[Parameters, pl.DataFrame]:
        """What is usual, and some sure pairs. As in `er match`, a sample of the notes meets all the records."""
        records, notes = self.rows.records, self.rows.notes.head(min(SAMPLE_NOTES, self.block // 2 + 1))
        if len(records) > self.block * OVERFILL:
            likely = self._search(replace(scorer, parameters=Parameters()), Tile(records, notes))
            # Records taken at random fill the tile, and show how common each value is.
            records = pl.concat([likely["record"].alias("id"), records]).unique(maintain_order=True).head(self.block)
        (learned,) = self._run(ParameterEstimator(scorer), [Tile(records, notes)], "Learning what is usual here")
        return Parameters(**json.loads(learned["parameters"][0])), learned.select(PAIR).drop_nulls()

    def _windows(self, axis: Axis) -> list[Tile]:
        return [Tile(part, run) for run, near in axis.windows(self.block) for part in cut(near, self.block)]

    def _overcount(self, windows: list[Tile], first: pl.DataFrame, pairs: pl.DataFrame) -> float:
        claimed, accepted = first.filter(decision="match"), pairs.filter(decision="match")
        return sum(
            overcount([tile[at] for tile in windows], claimed[ids].n_unique(), accepted[ids])
            for at, side in enumerate(self.sides)
            if (ids := f"{side}_id") in self.exclusive
        )

    def _open(self, sure: pl.DataFrame) -> Tile:
        """The rows that may still get a partner."""
        taken = ((sure if f"{side}_id" in self.exclusive else sure.clear())[f"{side}_id"] for side in self.sides)
        return Tile(*(ids.filter(~ids.is_in(gone.implode())) for ids, gone in zip(self.rows, taken, strict=True)))

    def _crossed(self, rows: Tile) -> list[Tile]:
        return [Tile(*tile) for tile in product(*(cut(ids, self.block) for ids in rows))]

    def _last_tiles(self, scorer: ModelScorer, sure: pl.DataFrame, days: Axis) -> list[Tile]:
        """Tiles of the open rows, in which each note finds all its likely records, wherever they lay."""
        rows = self._open(sure)
        if not all(map(len, rows)):
            return []
        if max(map(len, rows)) <= self.block * OVERFILL:
            # On their own, the few open rows would look rare and without rivals, so settled pairs fill the tile.
            usual = sure.sort(pl.col("left_id").hash(0), "right_id").head(max(self.block - max(map(len, rows)), 0))
            added = (usual[f"{side}_id"].alias("id") for side in self.sides)
            return [Tile(*(pl.concat([ids, more]) for ids, more in zip(rows, added, strict=True)))]
        return list(_around_likely(rows, self._search(scorer, rows), days, self.block))

    def _search(self, scorer: ModelScorer, rows: Tile) -> pl.DataFrame:
        likely = LIKELY.to_frame()
        for found in self._run(PartnerSearch(scorer), self._crossed(rows), "Searching"):
            likely = likeliest_records(pl.concat([likely, found.filter(CONFIDENCE >= PLAUSIBLE)]))
        return likely

    def _claims(self, scorer: Task, tiles: list[Tile], label: str, threshold: float | None) -> pl.DataFrame:
        return settle(list(self._run(scorer, tiles, label)), self.exclusive, threshold)

    def _run(self, task: Task, tiles: list[Tile], label: str) -> Iterator[pl.DataFrame]:
        units: Iterable[Unit] = (
            self.tiles.unit(self.segment, dict(zip(self.sides, tile, strict=True))) for tile in tiles
        )
        for _, outcome in self.runner.map(task, units, label, len(tiles)):
            self.candidates += outcome.candidates
            yield outcome.frame


def _around_likely(rows: Tile, likely: pl.DataFrame, days: Axis, block: int) -> Iterator[Tile]:
    """Runs of notes, each with its `likely` records and with the other records of the same days.

    A note stands where its best record does, and so beside its rivals. A note without one stands on its own day, where
    it may be part of a group.
    """

    def dated(ids: pl.Series, places: pl.DataFrame) -> pl.DataFrame:
        return (
            ids.to_frame()
            .join(places.unique("id", keep="first"), on="id", how="left")
            .sort("at", "id", nulls_last=True)
        )

    def fitting(run: pl.DataFrame) -> Iterator[Tile]:
        wanted = likely.join(run, left_on="note", right_on="id", how="semi")["record"].alias("id")
        near = pl.concat([records["id"][run["place"][0] : run["place"][-1] + 1], wanted]).unique()
        if len(near) <= block * OVERFILL or run.height == 1:
            yield Tile(near, run["id"])
        else:
            for half in (run[: run.height // 2], run[run.height // 2 :]):
                yield from fitting(half)

    records = dated(rows.records, days.records).with_row_index("place")
    best = likely.unique("note", keep="first").join(records, left_on="record", right_on="id")
    notes = dated(rows.notes, days.notes).join(best.select("place", "confidence", id="note"), on="id", how="left")
    own_day = pl.lit(records["at"].drop_nulls()).search_sorted(pl.col("at")).clip(upper_bound=records.height - 1)
    by_own_day = pl.col("at").is_not_null() & (CONFIDENCE.fill_null(0) < decision.REVIEW)
    notes = notes.with_columns(place=pl.when(by_own_day).then(own_day).otherwise("place")).drop_nulls("place")
    for run in cut(notes.sort("place", "id"), block):
        yield from fitting(run)


def _shuffled(ids: pl.Series) -> pl.Series:
    """In an order that depends on the ids alone, so that every run of them is a fair sample."""
    return ids.to_frame().sort(pl.col("id").hash(0), "id").to_series()
