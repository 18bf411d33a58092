"""What a row says, apart from its id and its place, and which of today's rows a stored verdict was given on."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from zlib import crc32

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from er.arrays import distinct
from er.tables.identity import LIKENESS
from er.tables.inputs import Input
from er.tables.table import unique_names
from er.tables.values import SEPARATOR, RowValues, read_values

NEIGHBOURS = 8
FORMS = ("written", "meant")
STORED = {
    "row": pl.Int64,
    "id": pl.String,
    "columns": pl.String,
    **dict.fromkeys(FORMS, pl.String),
    **{f"{form}_{count}": pl.Int64 for form in FORMS for count in ("twin", "twins")},
    "neighbours": pl.String,
}
_FOUND = {"row": pl.Int64, "id": pl.String}
# A row that has kept its id and its neighbours is taken for the same row after a larger edit.
_SIMILARITY_IN_PLACE = 40


class Content:
    """A table's cells in two forms, in the file's order. Stored verdicts hold both, so neither may change.

    `written` owes nothing to a parser. `meant` has amounts and dates by value, which every right parser agrees on.
    """

    def __init__(self, table: Input) -> None:
        self.table = table
        names = sorted(table.cells.columns, key=lambda name: (name.casefold(), name))
        self._names = dict(zip(names, unique_names(name.casefold() for name in names), strict=True))
        self.columns = list(self._names.values())
        self._texts: dict[tuple[str, ...], pl.DataFrame] = {}

    @cached_property
    def written(self) -> pl.DataFrame:
        cells = self.table.cells.select(pl.all().str.replace_all(rf"[\s{SEPARATOR}]+", " ").str.strip_chars())
        return cells.fill_null("").rename(self._names)

    @cached_property
    def meant(self) -> pl.DataFrame:
        return self.values.cells.rename(self._names)

    @cached_property
    def values(self) -> RowValues:
        return read_values(self.table.cells, self.table.schema, self.table.date_order)

    @cached_property
    def marks(self) -> pl.Series:
        """A number for each row that outlasts most changes to the columns."""
        return pl.Series([crc32(key.encode()) for key in self.values.keys], dtype=pl.Int64)

    @cached_property
    def dated_ids(self) -> pl.Series:
        """The rows that have a date, in a column or in their text."""
        return self.table.ids.gather(self._dated)

    @cached_property
    def _dated(self) -> np.ndarray:
        return distinct(self.table.place[self.table.side["dates"]["row"].to_numpy()])

    def neighbours(self, ids: pl.Series) -> pl.Series:
        """For each of these rows, the `marks` of a few rows near it. They tell its table from next month's."""
        marks, everyone = self.marks.to_numpy(), np.arange(len(self.marks))
        places = ids.replace_strict(self.table.ids, everyone)

        def near(place: int, among: np.ndarray) -> list[int]:
            at = int(np.searchsorted(among, place))
            close = sorted(
                among[max(0, at - NEIGHBOURS) : at + NEIGHBOURS + 1].tolist(), key=lambda row: abs(row - place)
            )
            return [mark for mark in dict.fromkeys(marks[close].tolist()) if mark != marks[place]][:NEIGHBOURS]

        # Rows without a date may come back every month, so they are the second choice.
        found = (near(place, self._dated) or near(place, everyone) for place in places)
        return pl.Series([" ".join(map(str, each)) or None for each in found], dtype=pl.String)

    def texts(self, form: str, columns: list[str]) -> pl.DataFrame:
        """Per row: `id`, its cells as one `text`, how many `twins` have that text, and which `twin` this one is."""
        if (form, *columns) not in self._texts:
            cells = self.written if form == "written" else self.meant
            text = cells.select(pl.concat_str(map(pl.col, columns), separator=SEPARATOR)).to_series()
            rows = pl.DataFrame({"id": self.table.ids, "text": text})
            by_id = pl.struct(length=pl.col("id").str.len_bytes(), id="id").rank("ordinal")
            self._texts[form, *columns] = rows.with_columns(order=by_id).select(
                "id",
                "text",
                twin=pl.col("order").rank("ordinal").over("text").cast(pl.Int64),
                twins=pl.len().over("text").cast(pl.Int64),
            )
        return self._texts[form, *columns]


