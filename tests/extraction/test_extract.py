from functools import cache

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.extraction.extract import extract
from tests.samples import table

NAMES = ["subject", "relation", "object"]
WORDINGS = {
    "born in": ["{s} was born in {o}.", "{o} is the birthplace of {s}."],
    "works in": ["{s} has an office in {o}.", "In {o}, {s} runs a shop."],
}
FACTS = [(f"Person {i}", relation, f"Town {(i + 3 * r) % 7}") for i in range(40) for r, relation in enumerate(WORDINGS)]
HIDDEN = FACTS[3::5]


def worded(facts, marked=False):
    mark = "[[{}]]" if marked else "{}"
    return [WORDINGS[r][i // 2 % 2].format(s=mark.format(s), o=mark.format(o)) for i, (s, r, o) in enumerate(facts)]


def labelled(facts=FACTS):
    return table(facts).with_columns(sentence=pl.Series(worded(facts)))


def graph():
    return ft.fit(table([fact for fact in FACTS if fact not in HIDDEN]), ft.settings("transh", epochs=30))


shared_graph = cache(graph)


def triples(answer):
    return sorted(answer.select(NAMES).rows())


def test_distant_supervision_finds_the_missing_facts_and_they_go_into_update():
    idle = [f"Person {i} has never heard of Town {(i + 1) % 7}." for i in range(40)]
    model = graph()
    answer = extract(worded(FACTS) + idle, model, graph_weight=0)
    assert triples(answer) == sorted(HIDDEN)
    assert answer["sentences"].to_list() == [[worded(FACTS)[FACTS.index(fact)]] for fact in answer.select(NAMES).rows()]
    assert triples(model.update(answer).events.to_polars()) == sorted(FACTS)
    assert extract(worded(FACTS) + idle, model).is_empty()


@pytest.mark.parametrize(
    "sentences",
    [
        ["[[Oslo]] is the birthplace of [[Ada King]]."],
        ["[[Oslo|The capital]] is the birthplace of [[Ada King|her]]."],
        ["<e2>Oslo</e2> is the birthplace of <e1>Ada King</e1>."],
        {"text": ["OSLO is the birthplace of Ada King."], "subject": ["Ada King"], "object": ["Oslo"]},
        {
            "tokens": [["Oslo", "is", "the", "birthplace", "of", "Ada", "King"]],
            "subject_span": [[5, 6]],
            "object_span": [[0]],
        },
    ],
)
def test_every_way_to_mark_entities_gives_the_fact_in_its_direction(sentences):
    assert triples(extract(sentences, labelled=labelled())) == [("Ada King", "born in", "Oslo")]


def test_a_handful_of_labelled_sentences_is_enough():
    few = {
        "sentence": ["[[Al]] was born in [[Rome]].", "[[Bo]] works for [[Fiat]]."],
        "relation": ["born in", "employer"],
    }
    answer = extract(["[[Cy]] was born in [[Bern]].", "[[Di]] works for [[Shell]]."], labelled=few)
    assert triples(answer) == [("Cy", "born in", "Bern"), ("Di", "employer", "Shell")]


IDLE = ["{s} was seen in {o}.", "{s} died in {o}.", "{s} sold maps of {o}.", "{o} banned {s}.", "{s} likes {o}."]


@pytest.mark.parametrize("examples", [None, FACTS, FACTS[:6], FACTS[:40:2]])
@pytest.mark.parametrize("copies", [1, 8])
def test_names_that_only_meet_in_a_sentence_give_no_fact(examples, copies):
    idle = [text.format(s=f"Person {i}", o=f"Town {(i + 1) % 7}") for i, text in enumerate(IDLE * copies)]
    texts = [*idle, "Person 9 was born in Town 2.", *([] if examples else worded(FACTS))]
    answer = extract(texts, shared_graph(), labelled=examples and labelled(examples), graph_weight=0)
    assert ("Person 9", "born in", "Town 2") in triples(answer)
    assert set(triples(answer)) <= set(HIDDEN)


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        ("[[Al]] was never born in [[Rome]].", False),
        ("[[Al]] wasn’t born in [[Rome]].", False),
        ("[[Rome]] is not the birthplace of [[Al]].", False),
        ("It is not true that [[Al]] was born in [[Rome]].", False),
        ("Her son denied that [[Al]] was born in [[Rome]].", False),
        ("[[Al]] was born in [[Rome]], not abroad.", True),
        ("[[Al]], who never married, was born in [[Rome]].", True),
        ("[[Al]] was not only born in [[Rome]].", True),
    ],
)
def test_a_denial_states_nothing(text, stated):
    assert triples(extract([text], labelled=labelled())) == [("Al", "born in", "Rome")] * stated


