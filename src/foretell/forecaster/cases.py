"""From an answer's cases and paths, in ids, to `Cases` in the user's names."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from foretell.base.arrays import Floats, Ints, paired
from foretell.data.rows import UNKNOWN
from foretell.forecaster.causes import ResolvedCause
from foretell.forecaster.store import EventStore
from foretell.graph.paths import STOP
from foretell.graph.ranking import TopK
from foretell.results.cases import Cases, Step, Walk
from foretell.tasks.effects.graph import Cause
from foretell.tasks.effects.paths import PathRules, example_walk
from foretell.tasks.effects.question import EffectAnswer
from foretell.tasks.effects.reuse import REUSE

_CASES = 12
_PATHS = 4  # for one value, before refinement and again in it
_EXPLAINED = 20  # the top values of each property, which get their paths
_VALUES = 3  # shown for each property of a past effect
_FACTS = 12  # shown for a cause


def show_cases(
    store: EventStore, resolved: ResolvedCause, answer: EffectAnswer, top: TopK, table: pl.DataFrame, remarks: list[str]
) -> Cases:
    writer, (cause, link, *_) = _CaseWriter(store, resolved), resolved.question
    explained = np.flatnonzero(table["rank"].to_numpy() <= _EXPLAINED).tolist()
    walks = [walk for row in explained for walk in writer.walks(answer, row, int(top.query[row]), int(top.id[row]))]
    return Cases(
        cause=writer.entity(cause.entity)
        if cause.entity >= 0
        else resolved.asked.names["subject"][0] or "the new event",
        facts=writer.facts(cause.only(resolved.graph.is_property[cause.relations])),
        link=" or ".join(writer.step(relation, UNKNOWN).words for relation in link),
        remarks=tuple(remarks),
        answer=table.select(pl.nth(range(4)), *_before_refinement(answer, top), pl.nth(range(4, table.width))),
        cases=writer.cases(answer),
        walks=tuple(walks),
    )


def _before_refinement(answer: EffectAnswer, top: TopK) -> list[pl.Series]:
    """Each answer's rank and score by the paths alone, and then the model's further evidence."""
    ids, (rule, value, walks) = answer.ranking.ids, answer.reached
    keys, which = np.unique(paired(answer.rules.property[rule], value), return_inverse=True)
    sums = np.append(np.bincount(which, answer.rules.score[rule] * walks), 0)
    wanted = paired(np.arange(len(ids))[:, None], ids)
    places = np.searchsorted(keys, wanted)
    base = np.where(np.append(keys, -2)[places] == wanted, sums[places], 0)
    ranks, columns = np.zeros(len(top.id), np.int64), np.zeros(len(top.id), np.int64)
    for place in range(len(ids)):
        rows, order = np.flatnonzero(top.query == place), np.argsort(ids[place])
        columns[rows] = order[np.searchsorted(ids[place], top.id[rows], sorter=order)]
        ranks[rows] = 1 + np.searchsorted(np.sort(-base[place]), -base[place, columns[rows]])

    def of_answers(values: Floats) -> Floats:
        return np.pad(values.astype(np.float64), ((0, 0), (0, ids.shape[1] - values.shape[1])))[top.query, columns]

    rank = pl.Series("rank_before", ranks).scatter(np.flatnonzero(of_answers(base) == 0), None)
    support = {"base_score": base, **answer.support}
    return [rank, *(pl.Series(name, of_answers(values)) for name, values in support.items())]


class _CaseWriter:
    """Puts the ids of one answer's cases and paths into the user's names."""

    def __init__(self, store: EventStore, resolved: ResolvedCause) -> None:
        self.store, self.graph, self.question = store, resolved.graph, resolved.question

    def entity(self, entity: int) -> str:
        """Its label, and its name too where others share the label."""
        if entity < 0:
            return "…"
        names = self.store.entities
        label = names.display(entity)
        return label if names.find(label, names.kinds[entity]) == entity else f"{label} ({names.names[entity]})"

    def step(self, directed: int, entity: int) -> Step:
        relation, backwards = self.graph.meanings.stated(directed)
        return Step(self.store.relations.display(relation), backwards, self.entity(entity), entity)

    def facts(self, cause: Cause) -> tuple[Step, ...]:
        return tuple(map(self.step, cause.relations[:_FACTS].tolist(), cause.values[:_FACTS].tolist()))

    def cases(self, answer: EffectAnswer) -> pl.DataFrame:
        causes, effects, similarity = answer.cases.take(np.argsort(-answer.cases.similarity[:_CASES], kind="stable"))
        cause, properties = self.question.cause, self.question.properties
        own = cause.only(self.graph.is_property[cause.relations])
        shared, values = [], []
        for past, effect in zip(causes.tolist(), effects.tolist(), strict=True):
            common = self.graph.holds(np.full_like(own.values, past), own.relations, own.values)
            shared.append([fact.entity for fact in self.facts(own.only(common))])
            place, found = self.graph.neighbours(np.array(effect), properties, _VALUES)
            steps = map(self.step, properties[place].tolist(), found.tolist())
            values.append([{"relation": step.relation, "object": step.entity} for step in steps])
        ends = {"cause": causes, "effect": effects}
        pairs = pl.List(pl.Struct({"relation": pl.String, "object": pl.String}))
        return pl.DataFrame(
            [
                *(self.store.names("subject", ids).rename(name) for name, ids in ends.items()),
                pl.Series("similarity", similarity),
                pl.Series("shared", shared, pl.List(pl.String)),
                pl.Series("outcome", values, pairs),
                *(c.rename(f"{name}_label") for name, ids in ends.items() for c in self.store.labels("subject", ids)),
            ]
        )

    def walks(self, answer: EffectAnswer, row: int, place: int, value: int) -> Iterator[Walk]:
        """The strongest paths to one value, and then those that lead back from it."""
        cause, rules, reached = self.question.cause, answer.rules, answer.reached
        relation = int(self.question.properties[place])
        entries = np.flatnonzero((reached.value == value) & (rules.property[reached.rule] == place))
        for entry, weight in _strongest(entries, rules.score[reached.rule[entries]] * reached.walks[entries]):
            rule = reached.rule[entry]
            if rules.steps[rule, 0] == REUSE:
                steps = self._through_case(answer, relation, value)
            else:
                steps = self._example(cause, rules.steps[rule], value, UNKNOWN)
            yield Walk(row, steps, None, weight, *_rule_counts(rules, rule))
        if (back := answer.refinement) is not None:
            entries = np.flatnonzero((back.value == value) & (back.rules.steps[back.rule, 0] == relation))
            for entry, weight in _strongest(entries, back.rules.score[back.rule[entries]] * back.share[entries]):
                rule, end = back.rule[entry], int(back.fact[entry])
                steps = self._example(Cause.described([(relation, value)]), back.rules.steps[rule], end, cause.entity)
                fact = self.step(int(back.relations[back.rules.property[rule]]), end)
                yield Walk(row, steps, fact, weight, *_rule_counts(back.rules, rule))

    def _example(self, start: Cause, steps: Ints, end: int, avoid: int) -> tuple[Step, ...]:
        relations = steps[steps != STOP].tolist()
        return tuple(map(self.step, relations, example_walk(self.graph, start, relations, end, avoid)))

    def _through_case(self, answer: EffectAnswer, relation: int, value: int) -> tuple[Step, ...]:
        """By way of the first case whose effect has the value."""
        causes, effects, _ = answer.cases
        case = self.graph.holds(effects, np.full_like(effects, relation), np.full_like(effects, value)).argmax()
        cause, effect, links = int(causes[case]), int(effects[case]), np.array(self.question.link, np.int32)
        link = links[self.graph.holds(np.full_like(links, cause), links, np.full_like(links, effect)).argmax()]
        similar = Step("(is like)", False, self.entity(cause), cause)
        return similar, self.step(int(link), effect), self.step(relation, value)


def _rule_counts(rules: PathRules, rule: int) -> list[float]:
    return [float(column[rule]) for column in (rules.hits, rules.walks, rules.score)]


def _strongest(entries: Ints, weights: Floats) -> Iterator[tuple[int, float]]:
    order = np.argsort(-weights, kind="stable")[:_PATHS]
    return zip(entries[order].tolist(), weights[order].tolist(), strict=True)