def row_keys(table: Input) -> pl.Series:
    """A short key per row, in the file's order, that depends on the row's values alone.

    It survives another order of rows or columns, other ids, and other spellings of amounts and dates.
    Identical rows get keys that end in -1, -2 and so on, in the order of their ids.
    """
    content = Content(table)
    rows = content.texts("meant", content.columns)
    digests = [blake2b(text.encode(), digest_size=12).hexdigest() for text in rows["text"]]
    return (pl.Series(digests, dtype=pl.String) + "-" + rows["twin"].cast(pl.String)).alias("key")


@dataclass(frozen=True)
class Recognised:
    """Frames of stored `row`s and the `id` that each has now."""

    same: pl.DataFrame
    alike: pl.DataFrame  # rows that say the same, but too little to be told from those of another month
    at_home: set[int]  # the stored rows whose neighbours stand in this table, whether or not they do
    among_strangers: set[int]  # those of which no neighbour does


def stored_columns(content: Content) -> str:
    return json.dumps(content.columns, ensure_ascii=False)


def describe(content: Content, ids: pl.Series) -> pl.DataFrame:
    """What to store of these rows: the columns of `STORED`, but for `row`."""
    rows = ids.to_frame("id").with_columns(columns=pl.lit(stored_columns(content)), neighbours=content.neighbours(ids))
    for form in FORMS:
        texts = content.texts(form, content.columns).filter(pl.col("id").is_in(ids.implode()))
        texts = texts.rename({"text": form, "twin": f"{form}_twin", "twins": f"{form}_twins"})
        rows = rows.join(texts, on="id", maintain_order="left")
    return rows


def recognise(stored: pl.DataFrame, content: Content, needs_date: bool) -> Recognised:
    """With `needs_date`, as beside a dated feed, a row without a date is only known by its neighbours."""
    marks = stored["neighbours"].str.split(" ").cast(pl.List(pl.Int64))
    present = marks.list.eval(pl.element().is_in(content.marks.implode())).list.mean() if marks.count() else None
    home = stored.clear() if present is None else stored.filter(present >= 0.5)
    away = stored.clear() if present is None else stored.filter(present == 0)
    found = same_text(home, content)
    others = same_text(stored.join(home, on="row", how="anti"), content, taken=found["id"])
    if others.height:
        others = others.join(stored.select("row", "neighbours", was="id"), on="row")
        others = others.with_columns(is_dated=pl.col("id").is_in(content.dated_ids.implode()) if needs_date else True)
        is_distinctive = pl.col("is_dated") & pl.col("is_whole")
        # A row that was stored without neighbours goes by its id, or by the other rows that were judged.
        is_vouched = pl.col("neighbours").is_null() & (
            (pl.col("id") == pl.col("was")) | (is_distinctive.any() & pl.col("is_whole"))
        )
        found = pl.concat([found, others.filter(is_distinctive | is_vouched).select(found.columns)])
    alike = others.join(found, on="row", how="anti")
    return Recognised(found.select(*_FOUND), alike.select(*_FOUND), set(home["row"]), set(away["row"]))


def same_text(stored: pl.DataFrame, content: Content, taken: pl.Series | None = None) -> pl.DataFrame:
    """The stored `row`s that stand in this table, the `id` each has now, and whether it `is_whole` or lacks columns.

    No id is given twice, and none that is `taken`.
    """
    found = pl.DataFrame(schema=_FOUND | {"is_whole": pl.Boolean})
    layouts = [layout for layout in _layouts(stored, content) if layout.is_recognisable]
    # Rows that have all their columns get the first choice.
    for is_whole, form in ((is_whole, form) for is_whole in (True, False) for form in FORMS):
        for layout in (layout for layout in layouts if layout.is_whole == is_whole):
            wanted = layout.rows.select("row", "id", text=layout.text(form), twin=f"{form}_twin", twins=f"{form}_twins")
            wanted = wanted.join(found, on="row", how="anti", maintain_order="left")
            if wanted.is_empty():
                continue
            offered = content.texts(form, list(layout.names.values()))
            offered = offered.filter(pl.col("text").is_in(wanted["text"].implode())).join(found, on="id", how="anti")
            offered = offered if taken is None else offered.filter(~pl.col("id").is_in(taken.implode()))
            found = pl.concat([found, _pair_off(wanted, offered, is_whole).with_columns(is_whole=is_whole)])
    return found


