"""How to put any question in the table of questions to a model, going by the names of its parameters."""

import inspect
from contextlib import contextmanager
from functools import cache

import polars as pl
import pytest

import foretell as ft
from foretell.results.cases import Cases
from foretell.results.expectation import Expectation
from foretell.results.explanation import Explanation
from foretell.results.timeline import Timeline
from tests.conformance.worlds import WORLDS

__all__ = ["WORLDS", "about", "answers", "ask", "names_an_entity", "takes"]

# The value of each parameter that a question requires, from the world and the first query.
REQUIRED = {
    "within": lambda world, query: world.time(3) - world.time(0),
    "name": lambda world, query: query["subject"],
    "text": lambda world, query: query["subject"],
    "labels": lambda world, query: world.labels,
}
# A question about a subject gets whole triples, unless it is listed here with the parts that it gets.
PARTS_GIVEN = {
    "predict": ("subject", "relation"),
    "next_set": ("subject",),
    "outlook": ("subject",),
    "suggest": ("subject",),
}
OPTIONS = {"predict": {"include_known": True}, "classify": {"k": 1}, "explain_expect": {"checks": 0}}

AS_TABLE = {
    pl.DataFrame: lambda answer: answer.drop("rule", strict=False),  # a sentence, whose numbers are columns too
    Explanation: lambda answer: pl.DataFrame({"weight": [answer.probability, *answer.reasons["weight"]]}),
    Timeline: lambda answer: answer.hazard.drop("rate"),
    Expectation: lambda answer: answer.answer,
    Cases: lambda answer: answer.answer,
}


@cache
def _parameters(question):
    _, *parameters = inspect.signature(getattr(ft.Forecaster, question)).parameters.values()
    return {parameter.name: parameter for parameter in parameters}


def takes(question, parameter):
    return parameter in _parameters(question)


def names_an_entity(question):
    return any(takes(question, parameter) for parameter in ("subject", "name", "cause"))


def _arguments(question, world, queries, k):
    case = world.case if queries is None else {**world.case, "cause": queries["subject"][0]}
    queries = world.queries if queries is None else queries
    arguments = {"k": k} if takes(question, "k") else {}
    if takes(question, "cause"):
        arguments |= case
    if takes(question, "side") and world.options.get("bipartite"):
        arguments["side"] = "subject"
    if takes(question, "subject"):
        given = queries.select(part for part in PARTS_GIVEN.get(question, queries.columns) if part in queries)
        arguments |= {"queries": given} if takes(question, "queries") else given.row(0, named=True)
    for name, parameter in _parameters(question).items():
        if parameter.default is parameter.empty and name not in arguments:
            if name not in REQUIRED:
                pytest.fail(f"{question} requires {name}. Add a value for it to REQUIRED in {__file__}.")
            arguments[name] = REQUIRED[name](world, queries.row(0, named=True))
    return arguments | OPTIONS.get(question, {})


def ask(model, question, world, queries=None, k=5, **options):
    """The answer as a table. `queries` is a table of triples, by default the world's own."""
    with about(question):
        answer = getattr(model, question)(**_arguments(question, world, queries, k) | options)
    if type(answer) not in AS_TABLE:
        pytest.fail(f"{question} gives a {type(answer).__name__}. Add it to AS_TABLE in {__file__}.")
    table = AS_TABLE[type(answer)](answer)
    return table.sort("node") if "node" in table else table


def answers(model, world, queries=None, k=5, **options):
    """The answer to each question that the model offers and that takes these options."""
    able = (question for question in model.methods if all(takes(question, option) for option in options))
    return {question: ask(model, question, world, queries, k, **options) for question in able}


@contextmanager
def about(question):
    """Name the question in the report of a failure."""
    try:
        yield
    except BaseException as error:
        error.add_note(f"The question was {question}.")
        raise
