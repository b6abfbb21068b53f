"""The reasons of an explanation as sentences."""

import calendar
import re
from dataclasses import dataclass

import numpy as np

from foretell.base.arrays import Ints
from foretell.data.rows import OPEN, TIMELESS
from foretell.forecaster.store import EventStore
from foretell.forecaster.wording import Spoken, event_noun, marked, rule_sentence, said, spoken_event
from foretell.graph.directed import backward, forward
from foretell.graph.lookup import count_events
from foretell.graph.sets import sequences
from foretell.results.text import cell
from foretell.tasks.attribution.counterfactuals import Account, Forecast
from foretell.tasks.attribution.regularity import MONTH_END
from foretell.tasks.explain import Reason
from foretell.tasks.when.follow_ups import FollowUpRules

_NAMED_STEPS = 5
_LEAST_RUN = 6
_SETS = 256  # of the subject's latest, among which an item is counted


def fact_sentence(store: EventStore, reason: Reason, names: Spoken) -> str:
    def spelled(kind: str, value: float) -> str:
        match kind:
            case "entity":
                return said(store, "subject", int(value))
            case "relation":
                return f"“{said(store, 'relation', int(value))}”" if store.has_relations else "a link"
            case "share":
                return f"{value:.0%}" if value >= 0.095 else f"{value:.1%}"
            case "times":
                return _times(round(value))
        return f"{value:,.0f}"

    fields = names._asdict() | {"relation": f"“{names.relation}”" if names.relation else "a link"}
    return reason.words.format(**fields | {name: spelled(*value) for name, value in reason.values.items()})


@dataclass(frozen=True)
class ReasonSentences:
    """A sentence for each kind of weight in an account."""

    store: EventStore
    forecast: Forecast
    account: Account
    rules: FollowUpRules | None
    names: Spoken
    now: float
    """The tick of the question, from which ages count."""

    def of(self, kind: str) -> str:
        sentence: str = getattr(self, f"_{kind}")()
        opens_with_noun = sentence.startswith(("an event", "the record "))
        return sentence[0].upper() + sentence[1:] if opens_with_noun else sentence

    @property
    def baseline(self) -> str:
        """Whose chance the baseline is."""
        if "popularity" in self.account.weights:
            return "for a subject without events and a typical object"
        return f"if {self._subject} had no events"

    @property
    def _subject(self) -> str:
        return marked(self.names.subject) or "the record"

    @property
    def _object(self) -> str:
        return marked(self.names.object)

    def _repeats(self) -> str:
        query, events = self.forecast.query, self.account.events["repeats"]
        if self.forecast.of_sets and (habit := self._habit()):
            return habit
        subject, relation, other, _ = query.single()
        count = self._count(subject, forward(relation), other) if relation >= 0 else len(events)
        latest = self._last(events) + self._unbroken(events)
        if self.names.relation:
            return f"{event_noun(self.store, self.names)} has happened {_times(count)}{latest}."
        partner = "" if other == OPEN else f" with {self._object}"
        return f"{self._subject} has had {_events(count)}{partner}{latest}."

    def _unbroken(self, events: Ints) -> str:
        """At the data's own resolution, such as each month of monthly data, a schedule is a run without a gap."""
        history = self.store.history
        gaps = np.diff(np.unique(history.rows.time[events]))
        if len(gaps) < _LEAST_RUN or np.any(gaps != 1) or history.kind == "sequences":
            return ""
        return f", and until then every {self.store.clock.words(1).removeprefix('1 ')}"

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
        happens = f"{event_noun(self.store, self.names)} happens {pattern}"
        if np.isnan(due) or not clock.can_show(np.array(due)):
            return f"{happens}."
        moment = cell(clock.times(np.array([due]))[0], "time")
        moment = "on " + re.sub(r"\.\d+", "", moment) if clock.dated else f"at {moment}"
        return f"{happens}, and {'is next' if due >= np.floor(self.now) else 'was'} due {moment}."

    def _rules(self) -> str:
        assert self.rules is not None
        assert self.account.rule is not None
        latest = self.account.events["rules"][0]
        rule = rule_sentence(self.store, self.rules, self.account.rule)
        return f"{self._event(latest)} happened{self._age(latest)}. {rule}"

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
        age = self._age(latest, ",")
        if self.account.steps:
            return f"The previous step of {self._subject} was {self._step(latest)}{age}."
        if self.forecast.of_sets and self.store.history.rows.subject[latest] == self.forecast.query.subject[0]:
            return f"The last set of {self._subject} had {self._step(latest)}{age}."
        return f"The previous event of {self._subject} was {self._event(latest)}{age}."

    def _paths(self) -> str:
        first = self.store.history.rows.take(np.array(self.account.walks)[:, 0])
        vias = (first.subject + first.object - self.forecast.query.subject[0]).tolist()
        through = _listed([marked(said(self.store, "subject", via)) for via in vias])
        return f"{self._subject} and {self._object} are linked through {through}."

    def _activity(self) -> str:
        events, (subject, relation, other, _) = self.account.events, self.forecast.query.single()
        told = len(events["previous"]) + self._count(subject, forward(relation) if other == OPEN else OPEN, other)
        count = max(
            self._count(subject, OPEN, OPEN) - told - len(events["rules"]) * (other == OPEN), len(events["activity"])
        )
        if self.account.steps and count <= _NAMED_STEPS:
            steps = _listed([self._step(event) for event in events["activity"][::-1]])
            return f"Before that, {self._subject} had {steps}."
        had = _events(count, "other ") if other == OPEN else f"{_events(count)} with others"
        return f"{self._subject} has had {had}{self._last(events['activity'])}."

    def _popularity(self) -> str:
        subject, relation, other, _ = self.forecast.query.single()
        role = backward(relation, self.store.history.inverse_bit) if relation >= 0 else OPEN
        count = self._count(other, role, OPEN) - self._count(other, role, subject)
        likelier = "likelier" if self.account.weights["popularity"] > 0 else "less likely"
        if not self.store.has_relations or relation < 0:
            record = f"has had {_events(count)}"
        elif count:
            record = f"has been the object of “{self.names.relation}” {_times(count)}"
        else:
            record = f"has never been the object of “{self.names.relation}”"
        return f"{self._object} {record} with others. For a newcomer it is {likelier} than a typical object."

    def _other(self) -> str:
        return "Everything else: older events, those of others, and evidence that weighs little."

    def _count(self, entity: int, relation: int, other: int) -> int:
        if entity < 0 or min(relation, other) < OPEN:
            return 0
        return count_events(self.store.history.index, entity, relation, other, float(self.forecast.query.time[0]))

    def _event(self, number: int) -> str:
        return event_noun(self.store, spoken_event(self.store, number))

    def _step(self, number: int) -> str:
        """One of the subject's own events, without its name."""
        _, relation, other = spoken_event(self.store, number)
        return f"“{relation}” {marked(other)}".rstrip() if relation else marked(other) or "an event"

    def _age(self, number: int, before: str = "") -> str:
        history = self.store.history
        time = float(history.rows.time[number])
        if time == TIMELESS:
            return ", a fact without time"
        return "" if history.kind == "sequences" else f"{before} {self.store.clock.words(self.now - time)} earlier"

    def _last(self, events: Ints) -> str:
        return self._age(events[0], ", most recently" if len(events) > 1 else ",")


def _listed(words: list[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def _events(count: int, kind: str = "") -> str:
    return f"{({0: 'no', 1: 'one'}).get(count, f'{count:,}')} {kind}event{'s' * (count != 1)}"


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number // 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
