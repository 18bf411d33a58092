"""A question as the page asks it: a row and its candidates, or a list of alike pairs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from er.fields.comparison import OTHER, PAIR, Level, Role, pairs_of
from er.matching import decision
from er.reviewing.highlight import Marks, PairMentions, mark_pair, read_pair_mentions
from er.reviewing.queue import SPOT_CHECK, alike_pairs, is_duplicate
from er.reviewing.rows import ShownRow, show_rows, table_of
from er.reviewing.session import Snapshot
from er.reviewing.waterfall import Waterfall, waterfalls
from er.tables.ledger import file_name

MOST_CANDIDATES = 4
LEAST_CONFIDENCE = 0.002
# A larger group is shown with one line for each row, and no words marked.
LARGEST_MARKED_GROUP = 8
MOST_ALIKE = 50
_PART_OF_SUM = Level("part", 0, "")


@dataclass(frozen=True)
class ShownCandidate:
    row: ShownRow
    subject: ShownRow  # the row in question, marked against this candidate
    confidence: float | None  # None for a pair that the model never saw
    support: str
    doubt: str
    is_proposed: bool
    verdict: dict | None
    pairs: list[dict[str, Any]]  # what an answer on it stores, but for the verdict
    waterfall: Waterfall | None  # None in a list of pairs, and for the rows of a large group

    @property
    def is_confirmed(self) -> bool:
        return self.verdict is not None and self.verdict["verdict"] == "match"

    @property
    def is_ticked(self) -> bool:
        return self.is_confirmed or (self.is_proposed and (self.confidence or 0) > decision.REVIEW)


@dataclass(frozen=True)
class Question:
    kind: str  # as in the queue; empty for a row opened by hand
    subject: ShownRow
    companions: list[ShownRow]  # the rest of its side, in a group of several against several
    candidates: list[ShownCandidate]
    other_table: str
    is_large: bool
    alike: int  # how many pairs to review have the same reason, with this one
    only_checks_left: bool
    is_contradicted: bool  # whether a contradiction holds back the proposed pair, whatever its confidence


def next_question(snapshot: Snapshot) -> Question | None:
    if snapshot.queue.is_empty():
        return None
    first = snapshot.queue.row(0, named=True)
    proposed = snapshot.queue.head(1) if first["sum"] is None else snapshot.decided.pairs.filter(sum=first["sum"])
    role: Role = "note" if proposed["note"].n_unique() <= proposed["record"].n_unique() else "record"
    if snapshot.decided.pairs.filter(is_duplicate("note"), record=first["record"]).height:
        role = "record"  # the question is about the row that may stand twice
    if role != snapshot.run.linker.cardinality.shared:
        # An answer adds to the row's confirmed partners, so they must be in sight.
        confirmed = snapshot.decided.pairs.filter(confidence=1, **{role: first[role]})
        proposed = pl.concat([proposed.select(PAIR), confirmed.select(PAIR)], how="vertical_relaxed")
    return _question(snapshot, role, first[role], proposed, first["kind"])


def question_about(snapshot: Snapshot, role: Role, row: int, first: int | None = None) -> Question:
    """A row with the partners that it has. `first` is a candidate to put before them."""
    return _question(snapshot, role, row, snapshot.decided.pairs.filter(**{role: row}), "", first)


def _question(
    snapshot: Snapshot, role: Role, row: int, proposed: pl.DataFrame, kind: str, first: int | None = None
) -> Question:
    other, decided = OTHER[role], snapshot.decided
    proposed = proposed.select(PAIR).unique(maintain_order=True)
    listed = list(dict.fromkeys([*([] if first is None else [first]), *proposed[other]]))
    rivals = decided.scored.filter(**{role: row}).filter(~pl.col(other).is_in(listed))
    rivals = rivals.filter(snapshot.allows(rivals)).sort("confidence", other, descending=True)
    # The runner-up is shown however weak it is: that it is weak is worth seeing.
    rivals = rivals.filter((pl.col("confidence") >= LEAST_CONFIDENCE) | (pl.int_range(pl.len()) == 0))
    others = listed + rivals[other].head(max(1, MOST_CANDIDATES - len(listed))).to_list()
    subject, *companions = show_rows(snapshot, role, [row, *proposed[role]]).values()
    is_large = len(listed) > LARGEST_MARKED_GROUP
    return Question(
        kind=kind,
        subject=subject,
        companions=companions,
        candidates=candidates(snapshot, role, [(row, each) for each in others], proposed, kind, not is_large),
        other_table=file_name(table_of(snapshot.run.inputs, other)),
        is_large=is_large,
        alike=alike_pairs(snapshot.queue, decided, role, row).height,
        only_checks_left=kind == SPOT_CHECK and bool((snapshot.queue["kind"] == SPOT_CHECK).all()),
        is_contradicted=bool(decided.pairs.filter(**{role: row})["contradictions"].sum()),
    )


def alike_candidates(snapshot: Snapshot, role: Role, row: int) -> list[ShownCandidate]:
    """The row's pair, and other pairs that wait for review for the same reason."""
    pairs = alike_pairs(snapshot.queue, snapshot.decided, role, row).head(MOST_ALIKE)
    return candidates(snapshot, role, pairs.select(role, OTHER[role]).rows(), pairs)


