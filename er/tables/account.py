"""One account's reconciliation statement: the arithmetic from the bank's balance to the books'.

Every amount is exact, and signed as the bank signs it. The workbook and the review page only lay these figures out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from itertools import combinations, islice
from typing import NamedTuple

import polars as pl

from er.tables.money import MONEY
from er.tables.period import Closing

ZERO = Decimal(0)
# With more tries, some choice of earlier items would explain a wrong opening balance by chance.
MOST_CHOICES = 256
MOST_HANDED_ON = 200
PART = pl.col("part")


class Part(StrEnum):
    """The kinds of item that stand between the two balances."""

    open_in_books = "Open in the books, not yet at the bank"
    open_at_bank = "Open at the bank, not yet in the books"
    in_review = "Pairs still in review"
    cleared = "Cleared rows, which need no partner"
    differences = "Differences in matched pairs"
    earlier = "Cleared rows and differences of earlier periods"


class Line(NamedTuple):
    """One line of the reconciliation statement."""

    label: str
    amount: Decimal | None  # None where it cannot be known
    is_total: bool = False
    part: Part | None = None  # whose items it adds up


@dataclass(frozen=True)
class Movement:
    """One file's account of the period. Its balances are those that it states, and never worked out from the other."""

    money_in: Decimal
    money_out: Decimal
    opening: Decimal | None = None
    closing: Decimal | None = None
    is_opening_stated: bool = True
    pending: Decimal = ZERO  # the rows that the file's last balance does not hold yet; `closing` does

    @property
    def net(self) -> Decimal:
        return self.money_in + self.money_out

    @property
    def jump(self) -> Decimal:
        """By how much the file's own rows fail to lead from its opening to its closing balance."""
        return ZERO if self.opening is None or self.closing is None else self.closing - self.opening - self.net


