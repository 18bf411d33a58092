"""Sentence embeddings, for names and titles that no amount, date or code decides."""

from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from er.arrays import in_parts, scatter
from er.errors import UserError
from er.fields.comparison import Pairs
from er.fields.side import Side
from er.matching.nearest import nearest_by_angle
from er.settings import AUTO_ENCODER, DEFAULT_ENCODER, MULTILINGUAL_ENCODER, NO_ENCODER

# Commits, so that a model cannot change under us.
REVISIONS = {
    DEFAULT_ENCODER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL_ENCODER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
LONGEST_TOKENS = 48
MOST_REMEMBERED = 50_000


def encode(texts: pl.Series, encoder: str) -> np.ndarray:
    """One unit vector for each text. Each distinct text is encoded once, and recent ones are remembered."""
    encoder = DEFAULT_ENCODER if encoder == AUTO_ENCODER else encoder
    distinct, remembered = texts.unique().sort(), _remembered(encoder)
    vectors = {text: remembered.get(text) for text in distinct}
    if new := [text for text, vector in vectors.items() if vector is None]:
        encoded = _load(encoder).encode(new, batch_size=64, normalize_embeddings=True, show_progress_bar=False)
        vectors.update(zip(new, encoded, strict=True))
    if len(remembered) + len(new) > MOST_REMEMBERED:
        remembered.clear()
    remembered.update(islice(vectors.items(), MOST_REMEMBERED))
    return np.array(list(vectors.values()), np.float32)[distinct.search_sorted(texts).to_numpy()]


@cache
def _remembered(encoder: str) -> dict[str, Any]:
    return {}


@cache
def _load(encoder: str) -> Any:
    # Imported here because it takes seconds, and most jobs never need it.
    from huggingface_hub.utils import disable_progress_bars
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    disable_progress_bars()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    revision = REVISIONS.get(encoder)
    try:
        # A copy on disk is used without asking the hub, so that results repeat and work offline.
        model = SentenceTransformer(encoder, revision=revision, local_files_only=True)
    except Exception:
        try:
            model = SentenceTransformer(encoder, revision=revision)
        except Exception as error:
            try:
                # An index may have been built with another revision, on a machine that is now offline.
                model = SentenceTransformer(encoder, local_files_only=True)
            except Exception:
                raise _cannot_load(encoder, error) from None
    model.max_seq_length = LONGEST_TOKENS
    return model


def _cannot_load(encoder: str, error: Exception) -> UserError:
    cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
    return UserError(
        f'These tables need the text encoder "{encoder}", which could not be loaded: {cause}\n'
        "Connect to huggingface.co once, give a folder that holds the model with --encoder FOLDER, "
        f"or pass --encoder {NO_ENCODER} to compare by spelling alone."
    )


BUDGET = 10_000  # rows of each table
NEIGHBOURS, LOOKALIKES = 4, 3
FEW_ROWS = 20
SHARED_WORDS = 0.18  # tables in one language have more of their words in common
PAIRS_AT_ONCE = 20_000


def rows_to_encode(side: Side, found: pl.DataFrame, name: str, settled: np.ndarray) -> np.ndarray:
    """The rows that have a title and are not `settled`; over budget, those with the most promising candidates."""
    promise = np.full(side.rows, -np.inf, np.float32)
    np.maximum.at(promise, found[name].to_numpy(), found["log_odds"].to_numpy())
    wanted = (side.title != "").to_numpy().copy()
    wanted[settled] = False
    by_promise = np.argsort(-promise, kind="stable")
    return np.sort(by_promise[wanted[by_promise]][:BUDGET])


def needs_many_languages(records: Side, notes: Side) -> bool:
    """Whether the titles are in another script than the Latin one, or the two tables in different languages.

    Within one language in Latin letters, the smaller English encoder does as well or better.
    """
    if any(3 * side.title.str.contains(r"[\p{L}&&\P{Latin}]{2}").sum() > side.rows for side in (records, notes)):
        return True
    mine, theirs = (side["words"].filter(pl.col("word").str.len_bytes() >= 4)["word"] for side in (records, notes))
    shared = (own.is_in(other.implode()).sum() / max(len(own), 1) for own, other in ((mine, theirs), (theirs, mine)))
    return min(len(mine), len(theirs)) >= FEW_ROWS and max(shared) < SHARED_WORDS


class Embeddings:
    """The embeddings of some `rows` of each table."""

    def __init__(self, records: Side, notes: Side, rows: Pairs, encoder: str) -> None:
        self.rows = rows
        if encoder == AUTO_ENCODER and needs_many_languages(records, notes):
            with suppress(UserError):  # offline, the default one may still be at hand
                _load(MULTILINGUAL_ENCODER)
                encoder = MULTILINGUAL_ENCODER
        self.plain = [encode(side.title.gather(own), encoder) for side, own in zip((records, notes), rows, strict=True)]
        self.whitened = np.split(_whitened(np.concatenate(self.plain)), [len(rows.record)])

    def nearest(self) -> Pairs:
        record, note = nearest_by_angle(self.whitened[0], self.whitened[1], NEIGHBOURS)
        return Pairs(self.rows.record[record], self.rows.note[note])

    def features(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """NaN where a row was not encoded."""
        encoded = np.flatnonzero(np.isin(pairs.record, self.rows.record) & np.isin(pairs.note, self.rows.note))
        record, note = (np.searchsorted(rows, wanted[encoded]) for rows, wanted in zip(self.rows, pairs, strict=True))
        (mine, theirs), (my_whitened, their_whitened) = self.plain, self.whitened
        features = {
            "embedding_cosine": _cosine(mine, theirs, record, note),
            "embedding_whitened": _cosine(my_whitened, their_whitened, record, note),
            "embedding_crowding": np.maximum(_crowding(my_whitened)[record], _crowding(their_whitened)[note]),
        }
        return {name: scatter(encoded, values, pairs.size) for name, values in features.items()}


def _whitened(vectors: np.ndarray) -> np.ndarray:
    """Play down what many rows have in common, as TF-IDF does for words. In a list of clubs, "club" says nothing."""
    count, width = vectors.shape
    centred = vectors - vectors.sum(axis=0) / (count + FEW_ROWS)
    spread, axes = np.linalg.eigh(centred.T @ centred / count)
    # A few rows cannot show what is common, and are left much as they are.
    scaled = centred @ axes / np.sqrt(spread.clip(0) + spread.mean() * (1 + width / count))
    return scaled / np.linalg.norm(scaled, axis=1, keepdims=True)


def _crowding(vectors: np.ndarray) -> np.ndarray:
    """How alike each row's nearest look-alikes in its own table are. A partner has to be nearer than those."""
    near, row = nearest_by_angle(vectors, vectors, LOOKALIKES + 1)
    cosines = _cosine(vectors, vectors, near, row) * (near != row)
    return (np.bincount(row, cosines, len(vectors)) / LOOKALIKES).astype(np.float32)


def _cosine(mine: np.ndarray, theirs: np.ndarray, my_rows: np.ndarray, their_rows: np.ndarray) -> np.ndarray:
    parts = in_parts(len(my_rows), PAIRS_AT_ONCE)
    return np.concatenate([np.einsum("ij,ij->i", mine[my_rows[part]], theirs[their_rows[part]]) for part in parts])
