"""Every model goes on after its past is rewritten."""

import copy

import polars as pl

from tests.conformance.fits import assert_all_same, each
from tests.conformance.questions import answers
from tests.conformance.test_every_model import FITS


@each(FITS)
def test_a_correction_that_is_taken_back_leaves_no_mark(fit):
    model = fit.fitted()
    rows = model.events.to_polars()
    untouched = answers(copy.copy(model).rename({}), fit.world)
    wrong = pl.concat([rows[:-9], rows[-9:].with_columns(pl.col("object").reverse())])
    model.sync(wrong)
    assert model.last_change.removed
    assert_all_same(answers(model, fit.world), answers(copy.copy(model), fit.world))
    if model.until is not None:  # facts keep the order in which they came
        assert_all_same(answers(model.sync(rows), fit.world), untouched)
