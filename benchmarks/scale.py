"""How the time and memory of `er match` grow with the rows, on synthetic tables of three shapes."""

import argparse
import sys
import tempfile
from pathlib import Path

from run import apart, measure

COMMON = {"noise": "0.4", "lag": "near", "drift": "fees", "span": "1500", "prose": "0.0", "near_misses": "0.02"}
SHAPES = {
    "usual": COMMON | {"amounts": "mixed", "parties": "zipf"},
    "equal-amounts": COMMON | {"amounts": "equal", "parties": "even"},
    "one-payee": COMMON | {"amounts": "cents", "parties": "one_dominant"},
}


def write_set(folder: Path, shape: str, rows: int, seed: int) -> None:
    from er.learning.synthetic import generate

    scenario = generate(seed, rows, "notes", traits=SHAPES[shape])
    for name in ("left", "right", "truth"):
        getattr(scenario, name).write_csv(folder / f"{name}.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    command = [str(Path(sys.executable).with_name("er")), "match", "{set}/left.csv", "{set}/right.csv", "-o", "{out}"]
    print("|shape|rows|seconds|times the last|peak MB|times the last|precision|recall|\n" + "|---" * 8 + "|")
    for shape in options.shapes:
        last = None
        for rows in options.rows:
            with tempfile.TemporaryDirectory() as folder:
                apart(write_set, Path(folder), shape, rows, options.seed)
                run = measure(command, Path(folder))
            if run.failure:
                sys.exit(f"{shape}, {rows:,} rows: {run.failure}")
            slower = f"{run.seconds / last.seconds:.1f}" if last else ""
            larger = f"{run.peak_megabytes / last.peak_megabytes:.1f}" if last else ""
            cost = f"{run.seconds:.1f}|{slower}|{run.peak_megabytes:.0f}|{larger}"
            print(f"|{shape}|{rows:,}|{cost}|{run.figures['precision']:.4f}|{run.figures['recall']:.4f}|", flush=True)
            last = run


if __name__ == "__main__":
    main()
