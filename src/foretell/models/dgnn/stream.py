"""The running state of every node, and that state as of any time."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from foretell.base.arrays import Floats, Ints, grown
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.triples import lower_first
from foretell.models.dgnn import kernels
from foretell.models.dgnn.settings import DGNN
from foretell.models.dgnn.steps import RecentNeighbours, Steps, TimeDecay, Units, no_contacts, plan_steps

IDENTITY = 0.5  # the size of each entry of a random identity

_CHUNK = 256  # events
_SNAPSHOTS = 4


@dataclass
class NodeStates:
    """The states after the first `events` events. They start at zero."""

    cells: Floats
    """[N, 2, D] The source cell and the target cell."""
    hiddens: Floats
    """[N, 3, D] h: the source and the target hidden state, and the identity, which no event changes."""
    contacts: RecentNeighbours
    seed: int | None
    """For the random identity of a node that comes without one. With None it stays zero."""
    events: int = 0
    time: float = -np.inf
    """Of the last of those events."""
    nodes: int = 0
    """How many have had an event."""

    @classmethod
    def start(cls, settings: DGNN, owners: Ints, identities: Floats, seed: int | None) -> "NodeStates":
        """Before any event, with `identities` for the nodes `owners`."""
        nodes, size = int(owners.max(initial=-1)) + 1, settings.size
        hiddens = np.zeros((nodes, 3, size), np.float32)
        hiddens[owners, 2] = identities
        contacts = no_contacts(nodes, settings.neighbours * settings.propagation)
        return cls(np.zeros((nodes, 2, size), np.float32), hiddens, contacts, seed)

    def reserve(self, nodes: int) -> None:
        last, partners, met = self.contacts
        self.cells, self.hiddens = grown(self.cells, nodes), grown(self.hiddens, nodes)
        self.contacts = RecentNeighbours(grown(last, nodes, -np.inf), grown(partners, nodes, -1), grown(met, nodes))

    def admit(self, rows: Rows, reads: Ints, fading: TimeDecay) -> tuple[Steps, Floats]:
        """Note the next events, as `plan_steps` does, and give their new nodes an identity. No step is run yet."""
        ends = np.column_stack([rows.subject, rows.object]).ravel()
        new = list(dict.fromkeys(ends[self.contacts.last[ends] == -np.inf].tolist()))
        if new and self.seed is not None:
            # Drawn by order of appearance, which no later event changes, whereas an id depends on the order of arrival.
            own = self.hiddens[new, 2]
            rng = np.random.Generator(np.random.PCG64(self.seed).advance(self.nodes * own.shape[1]))
            drawn = np.copysign(IDENTITY, rng.random(own.shape) - 0.5)
            self.hiddens[new, 2] = np.where(own.any(axis=1, keepdims=True), own, drawn)
        self.events, self.time, self.nodes = self.events + rows.size, float(rows.time[-1]), self.nodes + len(new)
        return plan_steps(self.contacts, rows, reads, fading)


@dataclass(frozen=True)
class Dynamics:
    """The trained weights and settings by which events change the states."""

    units: Units
    fading: TimeDecay
    update: bool

    def advance(self, stream: NodeStates, rows: Rows) -> None:
        unseen = len(self.units.relations) - 1
        for chunk in track(chunks(rows.size, _CHUNK), "Replaying events"):
            some = rows.take(chunk)
            reads = np.empty((some.size, 0), np.int64)
            steps, _ = stream.admit(some._replace(relation=np.minimum(some.relation, unseen)), reads, self.fading)
            kernels.forward(self.units, stream.cells, stream.hiddens, steps, reads, self.update)


def in_order(rows: Rows, undirected: bool) -> Rows:
    """By time, and within one time by ids, so that the order of arrival makes no difference."""
    if undirected:
        rows = lower_first(rows)
    return rows.take(np.lexsort((rows.object, rows.relation, rows.subject, rows.time)))


class SeekableStream:
    """A stream that can stand at any time. It goes forward by running events, and back from a snapshot."""

    def __init__(self, dynamics: Dynamics, empty: NodeStates, saved: NodeStates | None = None) -> None:
        """`saved` is the stream after the events that the history begins with. Neither stream is changed."""
        self.dynamics, self._empty, self._saved = dynamics, empty, saved
        self._snapshots: list[NodeStates] = []
        self._stream: NodeStates | None = None
        self._columns = Rows(*(np.empty(0, dtype) for dtype in ("i4", "i4", "i4", "f8")))
        self._size = self.nodes = 0
        self._lock = threading.Lock()

    def follow(self, history: History) -> "SeekableStream":
        """Take in the events that `history` has gained, and forget every state that they would have changed."""
        self.nodes = history.entities
        new = history.rows.take(slice(self._size, None))
        if not new.size:
            return self
        first = int(np.searchsorted(self._columns.time[: self._size], new.time.min()))
        tail = in_order(self._columns.take(slice(first, self._size)).joined(new), history.layout.undirected)
        self._size = len(history)
        self._columns = Rows._make(grown(column, self._size) for column in self._columns)
        for column, values in zip(self._columns, tail, strict=True):
            column[first : self._size] = values
        self._snapshots = [snapshot for snapshot in self._snapshots if snapshot.events <= first]
        if self._stream and self._stream.events > first:
            self._stream = None
        times = self._columns.time[: self._size]
        if self._saved and self._saved.events != np.searchsorted(times, self._saved.time, "right"):
            self._saved = None
        return self

    @contextmanager
    def before(self, time: float) -> Iterator[NodeStates]:
        """The stream after all events from strictly before `time`. It is the caller's until the block ends."""
        times = self._columns.time[: self._size]
        events = int(np.searchsorted(times, time))
        with self._lock:
            # Until the run is complete, this holds no stream that an interruption could leave half changed.
            held, self._stream = self._stream, None
            starts = filter(None, (held, self._saved, *self._snapshots, self._empty))
            stream = max((start for start in starts if start.events <= events), key=lambda start: start.events)
            if stream is not held:
                if held:
                    self._keep(held)
                stream = copy.deepcopy(stream)
                stream.reserve(self.nodes)
                # More events with the latest time are the commonest late ones, so that is the place to come back to.
                self._run(stream, int(np.searchsorted(times, times[events - 1])) if events else 0, keep=True)
            stream.reserve(self.nodes)
            self._run(stream, events)
            self._stream = stream
            yield stream

    def _run(self, stream: NodeStates, events: int, keep: bool = False) -> None:
        if events > stream.events:
            self.dynamics.advance(stream, self._columns.take(slice(stream.events, events)))
            if keep:
                self._keep(copy.deepcopy(stream))

    def _keep(self, stream: NodeStates) -> None:
        self._snapshots = [*self._snapshots, stream][-_SNAPSHOTS:]
