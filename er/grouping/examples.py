"""Seeded synthetic tables with known duplicates, among look-alikes: numbered series, relatives, recurring payments."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import cache
from itertools import islice
from typing import Any

import polars as pl
from faker import Faker

from er.learning.synthetic import generate
from er.learning.synthetic.draft import DraftRow
from er.learning.synthetic.entities.events import Events
from er.learning.synthetic.entities.organisations import Organisations, TradingNames
from er.learning.synthetic.entities.people import People
from er.learning.synthetic.entities.products import Products
from er.learning.synthetic.entities.prose import Catalogue
from er.learning.synthetic.entities.publications import Publications
from er.learning.synthetic.entities.serials import Serials
from er.learning.synthetic.languages import draw_languages
from er.learning.synthetic.random_source import RandomSource
from er.learning.synthetic.spelling.codes import ReferenceSeries
from er.learning.synthetic.spelling.names import nickname, to_ascii
from er.learning.synthetic.spelling.typos import mistype, recase, swap_neighbours, wrong_digit

SOURCES: dict[Any, float] = {
    People: 9,
    Organisations: 2,
    TradingNames: 2,
    Products: 2,
    Publications: 2,
    Serials: 2,
    Events: 1,
    None: 3,  # bank feeds and invoices
}
DIRTY_SOURCES: dict[Any, float] = {People: 7, Publications: 2, Products: 1}
MERGED_SOURCES: dict[Any, float] = {
    People: 1,
    Organisations: 3,
    TradingNames: 1.5,
    Products: 3,
    Catalogue: 2,
    Publications: 2.5,
}
CROWD = 0.25  # the share of rows that one much repeated entity may take
LOCALES = ("en_US", "en_GB", "de_DE", "fr_FR", "es_ES", "pl_PL", "en_US", "en_GB", "ru_RU")
BRANCHES = (
    ("North", "South", "East", "West"),
    ("East", "West"),
    ("Upper", "Lower"),
    ("Junior", "Senior"),
    ("A", "B", "C", "D"),
    ("I", "II", "III", "IV"),
)
_faker = cache(Faker)


def table_with_duplicates(seed: int, rows: int) -> tuple[pl.DataFrame, pl.Series]:
    """About `rows` rows of text, and the entity that each stands for."""
    rng = RandomSource(f"duplicates {seed} {rows}")
    repeat_rate = rng.pick([0, 0.03, 0.1, 0.3, 0.3, 0.5, 0.65])
    crowds = rng.pick([0, 0, 0, 1, 2])
    listed: list[DraftRow] = []
    entities: list[int] = []
    for entity, versions in enumerate(_entities(rng, seed, rows)):
        count = rng.between(1, int(CROWD * rows) + 1) if entity < crowds else 1
        while rng.chance(repeat_rate):
            count += 1
        listed += [next(versions) for _ in range(count)]
        entities += [entity] * count
        if len(listed) >= rows:
            break
    return _table(listed, entities)


def _table(listed: list[DraftRow], entities: list[int]) -> tuple[pl.DataFrame, pl.Series]:
    return pl.DataFrame(listed, infer_schema_length=None).cast(pl.String), pl.Series("entity", entities)


def _entities(rng: RandomSource, seed: int, rows: int) -> Iterator[Iterator[DraftRow]]:
    """For each entity, an endless supply of rows."""
    typo_rate = rng.pick([0.1, 0.3, 0.5, 0.7])
    if (kind := rng.weighted(SOURCES)) is None:
        scenario = generate(seed, rows, rng.pick(["feeds", "invoices"]))
        for row in scenario.left.drop("id").unique(maintain_order=True).iter_rows(named=True):
            yield _retyped(rng, row, [], typo_rate / 3)
        return
    source = kind(rng, draw_languages(rng), rows)
    style = rng.pick(["retold", "retold", "retyped"] + ["retyped"] * 2 * (kind is People))
    earlier = []
    for thing in _things(rng, source, rows):
        earlier.append(source.original(thing))
        yield _retold(source, thing) if style == "retold" else _retyped(rng, earlier[-1], earlier, typo_rate)


def _things(rng: RandomSource, source: Any, rows: int) -> Iterator[Any]:
    """Distinct things, some of them siblings of the one before."""
    thing, seen = None, set()
    for _ in range(20 * rows):
        thing = source.sibling(thing) if thing and rng.chance(source.sibling_rate) else source.new()
        if thing not in seen:
            seen.add(thing)
            yield thing


def _retold(source: Any, thing: object) -> Iterator[DraftRow]:
    while True:
        yield source.retold(thing, True)


def _retyped(rng: RandomSource, row: DraftRow, others: list[DraftRow], typo_rate: float) -> Iterator[DraftRow]:
    """The row, then copies as a clerk keys them in. In a wide row, a cell may also be out of date or misplaced."""
    yield row
    names = [name for name in row if row[name]]
    while True:
        copy = dict(row)
        for name in rng.sample(names, min(len(names), 1 + sum(rng.chance(typo_rate / 2) for _ in names))):
            cell, roll = row[name], rng.random()
            if roll < 0.15 and len(names) > 2:
                copy[name] = ""
            elif roll < 0.35 and len(names) > 4 and others:
                copy[name] = rng.pick(others).get(name, "")
            elif roll < 0.4 and len(names) > 4:
                other = rng.pick(names)
                copy[name], copy[other] = copy[other], copy[name]
            elif roll < 0.45:
                copy[name] = recase(cell, rng.pick(["upper", "lower"]))
            elif sum(map(str.isdecimal, cell)) < len(cell) / 2:
                copy[name] = mistype(rng, cell)
            elif others:
                copy[name] = rng.pick([wrong_digit, swap_neighbours])(rng, cell)
        yield copy


def table_of_two_sources(seed: int, rows: int) -> tuple[pl.DataFrame, pl.Series]:
    """Two lists that were written independently and then stacked, such as two shops' catalogues."""
    rng = RandomSource(f"two sources {seed} {rows}")
    source = rng.weighted(MERGED_SOURCES)(rng, draw_languages(rng), rows)
    if isinstance(source, People):
        source.joined_names[1], source.joined_addresses[1] = source.joined_names[0], source.joined_addresses[0]
    elif isinstance(source, Publications):
        source.as_citation = False
    in_both, again = rng.pick([0.1, 0.3, 0.6, 0.9, 1]), rng.pick([0, 0, 0.1, 0.4])
    listed: list[DraftRow] = []
    entities: list[int] = []
    for entity, thing in enumerate(_things(rng, source, rows)):
        versions = [source.original(thing), source.retold(thing, rng.chance(0.4))]
        while rng.chance(again):
            versions.append(source.retold(thing, False))
        listed += versions if rng.chance(in_both) else [rng.pick(versions)]
        entities += [entity] * (len(listed) - len(entities))
        if len(listed) >= rows:
            break
    return _table(listed, entities)


