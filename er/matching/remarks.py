"""What a match says of the tables as a whole: what looks wrong with them, and why it accepted almost nothing."""

from datetime import date, timedelta
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from er.fields.comparison import PAIR, pairs_of
from er.fields.readings import SURE_READING, likeliest
from er.fields.side import Side
from er.matching.contradictions import CONVINCING_VERDICTS, Contradiction, has
from er.matching.decision import Decisions
from er.matching.rules import HardRules
from er.settings import NO_ENCODER, Settings
from er.tables.inputs import Inputs

if TYPE_CHECKING:
    from er.matching.linker import Linker

# Shares of the smaller table's open rows.
ALMOST_NONE, MANY = 0.1, 0.25
FEWEST_ROWS = 5
SAMPLE = 300  # notes that are searched again without the hard rules
DAYS_APART = 7
COMMON_WORD = 0.2  # the share of a table's rows
REVIEW_AND_TRAIN = "Answer some pairs in er review and run er train"

# What to say when most of the pairs have one contradiction: the mistake is then in the files, not in the rows.
THROUGHOUT = {
    Contradiction.PERIOD: "lie whole months or weeks apart, as standing payments do. Check that both tables cover the "
    f"same period. If such a lag is right, confirm {CONVINCING_VERDICTS} of these pairs and the rest will follow",
    Contradiction.CURRENCY: "have the same figure in another currency. Check the currency of each table",
    Contradiction.SCALE: "have amounts that differ by a power of ten. Check each table's decimal mark and unit",
}
# These are worth a word only where they are the reason that almost nothing was accepted.
HOLDING_BACK = {
    Contradiction.DIRECTION: "have money that went opposite ways. Check the signs of each table",
    Contradiction.DATE: "have dates that lie months apart. Check the periods, and the order of day and month",
    Contradiction.AMOUNT: "have amounts that differ by over a quarter. Check that both columns hold the same amount",
    Contradiction.REFERENCE: "have references that differ. If the tables number things differently, set that column "
    "to ignore with --left-column or --right-column",
    Contradiction.PARTY: "name different parties. If the tables have other names for them, add aliases to the settings",
    Contradiction.PLACES: "have their names in each other's columns. Check the headers",
    Contradiction.STATUS: "have a row that reads as pending, unpaid or cancelled. Confirm the right ones in er review",
}


def table_remarks(inputs: Inputs, linker: "Linker", decided: Decisions, settings: Settings) -> tuple[str, ...]:
    pairs = decided.pairs
    said = [f"{sentence}." for sentence in _contradicted(pairs, THROUGHOUT)]
    withheld = pl.concat([each[PAIR] for each in (linker.labels.cleared, linker.labels.closed)], how="vertical_relaxed")
    rows = min(
        len(table.ids) - withheld[role].drop_nulls().n_unique()
        for role, table in zip(PAIR, (inputs.records, inputs.notes), strict=True)
    )
    accepted = pairs.filter(decision="match").height
    if not said and rows >= FEWEST_ROWS and accepted <= ALMOST_NONE * rows:
        count = {0: "No pair was", 1: "Only 1 pair was"}.get(accepted, f"Only {accepted:,} pairs were")
        why = _excluded(linker) or _other_dates(inputs) or _why_unsure(inputs, linker, decided, settings, rows)
        said.append(f"{count} accepted. {why}.")
    return (*_on_rules(linker), *said)


def _contradicted(pairs: pl.DataFrame, sentences: dict[Contradiction, str]) -> list[str]:
    counts = {flag: pairs.filter(has(flag)).height for flag in sentences}
    return [
        f"{count:,} of {pairs.height:,} pairs went to review because they {sentences[flag]}"
        for flag, count in counts.items()
        if count >= max(2, pairs.height / 2)
    ]


def _on_rules(linker: "Linker") -> list[str]:
    if not isinstance(rules := linker.limit, HardRules):
        return []
    outside = int((~rules(pairs_of(linker.labels.confirmed))).sum())
    overruled = f"Confirmed pairs stay matched outside the hard rules: {outside:,} here."
    return [*rules.remarks, *[overruled] * bool(outside)]


