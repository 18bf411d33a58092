"""What each column's values look like, and what amount columns reveal about each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from er.arrays import changes
from er.fields.amount.cells import read_amounts
from er.fields.clock.cells import read_times
from er.fields.code.cells import EMAIL
from er.fields.currency import read_currencies
from er.fields.date.cells import read_dates
from er.fields.text import CJK, plain

SAMPLE_SIZE = 200
_LONGEST_VALUE = 60
_LONGEST_TEXT = 400

_IBAN = r"^(?i:[a-z]{2}[0-9]{2}(?: ?[a-z0-9]){10,30})$"
# One word with a digit in it, or such words after a short prefix: "INV 2024/17", "SW1A 1AA", "+44 (0)20 7946".
_CODE = rf"^(?:[A-Z#*]{{1,4}}\.? )?[^\s{CJK}]*[0-9][^\s{CJK}]*(?: +(?:[^\s{CJK}]*[0-9]\S*|[A-Z]{{1,2}}|[-/]))*$"
_MENTION = (
    r"[0-9]{3}|[0-9][.,/:\-][0-9]|\p{Sc}|[0-9] ?[A-Z]{3}\b|\b[A-Z]{3} ?[0-9]|[0-9][a-z]+[0-9]|[0-9][年月日元円원]"
)
# "R1001" and "12D" read as amounts, but are more often references.
_LETTERED = r"^\p{Latin}{1,2}-?[0-9]+$|^[0-9]+[A-Za-z]$|^[0-9]+[eE][0-9]+$"
_MIN_ROWS = 3


@dataclass(frozen=True)
class Survey:
    """One column's cells. Floats up to `mentions` are shares of the filled cells."""

    header: str
    rows: int
    filled: int
    distinct: int
    sample: list[str]
    amounts: float = 0
    money: float = 0
    """Written as only amounts are: with a fraction, a currency or a minus."""
    cents: float = 0
    whole: float = 0
    """Digits and nothing else."""
    padded: float = 0
    round: float = 0
    dates: float = 0
    full_dates: float = 0
    """Dates with a four-digit year and separators, which nothing else looks like."""
    times: float = 0
    currencies: float = 0
    currency_codes: float = 0
    ibans: float = 0
    codes: float = 0
    digits: float = 0
    mentions: float = 0
    """Holding something like an amount, a date or a code."""
    words: float = 0
    """The mean number of words."""
    low: float = 0
    middle: float = 0
    high: float = 0
    """The 5th, 50th and 95th percentile of the numbers' sizes."""


def survey_columns(frame: pl.DataFrame) -> dict[str, Survey]:
    """A survey of every column of a frame whose missing cells are null."""
    samples, distinct = {}, {}
    for column in frame:
        samples[column.name], distinct[column.name] = _sample(column.drop_nulls())
    # One pass over all samples, because each reader has a fixed cost that a wide table would pay many times.
    stacked = pl.concat(
        sample.alias("cell").to_frame().with_columns(column=pl.lit(name)) for name, sample in samples.items()
    )
    figures = _figures(_readings(stacked)).rows_by_key("column", named=True, unique=True) if stacked.height else {}
    return {
        column.name: Survey(
            header=column.name,
            rows=frame.height,
            filled=column.count(),
            distinct=distinct[column.name],
            sample=samples[column.name].to_list(),
            **figures.get(column.name, {}),
        )
        for column in frame
    }


