"""Names, rules and reasons as sentences, which also read well where events have no relation or no object."""

import calendar
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from foretell.base.arrays import Ints
from foretell.data.rows import OPEN, TIMELESS, Rows
from foretell.forecaster.store import EventStore
from foretell.graph.directed import backward, forward
from foretell.graph.lookup import count_events
from foretell.graph.sets import sequences
from foretell.results.text import cell
from foretell.tasks.attribution.counterfactuals import Account, Forecast
from foretell.tasks.attribution.regularity import MONTH_END
from foretell.tasks.explain import Reason
from foretell.tasks.when.follow_ups import FollowUpRules

_SETS = 256  # of the subject's latest, among which an item is counted


def rule_sentence(store: EventStore, rules: FollowUpRules, rule: int) -> str:
    """The same words wherever a rule is shown."""
    reverse, within = int(rules.reverse[rule]), store.clock.words(float(rules.within[rule]))
    first, then = (
        f"{ends[0]} {store.verb(relation)} {ends[1]}"
        if store.has_relations
        else f"{article} from {ends[0]} to {ends[1]}"
        for ends, relation, article in (
            ("XY", int(rules.first[rule]), "an event"),
            (("XY", "YX")[reverse], int(rules.then[rule]), "one" if reverse else "another"),
        )
    )
    return f"After {first}, {then} follows within {within} in {rules.share[rule]:.0%} of cases."


def fact_sentence(store: EventStore, reason: Reason, names: Mapping[str, str]) -> str:
    def spelled(kind: str, value: float) -> str:
        match kind:
            case "entity":
                return store.entities.display(int(value))
            case "relation":
                return store.verb(int(value)) if store.has_relations else "a link"
            case "share":
                return f"{value:.0%}" if value >= 0.095 else f"{value:.1%}"
            case "times":
                return _times(round(value))
        return f"{value:,.0f}"

    names = {**names, **({} if store.has_relations else {"relation": "a link"})}
    return reason.words.format(**names | {name: spelled(*value) for name, value in reason.values.items()})


def event_words(store: EventStore, names: Mapping[str, str], triple: Rows) -> str:
    """One kind of event as a noun, from its `store.spoken` names."""
    subject, other = _marked(names["subject"]), _marked(names["object"])
    if store.has_relations:
        return f"{subject} {names['relation']} {other}"
    if triple.object[0] == OPEN:
        return f"an event of {subject}"
    if store.layout.undirected:
        return f"an event between {subject} and {other}"
    return f"an event of {subject} with {other}" if store.layout.bipartite else f"an event from {subject} to {other}"


