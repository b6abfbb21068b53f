"""The head's tokens and contexts: the commonest items, steps and relations get a learned vector each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretell.base.arrays import Ints
from foretell.learning.head import Inputs
from foretell.models.evidence.sets.context import KINDS, ItemBatch, SetContext
from foretell.models.evidence.sets.features import PATTERNS, ItemEvidence
from foretell.tasks.next_set.examples import SetExamples

AGES = 4
"""Without a shared clock, the head's context is the number of sets after the one it trains on. A forecast has none."""

_FIXED = AGES + KINDS - 1  # contexts that all data has
_ITEMS, _RELATIONS, _STEPS = 512, 256, 32
_LEAST = 30  # sets, for a vector of one's own
_LAST_STEPS = 3
_STEP_SHARE = 0.01  # of all sets


@dataclass(frozen=True)
class Encoder:
    """The items and relations that have a vector. All are sorted ids."""

    items: Ints
    relations: Ints
    steps: Ints
    """Items that often are a set by themselves. They are contexts, as a subject's last set and the few before."""

    @classmethod
    def of(cls, examples: SetExamples) -> Self:
        relations, alone = examples.queries.relation, examples.items[examples.starts[examples.sizes == 1]]
        steps = _commonest(alone, _STEPS, max(_LEAST, _STEP_SHARE * examples.size))
        return cls(_commonest(examples.pairs()[1], _ITEMS), _commonest(relations[relations >= 0], _RELATIONS), steps)

    @property
    def tokens(self) -> int:
        return 1 + PATTERNS + len(self.items)

    @property
    def contexts(self) -> int:
        return _FIXED + len(self.relations) + _LAST_STEPS * len(self.steps)

    def inputs(self, context: SetContext, batch: ItemBatch, evidence: ItemEvidence, ages: Ints) -> Inputs:
        tokens = np.stack([evidence.pattern, _code(self.items, batch.items, 1 + PATTERNS)], axis=2)
        contexts = [
            ages,
            (AGES - 1 + context.kinds) * (context.kinds > 0),
            _code(self.relations, context.queries.relation, _FIXED),
        ]
        first = _FIXED + len(self.relations)
        for age in range(_LAST_STEPS):
            contexts.append(_code(self.steps, context.step(age), first + age * len(self.steps)))
        return Inputs(evidence.features, tokens.astype(np.uint16), np.stack(contexts, axis=1).astype(np.int32))


def _commonest(ids: Ints, count: int, least: float = _LEAST) -> Ints:
    counts = np.bincount(ids)
    chosen = np.argsort(-counts, kind="stable")[:count]
    return np.sort(chosen[counts[chosen] >= least])


def _code(known: Ints, ids: Ints, first: int) -> Ints:
    """`first` plus each id's place among `known`, or 0."""
    place = np.searchsorted(known, ids)
    return np.where(np.append(known, -9)[place] == ids, first + place, 0)
