"""The table of questions, from which the command line, the service, `batch` and `Forecaster.methods` follow.

A question is a method of `Forecaster` with an entry in `QUESTIONS`. Its options, their defaults and their help are
read from the method's signature and docstring. An option that is annotated `bool`, `int`, `float`, `str`,
`Literal[...]` or `Names` needs no more. Any other gets its kind from `SHARED_OPTIONS`, by its name.

This module must not import polars or numba, which `foretell --help` does without.
"""

import ast
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from foretell.base.declarations import Declaration, Parameter, declaration

Names: TypeAlias = Any
"""One name or several."""
Unknown = Literal["error", "fallback"]
End = Literal["subject", "object"]


class Option(NamedTuple):
    """An option of one question, with all that a front end needs to offer it."""

    name: str
    kind: str
    """bool, int, float, str, choice, name, names, time, duration, queries, labels, cause or where."""
    default: Any
    help: str
    positional: bool
    flags: tuple[str, ...]
    """On the command line, besides the one that is its name."""
    choices: tuple[str, ...]


class SharedOption(NamedTuple):
    """What holds for the options of one name, wherever a method's annotation and docstring do not say otherwise."""

    kind: str
    help: str
    flags: tuple[str, ...] = ()


SHARED_OPTIONS = {
    "queries": SharedOption("queries", "Many queries, one in each row, in place of the single one.", ("-q",)),
    "subject": SharedOption("name", "Who acts.", ("-s",)),
    "relation": SharedOption("name", "What is done.", ("-r",)),
    "object": SharedOption("name", "To whom or what.", ("-o",)),
    "time": SharedOption("time", "Ask as of this time: only earlier events count. Default: after the latest.", ("-t",)),
    "within": SharedOption("duration", "The horizon: 7d or 36h, or a number if times are numbers.", ("-w",)),
    "after": SharedOption("duration", "Open the window this much later."),
    "every": SharedOption("duration", "Cut the window into steps of this length, with a row for each."),
    "where": SharedOption("where", "Only events that have this value, or one of these, in a kept column."),
    "k": SharedOption("int", "How many answers.", ("-k",)),
    "candidates": SharedOption("names", "The only names to consider.", ("--candidate",)),
    "properties": SharedOption("names", "The relations to predict.", ("--property", "-p")),
    "cause": SharedOption("cause", "A known event's name, or a new one's properties. For many queries, a list."),
    "labels": SharedOption("labels", "The nodes whose label is known: rows of node and label."),
    "name": SharedOption("name", "An entity."),
    "text": SharedOption("str", "Part of a name or label."),
    "side": SharedOption("choice", "Where the name can stand."),
    "unknown": SharedOption("choice", "What a name without history gets."),
}

_KINDS = {"bool": "bool", "int": "int", "float": "float", "str": "str", "Names": "names"}
_CHOICES = {"Unknown": get_args(Unknown), "End": get_args(End), "Side": ("subject", "relation", "object")}
_TABLES = ("queries", "labels", "cause")


@dataclass(frozen=True)
class Question:
    name: str
    module: str
    """The module of this package that has the method."""
    task: str | None
    """What a model must be fitted for. "embed" stands for having embeddings, and None is for every model."""
    group: str
    """The heading above it in `foretell --help`."""
    summary: str
    tables: tuple[str, ...] = ()
    """Of a result that is no table: the attributes that are tables. The command line's CSV is the first."""
    values: tuple[str, ...] = ()
    """Of such a result: the other attributes that the command line's JSON has."""
    plot: bool = False
    """Whether such a result is saved as a picture, with --plot, in place of a page, with --html."""
    brief: tuple[str, ...] = ()
    """The columns to print in a terminal, if not all."""
    format: str = "table"
    """How the command line prints it by default."""

    @cached_property
    def declared(self) -> Declaration:
        return declaration(f"forecaster.{self.module}", self.name)

    @cached_property
    def options(self) -> dict[str, Option]:
        return {parameter.name: _option(parameter) for parameter in self.declared.parameters}

    @property
    def tabular(self) -> bool:
        return self.declared.returns == "pl.DataFrame"

    @property
    def batched(self) -> bool:
        """Whether it answers each row of a table of queries."""
        return "queries" in self.options


