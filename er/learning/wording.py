"""Fit the wording model to the corpus, on top of a multilingual encoder's knowledge of words.

The encoder puts "cash" and "efectivo" near each other, so what the corpus teaches of one carries over to words
and languages that it lacks. Only each word's scores are kept, so matching needs neither the encoder nor PyTorch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack
from sentence_transformers import SentenceTransformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from er.fields.text import CJK, tidy
from er.fields.wording.model import (
    BUCKET_BITS,
    LENGTH_POWER,
    STATUSES,
    STEP,
    UNKNOWN,
    TableWords,
    Vocabulary,
    WordingModel,
    using_wording,
)
from er.fields.words.index import FOLLOWS
from er.learning.corpus import LABEL
from er.matching.embeddings import REVISIONS
from er.settings import MULTILINGUAL_ENCODER, Settings
from er.tables.inputs import read_input

ENCODERS_WORDS = 20_000
# How many principal directions of the encoder's vectors are used, and how much they count beside the letters.
DIRECTIONS, PARTY_DIRECTIONS, ENCODER_SHARE = 192, 48, 0.02
STRENGTHS = {"status": 6.0, "direction": 4.0, "party": 3.0}


# Reading a table needs some wording model, and the first build has none.
BLANK = WordingModel(
    np.frombuffer(b"?", np.uint8), np.empty(0, np.int64), np.zeros((7, 1)), np.zeros((7, 2**BUCKET_BITS)), np.zeros(7)
)


@dataclass(frozen=True)
class Lexicon:
    """Folded words with the encoder's vector for each."""

    keys: pl.DataFrame  # `key`, the `tables` of its occurrences in notes, and whether it `is_common` to the encoder
    embeddings: np.ndarray


