"""Find the duplicates within one table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from er.errors import UserError
from er.grouping.clusters import find_clusters
from er.grouping.verdicts import read_verdicts
from er.messages import Alert, Progress, Tell, warn
from er.settings import Settings
from er.tables.frames import like
from er.tables.inputs import read_input
from er.tables.sources import Source
from er.tables.table import making_room
from er.tables.write import check_output, write_table
from er.workspace.folder import workspace_folder
from er.workspace.groups import GROUPS_FILE, lasting_numbers

DEFAULT_THRESHOLD = 0.5


def group(
    table: Source,
    *,
    output: str | Path | None = None,
    id_column: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    workspace: str | Path | None = None,
    keep_ids: bool = True,
    progress: bool = False,
    tell: Tell = warn,
) -> Any:
    """The table's rows, in their order, with `group`, `canonical` and `confidence` added.

    `columns` says what columns hold, such as `{"notes": "ignore"}`. A table without ids gets an `id` column of row
    numbers. An input column that shares a name with a result is renamed `input_group`, and so on.
    The workspace's verdicts are obeyed, and it stores the group ids for the next run. Without `keep_ids`, the groups
    are numbered afresh and nothing is stored.
    """
    settings = Settings(
        left_id=id_column,
        left_columns=columns or {},
        sheet=sheet,
        encoding=encoding,
        date_order=date_order,
        threshold=threshold,
    )
    path, folder = None if output is None else Path(output), workspace_folder(workspace)
    check_output(path, [table])
    given = read_input(table, "left", settings, "the table")
    given.table.tell_remarks(tell)
    added = find_clusters(given, threshold, read_verdicts(given, folder, tell), Progress(progress), tell)
    numbers = added["group"]
    if keep_ids:
        try:
            numbers = lasting_numbers(folder, given, numbers)
        except UserError as error:
            # New numbers must not pass for the stored ones. With none stored, a read-only folder is no obstacle.
            if (folder / GROUPS_FILE).exists():
                raise UserError(f"{error} To number the groups afresh, give --no-keep-ids.") from None
            tell(Alert(f"{error} The group ids were not stored, and may change when rows are added."))
    added = added.with_columns(group="G" + numbers.cast(str))
    result = given.table.frame if given.id_column else given.table.frame.select(given.ids, "*")
    result = making_room(result, added.columns).hstack(added)
    if path:
        write_table(result, path)
    return like(result, table)
