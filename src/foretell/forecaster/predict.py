"""`predict`: who or what is next."""

from typing import Any

import numpy as np
import polars as pl

from foretell.base.arrays import Ints, ranks_within
from foretell.base.errors import ForetellError, whole_number
from foretell.data.events import NAMES
from foretell.data.rows import OPEN, Side
from foretell.forecaster.choices import allowing, listed, seen_before
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import ResolvedQueries, echo, in_query, resolve
from foretell.forecaster.questions import Names, Unknown
from foretell.graph.ranking import Allowed, Ranking, TopK, top_k
from foretell.tasks.predict.ranker import ask


class PredictMethods(FittedModel):
    def predict(
        self,
        queries: Any = None,
        *,
        subject: Any = None,
        relation: Any = None,
        object: Any = None,
        time: Any = None,
        k: int = 10,
        new_only: bool = False,
        exclude: Names = None,
        candidates: Names = None,
        include_known: bool = False,
        unknown: Unknown = "error",
    ) -> pl.DataFrame:
        """The `k` likeliest values of the part that each query leaves out.

        `probability` is the chance that a value is the missing part of an event drawn from those that match
        the query at `time`. Over all known values and "someone new" it sums to 1. The options below remove
        rows and do not change the others' probabilities. `exclude` and `candidates` hold for all queries, or
        give a list for each.

        Args:
            queries: A table or file of queries, in place of the keywords.
            time: Where the asker stands: only earlier events count. By default, just after the latest.
            new_only: Leave out entities that have met the given one before, by any relation.
            exclude: Names to leave out.
            candidates: The only names to consider.
            include_known: On facts, also list those that the graph already has.
            unknown: "fallback" answers for a name without history, and marks the rows `unknown`.
        """
        self.answerer("predict")
        k = whole_number("k", k)
        keywords = {"subject": subject, "relation": relation, "object": object, "time": time}
        asked = resolve(self.store, queries, keywords, unknown)
        history, open_side = self.store.history, self._open_sides(asked)
        found: list[TopK] = []
        sides: tuple[Side, ...] = NAMES
        for place in np.unique(open_side).tolist():
            side = sides[place]
            barred = [listed(self.store, asked, side, "exclude", exclude, unknown)]
            if new_only or (history.kind == "facts" and not include_known):
                barred.append(seen_before(history, asked.rows, side, new_only and side != "relation"))
            only = listed(self.store, asked, side, "candidates", candidates, unknown)
            found += self._top_answers(asked, np.flatnonzero(open_side == place), side, k, only, barred)

        query, ids, scores = TopK.joined(found)
        answers = {name: np.where(open_side[query] == place, ids, OPEN) for place, name in enumerate(NAMES)}
        names = echo(self.store, asked, query, answers)
        head = [pl.Series("query", query), pl.Series("rank", ranks_within(query))]
        probability = pl.Series("probability", np.exp(scores, dtype=np.float64))
        return pl.DataFrame([*head, *names[:3], probability, *names[3:], *self._marks(asked, query)])

    def _open_sides(self, asked: ResolvedQueries) -> Ints:
        """For each query, the place in NAMES of the one part that it leaves out."""
        left_out = np.array(asked.rows[:3]) == OPEN
        wrong = np.flatnonzero(left_out.sum(axis=0) != 1)
        if len(wrong):
            wanted = "two of subject, relation and object" if self.store.has_relations else "subject or object"
            error = ForetellError(f"The question must give exactly {wanted}; predict finds the other.", "subject")
            raise in_query(error, wrong[0], asked.rows.size)
        return left_out.argmax(axis=0)

    def _top_answers(
        self,
        asked: ResolvedQueries,
        chosen: Ints,
        side: Side,
        k: int,
        only: Allowed | None,
        barred: list[Allowed | None],
    ) -> list[TopK]:
        history, rows = self.store.history, asked.rows.take(chosen)

        def top(which: Ints, ranking: Ranking) -> TopK:
            allowed = allowing(only, barred, chosen[which])
            found = top_k(ranking, k, history.known_ids[side], rows.time[which], allowed)
            return found._replace(query=chosen[which][found.query])

        return ask(self.answerer("predict"), history, rows, side, top)
