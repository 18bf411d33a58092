"""One run of the pipeline, with what a workspace has been taught."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from er.fields.comparison import PAIR, pairs_of
from er.fields.side import Side
from er.matching import Decisions, Labels, Linker, Model, result_table, shipped_model, table_remarks
from er.messages import Progress
from er.settings import Settings
from er.tables.inputs import Inputs
from er.workspace.folder import MODELS_FOLDER, VERDICTS_FILE, workspace_folder
from er.workspace.late import Waits, find_waits


@dataclass(frozen=True)
class MatchRun:
    inputs: Inputs
    linker: Linker
    decided: Decisions
    model: Model
    notices: tuple[str, ...] = ()  # on verdicts and trained models that no longer apply to these tables
    waits: Waits = field(default_factory=Waits)

    def result(self) -> pl.DataFrame:
        return result_table(self.inputs, self.decided.pairs, self.linker.labels)

    @property
    def taught(self) -> str:
        """What the workspace brought to this run; empty if nothing."""
        labels = self.linker.labels
        confirmed, rejected = labels.confirmed.height, labels.rejected.height
        said = [f"Obeyed {confirmed:,} confirmed and {rejected:,} rejected pairs."] if confirmed or rejected else []
        said += [f"People have cleared {labels.cleared.height:,} of the rows."] if labels.cleared.height else []
        said += [self.inputs.period.summary] if self.inputs.period.summary else []
        if self.model is not shipped_model():
            said.append(f"Used the trained model {self.model.name}.")
        return " ".join(said)


def active_model(inputs: Inputs, workspace: Path) -> tuple[Model, tuple[Side, Side] | None]:
    """The model for these tables and, if it is a trained one, the records and notes with its aliases spelled out."""
    if (workspace / MODELS_FOLDER).is_dir():
        from er.workspace.models import Models

        if version := Models(workspace).active(inputs):
            return version.model(inputs), version.adaptation.sides(inputs)
    return shipped_model(), None


def passed_over(inputs: Inputs, workspace: Path) -> list[str]:
    """A sentence on each trained model that was meant for these tables and no longer fits them."""
    if not (workspace / MODELS_FOLDER).is_dir():
        return []
    from er.workspace.models import Models

    return Models(workspace).passed_over(inputs)


def run_match(
    inputs: Inputs,
    settings: Settings,
    workspace: str | Path | None = None,
    progress: Progress | None = None,
    labels: Labels | None = None,
) -> MatchRun:
    """Match with the workspace's active model for these columns, else the shipped one, and obey its verdicts.

    The workspace (None means `.er/`) is only read. `labels`, where given, takes the place of its verdicts.
    """
    folder = workspace_folder(workspace)
    if labels is None and (folder / VERDICTS_FILE).exists():
        from er.workspace.verdicts import Verdicts

        labels = Verdicts(folder).labels(inputs)
    run = match_with(inputs, settings, *active_model(inputs, folder), labels, progress)
    return replace(run, notices=(*run.notices, *passed_over(inputs, folder)))


def match_with(
    inputs: Inputs,
    settings: Settings,
    model: Model,
    sides: tuple[Side, Side] | None,
    labels: Labels | None = None,
    progress: Progress | None = None,
) -> MatchRun:
    """`run_match`, once the model and the verdicts are chosen. It reads no workspace."""
    waits, labels = find_waits(inputs), with_closed_lines(labels or Labels(), inputs)
    linker = Linker.fitted(inputs, settings, sides=waits.sides(inputs, sides), labels=labels, progress=progress)
    if linker.limit and labels.doubted.height:
        # Only a verdict that still holds overrules a hard rule.
        linker.labels = replace(labels, doubted=labels.doubted.filter(linker.limit(pairs_of(labels.doubted))))
    decided = linker.link(settings, model)
    decided = replace(decided, remarks=(*table_remarks(inputs, linker, decided, settings), *decided.remarks))
    pairs = linker.labels.commented(waits.with_true_lags(decided.pairs))
    if inputs.period.carried.height:
        ids = inputs.with_ids(pairs)
        ages = (pl.lit(inputs.period.ages(side, ids[f"{side}_id"])) for side in ("left", "right"))
        pairs = pairs.with_columns(pl.concat_str("reason", *ages, separator="; ", ignore_nulls=True))
    if labels.closed.height:
        pairs = pl.concat([pairs, labels.closed.drop_nulls(PAIR)], how="diagonal_relaxed")
    return MatchRun(inputs, linker, replace(decided, pairs=pairs), model, linker.labels.notices, waits)


def _closed_lines(inputs: Inputs) -> pl.DataFrame:
    """What closed periods have fixed, in the columns of decided pairs."""
    group = pl.when(pl.col("group").is_not_null()).then(pl.struct("period", "group").rank("dense").cast(pl.Int64))
    return inputs.with_rows(inputs.period.fixed).select(
        *(*PAIR, "confidence", "decision", "ambiguous", "reason"),
        contradictions=pl.lit(0, pl.UInt16),
        sum=group - 2**62,  # clear of the numbers that other groups have
        record_difference="difference",
        note_difference="difference",
    )


def with_closed_lines(labels: Labels, inputs: Inputs) -> Labels:
    """A closed period comes before any verdict on its rows."""
    if inputs.period.fixed.is_empty():
        return labels
    closed = _closed_lines(inputs)
    names = ("confirmed", "rejected", "doubted", "cleared", "comments")
    kept = {name: getattr(labels, name).filter(~has_row_of(closed)) for name in names}
    return replace(labels, **kept, closed=closed)


def has_row_of(rows: pl.DataFrame) -> pl.Expr:
    """Whether a pair's record or note is among these."""
    return pl.any_horizontal(pl.col(side).is_in(rows[side].drop_nulls().implode()) for side in PAIR).fill_null(False)
