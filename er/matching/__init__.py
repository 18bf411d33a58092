"""Entity resolution between two tables: a Fellegi-Sunter linker whose match weights feed a boosted classifier.

Commands use the names listed here, and nothing else from inside this package.
"""

from er.matching.blocking import Extent
from er.matching.cardinality import Cardinality
from er.matching.classifier import Model, shipped_model
from er.matching.decision import Decisions, Evidence
from er.matching.differences import left_difference, once_per_group
from er.matching.embeddings import encode
from er.matching.explain import MatchWeight
from er.matching.features import pair_features
from er.matching.labels import Labels
from er.matching.linker import Limit, Linker
from er.matching.reconciliation import Difference, difference_between, reconcile
from er.matching.remarks import table_remarks
from er.matching.result import RESULT_COLUMNS, result_table, summary, unpaired_rows
from er.matching.rules import HardRules, read_rules

# fmt: off
__all__ = [
    "RESULT_COLUMNS", "Cardinality", "Decisions", "Difference", "Evidence", "Extent", "HardRules", "Labels", "Limit",
    "Linker", "MatchWeight", "Model", "decision", "difference_between", "encode", "left_difference", "limits",
    "once_per_group", "pair_features", "read_rules", "reconcile", "result_table", "shipped_model", "summary",
    "table_remarks", "unpaired_rows",
]
# fmt: on
