"""Filters on the answers to a question: `exclude`, `candidates` and `new_only`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from foretell.base.arrays import Bools, Ints, among, paired
from foretell.base.errors import ForetellError, blaming
from foretell.data.reading import as_names
from foretell.data.rows import OPEN, Rows, Side
from foretell.forecaster.queries import ResolvedQueries, as_series, resolve_names
from foretell.forecaster.questions import Unknown
from foretell.forecaster.store import EventStore
from foretell.graph.history import History
from foretell.graph.lookup import have_happened
from foretell.graph.ranking import Allowed
from foretell.graph.sets import barred_self


def listed(
    store: EventStore, asked: ResolvedQueries, side: Side, option: str, value: Any, unknown: Unknown
) -> Allowed | None:
    """Whether ids are among the names that `listed_ids` reads."""
    lists = listed_ids(store, asked, side, option, value, unknown)
    if lists is None:
        return None
    if not isinstance(lists, list):
        return lambda _, ids: np.isin(ids, lists)
    keys = np.sort(np.concatenate([paired(query, ids) for query, ids in enumerate(lists)]))
    return lambda queries, ids: among(paired(queries[:, None], ids), keys)


def listed_ids(
    store: EventStore, asked: ResolvedQueries, side: Side, option: str, value: Any, unknown: Unknown
) -> Ints | list[Ints] | None:
    """The ids of the names in `value`: one name, several, or a list of names for each query.

    Without `value`, a column of lists called `option` in the table of queries serves.
    """
    if value is None and asked.table is not None and option in asked.table:
        value = [names if isinstance(names, list) else [names] for names in asked.table[option].to_list()]
    if value is None:
        return None

    def ids_of(names: Any) -> Ints:
        with blaming(option):
            texts = as_names(as_series(option, names)).to_list()
        ids = resolve_names(store, side, texts, np.full(len(texts), np.inf), unknown, option)
        return ids[ids >= 0]

    if not one_for_each(value):
        return ids_of(value)
    if len(value) != asked.rows.size:
        raise ForetellError(f"{option} has {len(value)} lists for {asked.rows.size} queries.", option)
    return [ids_of(names) for names in value]


def one_for_each(value: Any) -> bool:
    """Whether an option has a list of names for each query."""
    return isinstance(value, Sequence) and any(_several(item) for item in value)


def seen_before(history: History, rows: Rows, side: Side, any_relation: bool) -> Allowed:
    """Whether ids, put on `side` of the queries, give a triple (or just a pair) that the history has."""

    def seen(queries: Ints, ids: Ints) -> Bools:
        each = rows.take(np.repeat(queries, ids.shape[1])).having(side, ids.flatten())
        if any_relation:
            each = each._replace(relation=np.full(each.size, OPEN, np.int32))
        return have_happened(history, each).reshape(ids.shape)

    return seen


def itself(history: History, rows: Rows, side: Side) -> Allowed:
    """Whether ids are the queries' given entities, where nobody has met itself."""
    given = barred_self(history, rows if side == "object" else rows.turned())
    return lambda queries, ids: ids == given[queries, None]


def allowing(only: Allowed | None, barred: Iterable[Allowed | None], queries: Ints) -> Allowed | None:
    """The ids that `only` has and no test in `barred` has, for a chunk that holds these `queries`."""
    tests = [test for test in barred if test is not None]
    if only is None and not tests:
        return None

    def allowed(positions: Ints, ids: Ints) -> Bools:
        result = np.ones(ids.shape, bool) if only is None else only(queries[positions], ids)
        for test in tests:
            result &= ~test(queries[positions], ids)
        return result

    return allowed


def _several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
