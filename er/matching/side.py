"""Turn a typed table into the readings that the fields compare."""

import polars as pl

from er.fields.clock.cells import read_times
from er.fields.code.cells import read_codes
from er.fields.evidence import Side
from er.fields.readings import likeliest
from er.fields.scan import Mentions, scan
from er.fields.summary import fees_and_currencies
from er.fields.words.split import split_words
from er.parallel import side_by_side
from er.tables.columns import Kind, Schema
from er.tables.dates import read_date_columns
from er.tables.missing import blank_missing
from er.tables.money import Money, read_money

LARGEST_AMOUNT = 1e14
TWO_WORDS = r"(^|\s)\p{L}{3,}\s(.*\s)?\p{L}{3,}(\s|$)"
LONGEST_CODE = 64
LONGEST_TITLE = 300
# A date in a bank's text up to this many days before the booking is when the payment was made.
SETTLEMENT_DAYS = 14

ROW, WEIGHT, VALUE = pl.col("row"), pl.col("weight"), pl.col("value")
KEY = {"row": pl.UInt32, "source": pl.String}
LAYOUT: dict[str, dict] = {
    "amounts": KEY
    | {"value": pl.Float64, "negative": pl.Boolean, "currency": pl.String, "weight": pl.Float32, "role": pl.String},
    "dates": KEY | {"day": pl.Int32, "has_year": pl.Boolean, "weight": pl.Float32},
    "times": KEY | {"minute": pl.Int16, "weight": pl.Float32},
    "codes": KEY | {"code": pl.String, "weight": pl.Float32, "role": pl.String},
    "words": KEY | {"position": pl.Int32, "word": pl.String, "capital": pl.Boolean},
    "directions": KEY | {"direction": pl.Int8},
}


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
    amounts = _amounts(money, texts)
    readers = {
        "codes": lambda: _codes(codes, names, texts, amounts),
        "words": lambda: _words(names, texts),
        "dates": lambda: _dates(dates, texts, written_on, date_order),
        "times": lambda: _times({column.name: cells[column.name] for column in schema.of(Kind.time)}, dates, texts),
        "directions": lambda: _directions(money, texts),
        "stated": lambda: _stated(money, texts, frame.height),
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


def _stack(kind: str, parts: list[pl.DataFrame]) -> pl.DataFrame:
    layout = LAYOUT[kind]
    filled = [part[list(layout)] for part in parts if part.height]
    if not filled:
        return pl.DataFrame(schema=layout)
    stacked = pl.concat([part if part.schema == layout else part.cast(layout) for part in filled], rechunk=True)
    return stacked.sort("row", maintain_order=True)


def _amounts(money: list[Money], texts: dict[str, Mentions]) -> pl.DataFrame:
    parts = []
    for at, each in enumerate(money):
        values = each.values.with_row_index("row").with_columns(role=pl.lit("amount"), negative=VALUE < 0)
        if each.role == "fee" and at:
            main = (
                money[0].values.with_row_index("row").with_columns(fee=each.values["value"].abs(), negative=VALUE < 0)
            )
            main = main.filter(pl.col("fee") > 0).with_columns(
                source=pl.lit(each.column), weight=0.5, role=pl.lit("gross")
            )
            parts += [main.with_columns(value=VALUE.abs() + sign * pl.col("fee")) for sign in (1, -1)]
            continue
        weight = 1.0 if at == 0 else 0.8 if each.role == "original" else 0.3
        parts.append(values.with_columns(source=pl.lit(each.column), weight=weight))
        parts.append(values.with_columns(value="other_value", source=pl.lit(f"{each.column}/other"), weight=weight / 2))
    has_column = pl.lit(money[0].values["value"].is_not_null()).gather(ROW) if money else pl.lit(False)
    for name, mentions in texts.items():
        found = pl.concat([mentions.amounts, _net_of_fees(mentions.amounts)], how="diagonal_relaxed")
        found = found.with_columns(source=pl.format("{}/{}", pl.lit(name), "role"), negative=False)
        if money:
            found = found.filter(WEIGHT >= 0.6, pl.col("currency").is_not_null())
        parts.append(found.with_columns(weight=WEIGHT * pl.when(has_column).then(0.2).otherwise(1)))
    return _stack("amounts", parts).with_columns(VALUE.abs()).filter(VALUE > 0, VALUE < LARGEST_AMOUNT)


def _net_of_fees(amounts: pl.DataFrame) -> pl.DataFrame:
    """What is left of a note's amount once its stated fee is taken, which is what the bank may show."""
    fees = likeliest(amounts.filter(role="fee"), 1)[["row", "value"]].rename({"value": "fee"})
    net = likeliest(amounts.filter(role="amount"), 1).join(fees, on="row", maintain_order="left")
    return net.select("row", "currency", value=VALUE - pl.col("fee"), role=pl.lit("gross"), weight=WEIGHT / 4)


def _dates(
    columns: dict[str, pl.DataFrame], texts: dict[str, Mentions], written_on: pl.Series | None, order: str | None
) -> pl.DataFrame:
    in_text = []
    for name, mentions in texts.items():
        found = mentions.dates.with_columns(
            day=pl.col("date").cast(pl.Int32), source=pl.format("{}/{}", pl.lit(name), "reading")
        )
        if order:
            stated = {"dmy": "day_first", "mdy": "month_first", "ymd": "year_first"}[order]
            unlikely = pl.col("reading").str.ends_with("_first") & (pl.col("reading") != stated)
            found = found.with_columns(weight=pl.when(unlikely).then(WEIGHT / 20).otherwise(WEIGHT))
        earlier = (
            (pl.lit(written_on).gather(ROW).cast(pl.Int32) - pl.col("day")) if written_on is not None else pl.lit(-1)
        )
        found = found.with_columns(settles=earlier.is_between(1, SETTLEMENT_DAYS).fill_null(False))
        in_text.append(
            found.with_columns(weight=pl.when("settles").then(WEIGHT.clip(lower_bound=0.9)).otherwise(WEIGHT))
        )
    settled = pl.concat([pl.Series(dtype=pl.UInt32), *(found.filter("settles")["row"] for found in in_text)])
    parts = []
    for at, (name, read) in enumerate(columns.items()):
        weight = pl.when(ROW.is_in(settled.implode())).then(0.2).otherwise(1.0 if at == 0 else 0.6)
        read = read.with_row_index("row").with_columns(weight=weight)
        unsettled = pl.when(pl.col("other_date").is_not_null()).then(pl.lit(f"{name}/either")).otherwise(pl.lit(name))
        parts.append(read.with_columns(day=pl.col("date").cast(pl.Int32), source=unsettled))
        parts.append(read.with_columns(day=pl.col("other_date").cast(pl.Int32), source=pl.lit(f"{name}/other")))
    return _stack("dates", parts + in_text).drop_nulls("day")


def _times(cells: dict[str, pl.Series], dates: dict[str, pl.DataFrame], texts: dict[str, Mentions]) -> pl.DataFrame:
    minutes = {name: read_times(column) for name, column in cells.items()}
    # A time that every row has is how the export writes a bare date.
    minutes |= {name: read["minute"] for name, read in dates.items() if read["minute"].drop_nulls().n_unique() > 1}
    parts = [
        minute.to_frame("minute").with_row_index("row").with_columns(source=pl.lit(name), weight=1.0)
        for name, minute in minutes.items()
    ]
    parts += [mentions.times.with_columns(source=pl.lit(name)) for name, mentions in texts.items()]
    return _stack("times", parts).drop_nulls("minute")


def _codes(
    codes: dict[str, pl.Series], names: dict[str, pl.Series], texts: dict[str, Mentions], amounts: pl.DataFrame
) -> pl.DataFrame:
    parts = []
    for name, mentions in texts.items():
        # A bare number that is the row's likeliest amount is hardly its reference as well.
        main = likeliest(amounts, 1).filter(pl.col("source") == f"{name}/amount").select("row", "value")
        found = mentions.codes.join(main, on="row", how="left", maintain_order="left")
        is_amount = (pl.col("code").cast(pl.Float64, strict=False) == VALUE) & pl.col("role").is_null()
        weight = pl.when(is_amount).then(WEIGHT / 3).otherwise(WEIGHT)
        parts.append(found.with_columns(source=pl.lit(name), weight=weight))
    for name, column in codes.items():
        # One cell may list several references.
        listed = column.str.replace_all(r"; ?|, | \+ | & ", ";").str.split(";")
        found = listed.to_frame("code").with_row_index("row").explode("code").drop_nulls()
        distinct = found["code"].unique()
        code = pl.col("code").replace_strict(distinct, read_codes(distinct), return_dtype=pl.String)
        parts.append(found.with_columns(code, source=pl.lit(name), weight=1.0, role=None))
    for name, column in names.items():
        numbered = column.to_frame("text").with_row_index("row").filter(pl.col("text").str.contains("[0-9@]"))
        if numbered.height:
            found = scan(numbered["text"]).codes.filter(pl.col("code").str.count_matches(r"\w") >= 4)
            parts.append(found.with_columns(row=numbered["row"].gather(found["row"]), source=pl.lit(name)))
    return _stack("codes", parts).filter(pl.col("code").str.count_matches("[^-]") <= LONGEST_CODE)


def _words(names: dict[str, pl.Series], texts: dict[str, Mentions]) -> pl.DataFrame:
    split = {name: split_words(column) for name, column in names.items()} | {
        name: found.words for name, found in texts.items()
    }
    words = _stack("words", [found.with_columns(source=pl.lit(name)) for name, found in split.items()])
    is_code = pl.col("word").str.contains("[0-9]") & (pl.col("word").str.len_bytes() >= 4)
    return words.filter(~is_code)


def _directions(money: list[Money], texts: dict[str, Mentions]) -> pl.DataFrame:
    signs = [money[0].values.select(direction=VALUE.sign()).with_row_index("row")] if money else []
    if signs and (signs[0]["direction"] < 0).any():
        return _stack("directions", [signs[0].with_columns(source=pl.lit("signed"))]).filter(pl.col("direction") != 0)
    said = _stack("directions", [found.directions.with_columns(source=pl.lit("text")) for found in texts.values()])
    if signs and 2 * said.height < signs[0].height:
        return _stack("directions", [signs[0].with_columns(source=pl.lit("unsigned"))]).filter(pl.col("direction") != 0)
    return said.unique("row", keep="first", maintain_order=True)


def _stated(money: list[Money], texts: dict[str, Mentions], rows: int) -> pl.DataFrame:
    """Each row's fee and currency, from its columns or else from its text."""
    in_text = [fees_and_currencies(found, rows) for found in texts.values()]
    fees = [each.values["value"].abs() for each in money if each.role == "fee"] + [found["fee"] for found in in_text]
    currencies = [each.values["currency"] for each in money[:1]] + [found["currency"] for found in in_text]
    return pl.select(
        fee=pl.coalesce(*fees, pl.repeat(None, rows, dtype=pl.Float64)),
        currency=pl.coalesce(*currencies, pl.repeat(None, rows, dtype=pl.String)).str.head(3),
    )
