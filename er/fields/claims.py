"""What each note claims, as `er parse` shows it: its payments, their status, direction and period."""

import calendar

import polars as pl

from er.fields.direction.field import noted_directions
from er.fields.locales import pattern
from er.fields.scan import Mentions, scan
from er.fields.summary import per_note, summarise
from er.fields.wording.field import read_wording
from er.fields.wording.model import STATUSES

# Below these weights a reading is worth offering to another table, but not worth showing alone.
_LEAST_AMOUNT, _LEAST_WORKING, _LEAST_MONTH, _LEAST_STATUS = 0.2, 0.35, 0.5, 0.7
_CLAUSE_END = "\x1e"


def claims(mentions: Mentions, texts: pl.Series, names: pl.Series) -> pl.DataFrame:
    """One row per note: `status`, `direction`, `month`, and its payments as `claims`. `names` are the notes' own."""
    wording = read_wording(mentions.words.with_columns(source=pl.lit("")))
    status = pl.coalesce(*(pl.when(pl.col(name) >= _LEAST_STATUS).then(pl.lit(name)) for name in STATUSES))
    months = mentions.periods.filter(pl.col("weight") >= _LEAST_MONTH, unit="month")
    month = pl.col("value").replace_strict(dict(enumerate(calendar.month_name)), return_dtype=pl.String)
    direction = pl.when(pl.col("direction") > 0).then(pl.lit("in")).otherwise(pl.lit("out"))
    return per_note(
        len(texts),
        wording.select("row", status=status),
        noted_directions([mentions], wording).select("row", direction=direction),
        months.group_by("row").agg(month=month.unique(maintain_order=True).str.join(", ")),
        _payments(mentions, texts, names),
    )


def _payments(whole: Mentions, texts: pl.Series, names: pl.Series) -> pl.DataFrame:
    """Each clause that has an amount, as that amount and the name beside it."""
    # "And" ends a clause only after a figure in digits: not in "seven hundred and fifty".
    marked = texts.str.replace_all(rf"(?i)(\d.*?)\s{pattern('arithmetic.plus')}\s(\pL)", f"${{1}}{_CLAUSE_END}$2")
    marked = marked.str.replace_all(r"[;\n]|, |\. ", _CLAUSE_END)
    clauses = marked.str.split(_CLAUSE_END).to_frame("text").with_row_index("note").explode("text").drop_nulls()
    mentions = scan(clauses["text"])
    worked = (
        mentions.workings.filter(pl.col("weight") >= _LEAST_WORKING).sort("weight", "value").unique("row", keep="last")
    )
    read = summarise(mentions, clauses.height, clauses["text"]).with_row_index("row").with_columns(clauses["note"])
    read = read.join(worked.select("row", "value", "text"), on="row", how="left", maintain_order="left")
    # Alone in its clause, a fee or a year would pass for a payment, so the whole note has the last word.
    amounts = whole.amounts.filter(pl.col("weight") >= _LEAST_AMOUNT, role="amount")
    amounts = amounts.select(note="row", amount="value").unique().with_columns(is_payment=True)
    read = read.with_columns(pl.col("amount").abs()).join(
        amounts, on=["note", "amount"], how="left", maintain_order="left"
    )
    paid = read.filter(pl.col("is_payment") | pl.col("value").is_not_null())
    paid = paid.with_columns(
        name=pl.when(pl.len().over("note") == 1).then(pl.lit(names).gather("note")).otherwise("name")
    )
    figure = pl.coalesce("value", "amount").cast(pl.String).str.strip_suffix(".0")
    claim = pl.concat_str(figure, pl.format("({})", "text"), "name", separator=" ", ignore_nulls=True)
    return paid.group_by(row="note").agg(claims=claim.str.join("; "))
