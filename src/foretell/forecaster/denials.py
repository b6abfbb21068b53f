"""`Denials`: the facts that the user has rejected."""

from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Bools, Ints, among
from foretell.data.rows import TIMELESS, Rows, Side
from foretell.graph.ranking import Allowed
from foretell.graph.triples import first_rows, triple_keys


class Denials(NamedTuple):
    """Distinct facts without time, none of which the history has. Each change makes a new one."""

    rows: Rows
    keys: Ints
    """The rows' `triple_keys`, which are sorted."""
    undirected: bool

    @classmethod
    def of(cls, rows: Rows | None, undirected: bool) -> Self:
        if rows is None:
            rows = Rows._make([*np.empty((3, 0), np.int32), np.empty(0)])
        elif rows.size:
            rows = rows.take(first_rows(rows, undirected))
        return cls(rows._replace(time=np.full(rows.size, TIMELESS)), triple_keys(rows, undirected), undirected)

    def has(self, rows: Rows) -> Bools:
        return among(triple_keys(rows, self.undirected), self.keys)

    def barring(self, queries: Rows, side: Side) -> Allowed:
        """Whether ids, put on `side` of the queries, give a denied fact."""

        def denied(which: Ints, ids: Ints) -> Bools:
            return self.has(queries.take(np.repeat(which, ids.shape[1])).having(side, ids.flatten())).reshape(ids.shape)

        return denied

    def joined(self, rows: Rows) -> Self:
        return self.of(self.rows.joined(rows), self.undirected)

    def only(self, kept: Bools) -> Self:
        return self._replace(rows=self.rows.take(kept), keys=self.keys[kept])

    def without(self, rows: Rows) -> Self:
        if not len(self.keys) or not (found := self.has(rows)).any():
            return self
        return self.only(~np.isin(self.keys, triple_keys(rows.take(found), self.undirected)))
