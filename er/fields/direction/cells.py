"""Columns that say which way money went: Debit/Credit, S/H, Af/Bij, +/- and the like."""

from collections.abc import Iterable
from functools import cache

import polars as pl

from er.fields.characters import phrase_key

# (money out, money in). A clear word gives a direction even if the column holds no other.
_CLEAR = (
    "debit, debits, debited, dbit, dr, debet, débito, withdrawal, outflow, outgoing, money out, paid out, soll, "
    "out, belastung, ausgang, af, addebito, uscita, cargo, egreso, saída, uttag, obciążenie, terhelés, borç, дебет, "
    "списание, χρέωση, 支出, 出金, 借, 借方, 출금, مدين, חובה",
    "credit, credits, credited, crdt, cr, kredit, crédito, deposit, inflow, incoming, money in, paid in, haben, "
    "gutschrift, eingang, bij, accredito, entrata, abono, ingreso, entrada, insättning, uznanie, jóváírás, alacak, "
    "кредит, зачисление, πίστωση, 收入, 入金, 贷, 贷方, 貸方, 입금, دائن, זכות",
)
# These give a direction only opposite each other: a column that always says "Paid" is a status.
_PAIRED = (
    "db, deb, dt, sent, send, paid, spent, expense, expenses, purchase, charge, ausgabe, auszahlung, lastschrift, "
    "dépense, sortie, retrait, gasto, retiro, debe, despesa, dare, spesa, uit, uitgave, ut, ud, utgift, wydatek, "
    "výdaj, kiadás, gider, расход, keluar",
    "in, cre, ct, kr, received, receive, receipt, income, refund, einnahme, einzahlung, recette, entrée, dépôt, "
    "depósito, haber, receita, avere, inkomst, inkomsten, inn, ind, wpływ, příjem, bevétel, gelir, доход, "
    "приход, masuk",
)
_LETTER_PAIRS = ({"d": -1, "c": 1}, {"s": -1, "h": 1}, {"d": -1, "k": 1}, {"d": -1, "h": 1}, {"w": -1, "d": 1})
_SIGNS = {"-": -1, "−": -1, "–": -1, "+": 1}
_MAX_WORDS = 30


@cache
def _signs(out_and_in: tuple[str, str]) -> dict[str, int]:
    sides = zip((-1, 1), out_and_in, strict=True)
    return {phrase_key(word): sign for sign, words in sides for word in words.split(",")}


def direction_signs(values: Iterable[str], is_expected: bool = False) -> dict[str, int]:
    """-1 for each of a column's distinct values that means money out, and 1 for money in.

    `is_expected` says that the header announces a direction, so that a lone "D" or "out" is one.
    """
    keys = {value: phrase_key(value[:40]) for value in values}
    for pair in _LETTER_PAIRS:
        if set(keys.values()) == pair.keys() or (is_expected and set(keys.values()) <= pair.keys()):
            return {value: pair[key] for value, key in keys.items()}
    clear = {value: sign for value, key in keys.items() if (sign := _SIGNS.get(value) or _clear_sign(key))}
    paired = {value: sign for value, key in keys.items() if (sign := _signs(_PAIRED).get(key))}
    both = clear | paired
    return both if is_expected or len(set(both.values())) == 2 else clear


def _clear_sign(key: str) -> int | None:
    """The last word decides, as in "POS debit" and "ACH credit"; "credit card" says nothing."""
    return _signs(_CLEAR).get(key) or _signs(_CLEAR).get(key.rpartition(" ")[2])


def read_directions(cells: pl.Series) -> pl.Series:
    """Each row's sign, or null where its cell names no direction."""
    commonest = cells.drop_nulls().alias("cell").value_counts().sort("count", "cell", descending=True)["cell"]
    known = direction_signs(commonest.head(_MAX_WORDS), is_expected=True)
    signs = pl.Series(cells.name, [known.get(cell) for cell in cells], dtype=pl.Int8)
    # Card statements mark only the credits, and some ledgers only the debits.
    if len(commonest) == len(known) == 1:
        return signs.fill_null(-next(iter(known.values())))
    return signs
