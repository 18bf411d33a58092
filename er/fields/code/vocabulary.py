"""A table's distinct codes, in the forms in which they are compared."""

import numpy as np
import polars as pl

from er.arrays import numbered
from er.fields.code.checks import learn_schemes

CODE, PLAIN, DIGITS, SIZE = pl.col("code"), pl.col("plain"), pl.col("digits"), pl.col("size")


def code_vocabulary(codes: pl.DataFrame) -> pl.DataFrame:
    """One row per distinct `code`, sorted, with an `id` and the `scheme` of check digits that its `source` follows."""
    return numbered_codes(codes)[0]


def numbered_codes(codes: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    """The `code_vocabulary`, and the `id` in it of each of the `codes`."""
    (spellings, code), (sources, source) = numbered(codes["code"]), numbered(codes["source"])
    first_source = np.full(len(spellings), len(sources), np.uint32)
    np.minimum.at(first_source, code, source.astype(np.uint32))
    distinct = pl.DataFrame({"code": pl.Series(spellings, dtype=pl.String), "source": first_source})
    forms = (
        distinct.with_row_index("id")
        .with_columns(
            plain=CODE.str.replace_all("-", "", literal=True),
            unpadded=CODE.str.replace_all(r"\b0+\B", ""),
            digits=CODE.str.replace_all("[^0-9]+", "").str.strip_chars_start("0"),
            runs=CODE.str.count_matches("[0-9]+"),
            numeric=~CODE.str.contains("[^0-9-]"),
        )
        .with_columns(size=PLAIN.str.len_chars())
    )
    forms = forms.with_columns(
        shape=pl.when(CODE.str.contains("@", literal=True))
        .then(pl.lit("@"))
        .when(pl.col("numeric") | (SIZE >= 12) | (pl.col("runs") > 2))
        .then(pl.format("{}{}", pl.col("numeric"), SIZE.clip(upper_bound=15)))
        .otherwise(CODE.str.replace_all("[0-9]+", "#"))
    )
    forms = forms.join(learn_schemes(forms), on=["source", "shape"], how="left", maintain_order="left")
    return forms.drop("source"), code.astype(np.uint32)