def candidates(
    snapshot: Snapshot,
    role: Role,
    offered: Sequence[tuple[int, int]],
    proposed: pl.DataFrame | None = None,
    kind: str = "",
    with_marks: bool = True,
) -> list[ShownCandidate]:
    """`offered` holds a row in question and a candidate for it. `proposed` are the pairs that the match suggests."""
    if not offered:
        return []
    other, model = OTHER[role], snapshot.run.model.name
    partners = defaultdict(list)  # of each proposed candidate: in a group it may have several
    for row, candidate in () if proposed is None else proposed.select(role, other).rows():
        partners[candidate].append(row)
    # In a group of several against several, a candidate may be paired with a companion of the row in question only.
    weighed = _weighed(
        snapshot, role, [(row if row in partners.get(it, [row]) else partners[it][0], it) for row, it in offered]
    )
    own = show_rows(snapshot, role, [*weighed[role], *(row for rows in partners.values() for row in rows)])
    theirs = show_rows(snapshot, other, weighed[other])
    judged = snapshot.verdicts.join(weighed.select(PAIR), on=PAIR, how="semi").iter_rows(named=True)
    verdicts = {(each[role], each[other]): each for each in judged}
    marks: Iterable[dict[str, Marks]] = [{"record": {}, "note": {}}] * len(offered)
    charts: Sequence[Waterfall | None] = [None] * len(offered)
    if with_marks:
        mentions = read_pair_mentions(snapshot.run.inputs, pairs_of(weighed))
        marks = _marks(snapshot, weighed, mentions)
        if len({row for row, _ in offered}) == 1:
            charts = waterfalls(snapshot.run, pairs_of(weighed), mentions)
    found = []
    for (asked, number), pair, marked, chart in zip(offered, weighed.iter_rows(named=True), marks, charts, strict=True):
        row, verdict, paired = theirs[number], verdicts.get((pair[role], number)), partners.get(number, [asked])
        # A spot check that is corrected later stays one.
        was_check = verdict is not None and verdict["spot_check"] and verdict["model"] == model
        stored = {"confidence": pair["confidence"], "model": model}
        stored["spot_check"] = was_check or (kind == SPOT_CHECK and number in partners)
        support, _, doubt = pair["reason"].partition("; but ")
        elsewhere = [each for each in row.partners if each.number not in paired]
        found.append(
            ShownCandidate(
                row=replace(row.marked(marked[other]), partners=elsewhere),
                subject=own[asked].marked(marked[role] if asked == pair[role] else {}),
                confidence=pair["confidence"],
                support=support,
                doubt=doubt,
                is_proposed=number in partners,
                verdict=verdict,
                pairs=[{f"{each.side}_id": each.id for each in (own[mine], row)} | stored for mine in paired],
                waterfall=chart,
            )
        )
    return found


def _weighed(snapshot: Snapshot, role: Role, offered: list[tuple[int, int]]) -> pl.DataFrame:
    """The pairs' levels, `reason`, `confidence` and `sum`, whether or not the search had found them."""
    run = snapshot.run
    table = run.linker.explain(pairs_of(pl.DataFrame(offered, [role, OTHER[role]], orient="row")))
    chosen = snapshot.decided.pairs.select(*PAIR, "sum", sure="confidence", said="reason", held="contradictions")
    for known in (chosen, run.decided.scored.select(*PAIR, "confidence")):
        known = known.filter(pl.col(role).is_in([row for row, _ in offered]))
        table = table.join(known, on=PAIR, how="left", maintain_order="left")
    by_model = pl.col("sure") < 1
    # The result names a difference in the amounts without a "but", even where that is what holds the pair back.
    is_as_plain = (pl.col("held") == 0) | pl.col("said").str.contains("; but ")
    return table.with_columns(
        confidence=pl.when(by_model).then("sure").otherwise("confidence"),
        reason=pl.when(by_model & is_as_plain | pl.col("sum").is_not_null()).then("said").otherwise("reason"),
    )


def _marks(snapshot: Snapshot, weighed: pl.DataFrame, mentions: PairMentions) -> Iterator[dict[str, Marks]]:
    """For each pair, the marks of its record and of its note."""
    levels_by_name, (records, notes, links) = snapshot.run.linker.levels, mentions
    for pair in weighed.iter_rows(named=True):
        levels = {name: levels.each[pair[f"level:{name}"]] for name, levels in levels_by_name.items()}
        # A difference that the reason passes over as harmless is not marked either.
        doubt = pair["reason"].partition("; but ")[2]
        levels = {name: level for name, level in levels.items() if level.agrees or _is_said(level, doubt)}
        if pair["sum"] is not None:
            levels["amount:"] = _PART_OF_SUM
        yield dict(zip(PAIR, mark_pair(records[pair["record"]], notes[pair["note"]], levels, links), strict=True))


def _is_said(level: Level, sentence: str) -> bool:
    return all(words in sentence for words in re.split(r"\{\w+\}", level.phrase))
