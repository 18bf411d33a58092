"""Fill two sets of books: plain pairs, series, groups, near misses and rows without a partner."""

from itertools import pairwise
from typing import Protocol

from er.learning.synthetic.draft import Draft, DraftRow, Overlap, near_miss_rate
from er.learning.synthetic.payments.world import CURRENCIES, Payment, World
from er.learning.synthetic.spelling.codes import Reference
from er.learning.synthetic.spelling.dates import months_later
from er.learning.synthetic.spelling.typos import swap_neighbours, wrong_digit

# Each near miss, with the field that gives it away and its share.
_NEAR_MISSES = {
    "other_party": ("party", 4.0),
    "namesake": ("party", 3.0),
    "other_period": ("date", 3.0),
    "other_reference": ("reference", 3.0),
    "longer_reference": ("reference", 1.0),
    "other_currency": ("currency", 2.5),
    "opposite_direction": ("direction", 3.0),
    "other_magnitude": ("amount", 1.0),
    "other_amount": ("amount", 1.5),
}


class Writer(Protocol):
    fields: set[str]

    def write(self, payment: Payment) -> DraftRow: ...


class Books:
    def __init__(self, world: World, left: Writer, right: Writer) -> None:
        rng = self.rng = world.rng
        self.world, self.left, self.right = world, left, right
        self.fields = left.fields & right.fields
        self.draft = Draft()
        self.overlap = Overlap(rng, world.rows)
        self.near_misses = near_misses_for(self.fields)
        self.near_miss_rate = near_miss_rate(rng, world.rows)
        self.series_rate = rng.pick([0, 0.005, 0.02, 0.06]) * bool(self.fields & {"date", "reference"})
        group_share = {"invoices": 0.9, "documents": 0.0}.get(world.setting, 0.5)
        group_rates = [0.15, 0.4] if world.rows <= 12 else [0.02, 0.04, 0.08, 0.15]
        groups = rng.chance(group_share) and bool(self.fields & {"party", "account", "reference"})
        self.group_rate = rng.pick(group_rates) * groups
        self.chain_rate = (
            self.group_rate * rng.pick([0, 0.3]) * (world.setting == "invoices" and "reference" in self.fields)
        )
        self.group_days = rng.pick([0, 2, 5, 10, 30] if world.setting != "invoices" else [5, 20, 45])
        self.oddity_rate = rng.pick([0, 0, 0.005, 0.02]) * (4 if world.rows <= 12 else 1)
        self.garble_rate = rng.pick([0, 0.003, 0.006, 0.015])
        rng.traits["groups"] = str(groups)

    def fill(self) -> Draft:
        rng = self.rng
        while room := self.draft.room(self.world.rows):
            payment = self.world.payment()
            if room < 2:
                self._record(payment, self.overlap.sides())
            elif rng.random() < self.near_miss_rate:
                self._add_rivals(payment)
            elif room > 2 and rng.random() < self.chain_rate:
                self._add_chain(payment, min(room, rng.pick([2, 2, 3, 4])))
            elif rng.random() < self.group_rate:
                self._add_group(payment, min(room, rng.pick([2, 2, 2, 2, 3, 3, 4, 5])), room)
            elif rng.random() < self.series_rate:
                self._add_series(payment, min(room, rng.between(3, 12)))
            elif rng.random() < self.oddity_rate:
                self._add_oddity(payment)
            else:
                self._record(payment, self.overlap.sides())
        return self.draft

    def _record(self, payment: Payment, sides: tuple[bool, bool], kind: str = "") -> None:
        world, rng = self.world, self.rng
        right = []
        if sides[1]:
            echo = world.echo(payment)
            if not kind and rng.random() < self.garble_rate:
                garble(world, echo, self.fields)
            elif not (kind or echo.flaw) and rng.random() < 0.015 * world.noise * (world.setting == "notes"):
                mistype_amount(world, echo)
            right = [self.right.write(echo)]
            kind = kind or echo.flaw
        self.draft.add([self.left.write(payment)] if sides[0] else [], right, kind or "plain")

    def _add_rivals(self, payment: Payment) -> None:
        how = self.rng.weighted(self.near_misses)
        other = look_alike(self.world, payment, how)
        first, second = self.overlap.rival_sides()
        if self.world.rows <= 12 and self.rng.chance(0.2):
            first, second = (True, False), (False, True)
        if self.rng.chance(0.5):
            first, second = second, first
        kind = "recurring" if how == "other_period" else "twin"
        self._record(payment, first, kind)
        self._record(other, second, kind)

    def _add_series(self, payment: Payment, length: int) -> None:
        step = self.rng.pick([0, 0, 7, 14]) if self.world.longest_lag < 5 else 0
        payment.stressed = ("date",) if "date" in self.fields else ("reference",)
        for number in range(length):
            repeat = self.world.another(payment)
            repeat.day = payment.day + step * number if step else months_later(payment.day, number)
            self._record(repeat, self.overlap.sides(), "recurring")

    def _add_oddity(self, payment: Payment) -> None:
        if self.rng.chance(0.5):
            self.draft.add([{}], [])
            self.draft.add([], [{}])
            return
        left, right = self.left.write(payment), self.right.write(self.world.echo(payment))
        for _ in range(2):
            self.draft.add([left], [right], "identical")

    def _add_group(self, whole: Payment, count: int, room: int) -> None:
        """A batch is several left rows under one right row; a split is the reverse."""
        world, rng = self.world, self.rng
        batch = rng.chance(0.7 if world.setting == "invoices" else 0.5)
        whole.stressed = ("amount", "party") if "party" in self.fields else ("amount", "account", "reference")
        parts = self._batch_parts(whole, count) if batch else self._instalments(whole, count)
        if batch:
            left, right = parts, [world.echo(whole, exact_amount=rng.chance(0.9))]
        else:
            left, right = [whole], [world.echo(part, exact_amount=True) for part in parts]
        if batch and "reference" in self.fields and room > count and rng.chance(0.2):
            # Only the quoted references show that the single row for the same sum is not the one.
            self.draft.add([self.left.write(world.another(whole))], [])
            right[0].stressed += ("reference",)
        if not batch and count > 2 and "reference" in self.fields and rng.chance(0.2):
            right.pop()  # the last instalment is still to come
        if rng.chance(0.06):
            # The rows of a party whose sum never arrived, so that not every cluster adds up.
            self.draft.add([self.left.write(payment) for payment in left], [])
            return
        kind = "batch" if batch else "split"
        self.draft.add([self.left.write(one) for one in left], [self.right.write(one) for one in right], kind)

    def _add_chain(self, first: Payment, count: int) -> None:
        """Payments that each settle the rest of one invoice and a part of the next."""
        world, rng, draft = self.world, self.rng, self.draft
        first.stressed = ("amount", "reference")
        invoices = [world.another(first) for _ in range(count)]
        for number, invoice in enumerate(invoices):
            invoice.amount, invoice.day = world.amount() + 4 * world.unit, first.day + number * rng.between(1, 14)
        start, paid = len(draft.left), 0
        draft.add([self.left.write(invoice) for invoice in invoices], [])
        ends_open = rng.chance(0.3)
        for number, (invoice, following) in enumerate(pairwise(invoices)):
            is_settled = following is invoices[-1] and count > 2 and not ends_open
            share = int(following.amount * rng.uniform(0.3, 0.8)) // world.unit * world.unit
            payment = world.echo(following, exact_amount=True)
            payment.amount = invoice.amount - paid + (following.amount if is_settled else share)
            payment.references, paid = (*invoice.references, *following.references), share
            draft.pairs += [(start + number + step, len(draft.right), "straddle") for step in (0, 1)]
            draft.add([], [self.right.write(payment)])
        if count == 2 and not ends_open:
            rest = world.echo(invoices[1], exact_amount=True)
            rest.amount, rest.day = rest.amount - paid, rest.day + rng.between(1, 20)
            draft.pairs.append((start + 1, len(draft.right), "straddle"))
            draft.add([], [self.right.write(rest)])

    def _batch_parts(self, whole: Payment, count: int) -> list[Payment]:
        world, rng = self.world, self.rng
        parts = [world.another(whole) for _ in range(count)]
        for part in parts[1:]:
            part.amount = world.amount()
            part.day -= rng.between(0, self.group_days)
        if world.setting == "invoices" and "direction" in self.left.fields and rng.chance(0.25):
            credit_note = parts[-1]
            credit_note.amount = int(parts[0].amount * rng.uniform(0.05, 0.6)) or 1
            credit_note.outgoing = not whole.outgoing
        whole.amount = sum(part.amount if part.outgoing == whole.outgoing else -part.amount for part in parts)
        whole.references = tuple(part.references[0] for part in parts)
        return parts

    def _instalments(self, whole: Payment, count: int) -> list[Payment]:
        rng, unit = self.rng, self.world.unit
        whole.amount = max(whole.amount, 4 * count * unit)
        step = rng.pick([1 if whole.amount % unit else unit, unit])
        shares = [1.0] * count if rng.chance(0.35) else [rng.uniform(1, 4) for _ in range(count)]
        parts = [whole.copy() for _ in shares]
        for part, share in zip(parts[1:], shares[1:], strict=True):
            part.amount = int(whole.amount * share / sum(shares)) // step * step
            part.day += rng.between(0, self.group_days)
            parts[0].amount -= part.amount
        return parts


