"""What looks wrong with the tables as a whole."""

import polars as pl

from er.matching.contradictions import CONVINCING_VERDICTS, Contradiction, has

# What to say when most of the pairs have one contradiction: the mistake is then in the files, not in the rows.
THROUGHOUT = {
    Contradiction.PERIOD: "lie whole months or weeks apart, as standing payments do. Check that both tables cover the "
    f"same period. If such a lag is right, confirm {CONVINCING_VERDICTS} of these pairs and the rest will follow",
    Contradiction.CURRENCY: "have the same figure in another currency. Check the currency of each table",
    Contradiction.SCALE: "have amounts that differ by a power of ten. Check each table's decimal mark and unit",
}


def table_remarks(pairs: pl.DataFrame) -> tuple[str, ...]:
    """What looks wrong with the tables as a whole, going by the chosen `pairs`."""
    counts = {flag: pairs.filter(has(flag)).height for flag in THROUGHOUT}
    return tuple(
        f"{count:,} of {pairs.height:,} pairs went to review because they {THROUGHOUT[flag]}."
        for flag, count in counts.items()
        if count >= max(2, pairs.height / 2)
    )
