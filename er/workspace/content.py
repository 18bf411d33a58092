"""What a row says, apart from its id, its place and the file's format."""

from functools import cached_property
from hashlib import blake2b

import polars as pl

from er.fields.clock.cells import read_times
from er.matching.inputs import Input
from er.tables.columns import Kind
from er.tables.dates import read_date_columns
from er.tables.missing import blank_missing
from er.tables.money import read_money
from er.tables.table import unique_names

SEPARATOR = "\x1f"


class Content:
    """A table's cells in two forms, in the file's order. Stored verdicts hold both, so neither may change.

    `written` owes nothing to a parser. `meant` has amounts and dates by value, which every right parser agrees on.
    """

    def __init__(self, table: Input) -> None:
        self.table = table
        names = sorted(table.cells.columns, key=lambda name: (name.casefold(), name))
        self._names = dict(zip(names, unique_names(name.casefold() for name in names), strict=True))
        self.columns = list(self._names.values())
        self._texts: dict[tuple[str, ...], pl.DataFrame] = {}

    @cached_property
    def written(self) -> pl.DataFrame:
        cells = self.table.cells.select(pl.all().str.replace_all(rf"[\s{SEPARATOR}]+", " ").str.strip_chars())
        return cells.fill_null("").rename(self._names)

    @cached_property
    def meant(self) -> pl.DataFrame:
        cells, schema = blank_missing(self.table.cells), self.table.schema
        folded = pl.all().str.normalize("NFKC").str.to_lowercase().str.replace_all(rf"[\s{SEPARATOR}]+", "")
        text = cells.select(folded.str.replace(r"^(\d+)\.0+$", "$1"))
        values = {}
        for money in read_money(self.table.table.frame, schema):
            exact = money.values["exact"].str.replace(r"(\.\d*?)0+$", "$1").str.strip_suffix(".")
            values[money.column] = exact + money.values["currency"].fill_null("")
            spent = [*money.sources[1:], *money.helpers]
            text = text.with_columns(pl.when(pl.lit(exact).is_null()).then(name).alias(name) for name in set(spent))
        for name, read in read_date_columns(cells, schema, self.table.date_order).items():
            dated = pl.when("has_year").then(pl.col("date").dt.to_string("%Y-%m-%d"))
            day = dated.otherwise(pl.col("date").dt.to_string("%m-%d"))
            time = pl.when(pl.col("minute") > 0).then(pl.format("+{}", "minute")).otherwise(pl.lit(""))
            values[name] = read.select(day + time).to_series()
        values |= {column.name: read_times(cells[column.name]).cast(pl.String) for column in schema.of(Kind.time)}
        # Row counters and running balances change when a file is sorted again.
        ignored = {column.name for column in schema.of(Kind.ignore)}
        text = text.with_columns(value.fill_null(text[name]).alias(name) for name, value in values.items())
        text = text.with_columns(pl.lit("").alias(name) for name in ignored & set(text.columns))
        return text.fill_null("").rename(self._names)

    def texts(self, form: str, columns: list[str]) -> pl.DataFrame:
        """Per row: `id`, its cells as one `text`, how many `twins` have that text, and which `twin` this one is.

        The form "bare" is "meant" without regard to which column holds a value.
        """
        if (form, *columns) not in self._texts:
            cells = self.written if form == "written" else self.meant
            text = cells.select(pl.concat_str(map(pl.col, columns), separator=SEPARATOR)).to_series()
            rows = pl.DataFrame({"id": self.table.ids, "text": bare(text) if form == "bare" else text})
            by_id = pl.struct(length=pl.col("id").str.len_bytes(), id="id").rank("ordinal")
            self._texts[form, *columns] = rows.with_columns(order=by_id).select(
                "id",
                "text",
                twin=pl.col("order").rank("ordinal").over("text").cast(pl.Int64),
                twins=pl.len().over("text").cast(pl.Int64),
            )
        return self._texts[form, *columns]


def bare(texts: pl.Series) -> pl.Series:
    return texts.str.split(SEPARATOR).list.filter(pl.element() != "").list.sort().list.join(SEPARATOR)


def row_keys(table: Input) -> pl.Series:
    """A short key per row, in the file's order, that depends on the row's values alone.

    It survives another order of rows or columns, other ids, and other spellings of amounts and dates.
    Identical rows get keys that end in -1, -2 and so on, in the order of their ids.
    """
    content = Content(table)
    rows = content.texts("meant", content.columns)
    digests = [blake2b(text.encode(), digest_size=12).hexdigest() for text in rows["text"]]
    return (pl.Series(digests, dtype=pl.String) + "-" + rows["twin"].cast(pl.String)).alias("key")
