"""Step 2: learn how to read the rows, choose the scorer, and score every unit."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from er.errors import import_extra
from er.jobs.batch.custom import CustomScorer, UserFunction
from er.jobs.batch.job import SIDES, Job, Options
from er.jobs.batch.ray_workers import check_ray, ray_workers
from er.jobs.batch.readers import Readers, learn_readers
from er.jobs.batch.scoring import CHOSEN, ModelScorer, Outcome
from er.jobs.batch.sql import ID, IDS, Queries
from er.jobs.batch.stage import Stage
from er.jobs.batch.tiles import Tiles
from er.jobs.batch.units import KeyedUnits, Unit
from er.jobs.batch.verdicts import Judged
from er.jobs.batch.workers import Runner, Workers, local_workers
from er.matching import Linker, shipped_model
from er.messages import Progress, Tell
from er.workspace.folder import workspace_folder
from er.workspace.models import Models


def check_step_two(job: Job, options: Options) -> None:
    """Find a wrong scorer or cluster before step 1 has taken its time."""
    if job.scorer != "model":
        _function(job).load()
    if options.ray:
        # Ray is only imported once its switches are set.
        if find_spec("ray") is None:
            import_extra("ray", "ray")
        check_ray(options.ray)


def score(
    stage: Stage,
    queries: Queries,
    judged: Judged,
    options: Options,
    folder: Path,
    candidates: Counter[str],
    tell: Tell,
    warn: Tell,
) -> dict[str, object]:
    """Fill the stage's `scored` and count each segment's `candidates`. Returns facts for the log."""
    job, progress = queries.job, Progress(options.progress)
    with progress.stage("Finding the candidates"):
        units = Tiles(stage, job, judged) if job.searches else KeyedUnits(stage, queries, job.unit_size)
    if not units.listed:
        stage.load("scored", _rows([], candidates))
        return {}
    sample = units.sample()
    is_whole = units.is_whole if isinstance(units, Tiles) else len(units.listed) == 1
    readers = learn_readers(job, queries.relations, sample, is_whole)
    scorer: ModelScorer | CustomScorer
    if job.scorer == "model":
        scorer = _model_scorer(job, options, readers, sample, progress)
        model = scorer.trained or scorer.shipped
        for notice in Models(workspace_folder(options.workspace)).passed_over(readers.inputs(sample)):
            warn(notice)
        if scorer.trained:
            tell(f"Using the trained model {model.name}.")
        facts = {"model": model.name, "threshold": scorer.threshold, "precision": job.settings.precision}
    else:
        scorer, facts = CustomScorer(readers, job.settings, _function(job)), {}
    with _workers(job, options) as workers:
        runner = Runner(workers, folder / "units", progress)
        outcomes: Iterable[tuple[str, Outcome]]
        if isinstance(units, Tiles):
            outcomes = units.score(scorer, runner)
        else:
            outcomes = runner.map(scorer, units, "Scoring", len(units.listed))
        stage.load("scored", _rows(outcomes, candidates))
    if isinstance(scorer, ModelScorer) and judged.confirmed.height:
        _add_confirmed(stage, judged, scorer)
    if runner.reused:
        tell(f"Resumed: {len(runner.reused):,} of {runner.units:,} units were kept from an earlier run.")
    if stale := len(runner.found - set(runner.reused)):
        tell(f"The inputs or settings changed since an earlier run, so {stale:,} of its units were not used.")
    return facts | {"units": runner.units, "workers": workers.count}


def _model_scorer(job: Job, options: Options, readers: Readers, sample: Unit, progress: Progress) -> ModelScorer:
    inputs, settings = readers.inputs(sample), job.settings
    trained = Models(workspace_folder(options.workspace)).active(inputs)
    model = trained.model(inputs) if trained else shipped_model()
    threshold = settings.threshold or model.threshold_for(settings.precision)
    # This also refuses tables with nothing to compare. Without keys, the samples hold too few partners to learn from.
    linker = Linker.fitted(
        inputs, settings, sides=trained.adaptation.sides(inputs) if trained else None, progress=progress
    )
    return ModelScorer(readers, settings, shipped_model(), trained, threshold, linker.parameters if job.keys else None)


def _add_confirmed(stage: Stage, judged: Judged, scorer: ModelScorer) -> None:
    """Confirmed pairs that were in no unit have a difference too."""
    missing = "FROM confirmed ANTI JOIN scored USING (left_id, right_id)"
    rows = [
        stage.frame(f'FROM {side}_all WHERE "{ID}" IN (SELECT {side}_id {missing}) ORDER BY "{ID}"') for side in SIDES
    ]
    if rows[0].height:
        verdicts = judged.confirmed.join(stage.frame(f"SELECT left_id, right_id {missing}"), on=IDS, how="semi")
        found = scorer(Unit("", rows[0], rows[1], verdicts=verdicts)).frame.join(verdicts, on=IDS, how="semi")
        stage.load("judged_apart", [found.select(CHOSEN.names())])
        stage.fetch("INSERT INTO scored BY NAME FROM judged_apart")


def _function(job: Job) -> UserFunction:
    return UserFunction(job.scorer, (job.folder, Path.cwd()))


def _workers(job: Job, options: Options) -> AbstractContextManager[Workers]:
    if options.ray is None:
        return local_workers(options.workers)
    return ray_workers(options.ray, options.workers, [] if job.scorer == "model" else _function(job).local_code())


def _rows(outcomes: Iterable[tuple[str, Outcome]], candidates: Counter[str]) -> Iterator[pl.DataFrame]:
    yield CHOSEN.to_frame().with_columns(segment=pl.lit(""))
    for segment, outcome in outcomes:
        candidates[segment] += outcome.candidates
        yield outcome.frame.select(CHOSEN.names()).with_columns(segment=pl.lit(segment))
