"""How the part for `when` and `outlook` is stored."""

import numpy as np

from foretell.base.stored import FLAG, Array, Given, Ids, PartFormat, Record, Several, Value, ascending
from foretell.models.evidence.events.stored import STATISTICS, serves
from foretell.models.evidence.timing.delays import KNOTS
from foretell.models.evidence.timing.forecast import FEATURES, FIXED_OUTPUTS
from foretell.models.evidence.timing.mixture import TERMS
from foretell.models.evidence.timing.patterns import CLASSES
from foretell.tasks.stored import FOLLOW_UPS, INTERVALS, head

_NETWORK = Record(
    mixture=Record(weights=Array("f4", CLASSES, 3, TERMS)),
    heads=Several(head(len(FEATURES), "tokens", "contexts", f"intervals+{FIXED_OUTPUTS}")),
    trust=Array("f4", CLASSES),
)

_POSITIVE = Value(float).where(lambda value: 0 < value < np.inf)
_RATES = Record(shape=_POSITIVE, mean=_POSITIVE)
_COUNTED = Record(
    cycles=Record(hours=Array("f4", 24), days=Array("f4", 32), monthly=FLAG, months=Array("f4", 12)),
    delays=Record(
        steps=Ids("i8", "steps", below=2**47).where(ascending),
        keys=Ids("i8", "delays", below=2**50).where(ascending),
        waits=Array("f8", "delays", KNOTS),
        shares=Array("f8", "delays", KNOTS).where(lambda shares: np.all((shares >= 0) & (shares < 1))),
        hits=Array("f4", "delays"),
        halved=Given(False),
    ),
    triple_rates=_RATES,
    role_rates=_RATES,
    peers=Array("f8", "peers", 3),
    loops=FLAG,
)

TIMING = PartFormat(
    revision=5,
    features=FEATURES.names,
    content=Record(
        statistics=STATISTICS,
        counted=_COUNTED,
        follow_ups=FOLLOW_UPS,
        edges=INTERVALS["edges"],
        triples=_NETWORK,
        open=_NETWORK,
    ).where(lambda part: all(serves(each, part.statistics) for each in part.triples.heads + part.open.heads)),
)
