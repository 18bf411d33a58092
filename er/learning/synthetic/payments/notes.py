"""Payments as people jot them down."""

from er.learning.synthetic.draft import Row
from er.learning.synthetic.languages import Language
from er.learning.synthetic.parties import new_firm
from er.learning.synthetic.payments.world import Payment, World
from er.learning.synthetic.spelling.amounts import AmountStyle
from er.learning.synthetic.spelling.codes import ACCOUNT_FORMS, REFERENCE_FORMS, quote_account, quote_reference
from er.learning.synthetic.spelling.dates import DateStyle, write_time
from er.learning.synthetic.spelling.names import COMPLETE_FORMS, NAME_FORMS, write_name
from er.learning.synthetic.spelling.sentences import fill
from er.learning.synthetic.spelling.typos import mistype, recase, wrong_digit

_SEPARATORS = {" ": 6, ", ": 5, "; ": 1.5, " - ": 1.5, " / ": 0.7, " | ": 0.5, ". ": 1}
_LABELLED = {"account", "owner_account", "fee", "gross"}
_LABELS = {"owner_account": "account", "gross": "total", "amount": "total"}


class Notes:
    """`known` holds the fields that the other table has; notes mention others too."""

    def __init__(self, world: World, known: set[str], dated: bool = True) -> None:
        dice = self.dice = world.dice
        self.world, self.known, noise = world, known, world.noise
        variety = dice.pick([1, 2, 4, 8])
        self.rates = {
            "amount": dice.pick([1, 1, 1, 1, 0.97, 0.85]),
            "date": dice.pick([1, 1, 1, 0.95, 0.9, 0.7, 0.3, 0]) * dated,
            "party": dice.pick([1, 1, 1, 0.95, 0.85, 0.6]),
            "account": dice.pick([0, 0.3, 0.6, 0.95] if "account" in known else [0, 0, 0, 0.2]),
            "reference": dice.pick([0, 0.3, 0.7, 1, 1] if "reference" in known else [0, 0, 0.1, 0.4]),
            "owner": dice.pick([0, 0.3, 0.8] if "owner" in known else [0, 0, 0, 0.2]),
            "purpose": dice.pick([0, 0.3, 0.6, 0.9]),
            "aside": dice.pick([0, 0, 0.15, 0.5]),
        }
        self.fields = {field for field, rate in self.rates.items() if rate} | {"currency"}
        self.signed = dice.chance(0.08)
        if self.signed or dice.chance(0.25):
            self.fields.add("direction")
        self.prose_rate = dice.trait("prose", {0.0: 4, 0.4: 3, 1.0: 3})
        self.label_rate, self.verb_rate = dice.pick([0, 0.3, 0.7, 1]), dice.pick([0, 0.3, 0.8])
        self.separators = dice.habit(_SEPARATORS, variety)
        parts = [*self.rates, "fee", "gross", "owner_account"]
        self.order = dice.sample(parts, len(parts)) if dice.chance(0.5) else []
        self.cases = dice.habit({"kept": 8, "lower": 2, "upper": 0.6}, variety)
        self.name_forms = dice.habit(NAME_FORMS, variety * 2) + ["full"] * 2
        self.account_forms = dice.habit(ACCOUNT_FORMS, variety)
        self.reference_forms = dice.habit(REFERENCE_FORMS, variety)
        self.words_rate, self.thousands_rate = dice.pick([0, 0, 0, 0.05, 0.4]), dice.pick([0, 0, 0.3])
        self.rounding_rate, self.typo_rate = dice.pick([0, 0.02, 0.06]) * noise, 0.04 * noise
        self.fee_rate, self.gross_rate = dice.pick([0, 0.5, 0.8, 1]), dice.pick([0, 0.3, 0.7])
        self.written_on = dated and dice.chance(0.15)
        self.side_column = dice.weighted({"": 12, "amount": 1, "date": dated and not self.written_on, "party": 0.5})
        self.styles = {
            language: (AmountStyle(dice, language, world.decimals, variety), DateStyle(dice, language, variety))
            for language in dict.fromkeys(world.languages)
        }
        self.column_dates = DateStyle(dice, world.languages[0])
        self.column_amounts = AmountStyle(dice, world.languages[0], world.decimals)

    def write(self, payment: Payment) -> Row:
        dice = self.dice
        language = dice.pick(self.world.languages)
        row: Row = {}
        today = None
        if self.written_on:
            today = payment.day + dice.pick([0, 0, 0, 1, 1, 2, 3, 5, 9])
            row["written_on"] = self.column_dates.write(today)
        values = self.mentions(payment, language, today)
        if self.side_column == "date":
            row["date"] = self.column_dates.write(payment.day)
        elif self.side_column == "amount" and "currency" not in payment.stressed:
            row["amount"] = self.column_amounts.figures(payment.amount)
        elif self.side_column == "party":
            row["party"] = values.get("party", "")
        if self.side_column in row:
            values.pop(self.side_column, None)
        row["text"] = recase(self.phrase(values, payment, language), dice.pick(self.cases))
        return row

    def mentions(self, payment: Payment, language: Language, today: int | None = None) -> dict[str, str]:
        """What the writer chose to say about each field."""
        dice, stressed = self.dice, payment.stressed
        said = {field for field, rate in self.rates.items() if dice.random() < rate}.union(stressed)
        if len(said & self.known) < 2 and dice.chance(0.9):
            said |= {"amount", "party"}
        if not payment.flaw and ("amount" not in said or ("date" in self.known and "date" not in said)):
            payment.flaw = "sparse"
        amounts, dates = self.styles[language]
        values = {}
        if "amount" in said or "currency" in said:
            values["amount"] = self._amount(payment, amounts, language)
            if self.signed and values["amount"][0].isdecimal():
                values["amount"] = ("-" if payment.outgoing else "+") + values["amount"]
            if payment.fee and dice.random() < self.fee_rate:
                values["fee"] = amounts.money(payment.fee, payment.currency)
                if dice.random() < self.gross_rate:
                    values["gross"] = amounts.money(
                        payment.amount - self.world.fee_sign * payment.fee, payment.currency
                    )
        if "party" in said:
            form = dice.pick(COMPLETE_FORMS if "party" in stressed and dice.chance(0.9) else self.name_forms)
            values["party"] = write_name(dice, payment.party, form, self.typo_rate)
        if "date" in said:
            values["date"] = dates.write(payment.day) if today is None else dates.relative(payment.day, today)
        if "account" in said:
            values["account"] = quote_account(dice, payment.party.account, dice.pick(self.account_forms))
            if not stressed and dice.random() < self.typo_rate:
                values["account"] = wrong_digit(dice, values["account"], within_last=8)
                payment.flaw = payment.flaw or "typo"
            if len(values["account"]) <= 6 and language.code == "en":
                values["account"] = f"ending {values['account']}"
        if "reference" in said:
            form = dice.pick(self.reference_forms)
            values["reference"] = ", ".join([quote_reference(dice, one, form) for one in payment.references])
            if not stressed and dice.random() < self.typo_rate / 5:
                values["reference"] = wrong_digit(dice, values["reference"], within_last=4)
                payment.flaw = payment.flaw or "typo"
        if "owner" in said:
            values["owner"] = write_name(dice, payment.owner, dice.pick(self.name_forms), self.typo_rate)
            if "account" in said and dice.chance(0.25):
                values["owner_account"] = quote_account(dice, payment.owner.account, dice.pick(self.account_forms))
        if "purpose" in said:
            own = dice.pick(language.phrases["purposes"]) if dice.chance(0.3) else payment.purpose
            values["purpose"] = mistype(dice, own) if dice.random() < self.typo_rate else own
        if "aside" in said:
            values["aside"] = self.aside(payment, language)
        return values

    def phrase(self, values: dict[str, str], payment: Payment, language: Language) -> str:
        dice, phrases = self.dice, language.phrases
        way, other_way = ("to", "from") if payment.outgoing else ("from", "to")
        pieces = []
        if dice.random() < self.prose_rate:
            pieces.append(fill(dice.pick(phrases[f"sentences_{way}"]), values, " " if language.spaced else ""))
        elif "direction" in payment.stressed or dice.random() < self.verb_rate:
            pieces.append(dice.pick(phrases[f"verbs_{way}"]))
        for field in self.order or sorted(values, key=lambda _: dice.random()):
            if field not in values:
                continue
            label = way if field == "party" else other_way if field == "owner" else _LABELS.get(field, field)
            rate = 0.9 if field in _LABELLED else self.label_rate * (0.2 if field == "amount" else 1)
            labelled = label in phrases and dice.random() < rate
            pieces.append(f"{dice.pick(phrases[label])} {values[field]}" if labelled else values[field])
        return dice.pick(self.separators).join(pieces).replace(".. ", ". ").replace(".,", ",")

    def _amount(self, payment: Payment, style: AmountStyle, language: Language) -> str:
        dice, amount, currency = self.dice, payment.amount, payment.currency
        if "currency" in payment.stressed:
            return style.money(amount, currency, name_currency=True)
        if not payment.stressed and dice.random() < self.rounding_rate and amount > 10 * style.unit:
            rounded = round(amount, dice.between(2, 3) - len(str(amount)))
            rounded -= rounded % style.unit
            payment.flaw = payment.flaw or ("sparse" if rounded != amount else "")
            hedge = dice.pick(language.phrases["about"]) + " " if dice.chance(0.6) else ""
            return hedge + style.money(rounded, currency)
        if dice.random() < self.words_rate:
            return style.words(amount, currency, language)
        if dice.random() < self.thousands_rate:
            return style.thousands(amount, currency)
        return style.money(amount, currency)

    def aside(self, payment: Payment, language: Language) -> str:
        """A remark that says nothing about this payment, often with a number or date of its own."""
        dice = self.dice
        amounts, dates = self.styles[language]
        aside = dice.pick(language.phrases["asides"])
        if "{" not in aside:
            return aside
        return aside.format(
            date=dates.write(payment.day + dice.pick([-1, 1]) * dice.between(4, 45)),
            money=amounts.money(self.world.amount(), payment.currency),
            count=dice.between(2, 40),
            code=dice.digits(dice.between(4, 9)),
            time=write_time(dice.between(420, 1260)),
            firm=new_firm(dice, language).name if "{firm}" in aside else "",
            name=dice.pick(language.given_names),
        )
