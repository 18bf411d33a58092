"""Measure `er watch`: agreement with one `er match`, latency, memory, and recovery from kills.

SETS is a folder of sets, each with left.csv, right.csv and truth.csv.
"""

import argparse
import random
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

import er
from er.jobs.watch import Watcher
from er.jobs.watch.changes import CHANGE, IDS, PUBLISHED, replay

ER = str(Path(sys.executable).with_name("er"))
WATCH = [ER, "watch", "left", "right", "-o", "out.csv", "--changes", "changes.jsonl", "--quiet"]
SIDES = ("left", "right")
BATCH = 100

Tables = dict[str, pl.DataFrame]


def load(folder: Path, rows: int | None) -> Tables:
    """The set with each side shuffled; with `rows`, only about that many rows that belong together."""
    tables = {name: pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in (*SIDES, "truth")}
    if rows:
        tables["truth"] = tables["truth"].head(rows)
        tables |= {
            side: tables[side].join(tables["truth"].select(id=f"{side}_id"), on="id", how="semi") for side in SIDES
        }
    return {name: table.sample(fraction=1, shuffle=True, seed=len(name)) for name, table in tables.items()}


def batches(table: pl.DataFrame, count: int) -> list[pl.DataFrame]:
    return [table.gather_every(count, offset) for offset in range(count)]


