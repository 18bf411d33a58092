"""Amounts as a kind of field: gathered from columns and texts, and compared within fees, typos and tolerances."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from er.arrays import is_among, numbered, run_heads, scatter
from er.fields.amount.cells import Money
from er.fields.amount.recall import RecalledAmounts
from er.fields.comparison import Comparison, ComparisonLevels, Level, Pairs, Parameters, value_hashes
from er.fields.readings import BestReading, density, first_of_rows, likeliest, share_of_others, stacked
from er.fields.scan import Mentions, scan
from er.fields.side import FieldKind, Side, TypedCells, both_state
from er.fields.summary import fees_and_currencies

# Amounts are compared as whole thousandths, the smallest unit that currencies use.
UNIT = 1000
LARGEST_FEE = 40 * UNIT
# Where most amounts are this large, people write 35 for 35,000.
THOUSANDS_UNSAID_FROM = 10_000
LEAST_FIGURE, MOST_CLAIMS = 0.1, 6
BESIDE_A_COLUMN = 0.2
WITH_CENTS = 0.75 * BESIDE_A_COLUMN
USUAL_SHARE = 0.25
IS_WORKED = pl.col("role") == "worked"
GRAINS = np.array([1, 10, 100, 500, 1000, 5000, 10_000, 50_000, 100_000, 1_000_000])
BANDS = np.array([0.002, 0.006, 0.015, 0.03, 0.06, 0.12, 0.25, 0.5])
BAND_WIDTHS = np.diff(BANDS, prepend=0, append=BANDS[-1] + 4).astype(np.float32)
BAND_SHARES = (0.002, 0.003, 0.004, 0.004, 0.003, 0.002, 0.002, 0.001)

LEVELS = ComparisonLevels(
    *(
        Level(f"{side}_{band}", share, "amounts differ by {gap}", agrees=band <= 0.06)
        for side in ("below", "above")
        for band, share in zip(BANDS, BAND_SHARES, strict=True)
    ),
    Level("far", 0.008, "amounts differ by {gap}", agrees=False),
    Level("same", 0.85, "same amount"),
    Level("gross", 0.02, "same amount once the fee is counted"),
    Level("rounded", 0.02, "amounts differ by {gap}, as if rounded"),
    Level("swapped", 0.006, "amounts differ by {gap}, as if two digits were swapped"),
    Level("fee_below", 0.02, "amounts differ by {gap}, like a fee"),
    Level("fee_above", 0.005, "amounts differ by {gap}, like a fee"),
    Level("digit", 0.002, "amounts differ by {gap}, in one digit", agrees=False),
    Level("scaled", 0.0005, "one amount is a power of ten times the other", agrees=False),
    Level("same_figure", 0.0005, "same figure in another currency", agrees=False),
    Level("other_currency", 0.01, "other currency", agrees=False),
    Level("unclear", 0.01, "no such amount found", agrees=False),
    Level("worked", 0.03, "same amount, once worked out"),
    Level("percent", 0.008, "amounts differ by {gap}, a round percentage"),
    Level("multiple", 0.004, "one amount is a few times the other", agrees=False),
    prior_strength=20,
)
SETTLED = LEVELS.among("same", "gross", "worked")
BANDED = LEVELS.among(*(f"{side}_{band}" for side in ("below", "above") for band in BANDS))  # near, and no more


def in_units(values: pl.Series | np.ndarray) -> np.ndarray:
    return np.rint(np.asarray(values) * UNIT).astype(np.int64)


def grain_of(units: np.ndarray) -> np.ndarray:
    """The roundest step that each amount is a multiple of."""
    grain = np.ones_like(units)
    for step in GRAINS[1:]:
        grain[units % step == 0] = step
    return grain


def with_digits_swapped(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each amount with any two neighbouring digits swapped: its place in `amounts`, and the new value."""
    units, place = in_units(amounts)[:, None], 10 ** np.arange(1, 9)
    low, high = units // place % 10, units // (10 * place) % 10
    swapped = units + 9 * place * (low - high)
    owner, _ = np.nonzero(changed := swapped != units)
    return owner, swapped[changed] / UNIT


