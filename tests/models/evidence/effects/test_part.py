import polars as pl
import pytest

import foretell as ft

ACTORS = 60


@pytest.mark.parametrize(("candidates", "weighed"), [(32, 15), (100, 47), (200, ACTORS)])
def test_the_candidates_setting_limits_the_values_that_are_weighed_also_after_loading(candidates, weighed, tmp_path):
    rows = [("strike", "has effect", f"protest{i}") for i in range(ACTORS)]
    rows += [(f"protest{i}", "actor", f"union{i}") for i in range(ACTORS)]
    graph = pl.DataFrame(rows, ["subject", "relation", "object"], orient="row")
    ft.fit(graph, ft.settings("evidence", candidates=candidates), tasks=["effects"]).save(tmp_path / "model.foretell")
    answer = ft.load(tmp_path / "model.foretell").explain_effects("strike", k=ACTORS).answer
    assert len(answer) == ACTORS
    assert (answer["other_effects"] > 0).sum() == weighed
