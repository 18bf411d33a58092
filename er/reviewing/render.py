"""HTML from templates. Every value is escaped, so users' text stays text."""

import math
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from er.reviewing.overview import money_text

STATIC = Path(__file__).parent / "static"


def percent(share: float, upwards: bool = False) -> str:
    """Rounded down unless told, so that only certainty reads as 100%."""
    tenths = (math.ceil if upwards else math.floor)(round(share * 1000, 6))
    return f"{tenths / 10:g}%"


_templates = Environment(
    loader=FileSystemLoader([STATIC.with_name("templates"), STATIC]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"percent": percent, "money": money_text, "number": "{:,}".format}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)
