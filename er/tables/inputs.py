"""The two tables of a job: read, typed, and put in an order that does not depend on how they came."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from er.fields.amount.field import stated_fees_and_currencies
from er.fields.registry import FIELDS, column_kinds
from er.fields.scan import scan
from er.fields.side import Side, TypedCells
from er.messages import Tell
from er.parallel import in_threads, side_by_side
from er.settings import Settings
from er.tables.balances import Balances, read_balances
from er.tables.cells import blank_missing
from er.tables.columns import Kind, Schema
from er.tables.headers import header_hints
from er.tables.money import currency_remarks, read_money
from er.tables.period import Period
from er.tables.phrases import with_aliases
from er.tables.read import read_table
from er.tables.schema import infer_schema
from er.tables.sources import Source, source_path
from er.tables.table import Table, row_ids
from er.tables.totals import row_money
from er.tables.values import read_date_columns

WORDY = (Kind.name, Kind.text, Kind.category)
TWO_WORDS = r"(^|\s)\p{L}{3,}\s(.*\s)?\p{L}{3,}(\s|$)"
LONGEST_TITLE, USUAL_TITLE = 300, 100  # characters


@dataclass(frozen=True)
class Input:
    """One table. The pipeline numbers rows by their content; `place` gives each one's place in the file."""

    label: str  # "left" or "right"
    table: Table
    ids: pl.Series
    id_column: str | None
    schema: Schema
    date_order: str | None
    parsed: Side | None = None  # readings made before, in the table's own order
    balances: Balances = field(default_factory=Balances)
    aliases: Mapping[str, str] = field(default_factory=dict)  # typed ones, which `side` has spelled out
    no_partner: Sequence[str] = ()

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The table without its ids, in the file's order."""
        return self.table.frame.drop(self.id_column or [])

    @cached_property
    def place(self) -> np.ndarray:
        if self.parsed:
            return np.arange(self.parsed.rows)
        used = [self.table.frame[column.name] for column in self.schema.columns if column.kind != Kind.ignore]
        keys = pl.DataFrame([column.alias(str(at)) for at, column in enumerate([*used, self.ids])])
        return keys.to_struct().arg_sort().to_numpy()

    @property
    def side(self) -> Side:
        # Not a `cached_property`, whose lock in Python 3.11 would keep two tables from being read at once.
        if "side" not in vars(self):
            vars(self)["side"] = self.parsed or read_side(
                self.table.frame[self.place], self.schema, self.date_order, self.aliases
            )
        return vars(self)["side"]

    @cached_property
    def money(self) -> pl.DataFrame:
        """Each row's `id` and what `row_money` gives, in the file's order."""
        return row_money(self.side, self.schema)[np.argsort(self.place)].insert_column(0, self.ids.alias("id"))

    def without(self, ids: pl.Series) -> "Input":
        """Its other rows, read as they are read here."""
        kept = np.flatnonzero(~self.ids.is_in(ids.implode()).fill_null(False))
        table, parsed = replace(self.table, frame=self.table.frame[kept]), self.side.take(np.argsort(self.place)[kept])
        return replace(self, table=table, ids=self.ids[kept], parsed=parsed)

    def structure(self) -> tuple:
        """Greater for the table that is more like a feed. It never depends on which table was given first."""
        kinds = {column.kind for column in self.schema.of(Kind.amount, Kind.date, Kind.time, Kind.code, Kind.name)}
        text = sum(self.table.frame[column.name].str.len_bytes().sum() for column in self.schema.of(Kind.text))
        size = sum(column.str.len_bytes().sum() for column in self.cells)
        return Kind.amount in kinds, self._signs_of_export(), len(kinds), -text / len(self.ids), len(self.ids), -size

    def _signs_of_export(self) -> int:
        """How many things show that a program wrote this table of amounts, and not a person."""
        amounts, dates = self.schema.of(Kind.amount), self.schema.of(Kind.date)
        if not amounts:
            return 0
        frame = self.table.frame
        decimals = frame[amounts[0].name].drop_nulls().str.extract(r"[.,]([0-9]{1,2})[^0-9]*$").str.len_bytes()
        words = [frame[column.name] for column in self.schema.of(Kind.name, Kind.text)]
        in_capitals = sum(column.str.contains(r"\p{Lu}{4}").sum() for column in words)
        has_years = bool(dates) and frame[dates[0].name].str.contains("(?:[0-9][^0-9]*){5}").mean() == 1
        return int(decimals.n_unique() == 1) + has_years + (2 * in_capitals > frame.height)


