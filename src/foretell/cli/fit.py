"""`foretell fit`."""

from pathlib import Path
from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import tell
from foretell.cli.sources import ReadingFlags, reads_events
from foretell.cli.update import Distant, Until


@reads_events
def fit(
    data: opt.Sources,
    reader: ReadingFlags,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")] = Path("model.foretell"),
    model: Annotated[str, typer.Option("--model", "-m", help="Which model to fit.")] = "evidence",
    setting: opt.Settings = None,
    tasks: Annotated[
        list[str] | None,
        typer.Option("--tasks", "--task", help="Prepare only this question, to save time. May be repeated."),
    ] = None,
    validation: Annotated[list[str] | None, typer.Option(help="A file of events for choosing settings.")] = None,
    seed: opt.Seed = 0,
    until: Until = None,
    distant: Distant = "error",
) -> None:
    """Fit a model on events, and save it."""
    from foretell.forecaster.logged import sparing_logged_events

    settings = ft.settings(model.lower(), **opt.assignments(setting))
    if not output.resolve().parent.is_dir() or output.is_dir():
        raise ft.ForetellError(f"Cannot write {output}: name a file in a folder that exists.")
    if any(Path(source).resolve() == output.resolve() for source in (*data, *(validation or ()))):
        raise ft.ForetellError(f"{output} is one of the data files. Choose another --output.")
    with sparing_logged_events(None, output):  # refuse now what saving would refuse after a long fit
        events = reader.events(data)
    held_out = reader.events(validation, like=events.options) if validation else None
    asked = [name.replace("-", "_") for name in opt.listed(tasks)] or None
    fitted = ft.fit(events, settings, held_out, seed, asked, until, distant)
    fitted.save(output)
    commands = ", ".join(fitted.methods).replace("_", "-")
    tell(f"Fitted {fitted.name} on {len(events):,} rows and saved it to {output}. It answers {commands}.")
