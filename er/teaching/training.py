"""Learn from labels, and try what is learned on labels that it has not seen.

Labels are a frame of `record`, `note` and `label`. No match here obeys them: each label is predicted as if it had not
been given, as next month's pairs will be.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from er.arrays import components
from er.fields.comparison import MISSING, PAIR, Pairs, pairs_of
from er.matching import Decisions, Evidence, Labels, Linker, decision, shipped_model
from er.messages import Progress
from er.settings import Settings
from er.tables.inputs import Inputs
from er.teaching.aliases import FAINT, AliasFinder, merged
from er.teaching.correction import choose_thresholds, exceeds_label_noise, fit_correction
from er.workspace.adaptation import Adaptation, Aliases, Correction, layout
from er.workspace.local_features import LocalFeatures
from er.workspace.run import has_row_of

FOLDS = 4
LEAST_TO_CORRECT = 10
_ROWS = pl.Schema(dict.fromkeys(PAIR, pl.Int64))


@dataclass(frozen=True)
class _Linked:
    """The tables matched by the shipped model, with some aliases spelled out."""

    evidence: Evidence
    decided: Decisions


class Trainer:
    def __init__(self, inputs: Inputs, settings: Settings, progress: Progress) -> None:
        self.inputs, self.settings, self.progress = inputs, settings, progress
        self.blank = Adaptation(layout(inputs.records), layout(inputs.notes))
        self.features = LocalFeatures(inputs)
        self._linker = Linker.fitted(inputs, settings, progress=progress)
        self._linked = {frozenset[tuple[str, str]](): self._finish(self._linker)}
        self.shipped = self._link(self.blank).decided

    def learn(self, labels: pl.DataFrame, inherited: Aliases, correct: bool = True) -> tuple[Adaptation, pl.DataFrame]:
        """The adaptation to all the labels, and each label's outcome under that of the other folds.

        `inherited` aliases come from other tables, and stay unless these show otherwise.
        Without `correct`, only aliases are learned: labels that are no fair sample must not move confidences.
        """
        labels = labels.with_columns(fold=_folds(labels))
        folds = labels["fold"].unique().sort().to_list()
        found = self._aliases(labels, [*(labels.filter(pl.col("fold") != fold) for fold in folds), labels])
        *by_fold, final = (replace(self.blank, aliases=merged(inherited, aliases)) for aliases in found)
        held_out = [labels.filter(fold=fold) for fold in folds]
        if correct:
            names = self.features.names(self.shipped.scored.join(labels, on=PAIR, how="semi"))
            tried = self.progress.track(list(zip(by_fold, held_out, strict=True)), "Learning", len(folds))
            examples = pl.concat(self._examples(*each, names) for each in tried)
            final = replace(final, correction=_fit(examples, names))
            by_fold = [
                replace(each, correction=_fit(examples.filter(pl.col("fold") != fold), names))
                for each, fold in zip(by_fold, folds, strict=True)
            ]
        tried = self.progress.track(list(zip(by_fold, held_out, strict=True)), "Testing", len(folds))
        outcome = pl.concat(self.outcome(*each) for each in tried).sort(PAIR)
        if correct:
            confidences = self._decided(final).pairs.filter(decision.is_clear())["confidence"].to_numpy()
            final = replace(final, thresholds=choose_thresholds(outcome, confidences, shipped_model().thresholds))
        return final, outcome

    def outcome(self, adaptation: Adaptation, labels: pl.DataFrame) -> pl.DataFrame:
        """The labels with the `confidence` that this adaptation gives each, and whether it is `clear`."""
        decided = self._decided(adaptation)
        chosen = decided.pairs.select(*PAIR, chosen="confidence", clear=decision.is_clear()).cast(_ROWS)
        found = labels.join(chosen, on=PAIR, how="left").join(
            decided.scored.select(*PAIR, "confidence").cast(_ROWS), on=PAIR, how="left"
        )
        confidence = pl.coalesce("chosen", "confidence", 0.0)
        return found.select(*PAIR, "label", confidence=confidence, clear=pl.col("clear").fill_null(False)).sort(PAIR)

    def threshold(self, adaptation: Adaptation) -> float:
        """The one that `er match` takes for these tables, which may lie below the model's own."""
        model = adaptation.model("candidate", self.features)
        return self._linker.decide(self._link(adaptation).evidence, self.settings, model).threshold

    def _decided(self, adaptation: Adaptation) -> Decisions:
        linked = self._link(adaptation)
        if adaptation.correction == Correction():
            return linked.decided
        return self._linker.decide(linked.evidence, self.settings, adaptation.model("candidate", self.features))

    def _link(self, adaptation: Adaptation) -> _Linked:
        key = frozenset(adaptation.aliases.items())
        if key not in self._linked:
            sides = adaptation.sides(self.inputs)
            self._linked[key] = self._finish(
                Linker.fitted(self.inputs, self.settings, sides=sides, progress=self.progress)
            )
        return self._linked[key]

    def _finish(self, linker: Linker) -> _Linked:
        evidence = linker.evidence(self.settings.encoder)
        return _Linked(evidence, linker.decide(evidence, self.settings))

    def _aliases(self, labels: pl.DataFrame, parts: Sequence[pl.DataFrame]) -> Sequence[Aliases]:
        """For each part of the labels, the aliases that it and the tables' own surest pairs show."""
        records, scored = self.inputs.records, self.shipped.scored
        levels = [name for name in scored.columns if name.startswith("level:words:")]
        if not levels:
            return [{}] * len(parts)
        # A confirmed pair may be one that blocking missed, just because of its alias.
        weighed = self._linker.compare(pairs_of(labels.filter("label").sort("note")), -np.inf)
        believed = scored.filter(pl.col("confidence") >= FAINT)
        compared = pl.concat(each.select(*PAIR, *levels).cast(_ROWS) for each in (believed, weighed)).unique(PAIR)
        cells = compared.with_columns(named=pl.any_horizontal(pl.col(levels) != MISSING))
        cells = cells.unpivot(index=[*PAIR, "named"]).filter(value=MISSING)
        cells = cells.with_columns(source=pl.col("variable").str.strip_prefix("level:words:"))
        # Free text that a note leaves out needs no alias, if the note names the record in another way.
        is_remark = pl.col("named") & pl.col("source").is_in(list(records.side.free_text))
        unnamed = cells.filter(~is_remark).select(*PAIR, "source")
        believed = believed.select(*PAIR, belief=pl.col("confidence").cast(pl.Float64), confirmed=False).cast(_ROWS)
        finder = AliasFinder(records.side, self.inputs.notes.side, [each.name for each in records.schema.columns])

        def beliefs(part: pl.DataFrame) -> pl.DataFrame:
            known = Labels(part.filter("label").select(PAIR), part.filter(~pl.col("label")).select(PAIR))
            allowed = pl.DataFrame(known.allowed(pairs_of(believed), self._linker.cardinality)._asdict())
            rest = believed.join(allowed, on=PAIR, how="semi").join(part, on=PAIR, how="anti")
            return pl.concat([rest, known.confirmed.with_columns(belief=1.0, confirmed=True)])

        return [finder.find(beliefs(part), unnamed) for part in parts]

    def _examples(self, adaptation: Adaptation, labels: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        """The labelled candidates with their features.

        Split and combined payments have their own model, and contradicted pairs go to review in any case.
        """
        linked = self._link(adaptation)
        near = linked.decided.scored.filter(has_row_of(labels))
        values = self.features.of(near, linked.evidence.cardinality, names)
        table = near.select(*PAIR, "confidence", pl.col("contradicted").cast(pl.Boolean)).cast(_ROWS)
        table = table.with_columns(
            pl.Series(name, each.astype(float)) for name, each in zip(names, values, strict=True)
        )
        labels = labels.join(linked.decided.pairs.drop_nulls("sum").cast(_ROWS), on=PAIR, how="anti")
        for side in set(PAIR) - {linked.evidence.cardinality.shared}:
            labels = labels.filter(~pl.col("label") | (pl.col("label").sum().over(side) == 1))
        return table.filter(~pl.col("contradicted")).join(labels.select(*PAIR, "label", "fold"), on=PAIR).sort(PAIR)


def _fit(examples: pl.DataFrame, names: Sequence[str]) -> Correction:
    if examples.height < LEAST_TO_CORRECT:
        return Correction()
    features = {name: examples.get_column(name).to_numpy() for name in names}
    confidence, alone = examples["confidence"].to_numpy(), np.arange(examples.height)
    correction = fit_correction(confidence, features, examples["label"].to_numpy())
    # Few labels fall on sure pairs. Those stay sure unless the ones it would doubt are indeed often wrong.
    sure = shipped_model().threshold_for(Settings.precision)
    corrected = correction.apply(confidence, map(features.__getitem__, correction.terms), Pairs(alone, alone))
    doubted = examples["label"].filter(pl.Series((confidence >= sure) & (corrected < sure)))
    return correction if exceeds_label_noise(doubted) else replace(correction, trusted_from=sure)


def _folds(labels: pl.DataFrame) -> np.ndarray:
    """Pairs that share a row give each other away, so they stay in one fold."""
    _, component = np.unique(components(*pairs_of(labels)), return_inverse=True)
    return np.random.default_rng(0).permutation(component.max() + 1)[component] % FOLDS
