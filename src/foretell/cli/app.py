"""The list of subcommands, and how a mistake ends."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated

import typer

import foretell as ft
from foretell.base.errors import ForetellError

_COMMANDS = {
    "Start here": ("demo", "inspect", "backtest"),
    "Keep a model": ("fit", "update", "serve"),
    "Ask about events": ("predict", "when", "timeline", "outlook", "explain", "rules", "next_set", "classify"),
    "Ask about facts": ("check", "doubtful", "effects", "explain_effects", "extract"),
    "Look up": ("search", "history", "nearest", "embeddings"),
    "At scale": ("batch",),
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for panel, names in _COMMANDS.items():
    for name in names:
        command = getattr(import_module(f"foretell.cli.{name.removeprefix('explain_')}"), name)
        app.command(name.replace("_", "-"), rich_help_panel=panel)(command)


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
        from foretell.cli.output import tell

        tell(f"Error: {error}")
        sys.exit(1)
