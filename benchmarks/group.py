"""Run `er group` on sets with known entities, and on a synthetic table; print pairwise accuracy, time and memory.

Each set is a folder with records.csv (with an `id` column) and truth.csv (`id`, `entity`).
"""

import argparse
import sys
import tempfile
from pathlib import Path

import polars as pl
from run import run_process

from er.grouping.examples import pairwise_figures, table_with_duplicates


def measure(folder: Path, name: str, scratch: Path) -> None:
    result = scratch / "groups.parquet"
    command = [str(Path(sys.executable).with_name("er")), "group", str(folder / "records.csv"), "-o", str(result)]
    run = run_process(command, scratch)
    if run.failure:
        sys.exit(f"{name}: {run.failure}")
    rows = pl.read_parquet(result).join(pl.read_csv(folder / "truth.csv", infer_schema=False), on="id")
    figures = ", ".join(f"{key} {value:.4f}" for key, value in pairwise_figures(rows["group"], rows["entity"]).items())
    print(f"{name}: {rows.height:,} rows, {figures}, {run.seconds:.1f} s, {run.peak_megabytes:,.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="?", help="a folder of sets")
    parser.add_argument("--rows", type=int, default=0, help="also group a synthetic table of this size")
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    if not (given.sets or given.rows):
        parser.error("give a folder of sets, --rows, or both")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for records in sorted(given.sets.glob("*/records.csv")) if given.sets else ():
            measure(records.parent, records.parent.name, scratch)
        if given.rows:
            table, entities = table_with_duplicates(given.seed, given.rows)
            table.with_row_index("id").write_csv(scratch / "records.csv")
            entities.to_frame().with_row_index("id").write_csv(scratch / "truth.csv")
            measure(scratch, "synthetic", scratch)


if __name__ == "__main__":
    main()
