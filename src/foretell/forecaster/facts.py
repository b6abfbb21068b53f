"""Questions about facts: whether one is true, which are doubtful or missing, and their embeddings."""

from typing import Any, Literal

import numpy as np
import polars as pl

from foretell.base.arrays import Ints
from foretell.base.errors import ForetellError, choose, whole_number
from foretell.data.events import NAMES
from foretell.data.rows import Side
from foretell.forecaster.choices import listed, listed_ids
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import echo, resolve
from foretell.forecaster.questions import Names, Unknown
from foretell.graph.lookup import have_happened
from foretell.graph.triples import first_rows
from foretell.tasks.check import verdicts_of
from foretell.tasks.embeddings import Embeddings
from foretell.tasks.suggest import missing_facts


class FactMethods(FittedModel):
    def check(
        self,
        queries: Any = None,
        *,
        subject: Any = None,
        relation: Any = None,
        object: Any = None,
        time: Any = None,
        unknown: Unknown = "error",
    ) -> pl.DataFrame:
        """The `probability` that each fact is true, and whether its relation's threshold finds it `plausible`.

        The probability holds for facts like the labelled ones that the model was fitted with. Without those, it
        holds where half of the facts are true and the others are mistaken, but not absurd. `known` says
        that the graph has the fact, which is not taken as proof. One that `update` has `rejected` gets 0.

        Args:
            queries: A table or file of facts, in place of the keywords.
            time: Where the asker stands, if the model has timed events.
            unknown: "fallback" answers for a name without history, and marks the row `unknown`.
        """
        checker, history = self.answerer("check"), self.store.history
        keywords = {"subject": subject, "relation": relation, "object": object, "time": time}
        asked = resolve(self.store, queries, keywords, unknown)
        asked.require(*NAMES)
        query = np.arange(asked.rows.size)
        rejected = self.store.denials.has(asked.rows)
        probability, plausible = verdicts_of(checker, history, asked.rows).scaled(1.0 - rejected)
        names = echo(self.store, asked, query, {})
        verdicts = [
            pl.Series("probability", probability, pl.Float64),
            pl.Series("plausible", plausible),
            pl.Series("known", have_happened(history, asked.rows)),
            pl.Series("rejected", rejected),
        ]
        return pl.DataFrame([pl.Series("query", query), *names[:3], *verdicts, *names[3:], *self._marks(asked, query)])

    def doubtful(self, k: int = 20, *, relation: Names = None) -> pl.DataFrame:
        """The `k` facts of the model's own graph that the others support least, each with its source `row`.

        Args:
            relation: Look only at this relation, or at these.
        """
        checker, history = self.answerer("check"), self.store.history
        k = whole_number("k", k)
        numbers = first_rows(history.rows, history.layout.undirected)
        asked = resolve(self.store, None, {})
        if wanted := listed(self.store, asked, "relation", "relation", relation, "error"):
            numbers = numbers[wanted(np.zeros(1, int), history.rows.relation[numbers][None])[0]]
        facts = history.rows.take(numbers)._replace(time=np.repeat(asked.rows.time, len(numbers)))
        audits = hasattr(checker, "audit")
        probability, plausible = checker.audit(history, facts) if audits else verdicts_of(checker, history, facts)
        least = np.argsort(probability, kind="stable")[:k]
        table = self.store.table(numbers[least])
        return table.select(
            pl.Series("rank", np.arange(1, len(least) + 1)),
            *NAMES,
            pl.Series("probability", probability[least], pl.Float64),
            pl.Series("plausible", plausible[least]),
            pl.exclude(*NAMES, "time"),
        )

    def suggest(
        self, k: int = 100, *, subject: Names = None, relation: Names = None, object: Names = None
    ) -> pl.DataFrame:
        """The `k` likeliest facts that the graph lacks, each with the `probability` that `check` gives it.

        To accept or reject them, add a true/false `label` column and pass the table to `update`.

        Args:
            subject: Only facts of this subject, or of these.
            relation: Only facts of this relation, or of these.
            object: Only facts with this object, or with these.
        """
        checker, store, k = self.answerer("check"), self.store, whole_number("k", k)
        asked = resolve(store, None, {})
        only: dict[Side, Ints] = {}
        given: dict[Side, Names] = {"subject": subject, "relation": relation, "object": object}
        for side, names in given.items():
            if (ids := listed_ids(store, asked, side, side, names, "error")) is not None:
                only[side] = np.unique(ids)
        facts, (probability, plausible) = missing_facts(checker, store.history, k, only, store.denials.rows)
        return pl.DataFrame(
            [
                pl.Series("rank", np.arange(1, facts.size + 1)),
                *(store.names(side, getattr(facts, side)) for side in NAMES),
                pl.Series("probability", probability, pl.Float64),
                pl.Series("plausible", plausible),
                *(column for side in NAMES for column in store.labels(side, getattr(facts, side))),
            ]
        )

    def embeddings(self, of: Literal["entities", "relations"] = "entities") -> pl.DataFrame:
        """Each entity's `name` and `vector`, or each relation's `name`, `normal` and `translation`.

        The vectors are Array columns, so `.to_numpy()` on one gives a matrix.

        Args:
            of: Whose embeddings.
        """
        choose("kind of embedding", of, ("entities", "relations"), "of")
        store, known_ids = self.store, self.store.history.known_ids
        vectors = self._vectors()
        if of == "relations":
            ids = np.flatnonzero(known_ids["relation"].first_seen < np.inf)
            names = [store.names("relation", ids), *store.labels("relation", ids)]
            values = {"normal": vectors.normals[ids], "translation": vectors.translations[ids]}
        else:
            ids = np.flatnonzero(np.minimum(known_ids["subject"].first_seen, known_ids["object"].first_seen) < np.inf)
            names = [store.names("subject", ids), *store.labels("subject", ids)]
            values = {"vector": vectors.entities[ids]}
        table = pl.DataFrame(dict(zip(("name", "label"), names, strict=False)))
        if of == "entities" and store.layout.bipartite:
            table = table.with_columns(
                side=pl.Series(np.where(known_ids["subject"].first_seen[ids] < np.inf, *NAMES[::2]))
            )
        return table.hstack(pl.DataFrame(values))

    def _vectors(self) -> Embeddings:
        for part in self.parts.values():
            if hasattr(part, "embed"):
                return part.embed(self.store.history, np.inf)
        raise ForetellError(f"This {self.name} model has no embeddings. Fit the transh model to get them.")
