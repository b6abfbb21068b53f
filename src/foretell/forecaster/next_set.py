"""`next_set`: what is in each subject's next set."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Ints, ranks_within
from foretell.base.errors import ForetellError, whole_number
from foretell.data.rows import OPEN, UNKNOWN
from foretell.forecaster.choices import listed, listed_ids, one_for_each, seen_before
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import ResolvedQueries, echo, resolve
from foretell.forecaster.questions import Names, Unknown
from foretell.graph.ranking import PADDING
from foretell.graph.sets import participants, sequences, set_queries
from foretell.tasks.next_set.asking import next_items


class NextSetMethods(FittedModel):
    def next_set(
        self,
        queries: Any = None,
        *,
        subject: Names = None,
        relation: Any = None,
        time: Any = None,
        containing: Names = None,
        k: int = 10,
        new_only: bool = False,
        exclude: Names = None,
        unknown: Unknown = "error",
    ) -> pl.DataFrame:
        """The `k` likeliest items of a subject's next set, or of every subject's if none is named.

        A set is a subject's events at one time, or those that share a set id. `probability` is the chance that
        the item is in the next one, whenever that comes, and `expected_size` is the number of distinct items to
        expect in it. The options below remove rows and change neither. `containing` and `exclude` hold for all
        queries, or give a list for each.

        Args:
            queries: A table or file of queries, in place of the keywords.
            subject: Whose set. By default, everyone's.
            relation: Ask about the next set that has events of this relation, and about those events only.
            time: Where the asker stands: only earlier events count. By default, just after the latest.
            containing: Items that the set is known to hold. The answer is the rest of it. Without a subject, it is
                the set of someone unknown.
            new_only: Leave out items that the subject has had before.
            exclude: Names to leave out.
            unknown: "fallback" answers for a name without history, and marks the rows `unknown`.
        """
        part = self.answerer("next_set")
        k = whole_number("k", k)
        if queries is None and subject is None and containing is not None:
            subject = [None] * (len(containing) if one_for_each(containing) else 1)
        asked = resolve(self.store, queries, {"subject": subject, "relation": relation, "time": time}, unknown)
        if (given := self._given(asked, containing, unknown)) is not None:
            nobody = asked.rows.subject == OPEN
            rows = asked.rows.having("subject", np.where(nobody, np.int32(UNKNOWN), asked.rows.subject))
            asked = replace(asked, rows=rows, fallback=asked.fallback | nobody)
        elif queries is None and subject is None:
            asked = self._for_every_subject(asked)
        asked.require("subject")
        history = self.store.history
        rows = asked.rows._replace(object=np.full(asked.rows.size, OPEN, np.int32))
        tests = [listed(self.store, asked, "object", "exclude", exclude, unknown)]
        tests.append(seen_before(history, rows, "object", True) if new_only else None)

        def barred(which: Ints, items: Ints) -> Bools:
            return np.logical_or.reduce([test(which, items) for test in tests if test is not None])

        (query, items, scores), sizes = next_items(
            part, history, rows._replace(time=asked.ticks), k, barred if any(tests) else None, given
        )
        names = echo(self.store, asked, query, {"object": items})
        return pl.DataFrame(
            [
                pl.Series("query", query),
                pl.Series("rank", ranks_within(query)),
                *names[:3],
                pl.Series("probability", np.exp(scores, dtype=np.float64)),
                pl.Series("expected_size", sizes[query]),
                *names[3:],
                *self._marks(asked, query),
            ]
        )

    def _given(self, asked: ResolvedQueries, containing: Names, unknown: Unknown) -> Ints | None:
        """[Q, G] the distinct items that each query's set holds, padded."""
        lists = listed_ids(self.store, asked, "object", "containing", containing, unknown)
        if lists is None:
            return None
        if not hasattr(self.answerer("next_set"), "complete"):
            raise ForetellError(f"The {self.name} model cannot complete a set. The evidence model can.", "containing")
        distinct = [np.unique(ids) for ids in (lists if isinstance(lists, list) else [lists])]
        given = np.full((len(distinct), max(map(len, distinct))), PADDING, np.int32)
        for row, ids in zip(given, distinct, strict=True):
            row[: len(ids)] = ids
        return np.broadcast_to(given, (asked.rows.size, given.shape[1]))

    def _for_every_subject(self, asked: ResolvedQueries) -> ResolvedQueries:
        """The one query in `asked`, put for each subject that had a set (of its relation) before its time."""
        if asked.rows.size != 1:
            raise ForetellError("To ask about every subject, give one relation and one time at most.")
        history, relation, time = self.store.history, int(asked.rows.relation[0]), float(asked.rows.time[0])
        rows = set_queries(np.flatnonzero(participants(history).subjects.first_seen < time), time, relation)
        if relation != UNKNOWN:
            rows = rows.take(np.less(*sequences(history).spans(rows)))
        return asked.repeated(rows)
