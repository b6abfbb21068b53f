"""`Service`: a kept model, and the work that goes on between requests."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from foretell.base.errors import ForetellError, whole_number
from foretell.base.progress import notice
from foretell.server.refit import Refitter
from foretell.server.score import RunningScore
from foretell.server.served import ServedModel

_IDLE = 0.2  # seconds between looks for new events
_REST = 30  # scoring rests this many times as long as it worked


@dataclass(frozen=True)
class ServiceSettings:
    checkpoint_every: float = 60
    """Seconds between checkpoints, when there is something to fold."""
    refit_every: int | None = None
    """Refit whenever this many events have arrived."""
    read_only: bool = False
    adopt_log: bool = False
    """Add the events of a log that was kept for another model."""

    def __post_init__(self) -> None:
        if not 0 < self.checkpoint_every <= threading.TIMEOUT_MAX:
            raise ForetellError(f"--checkpoint-every takes a number of seconds above 0, not {self.checkpoint_every}.")
        if self.refit_every is not None:
            whole_number("--refit-every", self.refit_every)
        if self.read_only and (self.refit_every or self.adopt_log):
            raise ForetellError("--read-only changes nothing, so it cannot go with --refit-every or --adopt-log.")


class Service:
    """Use it in a `with` block, whose end folds the log into the model file."""

    def __init__(self, path: Path, upkeep: ServiceSettings | None = None) -> None:
        self.upkeep = upkeep or ServiceSettings()
        self.served = ServedModel(path, self.upkeep.read_only, self.upkeep.adopt_log)
        self.refitter = Refitter(self.served)
        self.problems: dict[str, str] = {}
        """For each background job whose last run failed, the reason."""
        with self.served.reading() as model:
            self.score = RunningScore(model)
            self._refitted_at = len(model.store.history)
        self._stopping = threading.Event()
        jobs = {} if self.upkeep.read_only else {"checkpoint": self._checkpoint, "score": self._watch}
        self._threads = [threading.Thread(target=self._repeat, args=job, daemon=True) for job in jobs.items()]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self.refitter.close()
        self.served.close()

    def _repeat(self, name: str, job: Callable[[], float]) -> None:
        """Run `job` again and again. It returns the seconds until its next run."""
        pause = self.upkeep.checkpoint_every if name == "checkpoint" else _IDLE
        while not self._stopping.wait(pause):
            try:
                pause = job()
                self.problems.pop(name, None)
            except Exception as error:
                if self.problems.get(name) != str(error):
                    notice(f"The {name} failed, and will be tried again. {error}")
                self.problems[name], pause = str(error), max(pause, _IDLE)

    def _checkpoint(self) -> float:
        self.served.checkpoint()
        return self.upkeep.checkpoint_every

    def _watch(self) -> float:
        with self.served.reading() as model:
            began, events = time.thread_time(), len(model.store.history)
            if self.upkeep.refit_every and events - self._refitted_at >= self.upkeep.refit_every:
                self._refitted_at = events if self.refitter.start() else self._refitted_at
            if self.score.model is not model:
                self.score = RunningScore(model)
            return min(_REST * (time.thread_time() - began), 5) if self.score.advance() else _IDLE
