"""Settings of DGNN."""

from dataclasses import dataclass

from foretell.base.errors import number, switch, whole_number
from foretell.learning.neural.settings import NeuralSettings

_LIMITS = {"size": 1024, "batch": 100_000, "negatives": 1000, "neighbours": 1000}
_SWITCHES = ("softmax", "interact", "update", "merge", "propagation", "decay", "threshold", "attention")


@dataclass(frozen=True, kw_only=True)
class DGNN(NeuralSettings):
    epochs: int = 5
    patience: int = 2
    size: int = 64
    batch: int = 200
    """Consecutive events in one step of training; fewer on small data. Gradients stop at a batch's edge."""
    negatives: int = 10
    """Random nodes that stand against each end of each event."""
    neighbours: int = 32
    """How many of a node's latest sources, and of its latest targets, an event can reach."""
    horizon: float = 0.25
    """The threshold τ, as a share of the fitted time span."""
    softmax: bool = True
    """Whether the loss is a softmax over a link and its negatives, or else binary cross-entropy."""
    repeats: float = 1.0
    """The weight of an event whose subject has had that object before. 0 trains for new links alone."""
    identities: int = 20_000
    """How many of the most active nodes have their identity vector learned. The others keep a random one."""

    interact: bool = True
    """Off: an event is the mean of its two nodes' summaries, without weights."""
    update: bool = True
    """Off: the two nodes' own states stay as they are."""
    merge: bool = True
    """Off: a summary is the sum of the source state, the target state and the identity, without weights."""
    propagation: bool = True
    """Off: an event reaches no neighbours."""
    decay: bool = True
    """Off: g(Δ) is 1."""
    threshold: bool = True
    """Off: an event reaches neighbours however long ago they were met."""
    attention: bool = True
    """Off: the neighbours in a group have equal weights."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, most in _LIMITS.items():
            whole_number(name, getattr(self, name), most=most)
        number("horizon", self.horizon)
        number("repeats", self.repeats)
        whole_number("identities", self.identities, least=0)
        for name in _SWITCHES:
            switch(name, getattr(self, name))
