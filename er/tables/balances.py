"""A statement's opening and closing balances, and the places where its lines do not lead from one to the other."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import product
from typing import NamedTuple

import polars as pl

from er.fields.amount.cells import Money, read_amounts
from er.messages import EXAMPLES, Alert
from er.tables.cells import blank_missing_cells
from er.tables.columns import Kind, Schema
from er.tables.money import MONEY, read_money
from er.tables.table import StatedBalance, Table
from er.tables.values import read_date_columns

# A balance may follow the order of posting, while the dates are those of the payments.
POSTING_DAYS = 10
MOST_ACCOUNTS = 50
# Looking no further keeps the time linear where thousands of runs stop at one balance.
MOST_STOPS_TRIED = 50
AMOUNT, BALANCE = pl.col("amount"), pl.col("balance")


@dataclass(frozen=True)
class Balance:
    """Of one account in one currency, signed as the file signs its balances."""

    account: str | None
    currency: str | None
    opening: Decimal
    closing: Decimal
    sign: int = 1  # -1 where the balance falls by each amount, as in a cash book or on a credit card
    is_opening_stated: bool = True  # else it is the closing balance less the amounts
    jump: Decimal | None = None  # the sum of a running balance's jumps, which leaves pending lines and fees aside


@dataclass(frozen=True)
class Balances:
    each: tuple[Balance, ...] = ()
    account_column: str | None = None  # the column that says which account a row is in
    alerts: tuple[Alert, ...] = ()


class _End(NamedTuple):
    """Where an unbroken run of lines starts or stops."""

    day: int
    turn: int  # the row's place in the file, counted from its oldest end
    row: int
    balance: Decimal


@dataclass(frozen=True)
class _Runs:
    """One account's lines as runs, in each of which every balance follows from the one before. Oldest first."""

    starts: list[_End] = field(default_factory=list)
    stops: list[_End] = field(default_factory=list)
    sign: int = 1

    @property
    def jumps(self) -> list[tuple[_End, _End]]:
        return list(zip(self.stops, self.starts[1:], strict=False))

    @property
    def jumped(self) -> Decimal:
        return sum((start.balance - stop.balance for stop, start in self.jumps), Decimal(0))

    @property
    def are_in_turn(self) -> bool:
        """Runs side by side in time are accounts that no column tells apart."""
        return all(stop.day - POSTING_DAYS <= start.day for stop, start in self.jumps)


def read_balances(table: Table, schema: Schema, ids: pl.Series | None = None, order: str | None = None) -> Balances:
    """What the file states, or else what its column of running balances shows. `ids` name the rows in alerts."""
    columns = [each.name for each in schema.columns if each.role == "balance" and table.frame[each.name].count()]
    account = next((each.name for each in schema.columns if each.role == "own_account"), None)
    account = "own_account" if "own_account" in table.frame.columns else account
    if not (columns or table.balances or table.balance_lines) or not (monies := read_money(table.frame, schema)):
        return Balances(account_column=account)
    rows = _rows(table, schema, monies[0], account, order)
    if table.balances:
        return _stated(table, rows, account)
    found = _running(table, schema, rows, monies, columns, account, ids)
    return _with_balance_lines(found, table, rows) if table.balance_lines else found


def without_rows(balances: Balances, table: Table, schema: Schema, places: list[int]) -> Balances:
    """The balances of the table's other rows, which open where these earlier ones end."""
    if not (balances.each and places):
        return balances
    rows = _rows(table, schema, read_money(table.frame, schema)[0], balances.account_column, None)[places]
    moved = (
        replace(each, opening=each.opening + each.sign * _total(_rows_of(rows, each.account, each.currency)))
        for each in balances.each
    )
    return replace(balances, each=tuple(moved))


def written(amount: Decimal) -> str:
    """With two decimals, or more if it has them."""
    return f"{amount:.2f}" if amount == round(amount, 2) else f"{amount.normalize():f}"


