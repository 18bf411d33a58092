"""The words with which statements and spreadsheets label their totals and balances."""

_TOTAL = (
    r"(?:grand |sub[- ]?|sous[- ])?totals?|totaux|totale[ns]?|(?:sub)?totaal|totalt|sum|summ[ae]|suma|somme|soma"
    r"|gesamt(?:summe|betrag)?|(?:zwischen|end)summe|insgesamt|razem|celkem|spolu|összesen|yhteensä|i alt|toplam"
    r"|итого|всего|σύνολο|合計|合计|总计|小計|小计|합계"
)
_BALANCE = r"balances?|saldo|solde|sold|kontostand|egyenleg|zůstatek|bakiye|остаток|残高|余额"
_QUALIFIER = (
    r"opening|closing|beginning|starting|ending|previous|final|initial|new|old|available|ledger|current|account"
    r"|statement|brought|carried|forward|[bc]/?[fd]|alter|neuer|ancien|nouveau|précédent|créditeur|débiteur"
    r"|inicial|anterior|iniziale|finale|contabile|początkowe|końcowe|ingående|utgående"
)
_FILLER = (
    r"debits?|credits?|amounts?|deposits?|withdrawals?|payments?|transactions?|rows?|records?|in|out|net|due|for|the"
    r"|period|month|page|as|of|at|on|to|per|am|vom|zum|au|du|des|de|al|em|général|general|mouvements|opérations"
    r"|soll|haben|(?-i:[A-Z]{3})"
)
_TAIL = rf"(?:[\W\d]+(?:{_QUALIFIER}|{_FILLER})\b)*[\W\d]*$"

OPENING_OR_CLOSING = (
    rf"(?i)^\W*(?:(?:(?:{_QUALIFIER})\s+)+(?:{_BALANCE})|(?:{_BALANCE})\s+(?:{_QUALIFIER})\b"
    rf"|(?:anfangs|end|schluss|eröffnungs|begin|eind)(?:saldo|bestand)|(?:brought|carried) forward){_TAIL}"
)
"""Labels that are never a payee, even on a row with a date."""

SUMMARY = rf"{OPENING_OR_CLOSING}|^\W*(?:{_TOTAL}|{_BALANCE}){_TAIL}"
"""Also "Total" and "Balance", which on a dated row may be a filling station or a shoe shop."""
