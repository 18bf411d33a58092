"""What a job leaves: its result, written whole or not at all, and each segment's counts for a person and for MLflow."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from er.errors import UserError
from er.jobs.batch.job import Job, is_database
from er.jobs.batch.sql import literal
from er.jobs.batch.stage import Stage
from er.tables.cells import guarded
from er.tables.write import check_output, replacing, write_table
from er.tracking.runs import new_run

COLUMNS = ["left_id", "right_id", "segment", "confidence", "decision", "difference"]
ORDERED = (
    "SELECT left_id, right_id, NULLIF(segment, '') AS segment, confidence, decision, difference FROM result "
    "ORDER BY result.segment, left_id, right_id"
)
COUNTS = ("candidates", "matched", "review")
SEGMENTS_SHOWN = 50


def check_places(job: Job, replace: bool) -> None:
    files = [source for source in (job.left, job.right) if not is_database(source)]
    files += [source.file for source in (job.left, job.right) if is_database(source) and source.file]
    if job.output is None or isinstance(job.output, Path):
        check_output(job.output, files)
        if job.output and job.report and job.output.resolve() == job.report.resolve():
            raise UserError(f"Cannot write {job.report} as both the output and the report.")
    else:
        from er.jobs.batch.remote import check_target

        check_target(job.output, job, replace)
    check_output(job.report, files)


def save_result(stage: Stage, folder: Path) -> Path:
    """The stage's `result`, in its final order, as a Parquet file."""
    file = folder / "result.parquet"
    stage.fetch(f"COPY ({ORDERED}) TO {literal(file)} (FORMAT parquet)")
    return file


def write_result(file: Path, job: Job, replace: bool) -> None:
    result, target = pl.scan_parquet(file, glob=False), job.output
    if target is None:
        return
    if not isinstance(target, Path):
        from er.jobs.batch.remote import write_target

        write_target(target, result.collect_batches(), COLUMNS, replace)
        return
    suffix = target.suffix.lower()
    if suffix == ".xlsx":
        write_table(result.collect(), target)
        return
    with replacing(target) as draft:
        if suffix == ".parquet":
            shutil.copyfile(file, draft)
        elif suffix == ".jsonl":
            result.sink_ndjson(draft)
        else:
            separator = "\t" if suffix == ".tsv" else ","
            result.with_columns(guarded(pl.col(pl.String))).sink_csv(draft, separator=separator, float_scientific=False)


def segment_report(result: Path, candidates: Mapping[str, int] | None) -> pl.DataFrame:
    """`segment` and the COUNTS. Without `candidates`, every candidate is in the result."""
    decision = pl.col("decision")
    found = pl.scan_parquet(result, glob=False).group_by(pl.col("segment").fill_null(""))
    report = found.agg(matched=(decision == "match").sum(), review=(decision == "review").sum()).collect()
    if candidates is None:
        report = report.with_columns(candidates=pl.col("matched") + pl.col("review"))
    else:
        counted = pl.DataFrame(list(candidates.items()), {"segment": pl.String, "candidates": pl.Int64}, orient="row")
        report = counted.join(report, on="segment", how="full", coalesce=True).fill_null(0)
    return report.select("segment", pl.col(COUNTS).cast(pl.Int64)).sort("segment")


def report_lines(report: pl.DataFrame) -> list[str]:
    def line(name: str, candidates: int, matched: int, review: int) -> str:
        return f"{name}: {matched:,} matched / {candidates:,} candidates" + (
            f", {review:,} to review" if review else ""
        )

    named = report.filter(pl.col("segment") != "")
    lines = [line(*row) for row in named.head(SEGMENTS_SHOWN).rows()]
    if named.height > SEGMENTS_SHOWN:
        lines.append(f"… and {named.height - SEGMENTS_SHOWN:,} more segments; `report` in the job writes them all.")
    return [*lines, line("Total", *report.select(COUNTS).sum().row(0))]


def log_run(
    workspace: Path, job: Job, facts: Mapping[str, object], counts: Mapping[str, float], report: pl.DataFrame
) -> None:
    """Settings and counts only: no password, and no cell of a row but the names of the segments."""
    parameters = {
        "scorer": job.scorer,
        "keys": ", ".join(map(str, job.keys)),
        "segment": job.segment,
        "output": job.output,
        **{_plain(f"within.{rule.columns}"): rule for rule in job.within},
        **facts,
    }
    metrics = {**counts, **report.select(COUNTS).sum().row(0, named=True)}
    for row in report.filter(pl.col("segment") != "").head(SEGMENTS_SHOWN).rows(named=True):
        metrics |= {f"{name}.{_plain(row['segment'])}": row[name] for name in COUNTS}
    with new_run(workspace, "batch", job.name) as run:
        run.log({name: value for name, value in parameters.items() if value}, metrics)
        run.client.log_text(run.id, report.write_csv(), "report.csv")


def _plain(name: str) -> str:
    """MLflow takes few characters in a name."""
    return re.sub(r"[^\w.-]|\.\.", "_", name)[:100]
