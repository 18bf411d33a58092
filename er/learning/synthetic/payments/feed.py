"""Payments as rows of a structured table, with the description that a bank prints beside each."""

from er.learning.synthetic.draft import DraftRow
from er.learning.synthetic.languages import bank, usable_phrases
from er.learning.synthetic.payments.world import CURRENCIES, Payment, World
from er.learning.synthetic.spelling.amounts import AmountStyle
from er.learning.synthetic.spelling.codes import REFERENCE_FORMS, quote_account, quote_reference
from er.learning.synthetic.spelling.dates import DateStyle, write_time
from er.learning.synthetic.spelling.names import COMPLETE_FORMS, NAME_FORMS, initials, write_name
from er.learning.synthetic.spelling.typos import recase

SIGNS = {"unsigned": 4, "signed": 5, "opposite": 0.8, "debit_credit": 1, "direction": 1}
_NEGATIVES = {"-{}": 12, "−{}": 0.5, "({})": 1, "{}-": 0.5}
_DIRECTIONS = (("Debit", "Credit"), ("DR", "CR"), ("D", "C"), ("out", "in"), ("DBIT", "CRDT"))
_EXTRAS = ("balance", "category", "status", "serial", "time", "second_date", "purpose")


class Feed:
    """`columns` says what is shown; a second-hand feed is someone's retyped copy of the facts."""

    def __init__(self, world: World, columns: set[str], sign: str, second_hand: bool = False) -> None:
        rng = self.rng = world.rng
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
        self.amounts, self.dates = AmountStyle(rng, language, world.decimals), DateStyle(rng, language)
        self.currency_in_amount = rng.chance(0.15) and "word" not in self.amounts.currency_forms
        self.converts = world.foreign_rate > 0 and not second_hand and rng.chance(0.35)
        self.exchange_rates = {currency: rng.uniform(0.6, 1.6) for currency in CURRENCIES}
        self.negative, self.directions = rng.weighted(_NEGATIVES), rng.pick(_DIRECTIONS)
        self.name_forms = rng.habit(NAME_FORMS, 3) + ["full"] * 3 if second_hand else ["full"]
        if not second_hand and rng.chance(0.15):
            self.name_forms = [rng.pick(["initial", "reversed", "ascii", "truncated"])]
        self.reference_forms = rng.habit(REFERENCE_FORMS, 3) if second_hand else ["exact"]
        self.account_form = rng.weighted({"whole": 8, "spaced": 1, "masked": 1, "domestic": second_hand * 2})
        self.case = rng.weighted({"kept": 5, "upper": 1})
        self.typo_rate = 0.03 * world.noise * second_hand
        self.gap_rate = rng.pick([0, 0, 0.02, 0.1]) * world.noise * (1 if second_hand else 0.3)
        self.reference_rate = rng.pick([0.5, 0.85, 1, 1]) if second_hand else 1
        self.shows_fee = second_hand and world.drift == "fees" and rng.chance(0.5)
        self.extras = rng.sample(_EXTRAS, rng.pick([0, 0, 0, 1, 1, 2, 3]))
        self.timestamped = rng.chance(0.06)
        self.labels = usable_phrases(rng, "banking", "labels")

    def write(self, payment: Payment) -> DraftRow:
        rng, columns, stressed = self.rng, self.columns, payment.stressed
        row: DraftRow = {}
        if "date" in columns:
            row["date"] = self.dates.write(payment.day)
            if self.timestamped:
                row["date"] += f" {write_time(rng.between(0, 1439))}:{rng.between(10, 59)}"
        self._write_money(row, payment)
        if "party" in columns:
            form = rng.pick(COMPLETE_FORMS if stressed and len(self.name_forms) > 1 else self.name_forms)
            row["party"] = recase(write_name(rng, payment.party, form, self.typo_rate), self.case)
        if "owner" in columns:
            row["owner"] = recase(payment.owner.name, self.case)
        if "account" in columns:
            row["account"] = quote_account(rng, payment.party.account, self.account_form)
            if "owner" in columns:
                row["owner_account"] = quote_account(rng, payment.owner.account, self.account_form)
        if "reference" in columns:
            quoted = payment.references if "reference" in stressed or rng.random() < self.reference_rate else ()
            form = rng.pick(self.reference_forms)
            row["reference"] = ", ".join([quote_reference(rng, reference, form) for reference in quoted])
        if "purpose" in columns:
            row["purpose"] = payment.purpose
        if self.memo:
            row["memo"] = self.memo.write(payment)
        for extra in self.extras:
            row[extra] = self._extra(extra, payment)
        if not stressed and rng.random() < self.gap_rate:
            lost = rng.pick(list(row))
            row[lost] = ""
            payment.flaw = payment.flaw or ("sparse" if lost in self.fields else "")
        return row

    def _write_money(self, row: DraftRow, payment: Payment) -> None:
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
        rng = self.rng
        match role:
            case "balance":
                return self.amounts.figures(rng.between(1, 40 * self.world.price_list[0]))
            case "serial":
                return rng.digits(11)
            case "time":
                return write_time(rng.between(0, 1439))
            case "second_date":
                later = 30 if self.world.setting == "invoices" else rng.between(0, 2)
                return self.dates.write(payment.day + later)
            case "purpose":
                return payment.purpose
        return rng.skewed(self.labels[role])