def unexplained(place: str, opening: Decimal, total: Decimal, closing: Decimal) -> list[Alert]:
    """An alert unless the entries' `total` leads from one balance to the other."""
    jump = closing - opening - total
    said = f"the entries do not add up to the closing balance. It jumps by {written(jump)}, so a line may be missing"
    return [Alert(f"{place}: {said}.")] if jump else []


def _exact(values: pl.DataFrame) -> pl.Series:
    return values["exact"].cast(MONEY, strict=False)


def _rows(table: Table, schema: Schema, money: Money, account: str | None, order: str | None) -> pl.DataFrame:
    dates = next(iter(read_date_columns(table.frame, schema, order).values()), None)
    day = pl.lit(0) if dates is None else pl.lit(dates["date"].cast(pl.Int32)).forward_fill().backward_fill()
    currency = pl.lit(money.values["currency"]).str.head(3)
    return table.frame.select(
        row=pl.int_range(pl.len()),
        day=day.fill_null(0),
        amount=_exact(money.values),
        account=pl.col(account).str.strip_chars() if account else pl.lit(None, pl.String),
        # A sign on some cells only does not make a second account.
        currency=pl.when(currency.drop_nulls().n_unique() == 1).then(currency.max()).otherwise(currency),
    )


def _rows_of(rows: pl.DataFrame, account: str | None, currency: str | None) -> pl.DataFrame:
    in_currency = (pl.col("currency") == pl.lit(currency, pl.String)).fill_null(True)
    return rows.filter(pl.col("account").eq_missing(account), in_currency)


def _total(rows: pl.DataFrame) -> Decimal:
    return Decimal(rows["amount"].sum())


def _stated(table: Table, rows: pl.DataFrame, column: str | None) -> Balances:
    """Each statement has been checked by its reader. What is left to find is a statement missing between two."""
    statements = defaultdict(list)
    for each in sorted(dict.fromkeys(table.balances), key=lambda each: each.day):
        statements[each.account, each.currency].append(each)
    balances, alerts = [], []
    for (account, currency), own in statements.items():
        total = _total(_rows_of(rows, account, currency))
        if any(each.opening is None for each in own):
            closing = own[-1].closing
            balances.append(Balance(account, currency, closing - total, closing, is_opening_stated=False))
            continue
        runs = _statement_runs(own)
        opening, closing = runs.starts[0].balance, runs.stops[-1].balance
        balances.append(Balance(account, currency, opening, closing))
        # Statements that overlap do not follow on from each other, and still add up.
        for stop, start in runs.jumps if opening + total != closing else ():
            alerts.append(
                Alert(
                    f"{table.name}: the balance{_of(account)} jumps by {written(start.balance - stop.balance)} between "
                    f"the statements of {own[stop.row].day} and {own[start.row].day}, so a statement may be missing."
                )
            )
    return Balances(tuple(balances), column, tuple(alerts[:EXAMPLES]))


def _statement_runs(statements: list[StatedBalance]) -> _Runs:
    steps = [(at, at, each.day.toordinal(), each.opening, each.closing) for at, each in enumerate(statements)]
    schema = pl.Schema({"row": pl.Int64(), "turn": pl.Int64(), "day": pl.Int64(), "before": MONEY, "after": MONEY})
    return _runs(pl.DataFrame(steps, schema, orient="row"))


def _of(account: str | None) -> str:
    return f" of account {account}" if account else ""


