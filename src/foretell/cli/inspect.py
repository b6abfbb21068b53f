"""`foretell inspect`."""

import re
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from foretell.cli import options as opt
from foretell.cli.output import show_result
from foretell.cli.sources import ReadingFlags, reads_events

if TYPE_CHECKING:
    from foretell.data.events import Events


@reads_events
def inspect(data: opt.Sources, reader: ReadingFlags, output: opt.Output = opt.Format.table) -> None:
    """Show what a file holds, what was assumed and what was skipped. Without a mapping, suggest one."""
    from foretell.data.reading.sheet import MissingColumn

    try:
        events = reader.events(data)
    except MissingColumn:
        if reader.options.keys() & {"subject", "relation", "object", "time", "preset"} or data[0] == "-":
            raise
        _show_columns(data, reader, output)
    else:
        _show_summary(events, output)


def _show_columns(data: list[str], reader: ReadingFlags, output: opt.Format) -> None:
    from rich.console import Group

    from foretell.data.reading.suggestion import preview
    from foretell.data.summary import examples
    from foretell.results.text import printable, table

    found = preview(reader.sources(data), reader.options)
    shown = examples(found.events) if found.events else []
    lines = Group(printable(f"{found.file} has these columns."), "", table(found.columns), "")
    show_result(lines, {"columns": found.columns}, output, suggested=dict(found.suggested), examples=shown)
    if output != opt.Format.table:
        return
    flags = ReadingFlags({**found.suggested, **reader.options})
    command = shlex.join(["foretell", "inspect", *data, *flags.as_arguments()])
    advice = ["Say which is which, with --subject, --object and --time."]
    if found.suggested:
        result = ["It gives rows such as these:", *(f"  {line}" for line in shown)] if shown else [found.question]
        advice = ["The columns suggest a mapping.", *result, "If it is right, go on with:", f"  {command}"]
    print(*map(printable, advice), sep="\n")  # outside rich, which would break a long command in two


def _show_summary(events: "Events", output: opt.Format) -> None:
    from rich.console import Group
    from rich.table import Table

    from foretell.data.summary import examples, summarize
    from foretell.results.text import printable, table

    summary = summarize(events)
    sections = _sections(events, summary.figures) | {"Such as": examples(events), "Hints": list(summary.hints)}
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold")
    grid.add_column(overflow="fold")
    for heading, lines in sections.items():
        for index, line in enumerate(lines):
            grid.add_row("" if index else heading, printable(line))
    facts = {
        "options": dict(events.options),
        "notes": events.notes,
        "skipped": dict(events.skipped),
        "examples": examples(events),
    }
    result = Group(grid, "", table(summary.busiest))
    show_result(result, {"busiest": summary.busiest}, output, **summary.figures, **facts, hints=summary.hints)


def _sections(events: "Events", figures: Mapping[str, Any]) -> dict[str, list[str]]:
    def say(*templates: tuple[str, str]) -> list[str]:
        lines = [template.format(**figures) for needed, template in templates if figures.get(needed)]
        return [re.sub(r"(?<![\d,])(1 (?:distinct )?[a-z]+)s\b", r"\1", line) for line in lines]

    figures = {**figures, "events": figures["rows"] - figures["facts"]}
    roles = ("subject", "relation", "object", "time", "set", "key")
    columns = [f"{role} = {events.options[role]!r}" for role in roles if events.options.get(role, False) is not False]
    columns += events.options.get("columns", [])
    layout = events.layout
    meanings = {
        "Times are positions in each subject's own sequence.": layout.clock == "subject",
        "Subject and object are interchangeable.": layout.undirected,
        "Subjects and objects are separate kinds.": layout.bipartite and events.has_objects,
    }
    counts = say(
        ("events", "{events:,} events"),
        ("facts", "{facts:,} facts without a time"),
        ("false", "{false:,} marked false"),
        ("sets", "{sets:,} sets"),
    )
    return {
        "Read": [", ".join(counts)],
        "Columns": [", ".join(columns)] if columns else [],
        "Time": say(("events", "{first} to {last}, at {distinct_times:,} distinct times")),
        "Names": say(
            ("subjects", "{subjects:,} subjects" + " and {objects:,} objects" * events.has_objects),
            ("on_both_sides", "{on_both_sides:,} names on both sides"),
            ("relations", "{relations:,} relations"),
        ),
        "Repeats": say(
            ("events", "{repeat_share:.1%} of the events had happened at an earlier time"),
            ("duplicates", "{duplicates:,} rows equal to an earlier row, and kept"),
        ),
        "Assumed": [*(meaning for meaning, holds in meanings.items() if holds), *events.notes],
        "Skipped": [f"{count:,}: {reason}" for reason, count in events.skipped.items()] or ["nothing"],
    }
