"""Read everything that notes mention, keeping every plausible reading for the matcher to choose from."""

from dataclasses import dataclass

import polars as pl

from er.fields.amount.mentions import find_amounts
from er.fields.amount.roles import assign_roles
from er.fields.amount.units import find_units
from er.fields.clock.mentions import find_times
from er.fields.code.iban import find_ibans
from er.fields.code.mentions import find_codes, find_emails, find_spaced_numbers, with_normal_form
from er.fields.cues import Cues
from er.fields.date.mentions import find_dates
from er.fields.direction import find_directions
from er.fields.spans import claimed, covered, mentions, outside, with_rows
from er.fields.tokens import LETTERS, Tokens
from er.fields.words.split import words_of


@dataclass(frozen=True)
class Mentions:
    """One table for each kind of mention, sorted by `row` and then in the order written.

    `weight` is how likely a reading is what the writer meant, and `text` is what was written.
    """

    amounts: pl.DataFrame
    """row, value, currency, role ("amount", "fee" or "gross"), sign, weight, text"""
    dates: pl.DataFrame
    """row, date, has_year, reading ("plain", "day_first", "month_first", "year_first" or "relative"), weight, text"""
    times: pl.DataFrame
    """row, minute, weight, text"""
    codes: pl.DataFrame
    """row, code, masked, weight, text"""
    words: pl.DataFrame
    """row, position, word, capital, text"""
    directions: pl.DataFrame
    """row, direction"""


def _best_of_each(found: pl.DataFrame, *same: str) -> pl.DataFrame:
    """Keep only the heaviest of a note's mentions that say the same."""
    best = found.with_row_index().sort("weight", descending=True, maintain_order=True)
    return best.unique(["row", *same], keep="first").sort("index").drop("index")


def _scan_batch(texts: pl.Series, anchors: pl.Series | None) -> Mentions:
    # From the most distinctive kind to the least: what one is sure of, the next does not see.
    tokens = Tokens(texts)
    units, cues = find_units(tokens), Cues(tokens)
    addresses = pl.concat([find_ibans(tokens), find_emails(tokens)])
    taken = claimed(tokens, addresses)
    dates = find_dates(tokens, units, ~taken, anchors)
    taken |= claimed(tokens, dates)
    times = find_times(tokens, ~taken)
    taken |= claimed(tokens, times)
    likely = [found.filter(pl.col("weight") > 0.45).select("start", "end") for found in (dates, times)]
    groups = find_spaced_numbers(tokens, ~taken).filter(pl.col("weight") > 0.5).select("start", "end")
    amounts = find_amounts(tokens, units, cues, ~taken, covered(tokens, pl.concat([*likely, groups])))
    priced = claimed(tokens, amounts.filter(pl.col("currency").is_not_null()))
    taken |= claimed(tokens, amounts)
    codes = find_codes(tokens, cues, ~taken)
    # A whole word stays a word even inside a code: "Smith-4471".
    in_word = (tokens.kind == LETTERS) & (tokens.size > 4)
    taken |= claimed(tokens, codes) & ~in_word
    amounts = assign_roles(with_rows(tokens, amounts))
    codes = with_normal_form(mentions(tokens, pl.concat([addresses, codes]), ["masked"]))
    return Mentions(
        amounts=mentions(tokens, amounts, ["value", "currency", "role", "sign"]),
        dates=_best_of_each(
            mentions(tokens, outside(dates, priced), ["date", "has_year", "reading"]), "date", "has_year"
        ),
        times=_best_of_each(mentions(tokens, outside(times, priced), ["minute"]), "minute"),
        codes=_best_of_each(codes, "code"),
        words=words_of(tokens, left_out=taken),
        directions=find_directions(tokens),
    )


def scan(texts: pl.Series, anchors: pl.Series | None = None) -> Mentions:
    """Every mention in every text. `anchors` holds the date that each row's "yesterday" counts from."""
    return _scan_batch(texts, anchors)
