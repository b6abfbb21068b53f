"""The two-hop backtest of `effects`: from a known cause, through an unseen effect, to that effect's values."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretell.backtesting.plan import BacktestPlan, BacktestSplits, with_model_column
from foretell.backtesting.scoring import RELIABILITY_TOP_K
from foretell.backtesting.verdict import compare
from foretell.base.errors import ForetellError
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.data.events import Events
from foretell.data.reading import as_events
from foretell.data.rows import TIMELESS
from foretell.forecaster.causes import case_graph
from foretell.forecaster.store import EventStore
from foretell.graph.directed import forward, relation_id
from foretell.graph.ranking import Ranking
from foretell.metrics.intervals import summarise
from foretell.metrics.probabilities import reliability
from foretell.metrics.ranks import OtherAnswers, rank_scores, ranks
from foretell.results.report import Report
from foretell.tasks.effects.counting import by_counting
from foretell.tasks.effects.graph import CaseGraph, canonical_rows
from foretell.tasks.effects.meanings import RelationNames
from foretell.tasks.effects.question import EffectQuery
from foretell.tasks.effects.trials import HeldOutEffect, effects_in, held_out

_LISTED = 1000  # how many values of a property are ranked; the others tie for last place
_REPORTED_PROPERTIES = 12


class HeldOutEffects(NamedTuple):
    """The test effects that are scored, in the ids of `store`, and the training graph to ask about them."""

    store: EventStore
    graph: CaseGraph
    trials: list[HeldOutEffect]
    total: int
    """How many there were before sampling."""


def run(plan: BacktestPlan, connections: Any = None) -> Report:
    """Rank the true values of each test effect's properties, from its cause alone.

    Args:
        connections: The test facts that lead from a cause to an effect, where they are not among the other test
            facts. There, a connection is known by its object, which the training graph lacks.
    """
    models = [(label, settings) for label, settings in plan.with_baselines() if label != "frequency"]
    names = next((settings for _, settings in models if isinstance(settings, RelationNames)), RelationNames())
    if plan.test is None and connections is not None:
        raise ForetellError("Give test as well, with the facts of the effects that are held out.")
    splits = _split(plan, names) if plan.test is None else BacktestSplits(plan.events, plan.validation, plan.test)
    given = None if connections is None else as_events(connections, splits.train.options)
    for_baselines = _held_out_effects(plan, EventStore.of(splits.train), names, splits.test, given)

    outcomes, reliabilities = {}, []
    for label, settings in models:
        model = plan.fit(label, settings, splits, "effects")
        with plan.timing(label, "test"):
            test = _held_out_effects(plan, model.store, settings, splits.test, given)
            outcomes[label], forecasts = _score(test, lambda *asked, m=model: m.answerer("effects").effects(*asked)[0])
        table = reliability(forecasts["forecast"].to_numpy(), forecasts["happened"].to_numpy())
        reliabilities.append(with_model_column(label, table))
    for label, own in (("counting", True), ("frequency", False)):
        with plan.timing(label, "test"):
            outcomes[label] = _score(for_baselines, partial(by_counting, own=own))[0]

    count = len(for_baselines.trials)
    some = (
        f"{count:,} connections"
        if count == for_baselines.total
        else f"{count:,} of {for_baselines.total:,} connections"
    )
    protocol = (
        splits.describe(),
        f"For each of {some} (cause, relation, effect), the model is told the cause, the relation and which "
        "properties the effect has. Each true value of those is one link.",
        f"Links are ranked over all entities, without the property's other true values. Ties take the mean rank, and "
        f"values beyond a model's first {_LISTED:,} tie for last place.",
        "counting puts first the values of the cause's other effects, then the cause's own, then the most frequent.",
        "Margins are 95% intervals, over effects.",
    )
    tables = {
        "Scores": _summary(outcomes),
        "Causes with and without a known effect": _summary(outcomes, "cause"),
        "Properties with most links": _summary(outcomes, "property").select(pl.exclude("^hits@(3|10).*$")),
        **({"Reliability": pl.concat(reliabilities)} if reliabilities else {}),
        "Cost": plan.costs(),
    }
    reciprocal = {label: 1 / outcome["rank"].to_numpy() for label, outcome in outcomes.items()}
    verdict = compare(reciprocal, "MRR", count, "connections", [outcomes["frequency"]["effect"].to_numpy()])
    return Report("Backtest of effects, two hops", protocol, tables, verdict)


def _split(plan: BacktestPlan, names: RelationNames) -> BacktestSplits:
    """Hold out a share of the effects with all of their facts: the latest, or random ones where none has a time."""
    store = EventStore.of(plan.events)
    graph = case_graph(store, names)
    links, effects = effects_in(graph)
    if len(effects) < 2:
        raise ForetellError("This backtest needs at least two effects that have properties of their own.")
    rows = canonical_rows(store.encode(plan.events).rows, graph.meanings)
    connects = np.isin(forward(rows.relation), links)
    caused_at = np.full(store.history.entities, np.inf)
    np.minimum.at(caused_at, rows.object[connects], rows.time[connects])
    effects = np.random.default_rng(plan.seed).permutation(effects)
    count = int(np.clip(round((1 - sum(plan.shares)) * len(effects)), 1, len(effects) - 1))
    held = effects[np.argsort(caused_at[effects], kind="stable")[-count:]]
    to_held = np.isin(rows.object, held)
    test = np.isin(rows.subject, held) | (to_held & connects)
    known = ~test & ~to_held
    if caused_at[held[0]] > TIMELESS:  # of the test period, only what each cause was like by then may be known
        asked_at = np.full_like(caused_at, -np.inf)  # each test cause's first link to a held-out effect
        np.maximum.at(asked_at, rows.subject[test & to_held], -rows.time[test & to_held])
        asked_at[np.isfinite(asked_at)] *= -1
        known &= (rows.time < caused_at[held[0]]) | (~connects & (rows.time <= asked_at[rows.subject]))
    return BacktestSplits(plan.events.filter(pl.Series(known)), None, plan.events.filter(pl.Series(test)))


def _held_out_effects(
    plan: BacktestPlan, store: EventStore, names: RelationNames, test: Events, connections: Events | None
) -> HeldOutEffects:
    rows = store.encode(test).true_rows
    given = None if connections is None else store.encode(connections).true_rows
    graph = case_graph(store, names)
    trials = held_out(graph, rows, given)
    if not trials:
        raise ForetellError(
            "The test facts have no connection to an effect with properties. They need rows (cause, relation, effect), "
            "where the effect is not in the training graph, and rows (effect, property, value)."
        )
    seen = next((trial.effect for trial in trials if graph.degrees[trial.effect]), None)
    if seen is not None:
        raise ForetellError(f"The test effect {store.entities.names[seen]!r} is in the training graph. Hold it out.")
    # By name, because ids differ between stores, and every model must get the same sample.
    relations, entities = store.relations.names, store.entities.names
    trials.sort(key=lambda trial: (relations[relation_id(trial.link)], entities[trial.cause], entities[trial.effect]))
    return HeldOutEffects(store, graph, [trials[i] for i in plan.sampled(len(trials))], len(trials))


def _score(
    test: HeldOutEffects, rank: Callable[[CaseGraph, EffectQuery, int], Ranking]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two tables: the filtered rank of each true value, and the forecasts for a reliability table.

    A forecast is the probability of one of a property's likeliest values. It has `happened` if that value equals
    one true value of the property, drawn at random, which is the event that `effects` gives the probability of.
    """
    graph, first_seen = test.graph, np.where(test.graph.degrees > 0, 0.0, np.inf)

    def score(trial: HeldOutEffect) -> tuple[np.ndarray, ...]:
        question = trial.question(graph)
        ranking, links = rank(graph, question, _LISTED).checked(), len(trial.values)
        row = np.searchsorted(question.properties, trial.relations)
        others = OtherAnswers.of(row, row, trial.values)
        each = Ranking._make(column[row] for column in ranking)
        found = ranks(each, trial.values, others, first_seen, np.ones(links), np.full(links, graph.size))
        top = np.argsort(-ranking.scores, axis=1, kind="stable")[:, :RELIABILITY_TOP_K]
        ids, scores = (np.take_along_axis(column, top, 1) for column in ranking[:2])
        listed = scores > -np.inf
        first = np.searchsorted(row, np.arange(len(ids)))
        drawn = trial.values[np.random.default_rng(trial[:3]).integers(first, np.append(first[1:], links))]
        has_effect = graph.runs(np.array(trial.cause), np.array(trial.link))[1] > 0
        about = np.full(links, trial.effect), np.full(links, has_effect), relation_id(trial.relations)
        return found.filtered, *about, np.exp(scores[listed]), (ids == drawn[:, None])[listed]

    parts = [
        part for some in track(chunks(len(test.trials), 64), "Ranking") for part in thread_map(score, test.trials[some])
    ]
    rank_of, effect, has_effect, relation, forecast, happened = map(np.concatenate, zip(*parts, strict=True))
    names = pl.Series([test.store.relations.display(r) for r in range(len(test.store.relations))], dtype=pl.String)
    cause = np.where(has_effect, "with a known effect", "without")
    outcome = pl.DataFrame({"rank": rank_of, "effect": effect, "cause": cause, "property": names.gather(relation)})
    return outcome, pl.DataFrame({"forecast": forecast, "happened": happened})


def _summary(outcomes: dict[str, pl.DataFrame], by: str | None = None) -> pl.DataFrame:
    """A row for each model; with `by`, for each model and each of that column's most frequent values."""
    groups: list[dict[str, str]] = [{}]
    if by is not None:
        counts = outcomes["frequency"].group_by(by).len().sort("len", by, descending=[True, False])
        groups = [{by: value} for value in counts[by].head(_REPORTED_PROPERTIES)]
    rows = []
    for group in groups:
        for label, outcome in outcomes.items():
            links = outcome.filter(True, **group)
            summary = summarise(rank_scores(links["rank"].to_numpy()), links["effect"].to_numpy())
            rows.append({**group, "model": label, "links": links.height, **summary})
    return pl.DataFrame(rows)
