"""Rows of one table that belong together: a duplicate, a payment and its reversal, the two legs of a transfer."""

from datetime import date, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from er.arrays import without
from er.matching.lines import Lines
from er.tables.headers import header_hints

# Days: from a payment to its reversal and on to the retry; between the legs of a transfer.
REVERSED_WITHIN, RETRIED_WITHIN, TRANSFERRED_WITHIN = 60, 45, 4
RETURNED_AT_ONCE = 5
# Days between a row and its duplicate, with a reference in common and without.
QUOTED_AGAIN_WITHIN, REPEATED_WITHIN = 120, 3
# A word or number ties two rows if no more than this many rows have it, or this share of a small table's.
RARE, RARE_SHARE, MOST_RARE = 4, 0.15, 60
SAME_WORDS = 0.6  # the share of a duplicate's words that its original has too
MOST_ACCOUNTS = 30
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
ROW, OTHER, LAG = pl.col("row"), pl.col("other"), pl.col("lag")
TIE = ["amount", "token", "is_number"]  # what two rows have in common if they are tied


def _table(*names: str) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(names, pl.Int64))


def _keys(kinds: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Numbers that sort by kind and then by day. Rows without a day count as of the same one."""
    return (kinds.astype(np.int64) << 32) + np.nan_to_num(days).astype(np.int64)


class Related(Lines):
    @cached_property
    def reversals(self) -> pl.DataFrame:
        """The `row` that takes back the `other`, and the `retry` of that payment, or null."""
        rows = self._with_opposites
        if not len(rows) or not (reversing := np.array(sorted(self.cues(rows, "reversal")["reversal"]), np.int64)).size:
            return _table("row", "other", "retry")
        tied = self._tied(reversing, rows).filter(~OTHER.is_in(reversing), ~pl.col("same_way"))
        ranked = tied.filter(LAG.is_between(0, REVERSED_WITHIN)).sort(
            ~pl.col("by_number"), -pl.col("tie"), LAG, ROW, OTHER
        )
        found = _one_to_one(pl.concat([ranked.select("row", "other"), self._only_candidates(reversing, rows)]))
        # A retry may share its words with either row.
        found = found.select("row", "other", reversed_on=self.day[found["row"].to_numpy()])
        later = self._tied(found["other"].to_numpy(), rows).filter("same_way").select("tie", retry=OTHER, other=ROW)
        later = pl.concat(
            [later.join(found, on="other"), tied.select("tie", "row", retry=OTHER).join(found, on="row")],
            how="diagonal",
        )
        later = later.with_columns(lag=pl.lit(self.day[later["retry"].to_numpy()]) - pl.col("reversed_on"))
        later = later.filter(LAG.is_between(0, RETRIED_WITHIN), ~pl.col("retry").is_in(found["other"].implode()))
        retries = _one_to_one(later.sort(LAG, -pl.col("tie"), "row", "retry").select("row", other="retry"))
        return found.select("row", "other").join(retries.rename({"other": "retry"}), on="row", how="left")

    @cached_property
    def transfers(self) -> pl.DataFrame:
        """The `row` in which money left one of the user's accounts, and the `other` in which it reached another."""
        rows = without(self._with_opposites, self.reversals.select("row", "other").to_numpy().ravel())
        if not len(rows):
            return _table("row", "other")
        cued = np.array(sorted(self.cues(rows, "own_transfer")["own_transfer"]), np.int64)
        accounts = self._accounts(rows)
        # Without a column of accounts, both legs have to say what they are.
        rows = cued if accounts.is_empty() else rows
        legs = pl.DataFrame({"row": rows, "amount": self.amount[rows], "day": self.day[rows]}).drop_nans()
        legs = legs.join(accounts, on="row", how="left").filter(pl.len().over("amount", "day") <= MOST_RARE)
        out, into = (legs.filter(self.direction[legs["row"].to_numpy()] == way) for way in (-1, 1))
        days = pl.DataFrame({"lag": np.arange(-1.0, TRANSFERRED_WITHIN + 1)})
        found = out.join(days, how="cross").with_columns(pl.col("day") + LAG)
        found = found.join(into.rename({"row": "other", "account": "to"}), on=["amount", "day"])
        if not accounts.is_empty():
            found = found.filter(pl.col("account") != pl.col("to"))
            found = found.filter(self._are_one_transfer(found, cued)) if found.height else found
        return _one_to_one(found.sort(LAG.abs(), "row", "other")).select("row", "other")

    def _only_candidates(self, reversing: np.ndarray, rows: np.ndarray) -> pl.DataFrame:
        """A reversal that names nothing takes back the only payment of its amount, if that came just before."""
        table = pl.DataFrame(
            {"row": rows, "amount": self.amount[rows], "day": self.day[rows], "way": self.direction[rows]}
        )
        table = table.filter(pl.len().over("amount") <= 3).cast({"row": pl.Int64})
        others = table.filter(~ROW.is_in(reversing)).select("amount", other=ROW, before="day", way=-pl.col("way"))
        found = (
            table.filter(ROW.is_in(reversing))
            .join(others, on=["amount", "way"])
            .filter(pl.col("before") <= pl.col("day"))
        )
        found = found.filter(ROW.is_unique(), pl.col("day") - pl.col("before") <= RETURNED_AT_ONCE)
        return found.select("row", "other").sort("row")

    def later_like(self, row: int, since: int) -> np.ndarray:
        """The first few rows with this `row`'s amount and sign, from the day of another on."""
        rows, keys = self._by_amount_and_day
        first = _keys(self._amount_and_way[row], self.day[since])
        found = rows[np.searchsorted(keys, first) : np.searchsorted(keys, first + RETRIED_WITHIN, "right")]
        first_few = found[: MOST_RARE + 1]
        return first_few[first_few != row][:MOST_RARE]

    def duplicates(self, open_rows: np.ndarray, paired: np.ndarray) -> pl.DataFrame:
        """Each open `row` that repeats a paired `other`. `numbers` are the references that only these two have."""
        rows = self._with_amounts_of(open_rows, paired)
        if len(rows):
            others = self._with_amounts_of(paired, rows)
            is_near = self._are_near(rows, self._amount_number[rows], others, self._amount_number[others])
            quoted = self._quoted_twice(rows[~is_near])
            rows = np.append(rows[is_near], quoted)
        if not len(rows):
            return _table("row", "other")
        # Where many amounts are equal, most rows are near another. Few share a rare word with it.
        rare = self._rare_tokens(rows)
        holder, kind = rare["row"].to_numpy(), rare.select(pl.struct(TIE).rank("dense")).to_series().to_numpy()
        own, theirs = self._holds(rows)[holder], self._holds(paired)[holder]
        is_near = self._are_near(holder[own], kind[own], holder[theirs], kind[theirs])
        is_number = (rare["is_number"] & (rare["count"] == 2)).to_numpy()
        tied = self._tied(holder[own][is_near | is_number[own]], rare=rare).filter("same_way")
        # A third row with that amount and party shows a habit, such as a fare or a standing order.
        alike = tied.filter(pl.col("same_words") >= SAME_WORDS).group_by("row").len("alike")
        tied = tied.filter(self._holds(paired)[tied["other"].to_numpy()])
        if tied.is_empty():
            return tied
        is_repeat = (pl.col("same_words") >= SAME_WORDS) & (pl.col("alike") == 1) & (LAG.abs() <= REPEATED_WITHIN)
        is_copy = self.side.originals[tied["row"].to_numpy()] == self.side.originals[tied["other"].to_numpy()]
        tied = tied.with_columns(is_copy=is_copy).join(alike, on="row", how="left", maintain_order="left")
        tied = tied.with_columns(is_repeat=(is_repeat | pl.col("is_copy") & (pl.col("alike") == 1)).fill_null(False))
        tied = tied.filter(
            pl.col("is_repeat") | pl.col("by_number") & ~(LAG.abs() > QUOTED_AGAIN_WITHIN).fill_null(False)
        )
        reversed_rows = self.reversals["other"].implode()
        return tied.filter(~ROW.is_in(reversed_rows), ~OTHER.is_in(reversed_rows)) if tied.height else tied

    def _are_near(self, rows: np.ndarray, kinds: np.ndarray, others: np.ndarray, their_kinds: np.ndarray) -> np.ndarray:
        """For each of the `rows`, whether one of the `others` is of its kind and of about its day."""
        own, keys = _keys(kinds, self.day[rows]), np.sort(_keys(their_kinds, self.day[others]))
        return np.searchsorted(keys, own - REPEATED_WITHIN) < np.searchsorted(keys, own + REPEATED_WITHIN, "right")

    def _quoted_twice(self, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that have a reference which just one other row has, and that with the same amount."""
        if not len(rows) or (twice := self.numbers(rows).filter(count=2)).is_empty():
            return rows[:0]
        twice = twice.with_columns(amount=self.amount[twice["row"].to_numpy()])
        return rows[self._holds(twice.filter(pl.len().over("token", "amount") == 2)["row"].to_numpy())[rows]]

    def _holds(self, rows: np.ndarray) -> np.ndarray:
        """For every row of the table, whether it is one of these."""
        found = np.zeros(self.side.rows, bool)
        found[rows] = True
        return found

    @cached_property
    def _amount_number(self) -> np.ndarray:
        """For each row, the place of its amount among the table's distinct ones."""
        return np.unique(self.amount, return_inverse=True)[1]

    def _with_amounts_of(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Those of the `rows` that have an amount which one of the `others` has too."""
        number = self._amount_number
        return rows[self._holds(number[others])[number[rows]] & ~np.isnan(self.amount[rows])]

    @cached_property
    def _amount_and_way(self) -> np.ndarray:
        return 3 * self._amount_number + self.direction

    @cached_property
    def _by_amount_and_day(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self._with_opposites
        keys = _keys(self._amount_and_way[rows], self.day[rows])
        order = np.argsort(keys, kind="stable")
        return rows[order], keys[order]

    def remarks(self, rows: np.ndarray) -> dict[int, str]:
        """What to say of the rows in `reversals` and `transfers`; nothing if none of these `rows` can be in them."""
        said: dict[int, str] = {}
        if not self._holds(rows)[self._with_opposites].any():
            return said
        for row, other in self.transfers.iter_rows():
            said[row] = f"a transfer between own accounts, which arrives on {self.date(other)}"
            said[other] = f"a transfer between own accounts, which left on {self.date(row)}"
        for row, other, retry in self.reversals.iter_rows():
            said[row] = f"reverses the payment of {self.date(other)}: the two cancel each other"
            said[other] = f"reversed on {self.date(row)}: the two cancel each other"
            if retry is not None:
                said[other] += f", and it was paid again on {self.date(retry)}"
                said[retry] = f"repeats the payment that was reversed on {self.date(row)}"
        return said

    def date(self, row: int) -> str:
        """Without its year, which a note may not give."""
        day = date(1970, 1, 1) + timedelta(self.day[row])
        return f"{day.day} {MONTHS[day.month - 1]}"

    @cached_property
    def _with_opposites(self) -> np.ndarray:
        """The dated rows whose amount also goes the other way in this table."""
        if not self.is_signed:
            return np.empty(0, np.int64)
        into, out = np.flatnonzero(self.direction > 0), np.flatnonzero(self.direction < 0)
        if not (len(into) and len(out)):
            return np.empty(0, np.int64)
        return self._with_amounts_of(np.flatnonzero(~np.isnan(self.day)), self._with_amounts_of(into, out))

    def _rare_tokens(self, rows: np.ndarray) -> pl.DataFrame:
        """Each rare word or number of these rows, with every `row` that has it and that row's `amount`."""
        most = min(max(RARE, RARE_SHARE * self.side.rows), MOST_RARE)
        is_rare = (pl.col("count") <= most) & (pl.col("token").str.len_bytes() > 1)
        rare = pl.concat(
            tokens.lazy().filter(is_rare).with_columns(ROW.cast(pl.Int64), is_number=is_number)
            for tokens, is_number in ((self.words(rows), False), (self.numbers(rows), True))
        )
        return rare.unique().with_columns(amount=pl.lit(pl.Series(self.amount)).gather(ROW)).collect()

    def _tied(
        self, rows: np.ndarray, others: np.ndarray | None = None, rare: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        """Each `row` and `other` of equal amount that share a rare word or number, and how strong that `tie` is.

        Without `others`, any row of the table may be the other. `rare` are the `_rare_tokens`, if they are at hand.
        """
        rare = self._rare_tokens(rows) if rare is None else rare
        holder = rare["row"].to_numpy()
        theirs = (rare if others is None else rare.filter(self._holds(others)[holder])).select(*TIE, other=ROW)
        shared = rare.filter(self._holds(rows)[holder]).join(theirs, on=TIE).filter(ROW != OTHER)
        found = shared.group_by("row", "other").agg(
            tie=(self.side.rows / pl.col("count")).log().sum().round(6),
            numbers=pl.col("token").filter("is_number", pl.col("count") == 2),
        )
        words = self.readings("words", np.concatenate([found["row"], found["other"]]), "word").unique()
        words = words.select(ROW.cast(pl.Int64), token="word", own=pl.len().over("row"))
        common = found.join(words, on="row").join(words, left_on=["other", "token"], right_on=["row", "token"])
        common = common.group_by("row", "other").agg(
            same_words=pl.len() / pl.min_horizontal("own", "own_right").first()
        )
        found = found.join(common, on=["row", "other"], how="left").sort("row", "other")
        row, other = found["row"].to_numpy(), found["other"].to_numpy()
        return found.with_columns(
            pl.col("same_words").fill_null(0),
            by_number=pl.col("numbers").list.len() > 0,
            lag=pl.Series(self.day[row] - self.day[other], nan_to_null=True),
            same_way=self.direction[row] * self.direction[other] >= 0,
        )

    def _accounts(self, rows: np.ndarray) -> pl.DataFrame:
        """Each `row`'s `account`, in a table that pools several statements."""
        for name, value in (("codes", "code"), ("words", "word")):
            for column in self.side[name]["source"].unique().sort():
                hints = header_hints(column)
                if "account" not in hints or hints & {"party", "payee", "payer", "category"}:
                    continue
                cells = self.side[name].filter(source=column).group_by("row").agg(account=pl.col(value).str.join(" "))
                most = min(MOST_ACCOUNTS, max(2, self.side.rows // 3))
                if cells.height >= 0.9 * self.side.rows and 1 < cells["account"].n_unique() <= most:
                    return cells.cast({"row": pl.Int64}).filter(ROW.is_in(rows))
        return pl.DataFrame(schema={"row": pl.Int64, "account": pl.String})

    def _are_one_transfer(self, legs: pl.DataFrame, cued: np.ndarray) -> pl.Series:
        """Which legs say so, name the other's account, or share a reference."""
        rows = np.concatenate([legs["row"], legs["other"]])
        tokens = pl.concat(
            [
                self.readings(name, rows, value).select("row", token=value)
                for name, value in (("codes", "code"), ("words", "word"))
            ]
        )
        held = {row: set(own) for row, own in tokens.group_by("row").agg("token").iter_rows()}
        numbered = set(self._tied(rows, rows).filter("by_number").select("row", "other").iter_rows())

        def names(row: int, own: str, account: str) -> bool:
            ends = (token.lstrip("xX*.") for token in held[row] - set(own.split()))
            telling = set(account.split()) - set(own.split())
            return any(len(end) >= 4 and (end in telling or (end.isdigit() and account.endswith(end))) for end in ends)

        found = [
            (row, other) in numbered or names(row, account, to) or names(other, to, account)
            for row, other, account, to in legs.select("row", "other", "account", "to").iter_rows()
        ]
        return pl.Series(found) | legs["row"].is_in(cued) | legs["other"].is_in(cued)


def _one_to_one(ranked: pl.DataFrame) -> pl.DataFrame:
    """The first line of each `row` and of each `other`."""
    taken: set[int] = set()
    kept = []
    for at, both in enumerate(ranked.select("row", "other").iter_rows()):
        if taken.isdisjoint(both):
            taken.update(both)
            kept.append(at)
    return ranked[kept]
