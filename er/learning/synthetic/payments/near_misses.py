"""Payments that look like another one and are not, and true pairs that look wrong."""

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


def near_misses_for(fields: set[str]) -> dict[str, float]:
    """Only those a bookkeeper could spot from the fields that both sides show."""
    return {name: share for name, (field, share) in _NEAR_MISSES.items() if field in fields}


def look_alike(world: World, payment: Payment, how: str) -> Payment:
    """A different payment; both are marked so that their writers show the field that differs."""
    dice = world.dice
    payment.stressed = (_NEAR_MISSES[how][0],)
    other = world.another(payment)
    match how:
        case "other_party":
            while other.party.name == payment.party.name:
                other.party = world.cast.stranger()
        case "namesake":
            other.party = world.cast.namesake(payment.party)
        case "other_period":
            periods = dice.pick([-1, 1]) * (1 + world.longest_lag // 15)
            weekly = world.longest_lag < 5 and dice.chance(0.5)
            other.day = payment.day + 7 * periods if weekly else months_later(payment.day, periods)
        case "longer_reference":
            own = payment.references[0]
            # No leading zero, which would only be padding.
            extra = str(dice.between(10, 99))
            longer = [own.number + extra, own.number + extra[0], extra + own.number]
            other.references = (Reference(own.prefix, dice.pick(longer)),)
        case "other_currency":
            other.currency = dice.pick([code for code in CURRENCIES[:4] if code != payment.currency])
        case "opposite_direction":
            other.outgoing = not payment.outgoing
            other.day += dice.pick([0, 0, 1, 3])
        case "other_magnitude":
            other.amount *= dice.pick([10, 100, 1000])
            if dice.chance(0.5):
                payment.amount, other.amount = other.amount, payment.amount
        case "other_amount":
            factor = dice.pick([dice.uniform(0.1, 0.7), dice.uniform(1.4, 6)])
            step = 1 if payment.amount % world.unit else world.unit
            other.amount = int(payment.amount * factor / step + 1) * step + step * (payment.amount < 5 * step)
    return other


def slip_amount(world: World, payment: Payment) -> None:
    slip = swap_neighbours if world.dice.chance(0.7) else wrong_digit
    whole, part = divmod(payment.amount, world.unit)
    written = slip(world.dice, str(payment.amount if part else whole))
    if written[0] != "0":
        payment.amount = int(written) * (1 if part else world.unit)
        payment.flaw = "typo"


def garble(world: World, echo: Payment, fields: set[str]) -> None:
    """Get one or two fields badly wrong, while the others still prove the pair."""
    dice = world.dice
    proof = [field for field in ("account", "reference") if field in fields]
    if not proof:
        return
    wrong = dice.pick([("amount",), ("amount",), ("party",), ("party",), ("date",), ("amount", "party")])
    if "amount" in wrong:
        echo.amount, echo.fee = dice.pick([world.amount(), int(echo.amount * dice.uniform(0.5, 1.5)) + 1]), 0
    if "party" in wrong:
        account = echo.party.account
        echo.party = world.cast.stranger()
        echo.party.account = account
    if "date" in wrong:
        echo.day += dice.pick([-365, -31, -10, 10, 30, 365])
    echo.stressed = (*proof, "date", "amount", "party", "owner")
    echo.flaw = "garbled"
