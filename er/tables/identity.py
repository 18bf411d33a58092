"""Which rows of several files are the same row, and which version of it holds. docs/rows.md gives the rule."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

import polars as pl
from rapidfuzz import fuzz

from er.errors import UserError
from er.tables.columns import Column, Kind, Schema
from er.tables.headers import header_hints
from er.tables.schema import infer_schema
from er.tables.table import Table
from er.tables.values import either_way, read_values, swapped

BANK_REFERENCE, CORRECTS, OWN_ACCOUNT = "bank_reference", "corrects", "own_account"
WITHDRAWN = "WITHDRAWN"
"""The `type` of a row that only tells other files that its own file has corrected an entry of that day."""
LINKS = ("key", "content", "booking")
"""Rows that may be the same share one of these."""
# Out of 100. Under one id, a row this much like another is a version of it.
LIKENESS = 70
LONG_ACCOUNT, SHORTEST_IBAN = 7, 15  # characters
# A pending payment is booked within this many days.
LONGEST_MOVE_DAYS = 5
# Files that were saved within this time were copied together, and their times do not say which is newer.
TOGETHER_SECONDS = 2.0
# A file with this share of its rows in another one is a copy of it.
COPIED_SHARE = 0.8
_TELLING_ROWS = 30


class Row(NamedTuple):
    """One row, as one file holds it."""

    source: str
    own_id: str  # the id in the file, or else the row's number there
    id: str  # shared by all versions of the row
    content: str  # a hash of the cells
    cells: str  # JSON
    place: int
    meant: str  # JSON of the values, apart from the day and the amount
    day: str | None
    amount: str | None
    balance: str | None
    account: str | None
    reference: str | None  # the bank's, or else the own id
    corrects: str | None
    key: str
    booking: str | None  # the reference, and the day or else the first cell


@dataclass(frozen=True)
class File:
    """What the rule needs to know of a file as a whole."""

    saved: float = 0.0
    size: int = 0
    kinds: list[tuple[str, str, str | None]] = field(default_factory=list)  # each column's name, kind and role
    written: list[str] = field(default_factory=list)  # the columns that it fills
    meant: list[str] = field(default_factory=list)  # the keys of `Row.meant` that it fills
    days: dict[str, int] = field(default_factory=dict)  # how many rows each day has
    is_day_first: bool | None = None  # None where the dates' format settles that
    may_swap_dates: bool = False
    references: str | None = None  # "bank" or "id"
    is_numbered: bool = False  # whether its references count from 1, and so may mean nothing in another file


Pair = tuple[Row, Row]


def describe(
    source: str,
    cells: pl.DataFrame,
    ids: pl.Series | None,
    saved: float,
    others: Iterable[File] = (),
    date_order: str | None = None,
) -> tuple[File, pl.DataFrame]:
    """A file, and a frame of its rows with the fields of `Row`. `cells` are without the `ids`."""
    written = [column.name for column in cells if column.count() and column.name not in (BANK_REFERENCE, CORRECTS)]
    schema = _schema(Table(source, cells), written, others)
    values = read_values(cells, schema, date_order)
    meant = values.rest
    for column in schema.of(Kind.date)[1:]:
        # When a file was exported is no fact about its rows.
        is_stamp = "period" in header_hints(column.name)
        meant = meant.drop(column.name) if is_stamp else meant.with_columns(either_way(meant[column.name]))
    meant = meant.drop(BANK_REFERENCE, CORRECTS, strict=False)
    # Two files may call the main columns differently. No header starts with a space.
    main = {values.amount_column: " currency", values.date_column: " time"}
    meant = meant.rename({name: part for name, part in main.items() if name}, strict=False)

    def of_role(role: str) -> pl.Expr:
        name = role if role in cells else next((each.name for each in schema.columns if each.role == role), None)
        return pl.col(name).str.replace_all(r"\s", "").replace("", None) if name else pl.lit(None, pl.String)

    references = "bank" if cells.get_column(BANK_REFERENCE, default=pl.Series()).count() else "id" * (ids is not None)
    place = pl.int_range(pl.len())
    own_id = (place + 1).cast(pl.String) if ids is None else pl.lit(ids)
    rows = cells.select(
        source=pl.lit(source),
        own_id=own_id,
        id=own_id,
        content=_contents(cells),
        cells=pl.struct(pl.all()).struct.json_encode(),
        place=place,
        meant=meant.to_struct().struct.json_encode() if meant.width else pl.lit("{}"),
        day=values.days,
        amount=values.amounts,
        balance=of_role("balance").str.replace_all(r"\D", "").str.strip_chars_end("0"),
        account=of_role(OWN_ACCOUNT).str.to_uppercase(),
        reference=own_id if references == "id" else of_role(BANK_REFERENCE),
        corrects=of_role(CORRECTS),
        key=values.keys,
    ).with_columns(booking=pl.col("reference") + " " + either_way(values.days).fill_null(values.cells.to_series()))
    file = File(
        saved,
        cells.height,
        [(column.name, column.kind, column.role) for column in schema.columns],
        written,
        [column.name for column in meant if (column != "").any()],
        dict(rows["day"].drop_nulls().value_counts().rows()),
        _is_day_first(cells[values.date_column], rows["day"]) if values.date_column else None,
        values.may_swap_dates,
        references or None,
        _counts_from_one(rows["reference"].drop_nulls()),
    )
    return file, rows


def _schema(table: Table, written: list[str], others: Iterable[File]) -> Schema:
    """That of a long file with the same columns, which is quicker and surer than a guess from a few rows."""
    for file in others:
        has_same_columns = {name for name, _, _ in file.kinds} == set(table.frame.columns)
        if file.size >= _TELLING_ROWS and has_same_columns and set(written) <= set(file.written):
            return Schema(tuple(Column(*each) for each in file.kinds))
    try:
        return infer_schema(table)
    except UserError:  # nothing in it can be typed, so its rows are compared as they are written
        return Schema(())


def _contents(cells: pl.DataFrame) -> pl.Series:
    """Equal for rows that are written alike, whatever the order of the columns and however a format pads 12.50."""
    named = (
        pl.lit(f"{name}\x1e") + pl.col(name).str.strip_chars().str.replace(r"^(-?\d+)(?:\.00?|(\.\d)0)$", "${1}${2}")
        for name in sorted(cells.columns)
    )
    texts = cells.select(pl.concat_str(named, separator="\x1f", ignore_nulls=True)).to_series()
    return pl.Series([blake2b(text.encode(), digest_size=12).hexdigest() for text in texts], dtype=pl.String)


def _is_day_first(written: pl.Series, days: pl.Series) -> bool | None:
    first = written.str.extract(r"^\D*(\d\d?)[-./ ]+\d\d?(?:\D|$)").cast(pl.Int64, strict=False)
    is_day = (first == days.str.tail(2).cast(pl.Int64)).filter(days != swapped(days)).drop_nulls()
    return is_day.all() if len(is_day) else None


def _counts_from_one(references: pl.Series) -> bool:
    """As 1, 2, 3 or N01, N02, N04 do."""
    numbers = references.str.extract(r"^\D*([0-9]{1,9})$").cast(pl.Int64)
    return not numbers.has_nulls() and (numbers <= 1).any() and (numbers <= 2 * len(numbers)).all()


def identify(
    file: File, rows: list[Row], near: Mapping[str, set[str]], load: Callable[[str], tuple[File, list[Row]]]
) -> dict[int, str]:
    """The ids, by `place`, of the rows that other files hold too. No id goes to two rows, so twins stay two.

    `near` has, for each other file, the ids of its rows that share one of `LINKS` with `rows`. `load` gives such a
    file with those rows and the ones that share a reference.
    """
    found: dict[int, str] = {}
    for source in sorted(near, key=lambda source: (-len(near[source]), source)):
        if len(found) < len(rows) and near[source].difference(found.values()):
            other, its_rows = load(source)
            readings = _date_readings((file, rows), (other, its_rows))
            pairs = max((_Comparison(*ours, *theirs, found).same_rows() for ours, theirs in readings), key=len)
            found |= {row.place: held.id for row, held in pairs}
    return found


def _date_readings(
    ours: tuple[File, list[Row]], theirs: tuple[File, list[Row]]
) -> list[tuple[tuple[File, list[Row]], tuple[File, list[Row]]]]:
    """A file whose dates can be read either way round is read as the other one is, or else both ways."""

    def turned(file: File, rows: list[Row]) -> tuple[File, list[Row]]:
        other_way = dict(zip(file.days, swapped(pl.Series(list(file.days), dtype=pl.String)), strict=True))
        days = {other_way[day]: count for day, count in file.days.items()}
        return replace(file, days=days), [row._replace(day=other_way.get(row.day or "")) for row in rows]

    orders = {ours[0].is_day_first, theirs[0].is_day_first}
    if len(orders) == 1 or not (ours[0].may_swap_dates or theirs[0].may_swap_dates):
        return [(ours, theirs)]
    other_way = (turned(*ours), theirs) if ours[0].may_swap_dates else (ours, turned(*theirs))
    return [(ours, theirs), other_way] if None in orders else [other_way]


class _Comparison:
    """Two files, row against row. Each step pairs some of the rows that the steps before it left."""

    def __init__(self, file: File, rows: list[Row], other: File, others: list[Row], found: dict[int, str]) -> None:
        self.files, self.rows = (file, other), (rows, others)
        self.by = file.references if file.references == other.references else None  # "bank" or "id"
        self._written = [name for name in file.written if name in other.written]
        self._meant = [name for name in file.meant if name in other.meant]
        self._decoded = cache(json.loads)
        by_id, used = {row.id: row for row in others}, set(found.values())
        self._known = [(row, by_id[found[row.place]]) for row in rows if found.get(row.place) in by_id]
        self._left = [row for row in rows if row.place not in found], [row for row in others if row.id not in used]

    def same_rows(self) -> list[Pair]:
        named = self._equal(lambda row: row.reference) if self.by else []
        equal = self._equal(lambda row: ())
        is_stable, is_reused, corrected = self._judge_references(named)
        shared = self._known + named + equal + corrected
        days = {row.day for row, _ in shared} - {None}
        reworded = self._pair(self._payment, self._read_alike)
        overlap = self._overlap(shared, reworded)
        if overlap and len(days) > 1:
            # On the first day that both cover, one download may have stopped just where the other began.
            first = max(min(file.days) for file in self.files)
            equal += [pair for pair in reworded if pair[0].day != first]
        # Some banks make up new references for each download. One equal payment does not show that; two days' do.
        is_regenerated = self.by == "bank" and len(days) > 1 and not is_stable

        def is_same(row: Row, other: Row) -> bool:
            differs = self.by and row.reference and other.reference and row.reference != other.reference
            if differs and not is_reused and not is_regenerated:
                return False
            if len(days) == 1 and row.balance and other.balance and row.balance != other.balance:
                return False
            return overlap or (not differs and row.account is not None and row.account == other.account)

        return corrected + [pair for pair in named if is_stable or is_same(*pair)] + [p for p in equal if is_same(*p)]

    def _judge_references(self, named: list[Pair]) -> tuple[bool, bool, list[Pair]]:
        """Whether the references name the same rows in both files, whether some name others, and the corrections."""
        if not self.by:
            return False, False, []
        ours, theirs = (Counter(row.reference for row in rows) for rows in self.rows)
        shared = (set(ours) & set(theirs)) - {None}
        # The payments of a batch booking share its reference, so there it does not say which is which.
        single = {reference for reference in shared if ours[reference] == theirs[reference] == 1}
        is_numbered = any(file.is_numbered for file in self.files)
        changed = self._pair(lambda row: self._payment(row) and (row.reference, self._payment(row)), self._is_version)
        changed += self._pair(lambda row: row.reference if row.reference in single else None, self._is_version)
        proven = {row.reference for row, other in self._known + named if row.reference == other.reference}
        if not is_numbered:
            proven |= {row.reference for row, other in changed if row.day and row.day == other.day}
        if self.by == "bank":
            shared -= {reference for reference in shared - single - proven if not is_numbered}
        is_stable = 2 * len(proven & shared) > len(shared)
        is_reused = bool(shared - proven - {row.reference for row, _ in changed if is_stable})
        if not is_stable:
            for left, rows in zip(self._left, zip(*changed, strict=True), strict=False):
                left.extend(rows)
        return is_stable, is_reused, changed if is_stable else []

    def _overlap(self, shared: list[Pair], reworded: list[Pair]) -> bool:
        """Whether the files are two views of the same rows, and not two lists that happen to have equal ones."""
        count, (file, other) = len(shared), self.files
        if count > 1:
            ours, theirs = ([row.place for row in rows] for rows in zip(*shared, strict=True))
            ends_with = min(ours) == file.size - count, min(theirs) == other.size - count
            starts_with = max(theirs) == count - 1, max(ours) == count - 1
            runs_on = any(ends and starts for ends, starts in zip(ends_with, starts_with, strict=True))
            if runs_on or count >= COPIED_SHARE * min(file.size, other.size):
                return True
        if not file.days or not other.days:
            return False
        together = Counter(row.day for row, _ in shared + reworded if row.day)
        missed = 0
        for one, two in ((file, other), (other, file)):
            first, last = min(two.days), max(two.days)
            # A download may hold only a part of its first and its last day.
            missed += sum(
                rows - together[day]
                for day, rows in one.days.items()
                if first < day < last or two.days.get(day, 0) > together[day]
            )
        return together.total() - len(reworded) > missed

    def _equal(self, within: Callable[[Row], Hashable]) -> list[Pair]:
        """Pairs of rows that are written alike or have the same values, in the columns that both files fill."""

        def written(row: Row) -> Hashable:
            cells = self._decoded(row.cells)
            return tuple(map(cells.get, self._written))

        def meant(row: Row) -> Hashable:
            return row.day, row.amount, tuple(map(self._decoded(row.meant).get, self._meant))

        def says_something(row: Row, other: Row) -> bool:
            return bool(self._payment(row) or self._words(row))

        return [
            pair
            for form in (written, meant)
            for pair in self._pair(
                lambda row, form=form: None if within(row) is None else (within(row), row.corrects, form(row)),  # type: ignore[misc]
                says_something,
            )
        ]

    def _pair(self, key: Callable[[Row], Hashable], fits: Callable[[Row, Row], bool]) -> list[Pair]:
        """Take rows with the same key, other than None, in their order."""
        if not all(self._left):
            return []
        offers: dict[Hashable, list[Row]] = defaultdict(list)
        for other in reversed(self._left[1]):
            offers[key(other)].append(other)
        offers.pop(None, None)
        pairs = []
        for row in self._left[0]:
            offered = offers.get(key(row), [])
            # Looking no further keeps the time linear where thousands of rows share a key.
            at = next((at for at in range(1, min(len(offered), 20) + 1) if fits(row, offered[-at])), None)
            if at:
                pairs.append((row, offered.pop(-at)))
        ours, theirs = {row.place for row, _ in pairs}, {other.id for _, other in pairs}
        self._left = [r for r in self._left[0] if r.place not in ours], [r for r in self._left[1] if r.id not in theirs]
        return pairs

    @staticmethod
    def _payment(row: Row) -> Hashable:
        return (row.day, row.amount) if row.day and row.amount else None

    def _words(self, row: Row) -> str:
        values = self._decoded(row.meant)
        return " ".join(values[name] for name in self._meant if name not in (OWN_ACCOUNT, " currency")).strip()

    def _read_alike(self, row: Row, other: Row) -> bool:
        return _may_be_one_account(row, other) and fuzz.ratio(self._words(row), self._words(other)) >= LIKENESS

    def _is_version(self, row: Row, other: Row) -> bool:
        """Under one reference: the words, the amount or the day may have been corrected, but not all."""
        if row.corrects or other.corrects or row.reference is None:
            return False
        if self.by == "bank" and self._payment(row) and self._payment(row) == self._payment(other):
            return _may_be_one_account(row, other)
        has_moved_little = row.amount == other.amount and _days_apart(row, other) <= LONGEST_MOVE_DAYS
        return (row.day == other.day or has_moved_little) and bool(self._words(row)) and self._read_alike(row, other)


def _may_be_one_account(row: Row, other: Row) -> bool:
    return is_one_account(row.account or "", other.account or "")


def is_one_account(one: str, other: str) -> bool:
    """One format gives the IBAN or the branch too, and another only the account's number. An empty one fits any."""
    shorter, longer = sorted((re.sub(r".*/|\s", "", each).upper().lstrip("0") for each in (one, other)), key=len)
    if not re.search("[0-9]", shorter):
        return shorter in ("", longer)
    # A digit or two more make a short number another account's, but an IBAN may end in check digits.
    before = "" if len(shorter) >= LONG_ACCOUNT else r"(^|\D|\d{3})"
    after = "" if len(longer) >= max(SHORTEST_IBAN, len(shorter) + 4) else r"(?!\d)"
    return bool(re.search(before + re.escape(shorter) + after, longer))