def drop(rows: pl.DataFrame, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    rows.write_csv(draft := path.with_name(".draft"))
    draft.replace(path)


def accepted(result: pl.DataFrame) -> set[tuple]:
    return set(result.filter(decision="match").select(IDS).rows())


def agreement(tables: Tables, work: Path, count: int | None) -> None:
    whole = accepted(er.match(tables["left"], tables["right"]))
    truth = set(tables["truth"].select(IDS).rows())
    fed = list(zip(*(batches(tables[side], count or 50) for side in SIDES), strict=True))

    def show(way: str, result: pl.DataFrame) -> None:
        pairs = accepted(result)
        kept, precision = len(pairs & whole) / len(whole), len(pairs & truth) / len(pairs)
        print(f"{way}: {kept:.2%} of its pairs, precision {precision:.4f}", flush=True)

    print(f"one match: {len(whole):,} accepted pairs, precision {len(whole & truth) / len(whole):.4f}")
    for way, share in (("with no lull", 0.1), ("never matched afresh after the first 2,000 rows", float("inf"))):
        with Watcher(workspace=work / ".er", relearn_after=share) as watcher:
            for batch in fed:
                watcher.add(*batch)
            show(f"{way} ({watcher.unlearned:,} rows since the last full match)", watcher.result())
            if share < 1:
                watcher.settle()
                show("after a lull", watcher.result())
    for number, batch in enumerate(fed):
        for side, rows in zip(SIDES, batch, strict=True):
            drop(rows, work / side / f"{number}.csv")
        result = er.watch(work / "left", work / "right", work / "out.csv", once=True, workspace=work / ".er")
    show("--once after each batch", result)


def wait_for(has_happened: Callable[[], bool], process: subprocess.Popen) -> None:
    while not has_happened():
        if process.poll() is not None:
            sys.exit(f"The watcher ended with status {process.returncode}.")
        time.sleep(0.002)


def full_run(work: Path) -> float:
    started = time.perf_counter()
    subprocess.run([ER, "match", "left/base.csv", "right/base.csv", "-o", "full.csv", "-q"], cwd=work, check=True)
    return time.perf_counter() - started


def latency(tables: Tables, work: Path, count: int | None) -> None:
    held_back = BATCH * (count or 15)
    for side in SIDES:
        drop(tables[side].slice(held_back), work / side / "base.csv")
    fulls = [full_run(work)]
    log, out, seconds = work / "changes.jsonl", work / "out.csv", {side: [] for side in SIDES}
    process = subprocess.Popen(WATCH, cwd=work)
    try:
        wait_for(out.exists, process)
        for start in range(0, held_back, BATCH):
            for side in SIDES:
                time.sleep(1)
                size, written = log.stat().st_size, out.stat().st_mtime_ns
                drop(tables[side].slice(start, BATCH), work / side / f"{start}.csv")
                started = time.perf_counter()
                wait_for(lambda size=size: log.stat().st_size > size, process)
                seconds[side].append(time.perf_counter() - started)
                wait_for(lambda written=written: out.stat().st_mtime_ns != written, process)
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()
    # Runs before and after, since a shared machine's speed drifts.
    full = statistics.median([*fulls, full_run(work), full_run(work)])
    print(f"full run on {tables['left'].height - held_back:,} left rows: {full:.1f} s")
    for side, taken in seconds.items():
        median = statistics.median(taken)
        print(
            f"{BATCH} {side} rows to the log: median {median:.3f} s, 1/{full / median:.0f}; slowest {max(taken):.3f} s"
        )


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def memory(tables: Tables, work: Path, count: int | None) -> None:
    """Each batch takes the place of the last one on its side, with other rows under other ids."""
    count, readings = count or 1000, []
    with Watcher(output=work / "out.csv", changes=work / "changes.jsonl", workspace=work / ".er") as watcher:
        spare = min(20 * BATCH, tables["left"].height // 4, tables["right"].height // 4)
        watcher.add(*(tables[side].slice(spare) for side in SIDES), source="base")
        for number in range(count):
            side = SIDES[number % 2]
            rows = (
                tables[side].head(spare).sample(BATCH, seed=number).with_columns(id=pl.format(f"{{}}-{number}", "id"))
            )
            watcher.add(**{side: rows}, source="latest")
            readings.append(resident_megabytes())
    fifths = [statistics.mean(readings[at * count // 5 : (at + 1) * count // 5]) for at in range(5)]
    print(f"mean resident MB in each fifth of {count:,} batches: {', '.join(f'{each:.0f}' for each in fifths)}")
    print(f"last fifth over second: {fifths[-1] / fifths[1]:.2f}")


def kills(tables: Tables, work: Path, count: int | None) -> None:
    count, rng, sound = count or 50, random.Random(0), 0
    for side in SIDES:
        drop(tables[side].slice(tables[side].height // 2), work / side / "base.csv")
    fed = {side: batches(tables[side].head(tables[side].height // 2), count) for side in SIDES}
    for number in range(count):
        for side in SIDES:
            drop(fed[side][number], work / side / f"{number}.csv")
        if number % 5 == 4:
            (work / rng.choice(SIDES) / f"{number - 2}.csv").unlink()
        log = work / "changes.jsonl"
        before = log.stat().st_size if log.exists() else 0
        process = subprocess.Popen(WATCH, cwd=work)
        # Writing takes milliseconds, which a uniform moment would rarely hit.
        if number % 2:
            wait_for(lambda log=log, before=before: log.stat().st_size != before, process)
        time.sleep(rng.uniform(0, 0.02 if number % 2 else 2.5))
        process.kill()
        process.wait()
        er.watch(work / "left", work / "right", work / "out.csv", once=True, changes=log, workspace=work / ".er")
        sound += replays_to_output(log, work / "out.csv")
    print(f"after {sound} of {count} kills and restarts, the log is gapless, repeats nothing and replays to the output")


def replays_to_output(log: Path, output: Path) -> bool:
    changes = pl.read_ndjson(log, schema=CHANGE)
    pairs = pl.read_csv(output, infer_schema=False, schema_overrides=PUBLISHED).filter(
        pl.col("decision") != "unmatched"
    )
    was_there = (pl.col("change").shift().over(IDS) != "withdrawn").fill_null(False)
    repeats = pl.struct(*PUBLISHED).eq_missing(pl.struct(*PUBLISHED).shift().over(IDS)) & (
        pl.col("change") == "changed"
    )
    # A group's difference stands on one of its lines, and not on the same one in both files.
    difference = pl.coalesce(
        "difference", pl.when(pl.col("group").is_not_null()).then(pl.col("difference").max().over("group"))
    )
    logged, written = (each.select(*PUBLISHED).with_columns(difference).sort(IDS) for each in (replay(changes), pairs))
    return (
        changes["seq"].to_list() == list(range(1, changes.height + 1))
        and changes.filter((was_there == (pl.col("change") == "added")) | repeats).is_empty()
        and logged.equals(written)
    )


MEASURES = {
    "agreement": (agreement, "ledger-10k"),
    "latency": (latency, "ledger-100k"),
    "memory": (memory, "ledger-100k"),
    "kills": (kills, "ledger-10k"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, metavar="SETS")
    parser.add_argument("--only", choices=MEASURES, action="append", help="Take only this measure.")
    parser.add_argument("--set", help="Use this set for every measure.")
    parser.add_argument("--rows", type=int, help="Use only this many true pairs' rows.")
    parser.add_argument("--count", type=int, help="How many batches or kills.")
    given = parser.parse_args()
    for name in given.only or MEASURES:
        measure, usual_set = MEASURES[name]
        print(f"== {name}, on {given.set or usual_set}", flush=True)
        with tempfile.TemporaryDirectory() as work:
            measure(load(given.sets / (given.set or usual_set), given.rows), Path(work), given.count)


if __name__ == "__main__":
    main()
