"""The triples that an outlook considers: a bounded number, however large the graph."""

import numpy as np
import polars as pl

from foretell.base.arrays import Bools
from foretell.data.rows import OPEN, TIMELESS, Rows
from foretell.graph.history import History
from foretell.tasks.when.follow_ups import FollowUpRules

_EVENTS = 300_000  # of the latest that match are looked at
_SEQUELS = 4  # of each relation


def shortlist(history: History, follow_ups: FollowUpRules, pattern: Rows, size: int) -> Rows:
    """Triples that match `pattern`, one row whose OPEN parts match anything, as of its time.

    They are the `size` most active ones, and as many that the rules, or just the pairs' activity, suggest.
    """
    subject, relation, target, time = pattern.single()
    rows = history.rows
    near: Bools = (rows.time < time) & (rows.time > TIMELESS)
    for end in (subject, target):
        if end != OPEN:
            near &= (rows.subject == end) | (rows.object == end)
    if np.count_nonzero(near) > _EVENTS:
        times = rows.time[near]
        times.partition(-_EVENTS)
        near &= (rows.time >= times[-_EVENTS]) | (rows.relation == relation)
    events = rows.take(near)
    fading = np.exp((events.time[:, None] - time) / history.scales)
    table = pl.DataFrame({**events._asdict(), "weight": fading.sum(axis=1) + 0.1, "fresh": fading[:, :2].sum(axis=1)})

    def turned(frame: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
        swap = [
            pl.when(where).then(other).otherwise(end).alias(end)
            for end, other in (("subject", "object"), ("object", "subject"))
        ]
        return frame.with_columns(swap)

    def strongest(frame: pl.DataFrame, weight: pl.Expr) -> pl.DataFrame:
        if history.layout.undirected:  # one spelling of each pair, which has the asked end in its place
            frame = turned(frame, pl.col("subject") > pl.col("object"))
            frame = turned(frame, (pl.col("object") == subject) | (pl.col("subject") == target))
        wanted = {
            name: value for name, value in zip(Rows._fields, (subject, relation, target), strict=False) if value != OPEN
        }
        totals = (
            frame.filter(True, **wanted).group_by(Rows._fields[:3]).agg(weight.sum().cast(pl.Float32).alias("weight"))
        )
        return totals.top_k(size, by=["weight", *Rows._fields[:3]]).drop("weight")

    rules = _rules(follow_ups, relation, history.layout.bipartite)
    follow = table.top_k(4 * size, by=Rows._fields[::-1]).join(rules, on="relation").with_columns(relation="then")
    found = [
        strongest(table, pl.col("weight")),
        strongest(turned(follow, pl.col("reverse")), pl.col("fresh") * pl.col("share")),
    ]
    if relation != OPEN:
        found.append(strongest(table.with_columns(relation=pl.lit(relation, pl.Int32)), pl.col("weight")))
    triples = pl.concat(found).unique().sort(pl.all())
    return Rows._make([*(column.to_numpy(writable=True) for column in triples), np.full(triples.height, time)])


def _rules(follow_ups: FollowUpRules, relation: int, bipartite: bool) -> pl.DataFrame:
    rules = pl.DataFrame(follow_ups._asdict()).select(
        pl.col("first").cast(pl.Int32).alias("relation"), pl.col("then").cast(pl.Int32), "reverse", "share"
    )
    if relation != OPEN:
        rules = rules.filter(then=relation)
    return rules.filter(~(pl.col("reverse") & bipartite)).group_by("relation", maintain_order=True).head(_SEQUELS)
