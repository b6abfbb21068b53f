"""`expect` and `explain_expect`: how many and how much, for any group."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import ForetellError, whole_number
from foretell.data.durations import Duration
from foretell.data.events import NAMES
from foretell.data.rows import OPEN
from foretell.forecaster import expect_record
from foretell.forecaster.expect_numbers import numbers
from foretell.forecaster.expect_question import CountQuestion, hierarchy_at
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import ResolvedQueries, echo, resolve
from foretell.forecaster.questions import Names, Unknown
from foretell.results.expectation import Expectation
from foretell.tasks.expect import selection
from foretell.tasks.expect.hierarchy import Hierarchy, distinct_rows

T = TypeVar("T")

MAX_TIMES = 100
"""Among the queries of one call. Each is learned anew."""
MAX_CHECKS = 52

_EXPLAINED = 4  # rows
_PLOTTED_STEPS = 24


class _Recent:
    """The few values that were asked for last."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._values: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            value = self._values.get(key)
        value = make() if value is None else value
        with self._lock:
            value = self._values.setdefault(key, value)
            self._values.move_to_end(key)
            if len(self._values) > self._size:
                self._values.popitem(last=False)
        return value


class ExpectMethods(FittedModel):
    def expect(
        self,
        queries: Any = None,
        *,
        within: Duration,
        subject: Names = None,
        relation: Names = None,
        object: Names = None,
        where: Any = None,
        by: Names = None,
        of: Literal["events", "sets"] = "events",
        total: str | None = None,
        every: Duration | None = None,
        after: Duration = 0,
        time: Any = None,
        unknown: Unknown = "error",
    ) -> pl.DataFrame:
        """How many events to expect within a horizon, and how much of a column, for all that match or for each group.

        A filter is one name, or a list that means any of them. From `start` to `end`, `probability` is the chance of
        at least one event, `count` is the mean number, and `count_low` and `count_high` are its 10% and 90% bounds.
        `usual` is the count at the mean rate since the record began. `total` has the same bounds.

        Args:
            by: A row for each subject, relation, object or value of a kept column that has matched so far. Without
                it there is one row, which includes newcomers.
            of: "sets" counts baskets or invoices in place of their lines.
            total: A kept numeric column to add up.
        """
        self.answerer("expect")
        asked = self._asked(queries, time, unknown)
        sides = {"subject": subject, "relation": relation, "object": object}
        question = CountQuestion.of(self.store, asked, sides, where, by, of, total, (within, every, after), unknown)
        return self._expected(question, asked)

    def explain_expect(
        self,
        *,
        within: Duration,
        subject: Names = None,
        relation: Names = None,
        object: Names = None,
        where: Any = None,
        by: Names = None,
        of: Literal["events", "sets"] = "events",
        total: str | None = None,
        every: Duration | None = None,
        after: Duration = 0,
        time: Any = None,
        unknown: Unknown = "error",
        checks: int = 4,
    ) -> Expectation:
        """An answer of `expect` with its track record, and for its largest rows their reasons, past and fan.

        Args:
            by: A row for each subject, relation, object or value of a kept column that has matched so far.
            of: "sets" counts baskets or invoices in place of their lines.
            total: A kept numeric column to add up.
            checks: In how many earlier windows to put the same question. Each costs as much as the answer.
        """
        self.answerer("expect")
        checks, asked = whole_number("checks", checks, 0, MAX_CHECKS), self._asked(None, time, unknown)
        sides = {"subject": subject, "relation": relation, "object": object}
        question = CountQuestion.of(self.store, asked, sides, where, by, of, total, (within, every, after), unknown)
        answer, clock = self._expected(question, asked), self.store.clock
        hierarchy, edges = self._hierarchy(asked.rows.time.item()), question.edges(asked.ticks.item())
        frame, rows = hierarchy.frame, question.rows(hierarchy.past, asked.rows)[0]
        counts = answer["count"].to_numpy().reshape(rows.size, len(edges) - 1).sum(axis=1)
        shown = np.argsort(-counts, kind="stable")[:_EXPLAINED]
        largest, whole = rows.take(shown), question.windows(edges[[0, -1]], frame.now)
        names = pl.DataFrame([pl.Series("row", shown), *question.names(largest)])

        reasons = [
            (int(row), *reason)
            for row in shown
            for reason in selection.reasons(hierarchy, rows.take(row[None]), whole, question.unit, counts[row]).items()
        ]
        step, steps = within if every is None else every, range(max(_PLOTTED_STEPS, 3 * len(edges)), -1, -1)
        back = np.concatenate([clock.later(np.array([frame.now]), step, "every", -count) for count in steps])
        back = back[back >= frame.start - 1e-6]
        came = expect_record.what_came(question, hierarchy, largest, clock.elapsed(back))
        past = _by_step(clock.times(back), shown, {name: came[name] for name in ("count", "total") if name in came})

        ahead = edges[-1] - asked.ticks.item()
        times = np.floor(frame.now - ahead * np.arange(checks, 0, -1))
        record = expect_record.checked(
            self, question, times[times >= frame.start + min(ahead, frame.span / 4)], hierarchy
        )
        return Expectation(
            title=self._title(question, sides, where),
            answer=answer,
            reasons=names.join(pl.DataFrame(reasons, _REASONS, orient="row"), "row", maintain_order="right"),
            track_record=pl.DataFrame() if record is None else expect_record.scores(record, self.name),
            past=names.join(past, "row", maintain_order="right"),
            checked=0 if record is None else record["tick"].n_unique(),
        )

    def _asked(self, queries: Any, time: Any, unknown: Unknown) -> ResolvedQueries:
        asked = resolve(self.store, queries, {"time": time}, unknown)
        if queries is None and asked.rows.size != 1:
            raise ForetellError("time takes one value. For several, give a table of queries.", "time")
        return asked

    def _recent(self, name: str, size: int) -> _Recent:
        return self.store.history.view(("expect", name), lambda *_: _Recent(size), self.training)

    def _hierarchy(self, now: float) -> Hierarchy:
        return self._recent("hierarchies", 2).get(now, lambda: hierarchy_at(self.store, now, self.training.seed))

    def _expected(self, question: CountQuestion, asked: ResolvedQueries) -> pl.DataFrame:
        """Queries that share a time and their open sides are answered together."""
        times, when = np.unique(asked.ticks, return_inverse=True)
        if len(times) > MAX_TIMES:
            raise ForetellError(f"Each time is learned anew, so the queries may have at most {MAX_TIMES}.", "time")
        kinds, kind = distinct_rows(np.column_stack([when, *(ids == OPEN for ids in asked.rows[:3])]))
        if not len(kinds):
            raise ForetellError("The table of queries has no rows.", "queries")
        parts = [self._of_like_queries(question, asked, np.flatnonzero(kind == each)) for each in range(len(kinds))]
        answer = pl.concat(parts).sort("query", maintain_order=True) if len(parts) > 1 else parts[0]
        query = answer["query"].to_numpy()
        marks = pl.DataFrame(self._marks(asked, query)).with_columns(
            pl.col("in_sample") & answer["in_sample"], pl.col("unknown") | question.has_unknown
        )
        answer = answer.drop("query", "in_sample").hstack(marks)
        if asked.table is None:
            return answer
        echoed = [column for column in echo(self.store, asked, query, {}) if column.name not in answer]
        return pl.DataFrame([pl.Series("query", query), *echoed]).hstack(answer)

    def _of_like_queries(self, question: CountQuestion, asked: ResolvedQueries, which: Ints) -> pl.DataFrame:
        queries, edges = asked.rows.take(which), question.edges(float(asked.ticks[which[0]]))

        def answer() -> pl.DataFrame:
            hierarchy = self._hierarchy(float(queries.time[0]))
            rows, of_row, of_query = question.rows(hierarchy.past, queries)
            found = numbers(question, hierarchy, rows, edges, self.answerer("when") if "when" in self.tasks else None)
            table = _by_step(self.store.clock.times(edges), np.arange(rows.size), found.columns)
            names = [column.gather(table["row"]) for column in question.names(rows)]
            table = pl.DataFrame(
                [*names[: len(question.by)], *table.drop("row"), *names[len(question.by) :]]
            ).with_columns(query=of_row[table["row"].to_numpy()], in_sample=found.used_weights)
            if len(which) == 1:
                return table.with_columns(query=pl.lit(which[0], pl.Int64))
            pairs = pl.DataFrame({"query": of_query, "query.own": which})
            return pairs.join(table, "query", maintain_order="left_right").drop("query").rename({"query.own": "query"})

        if asked.table is not None:
            return answer().select(pl.exclude("query"), "query")
        return self._recent("answers", 4).get((question.key(), edges.tobytes(), queries.time.item()), answer)

    def _title(self, question: CountQuestion, sides: dict[str, Any], where: Any) -> str:
        def words(value: Any) -> str:
            values = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
            return " or ".join(map(str, values)) if len(values) <= 3 else f"any of {len(values)}"

        filters = {**{side: sides[side] for side in NAMES if sides[side] is not None}, **(where or {})}
        title = "Sets" if question.unit else "Events"
        title += f" with {', '.join(f'{name} {words(value)}' for name, value in filters.items())}" * bool(filters)
        return title + f" by {' and '.join(name.rpartition('.')[2] for name in question.by)}" * bool(question.by)


_REASONS = {"row": pl.Int64, "reason": pl.String, "count": pl.Float64}


def _by_step(edges: pl.Series, rows: Ints, values: dict[str, Floats]) -> pl.DataFrame:
    """A line for each of `rows` and each step, from `values` that are [rows, steps]."""
    step = np.tile(np.arange(max(len(edges) - 1, 0)), len(rows))
    columns = {
        "row": np.repeat(rows, max(len(edges) - 1, 0)),
        "start": edges.gather(step),
        "end": edges.gather(step + 1),
    }
    table = pl.DataFrame(columns | {name: each.ravel() for name, each in values.items()})
    return table.with_columns(pl.col("^count_(low|high)$").cast(pl.Int64))
