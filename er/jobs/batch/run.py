"""A job from start to end."""

import hashlib
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from er.errors import UserError
from er.jobs.batch.job import SIDES, Job, Options
from er.jobs.batch.output import check_places, log_run, report_lines, save_result, segment_report, write_result
from er.jobs.batch.sources import check_keys, count_rows, open_sources
from er.jobs.batch.sql import PAIR_TYPES
from er.jobs.batch.stage import open_stage
from er.jobs.batch.verdicts import find_verdicts
from er.messages import Tell
from er.tables.write import write_table
from er.workspace.aliases import with_typed_aliases
from er.workspace.folder import create_workspace, workspace_folder


def dry_run(job: Job, show: Tell) -> pl.DataFrame:
    """Show the SQL and the counts, and return each segment's `candidates`. Nothing is left behind."""

    def remark(line: str) -> None:
        show("-- " + " ".join(line.splitlines()))

    with (
        tempfile.TemporaryDirectory(prefix="er-batch-") as folder,
        open_stage(Path(folder)) as stage,
        open_sources(job, stage, remark) as (engine, queries),
    ):
        if job.searches:
            remark("Without keys, FAISS finds the candidates among these rows, so they cannot be counted beforehand.")
        remark(f"Runs in {engine.name}:")
        for query in [queries.rows(side)[0] for side in SIDES] if job.searches else [queries.candidates()]:
            show(f"{query};")
        count_rows(engine, queries, remark)
        check_keys(engine, queries, remark)
        counts = [] if job.searches else sorted(map(tuple, engine.fetch(queries.candidate_counts())))
    for segment, count in counts if job.segment else ():
        remark(f"{segment}: {count:,} candidates")
    if not job.searches:
        remark(f"Total: {sum(count for _, count in counts):,} candidates")
    return pl.DataFrame(counts, {"segment": pl.String, "candidates": pl.Int64}, orient="row")


@contextmanager
def run_job(job: Job, options: Options, tell: Tell, warn: Tell) -> Iterator[pl.LazyFrame]:
    """Run the job and write its output. The result can be read until the block ends.

    `tell` takes the counts, and `warn` what no user should miss, such as lines set aside.
    """
    started, workspace = time.monotonic(), workspace_folder(options.workspace)
    check_places(job, options.replace)
    if job.scorer != "rules":
        # The rules need none of the matching code, which is slow to import.
        from er.jobs.batch.step_two import check_step_two, score

        check_step_two(job, options)
        job = replace(job, settings=with_typed_aliases(job.settings, workspace))
    with _work_folder(job, workspace) as folder:
        candidates: Counter[str] | None = None
        with open_stage(folder / "spill") as stage:
            with open_sources(job, stage, warn) as (engine, queries):
                counts: dict[str, float] = {**count_rows(engine, queries, tell)}
                check_keys(engine, queries, tell)
                judged = find_verdicts(workspace, engine, queries, stage, tell, warn)
                if not job.searches:
                    engine.provide("candidates", queries.candidates(), PAIR_TYPES)
                    stage.fetch(f"CREATE VIEW pairs AS {judged.allowed('candidates')}")
                for side in SIDES if job.scorer != "rules" else ():
                    engine.provide(f"{side}_rows", *queries.rows(side))
            facts: dict[str, object] = {side: relation.name for side, relation in queries.relations.items()}
            if job.scorer == "rules":
                columns = "1::DOUBLE AS confidence, 'match' AS decision, NULL::DOUBLE AS difference"
                stage.fetch(f"CREATE VIEW scored AS SELECT *, {columns} FROM pairs")
            else:
                candidates = Counter()
                facts |= score(stage, queries, judged, options, folder, candidates, tell, warn)
            stage.fetch(f"CREATE VIEW result AS {judged.enforced('scored')}")
            result = save_result(stage, folder)
        write_result(result, job, options.replace)
        report = segment_report(result, candidates)
        if job.report:
            write_table(report, job.report)
        for line in report_lines(report):
            tell(line)
        counts["seconds"] = time.monotonic() - started
        try:
            log_run(workspace, job, facts | {"engine": engine.name, "ray": options.ray}, counts, report)
        except UserError as error:
            warn(f"The result is complete, but the run was not logged. {error}")
        yield pl.scan_parquet(result, glob=False)


@contextmanager
def _work_folder(job: Job, workspace: Path) -> Iterator[Path]:
    """The job's own folder. It outlives a failure, so that the next run can resume, and goes once the job is done."""
    create_workspace(workspace)
    target = job.output.absolute() if isinstance(job.output, Path) else job.output or job.folder / job.name
    folder = workspace / "batch" / hashlib.sha256(str(target).encode()).hexdigest()[:16]
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(folder.with_suffix(".lock"), timeout=0).acquire()
    except Timeout:
        raise UserError(f"Another run of this job is writing {target}. Wait for it to end.") from None
    except OSError as error:
        raise UserError(f"Cannot write in the workspace {workspace}: {error.strerror}.") from None
    with lock:
        shutil.rmtree(folder / "spill", ignore_errors=True)
        yield folder
        shutil.rmtree(folder)
