"""Contradictions: differences that a bookkeeper would never wave through, however well the rest agrees."""

from enum import IntFlag

import numpy as np
import polars as pl

from er.fields.amount.field import LEVELS as AMOUNT
from er.fields.amount.field import SETTLED
from er.fields.code.field import LEVELS as CODE
from er.fields.comparison import MISSING, Comparison, Parameters
from er.fields.date.field import LEVELS as DATE
from er.fields.wording.field import LEVELS as STATUS
from er.fields.wording.field import LIKELY, UNBOOKED
from er.fields.words.field import GIVEN_NAME, NAME
from er.fields.words.leftover import LEFTOVER

UNUSUAL_WEIGHT = -2.7
UNUSUAL_SHARE = 0.05

# Probabilities by the wording model, and one word's log odds.
NAMES_A_PARTY, MAY_NAME_A_PARTY, NOT_DONE, SURELY_DONE = 0.6, 0.3, 0.3, 0.75
ANY_PARTY = 0.15
TELLING_WORD = 2.4
SMALL_SHARE, LARGE_SHARE = 0.1, 0.25
ODD_AMOUNT = -2.5  # its roundest step is less than this power of ten of it

EXPLAINED = SETTLED | AMOUNT.among("swapped", "percent", "other_currency", "scaled", "unclear")
OTHER_CODE = CODE.among("another", "unknown", "neighbour")
OTHER_PARTY = {"words": NAME.among("most_differs", "part_differs"), "leftover": LEFTOVER.among("faint", "all")}
NOT_TAKINGS = ("status_open", "status_void", "status_remark")
LONGER = NAME.among("longer")
SAME_PARTY = {"words": NAME.among("same", "spelled"), "code": CODE.among("same", "number", "tail", "extended", "typo")}
# An amount that agrees to the cent months later is next season's payment.
MONTHS_APART = 100
MONTH, WEEK = 30.44, 7
# Months differ in length, and a standing payment moves off weekends.
MONTH_SLACK = 4.5
SHORT_LAG, LONG_LAG, NEXT_YEAR = 5, 10, 300
# A person who confirms this many pairs of another period has said that the lag is right.
CONVINCING_VERDICTS = 3


class Contradiction(IntFlag):
    CURRENCY = 1
    SCALE = 2
    DIRECTION = 4
    DATE = 8
    PERIOD = 16
    REFERENCE = 32
    PARTY = 64
    PLACES = 128
    STATUS = 256
    LEVEL = 512  # a comparison level that is declared to contradict
    AMOUNT = 1024  # two columns differ by a large share that nothing explains
    SPELLING = 2048  # two Chinese names have other characters
    CHANCE = 4096  # the amounts differ as those of decoys often do


