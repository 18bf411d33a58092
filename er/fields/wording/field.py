"""Status as a kind of field. A quote, a cash payment or a declined charge seldom has a booked partner."""

from functools import partial

import numpy as np
import polars as pl

from er.arrays import distinct_texts, in_whole_runs, probability, scatter
from er.fields.comparison import Comparison, ComparisonLevels, Level, Pairs, Parameters
from er.fields.locales import phrases
from er.fields.side import FieldKind, Side, TypedCells, both_state
from er.fields.text import phrase_key
from er.fields.wording.model import STATUSES, TableWords, WordingModel, wording_model
from er.fields.words.index import FOLLOWS
from er.parallel import in_threads

LEVELS = ComparisonLevels(
    Level("done", 0.9, ""),
    Level("open", 0.05, "the note reads as not yet paid", agrees=False),
    Level("elsewhere", 0.012, "the note reads as paid in another way", agrees=False),
    Level("void", 0.01, "the note reads as cancelled or failed", agrees=False),
    Level("remark", 0.005, "the note reads as no payment", agrees=False),
    Level("pending", 0.0002, "a row is marked as pending", agrees=False),
    Level("cancelled", 0.0001, "a row is marked as declined or cancelled", agrees=False),
    prior_strength=20,
)
UNBOOKED = LEVELS.among("pending", "cancelled")
# The same among all notes, and how many notes that counts for.
USUAL_SHARES, PRIOR_NOTES = np.array([0, 0.8, 0.07, 0.06, 0.04, 0.02, 0.005, 0.005]), 30
LIKELY = 0.5
MOST_STATES = 12
BATCH_WORDS = 500_000


def read_wording(words: pl.DataFrame) -> pl.DataFrame:
    """Per row that has `words`: the probability of each status, and the log odds of `money_in`."""
    batches = (words[part] for part in in_whole_runs(words["row"].to_numpy(), BATCH_WORDS))
    return pl.concat(in_threads(partial(_read_batch, wording_model()), batches), rechunk=True)


def _read_batch(model: WordingModel, words: pl.DataFrame) -> pl.DataFrame:
    follows = words.select(FOLLOWS).to_series().to_numpy()
    wording = TableWords(model.vocabulary, *distinct_texts(words["word"]), follows, words["capital"].to_numpy())
    return model.of_rows(wording, words["row"].to_numpy(), model.of_words(wording))


def gather_wording(cells: TypedCells) -> pl.DataFrame:
    """Per row with words: each status's probability, `money_in`, and what a column of states calls it."""
    words = cells.readings["words"]
    if cells.readings["amounts"].is_empty() and not cells.texts:
        words = words.clear()
    read = read_wording(words)
    marked = {}
    for name, listed in {"is_pending": "dates.not_booked", "is_void": "tables.void_states"}.items():
        marked[name] = pl.lit(False)
        for column in (each for each in cells.columns["name"].values() if each.head(1000).n_unique() <= MOST_STATES):
            states = [cell for cell in column.drop_nulls().unique().head(100) if phrase_key(cell) in phrases(listed)]
            marked[name] |= pl.lit(column.is_in(states).fill_null(False)).gather("row") if states else False
    # Some banks say so at the start of the text.
    opening = words.filter(pl.col("word").is_in(list(phrases("dates.not_booked"))), position=0)["row"]
    marked["is_pending"] |= pl.col("row").is_in(opening.implode())
    return read.with_columns(source=pl.lit(""), **marked).with_columns(pl.col(pl.Float64).cast(pl.Float32))


class Statuses:
    def __init__(self, records: Side, notes: Side) -> None:
        self.record, self.note = _by_row(records, "elsewhere", "void"), _by_row(notes, *STATUSES, "money_in", "warning")
        self.level = np.select([self.note[name] >= LIKELY for name in STATUSES[1:]], np.arange(2, 6), LEVELS["done"])
        self.u = np.bincount(self.level, minlength=len(USUAL_SHARES)) + PRIOR_NOTES * USUAL_SHARES
        self.u /= self.u.sum()
        # In a list of invoices, "pending" is just what a payment settles, so it counts only in the records.
        self.record_pending = _rows(records, pl.col("is_pending"))
        self.record_void, self.note_void = (_rows(side, pl.col("is_void")) for side in (records, notes))
        self.u[LEVELS["pending"]] = max(self.record_pending.mean(), 0.05)
        self.u[LEVELS["cancelled"]] = max(self.record_void.mean() + self.note_void.mean(), 0.05)
        signed = records["directions"].filter(source="signed")
        self.sign = scatter(signed["row"].to_numpy(), signed["direction"].to_numpy().astype(np.float32), records.rows)

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        level = self.level[pairs.note].astype(np.int8)
        is_pending, is_void = self.record_pending[pairs.record], self.record_void[pairs.record]
        # A note that tells of a failure belongs with the row that shows it.
        has_failed = (level == LEVELS["void"]) | self.note_void[pairs.note]
        level[is_pending & ~has_failed] = LEVELS["pending"]
        level[np.where(is_void | is_pending, is_void & ~has_failed, self.note_void[pairs.note])] = LEVELS["cancelled"]
        details = {name: self.note[name][pairs.note] for name in (*STATUSES, "warning")}
        details |= {f"record_{name}": values[pairs.record] for name, values in self.record.items()}
        sign = self.sign[pairs.record] * (-1 if parameters.opposite_signs else 1)
        details["direction"] = probability(self.note["money_in"][pairs.note] * sign)
        return [Comparison("status", "", LEVELS, level, -np.log(self.u[level]).astype(np.float32), details)]

    def learn(self, sure: Pairs, parameters: Parameters) -> None:
        """The m-probabilities are all there is to learn: in a list of invoices, most partners are open."""


def _by_row(side: Side, *names: str) -> dict[str, np.ndarray]:
    read = side["wording"]
    return {name: scatter(read["row"].to_numpy(), read[name].to_numpy(), side.rows) for name in names}


def _rows(side: Side, chosen: pl.Expr) -> np.ndarray:
    return np.isin(np.arange(side.rows), side["wording"].filter(chosen)["row"].to_numpy(), kind="table")


WORDING = FieldKind(
    "wording",
    read=gather_wording,
    comparer=Statuses,
    comparisons={"status": (*STATUSES, "warning", "record_elsewhere", "record_void", "direction")},
    flags={"status_unbooked": ("status", UNBOOKED)},
    is_comparable=lambda records, notes: (
        both_state("amounts")(records, notes) and not (records["wording"].is_empty() and notes["wording"].is_empty())
    ),
    needed_by_others=True,
)
