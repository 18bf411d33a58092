"""CLDR's vocabulary, read from one file because loading forty locales would take longer than most jobs."""

import json
from functools import cache
from pathlib import Path
from typing import Any

PATH = Path(__file__).with_name("cldr.json")


@cache
def _sections() -> dict[str, dict[str, Any]]:
    return json.loads(PATH.read_text(encoding="utf-8"))


def cldr(section: str) -> dict[str, Any]:
    """One section of the vocabulary, keyed by `phrase_key`. `er.fields.lexicon.build` describes each."""
    return _sections()[section]
