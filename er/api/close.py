"""Close a period, reopen one, or list what was closed and reopened."""

from pathlib import Path
from typing import Any, Unpack

from er.errors import UserError
from er.messages import Alert, Progress, Tell, warn
from er.settings import SettingKeywords, listing_keywords, load_settings
from er.tables.frames import like
from er.tables.sources import Source
from er.tables.write import check_output, write_table
from er.workspace.carry import read_in_workspace
from er.workspace.close import check_name, close_period
from er.workspace.folder import workspace_folder
from er.workspace.periods import Periods
from er.workspace.run import run_match


@listing_keywords
def close(
    left: Source | None = None,
    right: Source | None = None,
    period: str | None = None,
    *,
    reopen: str | None = None,
    history: bool = False,
    output: str | Path | None = None,
    who: str | None = None,
    comment: str | None = None,
    workspace: str | Path | None = None,
    config: str | Path | None = None,
    progress: bool = False,
    tell: Tell | None = None,
    **options: Unpack[SettingKeywords],
) -> Any:
    """Fix the match of two tables under the name `period`, and return it. Later matches hold its open rows too.

    If `output` cannot be written, the period stays open. With `reopen` or `history`, no tables are needed, and every
    close and reopening is returned. `who` and `comment` are recorded. The other keywords are those of `er.match`.
    """
    settings, folder = load_settings(config, **options), workspace_folder(workspace)
    path, closing = None if output is None else Path(output), [each is not None for each in (left, right, period)]
    if any(closing) != all(closing) or any(closing) + (reopen is not None) + history != 1:
        raise UserError("Give LEFT RIGHT --period NAME to close a period, --reopen NAME to reopen one, or --history.")
    check_output(path, [each for each in (left, right) if each is not None])
    if period is None:
        store = Periods(folder)
        if reopen is not None:
            books = store.reopen(reopen, settings.books, who, comment)
            if tell:
                tell(f"Reopened {reopen} of the books {books}.")
        if path:
            write_table(store.history(), path)
        return store.history()
    check_name(period)
    inputs = read_in_workspace(left, right, settings, folder)
    inputs.tell_remarks(tell or warn)
    run = run_match(inputs, settings, folder, Progress(progress))
    if tell and run.taught:
        tell(run.taught)
    for remark in (*run.notices, *run.decided.remarks):
        (tell or warn)(remark)
    result, said = close_period(run, period, folder, path, who, comment)
    for message in (message for message in said if tell or isinstance(message, Alert)):
        (tell or warn)(message)
    return like(result, left)
