"""Two tables as a workspace sees them: with its typed aliases, and with the rows that closed periods left open."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import polars as pl

from er.messages import Alert, some
from er.settings import Settings
from er.tables.balances import Balances, without_rows, written
from er.tables.columns import Column, Kind, Schema
from er.tables.identity import is_one_account
from er.tables.inputs import Input, Inputs, read_inputs
from er.tables.ledger import bank_and_books
from er.tables.period import CARRIED, FIXED, KEYS, Period
from er.tables.schema import infer_schema
from er.tables.sources import Source
from er.tables.values import either_way, read_values
from er.workspace.aliases import TypedAliases, with_typed_aliases
from er.workspace.books import choose_books
from er.workspace.folder import PERIODS_FILE, workspace_folder
from er.workspace.overlap import Given, row_days
from er.workspace.periods import IS_SETTLED, SIDES, Closed, Periods

_WORDY = (Kind.name, Kind.text, Kind.code)


def read_in_workspace(left: Source, right: Source, settings: Settings, workspace: str | Path | None) -> Inputs:
    """How every command that obeys a workspace reads its two tables."""
    return in_workspace(read_inputs(left, right, settings), settings, workspace_folder(workspace))


def inputs_revision(workspace: Path) -> str:
    """Changes whenever `in_workspace` would give something else."""
    return f"{Periods(workspace).revision()} {TypedAliases(workspace).read()}"


def in_workspace(inputs: Inputs, settings: Settings, workspace: Path) -> Inputs:
    """The inputs as the workspace stands now. They may be what an earlier call returned."""
    as_given, aliases = inputs.as_given or inputs, with_typed_aliases(settings, workspace).aliases
    left, right = (
        each if each.aliases == aliases else replace(each, aliases=aliases, parsed=None)
        for each in (as_given.left, as_given.right)
    )
    inputs = Inputs(left, right, as_given.records_label, Period(settings.books), as_given)
    if not (workspace / PERIODS_FILE).exists():
        return inputs
    sets, revision = Periods(workspace).closed()
    given = given_tables(inputs)
    choice = choose_books(given, sets, settings.books)
    if choice.periods:
        inputs = _continued(inputs, given, list(choice.periods), choice.known)
    remarks = (*inputs.period.remarks, *([Alert(choice.remark)] if choice.remark else []))
    period = replace(inputs.period, books=choice.books, doubt=choice.doubt, remarks=remarks, revision=revision)
    return replace(inputs, period=period)


def given_tables(inputs: Inputs) -> dict[str, Given]:
    bank, _ = bank_and_books(inputs)
    return {each.label: Given(each, each is bank) for each in (inputs.left, inputs.right)}


def _continued(
    inputs: Inputs, given: dict[str, Given], periods: list[Closed], known: dict[str, dict[int, str]]
) -> Inputs:
    """A closed row keeps its place in the result, and its partner is added if the other table lacks it."""
    names, own = [period.name for period in periods], None
    if all(len(known[side]) == given[side].traits.size for side in SIDES):
        at = max(names.index(_origin(key)) for side in SIDES for key in known[side].values())
        periods, own = periods[: at + 1], periods[at]
    earlier = periods[:-1] if own else periods
    fixed = [_settled_lines(period, known) for period in earlier if any(known.values())]
    fixed += [own.lines.with_columns(period=pl.lit(own.name))] if own else []
    lines = pl.concat([FIXED.to_frame(), *(each[FIXED.names()] for each in fixed)])
    tables, keys, carried, remarks = {}, [KEYS.to_frame()], [CARRIED.to_frame()], []
    bank = next(side for side in SIDES if given[side].is_bank)
    span = (own.traits(bank) if own else given[bank].traits).span
    for side in SIDES:
        table, column = given[side].table, f"{side}_id"
        waiting = open_keys(earlier[-1].lines, side) if earlier else pl.Series(dtype=pl.String)
        ids = {key: table.ids[place] for place, key in known[side].items()}
        wanted = pl.concat([waiting, lines[column].drop_nulls()]).unique()
        tables[side], added = _with_rows(table, periods, set(wanted) - set(ids))
        ids |= added
        # Only this period's own rows lead from its opening to its closing balance.
        before = [place for place, key in known[side].items() if not own or _origin(key) != own.name]
        balances = without_rows(table.balances, table.table, table.schema, before)
        tables[side] = replace(tables[side], balances=balances) if before else tables[side]
        lines = lines.with_columns(pl.col(column).replace_strict(ids, default=None, return_dtype=pl.String))
        keys.append(pl.DataFrame({"side": side, "id": list(ids.values()), "key": list(ids)}, KEYS))
        carried.append(_carried(tables[side], earlier, {ids[key]: key for key in waiting}, span[1] if span else None))
        remarks += _changed_rows(given[side], periods, known[side], set(waiting))
        remarks += _jumps(table, balances, earlier[-1]) if earlier and not own and side == bank else []
    period = Period(
        name=own.name if own else None,
        closed_by=own.who if own else None,
        closed_at=own.time if own else None,
        earlier=tuple(each.name for each in earlier),
        carried=pl.concat(carried),
        closings=tuple(closing for each in earlier for closing in each.closings),
        fixed=lines,
        keys=pl.concat(keys),
    )
    period = replace(period, summary=_summary(period, periods[-1].books), remarks=tuple(remarks))
    return Inputs(tables["left"], tables["right"], inputs.records.label, period, inputs.as_given)


def _origin(key: str) -> str:
    return key.partition(":")[0]


def open_keys(lines: pl.DataFrame, side: str) -> pl.Series:
    """The rows that a period did not settle. Those of a pair in review are among them."""
    keys = lines[f"{side}_id"]
    settled = lines.filter(IS_SETTLED)[f"{side}_id"]
    return keys.filter(~keys.is_in(settled.implode())).unique(maintain_order=True)


def _settled_lines(period: Closed, known: dict[str, dict[int, str]]) -> pl.DataFrame:
    """The lines that have one of the known rows, with the rest of their groups."""
    has_row = pl.any_horizontal(pl.col(f"{side}_id").is_in(list(known[side].values())) for side in SIDES)
    in_group = pl.col("group").is_not_null() & has_row.any().over("group")
    return period.lines.filter(IS_SETTLED).filter(has_row | in_group).with_columns(period=pl.lit(period.name))


def _carried(table: Input, earlier: list[Closed], keys: dict[str, str], end: int | None) -> pl.DataFrame:
    """`keys` are by the rows' ids, and `end` is the day to which ages are counted."""
    if not keys:
        return CARRIED.to_frame()
    rows = pl.DataFrame({"id": table.ids, "day": row_days(table, end)}).filter(pl.col("id").is_in(list(keys)))
    key, closed = pl.col("id").replace_strict(keys), _last_seen(earlier, table.label)
    return rows.select(
        side=pl.lit(table.label),
        id="id",
        period=key.str.split(":").list.first(),
        age=(pl.lit(end, pl.Int64) - pl.col("day")).clip(lower_bound=0),
        is_recurring=key.is_in(closed.filter(pl.col("amount").is_duplicated())["key"].implode()),
    )


