"""Make one result of the pairs that the tiles of a segment chose, each without the others' rows."""

import math

import polars as pl

from er.jobs.batch.scoring import CLAIMS, RISK_FEATURES
from er.jobs.batch.sql import IDS
from er.matching import Model, decision

RIGHT_SHARE = 0.97  # of the accepted pairs, at the least
CONFIDENCE, CLAIM = pl.col("confidence"), pl.col("claim")
ODDS = CONFIDENCE / (1 - CONFIDENCE)
IS_MATCH = pl.col("decision") == "match"


def settle(tiles: list[pl.DataFrame], exclusive: list[str], threshold: float | None) -> pl.DataFrame:
    """The pairs of all tiles, with each id of the `exclusive` columns left to one pair or group.

    Each tile judged without the others' rows, so a claim's odds are set against those of its rivals. A pair that any
    tile sent to review stays there. Without a `threshold` the claims are a user's own, and all stand.
    """
    # Tiles finish in any order, and ties must not depend on it.
    tiles = sorted(tiles, key=lambda tile: tile.hash_rows().sort().to_numpy().tobytes())
    numbered = (tile.with_columns(tile=pl.lit(at, pl.Int64)) for at, tile in enumerate([CLAIMS.to_frame(), *tiles]))
    chosen = pl.concat(numbered, how="diagonal").with_columns(
        is_unopposed=IS_MATCH.all().over(IDS), is_contradicted=pl.col("is_contradicted").any().over(IDS)
    )
    pairs = chosen.sort(*IDS, "confidence", "decision", "tile").unique(IDS, keep="first", maintain_order=True)
    if threshold is None:
        return pairs.select(CLAIMS.names())
    pairs = pairs.with_columns(place=pl.int_range(pl.len()))
    # Each tile numbers its own sums, so they are numbered again.
    pairs = pairs.with_columns(sum=pl.when(pl.col("sum").is_not_null()).then(pl.col("place").min().over("tile", "sum")))
    pairs = pairs.with_columns(
        decision.decision(0, _for_whole_sum(pl.col("is_unopposed"))),
        claim=pl.coalesce("sum", "place"),
        odds=ODDS,
    )
    rivalries = pl.concat(_rivalries(pairs, chosen, column) for column in exclusive)
    rivals = rivalries.group_by("claim").agg(pl.col("rival_odds", "beaten").max())
    pairs = pairs.join(rivals, on="claim", how="left", maintain_order="left").filter(~pl.col("beaten").fill_null(False))
    return decision.contested(pairs.with_columns(pl.col("rival_odds").fill_null(0)), threshold).select(CLAIMS.names())


def sure_pairs(settled: pl.DataFrame, exclusive: list[str], threshold: float) -> pl.DataFrame:
    """The accepted pairs that need no second look: nothing else about their rows or their group is in doubt."""
    is_sure = IS_MATCH & (threshold <= CONFIDENCE)
    settled = settled.with_columns(is_sure=pl.all_horizontal(is_sure, *(is_sure.all().over(ids) for ids in exclusive)))
    return settled.filter(_for_whole_sum(pl.col("is_sure"))).drop("is_sure")


def beside(pairs: pl.DataFrame, taken: pl.DataFrame, exclusive: list[str]) -> pl.DataFrame:
    """The pairs and groups that need no row of the `taken` pairs."""
    is_free = pl.all_horizontal(~pl.col(ids).is_in(taken[ids].implode()) for ids in exclusive)
    return pairs.filter(_for_whole_sum(is_free))


