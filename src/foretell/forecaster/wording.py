"""Events and rules in words, which also read well where the data has no relations, no objects or no subjects."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foretell.data.rows import OPEN, Rows, Side
from foretell.forecaster.store import EventStore
from foretell.results.text import cell, isolated
from foretell.tasks.when.follow_ups import FollowUpRules


class Spoken(NamedTuple):
    """The parts of one triple as people read them. A part that is open, or that the data lacks, is empty."""

    subject: str
    relation: str
    object: str


def said(store: EventStore, side: Side, which: int) -> str:
    """One name or its label, as it stands in a sentence."""
    return isolated(store.vocabulary(side)[0].display(which))


def spoken(store: EventStore, triple: Rows, asked: Mapping[str, list[str | None]] | None = None) -> Spoken:
    """A part without history keeps the name `asked`."""

    def name(side: Side) -> str:
        which = int(getattr(triple, side)[0])
        if which == OPEN or not store.has(side):
            return ""
        return said(store, side, which) if which >= 0 else isolated((asked and asked[side][0]) or "someone new")

    return Spoken(name("subject"), name("relation"), name("object"))


def spoken_event(store: EventStore, number: int) -> Spoken:
    return spoken(store, store.history.rows.take(np.array([number])))


def marked(name: str) -> str:
    """A name in a sentence: in quotes, if it could be read as a count."""
    return name if not name or any(letter.isalpha() for letter in name) else f"“{name}”"


def heading(store: EventStore, names: Spoken) -> str:
    """A triple as a title or in a list."""
    other = (names.object or "anyone") if store.has("object") else ""
    verb = f"“{names.relation}”" if names.relation else "→" * bool(names.subject and other)
    return " ".join(filter(None, (names.subject, verb, other))) or "Events"


def event_noun(store: EventStore, names: Spoken) -> str:
    """A triple where a sentence needs a noun."""
    subject, other = marked(names.subject), marked(names.object)
    if names.relation:
        return heading(store, Spoken(subject, names.relation, other))
    if not subject or not other:
        return f"an event of {subject or other}" if subject or other else "an event"
    if store.layout.undirected:
        return f"an event between {subject} and {other}"
    return f"an event of {subject} with {other}" if store.layout.bipartite else f"an event from {subject} to {other}"


def rule_sentence(store: EventStore, rules: FollowUpRules, rule: int) -> str:
    """The same words wherever a rule is shown."""
    ends = ["X" * store.has("subject"), "Y" * store.has("object")]
    first, then = (
        event_noun(store, Spoken(subject, said(store, "relation", relation) if store.has_relations else "", other))
        for relation, (subject, other) in (
            (int(rules.first[rule]), ends),
            (int(rules.then[rule]), ends[::-1] if rules.reverse[rule] else ends),
        )
    )
    then = "another" if then == first and not store.has_relations else then
    within = store.clock.words(float(rules.within[rule]))
    return f"After {first}, {then} follows within {within} in {rules.share[rule]:.0%} of cases."


def source_sentence(store: EventStore, model: str, fitted_until: float) -> str:
    """Which model an answer comes from, and from what record."""
    history = store.history
    opening = f"From Foretell's {model} model, whose record has {len(history):,}"
    if history.kind in ("facts", "sequences"):
        return f"{opening} {'facts' if history.kind == 'facts' else 'events'}."
    first, latest, fitted = (
        cell(time, "time") for time in store.clock.times(np.array([history.first, history.latest, fitted_until]))
    )
    caution = f"It was fitted on those up to {fitted}, so only answers as of a later time are true forecasts."
    return f"{opening} events from {first} to {latest}. {caution}"
