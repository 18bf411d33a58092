"""Check a match: in a browser, with a file of verdicts, or against the true pairs."""

import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from er.errors import UserError
from er.learning import metrics
from er.learning.metrics import PAIR
from er.messages import Progress, Tell, some, warn
from er.settings import SettingKeywords, listing_keywords, load_settings
from er.tables.frames import like
from er.tables.inputs import Inputs
from er.tables.read import read_table
from er.tables.sources import Source
from er.tables.table import Table, find_columns
from er.tables.totals import DECISIONS
from er.workspace.carry import read_in_workspace
from er.workspace.folder import workspace_folder
from er.workspace.verdict_table import IDS, VERDICTS, checked, named_columns, spelled_verdict
from er.workspace.verdicts import Verdicts

if TYPE_CHECKING:
    from er.reviewing.session import Review


@listing_keywords
def review(
    left: Source,
    right: Source,
    *,
    config: str | Path | None = None,
    workspace: str | Path | None = None,
    port: int = 0,
    browser: bool = False,
    progress: bool = False,
    tell: Tell | None = None,
    ready: Callable[[str], None] | None = None,
    **options: Unpack[SettingKeywords],
) -> Any:
    """Serve the review page until interrupted, then return the verdicts that hold for these tables.

    The page's address is printed, unless `ready` takes it. The settings, `config` and `tell` are as in `er.match`.
    """
    from er.reviewing.server import listen, serving
    from er.reviewing.session import Review

    settings, folder = load_settings(config, **options), workspace_folder(workspace)
    with listen(port) as listener:
        inputs = read_in_workspace(left, right, settings, workspace)
        inputs.tell_remarks(tell or warn)
        session = Review(inputs, settings, folder, Progress(progress))
        run = session.snapshot().run
        for notice in (*run.notices, *run.decided.remarks):
            (tell or warn)(notice)
        with serving(session, listener, partial(_retrain, session)) as address, suppress(KeyboardInterrupt):
            (ready or partial(print, flush=True))(address)
            if browser:
                webbrowser.open(address)
            while True:
                time.sleep(1)
    return like(session.store.current(inputs).drop("record", "note"), left)


def _retrain(session: "Review", progress: Progress) -> str:
    from er.api.train import train_on

    _, summary = train_on(session.inputs, session.settings, session.workspace, None, progress, _hold_back)
    return summary


def _hold_back(notice: str) -> None:
    raise UserError(f"{notice} Nothing was sent. To agree, run er train once in a terminal.")


@listing_keywords
def audit(
    left: Source | None = None,
    right: Source | None = None,
    verdicts: Source | None = None,
    *,
    export: bool = False,
    undo: bool = False,
    who: str | None = None,
    workspace: str | Path | None = None,
    config: str | Path | None = None,
    tell: Tell | None = None,
    **options: Unpack[SettingKeywords],
) -> Any:
    """Record all of `verdicts` (`left_id`, `right_id`, `verdict`, perhaps `comment`) or none, and return them.

    With `export`, return the workspace's whole history instead; no tables are needed. With `undo`, take back what
    `who` last recorded on these tables, and return that. The settings say how to read the tables, as in `er.match`.
    """
    store, say = Verdicts(workspace_folder(workspace)), tell or (lambda message: None)
    if (verdicts is not None) + export + undo != 1 or (not export and (left is None or right is None)):
        raise UserError(
            "Give LEFT RIGHT VERDICTS to record verdicts, LEFT RIGHT --undo to take some back, or --export."
        )
    if export or left is None or right is None:
        history = store.history()
        say(f"{history.height:,} entries in the history of {store.path.parent}.")
        return like(history, left)
    settings = load_settings(config, **options)
    inputs = read_in_workspace(left, right, settings, workspace)
    inputs.tell_remarks(tell or warn)
    if verdicts is None:
        rows = store.undo(inputs, who)
        say(f"Took back {_counted(rows)}." if rows.height else "There is nothing of yours to take back.")
    else:
        table = read_table(verdicts, name="the verdicts", encoding=settings.encoding)
        table.tell_remarks(tell or warn)
        rows = _record(store, inputs, table, who, say)
    return like(rows.select(*IDS, "verdict", "who", "time", "comment"), left)


def _record(store: Verdicts, inputs: Inputs, table: Table, who: str | None, say: Tell) -> pl.DataFrame:
    given = named_columns(table, [*IDS, "verdict"], ["confidence", "model", "comment"])
    # In a result with a verdict column added, most rows have none.
    unmarked = pl.col("verdict").is_null() if "confidence" in given.columns else None
    given = checked(inputs, given, table.name, skip=unmarked)
    if given.is_empty():
        raise UserError(
            f"{table.name} has no verdict. Write match, no_match, unsure or no_partner in its verdict column."
        )
    if "confidence" in given.columns:
        shown = pl.col("confidence").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        given = given.with_columns(pl.when(shown.is_between(0, 1)).then(shown))
    before = store.current(inputs)
    store.record(inputs, given, who)
    now = store.current(inputs)
    overruled = before.join(now, on=[*IDS, "verdict"], how="anti", nulls_equal=True).height
    say(f"Recorded {_counted(given)}." + (f" {overruled:,} overruled an earlier verdict." if overruled else ""))
    matches = now.filter(verdict="match")
    for column in IDS:
        shared = matches.filter(pl.col(column).is_duplicated(), pl.col(column).is_in(given[column].implode()))
        if shared.height:
            names = some(shared[column].unique(maintain_order=True))
            say(f"Confirmed with several partners, as in a split payment: {column} {names}.")
    return given.select(IDS).join(now, on=IDS, nulls_equal=True, maintain_order="left")


