import numpy as np
import pytest
import torch

import foretell as ft
from foretell.models.dnntsp.objective import DNNTSPObjective
from foretell.tasks.fitting import FitJob
from tests import baskets


def test_it_learns_that_a_staple_comes_back():
    validation = baskets.read(baskets.shoppers(40, seed=1))
    model = ft.fit(baskets.read(baskets.shoppers()), ft.settings("dnntsp", epochs=12, rate=0.01), validation)
    model.update(baskets.table({"ann": ["extra1 staple3", "staple3 extra2", "staple3 extra4", "extra5 staple3"]}))
    assert model.next_set(subject="ann", k=1)["object"].item() == "staple3"


def test_the_loss_is_the_cross_entropy_over_all_items():
    store = ft.fit(baskets.read(baskets.shoppers(20)), "popularity").store
    objective = DNNTSPObjective.of(ft.settings("dnntsp"), FitJob(store.history, None, 0, frozenset(), store.relations))
    network, batch = objective.build(torch.device("cpu")).eval().requires_grad_(False), np.arange(8)
    examples, scorer = objective.train.take(batch), objective.scorer(network)
    query, item, own = scorer.logits(objective.known, examples.queries)
    logits = network.shared().repeat(8, 1)
    logits[query, scorer.places(item)] = own
    truth = torch.from_numpy(examples.hold(batch[:, None], objective.items[None])).float()
    plain = torch.nn.functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum") / 8
    torch.testing.assert_close(objective.loss(network, batch), plain, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("values", [{"size": 30}, {"sets": 63}, {"batch": 0}])
def test_impossible_settings_are_refused(values):
    with pytest.raises(ft.ForetellError, match=next(iter(values))):
        ft.settings("dnntsp", **values)