@dataclass(frozen=True)
class Inputs:
    left: Input
    right: Input
    records_label: str | None = None  # for parts of larger tables, which keep the roles that those have
    period: Period = field(default_factory=Period)
    as_given: "Inputs | None" = None  # before a workspace added its aliases and carried rows

    @cached_property
    def records(self) -> Input:
        if self.records_label:
            return getattr(self, self.records_label)
        return self.right if self.right.structure() > self.left.structure() else self.left

    @property
    def notes(self) -> Input:
        return self.right if self.records is self.left else self.left

    def sides(self) -> tuple[Side, Side]:
        """The readings of the records and of the notes."""
        records, notes = in_threads(lambda each: each.side, (self.records, self.notes))
        return records, notes

    def tell_remarks(self, tell: Tell) -> None:
        """Pass on which lines of the tables were set aside, and what looks wrong with them."""
        self.left.table.tell_remarks(tell)
        self.right.table.tell_remarks(tell)
        for remark in self.period.remarks:
            tell(remark)

    def own_period(self, result: pl.DataFrame) -> tuple[pl.DataFrame, "Inputs"]:
        """A result and its inputs, without what earlier periods have settled. That is what a period accounts for."""
        earlier = self.period.fixed.filter(pl.col("period").ne_missing(self.period.name))
        if earlier.is_empty():
            return result, self
        own = result.join(earlier, on=["left_id", "right_id"], how="anti", nulls_equal=True, maintain_order="left")
        left, right = (each.without(earlier[f"{each.label}_id"]) for each in (self.left, self.right))
        return own, replace(self, left=left, right=right, records_label=self.records.label)

    def with_ids(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Add `left_id` and `right_id` to pairs of `record` and `note`, either of which may be null."""
        named = (("record", self.records), ("note", self.notes))
        return pairs.with_columns(
            each.ids.gather(pl.Series(each.place).gather(pairs[name])).alias(f"{each.label}_id") for name, each in named
        )

    def with_rows(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Add `record` and `note` to pairs of `left_id` and `right_id`; null for an id that is not there."""
        for name, each in (("record", self.records), ("note", self.notes)):
            rows = pl.DataFrame({f"{each.label}_id": each.ids.gather(each.place), name: np.arange(len(each.ids))})
            pairs = pairs.join(rows, on=f"{each.label}_id", how="left", maintain_order="left")
        return pairs


def read_input(
    source: Source, label: str, settings: Settings, name: str | None = None, with_lines: bool = False
) -> Input:
    table = read_table(
        source,
        settings.sheet_of(label),
        name or f"the {label} table",
        settings.encoding_of(label),
        with_lines=with_lines,
    )
    ids, id_column = row_ids(table, getattr(settings, f"{label}_id"))
    schema = infer_schema(table, getattr(settings, f"{label}_columns"), id_column, ignore_constants=True)
    balances = read_balances(table, schema, ids, settings.date_order)
    table = replace(table, remarks=(*table.remarks, *currency_remarks(table, schema), *balances.alerts))
    return Input(
        label, table, ids, id_column, schema, settings.date_order, None, balances, settings.aliases, settings.no_partner
    )


def read_inputs(left: Source, right: Source, settings: Settings) -> Inputs:
    # Standard input, connections and other libraries' frames stay with the caller's thread.
    map_over = in_threads if all(path and path.is_file() for path in map(source_path, (left, right))) else map
    sources = {"left": left, "right": right}
    one, other = map_over(lambda label: read_input(sources[label], label, settings, with_lines=True), sources)
    return Inputs(one, other)


def read_side(
    frame: pl.DataFrame, schema: Schema, date_order: str | None = None, aliases: Mapping[str, str] | None = None
) -> Side:
    """Turn a typed table into the readings that the fields compare."""
    frame = with_aliases(frame, schema, aliases or {})
    added = [kind.name for kind in column_kinds()]
    cells = blank_missing(frame[[column.name for column in schema.of(*WORDY, Kind.code, Kind.time, Kind.date, *added)]])
    money, dates = side_by_side(lambda: read_money(frame, schema), lambda: read_date_columns(frame, schema, date_order))
    written_on = next((read.select(pl.when("has_year").then("date")).to_series() for read in dates.values()), None)
    texts = {column.name: scan(cells[column.name], written_on) for column in schema.of(Kind.text)}
    columns = {
        kind: {each.name: cells[each.name] for each in schema.of(kind)}
        for kind in (Kind.code, Kind.time, Kind.date, *added)
    }
    names = columns[Kind.name] = {column.name: cells[column.name] for column in schema.of(Kind.name, Kind.category)}
    for name, column in columns[Kind.code].items():
        # A reference column often holds a few words in place of a number.
        if (is_phrase := column.str.contains(TWO_WORDS).fill_null(False)).any():
            names[name], columns[Kind.code][name] = column.set(~is_phrase, None), column.set(is_phrase, None)
    columns["day"] = {
        column.name: names.pop(column.name) for column in schema.of(Kind.category) if column.role == "day"
    }
    memos = frozenset(column.name for column in schema.of(Kind.name) if column.role != "counterparty")
    typed = TypedCells(columns, memos, money, dates, written_on, date_order, texts, {})
    for kind in FIELDS:
        if kind.needed_by_others:
            typed.readings[kind.name] = kind.read(typed)
    rest = {kind.name: partial(kind.read, typed) for kind in FIELDS if not kind.needed_by_others}
    stated, *read = side_by_side(lambda: stated_fees_and_currencies(money, texts, frame.height), *rest.values())
    readings = typed.readings | dict(zip(rest, read, strict=True))
    return Side(frame.height, readings, stated, _title(cells, schema, frame.height), frozenset(texts))


def _title(cells: pl.DataFrame, schema: Schema, rows: int) -> pl.Series:
    """The first column of words that tells rows apart about as well as any.

    Outside payments, a column with a text of its own in nearly every row comes first, unless that is a long one.
    """
    columns = schema.of(*WORDY) or schema.of(Kind.code)
    distinct = {column.name: cells[column.name].drop_nulls().n_unique() for column in columns}
    most = max(distinct.values(), default=0)
    telling = [cells[name] for name, count in distinct.items() if 2 * count >= most]
    paid = [column for column in schema.of(Kind.amount) if "price" not in header_hints(column.name)]
    if not (paid and schema.of(Kind.date)):
        sizes = {column.name: column.str.len_chars().sum() / max(column.count(), 1) for column in telling}
        telling.sort(
            key=lambda column: (
                sizes[column.name] > USUAL_TITLE,
                distinct[column.name] < 0.85 * most,
                "description" in header_hints(column.name),
            )
        )
    return next(iter(telling), pl.repeat("", rows, eager=True)).fill_null("").str.head(LONGEST_TITLE)
