"""One table against itself: which rows may be duplicates, and what speaks for and against each pair."""

import numpy as np
import polars as pl

from er.arrays import in_parts, scatter
from er.fields.comparison import Pairs
from er.fields.trigrams import LONGEST_ROW, Trigrams
from er.grouping import weights
from er.grouping.cells import CellComparer
from er.grouping.words import Overlap, Vocabulary, WordSets
from er.matching import Cardinality, Linker, pair_features
from er.messages import Progress
from er.tables.cells import blank_missing
from er.tables.columns import Kind
from er.tables.inputs import Input, read_side
from er.trees import with_features

ENDS = ["a", "b"]
PARTNERS_PER_ROW = 5
ROWS_AT_ONCE, PAIRS_AT_ONCE = 100_000, 50_000
HOPELESS_LOG_ODDS = -18.0
MOST_ROWS_TOLD = 300  # told the size of larger tables, the classifier would learn its few large ones by heart
# A pair that the linker does not propose must reach one of these.
LEAST_MATCH_ODDS, LEAST_SIMILARITY = -6.0, 0.3
# Of the pipeline's features, those that differ with which row is read as the note...
DIRECTED = (
    *("log_odds", "weight_against", "fields_for", "fields_against", "overlap"),
    *("words_weight", "words_worst", "words_covered", "words_lacking", "leftover_share", "leftover_left"),
    *("code_weight", "code_worst", "code_slips", "code_wrong", "code_valid", "date_weight", "date_apart"),
    *("amount_weight", "amount_same", "names_whole", "names_differ", "names_longer"),
    *("codes_quoted", "codes_mistyped", "codes_neighbour", "codes_unknown", "codes_another"),
)
AGAINST_OWN = ("copies", "own", "below_own", "below_best")
# ...and what is measured of whole rows here.
TEXTS = ("row", "title")
SCORES = ("match_odds", *(f"{text}_similarity" for text in TEXTS))
AMONG_RIVALS = {"below_best": 0, "above_second": 1, "above_fourth": 3}


def computed_features() -> set[str]:
    """Every feature that the classifier can be given."""
    directed = (
        *pair_features().intersection(DIRECTED),
        *AGAINST_OWN,
        *(f"{text}_{name}" for text in TEXTS for name in Overlap._fields),
        *(f"{score}_{name}" for score in SCORES for name in AMONG_RIVALS),
    )
    both_ways = (f"{name}_{end}" for name in directed for end in ("least", "most"))
    return {*weights.FEATURES, *SCORES, "log_rows", *both_ways}


class Distinct:
    """The table's distinct rows, in an order that does not depend on the file's."""

    def __init__(self, table: Input) -> None:
        used = [column.name for column in table.schema.columns if column.kind != Kind.ignore]
        frame = table.table.frame[table.place]
        cells = blank_missing(frame[[name for name in frame.columns if name in used]])
        is_blank = cells.select(pl.all_horizontal(pl.all().is_null())).to_series()
        # Rows that hold nothing are not the same thing.
        first = is_blank | cells.select(pl.struct(pl.all()).rle_id().diff().ne_missing(0)).to_series()
        self.is_blank, self.cells = is_blank.filter(first).to_numpy(), cells.filter(first)
        self.side = read_side(frame.filter(first), table.schema, table.date_order)
        self.comparer = CellComparer(
            self.cells, frame.filter(first), table.schema, table.date_order, self.side.title.name
        )
        self.of_row = (first.cum_sum() - 1).to_numpy()[np.argsort(table.place)].astype(np.int64)
        self.copies = np.bincount(self.of_row)


