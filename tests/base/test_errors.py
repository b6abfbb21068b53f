import pickle

import polars as pl
import pytest

import foretell as ft
from foretell.server.limits import Refusal
from tests import samples

PAIR = {"subject": "g0m0", "relation": "calls"}


def error_of(call, *arguments, **options):
    with pytest.raises(ft.ForetellError) as caught:
        call(*arguments, **options)
    return caught.value


def unreadable_time():
    return error_of(ft.read, pl.DataFrame({"subject": "a", "object": "b", "day": ["1", "2", "soon"]}), time="day")


@pytest.mark.parametrize(
    ("options", "field", "row"),
    [
        ({"subject": ["g0m0", "nobody"]}, "subject", 1),
        ({"relation": "cals"}, "relation", 0),
        ({"exclude": ["g0m1", "nobody"]}, "exclude", None),
        ({"time": "soon"}, "time", None),
        ({"k": 0}, "k", None),
        ({"unknown": "guess"}, "unknown", None),
    ],
)
def test_a_mistake_in_a_question_has_its_field_and_row(options, field, row):
    error = error_of(samples.fitted("frequency").predict, **PAIR | options)
    assert (error.field, error.row) == (field, row)
    assert str(error).startswith("Query") == (row == 1)


def test_a_bad_cell_has_its_role_and_row():
    error = unreadable_time()
    assert (error.field, error.row) == ("time", 2)
    assert str(error) == f"The table, row 2, column 'day': {error.problem}"


def test_errors_survive_pickling():
    for error in (ft.ForetellError("Wrong.", field="k", row=3), Refusal("Too large.", "body", 413), unreadable_time()):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
