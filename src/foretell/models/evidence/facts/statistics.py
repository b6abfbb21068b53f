"""What is learned from a graph before any query, with the counts and regressions among it.

An entity's *roles* are the directed relations of its edges. Its *traits* are those relations with their far ends, such
as "plays the cello". Each common role is regressed on the others, and so is each common trait, which gives rules with
constants: "plays the cello ⇒ is a musician".
"""

from typing import NamedTuple

import numpy as np
import scipy

from foretell.base.arrays import Array, Bools, Floats, Ints, paired, parted, spans
from foretell.base.kernels import lean_kernel, wide
from foretell.base.threads import chunks
from foretell.graph.adjacency import Adjacency, edges_of, first_at_least
from foretell.graph.directed import directed_count, inverse
from foretell.models.evidence.facts.embedding import Embedding
from foretell.models.evidence.facts.rules import FactRules

SLOTS = 512
"""The commonest directed relations have weights of their own. All others share slot 0."""

MOST_TRAITS = 256
"""How many of an entity's edges are searched for traits."""

_KEPT_ENDS = 256  # ends of each kind, for each relation
_LEAST_FIT = 0.005
_SCANNED = 50_000  # entities, the best connected, among which a relation's lacking ends are sought
_ROLE_RIDGE = 5.0
_COUNTS = 8
_TRAITS = 2048
_FEWEST_HOLDERS = 8  # of a trait
_TRAIT_RIDGE = 100.0


class Roles(NamedTuple):
    """Statistics of the directed relations and their ends."""

    slots: Ints
    """[directed relations] int32."""
    fits: Floats
    """[slots, slots] float32. Summed over an entity's roles, row b is about the chance that it has role b too."""
    starts: Ints
    """[directed relations + 1], into `ends`."""
    ends: Ints
    """For each relation, its commonest ends, and entities that look like its ends but are not."""
    shares: Floats
    """Of the relation's edges, the share that each of `ends` has. For one that has none, minus how well it fits."""
    further: Floats
    """[directed relations + 1, _COUNTS]: the chance that an entity with 1, 2, … edges of a relation has another."""

    @property
    def slot_count(self) -> int:
        return int(self.slots.max()) + 1

    def has(self, relations: Ints) -> Bools:
        """Whether the counted graph had each directed relation."""
        return self.starts.take(relations, mode="clip") < self.starts.take(relations + 1, mode="clip")

    def slot_of(self, relations: Ints) -> Ints:
        return self.slots.take(relations, mode="clip") * self.has(relations)

    def missing(self, relations: Ints, known: Ints) -> Floats:
        """The chance that an entity with `known` edges of a relation lacks one."""
        rows = np.where(self.has(relations), relations, -1)
        return np.where(known > 0, self.further[rows, np.clip(known - 1, 0, _COUNTS - 1)], 1)


class TraitLinks(NamedTuple):
    """The commonest traits, and the regression of each on the others."""

    starts: Ints
    """[directed relations + 1], into `ends`."""
    ends: Ints
    """[traits] int32, sorted within each relation."""
    weights: Floats
    """[traits, traits] float32. Summed over an entity's traits, row t is about the chance that it has t too."""


class FactStatistics(NamedTuple):
    """Frozen at the fit. All else is read from the graph of the moment, so a new fact counts at once."""

    rules: FactRules
    roles: Roles
    traits: TraitLinks
    embedding: Embedding
    regions: Floats
    """[entities, size], from `embedding.regions`."""
    hide_pairs: bool
    """Whether to leave a fact out means to leave out every fact between its two ends."""


def slots_of(graph: Adjacency, relations: int) -> Ints:
    """Each directed relation's row in the heads' tables, the commonest first."""
    order = np.argsort(-np.bincount(graph.relations, minlength=directed_count(relations)), kind="stable")[: SLOTS - 1]
    slots = np.zeros(directed_count(relations), np.int32)
    slots[order] = np.arange(1, len(order) + 1)
    return slots


