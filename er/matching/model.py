"""The trained classifiers, and their files."""

import json
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from er.errors import UserError
from er.matching.features import with_features
from er.matching.forest import Forest
from er.matching.known import pairs_of
from er.matching.rivals import Rivalry, best_rival, marginals, probability
from er.matching.vetoes import VETO_CAP
from er.shipped import shipped_folder

FORMAT = 1
NAME_FEATURES = ("spelling_and_meaning", "spelling_and_meaning_lead_least")
FORESTS = ("alone", "among_rivals", "sums")
ARRAYS = [field.name for field in fields(Forest)][2:]
# Each is compared with its best rival's, which counts as at least this much: what a stranger in a long list reaches.
COMPARED_WITH_RIVALS = {
    **dict.fromkeys(("first", "weight"), -20.0),
    **dict.fromkeys(("title_ratio", "title_trigrams", "row_trigrams", "meaning"), 0.0),
    "spelling_and_meaning": 0.9,
}


@dataclass(frozen=True)
class Model:
    name: str
    alone: Forest  # sees one pair
    among_rivals: Forest  # sees that score beside those of the pair's rivals
    sums: Forest  # sees a split or combined payment
    name_line: tuple[float, ...]  # a logistic line on NAME_FEATURES: their weights, then the intercept
    thresholds: dict[str, float]  # for each precision, the confidence that gave it on data not fitted to

    def score(self, candidates: pl.DataFrame, rivalry: Rivalry) -> pl.DataFrame:
        """The candidates with their `confidence`."""
        table = with_rivals(candidates, self.alone.log_odds(candidates), rivalry)
        log_odds = self.among_rivals.log_odds(table)
        if (bare := are_bare_names(table)).any():
            # Trees learn the generator's way of renaming things. A straight line carries over to other ways.
            line = table.select(NAME_FEATURES).to_numpy() @ self.name_line[:-1] + self.name_line[-1]
            log_odds = np.where(bare, (log_odds + line) / 2, log_odds).astype(np.float32)
        confidence = probability(log_odds)
        return table.with_columns(confidence=np.minimum(confidence, np.where(table["vetoed"], np.float32(VETO_CAP), 1)))

    def threshold_for(self, precision: float) -> float:
        return float(np.interp(precision, [float(aim) for aim in self.thresholds], list(self.thresholds.values())))

    def may_lower_threshold(self, precision: float) -> bool:
        """Whether tables that look easy may accept pairs below `threshold_for`."""
        return True

    def save(self, folder: Path) -> None:
        forests: dict[str, Forest] = {name: getattr(self, name) for name in FORESTS}
        folder.mkdir(parents=True, exist_ok=True)
        arrays = {f"{name}.{part}": getattr(forest, part) for name, forest in forests.items() for part in ARRAYS}
        np.savez_compressed(folder / "trees.npz", **arrays)
        described = {name: {"features": forest.features, "base": forest.base} for name, forest in forests.items()}
        header = {
            "format": FORMAT,
            "name": self.name,
            "thresholds": self.thresholds,
            "name_line": self.name_line,
            "forests": described,
        }
        (folder / "model.json").write_text(json.dumps(header, indent=1) + "\n", encoding="utf-8")


def load_model(folder: Path) -> Model:
    try:
        header = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        if header["format"] != FORMAT:
            raise UserError(
                f"The model in {folder} has format {header['format']}; this release reads {FORMAT}. Upgrade er."
            )
        with np.load(folder / "trees.npz", allow_pickle=False) as arrays:
            forests = {
                name: Forest(tuple(forest["features"]), forest["base"], *(arrays[f"{name}.{part}"] for part in ARRAYS))
                for name, forest in header["forests"].items()
            }
    except (OSError, KeyError, json.JSONDecodeError) as error:
        raise UserError(f"Cannot read the model in {folder}: {error}.") from None
    return Model(header["name"], name_line=tuple(header["name_line"]), thresholds=header["thresholds"], **forests)


@cache
def shipped_model() -> Model:
    return load_model(shipped_folder("models"))


def are_bare_names(table: pl.DataFrame) -> np.ndarray:
    """Which pairs have nothing to go by but one name each, which the encoder has read."""
    known = with_features(table, "meaning", "code_weight")
    return ((known["names_only"] > 0) & known["meaning"].is_not_nan() & known["code_weight"].is_nan()).to_numpy()


def with_rivals(candidates: pl.DataFrame, first: np.ndarray, rivalry: Rivalry) -> pl.DataFrame:
    """Add the `first` score of each pair, and how it stands against the other pairs of its two rows."""
    table = candidates.with_columns(first=first)
    pairs = rivalry.among(pairs_of(table))
    standing = marginals(pairs, first)
    features = {"first_standing": standing}
    for name in set(COMPARED_WITH_RIVALS) & set(table.columns):
        score = table[name].to_numpy()
        least = COMPARED_WITH_RIVALS[name]
        leads = [score - best_rival(rows, np.fmax(score, least), fill=least) for rows in pairs]
        features[f"{name}_lead_least"], features[f"{name}_lead_most"] = np.minimum(*leads), np.maximum(*leads)
    belief = probability(standing)
    claimed = [np.bincount(rows, belief)[rows] - belief for rows in pairs]
    features["rivals_belief_least"], features["rivals_belief_most"] = np.minimum(*claimed), np.maximum(*claimed)
    sure = float((belief > 0.95).sum())
    shares = {
        "sure_share": (sure + 1) / (rivalry.most_pairs + 2),
        "doubt_share": ((belief > 0.2).sum() - sure + 1) / (sure + 5),
    }
    return table.with_columns(**features, **shares)
