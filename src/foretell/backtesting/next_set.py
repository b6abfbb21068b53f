"""The backtest of `next_set`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretell.backtesting.baselines.sequences import SEQUENCE_BASELINES, sequence_baselines
from foretell.backtesting.plan import BacktestPlan, BacktestSplits, before_test, reveal, time_blocks
from foretell.backtesting.verdict import compare
from foretell.base.arrays import Bools, Floats, Ints, ranks_within
from foretell.base.errors import ForetellError, choose, whole_number
from foretell.data.rows import OPEN, Rows
from foretell.forecaster.forecaster import Forecaster
from foretell.graph.history import History
from foretell.graph.lookup import have_happened
from foretell.graph.sets import sequences, set_queries
from foretell.metrics.intervals import summarise
from foretell.metrics.probabilities import reliability
from foretell.metrics.sets import set_scores
from foretell.results.report import Report
from foretell.tasks.next_set.asking import next_items
from foretell.tasks.next_set.examples import SetExamples
from foretell.tasks.next_set.protocol import SetForecaster

_MODES = {
    "rolling": "Each set that begins in the test period is forecast from all events before it. Weights stay as fitted.",
    "frozen": "Each subject's first set in the test period is forecast from the events before that period.",
}
_LAST_SETS = "Each test subject's last set is forecast from its earlier ones, which the fit has not seen."
_JUDGED_LENGTH = 10  # the verdict is on the list length nearest to this
_REPORTED_RELATIONS = 5  # the commonest relations also get scores of their own

_Cases = dict[str | None, SetExamples]


def run(plan: BacktestPlan, k: int | Sequence[int] = (5, 10, 20), mode: str | None = None) -> Report:
    """List the likeliest items of each test set.

    Args:
        k: The length of the list, or several lengths.
        mode: On a shared clock, "rolling" (the default) or "frozen".
    """
    lengths = sorted({whole_number("k", each) for each in (k if isinstance(k, list | tuple | range) else [k])})
    if not lengths:
        raise ForetellError("k is empty.")
    shared_clock = plan.events.layout.clock != "subject"
    if mode is not None and not shared_clock:
        raise ForetellError("mode needs a shared clock. Here each test subject's last set is forecast.")
    mode = choose("mode", mode or "rolling", _MODES)
    splits = plan.by_time() if shared_clock else _by_subject(plan)

    found: dict[str, list[Any]] = {}
    recalls, judged = {}, min(lengths, key=lambda length: abs(length - _JUDGED_LENGTH))

    def score(label: str, forecaster: SetForecaster, history: History, cases: _Cases, in_full: bool = False) -> None:
        with plan.timing(label, "test"):
            outcomes = {name: _ask(forecaster, history, some, lengths[-1]) for name, some in cases.items()}
        whole = outcomes.pop(None)
        recalls[label] = whole.recalls(judged)
        tables = {"Scores": list(whole.scores(lengths)), "Repeat and new items": list(whole.scores_by_repeat(lengths))}
        tables["By relation"] = [{"relation": name} | row for name, o in outcomes.items() for row in o.scores(lengths)]
        if in_full:
            tables |= {"Set size": [whole.size_error()], "Reliability": reliability(whole.chance, whole.hit).to_dicts()}
        for title, rows in tables.items():
            found.setdefault(title, []).extend({"model": label} | row for row in rows)

    for place, (label, settings) in enumerate(plan.with_baselines("recency", "frequency", "popularity", "transitions")):
        model = plan.fit(label, settings, splits, "next_set")
        with plan.timing(label, "test"):
            every = _later_sets(model, splits, mode) if shared_clock else _last_sets(model, splits)
            cases = {name: some.take(plan.sampled(some.size)) for name, some in every}
        score(label, model.answerer("next_set"), model.store.history, cases, place < len(plan.models))
    with plan.timing(SEQUENCE_BASELINES, "fit"):
        baselines = sequence_baselines(before_test(model, splits), plan.seed)
    for label, baseline in baselines.items():
        score(label, baseline, model.store.history, cases)

    frames = {title: pl.DataFrame(rows) for title, rows in found.items() if rows}
    frames |= {title: frame.sort("k", maintain_order=True) for title, frame in frames.items() if "k" in frame}
    protocol = (
        splits.describe(),
        _MODES[mode] if shared_clock else _LAST_SETS,
        "Of the k likeliest items, over all that are known: recall is the share of the true set among them, NDCG "
        "is measured against min(k, set size) hits at the top, and PHR is the share of sets with any hit.",
        "A repeat is an item that the subject has had before.",
        "Scores are means over sets. Margins are 95% intervals, over subjects.",
    )
    queries = cases[None].queries
    groupings = queries.subject, time_blocks(queries.time) if shared_clock else None
    verdict = compare(recalls, f"recall@{judged}", queries.size, "test sets", groupings)
    title = f"Backtest of next_set{f', {mode}' * shared_clock}"
    return Report(title, protocol, frames | {"Cost": plan.costs()}, verdict)


class _ListedItems(NamedTuple):
    """What a model listed for some examples. The fields from `query` on have one value for each listed item."""

    examples: SetExamples
    expected: Floats
    """The size that the model expects of each set."""
    repeats: Ints
    """How many items of each true set its subject has had before."""
    query: Ints
    chance: Floats
    hit: Bools
    repeat: Bools

    def scores(self, lengths: list[int]) -> Iterator[dict[str, Any]]:
        for k in lengths:
            yield self._summary(self.hit, self.examples.sizes, k)

    def recalls(self, k: int) -> Floats:
        return set_scores(self.query, ranks_within(self.query), self.hit, self.examples.sizes, k)["recall"]

    def scores_by_repeat(self, lengths: list[int]) -> Iterator[dict[str, Any]]:
        """The scores for items that the subject has had before, and for new ones."""
        kinds = {"repeat": (self.repeat, self.repeats), "new": (~self.repeat, self.examples.sizes - self.repeats)}
        for k in lengths:
            shown = ranks_within(self.query) <= k
            for name, (among, sizes) in kinds.items():
                listed = float(among[shown].sum() / max(shown.sum(), 1))
                yield {"items": name} | self._summary(self.hit & among, sizes, k) | {"listed": listed}

    def size_error(self) -> dict[str, float]:
        true = self.examples.sizes
        return {
            "true mean": true.mean(),
            "expected mean": self.expected.mean(),
            "error": abs(self.expected - true).mean(),
        }

    def _summary(self, hit: Bools, sizes: Ints, k: int) -> dict[str, Any]:
        scores = set_scores(self.query, ranks_within(self.query), hit, sizes, k)
        return {"k": k, "sets": int(np.sum(sizes > 0)), **summarise(scores, self.examples.queries.subject[sizes > 0])}


def _ask(forecaster: SetForecaster, history: History, examples: SetExamples, k: int) -> _ListedItems:
    queries = examples.queries
    (query, items, scores), expected = next_items(forecaster, history, queries, k)

    def repeated(which: Ints, items: Ints) -> Bools:
        return have_happened(history, set_queries(queries.subject[which], queries.time[which])._replace(object=items))

    own, true = examples.pairs()
    repeats = np.bincount(own[repeated(own, true)], minlength=examples.size)
    return _ListedItems(
        examples, expected, repeats, query, np.exp(scores), examples.hold(query, items), repeated(query, items)
    )


def _by_subject(plan: BacktestPlan) -> BacktestSplits:
    """The given splits, or else random shares of the subjects."""
    if plan.test is not None:
        return BacktestSplits(plan.events, plan.validation, plan.test)
    subject = plan.events.table["subject"].cast(pl.String).rank("dense").to_numpy().astype(np.int64) - 1
    count = int(subject.max(initial=0)) + 1
    if count < 2:
        raise ForetellError("This backtest holds some subjects out, so it needs at least two.")
    first, second = np.clip(np.round(np.cumsum(plan.shares) * count), 1, count - 1)
    place = np.random.default_rng(plan.seed).permutation(count)[subject]
    parts = (place < first, (place >= first) & (place < second), place >= second)
    train, validation, test = (plan.events.filter(pl.Series(part)) for part in parts)
    return BacktestSplits(train, validation if len(validation) else None, test)


def _sets_of(model: Forecaster, history: History, test: Rows) -> Iterator[tuple[str | None, SetExamples]]:
    """All sets in `history` of the test's subjects: whole, and then under each of the commonest relations."""
    subjects = np.union1d(test.subject, test.object) if history.layout.undirected else np.unique(test.subject)
    counts = np.bincount(test.relation)
    commonest = np.argsort(-counts, kind="stable")[: min(_REPORTED_RELATIONS, np.count_nonzero(counts))]
    for relation in [OPEN, *commonest.tolist() * (history.relations > 1)]:
        owners = set_queries(subjects, np.inf, relation)
        name = None if relation == OPEN else model.store.relations.display(relation)
        yield name, SetExamples.of(owners, sequences(history).before(owners))


