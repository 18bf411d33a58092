"""Reconcile the bank with the books: sort a result's rows into an `Account` for each account and currency."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from pathlib import PurePath

import polars as pl

from er.arrays import components
from er.messages import Alert
from er.tables.account import PART, ZERO, Account, Movement, Part
from er.tables.balances import Balance, written
from er.tables.cells import blank_missing
from er.tables.identity import is_one_account
from er.tables.inputs import Input, Inputs
from er.tables.ledger import AMOUNT, CURRENCY, KEY, Ledger, bank_and_books, file_name, last_day, read_ledgers
from er.tables.money import MONEY, as_money
from er.tables.period import CLOSED_IN, Closing

ITEM_COLUMNS = (
    *("part", "date", "age", "bank_ids", "books_ids", "details", "reason"),
    *("bank", "books", "adjustment", "figure"),
)
BANK, BOOKS = pl.col("bank"), pl.col("books")
Key = tuple[str | None, str | None]


@dataclass(frozen=True)
class Reconciliation:
    bank: Input
    books: Input
    first_day: date | None
    last_day: date | None
    accounts: list[Account]  # none where the bank's table holds no money
    remarks: list[str]  # what a reader must know to judge the figures

    def closings(self, period: str) -> list[Closing]:
        return [each.closing(period) for each in self.accounts if each.is_at_bank]

    @property
    def has_faults(self) -> bool:
        """Also where two faults cancel out, as when both files lack the same line."""
        return any(each.gaps for each in self.accounts) or bool(_alerts(self.bank) or _alerts(self.books))

    @property
    def verdict(self) -> str:
        """The outcome in a sentence or two."""
        left = [(each.unexplained, each.currency) for each in self.accounts if each.is_at_bank or each.unexplained]
        waiting = sum(each.items_of(Part.in_review).height for each in self.accounts)
        if sums := [f"{written(amount)} {currency or ''}".rstrip() for amount, currency in left if amount]:
            said = f"Not reconciled. Left unexplained: {'; '.join(sums)}."
        elif self.has_faults:
            said = "Not reconciled. A file's balances do not follow from its rows."
        elif all(amount is None for amount, _ in left):
            said = "The movements are accounted for, but there are no balances to check them against."
        elif any(amount is None for amount, _ in left):
            said = "Nothing is left unexplained where there are balances to check against."
        elif any(each.books.closing is None for each in self.accounts if each.is_at_bank):
            said = "Nothing is left unexplained, as far as the bank's balances show. The books state none."
        elif any(each.bank.closing is None for each in self.accounts if each.is_at_bank):
            said = "Nothing is left unexplained, as far as the books' balances show. The bank's file states none."
        else:
            said = "Nothing is left unexplained."
        if astray := sum(each.items.height for each in self.accounts if not each.is_at_bank):
            said += f" {astray:,} of the books' rows fit{'s' * (astray == 1)} no single account of the bank."
        return said + f" {waiting:,} pair{'s are' if waiting > 1 else ' is'} still in review." * bool(waiting)


def reconcile_balances(result: pl.DataFrame, inputs: Inputs) -> Reconciliation:
    """From the `er match` result of these inputs. What earlier periods have settled takes no part."""
    labels = [each.label for each in bank_and_books(inputs)]
    result, inputs = inputs.own_period(result)
    bank_table, books_table = (getattr(inputs, label) for label in labels)
    lines = _numbered(result, bank_table, books_table)
    pairs = lines.drop_nulls(["bank", "books"])
    matched = pairs.filter(decision="match")
    bank, books = read_ledgers(bank_table, books_table, matched if matched.height else pairs, inputs.period.carried)
    if bank.entries.height and not bank.entries["figure"].count():
        return Reconciliation(bank_table, books_table, None, None, [], [])
    first_day = bank.entries.filter(~pl.col("is_carried")).select(pl.col("date").min()).item()
    end = last_day(bank.entries) or last_day(books.entries)
    bank_lines: dict[Key, pl.DataFrame] = bank.entries.partition_by(KEY, as_dict=True)
    bank_ends, books_ends = _bank_balances(bank, list(bank_lines)), _books_balances(books, bank)
    if len(getattr(inputs.as_given or inputs, books_table.label).ids) == 1:
        books_ends = {key: _nearer(each, bank_ends.get(key)) for key, each in books_ends.items()}
    fees = _fees(bank, bank_ends)
    sets = pl.concat([_paired(pairs, bank, books), *_alone(lines, bank, books), fees], how="diagonal_relaxed")
    sets = sets.with_columns(
        adjustment=pl.when(BANK.is_not_null() | BOOKS.is_not_null()).then(BOOKS.fill_null(0) - BANK.fill_null(0)),
        age=(pl.lit(end, pl.Date) - pl.col("date")).dt.total_days().clip(lower_bound=0),
    )
    by_key: dict[Key, pl.DataFrame] = sets.partition_by(KEY, as_dict=True)
    accounts = []
    for key in sorted({*by_key, *bank_ends}, key=lambda key: (key not in bank_lines, key[0] or "", key[1] or "")):
        own = by_key.get(key, sets.clear())
        at_bank = bank_lines.get(key, bank.entries.clear()).filter(~pl.col("is_carried"))["amount"]
        at_bank = pl.concat([at_bank, fees.filter(_has_key(key))["bank"]])
        in_books = own["books"].fill_null(0) - own["books_carried"].fill_null(0)
        items = own.filter(PART.ne(Part.differences.value) | (pl.col("adjustment") != 0))
        accounts.append(
            Account(
                *key,
                _movement(at_bank, bank_ends.get(key)),
                _movement(in_books, books_ends.get(key)),
                items.sort("date", nulls_last=True, maintain_order=True).select(ITEM_COLUMNS),
                Decimal(own["books_carried"].sum()) - Decimal(own["bank_carried"].sum()),
                _last_closing(inputs.period.closings, key, {*bank_lines, *bank_ends}),
                key in bank_lines or key in bank_ends,
            ).with_earlier_items()
        )
    remarks = _remarks(bank, books, accounts, sets, books_ends)
    return Reconciliation(bank_table, books_table, first_day, last_day(bank.entries), accounts, remarks)


def _last_closing(closings: Sequence[Closing], key: Key, bank_keys: set[Key]) -> Closing | None:
    """Another month's download may write the account's number in another way, or leave it or the currency out."""
    (account, currency), is_only = key, len(bank_keys) == 1
    for each in reversed(closings) if key in bank_keys else ():
        is_alike = each.account and account and is_one_account(each.account, account)
        is_account = each.account == account or is_alike or (is_only and None in (each.account, account))
        if is_account and (each.currency == currency or (is_only and None in (each.currency, currency))):
            return each
    return None


def _has_key(key: Key) -> pl.Expr:
    return pl.all_horizontal(pl.col(name).eq_missing(value) for name, value in zip(KEY, key, strict=True))


def _not_in_balance(total: Decimal, balance: Balance) -> Decimal:
    """The part of `total` that a running balance leaves out without a jump, such as pending lines or fees."""
    return ZERO if balance.jump is None else balance.opening + total + balance.jump - balance.closing


def _movement(amounts: pl.Series, balance: Balance | None) -> Movement:
    money_in, money_out = Decimal(amounts.filter(amounts > 0).sum()), Decimal(amounts.filter(amounts < 0).sum())
    if balance is None:
        return Movement(money_in, money_out)
    pending = _not_in_balance(money_in + money_out, balance)
    return Movement(money_in, money_out, balance.opening, balance.closing + pending, balance.is_opening_stated, pending)


def _fees(bank: Ledger, balances: Mapping[Key, Balance]) -> pl.DataFrame:
    """A payment service may take its fees from the balance, and give the amounts before them. They are to be booked."""
    columns = [each.name for each in bank.table.schema.columns if each.role == "balance"]
    has_balance = (
        pl.lit(blank_missing(bank.table.table.frame[columns]).select(pl.coalesce(pl.all())).to_series().is_not_null())
        if columns
        else pl.lit(False)
    )
    found = []
    for key, balance in balances.items():
        own = bank.entries.with_columns(has_balance=has_balance).filter(_has_key(key), ~pl.col("is_carried"))
        if own["has_balance"].all() and (fees := -_not_in_balance(Decimal(own["amount"].sum()), balance)):
            found.append(
                (*key, Part.cleared.value, "", "Fees", "taken from the balance, but not from the amounts", fees)
            )
    texts = dict.fromkeys((*KEY, "part", "bank_ids", "details", "reason"), pl.String())
    return pl.DataFrame(found, pl.Schema({**texts, "bank": MONEY}), orient="row")


def _numbered(result: pl.DataFrame, bank: Input, books: Input) -> pl.DataFrame:
    """The result's lines, with each side's row number in place of its id."""
    reason = pl.col("reason").str.replace(f"{CLOSED_IN}[^;]*$", "")
    lines = result.select("left_id", "right_id", "decision", "group", reason, "difference")
    for name, table in (("bank", bank), ("books", books)):
        rows = table.ids.to_frame(f"{table.label}_id").with_row_index(name)
        lines = lines.join(rows, on=f"{table.label}_id", how="left", maintain_order="left")
    return lines


def _alone(lines: pl.DataFrame, bank: Ledger, books: Ledger) -> list[pl.DataFrame]:
    """The rows that are in no pair."""
    found = []
    for name, ledger, other, part in (
        ("books", books, "bank", Part.open_in_books),
        ("bank", bank, "books", Part.open_at_bank),
    ):
        own = lines.filter(pl.col(name).is_not_null(), pl.col(other).is_null())
        rows = ledger.entries[own[name]].with_columns(own["decision"], own["reason"])
        found.append(
            rows.select(
                *(*KEY, "date", "details", "reason", "figure"),
                AMOUNT.alias(name),
                pl.col("id").alias(f"{name}_ids"),
                pl.when("is_carried").then(AMOUNT).alias(f"{name}_carried"),
                part=pl.when(decision="cleared").then(pl.lit(Part.cleared.value)).otherwise(pl.lit(part.value)),
            )
        )
    return found


def _paired(pairs: pl.DataFrame, bank: Ledger, books: Ledger) -> pl.DataFrame:
    """A line for each set of rows that pairs join, in each account that it touches. Every row counts once."""
    pairs = pairs.with_columns(set=components(pairs["bank"].to_numpy(), pairs["books"].to_numpy()))
    first = pl.col("first")

    def gathered(name: str, ledger: Ledger, by: Sequence[str], **more: pl.Expr) -> pl.DataFrame:
        rows = pairs.select("set", name).unique(name, maintain_order=True)
        sums = (
            ledger.entries[rows[name]]
            .with_columns(rows["set"])
            .group_by("set", *by, maintain_order=True)
            .agg("id", "details", AMOUNT.sum(), pl.col("date").min(), carried=AMOUNT.filter("is_carried").sum(), **more)
            .with_columns(
                pl.col("id").list.join(", "), pl.col("details").list.unique(maintain_order=True).list.join("; ")
            )
        )
        names = {"id": f"{name}_ids", "amount": name} | {
            each: f"{name}_{each}" for each in ("details", "date", "carried")
        }
        return sums.rename(names)

    verdicts = pairs.with_columns(over=_noted_differences(pairs, bank, books)).group_by("set")
    sets = (
        gathered("bank", bank, KEY, has_amounts=AMOUNT.null_count() == 0)
        .join(
            gathered(
                "books",
                books,
                (),
                in_columns=(pl.col("in_column") & AMOUNT.is_not_null()).all(),
                is_carried=pl.col("is_carried").all(),
                lowest=CURRENCY.min(),
                highest=CURRENCY.max(),
            ),
            on="set",
            maintain_order="left",
        )
        .join(
            verdicts.agg(
                pl.col("over").sum(),
                pl.col("reason").sort_by(pl.col("decision") != "review", maintain_order=True).first(),
                in_review=(pl.col("decision") == "review").any(),
            ),
            on="set",
            maintain_order="left",
        )
        .with_columns(first=pl.col("set").is_first_distinct())
    )
    is_foreign = ((pl.col("lowest") != CURRENCY) | (pl.col("highest") != CURRENCY)).fill_null(False).any().over("set")
    # Figures in columns are taken as the file has them. Which figure of a note was paid, only the matching knows.
    over = pl.when(is_foreign).then(ZERO).when("in_columns").then(BANK.sum().over("set") - BOOKS).otherwise("over")
    in_books = BANK - pl.when(first).then(over.cast(MONEY)).otherwise(ZERO)
    is_as_written = pl.col("in_columns") & ~is_foreign & (pl.len().over("set") == 1)
    carried = pl.when(~is_as_written & pl.col("is_carried")).then(in_books).when(first).then("books_carried")
    details, dates = (pl.col("bank_details"), pl.col("books_details")), ("bank_date", "books_date")
    return sets.select(
        *(*KEY, "bank_ids", "books_ids", "reason", "bank_carried", "bank"),
        books=in_books,
        books_carried=carried,
        # A pair in review is as old as the row that has waited longest.
        date=pl.when("in_review").then(pl.min_horizontal(dates)).otherwise(pl.coalesce(dates)),
        details=pl.concat_str([each.replace("", None) for each in details], separator="\n", ignore_nulls=True),
        part=pl.when("in_review").then(pl.lit(Part.in_review.value)).otherwise(pl.lit(Part.differences.value)),
        is_foreign=is_foreign,
    )


def _noted_differences(pairs: pl.DataFrame, bank: Ledger, books: Ledger) -> pl.Expr:
    """The result's `difference` as the bank less the books, signed as the bank signs them."""
    difference = as_money(pl.col("difference"))
    if bank.table.label == "left":
        return difference
    if books.is_signed:
        return -difference if books.turn > 0 else difference
    # The left table's amounts are all positive, whichever way the money went.
    paid = pl.lit(bank.entries["amount"].gather(pairs["bank"]))
    total = pl.when(pl.col("group").is_null()).then(paid).otherwise(paid.sum().over("group"))
    return pl.when(total < 0).then(difference).otherwise(-difference)


