"""Fit the shipped model of `er lookup` to synthetic tables."""

import random
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from faker.providers.person import de_DE, en_US, es_ES, fr_FR, it_IT, nl_NL, pl_PL
from rapidfuzz import fuzz
from scipy.optimize import minimize

from er.fields.text import normalise
from er.joining.contents import Contents
from er.joining.index import DELIMITERS, Index
from er.joining.similarity import LINES, MODEL_NAME, Features
from er.joining.store import Manifest, write_index
from er.learning.synthetic import generate
from er.learning.synthetic.languages import draw_languages
from er.learning.synthetic.random_source import RandomSource
from er.learning.synthetic.spelling.typos import mistype
from er.settings import NO_ENCODER
from er.tables.read import read_table
from er.trees import LogisticLine, StoredModel

TABLES = 288
FAMILIES = (
    *("mistyped", "people", "organisations", "products", "publications", "codes"),
    *("trading_names", "trading_names", "trading_names", "placed_names", "people", "names_with_place"),
)
WITH_CITIES = ("placed_names", "names_with_place")  # in a column of their own, and in the name's cell
SIZES = (12, 60, 400, 12, 60, 150, 3000, 30)
MOST_QUERIES = 120  # of one table
PARTNERED = 0.8
L2_PENALTY = 0.05
SAMPLE = 50  # true pairs, which tell which columns hold the same thing
# Features that overlap would otherwise take large weights of opposite signs, which suit the generators alone.
# So these may only raise the odds, and all others only lower them.
RAISE_THE_ODDS = {"alike", "rarest_found", "typo_letters", "log_shared", "singled_out"}


class Shortlist(NamedTuple):
    """The candidates of one query that has no exact match."""

    family: str
    line: str
    features: np.ndarray  # a row for each: its `Features`, then a 1 for the intercept
    is_right: np.ndarray


def build(folder: Path) -> None:
    examples, lines = shortlists(range(TABLES)), {}
    for line in LINES:
        weights = fit([each for each in examples if each.line == line]).round(2).tolist()
        lines[line] = LogisticLine(Features._fields, weights[:-1], weights[-1])
    StoredModel(lines=lines).save(folder, MODEL_NAME)


def fit(examples: Sequence[Shortlist]) -> np.ndarray:
    """The weights of a conditional logit, in which "none of these" is one more choice for each query."""
    features = np.concatenate([each.features for each in examples])
    is_right = np.concatenate([each.is_right for each in examples])
    query = np.repeat(np.arange(len(examples)), [len(each.is_right) for each in examples])

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = features @ weights
        odds = np.exp(np.clip(log_odds, -50, 50))
        totals = 1 + np.bincount(query, odds)
        loss = np.log(totals).sum() - log_odds[is_right].sum() + L2_PENALTY * weights @ weights
        gradient = (odds / totals[query] - is_right) @ features + 2 * L2_PENALTY * weights
        return loss / len(examples), gradient / len(examples)

    bounds = [*((0, None) if name in RAISE_THE_ODDS else (None, 0) for name in Features._fields), (None, None)]
    return minimize(
        loss_and_gradient,
        np.zeros(features.shape[1]),
        jac=True,
        method="SLSQP",
        bounds=bounds,
        options={"maxiter": 1000, "ftol": 1e-10},
    ).x


def shortlists(seeds: Iterable[int]) -> list[Shortlist]:
    found = []
    for seed in seeds:
        family, rows = FAMILIES[seed % len(FAMILIES)], SIZES[seed // len(FAMILIES) % len(SIZES)]
        queries, reference, partners = _tables(seed, family, rows)
        if not (columns := queries.drop("id").columns):
            continue
        index = _index_of(reference, columns)
        for query in queries.head(MOST_QUERIES).rows(named=True):
            near = index.candidates({name: query[name] for name in columns}, 1, DELIMITERS)
            compared = [each.compared for each in near if each.compared]
            if near and len(compared) == len(near):
                features = np.array([(*each.features, 1) for each in compared])
                is_right = np.array([partners.get(query["id"], -1) in each.rows for each in near])
                found.append(Shortlist(family, compared[0].line, features, is_right))
    return found


def _tables(seed: int, family: str, rows: int) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, int]]:
    """The queries, under the reference's headers; the reference; and the row that each query's id means."""
    rng = RandomSource(f"lookup {seed}")
    if family == "mistyped":
        queries, reference, truth = names_set(min(rows, MOST_QUERIES), rows * (1 + seed % 7)).values()
        pairs = truth.rows()
    else:
        scenario = generate(seed, rows, "trading_names" if family in WITH_CITIES else family)
        queries, reference, pairs = scenario.right, scenario.left, scenario.truth.select("right_id", "left_id").rows()
    places = {name: place for place, name in enumerate(reference["id"])}
    partners = {query: places[partner] for query, partner in pairs}
    queries = _under_headers(queries, reference, partners)
    if family in WITH_CITIES:
        queries, reference = _with_cities(rng, queries, reference, partners)
    if family == "names_with_place":
        one_cell = pl.concat_str(pl.exclude("id"), separator=", ", ignore_nulls=True).alias("title")
        queries, reference = queries.select("id", one_cell), reference.select("id", one_cell)
    if queries.width > 4:
        queries = queries.select(
            "id", *rng.sample(queries.drop("id").columns, rng.between(3, min(queries.width - 1, 6)))
        )
    return queries, reference, partners


