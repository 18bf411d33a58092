"""Choose one reading of each kind for each note, and guess the other party's name, as `er parse` shows them."""

import polars as pl

from er.fields.cues import CUE_WORDS
from er.fields.date.cells import ORDERS
from er.fields.direction.mentions import VERBS
from er.fields.locales import phrases
from er.fields.readings import likeliest
from er.fields.scan import Mentions
from er.fields.text import fold

_TO = phrases("names.to")
_FROM = phrases("names.from")
_AT = phrases("names.at")
_BY = phrases("names.by")
_PARTICLES = phrases("names.particles")
_COMMON = phrases("names.common")
_LONGEST_NAME = 7

# Below these weights a reading is worth offering to another table, but not worth showing alone.
_LEAST_AMOUNT, _LEAST_DATE, _LEAST_CODE, _LEAST_PERIOD = 0.21, 0.25, 0.5, 0.5
_ACCOUNT_DIGITS = 7


def _among(words: frozenset[str] | set[str]) -> pl.Expr:
    return pl.col("word").is_in(fold(pl.Series(sorted(words))).implode())


def _guess_names(words: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """`row` and `name`, a list of words as written: capitalised, uncommon, and best of all after "to" or "from"."""
    word, capital, text = pl.col("word"), pl.col("capital"), pl.col("text")
    is_adjacent = ((pl.col("row").diff() == 0) & (pl.col("position").diff() == 1)).fill_null(False)
    is_initial = (
        (text.str.len_chars() == 1) & (text != text.str.to_lowercase()) & ~_among(phrases("names.not_initials"))
    )
    is_common = _among(_TO | _FROM | _AT | _BY | _PARTICLES | _COMMON | CUE_WORDS | set(VERBS)) & ~is_initial
    # "Rent for June" names a month, but "paid to June" a person.
    named = periods.filter(pl.col("weight") > _LEAST_PERIOD).select("row", "text", is_period=True).unique()
    words = words.join(named, on=["row", "text"], how="left", maintain_order="left")
    is_common |= pl.col("is_period").fill_null(False) & ~(
        is_adjacent & (_among(_TO | _FROM).shift(1) | capital.shift(1) & ~is_common.shift(1))
    )
    # In a note with no capitals to go by, any uncommon word may be part of a name.
    has_no_case = ~(capital & (pl.col("position") > 0)).any().over("row")
    words = words.with_columns(
        is_adjacent=is_adjacent,
        is_initial=is_initial,
        is_name=~is_common & (capital | has_no_case) & word.str.contains("[a-z]"),
        lead=pl.when(_among(_TO))
        .then(3.0)
        .when(_among(_FROM) | _among(_AT))
        .then(2.0)
        .when(_among(_BY | set(VERBS)))
        .then(0.6),
    )
    is_name, adjacent = pl.col("is_name"), pl.col("is_adjacent")
    next_is_name = (is_name & adjacent).shift(-1)
    is_particle = _among(_PARTICLES - phrases("names.starts_another")) & adjacent
    is_inside = is_particle & is_name.shift(1) & (next_is_name | (is_particle & next_is_name).shift(-1))
    is_inside |= is_particle & (is_particle & is_name.shift(1)).shift(1) & next_is_name
    words = words.with_columns(
        is_part=is_name | is_inside.fill_null(False),
        score=pl.when(adjacent).then(pl.col("lead").shift(1)).fill_null(0) + 0.5 * (pl.col("position") == 0),
    )
    starts = pl.col("is_part") & ~(adjacent & pl.col("is_part").shift(1).fill_null(False))
    runs = words.with_columns(run=starts.cum_sum()).filter("is_part").group_by("run", maintain_order=True)
    names = runs.agg(
        pl.col("row").first(),
        name=text.head(_LONGEST_NAME),
        score=pl.col("score").first()
        + 0.6 * pl.len().clip(1, 2)
        + 0.5 * capital.any()
        + 0.9 * (pl.col("is_initial") & capital).any(),
        letters=word.str.len_bytes().sum(),
    )
    best = names.filter(pl.col("letters") > 1).sort("score", descending=True, maintain_order=True)
    return best.unique("row", keep="first").select("row", "name")


def _with_punctuation(words: list[str], note: str) -> str:
    """The stretch of the note that holds these words, with its punctuation."""
    start = note.find(words[0])
    while start >= 0:
        end = start + len(words[0])
        for word in words[1:]:
            at = note.find(word, end, end + len(word) + 4)
            if at < 0:
                break
            end = at + len(word)
        else:
            is_abbreviated = note[end : end + 1] == "." and (len(words[-1]) == 1 or "." in words[-1])
            return note[start : end + is_abbreviated]
        start = note.find(words[0], start + 1)
    return " ".join(words)


def per_note(rows: int, *tables: pl.DataFrame) -> pl.DataFrame:
    """The tables side by side, with one row for every note."""
    notes = pl.DataFrame({"row": pl.int_range(rows, dtype=pl.UInt32, eager=True)})
    for table in tables:
        notes = notes.join(table, on="row", how="left", maintain_order="left")
    return notes.drop("row")


def fees_and_currencies(mentions: Mentions, rows: int) -> pl.DataFrame:
    """One row per note: its `fee`, and the likeliest ISO code of its `currency`."""
    amounts = mentions.amounts
    fees = likeliest(amounts.filter(role="fee"), 1).select("row", fee="value")
    currencies = likeliest(amounts.drop_nulls("currency"), 1).select("row", pl.col("currency").str.head(3))
    return per_note(rows, fees, currencies)


def _usual_reading(dates: pl.DataFrame) -> str | None:
    """The order of day and month in the notes whose dates can be read only one way."""
    first = dates.filter(reading="plain")["text"].str.extract(r"^([0-9]{1,2})[-/][0-9]{1,2}(?:[-/][0-9]+)?$")
    day = dates.filter(reading="plain")["date"].dt.day()
    is_day_first = (first.cast(pl.Int8) == day).filter(day > 12).drop_nulls()
    return "month_first" if len(is_day_first) > 2 * is_day_first.sum() else None


def _dates(dates: pl.DataFrame, order: str | None) -> pl.DataFrame:
    # A stated order overrules the habits of dots and slashes; a learned one only breaks near ties.
    preferred, factor = (ORDERS[order], 20.0) if order else (_usual_reading(dates), 1.3)
    is_preferred = pl.col("reading").eq_missing(preferred)
    dates = dates.with_columns(weight=(pl.col("weight") * pl.when(is_preferred).then(factor).otherwise(1)).clip(0, 1))
    date = pl.col("date").dt
    # ISO 8601-2 writes an unknown year as XXXX.
    written = pl.when("has_year").then(date.to_string("%Y-%m-%d")).otherwise(date.to_string("XXXX-%m-%d"))
    return likeliest(dates.filter(pl.col("weight") >= _LEAST_DATE), 1).select("row", date=written)


def _accounts_and_references(codes: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    role, code = pl.col("role"), pl.col("code")
    is_long_number = code.str.contains(f"^[0-9]{{{_ACCOUNT_DIGITS},}}$")
    guess = pl.when(is_long_number).then(pl.lit("account")).otherwise(pl.lit("reference"))
    codes = codes.filter(pl.col("weight") >= _LEAST_CODE).with_columns(
        weight=pl.col("weight") + role.is_not_null(), role=role.fill_null(guess)
    )
    accounts = likeliest(codes.filter(role="account"), 1).select("row", account=pl.col("text").str.replace_all(" ", ""))
    return accounts, likeliest(codes.filter(role="reference"), 1).select("row", reference="text")


def _names(mentions: Mentions, texts: pl.Series) -> pl.DataFrame:
    names = _guess_names(mentions.words, mentions.periods)
    written = map(_with_punctuation, names["name"].to_list(), texts.gather(names["row"]))
    return names.with_columns(name=pl.Series(list(written), dtype=pl.String))


def summarise(mentions: Mentions, rows: int, texts: pl.Series, date_order: str | None = None) -> pl.DataFrame:
    """One row per note: `amount`, `currency`, `fee`, `date`, `account`, `name` and `reference`."""
    amounts = likeliest(mentions.amounts.filter(pl.col("weight") >= _LEAST_AMOUNT, role="amount"), 1)
    signed = pl.when(pl.col("sign") < 0).then(-pl.col("value")).otherwise("value")
    chosen = per_note(
        rows,
        amounts.select("row", amount=signed),
        _dates(mentions.dates, date_order),
        *_accounts_and_references(mentions.codes),
        _names(mentions, texts),
    ).hstack(fees_and_currencies(mentions, rows))
    return chosen.select("amount", "currency", "fee", "date", "account", "name", "reference")
