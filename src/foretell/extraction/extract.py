"""`extract`: new facts from text."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import ForetellError, number, whole_number
from foretell.base.progress import notice
from foretell.data.events import NAMES
from foretell.data.rows import Rows
from foretell.extraction.features import Bags, features_of
from foretell.extraction.lexicon import Lexicon
from foretell.extraction.negation import is_negated
from foretell.extraction.scorer import FEWEST_STATED, LabelledMentions, score_mentions
from foretell.extraction.sentences import LinkedMention, read_sentences
from foretell.forecaster.forecaster import Forecaster
from foretell.forecaster.queries import echo, resolve
from foretell.graph.lookup import have_happened
from foretell.learning.odds import logit, sigmoid
from foretell.tasks.check import verdicts_of

_MOST_SENTENCES = 3  # sentences that count for a fact; more would let many faint hints add up to a certainty
_MOST_LOG_ODDS = 3.0  # log-odds: the most that the graph may say for or against a fact
_DENIED = 0.03  # the factor on what a sentence would state, were it not negated

Example = tuple[LinkedMention, list[str]]
"""A mention, and the relations that it states."""


def extract(
    sentences: Any,
    model: Forecaster | None = None,
    *,
    labelled: Any = None,
    threshold: float = 0.5,
    k: int | None = None,
    graph_weight: float = 0.5,
    include_known: bool = False,
    seed: int = 0,
) -> pl.DataFrame:
    """The facts that `sentences` state, likeliest first, in a table that `Forecaster.update` takes as it is.

    Each has a `probability`, the `text_probability` and `graph_probability` that it combines, its number of
    `mentions`, and its best `sentences`.

    Args:
        sentences: A list of texts, a .txt file, or a table or file with a `sentence` column. Entities are marked as
            [[name]] or [[name|words]], given in `subject` and `object` columns, or found by the model's names.
        model: A model of the graph. It supplies the names, and `check` for a second opinion.
        labelled: Sentences to learn from, with a `relation` column. Without them, a sentence that names both ends of
            one of the model's facts is taken to state it.
        threshold: Leave out facts with a lower probability.
        k: The most facts to return.
        graph_weight: The weight of the graph's log-odds beside the text's. With 0, only the text counts.
        include_known: Also list facts that the model already has.
    """
    if model is None and labelled is None:
        raise ForetellError("extract needs something to learn from: a model of the graph, or labelled sentences.")
    if model is not None and not isinstance(model, Forecaster):
        raise ForetellError("model takes a fitted model, from ft.fit or ft.load.")
    if model is not None and not model.store.has_relations:
        raise ForetellError("This model's events have no relations, so there are none to look for in text.")
    number("threshold", threshold, most=1)
    number("graph_weight", graph_weight, most=10)
    k, seed = None if k is None else whole_number("k", k), whole_number("seed", seed, least=0)

    lexicon = Lexicon(None if model is None else model.store)
    found = list({one.identity: one for one in read_sentences(sentences, lexicon)}.values())
    unordered = [one.reversed() for one in found if not one.ordered]
    found += unordered
    if labelled is None:
        assert model is not None
        positions, examples = _distant_examples(found, model)
    else:
        examples = _labelled_examples(read_sentences(labelled, lexicon, labelled=True), model, bool(unordered))
        positions = len(found) + np.arange(len(examples))
    facts = _with_graph(_text_facts(found, positions, examples, seed), model, graph_weight)
    facts = facts.filter(pl.col("probability") >= threshold, ~pl.col("known") | bool(include_known))
    facts = facts.sort("probability", *NAMES, descending=[True, False, False, False])[:k]
    columns = (*NAMES, "probability", "text_probability", "graph_probability", "known", "mentions", "sentences")
    return facts.select(pl.int_range(1, pl.len() + 1).alias("rank"), *columns, pl.exclude(columns))


def _labelled_examples(labelled: list[LinkedMention], model: Forecaster | None, both_ways: bool) -> list[Example]:
    """With `both_ways`, each mention the other way round is also an example, of no relation."""

    def named(relation: str) -> str:
        known = -1 if model is None else model.store.relations.find(relation)
        return relation if model is None or known < 0 else model.store.relations.names[known]

    examples = [(one, [] if one.relation is None else [named(one.relation)]) for one in labelled]
    if not any(relations for _, relations in examples):
        raise ForetellError("No labelled sentence has a relation.")
    given = {(one.subject, one.object) for one in labelled}
    return examples + [(one.reversed(), []) for one in labelled if both_ways and (one.object, one.subject) not in given]


def _distant_examples(found: list[LinkedMention], model: Forecaster) -> tuple[Ints, list[Example]]:
    """The mentions of two known entities, each with the relations that the graph has between them."""
    store, ends = model.store, ["subject", "object"]
    names = {"subject": [one.subject for one in found], "object": [one.object for one in found]}
    rows = resolve(store, None, names, "fallback").rows
    pairs = pl.DataFrame({"subject": rows.subject, "object": rows.object}).with_row_index("position")
    graph = pl.DataFrame(dict(zip(NAMES, store.history.rows[:3], strict=True)))
    if store.layout.undirected:
        graph = pl.concat([graph, graph.with_columns(subject="object", object="subject")])
    pairs = pairs.filter(pl.min_horizontal(ends) >= 0).join(graph.unique(), on=ends, how="left")
    pairs = pairs.group_by("position").agg(pl.col("relation").drop_nulls().sort()).sort("position")
    examples = [(found[at], [store.relations.names[r] for r in relations]) for at, relations in pairs.iter_rows()]
    facts = {(frozenset((one.subject, one.object)), name) for one, names in examples for name in names}
    stated = Counter(name for _, name in facts)
    if not (learned := {name for name, count in stated.items() if count >= FEWEST_STATED}):
        most = max(stated.values(), default=0)
        raise ForetellError(
            f"The sentences name both ends of at most {most} known facts of any one relation, and learning how a "
            f"relation is worded takes at least {FEWEST_STATED}. Add sentences about {FEWEST_STATED - most} more "
            "known facts, or give labelled sentences."
        )
    if rare := sorted(stated.keys() - learned):
        listed = ", ".join(store.relations.display(store.relations.find(name)) for name in rare[:5])
        notice(
            f"The sentences name fewer than {FEWEST_STATED} known facts of {len(rare):,} relations, which are "
            f"therefore only hinted at: {listed}{', …' * (len(rare) > 5)}"
        )
    return pairs["position"].to_numpy().astype(np.int64), examples


def _text_facts(found: list[LinkedMention], positions: Ints, examples: Sequence[Example], seed: int) -> pl.DataFrame:
    """What the text alone says of each fact. Examples at `positions` past those of `found` are further mentions."""
    distant = positions[0] < len(found)
    relations = {name: place for place, name in enumerate(sorted({r for _, names in examples for r in names}))}
    pairs: dict[frozenset[str], int] = {}
    training = LabelledMentions(
        positions,
        Bags.of([relations[name] for name in names] for _, names in examples),
        np.array([pairs.setdefault(frozenset((one.subject, one.object)), len(pairs)) for one, _ in examples]),
    )
    features = features_of(one.mention for one in (found if distant else [*found, *(one for one, _ in examples)]))
    scored = score_mentions(features, training, np.arange(len(found)), distant, seed)
    # A relation such as "does not border" is stated by a negation.
    negations = np.repeat([is_negated(one.mention) for one, _ in examples], np.diff(training.relations.starts))
    negative = 2 * np.bincount(training.relations.ids, negations) > np.bincount(training.relations.ids)
    denied = np.array([is_negated(one.mention) for one in found])[:, None] & ~negative[scored.relations]
    chances = scored.probabilities * np.where(denied, _DENIED, 1)

    sources = [(one.subject, one.object, one.sentence) for one in found]
    table = pl.DataFrame(sources, ["subject", "object", "sentence"], orient="row")
    table = table[np.repeat(np.arange(len(found)), scored.relations.shape[1])].with_columns(
        relation=pl.Series(list(relations)).gather(scored.relations.ravel()), chance=chances.ravel()
    )
    table = table.sort("chance", "sentence", descending=[True, False]).unique(
        [*NAMES, "sentence"], keep="first", maintain_order=True
    )
    best = pl.col("chance").head(_MOST_SENTENCES)
    return table.group_by(NAMES).agg(
        text_probability=1 - (1 - best).product(),
        mentions=pl.len().cast(pl.Int64),
        sentences=pl.col("sentence").head(_MOST_SENTENCES).filter(best >= best.max() / 2),
    )


def _with_graph(facts: pl.DataFrame, model: Forecaster | None, weight: float) -> pl.DataFrame:
    """Add the graph's log-odds, from `check`, to the text's. A fact with an unknown name keeps the text's alone."""
    text = facts["text_probability"].to_numpy()
    graph: Floats = np.full(len(facts), np.nan)
    known = rejected = np.zeros(len(facts), bool)
    if model is not None:
        history = model.store.history
        asked = resolve(model.store, facts.select(NAMES), {}, "fallback")
        known = have_happened(history, asked.rows)
        # By the names themselves, as a rejected fact may be all that the model has of one.
        rejected = model.store.denials.has(Rows._make([*(model.store.ids(s, facts[s]) for s in NAMES), asked.ticks]))
        if weight and "check" in model.tasks:
            graph[~asked.fallback] = verdicts_of(model.answerer("check"), history, asked.rows.take(~asked.fallback))[0]
        facts = facts.with_columns(echo(model.store, asked, np.arange(len(facts)), {})[3:])
    odds = logit(text) + weight * np.clip(np.nan_to_num(logit(graph)), -_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    return facts.with_columns(
        probability=sigmoid(odds), graph_probability=pl.Series(graph, nan_to_null=True), known=known
    ).filter(~rejected)
