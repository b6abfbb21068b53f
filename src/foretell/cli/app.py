"""The list of subcommands, and how a mistake ends."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import foretell as ft
from foretell.base.errors import ForetellError
from foretell.cli.backtest import backtest
from foretell.cli.batch import batch
from foretell.cli.demo import demo
from foretell.cli.extract import extract
from foretell.cli.fit import fit
from foretell.cli.inspect import inspect
from foretell.cli.output import tell
from foretell.cli.questions import command_for
from foretell.cli.serve import serve
from foretell.cli.update import forget, refit, remove, rename, sync, update
from foretell.forecaster.questions import FACTS, QUESTIONS

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _add(group: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=group)(command)


_add("Start here", demo, inspect, backtest)
_add("Keep a model", fit, update, sync, remove, rename, forget, refit, serve)
for question in QUESTIONS.values():
    _add(question.group, command_for(question))
_add(FACTS, extract)
_add("At scale", batch)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"foretell {version('foretell')}")
        raise typer.Exit


@app.callback()
def _foretell(
    context: typer.Context,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the command on a Ray cluster: HOST:PORT, or local.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """From a table of events to what happens next, when, how likely, and why."""
    if cluster is not None:
        context.with_resource(ft.cluster(cluster))


def main(arguments: list[str] | None = None) -> None:
    # Importing numba makes a great many lasting objects, which the collector would walk again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="foretell")
    except ForetellError as error:
        tell(f"Error: {error}")
        sys.exit(1)
