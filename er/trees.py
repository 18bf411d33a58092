"""Gradient-boosted trees as plain arrays, and the files of the shipped models.

Scoring needs neither pickle nor a scikit-learn import.
"""

import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict, dataclass, field
from functools import cached_property
from hashlib import blake2b
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import polars as pl

from er.arrays import in_parts
from er.errors import UserError
from er.parallel import in_threads

FORMAT = 2
ARRAYS = ("leaves", "tree", "feature", "threshold", "missing_goes_left", "leaves_if_right")
MOST_LEAVES = 32
EVERY_LEAF = np.uint32(2**MOST_LEAVES - 1)
ROWS_AT_ONCE = 512
WORTH_MERGING, MOST_COMBINATIONS = 10_000, 512  # rows; rows of a merged look-up table
MISSING = np.full(1, np.nan)


@dataclass(frozen=True)
class BoostedTrees:
    """Each split names the leaves that stay possible when a row goes right; a row's leaf is the leftmost one left.

    This is QuickScorer (Lucchese et al., 2015): a few table look-ups per feature score all trees at once.
    """

    features: tuple[str, ...]
    base: float
    leaves: np.ndarray  # trees by MOST_LEAVES
    tree: np.ndarray  # this and the rest: one entry per split
    feature: np.ndarray
    threshold: np.ndarray
    missing_goes_left: np.ndarray
    leaves_if_right: np.ndarray

    def log_odds(self, table: pl.DataFrame) -> np.ndarray:
        """The score of each row. A feature that the table lacks is missing."""
        possible = np.full(len(self.leaves), EVERY_LEAF)
        varying = []
        columns = {column.name: column for column in table}
        tables, is_long = self._tables, table.height > WORTH_MERGING

        def steps_of(name: str) -> np.ndarray:
            values = columns[name].to_numpy().astype(np.float32, copy=False) if name in columns else MISSING
            # NaN sorts after every threshold, and has the row after that.
            return tables[name][0].searchsorted(values).astype(np.uint16) + np.isnan(values)

        steps = in_threads(steps_of, tables) if is_long else map(steps_of, tables)
        for (_, masks), step in zip(tables.values(), steps, strict=True):
            if len(step) and (step == step[0]).all():
                possible &= masks[step[0]]
            else:
                varying.append((masks, step))
        if is_long:
            varying = _merged(varying)
        first_leaf, values = np.arange(len(self.leaves), dtype=np.int32) * MOST_LEAVES, self.leaves.ravel()

        def score(part: slice) -> np.ndarray:
            left = np.tile(possible, (min(part.stop, table.height) - part.start, 1))
            for masks, step in varying:
                left &= masks.take(step[part], axis=0)
            return values.take(first_leaf + np.bitwise_count(~left & (left - np.uint32(1)))).sum(axis=1) + self.base

        return np.concatenate(list(in_threads(score, in_parts(table.height, ROWS_AT_ONCE))))

    @cached_property
    def _tables(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Per feature, its thresholds and the possible leaves once 0, 1, 2... are exceeded; the last row is for NaN."""
        tables = {}
        for number in np.unique(self.feature):
            own = self.feature == number
            tree, mask, right = self.tree[own], self.leaves_if_right[own], ~self.missing_goes_left[own]
            thresholds, step = np.unique(self.threshold[own], return_inverse=True)
            masks = np.full((len(thresholds) + 2, len(self.leaves)), EVERY_LEAF)
            np.bitwise_and.at(masks, (step + 1, tree), mask)
            masks[:-1] = np.bitwise_and.accumulate(masks[:-1])
            np.bitwise_and.at(masks[-1], tree[right], mask[right])
            tables[self.features[number]] = thresholds, masks
        return tables


def _merged(lookups: list[tuple[np.ndarray, np.ndarray]]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Features whose values form few combinations share one table of masks, and so cost one look-up."""
    merged = lookups[:1]
    for masks, step in lookups[1:]:
        earlier, place = merged[-1]
        combination = place.astype(np.intp) * len(masks) + step
        occurs = np.bincount(combination) > 0
        if occurs.sum() > MOST_COMBINATIONS:
            merged.append((masks, step))
        else:
            one, other = np.divmod(np.flatnonzero(occurs), len(masks))
            merged[-1] = earlier[one] & masks[other], (occurs.cumsum() - 1).astype(np.uint16)[combination]
    return merged


def with_features(table: pl.DataFrame, *names: str, fill: float = np.nan) -> pl.DataFrame:
    """The table with these features, which it lacks when the tables have no field of that kind."""
    columns = {column.name: column for column in table}
    for name in names:
        values = columns[name].to_numpy() if name in columns else np.full(table.height, np.nan, np.float32)
        if name not in columns or not np.isnan(fill) or columns[name].has_nulls():
            columns[name] = pl.Series(name, np.where(np.isnan(values), np.float32(fill), values))
    return pl.DataFrame(list(columns.values()))


@dataclass(frozen=True)
class LogisticLine:
    features: Sequence[str]
    weights: Sequence[float]
    intercept: float


@dataclass(frozen=True)
class StoredModel:
    """A shipped model as NAME.json, which describes it, and NAME.npz, which holds its arrays. Neither uses pickle."""

    classifiers: Mapping[str, BoostedTrees] = field(default_factory=dict)
    lines: Mapping[str, LogisticLine] = field(default_factory=dict)
    thresholds: dict[str, float] = field(default_factory=dict)
    fingerprint: str = ""
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)  # of a model that is neither trees nor a line

    def save(self, folder: Path, name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if self.classifiers or self.arrays:
            arrays = {f"{key}.{part}": getattr(each, part) for key, each in self.classifiers.items() for part in ARRAYS}
            np.savez_compressed(folder / f"{name}.npz", **arrays, **self.arrays)  # type: ignore[arg-type]
        header = {
            "format": FORMAT,
            "thresholds": self.thresholds,
            "arrays": list(self.arrays),
            "lines": {key: asdict(line) for key, line in self.lines.items()},
            "classifiers": {
                key: {"features": each.features, "base": each.base} for key, each in self.classifiers.items()
            },
        }
        (folder / f"{name}.json").write_text(json.dumps(header, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, name: str, computed: Set[str]) -> "StoredModel":
        """Refuses a model that needs a feature outside `computed`: it would take that for missing in every row."""
        path = folder / f"{name}.json"
        try:
            header = json.loads(path.read_text(encoding="utf-8"))
            if header["format"] != FORMAT:
                raise UserError(f"The model {path} has format {header['format']}; this release reads {FORMAT}.")
            packed = path.with_suffix(".npz").read_bytes() if header["classifiers"] or header.get("arrays") else b""
            arrays = np.load(BytesIO(packed), allow_pickle=False) if packed else {}
            classifiers = {
                key: BoostedTrees(tuple(each["features"]), each["base"], *(arrays[f"{key}.{part}"] for part in ARRAYS))
                for key, each in header["classifiers"].items()
            }
            lines = {key: LogisticLine(**each) for key, each in header["lines"].items()}
            described = (*header["classifiers"].values(), *header["lines"].values())
            others = {key: arrays[key] for key in header.get("arrays", ())}
            stored = cls(classifiers, lines, header["thresholds"], blake2b(packed, digest_size=8).hexdigest(), others)
        except (OSError, KeyError, ValueError, BadZipFile) as error:
            raise UserError(f"Cannot read the model {path}: {error}.") from None
        if lacking := sorted({feature for each in described for feature in each["features"]} - computed):
            raise UserError(
                f"The model {path} needs features that are no longer computed: {', '.join(lacking)}. "
                "Rebuild it with `make model`."
            )
        return stored
