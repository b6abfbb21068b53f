"""A refit in the background. It runs in a child process, so it neither slows the answers nor can crash them."""

import os
import shutil
import sys
import threading
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, Literal

from foretell.base.errors import ForetellError
from foretell.base.progress import notice
from foretell.forecaster.forecaster import load
from foretell.forecaster.logged import refit_folder
from foretell.server.served import ServedModel

_NICENESS = 10


@dataclass(frozen=True)
class RefitStatus:
    state: Literal["idle", "running", "done", "failed"] = "idle"
    started: str | None = None
    finished: str | None = None
    error: str | None = None


class Refitter:
    def __init__(self, served: ServedModel) -> None:
        self._served, self._progress = served, RefitStatus()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._child: Popen[bytes] | None = None
        self._closed = self._cancelled = False
        self._folder = refit_folder(served.path)

    def report(self) -> dict[str, Any]:
        return asdict(self._progress)

    def start(self) -> bool:
        """Begin a refit, unless one is running."""
        with self._lock:
            if self._closed or self._progress.state == "running":
                return False
            self._progress, self._cancelled = RefitStatus("running", _now()), False
            self._thread = threading.Thread(target=self._run, name="refit")
            self._thread.start()
            return True

    def close(self) -> None:
        self._closed = True
        self.cancel()

    def cancel(self) -> None:
        """End a running refit, and wait until its copy of the model is deleted."""
        with self._lock:
            self._cancelled = True
            if self._child:
                self._child.kill()
        if self._thread:
            self._thread.join()

    def _run(self) -> None:
        folder, problem = self._folder, None
        try:
            folder.mkdir(0o700, exist_ok=True)
            with self._served.branching(copy := folder / "model"):
                self._fit_in_child(copy)
                self._served.succeed(load(copy))
        except Exception as error:  # whatever it is, the service goes on with the model that it has
            problem = "It was cancelled." if self._cancelled else str(error) or repr(error)
            if not self._cancelled:
                notice(f"The refit failed, and the model stays as it was. {problem}")
        shutil.rmtree(folder, ignore_errors=True)
        self._progress = replace(self._progress, state="failed" if problem else "done", finished=_now(), error=problem)

    def _fit_in_child(self, copy: Path) -> None:
        with self._lock:
            if self._cancelled:
                raise ForetellError("It was cancelled.")
            command = [sys.executable, "-P", "-m", __name__, str(copy)]
            # In a session of its own, Ctrl+C reaches the service alone, which then ends it.
            self._child = child = Popen(command, stdin=PIPE, stderr=PIPE, start_new_session=True)
        with child:
            assert child.stderr
            said = child.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
            if code := child.wait():
                raise ForetellError(said if code > 0 else f"The fit was ended by signal {-code}. Is memory short?")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _refit(path: str) -> None:
    """The child: fit the model in a file again, on all of its events and with its validation rows."""
    # On Windows, loading a native library touches standard input, and would wait for a thread that is reading it.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def end_with_the_service() -> None:
        os.read(pipe, 1)  # returns when the other end of the pipe is gone
        os._exit(1)

    threading.Thread(target=end_with_the_service, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    try:
        load(path).refit().save(path)
    except ForetellError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _refit(sys.argv[1])
