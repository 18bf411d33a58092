"""The corpus of realistic months and tables of text in `data/corpus`, which a language model wrote and labelled."""

import tomllib
from dataclasses import dataclass

import polars as pl

from er.shipped import shipped_folder

FOLDER = shipped_folder("data") / "corpus"
LABEL = pl.selectors.starts_with("@")


@dataclass(frozen=True)
class Month:
    """Two tables with known answers. In a table of text, `feed` is the left one and `notes` the right."""

    name: str
    language: str
    feed: pl.DataFrame
    labelled_notes: pl.DataFrame  # the notes, then their `@` columns

    @property
    def notes(self) -> pl.DataFrame:
        return self.labelled_notes.drop(LABEL)

    @property
    def truth(self) -> pl.DataFrame:
        """`left_id` in the feed, `right_id` in the notes, and `kind`."""
        partners = pl.col("@partners").str.extract_all(r"\S+")
        pairs = self.labelled_notes.drop_nulls("@partners").select(left_id=partners, right_id="id", kind="@kind")
        return pairs.explode("left_id")


def read_months() -> list[Month]:
    months = []
    for path in sorted(FOLDER.glob("*.toml")):
        content = tomllib.loads(path.read_text(encoding="utf-8"))
        months.append(
            Month(path.stem, content["language"], _table(content["feed"]).drop(LABEL), _table(content["notes"]))
        )
    return months


def read_text_tables() -> list[Month]:
    """Catalogues, names, prose, citations and people."""
    tables = []
    for path in sorted(FOLDER.glob("tables/*.toml")):
        content = tomllib.loads(path.read_text(encoding="utf-8"))
        right = _table(content["right"]).with_columns(pl.lit(content["family"]).alias("@kind"))
        tables.append(Month(path.stem, content["language"], _table(content["left"]), right))
    return tables


def read_single_notes() -> list[pl.DataFrame]:
    """For each language, notes that have no feed, with `@status`, `@direction` and `@party`."""
    paths = sorted(FOLDER.glob("wording/*.txt"))
    return [_table("@status|@direction|@party|note\n" + path.read_text(encoding="utf-8")) for path in paths]


def _table(text: str) -> pl.DataFrame:
    header, *rows = ([cell.strip() for cell in line.split("|")] for line in text.splitlines() if line.strip())
    return pl.DataFrame(rows, dict.fromkeys(header, pl.String), orient="row").select(pl.all().replace("", None))