def _days_apart(row: Row, other: Row) -> float:
    try:
        # A day without a year is put in 2000, which has a 29 February.
        one, two = (date.fromisoformat(f"2000-{each.day}"[-10:]) for each in (row, other))
    except ValueError:
        return float("inf")
    return abs((one - two).days)


def latest(versions: Sequence[Row], files: Mapping[str, File]) -> Row:
    """The newest version of a row. Where the payment is unchanged, the older ones fill its empty cells."""
    if len(versions) == 1:
        return versions[0]
    newest = max(files[row.source].saved for row in versions)

    def age(row: Row) -> tuple:
        file = files[row.source]
        # Without its extension, "bank (1).csv" sorts after "bank.csv".
        name = [part.zfill(20) for part in re.findall(r"\d+|\D+", row.source.rsplit(".", 1)[0])]
        return file.saved > newest - TOGETHER_SECONDS, max(file.days, default=""), file.saved, name, row.source

    row, *older = sorted(versions, key=age, reverse=True)
    fillers = [other for other in older if other.content != row.content and other.key == row.key]
    cells = json.loads(row.cells) if fillers else {}
    filled = {
        name: cell
        for other in reversed(fillers)
        for name, cell in json.loads(other.cells).items()
        if cell is not None and cells.get(name) is None
    }
    return row._replace(cells=json.dumps(cells | filled, ensure_ascii=False)) if filled else row