def _later_sets(model: Forecaster, splits: BacktestSplits, mode: str) -> Iterator[tuple[str | None, SetExamples]]:
    """The sets to forecast on a shared clock, as in `_sets_of`. It adds the later events to the model's history."""
    reveal(model, splits.validation, splits.test)
    test = model.store.encode(splits.test).true_rows
    start = test.time.min()
    for name, examples in _sets_of(model, model.store.history, test):
        examples = examples.take(examples.queries.time >= start)
        if name is None and not examples.size:
            raise ForetellError("No set begins in the test period. Check that the set ids name one set each.")
        if mode == "frozen":
            earliest = np.lexsort((examples.queries.time, examples.queries.subject))
            examples = examples.take(earliest[np.diff(examples.queries.subject[earliest], prepend=-1) != 0])
            examples = examples._replace(queries=examples.queries._replace(time=np.full(examples.size, start)))
        yield name, examples


def _last_sets(model: Forecaster, splits: BacktestSplits) -> Iterator[tuple[str | None, SetExamples]]:
    """Each test subject's last set, as in `_sets_of`. It adds their earlier sets to the model's history."""
    reveal(model, splits.validation)
    test, set_ids, _ = model.store.encode(splits.test)
    history = model.store.history
    cases = dict(_sets_of(model, history.like(test, set_ids), test))
    asked = cases[None].take(cases[None].age == 0).queries
    begins = np.full(history.entities, np.inf)
    begins[asked.subject] = asked.time
    if np.any(history.rows.time >= begins[history.rows.subject]):
        raise ForetellError("A test subject's last set must come after its training and validation events.")
    reveal(model, splits.test.filter(pl.Series(test.time < begins[test.subject])))
    for name, examples in cases.items():
        yield name, examples.take((examples.age == 0) & (examples.queries.time >= begins[examples.queries.subject]))
