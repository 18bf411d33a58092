"""A short sentence for each pair: what speaks for it, and what against."""

import polars as pl

from er.fields.evidence import Scale


def reasons(pairs: pl.DataFrame, scales: dict[str, Scale], opening: pl.Expr | None = None) -> pl.Series:
    """`opening`, where given, stands in place of what is said of the amount and its direction."""
    said: dict[bool, list[pl.Expr]] = {True: [] if opening is None else [opening], False: []}
    for name, scale in scales.items():
        kind, column = name.split(":", 1)
        if opening is not None and kind in ("amount", "direction"):
            continue
        for agrees in said:
            phrases = [
                level.phrase.replace("{column}", column) if level.phrase and level.agrees == agrees else None
                for level in scale.levels
            ]
            phrase = pl.lit(pl.Series(phrases, dtype=pl.String)).gather(pl.col(f"level:{name}"))
            if f"{kind}_apart" in pairs.columns:
                gap = (
                    pl.col(f"{kind}_apart").fill_nan(0).cast(pl.Decimal(38, 2)).cast(pl.String).str.strip_suffix(".00")
                )
                halves = phrase.str.split_exact("{gap}", 1)
                phrase = pl.concat_str(halves.struct[0], gap + halves.struct[1], ignore_nulls=True).replace("", None)
            said[agrees].append(phrase)
    said[False].append(pl.when("ambiguous").then(pl.lit("another row fits about as well")))
    support, doubt = (pl.concat_str(said[agrees], separator=", ", ignore_nulls=True) for agrees in (True, False))
    support = pl.when(support == "").then(pl.lit("similar text")).otherwise(support)
    sentence = pl.concat_str(support, pl.when(doubt != "").then(doubt), separator="; but ", ignore_nulls=True)
    return pairs.with_columns(reason=sentence)["reason"]
