"""What the registered model takes and gives, as MLflow is told."""

from functools import cache, wraps
from typing import Any

import pandas as pd
from mlflow.models import ModelSignature
from mlflow.pyfunc import PyFuncModel
from mlflow.types import ColSpec, Schema

from er.tables.columns import Kind
from er.tables.frames import as_polars, as_text
from er.tables.inputs import Inputs
from er.teaching.scoring import ANSWER, pair_columns
from er.workspace.verdict_table import IDS

MARK = "er_version"  # the key in a model's metadata that shows it to be ours
# Invented, because a model reaches a server before the user's rows may.
_EXAMPLES: dict[str, str] = {
    Kind.amount: "120.50",
    Kind.date: "2024-01-24",
    Kind.time: "09:30",
    Kind.code: "INV-1042",
    Kind.name: "Example Trading Ltd",
    Kind.text: "Example Trading Ltd, INV-1042, 120.50 on 24 January 2024",
    Kind.currency: "CHF",
}


def signature(inputs: Inputs) -> ModelSignature:
    """Every cell is text. Under any other type, MLflow would read 007 in a CSV request as 7, and 1.200 as 1.2."""
    cells = [ColSpec("string", name) for table in (inputs.left, inputs.right) for name in pair_columns(table).values()]
    return ModelSignature(
        Schema([*(ColSpec("string", name, required=False) for name in IDS), *cells]),
        Schema([ColSpec("double" if dtype.is_float() else "string", name) for name, dtype in ANSWER.items()]),
    )


def input_example(inputs: Inputs) -> pd.DataFrame:
    """One pair, with the most important column of each kind filled in."""
    line: dict[str, str | None] = dict.fromkeys(IDS, "1")
    for table in (inputs.left, inputs.right):
        filled = {each.name: cell for kind, cell in _EXAMPLES.items() for each in table.schema.of(kind)[:1]}
        line |= {shown: filled.get(name) for name, shown in pair_columns(table).items()}
    return pd.DataFrame([line], dtype=object)


@cache
def accept_any_frame() -> None:
    """Let our models, and no others, take a result of `er.match` as it is.

    MLflow checks a signature before the model sees its input, and refuses Polars frames and columns of numbers or
    dates. It has no hook for converting them first, so its `predict` is wrapped.
    """
    checked = PyFuncModel.predict

    @wraps(checked)
    def predict(self: PyFuncModel, data: Any, *arguments: Any, **keywords: Any) -> Any:
        if MARK in (getattr(self.metadata, "metadata", None) or {}) and not isinstance(data, dict | list):
            pairs, wanted = as_text(as_polars(data)), self.metadata.get_input_schema().input_names()
            data = pairs.select(name for name in wanted if name in pairs.columns).to_pandas()
        return checked(self, data, *arguments, **keywords)

    PyFuncModel.predict = predict  # type: ignore[method-assign]
