"""`explain` and `rules`: why."""

from collections import defaultdict
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from foretell.base.errors import ForetellError, blaming, choose, whole_number
from foretell.data.durations import Duration
from foretell.data.rows import OPEN
from foretell.forecaster.predict import ranker_for
from foretell.forecaster.queries import ResolvedQueries, echo, resolve_names, resolve_one
from foretell.forecaster.questions import End, Unknown
from foretell.forecaster.sentences import ReasonSentences, fact_sentence
from foretell.forecaster.store import EventStore
from foretell.forecaster.timing import TimingMethods
from foretell.forecaster.wording import Spoken, event_noun, heading, marked, rule_sentence, spoken, spoken_event
from foretell.graph.excerpt import freshness
from foretell.graph.history import History
from foretell.graph.lookup import latest_events
from foretell.learning.odds import logit, sigmoid
from foretell.results.explanation import Explanation
from foretell.results.text import cell
from foretell.tasks.attribution.counterfactuals import Account, Forecast, account_for
from foretell.tasks.attribution.forecasts import in_next_set, is_the_object, within_window, without_object
from foretell.tasks.explain import EventPath, FactExplainer
from foretell.tasks.when.follow_ups import FollowUpRules

_QUESTIONS = ("predict", "when", "next_set")
_LEAST_WEIGHT = 0.05  # less is not worth a sentence of its own, unless the event itself has happened
_CITED = {"repeats": 24, "rules": 24, "pair": 24, "previous": 3, "activity": 3, "popularity": 3}  # latest events


class _Findings(NamedTuple):
    probability: float
    meaning: str
    baseline: float
    baseline_meaning: str
    reasons: list[tuple[str, str, float]]
    """Kind, sentence and weight."""
    events: dict[int, float]
    """The weight of each cited event, by its number."""
    paths: list[EventPath]


