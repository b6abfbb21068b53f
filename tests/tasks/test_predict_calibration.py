import numpy as np
import pytest

import foretell as ft
from foretell.data.events import Layout
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.tasks.predict.calibration import SoftmaxCalibration
from tests import samples


@pytest.mark.parametrize(("sharpness", "middle"), [(0.01, 0), (3.0, -9), (500.0, 0)])
def test_dense_scores_are_calibrated_like_listed_ones(sharpness, middle):
    ids = np.arange(100, dtype=np.int32)
    history = History(Layout(), np.ones(4), None)
    history.reserve(103, 1)
    history.append(Rows(ids, 0 * ids, ids, ids * 1.0))
    queries = Rows(ids[:5], 0 * ids[:5], ids[:5], np.array([0, 1, 40, 40, 500.0]))
    scores = np.random.default_rng(0).normal(middle, 1, (5, 103)).astype(np.float32)
    calibration = SoftmaxCalibration(sharpness, 0.1)
    dense = Ranking.dense(scores)
    expected = calibration.apply(dense._replace(ids=dense.ids.copy()), history, queries, "object").scores
    np.testing.assert_allclose(
        calibration.apply(dense, history, queries, "object").scores, expected, rtol=1e-5, atol=1e-6 * max(sharpness, 10)
    )


def test_a_score_that_is_no_number_is_an_error():
    model = samples.fitted("transh", "facts")
    model.parts["vectors"].space.vectors.translations[:] = np.nan
    with pytest.raises(ft.ForetellError, match="not a number"):
        model.predict(subject="quake1", relation="region")
