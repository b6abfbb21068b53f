"""How the part for timed events is stored."""

from typing import Any

import numpy as np

from foretell.base.stored import FINITE, FLAG, Array, Given, Ids, PartFormat, Record, Whole
from foretell.models.evidence.events.batch import CANDIDATES
from foretell.models.evidence.events.describe import MOST_EMBEDDED, MOST_STEPS
from foretell.models.evidence.events.features import FEATURES, SOURCES
from foretell.models.evidence.events.rules import AGES, OTHERS
from foretell.models.evidence.events.sources import MANY_PEERS
from foretell.tasks.stored import FOLLOW_UPS, head

RULE_COLUMNS = f"2*common+{2 + OTHERS}"  # "common" relations have a slot each, and the others share one

STATISTICS = Record(
    rules=Record(
        rates=Array("f4", "2*common+2", RULE_COLUMNS, AGES),
        usual=Array("f4", "2*common+2", AGES),
        slots=Ids("i4", "slotted<=relations", below="common+1"),
        ages=Array("f8", AGES).where(lambda ages: ages[-1] == np.inf),  # which ends every search for a band
    ),
    blend=Array("f4", 3, SOURCES),
    peers=Ids("i4", 2, below=MANY_PEERS + 1),
    bipartite=FLAG,
    loops=FLAG,
    steps=Ids("i4", "known<=entities", below=MOST_STEPS + 1),
    busiest=Ids("i4", "known<=entities", below=MOST_EMBEDDED + 1),
    day=FINITE.where(lambda day: day == 0 or day > 1 / 7),  # these two give a weekday, which is an index
    monday=FINITE.where(lambda monday: abs(monday) < 1e30),
    epoch=FINITE,
)


def serves(head: Any, statistics: Any) -> bool:
    """Whether the head has a row for each token and context that the statistics can give."""
    return bool((head.shape.tokens, head.shape.contexts) == (statistics.token_count, statistics.context_count))


def _ranker(for_relation: bool) -> Record:
    return Record(
        head=head(len(FEATURES), "tokens", "contexts"),
        candidates=Whole(2, 1024),
        for_relation=Given(for_relation),
        tuning=Record(values=Array("f4", 2, "2*common+3", 1 + CANDIDATES)),
    )


EVENTS = PartFormat(
    revision=2,
    features=FEATURES.names,
    content=Record(
        statistics=STATISTICS,
        entities=_ranker(for_relation=False),
        relations=_ranker(for_relation=True),
        follow_ups=FOLLOW_UPS,
    ).where(lambda part: serves(part.entities.head, part.statistics) and serves(part.relations.head, part.statistics)),
)
