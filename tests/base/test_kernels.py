import os
import shutil
import subprocess
import sys
from pathlib import Path

import foretell as ft


def test_a_cached_kernel_follows_an_upgrade_of_another_file(tmp_path):
    package = tmp_path / "foretell"
    shutil.copytree(Path(ft.__file__).parent / "base", package / "base", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        "from foretell.base.kernels import kernel\nfrom foretell.inner import VALUE\n@kernel\ndef get(): return VALUE"
    )
    script = "import sys; from foretell.outer import get\n"
    script += "print(get(), len(get.stats.cache_hits), 'scipy.linalg' in sys.modules)"

    def run(value):
        (package / "inner.py").write_text(f"VALUE = {value}")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-B", "-c", script], env=environment, text=True).split()

    assert run(1)[:2] == ["1", "0"]
    assert run(1) == ["1", "1", "False"]
    assert run(2)[:2] == ["2", "0"]