def replaced(versions: Iterable[Row], files: Mapping[str, File]) -> set[str]:
    """The ids of the rows that others stand in for: corrected entries, and the total of a batch beside its payments."""
    bookings, references, corrections = defaultdict(list), defaultdict(list), []
    for row in versions:
        if row.booking and row.amount and files[row.source].references == "bank":
            bookings[row.booking].append(row)
        references[row.reference].append(row)
        if row.corrects:
            corrections.append(row)
    gone = {row.id for row in corrections if row.amount is None}
    for row in corrections:
        entries = [each for each in references[row.corrects] if each.corrects != row.corrects and each.id != row.id]
        entries = [each for each in entries if each.source != row.source and _may_be_one_account(row, each)]
        # Where the bank has used the reference again, the nearest entry is meant.
        nearest = min((_days_apart(row, each) for each in entries), default=0)
        if row.amount is None and json.loads(row.cells).get("type") == WITHDRAWN:
            nearest = 0
        gone |= {each.id for each in entries if _days_apart(row, each) == nearest}
    for rows in bookings.values():
        held = Counter((row.source, row.account) for row in rows)
        for total in (row for row in rows if held[row.source, row.account] == 1 and len(rows) > 2):
            parts = {row.id: row for row in rows if row.id != total.id and _may_be_one_account(row, total)}
            if len(parts) > 1 and sum(Decimal(row.amount or 0) for row in parts.values()) == Decimal(total.amount or 0):
                gone.add(total.id)
    return gone


def without_withdrawals(frame: pl.DataFrame) -> pl.DataFrame:
    """A table that no other file will join has no use for its `WITHDRAWN` rows."""
    if not {"type", "amount", CORRECTS} <= set(frame.columns):
        return frame
    kept = frame.filter(pl.col("type").ne_missing(WITHDRAWN) | pl.col("amount").is_not_null())
    return kept.drop(CORRECTS) if kept.height < frame.height and not kept[CORRECTS].count() else kept


def repeat_remark(name: str, repeated: int, corrected: int) -> str:
    """What a file's rows have in common with those of other files, for the user."""
    said = f"{name}: {repeated:,} row{'s are' if repeated > 1 else ' is'} in another file too, and counted once."
    return said + (
        f" The newest version of {corrected:,} changed row{'s' * (corrected > 1)} holds." if corrected else ""
    )


def replaced_remark(name: str, count: int) -> str:
    return (
        f"{name}: left out {count:,} row{'s' * (count > 1)} that another file corrects, or lists as the single "
        "payments of a batch."
    )