class MemoStyle:
    def __init__(self, world: World, with_reference: bool, weak: bool = False) -> None:
        rng = self.rng = world.rng
        self.world, self.weak = world, weak
        words = bank("banking", "memos")
        self.channels = rng.sample(rng.ours(words["channels"]), 4)
        self.processors = rng.ours(words["processors"])
        self.name_forms = rng.habit({**NAME_FORMS, "ascii": 8, "truncated": 3, "given": 0.1, "nickname": 0.1}, 2)
        self.reference_forms = rng.habit(REFERENCE_FORMS, 2)
        self.reference_rate = rng.pick([0.5, 0.8, 1]) * with_reference
        self.channel_rate, self.purpose_rate = rng.pick([0, 0.6, 1]), rng.pick([0, 0.3, 0.8])
        self.city_rate, self.trace_rate = rng.pick([0, 0, 0.6]), rng.pick([0, 0.3, 0.9])
        self.card_date_rate = rng.pick([0, 0, 0.7]) * (world.lag in ("settlement", "tail"))
        self.channel_first = rng.chance(0.7)
        self.case = rng.pick(["upper", "upper", "kept"])
        self.width = rng.pick([12, 16, 20, 99] if weak else [22, 32, 40, 200, 200, 200])
        self.dates = DateStyle(rng, world.languages[0], variety=1)

    def write(self, payment: Payment) -> str:
        rng = self.rng
        words = self._weak_words(payment) if self.weak and not payment.stressed else self._words(payment)
        memo = recase(" ".join(words), self.case)
        return memo if payment.stressed or rng.chance(0.2) else memo[: self.width]

    def _words(self, payment: Payment) -> list[str]:
        rng, party = self.rng, payment.party
        form = rng.pick(COMPLETE_FORMS if "party" in payment.stressed else self.name_forms)
        words = [write_name(rng, party, form, 0.01 * self.world.noise)]
        if not party.given and rng.random() < self.city_rate:
            words[0] = (rng.pick(self.processors) if rng.chance(0.3) else "") + words[0]
            words.append(rng.pick(party.language.cities))
        if "reference" in payment.stressed or rng.random() < self.reference_rate:
            words += [quote_reference(rng, one, rng.pick(self.reference_forms)) for one in payment.references]
        if rng.random() < self.purpose_rate:
            words.append(payment.purpose)
        if rng.random() < self.card_date_rate:
            words.append(self.dates.write(payment.purchase_day or payment.day - rng.between(0, 3)))
        if rng.random() < self.trace_rate:
            words.append(rng.pick(["", "#", "*", "REF ", rng.letters(2)]) + rng.digits(rng.between(4, 10)))
        if rng.random() < self.channel_rate:
            words.insert(0 if self.channel_first else len(words), rng.pick(self.channels))
        return words

    def _weak_words(self, payment: Payment) -> list[str]:
        """Little more than initials; what both banks repeat comes from the payment itself."""
        rng, party = self.rng, payment.party
        serial = int(payment.references[0].number)
        words = [" ".join(initials(party.name)) if serial % 3 else write_name(rng, party, "initial")]
        if rng.chance(0.75):
            words.append(payment.purpose)
        if serial % 5 < 2 and rng.chance(0.7):
            words.append(f"{serial * 2654435761 % 16**6:x}")
        if rng.chance(0.8):
            words.append(rng.pick(self.channels))
        return words
