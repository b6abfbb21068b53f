"""`foretell update`."""

from pathlib import Path
from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import tell
from foretell.cli.sources import ReadingFlags, reads_events


@reads_events
def update(
    model: opt.ModelFile,
    data: opt.Sources,
    reader: ReadingFlags,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write here, and leave MODEL as it is.")] = None,
) -> None:
    """Add events to a saved model, without a refit. They are read like the data it was fitted on."""
    from foretell.storage.writer import sole_writer

    target = output or model
    with sole_writer(target):
        fitted = ft.load(model)
        events = reader.events(data, like=fitted.store.options)
        fitted.update(events).save(target)
    tell(f"Added {len(events):,} rows. {target} now holds {len(fitted.store.history):,}.")
