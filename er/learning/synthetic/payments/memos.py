"""The description a bank prints beside a payment."""

from er.learning.synthetic.languages import bank
from er.learning.synthetic.payments.world import Payment, World
from er.learning.synthetic.spelling.codes import REFERENCE_FORMS, quote_reference
from er.learning.synthetic.spelling.dates import DateStyle
from er.learning.synthetic.spelling.names import COMPLETE_FORMS, NAME_FORMS, initials, write_name
from er.learning.synthetic.spelling.typos import recase


class MemoStyle:
    def __init__(self, world: World, with_reference: bool, weak: bool = False) -> None:
        dice = self.dice = world.dice
        self.world, self.weak = world, weak
        words = bank("banking", "memos")
        self.channels = dice.sample(dice.ours(words["channels"]), 4)
        self.processors = dice.ours(words["processors"])
        self.name_forms = dice.habit({**NAME_FORMS, "ascii": 8, "truncated": 3, "given": 0.1, "nickname": 0.1}, 2)
        self.reference_forms = dice.habit(REFERENCE_FORMS, 2)
        self.reference_rate = dice.pick([0.5, 0.8, 1]) * with_reference
        self.channel_rate, self.purpose_rate = dice.pick([0, 0.6, 1]), dice.pick([0, 0.3, 0.8])
        self.city_rate, self.trace_rate = dice.pick([0, 0, 0.6]), dice.pick([0, 0.3, 0.9])
        self.card_date_rate = dice.pick([0, 0, 0.7]) * (world.lag in ("settlement", "tail"))
        self.channel_first = dice.chance(0.7)
        self.case = dice.pick(["upper", "upper", "kept"])
        self.width = dice.pick([12, 16, 20, 99] if weak else [22, 32, 40, 200, 200, 200])
        self.dates = DateStyle(dice, world.languages[0], variety=1)

    def write(self, payment: Payment) -> str:
        dice = self.dice
        words = self._weak_words(payment) if self.weak and not payment.stressed else self._words(payment)
        memo = recase(" ".join(words), self.case)
        return memo if payment.stressed or dice.chance(0.2) else memo[: self.width]

    def _words(self, payment: Payment) -> list[str]:
        dice, party = self.dice, payment.party
        form = dice.pick(COMPLETE_FORMS if "party" in payment.stressed else self.name_forms)
        words = [write_name(dice, party, form, 0.01 * self.world.noise)]
        if not party.given and dice.random() < self.city_rate:
            words[0] = (dice.pick(self.processors) if dice.chance(0.3) else "") + words[0]
            words.append(dice.pick(party.language.cities))
        if "reference" in payment.stressed or dice.random() < self.reference_rate:
            words += [quote_reference(dice, one, dice.pick(self.reference_forms)) for one in payment.references]
        if dice.random() < self.purpose_rate:
            words.append(payment.purpose)
        if dice.random() < self.card_date_rate:
            words.append(self.dates.write(payment.purchase_day or payment.day - dice.between(0, 3)))
        if dice.random() < self.trace_rate:
            words.append(dice.pick(["", "#", "*", "REF ", dice.letters(2)]) + dice.digits(dice.between(4, 10)))
        if dice.random() < self.channel_rate:
            words.insert(0 if self.channel_first else len(words), dice.pick(self.channels))
        return words

    def _weak_words(self, payment: Payment) -> list[str]:
        """Little more than initials; what both banks repeat comes from the payment itself."""
        dice, party = self.dice, payment.party
        serial = int(payment.references[0].number)
        words = [" ".join(initials(party.name)) if serial % 3 else write_name(dice, party, "initial")]
        if dice.chance(0.75):
            words.append(payment.purpose)
        if serial % 5 < 2 and dice.chance(0.7):
            words.append(f"{serial * 2654435761 % 16**6:x}")
        if dice.chance(0.8):
            words.append(dice.pick(self.channels))
        return words