@dataclass(frozen=True)
class ReasonSentences:
    """A sentence for each kind of weight in an account."""

    store: EventStore
    forecast: Forecast
    account: Account
    rules: FollowUpRules | None
    names: Mapping[str, str]
    now: float
    """The tick of the question, from which ages count."""

    def of(self, kind: str) -> str:
        sentence: str = getattr(self, f"_{kind}")()
        return sentence

    @property
    def baseline(self) -> str:
        """Whose chance the baseline is."""
        if "popularity" in self.account.weights:
            return "for a subject without events and a typical object"
        return f"if {self._subject} had no events on record"

    @property
    def _subject(self) -> str:
        return _marked(self.names["subject"])

    @property
    def _object(self) -> str:
        return _marked(self.names["object"])

    def _repeats(self) -> str:
        query, events = self.forecast.query, self.account.events["repeats"]
        if self.forecast.of_sets and (habit := self._habit()):
            return habit
        subject, relation, other, _ = query.single()
        count = self._count(subject, forward(relation), other) if relation >= 0 else len(events)
        if self.store.has_relations:
            return f"{event_words(self.store, self.names, query)} has happened {_times(count)}{self._last(events)}."
        partner = "" if other == OPEN else f" with {self._object}"
        return f"{self._subject} has had {_events(count)}{partner}{self._last(events)}."

    def _habit(self) -> str | None:
        sets = sequences(self.store.history).before(self.forecast.query, _SETS)
        ages = sets.holder[sets.items == self.forecast.query.object[0]]
        if not len(ages):
            return None
        if len(sets.first) == 1:
            return f"{self._object} was in {self._subject}'s only set."
        latest = ("in the last", "in the last but one", f"{ages[0] + 1} sets back")[min(ages[0], 2)]
        return (
            f"{self._object} was in {len(ages)} of {self._subject}'s last {len(sets.first)} sets, "
            f"most recently {latest}."
        )

    def _rhythm(self) -> str:
        assert self.account.regularity
        clock, (kind, value, due) = self.store.clock, self.account.regularity
        match kind:
            case "month day":
                pattern = f"on the {'last day' if value == MONTH_END else _ordinal(int(value) + 1)} of the month"
            case "weekly":
                pattern = f"every {calendar.day_name[int(value)]}"
            case "weekday":
                pattern = f"on {calendar.day_name[int(value)]}s"
            case "period":
                pattern = f"every {clock.words(value).removeprefix('1 ')}"
            case "hour":
                pattern = "at about {:02}:{:02}".format(*divmod(int(value * 24 * 60 + 1e-3), 60))
        if np.isnan(due) or not clock.can_show(np.array(due)):
            return f"It comes {pattern}."
        moment = ("on " if clock.dated else "at ") + cell(clock.times(np.array([due]))[0], "time").partition(".")[0]
        return f"It comes {pattern}, and {'is next' if due >= np.floor(self.now) else 'was'} due {moment}."

    def _rules(self) -> str:
        assert self.rules is not None
        assert self.account.rule is not None
        latest = self.account.events["rules"][0]
        happened = f"{self._event(latest)} happened{self._age(latest)}."
        opening = happened if self.store.has_relations else happened[0].upper() + happened[1:]
        return f"{opening} {rule_sentence(self.store, self.rules, self.account.rule)}"

    def _pair(self) -> str:
        events, (subject, relation, other, _) = self.account.events, self.forecast.query.single()
        repeats = self._count(subject, forward(relation), other) if relation >= 0 else len(events["repeats"])
        count = max(self._count(subject, OPEN, other) - repeats - len(events["rules"]), len(events["pair"]))
        if not self.store.has_relations:
            return f"{self._object} has had {_events(count)} with {self._subject}{self._last(events['pair'])}."
        latest = events["pair"][0]
        return (
            f"{self._subject} and {self._object} have had {_events(count, 'other ')}"
            f"{', most recently' if count > 1 else ':'} {self._event(latest)}{self._age(latest, ',')}."
        )

    def _previous(self) -> str:
        latest = self.account.events["previous"][0]
        row = self.store.history.rows.take(np.array([latest]))
        item = _marked(self.store.spoken(row)["object"])
        if self.forecast.of_sets and row.subject[0] == self.forecast.query.subject[0]:
            return f"The last set of {self._subject} had {item}{self._age(latest, ',')}."
        if self.store.layout.bipartite and not self.store.has_relations:
            return f"The previous step of {self._subject} was {item}{self._age(latest, ',')}."
        return f"The previous event of {self._subject} was {self._event(latest)}{self._age(latest, ',')}."

    def _paths(self) -> str:
        first = self.store.history.rows.take(np.array(self.account.walks)[:, 0])
        vias = (first.subject + first.object - self.forecast.query.subject[0]).tolist()
        *most, last = (_marked(self.store.entities.display(via)) for via in vias)
        return f"{self._subject} and {self._object} are linked through {', '.join(most)}{' and ' * bool(most)}{last}."

    def _activity(self) -> str:
        events, (subject, relation, other, _) = self.account.events, self.forecast.query.single()
        told = len(events["previous"]) + self._count(subject, forward(relation) if other == OPEN else OPEN, other)
        count = max(
            self._count(subject, OPEN, OPEN) - told - len(events["rules"]) * (other == OPEN), len(events["activity"])
        )
        return f"{self._subject} has had {_events(count, 'other ')}{self._last(events['activity'])}."

    def _popularity(self) -> str:
        subject, relation, other, _ = self.forecast.query.single()
        role = backward(relation, self.store.history.inverse_bit) if relation >= 0 else OPEN
        count = self._count(other, role, OPEN) - self._count(other, role, subject)
        likelier = "likelier" if self.account.weights["popularity"] > 0 else "less likely"
        if not self.store.has_relations or relation < 0:
            record = f"has had {_events(count)}"
        elif count:
            record = f"has been the object of {self.names['relation']} {_times(count)}"
        else:
            record = f"has never been the object of {self.names['relation']}"
        return f"{self._object} {record} with others. For a newcomer it is {likelier} than a typical object."

    def _other(self) -> str:
        return "Everything else: older events, those of others, and evidence that weighs little."

    def _count(self, entity: int, relation: int, other: int) -> int:
        if entity < 0 or min(relation, other) < OPEN:
            return 0
        return count_events(self.store.history.index, entity, relation, other, float(self.forecast.query.time[0]))

    def _event(self, number: int) -> str:
        row = self.store.history.rows.take(np.array([number]))
        return event_words(self.store, self.store.spoken(row), row)

    def _age(self, number: int, before: str = "") -> str:
        history = self.store.history
        time = float(history.rows.time[number])
        if time == TIMELESS:
            return ", a fact without time"
        return "" if history.kind == "sequences" else f"{before} {self.store.clock.words(self.now - time)} earlier"

    def _last(self, events: Ints) -> str:
        return self._age(events[0], ", most recently" if len(events) > 1 else ",")


def _marked(name: str) -> str:
    """In quotes, if it could be read as a count."""
    return name if any(letter.isalpha() for letter in name) else f"“{name}”"


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def _events(count: int, kind: str = "") -> str:
    return f"{({0: 'no', 1: 'one'}).get(count, f'{count:,}')} {kind}event{'s' * (count != 1)}"


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number // 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
