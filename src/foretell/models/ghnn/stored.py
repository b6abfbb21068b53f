"""How GHNN is stored."""

from foretell.base.stored import NUMBER, Array, Count, PartFormat, Record, Stored
from foretell.models.ghnn.cell import GATES
from foretell.models.ghnn.settings import GHNN
from foretell.models.ghnn.timing import FEATURES
from foretell.tasks.stored import HAZARD_OUTPUTS, INTERVALS, SOFTMAX_CALIBRATION, head, trained


def _content(settings: GHNN) -> Record:
    size, gates = "size", f"{GATES}*size"
    weights: dict[str, Stored] = {
        "entities": Array("f4", "known", size),
        "relations": Array("f4", "directed", size),
        "pace": Array("f4", size),
        "entity_counts": Array("f4", "known"),
        "relation_counts": Array("f4", "directed"),
        "link.weight": Array("f4", size, "3*size"),
        "link.bias": Array("f4", size),
        "clock.weight": Array("f4", 1, size),
        "clock.bias": Array("f4", 1),
    }
    for direction in ("directions.0", "directions.1"):
        weights[f"{direction}.neighbours"] = weights[f"{direction}.cell.recurrent"] = Array("f4", size, gates)
        weights[f"{direction}.given.weight"] = Array("f4", gates, "2*size")
        weights[f"{direction}.given.bias"] = Array("f4", gates)
    return Record(
        shape=Record(
            entities=Count("known<=entities"),
            relations=Count("directed<=2*relations"),
            size=Count(size),
            steps=Count(settings.steps),
        ),
        trained=trained(weights),
        calibration=SOFTMAX_CALIBRATION,
        timing=Record(
            grid=Record(**INTERVALS, trained_until=NUMBER),
            head=head(len(FEATURES), outputs=HAZARD_OUTPUTS),
        ).optional(),
    )


NETWORK = PartFormat(revision=1, features=FEATURES.names, content=_content)
