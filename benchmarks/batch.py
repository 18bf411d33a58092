"""Measure `er batch` on synthetic data.

python benchmarks/batch.py [rules] [model] [keyless] [--size 0.05] [--rows 20000]

Every contender runs as a process of its own, and its start-up counts. Memory is read from /proc, so this needs Linux.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from er.learning.synthetic.draft import Overlap, to_frames
from er.learning.synthetic.languages import draw_languages
from er.learning.synthetic.payments.books import Books
from er.learning.synthetic.payments.feed import Feed
from er.learning.synthetic.payments.notes import Notes
from er.learning.synthetic.payments.world import World
from er.learning.synthetic.random_source import RandomSource

CANDIDATES = 5_500_000
KEYLESS_ROWS = 1_000_000
SEGMENTS = ("dining", "fuel", "grocery", "retail", "travel")
VISITS = 8  # transactions of each customer
CANDIDATES_PER_CUSTOMER = 37
LOOP_ROWS = 100_000
ER = ("-c", "from er.cli import main; main()")
IDS = ["left_id", "right_id"]
LEDGER_TRAITS = {"noise": 1.0, "lag": "near", "drift": "fees", "amounts": "mixed", "span": 365, "parties": "even"}
KEYED = 'keys = ["email"]\nsegment = "segment"\nwithin = { amount = "5%", date = "7d" }\n'
QUERY = """
SELECT l.id AS left_id, r.id AS right_id, l.segment, 1::DOUBLE AS confidence, 'match' AS decision
FROM 'left.parquet' l JOIN 'right.parquet' r ON l.email = r.email AND l.segment = r.segment
WHERE abs(r.amount - l.amount) <= 0.05 * abs(l.amount) AND abs(r.date - l.date) <= 7
ORDER BY l.segment, left_id, right_id"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    total_gb: float  # the most that all its processes held at once
    worker_gb: float  # the peak of its largest child process

    def __str__(self) -> str:
        memory = f"{self.total_gb:.2f} GB in all, {self.worker_gb:.2f} GB per worker"
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU, {memory}"


