import numpy as np
import polars as pl
import pytest

import foretell as ft
from tests import baskets

SHOP = {"ann": ["tea jam", "tea"], "bob": ["tea jam", "jam"], "cy": ["beer nuts", "tea"], "di": ["oil", "oil"]}


def neighbours(model, name, **options):
    return model.nearest(name, **options)["neighbour"].to_list()


@pytest.mark.parametrize("options", [{"bipartite": True}, {}, {"clock": "subject"}])
def test_customers_are_alike_by_their_products_and_products_by_their_customers(options):
    model = ft.fit(ft.read(baskets.table(SHOP), **options), tasks=["next_set"])
    assert neighbours(model, "ann") == ["bob", "cy"]
    assert neighbours(model, "beer", side="object") == ["nuts", "tea"]
    assert neighbours(model, "di") == []
    model.update({"subject": ["ed"], "object": ["oil"], "time": [2]})
    assert model.nearest(["di", "ed"]).select("query", "neighbour").rows() == [(0, "ed"), (1, "di")]


def test_distances_are_those_of_the_tf_idf_profiles():
    counts = np.random.default_rng(0).poisson(0.7, (12, 9)) + np.eye(12, 9, dtype=int)
    counts[9:, 0] += 1
    who, what = (np.repeat(ids.ravel(), counts.ravel()) for ids in np.indices(counts.shape))
    events = ft.read({"subject": who, "object": what, "time": np.arange(len(who))}, bipartite=True)
    profiles = np.log1p(counts) * np.log1p(21 / np.count_nonzero(counts, axis=0))
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
    found = ft.fit(events, tasks=["classify"]).nearest("3", k=5)
    distances = np.linalg.norm(profiles - profiles[3], axis=1)
    assert found["neighbour"].cast(int).to_list() == np.argsort(distances)[1:6].tolist()
    np.testing.assert_allclose(found["distance"], np.sort(distances)[1:6], atol=1e-4)


def test_products_of_one_basket_are_nearer_than_those_of_one_customer():
    rows = {"object": ["pan", "gin", "tonic", "lid"], "set": ["a", "b", "b", "a"], "time": [1, 2, 2, 1]}
    model = ft.fit(pl.DataFrame(rows).with_columns(subject=pl.lit("ann")), tasks=["next_set"])
    assert [neighbours(model, name, k=1, side="object") for name in ("pan", "gin")] == [["lid"], ["tonic"]]


def test_facts_are_compared_as_a_whole_or_under_one_relation():
    people = {"ann": ("Oslo", "law", "chess"), "bob": ("Oslo", "art", "golf"), "cy": ("Rome", "law", "chess")}
    facts = [(who, *fact) for who, ends in people.items() for fact in zip(("in", "job", "sport"), ends, strict=True)]
    model = ft.fit(pl.DataFrame(facts, ["subject", "relation", "object"], orient="row"), tasks=["classify"])
    assert neighbours(model, "ann") == ["cy", "bob"]
    assert neighbours(model, "ann", relation="in") == ["bob"]
    assert neighbours(model, "Oslo") == ["Rome"]
