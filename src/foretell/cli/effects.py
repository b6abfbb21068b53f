"""`foretell effects` and `foretell explain-effects`."""

from typing import Annotated, Any

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show, show_result

_NEW = "--has PROPERTY=VALUE for a new event"
_Cause = Annotated[str | None, typer.Option("--cause", "-c", help="A known event, by name or label.")]
_Has = Annotated[
    list[str] | None, typer.Option("--has", metavar="PROPERTY=VALUE", help="Describes a new event. May be repeated.")
]
_Relation = Annotated[
    list[str] | None, typer.Option("--relation", "-r", help="What leads to the effect. Default: causal relations.")
]
_Properties = Annotated[
    list[str] | None, typer.Option("--properties", "--property", "-p", help="A property to predict. May be repeated.")
]


def effects(
    model: opt.ModelFile,
    cause: _Cause = None,
    has: _Has = None,
    queries: opt.Queries = None,
    relation: _Relation = None,
    properties: _Properties = None,
    k: opt.K = 10,
    time: opt.Time = None,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """What will this cause? The likely properties of an event's effects, from past cases."""
    given = _one_of({"--cause NAME": cause, _NEW: _described(has), "--queries FILE": queries})
    show(ft.load(model).effects(given, relation or None, properties or None, k, time=time, unknown=unknown), output)


def explain_effects(
    model: opt.ModelFile,
    cause: _Cause = None,
    has: _Has = None,
    relation: _Relation = None,
    properties: _Properties = None,
    k: opt.K = 5,
    time: opt.Time = None,
    html: opt.Html = None,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """The effects of one cause, with the past cases and the paths behind them."""
    given = _one_of({"--cause NAME": cause, _NEW: _described(has)})
    found = ft.load(model).explain_effects(given, relation or None, properties or None, k, time=time, unknown=unknown)
    tables = {"answer": found.answer, "cases": found.cases, "paths": found.paths}
    show_result(found, tables, output, cause=found.cause, remarks=found.remarks)
    if html:
        found.save(html)


def _one_of(ways: dict[str, Any]) -> Any:
    given = [value for value in ways.values() if value is not None]
    if len(given) != 1:
        raise ft.ForetellError(f"Give one of: {', '.join(ways)}.")
    return given[0]


def _described(assignments: list[str] | None) -> dict[str, list[str]] | None:
    properties: dict[str, list[str]] = {}
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        if not (name.strip() and value.strip()):
            raise ft.ForetellError(f"Write --has as PROPERTY=VALUE, not {assignment!r}.")
        properties.setdefault(name.strip(), []).append(value.strip())
    return properties or None
