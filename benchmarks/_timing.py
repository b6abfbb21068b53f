"""Measuring time and memory."""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def timed(work: str, call: Callable[[int], object], repeats: int = 1, each: int = 1) -> dict[str, object]:
    """The median of `repeats` calls, in milliseconds for each of the `each` things that one call does."""
    walls, cpus = [], []
    for repeat in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        call(repeat)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return {"work": work, "ms": 1000 * statistics.median(walls) / each, "cpu ms": 1000 * statistics.median(cpus) / each}


def process(work: str, *arguments: object, **environment: str) -> dict[str, object]:
    """A whole Python process, start-up included."""
    # An installed package has its bytecode, so that is kept whatever the environment says.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **environment}
    began = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise RuntimeError(f"{work} failed")
    seconds = {"seconds": time.perf_counter() - began, "cpu seconds": usage.ru_utime + usage.ru_stime}
    return {"work": work, **seconds, "peak MB": usage.ru_maxrss >> 10}


def peak_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage also counts the process that started this one
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def in_new_process(work: Callable[..., Any], *arguments: object, **options: object) -> Any:
    """So that its peak memory is its own, and is given back."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(work, *arguments, **options).result()