class SelfSearch:
    """The search of `er match`, with the table on both sides, and the match weights of its columns.

    The linker learns no parameters here. It relies on rows competing for partners, and duplicates do not.
    """

    def __init__(self, distinct: Distinct, progress: Progress) -> None:
        side, comparer, rows = distinct.side, distinct.comparer, np.arange(distinct.side.rows)
        self.linker = Linker(side, side, Cardinality(side.rows, side.rows, shared="record"))
        self.copies = distinct.copies
        whole = TfIdf(comparer.texts.select(pl.concat_str(pl.all(), separator=" ")).to_series(), comparer.vocabulary)
        title = comparer.texts[:, int(np.argmax(comparer.roles == "title"))]
        self._texts = {"row": whole, "title": TfIdf(title, comparer.vocabulary) if comparer.texts.width > 1 else whole}
        self.own_log_odds, self.best_log_odds = np.full((2, side.rows), np.nan, np.float32)
        sharing = _sharing_cells(comparer)
        parts = [rows[part] for part in in_parts(side.rows, ROWS_AT_ONCE)]
        found = pl.concat(self._likeliest(part, sharing) for part in progress.track(parts, "Searching", len(parts)))
        found = found.filter(~distinct.is_blank[found["a"]] & ~distinct.is_blank[found["b"]])
        found = found.group_by(ENDS).agg(pl.col("is_proposed").any()).sort(ENDS)
        a, b = (found[end].to_numpy() for end in ENDS)
        self.weights = weights.ColumnWeights(comparer, a, b)
        scores = {
            "match_odds": self.weights.candidate_log_odds,
            **{f"{name}_similarity": texts.similarity(a, b) for name, texts in self._texts.items()},
        }
        self._rivals = {name: _best_scores(side.rows, a, b, score) for name, score in scores.items()}
        is_alike = np.fmax(scores["row_similarity"], scores["title_similarity"] - 0.2) > LEAST_SIMILARITY
        is_hopeful = found["is_proposed"].to_numpy() | is_alike | (scores["match_odds"] > LEAST_MATCH_ODDS)
        self.candidates = found.filter(is_hopeful).select(ENDS)  # pairs of rows `a` < `b`

    def _likeliest(self, rows: np.ndarray, sharing: pl.DataFrame) -> pl.DataFrame:
        """For each row, the best few by the linker's weights, and the best few by the words in common."""
        pool = sharing.filter(pl.col("note").is_between(rows[0], rows[-1]))
        proposed = pool.clear()
        if self.linker.can_compare:
            self.own_log_odds[rows] = self.linker.compare(Pairs(rows, rows), -np.inf)["log_odds"].to_numpy()
            pairs = self.linker.block(rows)
            pairs = pairs.take(pairs.record != pairs.note)
            found = self.linker.compare(pairs, HOPELESS_LOG_ODDS)
            np.fmax.at(self.best_log_odds, found["note"].to_numpy(), found["log_odds"].to_numpy())
            proposed = _best_few(found, found["log_odds"].to_numpy())
            pool = pl.concat([pool, pl.DataFrame(pairs._asdict()).cast(pl.Int64)])
        pool = pool.unique().sort("note", "record")
        ends = pool["record"].to_numpy(), pool["note"].to_numpy()
        alike = _best_few(pool, np.sum([texts.shared(*ends) for texts in self._texts.values()], axis=0))
        both = pl.concat([proposed.with_columns(is_proposed=True), alike.with_columns(is_proposed=False)])
        return both.select("is_proposed", a=pl.min_horizontal("record", "note"), b=pl.max_horizontal("record", "note"))

    def features(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The features of pairs of `a` and `b`. They do not depend on which row is which."""
        a, b = (pairs[end].to_numpy() for end in ENDS)
        columns = self.weights.features(a, b) | {
            "log_rows": np.full(len(a), np.log(min(len(self.copies), MOST_ROWS_TOLD)))
        }
        ways = [self._directed(Pairs(b, a)), self._directed(Pairs(a, b))]
        for text, texts in self._texts.items():
            columns[f"{text}_similarity"] = texts.similarity(a, b)
            for way, overlap in zip(ways, texts.words.compare(a, b), strict=True):
                way |= {f"{text}_{name}": values for name, values in overlap._asdict().items()}
        for way, rows in zip(ways, (a, b), strict=True):
            for score, rivals in self._rivals.items():
                way |= {f"{score}_{name}": columns[score] - each[rows] for name, each in rivals.items()}
        for name in ways[0]:
            values = [way[name] for way in ways]
            columns |= {f"{name}_least": np.fmin(*values), f"{name}_most": np.fmax(*values)}
        return pl.DataFrame({name: values.astype(np.float32) for name, values in columns.items()})

    def _directed(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """A row's evidence for itself is the most that a duplicate can reach, however common the row's words are."""
        table = self.linker.compare(pairs, -np.inf) if self.linker.can_compare else pl.DataFrame(pairs._asdict())
        table, note = with_features(table, *DIRECTED), pairs.note
        log_odds = table["log_odds"].to_numpy()
        return {name: table[name].to_numpy() for name in DIRECTED} | {
            "copies": self.copies[note],
            "own": self.own_log_odds[note],
            "below_own": log_odds - self.own_log_odds[note],
            "below_best": np.fmin(log_odds - self.best_log_odds[note], 0),
        }


class TfIdf:
    """One text for each row, compared by TF-IDF of its words and of its trigrams."""

    def __init__(self, texts: pl.Series, vocabulary: Vocabulary) -> None:
        self.words = WordSets(texts, vocabulary, np.ones(len(texts)), len(texts))
        self._trigrams = Trigrams(*[texts.str.head(LONGEST_ROW)] * 2)

    def similarity(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        cosines = [self._trigrams.cosine(Pairs(a[part], b[part])) for part in in_parts(len(a), PAIRS_AT_ONCE)]
        return np.concatenate(cosines, dtype=np.float32) / 2 + (self.shared(a, b) + self.shared(b, a)) / 4

    def shared(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        parts = [self.words.shared(a[part], b[part]) for part in in_parts(len(a), PAIRS_AT_ONCE)]
        return np.concatenate(parts, dtype=np.float32)


def _best_scores(rows: int, a: np.ndarray, b: np.ndarray, score: np.ndarray) -> dict[str, np.ndarray]:
    """The scores of each row's best, second and fourth candidate. A pair is judged beside its rows' other pairs."""
    links = pl.DataFrame({"row": np.append(a, b), "score": np.tile(score, 2)})
    links = links.with_columns(place=pl.col("score").rank("ordinal", descending=True).over("row") - 1)
    at_place = {name: links.filter(place=place) for name, place in AMONG_RIVALS.items()}
    return {name: scatter(own["row"].to_numpy(), own["score"].to_numpy(), rows) for name, own in at_place.items()}


def _sharing_cells(comparer: CellComparer) -> pl.DataFrame:
    """Sorted neighbourhood blocking: rows with an equal cell that stand close when sorted by the other columns."""
    values, found = comparer.values, [np.empty((2, 0), np.int64)]
    width = values.shape[1]
    for column in np.argsort([-len(np.unique(each)) for each in values.T], kind="stable")[:6]:
        for step in (1, -1)[: 1 + (width > 2)]:
            order = np.lexsort([values[:, (column + step * ahead) % width] for ahead in (2, 1, 0)])
            own = values[order, column]
            for ahead in (1, 2):
                at = np.flatnonzero((own[ahead:] == own[:-ahead]) & (own[ahead:] > 0))
                found += [np.array([order[at], order[at + ahead]]), np.array([order[at + ahead], order[at]])]
    return pl.DataFrame(dict(zip(("record", "note"), np.hstack(found), strict=True))).unique()


def _best_few(pairs: pl.DataFrame, score: np.ndarray) -> pl.DataFrame:
    pairs = pairs.select("record", "note").cast(pl.Int64).with_columns(score=score)
    return pairs.filter(pl.col("score").rank("ordinal", descending=True).over("note") <= PARTNERS_PER_ROW).drop("score")
