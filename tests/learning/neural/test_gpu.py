import pytest
import torch
from polars.testing import assert_frame_equal

import foretell as ft
from tests import samples

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
NETWORKS = {"ghnn": {"dropout": 0.0}, "dgnn": {"size": 16}, "dnntsp": {}}


def fit(name, **values):
    return ft.fit(samples.events(), ft.settings(name, **NETWORKS[name] | {"epochs": 2} | values))


def ask(model):
    query = {"subject": "g0m0", "relation": "calls", "k": 30}
    answer = model.predict(**query) if "predict" in model.tasks else model.next_set(**query)
    return answer.sort("object").drop("rank")


@pytest.mark.parametrize("name", NETWORKS)
def test_the_gpu_trains_the_same_model_as_the_cpu(name):
    assert_frame_equal(ask(fit(name, device="cpu")), ask(fit(name, device="cuda")), rel_tol=0.02)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_resumed_and_saved_fit_equals_an_unbroken_one(name, tmp_path):
    fit(name, device="cuda", checkpoint=tmp_path / "checkpoint", epochs=1)
    fit(name, device="cuda", checkpoint=tmp_path / "checkpoint").save(tmp_path / "model")
    assert_frame_equal(ask(ft.load(tmp_path / "model")), ask(fit(name, device="cuda")))


@pytest.mark.parametrize("name", ["ghnn", "dnntsp"])
def test_the_gpu_is_chosen_unasked(name):
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    fit(name)
    assert torch.cuda.max_memory_allocated() > held
