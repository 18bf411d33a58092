"""A trained model as an MLflow pyfunc. MLflow keeps a copy of this file with each model, and runs it on loading."""

import json
from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from er.tables.frames import as_polars
from er.teaching.scoring import score_pairs
from er.workspace.models import load_version


class PairScorer(PythonModel):
    """Takes one row per pair, with the `left_*` and `right_*` columns of a result, and gives each a `confidence`."""

    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self.version = load_version(Path(context.artifacts["version"]))
        self.described = json.loads(Path(context.artifacts["tables"]).read_text(encoding="utf-8"))

    # MLflow reads type hints here as a schema, and the columns differ from model to model.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        return score_pairs(as_polars(model_input), self.version, **self.described).to_frame().to_pandas()


set_model(PairScorer())
