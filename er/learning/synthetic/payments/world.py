"""What was really paid, and how a second record of it drifts."""

from dataclasses import dataclass
from datetime import date

from er.learning.synthetic.draft import noise_level
from er.learning.synthetic.languages import Language
from er.learning.synthetic.parties import Cast, Party
from er.learning.synthetic.random_source import RandomSource
from er.learning.synthetic.spelling.codes import Reference, ReferenceSeries
from er.learning.synthetic.spelling.dates import draw_start

CURRENCIES = ("EUR", "USD", "GBP", "CHF", "CAD", "AUD", "SEK", "PLN", "INR")
_DECIMALS = {"JPY": 0, "KRW": 0, "IDR": 0, "KWD": 3}
_LAGS: dict[str, dict[str, float]] = {
    "notes": {"none": 4, "near": 4, "settlement": 2.5, "tail": 1, "terms": 0.2},
    "invoices": {"terms": 4, "long": 3, "tail": 2, "settlement": 1},
    "feeds": {"none": 2, "near": 2, "settlement": 3, "tail": 4},
    "documents": {"none": 6, "settlement": 3, "near": 0.5},
    "registers": {"long": 4, "terms": 2, "tail": 1},
    "batches": {"none": 5, "near": 2, "settlement": 3},
}
_DRIFTS: dict[str, dict[str, float]] = {
    "notes": {"none": 5, "fees": 4, "tips": 0.5, "exchange": 0.5, "rounding": 0.7},
    "invoices": {"none": 6, "fees": 2, "discount": 1, "rounding": 0.5},
    "feeds": {"none": 4, "fees": 1.5, "tips": 0.5, "exchange": 4, "rounding": 0.5},
    "documents": {"none": 8, "tips": 1, "rounding": 0.5},
    "registers": {"none": 8, "rounding": 1},
    "batches": {"none": 9, "fees": 0.5, "rounding": 0.5},
}
_LAG_SIGNS = {"invoices": 1, "registers": 1, "documents": -1, "batches": -1}
_LONGEST_LAG = {"none": 0, "near": 3, "settlement": 4, "tail": 20, "terms": 45, "long": 70}


@dataclass(slots=True)
class Payment:
    party: Party
    owner: Party
    amount: int
    currency: str
    day: int
    outgoing: bool
    references: tuple[Reference, ...]
    purpose: str
    # Unlike `day`, the same in both records: what a card memo prints.
    purchase_day: int = 0
    fee: int = 0
    # Fields that must be written in full, because the truth turns on them.
    stressed: tuple[str, ...] = ()
    # Set by whatever makes this record differ from its partner; becomes the pair's kind.
    flaw: str = ""

    def copy(self) -> "Payment":
        # Spelled out because `copy.copy` would be a fifth of the running time.
        facts = (self.party, self.owner, self.amount, self.currency, self.day, self.outgoing, self.references)
        return Payment(*facts, self.purpose, self.purchase_day, self.fee, self.stressed, self.flaw)