class ExplainMethods(TimingMethods):
    def explain(
        self,
        *,
        subject: Any = None,
        relation: Any = None,
        object: Any = None,
        time: Any = None,
        next: bool = False,
        within: Duration | None = None,
        after: Duration = 0,
        question: Literal["predict", "when", "next_set"] | None = None,
        unknown: Unknown = "error",
    ) -> Explanation:
        """Why the model gives a forecast its probability: the reasons, and your own events behind them.

        The reasons' weights add up to the change in log-odds from the `baseline` to the `probability`.

        Args:
            next: Explain the chance that `predict` gives with `next`, as it does without a `time`.
            within: Explain the chance that `when` and `outlook` give for this horizon. The object may be left open.
            question: The answer to explain. By default "when" if there is a horizon, and otherwise the first that
                the model has of "predict" and "next_set". On each subject's own clock, "next_set" comes first.
        """
        self.answerer("explain")
        task, store = self._explained(question, next, within, after), self.store
        asked = resolve_one(store, subject, relation, object, time, unknown)
        needed = {"predict": ("relation", "object"), "when": ("relation",), "next_set": ("object",)}[task]
        asked.require("subject", *needed)  # type: ignore[arg-type]
        names = spoken(store, asked.rows, asked.names)
        if store.history.kind == "facts":
            found = _about_fact(store, self.answerer(task), asked, names)
        else:
            forecast, meaning = self._forecast(task, asked, names, within, after, next or time is None)
            found = self._about_event(forecast, meaning, asked, names)

        reasons = sorted(found.reasons, key=lambda reason: (reason[0] == "other", -abs(reason[2])))
        cited = sorted(found.events, key=lambda event: -found.events[event])
        weights = pl.Series("weight", [found.events[event] for event in cited], pl.Float64)
        only = np.zeros(1, np.int64)
        given = {column.name: column[0] for column in echo(store, asked, only, {})}
        marks = {column.name: column[0] for column in self._marks(asked, only)}
        return Explanation(
            title=heading(store, names),
            subject=given.pop("subject"),
            relation=given.pop("relation"),
            object=given.pop("object"),
            labels=given,
            bipartite=store.layout.bipartite,
            time=marks["time"],
            until=marks["until"],
            probability=found.probability,
            meaning=found.meaning,
            baseline=found.baseline,
            baseline_meaning=found.baseline_meaning,
            reasons=pl.DataFrame(reasons, {"kind": pl.String, "reason": pl.String, "weight": pl.Float64}, orient="row"),
            events=store.table(np.array(cited, np.int64)).insert_column(5, weights),
            paths=_paths(store, found.paths, cited),
        )

    def _explained(self, question: str | None, upcoming: bool, within: Duration | None, after: Duration) -> str:
        """The question whose answer is explained."""
        sets_first = self.store.history.kind == "sequences" and not upcoming
        able = (task for task in ("predict", "next_set")[:: -1 if sets_first else 1] if task in self.tasks)
        task = choose("question", question or ("when" if within is not None else next(able, "when")), _QUESTIONS)
        if within is None and not self.store.has("object"):
            raise ForetellError(
                "These events have no objects, so give within, to explain the answer of when.", "within"
            )
        if task == "when" and within is None:
            raise ForetellError("To explain the answer of when, give its horizon as within.", "within")
        if task != "when" and within is not None:
            raise ForetellError(f"The answer of {task} has no horizon, so leave within out.", "within")
        if task != "predict" and upcoming:
            raise ForetellError(f"next belongs to predict, and not to {task}.", "next")
        if task != "when" and after:
            raise ForetellError("after moves a window ahead, so it needs within.", "after")
        self.answerer(task)
        return task

    def _forecast(
        self, task: str, asked: ResolvedQueries, names: Spoken, within: Duration | None, after: Duration, upcoming: bool
    ) -> tuple[Forecast, str]:
        """The question as the model gets it, and what its answer is the chance of."""
        part, clock, query = self.answerer(task), self.store.clock, asked.rows
        if task == "next_set":
            meaning = f"the chance that {marked(names.object)} is in the next set"
            return in_next_set(part, query, asked.ticks.item()), meaning
        if within is None:
            ranker, ahead = ranker_for(self, asked, "object", upcoming)
            event = "the next such event" if upcoming else "such an event"
            meaning = f"the chance that {marked(names.object)} is the object of {event}"
            return is_the_object(ranker, query, ahead.time.item()), meaning
        forecast = within_window(part, query, self.window("when", asked, within, after))
        opens = clock.later(asked.ticks, after, "after")
        horizon = clock.words((clock.later(opens, within, "within") - opens).item())
        start = f" from {cell(clock.times(opens)[0], 'time')}" if after else ""
        return forecast, f"the chance of {event_noun(self.store, names)} within {horizon}{start}"

    def _about_event(self, forecast: Forecast, meaning: str, asked: ResolvedQueries, names: Spoken) -> _Findings:
        history = self.store.history
        forecast = forecast if self.store.has("object") else without_object(forecast)
        rules = next((part.follow_ups for part in self.parts.values() if hasattr(part, "follow_ups")), None)
        account = account_for(history, forecast, rules)
        sentences = ReasonSentences(self.store, forecast, account, rules, names, asked.ticks.item())
        weights = {
            kind: weight
            for kind, weight in account.weights.items()
            if kind != "other" and (abs(weight) >= _LEAST_WEIGHT or kind == "repeats")
        }
        if abs(rest := sum(account.weights.values()) - sum(weights.values())) > 1e-9:
            weights["other"] = rest
        reasons = [(kind, sentences.of(kind), weight) for kind, weight in weights.items()]
        cited = _cited(history, account, weights, rules, forecast.query.time.item())
        return _Findings(account.probability, meaning, account.baseline, sentences.baseline, reasons, *cited)

    def rules(self, k: int = 20, relation: Any = None) -> pl.DataFrame:
        """The strongest rules in the fitted events: after `first`, `then` follows `within` a time in `share` of cases.

        Both events are between the same two entities, which change places where `reverse` is true. `usual` is
        the same share after other events.

        Args:
            k: How many rules.
            relation: Only the rules that lead to this relation.
        """
        store, found = self.store, self.answerer("rules").follow_ups
        wanted = resolve_one(store, None, relation, None, None, "error").rows.relation[0]
        chosen = np.flatnonzero((found.then == wanted) | (wanted == OPEN))[: whole_number("k", k)]
        rules = FollowUpRules._make(column[chosen] for column in found)
        sentences = [rule_sentence(store, found, rule) for rule in chosen.tolist()]
        named = {name: store.names("relation", getattr(rules, name)) for name in ("first", "then")}
        columns = rules._asdict() | named | {"within": store.clock.durations(rules.within)}
        return pl.DataFrame({"rule": pl.Series(sentences, dtype=pl.String), **columns})

    def history(self, name: Any, k: int = 50, time: Any = None, side: End = "subject") -> pl.DataFrame:
        """An entity's latest `k` events before `time`, at either end, newest first.

        They include events that forecasts do not count yet, such as those of a day that still runs.

        Args:
            side: Where subjects and objects are separate kinds, which of them `name` is.
        """
        store, first = self.store, choose("side", side, ("subject", "object")) == "subject"
        with blaming("name", side):
            asked = resolve_one(store, name if first else None, None, None if first else name, time, "fallback")
            ticks = np.array([np.inf]) if time is None else asked.ticks
            entity = int(resolve_names(store, side, asked.names[side], ticks, "error", side)[0])
            asked.require(side)
        most = min(whole_number("k", k), len(store.history) * 2)
        return store.table(latest_events(store.history.index, entity, OPEN, OPEN, ticks[0], most))


