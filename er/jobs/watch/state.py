"""What a watcher knows, and its two ways to bring the pairs up to date: near a change, or everywhere."""

import json
from dataclasses import asdict, fields, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl

from er.errors import UserError
from er.fields.comparison import PAIR, Parameters
from er.fields.registry import FIELDS, READINGS_VERSION
from er.fields.side import appended
from er.jobs.watch.changes import IDS, PUBLISHED, replay, steadied
from er.jobs.watch.holdings import Arrival
from er.jobs.watch.neighbourhood import (
    OTHER,
    RIVALS,
    SLOTTED,
    Links,
    Slots,
    across,
    links_of,
    neighbourhood,
    only,
    published,
    reached,
    rematch,
    touching,
    united,
)
from er.jobs.watch.rows import Rows
from er.jobs.watch.store import Store
from er.matching import RESULT_COLUMNS, Labels, read_rules, result_table, shipped_model
from er.messages import Progress, Tell
from er.parallel import in_threads
from er.settings import Settings
from er.tables.balances import read_balances
from er.tables.inputs import Input, Inputs
from er.tables.workbook import write_result
from er.tables.write import write_table
from er.workspace.aliases import with_typed_aliases
from er.workspace.carry import in_workspace, inputs_revision
from er.workspace.doubts import DOUBT
from er.workspace.models import Models
from er.workspace.run import passed_over, run_match, with_closed_lines
from er.workspace.verdicts import Verdicts

VERDICTS_TOPIC = "rulings"  # its key in stored state
BeforeAndAfter = tuple[pl.DataFrame, pl.DataFrame]
# The frames of `Labels`, by the `verdict` that their lines are stored with.
LABELS = {"match": "confirmed", "no_match": "rejected", "no_partner": "cleared", "comment": "comments", None: "doubted"}
VERDICT = {**DOUBT, "verdict": pl.String}