class World:
    def __init__(self, rng: RandomSource, languages: list[Language], rows: int, setting: str, genre: str = "") -> None:
        self.rng, self.languages, self.rows, self.setting = rng, languages, rows, setting
        self.noise = noise_level(rng)
        self.cast = Cast(rng, languages, rows, genre)
        self.owners = [self.cast.stranger() for _ in range(rng.pick([1, 3]))] if rng.chance(0.4) else []
        self.currency = rng.weighted({languages[0].currency: 12, rng.pick(CURRENCIES): 6, "KWD": 0.2})
        self.decimals = _DECIMALS.get(self.currency, 2)
        self.unit = 10**self.decimals
        self.foreign_rate = rng.pick([0, 0, 0, 0, 0.1, 0.4]) if self.decimals == 2 else 0
        self.outgoing_rate = 0.0 if setting == "invoices" else rng.pick([1, 1, 0.85, 0.6, 0])
        self.start = draw_start(rng)
        # Busy books cover longer, or nothing would tell their rows apart.
        span = rng.trait("span", {1: 0.6 * (rows < 300), 7: 1.5 * (rows < 2000), 31: 3, 92: 2, 365: 3, 1500: 1})
        self.span = max(span, rows // 300)
        self.amounts = rng.trait("amounts", {"cents": 4, "whole": 1.5, "mixed": 5, "round": 1.5, "equal": 0.3})
        if setting == "registers":
            self.amounts, self.owners = rng.pick(["round", "round", "mixed"]), []
        self.magnitude = rng.uniform(2, 4.5) if genre == "receipt" else rng.uniform(3, 7.5)
        self.magnitude += 4 * (self.decimals == 0 or self.currency in ("INR", "HUF", "RUB"))
        self.spread = rng.uniform(0.6, 1.8)
        self.price_list = [self._round_amount() for _ in range(rng.between(4, 30))]
        self.lag = rng.trait("lag", _LAGS[setting])
        self.longest_lag = _LONGEST_LAG[self.lag]
        self.lag_sign = _LAG_SIGNS.get(setting) or rng.pick([1, -1])
        self.lag_scale = rng.uniform(1.5, 8)
        self.drift = rng.trait("drift", _DRIFTS[setting])
        self.drift_rate = rng.pick([0.3, 0.6, 0.9] if self.drift == "exchange" else [0.05, 0.15, 0.3, 0.6])
        self.drift_width = rng.pick([0.003, 0.01, 0.025, 0.05])
        self.flat_fees = [rng.between(1, 60) * self.unit // 2 or 1 for _ in range(rng.pick([1, 3, 12]))]
        self.fee_share = rng.pick([0, 0, 0, 0.005, 0.014, 0.029])
        self.fee_sign = rng.pick([-1, -1, -1, 1])
        self.series = ReferenceSeries(rng, date.fromordinal(self.start).year, sequential=setting == "invoices")

    def payment(self) -> Payment:
        rng, party = self.rng, self.cast.draw()
        owner = rng.pick(self.owners) if self.owners else self.cast.draw()
        return Payment(
            party=party,
            owner=self.cast.stranger() if owner is party else owner,
            amount=self.amount(),
            currency=rng.pick(CURRENCIES) if rng.random() < self.foreign_rate else self.currency,
            day=self.start + int(rng.random() * self.span),
            outgoing=rng.random() < self.outgoing_rate,
            references=(self.series.issue(),),
            purpose=rng.pick(rng.pick(self.languages).phrases["purposes"]),
        )

    def another(self, payment: Payment) -> Payment:
        """A separate payment that is the same in all but its reference."""
        other = payment.copy()
        other.references = (self.series.issue(),)
        return other

    def amount(self) -> int:
        rng, style = self.rng, self.amounts
        if style == "equal":
            return self.price_list[0]
        if style == "mixed":
            style = rng.pick(["cents", "cents", "whole", "round"])
        if style == "round":
            return rng.skewed(self.price_list) if rng.chance(0.6) else self._round_amount()
        size = rng.lognormvariate(self.magnitude, self.spread) + 1
        return int(size) * self.unit if style == "whole" else int(size * self.unit)

    def echo(self, payment: Payment, exact_amount: bool = False) -> Payment:
        """The same payment as the other side's books have it."""
        echo = payment.copy()
        echo.day += self.lag_sign * self._days_late()
        payment.purchase_day = echo.purchase_day = min(payment.day, echo.day)
        if self.drift != "none" and not exact_amount and self.rng.random() < self.drift_rate:
            self._drift(echo)
        return echo

    def _round_amount(self) -> int:
        size = int(self.rng.lognormvariate(self.magnitude, self.spread)) + 5
        step = 5 * 10 ** max(len(str(size)) - self.rng.between(2, 3), 0)
        return size // step * step * self.unit

    def _days_late(self) -> int:
        rng = self.rng
        match self.lag:
            case "near":
                return rng.between(-3, 3) if rng.chance(self.lag_scale / 8) else 0
            case "settlement":
                return rng.pick([0, 0, 1, 1, 1, 2, 2, 3, 4])
            case "tail":
                return int(rng.expovariate(1 / self.lag_scale))
            case "terms":
                return max(int(rng.gauss(30, self.lag_scale)), 0) if rng.chance(0.8) else rng.between(0, 60)
            case "long":
                return int(rng.expovariate(1 / 25))
        return rng.between(-2, 2) if rng.chance(0.01 * self.noise) else 0

    def _drift(self, echo: Payment) -> None:
        rng, amount = self.rng, echo.amount
        match self.drift:
            case "fees":
                fee = round(amount * self.fee_share) or rng.pick(self.flat_fees)
                echo.fee = fee if fee * 4 < amount else 0
                echo.amount += self.fee_sign * echo.fee
            case "tips":
                echo.amount = round(amount / rng.pick([1.05, 1.1, 1.125, 1.15, 1.18, 1.2]))
            case "exchange":
                echo.amount = round(amount * (1 + rng.gauss(0, self.drift_width)))
            case "discount":
                echo.amount = round(amount * rng.pick([0.98, 0.98, 0.97, 0.99]))
            case "rounding":
                echo.amount = round(amount / self.unit) * self.unit or amount
        if echo.amount != amount:
            echo.flaw = "fee" if echo.fee else "drift"
