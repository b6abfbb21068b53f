"""`explain` and `rules`: why."""

from typing import Any, Literal

import numpy as np
import polars as pl

from foretell.base.errors import blaming, choose, whole_number
from foretell.data.rows import OPEN
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import resolve_one
from foretell.forecaster.questions import End, Unknown
from foretell.forecaster.store import EventStore
from foretell.graph.lookup import latest_events
from foretell.results.explanation import Explanation
from foretell.tasks.explain import EventPath, Explainer, Reason
from foretell.tasks.when.follow_ups import FollowUpRules

_MEANINGS = {
    "predict": "the chance that {object} is the object of such an event",
    "next_set": "the chance that {object} is in the next set",
    "check": "the chance that this fact is true",
}


class ExplainMethods(FittedModel):
    def explain(
        self,
        *,
        subject: Any = None,
        relation: Any = None,
        object: Any = None,
        time: Any = None,
        question: Literal["predict", "next_set"] | None = None,
        unknown: Unknown = "error",
    ) -> Explanation:
        """Why the model gives this object its probability: the reasons, and your own events behind them.

        Args:
            question: The answer to explain, "predict" or "next_set". By default, the first that the model has.
        """
        self.answerer("explain")
        task = choose("question", question or next(t for t in _MEANINGS if t in self.tasks), _MEANINGS)
        part: Explainer = self.answerer(task)
        store = self.store
        asked = resolve_one(store, subject, relation, object, time, unknown)
        asked.require("subject", "object", *([] if task == "next_set" else ["relation"]))  # type: ignore[arg-type]
        found = part.explain(store.history, asked.rows)

        names = store.spoken(asked.rows, asked.names)
        reasons = sorted(found.reasons, key=lambda reason: -abs(reason.weight))
        columns = {
            "kind": [reason.kind for reason in reasons],
            "reason": [_sentence(store, reason, names) for reason in reasons],
            "weight": [float(reason.weight) for reason in reasons],
        }
        order = np.argsort(-found.weights, kind="stable")
        events = store.table(found.events[order]).insert_column(
            5, pl.Series("weight", found.weights[order], pl.Float64)
        )
        return Explanation(
            title=store.phrase(asked.rows, asked.names),
            subject=names["subject"],
            relation=names["relation"],
            object=names["object"],
            time=asked.times[0],
            probability=float(found.probability),
            meaning=_MEANINGS["check" if store.history.kind == "facts" else task].format(**names),
            reasons=pl.DataFrame(columns, {"kind": pl.String, "reason": pl.String, "weight": pl.Float64}),
            events=events,
            paths=_paths(store, found.paths, found.events[order].tolist()),
        )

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
        sentences = [
            f"After X {store.verb(first)} Y, {'XY'[reverse]} {store.verb(then)} {'YX'[reverse]} "
            f"follows within {store.clock.words(within)} in {share:.0%} of cases."
            for first, then, reverse, within, share, _, _ in zip(*(column.tolist() for column in rules), strict=True)
        ]
        named = {name: store.names("relation", getattr(rules, name)) for name in ("first", "then")}
        columns = rules._asdict() | named | {"within": store.clock.durations(rules.within)}
        return pl.DataFrame({"rule": pl.Series(sentences, dtype=pl.String), **columns})

    def history(self, name: Any, k: int = 50, time: Any = None, side: End = "subject") -> pl.DataFrame:
        """An entity's latest `k` events before `time`, at either end, newest first.

        Args:
            side: Where subjects and objects are separate kinds, which of them `name` is.
        """
        first = choose("side", side, ("subject", "object")) == "subject"
        with blaming("name", side):
            asked = resolve_one(self.store, name if first else None, None, None if first else name, time, "error")
            asked.require(side)
        entity, most = int(getattr(asked.rows, side)[0]), min(whole_number("k", k), len(self.store.history) * 2)
        return self.store.table(latest_events(self.store.history.index, entity, OPEN, OPEN, asked.rows.time[0], most))


def _sentence(store: EventStore, reason: Reason, names: dict[str, str]) -> str:
    def spelled(kind: str, value: float) -> str:
        match kind:
            case "entity":
                return store.entities.display(int(value))
            case "relation":
                return store.verb(int(value))
            case "duration":
                return store.clock.words(value)
            case "share":
                return f"{value:.0%}" if value >= 0.095 else f"{value:.1%}"
            case "times":
                return {1: "once", 2: "twice"}.get(round(value), f"{value:,.0f} times")
        return f"{value:,.0f}"

    return reason.words.format(**names | {name: spelled(*value) for name, value in reason.values.items()})


def _paths(store: EventStore, paths: list[EventPath], cited: list[int]) -> pl.DataFrame:
    paths = sorted(paths, key=lambda path: -path.weight)
    place = {event: row for row, event in enumerate(cited)}
    columns = {
        "path": ["; ".join(store.phrase(store.history.rows.take([e])) for e in path.events) for path in paths],  # type: ignore[arg-type]
        "weight": [float(path.weight) for path in paths],
        "rate": [None if np.isnan(path.rate) else float(path.rate) for path in paths],
        "events": [[place[event] for event in path.events if event in place] for path in paths],
    }
    return pl.DataFrame(
        columns, {"path": pl.String, "weight": pl.Float64, "rate": pl.Float64, "events": pl.List(pl.Int64)}
    )
