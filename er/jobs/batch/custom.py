"""Step 2 with the user's own function."""

import hashlib
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from er.errors import UserError
from er.fields.amount.cells import read_amounts
from er.fields.date.cells import read_dates
from er.jobs.batch.job import SIDES
from er.jobs.batch.readers import Readers, SideReader, users_columns
from er.jobs.batch.scoring import CHOSEN, Outcome, are_within, unit_linker
from er.jobs.batch.sql import ID, IDS
from er.jobs.batch.units import Unit
from er.matching import Cardinality
from er.settings import Settings
from er.tables.columns import Kind
from er.tables.frames import as_polars
from er.tables.table import pair_column


@dataclass(frozen=True)
class UserFunction:
    """Workers import it by name, so it needs no pickling."""

    name: str  # "module:function"
    folders: tuple[Path, ...]

    def load(self) -> Callable[..., Any]:
        module, _, function = self.name.partition(":")
        sys.path[:0] = [str(folder) for folder in self.folders if str(folder) not in sys.path]
        try:
            with redirect_stdout(sys.stderr):
                found = getattr(import_module(module), function)
        except Exception as error:
            raise UserError(
                f"Cannot load the scorer {self.name}: {type(error).__name__}: {error}. "
                "Its module must be beside the job file, in the current folder, or installed."
            ) from None
        if not callable(found):
            raise UserError(f"The scorer {self.name} is not a function.")
        return found

    def file(self, top: bool = False) -> Path:
        """The file of its module, or of that module's top package."""
        self.load()
        module = self.name.partition(":")[0]
        return Path(getattr(sys.modules[module.partition(".")[0] if top else module], "__file__", None) or "")

    def local_code(self) -> list[str]:
        """The module or package, if it lies with the job and so must be sent to a cluster."""
        file = self.file(top=True)
        code = file.parent if file.name == "__init__.py" else file
        return [str(code)] if code.parent in self.folders else []


@dataclass(frozen=True)
class CustomScorer:
    readers: Readers
    settings: Settings
    function: UserFunction

    def __call__(self, unit: Unit) -> Outcome:
        pairs = self._search(unit) if unit.pairs is None else unit.pairs
        if pairs.is_empty():
            return Outcome(CHOSEN.to_frame())
        candidates = pairs.with_columns(segment=pl.lit(unit.segment))
        for side in SIDES:
            rows = _typed(getattr(unit, side), getattr(self.readers, side))
            candidates = candidates.join(rows, on=f"{side}_id", how="left", maintain_order="left", suffix="_column")
        function = self.function.load()
        try:
            # Standard output may be carrying the result.
            with redirect_stdout(sys.stderr):
                answer = function(unit.segment, candidates.to_pandas())
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[:2][-1]
            raise UserError(
                f"The scorer {self.function.name} failed on {unit}, at {Path(place.filename).name} line "
                f"{place.lineno}: {type(error).__name__}: {error}"
            ) from None
        return Outcome(self._checked(answer, pairs), pairs.height)

    def fingerprint(self) -> str:
        file = self.function.file()
        source = hashlib.sha256(file.read_bytes() if file.is_file() else b"").hexdigest()
        return repr((self.readers, self.settings, self.function.name, source))

    def _search(self, unit: Unit) -> pl.DataFrame:
        inputs = self.readers.inputs(unit)
        cardinality = Cardinality.of(inputs, self.settings.cardinality)
        if (linker := unit_linker(inputs, cardinality, None, verdicts=unit.verdicts)) is None:
            return pl.DataFrame()
        linker.candidates(self.settings.encoder)
        pairs = inputs.with_ids(linker.compared()).select(IDS).sort(IDS)
        return pairs.filter(are_within(pairs, unit))

    def _checked(self, answer: Any, pairs: pl.DataFrame) -> pl.DataFrame:
        def fault(what: str) -> UserError:
            return UserError(f"The scorer {self.function.name} {what}.")

        matches = answer.get("matches") if isinstance(answer, Mapping) else answer
        try:
            rows = pl.DataFrame(matches) if isinstance(matches, list) else as_polars(matches)
        except UserError:
            raise fault('must return the matching rows as a frame, or a dict with them under "matches"') from None
        if rows.is_empty():
            return CHOSEN.to_frame()
        if not set(IDS) <= set(rows.columns):
            raise fault("must keep the columns left_id and right_id")
        defaults = {"confidence": 1.0, "decision": "match"}
        given = (
            pl.col(name) if name in rows.columns else pl.lit(value).alias(name) for name, value in defaults.items()
        )
        rows = rows.select(*IDS, *given, sum=None, difference=None).cast(CHOSEN, strict=False)
        if not rows["confidence"].is_between(0, 1).fill_null(False).all():
            raise fault("must give each confidence as a number from 0 to 1")
        if not rows["decision"].is_in(["match", "review"]).fill_null(False).all():
            raise fault('must give each decision as "match" or "review"')
        if (strangers := rows.join(pairs, on=IDS, how="anti")).height:
            raise fault(f"returned the pair {strangers.select(IDS).row(0)}, which is not among its candidates")
        return rows.unique(IDS, keep="first", maintain_order=True)


def _typed(rows: pl.DataFrame, reader: SideReader) -> pl.DataFrame:
    """Amounts as floats and dates as datetimes, whichever file or database they came from."""
    kinds = {column.name: column.kind for column in reader.schema.columns}
    columns = [rows[ID].alias(f"{reader.label}_id")]
    for column in users_columns(rows).drop(reader.id_column or [], strict=False):
        if column.dtype == pl.String and kinds.get(column.name) == Kind.amount:
            typed = read_amounts(column)["value"]
        elif column.dtype == pl.String and kinds.get(column.name) == Kind.date:
            moment = pl.col("date").cast(pl.Datetime) + pl.duration(minutes=pl.col("minute").fill_null(0))
            typed = read_dates(column, reader.date_order).select(moment).to_series()
        else:
            typed = column.cast(pl.Float64) if column.dtype.is_decimal() else column
        columns.append(typed.alias(pair_column(reader.label, column.name)))
    return pl.DataFrame(columns)
