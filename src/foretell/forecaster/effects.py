"""`effects`: what an event will cause, and the cases and paths behind that."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from foretell.base.arrays import ranks_within
from foretell.base.errors import ForetellError, whole_number
from foretell.base.progress import notice
from foretell.base.threads import thread_map
from foretell.forecaster.causes import ResolvedCause, each_cause, resolve_cause
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import in_query
from foretell.forecaster.questions import Names, Unknown
from foretell.graph.ranking import TopK, top_k
from foretell.tasks.effects.question import EffectAnswer, EffectModel

if TYPE_CHECKING:
    from foretell.results.cases import Cases


class EffectMethods(FittedModel):
    def effects(
        self,
        cause: Any,
        relation: Names = None,
        properties: Names = None,
        k: int = 10,
        *,
        time: Any = None,
        unknown: Unknown = "error",
    ) -> pl.DataFrame:
        """The `k` likeliest values of each property of an unseen event that `cause` leads to.

        It supposes that there is such an effect, and that it has these properties. `probability` is the chance
        that one of the effect's values for the property, drawn at random, is this one.

        Args:
            cause: The name of a known event, or a dict of a new one's properties, each with a value or a list.
                For many queries, a list of those; or a table with a `cause` column, or a column for each property.
            relation: What leads from the cause to the effect. By default, every causal relation in the data.
            properties: The relations to predict. By default, those that similar cases' effects have.
            time: Where the asker stands: only earlier events count. By default, just after the latest.
            unknown: "fallback" leaves out names without history, and marks the rows `unknown`.
        """
        self.answerer("effects")
        k = whole_number("k", k)
        queries = each_cause(cause, relation, time)
        if not queries:
            raise ForetellError("There is no cause to ask about.", "cause")

        def ask(query: int) -> pl.DataFrame:
            cause, relation, time = queries[query]
            try:
                resolved = resolve_cause(self.store, self.settings, cause, relation, properties, time, unknown)
            except ForetellError as error:
                in_query(error, query, len(queries))
                raise
            answer, top = self._rank_effects(resolved, k)
            for remark in self._remarks(resolved, answer):
                notice(f"Query {query}: {remark}" if len(queries) > 1 else remark)
            return self._effects_table(resolved, top).insert_column(0, pl.lit(query, pl.Int64).alias("query"))

        return pl.concat(thread_map(ask, range(len(queries))), how="vertical_relaxed")

    def explain_effects(
        self,
        cause: Any,
        relation: Names = None,
        properties: Names = None,
        k: int = 5,
        *,
        time: Any = None,
        unknown: Unknown = "error",
    ) -> "Cases":
        """The answer of `effects` for one cause, with its cases and paths: as tables, text and a page.

        Args:
            relation: What leads from the cause to the effect. By default, every causal relation in the data.
        """
        from foretell.forecaster.cases import show_cases

        self.answerer("effects")
        k = whole_number("k", k)
        queries = each_cause(cause, relation, time)
        if len(queries) != 1:
            raise ForetellError(f"Cases are shown for one cause at a time, not {len(queries):,}.", "cause")
        cause, relation, time = queries[0]
        resolved = resolve_cause(self.store, self.settings, cause, relation, properties, time, unknown)
        answer, top = self._rank_effects(resolved, k)
        table = self._effects_table(resolved, top)
        return show_cases(self.store, resolved, answer, top, table, self._remarks(resolved, answer))

    def _rank_effects(self, resolved: ResolvedCause, k: int) -> tuple[EffectAnswer, TopK]:
        part: EffectModel = self.answerer("effects")
        k = min(k, self.store.history.entities)
        answer = part.effects(resolved.graph, resolved.question, k)
        times = np.repeat(resolved.asked.rows.time, len(resolved.question.properties))
        return answer, top_k(answer.ranking.checked(), k, self.store.history.known_ids["object"], times)

    def _effects_table(self, resolved: ResolvedCause, top: TopK) -> pl.DataFrame:
        store, stated = self.store, resolved.graph.meanings.stated
        relations = np.array([stated(p)[0] for p in resolved.question.properties.tolist()], np.int32)[top.query]
        return pl.DataFrame(
            [
                store.names("relation", relations),
                pl.Series("rank", ranks_within(top.query)),
                store.names("object", top.id),
                pl.Series("probability", np.exp(top.score, dtype=np.float64)),
                *store.labels("relation", relations),
                *store.labels("object", top.id),
                *self._marks(resolved.asked, np.zeros(len(top.id), np.int64)),
            ]
        )

    def _remarks(self, resolved: ResolvedCause, answer: EffectAnswer) -> list[str]:
        """Where the answer has little to stand on."""
        graph, (_, link, properties, _) = resolved.graph, resolved.question
        lacking = [p for p in properties.tolist() if not graph.values_of_effects(link, p).holders]
        names = ", ".join(repr(self.store.relations.display(graph.meanings.stated(p)[0])) for p in lacking)
        remarks = [f"Past effects lack {names}, so the values there rest on other entities."] * bool(lacking)
        if len(lacking) < len(properties) and not answer.cases.similarity.any():
            remarks.append("No past cause resembles this one, so the answer rests on effects in general.")
        return remarks
