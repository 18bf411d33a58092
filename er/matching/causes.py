"""What explains a difference. A cause is named only where the figures bear it out, and else nothing is."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from er.matching.differences import UNNAMED, ZERO, Balance, Books, Entry, Figure, exact
from er.matching.sums.fees import FIXED_CENTS, STEPS


class Cued(NamedTuple):
    phrase: str
    largest: float  # share of the amount
    adds: bool | None  # whether the payment is more than was noted; None if it may be either


CUED = {
    "withheld": Cued("tax withheld", 0.35, adds=False),
    "discount": Cued("a discount", 0.3, adds=False),
    "tip": Cued("a tip", 0.3, adds=True),
    "tax": Cued("tax", 0.28, adds=True),
    "fee": Cued("a fee", 0.06, adds=None),
}
STATED = 0.5  # the largest share of any of these, where the text gives its figure
CENT = Decimal("0.01")
# Fees for cards and transfers, as shares of the amount and as fixed sums for each sale.
# Pairs that are chosen already can bear one more fixed sum than the search for payouts tries.
FEE_RATES, FIXED_FEES = np.arange(10, 601) / STEPS, np.append(FIXED_CENTS, 49) / 100
LARGEST_FLAT_FEE = 0.25  # of the amount
FEWEST_ALIKE, FEE_SAMPLE, BY_CHANCE = 3, 200, 0.02
LEAST_OPEN = Decimal("0.1")  # the share that must be missing for a payment to look like a part
LATER = 5  # days

Numbers = float | np.ndarray
Fee = list[float]
"""A rate, and a fixed sum for each sale."""


def figure(amount: Decimal) -> str:
    """Whole amounts without cents, others with at least two places."""
    places = -int(amount.normalize().as_tuple().exponent)
    return f"{amount:.{max(places, 2) if places > 0 else 0}f}"


class Gap:
    """The two totals of a balance without their signs. The records are taken to show what was paid."""

    def __init__(self, balance: Balance) -> None:
        self.balance = balance
        self.paid, self.noted = paid, noted = abs(balance.totals[0]), abs(balance.totals[1])
        self.size = abs(paid - noted)
        self.low, self.high = (paid, noted) if paid <= noted else (noted, paid)
        self.share = float(self.size / (self.noted or self.high or 1))
        self.parts = max(len(balance.records), len(balance.notes))

    @cached_property
    def percent(self) -> str | None:
        """The gap as a round percentage of either amount, if it is one to the cent and hardly by chance."""
        for base in (self.noted, self.paid) if self.low >= 5 else ():
            rate = round(200 * self.size / base) / Decimal(200)
            if 0 < 2 * rate <= 1 and abs(base * rate - self.size) <= CENT / 2 * self.parts:
                return f"{(100 * rate).normalize():f}%"
        return None

    def fit(self, fees: Iterable[Sequence[Numbers]]) -> list[Any]:
        """Whether the gap is each of these fees. A rate and a fixed sum may be arrays of many."""
        size, noted, parts = float(self.size), float(self.noted), self.parts
        slack = 0.0051 * min(parts, 1.6 * math.sqrt(parts))  # each sale's fee is rounded by itself
        return [abs(noted * rate + fixed * parts - size) <= slack for rate, fixed in fees]


def usual_fees(balances: Sequence[Balance]) -> list[Fee]:
    """The fees that more differences fit than chance would have it."""
    gaps = (Gap(each) for each in balances[:: len(balances) // (5 * FEE_SAMPLE) + 1] if each.difference)
    # Equal amounts would fit the same fees whatever the cause, so they count once.
    distinct = list({(gap.paid, gap.noted): gap for gap in gaps if 0 < gap.share <= LARGEST_FLAT_FEE}.values())
    distinct = [gap for gap in distinct if not (_is_rounded(gap, False) or _is_swapped(gap))]
    sizes, counts = np.unique([float(gap.size) for gap in distinct if gap.parts == 1], return_counts=True)
    fees = [[0.0, size] for size in sizes[counts >= max(FEWEST_ALIKE, 0.03 * len(distinct))].tolist()]
    small = [gap for gap in distinct if gap.share <= 2 * FEE_RATES[-1]][:FEE_SAMPLE]
    if len(small) < FEWEST_ALIKE:
        return fees
    fits = np.array([gap.fit([(FEE_RATES[:, None], FIXED_FEES)])[0].ravel() for gap in small])
    while fits.any():
        best = int(fits.sum(axis=0).argmax())
        votes, expected = int(fits[:, best].sum()), fits.sum() / fits.shape[1]
        log_chance = math.log(fits.shape[1]) + votes * math.log(expected) - math.lgamma(votes + 1)
        if votes < FEWEST_ALIKE or log_chance > math.log(BY_CHANCE):
            break
        rate, fixed = divmod(best, len(FIXED_FEES))
        fees.append([float(FEE_RATES[rate]), float(FIXED_FEES[fixed])])
        fits = fits[~fits[:, best]]
    return fees


class Causes:
    """Explains the given balances, and reads only their rows."""

    def __init__(self, books: Books, balances: Sequence[Balance], usual: list[Fee]) -> None:
        self.books, self.usual = books, usual
        self._rows = [
            np.array([entry.row for each in balances for entry in (each.records, each.notes)[at]], np.int64)
            for at in range(2)
        ]
        self._cues: list[dict[int, set[str]]] = [{}, {}]
        self._fees: list[dict[int, Decimal]] = []
        for book, rows, cues in zip(books.both, self._rows, self._cues, strict=True):
            for name, cued in book.lines.cues(rows, *CUED, "part_payment").items():
                for row in cued:
                    cues.setdefault(row, set()).add(name)
            fees = zip(rows.tolist(), book.lines.side.stated["fee"].gather(rows).to_list(), strict=True)
            self._fees.append({row: exact(fee) for row, fee in fees if fee})

    def explain(self, balance: Balance, is_payout: bool = False) -> str:
        """A clause for the reason; empty if the amounts agree. A payout was grouped less fees."""
        if balance.difference is None:
            return _exchange(Gap(balance))
        if not balance.difference:
            return ""
        gap = Gap(balance)
        opening = f"amounts differ by {figure(abs(balance.difference))}"
        if balance.totals[0] * balance.totals[1] < 0:
            return f"{opening}, as they have opposite signs"
        if cause := next(self._causes(gap, is_payout), None):
            return f"{opening}, {cause}"
        return f"{opening}{f' ({gap.percent})' if gap.percent else ''}, which nothing explains"

    def _causes(self, gap: Gap, is_payout: bool) -> Iterator[str]:
        """The best founded first."""
        sides = list(zip(self.books.both, (gap.balance.records, gap.balance.notes), strict=True))
        fees, figures = [ZERO, ZERO], []
        cues: set[str] = set()
        for at, (book, entries) in enumerate(sides):
            figures.append([(entry, each) for entry in entries for each in book.figures(entry)])
            for entry in entries:
                fees[at] += self._fees[at].get(entry.row, ZERO)
                cues.update(self._cues[at].get(entry.row, ()))
        if gap.size in (*fees, fees[0] + fees[1]):
            yield "the stated fee" + "s" * (gap.parts > 1)
        if gap.parts > 1 and {abs(entry.amount) for _, entries in sides for entry in entries} == {gap.low}:
            yield f"as the whole amount stands {gap.parts} times on one side"
        written, is_worked_out = set(), False
        if figures[0] or figures[1]:
            yield from _in_columns(gap, figures)
            values = [(exact(each.value), each.is_written) for own in figures for _, each in own]
            written = {value for value, is_written in values if is_written}
            is_worked_out = any(value in (gap.paid, gap.noted) for value, _ in values)
        for fee in fees:
            if fee and gap.size - fee in written:
                yield f"stated fees of {figure(fee)} and a stated deduction of {figure(gap.size - fee)}"
        is_stated = is_worked_out or gap.size in written
        cued = self._cued(gap, cues, is_stated) if cues else None
        if cued and (gap.percent or is_stated):
            yield f"{cued} of {gap.percent}" if gap.percent else f"{cued} as stated"
        if "part_payment" in cues and self._may_be_part(gap):
            yield f"a part payment with {figure(gap.size)} still open"
        if gap.size in written:
            yield "a figure that the text states"
        for rate, fixed in compress(self.usual, gap.fit(self.usual)):
            terms = f" of {100 * rate:.4g}%{f' plus {figure(exact(fixed))}' * bool(fixed)}" * bool(rate)
            yield f"like a fee{terms} that is usual in these tables"
        if _is_swapped(gap):
            yield "as if two digits were swapped"
        if _is_rounded(gap, any(book.column[entries[0].row] < 0 for book, entries in sides)):
            yield "as if rounded"
        if is_worked_out:
            yield "which the figures in the text account for"
        if cued:
            yield f"perhaps {cued}, which the text mentions"
        if is_payout:
            yield f"probably fees of {100 * gap.share:.3g}%"
        if self._may_be_part(gap) and self._share_a_reference(gap.balance):
            yield f"like a part payment with {figure(gap.size)} still open"
        if gap.low and gap.parts == 1 and not gap.high % gap.low and _is_telling(times := int(gap.high / gap.low)):
            yield f"as one is {times} times the other"

    def _cued(self, gap: Gap, cues: set[str], is_stated: bool) -> str | None:
        """The cause that a word in the rows names, if the gap has the size and the direction of one."""
        fitting = [
            name for name, each in CUED.items() if name in cues and gap.share <= (STATED if is_stated else each.largest)
        ]
        if {"tax", "withheld"} <= set(fitting):
            return "tax added or withheld"
        likely = [name for name in fitting if CUED[name].adds in (None, gap.paid > gap.noted)]
        if fitting and not likely and (is_stated or self._notes_came_later(gap.balance)):
            likely = fitting
        return CUED[likely[0]].phrase if likely else None

    def _may_be_part(self, gap: Gap) -> bool:
        """Whether much is missing on the side that came later, or else on that of the records."""
        if gap.size < LEAST_OPEN * gap.high:
            return False
        return self._notes_came_later(gap.balance) == (gap.paid > gap.noted)

    def _notes_came_later(self, balance: Balance) -> bool:
        """Then the notes may well be the payments, and the records what was owed."""
        paid = self.books.records.lines.day[[each.row for each in balance.records]].max()
        return bool(self.books.notes.lines.day[[each.row for each in balance.notes]].max() > paid + LATER)

    @cached_property
    def _references(self) -> list[dict[int, list[str]]]:
        """For each side's rows, the numbers that few other rows have."""
        found = []
        for book, rows in zip(self.books.both, self._rows, strict=True):
            numbers = book.lines.numbers(rows).filter(pl.col("count") <= 6)
            found.append(dict(numbers.group_by("row").agg("token").iter_rows()))
        return found

    def _share_a_reference(self, balance: Balance) -> bool:
        mine, theirs = (
            {number for entry in entries for number in numbers.get(entry.row, ())}
            for numbers, entries in zip(self._references, (balance.records, balance.notes), strict=True)
        )
        return bool(mine & theirs)


