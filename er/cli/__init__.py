"""Thin commands over the Python functions. Heavy imports stay inside each command's body."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from er.errors import UserError

COMMANDS = (
    "match",
    "parse",
    "evaluate",
    "convert",
    "audit",
    "review",
    "train",
    "models",
    "join",
    "index",
    "lookup",
    "group",
    "profile",
    "watch",
    "hash",
    "batch",
)


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Pair hand-written notes with a structured feed, with no set-up and no labels.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    for name in COMMANDS:
        if find_spec(f"er.cli.{name}") is None:
            continue
        command = import_module(f"er.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    try:
        build_app()()
    except UserError as error:
        print(f"er: {error}", file=sys.stderr)
        sys.exit(2)