def after_round_one(second: pl.DataFrame, first: pl.DataFrame) -> pl.DataFrame:
    """Round 2's pairs, in the light of round 1, which saw the settled rows but not the distant ones.

    A pair that both rounds chose gets the geometric mean of its two odds, and a contradiction in either holds.
    What round 1 made of one part of a group says nothing of the whole group.
    """
    members = pl.struct(IDS).hash()
    group = pl.when(pl.col("sum").is_null()).then(members).otherwise(members.bitwise_xor().over("sum")).alias("group")
    earlier = first.select(*IDS, group, "confidence", "is_contradicted", "against_decoys")
    pairs = second.with_columns(group).join(earlier, on=[*IDS, "group"], how="left", suffix="_first")
    before = pl.col("confidence_first")
    odds = (ODDS * before / (1 - before)).sqrt()
    pairs = pairs.with_columns(confidence=decision.reported(pl.coalesce(odds / (1 + odds), CONFIDENCE)))
    may_accept = _for_whole_sum(IS_MATCH & ~pl.col("is_contradicted_first").fill_null(False))
    pairs = pairs.with_columns(
        decision.decision(0, may_accept),
        confidence=pl.when(pl.col("sum").is_null()).then(CONFIDENCE).otherwise(CONFIDENCE.min().over("sum")),
    )
    # Decoys are pairs of settled rows, which round 2 lacks. Round 1 shows how many there are at each confidence.
    step = ODDS.log().round().alias("step")
    singles = first.filter(pl.col("sum").is_null()).drop_nulls("against_decoys")
    shown = singles.group_by(step).agg(like=pl.col("against_decoys").median()).sort("step")
    pairs = pairs.with_columns(step).sort("step", *IDS).join_asof(shown, on="step")
    decoys = pl.coalesce("against_decoys_first", "like", "against_decoys")
    return pairs.with_columns(against_decoys=decoys).select(CLAIMS.names())


def overcount(tiles: list[pl.Series], claimed: int, taken: pl.Series) -> float:
    """The log of how many times too many rows of one side the `tiles` took to be without a partner.

    Each tile knows only of the rows that it `claimed` itself, and expects false pairs among all the others.
    """
    rows = sum(map(len, tiles))
    paired = sum(int(ids.is_in(taken.implode()).sum()) for ids in tiles)
    return math.log(max((rows - RIGHT_SHARE * claimed + 1) / (rows - RIGHT_SHARE * paired + 1), 1))


def segment_threshold(pairs: pl.DataFrame, model: Model, precision: float) -> float:
    """The threshold that `er match` would choose for these pairs."""
    place = pl.int_range(pl.len())
    pairs = pairs.sort(IDS).with_columns(record=place, note=place)
    chosen = pairs.select("record", "note", "confidence", "sum", ambiguous=~IS_MATCH, contradictions=0)
    return decision.choose_threshold(chosen, pairs.select("record", "note", *RISK_FEATURES), model, precision)


def at_threshold(pairs: pl.DataFrame, threshold: float) -> pl.DataFrame:
    return pairs.with_columns(decision.decision(threshold, IS_MATCH))


def _for_whole_sum(holds: pl.Expr) -> pl.Expr:
    return pl.when(pl.col("sum").is_null()).then(holds).otherwise(holds.all().over("sum"))


def _rivalries(pairs: pl.DataFrame, chosen: pl.DataFrame, column: str) -> pl.DataFrame:
    """Per contested row and claim, the `rival_odds`, and whether a rival has `beaten` it."""
    claims = pairs.unique([column, "claim"], keep="first", maintain_order=True).filter(pl.col(column).is_duplicated())
    # Pairs that one tile chose side by side are the several payments of a note, and no rivals.
    single = claims.select(*IDS, "claim").join(chosen.filter(pl.col("sum").is_null()), on=IDS)[column, "tile", "claim"]
    together = single.join(single, on=[column, "tile"], suffix="_rival")
    claims = claims.select(column, "claim", "odds").sort("odds", "claim", descending=[True, False]).with_row_index()
    rivals = claims.join(claims, on=column, suffix="_rival").filter(pl.col("claim_rival") != CLAIM)
    rivals = rivals.join(together, on=[column, "claim", "claim_rival"], how="anti").sort("index", "index_rival")
    is_beaten = (pl.col("index_rival") < pl.col("index")).any()
    return rivals.group_by(column, "claim").agg(rival_odds=pl.col("odds_rival").sum(), beaten=is_beaten).drop(column)
