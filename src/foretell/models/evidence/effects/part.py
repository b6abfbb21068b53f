"""`effects` by candidates, evidence and head. The head trains on effects that are held out of the graph."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import Unsupported
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.data.rows import UNKNOWN
from foretell.learning.head import Examples, Head, HeadShape, Inputs, Loss, Schedule, fit_head
from foretell.learning.odds import log_softmax
from foretell.models.evidence.effects.candidates import COLUMNS, ValueEvidence, gather
from foretell.models.evidence.effects.features import FEATURES, features
from foretell.models.evidence.effects.voters import FEW_PROPERTIES
from foretell.models.evidence.settings import Evidence
from foretell.tasks.effects.graph import CaseGraph, Cause
from foretell.tasks.effects.meanings import fitted_meanings
from foretell.tasks.effects.question import EffectAnswer, EffectQuery
from foretell.tasks.effects.trials import HeldOutEffect, effects_in, trial_folds
from foretell.tasks.effects.votes import with_fallback
from foretell.tasks.fitting import FitJob

_FACTS_PER_TRIAL = 32  # keeps the cost in step with the rest of the fit
_TRIALS = (100, 2000)
_PROPERTIES = 8  # of one trial are learned from
_LEAST_QUERIES = 48  # with fewer, the blend answers alone
_NAMING = {"all": 0.6, "some": 0.25, "none": 0.15}  # of an effect's properties, as shares of the trials
_DESCRIBED = 0.25  # of the trials describe the cause by a few facts
_HALF_TRUST = 8  # trials give the head half of the answer
_UNLISTED = 0.05  # the blend's weight for all values that are not candidates
_LEAD = 8
_CANDIDATE_PERCENT = 47  # of the setting, because a question has many properties
_SUPPORT = ("other_effects", "similar_cases")


class EffectTargets(NamedTuple):
    """[Q, 1 + C], with a query for each property of each trial."""

    offsets: Floats
    """The logarithm of the blend."""
    truth: Floats
    """How many of the effect's values each row stands for."""


