"""Which set of books two tables belong to. Alike columns do not settle that: two accounts at one bank have them too."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from enum import IntEnum
from pathlib import PurePath

import polars as pl

from er.fields.date.calendar import month_names
from er.fields.text import word_key
from er.tables.identity import is_one_account
from er.workspace.overlap import Given, balances_disagree, known_rows
from er.workspace.periods import SIDES, Closed, Traits

# Of the fewer words that name two tables' parties: from this share the parties are alike, and below that they differ.
ALIKE_PARTIES, OTHER_PARTIES = 0.4, 0.1
FEWEST_ROWS, MANY_ROWS = 3, 15
_DATE_OR_COUNTER = re.compile(
    r"[0-9]{1,3}|(?:19|20)[0-9]{2}(?:[0-9]{2}){0,6}|[0-3][0-9][01][0-9](?:20)?[0-9]{2}|2[0-9][01][0-9]"
)


class Fit(IntEnum):
    """How surely two tables continue a set of books."""

    no = 0
    before = 1  # they may be its own, but lie before the end of its last closed period
    unclear = 2
    alike = 3
    same_parties = 4
    same_account = 5
    follows_on = 6
    overlaps = 7


@dataclass(frozen=True)
class Choice:
    books: str | None = None
    periods: tuple[Closed, ...] = ()  # each seen with its tables on the sides that the given ones have
    known: dict[str, dict[int, str]] = field(default_factory=dict)  # as `known_rows` gives them
    doubt: str | None = None  # why no period can be closed on these tables
    remark: str | None = None


def choose_books(given: dict[str, Given], sets: dict[str, list[Closed]], named: str | None) -> Choice:
    """The set that is `named`, or else the one that the tables continue."""
    if named is not None and named not in sets:
        remark = f"The books {named} have no closed period yet. Others have: {', '.join(sets)}."
        return Choice(named, remark=remark if sets else None)
    tried = []
    for books in [named] if named else sets:
        periods = [max(each, each.swapped(), key=lambda each: _likeness(given, each)) for each in sets[books]]
        if named or any(_has_like_columns(given[side], periods[-1].traits(side)) for side in SIDES):
            known = known_rows(given, periods)
            fit, cause = _fit(given, periods, known)
            if named:
                fit = Fit.overlaps if any(known.values()) or _is_later(given, periods[-1], known) else Fit.before
            tried.append((fit, cause, Choice(books, tuple(periods), known)))
    best = max((fit for fit, _, _ in tried), default=Fit.no)
    if best == Fit.no:
        return Choice()
    (_, cause, choice), *others = (each for each in tried if each[0] == best)
    last = f"{choice.periods[-1].name} of the books {choice.books}"
    if best == Fit.before:
        return Choice(
            doubt=f"These tables do not come after {last}, which is closed. Periods are closed in order, so reopen it "
            "first. If these are other books, give them a name of their own with --books."
        )
    if others:
        names = ", ".join(str(each.books) for each in (choice, *(each for _, _, each in others)))
        doubt = f"These tables fit several sets of books equally well: {names}. Say which with --books NAME."
    elif best == Fit.unclear:
        doubt = (
            f"It is not clear whether these tables continue {last}: {cause}. If they do, add --books {choice.books}. "
            "If not, give them a name of their own with --books."
        )
    else:
        return choice
    return Choice(doubt=doubt, remark=f"{doubt} No open rows were carried.")


def new_name(bank: Traits, taken: list[str]) -> str:
    """A name for a new set of books, from its bank file's."""
    stem = "-".join(_name_words(PurePath(bank.path or "").stem)) or "main"
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _fit(given: dict[str, Given], periods: list[Closed], known: dict[str, dict[int, str]]) -> tuple[Fit, str]:
    """The firmest sign decides: accounts, shared rows, balances, dates, and only then file names and parties."""
    last = periods[-1]
    bank, other = sorted(SIDES, key=lambda side: not given[side].is_bank)
    now, then = given[bank].traits, last.traits(bank)
    earlier = [account for period in periods for account in period.traits(bank).accounts]
    is_same_account = any(is_one_account(one, two) for one in now.accounts for two in earlier)
    if now.accounts and earlier and not is_same_account:
        return Fit.no, ""
    follows = [_follows_on(given[side], last.traits(side), bool(known[side])) for side in (bank, other)]
    names = sum(_name_likeness(given[side].traits, last.traits(side)) for side in SIDES)
    is_overlap = len(known[bank]) > 1 or len(known[bank]) == now.size
    is_later = _is_later(given, last, known)
    if not _has_like_columns(given[other], last.traits(other)):
        # The same statement is also matched with other lists, such as invoices or receipts.
        is_linked = is_later and (is_same_account or follows[0])
        return (Fit.unclear, f"{given[other].table.table.name} has other columns") if is_linked else (Fit.no, "")
    if is_overlap and not is_same_account and balances_disagree(given[bank], periods, known[bank]):
        return Fit.unclear if names == 2 else Fit.no, "they hold some of its payments, but with other balances"
    if is_overlap:
        return Fit.overlaps, ""
    if any(follows) and is_later:
        return Fit.follows_on, ""
    if not is_later:
        first = periods[0].traits(bank).span
        is_before = names == 2 and now.span and first and now.span[1] < first[0]
        return Fit.before if is_same_account or is_before else Fit.no, ""
    if is_same_account:
        return Fit.same_account, ""
    if not _has_like_columns(given[bank], then):
        return (Fit.unclear, f"{given[bank].table.table.name} has other columns") if names >= 0 else (Fit.no, "")
    share = _shared_parties(now, [period.traits(bank) for period in periods])
    are_alike = share >= ALIKE_PARTIES
    differ = share < OTHER_PARTIES and min(now.size, then.size) >= FEWEST_ROWS
    if follows[0] is False:
        if names == 2 and are_alike:
            return Fit.alike, ""
        is_unclear = are_alike or (names == 2 and not differ)
        return Fit.unclear if is_unclear else Fit.no, "the balance does not start where that period ended"
    has_partner = _has_open_amount(given[bank], last, other)
    if names == 2 and differ and min(now.size, then.size) >= MANY_ROWS and not has_partner:
        return Fit.unclear, "they name other parties"
    if names == 2 or (names >= 0 and (are_alike or has_partner)) or (len(known[other]) > 1 and not differ):
        return Fit.same_parties if are_alike and names == 2 else Fit.alike, ""
    return Fit.no if differ else Fit.unclear, "the files have other names, and no account or balance links them"


