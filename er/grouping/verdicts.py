"""What people have said of pairs of one table's rows, as constraints on its clusters."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from er.messages import Alert, Tell, some
from er.tables.inputs import Input, Inputs
from er.workspace.verdict_table import IDS
from er.workspace.verdicts import Verdicts

NO_VERDICTS = pl.DataFrame(schema=dict.fromkeys((*IDS, "verdict"), pl.String))


def read_verdicts(table: Input, workspace: Path, tell: Tell) -> pl.DataFrame:
    """The confirmed and rejected pairs of which both rows stand in this table, the newest first."""
    store = Verdicts(workspace)
    if not store.path.exists():
        return NO_VERDICTS
    inputs = Inputs(table, replace(table, label="right"), "left")
    for notice in store.labels(inputs).notices:
        tell(notice)
    pairs = store.current(inputs).drop_nulls(IDS).reverse()
    pairs = pairs.select("verdict", left_id=pl.min_horizontal(IDS), right_id=pl.max_horizontal(IDS))
    pairs = pairs.unique(IDS, keep="first", maintain_order=True)
    return pairs.filter(pl.col("verdict") != "unsure", pl.col("left_id") != pl.col("right_id")).select(*IDS, "verdict")


class Constraints:
    """Disjoint sets of nodes, of which some must never be joined."""

    def __init__(self, nodes: int) -> None:
        self._parent = np.arange(nodes)
        self._barred: defaultdict[int, set[int]] = defaultdict(set)

    def join(self, one: int, other: int) -> bool:
        """False, and nothing changes, if they must stay apart."""
        one, other = self._root(one), self._root(other)
        if other in self._barred.get(one, ()):
            return False
        if one != other:
            self._parent[other] = one
            for third in self._barred.pop(other, ()):
                self._barred[third].remove(other)
                self.keep_apart(one, third)
        return True

    def keep_apart(self, one: int, other: int) -> bool:
        """False, and nothing changes, if they are joined."""
        one, other = self._root(one), self._root(other)
        if one != other:
            self._barred[one].add(other)
            self._barred[other].add(one)
        return one != other

    def allow(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Which of these pairs may be joined."""
        sets = self.sets()
        barred = [first << 32 | second for first, others in self._barred.items() for second in others]
        return ~np.isin(sets[one] << 32 | sets[other], barred)

    def sets(self) -> np.ndarray:
        """For each node, a number that it shares with the others of its set."""
        while not np.array_equal(above := self._parent[self._parent], self._parent):
            self._parent = above
        return above

    def _root(self, node: int) -> int:
        while (parent := self._parent[node]) != node:
            self._parent[node] = node = self._parent[parent]
        return int(node)


def constrain(ids: pl.Series, of_row: np.ndarray, verdicts: pl.DataFrame, tell: Tell) -> tuple[Constraints, np.ndarray]:
    """The constraints, and each row's node in them. `of_row` gives each row's number among the distinct rows.

    A judged row has a node of its own, as a person may tell identical rows apart.
    """
    judged = pl.concat([verdicts[name] for name in IDS]).unique().sort()
    first, node = int(of_row.max()) + 1, of_row.copy()
    places = judged.replace_strict(ids, np.arange(len(ids)), return_dtype=pl.Int64).to_numpy()
    node[places] = first + np.arange(len(judged))
    constraints, node_of = Constraints(first + len(judged)), dict(zip(judged, node[places].tolist(), strict=True))
    overruled = [
        f"{one} with {other} ({verdict})"
        for one, other, verdict in verdicts.iter_rows()
        if not (constraints.join if verdict == "match" else constraints.keep_apart)(node_of[one], node_of[other])
    ]
    if overruled:
        tell(Alert(f"Later verdicts contradict these, so they were not obeyed: {some(pl.Series(overruled))}."))
    for place in places:
        constraints.join(of_row[place], node[place])
    return constraints, node
