"""Run every search for groups, and compare the rows of those that it finds."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from er.arrays import components
from er.fields.amount.field import grain_of
from er.fields.comparison import OTHER, PAIR, Pairs, Parameters, Role, pairs_of
from er.fields.registry import Comparers
from er.matching.blocking import LARGE_TABLES, Extent, Views, distinct_pairs
from er.matching.cardinality import Cardinality
from er.matching.features import hold_events
from er.matching.sums.fees import LEAST_PAID_OUT, with_fees
from er.matching.sums.rows import Choices, OpenRows
from er.matching.sums.runs import Runs, numbered_batches
from er.matching.sums.subsets import Subsets, offers_by_day
from er.parallel import in_threads
from er.trees import with_features

NEIGHBOURS = 6
LEAST_LOG_ODDS, LEAST_IN_LARGE = -22, -9  # of a part against the whole, whose amounts differ
WEAKEST_TIE, TIE_RANGE = -7, 16
MOST_QUOTES = 3  # a code that more records hold is an account's, not an invoice's
FEW_OPEN_ROWS = 400  # get the costlier searches too
MOST_AT_ONCE = 200_000  # open rows; with more, searching both tables at once takes too much memory
MOST_PAYOUTS, REGULAR_PAYER = 400, 5
LONGEST_CHAIN = 200  # pairs
SEARCHES = ("by_number", "by_reference", "by_tie", "by_run", "by_day", "reread")
TIE, TOTAL, ADDED = pl.col("tie"), pl.col("total"), pl.col("added")

Compare = Callable[[Pairs, float], Iterable[pl.DataFrame]]
"""Compares the pairs that are allowed, part by part, and keeps those that reach the given log odds."""


def find_sums(
    fields: Comparers,
    parameters: Parameters,
    cardinality: Cardinality,
    views: Views,
    candidates: pl.DataFrame,
    compare: Compare,
    blocked: Pairs | None,
    extent: Extent,
) -> pl.DataFrame:
    """One row per pair of each possible group, with the pair's features and what the search knows of the group.

    `sum` numbers the groups. `whole_side` has one row in each, unless references tie several to several.
    Where the user's keys have `blocked` the pairs, sharing a key ties rows as a name would.
    """
    if fields.amounts is None or not hold_events(fields, parameters):
        return pl.DataFrame()
    settled, (record_days, note_days) = _settled(candidates, cardinality), views.days()
    sides = {
        "record": OpenRows(fields.records, fields.amounts.records, parameters, record_days, settled.record),
        "note": OpenRows(fields.notes, fields.amounts.notes, parameters, note_days, settled.note),
    }
    if not all(len(each.rows) for each in sides.values()):
        return pl.DataFrame()
    if blocked is None:
        around = views.around(sides["record"].rows, sides["note"].rows, NEIGHBOURS)
    else:
        around = blocked.take(sides["record"].is_open[blocked.record] & sides["note"].is_open[blocked.note])
    least = LEAST_IN_LARGE if views.are_large and blocked is None else LEAST_LOG_ODDS
    tied = pl.concat(_tied(part, views.are_small or blocked is not None) for part in compare(around, least))
    del around
    convention = -1 if parameters.opposite_signs else 1

    def groups_of(whole: Role) -> pl.DataFrame:
        offers = tied.select(whole=whole, row=OTHER[whole], distance=-TIE).filter(
            pl.col("distance") - pl.col("distance").min().over("whole") < TIE_RANGE
        )
        return _as_pairs(_choices(sides[whole], sides[OTHER[whole]], offers, convention, extent), whole, sides)

    each_side = map if max(len(each.rows) for each in sides.values()) > MOST_AT_ONCE else in_threads
    found = list(each_side(groups_of, [whole for whole in OTHER if cardinality.shared != OTHER[whole]]))
    found += [] if cardinality.shared else [_chains(tied, sides)]
    found = [each.with_columns(pl.col("sum") * 3 + at) for at, each in enumerate(found) if each.height]
    if not found:
        return pl.DataFrame()
    groups = _once_each(pl.concat(found, how="diagonal_relaxed"))
    compared = _with_ties(pl.concat(compare(distinct_pairs(pairs_of(groups)), -np.inf))).filter(~pl.col("other_money"))
    groups = groups.with_columns(size=pl.len().over("sum")).join(
        compared.drop("other_money"), on=PAIR, maintain_order="left"
    )
    return groups.filter(pl.len().over("sum") == pl.col("size"))


def _settled(candidates: pl.DataFrame, cardinality: Cardinality) -> Pairs:
    """The pairs so plainly one payment that their rows need not be tried in sums."""
    table = with_features(candidates, "code_others", "amount_reading", "amount_ratio", fill=0)
    marginal_log_odds = pl.col("marginal_log_odds")
    exact = (pl.col("amount_same") > 0) & (marginal_log_odds > 3)
    close = (pl.col("amount_weight") > 0) & (pl.col("amount_ratio") < 0.06) & (marginal_log_odds > 5)
    close &= cardinality.most_pairs > LARGE_TABLES
    unopposed = (pl.col("weight_against") > -2) & (pl.col("code_others") == 0)
    is_main = (pl.col("amount_reading") > 0.25) | (pl.col("amount_worked") > 0)
    return pairs_of(table.select(pl.col(PAIR).filter(exact | close, unopposed, is_main)))


def _with_ties(table: pl.DataFrame) -> pl.DataFrame:
    """`tie` is a pair's weight without the amount and its direction."""
    table = with_features(table, "amount_weight", "direction_weight", "words_weight", "code_weight", "code_repeats")
    return table.with_columns(
        tie=pl.col("weight") - pl.col("amount_weight").fill_nan(0) - pl.col("direction_weight").fill_nan(0),
        other_money=(pl.col("amount_other_currency") + pl.col("amount_same_figure")) > 0,
        shares_party=pl.any_horizontal(pl.col("words_weight", "code_weight", "names_whole").fill_nan(0) > 0),
    )


