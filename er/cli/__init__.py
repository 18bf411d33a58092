"""Thin commands over the Python functions. Heavy imports stay inside each command's body."""

import ctypes
import os
import platform
import sys
from typing import Annotated

import typer

from er.cli import close, group, join, lookup, match, review, tables, train
from er.errors import UserError

# In the order of `er --help`.
# fmt: off
COMMANDS = (
    match.demo, match.match, match.explain, tables.parse, tables.convert, review.evaluate, review.review, review.audit,
    close.close, train.train, join.join, lookup.index, lookup.lookup, group.group, tables.profile, match.watch,
    tables.hash, match.batch,
)
# fmt: on
M_ARENA_MAX = -8


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"er {version('er-match')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Pair hand-written notes with a structured feed, with no set-up and no labels."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    for command in COMMANDS:
        app.command()(command)
    app.add_typer(train.models, name="models")
    return app


def _tune_threads() -> None:
    """These hold for the whole process, so the Python functions leave them to their caller."""
    # The libraries' idle threads would spin on the cores that ours need.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # glibc would keep what a thread frees for that thread alone.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def main() -> None:
    _tune_threads()
    try:
        build_app()()
    except UserError as error:
        _refuse(str(error))
    except Exception as error:
        from er.tables.write import disk_fault

        # Any library may be the one that meets a full disk, with a temporary file of its own.
        if not (fault := disk_fault(error)):
            raise
        _refuse(f"Cannot write {getattr(error, 'filename', None) or 'a working file'}: {fault}.")


def _refuse(message: str) -> None:
    print(f"er: {message}", file=sys.stderr)
    sys.exit(2)
