"""Which entities are alike, by their events alone: those that have the same partners, or share sets.

An entity's profile has a column for each partner under each directed relation, for each set that it was in and, where
there are several relations, for each of those. Columns that few entities have weigh more, as in TF-IDF.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from foretell.base.arrays import Floats, Ints, paired
from foretell.data.rows import OPEN
from foretell.graph.directed import backward, forward
from foretell.graph.history import NO_SET, History

_ROLES, _SETS = 2**30, 2**30 + 1  # in place of a relation, in a column's key


@dataclass(frozen=True)
class EventProfiles:
    history: History

    def closeness(self, entity: Ints, relation: Ints) -> Floats:
        """[Q, E]: minus the squared distance between profiles of length 1, or −inf where they share nothing."""
        cosines = np.empty((len(entity), self.history.entities), np.float32)
        for each in np.unique(relation).tolist():
            profiles, holders = self._matrices(each)
            cosines[relation == each] = (profiles[entity[relation == each]] @ holders).toarray()
        return np.where(cosines > 0, np.minimum(2 * cosines - 2, 0), np.float32(-np.inf))

    def _matrices(self, relation: int) -> tuple[Any, Any]:
        """The profiles under one relation or OPEN, and their transpose. Only the latest of one relation are kept."""

        def build(stale: object, seen: int) -> tuple[Any, Any]:
            profiles = _profiles(self.history, relation)
            return profiles, profiles.T.tocsr()

        return self.history.view(("profiles", relation == OPEN), build, relation, self.history.sizes)


def _profiles(history: History, relation: int) -> Any:
    chosen = (history.rows.relation == relation) | (relation == OPEN)
    rows, sets = history.rows.take(chosen), history.sets[chosen]
    owners = [rows.subject, rows.object, rows.object[sets != NO_SET]]
    roles = [forward(rows.relation), backward(rows.relation, history.inverse_bit)]
    keys = [paired(roles[0], rows.object), paired(roles[1], rows.subject), paired(_SETS, sets[sets != NO_SET])]
    if relation == OPEN and history.relations > 1:
        owners += owners[:2]
        keys += [paired(_ROLES, role) for role in roles]
    distinct, columns = np.unique(np.concatenate(keys), return_inverse=True)
    shape = history.entities, len(distinct)
    profiles = scipy.sparse.csr_array((np.ones(len(columns), np.float32), (np.concatenate(owners), columns)), shape)
    lengths = np.diff(profiles.indptr)
    rarity = np.log1p(np.count_nonzero(lengths) / np.bincount(profiles.indices, minlength=len(distinct)))
    values, owner = np.log1p(profiles.data) * rarity[profiles.indices], np.repeat(np.arange(len(lengths)), lengths)
    profiles.data[:] = values / np.sqrt(np.bincount(owner, values**2))[owner]
    return profiles
