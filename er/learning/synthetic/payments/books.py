"""Fill two sets of books: plain pairs, series, groups, near misses and rows without a partner."""

from typing import Protocol

from er.learning.synthetic.draft import Draft, Overlap, Row, near_miss_rate
from er.learning.synthetic.payments.near_misses import garble, look_alike, near_misses_for, slip_amount
from er.learning.synthetic.payments.world import Payment, World
from er.learning.synthetic.spelling.dates import months_later


class Writer(Protocol):
    fields: set[str]

    def write(self, payment: Payment) -> Row: ...


class Books:
    def __init__(self, world: World, left: Writer, right: Writer) -> None:
        dice = self.dice = world.dice
        self.world, self.left, self.right = world, left, right
        self.fields = left.fields & right.fields
        self.draft = Draft()
        self.overlap = Overlap(dice, world.rows)
        self.near_misses = near_misses_for(self.fields)
        self.near_miss_rate = near_miss_rate(dice, world.rows)
        self.series_rate = dice.pick([0, 0.005, 0.02, 0.06]) * bool(self.fields & {"date", "reference"})
        group_share = {"invoices": 0.9, "documents": 0.0}.get(world.setting, 0.5)
        group_rates = [0.15, 0.4] if world.rows <= 12 else [0.02, 0.04, 0.08, 0.15]
        groups = dice.chance(group_share) and bool(self.fields & {"party", "account", "reference"})
        self.group_rate = dice.pick(group_rates) * groups
        self.group_days = dice.pick([0, 2, 5, 10, 30] if world.setting != "invoices" else [5, 20, 45])
        self.oddity_rate = dice.pick([0, 0, 0.005, 0.02]) * (4 if world.rows <= 12 else 1)
        self.garble_rate = dice.pick([0, 0.003, 0.006, 0.015])
        dice.traits["groups"] = str(groups)

    def fill(self) -> Draft:
        dice = self.dice
        while room := self.draft.room(self.world.rows):
            payment = self.world.payment()
            if room < 2:
                self._record(payment, self.overlap.sides())
            elif dice.random() < self.near_miss_rate:
                self._add_rivals(payment)
            elif dice.random() < self.group_rate:
                self._add_group(payment, min(room, dice.pick([2, 2, 2, 2, 3, 3, 4, 5])), room)
            elif dice.random() < self.series_rate:
                self._add_series(payment, min(room, dice.between(3, 12)))
            elif dice.random() < self.oddity_rate:
                self._add_oddity(payment)
            else:
                self._record(payment, self.overlap.sides())
        return self.draft

    def _record(self, payment: Payment, sides: tuple[bool, bool], kind: str = "") -> None:
        world, dice = self.world, self.dice
        right = []
        if sides[1]:
            echo = world.echo(payment)
            if not kind and dice.random() < self.garble_rate:
                garble(world, echo, self.fields)
            elif not (kind or echo.flaw) and dice.random() < 0.015 * world.noise * (world.setting == "notes"):
                slip_amount(world, echo)
            right = [self.right.write(echo)]
            kind = kind or echo.flaw
        self.draft.add([self.left.write(payment)] if sides[0] else [], right, kind or "plain")

    def _add_rivals(self, payment: Payment) -> None:
        how = self.dice.weighted(self.near_misses)
        other = look_alike(self.world, payment, how)
        first, second = self.overlap.rival_sides()
        if self.world.rows <= 12 and self.dice.chance(0.2):
            first, second = (True, False), (False, True)
        if self.dice.chance(0.5):
            first, second = second, first
        kind = "recurring" if how == "other_period" else "twin"
        self._record(payment, first, kind)
        self._record(other, second, kind)

    def _add_series(self, payment: Payment, length: int) -> None:
        step = self.dice.pick([0, 0, 7, 14]) if self.world.longest_lag < 5 else 0
        payment.stressed = ("date",) if "date" in self.fields else ("reference",)
        for number in range(length):
            repeat = self.world.another(payment)
            repeat.day = payment.day + step * number if step else months_later(payment.day, number)
            self._record(repeat, self.overlap.sides(), "recurring")

    def _add_oddity(self, payment: Payment) -> None:
        if self.dice.chance(0.5):
            self.draft.add([{}], [])
            self.draft.add([], [{}])
            return
        left, right = self.left.write(payment), self.right.write(self.world.echo(payment))
        for _ in range(2):
            self.draft.add([left], [right], "identical")

    def _add_group(self, whole: Payment, count: int, room: int) -> None:
        """A batch is several left rows under one right row; a split is the reverse."""
        world, dice = self.world, self.dice
        batch = dice.chance(0.7 if world.setting == "invoices" else 0.5)
        whole.stressed = ("amount", "party") if "party" in self.fields else ("amount", "account", "reference")
        parts = self._batch_parts(whole, count) if batch else self._instalments(whole, count)
        if batch:
            left, right = parts, [world.echo(whole, exact_amount=dice.chance(0.9))]
        else:
            left, right = [whole], [world.echo(part, exact_amount=True) for part in parts]
        if batch and "reference" in self.fields and room > count and dice.chance(0.2):
            # Only the quoted references show that the single row for the same sum is not the one.
            self.draft.add([self.left.write(world.another(whole))], [])
            right[0].stressed += ("reference",)
        if dice.chance(0.06):
            # The rows of a party whose sum never arrived, so that not every cluster adds up.
            self.draft.add([self.left.write(payment) for payment in left], [])
            return
        kind = "batch" if batch else "split"
        self.draft.add([self.left.write(one) for one in left], [self.right.write(one) for one in right], kind)

    def _batch_parts(self, whole: Payment, count: int) -> list[Payment]:
        world, dice = self.world, self.dice
        parts = [world.another(whole) for _ in range(count)]
        for part in parts[1:]:
            part.amount = world.amount()
            part.day -= dice.between(0, self.group_days)
        if world.setting == "invoices" and "direction" in self.left.fields and dice.chance(0.25):
            credit_note = parts[-1]
            credit_note.amount = int(parts[0].amount * dice.uniform(0.05, 0.6)) or 1
            credit_note.outgoing = not whole.outgoing
        whole.amount = sum(part.amount if part.outgoing == whole.outgoing else -part.amount for part in parts)
        whole.references = tuple(part.references[0] for part in parts)
        return parts

    def _instalments(self, whole: Payment, count: int) -> list[Payment]:
        dice, unit = self.dice, self.world.unit
        whole.amount = max(whole.amount, 4 * count * unit)
        step = dice.pick([1 if whole.amount % unit else unit, unit])
        shares = [1.0] * count if dice.chance(0.35) else [dice.uniform(1, 4) for _ in range(count)]
        parts = [whole.copy() for _ in shares]
        for part, share in zip(parts[1:], shares[1:], strict=True):
            part.amount = int(whole.amount * share / sum(shares)) // step * step
            part.day += dice.between(0, self.group_days)
            parts[0].amount -= part.amount
        return parts
