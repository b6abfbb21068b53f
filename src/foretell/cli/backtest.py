"""`foretell backtest`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show_result, tell
from foretell.cli.sources import ReadingFlags, reads_events


def _protocol(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Protocol")


@reads_events
def backtest(
    data: opt.Sources,
    reader: ReadingFlags,
    models: Annotated[
        list[str] | None, typer.Option("--models", "--model", "-m", help="A model to score. May be repeated.")
    ] = None,
    setting: opt.Settings = None,
    task: Annotated[
        str | None, _protocol("predict, new_links, when, expect, next_set, classify, facts, check or effects.")
    ] = None,
    validation: Annotated[list[str] | None, _protocol("A file for choosing settings, with --test.")] = None,
    test: Annotated[list[str] | None, _protocol("A file to score on. DATA is then all for training.")] = None,
    split: Annotated[tuple[float, float] | None, _protocol("The shares for training and validation.")] = None,
    sample: Annotated[int | None, _protocol("Score only this many test cases.")] = None,
    plain: Annotated[bool, _protocol("Fit with no validation set, as `foretell fit` does.", "--plain")] = False,
    name: Annotated[str | None, _protocol("What the report calls the data.")] = None,
    mode: Annotated[str | None, _protocol("predict, next_set: rolling or frozen history.")] = None,
    sides: Annotated[str | None, _protocol("predict, facts: both, object, subject or relation.")] = None,
    raw: Annotated[bool, _protocol("predict: count other true answers as misses.", "--raw")] = False,
    next: Annotated[bool, _protocol("predict: ask for the next step, just after the one before.", "--next")] = False,
    within: Annotated[str | None, _protocol("when, expect: the horizon, such as 7d.")] = None,
    at: Annotated[list[str] | None, _protocol("when, expect: a time at which to ask. May be repeated.")] = None,
    by: Annotated[list[str] | None, _protocol("expect: a side or a kept column to group by. May be repeated.")] = None,
    where: Annotated[
        list[str] | None, _protocol("expect: a filter, as SIDE=NAME or COLUMN=VALUE. May be repeated.")
    ] = None,
    of: Annotated[str | None, _protocol("expect: count events or sets.")] = None,
    total: Annotated[str | None, _protocol("expect: a kept numeric column to add up.")] = None,
    every: Annotated[str | None, _protocol("expect: score each step of this length.")] = None,
    k: Annotated[list[int] | None, _protocol("next_set: a list length. May be repeated.", "--k", "-k")] = None,
    labels: Annotated[str | None, _protocol("classify: a file of node and label.")] = None,
    known: Annotated[list[float] | None, _protocol("classify: the share of labels known. May be repeated.")] = None,
    repeats: Annotated[int | None, _protocol("classify: how many random splits of the labels.")] = None,
    side: Annotated[str | None, _protocol("classify: subject or object, where those differ.")] = None,
    connections: Annotated[str | None, _protocol("effects: a file of test connections.")] = None,
    seed: opt.Seed = 0,
    html: opt.Html = None,
    output: opt.Output = opt.Format.table,
) -> None:
    """Can I trust it on my data? Fit on the earlier part, and score on the rest beside the baselines."""
    first, *others = opt.listed(models) or ["evidence"]
    chosen = [ft.settings(first.lower(), **opt.assignments(setting)), *others]
    if test or validation:
        train = reader.events(data)
        valid, held_out = (reader.events(part, like=train.options) if part else None for part in (validation, test))
    else:
        train, valid, held_out = reader.splits(data)
    given: dict[str, Any] = {"mode": mode, "sides": sides, "raw": raw or None, "within": within, "at": at, "k": k}
    given |= {"labels": labels, "known": known, "repeats": repeats, "side": side, "connections": connections}
    given["next"] = next or None
    given |= {"by": by, "of": of, "total": total, "every": every}
    given["where"] = opt.grouped(where, "--where", opt.WHERE) or None
    report = ft.backtest(
        train,
        chosen,
        task=task and task.replace("-", "_"),
        validation=valid,
        test=held_out,
        split=split,
        sample=sample,
        seed=seed,
        plain=plain,
        name=name or (Path(data[0]).name if len(data) == 1 else None),
        **{option: value for option, value in given.items() if value not in (None, [])},
    )
    about: dict[str, Any] = {"verdict": report.verdict, "comparisons": [each._asdict() for each in report.comparisons]}
    about |= {"title": report.title, "data": report.data, "protocol": report.protocol}
    show_result(report, report.tables, output, **about, definitions=report.definitions)
    if output == opt.Format.csv:
        tell(report.verdict)
    if html:
        report.save(html)
