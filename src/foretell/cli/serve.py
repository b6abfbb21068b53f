"""`foretell serve`."""

import tempfile
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import tell


def serve(
    model: opt.ModelFile,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="FORETELL_TOKEN", help="A secret that every request must carry.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A further host name that leads here. May be repeated.")
    ] = None,
    checkpoint_every: Annotated[float, typer.Option(help="Seconds between saves of posted events to MODEL.")] = 60,
    refit_every: Annotated[int | None, typer.Option(help="Refit in the background after this many events.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Take no events, and write no file.")] = False,
    adopt_log: Annotated[
        bool, typer.Option("--adopt-log", help="Add the logged events of the model that MODEL has replaced.")
    ] = False,
    open_page: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Serve a model: a web page, an API for every question, and a durable way to post events."""
    from foretell.server.gate import Access
    from foretell.server.running import run
    from foretell.server.service import ServiceSettings

    def ready(address: str) -> None:
        tell(f"Serving {model.name} at {address}  Stop with Ctrl+C.")
        if open_page:  # on a thread, because a browser in the terminal returns only when it is closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    access = Access(host, token, tuple(opt.listed(allow_host)))
    run(model, port, access, ServiceSettings(checkpoint_every, refit_every, read_only, adopt_log), ready)


def serve_demo(model: "ft.Forecaster", port: int) -> None:
    """Serve a model that has no file, and open its page. Posted events last as long as the service."""
    with tempfile.TemporaryDirectory(prefix="foretell-") as folder:
        model.save(path := Path(folder) / "demo.foretell")
        serve(path, port, open_page=True)
