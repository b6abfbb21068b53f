"""Without PyTorch, all that needs it says how to install it."""

import sys
import zipfile
from pathlib import Path

import pytest

import foretell as ft
from tests import samples

pytestmark = pytest.mark.parametrize("model", ["ghnn", "dgnn", "dnntsp"])

ADVICE = r'model needs PyTorch\. .* pip install "\.\[neural\]"'


@pytest.fixture(autouse=True)
def without_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


def test_fit(model):
    with pytest.raises(ft.ForetellError, match=ADVICE):
        ft.fit(samples.events(), model)


def test_backtest(model):
    with pytest.raises(ft.ForetellError, match=ADVICE):
        ft.backtest(samples.events(), ["recency", model])


def test_load(model, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[2] / "storage" / "version-1.zip") as kept:
        path = kept.extract(f"{model}-events.foretell", tmp_path)
    with pytest.raises(ft.ForetellError, match=ADVICE):
        ft.load(path)
