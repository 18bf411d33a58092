"""Words that hint at what a nearby number is. They only shift weights: no reading depends on one."""

import numpy as np

from er.fields.lexicon.typed import by_phrase
from er.fields.spans import scatter
from er.fields.tokens import LETTERS, Ints, Tokens

FEE, TOTAL, ASIDE, LABEL, TAIL = range(5)

_NEW_CLAUSE = r".*(?:[,;|]| - ).*"
_CUES = by_phrase(
    {
        FEE: """fee, fees, charge, charges, commission, surcharge, gebühr, gebühren, gebuehr, gebuehren, bankgebühr,
        bankgebühren, spesen, entgelt, provision, frais, comisión, comisiones, gastos, commissione, commissioni, spese,
        taxa, taxas, tarifa, comissão, kosten, bankkosten, transactiekosten, provisie, opłata, opłaty, prowizja,
        prowizji, avgift, gebyr, kulut, palkkio, poplatek, poplatok, díj, comision, ücret, komisyon, masraf, комиссия,
        комиссии, комісія, προμήθεια, biaya, phí, رسوم, עמלה, शुल्क, 手续费, 手續費, 手数料, 수수료""",
        TOTAL: """total, totals, amount, sum, gross, due, payable, nett, betrag, summe, gesamt, gesamtbetrag, brutto,
        montant, somme, ttc, importe, monto, importo, totale, valor, bedrag, totaal, kwota, razem, suma, belopp, beløb,
        beløp, summa, totalt, yhteensä, částka, celkem, összeg, összesen, tutar, toplam, сумма, итого, сума, jumlah,
        المبلغ, 合计, 合計, 总计, 金额, 金額, 합계, 금액""",
        ASIDE: """balance, bal, change, tax, vat, gst, discount, disc, tip, rounding, subtotal, sub total, tendered, cash,
        qty, quantity, total qty, total gst, total tax, saving, savings of, rate, saldo, kontostand, mwst, ust, rabatt,
        rückgeld, solde, tva, remise, iva, descuento, sconto, btw, moms, остаток, баланс, 余额, 残高""",
        LABEL: """no, nr, num, number, n, nº, ref, reference, id, invoice, inv, order, po, account, acc, acct, a c, card,
        iban, tel, phone, fax, code, ticket, booking, rechnung, rechnungsnummer, konto, kontonummer, bestellung, karte,
        kundennummer, facture, compte, commande, carte, référence, factura, cuenta, pedido, tarjeta, referencia, fattura,
        conto, ordine, fatura, conta, factuur, rekening, faktura, rachunek, ocr, kid, счет, заказ, карта, 账号, 订单""",
        TAIL: """ending, ending in, ending with, ends, ends in, ends with, last digits, endet auf, endend auf, endung,
        terminant par, finissant par, se termine par, terminada en, terminado en, acabada en, termina en, termina con,
        termina em, eindigend op, eindigt op, końcówka, slutar på, 尾号, 末尾""",
    }
)


class Cues:
    """The cue words of all notes."""

    def __init__(self, tokens: Tokens) -> None:
        found = tokens.find(_CUES)
        self._tokens = tokens
        self._ending_at = scatter(tokens, found.end, found.meaning())
        self._starting_at = scatter(tokens, found.start, found.meaning())

    def before(self, at: Ints, reach: int = 0) -> Ints:
        """The nearest cue that ends at most `reach` words before each token, in the same clause; else -1."""
        tokens = self._tokens
        cue = np.full(len(at), -1)
        looking = np.arange(len(at))
        for step in range(reach + 1):
            looking = looking[~tokens.gap(at[looking] - step, _NEW_CLAUSE)]
            cue[looking] = self._ending_at[at[looking] - step]
            looking = looking[(cue[looking] < 0) & (tokens.kind[at[looking] - step - 1] == LETTERS)]
        return cue

    def after(self, at: Ints) -> Ints:
        """The cue that starts at each token or one word later; else -1."""
        tokens = self._tokens
        is_near = tokens.gap(at, " ?")
        at = at + ((self._starting_at[at] < 0) & (tokens.kind[at] == LETTERS) & tokens.gap(at + 1, " "))
        return np.where(is_near, self._starting_at[at], -1)
