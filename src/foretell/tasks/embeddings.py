"""What a model gives in order to answer `embeddings` and `nearest`."""

from typing import Protocol

from foretell.base.arrays import Floats, Ints


class Embeddings(Protocol):
    """What a part's `embed(history, time)` gives, for `embeddings` and `nearest`."""

    entities: Floats
    normals: Floats
    translations: Floats

    def closeness(self, entity: Ints, relation: Ints) -> Floats:
        """[Q, E]: minus the squared distance of every entity, as each relation sees it or, for −1, in all of space."""