def dirty_table(seed: int, rows: int) -> tuple[pl.DataFrame, pl.Series]:
    """Records that were keyed in again and again, with many blanks, typos and wholly changed cells."""
    rng = RandomSource(f"dirty {seed} {rows}")
    source = rng.weighted(DIRTY_SOURCES)(rng, draw_languages(rng), rows)
    source.sibling_rate = min(source.sibling_rate, rng.pick([0, 0.02, 0.06]))
    if isinstance(source, People) and rng.chance(0.25):
        source.columns = ["given", "family", "house", "street", "building", "city", "postcode", "born", "personal_id"]
    elif isinstance(source, People) and rng.chance(0.8):
        others = [column for column in source.columns[2:] if column not in ("house", "building")]
        kept = rng.sample(others, min(len(others), rng.between(2, 4)))
        source.columns = source.columns[:2] + [column for column in others if column in kept]
        source.joined_addresses[0] = False
    elif isinstance(source, Publications):
        source.as_citation = False
    things = list(islice(_things(rng, source, rows), rows))
    if isinstance(source, People):
        twin_rate = rng.pick([0, 0, 0.01, 0.03, 0.1])
        for at in range(1, len(things)):
            if rng.chance(twin_rate) and (own := things[at]).given != things[at - 1].given:
                things[at] = things[at - 1]._replace(given=own.given, personal_id=own.personal_id)
    originals = [source.original(thing) for thing in things]
    retold_rate = 0 if isinstance(source, People) else rng.pick([0, 0.5, 1])
    clerk = _Clerk(rng, originals)
    usual, shape = rng.pick([0.3, 1, 2, 3, 3, 6, 10]), rng.pick(["even", "falling", "falling", "long tail"])
    crowd = int(rows * rng.pick([0.3, 0.6, 0.9, 0.98])) if rows <= 500 and rng.chance(0.2) else 0
    repeats_name = "given" in originals[0] and rng.chance(0.15)
    listed: list[DraftRow] = []
    entities: list[int] = []
    for entity, (thing, row) in enumerate(zip(things, originals, strict=True)):
        copies = {"even": 2 * rng.random(), "falling": rng.expovariate(1), "long tail": rng.paretovariate(1.5) - 1}
        count = crowd if crowd and not entity else min(round(usual * copies[shape]), int(CROWD * rows))
        told = (source.retold(thing, True) if retold_rate and rng.chance(retold_rate) else row for _ in range(count))
        versions = [clerk.copy(row, care=3), *map(clerk.copy, told)]
        listed += [each | {"name": f"{each['given']} {each['family']}"} if repeats_name else each for each in versions]
        entities += [entity] * len(versions)
        if len(listed) >= rows:
            break
    frame, truth = _table(listed, entities)
    return frame.rename({"given": "first name"} if rng.chance(0.7) else {}, strict=False), truth


