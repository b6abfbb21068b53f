"""Why a forecast is what it is.

The head scores the triple again and again: for a stranger about whom nothing is known; then with the object's
own activity; with the paths to it; and with each subset of three groups of the pair's own events, which share
their gain by Shapley values. Every step is a history that could have been, so the head is never asked about
evidence that contradicts itself. Each kind then shares its weight among the events that make it up.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.data.rows import OPEN, TIMELESS, UNKNOWN, Rows
from foretell.graph.directed import forward, inverse, is_backward, relation_id, seen_from
from foretell.graph.history import History
from foretell.graph.index import empty_index, extended
from foretell.graph.lookup import latest_events
from foretell.learning.head import Inputs
from foretell.learning.shapley import shapley_values, subsets_of
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.batch import CandidateBatch, triple_batch
from foretell.models.evidence.events.describe import PAIR_EVENTS, EventStatistics
from foretell.models.evidence.events.pool import WALK_PARTNERS
from foretell.models.evidence.events.ranker import CandidateRanker
from foretell.models.evidence.events.rules import column_of, slot_of
from foretell.tasks.explain import Attribution, EventPath, Reason
from foretell.tasks.predict.ranker import oriented

_GROUPS = ("repeats", "rules", "pair")  # the triple itself, the other relation with the strongest rule, the rest
_SUBSETS = subsets_of(len(_GROUPS))
_REPLAYED = 256  # of the pair's latest events
_FADED = 0.05  # the strength that a very old event keeps
_SUBJECT_EVENTS = 128
_CITED = 3  # paths, rules, and events behind popularity


class _Cited(NamedTuple):
    kind: str
    words: str
    values: dict[str, tuple[str, float]]
    events: Ints
    strengths: Floats
    uncited: float = 0.0
    """The strength of the further events that make up this evidence."""


def attribute(ranker: CandidateRanker, statistics: EventStatistics, history: History, query: Rows) -> Attribution:
    asked = oriented(query, "object", history.inverse_bit)
    batch = ranker.batch(history.index, statistics, asked._replace(object=np.full(1, OPEN, np.int32)))
    ranking = ranker.ranking(batch, history.known_ids["object"].count(query.time))
    probability = math.exp(ranking.score_of(query.object, query.object >= 0)[0])
    ends = triple_batch(history.index, statistics, asked._replace(object=np.full(1, UNKNOWN, np.int32)).joined(asked))
    evidence = _Evidence(statistics, history, asked, ends.records[1, 0])

    stranger, popular, *subsets, whole = _scores(ranker, statistics, batch, *_steps(ends, evidence.replayed()))
    weights = dict(zip(_GROUPS, shapley_values(np.array(subsets)), strict=True))
    weights |= {"popularity": popular - stranger, "paths": subsets[0] - popular, "rhythm": whole - subsets[-1]}

    reasons, credit = [], defaultdict[int, float](float)
    for kind, words, values, events, strengths, uncited in evidence.cited():
        reasons.append(Reason(kind, words, weights[kind], values))
        for event, share in zip(events.tolist(), strengths / (strengths.sum() + uncited), strict=True):
            credit[event] += weights[kind] * share
    paths = [path._replace(weight=min(credit[event] for event in path.events)) for path in evidence.paths]
    return Attribution(probability, reasons, np.array(list(credit), np.int64), np.array(list(credit.values())), paths)


def _steps(ends: CandidateBatch, replayed: CandidateBatch) -> tuple[Array, Ints]:
    """Records and tokens: the stranger, the object alone, each subset without rhythm, and the last with it."""
    steps = [0, 1, *[1] * len(_SUBSETS), 1]
    records, tokens = ends.records[steps, 0], ends.tokens[steps, 0]
    stranger, real, subsets = (
        ends.records[0, 0],
        ends.records[1, 0],
        replayed.records[[0, *range(len(_SUBSETS)), -1], 0],
    )
    tokens[1:, : f.PAIR_TOKENS] = replayed.tokens[[0, *range(len(_SUBSETS)), -1], 0, : f.PAIR_TOKENS]
    for name, kind, _ in f.FEATURES.features:
        if kind in _GROUPS or kind == "rhythm":
            records[name][1:] = subsets[name]
        if kind in ("paths", "rhythm"):
            records[name][1 : 2 if kind == "paths" else -1] = stranger[name]

    # What depends on the asker's other events is worked out from the real record.
    for name, source, place in (
        ("own_shares", "triple", [0, 2]),
        ("partner_shares", "pair", [0, 2]),
        ("rule_share", "rules", [0]),
    ):
        kept = real[name] * (subsets[source][:, place] + 1e-20) / (subsets[source][-1, place] + 1e-20)
        kept *= subsets[source].any(axis=1, keepdims=True) if source == "rules" else subsets[source][:, [f.TOTAL]] > 0
        records[name][1:] = kept / np.maximum(1 - real[name] + kept, 1e-20)
    records["crowd"][1:] = real["crowd"] * (subsets["triple"][:, [f.TOTAL]] > 0)
    records["triple_lag"][:, 0] = np.maximum(records["triple"][:, f.LAST] - real["asker_role"][f.LAST], 0)
    latest = np.column_stack([records["asker"][:, f.LAST], records["candidate"][:, f.LAST]])
    records["pair_lags"] = np.maximum(records["pair"][:, [f.LAST]] - latest, 0)
    return records, tokens


def _scores(
    ranker: CandidateRanker, statistics: EventStatistics, batch: CandidateBatch, records: Array, tokens: Ints
) -> list[float]:
    """The head's scores of further rows, placed among the query's real candidates."""
    mixed = f.source_shares(records) @ statistics.blend[0]
    blend = records["blend"][-1, 0] * mixed / max(mixed[-1], 1e-30)
    rank = np.searchsorted(-batch.pool_shares[0], -blend * (1 + 1e-6))
    records["blend"] = np.column_stack([blend, np.where(blend > 0, rank, ranker.candidates)])
    lead = ranker.head.shape.lead
    rows, tokens = (
        np.concatenate([batch.records[0, :lead], records]),
        np.concatenate([batch.tokens[0, :lead], tokens]),
    )
    return ranker.head(Inputs(f.FEATURES.transformed(rows[None]), tokens[None], batch.contexts))[0, lead:, 0].tolist()


class _Evidence:
    """The events behind each kind of evidence for one triple."""

    def __init__(self, statistics: EventStatistics, history: History, asked: Rows, record: Array) -> None:
        self.statistics, self.history, self.record = statistics, history, record
        self.subject, self.relation, self.object, self.time = asked.single()
        self.paths: list[EventPath] = []

        repeats = self._latest(self.subject, self.relation, self.object, PAIR_EVENTS)
        met = self._latest(self.subject, OPEN, self.object, _REPLAYED)
        self.met = np.concatenate([met, np.setdiff1d(repeats, met)[::-1]])
        rows, rules = history.rows.take(self.met), statistics.rules
        self.directed = seen_from(forward(rows.relation), rows.subject != self.subject, history.inverse_bit)
        columns = [column_of(rules.slots, self.relation, earlier) for earlier in self.directed.tolist()]
        bands = np.searchsorted(rules.ages, self._ages(self.met))
        self.rates = rules.rates[slot_of(rules.slots, self.relation)][np.array(columns, np.int64), bands]
        self.groups = np.where(self.directed == self.relation, 0, 2)
        if self.groups.any():
            strongest = np.argmax(self.rates * (self.groups > 0))
            self.groups[self.directed == self.directed[strongest]] = 1

    def replayed(self) -> CandidateBatch:
        """The evidence that each subset of the groups would give, from an index with a pair for each subset."""
        subset, event = np.nonzero(_SUBSETS[:, self.groups[::-1]])
        directed, loop = self.directed[::-1][event], self.subject == self.object
        ends = 2 * np.arange(len(_SUBSETS), dtype=np.int32)
        first, second, turned = ends[subset], ends[subset] + (not loop), is_backward(directed)
        times = self.history.rows.time[self.met[::-1][event]]
        rows = Rows(
            np.where(turned, second, first),
            relation_id(directed).astype(np.int32),
            np.where(turned, first, second),
            times,
        )
        index = extended(empty_index(self.history.scales, self.history.layout.undirected), rows, 0)
        asked = Rows(ends, np.full_like(ends, self.relation), ends + (not loop), np.full(len(ends), self.time))
        return triple_batch(index, self.statistics, asked)

    def cited(self) -> Iterator[_Cited]:
        repeats, trigger, rest = (np.flatnonzero(self.groups == group)[:PAIR_EVENTS] for group in range(len(_GROUPS)))
        if len(repeats):
            total = self.record["triple"][f.TOTAL]
            yield self._counted("repeats", "This very event is on record {count}", total, self.met[repeats])
        if len(trigger):
            yield self._rule(trigger)
        if len(rest):
            words = "{subject} and {object} have had other dealings {count}"
            total = self.record["pair"][f.TOTAL] - self.record["triple"][f.TOTAL] - np.sum(self.groups == 1)
            yield self._counted("pair", words, total, self.met[rest])
        if len(self.met):
            yield from self._rhythm(self.met[:PAIR_EVENTS], self.met[repeats])
        yield from self._walks()
        popular = self._latest(self.object, inverse(self.relation, self.history.inverse_bit), OPEN, _CITED)
        if len(popular):
            words = "{object} has been the object of {relation}, with anyone, {count}"
            yield self._counted("popularity", words, self.record["role"][f.TOTAL], popular, self.record["role"])
        elif len(active := self._latest(self.object, OPEN, OPEN, _CITED)):
            words = "{object} has never been the object of {relation}, but has appeared {count}"
            yield self._counted(
                "popularity", words, self.record["candidate"][f.TOTAL], active, self.record["candidate"]
            )

    def _latest(self, entity: int, relation: int, other: int, most: int) -> Ints:
        return latest_events(self.history.index, entity, relation, other, self.time, most)

    def _ages(self, events: Ints) -> Floats:
        return self.time - self.history.rows.time[events]

    def _freshness(self, events: Ints) -> Floats:
        return np.exp(-self._ages(events)[:, None] / self.history.scales).sum(axis=1) + _FADED

    def _counted(self, kind: str, words: str, total: float, events: Ints, counter: Floats | None = None) -> _Cited:
        age = float(self._ages(events)[0])
        words += ", most recently {age} earlier." if age < -TIMELESS / 2 else ", as a fact without time."
        values = {"count": ("times", float(total)), "age": ("duration", age)}
        strengths = self._freshness(events)
        whole = 0 if counter is None else counter[: f.TOTAL].sum() + _FADED * total
        return _Cited(kind, words, values, events, strengths, max(whole - strengths.sum(), 0))

    def _rule(self, trigger: Ints) -> _Cited:
        best = trigger[np.argmax(self.rates[trigger])]
        self.paths.append(EventPath((int(self.met[best]),), 0, float(self.rates[best])))
        age, directed = self._ages(self.met)[best], self.directed[best]
        words = "{object} {earlier} {subject}" if is_backward(directed) else "{subject} {earlier} {object}"
        words += " happened {age} earlier." if age < -TIMELESS / 2 else " is a fact."
        words += " After such an event, that partner was the object of {relation} in {share} of cases."
        values = {
            "earlier": ("relation", relation_id(directed)),
            "age": ("duration", age),
            "share": ("share", self.rates[best]),
        }
        return _Cited("rules", words, values, self.met[trigger], self.rates[trigger].astype(float) ** 2 + 1e-30)

    def _rhythm(self, met: Ints, repeats: Ints) -> Iterator[_Cited]:
        statistics, record, times = self.statistics, self.record, self.history.rows.time[met]
        if record["weekday"][0] > 1.5:
            days = np.floor((times - statistics.monday) / statistics.day) - math.floor(
                (self.time - statistics.monday) / statistics.day
            )
            words, chosen = "Their latest events fell on this day of the week in {share} of cases.", days % 7 == 0
        elif record["hour"][0] > 1.5:
            days = (self.time - times) / statistics.day
            words, chosen = (
                "Their latest events came at this time of day in {share} of cases.",
                abs(days - days.round()) < 1 / 16,
            )
        elif record["overdue"][0] < 0.15:
            gap = ("duration", float(record["triple_gap"][0] * self.history.scales[0]))
            words = "The time since it last happened is about the gap before that, {gap}."
            yield _Cited("rhythm", words, {"gap": gap}, repeats[:2], np.ones(len(repeats[:2])))
            return
        else:
            return
        yield _Cited(
            "rhythm", words, {"share": ("share", float(chosen.mean()))}, met[chosen], self._freshness(met[chosen])
        )

    def _walks(self) -> Iterator[_Cited]:
        own = self._latest(self.subject, OPEN, OPEN, _SUBJECT_EVENTS)
        rows = self.history.rows.take(own)
        partners, first, which = np.unique(rows.subject + rows.object - self.subject, True, True)
        closeness = np.bincount(which, self._freshness(own), len(partners))
        walks = []
        for place in np.argsort(-closeness, kind="stable")[: 2 * WALK_PARTNERS].tolist():
            partner = int(partners[place])
            onward = self._latest(partner, OPEN, self.object, 1)
            if len(onward) and partner not in (self.subject, self.object):
                walks.append(
                    (closeness[place] * self._freshness(onward)[0], partner, (int(own[first[place]]), int(onward[0])))
                )
        if walks:
            strengths, via, steps = zip(*sorted(walks, reverse=True)[:_CITED], strict=True)
            self.paths += [EventPath(events, 0) for events in steps]
            words = "{subject} and {object} are linked through {via}" + (" and {more} more." if len(walks) > 1 else ".")
            values = {"via": ("entity", via[0]), "more": ("count", len(walks) - 1)}
            uncited = 2 * (sum(walk[0] for walk in walks) - sum(strengths))
            yield _Cited("paths", words, values, np.ravel(steps), np.repeat(strengths, 2), uncited)
