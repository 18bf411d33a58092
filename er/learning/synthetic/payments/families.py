"""Which two kinds of record face each other in each payment family."""

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Draft
from er.learning.synthetic.languages import Language
from er.learning.synthetic.payments.books import Books, Writer
from er.learning.synthetic.payments.documents import GENRES, Documents
from er.learning.synthetic.payments.feed import SIGNS, Feed
from er.learning.synthetic.payments.notes import Notes
from er.learning.synthetic.payments.world import World


def feed_and_notes(dice: Dice, languages: list[Language], rows: int) -> Draft:
    world = World(dice, languages, rows, "notes")
    columns = _columns(dice, date=0.95, currency=0.4, account=0.4, reference=0.3, owner=0.2)
    naming = dice.weighted({"party": 14, "memo": 3, "party memo": 2, "memo memo_reference": 1, "account": 0.6})
    feed = Feed(world, columns | set(naming.split()), dice.trait("sign", SIGNS))
    return Books(world, feed, Notes(world, feed.fields)).fill()


def invoices_and_payments(dice: Dice, languages: list[Language], rows: int) -> Draft:
    world = World(dice, languages, rows, "invoices")
    columns = _columns(dice, date=0.8, party=0.9, currency=0.4, account=0.1) | {"reference"}
    invoices = Feed(world, columns, "signed")
    payments: Writer
    if dice.chance(0.45):
        payments = Notes(world, invoices.fields, dated="date" in columns or dice.chance(0.5))
    else:
        naming = dice.weighted({"party reference": 3, "memo memo_reference": 3, "party memo memo_reference": 1})
        columns = _columns(dice, date=0.9, currency=0.4, account=0.3) | set(naming.split())
        if "party" in invoices.fields and dice.chance(0.15):
            columns -= {"reference", "memo_reference"}
        payments = Feed(world, columns, dice.trait("sign", SIGNS), second_hand=True)
    return Books(world, invoices, payments).fill()


def two_feeds(dice: Dice, languages: list[Language], rows: int) -> Draft:
    world = World(dice, languages, rows, "feeds")
    shared = _columns(dice, date=0.96, currency=0.4, account=0.15, reference=0.25)
    namings = {
        ("party", "party"): 4,
        ("party", "memo"): 3,
        ("memo", "memo"): 2,
        ("weak_memo", "weak_memo"): 2.5,
        ("party reference", "memo memo_reference"): 1,
        ("reference", "reference"): 0.5,
        ("amount", "amount"): 0.3,
    }
    left, right = (shared | set(naming.split()) for naming in dice.weighted(namings))
    sign = dice.trait("sign", SIGNS)
    other_sign = sign if dice.chance(0.6) else dice.weighted({**SIGNS, "opposite": 4})
    return Books(world, Feed(world, left, sign), Feed(world, right, other_sign, second_hand=True)).fill()


def records_and_documents(dice: Dice, languages: list[Language], rows: int) -> Draft:
    genre = dice.trait("genre", GENRES)
    world = World(dice, languages, rows, "documents", genre)
    columns = _columns(dice, date=0.4 if genre == "chat" else 0.88, currency=0.2, reference=0.12)
    records = Feed(world, columns | {dice.weighted({"party": 5, "memo": 1})}, dice.trait("sign", SIGNS))
    documents = Documents(world, records.fields, genre, dated="date" in columns or dice.chance(0.3))
    return Books(world, records, documents).fill()


def _columns(dice: Dice, **chances: float) -> set[str]:
    return {"amount"} | {column for column, chance in chances.items() if dice.chance(chance)}
