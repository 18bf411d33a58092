"""Measure `er join` and `er lookup`: accuracy on sets of names, and speed beside the usual tools."""

import argparse
import os
import shlex
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Levenshtein
from run import run_process

import er
from er.joining.build import TABLES, names_set, shortlists
from er.joining.index import ACCEPT, Index
from er.joining.similarity import Features, shipped_lookup_model
from er.matching import decision

ER = str(Path(sys.executable).with_name("er"))
SCANNED = 20  # queries given to the scan, which takes as long for one as for the next


def figures(pairs: pl.DataFrame | Path, truth: pl.DataFrame | Path) -> str:
    found = dict(er.evaluate(pairs, truth).iter_rows())
    return ", ".join(f"{name} {found[name]:.4f}" for name in ("best_f1", "precision", "recall"))


def as_pairs(joined: pl.DataFrame) -> pl.DataFrame:
    pairs = joined.select(left_id="id", right_id="id_1", confidence=pl.col("match_score_1").cast(pl.Float64))
    return pairs.drop_nulls()


def accuracy(options: argparse.Namespace) -> None:
    for folder in sorted(options.sets.glob("names_*")):
        joined = er.join(folder / "left.csv", folder / "right.csv", on="title=title", threshold=0)
        for label, least in (("default threshold", 0.5), ("down to the lowest that er match lists", decision.REVIEW)):
            pairs = as_pairs(joined).filter(pl.col("confidence") >= least)
            print(f"{folder.name}, join, {label}: {figures(pairs, folder / 'truth.csv')}")
        with tempfile.TemporaryDirectory() as index:
            er.index(folder / "right.csv", index)
            found = er.lookup(index, folder / "left.csv").drop_nulls("right_id")
        print(f"{folder.name}, lookup: {figures(found, folder / 'truth.csv')}")


def join_speed(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch), Path(scratch) / "out.csv"
        for name, frame in names_set(options.rows, options.rows).items():
            frame.write_csv(folder / f"{name}.csv")
        commands = {"er join": f"{shlex.quote(ER)} join {{set}}/left.csv {{set}}/right.csv --on name=name -o {{out}}"}
        seconds = []
        for tool, command in (commands | ({"peer": options.peer} if options.peer else {})).items():
            before = sum(os.times()[2:4])
            run = run_process(
                [word.replace("{set}", scratch).replace("{out}", str(out)) for word in shlex.split(command)], folder
            )
            if run.failure:
                sys.exit(f"{tool}: {run.failure}")
            cpu = sum(os.times()[2:4]) - before
            result = pl.read_csv(out, infer_schema=False)
            found = figures(result if tool == "peer" else as_pairs(result), folder / "truth.csv")
            print(f"{tool}: {run.seconds:.1f} s, {cpu:.1f} s of CPU, {run.peak_megabytes:.0f} MB, {found}", flush=True)
            seconds.append(run.seconds)
        if options.peer:
            print(f"er join takes {seconds[0] / seconds[1]:.2f} of the peer's time")


def seconds_each(function, items) -> float:
    """Processor time, which other work on the machine disturbs least. The scan and the lookup use one core each."""
    started = time.process_time()
    for item in items:
        function(item)
    return (time.process_time() - started) / len(items)


def lookup_speed(options: argparse.Namespace) -> None:
    tables = names_set(min(options.queries, options.rows), options.rows)
    queries, names = tables["left"]["name"].to_list(), tables["right"]["name"].to_list()
    with tempfile.TemporaryDirectory() as folder:
        built = seconds_each(lambda table: er.index(table, output=folder), [tables["right"]])
        megabytes = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
        started = time.process_time()
        index = Index(folder)
        print(f"built in {built:.1f} s, {megabytes:.0f} MB, loaded in {time.process_time() - started:.1f} s")
    print(
        f"lookup: {figures(er.lookup(index, tables['left']).filter(pl.col('right_id').is_not_null()), tables['truth'])}"
    )
    single = seconds_each(index.find, queries)
    batch = seconds_each(lambda table: er.lookup(index, table), [tables["left"]]) / len(queries)
    print(f"a lookup takes {single * 1e3:.3f} ms alone and {batch * 1e3:.3f} ms in a table of {len(queries):,}")
    for label, scorer in (("WRatio, its default", fuzz.WRatio), ("Levenshtein", Levenshtein.normalized_similarity)):
        scan = seconds_each(
            lambda text, scorer=scorer: process.extractOne(text, names, scorer=scorer), queries[:SCANNED]
        )
        print(
            f"RapidFuzz scan, {label}: {scan * 1e3:.1f} ms; "
            f"{scan / single:.0f} times a lookup alone, {scan / batch:.0f} times one in a table"
        )


def calibration(options: argparse.Namespace) -> None:
    """Judge the shipped lookup model on tables that it was not fitted to."""
    unseen, model = shortlists(range(TABLES, TABLES + options.tables)), shipped_lookup_model()
    for family in dict.fromkeys(each.family for each in unseen):
        own = [each for each in unseen if each.family == family]
        odds = [np.array([model.odds_by_line(each.line, Features(*row[:-1])) for row in each.features]) for each in own]
        confidence = np.concatenate([each / (1 + each.sum()) for each in odds])
        is_right = np.concatenate([each.is_right for each in own])
        accepted, brier = is_right[confidence >= ACCEPT], ((confidence - is_right) ** 2).sum() / len(own)
        print(
            f"{family}: {accepted.sum()} of {len(accepted)} accepted are right, of {is_right.sum()} found; "
            f"Brier {brier:.3f}"
        )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    names = parts.add_parser("names", help="best F1 on each names_* set of a folder")
    names.add_argument("sets", type=Path, metavar="SETS_FOLDER")
    names.set_defaults(run=accuracy)
    scale = parts.add_parser("scale", help="join synthetic names, unblocked, with the default method")
    scale.add_argument("--rows", type=int, default=200_000)
    scale.add_argument("--peer", metavar="COMMAND", help="a command that reads the folder {set} and writes {out}")
    scale.set_defaults(run=join_speed)
    lookup = parts.add_parser("lookup", help="look mistyped names up in a loaded index, and scan for them")
    lookup.add_argument("--rows", type=int, default=1_000_000)
    lookup.add_argument("--queries", type=int, default=5_000)
    lookup.set_defaults(run=lookup_speed)
    judge = parts.add_parser("calibration", help="judge a lookup's confidence on synthetic tables that it never saw")
    judge.add_argument("--tables", type=int, default=96)
    judge.set_defaults(run=calibration)
    options = parser.parse_args(arguments)
    options.run(options)


if __name__ == "__main__":
    main()
