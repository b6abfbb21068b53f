import io

import numpy as np
import polars as pl
import pytest

import foretell as ft
from tests import samples
from tests.samples import table


def countries():
    """True facts about the waves' countries, and false ones."""
    true = samples.facts().filter(pl.col("subject").str.starts_with("wave"), relation="country")
    return true, true.with_columns(
        pl.format("country{}", (pl.col("object").str.tail(1).cast(int) + 1) % 4).alias("object")
    )


@pytest.mark.parametrize("labelled", [False, True])
def test_check_tells_unseen_true_facts_from_false_ones(labelled):
    true, false = countries()
    graph = samples.facts().join(true[10:30], on=true.columns, how="anti")
    valid = pl.concat([true[10:15].with_columns(label=True), false[10:15].with_columns(label=False)])
    model = ft.fit(graph, "transh", valid if labelled else None)
    answer = model.check(pl.concat([true[15:30], false[15:30], true[40]]))
    assert answer["plausible"][:15].sum() >= 11
    assert answer["plausible"][15:30].sum() <= 2
    assert answer["known"].to_list() == [False] * 30 + [True]


def test_labels_set_the_threshold():
    true, false = countries()
    graph = samples.facts().join(true.head(30), on=true.columns, how="anti")
    sceptic = ft.fit(graph, "transh", pl.concat([true[:30], false[:30]]).with_columns(label=False))
    assert sceptic.check(true[:30])["plausible"].sum() <= 3


def test_check_needs_a_whole_fact_and_takes_no_facts():
    model = samples.fitted("transh", "facts")
    with pytest.raises(ft.ForetellError, match="needs a value for object"):
        model.check(subject="wave0", relation="country")
    assert model.check(samples.facts().clear()).is_empty()


def test_a_planted_error_is_among_the_most_doubtful_with_its_row():
    facts = pl.concat([samples.facts(), countries()[1][7]])
    model = ft.fit(facts, "transh")
    assert len(facts) - 1 in model.doubtful(3)["row"]
    narrowed = model.doubtful(1000, relation=["size", "height"])
    assert len(narrowed) == 120
    assert narrowed["probability"].is_sorted()


def test_nearest_agrees_with_the_exported_vectors():
    model = samples.fitted("transh", "facts")
    entities, relations = model.embeddings(), model.embeddings("relations")
    names, points = entities["name"].to_list(), entities["vector"].to_numpy()
    normal = relations.filter(name="region")["normal"].to_numpy()[0]
    for relation, space in ((None, points), ("region", points - np.outer(points @ normal, normal))):
        distances = np.linalg.norm(space - space[names.index("wave3")], axis=1)
        found = model.nearest(["quake0", "wave3"], 1000, relation=relation).filter(query=1)
        assert set(found["neighbour"]) == set(names) - {"wave3"}
        np.testing.assert_allclose(found["distance"], np.sort(distances)[1:], atol=2e-3)
        np.testing.assert_allclose(
            found["distance"], distances[[names.index(n) for n in found["neighbour"]]], atol=2e-3
        )


def test_two_kinds_of_entity_stay_apart():
    pairs = pl.DataFrame({"subject": [1, 1, 2, 3], "object": [1, 2, 2, 4]})
    model = ft.fit(ft.read(pairs, bipartite=True), "transh")
    assert sorted(model.nearest(1, side="object")["neighbour"]) == ["2", "4"]
    assert model.embeddings().filter(name="1")["side"].sort().to_list() == ["object", "subject"]


def test_a_model_without_embeddings_names_one_that_has_them():
    with pytest.raises(ft.ForetellError, match="transh"):
        ft.fit(table([("a", "r", "b")]), "popularity").embeddings()


def test_the_command_line(cli, tmp_path):
    model, path = samples.fitted("transh", "facts"), tmp_path / "m"
    model.save(path)

    def answer(*arguments):
        return pl.read_csv(io.StringIO(cli(arguments[0], path, *arguments[1:], "-f", "csv").out))

    assert answer("check", "-s", "region1", "-r", "part of", "-o", "country1")["plausible"].to_list() == [True]
    assert answer("doubtful", "-k", 4)["row"].to_list() == model.doubtful(4)["row"].to_list()
    assert answer("nearest", "wave3")["neighbour"].to_list() == model.nearest("wave3")["neighbour"].to_list()
    np.testing.assert_allclose(answer("embeddings").drop("name"), model.embeddings()["vector"].to_numpy(), atol=1e-6)
    assert answer("embeddings", "--of", "relations").width == 201
    assert "region1 " in cli("embeddings", path, "-f", "table").out
