"""Whether a new model replaces the old one, going by labels that neither was fitted to.

An outcome has one row per labelled pair: `label`, the model's `confidence`, and whether the pair is `clear`, that is,
chosen, uncontradicted and without a close rival, so that only the threshold stands between it and being accepted.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.stats import binomtest

from er.fields.comparison import PAIR
from er.teaching.correction import LABEL_NOISE, exceeds_label_noise
from er.teaching.training import Trainer
from er.workspace.adaptation import Adaptation
from er.workspace.models import SHIPPED, Models, Version


@dataclass(frozen=True)
class ModelOutcome:
    """One model's outcome on held-out labels."""

    name: str
    outcome: pl.DataFrame
    threshold: float

    def figures(self) -> dict[str, float | None]:
        return figures(self.outcome, self.threshold)


@dataclass(frozen=True)
class PromotionCheck:
    """Two models on the same labels, to which neither was fitted."""

    old: ModelOutcome
    new: ModelOutcome

    @property
    def refusal(self) -> str | None:
        fault = why_worse(self.new.outcome, self.new.threshold, self.old.outcome, self.old.threshold)
        return fault and f"against {self.old.name}, {fault}"


def refused_before(trainer: Trainer, models: Models, old: Version | None, keys: pl.Series) -> Version | None:
    """The refused model that training on the labels with these `keys` would only make again."""
    for version in map(models.get, reversed(models.names())):
        if (
            version.refusal
            and version.parent == (old.name if old else SHIPPED)
            and set(models.fitted(version)) == set(keys)
            and not (version.adaptation.is_outdated or version.distance(trainer.inputs))
            and version.figures["threshold"] == trainer.threshold(version.adaptation)
        ):
            return version
    return None


def promotion_check(
    trainer: Trainer, new: ModelOutcome, name: str, old: Adaptation, unseen: pl.DataFrame
) -> PromotionCheck:
    """`unseen` are the labels that the old model was not fitted to. The new one's outcome is out of fold already."""
    new = replace(new, outcome=new.outcome.join(unseen, on=PAIR, how="semi", maintain_order="left"))
    return PromotionCheck(ModelOutcome(name, trainer.outcome(old, unseen), trainer.threshold(old)), new)


def accepted(outcome: pl.DataFrame, threshold: float) -> pl.Series:
    return outcome["clear"] & (outcome["confidence"] >= threshold)


def figures(outcome: pl.DataFrame, threshold: float) -> dict[str, float | None]:
    """`precision_low` and `precision_high` bound the exact 95% interval. With nothing accepted there is none."""
    label, confidence = outcome["label"].to_numpy(), outcome["confidence"].to_numpy()
    taken = accepted(outcome, threshold).to_numpy()
    count, right = int(taken.sum()), int((taken & label).sum())
    low, high = map(float, binomtest(right, count).proportion_ci()) if count else (None, None)
    chance = LABEL_NOISE + (1 - 2 * LABEL_NOISE) * np.where(label, confidence, 1 - confidence)
    return {
        "threshold": threshold,
        "labels": outcome.height,
        "accepted": count,
        "wrong": count - right,
        "precision": right / count if count else None,
        "precision_low": low,
        "precision_high": high,
        "recall": right / int(label.sum()) if label.any() else None,
        "f1": 2 * right / max(count + int(label.sum()), 1),
        "brier_score": float(((confidence - label) ** 2).mean()),
        "log_loss": float(-np.log(chance).mean()),
    }


def why_worse(new: pl.DataFrame, new_threshold: float, old: pl.DataFrame, old_threshold: float) -> str | None:
    """In what way the new model is worse on the same labels, if in any."""
    after, before = (figures(*each) for each in ((new, new_threshold), (old, old_threshold)))
    gained = new.filter(accepted(new, new_threshold) & ~accepted(old, old_threshold))
    lost = new.filter(accepted(old, old_threshold) & ~accepted(new, new_threshold))
    if exceeds_label_noise(gained["label"]):
        return "too many of the pairs that only it accepts are wrong"
    if (after["f1"] or 0) < (before["f1"] or 0) and not exceeds_label_noise(lost["label"]):
        return "its F1 is lower"
    if (after["log_loss"] or 0) > (before["log_loss"] or 0) + 1e-9:
        return "its confidences fit the labels less well"
    return None
