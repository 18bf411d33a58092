"""Which words of two rows to mark as agreeing or conflicting. The matcher's own readings and comparisons decide."""

import re
from collections.abc import Iterator
from itertools import groupby, product
from typing import NamedTuple

import polars as pl

from er.fields.code.field import QUOTED
from er.fields.code.links import GRADES, link_codes
from er.fields.code.vocabulary import code_vocabulary
from er.fields.comparison import Level, Pairs
from er.fields.date.field import YEAR
from er.fields.readings import SURE_READING
from er.fields.scan import scan
from er.fields.words.links import CUT, JOINED, link_words
from er.tables.columns import Column, Kind
from er.tables.inputs import Input, Inputs

LONGEST_CELL = 2000  # characters shown
AGREES, CLOSE, CONFLICTS = "agrees", "close", "conflicts"
_SPACED_LETTER = r"[^\W\d_\u2e80-\U0010ffff]"  # of a script that puts spaces between its words

Marks = dict["Mention", str]
Links = dict[tuple[str, object, object], str]


class Mention(NamedTuple):
    kind: str  # "amount", "date", "code" or "words"
    column: str
    text: str
    value: float | str  # an amount, a day's number, or the normal form of a code or word
    weight: float  # for a word, whether it has a capital


def shown_cells(table: Input, row: int) -> dict[str, str]:
    """The filled cells of a row, which is numbered as in the pipeline."""
    cells = table.cells.row(int(table.place[row]), named=True)
    return {name: cell[:LONGEST_CELL] + "…" * (len(cell) > LONGEST_CELL) for name, cell in cells.items() if cell}


def read_mentions(*wanted: tuple[Input, list[int]]) -> list[dict[int, list[Mention]]]:
    """For each table, the mentions of these rows. One scan serves all, as most of its cost is fixed."""
    found: list[dict[int, list[Mention]]] = [{} for _ in wanted]
    places: list[tuple[list[Mention], Column, str]] = []
    for (table, rows), mentions in zip(wanted, found, strict=True):
        for row in rows:
            cells = shown_cells(table, row)
            mentions[row] = _in_typed_cells(table, row, cells)
            wordy = table.schema.of(Kind.text, Kind.name, Kind.category)
            places += [(mentions[row], column, cells[column.name]) for column in wordy if column.name in cells]
    if not places:
        return found
    scanned = scan(pl.Series([cell for *_, cell in places]))
    readings = {
        "amount": scanned.amounts.filter(pl.col("role") != "fee").select("row", "text", "value", "weight"),
        "date": scanned.dates.select("row", "text", pl.col("date").cast(pl.Int32), "weight"),
        "code": scanned.codes.select("row", "text", "code", "weight"),
        "words": scanned.words.select("row", "text", "word", pl.col("capital") & (pl.col("position") > 0)),
    }
    for kind, frame in readings.items():
        for at, *said in frame.iter_rows():
            of_row, column, _ = places[at]
            if kind in ("code", "words") or column.kind == Kind.text:
                of_row.append(Mention(kind, column.name, *said))
    return found


def _in_typed_cells(table: Input, row: int, cells: dict[str, str]) -> list[Mention]:
    side, found = table.side, []
    typed = {column.name for column in table.schema.of(Kind.amount, Kind.date, Kind.code)}
    sided = [column.name for column in table.schema.of(Kind.amount) if column.role in ("debit", "credit")]
    for kind, items, field in (
        ("amount", side["amounts"], "value"),
        ("date", side["dates"], "day"),
        ("code", side["codes"], "code"),
    ):
        for source, value, weight in items.filter(row=row).select("source", field, "weight").iter_rows():
            column = source if source in typed else source.rpartition("/")[0]
            # Debit and credit are read as one amount, under one of their names.
            names = sided if column in sided else [column]
            found += [
                Mention(kind, name, cells[name], value, weight) for name in names if name in typed and name in cells
            ]
    return found


class Piece(NamedTuple):
    text: str
    tone: str


def find_links(records: list[Mention], notes: list[Mention]) -> Links:
    """The tone of each word and code of the records with each of the notes' that may stand for it."""

    def values(kind: str) -> list[pl.Series]:
        return [
            pl.Series(sorted({m.value for m in each if m.kind == kind}), dtype=pl.String) for each in (records, notes)
        ]

    links: Links = {}
    mine, theirs = values("words")
    if len(mine) and len(theirs):
        found = link_words(*(words.to_frame("word").with_row_index("id") for words in (mine, theirs)))
        for one, other, credit in found.filter(pl.col("credit") >= CUT).select("mine", "theirs", "credit").iter_rows():
            links["words", mine[one], theirs[other]] = AGREES if credit >= JOINED else CLOSE
    mine, theirs = values("code")
    if len(mine) and len(theirs):
        codes = (each.to_frame("code").with_columns(source=pl.lit("")) for each in (mine, theirs))
        found = link_codes(*map(code_vocabulary, codes))
        for one, other, grade in found.select("mine", "theirs", "grade").iter_rows():
            tone = AGREES if grade <= QUOTED else CONFLICTS if GRADES[grade] == "neighbour" else CLOSE
            links["code", mine[one], theirs[other]] = tone
    return links


