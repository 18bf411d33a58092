"""More months from one: rows left out, and amounts, dates and names drawn again, with the true pairs still true."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from er.learning.corpus import LABEL, Month
from er.settings import Settings
from er.tables.columns import Kind, Schema
from er.tables.inputs import read_input
from er.tables.values import read_date_columns

Row = dict[str, str | None]
Figure = tuple[str, str]  # the whole units and the cents
DECOY = "~"  # ends the id of a row that was added
# A figure with its separators, but not a part of a date, a time or a code.
FIGURE = re.compile(
    r"(?<![\w/:.,-])-?\d{1,3}(?:[,.' ]\d{3})+(?:[.,]\d\d)?(?![\d/:%])|(?<![\d/:.,])\d+(?:[.,]\d\d)?(?![\d/:%]|[.,]\d)"
)
YEAR = re.compile(r"20[23]\d")
CENTS = re.compile(r"[.,](\d\d)$")


def redrawn(month: Month, seed: int, names: Sequence[str]) -> Month:
    """`names` are words from which to draw the parties' new names."""
    random = np.random.default_rng([seed, *month.name.encode()])
    schema = read_input(month.feed, "left", Settings()).schema
    feed = {row["id"]: row for row in month.feed.to_dicts()}
    notes = month.labelled_notes.to_dicts()
    amount_columns = [column.name for column in schema.of(Kind.amount)][:2]
    _redraw_amounts(feed, notes, amount_columns, random)
    notes = _with_coincidences(feed, notes, amount_columns, random)
    _add_near_amounts(feed, notes, amount_columns, random)
    _redraw_names(feed, notes, names, random)
    notes = _some_in_one_line(notes, random)
    # Real books have more rows without a partner, and may be far shorter.
    kept = random.choice([1, 1, 1, 0.6, 0.25])
    lost = {key for key in feed if random.random() > kept}
    notes = [
        note for note in notes if not lost.intersection(_partners(note)) and (_partners(note) or random.random() < kept)
    ]
    unbooked, unnoted = random.choice([0.02, 0.05, 0.15]), random.choice([0.02, 0.08, 0.3])
    lost |= {key for key in feed if random.random() < unbooked}
    notes = [note for note in notes if random.random() > unnoted]
    for note in notes:
        note["@partners"] = " ".join(key for key in _partners(note) if key not in lost) or None
    rows = pl.DataFrame([row for key, row in feed.items() if key not in lost], month.feed.schema)
    # A balance would no longer follow from the amounts.
    rows = rows.drop(column.name for column in schema.columns if column.role == "balance")
    if rows.height and schema.of(Kind.date) and random.random() < 0.6:
        rows = _booked_later(rows, schema, random)
    return replace(month, feed=rows, labelled_notes=pl.DataFrame(notes, month.labelled_notes.schema))


def excerpt(month: Month, seed: int) -> Month:
    """A few days of the month. People try a tool on a handful of rows, where a table says little about itself."""
    random = np.random.default_rng([seed, *month.name.encode()])
    notes, ids = month.labelled_notes.to_dicts(), month.feed["id"].to_list()
    size = int(random.integers(3, 16))
    first = int(random.integers(max(len(notes) - size, 0) + 1))
    chosen = notes[first : first + size]
    kept = {key for note in chosen for key in _partners(note)}
    chosen += [note for note in notes if note not in chosen and kept.intersection(_partners(note))]
    kept = {key for note in chosen for key in _partners(note)}
    # The rows of the same days come too, though their notes may lie outside the excerpt.
    start = first * len(ids) // max(len(notes), 1)
    kept |= {key for key in ids[start : start + size] if random.random() < 0.5}
    feed = month.feed.filter(pl.col("id").is_in(kept))
    return replace(month, feed=feed, labelled_notes=pl.DataFrame(chosen, month.labelled_notes.schema))


def thinned(tables: Month, seed: int) -> Month:
    """Tables of text with rows left out, so that look-alikes lose their partners, and now and then a column."""
    random = np.random.default_rng([seed, *tables.name.encode()])

    def part(table: pl.DataFrame) -> pl.DataFrame:
        further = table.drop(LABEL).columns[2:]
        kept = random.random(table.height) < random.choice([1, 1, 0.95, 0.85, 0.6, 0.25])
        return table.filter(kept).drop(name for name in further if random.random() < 0.15)

    left, right = part(tables.feed), part(tables.labelled_notes)
    partner = pl.when(pl.col("@partners").is_in(left["id"].implode())).then("@partners")
    return replace(tables, feed=left, labelled_notes=right.with_columns(partner))


