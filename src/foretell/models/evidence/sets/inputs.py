"""The head's tokens and contexts: the commonest items and relations get a learned vector each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretell.base.arrays import Ints
from foretell.learning.head import Inputs
from foretell.models.evidence.sets.features import PATTERNS, ItemBatch, ItemEvidence, SetContext
from foretell.tasks.next_set.examples import SetExamples

AGES = 4
"""Without a shared clock, the head's context is the number of sets after the one it trains on. A forecast has none."""

_ITEMS, _RELATIONS = 512, 256
_LEAST = 30  # sets, for a vector of one's own


@dataclass(frozen=True)
class Encoder:
    """The items and relations that have a vector."""

    items: Ints
    """Sorted ids."""
    relations: Ints
    related: bool
    """Whether the fit saw several relations."""

    @classmethod
    def of(cls, examples: SetExamples, related: bool) -> Self:
        relations = examples.queries.relation
        return cls(_commonest(examples.items, _ITEMS), _commonest(relations[relations >= 0], _RELATIONS), related)

    @property
    def tokens(self) -> int:
        return 1 + PATTERNS + len(self.items)

    @property
    def contexts(self) -> int:
        return AGES + len(self.relations)

    def inputs(self, context: SetContext, batch: ItemBatch, evidence: ItemEvidence, ages: Ints) -> Inputs:
        tokens = np.stack([evidence.pattern, _code(self.items, batch.items, 1 + PATTERNS)], axis=2)
        contexts = np.stack([ages, _code(self.relations, context.queries.relation, AGES)], axis=1)
        return Inputs(evidence.features, tokens.astype(np.uint16), contexts.astype(np.int32))


def _commonest(ids: Ints, count: int) -> Ints:
    counts = np.bincount(ids)
    chosen = np.argsort(-counts, kind="stable")[:count]
    return np.sort(chosen[counts[chosen] >= _LEAST])


def _code(known: Ints, ids: Ints, first: int) -> Ints:
    """`first` plus each id's place among `known`, or 0."""
    place = np.searchsorted(known, ids)
    return np.where(np.append(known, -9)[place] == ids, first + place, 0)