def _last_seen(periods: list[Closed], side: str) -> pl.DataFrame:
    return pl.concat(period.rows(side) for period in periods).unique("key", keep="last")


def _summary(period: Period, books: str) -> str:
    if period.name:
        return f"These rows belong to {period.name} of the books {books}, which is closed. This is its result."
    count, closed = period.carried.height, period.fixed["period"].unique(maintain_order=True)
    said = f"Carried {count:,} open row{'s' * (count != 1)} from {period.earlier[-1]} of the books {books}."
    if len(closed):
        said += f" {period.fixed.height:,} of the result's lines stand as they were closed in {some(closed)}."
    return said


def _changed_rows(given: Given, periods: list[Closed], known: dict[int, str], waiting: set[str]) -> list[Alert]:
    if not known:
        return []
    now = given.rows[list(known)].with_columns(key=pl.Series(list(known.values())))
    changed = now.join(_last_seen(periods, given.table.label), on="key").filter(
        pl.col("amount") != pl.col("amount_right"), ~pl.col("key").is_in(list(waiting))
    )
    cases = changed.sort("id").select(pl.format("{} (from {} to {})", "id", "amount_right", "amount")).to_series()
    said = f"{given.table.table.name}: amounts were changed after their period was closed: {some(cases)}."
    return [Alert(f"{said} The closed result stands until you reopen the period.")] if len(cases) else []


def _jumps(table: Input, balances: Balances, last: Closed) -> list[Alert]:
    return [
        Alert(
            f"{table.table.name}: the balance{f' of account {account}' if account else ''} jumps by {written(jump)} "
            f"from the end of {last.name} to the first new line, so lines may be missing in between."
        )
        for account, currency, closing in last.traits(table.label).closing
        for each in balances.each
        if each.is_opening_stated
        and (each.currency == currency or None in (each.currency, currency))
        and (is_one_account(each.account, account) if each.account and account else len(balances.each) == 1)
        and (jump := each.opening - Decimal(closing))
    ]


