"""Adapt the shipped model to the verdicts on two tables, and list, compare and roll back the models."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from er.errors import UserError
from er.messages import Progress, Tell, warn
from er.settings import SettingKeywords, Settings, listing_keywords, load_settings
from er.tables.frames import like
from er.tables.inputs import Inputs
from er.tables.read import read_table
from er.tables.sources import Source
from er.tables.table import Table
from er.tables.write import make_private, replacing
from er.teaching.labels import (
    label_keys,
    read_labels,
    require_enough,
    training_labels,
    with_cleared_rows,
    with_wrong_pairs,
)
from er.teaching.promotion import ModelOutcome, PromotionCheck, promotion_check, refused_before
from er.teaching.report import alias_list, comparison, refused_again, training_summary
from er.teaching.training import Trainer
from er.tracking import runs
from er.workspace.carry import read_in_workspace
from er.workspace.folder import current_user, workspace_folder
from er.workspace.models import SHIPPED, Models, Version
from er.workspace.verdicts import Verdicts

SERVERS_FILE = "mlflow-servers.txt"


@listing_keywords
def train(
    left: Source,
    right: Source,
    *,
    labels: Source | None = None,
    workspace: str | Path | None = None,
    config: str | Path | None = None,
    progress: bool = False,
    tell: Tell | None = None,
    announce: Tell = warn,
    **options: Unpack[SettingKeywords],
) -> Any:
    """Train, and promote the new model if it is no worse. Returns a row for the old model and one for the new.

    `labels` takes the place of the workspace's verdicts: a table of `left_id`, `right_id` and `verdict`, or of true
    pairs alone. The settings are those of `er.match`, and `tell` takes the summary. `announce` is called before
    labelled pairs first go to an MLflow server, and may raise to stop them; by default it warns.
    """
    settings = load_settings(config, **options)
    inputs = read_in_workspace(left, right, settings, workspace)
    inputs.tell_remarks(tell or warn)
    listed = None if labels is None else read_table(labels, name="the labels", encoding=settings.encoding)
    if listed:
        listed.tell_remarks(tell or warn)
    table, summary = train_on(inputs, settings, workspace_folder(workspace), listed, Progress(progress), announce)
    if tell:
        tell(summary)
    return like(table, left)


def train_on(
    inputs: Inputs, settings: Settings, folder: Path, labels: Table | None, progress: Progress, announce: Tell
) -> tuple[pl.DataFrame, str]:
    """`train` for tables that are read already. Also gives the summary."""
    if labels is None:
        given, is_list, source = training_labels(Verdicts(folder).current(inputs)), False, f"the workspace {folder}"
    else:
        (given, is_list), source = read_labels(inputs, labels), labels.name
    require_enough(given, source, needs_both=not is_list)
    trainer, is_fair = Trainer(inputs, settings, progress), True
    if is_list:
        given, is_fair = with_wrong_pairs(given, trainer.shipped)
    else:
        given = with_cleared_rows(given, trainer.shipped)
        require_enough(given, source, needs_both=True)
    keys, models = label_keys(inputs, given), Models(folder)
    with models.changing():
        make_private(models.folder)
        old = models.active(inputs)
        unseen = given.filter(~keys.is_in(models.fitted(old))) if old else given
        if old and unseen.is_empty() and not old.shortfall(inputs):
            summary = f"{old.name} has learned from all these labels already, so nothing was changed."
            return comparison([(old.name, "kept", old.figures)]), summary
        if refused := refused_before(trainer, models, old, keys):
            return refused_again(refused)
        _announce_server(folder, announce)
        with runs.new_run(folder, "train", name := models.next_name()) as run:
            from er.teaching.publish import publish

            version, checks = _learn(trainer, name, given, is_fair, old, unseen, run.id)
            with trainer.progress.stage("Logging to MLflow"):
                publish(run, version, inputs, settings, checks)
        models.add(version, keys.to_list())
        if not version.refusal:
            models.activate(version.name, version.schema)
    last = next((each for each in checks if each.refusal), checks[-1])
    states = ("kept", "refused") if version.refusal else ("replaced", "promoted")
    rows = [(each.name, state, each.figures()) for each, state in zip((last.old, last.new), states, strict=True)]
    return comparison(rows), training_summary(version, last, settings, is_fair)


def _learn(
    trainer: Trainer,
    name: str,
    labels: pl.DataFrame,
    is_fair: bool,
    old: Version | None,
    unseen: pl.DataFrame,
    run_id: str,
) -> tuple[Version, list[PromotionCheck]]:
    # Aliases that the old model took from these same labels must be earned again, or the test would be no test.
    inherited = {} if old is None else old.adaptation.aliases if unseen.height == labels.height else old.inherited
    adaptation, outcome = trainer.learn(labels, inherited, correct=is_fair)
    new = ModelOutcome(name, outcome, trainer.threshold(adaptation))
    checks = [promotion_check(trainer, new, SHIPPED, trainer.blank, labels)]
    if old and unseen.height:
        checks.append(promotion_check(trainer, new, old.name, old.adaptation, unseen))
    version = Version(
        name=name,
        adaptation=adaptation,
        trained=datetime.now(UTC).isoformat(timespec="seconds"),
        who=current_user(),
        tables=[trainer.inputs.left.table.name, trainer.inputs.right.table.name],
        parent=old.name if old else SHIPPED,
        refusal=next(filter(None, (each.refusal for each in checks)), None),
        figures=new.figures(),
        inherited=inherited,
        run_id=run_id,
    )
    return version, checks


def _announce_server(folder: Path, announce: Tell) -> None:
    server, path = runs.server(), folder / SERVERS_FILE
    told = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    if server and server not in told:
        announce(
            f"The labelled pairs are financial data: their amounts, names and accounts will be sent to the MLflow "
            f"server at {server}. Unset MLFLOW_TRACKING_URI to keep them in {folder}."
        )
        with replacing(path, private=True) as draft:
            draft.write_text("\n".join([*told, server, ""]), encoding="utf-8")


def models(
    workspace: str | Path | None = None,
    *,
    compare: str | Sequence[str | int] | None = None,
    rollback: bool | str | int = False,
    tell: Tell | None = None,
) -> pl.DataFrame:
    """One row per trained model, with its figures on labels that it was not fitted to.

    `compare` names models, and gives one column for each. `rollback=True` first goes back from the newest active
    model to the one it replaced; a version's name makes that one active, and "shipped" turns all of them off.
    """
    store, say = Models(workspace_folder(workspace)), tell or (lambda message: None)
    if rollback is not False:
        say(_roll_back(store, rollback))
    if compare is not None:
        return _side_by_side(store, [compare] if isinstance(compare, str) else compare)
    if not store.names():
        say(f"{store.folder.parent} has no trained model, so the shipped one is used. Make one with `er train`.")
    return _listed(store, [store.get(name) for name in store.names()])


def _listed(store: Models, versions: list[Version]) -> pl.DataFrame:
    active = store.active_names()
    states = ["active" if each.name in active else "refused" if each.refusal else "inactive" for each in versions]
    table = comparison([(each.name, state, each.figures) for each, state in zip(versions, states, strict=True)])
    details = {
        "aliases": [str(len(alias_list(each.adaptation.aliases))) for each in versions],
        "parent": [each.parent for each in versions],
        "trained": [each.trained for each in versions],
        "who": [each.who for each in versions],
        "tables": [" and ".join(each.tables) for each in versions],
        "columns": [" and ".join(map(", ".join, each.schema)) for each in versions],
        "run_id": [each.run_id for each in versions],
    }
    return table.hstack(pl.DataFrame(details, dict.fromkeys(details, pl.String))).cast({"aliases": pl.Int64})


def _side_by_side(store: Models, names: Sequence[str | int]) -> pl.DataFrame:
    """Every figure and every alias as a row. Without names, the two newest models."""
    if SHIPPED in names:
        raise UserError("The shipped model has no figures of its own here. `er train` compares each new model with it.")
    versions = list({each.name: each for each in map(store.get, names or store.names()[-2:])}.values())
    if not versions:
        raise UserError(f"{store.folder.parent} has no trained model to compare. Make one with `er train`.")
    table = (
        _listed(store, versions)
        .cast(pl.String)
        .transpose(include_header=True, header_name="item", column_names="model")
    )
    phrases = sorted({phrase for each in versions for phrase in each.adaptation.aliases})
    aliases = [(f'alias "{phrase}"', *(each.adaptation.aliases.get(phrase) for each in versions)) for phrase in phrases]
    return pl.concat([table, pl.DataFrame(aliases, table.schema, orient="row")])


def _roll_back(store: Models, target: bool | str | int) -> str:
    if target is not True and target != SHIPPED:
        version = store.get(target)
        with store.changing():
            # A successor that was trained after a column changed would still be chosen before it.
            for other in map(store.get, store.active_names()):
                if _descends(store, other, version.name):
                    store.activate(SHIPPED, other.schema)
            store.activate(version.name, version.schema)
        return f"{version.name} is now active for {' and '.join(version.tables)}."
    if not store.active_names():
        raise UserError(f"No trained model is active in {store.folder.parent}, so there is nothing to roll back.")
    with store.changing():
        leaving = [store.get(name) for name in store.active_names()[-1 if target is True else 0 :]]
        for version in leaving:
            store.activate(SHIPPED, version.schema)
        now = leaving[0].parent if target is True and leaving else SHIPPED
        if now != SHIPPED:
            store.activate(now, store.get(now).schema)
    return f"Rolled back from {', '.join(each.name for each in leaving)} to {now}."


def _descends(store: Models, version: Version, ancestor: str) -> bool:
    if version.parent == ancestor:
        return True
    return version.parent in store.names() and _descends(store, store.get(version.parent), ancestor)
