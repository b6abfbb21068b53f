"""How DNNTSP is stored."""

from foretell.base.stored import Array, Given, Ids, PartFormat, Record, Stored, ascending
from foretell.models.dnntsp.settings import DNNTSP
from foretell.tasks.stored import trained


def _content(settings: DNNTSP) -> Record:
    number, vector, matrix = (Array("f4", *[settings.size] * axes) for axes in range(3))
    weights: dict[str, Stored] = {
        "common": vector,
        "items": Array("f4", "items", settings.size),
        "common_gate": number,
        "gates": Array("f4", "items"),
        "attention.pool": vector,
        **{f"attention.{name}.weight": matrix for name in ("query", "key", "value")},
        "output.weight": Array("f4", 1, settings.size),
        "output.bias": Array("f4", 1),
    }
    layer = {"linear.weight": matrix, "batches": number} | dict.fromkeys(("gain", "shift", "mean", "variance"), vector)
    weights |= {f"convolutions.{i}.{name}": array for i in range(settings.layers) for name, array in layer.items()}
    return Record(
        settings=Given(settings),
        items=Ids("i4", "items", below="entities").where(ascending),
        trained=trained(weights),
    )


NETWORK = PartFormat(revision=1, content=_content)
