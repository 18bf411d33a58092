"""Codes as a kind of field: whether a note quotes a record's account or reference, or quotes another record's."""

import numpy as np
import polars as pl

from er.arrays import best_of_runs, distinct, expand, find, numbered, scatter, starts_of, union_of_runs
from er.fields.code.cells import read_codes
from er.fields.code.links import GRADES, link_codes
from er.fields.code.meant import Meant
from er.fields.code.vocabulary import numbered_codes
from er.fields.comparison import (
    MISSING,
    BlockingKeys,
    Comparison,
    ComparisonLevels,
    Level,
    Pairs,
    Parameters,
    value_hashes,
)
from er.fields.readings import SURE_READING, likeliest, stacked
from er.fields.scan import Mentions, scan
from er.fields.side import FieldKind, Side, both_have, both_state
from er.parallel import in_threads

MOST_CODES = 64  # per row: one bit each
SERIAL_STEP = 200

LEVELS = ComparisonLevels(
    Level("same", 0.55, "{column} agrees"),
    Level("number", 0.12, "{column} agrees but for its prefix"),
    Level("tail", 0.22, "{column} ends the same"),
    Level("extended", 0.03, "{column} agrees up to its last characters"),
    Level("typo", 0.025, "{column} agrees but for one character"),
    Level("typos", 0.005, "{column} agrees but for a few characters"),
    Level("neighbour", 0.004, "{column} is close but not the same", agrees=False),
    Level("another", 0.004, "{column} of another row is quoted", agrees=False),
    Level("unknown", 0.015, "{column} differs", agrees=False),
)
QUOTED = GRADES.index("tail")  # this grade and better ones are the code itself, not a guess
LINK_DETAILS = ("slips", "wrong", "valid", "as_close")


