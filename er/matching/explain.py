"""A short sentence for each pair: what speaks for it, and what against."""

import polars as pl

from er.fields.evidence import Scale

# A difference in these is worth a mention only where it is unusual enough to weigh less than this.
OFTEN_HARMLESS = {"direction": -2, "code": -1, "leftover": -1}


def reasons(pairs: pl.DataFrame, scales: dict[str, Scale], opening: pl.Expr | None = None) -> pl.Series:
    """`opening`, where given, stands in place of what is said of the amount and its direction."""
    support, doubts = [] if opening is None else [opening], []
    for name, scale in scales.items():
        kind, column = name.split(":", 1)
        if opening is not None and kind in ("amount", "direction"):
            continue
        label = f"a number in {column}" if kind == "code" and f"words:{column}" in scales else column
        support.append(_phrase(pairs, name, scale, label, agrees=True))
        doubt = _phrase(pairs, name, scale, label, agrees=False)
        doubts.append(
            pl.when(pl.col(f"{kind}_worst") < OFTEN_HARMLESS[kind]).then(doubt) if kind in OFTEN_HARMLESS else doubt
        )
    doubts.append(pl.when("ambiguous").then(pl.lit("another row fits about as well")))
    pro, contra = (pl.concat_str(said, separator=", ", ignore_nulls=True) for said in (support, doubts))
    sentence = pl.concat_str(
        pro.replace("", "similar text"), contra.replace("", None), separator="; but ", ignore_nulls=True
    )
    return pairs.with_columns(reason=sentence)["reason"]


def _phrase(pairs: pl.DataFrame, name: str, scale: Scale, label: str, agrees: bool) -> pl.Expr:
    """What the pair's level says, if it is of the wanted sort."""
    said = [level.phrase.split("{gap}") if level.phrase and level.agrees == agrees else [] for level in scale.levels]

    def piece(at: int) -> pl.Expr:
        pieces = [parts[at].replace("{column}", label) if at < len(parts) else None for parts in said]
        return pl.lit(pl.Series(pieces, dtype=pl.String)).gather(pl.col(f"level:{name}"))

    apart = f"{name.partition(':')[0]}_apart"
    if apart not in pairs.columns:
        return piece(0)
    # The gap is kept to seven digits, so a large one has no cents to show.
    gap = pl.col(apart).fill_nan(0).cast(pl.Float64)
    figure = pl.when(gap < 1e5).then(gap).otherwise(gap.round_sig_figs(7).round()).round(2).cast(pl.Decimal(38, 2))
    return piece(0) + (figure.cast(pl.String).str.strip_suffix(".00") + piece(1)).fill_null("")