@dataclass(frozen=True)
class Account:
    """One account in one currency.

    `items` has a line for each row, pair or group that stands between the balances: its `part`, `date`, `age` in days,
    `bank_ids`, `books_ids`, `details` and `reason`; what the `bank` and the `books` have for it; and the `adjustment`,
    which is the second less the first. A row that shows no amount, or not which way it went, has only its `figure`.
    """

    name: str | None
    currency: str | None
    bank: Movement
    books: Movement
    items: pl.DataFrame
    brought_forward: Decimal  # the books' rows less the bank's that earlier periods left open
    last: Closing | None = None  # of the last closed period
    is_at_bank: bool = True  # false for rows of the books that fit none of the bank's accounts, or several
    booked_since: Decimal = ZERO  # what `last` left to book, and the books' opening balance holds by now

    def items_of(self, *parts: Part) -> pl.DataFrame:
        return self.items.filter(PART.is_in([part.value for part in parts]))

    def adjustment(self, *parts: Part) -> Decimal:
        return Decimal(self.items_of(*parts)["adjustment"].sum())

    @property
    def _bank_gap(self) -> Decimal:
        """The last period's closing balance less this one's opening balance."""
        closed = self.last.bank if self.last else None
        return ZERO if closed is None or self.bank.opening is None else closed - self.bank.opening

    @property
    def _books_gap(self) -> Decimal:
        closed = self.last.books if self.last else None
        return ZERO if closed is None or self.books.opening is None else self.books.opening - closed - self.booked_since

    @property
    def _openings_apart(self) -> Decimal:
        if self.bank.opening is None or self.books.opening is None:
            return ZERO
        return self.books.opening - (self.bank.opening + self.brought_forward + self.adjustment(Part.earlier))

    def with_earlier_items(self) -> "Account":
        """With what the last close left to book, less what has since been booked back in its own period.

        Only the books' opening balance shows that. What is booked in this period is a row, which is cleared in turn.
        """
        if self.last is None:
            return self

        def without(booked: Sequence[int]) -> Account:
            rows = [(details, -amount) for at, (details, amount) in enumerate(left) if at not in booked]
            items = pl.DataFrame(rows, pl.Schema({"details": pl.String(), "adjustment": MONEY}), orient="row")
            items = pl.concat([self.items, items.with_columns(part=pl.lit(Part.earlier.value))], how="diagonal_relaxed")
            return replace(self, items=items, booked_since=sum((left[at][1] for at in booked), ZERO))

        left = self.last.to_book
        whole, count = without(()), len(left)
        has_openings = self.bank.opening is not None and self.books.opening is not None
        changes = (
            {whole._books_gap, whole._openings_apart} - {ZERO} if whole._openings_apart or not has_openings else ()
        )
        sizes = sorted(range(1, count + 1), key=lambda size: min(size, count - size))
        choices = islice((each for size in sizes for each in combinations(range(count), size)), MOST_CHOICES)
        return without(next((each for each in choices if sum(left[at][1] for at in each) in changes), ()))

    @property
    def gaps(self) -> list[Line]:
        """What is left unexplained, by cause. Empty if all is well, or if nothing can be checked."""
        bank, books, last = self.bank, self.books, self.last.period if self.last else None
        gaps = {
            "The bank's lines do not lead to its closing balance": -bank.jump,
            "The books' rows do not lead to their closing balance": books.jump,
            f"The bank does not open where {last} closed": self._bank_gap,
        }
        if bank.opening is None or books.opening is None:
            gaps[f"The books do not open where {last} closed"] = self._books_gap
        elif apart := self._openings_apart:
            gaps["The opening balances of the bank and the books disagree"] = apart - self._bank_gap
        else:
            # Both files may lack the same days.
            gaps["Nor do the books"] = -self._bank_gap
        return [Line(cause, amount) for cause, amount in gaps.items() if amount]

    @property
    def unexplained(self) -> Decimal | None:
        """The books' side less the bank's, after all items. None where neither file has a balance to check."""
        if self.bank.closing is not None and self.books.closing is not None:
            return self.books.closing - self._bridged(self.bank.closing)
        has_earlier = self.last is not None and self.last.bank is not None
        if self.books.closing is None and (
            self.bank.closing is None or not (self.bank.is_opening_stated or has_earlier)
        ):
            return None
        return sum((gap.amount or ZERO for gap in self.gaps), ZERO)

    def _bridged(self, amount: Decimal) -> Decimal:
        return amount + self.adjustment(*Part)

    def lines(self) -> list[Line]:
        """The statement from top to bottom. Each total follows from the lines above it, or is a file's own."""
        bank, books, earlier = self.bank, self.books, self.adjustment(Part.earlier)
        moved = [Line("Money in", bank.money_in), Line("Money out", bank.money_out)]
        parts = [Line(part.value, self.adjustment(part), part=part) for part in Part]
        parts = parts if self.items_of(Part.earlier).height else parts[:-1]
        if not self.is_at_bank and books.closing is None:
            return [line for line in parts if line.part and self.items_of(line.part).height]
        last = [Line("Left unexplained", self.unexplained, True), *self.gaps]
        at_start = self.brought_forward + earlier
        if bank.opening is None or bank.closing is None:
            lines = [*moved, Line("Movement at the bank", bank.net, True), *parts]
            lines += _unless_zero("Less what was already open when the period began", -at_start)
            lines += [Line("Movement that the books should show", self._bridged(bank.net) - at_start, True)]
            if books.opening is not None and books.closing is not None:
                lines += [
                    Line("Books' closing balance", books.closing),
                    Line("Less their opening balance", -books.opening),
                ]
                lines += _unless_zero("Change in their opening balance since the close", self._books_gap)
            return [*lines, Line("Movement in the books", books.net + books.jump + self._books_gap, True), *last]
        opening = "Bank's opening balance" + ("" if bank.is_opening_stated else ", worked back from its lines")
        lines = [Line(opening, bank.opening, True), *moved, *_unless_zero("In no line of the file", bank.jump)]
        lines += _unless_zero("Less pending lines, which the balance does not hold yet", -bank.pending)
        lines += [Line("Bank's closing balance", bank.closing - bank.pending, True)]
        lines += [*_unless_zero("Pending at the bank", bank.pending), *parts]
        expected = self._bridged(bank.closing)
        lines.append(Line("Balance that the books should show", expected, True))
        if books.closing is not None:
            if books.pending:
                lines += [
                    Line("Books' last balance", books.closing - books.pending),
                    Line("Rows after it", books.pending),
                ]
            return [*lines, Line("Books' closing balance", books.closing, True), *last]
        start = bank.opening + self._bank_gap + at_start
        lines += [
            Line("Books' opening balance, taken to agree with the bank", start),
            Line("Movement in the books", books.net),
        ]
        return [*lines, Line("Books' closing balance, worked out", start + books.net, True), *last]

    def still_to_book(self) -> pl.DataFrame:
        """The `items` that are cleared or differ, each with `what` it is and the amount `to_book`.

        A cleared row of the books that books an earlier period's item, or all of them, settles that and itself.
        """
        amount, is_earlier = pl.col("to_book"), PART.eq(Part.earlier.value)
        what = (
            pl.when(is_earlier)
            .then(pl.lit("from an earlier period"))
            .when(PART.eq(Part.differences.value))
            .then(pl.lit("difference"))
            .when(pl.col("bank_ids").is_null())
            .then(pl.lit("only in the books"))
            .otherwise(pl.lit("only at the bank"))
        )
        is_booking = pl.col("what") == "only in the books"
        items = self.items_of(Part.earlier, Part.cleared, Part.differences)
        items = items.with_columns(what=what, to_book=-pl.col("adjustment")).sort(~is_earlier, maintain_order=True)
        items = items.with_columns(size=pl.when(is_earlier).then(amount).when(is_booking).then(-amount))
        pairs = pl.min_horizontal(is_earlier.sum(), is_booking.sum()).over("size")
        items = items.filter(
            pl.int_range(pl.len()).over("size", "what") >= pl.when(pl.col("size").is_null()).then(0).otherwise(pairs)
        )
        is_settled = (is_earlier | is_booking) & is_earlier.any() & (amount.filter(is_earlier | is_booking).sum() == 0)
        return items.filter(~is_settled, pl.coalesce(amount, "figure").is_not_null()).drop("size")

    def closing(self, period: str) -> Closing:
        """What to hand on to later periods, if this one is closed under that name."""
        items = self.still_to_book().drop_nulls("to_book")
        details = pl.when(PART.eq(Part.earlier.value)).then("details").otherwise(f"{period}: " + pl.col("details"))
        to_book = items.head(MOST_HANDED_ON).select(details, "to_book").rows()
        if rest := Decimal(items["to_book"][MOST_HANDED_ON:].sum()):
            to_book.append((f"{period}: {items.height - MOST_HANDED_ON:,} more items", rest))
        return Closing(period, self.name, self.currency, self.bank.closing, self.books.closing, tuple(to_book))


def _unless_zero(label: str, amount: Decimal) -> list[Line]:
    return [Line(label, amount)] if amount else []