def _turned(balance: Balance, turn: int = 1) -> Balance:
    """So that it rises with money in."""
    sign = balance.sign * turn
    jump = None if balance.jump is None else sign * balance.jump
    return replace(balance, opening=sign * balance.opening, closing=sign * balance.closing, jump=jump, sign=1)


def _nearer(balance: Balance, at_bank: Balance | None) -> Balance:
    """A single row does not show which way its balance runs, so it is read the way that lies nearer the bank's."""
    if at_bank is None or balance.closing * at_bank.closing >= 0:
        return balance
    return replace(balance, opening=balance.opening - 2 * balance.closing, closing=-balance.closing)


def _bank_balances(bank: Ledger, keys: list[Key]) -> dict[Key, Balance]:
    found = {}
    for each in bank.table.balances.each:
        own = [key for key in keys if key[0] == each.account]
        fitting = (key for key in own if each.currency == key[1] or (len(own) == 1 and None in (each.currency, key[1])))
        found[next(fitting, (each.account, each.currency))] = _turned(each)
    return found


def _books_balances(books: Ledger, bank: Ledger) -> dict[Key, Balance]:
    """Under the bank's accounts. A balance that runs over several of them, or is one of two, says nothing of any."""
    found = defaultdict(list)
    has_currencies = len({each.currency for each in books.table.balances.each}) > 1
    for each in books.table.balances.each:
        rows = books.entries.filter(pl.col("own_account").eq_missing(each.account), pl.col("figure").is_not_null())
        keys = rows.filter(CURRENCY.eq_missing(each.currency) | (not has_currencies)).select(KEY).unique()
        if not books.entries.height:
            keys = bank.entries.select(KEY).unique()
        if keys.height == 1 and (keys["account"][0] is not None or not bank.entries["account"].count()):
            found[keys.row(0)].append(_turned(each, books.turn))
    return {key: own[0] for key, own in found.items() if len(own) == 1}


