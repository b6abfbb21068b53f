"""Every pair of a model and a sample of data that the registry says go together."""

from functools import cache
from typing import NamedTuple

import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.models.registry import MODELS, parts_of
from tests import samples
from tests.conformance.questions import about
from tests.conformance.worlds import KINDS, WORLDS

# The laws hold however little a model has learned, so they are checked on quick fits.
QUICK = {
    "evidence": {"width": 8, "queries": 200, "passes": 1},
    **{model: {"size": 8, "epochs": 1} for model in ("ghnn", "dgnn", "dnntsp", "transh")},
}


class Fit(NamedTuple):
    model: str
    data: str

    @property
    def world(self):
        return WORLDS[self.data]

    @property
    def tasks(self):
        """Those that the registry promises."""
        return list(
            dict.fromkeys(t for part in parts_of(self.model) if self.world.kind in part.data for t in part.tasks)
        )

    def on(self, events):
        return ft.fit(events, ft.settings(self.model, **QUICK.get(self.model, {})))

    def fitted(self):
        """A copy of the one quick fit on the world's sample, which the test may update."""
        return _copier(self)()


@cache
def _copier(fit):
    return samples.copier(fit.on(fit.world.read()))


PROMISED = [fit for model in MODELS for data in WORLDS if (fit := Fit(model, data)).tasks]
IN_DEPTH = [fit for fit in PROMISED if fit.data in KINDS or fit.model == "evidence"]
"""Every model on each kind of data, and the default on each layout too."""


def each(fits):
    """Run a test for each of these, as `fit`."""
    return pytest.mark.parametrize("fit", list(fits), ids="-".join)


def assert_same(first, second):
    assert first.height
    assert_frame_equal(first, second, rel_tol=1e-3, abs_tol=1e-6)


def assert_all_same(first, second):
    """Of two dicts from a question to its answer."""
    assert first
    assert list(first) == list(second)
    for question, answer in first.items():
        with about(question):
            assert_same(answer, second[question])