class PairMentions(NamedTuple):
    """The mentions of some pairs' rows, by the row's number, and the links between them."""

    records: dict[int, list[Mention]]
    notes: dict[int, list[Mention]]
    links: Links


def read_pair_mentions(inputs: Inputs, pairs: Pairs) -> PairMentions:
    records, notes = (sorted(set(rows.tolist())) for rows in pairs)
    mine, theirs = read_mentions((inputs.records, records), (inputs.notes, notes))
    links = find_links(*([mention for found in each.values() for mention in found] for each in (mine, theirs)))
    return PairMentions(mine, theirs, links)


def mark_pair(
    record: list[Mention], note: list[Mention], levels: dict[str, Level], links: Links
) -> tuple[Marks, Marks]:
    """`levels` holds the level that each comparison of the pair reached, by its name."""
    mine: Marks = {}
    theirs: Marks = {}
    for one, other, tone in (*_quantities(record, note, levels), *linked(record, note, links)):
        for marks, mention in ((mine, one), (theirs, other)):
            marks[mention] = min(tone, marks.get(mention, tone), key=(AGREES, CLOSE, CONFLICTS).index)
    against = {name for name, level in levels.items() if level.phrase and not level.agrees}
    for mention in record:
        if f"{mention.kind}:{mention.column}" in against:
            mine.setdefault(mention, CONFLICTS)
    kinds = {name.partition(":")[0].replace("leftover", "words") for name in against} & {"words", "code"}
    for mention in note:
        if mention.kind in kinds and mention.weight >= SURE_READING:
            theirs.setdefault(mention, CONFLICTS)
    return mine, theirs


def _quantities(record: list[Mention], note: list[Mention], levels: dict[str, Level]) -> Iterator[tuple]:
    """The two readings that are nearest where amounts or dates agree, and the two likeliest where they do not."""
    for kind in ("amount", "date"):
        level = levels.get(f"{kind}:")
        readings = list(product(*([m for m in each if m.kind == kind] for each in (record, note))))
        if not readings or level is None or level.name in ("missing", "unclear"):
            continue
        if level.agrees:
            best = min(readings, key=lambda two: (_gap(*two), -two[0].weight * two[1].weight))
            yield *best, AGREES if level.name == "same" else CLOSE
        else:
            yield *max(readings, key=lambda two: two[0].weight * two[1].weight), CONFLICTS


def _gap(one: Mention, other: Mention) -> float:
    gap = abs(float(one.value)) - abs(float(other.value))
    # A date may lack its year.
    return abs((gap + YEAR / 2) % YEAR - YEAR / 2 if one.kind == "date" else gap)


def linked(record: list[Mention], note: list[Mention], links: Links) -> Iterator[tuple[Mention, Mention, str]]:
    """Each word or code of the record, one of the note that may stand for it, and their tone."""
    for one, other in product(record, note):
        if one.kind == other.kind and (tone := links.get((one.kind, one.value, other.value))):
            yield one, other, tone


def pieces(column: str, cell: str, marks: Marks) -> list[Piece]:
    """The cell, cut wherever its tone changes. The pieces always join up to the cell."""
    tones, kinds = [""] * len(cell), [""] * len(cell)
    for mention, tone in marks.items():
        if mention.column == column and mention.text:
            pattern = f"(?<!{_like(mention.text[0])}){re.escape(mention.text)}(?!{_like(mention.text[-1])})"
            for found in re.finditer(pattern, cell):
                span, size = slice(*found.span()), len(mention.text)
                if not any(tones[span]):
                    tones[span], kinds[span] = [tone] * size, [mention.kind] * size
    for at in range(1, len(cell) - 1):
        if cell[at] == " " and not tones[at] and (tones[at - 1], kinds[at - 1]) == (tones[at + 1], kinds[at + 1]):
            tones[at] = tones[at - 1]
    runs = groupby(zip(cell, tones, strict=True), key=lambda each: each[1])
    return [Piece("".join(letter for letter, _ in run), tone) for tone, run in runs]


def _like(character: str) -> str:
    """A pattern for what would make this end of a mention part of a longer word or number."""
    return r"\d" if character.isdigit() else _SPACED_LETTER if re.match(_SPACED_LETTER, character) else r"[^\s\S]"