def labelled_words(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Each word of each labelled note, as the pipeline splits them, with the note's labels and its `table`."""
    parts = []
    for number, table in enumerate(tables):
        cells = table.drop(LABEL)
        kinds = dict.fromkeys(cells.columns, "text") if cells.width == 1 else {}
        with using_wording(BLANK):
            notes = read_input(cells, "right", Settings(right_columns=kinds))
            words = notes.side["words"]
        labels = table[notes.place].select("@status", "@direction", "@party").with_row_index("row")
        labels = labels.with_columns(names=tidy(labels["@party"].str.replace_all(r"['.]", "")).str.split(" "))
        words = words.with_columns(follows=FOLLOWS).join(labels, on="row", maintain_order="left")
        parts.append(words.with_columns(table=number, is_party=pl.col("names").list.contains(pl.col("word"))))
    return pl.concat(parts).with_columns(note=pl.struct("table", "row").rle_id())


def encoded_lexicon(tables: Sequence[pl.DataFrame], cache: Path) -> Lexicon:
    """The encoder's commonest whole words, and those of the notes. Encoding takes minutes, so `cache` keeps it."""
    encoder = SentenceTransformer(MULTILINGUAL_ENCODER, revision=REVISIONS[MULTILINGUAL_ENCODER])
    pieces = pl.DataFrame(list(encoder.tokenizer.get_vocab().items()), ["piece", "rank"], orient="row").sort("rank")
    pieces = pieces.filter(pl.col("piece").str.contains(rf"^▁\p{{Ll}}{{4,}}$|^[{CJK}]{{2}}$")).head(ENCODERS_WORDS)
    written = []
    for number, table in enumerate(tables):
        cells = pl.concat(table.drop(LABEL, "id", strict=False).get_columns()).drop_nulls().str.to_lowercase()
        # Where no spaces part the words, any two neighbouring characters may be one.
        ends = pl.concat([cells, cells.str.replace_all(f"(^|[^{CJK}])[{CJK}]", "$1")])
        found = (ends.str.extract_all(f"[{CJK}]{{2}}"), cells.str.extract_all(rf"[{CJK}]|[\p{{L}}\p{{M}}--[{CJK}]]+"))
        written.append(pl.concat(found).explode().drop_nulls().to_frame("text").with_columns(table=number))
    texts = pl.concat([*written, pieces.select(text=pl.col("piece").str.strip_prefix("▁"))], how="diagonal")
    texts = texts.with_columns(key=tidy(texts["text"])).filter(pl.col("key").str.contains(r"^[a-z]+( [a-z]+)?$"))
    keys = texts.group_by("key", maintain_order=True).agg(
        pl.col("text").first(), tables=pl.col("table").drop_nulls(), is_common=pl.col("table").has_nulls()
    )
    keys = keys.filter(pl.col("is_common") | ~pl.col("key").str.contains(" ") | (pl.col("tables").list.len() > 1))
    known = pl.read_parquet(cache) if cache.exists() else pl.DataFrame(schema={"text": pl.String})
    if new := keys.join(known, on="text", how="anti")["text"].to_list():
        encoded = pl.DataFrame({"text": new, "vector": encoder.encode(new, batch_size=256, normalize_embeddings=True)})
        known = pl.concat([known, encoded], how="diagonal")
        cache.parent.mkdir(parents=True, exist_ok=True)
        known.write_parquet(cache)
    vectors = keys.join(known, on="text", maintain_order="left")["vector"].to_numpy()
    return Lexicon(keys.drop("text"), PCA(DIRECTIONS, whiten=True, random_state=0).fit_transform(vectors))


def _vocabulary(lexicon: Lexicon, is_kept: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary of some keys, and each entry's place in the lexicon; -1 for the unknown word."""
    keys = lexicon.keys.with_row_index("place").filter(is_kept).with_columns(pl.col("place").cast(pl.Int64))
    is_couple = pl.col("key").str.contains(" ")
    words = pl.concat([pl.DataFrame({"place": [-1], "key": ["?"]}), keys.filter(~is_couple)["place", "key"]])
    couples = keys.filter(is_couple)
    known = Vocabulary(words["key"], np.empty(0, np.int64))
    first, second = (known.entries_of(couples["key"].str.split(" ").list.get(at))[0] for at in (0, 1))
    numbers, chosen = np.unique(first << 32 | second, return_index=True)
    is_whole = (numbers >> 32 != UNKNOWN) & (numbers & (2**32 - 1) != UNKNOWN)
    places = np.append(words["place"].to_numpy(), couples["place"].to_numpy()[chosen[is_whole]])
    return Vocabulary(words["key"], numbers[is_whole]), places


def _hashed(owner: np.ndarray, bucket: np.ndarray, values: np.ndarray | float = 1.0) -> csr_array:
    return csr_array((np.broadcast_to(values, len(owner)), (owner, bucket)), (owner.max() + 1, 2**BUCKET_BITS))


def _fitted(
    hashed: csr_array, embedded: np.ndarray, labels: np.ndarray, strength: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights for the buckets and for the encoder's directions, and intercepts. A rare bucket may weigh more."""
    counts = np.bincount(hashed.indices, minlength=hashed.shape[1])
    used = np.flatnonzero(counts > 1)
    rarity = np.log(len(labels) / counts[used]) / np.log(len(labels))
    features = hstack([hashed[:, used] * rarity, csr_array(embedded * ENCODER_SHARE)], format="csr")
    fitted = LogisticRegression(C=strength, max_iter=200).fit(features, labels)
    by_bucket = np.zeros((len(fitted.coef_), hashed.shape[1]))
    by_bucket[:, used] = fitted.coef_[:, : len(used)] * rarity
    return by_bucket, fitted.coef_[:, len(used) :] * ENCODER_SHARE, fitted.intercept_


def fit_wording(words: pl.DataFrame, lexicon: Lexicon, tables: Sequence[int]) -> WordingModel:
    """A model that knows only these `tables`, by their numbers in `words` and the `lexicon`."""
    words = words.filter(pl.col("table").is_in(list(tables)))
    occurrences = pl.col("tables").list.eval(pl.element().is_in(list(tables))).list.sum()
    seen = lexicon.keys.select(occurrences + 2 * pl.col("is_common")).to_series().to_numpy()
    embeddings = np.vstack([lexicon.embeddings, np.zeros(lexicon.embeddings.shape[1])])
    # A word that stands only once is fitted as if the vocabulary lacked it, as a new month's own words will be.
    vocabulary, places = _vocabulary(lexicon, seen > 1)
    distinct, word = np.unique(words["word"].to_numpy().astype(str), return_inverse=True)
    wording = TableWords(
        vocabulary, pl.Series(distinct), word, words["follows"].to_numpy(), words["capital"].to_numpy()
    )
    every, is_party = np.arange(words.height), words["is_party"].to_numpy()
    spelled = _hashed(wording.run_word, wording.run_bucket, wording.run_sizes())[word]
    embedded = embeddings[places[wording.entry]]
    around = sum((_hashed(every, bucket) for bucket in wording.surroundings), spelled)
    party = _fitted(around, embedded[:, :PARTY_DIRECTIONS], is_party, STRENGTHS["party"])
    party = party[0], np.pad(party[1], ((0, 0), (0, DIRECTIONS - PARTY_DIRECTIONS))), party[2]

    note, notes = words["note"].rle_id().to_numpy(), words.unique("note", keep="first", maintain_order=True)
    summed = csr_array((np.bincount(note)[note] ** -LENGTH_POWER, (note, every)))
    hashed, embedded = summed @ (spelled + _hashed(every, wording.couples(is_party))), summed @ embedded
    statuses = notes["@status"].replace_strict(STATUSES, range(len(STATUSES))).to_numpy()
    status = _fitted(hashed, embedded, statuses, STRENGTHS["status"])
    told = np.flatnonzero(notes["@direction"].is_not_null())
    direction = _fitted(
        hashed[told], embedded[told], (notes["@direction"][told] == "in").to_numpy(), STRENGTHS["direction"]
    )

    by_bucket, by_direction, intercepts = map(np.concatenate, zip(status, direction, party, strict=True))
    vocabulary, places = _vocabulary(lexicon, seen > 0)
    return WordingModel(
        words=np.frombuffer("\n".join(vocabulary.words).encode(), np.uint8),
        couples=vocabulary.couples,
        by_entry=np.rint(by_direction @ embeddings[places].T / STEP).astype(np.int16),
        by_bucket=np.rint(by_bucket / STEP).astype(np.int16),
        intercepts=intercepts.astype(np.float32),
    )
