"""Python, the command line and HTTP offer the same methods, with the same options and defaults."""

import inspect
import typing
from importlib import import_module

import pytest
import typer

import foretell as ft
from foretell.backtesting.run import TASKS
from foretell.base.declarations import REQUIRED
from foretell.cli import app
from foretell.forecaster.questions import QUESTIONS
from foretell.server.questions import Endpoint

COMMANDS = typer.main.get_command(app).commands
CHANGES = ("update", "sync", "remove", "rename", "forget", "refit")


def defaults(function):
    """All parameters but the first, which is the model, the events or the plan."""
    _, *parameters = inspect.signature(function).parameters.values()
    return {p.name: None if p.default is p.empty else p.default for p in parameters if p.kind != p.VAR_KEYWORD}


def flags(command):
    """The command's arguments, and the options whose flag is their own name."""
    parameters = COMMANDS[command.replace("_", "-")].params
    return {
        p.name: p.default
        for p in parameters
        if p.param_type_name == "argument" or f"--{p.name.replace('_', '-')}" in p.opts
    }


def test_every_public_question_is_listed():
    public = {name for name, _ in inspect.getmembers(ft.Forecaster, inspect.isfunction) if name[0] != "_"}
    assert public - set(QUESTIONS) == {*CHANGES, "save", "answerer", "window"}


@pytest.mark.parametrize("method", QUESTIONS)
def test_a_question_has_the_same_options_everywhere(method):
    python, command = defaults(getattr(ft.Forecaster, method)), flags(method)
    assert set(Endpoint(method).body.schema["properties"]) == {*python, "format"}
    assert set(python) <= set(command)
    given = {name: str(value) for name, value in python.items() if value is not None}
    assert given == {name: str(command[name]) for name in given}


@pytest.mark.parametrize("method", QUESTIONS)
def test_what_is_read_from_the_source_is_what_python_has(method):
    parameters = inspect.signature(getattr(ft.Forecaster, method)).parameters
    for name, option in QUESTIONS[method].options.items():
        default, annotation = parameters[name].default, parameters[name].annotation
        assert option.default == (REQUIRED if default is inspect.Parameter.empty else default)
        assert option.help, name
        literals = [
            kind for kind in (annotation, *typing.get_args(annotation)) if typing.get_origin(kind) is typing.Literal
        ]
        assert option.choices == (typing.get_args(literals[0]) if literals else ())


def test_every_reading_option_is_a_flag_with_help():
    offered = {p.name.removeprefix("reading_"): p.help for p in COMMANDS["inspect"].params if "reading_" in p.name}
    assert list(offered) == list(defaults(ft.read))
    assert all(text and f"    {name}: " in ft.read.__doc__ for name, text in offered.items())


@pytest.mark.parametrize("verb", ["fit", "backtest", "extract"])
def test_a_function_has_its_options_on_the_command_line(verb):
    assert set(defaults(getattr(ft, verb))) <= set(flags(verb))


@pytest.mark.parametrize("method", CHANGES)
def test_a_change_has_its_options_on_the_command_line(method):
    assert set(defaults(getattr(ft.Forecaster, method))) - {"events"} <= set(flags(method))


@pytest.mark.parametrize("task", TASKS)
def test_a_protocol_has_its_options_on_the_command_line(task):
    assert set(defaults(import_module(f"foretell.backtesting.{task}").run)) <= set(flags("backtest"))
