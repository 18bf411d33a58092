"""Measure how long the review page makes a person wait, beside the time of one full match."""

import argparse
import json
import re
import resource
import statistics
import tempfile
import time
from collections import defaultdict
from html import unescape
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from er.reviewing.server import listen, serving
from er.reviewing.session import Review
from er.settings import Settings
from er.tables.inputs import read_inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="a folder of sets, each with left.csv and right.csv")
    parser.add_argument("--set", default="ledger-100k", help="which set, and so which size")
    parser.add_argument("--verdicts", type=int, default=30)
    given = parser.parse_args()
    waits = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, listen() as listener:
        started, settings = time.perf_counter(), Settings()
        inputs = read_inputs(*(given.sets / given.set / name for name in ("left.csv", "right.csv")), settings)
        review = Review(inputs, settings, Path(folder))
        whole = time.perf_counter() - started
        with serving(review, listener, str) as address:
            root, token = address.split("/?")

            def timed(path: str, query: str = "", body: object = None) -> str:
                data = body and json.dumps(body).encode()
                request = Request(f"{root}/{path}?{token}&{query}", data, {"Content-Type": "application/json"})
                started = time.perf_counter()
                with urlopen(request) as response:
                    text = response.read().decode()
                waits[path].append(time.perf_counter() - started)
                return text

            for turn in range(given.verdicts):
                page = timed("next")
                role = re.findall('data-role="(.*?)"', page)[0]
                row, candidate = (unescape(each) for each in re.findall('data-id="(.*?)"', page)[:2])
                timed("sums", body={"role": role, "id": row, "ticked": [candidate]})
                if turn % 5 == 0:
                    timed("partners", urlencode({"role": role, "id": row, "query": candidate[:4]}))
                    timed("overview")
                pair = json.loads(re.findall("data-pairs='(.*?)'", page)[0])[0]
                timed("verdicts", body={"verdicts": [pair | {"verdict": ("match", "no_match")[turn % 2]}]})
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(f"{len(inputs.left.ids):,} x {len(inputs.right.ids):,} rows; one full match takes {whole:.1f} s")
    print(f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU in all; peak memory {usage.ru_maxrss / 1024:,.0f} MB")
    for path, seconds in waits.items():
        middle, most = 1000 * statistics.median(seconds), 1000 * max(seconds)
        print(f"{path:9} median {middle:5.0f} ms, 1/{1000 * whole / middle:.0f} of a match; longest {most:.0f} ms")


if __name__ == "__main__":
    main()