def _running(
    table: Table,
    schema: Schema,
    rows: pl.DataFrame,
    monies: list[Money],
    columns: list[str],
    account: str | None,
    ids: pl.Series | None,
) -> Balances:
    """Of the ways to read the columns, that which leaves the fewest jumps."""
    main, *others = (_exact(money.values) for money in monies)
    # The balance may move by the amount net of a fee.
    amounts = [main, *others, *(main + sign * other.fill_null(0) for other in others for sign in (1, -1))]
    stated = [_exact(read_amounts(blank_missing_cells(table.frame[name]), rows["currency"])) for name in columns]

    def best(rows: pl.DataFrame) -> dict[tuple, _Runs]:
        found: dict[tuple, _Runs] = {}
        for balance, amount in product(stated, amounts):
            parts = rows.with_columns(balance=balance, amount=amount).partition_by("account", "currency", as_dict=True)
            runs = {key: own for key, part in parts.items() if (own := _fewest_runs(part))}
            found = max(found, runs, key=lambda each: (len(each), -_jumps(each)))
            if len(found) == len(parts) and not _jumps(found):
                break
        return found

    found = best(rows) if rows["account"].n_unique() <= MOST_ACCOUNTS else {}
    if columns and account is None and (not found or _jumps(found)):
        for name in _possible_accounts(table, schema, rows):
            split = best(rows.with_columns(account=table.frame[name].str.strip_chars()))
            if len(split) >= table.frame[name].n_unique() and (not found or _jumps(split) < _jumps(found)):
                found, account = split, name
    found = {key: runs for key, runs in found.items() if runs.are_in_turn}
    names = ids if ids is not None else (rows["row"] + 1).cast(pl.String)
    alerts = [
        Alert(
            f"{table.name}: the balance{_of(key[0])} jumps by {written(start.balance - stop.balance)} "
            f"{_between(names[stop.row], names[start.row])}, so a line may be missing, doubled or mistyped there."
        )
        for key, runs in found.items()
        for stop, start in runs.jumps
    ]
    if (more := len(alerts) - EXAMPLES) > 0:
        alerts[EXAMPLES:] = [Alert(f"{table.name}: the balance jumps in {more:,} more place{'s' * (more > 1)}.")]
    each = (
        Balance(key[0], key[1], runs.starts[0].balance, runs.stops[-1].balance, runs.sign, jump=runs.jumped)
        for key, runs in found.items()
    )
    return Balances(tuple(each), account, tuple(alerts))


def _between(one: str, other: str) -> str:
    return f"at row {one}" if one == other else f"between rows {one} and {other}"


def _jumps(found: dict[tuple, _Runs]) -> int:
    return sum(len(runs.jumps) for runs in found.values())


