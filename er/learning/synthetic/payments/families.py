"""Which two kinds of record face each other in each payment family."""

from er.learning.synthetic.draft import Draft
from er.learning.synthetic.languages import Language
from er.learning.synthetic.payments.batches import Batches
from er.learning.synthetic.payments.books import Books, Writer
from er.learning.synthetic.payments.documents import GENRES, Documents
from er.learning.synthetic.payments.feed import SIGNS, Feed
from er.learning.synthetic.payments.notes import Notes
from er.learning.synthetic.payments.world import World
from er.learning.synthetic.random_source import RandomSource


def feed_and_notes(rng: RandomSource, languages: list[Language], rows: int) -> Draft:
    world = World(rng, languages, rows, "notes")
    columns = _columns(rng, date=0.95, currency=0.4, account=0.4, reference=0.3, owner=0.2)
    naming = rng.weighted({"party": 14, "memo": 3, "party memo": 2, "memo memo_reference": 1, "account": 0.6})
    feed = Feed(world, columns | set(naming.split()), rng.trait("sign", SIGNS))
    return Books(world, feed, Notes(world, feed.fields)).fill()


def invoices_and_payments(rng: RandomSource, languages: list[Language], rows: int) -> Draft:
    world = World(rng, languages, rows, "invoices")
    columns = _columns(rng, date=0.8, party=0.9, currency=0.4, account=0.1) | {"reference"}
    invoices = Feed(world, columns, "signed")
    payments: Writer
    if rng.chance(0.45):
        payments = Notes(world, invoices.fields, dated="date" in columns or rng.chance(0.5))
    else:
        naming = rng.weighted({"party reference": 3, "memo memo_reference": 3, "party memo memo_reference": 1})
        columns = _columns(rng, date=0.9, currency=0.4, account=0.3) | set(naming.split())
        if "party" in invoices.fields and rng.chance(0.15):
            columns -= {"reference", "memo_reference"}
        payments = Feed(world, columns, rng.trait("sign", SIGNS), second_hand=True)
    return Books(world, invoices, payments).fill()


def two_feeds(rng: RandomSource, languages: list[Language], rows: int) -> Draft:
    world = World(rng, languages, rows, "feeds")
    shared = _columns(rng, date=0.96, currency=0.4, account=0.15, reference=0.25)
    namings = {
        ("party", "party"): 4,
        ("party", "memo"): 3,
        ("memo", "memo"): 2,
        ("weak_memo", "weak_memo"): 2.5,
        ("party reference", "memo memo_reference"): 1,
        ("reference", "reference"): 0.5,
        ("amount", "amount"): 0.3,
    }
    left, right = (shared | set(naming.split()) for naming in rng.weighted(namings))
    sign = rng.trait("sign", SIGNS)
    other_sign = sign if rng.chance(0.6) else rng.weighted({**SIGNS, "opposite": 4})
    return Books(world, Feed(world, left, sign), Feed(world, right, other_sign, second_hand=True)).fill()


def register_and_declarations(rng: RandomSource, languages: list[Language], rows: int) -> Draft:
    """Gifts or grants between many givers and many receivers, in round sums, declared weeks later."""
    world = World(rng, languages, rows, "registers")
    register = Feed(world, {"amount", "date", "party", "owner"} | _columns(rng, account=0.3), "unsigned")
    declarations = Notes(world, register.fields)
    declarations.rates |= {"amount": 1, "party": 1, "owner": rng.pick([0.8, 1])}
    return Books(world, register, declarations).fill()


def bank_and_items(rng: RandomSource, languages: list[Language], rows: int) -> Draft:
    world = World(rng, languages, rows, "batches")
    sign = rng.trait("sign", SIGNS)
    bank = Feed(world, {"date", "amount", "memo"}, sign)
    books: Writer
    if rng.chance(0.3):
        books = Notes(world, bank.fields)
    else:
        # A ledger often says what was bought, and not from whom.
        naming = rng.weighted({"party": 3, "party purpose": 1, "purpose": 3})
        books = Feed(world, {"date", "amount", *naming.split()}, rng.pick([sign, "signed"]), second_hand=True)
    return Batches(world, bank, books).fill()


def records_and_documents(rng: RandomSource, languages: list[Language], rows: int) -> Draft:
    genre = rng.trait("genre", GENRES)
    world = World(rng, languages, rows, "documents", genre)
    columns = _columns(rng, date=0.4 if genre == "chat" else 0.88, currency=0.2, reference=0.12)
    records = Feed(world, columns | {rng.weighted({"party": 5, "memo": 1})}, rng.trait("sign", SIGNS))
    documents = Documents(world, records.fields, genre, dated="date" in columns or rng.chance(0.3))
    return Books(world, records, documents).fill()


def _columns(rng: RandomSource, **chances: float) -> set[str]:
    return {"amount"} | {column for column, chance in chances.items() if rng.chance(chance)}
