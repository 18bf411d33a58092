"""The one pipeline: fit, block, compare, score and decide.

Pairs are frames of `record` and `note`, which are row numbers of the two `Side`s. Each step adds columns.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from er.arrays import in_parts, without
from er.errors import UserError
from er.fields.comparison import ComparisonLevels, Pairs, Parameters, among, pairs_of
from er.fields.registry import Comparers
from er.fields.side import Side
from er.matching import set_aside
from er.matching.blocking import AMONG_NEIGHBOURS, Extent, Views, distinct_pairs
from er.matching.candidates import PAIRS_AT_ONCE, CandidateFeatures
from er.matching.cardinality import Cardinality
from er.matching.classifier import Model, shipped_model
from er.matching.contradictions import CONVINCING_VERDICTS, Contradiction, contradictions
from er.matching.copies import pair_copies
from er.matching.decision import Decisions, Evidence, decide
from er.matching.embeddings import Embeddings, rows_to_encode
from er.matching.explain import MatchWeight, match_weights, reasons
from er.matching.features import pair_table, text_decides
from er.matching.fellegi_sunter import Compared, TermFrequencies, estimate_parameters
from er.matching.labels import Labels
from er.matching.nearest import FLAT_SEARCH_LIMIT
from er.matching.reconciliation import reconcile
from er.matching.rules import HardRules, read_rules
from er.matching.similarity import StringSimilarity
from er.matching.sums.search import find_sums
from er.messages import Progress
from er.parallel import in_threads, side_by_side
from er.settings import NO_ENCODER, Settings
from er.tables.inputs import Inputs

EM_SAMPLE = 3000
SETTLED_LOG_ODDS = 6.0
HOPELESS_LOG_ODDS, HOPELESS_IN_LARGE = -13.0, -6.0
TEXT_NEIGHBOURS = 5
FEW_PARTNERS, CLEAR_GAIN = 0.6, 0.1  # shares of the rows with a partner
WORTH_ENCODING = 0.15  # the share of rows in doubt, where there are amounts or dates too

Limit = Callable[[Pairs], np.ndarray]
"""Says which pairs may be considered at all. No other pair is even a rival."""


class Linker:
    """Links the rows of two tables. `parameters` that were fitted elsewhere take the place of `fit`."""

    def __init__(
        self,
        records: Side,
        notes: Side,
        cardinality: Cardinality,
        *,
        parameters: Parameters | None = None,
        labels: Labels | None = None,
        limit: Limit | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.cardinality, self.limit = cardinality, limit
        self.parameters, self.labels = parameters or Parameters(), labels or Labels()
        self._progress = progress or Progress()
        self._as_read = records, notes
        self._remarks: tuple[str, ...] = ()
        self._prepare()

    def _prepare(self) -> None:
        records, notes = set_aside.without(self._as_read, self.parameters.set_aside)
        self._fields: Comparers
        self._similarity: StringSimilarity
        self._fields, self._similarity = side_by_side(
            lambda: Comparers(records, notes), lambda: StringSimilarity(records, notes, self._as_read)
        )
        self._frequencies = TermFrequencies(records.rows, self._fields.dates.main_days if self._fields.dates else None)
        self._views = Views(self._fields, self.parameters)
        self._levels: dict[str, ComparisonLevels] = {}
        self._compared: list[Pairs] = []

    @classmethod
    def fitted(
        cls,
        inputs: Inputs,
        settings: Settings,
        *,
        sides: tuple[Side, Side] | None = None,
        labels: Labels | None = None,
        progress: Progress | None = None,
    ) -> "Linker":
        """Refuses tables with no kind of field in common. `sides` stand in for the records and the notes as read."""
        progress = progress or Progress()
        with progress.stage("Reading the fields"):
            cardinality = Cardinality.of(inputs, settings.cardinality)
            sides, limit = sides or inputs.sides(), read_rules(inputs, settings)
            linker = cls(*sides, cardinality, labels=labels, limit=limit, progress=progress)
        if not linker.can_compare:
            raise UserError(
                f"{inputs.left.table.name} and {inputs.right.table.name} have nothing to compare: no amounts, dates, "
                "codes or words stand in both. Say what a column holds with --left-column or --right-column NAME=KIND."
            )
        return linker.fit()

    @property
    def fields(self) -> Comparers:
        return self._fields

    @property
    def can_compare(self) -> bool:
        return bool(self._fields.by_name)

    @property
    def text_decides(self) -> bool:
        return text_decides(self._fields, self.parameters)

    @property
    def _prior(self) -> float:
        return self.cardinality.prior_log_odds(self.parameters.partnered)

    def fit(self) -> "Linker":
        """Estimate the parameters, and again without what turns out to mislead."""
        self._estimate()
        if set_aside.may_list_things(self._fields):
            if set_aside.dates_seldom_agree(self.parameters):
                self._refit_without(set_aside.DATES, least_partnered=0)
            elif self.parameters.partnered < FEW_PARTNERS:  # the dates may be what keeps them apart
                self._refit_without(set_aside.DATES, self.parameters.partnered + CLEAR_GAIN)
        if self._fields.by_text and any(map(set_aside.prose_columns, self._as_read)):
            self._refit_without(set_aside.PROSE, self.parameters.partnered - CLEAR_GAIN)
        return self

    def _refit_without(self, aside: str, least_partnered: float) -> None:
        """Undone unless the share of rows with a partner then exceeds `least_partnered`."""
        before, self.parameters = self.parameters, Parameters(set_aside=[*self.parameters.set_aside, aside])
        self._prepare()
        if not self.can_compare or self._estimate().parameters.partnered <= least_partnered:
            self.parameters = before
            self._prepare()

    def _estimate(self) -> "Linker":
        """On a sample of the notes, twice: the first round changes how the second reads."""
        rows = self._fields.notes.rows
        sample = np.unique(np.linspace(0, rows - 1, min(rows, EM_SAMPLE)).astype(np.int64))
        with self._progress.stage("Learning what is usual here"):
            # Verdicts fall on the odd pairs, and would make those seem usual, so they are left out here.
            pairs = self._within_limit(self._block_widely(sample))
            for _ in range(2):
                compared = self._compare(pairs)
                if self._views.are_large:
                    compared = compared.take(compared.total(self.parameters) + self._prior > HOPELESS_LOG_ODDS)
                estimate_parameters(self._fields, self.cardinality, compared, len(sample), self.parameters)
                pairs = compared.pairs
        if self.parameters.lags == "periods" and self._confirmed_across_periods() >= CONVINCING_VERDICTS:
            self.parameters.lags = "long"
        return self

    def block(self, notes: np.ndarray, records: np.ndarray | None = None) -> Pairs:
        """The candidate partners of these sorted notes, by every view that suits the tables.

        Where the sorted `records` are given, the others need not be searched.
        """
        pairs = self._views.search(notes, self._views.wide, records)
        if isinstance(self.limit, HardRules):
            pairs = distinct_pairs(pairs, self.limit.search(notes, self._views))
        if not self._fields.by_text:
            return pairs
        # Within one table, each row's nearest is itself.
        count = TEXT_NEIGHBOURS + (self._fields.records is self._fields.notes)
        return distinct_pairs(pairs, self._similarity.search(notes, count))

    def compare(self, pairs: Pairs, least: float = HOPELESS_LOG_ODDS, stage: str = "Comparing") -> pl.DataFrame:
        """The match weights and comparison levels of the pairs that reach `least` log odds."""
        return pl.concat(self._compare_parts(self._recorded(pairs), least, stage))

    def _recorded(self, pairs: Pairs) -> Pairs:
        self._compared.append(Pairs(*(rows.astype(np.uint32) for rows in pairs)))
        return pairs

    def _compare_parts(self, pairs: Pairs, least: float, stage: str, in_full: bool = True) -> Iterable[pl.DataFrame]:
        def compare_part(part: slice) -> pl.DataFrame:
            return pair_table(self._compare(pairs.take(part)), self.parameters, self._prior, least, in_full)

        parts = list(in_parts(pairs.size, PAIRS_AT_ONCE))
        return self._progress.track(in_threads(compare_part, parts), stage, len(parts))

    def _screen(self, pairs: Pairs, least: float, stage: str) -> pl.DataFrame:
        """`compare`, but in large tables with few columns: most of their pairs turn out to be hopeless."""
        return pl.concat(self._compare_parts(self._recorded(pairs), least, stage, in_full=not self._views.are_large))

    def features(self, compared: pl.DataFrame, keep_all: bool = False) -> pl.DataFrame:
        """Add the features that need the other pairs, and drop the pairs that rivals leave no hope."""
        found = self._features.among_rivals(compared)
        return self._features.completed(found if keep_all else self._hopeful(found))

    @property
    def _features(self) -> CandidateFeatures:
        return CandidateFeatures(self._fields, self._similarity, self.cardinality, self.parameters)

    def _hopeful(self, found: pl.DataFrame) -> pl.DataFrame:
        return self._features.hopeful(found, HOPELESS_IN_LARGE if self._views.are_large else HOPELESS_LOG_ODDS)

    def candidates(self, encoder: str, extent: Extent = Extent.ALL) -> pl.DataFrame:
        """Block, compare and add the features: a narrow search first, and wider ones for what stays in doubt.

        Among neighbours, which were picked for being alike, one search finds as much as two.
        """
        fields, notes = self._fields, np.arange(self._fields.notes.rows)
        reach = AMONG_NEIGHBOURS if extent is not Extent.ALL and not fields.by_text else self._views.narrow
        found = self._screen(self._allowed(self._views.search(notes, reach)), HOPELESS_LOG_ODDS, "Comparing")
        if reach is not AMONG_NEIGHBOURS:
            settled = pairs_of(self._settled(found))
            is_open_only = self._views.are_large and self.cardinality.shared != "record"
            records = without(np.arange(fields.records.rows), settled.record) if is_open_only else None
            more = self._block_widely(without(notes, settled.note), records)
            found = self._extended(found, more, "Comparing the doubtful")
        if self.text_decides:
            found = self._by_text(found, encoder)
        found = self._hopeful(self._features.among_rivals(self.labels.allowed_claims(found, self.cardinality)))
        if self._views.are_large:
            in_full = pl.concat(self._compare_parts(pairs_of(found), -np.inf, "Comparing the hopeful"))
            found = in_full.hstack(found.drop(in_full.columns, strict=False))
        return self._features.completed(found)

    def evidence(self, encoder: str, extent: Extent = Extent.ALL) -> Evidence:
        """The `candidates`, and the possible groups among the rows that they leave open."""
        return self._with_sums(self.candidates(encoder, extent), None, extent)

    def evidence_on(self, pairs: Pairs) -> Evidence:
        """The same for pairs that were blocked elsewhere."""
        return self._with_sums(self.features(self.compare(pairs)), pairs, Extent.ALL)

    def score(self, candidates: pl.DataFrame, model: Model | None = None) -> pl.DataFrame:
        """Add the classifier's `confidence`."""
        return (model or shipped_model()).score(candidates, self.cardinality)

    def decide(self, evidence: Evidence, settings: Settings, model: Model | None = None) -> Decisions:
        """Score the evidence, choose the pairs, and say which are accepted and why."""
        return decide(evidence, model or shipped_model(), settings)

    def link(self, settings: Settings, model: Model | None = None, extent: Extent = Extent.ALL) -> Decisions:
        """Every step after `fit`. Copies of a row that are left alone are offered for review, and differences added."""
        decisions = self.decide(self.evidence(settings.encoder, extent), settings, model)
        decisions = replace(decisions, remarks=(*decisions.remarks, *self._remarks))

        def link_originals(records: Side, notes: Side) -> pl.DataFrame:
            linker = Linker(records, notes, replace(self.cardinality, record_rows=records.rows, note_rows=notes.rows))
            if not linker.can_compare:
                return decisions.pairs.clear()
            return linker.decide(linker.fit().evidence(settings.encoder), settings).pairs

        def is_allowed(pairs: Pairs) -> np.ndarray:
            is_barred = among(pairs, self.labels.rejected) | self.labels.are_withheld(pairs)
            return ~is_barred & (self.limit(pairs) if self.limit else True)

        sides = self._fields.records, self._fields.notes
        copies = pair_copies(sides, decisions.pairs, decisions.scored, self.compared, link_originals, is_allowed)
        return reconcile(
            self, replace(decisions, pairs=pl.concat([decisions.pairs, copies], how="diagonal_relaxed")), model
        )

    def explain(self, pairs: Pairs) -> pl.DataFrame:
        """`compare` for any pairs, with a `reason` for each."""
        compared = self.compare(pairs, -np.inf, "").with_columns(ambiguous=False)
        return compared.with_columns(reasons(compared, self._levels))

    def weigh(self, pairs: Pairs) -> list[list[MatchWeight]]:
        """For each of a few pairs, the steps that add up to its `log_odds`."""
        return match_weights(self._compare(pairs), self.parameters, self.cardinality)

    def compared(self) -> pl.DataFrame:
        """Every pair that has been compared so far."""
        return pl.DataFrame(distinct_pairs(*self._compared)._asdict())

    @property
    def levels(self) -> dict[str, ComparisonLevels]:
        """The levels of each comparison, by its name, once any pair has been compared."""
        return self._levels

    def _with_sums(self, candidates: pl.DataFrame, blocked: Pairs | None, extent: Extent) -> Evidence:
        def compare(pairs: Pairs, least: float) -> Iterable[pl.DataFrame]:
            allowed = self._within_limit(self.labels.allowed(pairs, None))
            return self._compare_parts(self._recorded(allowed), least, "Looking for groups")

        sums = find_sums(
            self._fields, self.parameters, self.cardinality, self._views, candidates, compare, blocked, extent
        )
        sums = self.labels.allowed_sums(sums, self.cardinality)
        return Evidence(candidates, sums, self.cardinality, self._levels, self.labels)

    def _compare(self, pairs: Pairs) -> Compared:
        comparisons = self._fields.compare(pairs, self.parameters)
        self._levels = {each.name: each.levels for each in comparisons}
        return Compared(pairs, comparisons, self._frequencies.of(pairs, comparisons))

    def _confirmed_across_periods(self) -> int:
        if self.labels.confirmed.is_empty():
            return 0
        compared = self._compare(pairs_of(self.labels.confirmed.sort("note")))
        flags = contradictions(compared.comparisons, compared.weights(self.parameters)[0], self.parameters)
        return int((flags & Contradiction.PERIOD > 0).sum())

    def _within_limit(self, pairs: Pairs) -> Pairs:
        return pairs.take(self.limit(pairs)) if self.limit else pairs

    def _allowed(self, pairs: Pairs) -> Pairs:
        allowed = self.labels.allowed(pairs, self.cardinality)
        if self._fields.amounts and self.labels.confirmed.height:
            # A note that tells of several payments stays open to other records. `candidates` sees to the rest.
            several = pairs.take(self._fields.amounts.claims[pairs.note] > 1)
            by_record = replace(self.cardinality, shared="note") if not self.cardinality.shared else None
            allowed = distinct_pairs(allowed, self.labels.allowed(several, by_record))
        return self._within_limit(allowed)

    def _block_widely(self, notes: np.ndarray, records: np.ndarray | None = None) -> Pairs:
        """`block`, with trigrams also where the tables are small enough for them to cost nothing."""
        is_small = len(notes) * self._fields.records.rows <= FLAT_SEARCH_LIMIT / 20
        if not len(notes):
            return Pairs(notes, notes)
        if self._fields.by_text or not is_small:
            return self.block(notes, records)
        return distinct_pairs(self.block(notes, records), self._similarity.search(notes, TEXT_NEIGHBOURS))

    def _extended(self, found: pl.DataFrame, more: Pairs, stage: str, least: float = HOPELESS_LOG_ODDS) -> pl.DataFrame:
        new = self._allowed(more.take(~among(more, found)))
        return pl.concat([found, self._screen(new, least, stage)]).sort("note", "record")

    def _settled(self, found: pl.DataFrame) -> pl.DataFrame:
        unusual = (found["below_typical"].fill_nan(0) < -8) | (found["weight_against"] < -3)
        return found.filter((self.cardinality.marginal_log_odds(found) > SETTLED_LOG_ODDS) & ~unusual.to_numpy())

    def _by_text(self, found: pl.DataFrame, encoder: str) -> pl.DataFrame:
        """Add the likest rows by their words and by their meaning, however little their fields agree."""
        fields = self._fields
        doubtful = without(np.arange(fields.notes.rows), self._settled(found)["note"].to_numpy())
        if not len(doubtful):
            return found
        alike = distinct_pairs(*self._similarity.search_words(doubtful, TEXT_NEIGHBOURS, fields.names_only))
        found = self._extended(found, alike, "Comparing by words", least=-np.inf)
        in_doubt = 1 - (fields.notes.rows - len(doubtful)) / self.cardinality.most_pairs
        has_figures = bool(fields.amounts or fields.dates) or set_aside.DATES in self.parameters.set_aside
        if encoder == NO_ENCODER or (has_figures and in_doubt < WORTH_ENCODING):
            return found
        try:
            return self._with_embeddings(found, encoder)
        except UserError:
            if not has_figures:
                raise
            # Tables with amounts or dates must match offline.
            self._remarks = (
                f'The text encoder "{encoder}" could not be loaded, so titles were compared by spelling alone.',
            )
            return found

    def _with_embeddings(self, found: pl.DataFrame, encoder: str) -> pl.DataFrame:
        """Block and compare by sentence embeddings, among the rows that spelling left in doubt."""
        settled, sides = self._settled(found), {"record": self._fields.records, "note": self._fields.notes}
        shared = self.cardinality.shared
        taken = {name: (settled.clear() if name == shared else settled)[name].to_numpy() for name in sides}
        rows = Pairs(*(rows_to_encode(side, found, name, taken[name]) for name, side in sides.items()))
        if not (len(rows.record) and len(rows.note)):
            return found
        with self._progress.stage("Reading names with the encoder"):
            embeddings = Embeddings(self._fields.records, self._fields.notes, rows, encoder)
        found = self._extended(found, embeddings.nearest(), "Comparing by meaning", least=-np.inf)
        return found.with_columns(**embeddings.features(pairs_of(found)))