def _sample(cells: pl.Series) -> tuple[pl.Series, int]:
    """A sample, and how many cells differ. It is evenly spaced by hash, so that common values keep their weight."""
    step = -(-len(cells) // SAMPLE_SIZE) or 1
    hashes = cells.hash(seed=0).to_numpy()
    order = hashes.argsort()
    return plain(cells.gather(order[::step]).str.head(_LONGEST_TEXT)), int(changes(hashes[order]).sum())


def _readings(stacked: pl.DataFrame) -> pl.DataFrame:
    cells = stacked["cell"]
    short = cells.set(cells.str.len_chars() > _LONGEST_VALUE, None)
    has_digit = short.str.contains("[0-9]").fill_null(False)
    numeric, wordy = short.set(~has_digit, None), short.set(has_digit | (short.str.len_chars() > 20), None)
    return stacked.with_columns(
        value=read_amounts(numeric)["value"],
        date=read_dates(numeric.set(numeric.str.contains(r"^[-+]|^[0-9]+[.,][0-9]+$|[0-9]{15}"), None))["date"],
        minute=read_times(numeric),
        currency=read_currencies(wordy),
    )


def _figures(readings: pl.DataFrame) -> pl.DataFrame:
    cell, value = pl.col("cell"), pl.col("value")
    has = cell.str.contains
    is_amount, is_date = value.is_not_null(), pl.col("date").is_not_null()
    is_currency = pl.col("currency").is_not_null()
    flags = {
        "amounts": is_amount,
        "money": is_amount & has(r"[^0-9 +]") & ~has(_LETTERED),
        "cents": is_amount & has(r"[.,][0-9]{2}(?:[^0-9]|$)"),
        "whole": has("^[0-9]+$"),
        "padded": has(r"^0[0-9]+$|^[+0][0-9 ]{9,}$"),
        "round": value % 10 == 0,
        "dates": is_date,
        "full_dates": is_date & has(r"[0-9]{4}|\p{L}") & has("[^0-9]"),
        "times": pl.col("minute").is_not_null(),
        "currencies": is_currency,
        "currency_codes": is_currency & has(r"^[A-Z]{3}$|^[a-z]{3}$|\p{Sc}"),
        "ibans": has(_IBAN) & has("(?:[0-9] ?){8}") & has("^[^ ]{4}(?: [^ ]{4}|[^ ])"),
        "codes": has(_CODE) | has(rf"^{EMAIL}$|^https?://\S+$"),
        "digits": has("[0-9]"),
        "mentions": has(_MENTION),
    }
    words = cell.str.count_matches(rf"[{CJK}]{{1,3}}|[^\s{CJK}]+")
    flagged = readings.select("column", size=value.abs(), words=words, **flags).fill_null(False)
    return flagged.group_by("column").agg(
        pl.col("words", *flags).mean(),
        low=pl.col("size").quantile(0.05, "lower").fill_null(0),
        middle=pl.col("size").quantile(0.5, "lower").fill_null(0),
        high=pl.col("size").quantile(0.95, "higher").fill_null(0),
    )


def in_thousandths(cells: pl.Series) -> pl.Series:
    """Amounts as whole numbers, so that sums compare exactly."""
    return (read_amounts(cells)["value"] * 1000).round().cast(pl.Int64, strict=False)


def steps_explained(balance: pl.Series, movement: pl.Series) -> pl.Series:
    """Whether each row's balance, less its movement, is some other row's balance. Row order does not matter."""
    return ((balance - movement).is_in(balance.drop_nulls().implode()) & (movement != 0)).fill_null(False)


def is_running_balance(balance: pl.Series, others: Sequence[pl.Series]) -> bool:
    """Whether nearly every value follows from another by adding or taking away one of the row's other amounts."""
    count = balance.count()
    if not others or count < _MIN_ROWS or balance.n_unique() < 0.7 * count:
        return False

    def explained(shift: int) -> int:
        steps = [steps_explained(balance, sign * other + shift) for other in others for sign in (1, -1)]
        return int(pl.select(pl.any_horizontal(steps).sum()).item())

    # Among closely packed numbers any step lands on another, which a step that is one unit off shows.
    return explained(0) >= 0.8 * (count - 1) and explained(1000) <= 0.5 * count


def find_sides(columns: Mapping[str, pl.Series]) -> tuple[str, str] | None:
    """Two columns of which most rows fill one and no row both, as debit and credit columns do."""
    used = {name: plain(cells).str.contains("[1-9]").fill_null(False) for name, cells in columns.items()}
    for first, second in combinations(used, 2):
        one, other = used[first], used[second]
        if one.any() and other.any() and not (one & other).any() and (one | other).sum() >= 0.6 * len(one):
            return first, second
    return None
