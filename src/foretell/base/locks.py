"""A lock that many readers share, and that a writer has to itself."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class ReadWriteLock:
    """A waiting writer goes before new readers, so a stream of questions cannot starve the updates."""

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._emptied = threading.Condition(threading.Lock())
        self._readers = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._door, self._emptied:
            self._readers += 1
        try:
            yield
        finally:
            with self._emptied:
                self._readers -= 1
                self._emptied.notify()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._door:
            with self._emptied:
                self._emptied.wait_for(lambda: not self._readers)
            yield
