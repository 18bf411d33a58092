"""Payments as rows of a structured table."""

from er.learning.synthetic.draft import Row
from er.learning.synthetic.languages import usable_phrases
from er.learning.synthetic.payments.memos import MemoStyle
from er.learning.synthetic.payments.world import CURRENCIES, Payment, World
from er.learning.synthetic.spelling.amounts import AmountStyle
from er.learning.synthetic.spelling.codes import REFERENCE_FORMS, quote_account, quote_reference
from er.learning.synthetic.spelling.dates import DateStyle, write_time
from er.learning.synthetic.spelling.names import COMPLETE_FORMS, NAME_FORMS, write_name
from er.learning.synthetic.spelling.typos import recase

SIGNS = {"unsigned": 4, "signed": 5, "opposite": 0.8, "debit_credit": 1, "direction": 1}
_NEGATIVES = {"-{}": 12, "−{}": 0.5, "({})": 1, "{}-": 0.5}
_DIRECTIONS = (("Debit", "Credit"), ("DR", "CR"), ("D", "C"), ("out", "in"), ("DBIT", "CRDT"))
_EXTRAS = ("balance", "category", "status", "serial", "time", "second_date", "purpose")


class Feed:
    """`columns` says what is shown; a second-hand feed is someone's retyped copy of the facts."""

    def __init__(self, world: World, columns: set[str], sign: str, second_hand: bool = False) -> None:
        dice = self.dice = world.dice
        language = world.languages[0]
        self.world, self.columns, self.sign = world, set(columns), sign
        if world.foreign_rate:
            self.columns.add("currency")
        self.fields = self.columns - {"memo", "weak_memo", "memo_reference"}
        self.memo = None
        if columns & {"memo", "weak_memo"}:
            self.memo = MemoStyle(world, "memo_reference" in columns, weak="weak_memo" in columns)
            self.fields |= {"party", "reference"} if "memo_reference" in columns else {"party"}
        if sign != "unsigned":
            self.fields.add("direction")
        self.amounts, self.dates = AmountStyle(dice, language, world.decimals), DateStyle(dice, language)
        self.currency_in_amount = dice.chance(0.15) and "word" not in self.amounts.currency_forms
        self.converts = world.foreign_rate > 0 and not second_hand and dice.chance(0.35)
        self.exchange_rates = {currency: dice.uniform(0.6, 1.6) for currency in CURRENCIES}
        self.negative, self.directions = dice.weighted(_NEGATIVES), dice.pick(_DIRECTIONS)
        self.name_forms = dice.habit(NAME_FORMS, 3) + ["full"] * 3 if second_hand else ["full"]
        if not second_hand and dice.chance(0.15):
            self.name_forms = [dice.pick(["initial", "reversed", "ascii", "truncated"])]
        self.reference_forms = dice.habit(REFERENCE_FORMS, 3) if second_hand else ["exact"]
        self.account_form = dice.weighted({"whole": 8, "spaced": 1, "masked": 1, "domestic": second_hand * 2})
        self.case = dice.weighted({"kept": 5, "upper": 1})
        self.typo_rate = 0.03 * world.noise * second_hand
        self.gap_rate = dice.pick([0, 0, 0.02, 0.1]) * world.noise * (1 if second_hand else 0.3)
        self.reference_rate = dice.pick([0.5, 0.85, 1, 1]) if second_hand else 1
        self.shows_fee = second_hand and world.drift == "fees" and dice.chance(0.5)
        self.extras = dice.sample(_EXTRAS, dice.pick([0, 0, 0, 1, 1, 2, 3]))
        self.timestamped = dice.chance(0.06)
        self.labels = usable_phrases(dice, "banking", "labels")

    def write(self, payment: Payment) -> Row:
        dice, columns, stressed = self.dice, self.columns, payment.stressed
        row: Row = {}
        if "date" in columns:
            row["date"] = self.dates.write(payment.day)
            if self.timestamped:
                row["date"] += f" {write_time(dice.between(0, 1439))}:{dice.between(10, 59)}"
        self._write_money(row, payment)
        if "party" in columns:
            form = dice.pick(COMPLETE_FORMS if stressed and len(self.name_forms) > 1 else self.name_forms)
            row["party"] = recase(write_name(dice, payment.party, form, self.typo_rate), self.case)
        if "owner" in columns:
            row["owner"] = recase(payment.owner.name, self.case)
        if "account" in columns:
            row["account"] = quote_account(dice, payment.party.account, self.account_form)
            if "owner" in columns:
                row["owner_account"] = quote_account(dice, payment.owner.account, self.account_form)
        if "reference" in columns:
            quoted = payment.references if "reference" in stressed or dice.random() < self.reference_rate else ()
            form = dice.pick(self.reference_forms)
            row["reference"] = ", ".join([quote_reference(dice, reference, form) for reference in quoted])
        if self.memo:
            row["memo"] = self.memo.write(payment)
        for extra in self.extras:
            row[extra] = self._extra(extra, payment)
        if not stressed and dice.random() < self.gap_rate:
            lost = dice.pick(list(row))
            row[lost] = ""
            payment.flaw = payment.flaw or ("sparse" if lost in self.fields else "")
        return row

    def _write_money(self, row: Row, payment: Payment) -> None:
        amount, currency = payment.amount, payment.currency
        foreign = self.converts and currency != self.world.currency
        if foreign:
            amount, currency = round(amount * self.exchange_rates[currency]), self.world.currency
        inline = self.currency_in_amount
        text = (
            self.amounts.money(amount, currency, "currency" in self.columns) if inline else self.amounts.figures(amount)
        )
        if self.sign == "debit_credit":
            row["debit"], row["credit"] = (text, "") if payment.outgoing else ("", text)
        else:
            negative = self.sign == ("signed" if payment.outgoing else "opposite")
            row["amount"] = self.negative.format(text) if negative else text
        if self.sign == "direction":
            row["direction"] = self.directions[not payment.outgoing]
        if "currency" in self.columns and not inline:
            row["currency"] = currency
        if self.converts:
            row["original_amount"] = self.amounts.figures(payment.amount) if foreign else ""
            row["original_currency"] = payment.currency if foreign else ""
        if self.shows_fee:
            row["fee"] = self.amounts.figures(payment.fee) if payment.fee else ""

    def _extra(self, role: str, payment: Payment) -> str:
        dice = self.dice
        match role:
            case "balance":
                return self.amounts.figures(dice.between(1, 40 * self.world.price_list[0]))
            case "serial":
                return dice.digits(11)
            case "time":
                return write_time(dice.between(0, 1439))
            case "second_date":
                later = 30 if self.world.setting == "invoices" else dice.between(0, 2)
                return self.dates.write(payment.day + later)
            case "purpose":
                return payment.purpose
        return dice.skewed(self.labels[role])