class _Clerk:
    """Each column has its own rates of blanks, typos and wholly changed cells."""

    def __init__(self, rng: RandomSource, originals: list[DraftRow]) -> None:
        self.rng, self.originals, self.names = rng, originals, list(originals[0])
        is_wide = len(self.names) > 3

        def by_column(*rates: float) -> dict[str, float]:
            usual = rng.pick(rates)
            return {name: usual * rng.lognormvariate(0, 0.5) for name in self.names}

        self.blank = by_column(0, 0.05, 0.1, 0.2, 0.3) if is_wide else by_column(0, 0.03)
        self.typo = by_column(0.1, 0.2, 0.3, 0.45)
        self.changed = by_column(0, 0.02, 0.05, 0.1, 0.15) if is_wide else by_column(0)
        self.swap, self.reworded = rng.pick([0, 0.03, 0.1]), rng.pick([0, 0.1, 0.3])
        if "title" in self.names:
            self.changed["title"], self.blank["title"] = 0, self.blank["title"] / 10

    def copy(self, row: DraftRow, care: float = 1) -> DraftRow:
        rng, copy = self.rng, dict(row)
        for name, cell in row.items():
            if rng.chance(self.changed[name] / care**2):
                cell = rng.pick(self.originals)[name] if name != "born" else self._slip(self._slip(self._slip(cell)))
                # Nobody is given a stranger's number or e-mail address.
                cell = "".join(rng.sample(cell, len(cell))) if name in ("personal_id", "email", "phone") else cell
            if rng.chance(self.reworded / care):
                cell = _reworded(rng, name, cell)
            if rng.chance(self.typo[name] / care):
                for _ in range(rng.pick([1, 1, 1, 2, 2, 3])):
                    cell = self._slip(cell)
            copy[name] = "" if rng.chance(self.blank[name]) else cell
        if "given" in copy and rng.chance(self.swap / care):
            copy["given"], copy["family"] = copy["family"], copy["given"]
        return copy

    def _slip(self, cell: str) -> str:
        rng = self.rng
        if sum(map(str.isdecimal, cell)) < len(cell) / 2:
            return mistype(rng, cell)
        return wrong_digit(rng, cell, within_last=6) if rng.chance(0.8) else swap_neighbours(rng, cell)


