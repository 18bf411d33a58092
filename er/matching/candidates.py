"""From compared pairs to candidates: the features that need a pair's rivals or its rows' whole texts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from er.arrays import in_parts
from er.fields.comparison import Parameters, pairs_of
from er.fields.registry import Comparers
from er.matching.cardinality import Cardinality
from er.matching.contradictions import Contradiction
from er.matching.decoys import Decoys
from er.matching.features import hold_events, table_features, text_decides
from er.matching.similarity import StringSimilarity
from er.parallel import in_threads

PAIRS_AT_ONCE = 40_000
MOST_RIVALS = 6
LIKENESSES = {"weight", "embedding_whitened", "row_words", "title_words", "whole_trigrams"}


@dataclass(frozen=True)
class CandidateFeatures:
    fields: Comparers
    similarity: StringSimilarity
    cardinality: Cardinality
    parameters: Parameters

    def among_rivals(self, compared: pl.DataFrame) -> pl.DataFrame:
        """Add what tells which pairs are `hopeful`."""
        marginal = self.cardinality.marginal_log_odds(compared)
        decoys = Decoys(compared, marginal, self.cardinality)
        # Two shops' prices differ as a rule, so there a difference says nothing of chance.
        by_chance = decoys.explain_amounts() & hold_events(self.fields, self.parameters)
        found = compared.with_columns(marginal_log_odds=marginal, against_decoys=decoys.log_odds(), by_chance=by_chance)
        if text_decides(self.fields, self.parameters):
            return _with(found, lambda part: self.similarity.word_features(pairs_of(part)))
        return found

    def hopeful(self, found: pl.DataFrame, least: float) -> pl.DataFrame:
        """The pairs to which their rivals leave more than `least` log odds."""

        def among_best(name: str, count: int, side: str = "note") -> pl.Expr:
            return pl.col(name).fill_nan(None).rank("ordinal", descending=True).over(side) <= count

        hopeful = pl.col("marginal_log_odds") > least
        if text_decides(self.fields, self.parameters):
            hopeful &= among_best("log_odds", MOST_RIVALS) | among_best("log_odds", 2, "record")
        # The weights underrate reworded text, so there each note keeps its best few anyway.
        measures = LIKENESSES & set(found.columns) if self.fields.by_text else ()
        return found.filter(pl.any_horizontal(hopeful, *(among_best(name, 3) for name in measures)))

    def completed(self, found: pl.DataFrame) -> pl.DataFrame:
        """Add the features that would cost too much for hopeless pairs."""
        fields, similarity = self.fields, self.similarity
        table = _with(found, lambda part: similarity.features(part, fields.by_text))
        if text_decides(fields, self.parameters):
            table = _with(table, similarity.key_features).with_columns(**similarity.distinctions(table))
        flags = table["by_chance"].to_numpy() * np.uint16(Contradiction.CHANCE)
        if fields.names_only:
            flags |= similarity.are_homophones(pairs_of(table)) * np.uint16(Contradiction.SPELLING)
        table = table.drop("by_chance").with_columns(
            pl.col("contradictions") | flags, **table_features(fields, self.cardinality, self.parameters)
        )
        if "embedding_cosine" not in table.columns:
            return table
        return table.with_columns(trigrams_and_embedding=pl.col("title_trigrams") + pl.col("embedding_cosine"))


def _with(table: pl.DataFrame, features: Callable[[pl.DataFrame], Mapping[str, Any]]) -> pl.DataFrame:
    """The table with more columns, which are computed in parts to bound the memory."""
    first, *later = (table[part] for part in in_parts(table.height, PAIRS_AT_ONCE))

    def extended(part: pl.DataFrame) -> pl.DataFrame:
        return part.with_columns(**features(part))

    # The first part prepares what all of them need.
    return pl.concat([extended(first), *in_threads(extended, later)])
