"""A bank's lines against books that list each item: deposits, payroll runs, payouts and split purchases."""

from er.learning.synthetic.draft import Draft, DraftRow, Overlap
from er.learning.synthetic.languages import usable_phrases
from er.learning.synthetic.parties import coined_word
from er.learning.synthetic.payments.books import Writer
from er.learning.synthetic.payments.feed import Feed
from er.learning.synthetic.payments.world import Payment, World

KINDS = {"deposit": 3, "payroll": 1.5, "payout": 4, "purchase": 2.5}
_RATES = (1.0, 1.1, 1.2, 1.39, 1.4, 1.5, 1.69, 1.75, 1.9, 2.0, 2.5, 2.6, 2.9, 3.4, 3.49, 4.176, 6.5, 12.0, 15.0)


class Habit:
    """One kind of batch, as these books and their bank write it."""

    def __init__(self, world: World, kind: str) -> None:
        rng, self.kind = world.rng, kind
        words = usable_phrases(rng, "banking", "batches")
        self.descriptor = rng.pick(words[kind]).format(coined_word(rng, world.languages[0]).upper())
        self.method = rng.pick(words[f"{kind}_methods"])
        self.method_rate = rng.pick([0, 0, 0.5, 1, 1])
        self.is_numbered = kind in ("deposit", "payout") and rng.chance(0.3)
        self.shows_number = rng.chance(0.7)
        self.states_count = kind in ("deposit", "payroll") and rng.chance(0.4)
        self.days = rng.pick({"deposit": [0, 0, 3, 7], "payout": [0, 0, 2, 6]}.get(kind, [0]))
        self.lag = rng.pick([0, 0, 1, 2, 3]) * (kind == "payout" or world.lag != "none")
        self.rate = rng.pick(_RATES) / 100 * (kind == "payout")
        self.fixed = rng.pick([0, 0, 0, 10, 20, 25, 30]) * (kind == "payout" and world.decimals == 2)
        self.is_regular, self.rounds_each = rng.chance(0.8), rng.chance(0.6)
        self.refund_rate = rng.pick([0, 0, 0.05])
        self.most = rng.pick([3, 3, 5, 9, world.rows // 4 + 3]) if kind != "purchase" else rng.pick([2, 3, 5])
        self.next_day = world.start


class Batches:
    def __init__(self, world: World, bank: Feed, books: Writer) -> None:
        rng = self.rng = world.rng
        self.world, self.bank, self.books = world, bank, books
        self.draft, self.overlap = Draft(), Overlap(rng, world.rows)
        self.habits = [Habit(world, rng.weighted(KINDS)) for _ in range(rng.pick([1, 1, 2, 3]))]
        self.batch_rate = rng.pick([0.03, 0.08, 0.2, 0.5])
        self.shows_fees = isinstance(books, Feed) and rng.chance(0.4)
        self.is_signed = "direction" in books.fields

    def fill(self) -> Draft:
        while room := self.draft.room(self.world.rows):
            if room > 1 and self.rng.chance(self.batch_rate):
                self._add_batch(self.rng.pick(self.habits), room)
                continue
            payment, (is_booked, is_noted) = self.world.payment(), self.overlap.sides()
            noted = [self.books.write(self.world.echo(payment))] if is_noted else []
            self.draft.add([self.bank.write(payment)] if is_booked else [], noted)
        return self.draft

    def _add_batch(self, habit: Habit, room: int) -> None:
        rng, whole = self.rng, self.world.payment()
        whole.currency, whole.outgoing = self.world.currency, habit.kind in ("payroll", "purchase")
        if habit.kind == "payout":
            # A processor pays out all the sales of some days, so its batches do not overlap.
            whole.day = habit.next_day = habit.next_day + habit.days + rng.pick([1, 1, 2, 5])
        items = [
            self._item(habit, whole) for _ in range(min(room, rng.between(2 - (habit.kind == "payout"), habit.most)))
        ]
        if self.is_signed and len(items) > 1 and rng.chance(habit.refund_rate * min(len(items), 10)):
            items[-1].outgoing, items[-1].amount = not whole.outgoing, items[0].amount // rng.between(2, 5) + 1
        fees = self._fees(habit, items)
        gross = sum(item.amount if item.outgoing == whole.outgoing else -item.amount for item in items)
        whole.amount, whole.day = max(gross - sum(fees), 1), whole.day + habit.lag
        line = self._line(habit, whole, len(items))
        rows = [self._row(habit, whole, item, fee) for item, fee in zip(items, fees, strict=True)]
        fate = rng.weighted({"booked": 0.84, "not booked": 0.07, "not noted": 0.05, "one item not noted": 0.04})
        rows = {"not noted": [], "one item not noted": rows[1:]}.get(fate, rows)
        self.draft.add([line] * (fate != "not booked"), rows, habit.kind)

    def _item(self, habit: Habit, whole: Payment) -> Payment:
        item = self.world.payment()
        item.currency, item.outgoing = whole.currency, whole.outgoing
        item.day, item.stressed = whole.day - self.rng.between(0, habit.days), ("amount",)
        if habit.kind == "purchase":
            item.party = whole.party
        return item

    def _fees(self, habit: Habit, items: list[Payment]) -> list[int]:
        rates = [habit.rate * (1 if habit.is_regular else self.rng.uniform(0.7, 1.6)) for _ in items]
        exact = [
            item.amount * rate + habit.fixed if not item.outgoing else 0
            for item, rate in zip(items, rates, strict=True)
        ]
        fees = [round(fee) for fee in exact]
        if not (habit.rounds_each or self.shows_fees):
            fees[0] += round(sum(exact)) - sum(fees)
        return fees

    def _line(self, habit: Habit, whole: Payment, count: int) -> DraftRow:
        if habit.kind == "purchase":
            return self.bank.write(whole)
        memo = [habit.descriptor, *[f"{count} ITEMS"] * habit.states_count]
        memo += [str(whole.references[0])] * (habit.shows_number if habit.is_numbered else self.rng.chance(0.4))
        if habit.kind == "payout" and whole.amount > 100 * self.world.unit and self.rng.chance(0.05):
            kept = self.rng.between(2, 30) * self.world.unit
            whole.amount -= kept
            memo.append(f"LESS {self.bank.amounts.figures(kept)}")
        return self.bank.write(whole) | {"memo": " ".join(memo)}

    def _row(self, habit: Habit, whole: Payment, item: Payment, fee: int) -> DraftRow:
        row = self.books.write(item)
        method = habit.method * self.rng.chance(habit.method_rate)
        number = str(whole.references[0]) * habit.is_numbered
        if not isinstance(self.books, Feed):
            return row | {"text": f"{row['text']} {method} {number}".strip()}
        fee_cell = self.books.amounts.figures(fee) if fee and self.shows_fees else ""
        return row | {
            role: cell for role, cell in (("category", method), ("reference", number), ("fee", fee_cell)) if cell
        }
