"""Read everything that notes mention, keeping every plausible reading for the matcher to choose from."""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from er.arrays import best_of_runs
from er.fields.amount.arithmetic import find_percentages, find_workings
from er.fields.amount.currency_marks import find_currency_marks
from er.fields.amount.mentions import find_amounts
from er.fields.amount.roles import assign_roles
from er.fields.clock.mentions import find_times
from er.fields.code.mentions import CROSSES, find_codes, find_emails, find_ibans, find_spaced_numbers, with_normal_form
from er.fields.cues import Cues
from er.fields.date.mentions import find_dates
from er.fields.direction.mentions import find_directions
from er.fields.period.mentions import find_periods
from er.fields.spans import claimed, covered, mentions, outside
from er.fields.tokens import LETTERS, Flags, Tokens, in_batches
from er.fields.words.split import words_of
from er.parallel import in_threads, side_by_side


@dataclass(frozen=True)
class Mentions:
    """One table for each kind of mention, sorted by `row` and then in the order written.

    `weight` is how likely a reading is what the writer meant, and `text` is what was written.
    """

    amounts: pl.DataFrame
    """row, value, currency, role ("amount", "fee" or "gross"), sign, base, weight, text

    `base` is the likeliest reading of the same characters, so it tells which readings are of one figure.
    """
    percentages: pl.DataFrame
    """row, value, weight, text"""
    workings: pl.DataFrame
    """row, value, base, weight, text: what the figures come to by some arithmetic, and the figure that matters most"""
    periods: pl.DataFrame
    """row, unit ("month", "monthday" or "weekday"), value, weight, text"""
    dates: pl.DataFrame
    """row, date, has_year, reading ("plain", "day_first", "month_first", "year_first" or "relative"), weight, text"""
    times: pl.DataFrame
    """row, minute, utc_offset (in minutes, where the note states a zone), weight, text"""
    codes: pl.DataFrame
    """row, code, masked, role ("account", "reference" or "contact" where the note says so), weight, text"""
    words: pl.DataFrame
    """row, position, word, capital, text"""
    directions: pl.DataFrame
    """row, direction"""


def _best_of_each(found: pl.DataFrame, *same: str) -> pl.DataFrame:
    """Keep only the heaviest of a note's mentions that say the same."""
    if not found[["row", *same]].is_duplicated().any():
        return found
    best = found.with_row_index().sort("weight", descending=True, maintain_order=True)
    return best.unique(["row", *same], keep="first").sort("index").drop("index")


def _with_base(amounts: pl.DataFrame) -> pl.DataFrame:
    amounts = amounts.sort("start", maintain_order=True)
    start, end, value, weight = (amounts[name].to_numpy() for name in ("start", "end", "value", "weight"))
    figure = np.cumsum(start >= np.maximum.accumulate(np.append(0, end))[:-1]) - 1
    return amounts.with_columns(base=value[best_of_runs(figure, weight)][figure])


def _scan_batch(texts: pl.Series, anchors: pl.Series | None) -> Mentions:
    # From the most distinctive kind to the least: what one is sure of, the next does not see.
    tokens = Tokens(texts)
    marks, cues = find_currency_marks(tokens), Cues(tokens)
    addresses = pl.concat([find_ibans(tokens), find_emails(tokens)])
    taken = claimed(tokens, addresses)
    dates = find_dates(tokens, marks, ~taken, anchors)
    taken |= claimed(tokens, dates)
    times = find_times(tokens, ~taken)
    taken |= claimed(tokens, times)
    likely = [found.filter(pl.col("weight") > 0.45).select("start", "end") for found in (dates, times)]
    groups = find_spaced_numbers(tokens, cues, ~taken).filter(pl.col("weight") > 0.5).select("start", "end")
    amounts = find_amounts(tokens, marks, cues, ~taken, covered(tokens, pl.concat([*likely, groups])))
    priced = covered(tokens, amounts, (amounts["is_priced"] & amounts["sure"]).to_numpy())
    taken |= claimed(tokens, amounts)
    dated = covered(tokens, dates, (dates["weight"] > 0.45).to_numpy() & (dates["reading"] != "relative").to_numpy())
    percentages = find_percentages(tokens)
    money, workings, periods, (codes, words) = side_by_side(
        lambda: mentions(tokens, _with_base(assign_roles(amounts)), ["value", "currency", "role", "sign", "base"]),
        lambda: _best_of_each(
            mentions(tokens, find_workings(tokens, amounts, percentages), ["value", "base"]), "value"
        ),
        lambda: mentions(tokens, find_periods(tokens, ~taken & ~dated), ["unit", "value"]),
        lambda: _codes_and_words(tokens, cues, addresses, taken),
    )
    return Mentions(
        amounts=money,
        percentages=mentions(tokens, percentages, ["value"]),
        workings=workings,
        periods=periods,
        dates=_best_of_each(
            mentions(tokens, outside(dates, priced), ["date", "has_year", "reading"]), "date", "has_year"
        ),
        times=_best_of_each(mentions(tokens, outside(times, priced), ["minute", "utc_offset"]), "minute"),
        codes=_best_of_each(codes, "code"),
        words=words,
        directions=find_directions(tokens),
    )


def _codes_and_words(tokens: Tokens, cues: Cues, addresses: pl.DataFrame, taken: Flags) -> tuple[pl.DataFrame, ...]:
    codes = find_codes(tokens, cues, ~taken)
    # A whole word stays a word even inside a code: "Smith-4471".
    in_word = (tokens.kind == LETTERS) & (tokens.size > 4) & ~(tokens.joined & np.roll(tokens.joined, -1))
    taken = taken | claimed(tokens, codes) & ~in_word
    taken |= tokens.is_word(slice(None), CROSSES) & np.roll(taken, -1)
    written = mentions(tokens, pl.concat([addresses, codes]), ["masked", "label"])
    return with_normal_form(written), words_of(tokens, left_out=taken)


def scan(texts: pl.Series, anchors: pl.Series | None = None) -> Mentions:
    """Every mention in every text. `anchors` holds the date that each row's "yesterday" counts from."""
    batches = in_batches(texts)

    def scan_rows(rows: slice) -> Mentions:
        return _scan_batch(texts[rows], None if anchors is None else anchors[rows])

    parts = list(in_threads(scan_rows, batches))
    if len(parts) == 1:
        return parts[0]
    tables = (
        [
            getattr(part, kind.name).with_columns(pl.col("row") + rows.start)
            for part, rows in zip(parts, batches, strict=True)
        ]
        for kind in fields(Mentions)
    )
    return Mentions(*(pl.concat(pieces) for pieces in tables))
