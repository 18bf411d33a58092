"""Run `er group` on sets with known entities, and on a synthetic table; print pairwise accuracy, time and memory.

Each set is a folder with records.csv (with an `id` column) and truth.csv (`id`, `entity`).
A set for `er match`, with left.csv, right.csv and truth.csv, is stacked into one table.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from run import run_process

from er.arrays import components
from er.grouping.examples import pairwise_figures, table_with_duplicates


def measure(folder: Path, name: str, scratch: Path) -> None:
    result = scratch / "groups.parquet"
    command = [str(Path(sys.executable).with_name("er")), "group", str(folder / "records.csv"), "-o", str(result)]
    run = run_process([*command, "--no-keep-ids"], scratch)
    if run.failure:
        sys.exit(f"{name}: {run.failure}")
    rows = pl.read_parquet(result).join(pl.read_csv(folder / "truth.csv", infer_schema=False), on="id")
    figures = ", ".join(f"{key} {value:.4f}" for key, value in pairwise_figures(rows["group"], rows["entity"]).items())
    print(f"{name}: {rows.height:,} rows, {figures}, {run.seconds:.1f} s, {run.peak_megabytes:,.0f} MB", flush=True)


def stack(folder: Path, scratch: Path) -> None:
    left, right, truth = (
        pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("left", "right", "truth")
    )
    rows = pl.concat([left, right], how="diagonal")
    own = np.arange(rows.height)
    ends = (np.append(own, truth[name].replace_strict(rows["id"], own)) for name in ("left_id", "right_id"))
    rows.write_csv(scratch / "records.csv")
    rows.select("id", entity=components(*ends)[: rows.height]).write_csv(scratch / "truth.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="?", help="a folder of sets")
    parser.add_argument("--stack", nargs="*", default=[], metavar="NAME", help="sets of two tables to stack")
    parser.add_argument("--rows", type=int, default=0, help="also group a synthetic table of this size")
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    if not (given.sets or given.rows):
        parser.error("give a folder of sets, --rows, or both")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for records in sorted(given.sets.glob("*/records.csv")) if given.sets else ():
            measure(records.parent, records.parent.name, scratch)
        for each in given.stack if given.sets else ():
            stack(given.sets / each, scratch)
            measure(scratch, each, scratch)
        if given.rows:
            table, entities = table_with_duplicates(given.seed, given.rows)
            table.with_row_index("id").write_csv(scratch / "records.csv")
            entities.to_frame().with_row_index("id").write_csv(scratch / "truth.csv")
            measure(scratch, "synthetic", scratch)


if __name__ == "__main__":
    main()
