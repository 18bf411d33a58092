"""The words with which statements and spreadsheets label their totals and balances."""

_TOTAL = (
    r"(?:grand |sub[- ]?|sous[- ])?totals?|totaux|totale[ns]?|(?:sub)?totaal|totalt|sum|summ[ae]|suma|somme|soma"
    r"|gesamt(?:summe|betrag)?|(?:zwischen|end)summe|insgesamt|razem|celkem|spolu|összesen|yhteensä|i alt|toplam"
    r"|итого|всего|σύνολο|合計|合计|总计|小計|小计|합계"
)
_BALANCE = r"balances?|saldo|solde|sold|kontostand|egyenleg|zůstatek|bakiye|остаток|残高|余额"
_OPENING_OR_CLOSING = (
    r"opening|closing|beginning|starting|ending|brought|carried|forward|[bc]/[fd]|alter|neuer|ancien|nouveau|initial"
    r"|précédent|créditeur|débiteur|inicial|anterior|iniziale|contabile|początkowe|końcowe|ingående|utgående"
)
_QUALIFIER = rf"{_OPENING_OR_CLOSING}|previous|finale?|new|old|available|ledger|current|account|statement"
_FILLER = (
    r"debits?|credits?|amounts?|deposits?|withdrawals?|payments?|transactions?|rows?|records?|in|out|net|due|for|the"
    r"|period|month|page|as|of|at|on|to|per|am|vom|zum|au|du|des|de|al|em|général|general|mouvements|opérations"
    r"|soll|haben|(?-i:[A-Z]{3})"
)
_TAIL = rf"(?:[\W\d]+(?:{_QUALIFIER}|{_FILLER})\b)*[\W\d]*$"

OPENING_OR_CLOSING = (
    rf"(?i)^\W*(?:(?:{_OPENING_OR_CLOSING})\s+(?:{_BALANCE})|(?:{_BALANCE})\s+(?:{_OPENING_OR_CLOSING}|finale?)\b"
    rf"|(?:anfangs|end|schluss|eröffnungs|begin|eind)(?:saldo|bestand)|(?:brought|carried) forward){_TAIL}"
)
"""Labels that are never a payee, even on a row with a date."""

SUMMARY = rf"{OPENING_OR_CLOSING}|^\W*(?:(?:{_QUALIFIER})\s+)*(?:{_TOTAL}|{_BALANCE}){_TAIL}"
"""Also "Total" and "Balance", which on a dated row may be a filling station or a shoe shop."""