def _excluded(linker: "Linker") -> str | None:
    """Names the rule that most of the pairs break which would otherwise look right."""
    if not isinstance(rules := linker.limit, HardRules):
        return None
    notes = np.arange(0, linker.fields.notes.rows, linker.fields.notes.rows // SAMPLE + 1)
    compared = linker.compare(linker.block(notes), stage="")
    # Such a weight is more than chance gives to any of a note's pairs.
    likely = compared.filter(pl.col("weight") > np.log(linker.fields.records.rows))
    likely = likely.sort("weight", *PAIR, descending=True).unique("note", keep="first")
    name, count = max(rules.failing(pairs_of(likely)).items(), key=lambda each: each[1].sum())
    if (~rules(pairs_of(likely))).sum() <= max(1, likely.height / 2):
        return None
    return (
        f"The rule {name} excludes {count.sum() / likely.height:.0%} of the pairs that otherwise look right. "
        "Check its columns, loosen it or leave it out"
    )


def _other_dates(inputs: Inputs) -> str | None:
    spans = [_span(table.side) for table in (inputs.left, inputs.right)]
    if not (spans[0] and spans[1]):
        return None
    if (max(spans[0][0], spans[1][0]) - min(spans[0][1], spans[1][1])).days <= DAYS_APART:
        return None
    names = inputs.left.table.name, inputs.right.table.name
    return (
        f"The dates do not overlap: {names[0]} runs from {spans[0][0]} to {spans[0][1]}, and {names[1]} from "
        f"{spans[1][0]} to {spans[1][1]}. Check that these are the right files"
    )


def _span(side: Side) -> tuple[date, date] | None:
    """The first and last day, but for a few strays. None unless most rows have a date with its year."""
    dates = likeliest(side["dates"], 1)
    days = dates.filter("has_year", pl.col("weight") >= SURE_READING)["day"].to_numpy()
    if 2 * len(days) <= side.rows:
        return None
    first, last = (date(1970, 1, 1) + timedelta(int(day)) for day in np.quantile(days, [0.02, 0.98], method="nearest"))
    return first, last


def _why_unsure(inputs: Inputs, linker: "Linker", decided: Decisions, settings: Settings, rows: int) -> str:
    waiting = decided.pairs.filter(decision="review")
    if are_many := waiting.height >= MANY * rows:
        if contradicted := _contradicted(waiting, HOLDING_BACK):
            return contradicted[0]
        if 2 * (rivalled := int(waiting["ambiguous"].sum())) >= waiting.height:
            return (
                f"In {rivalled:,} of the {waiting.height:,} pairs to review, another row fits about as well. "
                "Add a column that tells such rows apart or, if rows may share a partner, say so with --cardinality"
            )
    typical = float(np.median(waiting["confidence"].to_numpy())) if are_many else 0.0
    if settings.threshold and typical >= 0.9:
        return f"The pairs to review have a confidence of about {typical:.4g}, below your --threshold. Lower it"
    if linker.fields.names_only:
        also = ", turn the encoder on" * (settings.encoder == NO_ENCODER)
        return (
            "Only names are there to go by, and few of them are spelled alike. Add a column such as a place or a "
            f"code{also}, or {REVIEW_AND_TRAIN.lower()}"
        )
    if not are_many and (lacking := _not_shared(inputs, linker)):
        return (
            f"The tables have almost no {lacking} in common. "
            "Check that these are the right files, and with er profile that their columns are read as you expect"
        )
    if are_many:
        return (
            f"The {waiting.height:,} pairs to review agree only in part: their confidence is about {typical:.2f}, "
            f"and pairs are accepted from {decided.threshold:.4g}. {REVIEW_AND_TRAIN}"
        )
    return (
        "Few rows agree with any row of the other table in enough fields, so most may have no partner. "
        "If you know of a pair, er explain shows what speaks against it"
    )


def _not_shared(inputs: Inputs, linker: "Linker") -> str:
    """The kinds of value that both tables have, and that hardly any row has in common with the other table."""
    fields, (few, many) = linker.fields, sorted(inputs.sides(), key=lambda side: side.rows)
    kinds = {"amounts": [("amounts", "value")]} if fields.amounts and fields.amounts_are_usual else {}
    kinds |= {"words or codes": [("words", "word"), ("codes", "code")]} if fields.words or fields.codes else {}

    def sharing(name: str, column: str) -> set[int]:
        counts = many[name].group_by(column).agg(holders=pl.col("row").n_unique())
        telling = counts.filter(pl.col("holders") <= max(COMMON_WORD * many.rows, 2))
        return set(few[name].join(telling, on=column, how="semi")["row"])

    rows = {kind: set().union(*(sharing(*each) for each in read)) for kind, read in kinds.items()}
    return " and almost no ".join(kind for kind, found in rows.items() if len(found) <= 2 * ALMOST_NONE * few.rows)
