import json
from contextlib import ExitStack
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import polars as pl
import pytest
from markupsafe import Markup

from er.reviewing.server import listen, serving
from er.reviewing.session import Review
from er.settings import Settings
from er.tables.inputs import read_inputs

DATA = Path(__file__).parents[2] / "data"


@dataclass
class Client:
    address: str
    review: Review | None = None

    def send(self, path, body=None, headers=None, **query):
        """The status, text and headers of the answer."""
        url = urlsplit(self.address)
        query = {"token": url.query.removeprefix("token="), **query}
        connection = HTTPConnection(url.hostname, url.port, timeout=120)
        try:
            connection.request(
                "GET" if body is None else "POST",
                f"{path}?{urlencode(query)}",
                None if body is None else json.dumps(body),
                {"Content-Type": "application/json", **(headers or {})},
            )
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace"), response.headers
        finally:
            connection.close()

    def judge(self, left_id, right_id, verdict="match", **more):
        verdicts = [{"left_id": left_id, "right_id": right_id, "verdict": verdict, **more}]
        seen = self.review.snapshot().verdicts["number"].to_list() if self.review else []
        status, text, _ = self.send("/verdicts", {"verdicts": verdicts, "seen": seen})
        assert status == 200, text
        return json.loads(text)["batch"]

    def row(self, row_id):
        """As the page names it."""
        return {"role": "record" if row_id in self.review.inputs.records.ids else "note", "id": row_id}

    def text(self, path, body=None, **query):
        """A fragment without its tags."""
        status, html, _ = self.send(path, body, **query)
        assert status == 200, html
        return Markup(html).striptags()

    def verdicts(self):
        return self.review.store.current(self.review.inputs).select("left_id", "right_id", "verdict").rows()


@pytest.fixture(scope="session")
def demo_files():
    return DATA / "bank.csv", DATA / "notes.csv"


@pytest.fixture(scope="session")
def demo(demo_files):
    return read_inputs(*demo_files, Settings())


@pytest.fixture(scope="session")
def books():
    """B1 and B2 are N1's instalments. B3 and B4 are in two currencies. B6 is a credit against B5."""
    bank = [
        ("B1", "2025-06-02", "-400.00", "GBP", "Alder Roofing"),
        ("B2", "2025-06-20", "-550.00", "GBP", "Alder Roofing"),
        ("B3", "2025-06-05", "-100.00", "GBP", "Birch Travel"),
        ("B4", "2025-06-05", "-50.00", "EUR", "Birch Travel"),
        ("B5", "2025-06-09", "-300.00", "GBP", "Cedar Paints"),
        ("B6", "2025-06-11", "60.00", "GBP", "Cedar Paints"),
        ("B7", "2025-06-12", "-58.10", "GBP", "Damson Grocers"),
        ("B8", "2025-06-13", "-158.10", "GBP", "Elder Motors"),
        ("B9", "2025-06-30", "-7.50", "GBP", "Monthly account fee"),
    ]
    notes = [
        ("N1", "Alder Roofing, £950 for the gutters, 2 June"),
        ("N2", "Birch Travel £150, 5 June"),
        ("N3", "Paid Cedar Paints £240 on 9 June"),
        ("N4", "Damson Grocers 58,10 on 12 June"),
        ("N5", "Elder Motors £158.10 on 13.06.2025"),
    ]
    columns = ["id", "date", "amount", "currency", "payee"], ["id", "note"]
    frames = (pl.DataFrame(rows, names, orient="row") for rows, names in zip((bank, notes), columns, strict=True))
    return read_inputs(*frames, Settings())


@pytest.fixture
def connect():
    return Client


@pytest.fixture
def serve(tmp_path, demo):
    """Starts real servers. With the default threshold of 1, every pair is doubtful, whatever the model."""
    with ExitStack() as stack:

        def start(inputs=demo, threshold=1.0, retrain=None):
            review = Review(inputs, Settings(threshold=threshold, encoder="none"), tmp_path / "workspace")
            return Client(stack.enter_context(serving(review, stack.enter_context(listen()), retrain)), review)

        yield start
