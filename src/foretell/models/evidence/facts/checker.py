"""`check`: heads that tell true facts from false ones, by the evidence for each end given the other."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.data.rows import Rows
from foretell.graph.adjacency import adjacency
from foretell.learning.head import Head, HeadShape, Inputs, Loss, Scaler, Schedule, train
from foretell.learning.odds import sigmoid
from foretell.models.evidence.facts.folds import Fold
from foretell.models.evidence.facts.gathering import gather
from foretell.models.evidence.facts.knowledge import FactQueries, FactStatistics, GraphView
from foretell.tasks.check import FactCalibration, Verdicts, false_facts
from foretell.tasks.fitting import FitJob

_GENERATED = 4000  # true facts, each with a false one
_REPEATS = 3  # of a true fact, where there are too few
_LABELLED = 12_000
_ENOUGH_LABELLED = 100  # to set the thresholds without the generated examples
_BLIND = 0.2  # of the generated examples go without vectors, as known facts do
_HEADS = 4
_SCHEDULE = Schedule(passes=6, batch=128)
_CHUNK = 256


@dataclass(frozen=True)
class FactChecker:
    heads: tuple[Head, ...]
    """Each has not seen a part of the examples, and its scores of that part set the thresholds."""
    judge: FactCalibration
    usual: Floats
    """The median evidence for a false fact, against which an explanation weighs a fact's own."""
    labelled: bool
    """Whether the user's examples say what false facts are like."""

    @classmethod
    def fit(cls, job: FitJob, folds: list[Fold], knowledge: FactStatistics, width: int) -> Self:
        history, rng = job.history, np.random.default_rng(job.seed)
        first_seen = history.known_ids["object"].first_seen, history.known_ids["subject"].first_seen
        parts = []
        for fold in folds:
            count = min(_GENERATED // len(folds), _REPEATS * fold.held.size)
            true = fold.held.take(np.resize(rng.permutation(fold.held.size), count))
            facts = true.joined(false_facts(true, history.rows, history.rows, history.layout.undirected, rng))
            scenes, blind = [GraphView.still(fold.graph, side) for side in first_seen], rng.random(facts.size) < _BLIND
            parts.append(
                (*facts, *describe(scenes, fold.knowledge, facts, False, blind), np.arange(facts.size) < count)
            )
        generated, given = sum(len(part[0]) for part in parts), job.validation
        if given is not None and given.labels is not None and not given.labels.all():
            chosen = rng.permutation(given.rows.size)[:_LABELLED]
            facts, scenes = given.rows.take(chosen), [GraphView.still(adjacency(history), side) for side in first_seen]
            parts.append((*facts, *describe(scenes, knowledge, facts, True), given.labels[chosen]))
        subject, relation, other, _, *columns, truth = map(np.concatenate, zip(*parts, strict=True))
        inputs = Inputs(*columns)

        slots = int(knowledge.roles.slots.max()) + 1
        shape, scaler = HeadShape(inputs.features.shape[-1], slots, slots + 1, width=width), Scaler.fit(inputs.features)
        # Repeats of a fact stay together, or a head would be judged on what it has learned by heart.
        part_of = rng.integers(0, _HEADS, history.entities)[np.minimum(subject, other)]
        heads, scores = [], np.zeros(len(truth), np.float32)
        for number in range(_HEADS):
            unseen = part_of == number
            seen = np.flatnonzero(~unseen | unseen.all())
            heads.append(train(shape, scaler, inputs.take(seen), _logistic(truth[seen]), _SCHEDULE, job.seed + number))
            scores[unseen] = heads[-1](inputs.take(np.flatnonzero(unseen)))[:, 0, 0]
        judged = slice(generated if len(truth) - generated >= _ENOUGH_LABELLED else 0, None)
        judge = FactCalibration.fit(scores[judged], relation[judged], truth[judged])
        usual = np.median(inputs.features[~truth | truth.all(), 0], axis=0)
        return cls(tuple(heads), judge, usual, generated < len(truth))

    def check(self, scenes: list[GraphView], knowledge: FactStatistics, facts: Rows) -> Verdicts:
        scores = np.empty(facts.size, np.float32)
        order = np.argsort(facts.relation, kind="stable")
        for some in track(chunks(facts.size, 32 * _CHUNK), "Checking"):
            inputs = describe(scenes, knowledge, facts.take(order[some]), self.labelled)
            scores[order[some]] = self.score(inputs)
        return self.judge.verdicts(scores, facts.relation)

    def score(self, inputs: Inputs) -> Floats:
        return np.mean([head(inputs)[:, 0, 0] for head in self.heads], axis=0)


def describe(
    scenes: list[GraphView], knowledge: FactStatistics, facts: Rows, labelled: bool, blind: Bools | bool = False
) -> Inputs:
    """One row for each fact: the evidence for its object, beside that for its subject."""
    sides = FactQueries.both(facts, scenes[0].graph.inverse_bit, blind)
    last_context = int(knowledge.roles.slots.max()) + 1

    def some_of(chunk: slice) -> Inputs:
        picks = np.empty((chunk.stop - chunk.start, 0), np.int64)
        forth, back = (
            gather(scene, knowledge, side.take(chunk), picks, 0, 0).inputs
            for scene, side in zip(scenes, sides, strict=True)
        )
        features = np.concatenate([forth.features[:, -1:], back.features[:, -1:]], axis=2)
        contexts = np.pad(forth.contexts, ((0, 0), (0, 1)), constant_values=last_context * labelled)
        return Inputs(features, forth.tokens[:, -1:].copy(), contexts)

    return Inputs(*map(np.concatenate, zip(*thread_map(some_of, chunks(facts.size, _CHUNK)), strict=True)))


def _logistic(truth: Bools) -> Loss:
    def loss(outputs: Floats, queries: Ints) -> tuple[float, Floats]:
        true = truth[queries][:, None, None]
        return float(np.logaddexp(0, np.where(true, -outputs, outputs)).sum()), sigmoid(outputs) - true

    return loss
