"""The commands that change a saved model: `update`, `sync`, `remove`, `rename`, `forget` and `refit`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import tell
from foretell.cli.sources import ReadingFlags, reads_events

Until = Annotated[str | None, typer.Option(help="The record is complete before this time.")]
Distant = Annotated[Literal["error", "keep", "drop"], typer.Option(help="For rows far after all others.")]
_Rows = Annotated[list[str] | None, typer.Argument(metavar="[DATA]...", help="Files, read like the fitted ones.")]
_Target = Annotated[Path | None, typer.Option("--output", "-o", help="Write here, and leave MODEL as it is.")]
_Side = Annotated[
    Literal["subject", "relation", "object"] | None, typer.Option(help="Which is meant, where several share the name.")
]
_Filter = Annotated[list[str] | None, typer.Option(help="Only events with this. May be repeated.")]


@reads_events
def update(
    model: opt.ModelFile,
    reader: ReadingFlags,
    data: _Rows = None,
    until: Until = None,
    overlap: Annotated[
        Literal["auto", "add", "skip"],
        typer.Option(help="For rows that equal stored events. auto skips a re-export's."),
    ] = "auto",
    distant: Distant = "error",
    output: _Target = None,
) -> None:
    """Add what is new to a saved model, without a refit. With --until alone, record that nothing happened."""
    if not data and until is None:
        raise ft.ForetellError("Give files of events, or --until.")
    with _changing(model, output) as fitted:
        fitted.update(_read(fitted, reader, data, until), until, overlap=overlap, distant=distant)


@reads_events
def sync(
    model: opt.ModelFile,
    data: opt.Sources,
    reader: ReadingFlags,
    since: Annotated[str | None, typer.Option(help="Where the period begins. Default: with the export.")] = None,
    until: Until = None,
    distant: Distant = "error",
    output: _Target = None,
) -> None:
    """Make the period that an export covers equal to it: add its new rows, and remove the events that it lacks."""
    with _changing(model, output) as fitted:
        fitted.sync(_read(fitted, reader, data, until), since=since, until=until, distant=distant)


def remove(
    model: opt.ModelFile,
    data: _Rows = None,
    subject: _Filter = None,
    relation: _Filter = None,
    object: _Filter = None,
    key: _Filter = None,
    since: Annotated[str | None, typer.Option(help="Only events from this time on.")] = None,
    before: Annotated[str | None, typer.Option(help="Only events before this time.")] = None,
    output: _Target = None,
) -> None:
    """Take events out of a saved model: those in DATA, or all that pass the filters."""
    names = {"subject": subject, "relation": relation, "object": object, "key": key}
    with _changing(model, output) as fitted:
        rows = ReadingFlags().sources(data) if data else None
        fitted.remove(rows, **{name: given or None for name, given in names.items()}, since=since, before=before)


def rename(
    model: opt.ModelFile,
    names: Annotated[list[str], typer.Argument(metavar="OLD NEW...", help="A name and its new form. May be repeated.")],
    side: _Side = None,
    output: _Target = None,
) -> None:
    """Change names in a saved model. Where the new name exists, the two merge."""
    if len(names) % 2:
        raise ft.ForetellError(f"Give names in pairs, the old and the new. {names[-1]!r} has no partner.")
    with _changing(model, output) as fitted:
        fitted.rename(dict(zip(names[::2], names[1::2], strict=True)), side=side)


def forget(
    model: opt.ModelFile,
    names: Annotated[list[str], typer.Argument(metavar="NAMES...", help="Names or labels.")],
    side: _Side = None,
    output: _Target = None,
) -> None:
    """Erase names, their events and all that was learned from them. If the fit saw them, this is a refit."""
    with _changing(model, output) as fitted:
        fitted.forget(names, side=side)


def refit(model: opt.ModelFile, output: _Target = None) -> None:
    """Fit a saved model's weights again, on its whole history."""
    with _changing(model, output) as fitted:
        fitted.refit()


def tell_age(model: "ft.Forecaster") -> None:
    from foretell.forecaster.distant import age_of

    if age := age_of(model.store.clock, model.store.history):
        tell(f"The history ends {age} ago. What happened since then is unknown.")


def _read(model: "ft.Forecaster", reader: ReadingFlags, data: list[str] | None, until: str | None) -> Any:
    from foretell.forecaster.changes import read_rows

    return read_rows(model.store, reader.sources(data or ()), until is not None, **reader.options)


@contextmanager
def _changing(path: Path, output: Path | None) -> Iterator["ft.Forecaster"]:
    """The model, which is saved and reported on afterwards."""
    from foretell.base.progress import log
    from foretell.forecaster.upkeep import REPORT
    from foretell.results.text import cell
    from foretell.storage.writer import sole_writer

    def once(record: Any) -> bool:
        return not record.getMessage().startswith(REPORT)

    with sole_writer(target := output or path):
        model = ft.load(path)
        log.addFilter(once)
        try:
            yield model
        finally:
            log.removeFilter(once)
        model.save(target)
    end = "" if model.until is None else f", complete up to {cell(model.until, 'time')}"
    tell(f"{REPORT}{model.last_change}. {target} now holds {len(model.store.history):,}{end}.")
    tell_age(model)
