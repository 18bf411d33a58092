"""The state of a match at a glance, and the templates that show it in the page and in the HTML report."""

import math
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from babel.numbers import get_currency_precision
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from scipy.special import betaincinv

from er.matching import Decisions, Labels, decision, result_table
from er.messages import some
from er.tables.inputs import Inputs
from er.tables.ledger import bank_and_books, file_name
from er.tables.totals import DECISIONS, totals
from er.tables.write import replacing
from er.workspace.run import MatchRun

# Narrower towards certainty, where most pairs and every useful threshold lie.
EDGES = (0, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1)
THRESHOLDS = (0.5, 0.8, 0.9, 0.95, 0.99, 0.999)
STATIC = Path(__file__).parent / "static"


class SpotChecks(NamedTuple):
    """A person's verdicts on accepted pairs that were drawn at random."""

    right: int = 0
    wrong: int = 0
    unsure: int = 0

    @property
    def total(self) -> int:
        return self.right + self.wrong + self.unsure

    def interval(self) -> tuple[float, float]:
        """The exact 95% interval of precision. "Unsure" counts as wrong at its low end and as right at its high end."""
        low = betaincinv(self.right, self.wrong + self.unsure + 1, 0.025) if self.right else 0.0
        high = betaincinv(self.right + self.unsure + 1, self.wrong, 0.975) if self.wrong else 1.0
        return float(low), float(high)


class Bar(NamedTuple):
    start: float
    match: int
    review: int

    @property
    def total(self) -> int:
        return self.match + self.review


class TradeOff(NamedTuple):
    threshold: float
    matched: int
    to_review: int
    expected_wrong: float


@dataclass(frozen=True)
class Overview:
    names: dict[str, str]  # by side
    pairs: dict[str, int]  # by decision
    confirmed: int
    unmatched: dict[str, int]  # by side
    cleared: int
    carried: int
    totals: list[dict[str, Any]]  # the rows of `er.tables.totals`
    histogram: list[Bar]
    threshold: float
    trade_off: list[TradeOff]
    remarks: tuple[str, ...]


def overview(inputs: Inputs, decided: Decisions, labels: Labels) -> Overview:
    pairs, result, given = decided.pairs, result_table(inputs, decided.pairs, labels), inputs.as_given or inputs
    sides, bank = (inputs.left, inputs.right), bank_and_books(inputs)[0].label
    automatic, unmatched = pairs.filter(pl.col("confidence") < 1), result.filter(decision="unmatched")
    file_ids = {"left": given.left.ids, "right": given.right.ids}
    return Overview(
        names={each.label: file_name(each) for each in sides},
        pairs={each: pairs.filter(decision=each).height for each in DECISIONS[:2]},
        confirmed=pairs.height - automatic.height,
        unmatched={each.label: unmatched[f"{each.label}_id"].count() for each in sides},
        cleared=result.filter(decision="cleared").height,
        carried=inputs.period.carried.height,
        totals=totals(result, inputs.left.money, inputs.right.money, bank, file_ids).to_dicts(),
        histogram=_histogram(automatic),
        threshold=decided.threshold,
        trade_off=[_trade_off(pairs, threshold) for threshold in sorted({*THRESHOLDS, decided.threshold})],
        remarks=decided.remarks,
    )


def money_text(amount: Decimal | float, currency: str | None) -> str:
    """Grouped by thousands, with the currency's decimals, or more where the amount has more."""
    exact = Decimal(str(amount)).normalize()
    places = max(get_currency_precision(currency or ""), -int(exact.as_tuple().exponent))
    return f"{exact:,.{places}f}"


def _histogram(pairs: pl.DataFrame) -> list[Bar]:
    counts = [
        np.histogram(pairs.filter(decision=each)["confidence"].to_numpy(), EDGES)[0].tolist() for each in DECISIONS[:2]
    ]
    return [Bar(*each) for each in zip(EDGES[:-1], *counts, strict=True)]


def _trade_off(pairs: pl.DataFrame, threshold: float) -> TradeOff:
    accepted = pairs.filter(pl.col("confidence") >= threshold, decision.is_clear())["confidence"]
    return TradeOff(threshold, len(accepted), pairs.height - len(accepted), float((1 - accepted).sum()))


def write_report(path: Path, run: MatchRun) -> None:
    """One HTML file that needs no other file and runs no script."""
    page = render("report.html", overview=overview(run.inputs, run.decided, run.linker.labels))
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def percent(share: float, upwards: bool = False) -> str:
    """Rounded down unless told, so that only certainty reads as 100%."""
    tenths = (math.ceil if upwards else math.floor)(round(share * 1000, 6))
    return f"{tenths / 10:g}%"


_templates = Environment(
    loader=FileSystemLoader([STATIC.with_name("templates"), STATIC]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "percent": percent,
    "money": money_text,
    "number": "{:,}".format,
    "sentence": lambda text: text[:1].upper() + text[1:],
    "some": lambda names: some(pl.Series(names)),
}


def render(template: str, **values: Any) -> str:
    """Every value is escaped, so users' text stays text."""
    return _templates.get_template(template).render(values)