def two_parties(customers: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Regulars who spend much the same at each visit, so that every row has several candidates; and the truth."""
    random = np.random.default_rng(0)
    customer = np.repeat(np.arange(customers), VISITS)
    rows = len(customer)
    emails = pl.Series([hashlib.sha256(f"{number}@example.com".encode()).hexdigest() for number in range(customers)])
    cents = np.rint(random.lognormal(8.5, 0.8, customers)[customer] * random.uniform(0.955, 1.045, rows)).astype(int)
    days = 20_100 + random.integers(0, 340, customers)[customer] + random.integers(0, 15, rows)

    def table(prefix: str, cents: np.ndarray, days: np.ndarray) -> pl.DataFrame:
        return pl.select(
            id=prefix + pl.Series(random.permutation(rows)).cast(pl.String),
            email=emails.gather(customer),
            segment=pl.Series(SEGMENTS).gather(customer % len(SEGMENTS)),
            amount=pl.Series(cents / 100).cast(pl.Decimal(12, 2)),
            date=pl.Series(days, dtype=pl.Int32).cast(pl.Date),
        )

    left = table("L", cents, days)
    tips = np.rint(cents * 0.02 * (random.random(rows) < 0.1)).astype(int)
    right = table("R", cents + tips, days + random.integers(0, 3, rows))
    truth = pl.DataFrame({"left_id": left["id"], "right_id": right["id"]})
    in_left, in_right = random.random((2, rows)) < 0.95
    return left.filter(in_left).sort("id"), right.filter(in_right).sort("id"), truth.filter(in_left & in_right)


class LedgerRandomSource(RandomSource):
    """Holds the traits that set how hard a scenario is, so that a small run says something about a large one."""

    def trait(self, name, weights):
        return super().trait(name, {LEDGER_TRAITS[name]: 1} if name in LEDGER_TRAITS else weights)


class UsualRandomSource(RandomSource):
    def weighted(self, weights):
        return max(weights, key=weights.get)


def ledger(rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """A feed and notes of about the same length, with 8% of each unpaired; and the truth."""
    rng = LedgerRandomSource(f"batch {seed}")
    languages = draw_languages(rng)
    world = World(rng, languages, rows, "notes")
    feed = Feed(world, {"date", "amount", "party", "account"}, "signed")
    books = Books(world, feed, Notes(world, feed.fields))
    books.overlap, books.near_miss_rate, books.series_rate = Overlap(UsualRandomSource(""), 2), 0.02, 0.02
    return to_frames(rng, books.fill(), languages[0])


def measure(folder: Path, *arguments: str) -> Usage:
    def command(pid: int | str) -> bytes:
        return Path(f"/proc/{pid}/cmdline").read_bytes()

    def megabytes(pid: int) -> list[tuple[float, float]]:
        """The present and the peak memory of a process, then of its descendants."""
        with suppress(OSError, KeyError):
            status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
            now, peak = (int(status[name].split()[0]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM"))
            children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")).split()
            # Between fork and exec, a child shows its parent's command and memory.
            started = [child for child in children if command(child) != command(pid)]
            return [(now, peak), *(found for child in started for found in megabytes(int(child)))]
        return []

    started, before, total, worker = time.monotonic(), os.times(), 0.0, 0.0
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder)
    while process.poll() is None:
        family = megabytes(process.pid)
        total, worker = max(total, sum(now for now, _ in family)), max([worker, *(peak for _, peak in family[1:])])
        time.sleep(0.05)
    if process.returncode:
        sys.exit(process.returncode)
    return Usage(time.monotonic() - started, sum(os.times()[2:4]) - sum(before[2:4]), total / 1e3, worker / 1e3)


def run_job(folder: Path, settings: str) -> tuple[Usage, pl.DataFrame]:
    places = 'left = "left.parquet"\nright = "right.parquet"\noutput = "result.parquet"\n'
    (folder / "job.toml").write_text(places + settings)
    usage = measure(folder, *ER, "batch", "job.toml")
    return usage, pl.read_parquet(folder / "result.parquet")


def accuracy(result: pl.DataFrame, truth: pl.DataFrame) -> str:
    accepted = result.filter(decision="match")
    right = accepted.join(truth, on=IDS, how="semi").height
    offered = result.join(truth, on=IDS, how="semi").height
    shares = f"recall {right / truth.height:.4f}, {offered / truth.height:.4f} with review"
    return f"precision {right / max(accepted.height, 1):.5f}, {shares}"


def loop_seconds(left: pl.DataFrame, right: pl.DataFrame) -> float:
    """What an `iterrows` loop over the pairs that share a key would take, scaled up from its first rows."""
    narrow = (table.select("email", "date", pl.col("amount").cast(pl.Float64)) for table in (left, right))
    joined = next(narrow).lazy().join(next(narrow).lazy(), on="email")
    sample = joined.head(LOOP_ROWS).collect().to_pandas()
    started, kept = time.monotonic(), []
    for place, row in sample.iterrows():
        is_near = abs(row["amount_right"] - row["amount"]) <= 0.05 * row["amount"]
        if is_near and abs((row["date_right"] - row["date"]).days) <= 7:
            kept.append(place)
    return (time.monotonic() - started) * joined.select(pl.len()).collect().item() / len(sample)


def keyed(folder: Path, size: float, parts: list[str]) -> None:
    left, right, truth = two_parties(int(CANDIDATES * size / CANDIDATES_PER_CUSTOMER))
    left.write_parquet(folder / "left.parquet")
    right.write_parquet(folder / "right.parquet")
    if "rules" in parts:
        first, _ = run_job(folder, KEYED + 'scorer = "rules"')
        ours, result = run_job(folder, KEYED + 'scorer = "rules"')
        copy = f"COPY ({QUERY}) TO 'plain.parquet'"
        plain = measure(folder, "-c", f"import duckdb; duckdb.execute('SET enable_progress_bar = false;' {copy!r})")
        is_same = result.drop("difference").equals(pl.read_parquet(folder / "plain.parquet"))
        print(f"rules: {result.height:,} pairs; the same as plain DuckDB's: {is_same}\n  {ours}\n  DuckDB: {plain}")
        print(f"  {ours.seconds / plain.seconds:.2f} times DuckDB's time (aim: at most 3)")
        print(f"  {first.seconds / plain.seconds:.2f} times on the first run, which creates MLflow's database")
        print(f"  {loop_seconds(left, right) / ours.seconds:.0f} times as fast as iterrows, scaled up (aim: 30)")
    if "model" in parts:
        usage, result = run_job(folder, KEYED)
        print(f"model: {usage} (aim: under 2 per worker)\n  {accuracy(result, truth)}")


def keyless(folder: Path, rows: int, seed: int) -> None:
    left, right, truth = ledger(rows, seed)
    left.write_parquet(folder / "left.parquet")
    right.write_parquet(folder / "right.parquet")
    print(f"keyless: {left.height:,} against {right.height:,} rows", flush=True)
    # Units shrink with the data, so that a small run has as many edges as the full one.
    usage, result = run_job(folder, f"unit_size = {min(rows // 5, 200_000)}")
    print(f"  er batch: {usage} (aim: under 8 in all)\n    {accuracy(result, truth)}", flush=True)
    usage = measure(folder, *ER, "match", "left.parquet", "right.parquet", "-o", "matched.parquet")
    matched = pl.read_parquet(folder / "matched.parquet").cast(dict.fromkeys(IDS, pl.String))
    print(f"  er match: {usage}\n    {accuracy(matched, truth)}")
    print("  aim: er batch has a precision of 0.998, and a recall at most 0.01 below that of er match")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["rules", "model", "keyless"], help="rules, model or keyless")
    parser.add_argument("--size", type=float, default=1.0, help="a share of the full size")
    parser.add_argument("--rows", type=int, help="of each keyless table, in place of --size")
    parser.add_argument("--seed", type=int, default=0, help="of the keyless scenario")
    given = parser.parse_args()
    if unknown := set(given.parts) - {"rules", "model", "keyless"}:
        parser.error(f"unknown part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        if {"rules", "model"} & set(given.parts):
            keyed(Path(folder), given.size, given.parts)
        if "keyless" in given.parts:
            keyless(Path(folder), given.rows or int(KEYLESS_ROWS * given.size), given.seed)


if __name__ == "__main__":
    main()
