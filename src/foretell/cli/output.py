"""Printing results on standard output, and everything else on standard error."""

import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from foretell.cli.options import Format

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType

_SAID_ONCE = ("query", "time", "in_sample", "unknown", "until")


def show(frame: "pl.DataFrame", output: Format) -> None:
    """Print an answer. CSV and JSON have every column; the table leaves out those that say nothing."""
    if output == Format.csv:
        from foretell.data.csv_output import to_csv

        _write(to_csv(frame))
    elif output == Format.json:
        _write(frame.write_json() + "\n")
    elif frame.is_empty():
        tell("No answers.")
    else:
        from foretell.results.text import cell, table

        # Without `in_sample`, `time` is that of an event, not of the question.
        once = [name for name in _SAID_ONCE if name in frame and (name != "time" or "in_sample" in frame)]
        same = {name: frame[name][0] for name in once if frame[name].n_unique() == 1}
        empty = [name for name in frame.columns if name.startswith(("time", "relation", "subject_", "object_"))]
        display(table(frame.drop(*same, *(name for name in empty if frame[name].null_count() == frame.height))))
        if same.get("time") is not None:
            tell(f"As of {cell(same['time'], 'time')}.")
            if same.get("until") not in (None, same["time"]):
                tell(f"The history ends at {cell(same['until'], 'time')}. What happened since then is unknown.")
            if same.get("in_sample"):
                tell("The weights were fitted on events from this time or later, so this is no true forecast.")
        if same.get("unknown"):
            tell("A name has no history, so this is the answer for a newcomer.")


def show_result(
    result: "RenderableType", tables: Mapping[str, "pl.DataFrame"], output: Format, **facts: object
) -> None:
    """Print a result that has several tables. CSV is the first of them, and JSON has all, after `facts`."""
    if output == Format.table:
        display(result)
    elif output == Format.csv:
        show(next(iter(tables.values())), output)
    else:
        rows = {name: json.loads(frame.write_json()) for name, frame in tables.items()}
        _write(json.dumps(facts | rows, ensure_ascii=False, default=str) + "\n")


def _write(text: str) -> None:
    """CSV and JSON are UTF-8, whatever the terminal's encoding is."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


def display(renderable: "RenderableType") -> None:
    from rich.console import Console

    Console(width=None if sys.stdout.isatty() else 160, highlight=False).print(renderable)


def tell(message: str) -> None:
    """A notice on standard error."""
    print("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message), file=sys.stderr)