def _reworded(rng: RandomSource, column: str, cell: str) -> str:
    words = cell.split()
    if not words or column in ("born", "phone", "personal_id"):
        return cell
    if not cell.isascii() and rng.chance(0.6):
        return to_ascii(rng, cell)
    if column in ("given", "full_name"):
        return " ".join([rng.pick([nickname(rng, words[0])] * 3 + [words[0][0]]), *words[1:]])
    if len(words) < 3:
        return cell
    at = rng.between(1, len(words) - 1)
    shortened = [word[:4] + "." if len(word) > 5 and rng.chance(0.6) else word for word in words]
    return " ".join(rng.pick([words[:at] + words[at + 1 :], words[at:] + words[:at], words[: max(at, 3)], shortened]))


def pairwise_figures(clusters: pl.Series, entities: pl.Series) -> dict[str, float]:
    """Precision, recall and F1 over the pairs of rows that share a cluster, against those that share an entity."""
    rows = pl.DataFrame({"cluster": clusters, "entity": entities})
    right, found, true = (
        rows.select((pl.len().over(key).cast(pl.Int64) - 1).sum()).item() for key in (rows.columns, "cluster", "entity")
    )
    return {"precision": right / max(found, 1), "recall": right / max(true, 1), "f1": 2 * right / max(found + true, 1)}


def table_of_lookalikes(seed: int, rows: int) -> tuple[pl.DataFrame, pl.Series]:
    """About `rows` rows of text, and the entity that each stands for. A duplicate never changes a number."""
    rng = RandomSource(f"lookalikes {seed} {rows}")
    fake = _faker(rng.pick(LOCALES))
    fake.seed_instance(seed)
    things = (_series, _relatives, _payments, _households)[seed % 4](rng, fake)
    repeat_rate = rng.pick([0.05, 0.15, 0.35])
    listed: list[tuple[DraftRow, str]] = []
    while len(listed) < rows:
        row = next(things)
        listed.append((row, str(row)))
        while rng.chance(repeat_rate):
            listed.append((_restyled(rng, row), str(row)))
    return pl.DataFrame([row for row, _ in listed]), pl.Series([entity for _, entity in listed]).rank("dense")


def _restyled(rng: RandomSource, row: DraftRow) -> DraftRow:
    name = rng.pick(list(row))
    cell = row[name]
    if name in ("name", "first_name") and not any(map(str.isdecimal, cell)) and rng.chance(0.5):
        given, *rest = cell.split()
        return row | {name: to_ascii(rng, " ".join([nickname(rng, given), *rest]))}
    if "first_name" in row and rng.chance(0.15):
        return row | {"first_name": row["last_name"], "last_name": row["first_name"]}
    if any(map(str.isdecimal, cell)):
        spaced = cell.replace("-", " ") if cell[0].isalpha() else cell
        return row | {name: "" if len(row) > 3 and name not in ("date", "amount") else recase(spaced, "upper")}
    return row | {name: mistype(rng, cell) if rng.chance(0.7) else cell.upper()}


def _series(rng: RandomSource, fake: Faker) -> Iterator[DraftRow]:
    references, is_named, has_city = ReferenceSeries(rng, 2024, sequential=True), rng.chance(0.6), rng.chance(0.3)
    has_branches = rng.chance(0.45)
    while True:
        name, city = rng.pick([fake.company, fake.street_name, fake.word])(), fake.city()
        if is_named and has_branches:
            head = rng.pick(["Campus", "Branch", "Depot", "Clinic", "Store", ""])
            for branch in rng.pick(BRANCHES)[: rng.pick([1, 1, 2, 2, 4])]:
                yield {"name": f"{name} {branch} {head}".strip()} | ({"city": city} if has_city else {})
            continue
        for number in range(start := rng.pick([1, 1, 10, 101]), start + rng.between(2, 25)):
            row = {"name": f"{name} {number}"} if is_named else {"reference": str(references.issue())}
            yield row | ({"city": city} if has_city else {})


