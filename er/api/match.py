"""Pair two tables: once, on the samples, as files arrive, or as a large job. Explain one pair."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from er.errors import UserError
from er.jobs.batch.job import JobKeywords, Options, load_job
from er.messages import Progress, Tell, warn
from er.settings import SettingKeywords, Settings, listing_keywords, load_settings
from er.shipped import shipped_folder
from er.tables.frames import like
from er.tables.inputs import Inputs
from er.tables.sources import Source
from er.tables.workbook import write_result
from er.tables.write import PAGES, check_output, write_table
from er.workspace.carry import read_in_workspace
from er.workspace.run import MatchRun, run_match

if TYPE_CHECKING:
    from er.reviewing.explanation import Explanation

SAMPLES = ("bank.csv", "notes.csv", "truth.csv")


@listing_keywords
def match(
    left: Source,
    right: Source,
    *,
    output: str | Path | None = None,
    config: str | Path | None = None,
    workspace: str | Path | None = None,
    report: str | Path | None = None,
    progress: bool = False,
    tell: Tell | None = None,
    **options: Unpack[SettingKeywords],
) -> Any:
    """One row per pair and per unpaired row, as a frame of the same library as `left`.

    The keywords from `left_id` on are the fields of `er.settings.Settings`, and override the TOML file `config`.
    With `output`, the result is also written there; an `.xlsx` file becomes a workbook with totals.
    `report` names an HTML file for the overview. The verdicts and trained model of `workspace` (by default `.er/`)
    apply if it exists. Lines set aside from an input give a warning, unless `tell` takes the messages.
    """
    settings = load_settings(config, **options)
    path = None if output is None else Path(output)
    check_output(path, (left, right))
    check_output(None if report is None else Path(report), (left, right), PAGES)
    inputs = read_in_workspace(left, right, settings, workspace)
    run = _told_run(inputs, settings, workspace, progress, tell)
    result = run.result()
    if path:
        write_result(path, result, inputs)
    if report is not None:
        from er.reviewing.overview import write_report

        write_report(Path(report), run)
    return like(result, left)


@listing_keywords
def explain(
    left: Source,
    right: Source,
    left_row: str | int,
    right_row: str | int,
    *,
    output: str | Path | None = None,
    config: str | Path | None = None,
    workspace: str | Path | None = None,
    progress: bool = False,
    tell: Tell | None = None,
    **options: Unpack[SettingKeywords],
) -> "Explanation":
    """Match the tables as `er.match` does, and give the evidence on the two rows with these ids.

    The answer has the pair's `confidence`, `decision` and `reason`, and its match `weights` as a frame of the same
    library as `left`. Print it to see the waterfall. With `output`, the weights are also written there.
    """
    from er.reviewing.explanation import explain_pair, find_pair

    settings = load_settings(config, **options)
    path = None if output is None else Path(output)
    check_output(path, (left, right))
    inputs = read_in_workspace(left, right, settings, workspace)
    pair = find_pair(inputs, str(left_row).strip(), str(right_row).strip())
    found = explain_pair(_told_run(inputs, settings, workspace, progress, tell), pair)
    if path:
        outcome = {
            name: pl.lit(getattr(found, name)) for name in ("left_id", "right_id", "confidence", "decision", "reason")
        }
        write_table(found.weights.with_columns(**outcome), path)
    return replace(found, weights=like(found.weights, left))


def _told_run(
    inputs: Inputs, settings: Settings, workspace: str | Path | None, progress: bool, tell: Tell | None
) -> MatchRun:
    inputs.tell_remarks(tell or warn)
    if workspace is not None and not Path(workspace).exists():
        (tell or warn)(f"The workspace {workspace} does not exist, so no verdicts and no trained model apply.")
    run = run_match(inputs, settings, workspace, Progress(progress))
    if tell and run.taught:
        tell(run.taught)
    for remark in (*run.notices, *run.decided.remarks):
        (tell or warn)(remark)
    return run


def demo(folder: str | Path = "er-demo") -> Any:
    """Put a synthetic bank feed, notes and their true pairs in `folder`, and return the match of the first two."""
    copies = {Path(folder) / name: (shipped_folder("data") / name).read_bytes() for name in SAMPLES}
    try:
        if changed := [path for path, content in copies.items() if path.exists() and path.read_bytes() != content]:
            raise UserError(f"{changed[0]} exists and is not the sample file. Name another folder.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, content in copies.items():
            path.write_bytes(content)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}.") from None
    return match(Path(folder) / "bank.csv", Path(folder) / "notes.csv")


@listing_keywords
def watch(
    left: str | Path,
    right: str | Path,
    output: str | Path,
    *,
    once: bool = False,
    stop: Event | None = None,
    on_change: Callable[[pl.DataFrame], None] | None = None,
    name: str | None = None,
    changes: str | Path | None = None,
    workspace: str | Path | None = None,
    config: str | Path | None = None,
    relearn_after: float = 0.1,
    progress: bool = False,
    tell: Tell = warn,
    **options: Unpack[SettingKeywords],
) -> pl.DataFrame:
    """Keep `output` equal to the match of two folders until `stop` is set, and return the last result.

    With `once`, catch up and return. `on_change` gets the changes of each update, once they are on disk.
    The other keywords are those of `Watcher`, which does the same for rows that do not come from folders.
    """
    from er.jobs.watch import Watcher
    from er.jobs.watch.folders import Follower, check_folders

    folders = Path(left).expanduser(), Path(right).expanduser()
    check_folders(*folders)
    with Watcher(
        name, output=output, changes=changes, workspace=workspace, config=config, relearn_after=relearn_after,
        progress=progress, tell=tell, **options,
    ) as watcher:  # fmt: skip
        follower = Follower(watcher, *folders, on_change or (lambda _: None))
        (follower.catch_up if once else follower.follow)(stop or Event())
        return watcher.result()


@listing_keywords
def batch(
    job: str | Path | Mapping[str, Any],
    *,
    dry_run: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    replace: bool = False,
    workspace: str | Path | None = None,
    progress: bool = False,
    tell: Tell | None = None,
    collect: bool = True,
    **settings: Unpack[JobKeywords],
) -> Any:
    """The job's pairs, as a frame of the same library as `left`; with `dry_run`, each segment's candidate count.

    The keywords from `left_id` on override the job's settings, and `left` and `right` may be frames. With
    `collect=False`, a job that has an `output` returns None, and its result never has to fit in memory. `tell` takes
    the counts. It also takes the warnings on lines set aside and cells that cannot be read.
    """
    from er.jobs.batch import run

    if workers is not None and workers < 1:
        raise UserError(f"--workers must be at least 1, not {workers}.")
    loaded = load_job(job, **settings)
    if dry_run:
        return like(run.dry_run(loaded, print), loaded.left)
    options = Options(workspace, ray, workers, replace, progress)
    with run.run_job(loaded, options, tell or (lambda line: None), tell or warn) as result:
        return like(result.collect(), loaded.left) if collect or loaded.output is None else None
