"""`predict`: the head that weighs a question's candidates, and the probabilities of everyone else."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.graph.ranking import PADDING, Ranking
from foretell.learning.head import Head, HeadShape, Inputs, Scaler, Schedule, softmax_loss, train
from foretell.learning.odds import log_softmax
from foretell.models.evidence.facts import features as f
from foretell.models.evidence.facts.folds import Fold
from foretell.models.evidence.facts.gathering import Gathered, answers_of, gather
from foretell.models.evidence.facts.knowledge import FactQueries, FactStatistics, GraphView
from foretell.models.evidence.settings import Evidence

_LEAD = 8  # rows that every row may look at
_BEST = 20  # candidates that a practice question always shows the head
_DRAWN = 14  # and how many it draws from the others
_TAIL = 300  # entities that are listed after the candidates, in the order of the blend
_MOST_KNOWN = 4096
_CHUNK = 64
_ROUND = 96  # chunks. Those of the first round set the features' scales


class FactExamples(NamedTuple):
    inputs: Inputs
    truth: Ints
    """[Q]: the right row."""
    offsets: Floats
    rest: Ints
    """How many answers were in the tail, not listed, and not in the graph at all."""


@dataclass(frozen=True)
class FactRanker:
    head: Head
    candidates: int
    tail: float
    """Of the chance that no candidate is the answer, the share of the tail."""
    anyone: float
    """The share of all known entities other than the candidates, alike. What is left is someone new."""

    @classmethod
    def fit(cls, settings: Evidence, folds: list[Fold], first_seen: tuple[Floats, Floats], seed: int) -> Self:
        """`first_seen` is that of the objects, and that of the subjects."""
        work = []
        for fold in folds:
            sides = FactQueries.both(fold.held, fold.graph.inverse_bit)
            for questions, eligible in zip(sides, first_seen, strict=True):
                scene = GraphView.still(fold.graph, eligible)
                work += [(scene, fold.knowledge, questions.take(some)) for some in chunks(fold.held.size, _CHUNK)]

        def practise(number: int) -> FactExamples:
            return _lesson(*work[number], settings.candidates, np.random.default_rng([seed, number]))

        order = np.random.default_rng(seed).permutation(len(work)).tolist()
        lessons = thread_map(practise, order[:_ROUND])
        scaler = Scaler.fit(np.concatenate([lesson.inputs.features[lesson.offsets > -np.inf] for lesson in lessons]))

        def packed(lesson: FactExamples) -> FactExamples:
            return lesson._replace(inputs=lesson.inputs._replace(features=scaler.pack(lesson.inputs.features)))

        lessons = [packed(lesson) for lesson in lessons]
        for some in track(chunks(len(order), _ROUND)[1:], "Gathering evidence"):
            lessons += thread_map(lambda number: packed(practise(number)), order[some])
        inputs, truth, offsets, rest = zip(*lessons, strict=True)
        joined = Inputs(*map(np.concatenate, zip(*inputs, strict=True)))
        slots = int(folds[0].knowledge.roles.slots.max()) + 1
        shape = HeadShape(f.COLUMNS, slots, slots, width=settings.width, lead=_LEAD)
        loss = softmax_loss(np.concatenate(truth), np.concatenate(offsets))
        head = train(shape, scaler, joined, loss, Schedule(settings.passes), seed)
        shares = np.sum(rest, axis=0) + 1
        return cls(head, settings.candidates, *(shares[:2] / shares.sum()).tolist())

    def weigh(self, scene: GraphView, knowledge: FactStatistics, questions: FactQueries) -> tuple[Gathered, Floats]:
        """The evidence, and the logits of its rows. They are −inf where there is no candidate."""
        picks = np.broadcast_to(np.arange(self.candidates), (len(questions.given), self.candidates))
        found = gather(scene, knowledge, questions, picks, self.candidates, self.candidates + _TAIL)
        # The head knows nothing of a relation that came after the fit.
        logits = found.priors + self.head(found.inputs)[..., 0] * knowledge.roles.saw(questions.relation)[:, None]
        logits[:, 1:-1][found.ids[:, : self.candidates] == PADDING] = -np.inf
        return found, logits

    def rank(self, scene: GraphView, knowledge: FactStatistics, questions: FactQueries, entities: Ints) -> Ranking:
        """`entities` [Q] is how many can be answers.

        A true fact that matches a question is one of its n known answers, or else missing from the graph. So each
        known answer gets 1 / (n + m), and the others share m / (n + m), where m is the chance that one is missing.
        """
        found, logits = self.weigh(scene, knowledge, questions)
        chances = np.exp(log_softmax(logits[:, :-1].astype(np.float64)))
        known, count = answers_of(scene.graph, questions, _MOST_KNOWN)
        missing = knowledge.roles.missing(questions.relation, count)[:, None]
        others = entities - (known >= 0).sum(axis=1) - (found.ids[:, : self.candidates] >= 0).sum(axis=1)
        floor = chances[:, :1] * self.anyone / np.maximum(others, 1)[:, None]
        blends = found.blends[:, self.candidates :]
        tail = floor + chances[:, :1] * self.tail * blends / (blends.sum(axis=1, keepdims=True) + 1e-30)
        each = 1 / (count[:, None] + missing)
        ids = np.hstack([found.ids, known])
        listed = np.hstack([chances[:, 1:] * missing, tail * missing, np.ones(known.shape)]) * each
        scores = np.where(ids >= 0, np.log(listed + 1e-30), -np.inf)
        return Ranking(ids, scores.astype(np.float32), np.log(floor * missing * each + 1e-30)[:, 0].astype(np.float32))


def _lesson(
    scene: GraphView, knowledge: FactStatistics, questions: FactQueries, candidates: int, rng: np.random.Generator
) -> FactExamples:
    """Some of each question's candidates, with the answer among them if it is a candidate at all."""
    size = len(questions.given)
    drawn = min(_DRAWN, candidates - _BEST)
    later = _BEST + rng.random((size, candidates - _BEST)).argsort(axis=1)[:, :drawn]
    picks = np.hstack([np.tile(np.arange(_BEST), (size, 1)), later])
    found = gather(scene, knowledge, questions, picks, candidates, candidates + _TAIL)
    right = found.ids == questions.target[:, None]
    picked, listed, chosen = (
        np.take_along_axis(right, picks, axis=1),
        right.any(axis=1),
        right[:, :candidates].any(axis=1),
    )

    # An answer that was not drawn takes the place of the last draw.
    swapped = chosen & ~picked.any(axis=1)
    for column in (found.inputs.features, found.inputs.tokens, found.priors):
        column[swapped, -2] = column[swapped, -1]
    picked[swapped, -1] = True
    offsets = np.where(picks < _BEST, 0, np.log((candidates - _BEST) / drawn))
    offsets[(np.take_along_axis(found.ids, picks, axis=1) == PADDING) & ~picked] = -np.inf
    offsets = np.pad(offsets, ((0, 0), (1, 0))).astype(np.float32) + found.priors[:, :-1]

    inputs = Inputs(found.inputs.features[:, :-1], found.inputs.tokens[:, :-1], found.inputs.contexts)
    new = scene.graph.starts[questions.target] == scene.graph.starts[questions.target + 1]
    rest = np.array([(listed & ~chosen).sum(), (~listed & ~new).sum(), new.sum()])
    return FactExamples(inputs, np.where(chosen, 1 + picked.argmax(axis=1), 0), offsets, rest)
