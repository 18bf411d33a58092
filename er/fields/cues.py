"""Words that hint at what a nearby number is. They only shift weights: no reading depends on one."""

import numpy as np

from er.fields.lexicon.typed import by_phrase
from er.fields.spans import scatter
from er.fields.tokens import LETTERS, Ints, Tokens

FEE, TOTAL, ASIDE, NUMBER, ACCOUNT, REFERENCE, PHONE, TAIL = range(8)
# The cues that announce an identifier.
LABELS = (NUMBER, ACCOUNT, REFERENCE, PHONE, TAIL)

_NEW_CLAUSE = r".*(?:[,;|]| - ).*"
_CUES = by_phrase(
    {
        FEE: """fee, fees, charge, charges, commission, surcharge, gebühr, gebühren, gebuehr, gebuehren,
        bankgebühr, bankgebühren, spesen, entgelt, provision, frais, comisión, comisiones, gastos,
        commissione, commissioni, spese, taxa, taxas, tarifa, comissão, kosten, bankkosten,
        transactiekosten, provisie, opłata, opłaty, prowizja, prowizji, avgift, gebyr, kulut, palkkio,
        poplatek, poplatok, díj, comision, ücret, komisyon, masraf, комиссия, комиссии, комісія, προμήθεια,
        biaya, phí, رسوم, עמלה, शुल्क, 手续费, 手續費, 手数料, 수수료""",
        TOTAL: """total, totals, amount, sum, gross, due, payable, nett, betrag, summe, gesamt,
        gesamtbetrag, brutto, montant, somme, ttc, importe, monto, importo, totale, valor, bedrag, totaal,
        kwota, razem, suma, belopp, beløb, beløp, summa, totalt, yhteensä, částka, celkem, összeg, összesen,
        tutar, toplam, сумма, итого, сума, jumlah, المبلغ, 合计, 合計, 总计, 金额, 金額, 합계, 금액""",
        ASIDE: """balance, bal, change, tax, vat, gst, discount, disc, tip, rounding, subtotal, sub total,
        tendered, cash, qty, quantity, total qty, total gst, total tax, tax total, gst total,
        total discount, total savings, saving, rate, saldo, kontostand, mwst, ust, rabatt, rückgeld, solde,
        tva, remise, iva, descuento, sconto, btw, moms, included in total, остаток, баланс, 余额, 残高""",
        NUMBER: "no, nr, num, number, n, nº, numero, nummer, id, code, номер",
        ACCOUNT: """account, acc, acct, a/c, card, iban, konto, kontonummer, kto, empfängerkonto, karte,
        compte, carte, cuenta, tarjeta, conto, carta, conta, cartão, rekening, rachunek, tili, účet, számla,
        cont, hesap, счет, карта, карту, рахунок, 账号, 账户, 口座, 계좌""",
        REFERENCE: """ref, reference, invoice, inv, order, po, ticket, booking, receipt, bill, cheque,
        check, rechnung, rechnungsnummer, bestellung, beleg, kundennummer, facture, commande, factura,
        pedido, referencia, fattura, ordine, fatura, factuur, kenmerk, faktura, faktury, fv, zamówienie,
        ocr, kid, viite, vs, заказ, 订单, 发票, 請求書""",
        PHONE: """tel, phone, fax, mobile, mob, telefon, téléphone, teléfono, тел, 电话, 電話""",
        TAIL: """ending, ending in, ending with, ends, ends in, ends with, last digits, endet auf,
        endend auf, endung, terminant par, finissant par, se termine par, terminada en, terminado en,
        acabada en, termina en, termina con, termina em, eindigend op, eindigt op, końcówka, slutar på, 尾号,
        末尾""",
    }
)
# "Total incl. VAT" announces the total, although "VAT" stands nearest.
_CUES |= {
    f"{including} {tax}": TOTAL
    for including in ("inc", "incl", "inkl", "including", "inclusive", "inclusive of", "incl of", "with", "con")
    for tax in ("vat", "gst", "tax", "mwst", "iva", "btw", "moms")
}
CUE_WORDS = frozenset(_CUES)


class Cues:
    """The cue words of all notes."""

    def __init__(self, tokens: Tokens) -> None:
        found = tokens.find(_CUES)
        self._tokens = tokens
        self._ending_at = scatter(tokens, found.end, found.meaning())
        self._start_of = scatter(tokens, found.end, found.start)
        self._starting_at = scatter(tokens, found.start, found.meaning())

    def before(self, at: Ints, reach: int = 0) -> Ints:
        """The nearest cue that ends at most `reach` words before each token, in the same clause; else -1."""
        tokens = self._tokens
        cue = np.full(len(at), -1)
        looking = np.arange(len(at))
        # A rate may stand between a cue and its number: "fee 2%: 4.10".
        at = at - (tokens.gap(at, " ?%.*") & tokens.is_digits(at - 1))
        for step in range(reach + 1):
            looking = looking[~tokens.gap(at[looking] - step, _NEW_CLAUSE)]
            cue[looking] = self._ending_at[at[looking] - step]
            looking = looking[(cue[looking] < 0) & (tokens.kind[at[looking] - step - 1] == LETTERS)]
        return cue

    def label(self, at: Ints) -> Ints:
        """The cue just before each token, looking through the "no." of "account no."."""
        cue = self.before(at)
        earlier = self.before(self._start_of[at])
        return np.where((cue == NUMBER) & np.isin(earlier, LABELS), earlier, cue)

    def after(self, at: Ints) -> Ints:
        """The cue that starts at each token or one word later; else -1."""
        tokens = self._tokens
        is_near = tokens.gap(at, " ?")
        at = at + ((self._starting_at[at] < 0) & (tokens.kind[at] == LETTERS) & tokens.gap(at + 1, " "))
        return np.where(is_near, self._starting_at[at], -1)