def _alerts(table: Input) -> list[str]:
    """What reading the file showed to be wrong with it, without the names of its folders."""
    folder = f"{PurePath(table.table.name).parent}{os.sep}"
    return [each.replace(folder, "") for each in table.table.remarks if isinstance(each, Alert)]


def _remarks(
    bank: Ledger, books: Ledger, accounts: list[Account], sets: pl.DataFrame, books_ends: Mapping[Key, object]
) -> list[str]:
    bank_name, books_name = file_name(bank.table), file_name(books.table)
    remarks = [*_alerts(bank.table), *_alerts(books.table)]
    if not bank.table.balances.each:
        remarks.append(f"{bank_name} has no balances, so a missing line would not show. The movements are reconciled.")
    elif any(each.bank.closing is not None and each.unexplained is None for each in accounts):
        remarks.append(f"{bank_name} states only a closing balance, so a missing line would not show.")
    if any(each.sign < 0 for each in bank.table.balances.each):
        remarks.append(f"The balance in {bank_name} rises with money out. Here it stands with the opposite sign.")
    if books.table.balances.each and not books_ends:
        remarks.append(f"The balance in {books_name} runs over several accounts, and is not checked.")
    elif not books_ends:
        advice = " Compare the books' closing balance, as worked out, with your own." * bool(bank.table.balances.each)
        remarks.append(f"{books_name} has no balances.{advice}")
    if books.turn < 0:
        remarks.append(f"Signs, or debits and credits, run the other way in {books_name}. Here they are the bank's.")
    remarks += [
        f"Of what {each.last.period} left to book, {written(each.booked_since)} was booked before this period."
        for each in accounts
        if each.last and each.booked_since
    ]
    if foreign := sets["is_foreign"].sum():
        remarks.append(f"Pairs in two currencies count at the bank's amount, with no difference: {foreign:,} of them.")
    if uncounted := sets["adjustment"].null_count():
        remarks.append(
            f"Rows that show no single amount, or not which way it went, are listed but not counted: {uncounted:,}."
        )
    return remarks
