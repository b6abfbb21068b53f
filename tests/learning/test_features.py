import numpy as np

from foretell.learning.calibration import most_likely
from foretell.learning.features import RAW, Feature, FeatureSchema

DECLARED = Feature("count", "repeats", (0.5,)), Feature("ages", "repeats", (RAW, 2.0))


def test_a_record_and_a_dict_give_the_same_named_columns():
    schema = FeatureSchema(*DECLARED)
    records = np.zeros(2, schema.record)
    records["count"][:, 0], records["ages"] = [1, 3], [-4, 5]
    matrix = schema.matrix({"ages": [-4, 5], "count": [1, 3]}, (2,))
    expected = [[np.log(1.5), -4, np.log(7)], [np.log(3.5), -4, np.log(7)]]
    for raw in (records, matrix):
        np.testing.assert_allclose(schema.transformed(raw), expected, rtol=1e-6)
    assert schema.names == ("count", "ages.0", "ages.1")
    relative = FeatureSchema(*DECLARED, relative=True).transformed(matrix)
    np.testing.assert_allclose(relative[0], [np.log(3), -4, np.log(3.5)], rtol=1e-6)


def test_a_normal_prior_pulls_by_its_precision_and_bounds_hold():
    def misfit(values):
        return 1.5 * np.sum((values - 4) ** 2), 3 * (values - 4)

    found = most_likely(misfit, np.array([0.0, 8.0, 0.0]), np.array([1.0, 3.0, 9.0]), least=[None, None, 2.0])
    np.testing.assert_allclose(found, [3, 6, 2], atol=1e-3)


def test_the_fast_logarithm_equals_numpys():
    values = np.geomspace(1e-9, 1e12, 3000, dtype=np.float32).reshape(-1, 3)
    schema = FeatureSchema(Feature("counts", "kind", (1e-4, 0.02, 1.0)))
    np.testing.assert_allclose(
        schema.transformed(values), np.log(values + np.array([1e-4, 0.02, 1.0])), rtol=1e-6, atol=1e-6
    )
