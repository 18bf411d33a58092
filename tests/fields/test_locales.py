import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import polars as pl
import pytest

import er
from er.fields.locales import CLDR_FILE, FOLDER, languages, lists_in, pattern, phrases
from er.fields.locales.build import build

ESPERANTO = """
[cues]
fee = "kotizo"

[direction]
received = "ricevis"

[relative.days]
-1 = "hieraŭ"

[dates.months]
8 = "aŭgusto"

[currencies.names]
EUR = "eŭroj"

[headers]
balance = "restaĵo"

[tables]
no_value = "nenio"
"""
READ_ESPERANTO = """
import datetime, json
import polars as pl
from er.fields.scan import scan
from er.fields.summary import summarise
from er.tables.headers import header_hints
from er.tables.cells import blank_missing

notes = pl.Series(["ricevis 500 eŭroj hieraŭ, kotizo 4", "12 aŭgusto 2024"])
found = scan(notes, pl.Series([datetime.date(2025, 3, 12)] * 2))
read = summarise(found, 2, notes).select("currency", "fee", "date").rows()
blank = blank_missing(pl.DataFrame({"cell": ["Nenio"]})).item()
print(json.dumps([read, found.directions["direction"].to_list(), list(header_hints("Restaĵo")), blank]))
"""


def content_of(language):
    return tomllib.loads((FOLDER / f"{language}.toml").read_text(encoding="utf-8"))


def test_a_language_is_added_by_adding_one_file(tmp_path):
    shutil.copytree(Path(er.__file__).parent, tmp_path / "er")
    (tmp_path / "er/fields/locales/eo.toml").write_text(ESPERANTO, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", READ_ESPERANTO], cwd=tmp_path, env=environment)
    assert json.loads(printed) == [[["EUR", 4.0, "2025-03-11"], [None, None, "2024-08-12"]], [1], ["balance"], None]


def test_every_list_is_one_that_the_english_file_names():
    english = content_of("en")
    named = {(table, key) for table, key, _ in lists_in(english)}
    for language in languages():
        for table, key, _ in lists_in(content_of(language)):
            outer, _, inner = table.partition(".")
            # The keys of an inner table are meanings, such as numbers, and any language may bring its own.
            assert inner in english[outer] if inner else (table, key) in named, f"{language}: {table}.{key}"


def test_a_list_is_read_in_one_language_or_in_all():
    assert {"fee", "gebuhr", "手 数 料"} <= phrases("cues.fee")
    assert "gebuhr" in phrases("cues.fee", language="de")
    assert "fee" not in phrases("cues.fee", language="de")


@pytest.mark.parametrize(
    ("name", "text", "fits"),
    [
        ("tables.no_value", "n.a.", True),
        ("tables.no_value", "neat", False),
        ("tables.no_value", "#n/a", True),
        ("tables.note_headers", "kommentare", True),
        ("tables.note_headers", "notebook", False),
    ],
)
def test_a_pattern_means_the_same_to_python_and_polars(name, text, fits):
    assert bool(re.fullmatch(pattern(name), text)) == fits
    assert pl.Series([text]).str.contains(f"^{pattern(name)}$").item() == fits


def test_the_shipped_vocabulary_comes_from_cldr():
    shipped, rebuilt = json.loads(CLDR_FILE.read_text(encoding="utf-8")), build()
    assert rebuilt.keys() == shipped.keys()
    # Each CLDR release changes a few words, so a newer Babel need not reproduce the file exactly.
    for name, section in shipped.items():
        same = sum(rebuilt[name].get(word) == meaning for word, meaning in section.items())
        assert same >= 0.8 * len(section), name
