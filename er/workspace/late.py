"""A carried row is known to be waiting, so the weeks that it has waited do not count against its partner."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from er.fields.comparison import PAIR, Pairs, pairs_of
from er.fields.date.field import LEVELS as DATE
from er.fields.readings import SURE_READING
from er.fields.side import Side
from er.tables.inputs import Input, Inputs
from er.tables.ledger import bank_and_books
from er.workspace.overlap import row_days

# A shorter lag is usual anyway, and after half a year a cheque is stale.
FEWEST_DAYS, MOST_DAYS = 4, 185


@dataclass(frozen=True)
class Waits:
    """The carried rows whose one possible partner has come late."""

    days: dict[str, pl.Series] = field(default_factory=dict)  # of every "record" and "note" row
    # Of each role: the late `row`s, and the `day` of the partner if a number or a name ties the two.
    late: dict[str, pl.DataFrame] = field(default_factory=dict)

    def sides(self, inputs: Inputs, sides: tuple[Side, Side] | None) -> tuple[Side, Side] | None:
        """The `sides`, or those as read. A tied row is compared as of its partner's day, and any other as undated."""
        if not self.late:
            return sides
        records, notes = sides or inputs.sides()
        return _moved(records, self.late["record"]), _moved(notes, self.late["note"])

    def are_late(self, pairs: Pairs) -> np.ndarray:
        """Which pairs have a row that was not compared by its own date."""
        found = np.zeros(pairs.size, bool)
        for role, late in self.late.items():
            found |= np.isin(getattr(pairs, role), late["row"].to_numpy())
        return found

    def with_true_lags(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Reasons give the days between the dates as written."""
        if not self.late:
            return pairs
        record, note = (self.days[role].gather(pairs[role]) for role in PAIR)
        said = with_lag(pl.col("reason"), pl.lit((record - note).abs()))
        return pairs.with_columns(
            reason=pl.when(pl.Series(self.are_late(pairs_of(pairs)))).then(said).otherwise("reason")
        )


def with_lag(reason: pl.Expr, days: pl.Expr) -> pl.Expr:
    """The reason, with these `days` in place of what the comparison said of the dates."""
    same, one, many = (DATE.each[DATE[name]].phrase for name in ("same", "after_1", "far"))
    said = days.replace_strict([0, 1], [same, one], default=pl.format(many.replace("{gap}", "{}"), days))
    return reason.str.replace(f"{same}|{one}|{many.replace('{gap}', '[0-9]+')}", said.fill_null("dates not compared"))


def find_waits(inputs: Inputs) -> Waits:
    if inputs.period.carried.is_empty():
        return Waits()
    bank, books = bank_and_books(inputs)
    bank_days = row_days(bank)
    days = {bank.label: bank_days, books.label: row_days(books, bank_days.max())}  # type: ignore[arg-type]
    facts = {each.label: _facts(inputs, each, days[each.label]) for each in (bank, books)}
    late = {
        bank.label: _late(facts[bank.label], facts[books.label], needs_number=True),
        books.label: _late(facts[books.label], facts[bank.label], needs_number=False),
    }
    roles = dict(zip(PAIR, (inputs.records, inputs.notes), strict=True))
    return Waits(
        {role: days[table.label][table.place] for role, table in roles.items()},
        {role: late[table.label] for role, table in roles.items()},
    )


def _facts(inputs: Inputs, table: Input, days: pl.Series) -> pl.DataFrame:
    """For each row that has an amount: its `day`, whether it `waits` or `recurs`, and what only this row says."""
    carried = inputs.period.carried.filter(side=table.label).select("id", waits=True, recurs="is_recurring")
    digits = pl.col("code").str.replace_all(r"\D", "").str.strip_chars_start("0")
    said = {
        "numbers": table.side["codes"].filter(pl.col("weight") >= SURE_READING).select("row", numbers=digits),
        "words": table.side["words"].select("row", words="word").filter(pl.col("words").str.len_bytes() > 3),
    }
    rows = table.money.select("id", pl.col("amount").abs(), day=days)[table.place].with_row_index("row")
    rows = rows.drop_nulls("amount").join(carried, on="id", how="left")
    for name, each in said.items():
        own = each.unique().filter(pl.col(name).str.len_bytes() > 1, pl.col(name).is_unique())
        rows = rows.join(own.group_by("row").agg(name), on="row", how="left")
    return rows.with_columns(recurs=pl.col("recurs").fill_null(False) | pl.col("amount").is_duplicated())


def _late(own: pl.DataFrame, others: pl.DataFrame, needs_number: bool) -> pl.DataFrame:
    """An amount that comes again may be another month's payment, so it needs a number, such as a cheque's, as well.

    So does a line of the bank's: the books seldom record one weeks late and under a new date.
    """

    def sharing(one: pl.DataFrame, other: pl.DataFrame, *said: str) -> pl.DataFrame:
        for name in said:
            one, other = one.explode(name), other.explode(name)
        is_late = (pl.col("day_right") - pl.col("day")).is_between(FEWEST_DAYS, MOST_DAYS)
        found = one.join(other, on=["amount", *said]).filter(is_late).sort("day_right")
        return found.select("row", day=pl.when(bool(said)).then("day_right"))

    own = own.filter("waits")
    found = [sharing(own, others, "numbers")]
    if not needs_number:
        once = own.filter(~pl.col("recurs")), others.filter(~pl.col("recurs"))
        found += [sharing(*once, "words"), sharing(*once)]
    return pl.concat(found).unique("row", keep="first")


def _moved(side: Side, late: pl.DataFrame) -> Side:
    if late.is_empty():
        return side
    dates = side["dates"]
    is_late = np.isin(dates["row"].to_numpy(), late["row"].to_numpy())
    moved = dates.filter(is_late).sort("weight", descending=True).unique("row", keep="first")
    moved = moved.drop("day").join(late.drop_nulls("day"), on="row").with_columns(has_year=True)
    dates = pl.concat([dates.filter(~is_late), moved[dates.columns]]).sort("row", maintain_order=True)
    return replace(side, readings={**side.readings, "dates": dates})