def _option(parameter: Parameter) -> Option:
    name, annotation, default, text, positional = parameter
    shared = SHARED_OPTIONS.get(name, SharedOption("", ""))
    choices = _CHOICES.get(annotation, ())
    if annotation.startswith("Literal["):
        choices = tuple(ast.literal_eval(annotation.removeprefix("Literal")))
    if not (kind := "choice" if choices else _KINDS.get(annotation, shared.kind)):
        raise TypeError(f"The option {name}: {annotation} needs a line in SHARED_OPTIONS.")
    # Of a table, the docstring names forms that only Python has.
    text = shared.help if kind in _TABLES else text or shared.help
    return Option(name, kind, default, text, positional, shared.flags, choices)


EVENTS, FACTS, LOOK_UP = "Ask about events", "Ask about facts", "Look up"

# fmt: off
QUESTIONS = {question.name: question for question in (
    Question("predict", "predict", "predict", EVENTS,
             "Who or what is next: the likeliest values of the part that you leave out."),
    Question("when", "timing", "when", EVENTS,
             "How likely an event is within a horizon, and when it will come. The object may be left out."),
    Question("timeline", "timing", "when", EVENTS,
             "One answer of `when` in full: the hazard of each interval to come, as a table or a plot.",
             tables=("hazard", "answer"), values=("summary",), plot=True),
    Question("outlook", "timing", "outlook", EVENTS,
             "What to watch in the coming period, over the whole graph or a filter of it."),
    Question("expect", "expect", "expect", EVENTS,
             "How many and how much: the chance, count and total of any events to come, in all or for each group."),
    Question("explain_expect", "expect", "expect", EVENTS,
             "An answer of `expect` with its track record and its reasons, as tables or a plot.",
             tables=("answer", "reasons", "track_record", "past"), values=("summary",), plot=True),
    Question("explain", "explain", "explain", EVENTS,
             "Why: the reasons for a forecast, and your own events behind them.",
             tables=("reasons", "events", "paths"), values=("probability", "baseline", "time", "until", "summary")),
    Question("rules", "explain", "rules", EVENTS,
             "The strongest learned rules: after A, B follows within some time in a share of cases.",
             brief=("rule", "usual", "cases")),
    Question("next_set", "next_set", "next_set", EVENTS,
             "What is in the next basket, prescription or other set: the likeliest items, each with its chance."),
    Question("check", "facts", "check", FACTS,
             "Is this fact true?"),
    Question("doubtful", "facts", "check", FACTS,
             "Which of my own facts are wrong? Those that the others support least."),
    Question("suggest", "facts", "check", FACTS,
             "Which facts are missing? The likeliest that the graph lacks."),
    Question("effects", "effects", "effects", FACTS,
             "What will this cause? The likely properties of an event's effects, from past cases."),
    Question("explain_effects", "effects", "effects", FACTS,
             "The effects of one cause, with the past cases and the paths behind them.",
             tables=("answer", "cases", "paths"), values=("cause", "remarks")),
    Question("classify", "classify", "classify", EVENTS,
             "What kind of thing is it? From the labels of some nodes to those of the rest."),
    Question("embeddings", "facts", "embed", LOOK_UP,
             "Print the embeddings by name. In CSV, each number has a column of its own.", format="csv"),
    Question("nearest", "nearest", None, LOOK_UP,
             "Which entities are most like this one: similar products, similar customers."),
    Question("search", "forecaster", None, LOOK_UP,
             "Find the names that a model knows."),
    Question("history", "explain", None, LOOK_UP,
             "An entity's latest events, at either end."),
)}
# fmt: on