class Codes:
    def __init__(self, records: Side, notes: Side) -> None:
        self.record_rows, self.note_rows = records.rows, notes.rows
        self.within = records is notes  # one table against itself, where no row quotes itself
        sides = [records] if self.within else [records, notes]
        read = list(in_threads(lambda side: _numbered(side["codes"]), sides))
        (my_words, mine), (their_words, theirs) = read[0], read[-1]
        self.vocabulary_size = my_words.height
        self.mine = mine[["row", "id"]]
        theirs = theirs.with_columns(_places(theirs, notes.rows))
        links = self._linked(theirs, their_words, link_codes(my_words, their_words))
        self.links = links[["row", "mine", "chance", "as_close"]]
        self.link_keys = self._key(links["row"].to_numpy(), links["mine"].to_numpy())
        self.link_bit = np.uint64(1) << links["place"].to_numpy()
        self.link_grade, self.link_chance = links["grade"].to_numpy(), links["chance"].to_numpy()
        self.link_details = {name: links[name].cast(pl.Float32).to_numpy() for name in LINK_DETAILS}
        self.meant = Meant(theirs.with_columns(their_words["shape"].gather(theirs["id"])), notes.rows)
        _, shape = numbered(pl.concat([my_words["shape"], their_words["shape"]]))
        mine = mine.with_columns(self._forms(mine, my_words, shape[: my_words.height]))
        their_id = theirs["id"].to_numpy()
        theirs = theirs.with_columns(their_words["size"][their_id], shape=shape[my_words.height :][their_id])
        parts = mine.partition_by("source", as_dict=True)
        columns = {str(name): _Column(part, theirs, links, self) for (name,), part in sorted(parts.items())}
        # A column that no note quotes, or seems to, says nothing of any pair.
        is_linked = np.bincount(links["mine"].to_numpy(), minlength=my_words.height) > 0
        self.columns = {name: each for name, each in columns.items() if is_linked[each.code].any() or each.alike.any()}
        # Where there is nothing else to compare, the result is that no code agrees.
        others = both_have("words"), both_state("amounts"), both_state("dates")
        if not self.columns and not any(is_shared(records, notes) for is_shared in others):
            self.columns = columns

    def _key(self, note: np.ndarray, code: np.ndarray) -> np.ndarray:
        return note.astype(np.int64) * self.vocabulary_size + code

    def _forms(self, mine: pl.DataFrame, vocabulary: pl.DataFrame, shape: np.ndarray) -> list[pl.Series]:
        """For each of the records' codes: its `shape`, its digits as a `number`, and the `count` of rows with it."""
        code = mine["id"].to_numpy()
        count = np.bincount(distinct(self._key(mine["row"].to_numpy(), code)) % max(self.vocabulary_size, 1))
        number = vocabulary["code"].str.replace_all("[^0-9]+", "").str.tail(18).cast(pl.Int64, strict=False)
        return [pl.Series("shape", shape[code]), number[code].alias("number"), pl.Series("count", count[code])]

    def _linked(self, theirs: pl.DataFrame, vocabulary: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
        """Per note, the records' codes that it may quote, and the chance of doing so by accident."""
        grade, ways = pl.col("grade"), pl.col("ways")
        is_guess = grade > QUOTED
        rivals = links.filter(pl.col("mine") != pl.col("theirs")) if self.within else links
        closest = rivals.group_by("theirs").agg(as_close=(ways <= 2 * ways.min()).sum() - 1)
        links = links.join(closest, on="theirs", how="left")
        linked = theirs[["row", "id", "weight", "place", "offered"]].join(links, left_on="id", right_on="theirs")
        if self.within:
            linked = linked.filter((pl.col("mine") != pl.col("id")) | (pl.col("row").n_unique().over("id") > 1))
        linked = linked.sort("row", "mine", "grade", "place").unique(["row", "mine"], keep="first", maintain_order=True)
        sizes = vocabulary["unpadded"].str.replace_all("-", "", literal=True).str.len_chars().cast(pl.Float64)
        size = pl.lit(sizes).gather(pl.col("id"))
        # However long a code is, it is sometimes copied into the wrong row.
        by_accident = pl.col("offered") * pl.max_horizontal(ways * 0.1**size, 1e-9) / pl.col("weight")
        # Other notes that quote the record's code, or that repeat this very slip.
        others = pl.len().over("mine", pl.when(is_guess).then("id")) - 1
        crowd = pl.col("crowd").fill_null(is_guess * (pl.col("as_close") + 0.1))
        chance = by_accident + others / (self.note_rows + 3) + crowd / self.record_rows
        return linked.with_columns(
            pl.col("slips", "wrong", "as_close").fill_null(0), chance=chance.clip(upper_bound=1).cast(pl.Float32)
        )

    def compare(self, pairs: Pairs, parameters: Parameters) -> list[Comparison]:
        hits, explained = self._explain(pairs)
        unexplained = ~explained & self.meant.bits(parameters)[pairs.note]
        return [self._compared(name, pairs, *hits[name], unexplained) for name in self.columns]

    def _explain(self, pairs: Pairs) -> tuple[dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]], np.ndarray]:
        """Each column's hits, and the codes of the note that any of them explains."""
        hits = {name: self._hits(column, pairs) for name, column in self.columns.items()}
        explained = np.zeros(pairs.size, np.uint64)
        for pair, _, link in hits.values():
            explained |= union_of_runs(pair, self.link_bit[link], pairs.size)
        return hits, explained

    def _hits(self, column: "_Column", pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        pair, item = expand(column.starts, pairs.record)
        found, link = find(self.link_keys, self._key(pairs.note[pair], column.code[item]))
        return pair[found], item[found], link

    def _compared(
        self, name: str, pairs: Pairs, pair: np.ndarray, item: np.ndarray, link: np.ndarray, unexplained: np.ndarray
    ) -> Comparison:
        column = self.columns[name]
        others = np.bitwise_count(column.known[pairs.note] & unexplained)
        level = np.where(column.alike[pairs.note] & unexplained, LEVELS["unknown"], MISSING).astype(np.int8)
        level[others > 0] = LEVELS["another"]
        level[~column.filled[pairs.record]] = MISSING
        neg_log_us = -np.log(np.maximum(self.link_chance[link], column.repeats[item]))
        best = best_of_runs(pair, neg_log_us + np.log(LEVELS.m_probabilities[self.link_grade[link] + 1]))
        # A guess does not stand against a code that plainly names another row.
        best = best[(self.link_grade[link[best]] <= QUOTED) | (others[pair[best]] == 0)]
        level[pair[best]] = self.link_grade[link[best]] + 1
        neg_log_u = scatter(pair[best], neg_log_us[best], pairs.size, 0)
        details = {"others": others.astype(np.float32), "repeats": column.row_repeats[pairs.record]}
        details["serial"] = scatter(pair[best], column.is_serial[item[best]].astype(np.float32), pairs.size)
        details |= {
            name: scatter(pair[best], values[link[best]], pairs.size) for name, values in self.link_details.items()
        }
        return Comparison("code", name, LEVELS, level, neg_log_u, details, column.values)

    def learn(self, sure: Pairs, parameters: Parameters) -> None:
        self.meant.learn(sure.note, self._explain(sure)[1], parameters)

    def blocking_keys(self) -> BlockingKeys:
        # A short tail that fits many accounts must not crowd out the note's other keys.
        chance = pl.col("chance") * (1 + pl.col("as_close"))
        return BlockingKeys(self.mine.select("row", key="id"), [self.links.select("row", key="mine", chance=chance)])


class _Column:
    """One column's codes, and which of each note's codes look as if they belong in it."""

    def __init__(self, mine: pl.DataFrame, theirs: pl.DataFrame, links: pl.DataFrame, codes: Codes) -> None:
        self.starts = starts_of(mine, codes.record_rows)
        self.code = mine["id"].to_numpy()
        self.values = value_hashes(mine, "id", codes.record_rows)
        self.repeats = ((mine["count"].to_numpy() - 1) / (codes.record_rows + 3)).astype(np.float32)
        self.row_repeats = scatter(mine["row"].to_numpy(), mine["count"].to_numpy() - 1.0, codes.record_rows)
        self.is_serial = _are_serial(mine)
        # A note's code cannot contradict a year or a branch number that many rows share.
        telling = mine["weight"].to_numpy() >= SURE_READING
        self.filled = np.bincount(mine["row"].to_numpy()[telling], minlength=codes.record_rows) > 0
        is_quoted = (codes.link_grade <= QUOTED) & np.isin(links["mine"].to_numpy(), self.code[telling], kind="table")
        quotes = np.isin(theirs["id"].to_numpy(), links["id"].to_numpy()[is_quoted], kind="table")
        is_sure = theirs["weight"].to_numpy() >= SURE_READING
        may_quote = is_sure | (theirs["size"].to_numpy() >= 4)
        my_shape, shape = mine["shape"].to_numpy(), theirs["shape"].to_numpy()
        usual = np.bincount(my_shape, telling, int(shape.max(initial=0)) + 1) >= max(0.05 * telling.sum(), 1)
        often = np.bincount(shape, quotes & may_quote) / np.maximum(np.bincount(shape, may_quote), 1) >= 0.3
        self.known = _bits(theirs, may_quote & quotes & often[shape], codes.note_rows)
        self.alike = _bits(theirs, is_sure & (usual[shape] | often[shape]), codes.note_rows)


def _are_serial(codes: pl.DataFrame) -> np.ndarray:
    """Which codes occur once and lie close to another of their shape, as invoice numbers do."""
    once = codes[["shape", "count", "number"]].with_row_index().filter(count=1).sort("shape", "number")
    follows = (pl.col("number").diff() <= SERIAL_STEP) & (pl.col("shape") == pl.col("shape").shift())
    is_serial = np.zeros(codes.height, bool)
    is_serial[once.filter(follows | follows.shift(-1))["index"].to_numpy()] = True
    return is_serial


def _numbered(codes: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The vocabulary, and each row's codes by their `id` in it."""
    vocabulary, code = numbered_codes(codes)
    once = codes.drop("code").with_columns(id=code)
    return vocabulary, likeliest(once.unique(["row", "source", "id"], keep="first", maintain_order=True), MOST_CODES)


def _places(codes: pl.DataFrame, rows: int) -> list[pl.Series]:
    """Each code's `place` in its row, and how many codes the row has `offered`."""
    starts, row = starts_of(codes, rows), codes["row"].to_numpy()
    place = (np.arange(len(row)) - starts[row]).astype(np.uint8)
    return [pl.Series("place", place), pl.Series("offered", np.diff(starts)[row])]


def _bits(codes: pl.DataFrame, chosen: np.ndarray, rows: int) -> np.ndarray:
    """Per row, a bit for each chosen code, in the narrowest type that has room for them."""
    bits = chosen.astype(np.uint64) << codes["place"].to_numpy()
    return union_of_runs(codes["row"].to_numpy(), bits.astype(np.min_scalar_type(bits.max(initial=0))), rows)


LAYOUT = {"code": pl.String, "weight": pl.Float32, "role": pl.String}
LONGEST_CODE = 64
WEIGHT, VALUE = pl.col("weight"), pl.col("value")


def gather_codes(
    codes: dict[str, pl.Series], names: dict[str, pl.Series], texts: dict[str, Mentions], amounts: pl.DataFrame
) -> pl.DataFrame:
    """`role` is what a text calls the code, if anything. Columns of `names` may hold codes too."""
    parts = []
    main_amounts = likeliest(amounts.filter(pl.col("role") != "worked"), 1)
    for name, mentions in texts.items():
        # A bare number that is the row's likeliest amount is hardly its reference as well.
        main = main_amounts.filter(pl.col("source") == f"{name}/amount").select("row", "value")
        found = mentions.codes.join(main, on="row", how="left", maintain_order="left")
        is_amount = (pl.col("code").cast(pl.Float64, strict=False) == VALUE) & pl.col("role").is_null()
        weight = pl.when(is_amount).then(WEIGHT / 3).otherwise(WEIGHT)
        parts.append(found.with_columns(source=pl.lit(name), weight=weight))
    for name, column in codes.items():
        # One cell may list several references.
        listed = column.str.replace_all(r"; ?|, | \+ | & ", ";").str.split(";")
        found = listed.to_frame("code").with_row_index("row").explode("code").drop_nulls()
        distinct = found["code"].unique()
        code = pl.col("code").replace_strict(distinct, read_codes(distinct), return_dtype=pl.String)
        parts.append(found.with_columns(code, source=pl.lit(name), weight=1.0, role=None))
    for name, column in names.items():
        numbered = column.to_frame("text").with_row_index("row").filter(pl.col("text").str.contains("[0-9@]"))
        if numbered.height:
            found = scan(numbered["text"]).codes.filter(pl.col("code").str.count_matches(r"\w") >= 4)
            parts.append(found.with_columns(row=numbered["row"].gather(found["row"]), source=pl.lit(name)))
    return stacked(LAYOUT, parts).filter(~pl.col("code").str.contains(f"^(?:-*[^-]){{{LONGEST_CODE + 1}}}"))


CODES = FieldKind(
    "codes",
    read=lambda cells: gather_codes(
        cells.columns["code"], cells.columns["name"], cells.texts, cells.readings["amounts"]
    ),
    comparer=Codes,
    comparisons={"code": ("others", "repeats", "serial", *LINK_DETAILS)},
    flags={
        "codes_quoted": ("code", LEVELS.among("same", "number", "tail")),
        "codes_mistyped": ("code", LEVELS.among("extended", "typo", "typos")),
        "codes_neighbour": ("code", LEVELS.among("neighbour")),
        "codes_another": ("code", LEVELS.among("another")),
        "codes_unknown": ("code", LEVELS.among("unknown")),
    },
)
