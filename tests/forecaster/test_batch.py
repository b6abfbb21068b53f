"""What `batch` checks before it needs a cluster. The runs themselves are in tests/distributed."""

import pytest

import foretell as ft
from tests import samples


@pytest.mark.parametrize(
    ("question", "options", "field", "words"),
    [
        ("outlook", {}, "question", "Choose from: predict, when, expect, next_set, check"),
        ("when", {}, "within", "needs the option within"),
        ("predict", {"new": True}, "new", "Unknown option of predict"),
        ("predict", {"queries": "other.csv"}, "queries", "Unknown option of predict"),
    ],
)
def test_a_wrong_question_or_option_is_refused(tmp_path, question, options, field, words):
    with pytest.raises(ft.ForetellError, match=words) as caught:
        ft.batch(samples.fitted(), question, tmp_path, tmp_path / "answers", **options)
    assert caught.value.field == field