def _some_in_one_line(notes: list[Row], random: np.random.Generator) -> list[Row]:
    """Now and then, two notes that differ only in their text become one that tells of both payments."""
    if not notes:
        return notes
    *others, text = sorted(_written_columns(notes[0]), key=lambda name: sum(len(note[name] or "") for note in notes))
    share, joined = random.choice([0, 0.3]), notes[:1]
    for note in notes[1:]:
        last = joined[-1]
        are_plain = all(each["@kind"] == "plain" and len(_partners(each)) == 1 for each in (last, note))
        if are_plain and others and all(last[name] == note[name] for name in others) and random.random() < share:
            last[text] = f"{last[text]}{random.choice([', ', '; ', '. '])}{note[text]}"
            last["@partners"] = f"{last['@partners']} {note['@partners']}"
        else:
            joined.append(note)
    return joined


def _partners(note: Row) -> list[str]:
    return (note["@partners"] or "").split()


def _digits(figure: str) -> Figure:
    cents = CENTS.search(figure)
    return re.sub(r"\D", "", CENTS.sub("", figure)), cents[1] if cents else "00"


def _figures(row: Row, columns: Sequence[str]) -> set[Figure]:
    return {_digits(figure) for name in columns for figure in FIGURE.findall(row[name] or "")} - {("0", "00")}


def _rewrite(row: Row, columns: Sequence[str], old: Figure, new: Figure) -> None:
    """Put in other digits of the same count, and keep the separators."""

    def changed(found: re.Match[str]) -> str:
        digits = iter("".join(new))
        return re.sub(r"\d", lambda _: next(digits), found[0]) if _digits(found[0]) == old else found[0]

    row.update({name: FIGURE.sub(changed, cell) for name in columns if (cell := row[name])})


def _redraw_amounts(feed: dict[str, Row], notes: list[Row], columns: list[str], random: np.random.Generator) -> None:
    """Now and then an amount becomes another row's, as happens by chance in real books."""
    claimed = [key for note in notes for key in _partners(note)]
    booked = [figure for row in feed.values() for figure in sorted(_figures(row, columns))]
    for at, note in enumerate(notes):
        cells = _written_columns(note)
        partners, written = _partners(note), {figure for figure in _figures(note, cells) if len(figure[0]) > 1}
        if _own_partner(note, claimed) and note["@kind"] in ("plain", "late", "period"):
            written &= _figures(feed[partners[0]], columns)
        elif partners or len(written) > 1:
            continue
        for old in sorted(written)[:1]:
            # The feed and the notes are both in the order of time, so these rows are the near ones.
            middle = at * len(booked) // len(notes)
            alike = [each for each in booked[max(middle - 6, 0) : middle + 7] if len(each[0]) == len(old[0])]
            alike = [each for each in alike if (each[1] == "00") == (old[1] == "00")]
            if alike and random.random() < (0.04 if partners else 0.12):
                new = alike[random.integers(len(alike))]
            else:
                new = _other_digits(old, random)
            _rewrite(note, cells, old, new)
            for key in partners:
                _rewrite(feed[key], columns, old, new)
    for row in (row for key, row in feed.items() if key not in claimed):
        for old in sorted(_figures(row, columns))[:1]:
            # An amount that stands twice belongs to a series, a reversal or a trap, and stays.
            if booked.count(old) == 1 and not any(old in _figures(note, _written_columns(note)) for note in notes):
                _rewrite(row, columns, old, _other_digits(old, random))


def _other_digits(figure: Figure, random: np.random.Generator) -> Figure:
    """Zeros and fives stay, so that round amounts stay round."""
    whole, cents = (re.sub("[1-46-9]", lambda _: str(random.choice(list("12346789"))), part) for part in figure)
    return whole, cents


def _own_partner(note: Row, claimed: list[str]) -> str | None:
    """The note's one row, if no other note has it too."""
    partners = _partners(note)
    return partners[0] if len(partners) == 1 and claimed.count(partners[0]) == 1 else None


