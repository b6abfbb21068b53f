"""One command for each entry in the table of questions."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import foretell as ft
from foretell.base.declarations import REQUIRED
from foretell.cli import options as opt
from foretell.cli.output import show, show_result
from foretell.cli.update import tell_age
from foretell.forecaster.questions import Option, Question

_TYPES: dict[str, Any] = {"bool": bool, "int": int, "float": float, "names": list[str], "queries": Path, "labels": Path}
"""Any other kind of option is text."""
_CAUSE = {
    "cause": Annotated[str | None, typer.Option("--cause", "-c", help="A known event, by name or label.")],
    "has": Annotated[
        list[str] | None, typer.Option(metavar="PROPERTY=VALUE", help="Describes a new event. May be repeated.")
    ],
    "queries": Annotated[Path | None, typer.Option("--queries", "-q", help="A file with one cause in each row.")],
}
"""The three ways to give a cause."""
_Plot = Annotated[Path | None, typer.Option(help="Draw it to a .png, .svg, .pdf or .html file.")]


def command_for(question: Question) -> Callable[..., None]:
    def command(
        model: Path, output: opt.Format, html: Path | None = None, plot: Path | None = None, **given: Any
    ) -> None:
        from foretell.forecaster.forecaster import load_and_keep

        if "cause" in given:
            given["cause"] = _cause(given["cause"], given.pop("has"), given.pop("queries"))
        values = {name: _value(question.options[name], value) for name, value in given.items()}
        fitted = load_and_keep(model)
        result = getattr(fitted, question.name)(**values)
        if output == opt.Format.table and "time" in values and values["time"] is None:
            tell_age(fitted)
        if question.tabular:
            show(result.select(question.brief) if question.brief and output == opt.Format.table else result, output)
            return
        if file := html or plot:
            result.save(file)
        tables = {name: getattr(result, name) for name in question.tables}
        show_result(result, tables, output, **{name: getattr(result, name) for name in question.values})

    command.__name__, command.__doc__ = question.name, question.summary
    return opt.with_parameters(command, _parameters(question))


def _parameters(question: Question) -> Iterator[opt.Declared]:
    yield "model", opt.ModelFile, REQUIRED
    for option in question.options.values():
        if option.kind == "cause":
            yield from ((name, annotation, None) for name, annotation in _CAUSE.items())
        elif option.kind == "where":
            how = typer.Option(metavar=opt.WHERE, help=f"{option.help} May be repeated.")
            yield option.name, Annotated[list[str] | None, how], None
        else:
            yield _parameter(option)
    if not question.tabular:
        yield ("plot", _Plot, None) if question.plot else ("html", opt.Html, None)
    yield "output", opt.Output, opt.Format(question.format)


def _parameter(option: Option) -> opt.Declared:
    kind: Any = _TYPES.get(option.kind, str)
    if option.choices and not any("_" in choice for choice in option.choices):  # which may be written with -
        kind = Literal[option.choices]
    default = option.default
    if default is None:
        kind = kind | None
    elif kind is str and default is not REQUIRED:
        default = str(default)
    several, flag = option.kind == "names", opt.flag(option.name)
    if option.positional and default is REQUIRED:
        how = typer.Argument(metavar=option.name.upper() + "..." * several, help=option.help)
    else:
        flag += f"/--no-{flag[2:]}" if default is True else ""
        how = typer.Option(flag, *option.flags, help=option.help + " May be repeated." * several)
    return option.name, Annotated[kind, how], default


def _value(option: Option, given: Any) -> Any:
    if option.choices and given:
        return given.replace("-", "_")
    if given == str(option.default) and option.default is not None:
        return option.default
    if option.kind == "where":
        return opt.grouped(given, "--where", opt.WHERE) or None
    return None if given == [] else given


def _cause(name: str | None, assignments: list[str] | None, file: Path | None) -> Any:
    properties = opt.grouped(assignments, "--has", "PROPERTY=VALUE")
    given = [way for way in (name, properties or None, file) if way is not None]
    if len(given) != 1:
        raise ft.ForetellError("Give one of: --cause NAME, --has PROPERTY=VALUE for a new event, --queries FILE.")
    return given[0]