def test_a_relation_that_is_worded_by_a_negation_is_found():
    examples = {"sentence": [f"[[A{i}]] does not eat [[b{i}]]." for i in range(6)], "relation": ["avoids"] * 6}
    assert triples(extract(["[[Cy]] does not eat [[figs]]."], labelled=examples)) == [("Cy", "avoids", "figs")]


def test_a_relation_with_few_known_facts_in_the_text_is_not_guessed_at(caplog):
    answer = extract(worded(FACTS[:12]) + worded(FACTS[12::2]), shared_graph(), graph_weight=0)
    assert set(answer["relation"]) == {"born in"}
    assert "only hinted at: works in" in caplog.text


def test_names_are_found_longest_first_and_within_one_sentence():
    names = [("J. Smith", "born in", "St. Louis"), ("new_york", "near", "York"), ("US", "near", "York")]
    text = "Let us see York. Dr. J. Smith was born in New York. St. Louis is the birthplace of J. Smith!"
    answer = extract([text], ft.fit(table(names), "popularity"), labelled=labelled(), include_known=True, threshold=0)
    assert {frozenset(pair) for pair in answer.select("subject", "object").rows()} == {
        frozenset(("J. Smith", "new_york")),
        frozenset(("J. Smith", "St. Louis")),
    }
    best = answer.head(2).sort("object")
    assert best["known"].to_list() == [True, False]
    assert best["sentences"][1].to_list() == ["Dr. J. Smith was born in New York."]


def test_the_graph_shifts_the_odds_only_where_it_knows_both_names():
    texts = ["[[Person 1]] was born in [[Town 5]].", "[[Nobody]] was born in [[Town 5]]."]
    answer = extract(texts, shared_graph(), labelled=labelled(), threshold=0).filter(
        relation="born in", object="Town 5"
    )
    stranger, known = answer.sort("subject").rows(named=True)
    assert stranger["graph_probability"] is None
    assert stranger["probability"] == pytest.approx(stranger["text_probability"])
    assert known["probability"] != pytest.approx(known["text_probability"])
    assert (known["probability"] > known["text_probability"]) == (known["graph_probability"] > 0.5)


def test_a_rejected_fact_is_not_found_again():
    texts, model = ["[[Person 1]] was born in [[Town 5]].", "[[Nobody]] was born in [[Town 5]]."], graph()
    found = extract(texts, model, labelled=labelled(), graph_weight=0)
    assert found.height == 2
    assert extract(texts, model.update(found.with_columns(label=False)), labelled=labelled(), graph_weight=0).is_empty()


def test_a_repeated_sentence_counts_once_and_another_wording_adds():
    one, other = "[[Al]] was in [[Rome]].", "[[Rome]] is the birthplace of [[Al]]."
    answers = [extract(t, labelled=labelled(), threshold=0) for t in ([one], [one] * 5, [one, other])]
    assert_frame_equal(answers[0], answers[1])
    assert answers[2]["mentions"][0] == 2
    assert answers[2]["probability"][0] > answers[0]["probability"][0]


@pytest.mark.parametrize(
    ("sentences", "options", "message"),
    [
        (["Person 1 was born in Town 1."], {}, "at most 1 known facts .* 9 more"),
        (["Nothing here.", None], {}, "None of the 2 texts"),
        ([], {}, "None of the 0 texts"),
        ({"words": ["a"]}, {}, "column called sentence"),
        ("missing.txt", {}, "Cannot read missing.txt"),
        ({"tokens": [["a"]], "subject_span": [[4]]}, {}, "subject_span"),
        (["[[a]] [[b]]"], {"labelled": ["[[a]] [[b]]"]}, "relation column"),
        (["[[a]] [[b]]"], {"labelled": {"text": ["[[a]] [[b]] [[c]]"], "relation": ["r"]}}, "more than two"),
        (["[[a]] [[b]]"], {"threshold": 2}, "threshold"),
    ],
)
def test_mistakes_are_named(sentences, options, message):
    with pytest.raises(ft.ForetellError, match=message):
        extract(sentences, shared_graph(), **options)


def test_the_command_line_feeds_update(cli, tmp_path):
    model, text, found = tmp_path / "m", tmp_path / "news.txt", tmp_path / "found.csv"
    shared_graph().save(model)
    text.write_text("\r\n".join(worded(FACTS)), "utf-8-sig")
    assert "was born in" in cli("extract", text, "--model", model).out
    found.write_text(cli("extract", text, "--model", model, "--graph-weight", 0, "-f", "csv").out)
    assert cli("update", model, found).code == 0
    assert triples(ft.load(model).events.to_polars()) == sorted(FACTS)
