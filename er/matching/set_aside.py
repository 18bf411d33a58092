"""Readings that would mislead in a list of things, and so are set aside. More columns must not make a result worse."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from er.fields.comparison import Parameters, value_hashes
from er.fields.date.field import LEVELS as DATE
from er.fields.registry import Comparers
from er.fields.side import Side, is_from
from er.tables.headers import header_hints

PROSE, DATES = "prose", "dates"
PROSE_WORDS = 12  # in the average cell that has any
TITLED = 0.8  # the share of rows that must have words in another column
DISTINCT = 0.9  # the share of rows with words of their own, in a list of things
SELDOM = 0.35  # of partners' dates lie within days of each other

Sides = tuple[Side, Side]


def without(sides: Sides, aside: Iterable[str]) -> Sides:
    """The sides without what is named in `aside`, and price lists also without the figures in their text."""
    records, notes = sides
    for name in aside:
        records, notes = map({PROSE: without_prose, DATES: _without_dates}[name], (records, notes))
    if _have_prices((records, notes)) and not min(records.stated_share("dates"), notes.stated_share("dates")) > 0.5:
        return _as_price_list(records), _as_price_list(notes)
    return records, notes


def may_list_things(fields: Comparers) -> bool:
    """Whether these may be lists of things, each with a date such as that of its last change.

    Payments of two different months also share names and no dates. But their names recur, and they have no prices.
    """
    if not (fields.dates and fields.words) or (
        fields.are_about_money and not _have_prices((fields.records, fields.notes))
    ):
        return False
    are_distinct = (
        len(np.unique(value_hashes(side["words"], "word", side.rows))) >= DISTINCT * side.rows
        for side in (fields.records, fields.notes)
    )
    return all(are_distinct)


def dates_seldom_agree(parameters: Parameters) -> bool:
    return bool(np.exp(parameters.log_m("date:", DATE))[1:] @ DATE.agrees[1:] < SELDOM)


def prose_columns(side: Side) -> list[str]:
    """Long descriptions beside a title. Compared word by word, they would outvote it."""
    words = side["words"]
    sizes = words.group_by("source").agg(size=pl.len() / pl.col("row").n_unique())
    longest = sizes.filter(pl.col("size") >= PROSE_WORDS, pl.col("size") > pl.col("size").min())["source"]
    title_words = float(side.title.str.count_matches(r"\w+").sum()) / max(side.rows, 1)
    prose = [name for name, size in sizes.rows() if name in longest and size > 1.2 * title_words]
    is_titled = prose and words.filter(~pl.col("source").is_in(prose))["row"].n_unique() >= TITLED * side.rows
    return prose if is_titled else []


def without_prose(side: Side) -> Side:
    prose = prose_columns(side)
    readings = {name: items.filter(~is_from(prose)) for name, items in side.readings.items()}
    return replace(side, readings=readings, free_text=side.free_text - set(prose))


def _without_dates(side: Side) -> Side:
    return _cleared(side, "dates", "times", "periods")


def _have_prices(sides: Sides) -> bool:
    return all(any("price" in header_hints(name) for name in side.amount_columns()) for side in sides)


def _as_price_list(side: Side) -> Side:
    """There "28 mm" is no amount, and "open back" no status."""
    side = _cleared(side, "wording", "directions", "periods")
    return replace(side, readings={**side.readings, "amounts": side["amounts"].filter(~is_from(side.free_text))})


def _cleared(side: Side, *names: str) -> Side:
    return replace(side, readings={**side.readings, **{name: side[name].clear() for name in names}})