def _in_columns(gap: Gap, figures: list[list[tuple[Entry, Figure]]]) -> Iterator[str]:
    """Another column of amounts may hold the difference, or the amount that does agree."""
    for own, other in zip(figures, (gap.noted, gap.paid), strict=True):
        columns: dict[str, Decimal] = {}
        for entry, each in own:
            if each.in_column:
                columns[each.source] = columns.get(each.source, Decimal(0)) + exact(each.value).copy_sign(entry.amount)
        yield from (f"the amount in the column {name}" for name, total in columns.items() if abs(total) == gap.size)
        yield from (f"though the column {name} agrees" for name, total in columns.items() if abs(total) == other)


def _is_swapped(gap: Gap) -> bool:
    if gap.parts > 1:
        return False
    one, other = f"{gap.high + 0 * gap.low:f}".replace(".", ""), f"{gap.low + 0 * gap.high:f}".replace(".", "")
    if len(one) == len(other):
        for at in range(len(one) - 1):
            if one[at] != other[at]:
                return one[at:] == other[at + 1] + other[at] + other[at + 2 :]
    return False


def _is_rounded(gap: Gap, is_written: bool) -> bool:
    """People round freely where an amount `is_written` in a note, and hardly at all in a column."""
    if gap.size <= 2 * CENT:
        return gap.share < 0.01
    steps = [Decimal(1).scaleb(amount.normalize().as_tuple().exponent) for amount in (gap.paid, gap.noted)]  # type: ignore[arg-type]
    if steps[0] == steps[1]:
        return False
    if gap.size < min(max(steps), Decimal(1)):
        return gap.share <= 0.05
    return 2 * gap.size <= max(steps) and gap.share <= (0.05 if is_written else 0.01) and not gap.percent


def _is_telling(times: int) -> bool:
    return times <= 12 or math.log10(times).is_integer()


def _exchange(gap: Gap) -> str:
    names = [
        {(entry.currency or "").strip(UNNAMED)[:3] for entry in own} for own in (gap.balance.records, gap.balance.notes)
    ]
    if not gap.size:
        return "same figure in another currency"
    if max(map(len, names)) > 1 or not gap.low:
        return "other currency"
    paid, noted = (each.pop() for each in names)
    # The rate is given for the dearer currency, unless that has no name.
    is_for_noted = bool(noted) and (gap.paid > gap.noted or not paid)
    unit, rate, other = (noted, gap.paid / gap.noted, paid) if is_for_noted else (paid, gap.noted / gap.paid, noted)
    return f"other currency, at an implied rate of 1 {unit} = {Decimal(f'{rate:.5g}').normalize():f} {other}".rstrip()
