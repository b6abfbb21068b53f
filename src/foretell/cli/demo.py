"""`foretell demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import display, tell

if TYPE_CHECKING:
    from rich.console import RenderableType


def demo(
    save: Annotated[Path | None, typer.Option(help="Keep the demo's model in this file, to ask it more.")] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Open the web page on the demo's model.")] = False,
    port: Annotated[int, typer.Option(help="The port for --serve.")] = 8000,
    seed: opt.Seed = 0,
) -> None:
    """A short tour on simulated data. It needs no files and no network."""
    events = ft.simulate(seed=seed)
    tell("Fitting on simulated data. The first run also compiles the kernels, which adds about a minute.")
    model = ft.fit(events, seed=seed)
    if save:
        model.save(save)
    if serve:
        from foretell.cli.serve import serve_demo

        serve_demo(model, port)
    else:
        _tour(events, model, seed)


def _tour(events: "ft.Events", model: "ft.Forecaster", seed: int) -> None:
    from foretell.results.text import table

    triple = ["subject", "relation", "object"]
    _step(
        f"{len(events):,} simulated events between ports. The latest:",
        "ft.simulate()",
        table(events.to_polars().tail(4)),
    )
    watch = model.outlook(within="3d", k=5, by="rise")
    _step(
        "What to watch in the next three days",
        'model.outlook(within="3d", by="rise")',
        table(watch.select(*triple, "probability", "usual")),
    )

    query = watch.select(triple).row(0, named=True)
    given = f"subject={query['subject']!r}, relation={query['relation']!r}"
    answer = model.predict(subject=query["subject"], relation=query["relation"], k=3)
    _step("Who is next", f"model.predict({given})", table(answer.select("rank", *triple, "probability")))
    given += f", object={query['object']!r}"
    answer = model.when(**query, within="3d")
    _step("When", f"model.when({given}, within='3d')", table(answer.select("probability", "median", "low", "high")))
    _step("Why", f"model.explain({given}, within='3d')", model.explain(**query, within="3d"))
    _step(
        "The planted patterns, as the model found them",
        "model.rules()",
        table(model.rules(k=4).select("rule", "usual")),
    )
    report = ft.backtest(events, seed=seed)
    _step("Can it be trusted? The last eight weeks, replayed", "ft.backtest(events)", table(report.scores))
    display(report.verdict)
    display("\nOn your own file:  foretell inspect events.csv")


def _step(title: str, call: str, result: "RenderableType") -> None:
    from rich.console import Group
    from rich.text import Text

    display(Group("", Text(title, "bold cyan"), Text(f">>> {call}", "dim"), result))
