"""Whether a note says that money went out or came in."""

import polars as pl

from er.fields.lexicon.typed import by_phrase, listed
from er.fields.tokens import LETTERS, Tokens

VERBS = by_phrase(
    {
        -1: """paid, pay, bought, purchase, purchased, spent, sent, debit, debited, charged, withdrawal, withdrawn,
        withdrew, outgoing, payout, bezahlt, gezahlt, gekauft, überwiesen, abgebucht, lastschrift, belastung,
        abhebung, einkauf, payé, payée, réglé, acheté, achat, envoyé, débité, prélèvement, prélevé, retrait, pagado,
        pagada, pagué, pagamos, compra, compré, comprado, enviado, enviada, adeudo, pagato, pagata, acquisto,
        acquistato, inviato, addebito, addebitato, prelievo, paguei, comprei, enviei, debitado, saque, betaald,
        gekocht, overgemaakt, afgeschreven, incasso sepa, zapłacono, zapłaciłem, zapłaciłam, zapłacone, zakup, wysłano,
        obciążenie, betalt, betalat, betalade, betalte, köp, kjøp, uttag, maksettu, maksoin, zaplaceno, fizetve, plătit,
        ödendi, ödedim, gönderildi, оплатил, оплатила, оплачено, покупка, списание, отправлено, сплачено, bayar,
        dibayar, دفعت, 付给, 支付, 支出, 转出, 购买, 支払, 出金, 購入, 출금, 결제""",
        1: """received, receive, got, refund, refunded, credited, credit, deposit, deposited, reimbursed, reimbursement,
        incoming, cashback, paid me, paid us, sent me, sent us, paid in, got paid, was paid by, erhalten, bekommen,
        gutschrift, gutgeschrieben, erstattung, erstattet, rückerstattung, eingang, zahlungseingang, eingegangen, reçu,
        reçue, remboursement, remboursé, crédité, encaissé, recibido, recibida, recibí, reembolso, devolución, ingreso,
        ricevuto, rimborso, accredito, accreditato, incassato, recebido, recebida, recebi, estorno, creditado,
        ontvangen, terugbetaling, bijgeschreven, otrzymano, otrzymałem, otrzymałam, zwrot, wpływ, uznanie, mottaget,
        mottagit, mottatt, modtaget, återbetalning, insättning, refusjon, palautus, přijato, jóváírás, încasat, primit,
        alındı, iade, получено, получил, получила, возврат, зачисление, поступление, отримано, повернення, diterima,
        استلمت, 收到, 退款, 收入, 转入, 入金, 返金, 입금, 환불""",
        # Phrases that contain one of those words and say nothing of direction.
        0: """credit card, debit card, credit union, carte de crédit, carte de débit, crédit agricole, crédit mutuel,
        credit suisse, apple pay, google pay, samsung pay, purchase order, security deposit, 支付宝""",
    }
)
_ACTS = listed("paid, sent")
_NO_SUBJECT = listed("i, we, ve, have, just, already, finally, also, and, then, was, been, today, yesterday")


def find_directions(tokens: Tokens) -> pl.DataFrame:
    """`row` and `direction` for each note whose words agree: -1 is money out, +1 money in."""
    found = tokens.find(VERBS)
    at, before = found.start, found.start - 1
    # "Jana paid 50" is money in and "Rent paid 50" money out, and only the reader knows who Jana is.
    has_subject = tokens.is_word(at, _ACTS) & (found.end == at + 1) & tokens.gap(at, " ")
    has_subject &= (
        (tokens.kind[before] == LETTERS) & ~tokens.is_word(before, _NO_SUBJECT) & ~tokens.is_word(at + 1, {"to"})
    )
    said = pl.DataFrame({"row": tokens.row[at], "direction": found.meaning() * ~has_subject}).cast(
        {"direction": pl.Int8}
    )
    said = said.filter(pl.col("direction") != 0).unique()
    return said.filter(pl.col("row").is_unique()).sort("row")