def _relatives(rng: RandomSource, fake: Faker) -> Iterator[DraftRow]:
    is_split, home = rng.chance(0.3), rng.pick([(), (), ("city",), ("street", "city")])
    while True:
        surname, address = fake.last_name(), {"street": fake.street_address(), "city": fake.city()}
        for _ in range(rng.pick([1, 1, 2, 3, 5])):
            given = fake.first_name()
            name = {"first_name": given, "last_name": surname} if is_split else {"name": f"{given} {surname}"}
            yield name | {part: address[part] for part in home}


def _households(rng: RandomSource, fake: Faker) -> Iterator[DraftRow]:
    """Twins share all but their first names and what is personal. A child may also have a parent's name."""
    is_split, twin_rate = rng.chance(0.6), rng.pick([0.1, 0.3, 1])
    columns = ["born", *(name for name in ("street", "city", "postcode", "phone", "email") if rng.chance(0.55))]
    sizes, namesake_rate = rng.pick([[1, 1, 2, 2, 3, 4], [1] * 6 + [2], [2]]), rng.pick([0, 0.1, 0.2])
    while True:
        surname, born = fake.last_name(), date(1940, 1, 1) + timedelta(rng.between(0, 25_000))
        home = {
            "street": fake.street_address(),
            "city": fake.city(),
            "postcode": fake.postcode(),
            "phone": rng.digits(10),
        }
        for given in dict.fromkeys(fake.first_name() for _ in range(rng.pick(sizes))):
            born += timedelta(0 if rng.chance(twin_rate) else rng.between(-9000, 9000))
            facts = home | {"born": born.isoformat(), "email": to_ascii(rng, f"{given}.{surname}@example.org").lower()}
            name = {"first_name": given, "last_name": surname} if is_split else {"name": f"{given} {surname}"}
            yield name | {column: facts[column] for column in columns}
            if rng.chance(namesake_rate):
                facts |= {"born": (born - timedelta(rng.between(7000, 15_000))).isoformat(), "email": fake.email()}
                yield name | {column: facts[column] for column in columns}


def _payments(rng: RandomSource, fake: Faker) -> Iterator[DraftRow]:
    references = ReferenceSeries(rng, 2024, sequential=True)
    extras = [name for name in ("account", "reference") if rng.chance(0.6)]
    is_note = rng.chance(0.2)
    while True:
        day, surname = date(2024, 1, 1) + timedelta(rng.between(0, 200)), fake.last_name()
        row = {
            "date": "",
            "amount": f"{-rng.between(5, 900)}.{rng.pick(['00', '50', '99'])}",
            "payee": fake.company(),
        }
        details = {"account": rng.digits(8), "reference": str(references.issue())}
        varies = rng.pick(["date", "date", "date", "payee", *extras[-1:]])
        for _ in range(rng.pick([1, 1, 2, 2, 4])):
            day += timedelta(rng.pick([7, 28, 30, 31]) * (varies == "date"))
            if varies == "payee":
                row["payee"] = f"{fake.first_name()} {surname}"
            if varies in ("payee", "account"):
                details["account"] = rng.digits(8)
            if varies == "reference" or rng.chance(0.3):
                details["reference"] = str(references.issue())
            note = {"text": f"{row['payee']} {row['amount'][1:]} paid {day.day} {day:%B}"}
            payment = row | {"date": day.isoformat()} | {name: details[name] for name in extras}
            yield note if is_note else payment
            if not is_note and rng.chance(0.1):
                yield payment | {"amount": rng.pick([row["amount"][1:], f"{-rng.between(5, 900)}.00"])}