def edited(stored: pl.DataFrame, content: Content, at_home: set[int], anywhere: set[int]) -> pl.DataFrame:
    """For stored `row`s that are gone, the `id` of the row that each may have become.

    That is a similar row with the same id or else, for the rows to look for `anywhere`, the most similar one.
    """
    found = []
    for layout in _layouts(stored, content):
        columns = list(layout.names.values()) if layout.is_recognisable else content.columns
        texts = layout.text("meant") if layout.is_recognisable else layout.rows["meant"]
        today = dict(content.texts("meant", columns).select("id", "text").rows())
        for row, was, text in zip(layout.rows["row"], layout.rows["id"], texts, strict=True):
            similarity = fuzz.ratio(text, today.get(was, ""))
            best = (
                process.extractOne(text, today, scorer=fuzz.ratio, score_cutoff=LIKENESS) if row in anywhere else None
            )
            if similarity >= (_SIMILARITY_IN_PLACE if row in at_home else LIKENESS):
                found.append((row, was, similarity))
            if best and best[1] > similarity:
                found.append((row, best[2], best[1]))
    scored = pl.DataFrame(found, _FOUND | {"similarity": pl.Float64}, orient="row")
    return scored.sort("similarity", descending=True, maintain_order=True).drop("similarity")


class _Layout:
    """Stored rows that had the same columns, and what these columns are called today."""

    def __init__(self, rows: pl.DataFrame, content: Content) -> None:
        self.rows, columns = rows, json.loads(rows["columns"][0])
        self._cells = {
            form: rows[form].str.split_exact(SEPARATOR, len(columns) - 1).struct.rename_fields(columns).struct.unnest()
            for form in FORMS
        }
        self.names = {name: name for name in columns if name in content.columns}
        for form in reversed(FORMS):
            for name in (name for name in columns if name not in self.names):
                spare = [other for other in content.columns if other not in (*columns, *self.names.values())]
                self._follow(name, spare, self._cells[form], getattr(content, form))
        sizes = {column.name: size for column in self._cells["meant"] if (size := column.str.len_chars().sum())}
        kept = [size for name, size in sizes.items() if name in self.names]
        self.is_whole = len(kept) == len(sizes)
        self.is_recognisable = bool(kept) and (2 * len(kept) > len(sizes) or 2 * sum(kept) > sum(sizes.values()))

    def text(self, form: str) -> pl.Series:
        """The stored cells of the columns that are still there."""
        return self._cells[form].select(pl.concat_str(map(pl.col, self.names), separator=SEPARATOR)).to_series()

    def _follow(self, name: str, spare: list[str], then: pl.DataFrame, now: pl.DataFrame) -> None:
        """A renamed column is the new one that holds its values, if possible in the same rows."""
        filled = then.filter(pl.col(name) != "")
        held = {other: int(filled[name].is_in(now[other].implode()).sum()) for other in spare if filled.height}

        def fit(other: str) -> tuple[int, int]:
            names = self.names | {name: other}
            return filled.join(now, left_on=list(names), right_on=list(names.values()), how="semi").height, held[other]

        if choices := [other for other in held if held[other]]:
            self.names[name] = max(choices, key=fit)


def _layouts(stored: pl.DataFrame, content: Content) -> Iterator[_Layout]:
    return (_Layout(rows, content) for _, rows in stored.sort("row").group_by("columns", maintain_order=True))


def _pair_off(wanted: pl.DataFrame, offered: pl.DataFrame, is_whole: bool) -> pl.DataFrame:
    """Among rows with the same text: the one with the same id, else in the same place among them, else any."""
    found = []
    for clue in ("id", "twin", "turn"):
        turn = pl.int_range(pl.len()).over("text")
        wanted, offered = wanted.with_columns(turn=turn), offered.sort("twin").with_columns(turn=turn)
        met = wanted.join(offered, on=["text", clue], coalesce=False, maintain_order="left")
        if clue != "id":
            # When some identical rows have gone, the one that was judged may be among them. When there are more,
            # a column that has gone may have told them apart.
            more = pl.col("twins_right") - pl.col("twins")
            met = met.filter(more >= 0 if is_whole else more == 0)
        found.append(met.select("row", id="id_right").unique("id", keep="first", maintain_order=True))
        wanted = wanted.join(found[-1], on="row", how="anti", maintain_order="left")
        offered = offered.join(found[-1], on="id", how="anti")
        if wanted.is_empty() or offered.is_empty():
            break
    return pl.concat(found)
