"""From the network's intensities to real probabilities of when a triple will next occur.

The intensity of a triple is the mean of what the two directions say: the intensity of the entity and
relation, times the chance of the other end. That holds only until any other event changes the states, and the
network knows its training events too well. So a small head corrects it, by survival likelihood at as-of times.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from foretell.base.arrays import Floats
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.rows import OPEN, Rows, Side
from foretell.graph.history import History
from foretell.graph.lookup import latest_times, next_times
from foretell.graph.ranking import DENSE_SCORES
from foretell.learning.head import Head, HeadShape, Inputs, Scaler, Schedule, train
from foretell.models.ghnn.network import GHNNEmbeddings, GHNNNetwork
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented
from foretell.tasks.when import survival
from foretell.tasks.when.cases import draw_cases
from foretell.tasks.when.follow_ups import sequels
from foretell.tasks.when.hazard import Hazard

_INTERVALS = 24
_LEAST_CASES, _MOST_CASES = 6000, 40_000
_PAST = 16  # of a triple's latest times give its recent rate
_OPEN = 0.15  # more cases with the object open, whose intensity needs a correction of its own
_CHUNK = 4096


@dataclass(frozen=True)
class IntensityGrid:
    """The future, cut at `edges`, as the network sees it."""

    edges: Floats
    overall: Floats
    """The logarithm of each interval's rate over all cases."""
    trained_until: float

    def evidence(
        self, network: GHNNNetwork, vectors: GHNNEmbeddings, history: History, queries: Rows, after: Floats
    ) -> tuple[Inputs, Floats]:
        """The head's inputs, and signals [Q, interval, SIGNALS] of how the rate moves over the intervals."""
        waits = after[:, None] + (self.edges[:-1] + self.edges[1:] - 1) / 2
        whole = queries.object != OPEN
        intensities, chances = np.zeros((2, *waits.shape), np.float32), np.zeros((2, queries.size), np.float32)
        ages = np.zeros((3, queries.size))
        sides: tuple[Side, ...] = ("object", "subject")
        for place, which in enumerate((np.arange(queries.size), np.flatnonzero(whole))):
            asked = oriented(queries.take(which), sides[place], history.inverse_bit)
            for chunk in chunks(len(which), min(1024, max(1, DENSE_SCORES // len(vectors.entities)))):
                some = which[chunk]
                found = _direction(network, vectors, history, asked.take(chunk), waits[some])
                intensities[place, some], chances[place, some], ages[place, some] = found
        chances *= whole
        intensities[1, ~whole], ages[1, ~whole] = intensities[0, ~whole], ages[0, ~whole]
        own = np.logaddexp(*(intensities + chances[..., None])) - np.log(2)

        past = queries.time[:, None] - latest_times(history.index, queries, _PAST)
        ages[2] = past[:, 0]
        recent = (np.isfinite(past).sum(axis=1) + 0.1) / np.nan_to_num(
            np.fmax.reduce(past, axis=1) + 1, nan=self.edges[-1]
        )
        seen = ages < 1e14
        ages = np.clip(np.nan_to_num(ages, nan=np.inf), 0, 2 * self.edges[-1])
        in_sample = queries.time <= self.trained_until
        features = [
            own[:, 0],
            own[:, -1],
            *intensities[..., 0],
            *intensities[..., -1],
            *chances,
            *(chances * in_sample),
        ]
        features += [*np.log1p(ages), *seen, whole, np.log1p(after), np.log(recent)]
        moving = np.stack([*intensities, np.log1p(ages[2, :, None] + waits), np.log1p(waits)], axis=2)
        signals = np.zeros((*waits.shape, survival.SIGNALS), np.float32)
        signals[..., : moving.shape[2]] = moving - moving.mean(axis=1, keepdims=True)
        signals[..., -1] = np.maximum(own - self.overall, -8)  # the one that counts before the head has learned
        empty = np.empty((queries.size, 0), np.int32)
        inputs = Inputs(np.column_stack(features).astype(np.float32)[:, None], empty[:, None].astype(np.uint16), empty)
        return inputs, signals


def _direction(
    network: GHNNNetwork, vectors: GHNNEmbeddings, history: History, queries: Rows, waits: Floats
) -> tuple[Floats, ...]:
    """For oriented queries: the log-intensity after `waits`, the log-chance of the far end, and the age."""
    keys = np.column_stack([queries.subject, queries.relation, queries.time, waits[:, 0]])
    _, first, place = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    reading = network.read(vectors, history, queries.take(first))
    intensity = network.log_intensity(
        reading.state, reading.ages[:, None] + torch.tensor(waits[first], dtype=torch.float32)
    )
    chances = (network.question(reading) @ vectors.entities.T).log_softmax(dim=1)
    own = chances[torch.from_numpy(place), network.rows(queries.object, vectors.entities)]
    return intensity.numpy()[place], own.numpy(), reading.ages.numpy()[place]


@dataclass(frozen=True)
class GHNNTiming:
    outlook: IntensityGrid
    head: Head

    @classmethod
    def fit(cls, network: GHNNNetwork, vectors: GHNNEmbeddings, job: FitJob) -> Self:
        split, seed = job.split(), job.seed
        rows = split.history.rows
        history = split.history.like(rows.take(np.argsort(rows.time, kind="stable")))
        ends = np.geomspace(max(1, history.scales[0] / 30), history.latest - history.earliest + 1, _INTERVALS)
        edges = np.unique(np.append(0, ends.round()))
        count = int(np.clip(len(history), _LEAST_CASES, _MOST_CASES))
        rng = np.random.default_rng(seed)
        cases, after = draw_cases(history, sequels(job), count, rng)
        cases.object[rng.random(cases.size) < _OPEN] = OPEN
        opens = cases.time + after
        waits = next_times(history.index, cases._replace(time=opens)) - opens
        outcomes = survival.Outcomes.of(waits, history.latest + 1 - opens, edges)
        outlook = IntensityGrid(edges, outcomes.overall(edges), float(split.train.time.max()))

        parts = [
            outlook.evidence(network, vectors, history, cases.take(chunk), after[chunk])
            for chunk in track(chunks(cases.size, _CHUNK), "Calibrating times")
        ]
        inputs = Inputs._make(map(np.concatenate, zip(*(inputs for inputs, _ in parts), strict=True)))
        loss = survival.survival_loss(
            outcomes, np.concatenate([signals for _, signals in parts]), outlook.overall, edges
        )
        shape = HeadShape(inputs.features.shape[2], outputs=survival.output_count(edges), width=32, lead=0)
        head = train(shape, Scaler.fit(inputs.features), inputs, loss, Schedule(passes=10, batch=512, rate=0.004), seed)
        return cls(outlook, head)

    def hazard(
        self, network: GHNNNetwork, vectors: GHNNEmbeddings, history: History, queries: Rows, after: float
    ) -> Hazard:
        logits = np.empty((queries.size, len(self.outlook.overall)), np.float32)
        order = np.lexsort((queries.relation, queries.subject, queries.time))
        for chunk in chunks(queries.size, _CHUNK):
            which = order[chunk]
            inputs, signals = self.outlook.evidence(
                network, vectors, history, queries.take(which), np.full(len(which), after)
            )
            logits[which] = survival.log_odds(self.head(inputs), signals, self.outlook.overall, self.outlook.edges)
        return survival.hazard_from(logits, self.outlook.edges)
