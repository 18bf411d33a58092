"""What a watcher knows, and its two ways to bring the pairs up to date: near a change, or everywhere."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl

from er.errors import UserError
from er.fields.evidence import Habits
from er.jobs.watch import rulings
from er.jobs.watch.changes import IDS, PAIR, replay, steadied
from er.jobs.watch.holdings import Arrival
from er.jobs.watch.neighbourhood import OTHER, RIVALS, Slots, across, neighbourhood, reached, rows_of, touching, united
from er.jobs.watch.rows import Rows
from er.jobs.watch.store import Store
from er.matching.candidates import Search
from er.matching.decide import Decided, decide
from er.matching.inputs import Input, Inputs
from er.matching.model import Model, shipped_model
from er.matching.pipeline import investigate, start_search
from er.matching.side import LAYOUT
from er.progress import Progress
from er.settings import Settings

SLOTTED = {**PAIR, **dict.fromkeys(OTHER, pl.Int64)}
# A changed row unsettles the pair of any row that it is this likely to belong to.
CONTENDING = 0.05


class State:
    """Every method that changes it also writes to the store, inside the caller's transaction."""

    def __init__(self, store: Store, settings: Settings, workspace: Path, tell: Callable[[str], None]) -> None:
        self.store, self.settings, self.workspace, self._tell = store, settings, workspace, tell
        self._recipe = json.dumps([version("er-match"), asdict(settings), str(LAYOUT), [*vars(Habits())]])
        self.is_usable = store.fact("recipe") == self._recipe
        self.rows = {side: Rows.load(store, side, settings, self.is_usable) for side in OTHER}
        steps = [step["pairs"] for step in store.steps("pairs")]
        self.pairs = replay(pl.concat(steps)) if steps else pl.DataFrame(schema=SLOTTED)
        self.rulings = (store.steps("rulings") or [{"all": pl.DataFrame(schema=rulings.RULING)}])[0]["all"]
        habits = store.fact("habits")
        self.habits = Habits(**habits) if habits and self.is_usable else None

    @property
    def size(self) -> int:
        return sum(int(rows.alive.sum()) for rows in self.rows.values())

    def inputs(self, slots: Slots | None = None) -> Inputs:
        """The given rows, or all, in the roles that the whole tables have."""
        some = self.rows["left"].side or self.rows["right"].side
        parts = {
            side: rows.as_input(rows.living if slots is None else slots[side], rows.side or some)
            for side, rows in self.rows.items()
        }
        inputs = Inputs(**parts)
        vars(inputs)["records"] = parts[self.store.fact("records", "left")]
        return inputs

    def model(self) -> Model:
        return shipped_model()

    def can_extend(self, arrivals: dict[str, Arrival]) -> bool:
        """Whether what was learned still applies: no side has new columns, or is left without rows."""
        return self.habits is not None and all(
            arrivals[side].rows.columns == rows.frame.columns and len(arrivals[side].gone) < rows.alive.sum()
            for side, rows in self.rows.items()
        )

    def match_all(self, arrivals: dict[str, Arrival], progress: Progress) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Do what `er match` does. Returns the pairs before and after."""
        read: dict[str, Input] = {}
        self.store.remember(revision=rulings.revision(self.workspace))
        for side, arrival in arrivals.items():
            self.rows[side], found = self.rows[side].afresh(arrival.rows, self.rows[side].slots(arrival.gone))
            self.rows[side].save(self.store)
            read |= {side: found} if found else {}
        old, new, self.habits = self.pairs, self.pairs.clear(), None
        if len(read) == len(OTHER):
            inputs = Inputs(**read)
            self.store.remember(records=inputs.records.label)
            self._find_rulings(inputs)
            try:
                search = start_search(inputs, self.settings, progress, rulings.known_in(inputs, self.rulings))
            except UserError as error:  # the next rows may have something in common
                self._tell(str(error))
            else:
                decided = decide(investigate(search, self.settings), self.model(), self.settings)
                new = _published(inputs, decided, {side: each.place for side, each in read.items()})
                self.habits = search.habits
        self.pairs, self.is_usable = steadied(new, old), True
        self.store.append("pairs", {"pairs": self.pairs.with_columns(change=pl.lit("added"))}, afresh=True)
        self.store.remember(recipe=self._recipe, habits=self.habits and asdict(self.habits), unlearned=0)
        self.store.remember(model=self.model().name)
        return old, self.pairs

    def match_near(self, arrivals: dict[str, Arrival]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Match only the neighbourhood of what changed. Returns its pairs before and after."""
        gone = {side: self.rows[side].slots(arrival.gone) for side, arrival in arrivals.items()}
        seeds = united(self._take_in(arrivals, gone), self._bereft(gone))
        seeds = united(seeds, self._newly_ruled(arrivals))
        seeds = {side: own[self.rows[side].alive[own]] for side, own in seeds.items()}
        is_lost = touching(self.pairs, gone)
        standing = self.pairs.select(*OTHER).filter(~is_lost)
        new = self.pairs.clear()
        if any(map(len, seeds.values())):
            slots = neighbourhood(self.rows, standing, seeds)
            new, contending = self._match(slots)
            links = [standing.filter(touching(standing, slots)), new, contending.filter(touching(contending, seeds))]
            affected = reached(seeds, pl.concat(each.select(*OTHER) for each in links))
            new = new.filter(touching(new, affected))
            is_lost |= touching(self.pairs, affected)
        old = self.pairs[np.flatnonzero(is_lost)]
        new = steadied(new, old)
        self.pairs = pl.concat([self.pairs.filter(~is_lost), new], rechunk=True)
        step = [old.with_columns(change=pl.lit("withdrawn")), new.with_columns(change=pl.lit("added"))]
        self.store.append("pairs", {"pairs": pl.concat(step)})
        return old, new

    def _take_in(self, arrivals: dict[str, Arrival], gone: Slots) -> Slots:
        """Parse the new rows, and return their slots."""
        first = {side: rows.frame.height for side, rows in self.rows.items()}
        changed = [side for side, arrival in arrivals.items() if arrival.size]
        with ThreadPoolExecutor() as pool:
            steps = list(pool.map(lambda side: self.rows[side].extend(arrivals[side].rows, gone[side]), changed))
        for side, step in zip(changed, steps, strict=True):
            self.store.append(side, step)
        return {side: np.arange(first[side], rows.frame.height) for side, rows in self.rows.items()}

    def _bereft(self, gone: Slots) -> Slots:
        """The rows that lost a partner, or a rival that kept their pair in doubt."""
        if not any(map(len, gone.values())):
            return gone
        in_doubt = (
            touching(self.pairs, across(self.rows, gone, RIVALS)) & (self.pairs["decision"] != "match").to_numpy()
        )
        return rows_of(self.pairs.select(*OTHER).filter(touching(self.pairs, gone) | in_doubt))

    def _newly_ruled(self, arrivals: dict[str, Arrival]) -> Slots:
        """The rows whose verdicts have come, gone or changed."""
        before, latest = self.rulings, rulings.revision(self.workspace)

        def concerns(side: str) -> bool:
            rows, arrival = self.rows[side], arrivals[side]
            if not set(arrival.gone).isdisjoint(before[f"{side}_id"]):
                return True
            new = np.arange(rows.frame.height - arrival.rows.height, rows.frame.height)
            return bool(len(new)) and rulings.were_judged(self.workspace, rows.as_input(new))

        if latest != self.store.fact("revision") or (latest and any(map(concerns, OTHER))):
            self.store.remember(revision=latest)
            self._find_rulings(self.inputs())
        differing = pl.concat([before, self.rulings]).unique(keep="none")
        return {side: rows.slots(differing[f"{side}_id"]) for side, rows in self.rows.items()}

    def _find_rulings(self, inputs: Inputs) -> None:
        has_any = self.store.fact("revision")
        self.rulings = rulings.find_rulings(self.workspace, inputs) if has_any else self.rulings.clear()
        self.store.append("rulings", {"all": self.rulings}, afresh=True)

    def _match(self, slots: Slots) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The pipeline on these rows, with the habits of the whole tables: its pairs, and those that contend."""
        inputs = self.inputs(slots)
        # Rarity is measured among these rows, so the odds of a pair must start from their number too.
        rivalry = inputs.rivalry(self.settings.cardinality)
        known = rulings.known_in(inputs, self.rulings)
        search = Search(inputs.records.side, inputs.notes.side, rivalry, Progress(), self.habits, known)
        if not search.fields.comparers:
            return self.pairs.clear(), self.pairs.clear()
        decided = decide(investigate(search, self.settings), self.model(), self.settings)
        contending = decided.scored.select("record", "note").filter(decided.scored["confidence"] >= CONTENDING)
        return _published(inputs, decided, slots), _slotted(inputs, contending, slots)


def _slotted(inputs: Inputs, pairs: pl.DataFrame, slots: Slots) -> pl.DataFrame:
    named = {"record": inputs.records.label, "note": inputs.notes.label}
    return pairs.with_columns(
        pl.Series(side, slots[side][pairs[name].to_numpy()], pl.Int64) for name, side in named.items()
    )


def _published(inputs: Inputs, decided: Decided, slots: Slots) -> pl.DataFrame:
    # A group is named after its own rows, so that its name does not change when other groups come and go.
    name = pl.format("G:{}+{}", *(pl.col(column).min().over("sum") for column in IDS))
    pairs = _slotted(inputs, inputs.with_ids(decided.pairs), slots)
    return pairs.with_columns(group=pl.when(pl.col("sum").is_not_null()).then(name)).select(*SLOTTED)
