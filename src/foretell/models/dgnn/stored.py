"""How DGNN is stored."""

from foretell.base.stored import FLAG, NUMBER, SEED, Array, Count, Given, Ids, PartFormat, Record, Stored, Whole
from foretell.models.dgnn.settings import DGNN
from foretell.models.dgnn.steps import GROUPS
from foretell.tasks.stored import SOFTMAX_CALIBRATION, trained


def _content(settings: DGNN) -> Record:
    size, neighbours = settings.size, settings.neighbours * settings.propagation
    weights: dict[str, Stored] = {
        "owners": Ids("i8", "identities", below="entities"),
        "identities": Array("f4", "identities", size),
        "merge": Array("f4", 3 * size, size),
        "merge_bias": Array("f4", size),
        "interact": Array("f4", 2 * size, size),
        "interact_bias": Array("f4", size),
        "relations": Array("f4", "fitted+1", size),
        "short": Array("f4", 2, size, size),
        "short_bias": Array("f4", 2, size),
        "gates": Array("f4", 2, 2 * size, 4 * size),
        "gate_bias": Array("f4", 2, 4 * size),
        "messages": Array("f4", size, GROUPS * size),
        "ageing": Array("f4", 3 * size, size),
        "ageing_bias": Array("f4", size),
        "projections": Array("f4", 2, size, size),
        "projection_bias": Array("f4", 2, size),
        "roles": Array("f4", 2, "fitted+1", size),
        "loop": Array("f4"),
    }
    stream = Record(
        cells=Array("f4", "nodes", 2, size),
        hiddens=Array("f4", "nodes", 3, size),
        contacts=Record(
            last=Array("f8", "nodes"),
            partners=Ids("i4", "nodes", 2, neighbours, least=-1, below="nodes"),
            met=Array("f8", "nodes", 2, neighbours),
        ),
        seed=SEED.optional(),
        events=Whole(),
        time=NUMBER,
        nodes=Whole(0, "nodes"),
    )
    return Record(
        settings=Given(settings),
        shape=Record(relations=Count("fitted<=relations"), identities=Count("identities"), undirected=FLAG),
        fading=Record(rate=NUMBER, threshold=NUMBER),
        seed=SEED,
        trained=trained(weights),
        calibration=SOFTMAX_CALIBRATION,
        fitted=stream.optional(),
    )


NETWORK = PartFormat(revision=1, content=_content)
