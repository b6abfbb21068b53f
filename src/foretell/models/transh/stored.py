"""How TransH is stored."""

from foretell.base.stored import SEED, Array, Given, Ids, PartFormat, Record
from foretell.models.transh.settings import TransH
from foretell.tasks.stored import FACT_CALIBRATION, RELATION_SCHEMA, SOFTMAX_CALIBRATION


def _content(settings: TransH) -> Record:
    size = settings.size
    return Record(
        space=Record(
            vectors=Record(
                entities=Array("f4", "known<=entities", size),
                normals=Array("f4", "fitted<=relations", size),
                translations=Array("f4", "fitted", size),
            ),
            counts=Ids("i8", "fitted", below=2**62),
            loops=Array("f8", "fitted"),
            typical=Array("f4", 2, "fitted", size),
        ),
        entities=SOFTMAX_CALIBRATION,
        relations=SOFTMAX_CALIBRATION,
        calibration=FACT_CALIBRATION,
        schema=RELATION_SCHEMA.optional(),
        settings=Given(settings),
        seed=SEED,
    )


VECTORS = PartFormat(revision=1, content=_content)
