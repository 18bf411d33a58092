"""Profile a long synthetic log of vehicle sightings, and print peak memory, time and how many typos were found."""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from run import run_process

LINES_AT_ONCE = 500_000
LIMIT_MEGABYTES = 1024


def write_log(path: Path, lines: int) -> set[str]:
    """A time and a request number that never repeat, a site, and a serial with one slip in 200. Returns the slips."""
    import numpy as np
    import polars as pl

    dice = np.random.default_rng(0)
    alphabet = np.frombuffer(b"ABCDEFGHJKLMNPRSTUVWXYZ0123456789", "S1")
    serials = dice.choice(alphabet, (max(lines // 200, 20), 17))
    sites = pl.Series(["Rotterdam", "Antwerp", "Hamburg", "Felixstowe", "Le Havre"])
    slips = set()
    with path.open("wb") as file:
        for start in range(0, lines, LINES_AT_ONCE):
            number = np.arange(start, min(start + LINES_AT_ONCE, lines))
            seen = serials[dice.integers(len(serials), size=len(number))]
            mistyped = np.flatnonzero(dice.random(len(number)) < 0.005)
            seen[mistyped, dice.integers(17, size=len(mistyped))] = b"O"
            serial = pl.Series(seen.view("S17").ravel()).cast(pl.String)
            slips |= set(serial.gather(mistyped))
            part = pl.DataFrame({"number": number, "serial": serial}).select(
                time=pl.from_epoch(pl.col("number") + 1_700_000_000).dt.to_string("%F %T"),
                request=pl.format("RQ-{}", pl.col("number").hash() % 10**14),
                site=sites.gather(dice.integers(len(sites), size=len(number))),
                serial="serial",
            )
            part.write_csv(file, include_header=not start)
    return slips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=12_000_000)
    lines = parser.parse_args().lines
    with tempfile.TemporaryDirectory() as name:
        log, result = Path(name, "log.csv"), Path(name, "profile.parquet")
        # Written elsewhere, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            slips = pool.submit(write_log, log, lines).result()
        run = run_process(
            [str(Path(sys.executable).with_name("er")), "profile", str(log), "-o", str(result)], Path(name)
        )
        if run.failure:
            sys.exit(run.failure)
        import polars as pl

        found = set(pl.read_parquet(result).drop_nulls("typo_of")["value"])
        print(f"{lines:,} lines, {log.stat().st_size / 2**20:,.0f} MB, in {run.seconds:.1f} s")
        print(f"peak memory {run.peak_megabytes:,.0f} MB: {run.peak_megabytes / LIMIT_MEGABYTES:.2f} of the 1 GB limit")
        right = len(found & slips)
        print(f"typos: precision {right / max(len(found), 1):.4f}, recall {right / max(len(slips), 1):.4f}")


if __name__ == "__main__":
    main()