class State:
    """Every method that changes it also writes to the store, inside the caller's transaction."""

    def __init__(self, store: Store, settings: Settings, workspace: Path, tell: Tell) -> None:
        self.store, self._own_settings, self.workspace, self._tell = store, settings, workspace, tell
        self.settings = with_typed_aliases(settings, workspace)
        parts = [kind.name for kind in FIELDS] + [field.name for field in fields(Parameters)] + list(PUBLISHED)
        self._recipe = json.dumps([version("er-match"), READINGS_VERSION, asdict(settings), parts])
        self.is_usable = store.fact("recipe") == self._recipe
        self.rows = {side: Rows.load(store, side, self.settings, self.is_usable) for side in OTHER}
        steps = [step["pairs"] for step in store.steps("pairs")]
        # Pairs that an earlier release stored lack the newer columns.
        self.pairs = replay(pl.concat([pl.DataFrame(schema=SLOTTED | {"change": pl.String}), *steps], how="diagonal"))
        self.verdicts = (store.steps(VERDICTS_TOPIC) or [{"all": pl.DataFrame(schema=VERDICT)}])[0]["all"]
        self._continued: Inputs | None = None  # the rows as last matched, if closed periods bear on them
        parameters = store.fact("parameters")
        self.parameters = Parameters(**parameters) if parameters and self.is_usable else None

    @property
    def is_current(self) -> bool:
        """Whether it was matched with today's settings, aliases and closed periods."""
        return self.is_usable and self.store.fact("inputs") == inputs_revision(self.workspace)

    @property
    def size(self) -> int:
        return sum(int(rows.alive.sum()) for rows in self.rows.values())

    def prepare(self) -> None:
        self.pairs = self.pairs.rechunk()
        for rows in self.rows.values():
            rows.prepare()

    def inputs(self, slots: Slots | None = None) -> Inputs:
        """The given rows, or all, in the roles that the whole tables have."""
        some = self.rows["left"].side or self.rows["right"].side
        parts = {
            side: rows.as_input(rows.living if slots is None else slots[side], rows.side or some)
            for side, rows in self.rows.items()
        }
        return Inputs(parts["left"], parts["right"], self.store.fact("records", "left"))

    def whole_inputs(self, with_balances: bool) -> Inputs:
        """All rows, and those that closed periods add."""
        if self._continued:
            return self._continued
        inputs, has_periods = self.inputs(), self.store.fact("has_periods")
        if has_periods or with_balances:
            left, right = (
                replace(each, balances=read_balances(each.table, each.schema, each.ids, each.date_order))
                for each in (inputs.left, inputs.right)
            )
            inputs = replace(inputs, left=left, right=right)
        return in_workspace(inputs, self.settings, self.workspace) if has_periods else inputs

    def adopt(self, pairs: pl.DataFrame) -> None:
        """Take these as the published pairs, in place of all before."""
        self.pairs = pl.concat([self.pairs.clear(), pairs], how="diagonal").select(*SLOTTED)
        self.store.append("pairs", {"pairs": self.pairs.with_columns(change=pl.lit("added"))}, afresh=True)

    def can_extend(self, arrivals: dict[str, Arrival]) -> bool:
        """Whether what was learned still applies: no side has new columns, or is left without rows.

        Which rows a closed period holds can only be told from the whole tables, and so can how a hard rule reads them.
        """
        return (
            self.parameters is not None
            and not (self.store.fact("has_periods") or self.settings.within or self.settings.block)
            and all(
                arrivals[side].rows.columns == rows.frame.columns and len(arrivals[side].gone) < rows.alive.sum()
                for side, rows in self.rows.items()
            )
        )

    def match_all(self, arrivals: dict[str, Arrival], progress: Progress) -> BeforeAndAfter:
        """Do what `er match` does. Returns the pairs before and after."""
        read: dict[str, Input] = {}
        self.store.remember(revision=Verdicts(self.workspace).revision(), models=model_names(self.workspace))
        self.store.remember(inputs=inputs_revision(self.workspace), has_periods=False)
        self.settings = with_typed_aliases(self._own_settings, self.workspace)
        for side, arrival in arrivals.items():
            self.rows[side].settings = self.settings
            self.rows[side], found = self.rows[side].afresh(arrival.rows, self.rows[side].slots(arrival.gone))
            self.rows[side].save(self.store)
            read |= {side: found} if found else {}
        old, new, self.parameters, self._continued = self.pairs, self.pairs.clear(), None, None
        self.store.remember(lapsed=[], passed_over=[], remarks=[])
        if len(read) == len(OTHER):
            inputs = in_workspace(Inputs(read["left"], read["right"]), self.settings, self.workspace)
            remarks = [*inputs.left.balances.alerts, *inputs.right.balances.alerts, *inputs.period.remarks]
            self._continued = inputs if inputs.period.name or inputs.period.earlier or inputs.period.doubt else None
            self.store.remember(has_periods=self._continued is not None, remarks=remarks)
            self.store.remember(records=inputs.records.label, passed_over=passed_over(inputs, self.workspace))
            self._find_verdicts(inputs)
            read_rules(inputs, self.settings)  # a mistaken rule is refused, as no further row will mend it
            try:
                run = run_match(inputs, self.settings, self.workspace, progress, _labels_in(inputs, self.verdicts))
            except UserError as error:  # the next rows may have something in common
                self._tell(str(error))
            else:
                new = published(inputs, run.decided, {each.label: each.place for each in (inputs.left, inputs.right)})
                self.parameters = run.linker.parameters
                self.store.remember(threshold=run.decided.threshold, remarks=[*remarks, *run.decided.remarks])
        self.adopt(steadied(new, old))
        self.is_usable = True
        self.store.remember(recipe=self._recipe, parameters=self.parameters and asdict(self.parameters), unlearned=0)
        return old, self.pairs

    def match_near(self, arrivals: dict[str, Arrival]) -> BeforeAndAfter:
        """Match only the neighbourhood of what changed. Returns its pairs before and after."""
        gone = {side: self.rows[side].slots(arrival.gone) for side, arrival in arrivals.items()}
        links, is_accepted = links_of(self.pairs), (self.pairs["decision"] == "match").to_numpy()
        seeds = united(self._take_in(arrivals, gone), self._left_behind(links, is_accepted, gone))
        seeds = united(seeds, self._newly_judged(arrivals))
        seeds = {side: own[self.rows[side].alive[own]] for side, own in seeds.items()}
        is_lost, new = touching(links, gone), self.pairs.clear()
        if any(map(len, seeds.values())):
            remaining = only(links, ~is_lost)
            slots, extent = neighbourhood(self.rows, remaining, is_accepted[~is_lost], seeds)
            inputs = self.inputs(slots)
            labels = _labels_in(inputs, self.verdicts)
            # A neighbourhood is too small a sample to choose a threshold of its own.
            settings = replace(self.settings, threshold=self.store.fact("threshold"))
            new, contending = rematch(inputs, slots, extent, self.parameters, labels, settings, self.workspace)
            near, contested = only(remaining, touching(remaining, slots)), only(contending, touching(contending, seeds))
            affected = reached(seeds, near, links_of(new), contested)
            new = new.filter(touching(links_of(new), affected))
            is_lost |= touching(links, affected)
        old = self.pairs[np.flatnonzero(is_lost)]
        new = steadied(new, old)
        self.pairs = appended(self.pairs.filter(~is_lost) if old.height else self.pairs, new)
        step = [old.with_columns(change=pl.lit("withdrawn")), new.with_columns(change=pl.lit("added"))]
        self.store.append("pairs", {"pairs": pl.concat(step)})
        return old, new

    def _take_in(self, arrivals: dict[str, Arrival], gone: Slots) -> Slots:
        """Parse the new rows, and return their slots."""
        first = {side: rows.frame.height for side, rows in self.rows.items()}
        changed = [side for side, arrival in arrivals.items() if arrival.size]
        steps = in_threads(lambda side: self.rows[side].extend(arrivals[side].rows, gone[side]), changed)
        for side, step in zip(changed, steps, strict=True):
            self.store.append(side, step)
        return {side: np.arange(first[side], rows.frame.height) for side, rows in self.rows.items()}

    def _left_behind(self, links: Links, is_accepted: np.ndarray, gone: Slots) -> Links:
        """The rows that lost a partner, or a rival that kept their pair in doubt."""
        if not any(map(len, gone.values())):
            return gone
        in_doubt = touching(links, across(self.rows, only(links, is_accepted), gone, RIVALS)[0]) & ~is_accepted
        return only(links, touching(links, gone) | in_doubt)

    def _newly_judged(self, arrivals: dict[str, Arrival]) -> Slots:
        """The rows whose verdicts have come, gone or changed."""
        before, latest = self.verdicts, Verdicts(self.workspace).revision()

        def concerns(side: str) -> bool:
            rows, arrival = self.rows[side], arrivals[side]
            if not set(arrival.gone).isdisjoint(before[f"{side}_id"]):
                return True
            new = np.arange(rows.frame.height - arrival.rows.height, rows.frame.height)
            # That spares most batches a search of the whole tables. A row that has gone may come back edited.
            return bool(len(new)) and (
                self.store.fact("lapsed") or Verdicts(self.workspace).speak_of(rows.as_input(new))
            )

        if latest != self.store.fact("revision") or (latest and any(map(concerns, OTHER))):
            self.store.remember(revision=latest)
            self._find_verdicts(self.inputs())
        differing = pl.concat([before, self.verdicts]).unique(keep="none")
        return {side: rows.slots(differing[f"{side}_id"]) for side, rows in self.rows.items()}

    def _find_verdicts(self, inputs: Inputs) -> None:
        has_any = self.store.fact("revision")
        self.verdicts, lapsed = _binding_verdicts(self.workspace, inputs) if has_any else (self.verdicts.clear(), ())
        self.store.remember(lapsed=lapsed)
        self.store.append(VERDICTS_TOPIC, {"all": self.verdicts}, afresh=True)


