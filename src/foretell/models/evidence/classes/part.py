"""The part of the default model that answers `classify`."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.threads import chunks, thread_map
from foretell.graph.history import History
from foretell.learning.head import Examples, Head, HeadShape, Inputs, Loss, Schedule, fit_head, softmax_loss
from foretell.learning.odds import log_softmax
from foretell.models.evidence.classes.votes import ClassVotes
from foretell.models.evidence.settings import Evidence
from foretell.tasks.classify.labels import LinearClassifier, NodeLabels
from foretell.tasks.fitting import FitJob

_FOLDS = 10
_ENOUGH = 5000  # labels, for the head to do better than the linear layer under it
_ROWS = 2**14  # of (node, class), scored at once


class _Targets(NamedTuple):
    truth: Ints
    linear_scores: Floats

    def loss(self) -> Loss:
        return softmax_loss(self.truth, self.linear_scores)


@dataclass(frozen=True)
class ClassEvidence:
    """A linear layer on the votes, and a head that corrects it.

    It stores no weights: they are learned from the labels that come with each question.
    """

    width: int
    seed: int
    passes: float = Evidence.passes
    queries: int = Evidence.queries

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        return cls(settings.width, job.seed, settings.passes, settings.queries)

    def classify(self, history: History, labels: NodeLabels, nodes: Ints, time: float) -> Floats:
        votes, folds = ClassVotes(history, time), labels.folds(_FOLDS, self.seed, self.queries)
        cases = [*((shown, hidden.nodes) for shown, hidden in folds), (labels, nodes)]
        *held_out, asked = thread_map(lambda case: votes.evidence(*case), cases)
        evidence = np.concatenate(held_out, dtype=np.float32)
        truth = np.concatenate([hidden.classes for _, hidden in folds])

        prior = np.eye(len(votes.features))[votes.features.column("walk")]
        linear = LinearClassifier.fit(evidence, evidence[:, 0, :0], truth, prior)
        head: Head | None = None
        if len(truth) >= _ENOUGH:
            scores, inputs = _first_pass(linear, evidence)
            shape = HeadShape(inputs.features.shape[2], tokens=labels.count + 1, width=self.width, lead=labels.count)
            schedule = Schedule(2 * self.passes, batch=128, rate=0.005)
            examples = Examples(inputs, _Targets(truth, scores))
            head, _ = fit_head(shape, lambda _: [examples], len(truth), _Targets.loss, schedule, self.seed)

        def answer(chunk: slice) -> Floats:
            scores, inputs = _first_pass(linear, asked[chunk].astype(np.float32))
            return np.exp(log_softmax(scores + head(inputs)[..., 0]) if head else scores)

        return np.concatenate(thread_map(answer, chunks(len(nodes), max(1, _ROWS // labels.count))))


def _first_pass(linear: LinearClassifier, evidence: Array) -> tuple[Floats, Inputs]:
    """The linear layer's log-probabilities, and the inputs from which the head corrects them."""
    nodes, classes, _ = evidence.shape
    scores = linear(evidence, evidence[:, 0, :0])
    tokens = np.tile(np.arange(1, classes + 1, dtype=np.uint16)[:, None], (nodes, 1, 1))
    return scores, Inputs(np.dstack([evidence, scores]), tokens, np.empty((nodes, 0), np.int32))
