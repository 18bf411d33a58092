"""A pair's evidence as a waterfall: from the prior, each comparison's match weight leads on to the total."""

import calendar
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np

from er.arrays import probability
from er.fields.comparison import PAIR, Pairs
from er.fields.readings import BestReading
from er.matching import HardRules, MatchWeight
from er.reviewing.highlight import Mention, PairMentions, linked, shown_cells
from er.tables.columns import Kind
from er.tables.inputs import Input
from er.workspace.run import MatchRun

LONGEST_VALUE = 60  # characters
NEGLIGIBLE = 0.005
# These and the columns are listed even where they weigh nothing.
MAIN_KINDS = ("prior", "amount", "date", "time", "overlap")
NAMES = {"leftover": "other words", "monthday": "day of month", "places": "columns"}
# What to say of the levels that a reason passes over: where they agree, and where they do not.
UNSAID = {
    "leftover": ("few names left over", ""),
    "direction": ("money went the same way", ""),
    "status": ("reads as a payment made", ""),
    "places": ("the names stand in their usual columns", ""),
    "month": ("", "not the month named"),
    "weekday": ("soon after the weekday named", "not the weekday named"),
}


class Step(NamedTuple):
    name: str
    left: str  # the values that were compared
    right: str
    finding: str
    weight: float
    total: float  # with all the steps before it


@dataclass(frozen=True)
class Waterfall:
    steps: list[Step]  # the last one is the total
    broken_rules: list[str]

    def bars(self, width: float) -> list[tuple[float, float]]:
        """Where each step's bar begins and ends, on an axis from 0 to `width`. The total's begins at `zero`."""
        totals = [0.0, *(step.total for step in self.steps)]
        low, scale = min(totals), width / max(max(totals) - min(totals), 1)
        ends = (sorted((step.total - step.weight, step.total)) for step in self.steps)
        return [((start - low) * scale, (end - low) * scale) for start, end in ends]

    def zero(self, width: float) -> float:
        """Where even odds lie on that axis."""
        return self.bars(width)[0][self.steps[0].weight < 0]


def waterfalls(run: MatchRun, pairs: Pairs, mentions: PairMentions) -> list[Waterfall]:
    """For a few pairs, whether or not they were candidates."""
    linker, order = run.linker, 1 if run.inputs.records is run.inputs.left else -1
    rules = linker.limit
    failing = rules.failing(pairs) if isinstance(rules, HardRules) and not rules(pairs).all() else {}
    values, found = _Values(run, pairs, mentions), []
    for at, weights in enumerate(linker.weigh(pairs)):
        # One column may be compared in several ways: by its words, by its codes, and as a whole.
        by_field: dict[tuple[str, str], list[MatchWeight]] = {}
        for each in weights:
            by_field.setdefault((each.column, "" if each.column else each.kind), []).append(each)
        steps, total = [], 0.0
        for (column, kind), own in by_field.items():
            total += (weight := sum(each.weight for each in own))
            if column or kind in MAIN_KINDS or abs(weight) >= NEGLIGIBLE:
                both = values.of(at, own)
                left, right = map(_shortened, both[::order])
                finding = values.finding(at, own, both[0])
                steps.append(Step(column or NAMES.get(kind, kind), left, right, finding, weight, total))
        steps.append(Step("total", "", "", _odds(total), total, total))
        found.append(Waterfall(steps, [name for name, fails in failing.items() if fails[at]]))
    return found


def _is_missing(weight: MatchWeight) -> bool:
    return weight.level is None or weight.level.name == "missing"


def _odds(log_odds: float) -> str:
    times = (1 - (share := float(probability(np.array(-abs(log_odds)))))) / share
    figure = "over a million" if times > 1e6 else f"{times:,.0f}" if times >= 10 else f"{times:.2g}"
    return f"{figure} to 1 {'for' if log_odds >= 0 else 'against'}"


def _shortened(value: str) -> str:
    value = " ".join(value.split())
    return value if len(value) <= LONGEST_VALUE else value[: LONGEST_VALUE - 1] + "…"