def _tied(compared: pl.DataFrame, are_few: bool) -> pl.DataFrame:
    """The pairs that share a party or a reference. Among few pairs, a weekday or a word such as "card" is enough."""
    is_quoted = (pl.col("codes_quoted") > 0) & (pl.col("code_repeats") < MOST_QUOTES) & (pl.col("code_weight") > 0)
    narrow = _with_ties(compared).select(*PAIR, "tie", "other_money", "shares_party", is_quoted=is_quoted)
    narrow = narrow.filter(pl.col("shares_party") | are_few, ~pl.col("other_money"), TIE > WEAKEST_TIE)
    return narrow.cast(dict.fromkeys(PAIR, pl.Int64))


def _choices(wholes: OpenRows, parts: OpenRows, by_tie: pl.DataFrame, convention: int, extent: Extent) -> Choices:
    subsets = {"by_tie": Subsets(by_tie, wholes, parts, convention)}
    amounts = (parts.amount, parts.net)[: 1 + bool((parts.net != parts.amount).any())]
    if extent is Extent.NEIGHBOURS:  # they are an arbitrary few of their days' rows, and of their batches'
        return Choices.joined([_named(subsets["by_tie"].exact(each, is_thorough=False), "by_tie") for each in amounts])
    subsets["by_day"] = Subsets(offers_by_day(wholes, parts), wholes, parts, convention)
    runs, numbered = Runs(parts), _named(numbered_batches(wholes, parts), "by_number")
    is_thorough = len(wholes.rows) <= FEW_OPEN_ROWS
    found = [numbered, _named(subsets["by_tie"].reread(), "reread")] if is_thorough else [numbered]
    for amount in amounts:
        found += [_named(each.exact(amount, is_thorough), name) for name, each in subsets.items()]
        found.append(_named(runs.exact(wholes, amount), "by_run"))
        found.append(_named(subsets["by_tie"].all_offered(amount), "by_tie"))
    if (payouts := _payouts(wholes)).is_empty():
        return Choices.joined(found)
    short = Choices.joined(
        [
            numbered._replace(table=numbered.table.filter(ADDED > TOTAL, ADDED * LEAST_PAID_OUT <= TOTAL)),
            _named(runs.less_fees(wholes, payouts, parts.amount), "by_run"),
            *(_named(each.less_fees(payouts), name) for name, each in subsets.items()),
        ]
    )
    if short.table.is_empty():
        return Choices.joined(found)
    short = short._replace(table=with_fees(short.table, wholes.payer))
    return Choices.joined([_without_equal_parts(short, parts), *found])


def _without_equal_parts(payouts: Choices, parts: OpenRows) -> Choices:
    """A sale that equals the payout is its partner. The other sales did not go to fees, to the cent."""
    line, row = payouts.members()
    has_equal = np.bincount(line, parts.amount[row] == payouts.table["total"].to_numpy()[line], payouts.table.height)
    return payouts._replace(table=payouts.table.filter(has_equal == 0))


def _named(choices: Choices, search: str) -> Choices:
    return choices._replace(table=choices.table.with_columns(search=SEARCHES.index(search)))


def _payouts(wholes: OpenRows) -> pl.DataFrame:
    """The totals of money that came in from a payer whose other rows are mostly open too."""
    whole = wholes.totals["whole"].to_numpy()
    rows, open_share = (each[whole] for each in wholes.payer_rows)
    totals = wholes.totals.with_columns(rows=rows).filter(
        (wholes.amount[whole] > 0) & (open_share >= 0.5), pl.col("whole").is_first_distinct()
    )
    # Among very many, only a payer who pays again and again can show a rate that is no chance.
    is_tried = pl.col("rows").rank("min", descending=True) <= MOST_PAYOUTS
    return totals.filter(is_tried & ((pl.col("rows") >= REGULAR_PAYER) | (pl.len() <= MOST_PAYOUTS))).drop("rows")


