"""Read and check a table of verdicts."""

import polars as pl

from er.errors import UserError
from er.messages import EXAMPLES, some
from er.tables.inputs import Inputs
from er.tables.table import Table, find_columns
from er.workspace.periods import IS_SETTLED

IDS = ["left_id", "right_id"]
VERDICTS = ("match", "no_match", "unsure", "no_partner")
IS_ON_ONE_ROW = pl.col("left_id").is_null() != pl.col("right_id").is_null()


def named_columns(table: Table, needed: list[str], optional: list[str]) -> pl.DataFrame:
    """These columns of the table, in whatever letter case it names them."""
    names = find_columns(table, needed, optional)
    return table.frame.select(list(names)).rename(names)


def spelled_verdict() -> pl.Expr:
    """The `verdict` column with "No match" as "no_match", and so on. What is no verdict stays as written."""
    spelled = pl.col("verdict").str.to_lowercase().str.replace_all("[ -]", "_")
    return pl.when(spelled.is_in(VERDICTS)).then(spelled).otherwise("verdict")


def checked(
    inputs: Inputs, verdicts: pl.DataFrame, name: str = "The verdicts", skip: pl.Expr | None = None
) -> pl.DataFrame:
    """The verdicts, each pair once, without the rows to `skip`. One message names every kind of fault."""
    verdicts = verdicts.with_columns(pl.col(*IDS, "verdict").cast(pl.String).str.strip_chars().replace("", None))
    numbered = verdicts.with_row_index("line", 1).with_columns(verdict=spelled_verdict())
    numbered = numbered if skip is None else numbered.filter(~skip)

    def quoted(column: str) -> pl.Expr:
        return pl.format('"{}" (row {})', pl.col(column).fill_null(""), "line")

    faults = {}
    # "Unsure" of one row takes back "no_partner".
    may_lack_id = IS_ON_ONE_ROW & pl.col("verdict").is_in(["no_partner", "unsure"]).fill_null(False)
    for column, table in zip(IDS, (inputs.left, inputs.right), strict=True):
        unknown = numbered.filter(~pl.col(column).is_in(table.ids.implode()).fill_null(may_lack_id))
        faults[f"{table.table.name} has no row with the {column}"] = unknown.select(quoted(column))
    is_valid = pl.col("verdict").is_in(VERDICTS).fill_null(False)
    faults["A verdict is match, no_match, unsure or no_partner, not"] = numbered.filter(~is_valid).select(
        quoted("verdict")
    )
    faults["no_partner is said of one row, so leave the other id empty in"] = (
        numbered.drop_nulls(IDS).filter(verdict="no_partner").select(pl.format("row {}", "line"))
    )
    cleared, matches = numbered.filter(IS_ON_ONE_ROW, verdict="no_partner"), numbered.filter(verdict="match")
    faults["Both match and no_partner are said of"] = pl.concat(
        cleared.join(matches, on=column, how="semi").select(row=quoted(column)) for column in IDS
    )
    by_pair = numbered.filter(is_valid, may_lack_id | pl.all_horizontal(pl.col(IDS).is_not_null())).group_by(
        IDS, maintain_order=True
    )
    said = by_pair.agg(pl.format("{} in row {}", "verdict", "line").head(EXAMPLES), kinds=pl.col("verdict").n_unique())
    faults["Verdicts contradict each other on"] = said.filter(pl.col("kinds") > 1).select(
        pl.format(
            '"{}" with "{}" ({})', *(pl.col(name).fill_null("") for name in IDS), pl.col("verdict").list.join(", ")
        )
    )
    if lines := [f"- {fault} {some(cases.to_series())}." for fault, cases in faults.items() if cases.height]:
        crossed = zip(IDS, (inputs.right, inputs.left), strict=True)
        if (
            not numbered.is_empty()
            and any(cases.height for cases in list(faults.values())[:2])
            and all(numbered[column].is_in(table.ids.implode()).all() for column, table in crossed)
        ):
            lines.append("The ids fit the other way round: swap the two tables.")
        raise UserError("\n".join([f"{name} cannot be used, so nothing was changed:", *lines]))
    return numbered.drop("line").unique(IDS, keep="first", maintain_order=True)


def refuse_closed(inputs: Inputs, verdicts: pl.DataFrame, is_undo: bool = False) -> None:
    """No verdict may change what a closed period has matched or cleared. Its open rows can still be judged."""
    settled = inputs.period.fixed.filter(IS_SETTLED)
    if settled.is_empty():
        return
    verdict = pl.col("verdict")
    # That a settled row does not go with some other row is no news.
    same = verdicts.join(settled, on=IDS, nulls_equal=True)
    clashes = [same.filter(is_undo | verdict.is_in(["no_match", "unsure"]))]
    if not is_undo:
        others = verdicts.join(settled, on=IDS, how="anti", nulls_equal=True).filter(verdict != "no_match")
        clashes += [others.join(settled.select(name, "period"), on=name) for name in IDS]
    found = pl.concat(each.select(*IDS, "period") for each in clashes).unique(maintain_order=True)
    if found.height:
        rows = some(found.select(pl.concat_str(IDS, separator=" with ", ignore_nulls=True)).to_series())
        period = found["period"][0]
        raise UserError(
            f"Nothing was changed, as the period {period} is closed and has settled {rows}. "
            f"To change it, first run: er close --reopen {period}"
        )
