"""From the network's intensities to real probabilities of when a triple will next occur.

The intensity of a triple is the mean of what the two directions say: the intensity of the entity and
relation, times the chance of the other end. That holds only until any other event changes the states, and the
network knows its training events too well. So a small head corrects it, by survival likelihood at as-of times.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.rows import OPEN, Rows, Side
from foretell.graph.history import History
from foretell.graph.lookup import latest_times, next_times
from foretell.graph.ranking import DENSE_SCORES
from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.learning.head import Examples, Head, HeadShape, Inputs, Loss, Pack, Schedule, fit_head
from foretell.models.ghnn.network import GHNNEmbeddings, GHNNNetwork
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented
from foretell.tasks.when import survival
from foretell.tasks.when.cases import draw_cases
from foretell.tasks.when.follow_ups import follow_ups
from foretell.tasks.when.hazard import Hazard

_INTERVALS = 24
_LEAST_CASES, _MOST_CASES = 6000, 40_000
_RECENT_EVENTS = 16  # of a triple, which give its recent rate
_OPEN_SHARE = 0.15  # more cases with the object open, whose intensity needs a correction of its own
_CHUNK = 4096
_SCHEDULE = Schedule(passes=10, batch=512, rate=0.004)

# Intensities, chances, ages and rates are logarithms. Two columns are the subject's direction and the object's, and a
# third is the triple itself.
FEATURES = FeatureSchema(
    Feature("triple_intensity", "network", (RAW,) * 2),  # in the first interval and in the last
    Feature("first_intensity", "network", (RAW,) * 2),
    Feature("last_intensity", "network", (RAW,) * 2),
    Feature("link_chance", "network", (RAW,) * 2),
    Feature("link_chance_in_sample", "network", (RAW,) * 2),  # 0 after the network's training events
    Feature("age", "history", (RAW,) * 3),  # since the latest event
    Feature("seen", "history", (RAW,) * 3),
    Feature("has_object", "query"),
    Feature("window_delay", "query"),
    Feature("recent_rate", "history"),
)


class _Targets(NamedTuple):
    """`survival.Outcomes`, and the signals of each interval."""

    passed: Ints
    came: Bools
    signals: Floats


@dataclass(frozen=True)
class IntensityGrid:
    """The intervals between `edges`, in ticks from a window's start, at which the network's intensity is read."""

    edges: Floats
    overall: Floats
    """The logarithm of each interval's rate over all cases."""
    trained_until: float

    def evidence(
        self, network: GHNNNetwork, embeddings: GHNNEmbeddings, history: History, queries: Rows, after: Floats
    ) -> tuple[Inputs, Floats]:
        """The head's inputs, and signals [Q, interval, SIGNALS] of how the rate moves over the intervals."""
        waits = after[:, None] + (self.edges[:-1] + self.edges[1:] - 1) / 2
        has_object = queries.object != OPEN
        intensities, chances = np.zeros((2, *waits.shape), np.float32), np.zeros((2, queries.size), np.float32)
        ages = np.zeros((3, queries.size))
        sides: tuple[Side, ...] = ("object", "subject")
        for place, which in enumerate((np.arange(queries.size), np.flatnonzero(has_object))):
            asked = oriented(queries.take(which), sides[place], history.inverse_bit)
            for chunk in chunks(len(which), min(1024, max(1, DENSE_SCORES // len(embeddings.entities)))):
                some = which[chunk]
                found = _read_direction(network, embeddings, history, asked.take(chunk), waits[some])
                intensities[place, some], chances[place, some], ages[place, some] = found
        chances *= has_object
        intensities[1, ~has_object], ages[1, ~has_object] = intensities[0, ~has_object], ages[0, ~has_object]
        own = np.logaddexp(*(intensities + chances[..., None])) - np.log(2)

        past = queries.time[:, None] - latest_times(history.index, queries, _RECENT_EVENTS)
        ages[2] = past[:, 0]
        recent = (np.isfinite(past).sum(axis=1) + 0.1) / np.nan_to_num(
            np.fmax.reduce(past, axis=1) + 1, nan=self.edges[-1]
        )
        seen = ages < 1e14
        ages = np.clip(np.nan_to_num(ages, nan=np.inf), 0, 2 * self.edges[-1])
        in_sample = queries.time <= self.trained_until
        values = {
            "triple_intensity": own[:, [0, -1]],
            "first_intensity": intensities[..., 0].T,
            "last_intensity": intensities[..., -1].T,
            "link_chance": chances.T,
            "link_chance_in_sample": (chances * in_sample).T,
            "age": np.log1p(ages).T,
            "seen": seen.T,
            "has_object": has_object,
            "window_delay": np.log1p(after),
            "recent_rate": np.log(recent),
        }
        trends = np.stack([*intensities, np.log1p(ages[2, :, None] + waits), np.log1p(waits)], axis=2)
        signals = np.zeros((*waits.shape, survival.SIGNALS), np.float32)
        signals[..., : trends.shape[2]] = trends - trends.mean(axis=1, keepdims=True)
        signals[..., -1] = np.maximum(own - self.overall, -8)  # the one that counts before the head has learned
        empty = np.empty((queries.size, 0), np.int32)
        inputs = Inputs(FEATURES.matrix(values, (queries.size,))[:, None], empty[:, None].astype(np.uint16), empty)
        return inputs, signals


def _read_direction(
    network: GHNNNetwork, embeddings: GHNNEmbeddings, history: History, queries: Rows, waits: Floats
) -> tuple[Floats, ...]:
    """For oriented queries: the log-intensity after `waits`, the log-chance of the far end, and the age."""
    keys = np.column_stack([queries.subject, queries.relation, queries.time, waits[:, 0]])
    _, first, place = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    encoded = network.encode(embeddings, history, queries.take(first))
    intensity = network.log_intensity(
        encoded.state, encoded.ages[:, None] + torch.tensor(waits[first], dtype=torch.float32)
    )
    chances = (network.link_query(encoded) @ embeddings.entities.T).log_softmax(dim=1)
    own = chances[torch.from_numpy(place), network.table_rows(queries.object, embeddings.entities)]
    return intensity.numpy()[place], own.numpy(), encoded.ages.numpy()[place]


@dataclass(frozen=True)
class GHNNTiming:
    """Answers `when`: the head turns the intensities into a hazard for each interval."""

    grid: IntensityGrid
    head: Head

    @classmethod
    def fit(cls, network: GHNNNetwork, embeddings: GHNNEmbeddings, job: FitJob) -> Self:
        split, seed = job.split(), job.seed
        rows = split.history.rows
        history = split.history.like(rows.take(np.argsort(rows.time, kind="stable")))
        ends = np.geomspace(max(1, history.scales[0] / 30), history.latest - history.earliest + 1, _INTERVALS)
        edges = np.unique(np.append(0, ends.round()))
        count = int(np.clip(len(history), _LEAST_CASES, _MOST_CASES))
        rng = np.random.default_rng(seed)
        cases, after = draw_cases(history, follow_ups(job), count, rng)
        cases.object[rng.random(cases.size) < _OPEN_SHARE] = OPEN
        opens = cases.time + after
        waits = next_times(history.index, cases._replace(time=opens)) - opens
        outcomes = survival.Outcomes.of(waits, history.until - opens, edges)
        grid = IntensityGrid(edges, outcomes.overall(edges), float(split.train.time.max()))

        def gather(pack: Pack[_Targets]) -> Iterator[Examples[_Targets]]:
            for chunk in track(chunks(cases.size, _CHUNK), "Calibrating times"):
                inputs, signals = grid.evidence(network, embeddings, history, cases.take(chunk), after[chunk])
                yield pack(Examples(inputs, _Targets(outcomes.passed[chunk], outcomes.came[chunk], signals)))

        def loss(targets: _Targets) -> Loss:
            return survival.survival_loss(survival.Outcomes(*targets[:2]), targets.signals, grid.overall, edges)

        shape = HeadShape(len(FEATURES), outputs=survival.output_count(edges), width=32, lead=0)
        head, _ = fit_head(shape, gather, cases.size, loss, _SCHEDULE, seed)
        return cls(grid, head)

    def hazard(
        self, network: GHNNNetwork, embeddings: GHNNEmbeddings, history: History, queries: Rows, after: Floats
    ) -> Hazard:
        grid = self.grid
        logits = np.empty((queries.size, len(grid.overall)), np.float32)
        order = np.lexsort((queries.relation, queries.subject, queries.time))
        for chunk in chunks(queries.size, _CHUNK):
            which = order[chunk]
            inputs, signals = grid.evidence(network, embeddings, history, queries.take(which), after[which])
            logits[which] = survival.log_odds(self.head(inputs), signals, grid.overall, grid.edges)
        return survival.hazard_from(logits, grid.edges)
