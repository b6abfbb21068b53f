"""`predict`: who or what is next."""

from typing import Any

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Ints, ranks_within
from foretell.base.errors import ForetellError, whole_number
from foretell.data.events import NAMES
from foretell.data.rows import OPEN, Rows, Side
from foretell.forecaster.choices import allowing, itself, listed, seen_before
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import ResolvedQueries, as_series, echo, in_query, resolve
from foretell.forecaster.questions import Names, Unknown
from foretell.graph.ranking import Allowed, Ranking, TopK, top_k
from foretell.tasks.next_set.next_item import NextItemRanker, next_item
from foretell.tasks.predict.ranker import ForwardLooking, Ranker, ask


class PredictMethods(FittedModel):
    def predict(
        self,
        queries: Any = None,
        *,
        subject: Any = None,
        relation: Any = None,
        object: Any = None,
        time: Any = None,
        next: bool = False,
        k: int = 10,
        new_only: bool = False,
        exclude: Names = None,
        candidates: Names = None,
        include_known: bool = False,
        unknown: Unknown = "error",
    ) -> pl.DataFrame:
        """The `k` likeliest values of the part that each query leaves out.

        `probability` is the chance that a value is the missing part of an event drawn from those that match
        the query at `time`; or, with `next` or without a `time`, of the next event that matches, whenever it
        comes. Over all known values and "someone new" it sums to 1. The options below remove
        rows and do not change the others' probabilities. `exclude` and `candidates` hold for all queries, or
        give a list for each.

        Args:
            queries: A table or file of queries, in place of the keywords.
            time: Where the asker stands: only earlier events count. By default, just after the latest.
            next: Ask about the next matching event from `time` on, in place of one at that very time.
            new_only: Leave out entities that have met the given one before, by any relation, and the given one itself
                where nobody meets itself.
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
        upcoming = without_time(asked, time) | next
        found: list[TopK] = []
        sides: tuple[Side, ...] = NAMES
        for place in np.unique(open_side).tolist():
            side = sides[place]
            barred = [listed(self.store, asked, side, "exclude", exclude, unknown)]
            if new_only or (history.kind == "facts" and not include_known):
                barred.append(seen_before(history, asked.rows, side, new_only and side != "relation"))
            if new_only and side != "relation":
                barred.append(itself(history, asked.rows, side))
            if history.kind == "facts" and self.store.denials.rows.size:
                barred.append(self.store.denials.barring(asked.rows, side))
            only = listed(self.store, asked, side, "candidates", candidates, unknown)
            for later in np.unique(upcoming[open_side == place]).tolist():
                chosen = np.flatnonzero((open_side == place) & (upcoming == later))
                found += self._top_answers(asked, chosen, side, later, k, only, barred)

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
        upcoming: bool,
        k: int,
        only: Allowed | None,
        barred: list[Allowed | None],
    ) -> list[TopK]:
        ranker, rows = ranker_for(self, asked, side, upcoming)
        history, rows = self.store.history, rows.take(chosen)
        if isinstance(ranker, NextItemRanker):  # the same chances, without a score for every entity
            items = next_item(ranker.model, history, rows, k, allowing(only, barred, chosen))
            return [items._replace(query=chosen[items.query])]

        def top(which: Ints, ranking: Ranking) -> TopK:
            allowed = allowing(only, barred, chosen[which])
            found = top_k(ranking, k, history.known_ids[side], rows.time[which], allowed)
            return found._replace(query=chosen[which][found.query])

        return ask(ranker, history, rows, side, top)


def ranker_for(model: FittedModel, asked: ResolvedQueries, side: Side, upcoming: bool) -> tuple[Ranker, Rows]:
    """What answers `predict` for one side, about the next event or one at a time; and the rows to put to it."""
    part, until, sets = model.answerer("predict"), model.store.history.until, model.parts.get("sets")
    ahead = asked.rows._replace(time=np.where(asked.ticks > until, asked.ticks, asked.rows.time))
    if side == "object" and sets and (sets is part or (upcoming and getattr(sets, "answers_next", False))):
        return NextItemRanker(sets), asked.rows._replace(time=asked.ticks)
    if sets is part:
        reason = model.training.obstacles.get("rules", "Its events have no order between subjects.")
        raise ForetellError(f"This model can predict only the object. {reason}", side)
    return (part.asking(upcoming), ahead) if isinstance(part, ForwardLooking) else (part, asked.rows)


def without_time(asked: ResolvedQueries, time: Any) -> Bools:
    """Which queries were given no time, by the keyword `time` or by their table."""
    if time is None and (asked.table is None or "time" not in asked.table):
        return np.ones(asked.rows.size, bool)
    given = as_series("time", time) if time is not None or asked.table is None else asked.table["time"]
    return np.broadcast_to(given.is_null().to_numpy(), asked.rows.size)