def contradictions(comparisons: list[Comparison], weights: list[np.ndarray], parameters: Parameters) -> np.ndarray:
    """Each pair's `Contradiction` flags."""
    found = np.zeros(len(weights[0]), np.uint16)
    code_differs, other_party, same_name, some_name, same_code, not_done = np.zeros((6, len(found)), bool)
    is_odd_amount, is_one_of_several, is_namesake, is_apart, is_unsettled = np.zeros((5, len(found)), bool)
    both_name_parties = np.ones(len(found), bool)
    kinds = {each.kind for each in comparisons}
    are_payments, names_alone = "amount" in kinds, not kinds & {"amount", "date"}

    def mark(flag: Contradiction, where: np.ndarray) -> None:
        found[where] |= np.uint16(flag)

    for each, weight in zip(comparisons, weights, strict=True):
        weighs_against = weight < UNUSUAL_WEIGHT
        is_unusual = parameters.log_m(each.name, each.levels) < np.log(UNUSUAL_SHARE)
        unusual = is_unusual[each.level]
        mark(Contradiction.LEVEL, each.levels.contradicts[each.level])
        match each.kind:
            case "direction":
                mark(Contradiction.DIRECTION, weighs_against)
            case "places":
                mark(Contradiction.PLACES, weighs_against)
            case "amount":
                # Where the figures are usually the same, the others were not converted either.
                clashes = ["same_figure"] + ["other_currency"] * (not is_unusual[AMOUNT["same_figure"]])
                mark(Contradiction.CURRENCY, AMOUNT.among(*clashes)[each.level])
                is_odd_amount = SETTLED[each.level] & (each.details["roundness"] < ODD_AMOUNT)
                is_one_of_several = each.details["claims"] > 1
                in_cents = np.abs(each.details["ratio"] - np.log(100)) < 0.01
                mark(Contradiction.SCALE, (each.level == AMOUNT["scaled"]) & (unusual | ~in_cents))
                is_unsettled = (each.details["reading"] >= 1) & ~SETTLED[each.level]
                is_apart = is_unsettled & (each.details["ratio"] > SMALL_SHARE) & ~EXPLAINED[each.level]
                # Prices in two shops' lists may well lie far apart.
                if np.exp(parameters.log_m(each.name, AMOUNT))[AMOUNT.agrees][1:].sum() > 0.5:
                    is_large = each.details["ratio"] > -np.log(1 - LARGE_SHARE)
                    mark(Contradiction.AMOUNT, is_large & (each.details["reading"] >= 1) & ~EXPLAINED[each.level])
            case "date":
                mark(Contradiction.DATE, weighs_against & (np.abs(each.details["gap"]) > MONTHS_APART))
            case "code":
                code_differs |= OTHER_CODE[each.level] & weighs_against
                # Money in another of the accounts that many rows use is there whatever its reference says.
                is_other_account = (each.level == CODE["another"]) & (each.details["repeats"] > 0) & (not names_alone)
                mark(Contradiction.REFERENCE, is_other_account & unusual & weighs_against)
                same_code |= SAME_PARTY["code"][each.level] & (weight > 1)
            case "words":
                differs = (OTHER_PARTY["words"] | LONGER & names_alone)[each.level] & unusual
                # A bank's text has all sorts of words beside the name, so there an amount with odd cents settles it.
                other_party |= differs & ~(each.is_free_text & is_odd_amount)
                is_namesake |= OTHER_PARTY["words"][each.level] & unusual & (are_payments and not each.is_free_text)
                some_name |= each.levels.agrees[each.level] & (weight > 1)
                same_name |= SAME_PARTY["words"][each.level]
            case "given":
                mark(Contradiction.PARTY, (each.level == GIVEN_NAME["other"]) & unusual)
            case "status":
                mark(Contradiction.STATUS, UNBOOKED[each.level] & unusual)
                # A cash deposit or a cash machine names nobody.
                both_name_parties &= ~(each.details["record_elsewhere"] >= NAMES_A_PARTY)
                not_done = STATUS.among("open", "elsewhere", "void", "remark")[each.level] & unusual
                not_done &= each.details["done"] < NOT_DONE
                # Round amounts agree by chance, so there one telling word is enough.
                is_warned = (each.details["warning"] >= TELLING_WORD) & (each.details["done"] < SURELY_DONE)
                not_done |= is_warned & ~is_odd_amount & is_unusual[STATUS["open"]]
            case "leftover":
                # A note that names only a thing bought is silent about the party, and contradicts no name.
                names_party = each.details.get("party_left", 1) >= np.where(
                    is_odd_amount, NAMES_A_PARTY, MAY_NAME_A_PARTY
                )
                other_party |= OTHER_PARTY["leftover"][each.level] & unusual & names_party & ~is_one_of_several
                both_name_parties &= each.details.get("party_left", 1) >= ANY_PARTY
    mark(Contradiction.REFERENCE, code_differs & ~same_code)
    # A branch or a town that agrees does not make a relative the same person.
    mark(Contradiction.PARTY, other_party & both_name_parties & (is_namesake | ~same_name) & ~same_code)
    # An amount that fits is not enough against a note that says that no such payment was booked.
    mark(Contradiction.STATUS, not_done & ~some_name & ~same_code)
    if (lags := _lags(comparisons)) is None:
        return found
    lag, is_numbered = lags
    # However usual that is here: with another amount on another day, it is the same party's other payment.
    is_another = is_apart & (lag >= LONG_LAG) | is_unsettled & (lag > MONTHS_APART)
    mark(Contradiction.AMOUNT, is_another & ~is_numbered)
    if parameters.lags != "long":
        is_suspect = lag > SHORT_LAG if parameters.lags == "periods" else _are_whole_periods(lag)
        mark(Contradiction.PERIOD, is_suspect & ~is_numbered)
    return found


