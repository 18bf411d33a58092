"""Turn a draft into shuffled, headed, all-text tables."""

from functools import cache

import polars as pl

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Draft, Row
from er.learning.synthetic.languages import Language, bank, language, language_codes

_TRUTH_SCHEMA = {"left_id": pl.String, "right_id": pl.String, "kind": pl.String}


def to_frames(dice: Dice, draft: Draft, spoken: Language) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    left_headers = _headers(dice, draft.left, spoken, {})
    right_headers = _headers(dice, draft.right, spoken, left_headers if dice.chance(0.5) else {})
    left, left_ids = _table(dice, draft.left, left_headers, "L")
    right, right_ids = _table(dice, draft.right, right_headers, "R")
    pairs = [(left_ids[a], right_ids[b], kind) for a, b, kind in draft.pairs]
    if dice.trait("swapped", {False: 3, True: 1}):
        left, right = right, left
        pairs = [(b, a, kind) for a, b, kind in pairs]
    return left, right, pl.DataFrame(pairs, schema=_TRUTH_SCHEMA, orient="row")


def _table(dice: Dice, rows: list[Row], headers: dict[str, str], letter: str) -> tuple[pl.DataFrame, list[str]]:
    order = list(range(len(rows)))
    dice.shuffle(order)
    prefix = dice.pick(["", letter, letter.lower() + "-"])
    ids = [""] * len(rows)
    for position, index in enumerate(order, 1):
        ids[index] = f"{prefix}{position}"
    shuffled = [rows[index] for index in order]
    columns: dict[str, list[str | None]] = {"id": [ids[index] for index in order]}
    for role, header in headers.items():
        columns[header] = [row.get(role, "").strip() or None for row in shuffled]
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), ids


def _headers(dice: Dice, rows: list[Row], spoken: Language, agreed: dict[str, str]) -> dict[str, str]:
    roles = list({role: None for row in rows for role in row}) or ["text"]
    if dice.chance(0.4):
        dice.shuffle(roles)
    style = dice.weighted({"english": 5, "translated": 4, "meaningless": 1})
    dress = dice.pick([str, str, str.title, str.upper, lambda header: header.replace(" ", "_")])
    blank = dice.pick(dice.ours(bank("headers", "meaningless")["stems"]))
    headers: dict[str, str] = {}
    for number, role in enumerate(roles, 1):
        options = dice.ours(bank("headers", "english")[role])
        if style == "translated":
            translations = spoken.headers.get(role, [])
            options = [h for h in translations if not (dice.held_out and h.casefold() in _trained_headers())] or options
        header = agreed.get(role) or dress(f"{blank}{number}" if style == "meaningless" else dice.skewed(options))
        headers[role] = f"{header}_{number}" if header in headers.values() else header
    return headers


@cache
def _trained_headers() -> set[str]:
    banks = [bank("headers", "english"), *(language(code).headers for code in language_codes(held_out=False))]
    return {header.casefold() for headers in banks for options in headers.values() for header in options}