class _Values:
    """What each comparison saw of the record and of the note."""

    def __init__(self, run: MatchRun, pairs: Pairs, mentions: PairMentions) -> None:
        self.run, self.pairs, self.mentions = run, pairs, mentions
        self.tables = run.inputs.records, run.inputs.notes
        self.is_late = run.waits.are_late(pairs)
        comparers = run.linker.fields.by_name.values()
        self.readings = {each.kind: self._chosen(each) for each in comparers if isinstance(each, BestReading)}

    def of(self, at: int, weights: list[MatchWeight]) -> tuple[str, ...]:
        weight, rows = weights[0], [int(each[at]) for each in self.pairs]
        both = list(zip(self.tables, rows, strict=True))
        if weight.kind == "date" and self.is_late[at]:
            return tuple("" if day is None else _day(day) for day in self._days_as_written(at))
        if weight.kind in self.readings:
            return tuple(_reading(*own, each[at]) for own, each in zip(both, self.readings[weight.kind], strict=True))
        if weight.column:
            return shown_cells(*both[0]).get(weight.column, ""), self._counterpart(rows[0], rows[1], weights)
        match weight.kind:
            case "leftover":
                used = {other for _, other, _ in self._linked(rows[0], rows[1])}
                words = (
                    each.text for each in self.mentions.notes[rows[1]] if each.kind == "words" and each not in used
                )
                return "", " ".join(word for word in words if not word.isdigit())
            case "direction":
                return tuple(_direction(*own) for own in both)
            case "month" | "monthday" | "weekday":
                dates = self.tables[0].side["dates"].filter(row=rows[0]).sort("weight", descending=True)
                named = self.tables[1].side["periods"].filter(row=rows[1], unit=weight.kind)["value"].unique().sort()
                spelled: Any = {"month": calendar.month_name, "weekday": calendar.day_name}.get(weight.kind, range(32))
                mine = _reading(*both[0], dates.row(0, named=True) if dates.height else None)
                return mine, ", ".join(str(spelled[value]) for value in named)
        return "", ""

    def finding(self, at: int, weights: list[MatchWeight], records_value: str) -> str:
        first = weights[0]
        if first.kind == "prior":
            return "before any field is seen"
        if first.kind == "overlap":
            return "these values go together" if first.weight <= -NEGLIGIBLE else "nothing counts twice"
        if first.kind == "date" and self.is_late[at]:
            return "a carried row's wait does not count"
        if phrases := [each.phrase.removeprefix(f"{each.column} ") for each in weights if each.phrase]:
            return ", ".join(dict.fromkeys(phrases))
        if level := next((each.level for each in weights if not _is_missing(each)), None):
            return UNSAID.get(first.kind, ("agrees", "differs"))[not level.agrees]
        return "not in the other row" if first.column and records_value else "nothing to compare"

    def _days_as_written(self, at: int) -> Iterator[int | None]:
        return (self.run.waits.days[role][int(rows[at])] for role, rows in zip(PAIR, self.pairs, strict=True))

    def _chosen(self, comparer: BestReading) -> list[list[dict | None]]:
        """For both sides, the reading that each pair was compared on or, if there was none, the row's likeliest."""
        pair, *chosen, _ = comparer.chosen(self.pairs, self.run.linker.parameters)
        found = []
        for readings, rows, own in zip((comparer.records, comparer.notes), self.pairs, chosen, strict=True):
            item = np.where(readings.starts[rows + 1] > readings.starts[rows], readings.starts[rows], -1)
            item[pair] = own
            found.append([readings.items.row(each, named=True) if each >= 0 else None for each in item.tolist()])
        return found

    def _linked(self, record: int, note: int) -> Iterator[tuple[Mention, Mention, str]]:
        return linked(self.mentions.records[record], self.mentions.notes[note], self.mentions.links)

    def _counterpart(self, record: int, note: int, weights: list[MatchWeight]) -> str:
        """The note's cells that answer to a column of the record. Of free text, only the words that do."""
        notes, column, linker = self.tables[1], weights[0].column, self.run.linker
        cells, own = shown_cells(notes, note), self.mentions.notes[note]
        partners = {other for one, other, _ in self._linked(record, note) if one.column == column}
        if not (found := [each for each in own if each in partners]):
            home = linker.fields.words.places.home(column, linker.parameters) if linker.fields.words else None
            by_words = any(each.kind == "words" for each in weights)
            for name in (*(name for name in cells if name.casefold() == column.casefold()), by_words and home):
                if name and name in cells and name not in notes.side.free_text:
                    return cells[name]
            if not (kinds := {each.kind for each in weights if not _is_missing(each)}):
                return ""
            # Another row's code, or a name that agrees through an alias or as an acronym.
            if kinds != {"code"} or not (found := [each for each in own if each.kind == "code"]):
                return notes.side.title[note]
        said = (each.text if each.column in notes.side.free_text else cells[each.column] for each in found)
        return " ".join(dict.fromkeys(said))


def _direction(table: Input, row: int) -> str:
    for source, way in table.side["directions"].filter(row=row).select("source", "direction").rows():
        return (("paid", "received") if source == "text" else ("negative", "positive"))[way > 0]
    return ""


def _reading(table: Input, row: int, reading: dict | None) -> str:
    """A cell as it is written; but of a text, or of a sum that was worked out, what was read."""
    if reading is None:
        return ""
    plain = {
        each.name for each in table.schema.of(Kind.amount, Kind.date, Kind.time) if each.role not in ("debit", "credit")
    }
    column = reading["source"].removesuffix("/either")
    currency = reading.get("currency") or ""
    if column in plain and reading.get("role", "amount") == "amount" and (cell := shown_cells(table, row).get(column)):
        return cell + f" {currency}" * (len(currency) == 3 and cell.strip("+-.,0123456789") == "")
    if "day" in reading:
        return _day(reading["day"], reading["has_year"])
    if "minute" in reading:
        return "{:02}:{:02}".format(*divmod(reading["minute"], 60))
    if "negative" in reading:
        figure = np.format_float_positional(reading["value"] * (-1 if reading["negative"] else 1), min_digits=2)
        return figure + f" {currency}" * (len(currency) == 3)
    return shown_cells(table, row).get(column, "")


def _day(number: int, has_year: bool = True) -> str:
    day = date(1970, 1, 1) + timedelta(number)
    return day.isoformat() if has_year else f"{day.day} {calendar.month_abbr[day.month]}"