def model_names(workspace: Path) -> list[str]:
    """The names of the models in use."""
    return [shipped_model().name, *Models(workspace).active_names()]


def _binding_verdicts(workspace: Path, inputs: Inputs) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """What binds these tables, by their ids, and the notices on verdicts that no longer do."""
    labels = Verdicts(workspace).labels(inputs)
    parts = [getattr(labels, name).with_columns(verdict=pl.lit(verdict, pl.String)) for verdict, name in LABELS.items()]
    found = inputs.with_ids(pl.concat(parts, how="diagonal_relaxed"))
    return pl.concat([pl.DataFrame(schema=VERDICT), found], how="diagonal").select(*VERDICT), labels.notices


def _labels_in(inputs: Inputs, verdicts: pl.DataFrame) -> Labels:
    if verdicts.is_empty():
        return Labels()
    here = inputs.with_rows(verdicts)
    here = here.filter(pl.sum_horizontal(pl.col(PAIR).is_null()) == pl.sum_horizontal(pl.col(IDS).is_null()))
    own = {name: here.filter(pl.col("verdict").eq_missing(verdict)) for verdict, name in LABELS.items()}
    return Labels(
        confirmed=own["confirmed"][PAIR],
        rejected=own["rejected"][PAIR],
        doubted=own["doubted"][[*PAIR, "reason", "was_confirmed"]],
        cleared=own["cleared"][[*PAIR, "reason"]],
        comments=own["comments"][[*PAIR, "reason"]],
    )


def current_result(state: State, output: Path | None = None) -> pl.DataFrame:
    """The table that `er match` gives, which is also written to `output`."""
    is_workbook = output is not None and output.suffix.lower() == ".xlsx"
    inputs = state.whole_inputs(is_workbook) if state.size else None
    if inputs is None:
        result = pl.DataFrame(
            schema={name: (PUBLISHED | {"fee": pl.Float64}).get(name, pl.String) for name in RESULT_COLUMNS}
        )
    else:
        result = _result(inputs, state)
    if inputs and output:
        write_result(output, result, inputs)
    elif output:
        write_table(result, output)
    return result


def _result(inputs: Inputs, state: State) -> pl.DataFrame:
    of_group = pl.when(pl.col("group").is_not_null()).then(pl.col("difference").max().over("group"))
    pairs = inputs.with_rows(state.pairs).select(
        *PAIR, "confidence", "decision", "ambiguous", "reason", pl.coalesce("difference", of_group), sum="group"
    )
    groups = state.pairs.select(*IDS, "group").drop_nulls()
    return (
        result_table(inputs, pairs, with_closed_lines(_labels_in(inputs, state.verdicts), inputs))
        .drop("group")
        .join(groups, on=IDS, how="left", maintain_order="left")
        .select(*RESULT_COLUMNS, pl.exclude(RESULT_COLUMNS))
    )
