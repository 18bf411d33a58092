"""A stored index, loaded once and then searched one query at a time."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from er.errors import UserError, unknown_column
from er.fields.text import Normaliser, fold_one
from er.joining.columns import Identifiers
from er.joining.contents import Contents, text_hash
from er.joining.similarity import LONGEST, Similarity, Wording, compare_entry, shipped_lookup_model
from er.joining.steps import check_cut
from er.joining.store import check_encoder, check_reference, read_index
from er.joining.words import ColumnWords, QueryWords, nearest_by_words
from er.matching import decision, encode
from er.messages import Tell, warn

DELIMITERS = ",;:/\\|-_&+()"
THRESHOLD = 0.5
ACCEPT = 0.98
SHORTLIST = 8  # entries that each view puts forward, besides those asked for
FINALISTS = 3  # entries that are scored for their spelling, and as many for their words
SHORTEST_SLIP, LONGEST_NAME = 8, 32  # characters; a longer text is harder to judge roughly, so it has more finalists
FEW_EDITS = 3
LEAST_COSINE = 0.8
# The chance that a row is the one meant when all that agrees is something that many may share, such as a city.
UNIDENTIFIED = 0.5

_DOT_AFTER_INITIAL = re.compile(r"(?<=\b[^\W\d]\.)(?=[^\W\d]{2})")


class Hit(NamedTuple):
    id: str
    row: int  # its place in the reference, from 0
    rank: int
    similarity: float
    similarities: dict[str, float]  # for each column that the query fills
    confidence: float
    decision: str


class Candidate(NamedTuple):
    rows: np.ndarray  # that share one entry
    similarity: float
    compared: Similarity | None  # None for an exact match


class Index:
    """Loading checks that the index is whole and current. The object is a snapshot: load again after an update."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        encoder: str | None = None,
        allow_stale: bool = False,
        tell: Tell = warn,
    ) -> None:
        self.folder = Path(folder).expanduser()
        manifest, parts = read_index(self.folder)
        check_reference(self.folder, manifest, allow_stale, tell)
        self.sources = [self.folder, *(self.folder.resolve() / path for path in manifest.reference)]
        self.columns, self.version, self.encoder = manifest.columns, manifest.version, encoder or manifest.encoder
        check_encoder(self.folder, manifest, self.encoder)
        self._contents = contents = Contents.from_parts(parts)
        self.rows, entries, places = contents.rows, contents.entries, range(len(self.columns))
        self._ids, self._slots = self.rows["id"].to_list(), entries["slot"].to_numpy()
        self._texts = [entries[f"text {at}"].to_list() for at in places]
        self._hashes = [entries[f"hash {at}"].to_numpy() for at in places]
        self._by_hash = [np.argsort(hashes, kind="stable") for hashes in self._hashes]
        self._sorted_hashes = [hashes[order] for hashes, order in zip(self._hashes, self._by_hash, strict=True)]
        slots = self.rows["slot"].to_numpy()
        self._members = np.argsort(slots, kind="stable")
        self._starts = np.append(np.searchsorted(slots[self._members], self._slots), len(slots)).tolist()
        self._normalisers: dict[str, Normaliser] = {}
        self._column_words: dict[tuple[int, str], ColumnWords] = {}
        self._identifiers = Identifiers(self.columns, entries)

    def find(
        self,
        query: str | Mapping[str, str | None],
        *,
        top: int = 1,
        threshold: float | None = None,
        delimiters: str = DELIMITERS,
    ) -> list[Hit]:
        """Up to `top` rows whose similarity reaches `threshold`, the likeliest first.

        With no threshold, these are the rows that reach `THRESHOLD`, any likelier ones, and any worth a review.
        `query` maps indexed columns to text. Text alone stands for the first indexed column.
        """
        least = THRESHOLD if threshold is None else threshold
        check_cut(top, least)
        cells = {self.columns[0]: query} if isinstance(query, str) else query
        candidates = self.candidates(cells, top, delimiters)
        if not candidates:
            return []
        names = [name for name, text in cells.items() if self._normaliser(delimiters).keeping_numbers(text)]
        probabilities = [
            probability if self._is_identified(names, each.compared) else probability * UNIDENTIFIED
            for each, probability in zip(candidates, _probabilities(candidates), strict=True)
        ]
        listed = [at for at, each in enumerate(candidates) if each.similarity >= least]
        if threshold is None:
            # A row that is merely spelled alike must not stand in for a likelier one.
            bar = min([decision.REVIEW, *(probabilities[at] for at in listed)])
            listed += [at for at, own in enumerate(probabilities) if own > bar and at not in listed]
        ranked = sorted(
            (-probabilities[at], -candidates[at].similarity, row, at)
            for at in listed
            for row in candidates[at].rows[:top].tolist()
        )
        hits = []
        for rank, (*_, row, at) in enumerate(ranked[:top], 1):
            (_, similarity, compared), confidence = candidates[at], decision.reported_one(probabilities[at])
            may_accept = rank == 1 and not (compared and self._is_contradicted(names, compared))
            decided = decision.decision_on_one(
                confidence, ACCEPT, may_accept, _shared_probability(candidates, probabilities, at)
            )
            of_columns = compared.of_columns if compared else [1.0] * len(names)
            similarities = {name: round(value, 4) for name, value in zip(names, of_columns, strict=True)}
            hits.append(Hit(self._ids[row], row, rank, similarity, similarities, confidence, decided))
        return hits

    def candidates(self, cells: Mapping[str, str | None], top: int, delimiters: str) -> list[Candidate]:
        """The entries worth scoring: those that agree exactly and then, if they are too few, those that are near."""
        normalised = self._normaliser(delimiters).keeping_numbers
        for name, text in cells.items():
            if name not in self.columns:
                raise unknown_column(f"The index in {self.folder}", name, self.columns)
            if not isinstance(text, str | None):
                raise UserError(f'The query for "{name}" must be text, not {text!r}.')
        written = {self.columns.index(name): text.strip() for name, text in cells.items() if text and normalised(text)}
        if not written:
            return []

        def wording(text: str) -> Wording:
            return Wording.of(normalised(_DOT_AFTER_INITIAL.sub(" ", text) if "." in text else text))

        def rows(entry: int) -> np.ndarray:
            return self._members[self._starts[entry] : self._starts[entry + 1]]

        equal = self._equal(written)[: top + 4 * SHORTLIST].tolist()
        found = {
            entry: Candidate(rows(entry), 1.0, None)
            for entry in equal
            if all(normalised(self._texts[at][entry]) == normalised(text) for at, text in written.items())
        }
        if len(found) >= top:
            return list(found.values())
        query, columns = [wording(text) for text in written.values()], [self._words(at, delimiters) for at in written]
        words = [(column, mine.words) for column, mine in zip(columns, query, strict=True)]
        for entry, cosine in (dict.fromkeys(equal, 0.0) | self._shortlist(written, words, top)).items():
            if entry not in found:
                theirs = [wording(self._texts[at][entry]) for at in written]
                compared = compare_entry(query, theirs, columns, len(self._slots))
                similarity = max(sum(compared.of_columns) / len(query), min(cosine, 1))
                found[entry] = Candidate(rows(entry), round(similarity, 4), compared)
        return list(found.values())

    def _shortlist(self, written: dict[int, str], words: QueryWords, top: int) -> dict[int, float]:
        """The entries that are nearest by spelling, by words and by meaning, each with its cosine or 0."""
        near, whole = self._near(written, top), _rough(written.values())
        texts = {entry: _rough([self._texts[at][entry] for at in written]) for entry in near}
        edits = {entry: OSA.distance(whole, text) for entry, text in texts.items()}
        chosen = [entry for entry, cosine in near.items() if cosine or edits[entry] <= FEW_EDITS]
        # A misspelled word that one slip explains is the commonest query, and leaves unlike entries no chance.
        is_slip = top == 1 and len(whole) >= SHORTEST_SLIP and 1 in edits.values()
        if not (is_slip and any(column.is_misspelled(word) for column, own in words for word in own)):
            count = top - 1 + (FINALISTS if len(whole) <= LONGEST_NAME else SHORTLIST)
            chosen += sorted(near, key=lambda entry: -fuzz.token_sort_ratio(whole, texts[entry]))[:count]
            chosen += nearest_by_words(words, top - 1 + FINALISTS)
        return {entry: near.get(entry, 0.0) for entry in chosen}

    def _is_identified(self, names: list[str], compared: Similarity | None) -> bool:
        """Whether the columns that agree are enough to say who or what a row is."""
        if compared and len(names) > 1:
            names = [name for name, value in zip(names, compared.of_columns, strict=True) if value >= THRESHOLD]
        return self._identifiers.identify(frozenset(names))

    def _is_contradicted(self, names: list[str], compared: Similarity) -> bool:
        """Invoice 1001 is spelled almost as invoice 1002 is, and twins share everything but their first names."""
        return compared.is_contradicted or any(
            differs and (len(names) == 1 or self._identifiers.holds_names(name))
            for name, differs in zip(names, compared.differs, strict=True)
        )

    def _words(self, at: int, delimiters: str) -> ColumnWords:
        if (at, delimiters) not in self._column_words:
            texts = self._contents.entries[f"text {at}"]
            self._column_words[at, delimiters] = ColumnWords(texts, self._normaliser(delimiters))
        return self._column_words[at, delimiters]

    def _normaliser(self, delimiters: str) -> Normaliser:
        if delimiters not in self._normalisers:
            self._normalisers[delimiters] = Normaliser(delimiters)
        return self._normalisers[delimiters]

    def _equal(self, written: dict[int, str]) -> np.ndarray:
        """The entries whose hashes agree with the query's in every column that it fills."""
        wanted = {at: np.uint32(text_hash(text)) for at, text in written.items()}
        runs = [
            self._by_hash[at][
                self._sorted_hashes[at].searchsorted(value) : self._sorted_hashes[at].searchsorted(value, "right")
            ]
            for at, value in wanted.items()
        ]
        entries = min(runs, key=len)
        for at, value in wanted.items():
            entries = entries[self._hashes[at][entries] == value]
        return entries

    def _near(self, written: dict[int, str], top: int) -> dict[int, float]:
        """Entries, each with its cosine if the encoder finds it close in meaning."""
        whole, views, count = " ".join(written[at] for at in sorted(written)), self._contents.views, top - 1 + SHORTLIST
        slots = dict.fromkeys(views[0].search(whole, count), 0.0)
        if len(views) > 1:
            for at, text in written.items():
                slots |= dict.fromkeys(views[1 + at].search(text, count), 0.0)
        if (embeddings := self._contents.embeddings) is not None:
            cosines, found = embeddings.search(encode(pl.Series([whole]), self.encoder), min(count, embeddings.ntotal))
            slots |= {
                slot: cosine
                for slot, cosine in zip(found[0].tolist(), cosines[0].tolist(), strict=True)
                if cosine >= LEAST_COSINE
            }
        return dict(zip(self._slots.searchsorted(list(slots)).tolist(), slots.values(), strict=True))


def _rough(cells: Iterable[str]) -> str:
    """A row as one text, good enough to choose the entries that are compared with care."""
    return fold_one(" ".join(cells)[:LONGEST])


def _probabilities(candidates: list[Candidate]) -> list[float]:
    """For each candidate, the probability that any one of its rows is the one meant."""
    model = shipped_lookup_model()
    odds = [model.odds(each.compared) for each in candidates if each.compared]
    # An exact match leaves no chance for the rest, nor for "none of these".
    if is_settled := len(odds) < len(candidates):
        odds = [float(not each.compared) for each in candidates]
    total = sum(own * len(each.rows) for own, each in zip(odds, candidates, strict=True)) + (not is_settled)
    return [own / total for own in odds]


def _shared_probability(candidates: list[Candidate], probabilities: list[float], at: int) -> float:
    """Among many rows that are about equally likely no one is likely, yet one of them may well be right."""
    return sum(
        probability * len(each.rows)
        for probability, each in zip(probabilities, candidates, strict=True)
        if probability <= min(probabilities[at] + decision.AMBIGUITY, 2 * probabilities[at])
    )
