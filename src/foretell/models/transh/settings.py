"""Settings of TransH."""

from dataclasses import dataclass

from foretell.base.errors import choose, number, switch, whole_number

_STEPS = 30_000_000
_FEWEST_EPOCHS, _SMALL_GRAPH_EPOCHS, _MOST_EPOCHS = 30, 80, 400
_FEWEST_NEGATIVES, _MOST_NEGATIVES = 4, 32


@dataclass(frozen=True)
class TransH:
    """`TransH(negatives=1, pull=0)` has the loss of the paper."""

    size: int = 100
    """The length of each vector."""
    epochs: int | None = None
    """Passes over the facts. By default from 30 to 400: fewer for a large graph, to stay near 30 million steps,
    and for a small one, which would be learned by heart."""
    rate: float = 0.15
    """The first epoch's learning rate. It falls to 0 along a parabola."""
    margin: float = 0.6
    """How much further off a false fact should be than a true one."""
    penalty: float = 1.0
    """C, the weight of the soft constraints: entities within the unit ball, and translations within their planes."""
    pull: float = 0.2
    """Extra weight on the true fact's distance, which draws a sparse graph together."""
    negatives: int | None = None
    """How many false facts are drawn for each true one. The step is taken against the nearest. By default, one
    for every 100 entities, and from 4 to 32."""
    sampling: str = "bern"
    """Which end to replace: "bern" prefers the one that has fewer true values, and "unif" has no preference."""
    projection: bool = True
    """Without it, the model is TransE."""

    def __post_init__(self) -> None:
        whole_number("size", self.size, most=4096)
        if self.epochs is not None:
            whole_number("epochs", self.epochs, most=100_000)
        if self.negatives is not None:
            whole_number("negatives", self.negatives, most=4096)
        number("rate", self.rate, most=0.5, positive=True)
        number("margin", self.margin, most=100, positive=True)
        number("penalty", self.penalty, most=100)
        number("pull", self.pull, most=10)
        choose("sampling", self.sampling, ("bern", "unif"))
        switch("projection", self.projection)

    def epochs_for(self, facts: int) -> int:
        enough = min(max(int(3 * facts**0.5), _SMALL_GRAPH_EPOCHS), _MOST_EPOCHS)
        return self.epochs or min(max(_STEPS // facts, _FEWEST_EPOCHS), enough)

    def negatives_for(self, entities: int) -> int:
        return int(self.negatives or min(max(entities // 100, _FEWEST_NEGATIVES), _MOST_NEGATIVES))
