"""Rebuild the shipped model from the seeded generator and the corpus of realistic months."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import filterfalse
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from er.fields.wording.model import load_wording, using_wording
from er.learning.corpus import Month, read_months, read_single_notes, read_text_tables
from er.learning.examples import MONTHS, TEXT_TABLES, Example, corpus_example, synthetic_example, text_example
from er.learning.fitting import PARAMETERS, decided, fit_model
from er.learning.metrics import figures
from er.learning.redraw import excerpt, party_names, redrawn
from er.matching import Model
from er.messages import Progress
from er.parallel import core_count
from er.settings import Settings
from er.tracking.runs import new_run

# How many scenarios to draw between two table sizes, and of which family (None: the generator's own mix).
SIZES = (
    (100_000, 100_001, 1, "notes"),
    (8000, 25_000, 4, "notes"),
    (4000, 15_000, 4, "feeds"),
    (1000, 4000, 24, None),
    (200, 1000, 130, None),
    (300, 3000, 20, "registers"),
    (1000, 4000, 6, "batches"),
    (60, 800, 70, "batches"),
    (6, 60, 130, "batches"),
    (4, 60, 90, "invoices"),
    (200, 800, 20, "products"),
    (60, 900, 30, "catalogues"),
    (20, 500, 36, "prose"),
    (100, 500, 24, "organisations"),
    (30, 200, 220, None),
    (8, 30, 260, None),
    (2, 8, 700, None),
)
# The scenarios and the corpus's languages fall into this many folds. One is kept for calibration and thresholds.
FOLDS, HELD_OUT_FOLD = 5, 2
REDRAWS, EXCERPTS = 4, 2  # of each month, beside the month as written
THINNINGS = 6  # of each pair of tables of text
WORDING_FOLDS = 3
TEST_SIZES = ((500, 2000, 16, None), (30, 500, 70, None), (2, 30, 80, None))
REPORTED = ("precision", "recall", "review_share", "best_f1", "calibration_error")


class Draw(NamedTuple):
    seed: int
    rows: int
    family: str | None
    held_out: bool


def plan(sizes: Sequence[tuple[int, int, int, str | None]], held_out: bool) -> list[Draw]:
    random = np.random.default_rng(int(held_out))
    drawn = [
        (int(np.exp(random.uniform(np.log(fewest), np.log(most)))), family)
        for fewest, most, count, family in sizes
        for _ in range(count)
    ]
    return [Draw(seed, max(rows, 2), family, held_out) for seed, (rows, family) in enumerate(drawn)]


def collect(make: Callable[..., list[Example | None]], jobs: Sequence[tuple], label: str) -> list[Example]:
    """Run the pipeline on each job's tables, one process to a core."""
    with ProcessPoolExecutor(core_count(), get_context("spawn"), _use_one_thread) as pool:
        done = Progress(True).track(pool.map(make, *zip(*jobs, strict=True)), label, len(jobs))
        return [each for examples in done for each in examples if each]


def scenario_examples(draw: Draw, wording: Path) -> list[Example | None]:
    with using_wording(load_wording(wording)):
        return [synthetic_example(*draw)]


def month_examples(month: Month, fold: int, wording: Path, names: list[str]) -> list[Example | None]:
    with using_wording(load_wording(wording)):
        drawn = [redrawn(month, seed, names) for seed in range(REDRAWS)]
        drawn += [excerpt(each, seed) for seed, each in enumerate(drawn[:EXCERPTS])]
        return [corpus_example(month, fold, as_written=True), *(corpus_example(each, fold) for each in drawn)]


def text_examples(tables: Month, fold: int, wording: Path) -> list[Example | None]:
    with using_wording(load_wording(wording)):
        return [text_example(tables, fold, seed) for seed in (None, *range(THINNINGS))]


def language_folds(months: Sequence[Month]) -> list[int]:
    """A language lies in one fold, except for the commonest, which is parted by trade."""
    (commonest, _), *others = Counter(month.language for month in months).most_common()
    fold_of = {language: at % FOLDS for at, (language, _) in enumerate(others)}
    return [at % FOLDS if month.language == commonest else fold_of[month.language] for at, month in enumerate(months)]


