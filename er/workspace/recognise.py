"""Find, in today's table, the rows on which verdicts were once given."""

import json

import polars as pl

from er.workspace.content import Content, bare

FORMS = ("written", "meant")
STORED = {
    "row": pl.Int64,
    "id": pl.String,
    "columns": pl.String,
    **dict.fromkeys(FORMS, pl.String),
    **{f"{form}_{count}": pl.Int64 for form in FORMS for count in ("twin", "twins")},
}


def stored_columns(content: Content) -> str:
    return json.dumps(content.columns, ensure_ascii=False)


def describe(content: Content, ids: pl.Series) -> pl.DataFrame:
    """What to store of these rows: the columns of `STORED`, but for `row`."""
    rows = ids.to_frame("id").with_columns(columns=pl.lit(stored_columns(content)))
    for form in FORMS:
        texts = content.texts(form, content.columns).filter(pl.col("id").is_in(ids.implode()))
        texts = texts.rename({"text": form, "twin": f"{form}_twin", "twins": f"{form}_twins"})
        rows = rows.join(texts, on="id", maintain_order="left")
    return rows


def recognise(stored: pl.DataFrame, content: Content) -> pl.DataFrame:
    """The stored `row`s that stand in this table, with the `id` each has now. No id is given twice."""
    found = pl.DataFrame(schema={"row": pl.Int64, "id": pl.String})
    for form in (*FORMS, "bare"):
        for (layout,), rows in (
            stored.join(found, on="row", how="anti").sort("row").group_by("columns", maintain_order=True)
        ):
            columns = json.loads(layout)
            # Only where headers were changed may a value stand under another one.
            if (set(columns) <= set(content.columns)) == (form == "bare"):
                continue
            kept = "meant" if form == "bare" else form
            wanted = rows.select("row", "id", text=kept, twin=f"{kept}_twin", twins=f"{kept}_twins")
            if form == "bare":
                wanted, columns = wanted.with_columns(text=bare(wanted["text"])), content.columns
            offered = content.texts(form, columns).filter(pl.col("text").is_in(wanted["text"].implode()))
            found = pl.concat([found, _pair_off(wanted, offered.join(found, on="id", how="anti"))])
    return found


def _pair_off(wanted: pl.DataFrame, offered: pl.DataFrame) -> pl.DataFrame:
    """Among rows with the same text: the one with the same id, else in the same place among them, else any."""
    found = []
    for clue in ("id", "twin", "turn"):
        turn = pl.int_range(pl.len()).over("text")
        wanted, offered = wanted.with_columns(turn=turn), offered.sort("twin").with_columns(turn=turn)
        met = wanted.join(offered, on=["text", clue], coalesce=False, maintain_order="left")
        if clue != "id":
            # When some identical rows have gone, the one that was judged may be among them.
            met = met.filter(pl.col("twins_right") >= pl.col("twins"))
        found.append(met.select("row", id="id_right").unique("id", keep="first", maintain_order=True))
        wanted = wanted.join(found[-1], on="row", how="anti", maintain_order="left")
        offered = offered.join(found[-1], on="id", how="anti")
        if wanted.is_empty() or offered.is_empty():
            break
    return pl.concat(found)
