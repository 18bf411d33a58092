"""Turn a typed table into the readings that the fields compare."""

import polars as pl

from er.fields.amount.gather import gather_amounts, stated_fees_and_currencies
from er.fields.clock.gather import gather_times
from er.fields.code.gather import gather_codes
from er.fields.date.gather import gather_dates
from er.fields.direction.gather import gather_directions
from er.fields.evidence import Side
from er.fields.scan import scan
from er.fields.words.gather import gather_words
from er.parallel import side_by_side
from er.tables.columns import Kind, Schema
from er.tables.dates import read_date_columns
from er.tables.missing import blank_missing
from er.tables.money import read_money

TWO_WORDS = r"(^|\s)\p{L}{3,}\s(.*\s)?\p{L}{3,}(\s|$)"
LONGEST_TITLE = 300


def read_side(frame: pl.DataFrame, schema: Schema, date_order: str | None = None) -> Side:
    cells = blank_missing(
        frame[[column.name for column in schema.of(Kind.name, Kind.text, Kind.category, Kind.code, Kind.time)]]
    )
    money, dates = side_by_side(lambda: read_money(frame, schema), lambda: read_date_columns(frame, schema, date_order))
    written_on = next((read.select(pl.when("has_year").then("date")).to_series() for read in dates.values()), None)
    texts = {column.name: scan(cells[column.name], written_on) for column in schema.of(Kind.text)}
    names = {column.name: cells[column.name] for column in schema.of(Kind.name, Kind.category)}
    codes = {column.name: cells[column.name] for column in schema.of(Kind.code)}
    for name, column in codes.items():
        # A reference column often holds a few words in place of a number.
        if (is_phrase := column.str.contains(TWO_WORDS).fill_null(False)).any():
            names[name], codes[name] = column.set(~is_phrase, None), column.set(is_phrase, None)
    times = {column.name: cells[column.name] for column in schema.of(Kind.time)}
    amounts = gather_amounts(money, texts)
    readers = {
        "codes": lambda: gather_codes(codes, names, texts, amounts),
        "words": lambda: gather_words(names, texts),
        "dates": lambda: gather_dates(dates, texts, written_on, date_order),
        "times": lambda: gather_times(times, dates, texts),
        "directions": lambda: gather_directions(money[0].values["value"] if money else None, texts),
        "stated": lambda: stated_fees_and_currencies(money, texts, frame.height),
    }
    return Side(
        rows=frame.height,
        amounts=amounts,
        **dict(zip(readers, side_by_side(*readers.values()), strict=True)),
        title=_title(cells, schema, frame.height),
        free_text=frozenset(texts),
    )


def _title(cells: pl.DataFrame, schema: Schema, rows: int) -> pl.Series:
    """The first column of words that tells rows apart about as well as any."""
    columns = schema.of(Kind.name, Kind.text, Kind.category) or schema.of(Kind.code)
    distinct = {column.name: cells[column.name].drop_nulls().n_unique() for column in columns}
    telling = (cells[name] for name, count in distinct.items() if 2 * count >= max(distinct.values()))
    return next(telling, pl.repeat("", rows, eager=True)).fill_null("").str.head(LONGEST_TITLE)