class Amounts(BestReading):
    kind = "amount"
    levels = LEVELS

    def __init__(self, records: Side, notes: Side) -> None:
        # A figure with cents in a bank's text may be the amount before fees, or in another currency.
        stated = records["amounts"].filter(~IS_WORKED, (pl.col("role") != "aside") | (WEIGHT >= WITH_CENTS))
        super().__init__(stated, _fitting(notes, np.unique(stated["value"].to_numpy())), records.rows, notes.rows)
        mine, theirs = self.records.items, self.notes.items
        self.values = value_hashes(first_of_rows(mine, 1), "value", records.rows)
        self.record_units, self.note_units = in_units(mine["value"]), in_units(theirs["value"])
        self.record_logs, self.note_logs = (np.log(u + 1.0) for u in (self.record_units, self.note_units))
        self.record_grain, self.note_grain = grain_of(self.record_units), grain_of(self.note_units)
        self.record_gross, self.note_gross = ((items["role"] == "gross").to_numpy() for items in (mine, theirs))
        self.note_worked = (theirs["role"] == "worked").to_numpy()
        self.is_booked = is_among(self.note_units, self.record_units)
        self.is_noted = is_among(self.record_units, self.note_units[~self.note_worked])
        self.claim, self.claims, self.figures = _claims(theirs, self.is_booked, notes)
        self.recalled = RecalledAmounts(notes, mine["value"].to_numpy())
        main = run_heads(self.records.row)
        self.main_value = np.zeros(records.rows)
        self.main_value[self.records.row[main]] = mine["value"].to_numpy()[main]
        self.main_noted = scatter(self.records.row[main], self.is_noted[main], records.rows, False)
        self.crowding = density(self.record_logs, self.record_logs, reach=0.15, usual=0.2)
        self.repeats = share_of_others(self.record_units, self.records.weight, records.rows)
        self.record_currency, self.note_currency, self.clash = _currency_clashes(mine["currency"], theirs["currency"])

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        [amounts] = super().compare(pairs, parameters)
        amounts.details["recalled"] = self.recalled.holds(pairs.note, self.main_value[pairs.record])
        amounts.details["main_noted"] = self.main_noted[pairs.record].astype(np.float32)
        return [amounts]

    def grade(self, record: np.ndarray, note: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mine, theirs = self.record_units[record], self.note_units[note]
        gap = theirs - mine
        apart = np.abs(gap)
        ratio = np.abs(self.note_logs[note] - self.record_logs[record])
        band = np.searchsorted(BANDS, ratio)
        level = np.where(band == len(BANDS), LEVELS["far"], 1 + band + len(BANDS) * (gap > 0))
        span = BAND_WIDTHS[band]  # the width of the level, in the log of the amount

        def mark(name: str, chosen: np.ndarray, units: np.ndarray | float) -> None:
            level[chosen] = LEVELS[name]
            span[chosen] = units / (mine[chosen] + 1.0)

        # Later marks win, so the strongest explanation of a gap comes last.
        tenfold = np.flatnonzero(np.abs(ratio / np.log(10) - np.rint(ratio / np.log(10))) < 1e-4)
        mark("scaled", tenfold, self.record_grain[record[tenfold]] * 4.0)
        times = np.exp(np.minimum(ratio, 3))
        multiple = np.flatnonzero((ratio > 0.5) & (times < 9.5) & (np.abs(times - np.rint(times)) < 1e-3))
        mark("multiple", multiple, self.record_grain[record[multiple]] * 8.0)
        one_digit, swapped = _slips(mine, theirs, apart)
        mark("digit", one_digit, self.record_grain[record[one_digit]] * 15.0)
        percent = _round_percentages(mine, theirs, ratio)
        mark("percent", percent, np.minimum(self.record_grain[record[percent]] * 60.0, 0.5 * mine[percent]))
        fee = np.flatnonzero((apart <= LARGEST_FEE) & (apart % (UNIT // 4) == 0) & (ratio < 0.7))
        for name, chosen in (("fee_below", fee[gap[fee] < 0]), ("fee_above", fee[gap[fee] > 0])):
            # Large fees are rarer than small ones, so each stands for a wider stretch of amounts.
            steps = 4 + 1.5 * apart[chosen] / UNIT
            mark(name, chosen, np.minimum(self.record_grain[record[chosen]], 2 * UNIT) * steps)
        mark("swapped", swapped, self.record_grain[record[swapped]] * 2.0)
        close = np.flatnonzero(ratio < 0.1)
        step, finer = self.note_grain[note[close]], self.record_grain[record[close]]
        coarse = np.maximum(step, finer)
        rounded = ((step != finer) & (2 * apart[close] <= coarse)) | (apart[close] < np.minimum(coarse, UNIT))
        rounded |= apart[close] <= UNIT // 50
        rounded &= (ratio[close] < 0.05) | (apart[close] <= 5 * UNIT)
        mark("rounded", close[rounded], np.maximum(4 * apart[close[rounded]], UNIT // 10))
        same = np.flatnonzero(gap == 0)
        mark("same", same, self.record_grain[record[same]] * 0.4)
        level[same[self.record_gross[record[same]] | self.note_gross[note[same]]]] = LEVELS["gross"]
        worked = np.flatnonzero(self.note_worked[note])
        level[worked] = np.where(gap[worked] == 0, LEVELS["worked"], LEVELS["far"])

        chance = self.crowding[record] * span + self.repeats[record]
        chance[level == LEVELS["far"]] = 0.7
        chance[level == LEVELS["scaled"]] += 0.02
        clash = self.clash[self.record_currency[record], self.note_currency[note]]
        level[clash] = np.where(gap[clash] == 0, LEVELS["same_figure"], LEVELS["other_currency"])
        chance[clash] = np.where(gap[clash] == 0, np.maximum(chance[clash], 0.2), 0.7)
        return level, chance, gap / UNIT

    def details(self, record: np.ndarray, note: np.ndarray) -> dict[str, np.ndarray]:
        row = self.notes.row[note]
        details = {
            "ratio": np.abs(self.note_logs[note] - self.record_logs[record]),
            "reading": self.notes.weight[note],
            "roundness": np.log10(self.record_grain[record]) - self.record_logs[record] / np.log(10),
            "booked": self.is_booked[note],
            "noted": self.is_noted[record],
            "claim": self.claim[note],
            "claims": self.claims[row],
            "figures": self.figures[row],
        }
        return {name: values.astype(np.float32) for name, values in details.items()}


def _fitting(notes: Side, booked: np.ndarray) -> pl.DataFrame:
    """The notes' stated amounts, and those of their workings that come to an amount that is `booked`."""
    stated, worked = notes["amounts"].filter(~IS_WORKED), notes["amounts"].filter(IS_WORKED)
    if np.median(booked) >= THOUSANDS_UNSAID_FROM:
        worked = pl.concat([worked, *_with_thousands(notes, booked)])
    # Among many records, almost any working meets one by chance.
    worked = worked.filter(min(len(booked) / 10_000, 0.25) <= WEIGHT)
    value = worked["value"].to_numpy()
    nearest = booked[np.searchsorted((booked[1:] + booked[:-1]) / 2, value)]
    is_rounded = (nearest % 1 == 0) & (nearest >= 1000) & (value % 1 > 0)
    worked = worked.with_columns(value=nearest).filter(np.abs(nearest - value) < np.where(is_rounded, 1, 0.015))
    return pl.concat([stated, worked.join(stated, on=["row", "value"], how="anti", maintain_order="left")])


def _with_thousands(notes: Side, booked: np.ndarray) -> Iterator[pl.DataFrame]:
    """The notes' amounts in thousands or tens of thousands, if many of them are booked so."""
    amounts = notes["amounts"]
    # A column with cents that is a thousand times too small has a misread decimal mark.
    is_whole = (amounts.filter(pl.col("base").is_null(), ~IS_WORKED)["value"] % 1 == 0).all()
    small = amounts.filter(pl.col("base").is_not_null() | is_whole, VALUE < 10 * THOUSANDS_UNSAID_FROM)
    for factor in (1000, 10_000):
        scaled = small.with_columns((VALUE * factor).round(2), role=pl.lit("worked"))
        is_booked = np.isin(scaled["value"].to_numpy(), booked) & (small["role"] == "amount").to_numpy()
        if scaled["row"].filter(is_booked).n_unique() >= USUAL_SHARE * notes.rows:
            yield scaled


def _claims(readings: pl.DataFrame, is_booked: np.ndarray, notes: Side) -> tuple[np.ndarray, ...]:
    """Which payment of its note each reading tells of, and for each note how many payments and figures it has.

    A note tells of several payments if several of its figures are booked. Any other reading goes with the first.
    """
    least = pl.when(pl.col("base").has_nulls().over("row")).then(LEAST_FIGURE * BESIDE_A_COLUMN).otherwise(LEAST_FIGURE)
    is_figure = (least <= WEIGHT) & pl.col("role").is_in(["amount", "aside", "worked"])
    row = readings["row"].to_numpy()
    figures = np.bincount(readings.filter(is_figure & ~IS_WORKED)["row"].to_numpy(), minlength=notes.rows)
    booked = readings.with_row_index().filter(is_figure, is_booked & (figures[row] > 1) & (figures[row] <= MOST_CLAIMS))
    number = pl.col("index").min().over("row", "base").rank("dense").over("row") - 1
    claim, claims = np.zeros(readings.height, np.int8), np.zeros(notes.rows, np.int8)
    claim[booked["index"].to_numpy()] = booked.select(number).to_series().to_numpy()
    np.maximum.at(claims, row, claim + is_booked)
    return claim, claims, figures


def _round_percentages(mine: np.ndarray, theirs: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Where one amount is the other plus or less a whole percentage, to the cent, as with a tax or a discount."""
    near = np.flatnonzero((ratio > 0.009) & (ratio < 0.36))
    is_exact = np.zeros(len(near), bool)
    for base, result in ((mine[near], theirs[near]), (theirs[near], mine[near])):
        is_exact |= np.abs(np.rint(100 * result / base) * base / 100 - result) <= UNIT / 200
    return near[is_exact]


def _slips(mine: np.ndarray, theirs: np.ndarray, apart: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the amounts differ in one digit, and where by two neighbouring digits swapped."""
    place = (10 ** np.floor(np.log10(np.maximum(apart, 1)))).astype(np.int64)
    lower = np.maximum(place // 10, 1)
    short = np.flatnonzero((apart % lower == 0) & (apart > 0))
    mine, theirs, apart, place = mine[short], theirs[short], apart[short], place[short]
    single = apart % place == 0
    one_digit = single & (mine // (10 * place) == theirs // (10 * place))
    unit = np.where(single, place, lower[short])
    swapped = (mine // unit % 10 == theirs // (10 * unit) % 10) & (theirs // unit % 10 == mine // (10 * unit) % 10)
    swapped &= mine // (100 * unit) == theirs // (100 * unit)
    return short[one_digit], short[swapped]


def _currency_clashes(mine: pl.Series, theirs: pl.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each reading's currency as a number, and a table of which two cannot be the same."""
    names, number = numbered(pl.concat([mine, theirs]).fill_null(""))
    codes = [set(name.split()) for name in names]
    clash = np.array([[bool(one and other and not one & other) for other in codes] for one in codes])
    return number[: len(mine)], number[len(mine) :], clash


LAYOUT = {"value": pl.Float64, "negative": pl.Boolean, "currency": pl.String, "weight": pl.Float32, "role": pl.String}
# For a figure in a text: itself, or the written figure that it was worked out from.
LAYOUT |= {"base": pl.Float64}
LARGEST_AMOUNT = 1e14
ROW, WEIGHT, VALUE = pl.col("row"), pl.col("weight"), pl.col("value")


def gather_amounts(money: list[Money], texts: dict[str, Mentions]) -> pl.DataFrame:
    """The first of `money` is the main amount. Other columns and figures in text weigh less."""
    parts = []
    for at, each in enumerate(money):
        values = each.values.with_row_index("row").with_columns(role=pl.lit("amount"), negative=VALUE < 0, base=None)
        if each.role == "fee" and at:
            main = (
                money[0].values.with_row_index("row").with_columns(fee=each.values["value"].abs(), negative=VALUE < 0)
            )
            main = main.filter(pl.col("fee") > 0).with_columns(weight=0.5, role=pl.lit("gross"), base=None)
            # Two sources, so that the tables can show whether their fees come on top.
            for sign, source in ((1, each.column), (-1, f"{each.column}/net")):
                parts.append(main.with_columns(value=VALUE.abs() + sign * pl.col("fee"), source=pl.lit(source)))
            continue
        weight = 1.0 if at == 0 else 0.8 if each.role == "original" else 0.3
        parts.append(values.with_columns(source=pl.lit(each.column), weight=weight))
        parts.append(values.with_columns(value="other_value", source=pl.lit(f"{each.column}/other"), weight=weight / 2))
    has_column = pl.lit(money[0].values["value"].is_not_null()).gather(ROW) if money else pl.lit(False)
    for name, mentions in texts.items():
        worked = mentions.workings.with_columns(role=pl.lit("worked"), weight=WEIGHT / 2)
        read = [mentions.amounts, _net_of_fees(mentions.amounts), worked]
        found = pl.concat(read, how="diagonal_relaxed")
        found = found.with_columns(source=pl.format("{}/{}", pl.lit(name), "role"), negative=False)
        if money:
            # A bare figure beside an amount may be one of its parts, but in a bank's text it is just a number.
            is_bare = has_column & ((WEIGHT < 0.6) | pl.col("currency").is_null()) & ~IS_WORKED
            found = found.filter((WEIGHT >= LEAST_FIGURE) | IS_WORKED)
            found = found.with_columns(role=pl.when(is_bare).then(pl.lit("aside")).otherwise("role"))
        parts.append(found.with_columns(weight=WEIGHT * pl.when(has_column).then(BESIDE_A_COLUMN).otherwise(1)))
        if money and mentions.percentages.height:
            parts += _around_percentages(money[0], mentions.percentages, f"{name}/worked")
    return stacked(LAYOUT, parts).with_columns(VALUE.abs()).filter(VALUE > 0, VALUE < LARGEST_AMOUNT)


def _around_percentages(money: Money, percentages: pl.DataFrame, source: str) -> Iterator[pl.DataFrame]:
    """A column's amount before and after a percentage that the row's text states, such as a discount."""
    own, share = money.values[percentages["row"]], percentages["value"] / 100
    for factor in (1 - share, 1 + share, 1 / (1 - share), 1 / (1 + share)):
        worked = own.with_columns(percentages["row"], (VALUE * factor).round(2), weight=0.4)
        yield worked.with_columns(role=pl.lit("worked"), negative=VALUE < 0, base=None, source=pl.lit(source))


def _scanned_memos(cells: TypedCells) -> dict[str, Mentions]:
    """Short notes beside an amount seldom hold figures, but those that do explain it or take its place."""
    memos = {name: cells.columns["name"][name] for name in sorted(cells.memos) if cells.money}
    has_figure = {name: column.str.contains(r"\d").fill_null(False) for name, column in memos.items()}
    return {name: scan(memos[name].set(~has, None)) for name, has in has_figure.items() if has.any()}


def _net_of_fees(amounts: pl.DataFrame) -> pl.DataFrame:
    """What is left of a note's amount once its stated fee is taken, which is what the bank may show."""
    fees = likeliest(amounts.filter(role="fee"), 1)[["row", "value"]].rename({"value": "fee"})
    net = likeliest(amounts.filter(role="amount"), 1).join(fees, on="row", maintain_order="left")
    return net.select("row", "currency", value=VALUE - pl.col("fee"), role=pl.lit("gross"), weight=WEIGHT / 4)


def stated_fees_and_currencies(money: list[Money], texts: dict[str, Mentions], rows: int) -> pl.DataFrame:
    """Each row's fee and currency, from its columns or else from its text."""
    in_text = [fees_and_currencies(found, rows) for found in texts.values()]
    fees = [each.values["value"].abs() for each in money if each.role == "fee"] + [found["fee"] for found in in_text]
    currencies = [each.values["currency"] for each in money[:1]] + [found["currency"] for found in in_text]
    return pl.select(
        fee=pl.coalesce(*fees, pl.repeat(None, rows, dtype=pl.Float64)),
        currency=pl.coalesce(*currencies, pl.repeat(None, rows, dtype=pl.String)).str.head(3),
    )


AMOUNTS = FieldKind(
    "amounts",
    read=lambda cells: gather_amounts(cells.money, cells.texts | _scanned_memos(cells)),
    comparer=Amounts,
    comparisons={
        "amount": (
            *("gap", "ratio", "reading", "roundness", "booked", "noted", "claim", "claims", "figures"),
            *("recalled", "main_noted"),
        )
    },
    flags={
        "amount_same": ("amount", SETTLED),
        "amount_fee": ("amount", LEVELS.among("fee_below", "fee_above")),
        "amount_rounded": ("amount", LEVELS.among("rounded")),
        "amount_slip": ("amount", LEVELS.among("swapped", "digit")),
        "amount_worked": ("amount", LEVELS.among("worked")),
        "amount_percent": ("amount", LEVELS.among("percent")),
        "amount_multiple": ("amount", LEVELS.among("multiple")),
        "amount_scaled": ("amount", LEVELS.among("scaled")),
        "amount_same_figure": ("amount", LEVELS.among("same_figure")),
        "amount_other_currency": ("amount", LEVELS.among("other_currency")),
        "amount_unclear": ("amount", LEVELS.among("unclear")),
    },
    is_comparable=both_state("amounts"),
    needed_by_others=True,
)
