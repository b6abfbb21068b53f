"""`check`: heads that tell true facts from false ones, by the evidence for each end given the other."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.data.rows import Rows, Side
from foretell.graph.adjacency import adjacency
from foretell.learning.head import Examples, Head, HeadShape, Inputs, Loss, Schedule, fit_head
from foretell.learning.odds import sigmoid
from foretell.models.evidence.facts.features import CHECK_FEATURES
from foretell.models.evidence.facts.folds import Fold
from foretell.models.evidence.facts.gathering import FactQueries, GraphView, gather, proposals
from foretell.models.evidence.facts.statistics import FactStatistics
from foretell.models.evidence.settings import Evidence
from foretell.tasks.check import FactCalibration, Verdicts
from foretell.tasks.claims import Proposals, denied_examples, wrong_claims
from foretell.tasks.fitting import FitJob
from foretell.tasks.schema import RelationSchema

_GENERATED = 4000  # true facts, each with a false one
_REPEATS = 3  # of a true fact, where there are too few
_LABELLED = 12_000
_ENOUGH_LABELLED = 100  # to set the thresholds without the generated examples
_INDUCTIVE = 0.2  # of the generated examples go without vectors, as known facts do
_HEADS = 4
_CHUNK = 256


class _Targets(NamedTuple):
    truth: Bools

    def loss(self) -> Loss:
        def logistic(outputs: Floats, queries: Ints) -> tuple[float, Floats]:
            true = self.truth[queries][:, None, None]
            return float(np.logaddexp(0, np.where(true, -outputs, outputs)).sum()), sigmoid(outputs) - true

        return logistic


@dataclass(frozen=True)
class FactChecker:
    heads: tuple[Head, ...]
    """One for each fold of a cross-validation. Their out-of-fold scores fit the calibration, and their mean answers."""
    calibration: FactCalibration
    schema: RelationSchema
    usual: Floats
    """[CHECK_FEATURES]: the median evidence for a false fact, which is the baseline of an explanation."""
    labelled: bool
    """Whether the user's examples had false facts, which the heads know by a context of their own."""

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob, folds: list[Fold], statistics: FactStatistics) -> Self:
        history, rng = job.history, np.random.default_rng(job.seed)
        first_seen = history.known_ids["object"].first_seen, history.known_ids["subject"].first_seen
        schema, parts = RelationSchema.fit(job.history, job.seed, job.validation), []
        for fold in folds:
            count = min(min(_GENERATED, settings.queries // 4) // len(folds), _REPEATS * fold.held.size)
            true = fold.held.take(np.resize(rng.permutation(fold.held.size), count))
            views = [GraphView.unchanged(fold.graph, side) for side in first_seen]
            asked, propose = true._replace(time=np.full(count, np.inf)), partial(_propose, views, fold.statistics)
            facts = true.joined(wrong_claims(asked, history, history.rows, schema, propose, rng))
            if (denied := denied_examples(job.denied, count * len(folds), rng)) is not None:
                facts = facts.joined(denied.take(slice(denied.size // len(folds))))
            inputs = describe(views, fold.statistics, facts, False, rng.random(facts.size) < _INDUCTIVE)
            parts.append((*facts, *inputs, np.arange(facts.size) < count))
        generated, given = sum(len(part[0]) for part in parts), job.validation
        if given is not None and given.labels is not None and not given.labels.all():
            chosen = rng.permutation(given.rows.size)[: min(_LABELLED, settings.queries // 2)]
            facts, labels = given.rows.take(chosen), given.labels[chosen]
            if (denied := denied_examples(job.denied, facts.size // 2, rng)) is not None:
                facts, labels = facts.joined(denied), np.pad(labels, (0, denied.size))
            views = [GraphView.unchanged(adjacency(history), side) for side in first_seen]
            parts.append((*facts, *describe(views, statistics, facts, True), labels))
        subject, relation, other, _, *columns, truth = map(np.concatenate, zip(*parts, strict=True))
        inputs = Inputs(*columns)

        slots = statistics.roles.slot_count
        shape = HeadShape(len(CHECK_FEATURES), slots, slots + 1, width=settings.width)
        schedule = Schedule(2 * settings.passes, batch=128)

        def fitted(rows: Ints, seed: int) -> Head:
            examples = Examples(inputs.take(rows), _Targets(truth[rows]))
            return fit_head(shape, lambda _: [examples], len(rows), _Targets.loss, schedule, seed)[0]

        # Repeats of a fact stay together, or a head would be scored on what it was trained on.
        part_of = rng.integers(0, _HEADS, history.entities)[np.minimum(subject, other)]
        heads, scores = [], np.zeros(len(truth), np.float32)
        for number in range(_HEADS):
            unseen = part_of == number
            heads.append(fitted(np.flatnonzero(~unseen | unseen.all()), job.seed + number))
            scores[unseen] = heads[-1](inputs.take(np.flatnonzero(unseen)))[:, 0, 0]
        used = slice(generated if len(truth) - generated >= _ENOUGH_LABELLED else 0, None)
        calibration = FactCalibration.fit(scores[used], relation[used], truth[used])
        usual = np.median(inputs.features[~truth | truth.all(), 0], axis=0)
        return cls(tuple(heads), calibration, schema, usual, generated < len(truth))

    def check(self, views: list[GraphView], statistics: FactStatistics, facts: Rows) -> Verdicts:
        """Before the schema has its say."""
        scores = np.empty(facts.size, np.float32)
        order = np.argsort(facts.relation, kind="stable")
        for some in track(chunks(facts.size, 32 * _CHUNK), "Checking"):
            inputs = describe(views, statistics, facts.take(order[some]), self.labelled)
            scores[order[some]] = self.score(inputs)
        return self.calibration.verdicts(scores, facts.relation)

    def score(self, inputs: Inputs) -> Floats:
        return np.mean([head(inputs)[:, 0, 0] for head in self.heads], axis=0)


def _propose(views: list[GraphView], statistics: FactStatistics, queries: Rows, side: Side, k: int) -> Proposals:
    return proposals(views[side == "subject"], statistics, queries, side, k)


def describe(
    views: list[GraphView], statistics: FactStatistics, facts: Rows, labelled: bool, inductive: Bools | bool = False
) -> Inputs:
    """The heads' inputs: one row of CHECK_FEATURES for each fact. `views` are for the object, and the subject."""
    sides = FactQueries.both(facts, views[0].graph.inverse_bit, inductive)
    last_context = statistics.roles.slot_count

    def some_of(chunk: slice) -> Inputs:
        picks = np.empty((chunk.stop - chunk.start, 0), np.int64)
        forth, back = (
            gather(view, statistics, side.take(chunk), picks, 0, 0).inputs
            for view, side in zip(views, sides, strict=True)
        )
        features = np.concatenate([forth.features[:, -1:], back.features[:, -1:]], axis=2)
        contexts = np.pad(forth.contexts, ((0, 0), (0, 1)), constant_values=last_context * labelled)
        return Inputs(features, forth.tokens[:, -1:].copy(), contexts)

    return Inputs(*map(np.concatenate, zip(*thread_map(some_of, chunks(facts.size, _CHUNK)), strict=True)))