def _about_fact(store: EventStore, part: FactExplainer, asked: ResolvedQueries, names: Spoken) -> _Findings:
    meaning = "the chance that this fact is true"
    if store.denials.has(asked.rows).item():
        return _Findings(0.0, meaning, 0.0, "for any rejected fact", [("rejected", "It was rejected.", 0.0)], {}, [])
    found = part.explain(store.history, asked.rows)
    reasons = [(reason.kind, fact_sentence(store, reason, names), float(reason.weight)) for reason in found.reasons]
    baseline = sigmoid(logit(np.array(found.probability)) - sum(reason.weight for reason in found.reasons))
    return _Findings(
        float(found.probability),
        meaning,
        float(baseline),
        "with the evidence of a typical false fact",
        reasons,
        dict(zip(found.events.tolist(), found.weights.tolist(), strict=True)),
        found.paths,
    )


def _cited(
    history: History, account: Account, weights: dict[str, float], rules: FollowUpRules | None, time: float
) -> tuple[dict[int, float], list[EventPath]]:
    """Each reason's weight, shared among its events by their freshness; and the rule and paths that fired."""
    credit, paths = defaultdict[int, float](float), []
    for kind, weight in weights.items():
        group = "repeats" if kind == "rhythm" else kind
        if group in _CITED and len(events := account.events[group]):
            strengths = freshness(history, time - history.rows.time[events])
            for event, share in zip(events[: _CITED[group]].tolist(), strengths / strengths.sum(), strict=False):
                credit[event] += weight * share
    if rules and "rules" in weights:
        paths.append(EventPath((int(account.events["rules"][0]),), weights["rules"], float(rules.share[account.rule])))
    for walk in account.walks if "paths" in weights else ():
        paths.append(EventPath(walk, weights["paths"] / len(account.walks)))
        for event in walk:
            credit[event] += paths[-1].weight / len(walk)
    return credit, paths


def _paths(store: EventStore, paths: list[EventPath], cited: list[int]) -> pl.DataFrame:
    paths = sorted(paths, key=lambda path: -path.weight)
    place = {event: row for row, event in enumerate(cited)}
    columns = {
        "path": ["; ".join(heading(store, spoken_event(store, e)) for e in path.events) for path in paths],
        "weight": [float(path.weight) for path in paths],
        "rate": [None if np.isnan(path.rate) else float(path.rate) for path in paths],
        "events": [[place[event] for event in path.events if event in place] for path in paths],
    }
    return pl.DataFrame(
        columns, {"path": pl.String, "weight": pl.Float64, "rate": pl.Float64, "events": pl.List(pl.Int64)}
    )
