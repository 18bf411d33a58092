"""A payment that stands twice in its table, as a duplicate or as a retry: which of the two keeps the partner."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from er.arrays import without
from er.fields.comparison import PAIR, among, pairs_of
from er.matching.classifier import Model
from er.matching.contradictions import MONTH, MONTH_SLACK, WEEK, Contradiction
from er.matching.decision import REVIEW, Decisions, reported
from er.matching.related import Related
from er.trees import with_features

if TYPE_CHECKING:
    from er.matching.linker import Linker

# A duplicate fits the partner as well as its original does, within this weight, apart from its date.
AS_GOOD = 2.5
LATE = int(Contradiction.DATE | Contradiction.PERIOD)
# Without a reference, a row in the cheapest share of its table is as likely a second purchase.
SMALL_PURCHASES = 0.25
MOST_RESCORED = 20_000  # pairs
IS_SETTLED = pl.col("confidence") == 1


class Line(NamedTuple):
    """A chosen pair outside any group, seen from one side."""

    at: int
    partner: int
    is_accepted: bool
    is_settled: bool  # by a person
    is_contradicted: bool


class Repeats:
    """Changes the chosen pairs for the repeated rows of one `side`."""

    def __init__(
        self, linker: "Linker", decisions: Decisions, model: Model, side: str, related: dict[str, Related]
    ) -> None:
        self.linker, self.decisions, self.model, self.side = linker, decisions, model, side
        self.across = PAIR[side == "record"]
        self.own, self.theirs = related[side], related[self.across]
        self._dropped: set[int] = set()
        self._added: list[dict] = []
        # For each row that keeps the partner: the line it may improve on, that partner, and the row to set aside.
        self._kept: dict[int, tuple[int, int, int]] = {}

    def pairs(self) -> pl.DataFrame:
        """A duplicate's pair `is_repeat`."""
        pairs = self.decisions.pairs
        if self.own.reversals.height:
            self._follow_retries()
        if not self.linker.cardinality.shared:
            self._offer_duplicates()
        if self._kept:
            self._accept_without_rivals()
        if not self._added:
            return pairs
        added = pl.DataFrame(self._added, infer_schema_length=None).cast(
            {name: pairs[name].dtype for name in (*PAIR, "contradictions")}
        )
        return pl.concat(
            [pairs[without(np.arange(pairs.height), np.fromiter(self._dropped, np.int64))], added],
            how="diagonal_relaxed",
        )

    def _lines(self, rows: np.ndarray) -> dict[int, Line]:
        wanted = self.decisions.pairs.with_row_index().filter(pl.col(self.side).is_in(rows))
        found = wanted.filter(pl.col("sum").is_null(), pl.col(self.side).is_unique()).select(
            self.side, "index", self.across, pl.col("decision") == "match", IS_SETTLED, pl.col("contradictions") > 0
        )
        return {row: Line(*rest) for row, *rest in found.iter_rows()}

    def _compared(self, rows: list[int], partners: list[int]) -> list[dict | None]:
        """Each pair's features and `reason`, or None if a verdict or a rule bars it."""
        table = pl.DataFrame(
            {self.side: rows, self.across: partners}, dict.fromkeys((self.side, self.across), pl.Int64)
        )
        pairs, labels = pairs_of(table.unique().sort("note", "record")), self.linker.labels
        pairs = labels.allowed(pairs, None)
        pairs = pairs.take(self.linker.limit(pairs)) if self.linker.limit and pairs.size else pairs
        if not pairs.size:
            return [None] * len(rows)
        found = with_features(
            self.linker.explain(pairs), "date_weight", "time_weight", "words_weight", "code_weight", fill=0
        )
        undated = pl.col("weight") - pl.col("date_weight") - pl.col("time_weight")
        found = found.select(
            *PAIR,
            "weight",
            "contradictions",
            "reason",
            undated=undated,
            shares_party=pl.max_horizontal("words_weight", "code_weight") > 1,
        )
        known = {(each[self.side], each[self.across]): each for each in found.iter_rows(named=True)}
        return [known.get(pair) for pair in zip(rows, partners, strict=True)]

    def _add(self, compared: dict, confidence: float, decision: str = "review", **more: object) -> None:
        said = {name: compared[name] for name in (*PAIR, "contradictions", "reason")}
        self._added.append(said | {"confidence": confidence, "decision": decision, "ambiguous": False} | more)

    def _with_retries(self, reversals: pl.DataFrame, paired: set[int]) -> pl.DataFrame:
        """A retry that has no word in common with the bounced row may still name that row's partner."""
        lines = self._lines(reversals.filter(pl.col("retry").is_null())["other"].to_numpy())
        offers = [
            (reversal, row, lines[bounced].partner)
            for reversal, bounced, _ in reversals.iter_rows()
            if bounced in lines
            for row in self.own.later_like(bounced, reversal).tolist()
            if row not in paired
        ]
        retries: dict[int, int] = {}
        taken: set[int] = set()
        for (reversal, row, _), found in zip(
            offers, self._compared([each[1] for each in offers], [each[2] for each in offers]), strict=True
        ):
            if found and found["shares_party"] and not found["contradictions"] & ~LATE and row not in taken:
                taken.add(retries.setdefault(reversal, row))
        named = pl.Series([retries.get(row) for row in reversals["row"]], dtype=pl.Int64)
        return reversals.with_columns(pl.col("retry").fill_null(named))

    def _follow_retries(self) -> None:
        """A partner stays with a payment that bounced only where its own table tells of that too."""
        paired = set(self.decisions.pairs[self.side])
        retried = self._with_retries(self.own.reversals, paired).drop_nulls("retry")
        lines = self._lines(retried.to_numpy().ravel())
        partners = np.array([line.partner for line in lines.values()], np.int64)
        wording = self.theirs.readings("wording", partners, "void")
        failed = self.theirs.cues(partners, "reversal")["reversal"] | set(wording.filter(pl.col("void") >= 0.5)["row"])
        moves = []
        for reversal, bounced, retry in retried.iter_rows():
            if (line := lines.get(bounced)) and not line.is_settled:
                if line.partner not in failed and not {reversal, retry} <= paired:
                    moves.append((line, retry, reversal not in paired and retry not in paired))
            elif (line := lines.get(retry)) and not line.is_accepted and bounced not in paired:
                self._kept[retry] = line.at, line.partner, bounced
        compared = self._compared([retry for _, retry, _ in moves], [line.partner for line, *_ in moves])
        for (line, _, is_free), with_retry in zip(moves, compared, strict=True):
            chosen = self.decisions.pairs.row(line.at, named=True)
            self._dropped.add(line.at)
            if is_free and with_retry:
                self._add(with_retry, min(chosen["confidence"], 0.5))
            else:
                self._add(chosen, chosen["confidence"], ambiguous=chosen["ambiguous"])

    def _offer_duplicates(self) -> None:
        pairs, own = self.decisions.pairs, self.own
        rows, partners = pairs[self.side].to_numpy().astype(np.int64), pairs[self.across].to_numpy()
        is_alone = pairs["sum"].is_null().to_numpy() & (np.bincount(partners)[partners] == 1)
        # A row whose pair is contradicted has no partner of its own to speak of.
        is_weak = is_alone & ((pairs["decision"] == "review") & (pairs["contradictions"] > 0)).to_numpy()
        found = own.duplicates(without(np.arange(own.side.rows), rows[~is_weak]), rows[is_alone & ~is_weak])
        if found.is_empty():
            return
        lines = self._lines(found.select("row", "other").to_numpy().ravel())
        found = found.filter(pl.col("other").is_in(list(lines))).sort(
            "by_number", "tie", descending=True, maintain_order=True
        )
        wanted = [lines[other].partner for other in found["other"]]
        compared = self._compared([*found["row"], *found["other"]], wanted * 2)
        quoted_by: dict[str, int] = {}
        if found["by_number"].any():
            quoted_by = dict(self.theirs.numbers(np.array(wanted)).filter(count=1).select("token", "row").iter_rows())
        small = np.nanquantile(own.amount, SMALL_PURCHASES)
        taken = {each[self.side] for each in self._added}
        for each, again, first in zip(found.iter_rows(named=True), compared, compared[found.height :], strict=False):
            row, other, line = each["row"], each["other"], lines[each["other"]]
            if not (again and first) or taken & {row, other} or line.at in self._dropped:
                continue
            is_quoted = any(quoted_by.get(number) == line.partner for number in each["numbers"])
            is_repeat = each["is_repeat"] and (each["is_copy"] or own.amount[row] >= small) and row not in lines
            fits = again["undated"] >= first["undated"] - AS_GOOD and not again["contradictions"] & ~LATE
            if fits and (is_repeat or (is_quoted and not self._is_standing(row, other, line.partner))):
                taken |= {row, other}
                self._dropped.update([lines[row].at] if row in lines else [])
                self._name_duplicate(each, line, first, again, is_quoted)

    def _is_standing(self, row: int, other: int, partner: int) -> bool:
        """Whether the two may be months of a standing payment, whose reference is a contract's and no invoice's."""
        lag = abs(self.own.day[row] - self.own.day[other])
        # A note is written when its payment is made, and an invoice some time before.
        is_noted_then = abs(self.theirs.day[partner] - self.own.day[other]) <= 3 or np.isnan(self.theirs.day[partner])
        is_periodic = lag % WEEK == 0 or abs(lag - max(np.rint(lag / MONTH), 1) * MONTH) <= MONTH_SLACK
        return bool(lag and is_periodic and is_noted_then)

    def _name_duplicate(self, found: dict, line: Line, first: dict, again: dict, is_quoted: bool) -> None:
        row, other, day = found["row"], found["other"], self.own.day
        chosen = self.decisions.pairs.row(line.at, named=True)
        is_open = not (line.is_accepted or line.is_contradicted)
        is_earlier = (
            row < other if found["is_copy"] else day[row] < day[other] and again["weight"] >= first["weight"] - 1
        )
        if is_open and is_earlier:
            row, other, first, again = other, row, again, first
            self._dropped.add(line.at)
            self._add(first, chosen["confidence"], ambiguous=chosen["ambiguous"])
        if is_open and (is_quoted or found["is_copy"]):
            self._kept[other] = line.at, line.partner, row
        original = "an identical row" if found["is_copy"] else "another row"
        if not (found["is_copy"] or np.isnan(day[other])):
            original = f"the row of {self.own.date(other)}"
        reason = f"likely a duplicate of {original}, which has this partner; {again['reason']}"
        self._add(again, REVIEW, reason=reason, is_repeat=self.side)

    def _accept_without_rivals(self) -> None:
        """Score the kept pairs again, as if the rows that are set aside were not there."""
        scored, cardinality = self.decisions.scored, self.linker.cardinality
        kept = pl.DataFrame(
            [(row, *rest) for row, rest in self._kept.items()], [self.side, "at", self.across, "aside"], orient="row"
        )
        # The classifier also sees what share of the rows is sure, which a sample shows as well.
        step = scored.height // MOST_RESCORED + 1
        is_near = pl.any_horizontal(pl.col(name).is_in(kept[name].to_numpy()) for name in PAIR)
        rest = scored.filter(is_near | (pl.col("note") % step == 0), ~pl.col(self.side).is_in(kept["aside"].to_numpy()))
        if rest.is_empty():
            return
        rest = rest.with_columns(marginal_log_odds=cardinality.marginal_log_odds(rest))
        sampled = replace(cardinality, record_rows=cardinality.most_pairs // step) if step > 1 else cardinality
        again = self.model.score(rest, sampled).select(*PAIR, "contradictions", reported(pl.col("confidence")))
        sure = again.filter(pl.col("confidence") >= self.decisions.threshold, contradictions=0)
        sure = sure.filter(among(pairs_of(sure), kept), ~among(pairs_of(sure), self.linker.labels.doubted))
        rows, partners = sure[self.side].to_list(), sure[self.across].to_list()
        found = zip(rows, sure["confidence"], self._compared(rows, partners), strict=True)
        accepted = {row: (compared, confidence) for row, confidence, compared in found if compared}
        self._added = [each for each in self._added if each[self.side] not in accepted]
        for row, (compared, confidence) in accepted.items():
            self._dropped.add(self._kept[row][0])
            self._add(compared, confidence, "match")
