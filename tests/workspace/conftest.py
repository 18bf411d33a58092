import pytest

import er

from .months import files


@pytest.fixture
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def january(in_own_folder):
    """The result of January, which is closed."""
    return er.close(*files("jan"), "2025-01")