def count_roles(graph: Adjacency, slots: Ints) -> Roles:
    owners = graph.owners()
    first = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(graph.relations, prepend=-1))
    holders, roles, counts = owners[first], graph.relations[first], np.diff(first, append=len(owners))
    marks = (slots[roles] > 0).astype(np.float32)
    profiles = scipy.sparse.csr_array((marks, (holders, slots[roles])), shape=(graph.entities, slots.max() + 1))
    fits = _regression(profiles, _ROLE_RIDGE)

    sizes = np.bincount(graph.relations, minlength=len(slots))
    scanned = np.argsort(-np.diff(graph.starts), kind="stable")[:_SCANNED]
    rows, fit = (table[slots] for table in _lacking(profiles[scanned], fits))
    # A missing fact gives an entity a new role about as often as one of the graph's facts is its only one in the role.
    firsts = np.bincount(roles, counts == 1, len(slots)) / np.maximum(sizes, 1) * (slots > 0)
    role, place = np.nonzero(fit * firsts[:, None] > _LEAST_FIT)

    # The ends of a relation are the holders of its inverse.
    relations = inverse(np.concatenate([roles, role]), graph.inverse_bit)
    ends = np.concatenate([holders, scanned[rows[role, place]]]).astype(np.int32)
    shares = np.concatenate([counts / sizes[roles], -fit[role, place] * firsts[role]]).astype(np.float32)
    groups = np.bincount(2 * relations + (shares < 0), minlength=2 * len(slots))
    kept = np.minimum(groups, _KEPT_ENDS)
    order = np.lexsort((-abs(shares), shares < 0, relations))[spans(np.cumsum(groups) - groups, kept)]
    starts = np.concatenate([[0], np.cumsum(kept)[1::2]])
    return Roles(slots, fits, starts, ends[order], shares[order], _further(roles, counts, len(slots)))


def _regression(table: "scipy.sparse.csr_array", ridge: float) -> Floats:
    """Row j is the ridge regression of column j on all the others. One inverse gives them all."""
    precision = np.linalg.inv((table.T @ table).toarray() + ridge * np.eye(table.shape[1]))
    weights = -precision / np.diag(precision)[:, None]
    np.fill_diagonal(weights, 0)
    return weights.astype(np.float32)


def _lacking(profiles: "scipy.sparse.csr_array", fits: Floats) -> list[Array]:
    """For each slot, the rows of `profiles` that best fit the role and do not have it, and how well they fit."""
    found = []
    for some in chunks(len(fits), 64):
        fit = (profiles @ fits[some].T * (profiles[:, some].toarray() == 0)).T
        count = min(_KEPT_ENDS, fit.shape[1])
        rows = np.argpartition(-fit, count - 1, axis=1)[:, :count]
        found.append((rows, np.take_along_axis(fit, rows, axis=1)))
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def _further(roles: Ints, counts: Ints, relations: int) -> Floats:
    """The last column pools all higher counts, and the last row is for a relation that came later."""
    cells = np.bincount(roles * _COUNTS + np.minimum(counts, _COUNTS) - 1, minlength=(relations + 1) * _COUNTS)
    stopped = cells.reshape(-1, _COUNTS)
    went_on = stopped.sum(axis=1, keepdims=True) - stopped.cumsum(axis=1)
    went_on[:, -1] = np.bincount(roles, np.maximum(counts - _COUNTS, 0), relations + 1)
    return ((went_on + 0.5) / (went_on + stopped + 1)).astype(np.float32)


def fit_traits(graph: Adjacency, relations: int) -> TraitLinks:
    keys, trait, holders = np.unique(paired(graph.relations, graph.others), False, True, True)
    kept = np.sort(np.argsort(-holders, kind="stable")[: min(_TRAITS, np.count_nonzero(holders >= _FEWEST_HOLDERS))])
    held = scipy.sparse.csr_array((np.ones(len(trait), np.float32), trait, graph.starts))[:, kept]
    roles, ends = parted(keys[kept])
    return TraitLinks(
        np.searchsorted(roles, np.arange(directed_count(relations) + 1)), ends, _regression(held, _TRAIT_RIDGE)
    )


@lean_kernel
def trait_of(traits: TraitLinks, relation: int, end: int) -> int:
    """The trait's number, or −1."""
    if not 0 <= relation < len(traits.starts) - 1:
        return -1
    last = traits.starts[relation + 1]
    trait = first_at_least(traits.ends, traits.starts[relation], last, end)
    return trait if trait < last and traits.ends[trait] == end else -1


@lean_kernel
def traits_of(graph: Adjacency, traits: TraitLinks, entity: int, into: Ints) -> int:
    """Write the entity's traits to `into`. Returns how many they are."""
    low, high = edges_of(graph, entity)
    count = 0
    for edge in range(low, high, (high - low) // MOST_TRAITS + 1):
        into[count] = trait_of(traits, wide(graph.relations[edge]), wide(graph.others[edge]))
        count += into[count] >= 0
    return count


@lean_kernel
def trait_score(traits: TraitLinks, trait: int, own: Ints) -> float:
    """How strongly the traits `own` suggest another, on a scale that is linear near 0 and logarithmic beyond."""
    total = 0.0
    for other in own:
        total += traits.weights[trait, other]
    return np.arcsinh(30 * total)
