"""Payments buried in receipts, e-mails and chats, among other numbers."""

from er.learning.synthetic.draft import Row
from er.learning.synthetic.languages import Language, usable_phrases
from er.learning.synthetic.parties import Party
from er.learning.synthetic.payments.notes import Notes
from er.learning.synthetic.payments.world import Payment, World
from er.learning.synthetic.spelling.dates import write_time
from er.learning.synthetic.spelling.names import write_name
from er.learning.synthetic.spelling.typos import misread, recase

GENRES = {"receipt": 5, "email": 2.5, "chat": 2.5}


class Documents:
    def __init__(self, world: World, known: set[str], genre: str, dated: bool) -> None:
        dice = self.dice = world.dice
        self.world, self.genre, self.dated = world, genre, dated
        self.notes = Notes(world, known, dated)
        self.notes.prose_rate = 1.0
        self.notes.rates |= {"amount": 1, "party": 1}
        if genre == "chat":
            self.notes.words_rate = dice.pick([0, 0.3, 0.6])
        receipt_fields = {"amount", "party", "reference"} | ({"date"} if dated else set())
        self.fields = receipt_fields if genre == "receipt" else self.notes.fields - {"direction"}
        self.words = usable_phrases(dice, "banking", "documents")
        self.line_break = dice.pick([" ", " ", "\n"])
        self.case = dice.pick(["upper", "kept"]) if genre == "receipt" else "kept"
        self.most_lines = dice.pick([2, 5, 12])
        self._letterheads: dict[str, list[str]] = {}

    def write(self, payment: Payment) -> Row:
        compose = {"receipt": self._receipt, "email": self._email, "chat": self._chat}[self.genre]
        return {"text": recase(self.line_break.join(compose(payment, payment.party.language)), self.case)}

    def _receipt(self, payment: Payment, language: Language) -> list[str]:
        dice, world, words = self.dice, self.world, self.words
        amounts, dates = self.notes.styles[language]
        name, *letterhead, footer = self._letterhead(payment.party)
        lines = [misread(dice, name.upper()) if dice.chance(0.05 * world.noise) else name, *letterhead]
        lines.append(f"{dice.pick(language.phrases['reference'])} {' '.join(map(str, payment.references))}")
        if self.dated and (payment.stressed or dice.chance(0.98)):
            lines.append(f"{dates.write(payment.day)} {write_time(dice.between(420, 1320))}")
        tax = round(payment.amount * dice.pick([0, 0.05, 0.07, 0.16]))
        remaining = payment.amount - tax
        for later_items in reversed(range(dice.between(1, self.most_lines))):
            price = int(remaining * dice.uniform(0.1, 0.6)) if later_items else remaining
            remaining -= price
            quantity = dice.pick([1, 1, 1, 2, 3])
            each = f"{quantity} x {amounts.figures(price // quantity)} " if dice.chance(0.5) else ""
            article = dice.digits(dice.pick([4, 13])) + " " if dice.chance(0.3) else ""
            lines.append(f"{article}{dice.pick(language.words)} {each}{amounts.figures(price)}")
        if tax:
            lines.append(f"{dice.pick(words['subtotals'])} {amounts.figures(payment.amount - tax)}")
            lines.append(f"{dice.pick(words['taxes'])} {amounts.figures(tax)}")
        total = dice.pick(words["totals"] if language.code == "en" else language.phrases["total"])
        lines.append(f"{total} {amounts.money(payment.amount, payment.currency)}")
        if dice.chance(0.55):
            banknote = dice.pick([1, 10, 10, 50, 100]) * world.unit
            cash = -(-payment.amount // banknote) * banknote
            lines.append(f"{dice.pick(words['tendered'])} {amounts.figures(cash)}")
            lines.append(f"{dice.pick(words['change'])} {amounts.figures(cash - payment.amount)}")
        return [*lines, self._stray_number(), footer]

    def _email(self, payment: Payment, language: Language) -> list[str]:
        dice = self.dice
        body = [self.notes.phrase(self.notes.mentions(payment, language), payment, language)]
        body += [self.notes.aside(payment, language) + "." for _ in range(dice.between(0, 3))]
        body += [dice.pick(language.phrases["boilerplate"]) + "." for _ in range(dice.between(1, self.most_lines))]
        dice.shuffle(body)
        greeting = dice.pick(self.words["greetings"]).format(dice.pick(language.given_names))
        return [greeting, *dict.fromkeys(body), *self._letterhead(payment.owner)]

    def _chat(self, payment: Payment, language: Language) -> list[str]:
        """The facts come out over several turns."""
        dice, notes = self.dice, self.notes
        values = notes.mentions(payment, language)
        later = [values.pop(field) for field in ("party", "amount", "date") if field in values and dice.chance(0.35)]
        turns = [notes.phrase(values, payment, language), *later]
        for _ in range(dice.between(1, self.most_lines)):
            turns.insert(dice.between(0, len(turns)), dice.pick(self.words["chat"]))
        if dice.chance(0.2):
            other = notes.styles[language][0].money(self.world.amount(), payment.currency)
            turns.insert(dice.between(0, len(turns)), dice.pick(self.words["second_thoughts"]).format(other))
        return [turn if turn[-1:] in ".?" else turn + "." for turn in turns]

    def _letterhead(self, party: Party) -> list[str]:
        """The same on each of a party's documents, so that it cannot tell two visits apart."""
        if party.account not in self._letterheads:
            dice, language = self.dice, party.language
            street = dice.pick(language.phrases["streets"]).format(dice.pick(language.family_names))
            self._letterheads[party.account] = [
                write_name(dice, party, dice.pick(["full", "full", "full", "initial", "ascii"])),
                f"{dice.between(1, 240)} {street}, {dice.digits(5)} {dice.pick(language.cities)}",
                *(self._stray_number() for _ in range(dice.between(1, 3))),
                " ".join(dice.sample(language.phrases["boilerplate"], 2)),
            ]
        return self._letterheads[party.account]

    def _stray_number(self) -> str:
        dice = self.dice
        number = dice.pick([dice.digits(2), dice.digits(6), dice.digits(11), f"0{dice.digits(2)}-{dice.digits(7)}"])
        return f"{dice.pick(self.words['numbers'])}: {number}"
