import polars as pl
import pytest

import foretell as ft


def test_a_name_from_the_other_side_is_said_to_be_one_once_it_has_been_seen():
    table = pl.DataFrame({"subject": ["ann", "bo", "ann"], "object": ["milk", "milk", "tea"], "time": [1, 2, 3]})
    model = ft.fit(ft.read(table, bipartite=True), tasks=["expect"])
    with pytest.raises(ft.ForetellError, match=r"Unknown subject 'milk'.* It is one of the objects\."):
        model.expect(within=1, subject="milk")
    with pytest.raises(ft.ForetellError, match=r"Unknown object 'bo'.* It is one of the subjects\."):
        model.expect(within=1, object="bo")
    for name in ("tea", "rye"):
        with pytest.raises(ft.ForetellError, match=r"has it\. To ask"):
            model.expect(within=1, subject=name, time=3)