def build_wording(months: Sequence[Month], folder: Path, workspace: Path) -> list[Path]:
    """Save the wording model. Returns, for each month, the folder of a like model that has not seen it."""
    from er.learning.wording import encoded_lexicon, fit_wording, labelled_words

    tables = [*(month.labelled_notes for month in months), *read_single_notes()]
    words, lexicon = labelled_words(tables), encoded_lexicon(tables, workspace / "build" / "words.parquet")
    folders = [workspace / "build" / f"fold-{fold}" for fold in range(WORDING_FOLDS)]
    for fold, target in enumerate(Progress(True).track([*folders, folder], "Fitting the wording", len(folders) + 1)):
        seen = [at for at in range(len(tables)) if at >= len(months) or at % WORDING_FOLDS != fold]
        fit_wording(words, lexicon, seen).save(target)
    return [folders[at % WORDING_FOLDS] for at in range(len(months))]


def _use_one_thread() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"


def measure(model: Model, examples: Sequence[Example]) -> pl.DataFrame:
    """The model's figures on each family of `examples`, and on all."""
    ids = {f"{side}_id": pl.format("{}/{}", "example", row) for side, row in (("left", "record"), ("right", "note"))}
    families = pl.DataFrame({"family": [each.family for each in examples]}).with_row_index("example")
    pairs = decided(model, examples, Settings())
    truth = pl.concat(each.truth.with_columns(example=number) for number, each in enumerate(examples))
    pairs, truth = (table.with_columns(**ids).join(families, on="example") for table in (pairs, truth))
    rows = []
    for family in [*sorted(set(truth["family"])), "all"]:
        chosen = (pl.col("family") == family) | (family == "all")
        found = figures(pairs.filter(chosen).select(*ids, "confidence", "decision"), truth.filter(chosen).select(*ids))
        rows.append({"family": family, "pairs": truth.filter(chosen).height} | {name: found[name] for name in REPORTED})
    return pl.DataFrame(rows)


def _is_for_calibration(example: Example) -> bool:
    return example.fold % FOLDS == HELD_OUT_FOLD


def fit_and_log(examples: Sequence[Example], unseen: Sequence[Example], folder: Path, workspace: Path) -> pl.DataFrame:
    fitting, calibrating = list(filterfalse(_is_for_calibration, examples)), list(filter(_is_for_calibration, examples))
    model = fit_model("shipped", fitting, calibrating)
    measured = measure(model, [*unseen, *(each for each in calibrating if each.family in (MONTHS, TEXT_TABLES))])
    model.save(folder)
    params = {f"{name}.{key}": value for name, each in PARAMETERS.items() for key, value in each.items()}
    sizes = {"scenarios": len(examples), "true_pairs": sum(each.truth.height for each in examples)}
    metrics = {f"threshold_at_{aim}": threshold for aim, threshold in model.thresholds.items()}
    metrics |= {f"{row['family']}.{name}": row[name] for row in measured.to_dicts() for name in REPORTED}
    with new_run(workspace, "er-shipped-model") as run:
        run.log(params | sizes, metrics)
        run.client.log_artifacts(run.id, str(folder), "model")
    return measured


def build(folder: Path) -> None:
    """Fit the model, measure it on languages, phrasings and headers that it never saw, and log the run."""
    months, workspace = read_months(), Path(".er")
    wordings, names = build_wording(months, folder, workspace), party_names(months)
    jobs = [(*job, names) for job in zip(months, language_folds(months), wordings, strict=True)]
    examples = collect(month_examples, jobs, "Matching the corpus")
    tables = [(each, at, folder) for at, each in enumerate(read_text_tables())]
    examples += collect(text_examples, tables, "Matching the tables of text")
    drawn, unseen = (
        collect(scenario_examples, [(draw, folder) for draw in plan(sizes, held_out)], "Matching synthetic tables")
        for sizes, held_out in ((SIZES, False), (TEST_SIZES, True))
    )
    measured = fit_and_log(examples + drawn, unseen, folder, workspace)
    with pl.Config(tbl_rows=-1, tbl_formatting="ASCII_MARKDOWN", float_precision=4, tbl_hide_column_data_types=True):
        print(measured)
