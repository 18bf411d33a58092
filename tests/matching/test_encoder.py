import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
from huggingface_hub.constants import HF_HUB_CACHE

from er.matching import encode
from er.matching.embeddings import REVISIONS
from er.settings import DEFAULT_ENCODER

OFFLINE = """
import sys, polars as pl
from pathlib import Path
from er.matching import embeddings as encoder
from er.settings import DEFAULT_ENCODER

def first_value():
    encoder._load.cache_clear()
    encoder._remembered.cache_clear()
    return encoder.encode(pl.Series(["Kestrel Bakery"]), DEFAULT_ENCODER)[0, 0]

cache, other = Path(sys.argv[1]), "0" * 40
(cache / "refs").mkdir()
(cache / "refs" / "main").write_text(other)
print(first_value())  # the main branch has moved on
(cache / "snapshots" / encoder.REVISIONS[DEFAULT_ENCODER]).rename(cache / "snapshots" / other)
print(first_value())  # only another revision was ever downloaded
"""


def test_offline_the_pinned_revision_loads_or_else_the_one_at_hand(tmp_path):
    expected = encode(pl.Series(["Kestrel Bakery"]), DEFAULT_ENCODER)[0, 0]
    name = "models--" + DEFAULT_ENCODER.replace("/", "--")
    snapshot = Path(name, "snapshots", REVISIONS[DEFAULT_ENCODER])
    shutil.copytree(HF_HUB_CACHE / snapshot, tmp_path / snapshot)
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", OFFLINE, tmp_path / name], env=environment, text=True)
    assert [abs(float(value) - expected) < 1e-5 for value in printed.split()] == [True, True]
