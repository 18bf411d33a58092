"""Labelled candidates: what the pipeline finds in two tables, beside what is known to be true."""

from dataclasses import dataclass, replace

import polars as pl

from er.errors import UserError
from er.fields.comparison import PAIR
from er.learning.corpus import Month
from er.learning.redraw import thinned
from er.learning.synthetic import Scenario, generate
from er.matching import Evidence, Linker
from er.settings import AUTO_ENCODER, NO_ENCODER, Settings
from er.tables.inputs import read_inputs
from er.trees import with_features

MONTHS, REDRAWN_MONTHS = "months", "redrawn months"
TEXT_TABLES, THINNED_TABLES = "tables of text", "thinned tables of text"


@dataclass(frozen=True)
class Example:
    """In `evidence`, candidates and sums have a `label`, which is null where a pair teaches nothing."""

    family: str
    evidence: Evidence
    truth: pl.DataFrame  # record, note, kind
    fold: int  # examples that were drawn from the same month have the same one


def synthetic_example(seed: int, rows: int, family: str | None = None, held_out: bool = False) -> Example | None:
    scenario = generate(seed, rows, family, held_out)
    return _example(scenario.family, scenario.left, scenario.right, scenario.truth, _settings(scenario, seed), seed)


def corpus_example(month: Month, fold: int, as_written: bool = False) -> Example | None:
    family = MONTHS if as_written else REDRAWN_MONTHS
    return _example(family, month.feed, month.notes, month.truth, Settings(encoder=NO_ENCODER), fold)


def text_example(tables: Month, fold: int, seed: int | None = None) -> Example | None:
    """As written, or else `thinned`, and then sometimes without the encoder."""
    family, tables = (TEXT_TABLES, tables) if seed is None else (THINNED_TABLES, thinned(tables, seed))
    settings = Settings(encoder=NO_ENCODER if seed is not None and seed % 3 == 0 else AUTO_ENCODER)
    return _example(family, tables.feed, tables.notes, tables.truth, settings, fold)


def _example(
    family: str, left: pl.DataFrame, right: pl.DataFrame, truth: pl.DataFrame, settings: Settings, fold: int
) -> Example | None:
    """None for tables that `er match` would refuse, such as a tiny one whose rows all came out empty."""
    try:
        inputs = read_inputs(left, right, settings)
        linker = Linker.fitted(inputs, settings)
    except UserError:
        return None
    truth = inputs.with_rows(truth).select(*PAIR, "kind")
    return Example(family, _labelled(linker.evidence(settings.encoder), truth), truth, fold)


def _settings(scenario: Scenario, seed: int) -> Settings:
    """Names are also matched without the encoder, and looked up in a list whose rows may be shared."""
    is_lookup = scenario.family in ("organisations", "trading_names") and seed % 2 == 0
    cardinality = "many-to-one" if scenario.left.height <= scenario.right.height else "one-to-many"
    return Settings(
        encoder=AUTO_ENCODER if seed % 3 else NO_ENCODER, cardinality=cardinality if is_lookup else "one-to-one"
    )


def _labelled(evidence: Evidence, truth: pl.DataFrame) -> Evidence:
    known = truth.select(*PAIR, true=True, of_record=pl.len().over("record"), of_note=pl.len().over("note"))

    def judged(pairs: pl.DataFrame) -> pl.DataFrame:
        joined = pairs.join(known, on=PAIR, how="left", maintain_order="left")
        return joined.with_columns(pl.col("true").fill_null(False))

    # The pairs of a sum are neither one-to-one matches nor wrong, unless the note states this very payment.
    candidates = judged(evidence.candidates)
    is_stated = pl.lit(with_features(candidates, "amount_same", fill=0)["amount_same"] > 0)
    in_sum = ((pl.col("of_record") > 1) | (pl.col("of_note") > 1)) & ~is_stated
    candidates = candidates.with_columns(label=pl.when(~in_sum.fill_null(False)).then("true"))
    sums, extras = evidence.sums, known.drop(PAIR).columns
    if not sums.is_empty():
        sums = judged(sums).with_columns(label=pl.col("true").all().over("sum")).drop(extras)
    return replace(evidence, candidates=candidates.drop(extras), sums=sums)