def _under_headers(queries: pl.DataFrame, reference: pl.DataFrame, partners: dict[str, int]) -> pl.DataFrame:
    """The queries' columns that have a counterpart in the reference, named as it is: what a user says with --on."""
    if queries.width == reference.width == 2:
        return queries.rename({queries.drop("id").columns[0]: reference.drop("id").columns[0]})
    mine = queries.filter(pl.col("id").is_in(list(partners))).head(SAMPLE)
    theirs = reference[[partners[name] for name in mine["id"]]]
    cells = [{each.name: list(map(normalise, each)) for each in frame.drop("id")} for frame in (mine, theirs)]
    likeness = {
        (own, other): sum(fuzz.token_sort_ratio(a, b) for a, b in zip(texts, others, strict=True) if a and b)
        for own, texts in cells[0].items()
        for other, others in cells[1].items()
    }
    headers: dict[str, str] = {}
    for (own, other), total in sorted(likeness.items(), key=lambda each: -each[1]):
        if total > 60 * mine.height and own not in headers and other not in headers.values():
            headers[own] = other
    return queries.select("id", *(pl.col(own).alias(other) for own, other in headers.items()))


def _with_cities(
    rng: RandomSource, queries: pl.DataFrame, reference: pl.DataFrame, partners: dict[str, int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Beside each name, a place that many rows share. Some queries give another place than their partner has."""
    towns, kept = rng.pick(draw_languages(rng)).cities, rng.pick([0.7, 0.9])
    cities = [" ".join(rng.sample(towns, rng.between(1, 2))) for _ in range(rng.pick([3, 8, 20]))]
    theirs = [rng.skewed(cities) for _ in range(reference.height)]
    mine = [
        theirs[partners[name]] if name in partners and rng.chance(kept) else rng.skewed(cities)
        for name in queries["id"]
    ]
    return queries.with_columns(seat=pl.Series(mine)), reference.with_columns(seat=pl.Series(theirs))


def _index_of(reference: pl.DataFrame, columns: list[str]) -> Index:
    contents, cells = Contents.empty(len(columns)), read_table(reference).frame.drop("id")
    contents.update(reference["id"], cells, cells[columns], NO_ENCODER)
    manifest = Manifest(columns, None, None, NO_ENCODER, encoder_mark=[], reference=[], digest=None, version=1)
    with tempfile.TemporaryDirectory() as folder:
        write_index(Path(folder), manifest, contents.parts())
        return Index(folder)


def synthetic_names(count: int) -> list[str]:
    """Distinct names of people, of two to four words."""
    providers = [module.Provider for module in (de_DE, en_US, es_ES, fr_FR, it_IT, nl_NL, pl_PL)]
    given, family = (
        sorted({name for each in providers for name in getattr(each, part)}) for part in ("first_names", "last_names")
    )
    rng = random.Random(1)
    names: dict[str, None] = {}
    while len(names) < count:
        words = rng.choices(given, k=rng.choice([1, 1, 2])) + rng.choices(family, k=rng.choice([1, 1, 1, 2]))
        names[" ".join(words)] = None
    return list(names)


def names_set(left_rows: int, right_rows: int) -> dict[str, pl.DataFrame]:
    """Every left name has a typo, and a fifth of them have no partner."""
    paired, rng = int(left_rows * PARTNERED), RandomSource("names")
    names = synthetic_names(right_rows + left_rows - paired)
    chosen = [*range(paired), *range(right_rows, len(names))]
    random.Random(2).shuffle(chosen)
    return {
        "left": pl.DataFrame({"id": [f"L{at}" for at in chosen], "name": [mistype(rng, names[at]) for at in chosen]}),
        "right": pl.DataFrame({"id": [f"R{at}" for at in range(right_rows)], "name": names[:right_rows]}),
        "truth": pl.DataFrame(
            {f"{side}_id": [f"{side[0].upper()}{at}" for at in range(paired)] for side in ("left", "right")}
        ),
    }