def _written_amount(note: Row) -> Figure | None:
    """A note may also hold a day or a year. Its largest other figure is taken for the amount."""
    figures = sorted(_figures(note, _written_columns(note)))
    amounts = [figure for figure in figures if len(figure[0]) > 1 and not YEAR.fullmatch(figure[0])]
    return max(amounts, key=lambda figure: int(figure[0]), default=None)


def _with_coincidences(
    feed: dict[str, Row], notes: list[Row], columns: list[str], random: np.random.Generator
) -> list[Row]:
    """Some notes without a partner get the amount of a near row, and that row loses its own note."""
    claimed = [key for note in notes for key in _partners(note)]
    share, displaced = random.choice([0.03, 0.15, 0.4]), set()
    for at, note in enumerate(notes):
        if _partners(note) or random.random() > share or not (new := _written_amount(note)):
            continue
        for other in (notes[at + step] for step in (-1, 1, -2, 2, -3, 3) if 0 <= at + step < len(notes)):
            key = None if other["id"] in displaced else _own_partner(other, claimed)
            if key and (alike := sorted(old for old in _figures(feed[key], columns) if len(old[0]) == len(new[0]))):
                _rewrite(feed[key], columns, alike[0], new)
                displaced.add(other["id"])
                break
    return [note for note in notes if note["id"] not in displaced]


def _add_near_amounts(feed: dict[str, Row], notes: list[Row], columns: list[str], random: np.random.Generator) -> None:
    """Beside some amounts that a note works out exactly, the same party gets a row that is nearer to its figure."""
    claimed = [key for note in notes for key in _partners(note)]
    for note in notes:
        key, written = _own_partner(note, claimed), _written_amount(note)
        if not (key and written and note["@kind"] in ("arithmetic", "fee") and random.random() < 0.4):
            continue
        near = str(int(written[0]) + random.choice([-2, -1, 1, 2])), written[1]
        for old in sorted(_figures(feed[key], columns) - {near}):
            if len(old[0]) == len(near[0]) and "%" in "".join(cell or "" for cell in note.values()):
                feed[key + DECOY] = feed[key] | {"id": key + DECOY}
                _rewrite(feed[key + DECOY], columns, old, near)


def _written_columns(note: Row) -> list[str]:
    return [name for name in note if name != "id" and not name.startswith("@")]


def _redraw_names(feed: dict[str, Row], notes: list[Row], names: Sequence[str], random: np.random.Generator) -> None:
    words = {word.lower() for note in notes for word in re.findall(r"\b[A-Za-z]{4,}\b", note["@party"] or "")}
    new = {word: str(random.choice(names)) for word in sorted(words) if random.random() < 0.3}
    # A name that the other table has only inside a longer word, or cut short, would lose its link.
    written = set(re.findall(r"\w+", " ".join(cell or "" for row in feed.values() for cell in row.values()).lower()))
    new = {word: name for word, name in new.items() if word in written}

    def renamed(found: re.Match[str]) -> str:
        if (name := new.get(found[0].lower())) is None:
            return found[0]
        return name.upper() if found[0].isupper() else name.lower() if found[0].islower() else name

    for row in (*feed.values(), *notes):
        row.update({name: re.sub(r"\w+", renamed, cell) for name, cell in row.items() if cell and name[0] != "@"})


def _booked_later(feed: pl.DataFrame, schema: Schema, random: np.random.Generator) -> pl.DataFrame:
    """As a slower bank would book the same payments."""
    lag = random.integers(0, 2) + random.binomial(2, random.choice([0.1, 0.4]), feed.height)
    lag *= ~feed["id"].str.ends_with(DECOY).to_numpy()
    later = pl.Series([timedelta(int(days)) for days in lag])
    read = read_date_columns(feed, schema, None)
    is_settled = {
        name: each["has_year"].all() and not each["other_date"].count() and not each["minute"].count()
        for name, each in read.items()
    }
    return feed.with_columns(
        (read[name]["date"] + later).cast(pl.String).alias(name) for name in read if is_settled[name]
    )


def party_names(months: Sequence[Month]) -> list[str]:
    named = pl.concat(month.labelled_notes["@party"] for month in months)
    return named.str.extract_all(r"\b[A-Z][a-z]{3,}\b").explode().drop_nulls().unique().sort().to_list()
