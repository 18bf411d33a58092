"""What keeps the suite quick. Work that would come out the same in many tests is done once in each process."""

import copy
import gc
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from er.cli import main
from er.tables import inputs, schema
from er.tracking import store

TESTS = Path(__file__).parent
# Their files are short, so they come last, and no worker is left alone with a long one.
QUICK_FOLDERS = (TESTS / "fields", TESTS / "tables")
# These tests change how cells are read, or check that a second run gives the same result.
READ_AFRESH = (TESTS / "fields", TESTS / "learning", TESTS / "matching/test_match.py")
MOST_REMEMBERED_ROWS = 2000


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make millions of objects and no garbage, so the garbage collector need not look at them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent in QUICK_FOLDERS)


@cache
def remembering(read):
    """`read`, but a call with the very same cells and arguments gets a copy of the earlier answer."""
    answers = {}

    def remembered(frame, *arguments):
        if frame.height > MOST_REMEMBERED_ROWS:
            return read(frame, *arguments)
        key = repr((frame.schema, frame.rows(), arguments))
        if key not in answers:
            answers[key] = read(frame, *arguments)
        return copy.deepcopy(answers[key])

    return remembered


@pytest.fixture(scope="module", autouse=True)
def _tables_are_read_once(request):
    """Reading is nearly half of a small match, and most tests vary something else."""
    with pytest.MonkeyPatch.context() as patch:
        if not any(map(request.path.is_relative_to, READ_AFRESH)):
            patch.setattr(inputs, "read_side", remembering(inputs.read_side))
            patch.setattr(schema, "survey_columns", remembering(schema.survey_columns))
        yield


@pytest.fixture(scope="session")
def _migrate_once(tmp_path_factory):
    migrate, empty = store._brought_up_to_date, []

    def brought_up_to_date(database, path, scratch):
        if store._has_experiments(database):
            return migrate(database, path, scratch)
        if not empty:
            empty.append(migrate(database, path, tmp_path_factory.mktemp("mlflow")))
        return empty[0]

    return brought_up_to_date


@pytest.fixture(scope="module", autouse=True)
def _new_mlflow_databases_are_copies(request, _migrate_once):
    """MLflow takes over a second to make its empty tables. Only the tests of tracking have it do so each time."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name != "tracking":
            patch.setattr(store, "_brought_up_to_date", _migrate_once)
        yield


@pytest.fixture
def er_command(monkeypatch, capfd):
    """Runs `er` with these arguments in this process, and gives what `subprocess.run` would."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["er", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(sys.argv, ended.value.code, *capfd.readouterr())

    return run


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold the time of day, and workers that name a test differently refuse to run."""
    return argname if isinstance(val, bytes) else None