def _with_rows(table: Input, periods: list[Closed], keys: set[str]) -> tuple[Input, dict[str, str]]:
    """The table with these rows below its own, each as it was last seen, and the id that each key got."""
    parts: list[tuple[pl.DataFrame, pl.DataFrame]] = []
    for period in reversed(periods):
        if keys and (is_wanted := period.rows(table.label)["key"].is_in(list(keys))).any():
            rows = period.rows(table.label).filter(is_wanted)
            then = Schema(tuple(Column(*each) for each in period.traits(table.label).kinds))
            parts.insert(0, (_in_layout(period.cells(table.label).filter(is_wanted), then, table), rows))
            keys = keys - set(rows["key"])
    if not parts:
        return table, {}
    cells, rows = (pl.concat(each, how="diagonal") for each in zip(*parts, strict=True))
    # A file may have such ids of its own, as when a sheet's name goes before each.
    ids = rows["key"]
    while ids.is_in(table.ids.implode()).any():
        ids = pl.select(pl.when(ids.is_in(table.ids.implode())).then(ids + "'").otherwise(ids)).to_series()
    cells = cells.with_columns(ids.alias(table.id_column)) if table.id_column else cells
    frame = pl.concat([table.table.frame, cells], how="diagonal")
    frame = _read_as_before(frame, _schema(table, frame), table, rows)
    schema = _schema(table, frame)
    extended = replace(table, table=replace(table.table, frame=frame), schema=schema, parsed=None)
    return replace(extended, ids=pl.concat([table.ids, ids.alias("id")])), dict(zip(rows["key"], ids, strict=True))


def _in_layout(cells: pl.DataFrame, then: Schema, table: Input) -> pl.DataFrame:
    """The cells under today's headers. A column that is gone passes to one of its kind, or its words to the text."""
    spelling = {name.casefold(): name for name in table.cells.columns}
    moved = {each.name: spelling[each.name.casefold()] for each in then.columns if each.name.casefold() in spelling}
    lost = [each for each in then.columns if each.name not in moved and each.kind != Kind.ignore]
    for each in lost:
        fitting = (now.name for now in table.schema.of(each.kind) if now.role == each.role)
        if name := next((name for name in fitting if name not in moved.values()), None):
            moved[each.name] = name
    sources: dict[str, list[str]] = {}
    text = next((each.name for each in table.schema.of(Kind.text, Kind.name)), None)
    for each in then.columns:
        if name := moved.get(each.name) or (text if each.kind in _WORDY else None):
            sources.setdefault(name, []).append(each.name)
    joined = (pl.concat_str(own, separator=" ", ignore_nulls=True).replace("", None) for own in sources.values())
    return cells.with_columns(**dict(zip(sources, joined, strict=True))).select(list(sources) or pl.first())


def _schema(table: Input, frame: pl.DataFrame) -> Schema:
    """The table's own, except for columns that were empty or constant without the added rows."""
    own = table.table.frame
    open_to = [
        each.name
        for each in table.schema.of(Kind.ignore)
        if (each.role == "constant" or not own[each.name].count()) and frame[each.name].n_unique() > 1
    ]
    if not open_to:
        return table.schema
    kinds = {
        each.name: each.role if each.role in ("debit", "credit", "fee", "balance") else each.kind
        for each in table.schema.columns
        if each.name not in open_to and each.name != table.id_column
    }
    guessed = infer_schema(replace(table.table, frame=frame), kinds, table.id_column, ignore_constants=True)
    kept = {each.name: each for each in table.schema.columns if each.name not in open_to and each.kind != Kind.amount}
    return Schema(tuple(kept.get(each.name, each) for each in guessed.columns))


def _read_as_before(frame: pl.DataFrame, schema: Schema, table: Input, rows: pl.DataFrame) -> pl.DataFrame:
    """Where today's file writes dates or amounts in another way, the added rows get plain ones."""
    own, values = table.table.frame, read_values(frame, schema, table.date_order)
    before, added = read_values(own, table.schema, table.date_order), frame[own.height :]
    days, amounts = values.days, values.amounts
    keeps_days = before.may_swap_dates or days[: own.height].equals(before.days)
    if values.date_column and not (keeps_days and either_way(days[own.height :]).equals(either_way(rows["day"]))):
        is_full = rows["day"].str.len_bytes() == len("2025-01-31")
        added = added.with_columns(
            pl.when(is_full).then(rows["day"]).otherwise(values.date_column).alias(values.date_column)
        )
    if values.amount_column and not amounts.equals(pl.concat([before.amounts, rows["amount"]])):
        added = added.with_columns(_plain_amounts(rows["amount"], schema, values.amount_column))
    return pl.concat([own, added])


def _plain_amounts(amounts: pl.Series, schema: Schema, main: str) -> Sequence[pl.Expr]:
    plain = pl.lit(pl.Series([amount and written(Decimal(amount)) for amount in amounts], dtype=pl.String))
    sides = {each.role: each.name for each in reversed(schema.columns) if each.role in ("debit", "credit")}
    cells = {main: plain}
    if main in sides.values() and len(sides) == 2:
        is_out = plain.str.starts_with("-")
        cells = {
            sides["debit"]: pl.when(is_out).then(plain.str.slice(1)),
            sides["credit"]: pl.when(~is_out).then(plain),
        }
    return [pl.when(plain.is_null()).then(name).otherwise(cell).alias(name) for name, cell in cells.items()]