def _possible_accounts(table: Table, schema: Schema, rows: pl.DataFrame) -> Iterator[str]:
    """Columns of a few values that are in use at the same time, unlike a month or a statement's number."""
    for column in schema.of(Kind.code, Kind.category, Kind.name):
        cells = table.frame[column.name]
        if not cells.has_nulls() and 1 < cells.n_unique() <= min(MOST_ACCOUNTS, len(cells) // 2):
            spans = rows.group_by(cells).agg(first=pl.col("day").min(), last=pl.col("day").max()).sort("first")
            if (spans["first"] < spans["last"].shift()).any():
                yield column.name


def _fewest_runs(rows: pl.DataFrame) -> _Runs | None:
    """None if this is no running balance, but for instance what is still due of each invoice."""
    is_newest_first = rows["day"][0] > rows["day"][-1]
    rows = rows.with_columns(AMOUNT.fill_null(0), turn=pl.col("row") * (-1 if is_newest_first else 1))
    is_due = ((rows["balance"] == 0) | (rows["balance"].abs() == rows["amount"].abs())).sum() > rows.height * 0.8
    found = None
    for steps, sign in product(_steps(rows), (1, -1)):
        steps = steps.select("row", "turn", "day", before=BALANCE - sign * AMOUNT, after=BALANCE)
        # At least one step must be borne out, and for more than one jump, most of them.
        allowed = 0 if is_due else max(min(1, steps.height - 2), (steps.height - 1) // 3)
        if steps.height and _unpaired(steps, "before", "after", []).height <= allowed + 1:
            runs = replace(_runs(steps), sign=sign)
            if len(runs.jumps) <= allowed and (found is None or len(runs.jumps) < len(found.jumps)):
                found = runs
            if found and not found.jumps:
                break
    return found


def _steps(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The ways in which banks fill the column: on each booked row, on some rows only, or with each day's last."""
    yield rows.drop_nulls("balance")
    in_turn = rows.sort("turn")
    last = pl.exclude("amount", "step").drop_nulls().last()
    if rows["balance"].has_nulls():
        steps = in_turn.group_by(step=BALANCE.is_not_null().shift(fill_value=False).cum_sum(), maintain_order=True)
        yield steps.agg(last, AMOUNT.sum()).drop_nulls("balance")
    if in_turn.select(BALANCE.drop_nulls().n_unique().over("day").max()).item() == 1:
        yield in_turn.group_by(step="day", maintain_order=True).agg(last, AMOUNT.sum()).drop_nulls("balance")


def _unpaired(steps: pl.DataFrame, own: str, other: str, within: list[str]) -> pl.DataFrame:
    """The steps whose `own` balance is no `other` one. Each balance pairs once."""

    def counted(name: str) -> pl.DataFrame:
        # Of equal balances, the oldest before a step and the newest after one are left over.
        ordered = steps.sort("day", "turn", descending=name == "before")
        return ordered.with_columns(balance=name, nth=pl.int_range(pl.len()).over(name, *within))

    return counted(own).join(counted(other), on=["balance", "nth", *within], how="anti")


def _runs(steps: pl.DataFrame) -> _Runs:
    """Rows are chained by the balances `before` and `after` them, so their order in the file does not matter."""
    starts, stops = (
        sorted(map(_End._make, _unpaired(steps, *names, ["day"]).select(_End._fields).rows()))
        for names in (("before", "after"), ("after", "before"))
    )
    if not starts:  # each day ends where it began
        day, turn, row, balance = steps.sort("day", "turn").select("day", "turn", "row", "before").row(0)
        starts = stops = [_End(day, turn, row, balance)]
    for slack in (0, POSTING_DAYS):
        waiting = defaultdict(list)
        for stop in stops[:-1] if slack else stops:
            waiting[stop.balance].append(stop)
        joined = set()
        for at, start in enumerate(starts[1:], 1):
            earlier = [stop for stop in waiting[start.balance][:MOST_STOPS_TRIED] if stop.day <= start.day + slack]
            if earlier:
                waiting[start.balance].remove(earlier[-1])
                joined |= {at, earlier[-1]}
        starts = [start for at, start in enumerate(starts) if at not in joined]
        stops = [stop for stop in stops if stop not in joined]
    return _Runs(starts, stops)


def _with_balance_lines(found: Balances, table: Table, rows: pl.DataFrame) -> Balances:
    """Lines such as "Opening balance" above and below the rows show a missing first or last line too."""
    (first_place, first), (last_place, last) = table.balance_lines[0], table.balance_lines[-1]
    are_around = (first_place, last_place) == (0, rows.height)
    are_together = len(table.balance_lines) == 2 and first_place == last_place and first_place in (0, rows.height)
    figures = _exact(read_amounts(pl.Series([first, last]))).to_list()
    if not (are_around or are_together) or None in figures or rows.n_unique(["account", "currency"]) > 1:
        return found
    opening, closing = figures[::-1] if are_around and rows["day"][0] > rows["day"][-1] else figures
    account, currency, total = rows["account"][0], rows["currency"][0], _total(rows)
    if not found.each:
        readings = ((*ends, sign) for ends in ((opening, closing), (closing, opening)) for sign in (1, -1))
        fitting = (each for each in readings if each[0] + each[2] * total == each[1])
        # Where a balance stands in a column of debits or credits, its sign is not known.
        if (reading := next(fitting, None)) is None and abs(total) == abs(opening + closing):
            return found
        opening, closing, sign = reading or min(
            ((opening, closing, sign) for sign in (1, -1)), key=lambda each: abs(closing - opening - each[2] * total)
        )
        alerts = unexplained(table.name, opening, sign * total, closing)
        return replace(found, each=(Balance(account, currency, opening, closing, sign),), alerts=tuple(alerts))
    (running,) = found.each
    if running.opening == closing or running.closing == opening:
        opening, closing = closing, opening
    if (running.opening == opening) == (running.closing == closing):
        return found
    alerts = unexplained(table.name, opening, running.closing - running.opening, closing)
    jump = (running.jump or 0) + closing - running.closing - (opening - running.opening)
    return replace(
        found, each=(replace(running, opening=opening, closing=closing, jump=jump),), alerts=(*found.alerts, *alerts)
    )