def near_misses_for(fields: set[str]) -> dict[str, float]:
    """Only those a bookkeeper could spot from the fields that both sides show."""
    return {name: share for name, (field, share) in _NEAR_MISSES.items() if field in fields}


def look_alike(world: World, payment: Payment, how: str) -> Payment:
    """A different payment; both are marked so that their writers show the field that differs."""
    rng = world.rng
    payment.stressed = (_NEAR_MISSES[how][0],)
    other = world.another(payment)
    match how:
        case "other_party":
            while other.party.name == payment.party.name:
                other.party = world.cast.stranger()
        case "namesake":
            other.party = world.cast.namesake(payment.party)
        case "other_period":
            periods = rng.pick([-1, 1]) * (1 + world.longest_lag // 15)
            weekly = world.longest_lag < 5 and rng.chance(0.5)
            other.day = payment.day + 7 * periods if weekly else months_later(payment.day, periods)
        case "longer_reference":
            own = payment.references[0]
            # No leading zero, which would only be padding.
            extra = str(rng.between(10, 99))
            longer = [own.number + extra, own.number + extra[0], extra + own.number]
            other.references = (Reference(own.prefix, rng.pick(longer)),)
        case "other_currency":
            other.currency = rng.pick([code for code in CURRENCIES[:4] if code != payment.currency])
        case "opposite_direction":
            other.outgoing = not payment.outgoing
            other.day += rng.pick([0, 0, 1, 3])
        case "other_magnitude":
            other.amount *= rng.pick([10, 100, 1000])
            if rng.chance(0.5):
                payment.amount, other.amount = other.amount, payment.amount
        case "other_amount":
            factor = rng.pick([rng.uniform(0.1, 0.7), rng.uniform(1.4, 6)])
            step = 1 if payment.amount % world.unit else world.unit
            other.amount = int(payment.amount * factor / step + 1) * step + step * (payment.amount < 5 * step)
    return other


def mistype_amount(world: World, payment: Payment) -> None:
    typo = swap_neighbours if world.rng.chance(0.7) else wrong_digit
    whole, part = divmod(payment.amount, world.unit)
    written = typo(world.rng, str(payment.amount if part else whole))
    if written[0] != "0":
        payment.amount = int(written) * (1 if part else world.unit)
        payment.flaw = "typo"


def garble(world: World, echo: Payment, fields: set[str]) -> None:
    """Get one or two fields badly wrong, while the others still prove the pair."""
    rng = world.rng
    proof = [field for field in ("account", "reference") if field in fields]
    if not proof:
        return
    wrong = rng.pick([("amount",), ("amount",), ("party",), ("party",), ("date",), ("amount", "party")])
    if "amount" in wrong:
        echo.amount, echo.fee = rng.pick([world.amount(), int(echo.amount * rng.uniform(0.5, 1.5)) + 1]), 0
    if "party" in wrong:
        account = echo.party.account
        echo.party = world.cast.stranger()
        echo.party.account = account
    if "date" in wrong:
        echo.day += rng.pick([-365, -31, -10, 10, 30, 365])
    echo.stressed = (*proof, "date", "amount", "party", "owner")
    echo.flaw = "garbled"