def _as_pairs(choices: Choices, side: Role, sides: dict[str, OpenRows]) -> pl.DataFrame:
    wholes, parts = sides[side], sides[OTHER[side]]
    if choices.table.is_empty():
        return pl.DataFrame()
    table = choices.table.drop("first", "mask", "day", "last_day", strict=False)
    line, row = choices.members()
    whole = table["whole"].to_numpy()
    stated = wholes.words_of(whole).select("word", whole="row")
    counted = table.with_row_index("sum").join(
        stated, left_on=["whole", pl.col("size").cast(pl.String)], right_on=["whole", "word"], how="semi"
    )
    table = table.with_columns(
        count_stated=np.isin(np.arange(table.height), counted["sum"].to_numpy()),
        payer_rows=wholes.payer_rows[0][whole],
        payer_open=wholes.payer_rows[1][whole],
        shared_word=_shared_words(line, row, parts, table.height),
        whole_amount=wholes.amount[whole],
    )
    return (
        table[line]
        .rename({"whole": side})
        .with_columns(
            pl.Series(OTHER[side], row),
            sum=line,
            whole_side=pl.lit(side),
            part=parts.amount[row],
            grain=grain_of(np.abs(parts.amount[row])),
            days_before=wholes.day[whole[line]] - parts.day[row],
        )
    )


def _shared_words(line: np.ndarray, row: np.ndarray, parts: OpenRows, count: int) -> np.ndarray:
    """For each group, how rare the rarest word is that all its parts have."""
    members = pl.DataFrame({"line": line, "row": row, "size": np.bincount(line, minlength=count)[line]})
    held = (
        members.join(parts.words_of(row), on="row")
        .group_by("line", "word")
        .agg(pl.col("size", "count").first(), held=pl.len())
    )
    held = held.filter(pl.col("held") == pl.col("size"), pl.col("size") > 1)
    rarity = np.zeros(count)
    np.maximum.at(rarity, held["line"].to_numpy(), np.log(parts.side.rows / held["count"].to_numpy()))
    return rarity


def _chains(tied: pl.DataFrame, sides: dict[str, OpenRows]) -> pl.DataFrame:
    """Rows that references tie, whether or not they add up, as when one payment covers an invoice and a half."""
    links = tied.filter("is_quoted").select(PAIR)
    if links.height < 2:
        return pl.DataFrame()
    record, note = pairs_of(links)
    links = links.with_columns(
        sum=components(record, note),
        record_amount=sides["record"].amount[record],
        note_amount=sides["note"].amount[note],
        record_day=sides["record"].day[record],
        note_day=sides["note"].day[note],
    ).filter(pl.len().over("sum").is_between(2, LONGEST_CHAIN))
    is_record = pl.col("record").n_unique().over("sum") <= pl.col("note").n_unique().over("sum")

    def of_whole(name: str, wanted: bool = True) -> pl.Expr:
        return pl.when(is_record == wanted).then(f"record_{name}").otherwise(f"note_{name}")

    totals = {
        f"{side}_total": pl.col(f"{side}_amount").filter(pl.col(side).is_first_distinct()).sum().abs().over("sum")
        for side in PAIR
    }
    links = links.with_columns(**totals).select(
        *PAIR,
        "sum",
        whole_side=pl.when(is_record).then(pl.lit("record")).otherwise(pl.lit("note")),
        total=of_whole("total"),
        added=of_whole("total", False),
        whole_amount=of_whole("amount"),
        part=of_whole("amount", False),
        days_before=of_whole("day") - of_whole("day", False),
        search=SEARCHES.index("by_reference"),
        reading=1.0,
        tries=0.0,
    )
    # Rows that each equal the whole are one invoice paid twice.
    links = links.filter((pl.col("part").abs() != TOTAL).any().over("sum"))
    return links.with_columns(grain=grain_of(np.abs(links["part"].to_numpy())))


def _once_each(groups: pl.DataFrame) -> pl.DataFrame:
    """Where searches found the same rows, keep the finding that says most."""
    groups = with_features(groups, "step").cast({"sum": pl.Int64, **dict.fromkeys(PAIR, pl.Int64)})
    same = pl.struct(PAIR).hash().bitwise_xor()
    found = groups.group_by("sum").agg(
        pl.col("search", "step", "tries").first(), rows=same, is_open=(TOTAL != ADDED).first()
    )
    found = (
        found.with_columns(pl.col("step").is_nan())
        .sort("is_open", "step", "tries", "search", "sum")
        .unique("rows", keep="first")
    )
    return groups.join(found, on="sum", how="semi").sort("sum", *PAIR)