def _counted(verdicts: pl.DataFrame) -> str:
    kinds = ", ".join(f"{count:,} {kind}" for kind in VERDICTS if (count := verdicts.filter(verdict=kind).height))
    return f"{verdicts.height:,} verdict{'s' * (verdicts.height != 1)}: {kinds}"


@dataclass(frozen=True)
class Evaluation:
    """A result and its truth, read and checked."""

    rows: pl.DataFrame
    """Every row of the result, unpaired ones too."""
    proposed: pl.DataFrame
    truth: pl.DataFrame

    def figures(self) -> pl.DataFrame:
        figures = metrics.figures(self.proposed, self.truth)
        return pl.DataFrame({"metric": list(figures), "value": [round(float(value), 6) for value in figures.values()]})

    def errors(self) -> pl.DataFrame:
        """The errors, with both input rows even where the result never put them side by side."""
        errors = metrics.errors(self.proposed, self.truth)
        for key in PAIR:
            cells = [name for name in self.rows.columns if name.startswith(key.removesuffix("id"))]
            inputs = self.rows.select(cells).drop_nulls(key).unique(key, keep="first")
            errors = errors.update(inputs, on=key)
        return errors


def evaluate(
    result: Source, truth: Source, *, errors: bool = False, encoding: str | None = None, tell: Tell | None = None
) -> Any:
    """A `metric, value` frame; or with `errors=True`, the wrong accepted pairs and the missed ones.

    `result` is what `er.match` gave, or any table of `left_id` and `right_id`. `truth` lists the true pairs in the
    same two columns, and may name each one's `kind`. Lines set aside, and ids that the two tables do not share, give
    a warning, unless `tell` takes the messages.
    """
    evaluation = read_evaluation(result, truth, tell or warn, encoding)
    return like(evaluation.errors() if errors else evaluation.figures(), result)


def read_evaluation(result: Source, truth: Source, tell: Tell, encoding: str | None = None) -> Evaluation:
    given, answers = (
        read_table(result, name="the result", encoding=encoding),
        read_table(truth, name="the truth", encoding=encoding),
    )
    given.tell_remarks(tell)
    answers.tell_remarks(tell)
    rows, true_pairs = _result_rows(given), _true_pairs(answers)
    if apart := [key for key in PAIR if not true_pairs[key].is_in(rows[key].implode()).any()]:
        tell(
            f"No {' and no '.join(apart)} of {answers.name} occurs in {given.name}. "
            "Check that both take their ids from the same columns, and have the same table on the left."
        )
    return Evaluation(rows, rows.drop_nulls(PAIR).unique(PAIR, keep="last", maintain_order=True), true_pairs)


def _with_known_names(table: Table, *optional: str) -> pl.DataFrame:
    names = find_columns(table, PAIR, optional)
    return table.frame.rename(names).with_columns(pl.col(names.values()).str.strip_chars().replace("", None))


def _refuse(table: Table, cells: pl.Series, is_bad: pl.Series, expected: str) -> None:
    if not (rows := is_bad.arg_true()).is_empty():
        cell = cells[rows[0]] or ""
        raise UserError(f'{table.name}, row {rows[0] + 1}: the {cells.name} "{cell}" should be {expected}.')


def _true_pairs(table: Table) -> pl.DataFrame:
    frame = _with_known_names(table, "kind", "verdict", "decision")
    if "verdict" in frame.columns:
        frame = frame.with_columns(verdict=spelled_verdict())
        _refuse(table, frame["verdict"], ~frame["verdict"].is_in(VERDICTS), f"one of {', '.join(VERDICTS)}")
        frame = frame.filter(verdict="match")
    elif "decision" in frame.columns:
        frame = frame.filter(pl.col("decision").str.to_lowercase().ne_missing("review"))
    pairs = frame.select(*PAIR, pl.col("^kind$")).drop_nulls(PAIR).unique(PAIR, keep="last", maintain_order=True)
    if pairs.is_empty():
        raise UserError(f"{table.name} lists no true pair. Each row needs both a left_id and a right_id.")
    return pairs


def _result_rows(table: Table) -> pl.DataFrame:
    """Without a confidence every pair is certain, and without a decision every pair is accepted."""
    frame = _with_known_names(table, "confidence", "decision")
    defaults = {"confidence": pl.lit("1"), "decision": pl.lit("match")}
    frame = frame.with_columns(**{name: value for name, value in defaults.items() if name not in frame.columns})
    confidence = frame["confidence"].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    decision = frame["decision"].str.to_lowercase()
    is_pair = frame["left_id"].is_not_null() & frame["right_id"].is_not_null()
    for name, is_valid, expected in (
        ("confidence", confidence.is_between(0, 1), "a number from 0 to 1"),
        ("decision", decision.is_in(DECISIONS), f"one of {', '.join(DECISIONS)}"),
    ):
        _refuse(table, frame[name], is_pair & ~is_valid.fill_null(False), expected)
    return frame.with_columns(confidence=confidence, decision=decision)
