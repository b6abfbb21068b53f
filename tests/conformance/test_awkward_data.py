"""On data with little to learn from, every question gets either an answer or the one refusal that is right."""

from dataclasses import replace

import polars as pl
import pytest

import foretell as ft
from foretell.forecaster.questions import QUESTIONS
from tests import samples
from tests.conformance.fits import IN_DEPTH, each
from tests.conformance.questions import about, ask

SHAPES = {
    "sparse": [(f"a{i}", "r", f"b{i % 18}", i) for i in range(20)],
    "loops": [(f"a{i % 3}", "r", f"a{i % 3}", i) for i in range(20)],
    "one time": [(f"a{i % 4}", "r", f"b{i % 3}", 5) for i in range(20)],
    "one event": [("a0", "r", "b0", 5)],
}

# These show in the fit, which fails if they leave it no task.
ONE_SET = "No subject has more than one set"
ONE_TIME = "All events have the same time"
FEW_FACTS = "Learning from facts takes at least 3"
NO_CASES = "No relation leads to an entity that has properties of its own"
# These show when the question is asked.
NO_CASE_THROUGH_LINK = "There is no past case: nothing that is reached through"
LABEL_WITHOUT_EVENTS = "There are no events for 1 of the 2 nodes"


def refusal(fit, shape, task):
    """What the error must say, or None where an answer is due."""
    kind, default = fit.world.kind, fit.model == "evidence"
    undirected = fit.world.options.get("undirected")  # then an object has sets and properties too
    simultaneous = shape in ("one time", "one event") and kind != "facts"
    match "next_set" if task == "predict" and kind == "sequences" else task:
        case "next_set" if simultaneous or (shape == "sparse" and not undirected):
            return ONE_SET
        case "when" | "outlook" if simultaneous:
            return ONE_TIME
        case "predict" if simultaneous and fit.model == "ghnn":
            return ONE_TIME
        case "predict" | "rules" if simultaneous and default and kind != "mixed":  # facts come before any event
            return ONE_TIME
        case "predict" if shape == "one event" and default and kind == "facts":
            return FEW_FACTS
        case "check" if shape == "one event" and default:
            return FEW_FACTS
        case "explain":
            reasons = [
                refusal(fit, shape, explained) for explained in fit.tasks if explained in ("predict", "next_set")
            ]
            return reasons[0] if all(reasons) else None
        case "effects" if shape == "loops":
            return NO_CASE_THROUGH_LINK
        case "effects" if not undirected:
            return NO_CASES if default else NO_CASE_THROUGH_LINK
        case "classify" if shape == "one event":
            return LABEL_WITHOUT_EVENTS
    return None


@each(IN_DEPTH)
@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_data_gets_an_answer_or_the_right_refusal(fit, shape):
    rows = samples.table(SHAPES[shape] + [("a0", "is", "thing", None)] * (fit.world.kind == "mixed"))
    world = replace(
        fit.world,
        triples=rows.drop("time")[0],
        labels=pl.DataFrame({"node": ["a0", "a1"], "label": ["x", "y"]}),
        case={"cause": "a0", "relation": "r", "properties": ["r"]},
    )
    refusals = {task: refusal(fit, shape, task) for task in fit.tasks}
    if set(refusals.values()) <= {ONE_SET, ONE_TIME, FEW_FACTS, NO_CASES}:
        with pytest.raises(ft.ForetellError, match=refusals[fit.tasks[0]]):
            fit.on(world.read(rows))
        return

    model = fit.on(world.read(rows))
    for question in (name for name in QUESTIONS if name in model.methods or QUESTIONS[name].task in fit.tasks):
        with about(question):
            if message := refusals.get(QUESTIONS[question].task):
                with pytest.raises(ft.ForetellError, match=message):
                    ask(model, question, world)
                continue
            answer = ask(model, question, world)
            assert "probability" not in answer or answer["probability"].is_between(0, 1).all()
            assert not any(column.is_nan().any() for column in answer if column.dtype.is_float())
            # No event here follows another by a rule. Without vectors, only entities that share something are near.
            alone = shape == "one event" or (shape == "loops" and world.kind != "mixed")
            nobody_near = question == "nearest" and alone and "embeddings" not in model.methods
            assert answer.is_empty() == (question == "rules" or nobody_near)
