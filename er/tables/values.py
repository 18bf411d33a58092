"""What a row says, however its file writes it. Folders, the watcher and verdicts all compare rows by these values."""

from dataclasses import dataclass

import polars as pl

from er.fields.clock.cells import read_times
from er.fields.date.cells import read_dates
from er.fields.date.spelling import spell_out
from er.fields.text import unspaced
from er.tables.cells import blank_missing, blank_missing_cells
from er.tables.columns import Kind, Schema
from er.tables.money import read_money

SEPARATOR = "\x1f"
_DAY = r"^(?:\d{4}-)?\d\d-\d\d"
_AMOUNT = r"^-?\d+(?:\.\d+)?"


@dataclass(frozen=True)
class RowValues:
    """`cells` has amounts and dates by value, and text without case and spaces. Stored verdicts hold this form."""

    cells: pl.DataFrame
    amount_column: str | None
    date_column: str | None
    may_swap_dates: bool  # whether day and month could be read the other way round

    @property
    def amounts(self) -> pl.Series:
        return self._part(self.amount_column, _AMOUNT).alias("amount")

    @property
    def days(self) -> pl.Series:
        return self._part(self.date_column, _DAY).alias("day")

    @property
    def rest(self) -> pl.DataFrame:
        """The cells without `amounts` and `days`, which leave their currency and time of day behind."""
        taken = {self.amount_column: _AMOUNT, self.date_column: _DAY}
        return self.cells.with_columns(pl.col(name).str.replace(part, "") for name, part in taken.items() if name)

    @property
    def keys(self) -> pl.Series:
        """Equal for copies of a row, whatever columns are added: its day and amount, or else its longest cell."""
        longest = pl.concat_list(pl.all()).list.eval(pl.element().sort_by(pl.element().str.len_bytes(), pl.element()))
        payment = either_way(self.days) + " " + self.amounts
        if payment.has_nulls():
            payment = payment.fill_null(self.cells.select(longest.list.last().str.replace_all(r"\W", "")).to_series())
        return payment.alias("key")

    def _part(self, column: str | None, pattern: str) -> pl.Series:
        if column is None:
            return pl.repeat(None, self.cells.height, dtype=pl.String, eager=True)
        return self.cells[column].str.extract(pattern, 0)


def read_values(frame: pl.DataFrame, schema: Schema, date_order: str | None = None) -> RowValues:
    cells = blank_missing(frame)
    folded = unspaced(pl.all()).str.replace_all(SEPARATOR, "", literal=True)
    text = cells.select(folded.str.replace(r"^(\d+)\.0+$", "$1"))
    values = {}
    amounts, dates = read_money(frame, schema, strict=True), read_date_columns(cells, schema, date_order)
    for money in amounts:
        exact = money.values["exact"].str.replace(r"(\.\d*?)0+$", "$1").str.strip_suffix(".")
        values[money.column] = exact + money.values["currency"].fill_null("")
        spent = [*money.sources[1:], *money.helpers]
        text = text.with_columns(pl.when(pl.lit(exact).is_null()).then(name).alias(name) for name in set(spent))
    for name, read in dates.items():
        dated = pl.when("has_year").then(pl.col("date").dt.to_string("%Y-%m-%d"))
        day = dated.otherwise(pl.col("date").dt.to_string("%m-%d"))
        time = pl.when(pl.col("minute") > 0).then(pl.format("+{}", "minute")).otherwise(pl.lit(""))
        values[name] = read.select(day + time).to_series()
    values |= {column.name: read_times(cells[column.name]).cast(pl.String) for column in schema.of(Kind.time)}
    # Row counters and running balances change when a file is sorted again.
    ignored = {column.name for column in schema.of(Kind.ignore) if column.role != "constant"}
    text = text.with_columns(value.fill_null(text[name]).alias(name) for name, value in values.items())
    text = text.with_columns(pl.lit("").alias(name) for name in ignored & set(text.columns))
    main_date = next(iter(dates), None)
    may_swap = main_date is not None and dates[main_date]["other_date"].count() > 0
    return RowValues(text.fill_null(""), amounts[0].column if amounts else None, main_date, may_swap)


def swapped(days: pl.Series) -> pl.Series:
    """Dates with day and month exchanged."""
    return days.str.replace(r"^(\d{4}-)?(\d\d)-(\d\d)", "${1}${3}-${2}")


def either_way(days: pl.Series) -> pl.Series:
    """A form that is the same for 3 April and 4 March, as a short file may not show which it means."""
    return pl.select(pl.min_horizontal(pl.lit(days), pl.lit(swapped(days)))).to_series().alias(days.name)


def read_date_columns(frame: pl.DataFrame, schema: Schema, order: str | None = None) -> dict[str, pl.DataFrame]:
    """What `read_dates` gives for each date column, the main one first. Also reads what `spell_out` does."""
    names = [column.name for column in schema.of(Kind.date)]
    cells = {name: spell_out(blank_missing_cells(frame[name]), order) for name in names}
    read = {name: read_dates(column, order) for name, column in cells.items()}
    if len(names) > 1 and any(dates["other_date"].count() for dates in read.values()):
        together = read_dates(pl.concat(cells.values()))
        for at, name in enumerate(names):
            if read[name]["other_date"].count():
                read[name] = together.slice(at * frame.height, frame.height)
    return read
