"""A table's distinct codes, in the forms in which they are compared."""

import polars as pl

from er.fields.code.checks import learn_schemes

CODE, PLAIN, DIGITS, SIZE = pl.col("code"), pl.col("plain"), pl.col("digits"), pl.col("size")


def code_vocabulary(codes: pl.DataFrame) -> pl.DataFrame:
    """One row per distinct `code`, sorted, with an `id` and the `scheme` of check digits that its `source` follows."""
    distinct = codes.group_by("code").agg(pl.col("source").min()).sort("code").with_row_index("id")
    forms = distinct.with_columns(
        plain=CODE.str.replace_all("-", "", literal=True),
        unpadded=CODE.str.replace_all(r"\b0+\B", ""),
        digits=CODE.str.replace_all("[^0-9]+", "").str.strip_chars_start("0"),
        runs=CODE.str.count_matches("[0-9]+"),
        numeric=~CODE.str.contains("[^0-9-]"),
    ).with_columns(size=PLAIN.str.len_chars())
    forms = forms.with_columns(
        shape=pl.when(CODE.str.contains("@", literal=True))
        .then(pl.lit("@"))
        .when(pl.col("numeric") | (SIZE >= 12) | (pl.col("runs") > 2))
        .then(pl.format("{}{}", pl.col("numeric"), SIZE.clip(upper_bound=15)))
        .otherwise(CODE.str.replace_all("[0-9]+", "#"))
    )
    return forms.join(learn_schemes(forms), on=["source", "shape"], how="left", maintain_order="left").drop("source")
