"""Rules with constants, such as "plays the cello ⇒ is a musician", as one linear model.

A *trait* is a directed relation with a fixed end. Each of the commonest traits is regressed on all the others.
"""

from typing import NamedTuple

import numpy as np
import scipy

from foretell.base.arrays import Floats, Ints, paired, parted
from foretell.base.kernels import lean_kernel, wide
from foretell.graph.adjacency import Adjacency, edges_of, first_at_least
from foretell.models.evidence.facts.roles import regression

MOST_OWN = 256
"""How many of an entity's edges are searched for traits."""

_TRAITS = 2048
_FEWEST_HOLDERS = 8
_RIDGE = 100.0


class TraitLinks(NamedTuple):
    starts: Ints
    """[directed relations + 1], into `ends`."""
    ends: Ints
    """[traits] int32, sorted within each relation."""
    weights: Floats
    """[traits, traits] float32. Summed over an entity's traits, row t is about the chance that it has t too."""


def fit_traits(graph: Adjacency, relations: int) -> TraitLinks:
    keys, trait, holders = np.unique(paired(graph.relations, graph.others), False, True, True)
    kept = np.sort(np.argsort(-holders, kind="stable")[: min(_TRAITS, np.count_nonzero(holders >= _FEWEST_HOLDERS))])
    held = scipy.sparse.csr_array((np.ones(len(trait), np.float32), trait, graph.starts))[:, kept]
    roles, ends = parted(keys[kept])
    return TraitLinks(np.searchsorted(roles, np.arange(2 * relations + 1)), ends, regression(held, _RIDGE))


@lean_kernel
def trait_of(traits: TraitLinks, relation: int, end: int) -> int:
    """The trait's number, or −1."""
    if not 0 <= relation < len(traits.starts) - 1:
        return -1
    last = traits.starts[relation + 1]
    trait = first_at_least(traits.ends, traits.starts[relation], last, end)
    return trait if trait < last and traits.ends[trait] == end else -1


@lean_kernel
def own_traits(graph: Adjacency, traits: TraitLinks, entity: int, into: Ints) -> int:
    """Write the entity's traits to `into`. Returns how many they are."""
    low, high = edges_of(graph, entity)
    count = 0
    for edge in range(low, high, (high - low) // MOST_OWN + 1):
        into[count] = trait_of(traits, wide(graph.relations[edge]), wide(graph.others[edge]))
        count += into[count] >= 0
    return count


@lean_kernel
def support(traits: TraitLinks, trait: int, own: Ints) -> float:
    """How strongly the traits `own` suggest another, on a scale that is linear near 0 and logarithmic beyond."""
    total = 0.0
    for other in own:
        total += traits.weights[trait, other]
    return np.arcsinh(30 * total)