def learn_lags(comparisons: list[Comparison], sure: np.ndarray) -> str:
    """Whether partners' dates are a "short" or a "long" way apart, or suspiciously often whole "periods".

    Standing payments fit the notes of any month, so only pairs that cannot be such echoes may show a long lag.
    """
    if (lags := _lags(comparisons)) is None:
        return "short"
    lag, is_numbered = (values[sure] for values in lags)
    is_echo = _are_whole_periods(lag) & ~is_numbered
    echoes, long = is_echo.sum(), ((lag >= LONG_LAG) & ~is_echo).sum()
    if long >= max(2, UNUSUAL_SHARE * len(lag), echoes / 2):
        return "long"
    return "periods" if echoes >= max(2, len(lag) / 2) else "short"


def _lags(comparisons: list[Comparison]) -> tuple[np.ndarray, np.ndarray] | None:
    """For payments: the days between each pair's dates, and whether a number such as an invoice's ties the pair."""
    by_kind = {each.kind: each for each in comparisons}
    if not {"amount", "date"} <= by_kind.keys():
        return None
    dates = by_kind["date"]
    lag = np.where(np.isin(dates.level, (MISSING, DATE["unclear"])), 0, np.abs(dates.details["gap"]))
    is_numbered = np.zeros(len(lag), bool)
    for each in comparisons:
        if each.kind == "code":
            is_numbered |= CODE.among("same", "number")[each.level] & (each.details["serial"] > 0)
    return lag, is_numbered & (lag < NEXT_YEAR)


def _are_whole_periods(lag: np.ndarray) -> np.ndarray:
    months = np.rint(lag / MONTH)
    return (months > 0) & (np.abs(lag - months * MONTH) <= MONTH_SLACK) | (lag > WEEK) & (lag % WEEK == 0)


def has(flag: Contradiction) -> pl.Expr:
    return pl.col("contradictions") & int(flag) > 0


def of_groups() -> pl.Expr:
    """For each part of a group, the flags that count against the group."""
    total, added = pl.col("total"), pl.col("added")

    def flag_if(condition: pl.Expr, flag: Contradiction) -> pl.Expr:
        return pl.when(condition).then(int(flag)).otherwise(0)

    # A part may well be a tenth of the whole, and a credit note goes the other way.
    is_credit_note = pl.col("part").sign() != pl.col("part").sum().over("sum").sign()
    excused = flag_if(is_credit_note, Contradiction.DIRECTION) | int(Contradiction.SCALE | Contradiction.AMOUNT)
    # A deposit or a payout holds many parties' money.
    is_mixed = ~pl.col("shares_party").all().over("sum")
    names_another = (pl.col("whole_side") == "note") & has(Contradiction.PARTY).all().over("sum")
    excused |= flag_if(is_mixed & ~names_another, Contradiction.PARTY | Contradiction.REFERENCE | Contradiction.PLACES)
    # Cash and cards are just what it is made of. A quote or a cancelled sale is not.
    is_takings = pl.max_horizontal(NOT_TAKINGS).fill_nan(0) < LIKELY
    is_takings &= (pl.col("status_unbooked") == 0) & (pl.len().over("sum") > 1)
    excused |= flag_if(is_takings, Contradiction.STATUS)
    # Instalments are spread over time, so only the whole group can belong to another period.
    excused |= flag_if(~has(Contradiction.PERIOD).all().over("sum"), Contradiction.PERIOD)
    unexplained = flag_if((total - added).abs() > LARGE_SHARE * pl.max_horizontal(total, added), Contradiction.AMOUNT)
    return pl.col("contradictions") & ~excused.cast(pl.UInt16) | unexplained.cast(pl.UInt16)
