"""`classify`: from some known node labels to the rest."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretell.base.arrays import Ints
from foretell.base.errors import ForetellError, blaming, choose, whole_number
from foretell.base.progress import notice
from foretell.data.reading import as_name, as_names, read_table
from foretell.data.rows import UNKNOWN
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import as_series, resolve_names, resolve_one, unknown_name
from foretell.forecaster.questions import End, Unknown
from foretell.forecaster.store import EventStore
from foretell.tasks.classify.labels import Classifier, NodeLabels

MAX_CLASSES = 1000
MAX_CELLS = 20_000_000  # entities × classes


class ResolvedLabels(NamedTuple):
    """A user's labels, checked."""

    labels: NodeLabels
    classes: pl.Series
    """The name of each class."""
    side: End
    strangers: list[str]
    """Nodes without history that were listed without a label."""


class ClassifyMethods(FittedModel):
    def classify(
        self, labels: Any, *, k: int = 1, time: Any = None, side: End | None = None, unknown: Unknown = "error"
    ) -> pl.DataFrame:
        """The likeliest label of every node that `labels` does not give one.

        Args:
            labels: A table or file of `node` and `label`, or a dict from node to label. An empty label is
                one that is not known.
            k: How many labels to list for each node. With more than one, the answer has a `rank`.
            time: Only earlier events count, and only nodes that have had one. By default, all.
            side: Where subjects and objects are different things, which of them the nodes are. By default,
                the side that has their names.
            unknown: "fallback" leaves out the labels of nodes without history. Such a node without a label
                gets the classes' overall shares, and is marked `unknown`.
        """
        part: Classifier = self.answerer("classify")
        store = self.store
        asked = resolve_one(store, None, None, None, time, unknown)
        tick = float(asked.rows.time[0])
        with blaming("labels", "node", "label"):
            given, classes, side, strangers = read_labels(store, labels, tick, side, unknown)
        k = min(whole_number("k", k), given.count)
        nodes = np.setdiff1d(np.flatnonzero(store.history.known_ids[side].first_seen < tick), given.nodes)
        chances = np.tile(given.shares(), (len(nodes) + len(strangers), 1))
        if len(nodes):
            chances[: len(nodes)] = part.classify(store.history, given, nodes, tick)

        best = np.argsort(-chances, axis=1, kind="stable")[:, :k].ravel()
        row = np.repeat(np.arange(len(chances)), k)
        ids = np.append(nodes, np.full(len(strangers), UNKNOWN))[row]
        names = store.names(side, nodes).append(pl.Series(strangers, dtype=pl.String))
        columns = [
            names.gather(row).alias("node"),
            *([pl.Series("rank", np.tile(np.arange(1, k + 1), len(chances)))] if k > 1 else []),
            classes.gather(best),
            pl.Series("probability", chances[row, best]),
            *(readable.alias("node_label") for readable in store.labels(side, ids)),
            *self._marks(asked, np.zeros(len(row), np.int64)),
        ]
        return pl.DataFrame(columns).with_columns(unknown=ids == UNKNOWN)


def read_labels(
    store: EventStore, source: Any, tick: float, side: End | None = None, unknown: Unknown = "error"
) -> ResolvedLabels:
    """Labels of nodes as of `tick`. The order of the rows makes no difference."""
    table = _table(store, source)
    if side is None:
        side = _side(store, table["node"], tick) if store.layout.bipartite else "subject"
    choose("side", side, ("subject", "object"))
    names = table["node"].to_list()
    ids = resolve_names(store, side, names, np.full(len(names), tick), "fallback")
    if unknown == "error" and len(lost := np.flatnonzero(ids < 0)):
        first = unknown_name(store, side, names[lost[0]], tick, "node")
        raise ForetellError(f"There are no events for {len(lost):,} of the {len(names):,} nodes in the labels. {first}")
    table = table.with_columns(id=ids)

    has_label, has_events = pl.col("label").is_not_null(), pl.col("id") >= 0
    if left_out := table.filter(has_label & ~has_events).height:
        notice(f"Left out the labels of {left_out:,} of the nodes, which have no events.")
    known = table.filter(has_label & has_events).unique(["id", "label"]).sort("id", "label")
    twice = known.filter(pl.col("id").is_duplicated())
    if twice.height:
        node, first, second = twice["node"][0], *twice["label"][:2]
        raise ForetellError(f"The node {node!r} has two labels, {first!r} and {second!r}. A node can have only one.")
    classes = known["label"].unique().sort()
    _check_classes(classes, store.history.entities)
    numbers: Ints = classes.search_sorted(known["label"]).to_numpy().astype(np.int64)
    strangers = table.filter(~has_events & ~has_label.any().over("node"))["node"].sort().to_list()
    return ResolvedLabels(NodeLabels(known["id"].to_numpy(), numbers, len(classes)), classes, side, strangers)


def _table(store: EventStore, source: Any) -> pl.DataFrame:
    """Distinct rows of `node` and `label`, as text."""
    if isinstance(source, Mapping) and not all(np.ndim(value) for value in source.values()):
        source = {"node": as_series("node", source.keys()), "label": as_series("label", source.values())}
    table = read_table(source)
    if "node" not in table or "label" not in table:
        # Two columns under other names will do, but a first row that is data must not pass for a header.
        node = as_name(next(iter(table.columns), None))
        if table.width != 2 or any(name.lower() == node for name in store.entities.names):
            raise ForetellError(
                f"The labels need the columns node and label. They have: {', '.join(table.columns) or 'none'}."
            )
        swapped = table.columns[0] == "label" or table.columns[1] == "node"
        table = table.select(node=pl.nth(int(swapped)), label=pl.nth(int(not swapped)))
    table = pl.DataFrame([as_names(table["node"]), as_names(table["label"])])
    orphans = table.filter(pl.col("node").is_null() & pl.col("label").is_not_null())
    if orphans.height:
        raise ForetellError(f"A row of the labels has the label {orphans['label'][0]!r} but no node.")
    return table.drop_nulls("node").unique(maintain_order=True)


def _side(store: EventStore, nodes: pl.Series, tick: float) -> End:
    """The side that has more of the names."""
    ticks = np.full(len(nodes), tick)
    subjects, objects = (
        np.sum(resolve_names(store, side, nodes.to_list(), ticks, "fallback") >= 0) for side in ("subject", "object")
    )
    if subjects and objects:
        raise ForetellError(
            "The labels' nodes could be subjects or objects, which differ in this data. Set side to one.", "side"
        )
    return "object" if objects else "subject"


def _check_classes(classes: pl.Series, entities: int) -> None:
    if len(classes) < 2:
        found = f"All known labels are {classes[0]!r}" if len(classes) else "No node with events has a label"
        raise ForetellError(f"{found}. classify needs examples of at least two classes.")
    most = min(MAX_CLASSES, max(2, MAX_CELLS // entities))
    if len(classes) > most:
        raise ForetellError(
            f"The labels have {len(classes):,} classes. The limit for {entities:,} entities is {most:,}."
        )
