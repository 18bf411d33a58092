"""What an index holds, and how a new copy of the reference table changes it."""

import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np
import polars as pl

from er.arrays import expand_runs, in_parts
from er.fields.text import TRIGRAMS, normalise, spaced_letters, trigrams
from er.matching import encode
from er.settings import NO_ENCODER
from er.tables.cells import blank_missing

BITS = 256
STRETCHES = 8
LONGEST = 200  # characters of a text that are indexed
FEWEST_PROBES, MOST_PROBES = 8, 32
CODES_PER_QUERY = 20_000
TEXTS_AT_ONCE = 50_000

_BIT = (np.arange(TRIGRAMS) * 2654435761 >> 13) % BITS
EMBEDDINGS_PART = "meanings.faiss"  # its name in stored indexes
CELL = "cell "  # before the reference's own column names, which may be anything


class Postings:
    """A FAISS index of texts by their spelling, which needs no training and so takes changes row by row.

    A text's code is a bitmap of its trigrams. It is filed in the lists of a few of them: the rarest of each
    stretch of the text, so that a typo or a dropped word leaves the others. A query reads the lists of its own
    trigrams, shortest first, and ranks what it finds by Hamming distance.
    """

    def __init__(self, index: Any = None) -> None:
        """`index` is a stored `faiss.IndexBinaryIVF`, whose type stubs lack the calls that take chosen lists."""
        self.index, self.sizes = index, np.zeros(TRIGRAMS, np.int64)
        if index is None:
            quantizer = faiss.IndexBinaryFlat(BITS)
            quantizer.add(np.zeros((TRIGRAMS, BITS // 8), np.uint8))
            self.index = faiss.IndexBinaryIVF(quantizer, BITS, TRIGRAMS)
        else:
            self._count()

    def _count(self) -> None:
        self.sizes = np.array([self.index.get_list_size(number) for number in range(TRIGRAMS)])

    def add(self, texts: Sequence[str], slots: np.ndarray) -> None:
        counts = self.sizes.copy()
        for part in in_parts(len(texts), TEXTS_AT_ONCE):
            counts += np.bincount(_spread(texts[part])[1], minlength=TRIGRAMS)
        for part in in_parts(len(texts), TEXTS_AT_ONCE):
            row, gram, stretch = _spread(texts[part])
            bits = np.zeros((len(slots[part]), BITS), bool)
            bits[row, _BIT[gram]] = True
            rarest = np.full(len(bits) * STRETCHES, none := np.iinfo(np.int64).max)
            np.minimum.at(rarest, row * STRETCHES + stretch, counts[gram] * TRIGRAMS + gram)
            filled = np.flatnonzero(rarest != none)
            row, lists = filled // STRETCHES, rarest[filled] % TRIGRAMS
            codes, ids = np.packbits(bits, axis=1)[row], slots[part][row].astype(np.int64)
            self.index.add_core(len(row), faiss.swig_ptr(codes), faiss.swig_ptr(ids), faiss.swig_ptr(lists))
            self.sizes += np.bincount(lists, minlength=TRIGRAMS)

    def remove(self, slots: np.ndarray) -> None:
        self.index.remove_ids(faiss.IDSelectorBatch(slots.astype(np.int64)))
        self._count()

    def search(self, text: str, count: int) -> list[int]:
        """The slots of up to `count` texts that are spelled most like this one, nearest first."""
        grams = trigrams(spaced_letters(text, LONGEST))
        bits = np.zeros(BITS, bool)
        bits[_BIT[grams]] = True
        lists: list[int] = []
        read = 0
        for size, gram in sorted(set(zip(self.sizes[grams].tolist(), grams.tolist(), strict=True))):
            read += size
            if len(lists) == MOST_PROBES or (read > CODES_PER_QUERY and len(lists) >= FEWEST_PROBES):
                break
            if size:
                lists.append(gram)
        if not lists:
            return []
        # A text is found once for each of its lists that is read.
        wanted = min(count * min(len(lists), STRETCHES // 2) + STRETCHES, read)
        code, probes = np.packbits(bits), np.array(lists, np.int64)
        distances, found = np.zeros(max(wanted, len(lists)), np.int32), np.empty(wanted, np.int64)
        parameters, pointer = faiss.SearchParametersIVF(), faiss.swig_ptr
        parameters.nprobe = len(lists)
        self.index.search_preassigned_c(
            1,
            pointer(code),
            wanted,
            pointer(probes),
            pointer(distances),
            pointer(distances),
            pointer(found),
            False,
            parameters,
        )
        return [slot for slot in dict.fromkeys(found.tolist()) if slot >= 0][:count]


def _spread(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every trigram of every text: the text's place, the trigram, and the stretch of the text that it starts in."""
    letters = [spaced_letters(text, LONGEST) for text in texts]
    sizes = np.array([len(each) for each in letters])
    starts, counts = np.cumsum(sizes) - sizes, sizes - 2
    row, place = expand_runs(starts, counts)
    return row, trigrams(b"".join(letters))[place], (place - starts[row]) * STRETCHES // counts[row]


def text_hash(text: str | None) -> int:
    """The same for texts that differ only in case, punctuation and spaces; 0 for an empty one."""
    return zlib.crc32(normalise(text).replace(" ", "").encode())


@dataclass
class Contents:
    """Rows that agree in the indexed columns share one entry, whose `slot` is its id in FAISS."""

    rows: pl.DataFrame  # `id`, `slot` and the cells, in the reference's order
    entries: pl.DataFrame  # `slot`, then `text N` and `hash N` of each indexed column; by slot
    views: list[Postings]  # of whole entries, then of each column if there are several
    embeddings: faiss.Index | None = None

    @classmethod
    def empty(cls, width: int) -> "Contents":
        texts = {f"text {at}": pl.String for at in range(width)}
        hashes = {f"hash {at}": pl.UInt32 for at in range(width)}
        entries = pl.DataFrame(schema={"slot": pl.Int64, **texts, **hashes})
        rows = pl.DataFrame(schema={"id": pl.String, "slot": pl.Int64})
        return cls(rows, entries, [Postings() for _ in range(1 + width * (width > 1))])

    @classmethod
    def from_parts(cls, parts: dict[str, bytes]) -> "Contents":
        """Empties `parts` as it goes, so that no file is held twice."""

        def take(name: str) -> np.ndarray:
            return np.frombuffer(parts.pop(name), np.uint8)

        rows, entries = (pl.read_parquet(parts.pop(f"{name}.parquet")) for name in ("rows", "entries"))
        embeddings = faiss.deserialize_index(take(EMBEDDINGS_PART)) if EMBEDDINGS_PART in parts else None
        views = [Postings(faiss.deserialize_index_binary(take(f"view-{at}.faiss"))) for at in range(len(parts))]
        return cls(rows, entries, views, embeddings)

    def parts(self) -> Iterator[tuple[str, memoryview]]:
        for name, frame in (("rows", self.rows), ("entries", self.entries)):
            frame.write_parquet(buffer := io.BytesIO())
            yield f"{name}.parquet", buffer.getbuffer()
        for at, view in enumerate(self.views):
            yield f"view-{at}.faiss", faiss.serialize_index_binary(view.index).data
        if self.embeddings is not None:
            yield EMBEDDINGS_PART, faiss.serialize_index(self.embeddings).data

    def update(self, ids: pl.Series, cells: pl.DataFrame, indexed: pl.DataFrame, encoder: str) -> dict[str, int]:
        """Take in the reference as it is now, touching only the entries that differ. Returns the counts of rows."""
        names = [f"text {at}" for at in range(indexed.width)]
        texts = blank_missing(pl.DataFrame(dict(zip(names, indexed, strict=True)))).fill_null("")
        distinct = texts.unique(maintain_order=True)
        gone = self.entries.join(distinct, on=names, how="anti")["slot"]
        new = distinct.join(self.entries, on=names, how="anti", maintain_order="left")
        new = new.select(
            slot=pl.int_range(pl.len()) + (self.entries["slot"][-1] + 1 if self.entries.height else 0),
            **{name: name for name in names},
            **{
                f"hash {at}": pl.Series(map(text_hash, new[name].to_list()), dtype=pl.UInt32)
                for at, name in enumerate(names)
            },
        )
        self._remove(gone.to_numpy())
        self._add(new, names, encoder)
        self.entries = pl.concat([self.entries.filter(~pl.col("slot").is_in(gone.implode())), new])
        slots = texts.join(self.entries, on=names, how="left", maintain_order="left")["slot"]
        before, self.rows = (
            self.rows,
            pl.DataFrame([ids.alias("id"), slots, *(column.alias(CELL + column.name) for column in cells)]),
        )
        return _differences(before.drop("slot"), self.rows.drop("slot"))

    def _remove(self, slots: np.ndarray) -> None:
        if len(slots):
            for view in self.views:
                view.remove(slots)
            if self.embeddings is not None:
                self.embeddings.remove_ids(faiss.IDSelectorBatch(slots))

    def _add(self, new: pl.DataFrame, names: list[str], encoder: str) -> None:
        if new.is_empty():
            return
        whole, slots = new.select(pl.concat_str(names, separator=" ")).to_series(), new["slot"].to_numpy()
        for view, texts in zip(self.views, [whole, *new[names]], strict=False):
            view.add(texts.to_list(), slots)
        if encoder != NO_ENCODER:
            vectors = encode(whole, encoder)
            if self.embeddings is None:
                self.embeddings = faiss.IndexIDMap(faiss.IndexFlatIP(vectors.shape[1]))
            self.embeddings.add_with_ids(vectors, slots)


def _differences(before: pl.DataFrame, after: pl.DataFrame) -> dict[str, int]:
    kept = after.join(before, on="id", how="semi").height
    same_columns = before.columns == after.columns
    unchanged = after.join(before, on=after.columns, how="semi", nulls_equal=True).height if same_columns else 0
    return {
        "added": after.height - kept,
        "changed": kept - unchanged,
        "removed": before.height - kept,
        "unchanged": unchanged,
    }
