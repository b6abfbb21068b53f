"""The cache of compiled kernels. These also fail if numba changes a private name that the cache uses."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import foretell as ft
from foretell.base.kernels import lean_kernel
from foretell.graph.directed import forward

OUTER = """
from foretell import constants
from foretell.base.kernels import kernel
from foretell.inner import inner
@kernel
def get(): return inner() + constants.TENS
"""
SCRIPT = (
    "import sys; from foretell.outer import get; print(get(), len(get.stats.cache_hits), 'scipy.linalg' in sys.modules)"
)


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's value, whether it came from the cache, and whether the compiler was set up."""
    package = tmp_path / "foretell"
    shutil.copytree(Path(ft.__file__).parent / "base", package / "base", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(OUTER)

    def run(ones=1, tens=10, comment="", folder=tmp_path / "cache"):
        inner = f"from foretell.base.kernels import kernel\n{comment}\n@kernel\ndef inner(): return {ones}"
        (package / "inner.py").write_text(inner)
        (package / "constants.py").write_text(f"TENS = {tens}")
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(folder)}
        return subprocess.check_output([sys.executable, "-B", "-c", SCRIPT], env=environment, text=True).split()

    return run


def test_a_kernel_is_compiled_again_just_when_something_that_it_uses_changes(run):
    assert run()[:2] == ["11", "0"]
    assert run(comment="# no code") == ["11", "1", "False"]
    assert run(ones=2)[:2] == ["12", "0"]
    assert run(tens=20)[:2] == ["21", "0"]


def test_a_damaged_cache_is_mended(run, tmp_path):
    run()
    for size, file in zip((0, 900), sorted((tmp_path / "cache" / "foretell").iterdir()), strict=True):
        file.write_bytes(file.read_bytes()[:size])
    assert run()[:2] == ["11", "0"]
    assert run()[:2] == ["11", "1"]


def test_kernels_run_where_nothing_can_be_written(run, tmp_path):
    (tmp_path / "file").touch()
    assert run(folder=tmp_path / "file" / "cache")[:2] == ["11", "0"]


def test_a_kernel_that_uses_a_formula_keeps_its_writes_to_records():
    @lean_kernel
    def fill(records):
        for place in range(len(records)):
            record, value = records[place], forward(place)
            for i in range(2):
                record.values[i] = value + 1

    fill(records := np.zeros(2, [("values", "f4", (2,))]))
    assert records["values"].tolist() == [[1, 1], [3, 3]]