def _columns(given: Given, then: Traits) -> tuple[set[str], set[str]]:
    return {name.casefold() for name in given.table.cells.columns}, {name.casefold() for name, _, _ in then.kinds}


def _has_like_columns(given: Given, then: Traits) -> bool:
    ours, theirs = _columns(given, then)
    return len(ours) == len(theirs) == 1 or 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _likeness(given: dict[str, Given], period: Closed) -> tuple[float, ...]:
    """Greater for the way round that suits the tables."""
    both = [(given[side], period.traits(side)) for side in SIDES]
    columns = [_columns(now, then) for now, then in both]
    return (
        sum(len(ours & theirs) / len(ours | theirs) for ours, theirs in columns),
        sum(_name_likeness(now.traits, then) for now, then in both),
        sum(bool(now.table.balances.each) == bool(then.closing) for now, then in both),
        sum(now.traits.is_in_capitals == then.is_in_capitals for now, then in both),
        sum(now.traits.words == then.words for now, then in both),
    )


def _is_later(given: dict[str, Given], last: Closed, known: dict[str, dict[int, str]]) -> bool:
    """Whether most of the statement's new rows come after the period. Without dates, they are taken to."""
    side = next(side for side in SIDES if given[side].is_bank)
    span, days = last.traits(side).span, given[side].days
    days = days.filter(~pl.int_range(len(days), eager=True).is_in(list(known[side]))).drop_nulls()
    return span is None or 2 * (days > span[1]).sum() >= len(days)


def _follows_on(given: Given, then: Traits, overlaps: bool) -> bool | None:
    """Whether an opening balance is the period's closing one. None if that cannot be told."""
    closing = {Decimal(balance) for _, _, balance in then.closing}
    balances = given.table.balances.each
    if any(each.opening in closing and each.opening for each in balances):
        return True
    is_told = closing and balances and not overlaps and all(each.is_opening_stated for each in balances)
    return False if is_told and not any(each.opening in closing for each in balances) else None


def _name_words(name: str) -> list[str]:
    """Without what changes from month to month: dates, months' names and counters."""
    words = re.findall(r"[0-9]+|[^\W\d_]+", word_key(name))
    return [word for word in words if not _DATE_OR_COUNTER.fullmatch(word) and word not in month_names()]


def _name_likeness(now: Traits, then: Traits) -> int:
    """1 for the same name in the same folder, -1 for another name, and 0 for anything between."""
    paths = [PurePath(each.path or "") for each in (now, then)]
    (ours, theirs), folders = (
        [set(_name_words(str(getattr(path, part)))) for path in paths] for part in ("stem", "parent")
    )
    if ours == theirs:
        return int(folders[0] == folders[1])
    return 0 if ours <= theirs or theirs <= ours else -1


def _shared_parties(now: Traits, earlier: list[Traits]) -> float:
    ours, theirs = set(now.words), {word for each in earlier for word in each.words}
    return len(ours & theirs) / max(min(len(ours), len(theirs)), 1)


def _has_open_amount(bank: Given, last: Closed, other: str) -> bool:
    """Whether the statement has the amount of a row that the period left waiting for it."""
    waiting = last.lines.filter(decision="unmatched")[f"{other}_id"]
    amounts = last.rows(other).filter(pl.col("key").is_in(waiting.implode()))["amount"].str.strip_prefix("-")
    return bank.rows["amount"].str.strip_prefix("-").is_in(amounts.drop_nulls().implode()).any()