@dataclass(frozen=True)
class EffectEvidence:
    head: Head | None
    """None where there were too few effects to train one."""
    contexts: Ints
    """The links and properties that the head has a context for, sorted."""
    seed: int
    trust: float = 0.0
    """The head's share of the answer, beside the blend. A head that has seen few effects would be too sure."""
    candidates: int = _CANDIDATE_PERCENT
    """How many values of each property the head weighs."""

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        graph = CaseGraph.of(job.history, fitted_meanings(job.relations, settings, job.history.inverse_bit))
        if job.relations.names == [""] or not len(effects_in(graph)[1]):
            raise Unsupported("No relation leads to an entity that has properties of its own, so there are no cases.")
        seed = job.seed % 2**31
        budget = int(np.clip(len(graph.edges.others) // 2 // _FACTS_PER_TRIAL, *_TRIALS))
        candidates = settings.candidates * _CANDIDATE_PERCENT // 100
        gathered: list[tuple[Floats, Ints, EffectTargets]] = []
        for rest, trials in trial_folds(graph, min(budget, settings.queries), job.seed):
            for chunk in track(chunks(len(trials), 256), "Gathering evidence"):
                gathered += thread_map(partial(_training_queries, rest, candidates, seed), trials[chunk])
        count = sum(len(keys) for _, keys, _ in gathered)
        if count < _LEAST_QUERIES:
            return cls(None, np.empty(0, np.int64), seed, candidates=candidates)

        contexts = np.unique(np.concatenate([keys for _, keys, _ in gathered]))
        examples = [Examples(_inputs(rows, keys, contexts), targets) for rows, keys, targets in gathered]
        shape = HeadShape(len(FEATURES), contexts=len(contexts) + 1, width=settings.width, lead=_LEAD)
        schedule = Schedule(passes=settings.passes, batch=64, decay=0.5)
        pilot = examples[:: len(examples) // 500 + 1]
        head, _ = fit_head(shape, lambda pack: map(pack, examples), count, _loss, schedule, job.seed, pilot)
        return cls(head, contexts, seed, len(examples) / (len(examples) + _HALF_TRUST), candidates)

    def effects(self, graph: CaseGraph, question: EffectQuery, k: int) -> EffectAnswer:
        evidence = gather(graph, question, self.candidates, self.seed)
        logits = _offsets(evidence).astype(np.float64)
        chances = np.exp(log_softmax(logits))
        if self.head is not None:
            logits += self.head(_inputs(features(graph, question, evidence), _context_keys(question), self.contexts))[
                ..., 0
            ]
            chances += self.trust * (np.exp(log_softmax(logits)) - chances)
        ranking = with_fallback(graph, question, evidence.ids, chances[:, 1:], k)
        shares = evidence.sums / np.maximum(evidence.totals, 1e-9)[:, None]
        support = {name: shares[..., COLUMNS[name]] for name in _SUPPORT}
        return EffectAnswer(ranking, evidence.cases, evidence.rules, evidence.reached, None, support)


def _training_queries(
    graph: CaseGraph, candidates: int, seed: int, trial: HeldOutEffect
) -> tuple[Floats, Ints, EffectTargets]:
    """Features, context keys and targets for some properties of one held-out effect."""
    rng = np.random.default_rng([seed, trial.cause, trial.link, trial.effect])
    question = _as_users_ask(graph, trial.question(graph), rng)
    evidence = gather(graph, question, candidates, seed)
    asked = np.isin(trial.relations, question.properties)
    row = np.searchsorted(question.properties, trial.relations[asked])
    listed = evidence.ids[row] == trial.values[asked, None]
    truth = np.zeros((len(evidence.ids), 1 + evidence.ids.shape[1]), np.float32)
    np.add.at(truth, (row, np.where(listed.any(axis=1), 1 + listed.argmax(axis=1), 0)), 1)
    kept = rng.permutation(len(truth))[:_PROPERTIES]
    rows = features(graph, question, evidence)[kept].astype(np.float16)
    return rows, _context_keys(question)[kept], EffectTargets(_offsets(evidence)[kept], truth[kept])


def _as_users_ask(graph: CaseGraph, question: EffectQuery, rng: np.random.Generator) -> EffectQuery:
    """Users often name few properties or none, and describe a new cause by a few facts."""
    cause, link, properties, _ = question
    naming = rng.choice(list(_NAMING), p=list(_NAMING.values()))
    if naming == "some":
        properties = np.sort(rng.permutation(properties)[: rng.integers(FEW_PROPERTIES) + 1])
    if rng.random() < _DESCRIBED and not len(graph.links(link).place_of(cause.entity)):
        facts = np.sort(rng.permutation(np.flatnonzero(graph.is_property[cause.relations]))[: rng.integers(1, 5)])
        cause = Cause(UNKNOWN, cause.relations[facts], cause.values[facts])
    return EffectQuery(cause, link, properties, properties_given=naming != "none")


def _context_keys(question: EffectQuery) -> Ints:
    """[P, 2]: the property, and the link as a negative number."""
    return np.stack([question.properties, np.full(len(question.properties), -1 - question.link[0])], axis=1)


def _inputs(rows: Floats, keys: Ints, contexts: Ints) -> Inputs:
    places = np.minimum(np.searchsorted(contexts, keys), len(contexts) - 1)
    known = np.where(contexts[places] == keys, places + 1, 0).astype(np.int32)
    return Inputs(rows, np.empty((*rows.shape[:2], 0), np.uint16), known)


def _offsets(evidence: ValueEvidence) -> Floats:
    """The logarithm of the blend, after a row for the values that are not candidates."""
    with np.errstate(divide="ignore"):
        return np.log(np.insert(evidence.blend, 0, _UNLISTED, axis=1)).astype(np.float32)


def _loss(targets: EffectTargets) -> Loss:
    """Cross-entropy for each of the effect's values. The root keeps a property with many from drowning the rest."""
    truth = targets.truth / np.sqrt(targets.truth.sum(axis=1, keepdims=True))

    def loss(outputs: Floats, queries: Ints) -> tuple[float, Floats]:
        scores, counts = log_softmax(outputs[..., 0] + targets.offsets[queries]), truth[queries]
        slope = np.exp(scores) * counts.sum(axis=1, keepdims=True) - counts
        return -float(counts[counts > 0] @ scores[counts > 0]), slope[..., None].astype(np.float32)

    return loss
