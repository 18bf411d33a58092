"""A trained model as an MLflow pyfunc. MLflow keeps a copy of this file with each model, and runs it on loading."""

import json
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from er.errors import UserError
from er.tables.frames import as_polars
from er.teaching.scoring import decide_pairs
from er.teaching.signature import accept_any_frame
from er.workspace.models import load_version


class PairScorer(PythonModel):
    """Takes the `left_*` and `right_*` columns of a result, and gives their `confidence`, `decision` and `reason`."""

    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self.version = load_version(Path(context.artifacts["version"]))
        self.described = json.loads(Path(context.artifacts["tables"]).read_text(encoding="utf-8"))
        accept_any_frame()

    # MLflow reads type hints here as a schema, and the columns differ from model to model.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        try:
            return decide_pairs(as_polars(model_input), self.version, **self.described).to_pandas()
        except UserError as error:
            # MLflow's server hides the message of any other exception from its client.
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(PairScorer())
