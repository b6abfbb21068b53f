"""A lock that many readers share, and that a writer has to itself."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class ReadWriteLock:
    """A waiting writer goes before new readers, so a stream of questions cannot starve the updates.

    A thread that holds it, in either way, may take it again to read.
    """

    def __init__(self) -> None:
        self._door = threading.RLock()
        self._emptied = threading.Condition(threading.Lock())
        self._readers: set[int] = set()

    @contextmanager
    def shared(self) -> Iterator[None]:
        if (thread := threading.get_ident()) in self._readers:
            yield
            return
        try:
            with self._door:
                self._readers.add(thread)
            yield
        finally:
            self._readers.discard(thread)
            with self._emptied:
                self._emptied.notify()

    @contextmanager
    def alone(self) -> Iterator[None]:
        if threading.get_ident() in self._readers:
            raise RuntimeError("A thread cannot change a model while it is reading it.")
        with self._door:
            if self._readers:
                with self._emptied:
                    self._emptied.wait_for(lambda: not self._readers)
            yield
